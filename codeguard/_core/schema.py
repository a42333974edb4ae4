"""What a schema means for a rule: coercions, defaults and optional fields.

Whether a value is valid is the library's to say. The one shortcut is for plain schemas, which a
hook meets at every call: `_passes` may accept a value of one, and never refuses any.
"""

import json
import operator
import re
from collections.abc import Mapping
from copy import deepcopy
from decimal import Decimal
from functools import cached_property
from math import isfinite
from types import NoneType
from typing import Any

from codeguard._core.validation import AS_WRITTEN, NOTES, Mismatch, mismatches, standard_text, validator
from codeguard._core.values import jsonable

TYPES: Mapping[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float, Decimal),
    "integer": (int,),
    "boolean": (bool,),
    "object": (dict,),
    "array": (list,),
    "null": (NoneType,),
}
NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?([eE][-+]?[0-9]{1,2})?")
# Marks a field whose default the tool computes, so that its absence tells a rule nothing.
COMPUTED = "x-computed-default"
_BOUNDS = {
    "minimum": ("number", operator.ge),
    "maximum": ("number", operator.le),
    "exclusiveMinimum": ("number", operator.gt),
    "exclusiveMaximum": ("number", operator.lt),
    "minLength": ("string", operator.ge),
    "maxLength": ("string", operator.le),
    "minItems": ("array", operator.ge),
    "maxItems": ("array", operator.le),
}
_DRAFTS = ("https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#")
# These cannot be checked without looking inside a list or a mapping.
_WHOLE = {"enum", "const", "not", "if", "contains", "uniqueItems", "propertyNames", "dependentSchemas"}


