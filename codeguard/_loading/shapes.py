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
from codeguard._core.rules import ANY_TOOL, Case, CompiledPolicy, Schema, Shape, Tool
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
    for key in args:
        if not _FIELD_NAME.fullmatch(key):  # No model is shown it, so no rule could heed it.
            raise MalformedError(f"{brief(key)} is not a plain field name, and the policy declares no tools")
    schema = _schema_of(args)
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
            found[tool.name] = Tool(tool.name, "", _merge(known.parameters, tool.parameters, optional=True))
    return found


def merged_tool(compiled: CompiledPolicy) -> Tool:
    """One schema for all the shapes that a tool has shown."""
    tools = [shape.tools[0] for shape in compiled.shapes]
    return Tool(tools[0].name, "", reduce(_merge, (tool.parameters for tool in tools)))


def context_of(contexts: Iterable[Any]) -> Schema | None:
    """The shape that some contexts have between them, or None if they are all empty."""
    schemas = [_schema_of(context, sampled=True) for context in contexts if context]
    return reduce(_merge, schemas) if schemas else None


def _schema_of(value: Any, depth: int = 0, *, sampled: bool = False) -> Schema:
    """Arguments are read whole. A context has no limit on its size, so it is `sampled`."""
    try:
        value = simplify(value)
    except MalformedError:
        return {}
    schema: dict[str, Any] = {} if value is None else {"type": type_name(value)}
    if depth >= _DEPTH or type(value) not in (dict, list):
        return schema
    if type(value) is dict:
        keys = islice(value, _FIELDS) if sampled else value
        names = sorted(name for name in keys if type(name) is str and _FIELD_NAME.fullmatch(name))
        if not (sampled and depth) or len(names) == len(value) <= _RECORD_KEYS:
            fields = {name: _schema_of(value[name], depth + 1, sampled=sampled) for name in names}
            return schema | {"properties": fields, "required": names}
    member: Schema = {}
    for item in islice(value.values() if type(value) is dict else value, 3 if sampled else None):
        if sampled or (not covers(member, item, depth + 1) and _count(member) <= _FIELDS):
            member = _merge(member, _schema_of(item, depth + 1, sampled=sampled))
    return schema | {"additionalProperties" if type(value) is dict else "items": member}


def _count(schema: Schema) -> int:
    inner = [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]
    return len(schema.get("properties", ())) + sum(map(_count, inner))


def _merge(first: Schema, second: Schema, *, optional: bool = False) -> Schema:
    """A schema that fits the values of both.

    With `optional`, so is a field that one of them lacks. That is only for values which the owner chose.
    """
    names = list(dict.fromkeys(types(first) + types(second)))
    merged: dict[str, Any] = {"type": names[0] if len(names) == 1 else names} if names else {}
    for key in ("items", "additionalProperties"):
        if key in first or key in second:
            merged[key] = _merge(first.get(key, {}), second.get(key, {}), optional=optional)
    if records := [side for side in (first, second) if "properties" in side]:
        ours, theirs = first.get("properties", {}), second.get("properties", {})
        fields = sorted(ours | theirs)
        merged["properties"] = {
            n: _merge(ours.get(n, {}), theirs.get(n, {}), optional=optional) for n in fields
        }
        merged["required"] = [
            n for n in fields if all(n in r["required"] for r in records if optional or n in r["properties"])
        ]
    return merged


def covers(schema: Schema, value: Any, depth: int = 0) -> bool:
    """Whether a value brings no field or type that programs written for the schema have not seen."""
    if value is None:
        return True
    names = types(schema)
    if type_name(value) not in names:
        numeral = "number" in names and type(value) is str and bool(NUMERAL.fullmatch(value))
        return numeral or ("boolean" in names and value in ("true", "false"))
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
