"""JSON Schemas from their several sources, checked for slips and with local references inlined."""

import re
from collections.abc import Mapping
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.limits import NESTING
from codeguard._files.cases import YES_NO, copy_data
from codeguard._files.text import did_you_mean

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_NAMED = {"properties", "patternProperties", "dependentSchemas"}
_LISTED = {"anyOf", "oneOf", "allOf", "prefixItems"}
_NESTED = {"items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"}
_DEFINITIONS = {"$defs", "definitions"}
_OTHER = """type required enum const default description title format pattern minimum maximum exclusiveMinimum
    exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems minProperties maxProperties
    minContains maxContains additionalItems unevaluatedItems unevaluatedProperties dependentRequired
    dependencies examples example nullable deprecated readOnly writeOnly discriminator enumNames optional
    $ref $schema $id $comment"""
_KEYWORDS = _NAMED | _LISTED | _NESTED | _DEFINITIONS | set(_OTHER.split())
# The keywords whose loss to a misspelling would change a verdict or a prompt.
_BINDING = {
    "properties",
    "additionalProperties",
    "required",
    "type",
    "enum",
    "items",
    "default",
    "description",
}
_BINDING |= {word for word in _KEYWORDS if word.startswith(("min", "max", "exclusive"))}
_FORM = "Write it as {type: object, properties: {amount: {type: number}}, required: [amount]}."
# References can double a schema at every level.
_MAX_PARTS = 50_000


def object_schema(source: Any, where: str) -> dict[str, Any]:
    """The schema of an object, from a JSON Schema, a pydantic model, a typed class or a typed function."""
    if not isinstance(source, Mapping):
        source = _from_python(source, where)
    schema = _Inliner(source, where).copy(source, "", ("#",), 0)
    if schema.get("type", "object") not in ("object", ["object"], ["object", "null"]):
        raise PolicyError(f"{where}: the schema must describe an object, not {schema['type']!r}. {_FORM}")
    if not schema.keys() & {"type", "properties", *_LISTED} and (unknown := schema.keys() - _KEYWORDS):
        raise PolicyError(f"{where}: {min(unknown)!r} is not a JSON Schema keyword. {_FORM}")
    return {"type": "object", "properties": {}, **schema}


