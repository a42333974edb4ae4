"""The fields of a call under short names, such as `amount` and `order.total`."""

import json
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass

from codeguard._analysis import schemas
from codeguard._core.rules import Schema, Shape, Tool

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "object": "dict"}
_LONGEST_NOTE = 160


@dataclass(frozen=True)
class Field:
    name: str
    # It starts with "args" or "context".
    path: tuple[str, ...]
    schema: Schema
    optional: bool

    @property
    def kind(self) -> str:
        return schemas.kind(self.schema)

    @property
    def note(self) -> str:
        return brief(str(self.schema.get("description") or ""))

    @property
    def choices(self) -> list[object]:
        return schemas.choices(schemas.each(self.schema) or self.schema)

    @property
    def is_free_text(self) -> bool:
        return self.kind in ("string", "") and not self.choices

    def __str__(self) -> str:
        return f"{self.name}: {_type(self.schema, 0)}" + (f"  # {self.note}" if self.note else "")


def brief(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_NOTE]


def arguments(tool: Tool) -> list[Field]:
    return list(_leaves(schemas.flatten(tool.parameters), ("args",), "", False))


def facts(shape: Shape) -> list[Field]:
    """The context's fields. If one is named like an argument, all start with `context.`."""
    context = schemas.flatten(shape.context)
    taken = {each.path[1] for tool in shape.tools for each in arguments(tool)}
    stem = "" if taken.isdisjoint(schemas.properties(context)) else "context."
    return list(_leaves(context, ("context",), stem, False))


def _leaves(schema: Schema, path: tuple[str, ...], stem: str, optional: bool) -> Iterator[Field]:
    properties = schemas.properties(schema)
    for key, inner in properties.items():
        word = re.sub(r"\W|^(?=\d)", "_", key)
        while (word != key and word in properties) or keyword.iskeyword(word):
            word += "_"
        absent = optional or key not in schemas.required(schema) or "null" in schemas.types(inner)
        if schemas.properties(inner) and len(path) < schemas.MAX_DEPTH:
            yield from _leaves(inner, (*path, key), f"{stem}{word}.", absent)
        else:
            yield Field(stem + word, (*path, key), inner, absent)


def _type(schema: Schema, depth: int) -> str:
    if values := schemas.choices(schema):
        return " | ".join(json.dumps(value, ensure_ascii=False, default=str) for value in values)
    if depth < schemas.MAX_DEPTH:
        if properties := schemas.properties(schema):
            return "{" + ", ".join(f"{name}: {_type(s, depth + 1)}" for name, s in properties.items()) + "}"
        if (each := schemas.each(schema)) is not None:
            form = "list[{}]" if schemas.kind(schema) == "array" else "dict[str, {}]"
            return form.format(_type(each, depth + 1))
    return _TYPES.get(schemas.kind(schema), "Any")
