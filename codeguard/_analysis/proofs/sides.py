"""Some rules with all that bears on their verdicts, and whether two such sides read a call alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import NoneType
from typing import Any

from codeguard._analysis.code import parsed
from codeguard._analysis.fixtures import result_schemas
from codeguard._analysis.proofs.paths import Setting, Target
from codeguard._core.rules import ANY_TOOL, Case, Rule, Schema, Shape
from codeguard._core.schema import Node, root_node
from codeguard._core.toolbox import Toolbox
from codeguard._core.validation import NOTES, map_parts, mismatches, standard_text
from codeguard._core.verdict import Verdict


@dataclass(frozen=True)
class Side:
    rules: Sequence[Rule]
    # What the guard enforces. Where it is inferred, it only says what is usual.
    shape: Shape
    toolboxes: Sequence[Toolbox]
    # Gives the real verdict.
    run: Callable[[Case], Verdict]
    other_tools: bool = False
    # By toolbox. Functions of two sides are the same only where these are.
    versions: Mapping[str, str] = field(default_factory=dict)
    # What is usual for "args" and "context" where nothing is enforced.
    usual: Shape | None = None

    @property
    def known(self) -> Shape:
        return self.usual or self.shape

    @property
    def closed(self) -> bool:
        """Whether it refuses every tool that it does not declare."""
        return bool(self.shape.tools) and not (self.shape.inferred or self.other_tools)

    @cached_property
    def _versions(self) -> Mapping[str, str]:
        return {name: self.versions.get(box.name, "") for box in self.toolboxes for name in box.functions}

    @cached_property
    def _results(self) -> Mapping[str, Schema]:
        return {f"{name}()": shape for name, shape in result_schemas(self.shape.fixtures).items()}

    def schema(self, tool: Target) -> Schema | None:
        return next((t.parameters for t in self.shape.tools if t.name == (tool or ANY_TOOL)), None)

    def governing(self, tool: Target) -> list[Rule]:
        name = "" if isinstance(tool, frozenset) else tool
        return [rule for rule in self.rules if rule.governs("check", name) and not rule.shadow]

    def codes(self, tool: Target) -> list[str] | None:
        """The programs that judge a call, or None if every call is refused."""
        rules, undeclared = self.governing(tool), tool is not None and self.schema(tool) is None
        if (undeclared and self.closed) or any(rule.flags and not rule.other_readings for rule in rules):
            return None
        return list(dict.fromkeys(c for r in rules for c in (r.code, *(r.other_readings if r.flags else ()))))

    def setting(self, tool: Target, schema: Schema | None, context: Schema | None) -> Setting:
        args, facts = (root_node({"type": "object"} if each is None else each) for each in (schema, context))
        named = {name for each in self.shape.tools for name in each.parameters.get("properties", ())}
        optional = frozenset(() if schema is None or self.shape.inferred else named - args.fields.keys())
        usual = next((t.parameters for t in self.known.tools if t.name == (tool or ANY_TOOL)), schema)
        hints = {"args": usual, "context": self.known.context, **self._results}
        functions = {name: function for box in self.toolboxes for name, function in box.functions.items()}
        return Setting(tool, args, facts, functions, optional, self._versions, hints)

    def other_schemas(self, other: "Side", codes: Sequence[str]) -> list[str]:
        """How the context and the history that the programs read differ, in words."""
        names, found = parsed("\n".join(codes)).names, []
        if "context" in names and bare(self.shape.context) != bare(other.shape.context):
            found.append("the context's schema has changed")
        # Earlier steps get their own tools' defaults and coercions.
        if "history" in names and self._tools != other._tools:
            found.append("a rule reads the history, and the tools' schemas have changed")
        return found

    @cached_property
    def _tools(self) -> Mapping[str, Any]:
        return {tool.name: bare(tool.parameters) for tool in self.shape.tools}

    def runs_alike(self, other: "Side", codes: Sequence[str]) -> bool:
        """Whether the programs call the same functions on both sides, and read the same things."""
        names = parsed("\n".join(codes)).names
        same = all(self._versions.get(name) == other._versions.get(name) for name in names)
        return same and not self.other_schemas(other, codes)


def bare(schema: Any, _: str = "") -> Any:
    """A schema without the notes that change no verdict."""
    if not isinstance(schema, Mapping):
        return schema
    parts = {key: part for key, part in map_parts(schema, bare).items() if key not in NOTES - {"default"}}
    # To Python 1 is True and 1.0, which a schema tells apart.
    parts |= {key: repr(parts[key]) for key in parts.keys() & {"default", "const"}}
    unordered = [key for key in ("enum", "required") if type(parts.get(key)) is list]
    return parts | {key: set(map(repr, parts[key])) for key in unordered}


def narrows(old: Schema | None, new: Schema | None) -> bool:
    """Whether `new` only adds limits to `old`, so that a call which fits it is read alike by both."""
    return _adds_limits(bare(old), bare(new)) and _filled(Node(old)) == _filled(Node(new))


def _filled(node: Node) -> list[Any]:
    """What a call gains and loses: the defaults that fit their schemas, and the nulls that do not."""
    below = {name: _filled(part) for name, part in node.fields.items()}
    dropped = {name for name in node.fields.keys() - node.required if _refuses_null(node.fields[name])}
    return [dict(node.filled), dropped, below, None if node.items is None else _filled(node.items)]


def _refuses_null(node: Node) -> bool:
    return NoneType not in node.types or any(mismatches(standard_text(node.schema), None))


def _adds_limits(old: Any, new: Any) -> bool:
    if old == new:
        return True
    if not isinstance(old, Mapping) or not isinstance(new, Mapping):
        return False
    for key in old.keys() | new.keys():
        before, after = old.get(key), new.get(key)
        if before == after or (before is None and key in ("enum", "pattern")):
            continue
        if key == "properties" and before and after and before.keys() == after.keys():
            fits = all(_adds_limits(before[name], after[name]) for name in before)
        elif key in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(after, bool):
            fits = after  # In draft 4 it says whether the bound itself is left out.
        elif key.lower().endswith(("minimum", "maximum", "length")) or key in ("minItems", "maxItems"):
            tighter = max if "min" in key.lower() else min
            fits = isinstance(after, int | float) and (before is None or tighter(before, after) == after)
        elif key == "enum" and after:
            fits = after <= before
        else:
            fits = key == "items" and _adds_limits(before, after)
        if not fits:
            return False
    return True
