"""Follows a rule's code through the schemas: what it reads, and what it names that does not exist."""

import ast
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from codeguard._analysis import schemas
from codeguard._analysis.fixtures import result_schemas
from codeguard._analysis.schemas import EACH, LENGTH
from codeguard._core.history import ROLES, STATUSES
from codeguard._core.rules import ANY_TOOL, Schema, Shape, Tool
from codeguard._core.toolbox import Function, Toolbox
from codeguard._files.text import did_you_mean
from codeguard._sandbox.language import ANSWERS

FieldPath = tuple[str, ...]

_SAME_ITEMS = frozenset({"list", "set", "sorted", "reversed", "tuple"})
# What toolbox functions over the history call their parameters for tool names, and for paths in their steps.
_PATHS_BY_TOOLS = {
    "tool": ("field", "key", "where", "unless"),
    "tools": ("field", "key", "where", "unless"),
    "opened_by": ("key", "where"),
    "closed_by": ("closing_key", "closing_where"),
    "all_closed_by": (),
}
_ROOTS = {"args": "action.args", "context": "context"}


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
    portable: bool = False,
) -> "InputsRead":
    """`unseen` names fields that an inferred shape lacks, but that the code means to ask for.

    With `other_tools`, calls of undeclared tools may occur, so only a near miss of a name is a fault.
    Code that is `portable` may name such tools too, since it may also serve other agents.
    """
    functions = {name: function for box in toolboxes for name, function in box.functions.items()}
    reader = _Reader(tools, shape, functions, unseen, other_tools, portable)
    try:
        reader.read(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError):
        return InputsRead()  # The sandbox reports these.
    return reader.found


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


def _root(name: str, *options: Schema) -> _Value:
    return _Value((name,), tuple(map(schemas.flatten, options)))


