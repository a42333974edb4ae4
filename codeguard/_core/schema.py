"""The part of JSON Schema that decides what a rule sees: types, bounds, defaults and optional fields.

General validators neither coerce nor check one value at a time as it is read, and take longer than a
whole check. `pattern` and `format` are left to the tool.
"""

import operator
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from decimal import Decimal
from math import isfinite
from typing import Any

from codeguard._core.errors import MalformedError, PolicyError
from codeguard._core.values import brief

_TYPES: Mapping[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float, Decimal),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (),
}
_EVERY_TYPE = frozenset(kind for kinds in _TYPES.values() for kind in kinds)
NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?([eE][-+]?[0-9]{1,2})?")
_BOUNDS: Mapping[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "minimum": ("number", operator.ge),
    "maximum": ("number", operator.le),
    "exclusiveMinimum": ("number", operator.gt),
    "exclusiveMaximum": ("number", operator.lt),
    "minLength": ("string", operator.ge),
    "maxLength": ("string", operator.le),
    "minItems": ("array", operator.ge),
    "maxItems": ("array", operator.le),
}


class Mismatch(MalformedError):
    """A value does not fit its schema. Each level that it passes on the way up adds to `path`."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path = ""

    def at(self, root: str) -> MalformedError:
        return MalformedError(f"{root}{self.path} {self}")


class Node:
    """One schema, ready to apply. A null fits everywhere: it is an unknown, and using it stops the rule."""

    def __init__(self, schema: Any = True) -> None:
        schema = _flatten(schema)
        names = schema.get("type", ())
        self.names: tuple[str, ...] = (names,) if isinstance(names, str) else tuple(names)
        if unknown := [name for name in self.names if name not in _TYPES]:
            raise PolicyError(f"{unknown[0]!r} is not a JSON Schema type; use one of {', '.join(_TYPES)}")
        self.types = frozenset(t for name in self.names for t in _TYPES[name]) if self.names else _EVERY_TYPE
        self.choices: Any = [schema["const"]] if "const" in schema else schema.get("enum")
        self.bounds = [(key, schema[key]) for key in _BOUNDS if type(schema.get(key)) in (int, float)]
        self.options = [Node(option) for option in schema.get("anyOf") or schema.get("oneOf") or ()]
        properties = schema.get("properties", {})
        if patterns := schema.get("patternProperties"):
            self.fields: dict[str, Node] = _PatternedFields(properties, patterns)
        else:
            self.fields = {name: Node(field) for name, field in properties.items()}
        required = schema.get("required")
        self.optional = set(self.fields).difference(required if isinstance(required, list | tuple) else ())
        self.defaults = {name: found[0] for name, field in properties.items() if (found := _defaults(field))}
        # A default that breaks its own schema is not the agent's fault. Only a rule that reads it fails.
        self.filled = [name for name, value in self.defaults.items() if self.fields[name]._admits(value)]
        extra = schema.get("additionalProperties")
        self.closed = extra is False
        self.extra = Node(extra) if isinstance(extra, Mapping) else None
        # Whether it has a schema for values under keys that it does not name.
        self.keyed = self.extra is not None or bool(patterns)
        items = schema.get("items")
        self.items = Node(items) if isinstance(items, Mapping) else None
        # The schemas of a tuple's places, which come before `items`.
        self.leading = [
            Node(item) for item in (items if type(items) is list else schema.get("prefixItems", ()))
        ]
        # A collection's keys are data, so the absence of one is a fact.
        self.collection = bool(extra or patterns) or ("object" in self.names and not self.fields)
        restricted = self.choices is not None or self.bounds or self.options
        # The types whose values need no further look.
        self.settled = frozenset() if restricted else self.types - {dict, list}
        # And the texts that need none.
        enumerated = str in self.types and not (self.bounds or self.options)
        self.texts = frozenset(c for c in self.choices or () if enumerated and type(c) is str)
        self.plain_object = dict in self.types and not restricted

    def clean(self, value: Any) -> Any:
        """Validate and coerce a value all the way down, in place, filling in defaults."""
        if self.options and value is not None:
            value = self._first_fit(value, lambda option: option.clean(deepcopy(value)))
        if not (self.plain_object and type(value) is dict):
            value = self._fit(value)
        if type(value) is dict:
            for name in self.filled:
                if name not in value:
                    value[name] = deepcopy(self.defaults[name])
            fields, extra = self.fields, self.extra
            for name, item in value.items():
                field = fields.get(name, extra)
                try:
                    if field is None:
                        if self.closed:
                            raise Mismatch("is not a declared field")
                    elif type(item) not in field.settled and not (type(item) is str and item in field.texts):
                        value[name] = field.clean(item)
                except Mismatch as mismatch:
                    mismatch.path = step_to(name) + mismatch.path
                    raise
        elif type(value) is list and (self.items is not None or self.leading):
            for index, item in enumerate(value):
                field = self.leading[index] if index < len(self.leading) else self.items
                try:
                    value[index] = item if field is None else field.clean(item)
                except Mismatch as mismatch:
                    mismatch.path = step_to(index) + mismatch.path
                    raise
        return value

    def leaves_alone(self, args: Mapping[str, Any]) -> bool:
        """True if `clean` would plainly change nothing in these arguments."""
        fields = self.fields
        return all(name in args for name in self.filled) and all(
            name in fields and type(value) in fields[name].settled for name, value in args.items()
        )

    def _admits(self, value: Any) -> bool:
        try:
            self.clean(deepcopy(value))
        except Mismatch:
            return False
        return True

    def read(self, value: Any) -> tuple["Node", Any]:
        """Validate and coerce one level of a value, and find the node that describes what is below it."""
        if not self.options:
            return self, self._fit(value)
        node, value = self._first_fit(value, lambda option: option.read(value))
        return (self if self.fields or self.items or self.leading else node), self._fit(value)

    def _first_fit(self, value: Any, attempt: Callable[["Node"], Any]) -> Any:
        def distance(option: Node) -> tuple[bool, int]:
            strangers = 0
            if type(value) is dict and option.fields:
                strangers = len((option.fields.keys() - option.optional) - value.keys())
                strangers += sum(
                    field.choices is not None and name in value and value[name] not in field.choices
                    for name, field in option.fields.items()
                )
            return type(value) not in option.types, strangers

        problems = []
        for option in sorted(self.options, key=distance):
            try:
                return attempt(option)
            except Mismatch as mismatch:
                problems.append(mismatch)
        raise problems[0]

    def _fit(self, value: Any) -> Any:
        if value is None:
            return None
        if type(value) not in self.types:
            value = self._coerce(value)
        if self.choices is not None and not self._is_choice(value):
            raise Mismatch(f"must be one of {brief(self.choices, 300)}")
        for keyword, bound in self.bounds:
            kind, holds = _BOUNDS[keyword]
            if type(value) in _TYPES[kind] and not holds(_measure(value), bound):
                raise Mismatch(f"breaks the schema's {keyword} of {bound}")
        return value

    def _is_choice(self, value: Any) -> bool:
        if type(value) is str:
            return value in self.choices
        value = float(value) if type(value) is Decimal else value
        return any(value == c and (type(value) is bool) == (type(c) is bool) for c in self.choices)

    def _coerce(self, value: Any) -> Any:
        if type(value) is str:
            if bool in self.types and value in ("true", "false"):
                return value == "true"
            if int in self.types and NUMERAL.fullmatch(value):
                value = int(value) if value.lstrip("-").isdigit() else float(value)
                if type(value) in self.types:
                    return value
        if type(value) in (float, Decimal) and int in self.types and isfinite(value) and value == int(value):
            return int(value)
        given = next(name for name, kinds in _TYPES.items() if type(value) in kinds)
        raise Mismatch(f"must be of type {' or '.join(self.names)}, not {given}")


class _PatternedFields(dict[str, Node]):
    """Named fields, with a `get` that also finds the schemas of `patternProperties`."""

    def __init__(self, properties: Mapping[str, Any], patterns: Mapping[str, Any]) -> None:
        import re2

        options = re2.Options()
        options.log_errors = False
        self._schemas = list(patterns.values())
        self._nodes: dict[tuple[int, ...], Node] = {
            (place,): Node(schema) for place, schema in enumerate(self._schemas)
        }
        self._searches = []
        for pattern in patterns:
            try:
                self._searches.append(re2.compile(pattern, options).search)
            except re2.error:
                raise PolicyError(
                    f"{pattern!r} in patternProperties is not an RE2 pattern; write it without look-arounds "
                    "and back-references"
                ) from None
        for name, field in properties.items():
            self[name] = Node({"allOf": [*(self._schemas[place] for place in self._places(name)), field]})

    def _places(self, key: Any) -> tuple[int, ...]:
        text = str(key).encode(errors="replace").decode()
        return tuple(place for place, search in enumerate(self._searches) if search(text))

    def get(self, key: Any, default: Any = None, /) -> Any:
        if key in self:
            return self[key]
        if not (places := self._places(key)):
            return default
        return self._nodes.get(places) or Node({"allOf": [self._schemas[place] for place in places]})


def _defaults(schema: Any) -> list[Any]:
    """A field's own default, or else those of its alternatives, where zod puts that of a nullable field."""
    flat = _flatten(schema)
    if "default" in flat:
        return [flat["default"]]
    return [found for option in flat.get("anyOf") or flat.get("oneOf") or () for found in _defaults(option)]


def step_to(key: Any) -> str:
    """How a key continues a path such as `args.items[0].price`."""
    return f".{key}" if type(key) is str and key.isidentifier() and len(key) < 60 else f"[{brief(key)}]"


def _measure(value: Any) -> Any:
    if isinstance(value, str | list):
        return len(value)
    return float(value) if type(value) is Decimal else value


def _flatten(schema: Any) -> Mapping[str, Any]:
    """Fold `allOf` into the schema itself."""
    if not isinstance(schema, Mapping):
        return {"enum": []} if schema is False else {}
    if "allOf" not in schema:
        return schema
    merged: dict[str, Any] = {}
    for part in (*map(_flatten, schema["allOf"]), schema):
        properties = dict(merged.get("properties", {}))
        for name, field in part.get("properties", {}).items():
            properties[name] = {"allOf": [properties[name], field]} if name in properties else field
        required = [*merged.get("required", ()), *part.get("required", ())]
        bounds = {
            key: (max if "min" in key.lower() else min)(merged[key], part[key])
            for key in _BOUNDS
            if key in merged and key in part
        }
        merged = {**merged, **part, **bounds, "properties": properties, "required": required}
    del merged["allOf"]
    return merged
