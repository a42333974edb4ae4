"""Turns a condition over short names into rule code, which reads the action and the context."""

import ast
import copy
from collections.abc import Mapping, Sequence
from typing import Any

from codeguard._compiler.compact.conditions import tests
from codeguard._compiler.compact.fields import Field

# The prompt shows these without `history`, and with keywords in place of `where`.
HISTORY_FUNCTIONS = ("was_done", "count_calls", "total_of", "last_result")


class UnknownName(Exception):
    """The condition reads something that the call does not have."""


def bind(condition: ast.expr, fields: Sequence[Field]) -> tuple[str, list[Field]]:
    """The test as rule code, and the fields that it reads."""
    condition = copy.deepcopy(condition)
    binder = _Binder(condition, fields)
    return ast.unparse(binder.visit(condition)), binder.read


def find(node: ast.AST, fields: Sequence[Field]) -> Field | None:
    """The field of this name, or else the only one whose name ends so."""
    if not isinstance(node, ast.Name | ast.Attribute):
        return None
    name = ast.unparse(node)
    found = [f for f in fields if f.name == name] or [f for f in fields if f.name.endswith(f".{name}")]
    return found[0] if len(found) == 1 else None


def program(refusals: Mapping[str, Sequence[tuple[str, str]]], decision: str) -> str:
    """The code that refuses each tool under its own tests, each with its message."""
    first, *others = refusals.values()
    shared = all(own == first for own in others)
    lines = []
    for tool, own in list(refusals.items())[: 1 if shared else None]:
        for test, message in own:
            answer = f"return {decision}({message!r})"
            # An action that names no tool meets every rule.
            test = test if shared else f"action.tool in ({tool!r}, None) and ({test})"
            lines += [f"    {answer}"] if test == "True" else [f"    if {test}:", f"        {answer}"]
    return "\n".join(["def check(action, context, history):", *(lines or ["    return None"]), ""])


def shortened(code: str, fields: Sequence[Field]) -> str | None:
    """The reverse, for code that is one refusal on one test of these fields."""
    match ast.parse(code).body:
        case [ast.FunctionDef(body=[ast.If(test, [ast.Return(ast.Call(ast.Name("deny")))], [])])]:
            line = ast.unparse(test)
        case _:
            return None
    for field in fields:
        line = line.replace(_source(field, ""), field.name)
    names = {node.id for node in ast.walk(ast.parse(line)) if isinstance(node, ast.Name)}
    return line.replace("'", '"') if names <= {"len", *(f.name.partition(".")[0] for f in fields)} else None


def _source(field: Field, absent: str) -> str:
    """`absent` stands for a field that is not given. Without it, the guard asks for the field."""
    root, *parents, last = field.path
    holder = ("action.args" if root == "args" else "context") + "".join(f"[{key!r}]" for key in parents)
    if not absent:
        return f"{holder}[{last!r}]"
    return f"{holder}.get({last!r})" + ("" if absent == "None" else f" or {absent}")