@dataclass
class _Reader:
    governs: Collection[str] | None
    shape: Shape
    functions: dict[str, Function]
    unseen: Collection[str]
    other_tools: bool
    portable: bool

    def __post_init__(self) -> None:
        shape, step = self.shape, ("history", EACH)
        self.found, self._results = InputsRead(), result_schemas(shape.fixtures)
        self._declared = () if shape.inferred else shape.tools
        tool_names = {"enum": [tool.name for tool in self._declared]}
        self._attributes = {
            ("action", "args"): _root("args", *(tool.parameters for tool in governed(self.governs, shape))),
            ("action", "tool"): _root("action.tool", tool_names),
            (*step, "args"): _root("step.args", *(tool.parameters for tool in self._declared)),
            (*step, "tool"): _root("step.tool", tool_names),
            (*step, "status"): _root("step.status", {"enum": STATUSES}),
            ("history", "messages"): _root("messages", {"type": "array"}),
            ("messages", EACH, "role"): _root("message.role", {"enum": ROLES}),
        }
        state = {"before": shape.state or {}, "after": shape.state or {}, "diff": {}, "receipts": {}}
        self._variables: dict[str, _Value | None] = {
            "action": _root("action"),
            "history": _root("history", {"type": "array"}),
            "context": _root("context", shape.context or {}),
            "state": _root("state", {"properties": state}),
        }
        self._literals: dict[str, ast.expr] = {}

    def read(self, node: ast.AST) -> _Value | None:
        """The part of an input that an expression stands for, if that is known."""
        match node:
            case ast.Constant(constant) if type(constant) in (str, int, float):
                self.found.constants.append(constant)
            case ast.Expr(ast.Constant()):
                pass
            case ast.Name(name):
                self.found.names.add(name)
                return self._variables.get(name)
            case ast.Attribute(subject, name):
                self.found.names.add(name)
                owner = self.read(subject)
                return owner and self._attributes.get((*owner.path, name))
            case ast.Subscript(subject, ast.Slice() as ends):
                return self._read_all([subject, ends])[0]
            case ast.Subscript(subject, key):
                return self._look_up(self.read(subject), subject, key)
            case ast.BoolOp(ast.Or(), operands):
                first, *others = self._read_all(operands)
                return None if any(others) else first
            case ast.Call(ast.Attribute(subject, name)):
                return self._method(node, subject, name)
            case ast.Call():
                return self._call(node)
            case ast.Compare():
                self._comparison(node)
            case ast.NamedExpr(target, given):
                return self._bind(target, self.read(given))
            case ast.Assign(targets, given):
                for each in targets:
                    self._assign(each, given)
            case ast.If():
                self._branches(node)
            case ast.For():
                self._loop(node.target, node.iter)
                self._read_all([*node.body, *node.orelse])
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._comprehension(node.generators, node.elt)
            case ast.DictComp():
                return self._comprehension(node.generators, node.key, node.value)
            case ast.FunctionDef() | ast.Lambda():
                outer = dict(self._variables)
                for name in {each.arg for each in node.args.args} - {"action", "context", "history", "state"}:
                    self._bind(ast.Name(name), None)
                self._read_all(ast.iter_child_nodes(node))
                self._variables = outer
            case _:
                self._read_all(ast.iter_child_nodes(node))
        return None

    def _read_all(self, nodes: Iterable[ast.AST]) -> list[_Value | None]:
        return list(map(self.read, nodes))

    def _call(self, node: ast.Call) -> _Value | None:
        self.read(node.func)
        name, before = getattr(node.func, "id", ""), len(self.found.constants)
        first, *_ = self._read_all([*node.args, *node.keywords]) or [None]
        if name in ANSWERS:
            del self.found.constants[before:]
        elif name in self.functions:
            self._check_call(name, node)
            asked = self._constants(node.args[1]) if name == "last_result" and node.args[1:] else [name]
            if name in self.shape.lookups or (asked and self._results.keys() >= {*asked}):
                return _root(f"{asked[0]}(...)", *(self._results[n] for n in asked if n in self._results))
        elif name == "len" and first:
            return _Value((*first.path, LENGTH))
        return first if name in _SAME_ITEMS else None

    def _method(self, node: ast.Call, subject: ast.expr, name: str) -> _Value | None:
        owner, looks_up = self.read(subject), name == "get" and bool(node.args)
        self._read_all([*node.args[looks_up:], *node.keywords])
        if looks_up and owner and not owner.options and owner.path[0].endswith("(...)"):
            hint = "Read it with [...], so that a wrong name refuses the call."
            self._unknown(node.lineno, owner, "has no fixture that shows its fields", hint)
        if looks_up:
            return self._look_up(owner, subject, node.args[0])
        if name == "values" and owner and (inner := self._items(owner, "object")):
            return _Value(owner.path, tuple({"type": "array", "items": o} for o in inner.options))
        return None

    def _comparison(self, node: ast.Compare) -> None:
        sides = [(side, self.read(side)) for side in (node.left, *node.comparators)]
        for operator, ((left, item), (right, whole)) in zip(node.ops, pairwise(sides), strict=True):
            if not isinstance(operator, ast.In | ast.NotIn):
                exact = isinstance(operator, ast.Eq | ast.NotEq)
                self._compare(item, right, exact)
                self._compare(whole, left, exact)
                continue
            if not isinstance(right, ast.Constant):
                self._compare(item, right)
            if member := self._items(whole, "array"):
                self._compare(member, left)
            elif whole and isinstance(left, ast.Constant) and isinstance(left.value, str):
                self._field(whole, left.value, node.lineno)

    def _assign(self, target: ast.expr, given: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(given, ast.Tuple):
            values = self._read_all(given.elts)
            self._bind(target, None)
            for part, value in zip(target.elts, values, strict=False):
                self._bind(part, value)
        else:
            self._bind(target, self.read(given))
            if isinstance(target, ast.Name):
                self._literals[target.id] = given

    def _branches(self, node: ast.If) -> None:
        """A variable that the branches set differently is unknown afterwards."""
        self.read(node.test)
        before = dict(self._variables)
        self._read_all(node.body)
        first, self._variables = self._variables, before
        self._read_all(node.orelse)
        for name, value in first.items():
            self._variables[name] = value if self._variables.get(name, value) == value else None

    def _comprehension(self, clauses: list[ast.comprehension], *parts: ast.expr) -> _Value | None:
        """One that only filters a list stands for that list."""
        outer, source = dict(self._variables), None
        for clause in clauses:
            source = self._loop(clause.target, clause.iter)
            self._read_all(clause.ifs)
        values = self._read_all(parts)
        self._variables = outer
        return source if values == [self._items(source, "array")] and values[0] else None

    def _loop(self, target: ast.expr, over: ast.expr) -> _Value | None:
        match target, over:
            case ast.Tuple([key, item]), ast.Call(ast.Name("enumerate"), [whole, *_]):
                kind = "array"
            case ast.Tuple([key, item]), ast.Call(ast.Attribute(whole, "items")):
                kind = "object"
            case _:
                source = self.read(over)
                self._bind(target, self._items(source, "array"))
                return source
        self._bind(item, self._items(self.read(whole), kind))
        return self._bind(key, None)

    def _bind(self, target: ast.expr, value: _Value | None) -> _Value | None:
        if isinstance(target, ast.Name):
            self._variables[target.id] = value
            self._literals.pop(target.id, None)
        for part in getattr(target, "elts", ()):
            self._bind(part, None)
        return value

    def _look_up(self, owner: _Value | None, table: ast.expr, key: ast.expr) -> _Value | None:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            return owner and self._field(owner, key.value, key.lineno)
        index = self.read(key)
        if owner is None:
            self._compare(index, table)
        return self._items(owner, "array") or self._items(owner, "object")

    def _items(self, owner: _Value | None, kind: str) -> _Value | None:
        if owner is None:
            return None
        fitting = [o for o in owner.options if schemas.kind(o) == kind and not schemas.properties(o)]
        return self._below(owner, EACH, [s for option in fitting if (s := schemas.each(option)) is not None])

    def _field(self, owner: _Value, name: str, line: int) -> _Value | None:
        declared = [schemas.properties(option) for option in owner.options]
        if found := self._below(owner, name, [fields[name] for fields in declared if name in fields]):
            return found
        is_open = any(schemas.each(option) is not None for option in owner.options)
        # With no field listed there is nothing to misspell, unless the schema says that there are none.
        listed = any(declared) or (not self.shape.inferred and any("properties" in o for o in owner.options))
        if listed and not is_open and not (self.shape.inferred and name in self.unseen):
            known = dict.fromkeys(other for fields in declared for other in fields)
            hint = did_you_mean(name, known) if known else "It has none."
            self._unknown(line, owner, f'has no field "{name}"', hint)
        return self._items(owner, "object")

    def _below(self, owner: _Value, step: str, options: list[Schema]) -> _Value | None:
        if options and owner.path[0] in _ROOTS:
            self.found.paths.setdefault((*owner.path, step), [])
        return _Value((*owner.path, step), tuple(options)) if options else None

    def _compare(self, value: _Value | None, other: ast.expr, exact: bool = True) -> None:
        if value is None:
            return
        constants = self._constants(other)
        if value.path[0] in _ROOTS:
            self.found.paths.setdefault(value.path, []).extend(constants)
        # Samples are not all the values, but they show how one is spelt.
        seen = [t for o in value.options for t in o.get("examples", ()) if value.path[0].endswith("(...)")]
        spelt = {_letters(text): text for text in seen}
        allowed = [schemas.choices(option) for option in value.options]
        known = [choice for choices in allowed for choice in choices] if all(allowed) else []
        for constant in constants if exact else ():
            if (usual := spelt.get(_letters(constant))) and constant not in seen and usual not in constants:
                self._unknown(other.lineno, value, f'is never "{constant}"', f'Did you mean "{usual}"?')
            elif known and isinstance(constant, str) and constant and constant not in known:
                hint = did_you_mean(constant, dict.fromkeys(map(str, known)))
                self._unknown(other.lineno, value, f'is never "{constant}"', hint)

    def _constants(self, node: ast.expr) -> list[Any]:
        """The value of a literal, or of a variable set to one; for a collection, its items or keys."""
        node = self._literals.get(node.id, node) if isinstance(node, ast.Name) else node
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "dict":
            return [each.arg for each in node.keywords if each.arg]
        parts = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [node])
        return [part.value for part in parts if isinstance(part, ast.Constant) and part.value is not None]

    def _check_call(self, name: str, node: ast.Call) -> None:
        function, keywords = self.functions[name], {each.arg or "": each.value for each in node.keywords}
        if "" in keywords or any(isinstance(each, ast.Starred) for each in node.args):
            return
        try:
            given = function.inspected.bind(*node.args, **keywords).arguments
        except TypeError as error:
            self._fault(node.lineno, f"{name}() is called wrongly: {error}. It is {function.signature}")
            return
        # A misspelt tool or argument in a question about the history would silently match no step.
        if given.keys().isdisjoint({"history", "receipts"}):
            return
        for tools, parameters in _PATHS_BY_TOOLS.items():
            if tools in given:
                self._compare(self._attributes["history", EACH, "tool"], given[tools])
                for path in (p for each in parameters if each in given for p in self._constants(given[each])):
                    self._check_path(str(path), given[tools], node.lineno, dotted="history" in given)

    def _check_path(self, path: str, tools: ast.expr, line: int, *, dotted: bool) -> None:
        """Follows a path as `Step.read` does, in a step of one of these tools."""
        names = self._tool_names(tools)
        declared = {tool.name: tool.parameters for tool in self._declared}
        value = _root("step.args", *(declared[n] for n in declared if names is None or n in names))
        # Only declared tools can be meant, so any other key is wrong, however it is spelt.
        sure = not self.other_tools if names is None else names <= declared.keys()
        steps = path.split(".") if dotted else [path]
        if dotted and steps[0] == "result":
            return
        if steps[1:] and steps[0] in _ROOTS:
            value = _root("step.context", self.shape.context or {}) if steps.pop(0) == "context" else value
        if any(".".join(steps) in schemas.properties(option) for option in value.options):
            return
        for step in steps:
            known = dict.fromkeys(name for option in value.options for name in schemas.properties(option))
            inner = [found for option in value.options if (found := schemas.below(option, step)) is not None]
            if value.options and not inner and not (self.shape.inferred and step in self.unseen):
                hint = did_you_mean(step, known) if known else "It has none."
                self._unknown(line, value, f'has no field "{step}"', hint, sure=sure)
            value = _Value((*value.path, step), tuple(inner))

    def _tool_names(self, node: ast.expr) -> set[str] | None:
        """None if it may be any tool."""
        node = self._literals.get(node.id, node) if isinstance(node, ast.Name) else node
        names: set[str] = set()
        for part in getattr(node, "elts", [node]):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                names.add(part.value)
            elif ast.unparse(part) == "action.tool" and self.governs:
                names.update(self.governs)
            else:
                return None
        return names

    def _unknown(self, line: int, value: _Value, fault: str, hint: str, *, sure: bool = False) -> None:
        root, *steps = value.path
        lenient = (self.other_tools or self.portable) and root in ("action.tool", "step.tool", "step.args")
        if sure or not lenient or hint.startswith("Did you mean"):
            keys = "".join("[...]" if step == EACH else f'["{step}"]' for step in steps)
            self._fault(line, f"{_ROOTS.get(root, root)}{keys} {fault}. {hint}")

    def _fault(self, line: int, message: str) -> None:
        if (problem := f"line {line}: {message}") not in self.found.problems:
            self.found.problems.append(problem)


def _letters(value: Any) -> str:
    return "".join(filter(str.isalnum, str(value).casefold()))
