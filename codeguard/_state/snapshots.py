"""A copy of a system's state, in plain data."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from math import isfinite
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import MalformedError, StoreError
from codeguard._core.hashing import digest
from codeguard._core.rules import Schema
from codeguard._core.validation import step_to
from codeguard._core.values import simplify

_TYPE_NAMES = {bool: "boolean", int: "number", float: "number", Decimal: "number", str: "string"}


class Snapshot(dict[str, Any]):
    """Tables by name. Where the source declares them, it knows each table's key and columns."""

    def __init__(self, tables: Mapping[str, Any] | None = None) -> None:
        super().__init__(tables or {})
        self.primary_keys: dict[str, tuple[str, ...]] = {}
        self.table_schemas: dict[str, Schema] = {}
        # The tables that were asked for, if not all.
        self.only: list[str] | None = None

    @property
    def schema(self) -> Schema:
        """For `Policy(state_schema=...)`: names and types, without the rows."""
        return record_of(
            {name: self.table_schemas.get(name) or _infer([table]) for name, table in self.items()}
        )

    def add(self, name: str, rows: list[Any], columns: Mapping[str, Schema], key: Iterable[str] = ()) -> None:
        if name in self:
            raise StoreError(f"the state has two tables named {name!r}; rename one")
        self[name], self.primary_keys[name] = rows, tuple(key)
        self.table_schemas[name] = {"type": "array", "items": record_of(columns)}


def merge(parts: Iterable[Snapshot], only: list[str] | None = None) -> Snapshot:
    """Several sources as one state."""
    whole = Snapshot()
    whole.only = only
    for part in parts:
        if twice := whole.keys() & part.keys():
            raise StoreError(f"two sources of state have a table named {min(twice)!r}; rename one")
        whole.update({name: table for name, table in part.items() if only is None or name in only})
        whole.primary_keys |= part.primary_keys
        whole.table_schemas |= part.table_schemas
    return whole


def plain(value: Any, where: str, depth: int = 0) -> Any:
    """A deep copy that rules can read. Values that differ stay different, or are refused."""
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return f"sha256:{digest(bytes(value), 64)}"
    if isinstance(value, timedelta):
        return value.total_seconds()
    if depth > limits.NESTING:
        raise MalformedError(f"{where[:80]} is nested too deeply, or contains itself")
    try:
        value = simplify(value)
    except MalformedError as error:
        raise MalformedError(f"{where}: {error}; convert it to text, a number, a list or a dict") from None
    if isinstance(value, dict):
        copy = {str(simplify(k)): plain(item, where + step_to(k), depth + 1) for k, item in value.items()}
        if len(copy) < len(value):
            raise MalformedError(f"{where} has two keys that are the same as text; use strings as keys")
        return copy
    if isinstance(value, list):
        return [plain(item, f"{where}[{index}]", depth + 1) for index, item in enumerate(value)]
    if isinstance(value, Decimal):
        return value if value.is_finite() else str(value)
    return str(value) if isinstance(value, float) and not isfinite(value) else value


def record_of(fields: Mapping[str, Schema]) -> Schema:
    return {"type": "object", "properties": dict(fields), "required": list(fields)}


def _infer(samples: list[Any], depth: int = 0) -> Schema:
    """The schema that the samples share. The keys of a collection are data, so they are left out."""
    samples = [sample for sample in samples if sample is not None]
    if samples and all(isinstance(sample, list) for sample in samples):
        return {"type": "array", "items": _infer([item for items in samples for item in items], depth + 1)}
    if samples and all(isinstance(sample, dict) for sample in samples):
        values = [value for sample in samples for value in sample.values()]
        names = dict.fromkeys(name for sample in samples for name in sample)
        keyed = depth == 0 and all(isinstance(value, dict) for value in values)
        if keyed or not all(name.isidentifier() for name in names):
            return {"type": "object", "additionalProperties": _infer(values, depth + 1) or True}
        return {
            "type": "object",
            "properties": {name: _infer([s.get(name) for s in samples], depth + 1) for name in names},
            "required": [name for name in names if all(name in sample for sample in samples)],
        }
    types = {_TYPE_NAMES.get(type(sample)) for sample in samples}
    return {"type": types.pop()} if len(types) == 1 and None not in types else {}
