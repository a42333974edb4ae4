"""Indexes over a run's steps, kept up to date so that a count or a total does not grow with the run."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterator, Mapping
from datetime import UTC, datetime
from decimal import Context, Decimal, InvalidOperation
from itertools import combinations
from math import inf
from typing import TYPE_CHECKING, Any

from codeguard._core.values import normal, simplified

if TYPE_CHECKING:
    from codeguard._core.history import Step

# Wide enough that amounts within _LARGEST_EXPONENT add without rounding.
EXACT = Context(prec=1000)
_LARGEST_EXPONENT = 400
_ZERO = Decimal(0)


def instant(text: str) -> datetime:
    """The moment that an ISO 8601 string names. With no offset, it is in UTC."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def comparable(value: Any) -> Hashable:
    """A key under which 42, 42.0 and "42" are one value, and True is not 1."""
    value = simplified(value)
    if isinstance(value, bool):
        return ("bool", value)
    if isinstance(value, int | float | Decimal):
        number = _number(value)
        return str(value) if number is None else format(number.normalize(EXACT), "f")
    if isinstance(value, Mapping):
        return frozenset((key, comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(comparable, value))
    return value if value is None else normal(str(value))


def _number(value: Any) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str | Decimal):
        return None
    try:
        number = Decimal(repr(value) if isinstance(value, float) else value)
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < _LARGEST_EXPONENT else None


class _Group:
    """The steps that agree in tool, status and indexed values, in order, with running sums."""

    __slots__ = ("entries", "sums")

    def __init__(self) -> None:
        # Each step's time, its index and its amount, which is None if it is unreadable.
        self.entries: list[tuple[float, int, Decimal | None]] = []
        # sums[n] is the total of the first n amounts and how many of them were unreadable.
        # A change cuts it short, and the next question extends it.
        self.sums: list[tuple[Decimal, int]] = [(_ZERO, 0)]

    def total(self, since: float, field: str | None) -> Decimal:
        entries, sums, start = self.entries, self.sums, bisect_left(self.entries, (since,))
        if field is None:
            return Decimal(len(entries) - start)
        for _, _, amount in entries[len(sums) - 1 :]:
            total, unreadable = sums[-1]
            sums.append((total, unreadable + 1) if amount is None else (EXACT.add(total, amount), unreadable))
        if sums[-1][1] > sums[start][1]:
            index = next(index for _, index, amount in entries[start:] if amount is None)
            raise ValueError(f'"{field}" of step {index} is not a number, so the total is unknown')
        return EXACT.subtract(sums[-1][0], sums[start][0])


class Index:
    """A run's steps, grouped for one kind of question: by the values at `paths`, less the `excluded`."""

    def __init__(self, paths: tuple[str, ...], excluded: frozenset[Any], field: str | None, timed: bool):
        self.paths, self.excluded, self.field, self.timed = paths, excluded, field, timed
        # How many steps it holds. The rest are added at the next question, when most have their outcome.
        self.size = 0
        self._groups: dict[tuple[Hashable, ...], dict[tuple[str | None, str], _Group]] = {}

    def enter(self, index: int, step: Step, *, undo: bool = False) -> None:
        """Put a step in its group, or take it out again."""
        if self.excluded and all(comparable(step.read(path)) == value for path, value in self.excluded):
            return
        values = tuple([comparable(step.read(path)) for path in self.paths])
        groups = self._groups.setdefault(values, {})
        group = groups.get((step.tool, step.status)) or groups.setdefault((step.tool, step.status), _Group())
        time = instant(step.time).timestamp() if self.timed and step.time else inf
        at = bisect_left(group.entries, (time, index))
        del group.sums[at + 1 :]
        if undo:
            del group.entries[at]
            return
        amount = None if self.field is None else _number(step.read(self.field))
        # A negative amount makes room under a limit only once it is known to have gone through.
        doubtful = amount is not None and amount < 0 and step.status != "ok"
        group.entries.insert(at, (time, index, _ZERO if doubtful else amount))

    def groups(
        self, tools: Collection[str] | None, where: Mapping[str, Any], statuses: Collection[str]
    ) -> Iterator[_Group]:
        values = tuple([comparable(where[path]) for path in self.paths])
        for (tool, status), group in self._groups.get(values, {}).items():
            if status in statuses and (tools is None or tool in tools):
                yield group


def also_counted(
    where: Mapping[str, Any], statuses: Collection[str]
) -> Iterator[tuple[Mapping[str, Any], Collection[str]]]:
    """The values that a limit counts, each with the statuses for which it does.

    A step whose context was not kept may be anyone's, and one with no outcome yet may have any result.
    """
    yield where, statuses
    results = {path for path in where if path.partition(".")[0] == "result"}
    unsure = [
        p for p in where if (p in results or p.startswith("context.")) and simplified(where[p]) is not None
    ]
    for count in range(1, len(unsure) + 1):
        for paths in combinations(unsure, count):
            counted = statuses if results.isdisjoint(paths) else {"pending", "unknown"}.intersection(statuses)
            yield {**where, **dict.fromkeys(paths)}, counted
