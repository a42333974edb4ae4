"""JSON Schemas from their several sources, checked for slips and with local references inlined."""

from collections.abc import Mapping
from typing import Any

from codeguard._core.errors import Diagnostic, PolicyError, located
from codeguard._core.limits import NESTING
from codeguard._core.schema import TYPES, Node
from codeguard._core.validation import AS_WRITTEN, NAMED, NESTED, NOTES, map_parts
from codeguard._files.fields import YES_NO, copy_data
from codeguard._files.text import did_you_mean

# The keywords whose loss to a misspelling would change a verdict or a prompt.
_BINDING = set(
    """properties additionalProperties required type enum items default description pattern multipleOf minimum
    maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems uniqueItems minProperties
    maxProperties minContains maxContains""".split()
)
_OTHER = """const format dependentRequired dependencies nullable writeOnly discriminator enumNames optional
    patterns $ref $schema $id"""
_KEYWORDS = _BINDING | NAMED | NESTED | NOTES | set(_OTHER.split())
_DEFINITIONS = ("$defs", "definitions")
_SCOPES = ("$id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef")
_FORM = "Write it as {type: object, properties: {amount: {type: number}}, required: [amount]}."
# References can double a schema at every level.
_MAX_PARTS = 50_000
_TOO_LARGE = f"the schema has over {NESTING} levels or {_MAX_PARTS:,} parts.", "Simplify it."


def object_schema(source: Any, what: str) -> dict[str, Any]:
    """The schema of an object, from a JSON Schema, a pydantic model, a typed class or a typed function."""
    try:
        if callable(source) and not isinstance(source, Mapping):
            from codeguard._policy.typed import schema_of

            source = schema_of(source)
        if not isinstance(source, Mapping):
            raise PolicyError(f"expected a JSON Schema or a pydantic model, not {source!r:.60}.", _FORM)
        written = _tidy(copy_data(source.get(AS_WRITTEN, source)), "", 0)
        inliner = _Inliner()
        schema: dict[str, Any] = inliner.inline(written, written, (id(written),), 0)
        if schema.get("type", "object") not in ("object", ["object"], ["object", "null"]):
            raise PolicyError(f"the schema must describe an object, not {schema['type']!r}.", _FORM)
        shaped = schema.keys() & {"type", "properties", "anyOf", "oneOf", "allOf"}
        if not shaped and (unknown := {key for key in schema.keys() - _KEYWORDS if key[:1] != "$"}):
            raise PolicyError(f"{min(unknown)!r} is not a JSON Schema keyword.", _FORM)
        schema = (
            {"type": "object", "properties": {}} | schema | ({} if inliner.exact else {AS_WRITTEN: written})
        )
        Node(schema).check_schema()
    except (PolicyError, RecursionError) as error:
        found = error.diagnostic if isinstance(error, PolicyError) else Diagnostic(*_TOO_LARGE)
        subject = f"{what}, at {found.place}" if found.place else what
        raise PolicyError(f"{subject}: {found.cause}", found.cure) from error.__cause__
    return schema


