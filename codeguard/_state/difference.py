"""What differs between two snapshots, row by row."""

from collections import Counter
from collections.abc import Hashable, Iterator
from decimal import Decimal
from itertools import takewhile
from typing import Any, Literal, TypedDict

from codeguard._state.snapshots import Snapshot

Row = dict[str, Any]
# Each row with its key, under a value that is equal for the same row in both snapshots.
_Index = dict[Hashable, tuple[Row, Row]]

_ABSENT: Any = object()
_FLAT = frozenset({str, int, float, Decimal, bool, type(None)})


class Change(TypedDict):
    table: str
    kind: Literal["added", "removed", "changed"]
    key: Row
    before: Row | None
    after: Row | None
    fields: list[str]


def difference(before: Snapshot, after: Snapshot) -> list[Change]:
    """Every row that was added, removed or changed. The order of a table's rows does not count."""
    changes: list[Change] = []
    for table in {**before, **after}:
        old, new = before.get(table, _ABSENT), after.get(table, _ABSENT)
        if old == new and _same(old, new):
            continue
        key = after.primary_keys.get(table, before.primary_keys.get(table, ("id",)))
        if not (_is_key(key, old) and _is_key(key, new)):
            key = ()
        rows = _without_common_ends(old, new)
        found = list(_changes(table, *(_index(each, key) for each in rows)))
        if not found and type(old) is not type(new):  # An empty table came, went or changed its form.
            found = list(_changes(table, _as_value(old), _as_value(new)))
        changes += found
    return changes


def _without_common_ends(old: Any, new: Any) -> tuple[Any, Any]:
    """Most of a large table stays as and where it was, and needs no index."""
    if not (isinstance(old, list) and isinstance(new, list)):
        return old, new
    for _ in ("start", "end"):
        common = sum(1 for _ in takewhile(bool, map(_same, old, new)))
        old, new = old[common:][::-1], new[common:][::-1]
    return old, new


def _changes(table: str, old: _Index, new: _Index) -> Iterator[Change]:
    for identity, (key, row) in old.items():
        if identity not in new:
            yield Change(table=table, kind="removed", key=key, before=row, after=None, fields=list(row))
        elif not _same(row, now := new[identity][1]):
            fields = [n for n in {**row, **now} if not _same(row.get(n, _ABSENT), now.get(n, _ABSENT))]
            yield Change(table=table, kind="changed", key=key, before=row, after=now, fields=fields)
    for identity, (key, row) in new.items():
        if identity not in old:
            yield Change(table=table, kind="added", key=key, before=None, after=row, fields=list(row))


def _is_key(columns: tuple[str, ...], rows: Any) -> bool:
    if not isinstance(rows, list):
        return True
    if not all(isinstance(row, dict) and all(column in row for column in columns) for row in rows):
        return False
    return len({tuple(_identity(row[column]) for column in columns) for row in rows}) == len(rows)


def _index(table: Any, columns: tuple[str, ...]) -> _Index:
    if isinstance(table, dict):
        return {("entry", name): ({"key": name}, {"key": name, **_row(row)}) for name, row in table.items()}
    if not isinstance(table, list):
        return _as_value(table)
    if columns:
        return {
            tuple(_identity(row[c]) for c in columns): ({c: row[c] for c in columns}, row) for row in table
        }
    # With no key a row is known by its values, and equal rows by their number.
    seen: Counter[Hashable] = Counter()
    index: _Index = {}
    for item in table:
        seen[identity := _identity(item)] += 1
        index[identity, seen[identity]] = {}, _row(item)
    return index


def _as_value(value: Any) -> _Index:
    return {} if value is _ABSENT else {None: ({}, {"value": value})}


def _row(value: Any) -> Row:
    return value if isinstance(value, dict) else {"value": value}


def _same(left: Any, right: Any) -> bool:
    """Equality in which True is not 1, and 0.1 is Decimal("0.1")."""
    kind = type(left)
    if kind is not type(right):
        return _identity(left) == _identity(right)
    if kind is dict:
        kinds = list(map(type, left.values()))
        if _FLAT.issuperset(kinds) and kinds == list(map(type, map(right.get, left))):
            return bool(left == right)
        return left.keys() == right.keys() and all(_same(item, right[name]) for name, item in left.items())
    if kind is list:
        return len(left) == len(right) and all(map(_same, left, right))
    return bool(left == right)


def _identity(value: Any) -> Hashable:
    if type(value) is str or type(value) is int:
        return value
    if isinstance(value, dict):
        return frozenset((name, _identity(item)) for name, item in value.items())
    if isinstance(value, list):
        return ("list", *map(_identity, value))
    if isinstance(value, bool):
        return "bool", value
    scalar: Hashable = Decimal(repr(value)) if isinstance(value, float) else value
    return scalar
