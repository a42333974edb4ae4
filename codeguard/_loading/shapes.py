"""Reads names and types from values, for a policy that does not declare them. No value is kept."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any

from codeguard._analysis.schemas import type_name, types
from codeguard._core.action import unpack_action
from codeguard._core.errors import MalformedError
from codeguard._core.rules import ANY_TOOL, Case, Schema, Shape, Tool
from codeguard._core.schema import NUMERAL
from codeguard._core.values import brief, copy_arguments, simplify
from codeguard._policy import Policy, needs_model
from codeguard._runtime.lookups import tools_behind, with_records

# Names are the agent's text too, so only these reach a prompt.
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,39}")
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
_FIELDS = 100
_DEPTH = 6
# A mapping in the context with more keys than this is a table, and its keys are data.
_RECORD_KEYS = 24


def shape_for(policy: Policy, tools: tuple[Tool, ...], context: Any) -> Shape:
    """What a model is shown. A context that is not declared is read from the examples and this one."""
    facts = policy.context_schema
    if facts is None and needs_model(policy):
        facts = context_of([*(case.context for case in policy.examples), context])
    return Shape(
        tools, facts, not policy.tools, policy.state_schema, tuple(tools_behind(policy)), with_records(policy)
    )


def tool_of(name: str | None, args: dict[str, Any]) -> Tool:
    """The shape of one call, whose arguments are plain JSON values."""
    if name is not None and not _TOOL_NAME.fullmatch(name):
        raise MalformedError(f"{brief(name)} is not a plain tool name, and the policy declares no tools")
    for field in args:
        if not _FIELD_NAME.fullmatch(field):  # No model is shown it, so no rule could heed it.
            raise MalformedError(
                f"{brief(field)} is not a plain field name, and the policy declares no tools"
            )
    schema = _of_arguments(args, 0)
    if _count(schema) > _FIELDS:
        raise MalformedError(f"the call has more than {_FIELDS} fields, and the policy declares no tools")
    return Tool(name or ANY_TOOL, "", schema)


def tools_of(cases: Iterable[Case]) -> dict[str, Tool]:
    """One shape for each tool in the owner's examples. A field that some of them lack is optional."""
    found: dict[str, Tool] = {}
    for case in cases:
        with suppress(MalformedError):
            name, args, _ = unpack_action(case.action)
            tool = tool_of(name, copy_arguments(args))
            known = found.get(tool.name, tool)
            found[tool.name] = Tool(tool.name, "", merge(known.parameters, tool.parameters))
    return found


def context_of(contexts: Iterable[Any]) -> Schema | None:
    """The shape that some contexts have between them, or None if they are all empty."""
    schemas = [_of_context(context, 0) for context in contexts if context]
    return reduce(widen, schemas) if schemas else None


def _of_arguments(value: Any, depth: int) -> Schema:
    if value is None:
        return {}
    schema: dict[str, Any] = {"type": type_name(value)}
    if depth < _DEPTH and type(value) is dict:
        names = sorted(name for name in value if _FIELD_NAME.fullmatch(name))
        schema |= {"properties": {n: _of_arguments(value[n], depth + 1) for n in names}, "required": names}
    elif depth < _DEPTH and type(value) is list:
        items: Schema = {}
        for item in value:
            if not covers(items, item, depth + 1) and _count(items) <= _FIELDS:
                items = widen(items, _of_arguments(item, depth + 1))
        schema["items"] = items
    return schema


def _of_context(value: Any, depth: int) -> Schema:
    try:
        value = simplify(value)
    except MalformedError:
        value = None
    if value is None:
        return {}
    schema: dict[str, Any] = {"type": type_name(value)}
    if depth >= _DEPTH or type(value) not in (dict, list):
        return schema
    if type(value) is dict:
        names = sorted(n for n in islice(value, _FIELDS) if type(n) is str and _FIELD_NAME.fullmatch(n))
        if depth == 0 or len(names) == len(value) <= _RECORD_KEYS:
            return schema | {
                "properties": {n: _of_context(value[n], depth + 1) for n in names},
                "required": names,
            }
    members = islice(value.values() if type(value) is dict else value, 3)
    nothing: Schema = {}
    member = reduce(widen, (_of_context(item, depth + 1) for item in members), nothing)
    return schema | {"additionalProperties" if type(value) is dict else "items": member}


def _count(schema: Schema) -> int:
    inner = [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]
    return len(schema.get("properties", ())) + sum(map(_count, inner))


def merge(first: Schema, second: Schema, *, optional: bool = True) -> Schema:
    """A schema that fits the values of both. With `optional`, so is a field that one of them lacks."""
    names = list(dict.fromkeys(types(first) + types(second)))
    merged: dict[str, Any] = {"type": names[0] if len(names) == 1 else names} if names else {}
    for key in ("items", "additionalProperties"):
        if key in first or key in second:
            merged[key] = merge(first.get(key, {}), second.get(key, {}), optional=optional)
    if sides := [side for side in (first, second) if "properties" in side]:
        fields = sorted({name for side in sides for name in side["properties"]})
        merged["properties"] = {
            name: merge(*(s.get("properties", {}).get(name, {}) for s in (first, second)), optional=optional)
            for name in fields
        }
        merged["required"] = [
            name
            for name in fields
            if all(name in side["required"] for side in sides if optional or name in side["properties"])
        ]
    return merged


def widen(first: Schema, second: Schema) -> Schema:
    """As `merge`, for values that the owner did not choose: leaving a field out never makes it optional."""
    return merge(first, second, optional=False)


def covers(schema: Schema, value: Any, depth: int = 0) -> bool:
    """Whether a value brings no field or type that programs written for the schema have not seen."""
    if value is None:
        return True
    names = types(schema)
    if type_name(value) not in names:
        coerced = ("number" in names and type(value) is str and NUMERAL.fullmatch(value)) or (
            "boolean" in names and value in ("true", "false")
        )
        return bool(coerced)
    if depth < _DEPTH and type(value) is dict:
        fields = schema.get("properties", {})
        return all(
            covers(fields[name], item, depth + 1)
            if name in fields
            else depth and not _FIELD_NAME.fullmatch(name)
            for name, item in value.items()
        )
    if depth < _DEPTH and type(value) is list:
        return all(covers(schema.get("items", {}), item, depth + 1) for item in value)
    return True