class _Binder(ast.NodeTransformer):
    def __init__(self, condition: ast.expr, fields: Sequence[Field]) -> None:
        self.read: list[Field] = []
        self._fields = fields
        loops = (node.target for node in ast.walk(condition) if isinstance(node, ast.comprehension))
        self._locals = {
            name.id for target in loops for name in ast.walk(target) if isinstance(name, ast.Name)
        }
        # For each place where the line itself says what a field's absence means, what then stands for it.
        self._absent: dict[ast.AST, str] = {}
        for test in list(tests(condition)):
            self._prepare(test)

    def _prepare(self, test: ast.expr) -> None:
        """Where a test speaks for refusing, another spelling or an unknown outcome must not slip past it."""
        match test:
            case ast.Call(ast.Name("was_done") as function):
                function.id = "count_calls"
            case ast.Compare(ast.Constant(str(piece)) as left, [ast.In()], [right]):
                right = without_case(right)
                if self._is_text(right):
                    self._absent[right] = "''"
                    left.value, test.comparators = piece.lower(), [_lowered(right)]
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                self._absent[left] = "None"
            case ast.Compare(left, [ast.Eq() | ast.In()], [right]) if self._is_text(without_case(left)):
                words = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
                if all(isinstance(word, ast.Constant) and isinstance(word.value, str) for word in words):
                    test.left = _lowered(without_case(left))
                    for word in words:
                        assert isinstance(word, ast.Constant)
                        word.value = str(word.value).lower()
            case ast.Call(
                ast.Attribute(text, "startswith" | "endswith") as method, [ast.Constant(str(end)) as ending]
            ):
                if self._is_text(without_case(text)):
                    method.value, ending.value = _lowered(without_case(text)), end.lower()
            case ast.UnaryOp(ast.Not(), flag) | flag:
                field = find(flag, self._fields)
                # A fact that is missing is not false.
                if field and (field.path[0] == "args" or "null" in field.schema.get("type", ())):
                    self._absent[flag] = "None"

    def _is_text(self, node: ast.expr) -> bool:
        field = find(node, self._fields)
        return field is not None and field.is_free_text and field.path[0] == "args"

    def visit(self, node: ast.AST) -> Any:
        """What the latest call must have found, it has not found if it failed or was never made."""
        match node:
            case ast.UnaryOp(ast.Not(), ast.Attribute(ast.Call(ast.Name("last_result")) as call, key)):
                wanted = ""
            case ast.Compare(
                ast.Attribute(ast.Call(ast.Name("last_result")) as call, key),
                [ast.NotEq()],
                [ast.Constant(value)],
            ):
                wanted = f" == {value!r}"
            case _:
                return super().visit(node)
        steps = ast.unparse(self.visit(call)).replace("last_result", "matching_steps", 1)
        found = f"any(step.status == 'ok' and step.result[{key!r}]{wanted} for step in {steps}[-1:])"
        return ast.parse(f"not {found}", mode="eval").body

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        match node:
            case ast.BoolOp(ast.Or(), [given, ast.Constant(0)]):
                # A fact that is missing is not 0.
                if (field := find(given, self._fields)) and field.path[0] == "args":
                    self._absent[given] = "None"
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if node.id in self._locals else self._field(node) or self._unknown(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        match node:
            case ast.Attribute(ast.BinOp(end, ast.Sub(), start), "days"):
                return ast.Call(ast.Name("days_between"), [self.visit(start), self.visit(end)], [])
        if ast.unparse(node).partition(".")[0] not in self._locals and (field := self._field(node)):
            return field
        try:
            return ast.Subscript(self.visit(node.value), ast.Constant(node.attr))
        except UnknownName:
            return self._unknown(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name(name), [*given, ast.Name(key) | ast.Constant(str(key))]) if (
                name in HISTORY_FUNCTIONS
            ):
                if len(given) == 1 + (name == "total_of"):  # `lot_id` stands for `lot_id=lot_id`.
                    node.args, node.keywords = given, [*node.keywords, ast.keyword(key, ast.Name(key))]
            case ast.Call(ast.Name("weekday" | "hour" as part), [when]):
                zone = ", 'UTC'" * ("UTC" in getattr(find(when, self._fields), "note", ""))
                time = f"local_time({ast.unparse(self.visit(when))}{zone})"
                # With its minutes, so that half past five is after five.
                read = f"{time}[{part!r}]" + f" + {time}['minute'] / 60" * (part == "hour")
                return ast.parse(read, mode="eval").body
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [ast.keyword(named.arg, self.visit(named.value)) for named in node.keywords]
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.visit(node.func.value)
        elif isinstance(node.func, ast.Name) and node.func.id in HISTORY_FUNCTIONS:
            where = ast.Dict([ast.Constant(k.arg) for k in node.keywords], [k.value for k in node.keywords])
            node.args, node.keywords = [ast.Name("history"), *node.args, *([where] if where.keys else [])], []
        return node

    def _field(self, node: ast.expr) -> ast.expr | None:
        if (field := find(node, self._fields)) is None:
            return None
        self.read.append(field)
        absent = "[]" if field.kind == "array" and field.path[0] == "args" else self._absent.get(node, "")
        return ast.parse(_source(field, absent if field.optional else ""), mode="eval").body

    def _unknown(self, node: ast.expr) -> ast.expr:
        raise UnknownName(ast.unparse(node))


def without_case(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(ast.Attribute(text, "lower" | "upper" | "casefold"), []):
            return text
    return node


def _lowered(node: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(node, "lower"), [], [])