def _from_python(source: Any, where: str) -> dict[str, Any]:
    if not callable(source):
        raise PolicyError(f"{where}: expected a JSON Schema or a pydantic model, not {source!r:.60}. {_FORM}")
    import pydantic

    try:
        if isinstance(source, type):
            return pydantic.TypeAdapter(source).json_schema()
        return _arguments_model(source).model_json_schema()  # type: ignore[no-any-return]
    except (pydantic.PydanticUserError, NameError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise PolicyError(
            f"{where}: its types have no JSON Schema: {cause} Pass a schema instead."
        ) from error


def _arguments_model(function: Any) -> Any:
    import inspect
    from typing import Annotated

    import pydantic

    doc = inspect.getdoc(function) or ""
    fields: dict[str, Any] = {}
    extra: Any = None
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            extra = "allow"
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
            # An alias lets an argument have any name, even one that pydantic reserves.
            kind = Annotated[kind, pydantic.Field(alias=name, **_described(name, doc))]
            fields[f"f{len(fields)}"] = (
                kind,
                ... if parameter.default is parameter.empty else parameter.default,
            )
    return pydantic.create_model("Arguments", __config__=pydantic.ConfigDict(extra=extra), **fields)


def _described(name: str, doc: str) -> dict[str, Any]:
    """An argument's description in a Google, Sphinx or NumPy docstring."""
    more = r"(?:\n\1 +\S.*)*"
    for pattern in (
        rf"^( +){name}(?: \(.*?\))?: *(.*{more})",
        rf"^( *):param (?:\S+ )?{name}: *(.*{more})",
        rf"^( *){name} : .*({more})",
    ):
        if (found := re.search(pattern, doc, re.MULTILINE)) and found[2].strip():
            return {"description": " ".join(found[2].split())}
    return {}


class _Inliner:
    def __init__(self, root: Mapping[str, Any], where: str) -> None:
        self.root, self.where, self.parts = root, where, 0

    def fail(self, path: str, message: str) -> PolicyError:
        return PolicyError(f"{self.where}{', at ' + path if path else ''}: {message}")

    def copy(self, schema: Any, path: str, open_refs: tuple[str, ...], depth: int) -> Any:
        if isinstance(schema, bool):
            return schema
        if isinstance(schema, str) and schema.lower() in YES_NO:
            return YES_NO[schema.lower()]
        if not isinstance(schema, Mapping):
            raise self.fail(path, f"{schema!r:.60} is not a schema. Write it like {{type: number}}.")
        self.parts += 1
        if depth > NESTING or self.parts > _MAX_PARTS:
            raise self.fail("", f"the schema has over {NESTING} levels or {_MAX_PARTS:,} parts. Simplify it.")
        result: dict[str, Any] = {}
        for key, value in schema.items():
            if key in _NAMED:
                if not isinstance(value, Mapping | None):
                    raise self.fail(path, f"`{key}` must map names to schemas. {_FORM}")
                result[key] = {
                    str(name): self.copy(part, f"{path}.{name}".lstrip("."), open_refs, depth + 1)
                    for name, part in (value or {}).items()
                }
            elif key in _LISTED or (key == "items" and isinstance(value, list | tuple)):
                if not isinstance(value, list | tuple):
                    raise self.fail(path, f"`{key}` must be a list of schemas.")
                result[key] = [self.copy(part, path, open_refs, depth + 1) for part in value]
            elif key in _NESTED:
                result[key] = self.copy(value, path, open_refs, depth + 1)
            elif key != "$ref" and key not in _DEFINITIONS:
                result[str(key)] = copy_data(value)
        _gather_required(schema, result)
        if "$ref" in schema:
            result = _merge(self.follow(str(schema["$ref"]), path, open_refs, depth), result)
        if len(result.get("allOf", ())) == 1 and isinstance(result["allOf"][0], dict):
            result = _merge(result.pop("allOf")[0], result)
        self.check(result, path)
        return result

    def follow(self, ref: str, path: str, open_refs: tuple[str, ...], depth: int) -> dict[str, Any]:
        from urllib.parse import unquote

        if ref != "#" and not ref.startswith("#/"):
            raise self.fail(path, f"$ref {ref!r} points outside the schema. Copy its target into `$defs`.")
        target: Any = self.root
        try:
            for part in ref.split("/")[1:]:
                name = unquote(part).replace("~1", "/").replace("~0", "~")
                target = target[int(name) if isinstance(target, list) else name]
        except (LookupError, TypeError, ValueError):
            raise self.fail(path, f"$ref {ref!r} points to nothing. Define it under `$defs`.") from None
        if ref in open_refs and isinstance(target, Mapping):
            # Recursion: say what kind of value it is, and leave its contents open.
            cut = {key: target[key] for key in ("type", "description") if key in target}
            return {**cut, "additionalProperties": True} if cut.get("type") == "object" else cut
        inlined = self.copy(target, path, (*open_refs, ref), depth + 1)
        return inlined if isinstance(inlined, dict) else {} if inlined else {"not": {}}

    def check(self, schema: dict[str, Any], path: str) -> None:
        """Unknown keywords are legal, so only one that looks like a slip of the pen is refused."""
        for key in schema.keys() - _KEYWORDS:
            if meant := _slip(key, _BINDING):
                raise self.fail(path, f"{key!r} is not a JSON Schema keyword. Did you mean {meant!r}?")
        kinds = schema.get("type", [])
        if isinstance(kinds, list) and None in kinds:
            kinds = schema["type"] = [kind or "null" for kind in kinds]
        elif kinds is None:
            kinds = schema["type"] = "null"
        for kind in kinds if isinstance(kinds, list) else [kinds]:
            if kind not in _TYPES:
                raise self.fail(path, f"{kind!r} is not a JSON Schema type. {did_you_mean(kind, _TYPES)}")
        if kinds == "boolean" and isinstance(schema.get("default"), str):
            schema["default"] = YES_NO.get(schema["default"].lower(), schema["default"])
        if not isinstance(schema.get("enum", []), list):
            raise self.fail(path, "`enum` must be a list of values.")
        required, fields = schema.get("required", []), schema.get("properties", {})
        if not isinstance(required, list) or not all(isinstance(name, str) for name in required):
            raise self.fail(path, "`required` must be a list of names, beside `properties`.")
        for name in required:
            if name not in fields and (meant := _slip(name, fields.keys() - set(required))):
                raise self.fail(
                    path, f"`required` names {name!r}, which is no property. Did you mean {meant!r}?"
                )


def _gather_required(source: Mapping[str, Any], result: dict[str, Any]) -> None:
    """Older schemas say `required: true` on the property itself."""
    if isinstance(result.get("required"), bool | None):
        result.pop("required", None)
    for name, part in (source.get("properties") or {}).items():
        listed = result.get("required", [])
        if isinstance(part, Mapping) and part.get("required") is True and isinstance(listed, list):
            result["required"] = listed if name in listed else [*listed, name]


def _slip(word: str, known: set[str]) -> str | None:
    import difflib

    if word.startswith(("x-", "_")):
        return None
    return next(iter(difflib.get_close_matches(word, known, 1, 0.8 if len(word) > 4 else 0.75)), None)


def _merge(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = {**base, **own}
    if "properties" in base and "properties" in own:
        merged["properties"] = {**base["properties"], **own["properties"]}
    if isinstance(base.get("required"), list) and isinstance(own.get("required"), list):
        merged["required"] = base["required"] + [
            name for name in own["required"] if name not in base["required"]
        ]
    return merged
