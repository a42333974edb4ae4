"""JSON Schema validation by `jsonschema_rs`, which is imported on first use, and fetches nothing."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from codeguard._core.errors import MalformedError, PolicyError
from codeguard._core.values import brief, jsonable

# The keywords that hold schemas: by name, or else one or a list of them.
NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
NESTED = {
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "additionalProperties", "propertyNames"),
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems", "unevaluatedProperties"),
}
NOTES = {"title", "description", "default", "examples", "example", "deprecated", "readOnly", "$comment"}
# Where inlining its references changed what a schema accepts, the schema as written is kept under this key.
AS_WRITTEN = "x-as-written"
_EXACTING = {
    *("pattern", "format", "multipleOf", "uniqueItems", "contains", "not", "if", "propertyNames", AS_WRITTEN),
    *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"),
    *("unevaluatedItems", "unevaluatedProperties"),
}

# A pattern with look-arounds or back-references backtracks, so its text and its steps are bounded.
_BACKTRACKED_CHARACTERS = 10_000
_BACKTRACKS = 100_000
_running = threading.local()


class Mismatch(MalformedError):
    """A value does not fit its schema. A `gap` is something required that is absent or null."""

    def __init__(self, problem: str, keys: Any = (), *, gap: bool = False) -> None:
        super().__init__(problem)
        self.keys, self.gap = tuple(keys), gap

    def at(self, root: str) -> MalformedError:
        return MalformedError(f"{root}{''.join(map(step_to, self.keys))} {self}")


def step_to(key: Any) -> str:
    """How a key continues a path such as `args.items[0].price`."""
    return f".{key}" if type(key) is str and key.isidentifier() and len(key) < 60 else f"[{brief(key)}]"


def map_parts(schema: Mapping[str, Any], change: Callable[[Any, str], Any]) -> dict[str, Any]:
    """A copy with `change(part, name)` for each schema directly inside. Most parts have no name."""
    result = dict(schema)
    for key, value in schema.items():
        if key in NAMED and isinstance(value, Mapping):
            result[key] = {str(name): change(part, str(name)) for name, part in value.items()}
        elif key in NESTED:
            result[key] = [change(p, "") for p in value] if isinstance(value, list) else change(value, "")
    return result


def loosened(schema: Any, _: str = "") -> Any:
    """A schema without the keywords that a made-up value cannot be expected to meet."""
    if not isinstance(schema, Mapping):
        return schema
    parts = map_parts(schema, loosened).items()
    return {"anyOf" if key == "oneOf" else key: value for key, value in parts if key not in _EXACTING}


def without_defaults(schema: Any, _: str = "") -> Any:
    if not isinstance(schema, Mapping):
        return schema
    return {key: part for key, part in map_parts(schema, without_defaults).items() if key != "default"}


def standard_text(schema: Any) -> str:
    """The schema as the library takes it: JSON, without notes, and with OpenAPI's forms spelt out."""
    draft = str(schema.get("$schema")) if isinstance(schema, Mapping) else ""
    draft_4 = "draft-04" in draft

    def standard(part: Any, _: str = "") -> Any:
        if not isinstance(part, Mapping):
            return part
        part = {k: v for k, v in map_parts(part, standard).items() if k not in NOTES}
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            flagged = not draft_4 and bound in part and isinstance(part.get(exclusive), bool)
            if flagged and part.pop(exclusive):
                part[exclusive] = part.pop(bound)
        # Old drafts would ignore these in silence: what stands beside a `$ref`, and `const`.
        if "/draft-0" in draft and isinstance(parts := part.get("allOf", []), list):
            bound_too = [{"$ref": part.pop("$ref")}] if "$ref" in part and len(part) > 1 else []
            bound_too += [{"enum": [part.pop("const")]}] if draft_4 and "const" in part else []
            part |= {"allOf": parts + bound_too} if bound_too else {}
        if part.get("nullable") is True:
            if isinstance(part.get("type"), str) and part["type"] != "null":
                part["type"] = [part["type"], "null"]
            if isinstance(part.get("enum"), list):
                part["enum"] = [*part["enum"], None]
        return part

    return json.dumps(jsonable(standard(schema), -1000))


def mismatches(text: str, value: Any, *, formats: bool = True) -> Iterator[Mismatch]:
    """Each way in which a value breaks the schema. No message quotes the value, which may be private."""
    _running.gave_up = False
    try:
        check = validator(text, formats)
        errors = [] if check.is_valid(value) else list(check.iter_errors(value))
    except UnicodeError:
        raise Mismatch("holds text that is not valid Unicode") from None
    if _running.gave_up:  # Under `not`, an error would count as a success.
        raise Mismatch("holds a text that is too long or too hard to match against its pattern")
    return (found for error in errors for found in _explained(error))


