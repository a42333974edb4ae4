"""What is awkward to say about lists in a rule's own code."""

from collections.abc import Hashable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from codeguard import Refuse
from codeguard_toolboxes.core._inputs import MAX_ITEMS, as_list, unreadable
from codeguard_toolboxes.core._numbers import EXACT, to_number

_MAX_DEPTH = 100


def repeated_items(items: list[Any]) -> list[Any]:
    """The items that occur more than once, each listed once."""
    items = as_list(items)
    _flatten(items)
    seen: set[Hashable] = set()
    repeated: dict[Hashable, Any] = {}
    for item in items:
        key = _identity(item)
        if key in seen:
            repeated.setdefault(key, item)
        seen.add(key)
    return list(repeated.values())


def sum_by(rows: list[dict[str, Any]], key: str, field: str | None = None) -> dict[str, Decimal]:
    """The sum of row[field] for each str(row[key]); without field, the number of rows."""
    totals: dict[str, Decimal] = {}
    for row in as_list(rows):
        if not isinstance(row, Mapping):
            raise unreadable(row, "an object")
        for name in (key,) if field is None else (key, field):
            if row.get(name) is None:
                raise Refuse(f"an item of the list has no {name!r}", "clarify")
        if not isinstance(row[key], str | int | Decimal):
            raise unreadable(row[key], "a name or a number")
        group = str(row[key])
        totals[group] = EXACT.add(totals.get(group, 0), 1 if field is None else to_number(row[field]))
    return totals


def strings_in(value: Any) -> list[str]:
    """Every string in nested lists and mappings, keys included: strings_in(action.args)."""
    return [item for item in _flatten(value) if isinstance(item, str)]


def _flatten(value: Any) -> list[Any]:
    """Every value inside `value`, in order. Refuses what is too large, as shared lists can be."""
    found: list[Any] = []

    def visit(item: Any, depth: int) -> None:
        found.append(item)
        if depth > _MAX_DEPTH or len(found) > 2 * MAX_ITEMS:
            raise Refuse("the value is too large or too deeply nested to check")
        for child in _children(item):
            visit(child, depth + 1)

    visit(value, 0)
    return found


def _children(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        for pair in value.items():
            yield from pair
    elif isinstance(value, list | tuple | set | frozenset):
        yield from value


def _identity(value: Any) -> Hashable:
    """Equal for equal JSON values. Numbers go by their text, since hashes of numbers are easy to collide."""
    if isinstance(value, Mapping):
        return frozenset((_identity(key), _identity(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return ("list", *map(_identity, value))
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return "number", str(Decimal(str(value)).normalize(EXACT) or 0)
    return value if isinstance(value, str) else ("other", repr(value))