def _tidy(schema: Any, path: str, depth: int) -> Any:
    """Mend what YAML and older drafts spell otherwise, and refuse what looks like a slip of the pen."""
    if isinstance(schema, str) and schema.lower() in YES_NO:
        return YES_NO[schema.lower()]
    if isinstance(schema, bool):
        return schema
    if not isinstance(schema, dict):
        raise PolicyError(f"{schema!r:.60} is not a schema.", "Write it like {type: number}.")
    if depth > NESTING:
        raise PolicyError(*_TOO_LARGE)
    schema = {str(key): {} if key in NAMED and value is None else value for key, value in schema.items()}
    if isinstance(schema.get("required"), bool | None):
        schema.pop("required", None)
    required, fields = schema.get("required", []), schema.get("properties", {})
    if not isinstance(required, list) or not all(isinstance(name, str) for name in required):
        raise PolicyError("`required` must be a list of names, beside `properties`.")
    if not isinstance(fields, dict):
        raise PolicyError("`properties` must map names to schemas.", _FORM)
    # Older schemas say `required: true` on the property itself.
    if marked := [name for name, f in fields.items() if isinstance(f, dict) and f.get("required") is True]:
        schema["required"] = list(dict.fromkeys([*required, *marked]))
    for name in required:
        if name not in fields and (meant := _slip(name, set(map(str, fields)) - set(required))):
            raise PolicyError(f"`required` names {name!r}, which is no property.", f"Did you mean {meant!r}?")
    for key in schema.keys() - _KEYWORDS:
        if meant := {"min": "minimum", "max": "maximum"}.get(key) or _slip(key, _BINDING):
            raise PolicyError(f"{key!r} is not a JSON Schema keyword.", f"Did you mean {meant!r}?")
    if "type" in schema:
        several = isinstance(schema["type"], list)
        kinds = [kind or "null" for kind in (schema["type"] if several else [schema["type"]])]
        if odd := [kind for kind in kinds if str(kind) not in TYPES]:
            raise PolicyError(f"{odd[0]!r} is not a JSON Schema type.", did_you_mean(odd[0], TYPES))
        schema["type"] = kinds if several else kinds[0]
    if schema.get("type") == "boolean" and isinstance(schema.get("default"), str):
        schema["default"] = YES_NO.get(schema["default"].lower(), schema["default"])

    def tidy_part(part: Any, name: str) -> Any:
        with located(inner := f"{path}.{name}".strip(".")):
            return _tidy(part, inner, depth + 1)

    return map_parts(schema, tidy_part)


def _slip(word: str, known: set[str]) -> str | None:
    if word.startswith(("x-", "_", "$")):
        return None
    import difflib

    return next(iter(difflib.get_close_matches(word, known, 1, 0.8 if len(word) > 4 else 0.75)), None)


class _Inliner:
    """Makes the one tree that prompts and rules go by. It is `exact` if that accepts the same values."""

    def __init__(self) -> None:
        self.exact, self.parts = True, 0

    def inline(self, schema: Any, root: Any, open_targets: tuple[int, ...], depth: int) -> Any:
        if not isinstance(schema, dict):
            return schema
        self.parts += 1
        if depth > NESTING or self.parts > _MAX_PARTS:
            raise PolicyError(*_TOO_LARGE)
        if (
            schema.keys() & _SCOPES
            or (depth and "$schema" in schema)
            or "$ref" in str(schema.get("dependencies"))
        ):
            self.exact = False
        root = schema if not str(schema.get("$id", "#")).startswith("#") else root
        dropped = ("$ref", *_DEFINITIONS, *(_SCOPES if depth else ()))
        own = {key: value for key, value in schema.items() if key not in dropped}
        result = map_parts(own, lambda part, _: self.inline(part, root, open_targets, depth + 1))
        if "$ref" in schema:
            result = self.merge(self.follow(str(schema["$ref"]), root, open_targets, depth), result)
        match result.get("allOf"):
            case [dict(only)]:
                result = self.merge(only, {key: value for key, value in result.items() if key != "allOf"})
        return result

    def follow(self, ref: str, root: Any, open_targets: tuple[int, ...], depth: int) -> dict[str, Any]:
        from urllib.parse import unquote

        target = root if ref == "#" or ref.startswith("#/") else None
        try:
            for part in ref.split("/")[1:]:
                name = unquote(part).replace("~1", "/").replace("~0", "~")
                target = target[int(name) if isinstance(target, list) else name]  # type: ignore[index]
        except (LookupError, TypeError, ValueError):
            target = None
        if isinstance(target, bool):
            return {} if target else {"not": {}}
        if not isinstance(target, dict):  # The library finds it by its id, or reports it.
            self.exact = False
            return {}
        if (
            id(target) in open_targets
        ):  # Recursion: say what kind of value it is, and leave its contents open.
            self.exact = False
            cut = {key: target[key] for key in ("type", "description") if key in target}
            return {**cut, "additionalProperties": True} if cut.get("type") == "object" else cut
        return dict(self.inline(target, root, (*open_targets, id(target)), depth + 1))

    def merge(self, base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
        if any(key not in NOTES and not key.startswith("x-") for key in own):
            self.exact = False
        merged = {**base, **own}
        if "properties" in base and "properties" in own:
            merged["properties"] = {**base["properties"], **own["properties"]}
        if "required" in base and "required" in own:
            merged["required"] = list(dict.fromkeys([*base["required"], *own["required"]]))
        return merged
