"""What a rule read, for the developer to see and for the agent not to."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from codeguard._core.values import jsonable
from codeguard._sandbox.views import CONTEXT, Items, Null, Record, path_of

_SCALARS = frozenset({str, int, bool, Decimal})
_ENTRIES = 20
_TEXT_LENGTH = 200


def evidence_of(trail: Sequence[tuple[Any, Any, Any]], named: dict[str, Any] | None) -> dict[str, Any]:
    """What the rule named, and then the last values that it read."""
    found = dict(named or ())
    for record, key, value in trail[-_ENTRIES:]:
        kind = type(value)
        if kind is int or kind is bool:
            shown = value
        elif kind in _SCALARS or kind is Null:
            shown = _short(value)
        elif kind is Items and _SCALARS.issuperset(map(type, value[:_ENTRIES])):
            shown = [_short(item) for item in value[:_ENTRIES]]
        else:
            continue
        if record is None:
            found[f"{key}()"] = shown
        else:
            found[path_of(record, key, record._origin)] = shown
    return found


def context_words(trail: Sequence[tuple[Any, Any, Any]]) -> list[Any] | None:
    """The texts and numbers that the rule read from the context, or None if it read nothing there."""
    words: list[Any] | None = None
    seen = set()
    for record, _, value in trail:
        if record is None or record._origin != CONTEXT or type(value) is bool:
            continue
        words = [] if words is None else words
        # A rule may read one long text, or the keys of one table, at every turn of a loop.
        if id(value) in seen:
            continue
        seen.add(id(value))
        if type(value) in _SCALARS:
            words.append(value)
        elif type(value) is Items:
            words += _leaves(value)
        elif type(value) is dict:  # The rule has gone through its keys.
            words += islice(value, 10_000)
    return words


def context_paths(trail: list[tuple[Any, Any, Any]]) -> set[tuple[str | None, ...]]:
    """The keys that lead to each value read in the context. A last key of None means the whole mapping."""
    paths = set()
    for record, key, _ in trail:
        if record is None or record._origin != CONTEXT:
            continue
        path: tuple[str | None, ...] = ()
        while type(record) is Record:
            path = (str(key), *path) if type(key) is str or type(key) is int else (None,)
            record, key = record._parent, record._key
        # Otherwise it lies in a list, and a list is read whole.
        if record is None:
            paths.add(path)
    return paths


def _leaves(items: Items) -> list[Any]:
    flat = [item for item in items if type(item) in _SCALARS]
    return flat + [leaf for item in items if type(item) is Items for leaf in _leaves(item)]


def _short(value: Any) -> Any:
    if type(value) is str:
        return value if len(value) <= _TEXT_LENGTH else value[:_TEXT_LENGTH] + "…"
    return None if type(value) is Null else jsonable(value)
