"""Indexes over a run's steps, kept up to date so that a count or a total does not grow with the run."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Context, Decimal, InvalidOperation
from itertools import product
from math import inf
from typing import TYPE_CHECKING, Any

from codeguard._core.results import parse_result
from codeguard._core.values import normal, simplified

if TYPE_CHECKING:
    from codeguard._core.history import Step

# Wide enough that amounts within _LARGEST_EXPONENT add without rounding.
EXACT = Context(prec=1000)
_LARGEST_EXPONENT = 400
_MOST_INDEXES = 256
_ZERO, _ONE = Decimal(0), Decimal(1)


def instant(text: str) -> datetime:
    """The moment that an ISO 8601 string names. With no offset, it is in UTC."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def read_path(value: Any, path: str) -> Any:
    """Follow a dotted path through mappings and lists. Gives None where it leads nowhere."""
    found = _follow(value, path)
    # A key may hold a dot, but one that the agent adds must not stand in for the nested value.
    return value.get(path) if found is None and isinstance(value, Mapping) else found


def _follow(value: Any, path: str) -> Any:
    for part in path.split("."):
        value = value if isinstance(value, Mapping) else simplified(value)
        if isinstance(value, Mapping):
            value = value.get(part)
        elif isinstance(value, list | tuple) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return None
    return simplified(value)


def read_step(step: Step, path: str) -> Any:
    """The value at "order_id", "args.order_id", "result", "result.status" or "context.user.id"."""
    head, _, rest = path.partition(".")
    if head == "result":
        return read_path(parse_result(step.result), rest) if rest else parse_result(step.result)
    if head == "context" and rest:
        return read_path(step.context, rest)
    return read_path(step.args, rest if head == "args" and rest else path)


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
    if isinstance(value, list | tuple):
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

    __slots__ = ("amounts", "keys", "sums")

    def __init__(self) -> None:
        self.keys: list[tuple[float, int]] = []
        self.amounts: list[Decimal | None] = []
        # sums[n] is the total of the first n amounts and how many of them were unreadable.
        # A change cuts it short, and the next question extends it.
        self.sums: list[tuple[Decimal, int]] = [(_ZERO, 0)]

    def add(self, key: tuple[float, int], amount: Decimal | None) -> None:
        at = bisect_left(self.keys, key)
        self.keys.insert(at, key)
        self.amounts.insert(at, amount)
        del self.sums[at + 1 :]

    def remove(self, key: tuple[float, int]) -> None:
        at = bisect_left(self.keys, key)
        del self.keys[at], self.amounts[at], self.sums[at + 1 :]

    def total(self, since: float, field: str | None) -> Decimal:
        if field is None:
            return Decimal(len(self.keys) - bisect_left(self.keys, (since, -1)))
        sums = self.sums
        for amount in self.amounts[len(sums) - 1 :]:
            total, unreadable = sums[-1]
            sums.append((total, unreadable + 1) if amount is None else (EXACT.add(total, amount), unreadable))
        start = bisect_left(self.keys, (since, -1))
        if sums[-1][1] > sums[start][1]:
            index = self.keys[self.amounts.index(None, start)][1]
            raise ValueError(f'"{field}" of step {index} is not a number, so the total is unknown')
        return EXACT.subtract(sums[-1][0], sums[start][0])


class _Index:
    def __init__(
        self, paths: tuple[str, ...], excluded: frozenset[Any], field: str | None, timed: bool
    ) -> None:
        self.paths, self.excluded, self.field, self.timed = paths, excluded, field, timed
        # How many steps it holds. The rest are added at the next question, when most have their outcome.
        self.size = 0
        self.groups: dict[tuple[Hashable, ...], dict[tuple[str | None, str], _Group]] = {}

    def add(self, index: int, step: Step) -> None:
        if self._holds(step):
            amount = _ONE if self.field is None else _number(read_step(step, self.field))
            # A negative amount makes room under a limit only once it is known to have gone through.
            if amount is not None and amount < 0 and step.status != "ok":
                amount = _ZERO
            self._group(step).add(self._key(index, step), amount)

    def remove(self, index: int, step: Step) -> None:
        if self._holds(step):
            self._group(step).remove(self._key(index, step))

    def _holds(self, step: Step) -> bool:
        return not self.excluded or any(
            comparable(read_step(step, path)) != value for path, value in self.excluded
        )

    def _key(self, index: int, step: Step) -> tuple[float, int]:
        return instant(step.time).timestamp() if self.timed and step.time else inf, index

    def _group(self, step: Step) -> _Group:
        groups = self.groups.setdefault(tuple([comparable(read_step(step, path)) for path in self.paths]), {})
        return groups.get((step.tool, step.status)) or groups.setdefault((step.tool, step.status), _Group())


class Indexes:
    """One index for each kind of question that has been asked of `steps`."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        # Questions build indexes and extend sums, and threads may ask them of one history.
        self.lock = threading.Lock()
        self._indexes: dict[Hashable, _Index] = {}

    def replace(self, number: int, step: Step) -> None:
        for index in self._indexes.values():
            if number < index.size:
                index.remove(number, self._steps[number])
                index.add(number, step)

    def groups(
        self,
        tools: Collection[str] | None,
        where: Mapping[str, Any],
        statuses: Collection[str],
        unless: Mapping[str, Any] | None = None,
        field: str | None = None,
        timed: bool = False,
        unknown_matches: bool = False,
    ) -> Iterator[_Group]:
        """The groups of the matching steps. Hold `lock` while using them."""
        paths = tuple(sorted(where))
        excluded = frozenset([(path, comparable(value)) for path, value in unless.items()] if unless else ())
        index = self._indexes.get((paths, excluded, field, timed))
        if index is None:
            if len(self._indexes) >= _MOST_INDEXES:
                self._indexes.clear()
            index = self._indexes[paths, excluded, field, timed] = _Index(paths, excluded, field, timed)
        while index.size < len(self._steps):
            index.add(index.size, self._steps[index.size])
            index.size += 1
        wanted = tuple([comparable(where[path]) for path in paths]) if paths else ()
        for values, only in _also_counted(paths, wanted) if unknown_matches and paths else [(wanted, None)]:
            for (tool, status), group in index.groups.get(values, {}).items():
                if status in statuses and (tools is None or tool in tools) and (not only or status in only):
                    yield group


def _also_counted(
    paths: tuple[str, ...], wanted: tuple[Hashable, ...]
) -> Iterator[tuple[tuple[Hashable, ...], tuple[str, ...] | None]]:
    """The values that a limit counts, each with the only statuses for which it does, if not for all.

    A step whose context was not kept may be anyone's, and one with no outcome yet may have any result.
    """
    heads = ["" if path == "context" else path.partition(".")[0] for path in paths]
    choices = [{v, None} if h in ("context", "result") else {v} for h, v in zip(heads, wanted, strict=True)]
    for values in product(*choices):
        open_ended = values != wanted and any(
            head == "result" and a != b for head, a, b in zip(heads, values, wanted, strict=True)
        )
        yield values, ("pending", "unknown") if open_ended else None
