"""Which parts of a context the rules read. The log keeps those, and replay knows when it lacks one."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from codeguard._core.values import normal, simplified, simplify

# The keys that lead to a value. A last key of None stands for all that a mapping holds.
Read = tuple[str | None, ...]
# For each mapping that was kept in part: its path, and the keys that it is known not to have.
Gaps = list[list[list[str]]]

# So many values are kept though no rule read them, since the next version of the policy may.
_UNREAD_VALUES = 500
_CHARACTERS_PER_VALUE = 64
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,400}")
_ABSENT = object()


def excerpt(context: dict[Any, Any], reads: Iterable[Read]) -> tuple[dict[str, Any], Gaps]:
    """The context's small fields and whatever was read. The time taken does not depend on the rest."""
    wanted: dict[str | None, Any] = {}
    for path in reads:
        branch = wanted
        for key in path:
            branch = branch.setdefault(key, {})
    left = _UNREAD_VALUES
    small: dict[str | None, Any] = {}
    for key, value in islice(context.items(), _UNREAD_VALUES):
        if (size := _size(value, left)) <= left:
            left -= size
            small[str(simplify(key))] = {None: {}}
    gaps: Gaps = []
    return _take(context, {None: {}} if len(small) == len(context) else wanted | small, [], gaps), gaps


def _size(value: Any, most: int) -> int:
    """How many values this holds, counted no further than `most`."""
    size, queue = 1, [value]
    for item in queue:
        item = simplified(item)
        if type(item) is str:
            size += len(item) // _CHARACTERS_PER_VALUE
        elif type(item) is dict or type(item) is list:
            size += len(item)
            queue += () if size > most else item.values() if type(item) is dict else item
        if size > most:
            break
    return size


def _take(value: Any, wanted: dict[Any, Any], path: list[str], gaps: Gaps) -> Any:
    value = simplified(value)
    if type(value) is not dict or None in wanted or not value:
        return value
    if type(next(iter(value))) not in (str, int):
        value = {str(simplify(key)): item for key, item in value.items()}
    taken, absent = {}, []
    for key in sorted(wanted):
        # A path has every key as JSON writes it.
        own = int(key) if key not in value and _INTEGER.fullmatch(key) else key
        if own not in value and not key.isascii():
            own = next((name for name in value if normal(str(name)) == normal(key)), key)
        if own in value:
            taken[key] = _take(value[own], wanted[key], [*path, key], gaps)
        else:
            absent.append(key)
    gaps.append([path, absent])
    return taken


def first_gap(context: dict[str, Any], gaps: Gaps, reads: Collection[Read]) -> Read | None:
    """A read that an excerpt cannot answer, if there is one."""
    absent: dict[Read, set[str]] = {tuple(path): set(keys) for path, keys in gaps}
    for path in sorted(reads, key=str):
        value: Any = context
        for depth, key in enumerate(path):
            if path[:depth] not in absent or key in absent[path[:depth]]:
                break
            if (value := value.get(key, _ABSENT)) is _ABSENT:
                return path[: depth + (key is not None)]
    return None
