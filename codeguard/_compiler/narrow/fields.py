"""The fields that a rule may read, flattened from a tool's schema and the context's."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from codeguard._core.rules import Schema, Tool

Kind = Literal["number", "flag", "text", "list", "other"]

_DESCRIPTION_CHARACTERS = 120
_KINDS: Mapping[str, Kind] = {
    "number": "number",
    "integer": "number",
    "boolean": "flag",
    "string": "text",
    "array": "list",
}
_TYPES = {"number": "float", "integer": "int", "boolean": "bool", "string": "str", "object": "dict"}
# Text with a structure of its own, which comparing characters would get wrong.
_STRUCTURED = ("date", "date-time", "time", "duration", "uri", "url", "ipv4", "ipv6", "path")


@dataclass(frozen=True)
class Field:
    """`path` starts with "args" or "context". `name` is what the model calls it."""

    name: str
    path: tuple[str, ...]
    schema: Schema = field(compare=False, repr=False)
    optional: bool = False

    @property
    def kind(self) -> Kind:
        return (
            "other" if self.schema.get("format") in _STRUCTURED else _KINDS.get(_type(self.schema), "other")
        )

    @property
    def item(self) -> Schema:
        """The schema of a list's items, or else of the value itself."""
        return _without_null(self.schema.get("items")) if self.kind == "list" else self.schema

    @property
    def holds_text(self) -> bool:
        return self.kind != "other" and _type(self.item) == "string"

    @property
    def empty_if_absent(self) -> bool:
        """A list that the agent left out has no items. One that the context lacks is unknown."""
        return self.optional and self.kind == "list" and self.path[0] == "args"

    @property
    def whole(self) -> bool:
        return self.kind == "list" or _type(self.schema) == "integer"

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(value for value in self.item.get("enum", ()) if isinstance(value, str))

    @property
    def description(self) -> str:
        return one_line(self.schema.get("description", ""))

    @property
    def type(self) -> str:
        """The type as a prompt shows it."""
        name = self.item.get("format") if self.kind == "other" else None
        shown = " | ".join(map(quoted, self.choices)) or name or _TYPES.get(_type(self.item), "object")
        return f"list[{shown}]" if self.kind == "list" else shown


def fields_of(tool: Tool, context: Schema | None) -> tuple[Field, ...]:
    arguments = [
        Field(".".join(path[1:]), path, schema, optional)
        for path, schema, optional in _walk(tool.parameters, ("args",))
    ]
    taken = {argument.name for argument in arguments}
    facts = [
        Field(".".join(path if ".".join(path[1:]) in taken else path[1:]), path, schema, optional)
        for path, schema, optional in _walk(context or {}, ("context",))
    ]
    return (*arguments, *facts)


def one_line(text: object) -> str:
    return " ".join(str(text).split())[:_DESCRIPTION_CHARACTERS].rstrip(".")


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _walk(schema: Schema, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Schema, bool]]:
    for name, declared in schema.get("properties", {}).items():
        inner = _without_null(declared)
        if inner.get("properties"):
            yield from _walk(inner, (*path, name))
        else:
            yield (*path, name), inner, name not in schema.get("required", ())


def _without_null(schema: Any) -> Schema:
    """`X or null`, which is how pydantic writes an optional field, as `X`."""
    if not isinstance(schema, Mapping):
        return {}
    options = schema.get("anyOf") or schema.get("oneOf") or ()
    others = [option for option in options if isinstance(option, Mapping) and option.get("type") != "null"]
    return {**others[0], **schema} if len(others) == 1 else schema


def _type(schema: Schema) -> str:
    declared = schema.get("type")
    if declared is None:
        return "string" if any(isinstance(value, str) for value in schema.get("enum", ())) else ""
    types = [declared] if isinstance(declared, str) else [name for name in declared if name != "null"]
    return str(types[0]) if len(types) == 1 else "number" if set(types) == {"integer", "number"} else ""
