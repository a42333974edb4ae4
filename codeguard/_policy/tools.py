"""Tools, from the forms in which providers, frameworks and Python describe them."""

import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

from codeguard._core.errors import PolicyError, located
from codeguard._core.rules import Tool
from codeguard._files.text import did_you_mean
from codeguard._policy.schemas import object_schema

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_SCHEMA_ATTRIBUTES = (*_SCHEMA_KEYS, "params_json_schema", "parameters_json_schema", "tool_call_schema")
# What providers put beside a tool's schema. A tool without a schema may have no other key.
_PLAIN_KEYS = ("name", "description", "type", "title", "strict", "annotations", "cache_control", "_meta")
_FORM = "A tool looks like {name: refund, parameters: {type: object, properties: {amount: {type: number}}}}."


def parse_tools(tools: Any, where: str = "tools", lines: Mapping[int, str] | None = None) -> tuple[Tool, ...]:
    """Tools from a list of them, one of them, or a mapping by name. `lines` gives places by `id()`."""
    found: dict[str, Tool] = {}
    for source in _listed(tools, where):
        with located((lines or {}).get(id(source), where)):
            tool = _tool(source)
            if found.setdefault(tool.name, tool) != tool:
                raise PolicyError(f"two different tools are named {tool.name!r}.", "Rename or remove one.")
    return tuple(found.values())


def _listed(tools: Any, where: str) -> Iterable[Any]:
    if isinstance(tools, Mapping):
        if isinstance(tools.get("tools"), list):
            return list(tools["tools"])
        if not all(isinstance(value, Mapping) or callable(value) for value in tools.values()):
            return [tools]
        return [_named(name, value) for name, value in tools.items()]
    if isinstance(tools, str | bytes):
        raise PolicyError("expected a list of tools, not text.", _FORM, where)
    if tools is None:
        return []
    return tools if isinstance(tools, Iterable) and not hasattr(tools, "name") else [tools]


def _named(name: str, value: Any) -> Any:
    if isinstance(value, Mapping) and value.keys() & set(_SCHEMA_KEYS):
        return {**value, "name": name}
    description = value.get("description") if isinstance(value, Mapping) else _summary(value)
    return {"name": name, "description": description, "parameters": value}


def _tool(source: Any) -> Tool:
    if isinstance(source, Tool):
        return source
    name, description, schema = (_from_mapping if isinstance(source, Mapping) else _from_object)(source)
    if not isinstance(name, str) or not name.strip() or name == "*":
        raise PolicyError("a tool needs a name.", _FORM)
    parameters = object_schema({} if schema is None else schema, f"tool {name!r}")
    return Tool(name, str(description or "").strip(), parameters)


def _from_mapping(source: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    if isinstance(source.get("function"), Mapping):
        source = source["function"]
    name, description = source.get("name"), source.get("description")
    for key in _SCHEMA_KEYS:
        if key in source:
            if stray := source.keys() & {"required", "properties"}:
                raise PolicyError(f"tool {name!r} has `{min(stray)}` beside `{key}`.", "Move it inside.")
            return name, description, source[key]
    if "properties" in source:
        return name or source.get("title"), description, {k: v for k, v in source.items() if k != "name"}
    for key in source:
        if key not in _PLAIN_KEYS:
            hint = did_you_mean(key, ("name", "description", *_SCHEMA_KEYS))
            raise PolicyError(f"a tool has no key {key!r}.", hint)
    return name, description, None


def _from_object(source: Any) -> tuple[Any, Any, Any]:
    if not isinstance(source, type) and hasattr(source, "name"):
        for attribute in _SCHEMA_ATTRIBUTES:
            if (schema := getattr(source, attribute, None)) is not None:
                return source.name, getattr(source, "description", ""), schema
    if not callable(source):
        raise PolicyError(f"{source!r:.60} is not a tool.", _FORM)
    function = getattr(source, "func", source) if not hasattr(source, "__name__") else source
    title = getattr(source, "model_config", {}).get("title")
    return title or getattr(function, "__name__", None), _summary(function), source


def _summary(source: Any) -> str:
    """A docstring up to the list of arguments, whose descriptions go into the schema."""
    doc = inspect.cleandoc(source.__doc__ or "")
    return re.split(r"^(?:Args:|Arguments:|Parameters:?$|:param )", doc, maxsplit=1, flags=re.MULTILINE)[0]
