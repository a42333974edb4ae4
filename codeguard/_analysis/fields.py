"""Follows a rule's code through the schemas: what it reads, and what it names that does not exist."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from codeguard._analysis import schemas
from codeguard._analysis.results import result_schemas
from codeguard._analysis.schemas import EACH
from codeguard._core.history import ROLES, STATUSES
from codeguard._core.rules import ANY_TOOL, Schema, Shape, Tool
from codeguard._core.toolbox import Toolbox
from codeguard._files.text import did_you_mean
from codeguard._sandbox.language import ANSWERS

FieldPath = tuple[str, ...]

_SAME_ITEMS = frozenset({"list", "set", "sorted", "reversed", "tuple"})
# What toolbox functions over the history call their parameters for tool names, and for paths in a step.
_TOOL_PARAMETERS = frozenset({"tool", "tools", "opened_by", "closed_by", "all_closed_by"})
_PATH_PARAMETERS = frozenset({"where", "unless", "closing_where", "field", "key", "closing_key"})
_ROOTS = {"args": "action.args", "context": "context"}


@dataclass
class InputsRead:
    """What a program does with its inputs. A path starts with "args" or "context"."""

    # Every path that it reads, with the constants that it compares it to.
    paths: dict[FieldPath, list[Any]] = field(default_factory=dict)
    # Its numbers and strings, but for messages and field names.
    constants: list[Any] = field(default_factory=list)
    # The variables, functions and attributes that it uses.
    names: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Value:
    """An expression that is known to be part of an input. Each tool may give it another schema."""

    path: FieldPath
    options: tuple[Schema, ...] = ()


def governed(tools: Collection[str] | None, shape: Shape) -> list[Tool]:
    return [tool for tool in shape.tools if tools is None or tool.name in tools or tool.name == ANY_TOOL]


def read_code(
    code: str,
    tools: Collection[str] | None,
    shape: Shape,
    toolboxes: Sequence[Toolbox] = (),
    *,
    unseen: Collection[str] = (),
    other_tools: bool = False,
) -> InputsRead:
    """`unseen` names fields that an inferred shape lacks, but that the code means to ask for.

    With `other_tools`, calls of undeclared tools may occur, so only a near miss of a name is a fault.
    """
    reader = _Reader(tools, shape, toolboxes, unseen, other_tools)
    try:
        reader.visit(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError):
        return InputsRead()  # The sandbox reports these.
    reader.found.problems = list(dict.fromkeys(reader.found.problems))
    return reader.found


class _Reader(ast.NodeVisitor):
    """Each visit returns the part of an input that the expression stands for, or None if unknown."""

    def __init__(
        self,
        tools: Collection[str] | None,
        shape: Shape,
        toolboxes: Sequence[Toolbox],
        unseen: Collection[str],
        other_tools: bool,
    ) -> None:
        self.found = InputsRead()
        self._shape, self._unseen, self._other_tools = shape, unseen, other_tools
        self._functions = {name: f for box in toolboxes for name, f in box.functions.items()}
        self._results = result_schemas(shape.fixtures)
        known = not shape.inferred and bool(shape.tools)
        self._tool_names: Schema = {"enum": [tool.name for tool in shape.tools]} if known else {}
        every = tuple(schemas.flatten(tool.parameters) for tool in shape.tools) if known else ()
        own = tuple(schemas.flatten(tool.parameters) for tool in governed(tools, shape))
        self._attributes = {
            (("action",), "args"): _Value(("args",), own),
            (("action",), "tool"): _Value(("action.tool",), (self._tool_names,)),
            (("history", EACH), "args"): _Value(("step.args",), every),
            (("history", EACH), "tool"): _Value(("step.tool",), (self._tool_names,)),
            (("history", EACH), "status"): _Value(("step.status",), ({"enum": STATUSES},)),
            (("history",), "messages"): _Value(("messages",)),
            (("messages", EACH), "role"): _Value(("message.role",), ({"enum": ROLES},)),
        }
        state = {"before": shape.state or {}, "after": shape.state or {}, "diff": {}, "receipts": {}}
        self._variables: dict[str, _Value | None] = {
            "action": _Value(("action",)),
            "history": _Value(("history",)),
            "context": _Value(("context",), (schemas.flatten(shape.context),) if shape.context else ()),
            "state": _Value(("state",), ({"properties": state},)),
        }
        self._literals: dict[str, ast.expr] = {}

    def _read(self, node: ast.AST) -> _Value | None:
        value = self.visit(node)
        return value if isinstance(value, _Value) else None

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str | int | float) and not isinstance(node.value, bool):
            self.found.constants.append(node.value)

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.visit(node.value)

    def visit_Name(self, node: ast.Name) -> _Value | None:
        self.found.names.add(node.id)
        return self._variables.get(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> _Value | None:
        self.found.names.add(node.attr)
        owner = self._read(node.value)
        return self._attributes.get((owner.path, node.attr)) if owner else None

    def visit_Subscript(self, node: ast.Subscript) -> _Value | None:
        owner = self._read(node.value)
        if isinstance(node.slice, ast.Slice):
            self.visit(node.slice)
            return owner
        return self._look_up(owner, node.value, node.slice)

    def visit_BoolOp(self, node: ast.BoolOp) -> _Value | None:
        values = [self._read(value) for value in node.values]
        return values[0] if isinstance(node.op, ast.Or) and not any(values[1:]) else None

    def visit_Call(self, node: ast.Call) -> _Value | None:
        if isinstance(node.func, ast.Attribute):
            return self._method(node, node.func)
        self.visit(node.func)
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        before = len(self.found.constants)
        values = [self._read(argument) for argument in node.args]
        for keyword in node.keywords:
            self.visit(keyword.value)
        if name in ANSWERS:
            del self.found.constants[before:]
        elif name in self._functions:
            self._check_call(name, node)
            asked = self._constants(node.args[1]) if name == "last_result" and node.args[1:] else [name]
            if name in self._shape.lookups or (asked and self._results.keys() >= {*asked}):
                found = tuple(self._results[tool] for tool in asked if tool in self._results)
                return _Value((f"{asked[0]}(...)",), found)
        elif name == "len" and values and values[0]:
            return _Value((*values[0].path, "#"))
        return values[0] if name in _SAME_ITEMS and values else None

    def _method(self, node: ast.Call, method: ast.Attribute) -> _Value | None:
        owner = self._read(method.value)
        looks_up = method.attr == "get" and bool(node.args)
        for argument in (*node.args[looks_up:], *node.keywords):
            self.visit(argument)
        if looks_up and owner and not owner.options and owner.path[0].endswith("(...)"):
            hint = "Read it with [...], so that a wrong name refuses the call."
            self._unknown(node.lineno, owner, "has no fixture that shows its fields", hint)
        if looks_up:
            return self._look_up(owner, method.value, node.args[0])
        if method.attr == "values" and owner and (inner := self._items(owner, "object")):
            return _Value(owner.path, tuple({"type": "array", "items": o} for o in inner.options))
        return None

    def visit_Compare(self, node: ast.Compare) -> None:
        sides = [node.left, *node.comparators]
        values = [self._read(side) for side in sides]
        for at, operator in enumerate(node.ops):
            left, right = values[at], values[at + 1]
            if isinstance(operator, ast.In | ast.NotIn):
                if left and not isinstance(sides[at + 1], ast.Constant):
                    self._compare(left, sides[at + 1])
                if right and (item := self._items(right, "array")):
                    self._compare(item, sides[at])
                elif right and isinstance(key := sides[at], ast.Constant) and isinstance(key.value, str):
                    self._field(right, key.value, node.lineno)
                continue
            exact = isinstance(operator, ast.Eq | ast.NotEq)
            for value, other in ((left, sides[at + 1]), (right, sides[at])):
                if value:
                    self._compare(value, other, exact)

    def visit_Assign(self, node: ast.Assign) -> None:
        for target in node.targets:
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                values = [self._read(part) for part in node.value.elts]
                self._bind(target, None)
                for part, value in zip(target.elts, values, strict=False):
                    self._bind(part, value)
            else:
                self._bind(target, self._read(node.value))
                if isinstance(target, ast.Name):
                    self._literals[target.id] = node.value

    def visit_NamedExpr(self, node: ast.NamedExpr) -> _Value | None:
        value = self._read(node.value)
        self._bind(node.target, value)
        return value

    def visit_If(self, node: ast.If) -> None:
        """A variable that the branches set differently is unknown afterwards."""
        self.visit(node.test)
        before, ends = self._variables, []
        for branch in (node.body, node.orelse):
            self._variables = dict(before)
            for statement in branch:
                self.visit(statement)
            ends.append(self._variables)
        first, second = ends
        self._variables = {n: v if first.get(n, v) == v else None for n, v in (first | second).items()}

    def visit_For(self, node: ast.For) -> None:
        self._loop(node.target, node.iter)
        for statement in (*node.body, *node.orelse):
            self.visit(statement)

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> _Value | None:
        outer = dict(self._variables)
        source = None
        for clause in node.generators:
            source = self._loop(clause.target, clause.iter)
            for condition in clause.ifs:
                self.visit(condition)
        parts = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
        values = [self._read(part) for part in parts]
        self._variables = outer
        filters = source and values == [self._items(source, "array")] and values[0]
        return source if filters else None

    visit_ListComp = visit_SetComp = visit_GeneratorExp = visit_DictComp = _comprehension

    def _function(self, node: ast.FunctionDef | ast.Lambda) -> None:
        outer = dict(self._variables)
        for parameter in node.args.args:
            if parameter.arg not in ("action", "context", "history", "state"):
                self._variables[parameter.arg] = None
                self._literals.pop(parameter.arg, None)
        self.generic_visit(node)
        self._variables = outer

    visit_FunctionDef = visit_Lambda = _function

    def _loop(self, target: ast.expr, over: ast.expr) -> _Value | None:
        if isinstance(over, ast.Call) and isinstance(target, ast.Tuple) and len(target.elts) == 2:
            pairs = None
            if isinstance(over.func, ast.Name) and over.func.id == "enumerate" and over.args:
                pairs = self._read(over.args[0]), "array"
            elif isinstance(over.func, ast.Attribute) and over.func.attr == "items":
                pairs = self._read(over.func.value), "object"
            if pairs:
                self._bind(target.elts[0], None)
                self._bind(target.elts[1], pairs[0] and self._items(pairs[0], pairs[1]))
                return None
        source = self._read(over)
        self._bind(target, source and self._items(source, "array"))
        return source

    def _bind(self, target: ast.expr, value: _Value | None) -> None:
        if isinstance(target, ast.Name):
            self._variables[target.id] = value
            self._literals.pop(target.id, None)
        elif isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self._bind(part, None)

    def _look_up(self, owner: _Value | None, table: ast.expr, key: ast.expr) -> _Value | None:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            return owner and self._field(owner, key.value, key.lineno)
        index = self._read(key)
        if owner is None:
            if index:
                self._compare(index, table)
            return None
        return self._items(owner, "array") or self._items(owner, "object")

    def _items(self, owner: _Value, kind: str) -> _Value | None:
        if owner.path in (("history",), ("messages",)):
            return _Value((*owner.path, EACH))
        fitting = [o for o in owner.options if schemas.kind(o) == kind and not schemas.properties(o)]
        inner = tuple(s for option in fitting if (s := schemas.each(option)) is not None)
        return self._note(_Value((*owner.path, EACH), inner)) if inner else None

    def _field(self, owner: _Value, name: str, line: int) -> _Value | None:
        declared = [schemas.properties(option) for option in owner.options]
        if found := tuple(fields[name] for fields in declared if name in fields):
            return self._note(_Value((*owner.path, name), found))
        is_open = any(schemas.each(option) is not None for option in owner.options)
        # With no field listed there is nothing to misspell, unless the schema says that there are none.
        listed = any(declared) or (not self._shape.inferred and any("properties" in o for o in owner.options))
        if listed and not is_open and not (self._shape.inferred and name in self._unseen):
            known = dict.fromkeys(other for fields in declared for other in fields)
            hint = did_you_mean(name, known) if known else "It has none."
            self._unknown(line, owner, f'has no field "{name}"', hint)
        return self._items(owner, "object")

    def _note(self, value: _Value) -> _Value:
        if value.path[0] in _ROOTS:
            self.found.paths.setdefault(value.path, [])
        return value

    def _compare(self, value: _Value, other: ast.expr, exact: bool = True) -> None:
        constants = self._constants(other)
        if value.path[0] in _ROOTS:
            self.found.paths.setdefault(value.path, []).extend(constants)
        # Samples are not all the values, but they show how one is spelt.
        seen = [t for o in value.options for t in o.get("examples", ()) if value.path[0].endswith("(...)")]
        spelt = {_letters(text): text for text in seen}
        for constant in constants if exact else ():
            if (usual := spelt.get(_letters(constant))) and constant not in seen and usual not in constants:
                self._unknown(other.lineno, value, f'is never "{constant}"', f'Did you mean "{usual}"?')
        allowed = [schemas.choices(option) for option in value.options]
        if not exact or not allowed or not all(allowed):
            return
        known = [choice for choices in allowed for choice in choices]
        for constant in constants:
            if isinstance(constant, str) and constant and constant not in known:
                hint = did_you_mean(constant, dict.fromkeys(map(str, known)))
                self._unknown(other.lineno, value, f'is never "{constant}"', hint)

    def _constants(self, node: ast.expr) -> list[Any]:
        """The value of a literal, or of a variable set to one; for a collection, its items or keys."""
        if isinstance(node, ast.Name):
            node = self._literals.get(node.id, node)
        parts: Sequence[ast.expr | None] = [node]
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            parts = node.elts
        elif isinstance(node, ast.Dict):
            parts = node.keys
        return [part.value for part in parts if isinstance(part, ast.Constant) and part.value is not None]

    def _check_call(self, name: str, node: ast.Call) -> None:
        function = self._functions[name]
        if any(isinstance(a, ast.Starred) for a in node.args) or not all(k.arg for k in node.keywords):
            return
        try:
            given = function.inspected.bind(
                *node.args, **{str(k.arg): k.value for k in node.keywords}
            ).arguments
        except TypeError as error:
            self._fault(node.lineno, f"{name}() is called wrongly: {error}. It is {function.signature}")
            return
        # A misspelt tool or argument in a question about the history would silently match no step.
        asked = [argument for parameter, argument in given.items() if parameter in _TOOL_PARAMETERS]
        if not asked or given.keys().isdisjoint({"history", "receipts"}):
            return
        for argument in asked:
            self._compare(_Value(("step.tool",), (self._tool_names,)), argument)
        tools = [] if self._shape.inferred else governed(None, self._shape)
        if all(names := [self._constants(argument) for argument in asked]):
            tools = [tool for tool in tools if any(tool.name in group for group in names)]
        arguments = _Value(("step.args",), tuple(schemas.flatten(tool.parameters) for tool in tools))
        for parameter in sorted(_PATH_PARAMETERS.intersection(given)):
            for path in self._constants(given[parameter]):
                if (first := str(path).split(".")[0]) not in ("result", "context", "args"):
                    self._field(arguments, first, node.lineno)

    def _unknown(self, line: int, value: _Value, fault: str, hint: str) -> None:
        of_other_tools = self._other_tools and value.path[0] in ("action.tool", "step.tool", "step.args")
        if not of_other_tools or hint.startswith("Did you mean"):
            self._fault(line, f"{_spelling(value.path)} {fault}. {hint}")

    def _fault(self, line: int, message: str) -> None:
        self.found.problems.append(f"line {line}: {message}")


def _letters(value: Any) -> str:
    return "".join(filter(str.isalnum, str(value).casefold()))


def _spelling(path: FieldPath) -> str:
    root = _ROOTS.get(path[0], path[0])
    return root + "".join("[...]" if part == EACH else f'["{part}"]' for part in path[1:])
