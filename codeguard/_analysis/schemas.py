"""Reading JSON Schemas: what lies at a path, and how to show it to a model."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from codeguard._core.rules import Schema

# In a path, any item of a list or any value of a mapping with free keys.
EACH = "*"
# As the last part of a path: the length of the list there, or whether the field there is given.
LENGTH, PRESENCE = "#", "?"
MAX_DEPTH = 8

_TYPE_NAMES = {bool: "boolean", str: "string", list: "array", dict: "object", type(None): "null"}
_NOTES = ("format", "default", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "pattern")


def flatten(schema: Any) -> Schema:
    """One schema for all the alternatives of `schema`: every field and every choice that any of them has."""
    if not isinstance(schema, Mapping):
        return {}
    options = [flatten(part) for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]
    parts = [flatten(part) for part in schema.get("allOf", ())]
    if not options and not parts:
        return schema
    own = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf", "allOf")}
    real = [option for option in options if types(option) != ["null"]]
    merged: dict[str, Any] = {}
    properties: dict[str, Any] = {}
    for part in (*reversed(real), *parts, own):
        merged |= part
        for name, inner in part.get("properties", {}).items():
            properties[name] = {"anyOf": [inner, properties[name]]} if name in properties else inner
    if properties:
        always = [name for name in properties if real and all(name in required(o) for o in real)]
        merged["properties"] = properties
        merged["required"] = [*always, *(name for part in (*parts, own) for name in required(part))]
    if real and not choices(own):
        merged.pop("const", None)
        merged["enum"] = [v for o in real for v in choices(o)] if all(map(choices, real)) else []
    if options:
        merged["type"] = list(dict.fromkeys(name for option in options for name in types(option)))
    return merged


def types(schema: Schema) -> list[str]:
    declared = schema.get("type") or []
    return [declared] if isinstance(declared, str) else list(declared)


def type_name(value: Any) -> str:
    """JSON Schema's name for the type of a plain value."""
    return _TYPE_NAMES.get(type(value), "number")


def kind(schema: Schema) -> str:
    """The main type of a flattened schema, or "" when it says none."""
    implied = "object" if "properties" in schema else "array" if "items" in schema else ""
    return next((name for name in types(schema) if name != "null"), implied)


def choices(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum") or ())


def required(schema: Schema) -> list[str]:
    names = schema.get("required")
    return list(names) if isinstance(names, list | tuple) else []


def properties(schema: Schema) -> dict[str, Schema]:
    return {name: flatten(inner) for name, inner in (schema.get("properties") or {}).items()}


def each(schema: Schema) -> Schema | None:
    """The schema of a list's items, or of the values under a mapping's free keys."""
    if kind(schema) == "array":
        items = flatten(schema.get("items"))
        # What is said of a list of texts, such as "E-mail addresses", tells what each of them is.
        about = {"description": schema["description"]} if "description" in schema else {}
        return {**about, **items} if kind(items) == "string" else items
    extra = schema.get("additionalProperties")
    if isinstance(extra, Mapping):
        return flatten(extra)
    if patterns := schema.get("patternProperties"):
        return flatten({"anyOf": list(patterns.values())})
    return {} if extra is True else None


def below(schema: Schema, key: str) -> Schema | None:
    """The schema under a key or an index, which is {} if nothing is said. None if there can be none."""
    if key in (fields := properties(schema)):
        return fields[key]
    if kind(schema) == "array" and not key.isdecimal() and "object" not in types(schema):
        return None
    # A tool that is declared with no schema has an empty list of fields.
    is_free = not fields and "object" in (types(schema) or ["object"])
    is_free = is_free and schema.get("additionalProperties") is not False
    return {} if is_free and each(schema) is None else each(schema)


def describe(schema: Schema | None) -> str:
    """The fields of an object, one a line."""
    return "\n".join(_field_lines(flatten(schema), 0)) or "  (no fields)"


def _field_lines(schema: Schema, depth: int) -> Iterator[str]:
    if depth > MAX_DEPTH:
        return
    for name, inner in properties(schema).items():
        notes = [_type_text(inner), *([] if name in required(schema) else ["optional"])]
        notes += [f"{key} {_json(inner[key])}" for key in _NOTES if key in inner]
        about = " ".join(str(inner.get("description") or "").split())
        yield f"{'  ' * (depth + 1)}{name}: {', '.join(notes)}{f'  # {about}' if about else ''}"
        yield from _field_lines(inner, depth + 1)
    if inner_schema := each(schema):
        yield from _field_lines(inner_schema, depth)


def _type_text(schema: Schema) -> str:
    if values := choices(schema):
        return " | ".join(map(_json, values))
    inner = each(schema)
    names = types(schema) or [kind(schema) or "any"]
    if inner is not None and not properties(schema):
        wording = {"array": f"list of ({_type_text(inner)})", "object": f"map to ({_type_text(inner)})"}
        names = [wording.get(name, name) for name in names]
    return " or ".join(names)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