class Node:
    """One schema, ready to apply."""

    def __init__(self, schema: Any = True) -> None:
        self.schema = schema
        flat = _flatten(schema)
        names = [name for name in TYPES if name in (_as(list, flat.get("type")) or [flat.get("type")])]
        self.types = frozenset(kind for name in names or TYPES for kind in TYPES[name])
        self.bounds = [
            (TYPES[name], holds, flat[key])
            for key, (name, holds) in _BOUNDS.items()
            if type(flat.get(key)) in (int, float)
        ]
        self.options = [Node(option) for option in _options(flat)]
        self.enumerated, self.whole = "enum" in flat, bool(flat.keys() & _WHOLE)

        properties, patterns = _as(dict, flat.get("properties")), _as(dict, flat.get("patternProperties"))
        self.fields = {name: Node(field) for name, field in properties.items()}
        if patterns:
            self.fields = _PatternedFields(properties, patterns)
        self.required = frozenset(name for name in _as(list, flat.get("required")) if type(name) is str)
        self.optional = {
            n for n in properties.keys() - self.required if COMPUTED not in _flatten(properties[n])
        }
        self.defaults = {name: found[0] for name, field in properties.items() if (found := _defaults(field))}
        extra, items = flat.get("additionalProperties"), flat.get("items")
        self.closed = extra is False
        self.extra = Node(extra) if isinstance(extra, Mapping) else None
        # Whether it has a schema for values under keys that it does not name.
        self.keyed = self.extra is not None or bool(patterns)
        # A collection's keys are data, so the absence of one is a fact.
        self.collection = bool(extra or patterns) or ("object" in names and not self.fields)

        self.items = Node(items) if isinstance(items, Mapping) else None
        # The schemas of a tuple's places, which come before `items`.
        self.leading = [Node(item) for item in _as(list, items) or _as(list, flat.get("prefixItems"))]

        parts = [*self.options, *self.fields.values(), *filter(None, (self.extra, self.items))]
        self.plain: bool = _is_plain(schema) and all(part.plain for part in parts)
        # The types, and the texts, that need no further look.
        simple = self.plain and not (self.enumerated or self.bounds or self.options)
        self.settled = self.types - {dict, list} if simple else frozenset()
        self.texts = frozenset(c for c in _as(list, flat.get("enum")) if type(c) is str and self._within(c))

    def check_schema(self) -> None:
        """Raise PolicyError unless the schema is well formed, as every plain one is."""
        if not self.plain:
            validator(self._text)

    def clean(self, args: Any, gaps: list[Mismatch] | None = None) -> Any:
        """A call's arguments, validated and coerced all the way down. They may be changed in place.

        What is required, but null or absent, raises nothing and goes into `gaps`. An argument that is
        absent altogether is no gap: it matters only to a rule that reads it.
        """
        if self.plain and self._passes(args, True, True):
            return args
        for mismatch in self._mismatches(self._adapt(args, bare=True)):
            if not mismatch.gap:
                raise mismatch
            if gaps is not None and (mismatch.keys[0] in args or mismatch.keys[0] not in self.required):
                gaps.append(mismatch)
        return self._adapt(args, defaults=True)

    def leaves_alone(self, args: Mapping[str, Any]) -> bool:
        """True if `clean` would plainly change nothing in these arguments."""
        fields = self.fields
        return all(name in args for name in self.defaults) and all(
            name in fields and type(value) in fields[name].settled for name, value in args.items()
        )

    def read(self, value: Any) -> tuple["Node", Any]:
        """Validate and coerce one level of a value, and find the node that describes what is below it."""
        kind = type(value)
        if kind is dict or kind is list:
            fitting = [option for option in self.options if kind in option.types]
            if not self.whole and (fitting or not self.options) and self._within(value):
                if not fitting or self.fields or self.items or self.leading:
                    return self, value
                return min(fitting, key=lambda option: option._distance(value)).read(value)
            checked = self._adapt(jsonable(value), bare=True)
        elif self.plain and self._passes(value, False):
            return self, value
        else:
            value = checked = self._adapt(value)
        for mismatch in self._mismatches(checked, formats=False):
            if not mismatch.gap:
                raise mismatch
        return self, value

    @cached_property
    def filled(self) -> list[tuple[str, Any]]:
        """A default that breaks its own schema is not the agent's fault. Only a rule that reads it fails."""
        return [
            (name, self.fields[name]._adapt(value, defaults=True))
            for name, value in self.defaults.items()
            if value is None or (jsonable(value) == value and self.fields[name]._admits(value))
        ]

    @cached_property
    def _text(self) -> str:
        return standard_text(_as(dict, self.schema).get(AS_WRITTEN, self.schema))

    def _mismatches(self, value: Any, formats: bool = True) -> Any:
        if self.plain and self._passes(value, False):
            return ()
        return mismatches(self._text, value, formats=formats)

    def _admits(self, value: Any) -> bool:
        """Whether the value fits once it is coerced, gaps aside."""
        return all(mismatch.gap for mismatch in self._mismatches(self._adapt(value, bare=True)))

    def _within(self, value: Any) -> bool:
        kind = type(value)
        size = len(value) if kind is str or kind is list else float(value) if kind is Decimal else value
        for kinds, holds, bound in self.bounds:
            if kind in kinds and not holds(size, bound):
                return False
        return kind in self.types

    def _passes(self, value: Any, fill: bool, top: bool = False) -> bool:
        """For a plain schema: True only if the value is valid as it stands. It gains its defaults."""
        kind = type(value)
        if kind not in self.types or (self.bounds and not self._within(value)):
            return False
        if self.enumerated:
            return kind is str and value in self.texts
        if self.options:
            fitting = [option for option in self.options if kind in option.types]
            return len(fitting) == 1 and fitting[0]._passes(value, fill)
        if kind is dict:
            fields, extra = self.fields, self.extra
            for name, item in value.items():
                if (field := fields.get(name, extra)) is None:
                    if self.closed:
                        return False
                elif (its := type(item)) in field.settled or (its is str and item in field.texts):
                    continue
                elif not field._passes(item, fill):
                    return False
            for name in () if top else self.required:
                if name not in value:
                    return False
            if fill and self.defaults:
                self._fill(value)
        elif kind is list and (items := self.items) is not None:
            for item in value:
                if type(item) not in items.settled and not items._passes(item, fill):
                    return False
        return True

    def _fill(self, value: dict[str, Any]) -> None:
        for name, default in self.filled:
            if name not in value:
                value[name] = deepcopy(default) if type(default) in (dict, list) else default

    def _adapt(self, value: Any, *, defaults: bool = False, bare: bool = False) -> Any:
        """A coerced copy, without the nulls that stand for absent fields: the tool must not get those.

        Beside a default, such a null may mean that or nothing. It stays, unknown to rules, unless `bare`.
        """
        if self.options and value is not None and (option := self._option_for(value)):
            value = option._adapt(value, defaults=defaults, bare=bare)
        if type(value) is dict:
            adapted = {}
            for name, item in value.items():
                field = self.fields.get(name, self.extra)
                if item is None and (bare or self.defaults.get(name) is None) and self._left_out(name):
                    continue
                adapted[name] = field._adapt(item, defaults=defaults, bare=bare) if field else item
            if defaults:
                self._fill(adapted)
            return adapted
        if type(value) is list:
            nodes = [*self.leading, *[self.items] * len(value)]
            pairs = zip(value, nodes, strict=False)
            return [node._adapt(item, defaults=defaults, bare=bare) if node else item for item, node in pairs]
        return value if type(value) in self.types else self._coerce(value)

    def may_clear(self, name: Any) -> bool:
        """Whether a null in this optional field reaches the tool, which can tell it from no value."""
        optional = name in self.fields and name in self.optional
        return optional and name not in self.defaults and not self._left_out(name)

    def _left_out(self, name: str) -> bool:
        """Whether null stands for this field's absence, as it does in strict tool calling."""
        if name in self.required or name not in self.fields:
            return False
        return NoneType not in self.fields[name].types or any(self.fields[name]._mismatches(None))

    def _option_for(self, value: Any) -> "Node | None":
        """The alternative that pydantic would take: one that fits, and knows most of its fields."""
        typed = [option for option in self.options if type(value) in option.types]
        if len(typed) == 1 and (type(value) in (dict, list) or typed[0]._admits(value)):
            return typed[0]
        ranked = sorted(
            self.options, key=lambda o: (o not in typed, o._distance(value), any(o._mismatches(value)))
        )
        return next((option for option in ranked if option._admits(value)), None)

    def _distance(self, value: Any) -> tuple[int, int]:
        """How many of a mapping's fields are absent or of another alternative, and how few it knows."""
        if type(value) is not dict:
            return 0, 0
        given = [(field, value[name]) for name, field in self.fields.items() if name in value]
        tags = [f for f, item in given if f.whole and type(item) is str and any(f._mismatches(item, False))]
        return len(tags) + sum(name not in value for name in self.required), -len(given)

    def _coerce(self, value: Any) -> Any:
        number = value
        if type(value) is str:
            if bool in self.types and value in ("true", "false"):
                return value == "true"
            if int in self.types and NUMERAL.fullmatch(value):
                number = int(value) if value.lstrip("-").isdigit() else float(value)
        if type(number) in self.types:
            return number
        whole = type(number) in (float, Decimal) and isfinite(number) and number == int(number)
        return int(number) if whole and int in self.types else value


