"""What a schema's limits can be relied on for, and whether two schemas read a call alike."""

from collections.abc import Mapping
from types import NoneType
from typing import Any

from codeguard._core.rules import Schema
from codeguard._core.schema import Node
from codeguard._core.validation import NOTES, map_parts, mismatches, standard_text


def bare(schema: Any, _: str = "") -> Any:
    """A schema without the notes that change no verdict."""
    if not isinstance(schema, Mapping):
        return schema
    parts = {key: part for key, part in map_parts(schema, bare).items() if key not in NOTES - {"default"}}
    # To Python 1 is True and 1.0, which a schema tells apart.
    parts |= {key: repr(parts[key]) for key in parts.keys() & {"default", "const"}}
    return parts | {
        key: set(map(repr, parts[key]))
        for key in parts.keys() & {"enum", "required"}
        if type(parts[key]) is list
    }


def narrows(old: Schema | None, new: Schema | None) -> bool:
    """Whether `new` only adds limits to `old`, so that a call which fits it is read alike by both."""
    return _adds_limits(bare(old), bare(new)) and _filled(Node(old)) == _filled(Node(new))


def _filled(node: Node) -> list[Any]:
    """What a call gains and loses: the defaults that fit their schemas, and the nulls that do not."""
    below = {name: _filled(part) for name, part in node.fields.items()}
    dropped = {name for name in node.fields.keys() - node.required if _refuses_null(node.fields[name])}
    return [dict(node.filled), dropped, below, None if node.items is None else _filled(node.items)]


def _refuses_null(node: Node) -> bool:
    return NoneType not in node.types or any(mismatches(standard_text(node.schema), None))


def _adds_limits(old: Any, new: Any) -> bool:
    if old == new:
        return True
    if not isinstance(old, Mapping) or not isinstance(new, Mapping):
        return False
    for key in old.keys() | new.keys():
        before, after = old.get(key), new.get(key)
        if before == after or (before is None and key in ("enum", "pattern")):
            continue
        if key == "properties" and before and after and before.keys() == after.keys():
            fits = all(_adds_limits(before[name], after[name]) for name in before)
        elif key in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(after, bool):
            fits = after  # In draft 4 it says whether the bound itself is left out.
        elif key.lower().endswith(("minimum", "maximum", "length")) or key in ("minItems", "maxItems"):
            tighter = max if "min" in key.lower() else min
            fits = isinstance(after, int | float) and (before is None or tighter(before, after) == after)
        elif key == "enum" and after:
            fits = after <= before
        else:
            fits = key == "items" and _adds_limits(before, after)
        if not fits:
            return False
    return True
