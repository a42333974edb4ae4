"""RestrictedPython's transformer, extended to route every costly operation through a guard.

It sees only code that `syntax.faults` has passed. The names that it inserts start with an underscore,
which RestrictedPython refuses in a rule's own code.
"""

import ast
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeGuard

from RestrictedPython.transformer import RestrictingNodeTransformer

from codeguard._core.rules import PARAMETERS
from codeguard._sandbox import answers, approvals, builtins, methods, operators
from codeguard._sandbox.frame import charge
from codeguard._sandbox.syntax import bound_name

GUARDS: dict[str, Callable[..., Any]] = {
    "_as_key": operators.as_key,
    "_charge": charge,
    "_contains": operators.contains,
    "_decimal": Decimal,
    "_each": operators.each,
    "_field": methods.get_field,
    "_getitem_": operators.get_item,
    "_inplacevar_": operators.in_place,
    "_is_none": operators.is_none,
    "_known": operators.known,
    "_listed": operators.listed,
    "_method": methods.call_method,
    "_none_approved": answers.none_approved,
    "_pairs": operators.pairs,
    "_set": builtins.BUILTINS["set"],
    "_slice": slice,
    "_stands": answers.stands,
    "_text": operators.text,
    "_way_out": answers.way_out,
    "_weigh": operators.weigh,
    "_write_": operators.writable,
    **{f"_{name}": function for name, function in operators.BINARY.items()},
}
_LAZY = {"any", "all", "next"}
_CALL_STEPS = 30
_NO_MARKS = approvals.Marks(set(), set())


def guard(name: str, *args: Any) -> ast.expr:
    """A call of this guard. An argument that is no node is a constant."""
    nodes = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]
    return ast.Call(ast.Name(name, ast.Load()), nodes, [])


class Rewriter(RestrictingNodeTransformer):
    """Rewrites a rule's module into one that defines the single function `_rule`."""

    # `guarded` treats these, in place of RestrictedPython.
    visit_Attribute = visit_Subscript = visit_Constant = RestrictingNodeTransformer.node_contents_visit
    visit_Assign = visit_comprehension = RestrictingNodeTransformer.node_contents_visit

    def visit(self, node: ast.AST) -> Any:
        result = self.guarded(super().visit(node))
        if result is not node and isinstance(result, ast.expr | ast.stmt):
            ast.copy_location(result, node)
        steps = [ast.Expr(guard("_way_out")), result] if node in self.ways_out else [result]
        if node in self.otherwise:
            return ast.copy_location(ast.If(guard("_none_approved"), steps, []), node)
        return steps if node in self.ways_out else result

    def guarded(self, node: Any) -> Any:
        """A node whose parts are rewritten already, with its own operation guarded."""
        match node:
            case ast.Constant(value=float()):
                return guard("_decimal", repr(node.value))
            case ast.Constant():
                return ast.Constant(None) if node.value is ... else node
            # Only the language's few data attributes get here, and no reachable object misuses one.
            # But on a list or text, `.index` would be a bound method, which weighing refuses.
            case ast.Attribute(attr="index"):
                return guard("_weigh", node)
            case ast.Subscript(ctx=ast.Store()):
                node.value, node.slice = guard("_write_", node.value), guard("_as_key", node.slice)
            case ast.Subscript() if not _is_literal(node.slice):
                return guard("_getitem_", node.value, node.slice)
            case ast.Slice():
                return guard("_slice", node.lower, node.upper, node.step)
            case ast.Starred(ctx=ast.Load()):
                node.value = guard("_listed", node.value)
            case ast.keyword(arg=None):
                node.value = guard("_pairs", node.value)
            case ast.Set() if not all(map(is_text, node.elts)):
                return guard("_set", ast.List(node.elts, ast.Load()))
            case ast.Dict(keys=keys, values=values):
                node.values = [v if k else guard("_pairs", v) for k, v in zip(keys, values, strict=True)]
                node.keys = [k if k is None or is_text(k) else guard("_as_key", k) for k in keys]
            case ast.BinOp(op=ast.Sub() | ast.BitAnd() | ast.BitOr() | ast.BitXor()):
                return guard(f"_{type(node.op).__name__}", _keys_as_set(node.left), _keys_as_set(node.right))
            case ast.BinOp():
                return guard(f"_{type(node.op).__name__}", node.left, node.right)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return guard("_Sub" if isinstance(node.op, ast.USub) else "_Add", 0, node.operand)
            case ast.Compare():
                return _guarded_comparison(node)
            case ast.FormattedValue():
                shown = guard("_text", node.value, node.conversion, node.format_spec or "")
                return ast.FormattedValue(shown, -1, None)
            case ast.JoinedStr() if sum(len(str(p.value)) for p in node.values if _is_literal(p)) > 256:
                return guard("_weigh", node)
            case ast.Assign(targets=targets) if any(isinstance(t, ast.Tuple | ast.List) for t in targets):
                node.value = guard("_listed", node.value)
            case ast.Return(value=ast.expr() as value) if self.skips:
                answer = ast.NamedExpr(ast.Name("_answer", ast.Store()), value)
                stands = guard("_stands", answer, self.takes_approvals)
                return ast.If(stands, [ast.Return(ast.Name("_answer", ast.Load()))], [])
        return node

    def visit_Module(self, node: ast.Module) -> ast.Module:
        everything = list(ast.walk(node))
        names = {n.id for n in everything if isinstance(n, ast.Name)}
        entry = next(n for n in node.body if isinstance(n, ast.FunctionDef) and n.name in PARAMETERS)
        own_approvals = any(isinstance(n, ast.Attribute) and n.attr == "approved_by" for n in everything)
        self.takes_approvals = "escalate" in names and not own_approvals
        self.skips = self.takes_approvals or "confirm" in names
        self.otherwise, self.ways_out = approvals.prepare(node, entry) if self.skips else _NO_MARKS
        self.rebound = {name for n in everything if (name := bound_name(n))}
        alone = len(node.body) == 1 and entry.name not in names and not entry.args.defaults
        self.called_once = entry if alone else None
        self.node_contents_visit(node)
        if alone:
            entry.name = "_rule"
        else:
            # Constants and helpers are built anew for each call, so that nothing outlives one.
            parameters = ", ".join(f"_{arg.arg}" for arg in entry.args.args)
            outer: Any = ast.parse(f"def _rule({parameters}): return {entry.name}({parameters})").body[0]
            outer.body[:0], node.body = node.body, [outer]
        _locate(node, 1)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        for arg in node.args.args:
            arg.annotation = None
        steps = _CALL_STEPS + _size(node)
        super().visit_FunctionDef(node)
        if node is not self.called_once:
            node.body.insert(0, ast.Expr(guard("_charge", steps)))
        return node

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        steps = _CALL_STEPS + _size(node)
        super().visit_Lambda(node)
        node.body = ast.BoolOp(ast.Or(), [guard("_charge", steps), node.body])
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(func=ast.Attribute(value=subject, attr=name)):
                is_field = name == "get" and node.args and is_text(node.args[0])
                node.args[:0] = [subject] if is_field else [subject, ast.Constant(name)]
                node.func = ast.Constant(None)  # RestrictedPython would refuse the guard's name.
                self.node_contents_visit(node)
                node.func = ast.Name("_field" if is_field else "_method", ast.Load())
            case ast.Call(func=ast.Name(id=name), args=[ast.GeneratorExp(), *_]) if (
                name in _LAZY - self.rebound
            ):
                generator = self._comprehension(node.args.pop(0))
                self.node_contents_visit(node).args.insert(0, generator)
            case _:
                self.node_contents_visit(node)
        return node

    def visit_For(self, node: ast.For) -> Any:
        steps = _size(node.target, *node.body)
        self.node_contents_visit(node)
        node.iter = guard("_each", node.iter, steps)
        return node

    def visit_While(self, node: ast.While) -> Any:
        steps = _size(node) + 2
        self.node_contents_visit(node)
        node.body.insert(0, ast.Expr(guard("_charge", steps)))
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        return self._comprehension(ast.ListComp(node.elt, node.generators))

    # A generator that a rule could keep might be chained until freeing it overflows the C stack.
    visit_GeneratorExp = visit_ListComp

    def visit_SetComp(self, node: ast.SetComp) -> Any:
        return guard("_set", self._comprehension(ast.ListComp(node.elt, node.generators)))

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        self._comprehension(node)
        node.key = guard("_as_key", node.key)
        return node

    def _comprehension(self, node: Any) -> Any:
        steps = _size(node) - _size(node.generators[0].iter)
        self.node_contents_visit(node)
        for clause in node.generators:
            clause.iter = guard("_each", clause.iter, steps)
        return node