def _explained(error: Any) -> list[Mismatch]:
    keyword, keys, facts = error.kind.name, error.instance_path, error.kind.as_dict()
    if error.instance is None:
        return [Mismatch("is missing (null)", keys, gap=True)]
    if keyword == "required" and error.schema_path[-1] == "required":
        return [Mismatch("is missing", [*keys, facts["property"]], gap=True)]
    if keyword in ("anyOf", "oneOf") and all(options := getattr(error.kind, "context", None) or [[]]):
        # The alternative that came nearest. It lies below the top, where no gap is let pass.
        found = [[each for cause in option for each in _explained(cause)] for option in options]
        nearest = min(found, key=lambda causes: [(-len(c.keys), 0) for c in causes if not c.gap][:1] or [])
        hard = [cause for cause in nearest if not cause.gap]
        return hard or [Mismatch(str(c), c.keys, gap=len(c.keys) > 1) for c in nearest]
    if keyword in ("additionalProperties", "unevaluatedProperties"):
        return [Mismatch("is not a declared field", [*keys, facts["unexpected"][0]])]
    if keyword == "type":
        given = {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object"}
        kinds = " or ".join(facts["types"])
        return [Mismatch(f"must be of type {kinds}, not {given.get(type(error.instance), 'number')}", keys)]
    if keyword in ("enum", "const"):
        choices = facts.get("options", [facts.get("expected_value")])
        return [Mismatch(f"must be one of {brief(choices, 300)}", keys)]
    if keyword == "falseSchema":
        return [Mismatch("is not allowed here", keys)]
    if "message" in facts:
        return [Mismatch(facts["message"], keys)]
    detail = next((facts[key] for key in ("limit", "format", "multiple_of") if key in facts), None)
    return [Mismatch(f"breaks the schema's {keyword}{'' if detail is None else f' of {detail}'}", keys)]


@lru_cache(maxsize=1024)
def validator(text: str, formats: bool = True) -> Any:
    """Raises PolicyError if the schema breaks its metaschema, or refers to anything outside itself."""
    import jsonschema_rs as library

    schema, errors = json.loads(text), []
    # A schema that names no draft is of the latest, unless it has a form that only an older one allows.
    older = () if isinstance(schema, dict) and "$schema" in schema else (library.Draft201909Validator,)
    build: Any
    for build in (library.validator_for, *older):
        try:
            return build(
                schema,
                offline=True,
                validate_formats=formats,
                formats={name: _with_any_offset(name) for name in ("date-time", "time")},
                pattern_options=library.RegexOptions(),
                keywords={"pattern": _Pattern},
            )
        except library.ValidationError as error:
            errors.append(error)
    first = errors[0]
    if first.kind.name == "$ref":
        raise PolicyError(
            "a reference points to nothing, or points outside the schema, and nothing is "
            f"fetched: {first.message}.",
            "Copy its target into `$defs`.",
        )
    if 'is not a "regex"' in first.message:
        raise PolicyError(
            f"{first.message.partition(' is not a ')[0]} is not a pattern that can be run.",
            "Use JavaScript's syntax, and in `patternProperties` no look-around or back-reference.",
        )
    raise PolicyError(f"`{'.'.join(map(str, first.instance_path))}` is not valid: {first.message}.")


def _with_any_offset(name: str) -> Callable[[str], bool]:
    """Python and pydantic write local times with no offset, which RFC 3339 lacks."""
    import jsonschema_rs

    valid = jsonschema_rs.validator_for({"format": name}, validate_formats=True).is_valid
    return lambda text: valid(text) or valid(f"{text}Z")


class _Pattern:
    """The `pattern` keyword: in linear time where the pattern allows it, and otherwise within bounds."""

    def __init__(self, _parent: Any, pattern: str, _path: Any) -> None:
        import jsonschema_rs as library

        self.pattern, self.longest = pattern, float("inf")
        try:
            self.check = library.validator_for({"pattern": pattern}, pattern_options=library.RegexOptions())
        except library.ValidationError:
            options = library.FancyRegexOptions(backtrack_limit=_BACKTRACKS)
            self.check = library.validator_for({"pattern": pattern}, pattern_options=options)
            self.longest = _BACKTRACKED_CHARACTERS

    def validate(self, value: Any) -> None:
        if not isinstance(value, str):
            return
        if len(value) > self.longest:
            _running.gave_up = True
        elif not getattr(_running, "gave_up", False) and not self.check.is_valid(value):
            _running.gave_up = "error" in next(self.check.iter_errors(value)).kind.as_dict()
            raise ValueError(f"must match the pattern {brief(self.pattern, 200)}")