def root_node(schema: Mapping[str, Any]) -> Node:
    """The top level of arguments or context holds fields, even where the schema lists none."""
    node = Node(schema)
    node.collection = node.keyed
    return node


class _PatternedFields(dict[str, Node]):
    """Named fields, with a `get` that also finds the schemas of `patternProperties`."""

    def __init__(self, properties: Mapping[str, Any], patterns: Mapping[str, Any]) -> None:
        self._patterns = [(json.dumps({"pattern": p}), Node(schema)) for p, schema in patterns.items()]
        for name, field in properties.items():
            self[name] = Node({"allOf": [*(node.schema for node in self._matching(name)), field]})

    def _matching(self, key: Any) -> list[Node]:
        return [node for pattern, node in self._patterns if not any(mismatches(pattern, str(key)))]

    def get(self, key: Any, default: Any = None, /) -> Any:
        if key in self:
            return self[key]
        nodes = self._matching(key)
        return Node({"allOf": [node.schema for node in nodes]}) if nodes[1:] else next(iter(nodes), default)


def _is_plain(schema: Any) -> bool:
    """Whether `_passes` checks all that this level of a schema demands."""
    if not isinstance(schema, dict):
        return schema is True
    binding = {key for key in schema.keys() - NOTES if key == AS_WRITTEN or not key.startswith("x-")}
    mixed = "anyOf" in binding and binding - {"anyOf", "$schema"}
    return not mixed and all(_is_plain_keyword(key, schema[key]) for key in binding)


def _is_plain_keyword(key: str, value: Any) -> bool:
    """Whether `_passes` knows this keyword, and its value is well formed."""
    kind = type(value)
    if key in _BOUNDS:
        is_size = _BOUNDS[key][0] != "number"
        return (kind is int and value >= 0 if is_size else kind in (int, float)) and abs(value) < 2**53
    match key:
        case "type":
            names = value if kind is list else [value]
            return _are_names(names) and bool(names) and TYPES.keys() >= set(names)
        case "required":
            return kind is list and _are_names(value)
        case "properties" | "items":
            return kind is dict
        case "additionalProperties":
            return kind in (bool, dict)
        case "enum" | "anyOf":
            return kind is list and bool(value)
    return key == "$schema" and value in _DRAFTS


def _are_names(names: list[Any]) -> bool:
    return len({name for name in names if type(name) is str}) == len(names)


def _as(kind: type, value: Any) -> Any:
    """The value, or an empty one if it is of another kind. The metaschema reports that slip."""
    return value if isinstance(value, kind) else kind()


def _defaults(schema: Any) -> list[Any]:
    """A field's own default, or else those of its alternatives, where zod puts that of a nullable field."""
    flat = _flatten(schema)
    if "default" in flat:
        return [flat["default"]]
    return [found for option in _options(flat) for found in _defaults(option)]


def _options(flat: Mapping[str, Any]) -> Any:
    return _as(list, flat.get("anyOf") or flat.get("oneOf"))


def _flatten(schema: Any) -> Mapping[str, Any]:
    """Fold `allOf` into the schema itself, to find its types, fields and defaults."""
    if not isinstance(schema, Mapping):
        return {"enum": []} if schema is False else {}
    if "allOf" not in schema:
        return schema
    merged: dict[str, Any] = {}
    for part in (*map(_flatten, _as(list, schema["allOf"])), schema):
        properties = dict(merged.get("properties", {}))
        for name, field in _as(dict, part.get("properties")).items():
            properties[name] = {"allOf": [properties[name], field]} if name in properties else field
        required = [*merged.get("required", ()), *_as(list, part.get("required"))]
        merged = {**merged, **part, "properties": properties, "required": required}
    return merged