def _guarded_comparison(node: ast.Compare) -> ast.expr:
    operator, left, right = node.ops[0], node.left, node.comparators[0]
    match operator, right:
        case ast.Is() | ast.IsNot(), ast.Constant(value=None):
            test = guard("_is_none", left)
        case ast.Is() | ast.IsNot(), _:
            node.left = guard("_known", left)
            return node
        case ast.In() | ast.NotIn(), ast.List(items) | ast.Tuple(items) if items and all(
            map(_is_literal, items)
        ):
            return node
        case ast.In() | ast.NotIn(), _:
            test = guard("_contains", left, right)
        case _:
            # Comparing with a literal takes no longer than reading the literal.
            if len(node.ops) > 1 or not (_is_literal(left) or _is_literal(right)):
                sides = map(_keys_as_set, (left, *node.comparators))
                node.left, *node.comparators = (guard("_weigh", side) for side in sides)
            return node
    return ast.UnaryOp(ast.Not(), test) if isinstance(operator, ast.IsNot | ast.NotIn) else test


def _keys_as_set(node: ast.expr) -> ast.expr:
    """`.keys()` gives a list, but compares and combines as a set, like Python's. This sees it rewritten."""
    match node:
        case ast.Call(func=ast.Name(id="_method"), args=[_, ast.Constant(value="keys")]):
            return guard("_set", node)
    return node


def _locate(node: ast.AST, line: int) -> None:
    """Put each node on one line, its own or else its parent's: Python refuses a range that ends too early."""
    if node._attributes:
        line = getattr(node, "lineno", line)
        vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    for child in ast.iter_child_nodes(node):
        _locate(child, line)


def _size(*nodes: ast.AST) -> int:
    return sum(isinstance(inner, ast.expr | ast.stmt) for node in nodes for inner in ast.walk(node))


def _is_literal(node: ast.AST) -> TypeGuard[ast.Constant]:
    return isinstance(node, ast.Constant)


def is_text(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
