"""RestrictedPython's transformer, extended to route every costly operation through a guard.

It sees only code that `syntax.faults` has passed. The names that it inserts start with an underscore,
which RestrictedPython refuses in a rule's own code.
"""

import ast
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from RestrictedPython.transformer import RestrictingNodeTransformer

from codeguard._core.rules import PARAMETERS
from codeguard._sandbox import answers, approvals, builtins, methods, operators
from codeguard._sandbox.frame import charge

_LAZY = ("any", "all", "next")
_CALL_STEPS = 30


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
    "_unconfirmed": answers.unconfirmed,
    "_way_out": answers.way_out,
    "_weigh": operators.weigh,
    "_write_": operators.writable,
    **{f"_{name}": function for name, function in operators.BINARY.items()},
}


def _guard(name: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def _size(*nodes: ast.AST) -> int:
    return sum(isinstance(inner, ast.expr | ast.stmt) for node in nodes for inner in ast.walk(node))


def _is_literal(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant)


def _is_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _keys_as_set(node: ast.expr) -> ast.expr:
    """`.keys()` gives a list, but compares and combines as a set, like Python's. This sees it rewritten."""
    match node:
        case ast.Call(func=ast.Name(id="_method"), args=[_, ast.Constant(value="keys")]):
            return _guard("_set", node)
    return node


def _unpacks_rest(target: ast.AST) -> bool:
    return any(isinstance(node, ast.Starred) for node in ast.walk(target))


class Rewriter(RestrictingNodeTransformer):
    """Rewrites a rule's module into one that defines the single function `_rule`."""

    def visit(self, node: ast.AST) -> Any:
        result = super().visit(node)
        if isinstance(result, ast.expr | ast.stmt) and result is not node:
            ast.copy_location(result, node)
        if node in self.marks.otherwise:
            result = ast.copy_location(ast.If(_guard("_none_approved"), self._led_in(node, result), []), node)
        elif node in self.marks.ways_out:
            result = self._led_in(node, result)
        return result

    def _led_in(self, node: ast.AST, result: ast.stmt) -> list[ast.stmt]:
        return [ast.Expr(_guard("_way_out")), result] if node in self.marks.ways_out else [result]

    def visit_Module(self, node: ast.Module) -> ast.Module:
        everything = list(ast.walk(node))
        entry = next(n for n in node.body if isinstance(n, ast.FunctionDef) and n.name in PARAMETERS)
        names = {n.id for n in everything if isinstance(n, ast.Name)}
        own_approvals = any(isinstance(n, ast.Attribute) and n.attr == "approved_by" for n in everything)
        self.entry = entry
        self.skips_approved = "escalate" in names and not own_approvals
        self.skips = self.skips_approved or "confirm" in names
        self.marks = approvals.prepare(node, entry) if self.skips else approvals.Marks()
        self.rebound = {n.id for n in everything if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        self.rebound |= {n.arg for n in everything if isinstance(n, ast.arg)}
        self.rebound |= {n.name for n in everything if isinstance(n, ast.FunctionDef)}
        self.alone = len(node.body) == 1 and entry.name not in names and not entry.args.defaults
        self.node_contents_visit(node)
        if self.alone:
            entry.name = "_rule"
        else:
            # Constants and helpers are built anew for each call, so that nothing outlives one.
            parameters = ", ".join(f"_{arg.arg}" for arg in entry.args.args)
            outer = ast.parse(f"def _rule({parameters}): return {entry.name}({parameters})").body[0]
            assert isinstance(outer, ast.FunctionDef)
            outer.body[:0] = node.body
            node.body = [outer]
        for inner in ast.walk(node):
            if "lineno" in inner._attributes:
                line = getattr(inner, "lineno", None)
                if line is not None:
                    vars(inner).update(end_lineno=line, col_offset=0, end_col_offset=0)
        return ast.fix_missing_locations(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        for arg in node.args.args:
            arg.annotation = None
        steps = _CALL_STEPS + _size(node)
        super().visit_FunctionDef(node)
        if not (self.alone and node is self.entry):
            node.body.insert(0, ast.Expr(_guard("_charge", ast.Constant(steps))))
        return node

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        steps = _CALL_STEPS + _size(node)
        super().visit_Lambda(node)
        node.body = ast.BoolOp(ast.Or(), [_guard("_charge", ast.Constant(steps)), node.body])
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        self.node_contents_visit(node)
        if not self.skips or node.value is None:
            return node
        answer = ast.NamedExpr(ast.Name("_answer", ast.Store()), node.value)
        stands = _guard("_stands" if self.skips_approved else "_unconfirmed", answer)
        return ast.If(stands, [ast.Return(ast.Name("_answer", ast.Load()))], [])

    def visit_Constant(self, node: ast.Constant) -> Any:
        if isinstance(node.value, float):
            return _guard("_decimal", ast.Constant(repr(node.value)))
        return ast.Constant(None) if node.value is ... else node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        # Only the few data attributes of the language get here, and no reachable object misuses one.
        self.node_contents_visit(node)
        # On a list or text, `.index` would be a bound method; weighing refuses one.
        return _guard("_weigh", node) if node.attr == "index" else node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.node_contents_visit(node)
        if isinstance(node.ctx, ast.Store):
            node.value, node.slice = _guard("_write_", node.value), _guard("_as_key", node.slice)
            return node
        return node if _is_literal(node.slice) else _guard("_getitem_", node.value, node.slice)

    def visit_Slice(self, node: ast.Slice) -> Any:
        self.node_contents_visit(node)
        return _guard("_slice", *(part or ast.Constant(None) for part in (node.lower, node.upper, node.step)))

    def visit_Call(self, node: ast.Call) -> Any:
        function = node.func
        if isinstance(function, ast.Attribute):
            literal = function.attr == "get" and node.args and _is_text(node.args[0])
            name = [] if literal else [ast.Constant(function.attr)]
            node.func = ast.Constant(None)
            node.args[:0] = [function.value, *name]
            self.node_contents_visit(node)
            node.func = ast.Name("_field" if literal else "_method", ast.Load())
            return node
        lazy = isinstance(function, ast.Name) and function.id in _LAZY and function.id not in self.rebound
        if lazy and node.args and isinstance(node.args[0], ast.GeneratorExp):
            generator = self._comprehension(node.args.pop(0))
            self.node_contents_visit(node)
            node.args.insert(0, generator)
            return node
        return self.node_contents_visit(node)

    def visit_keyword(self, node: ast.keyword) -> Any:
        self.node_contents_visit(node)
        if node.arg is None:
            node.value = _guard("_pairs", node.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> Any:
        self.node_contents_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _guard("_listed", node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.node_contents_visit(node)
        if any(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            if len(node.targets) > 1:
                self.error(node, "unpack into one target at a time")
            self._check_target(node.targets[0])
            node.value = _guard("_listed", node.value)
        return node

    def _check_target(self, target: ast.expr, *, rest_allowed: bool = True) -> None:
        inner = getattr(target, "elts", []) if rest_allowed else [target]
        if any(_unpacks_rest(getattr(item, "value", item) if rest_allowed else item) for item in inner):
            self.error(target, "*rest is available only at the top level of a plain assignment")

    def visit_For(self, node: ast.For) -> Any:
        steps = _size(node.target, *node.body)
        self._check_target(node.target, rest_allowed=False)
        self.node_contents_visit(node)
        node.iter = _guard("_each", node.iter, ast.Constant(steps))
        return node

    def visit_While(self, node: ast.While) -> Any:
        steps = _size(node) + 2
        self.node_contents_visit(node)
        node.body.insert(0, ast.Expr(_guard("_charge", ast.Constant(steps))))
        return node

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        self._check_target(node.target, rest_allowed=False)
        return self.node_contents_visit(node)

    def _comprehension(self, node: Any) -> Any:
        steps = _size(node) - _size(node.generators[0].iter)
        self.node_contents_visit(node)
        for clause in node.generators:
            clause.iter = _guard("_each", clause.iter, ast.Constant(steps))
        return node

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        return self._comprehension(node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        # A generator that a rule could keep might be chained until freeing it overflows the C stack.
        return self._comprehension(ast.copy_location(ast.ListComp(node.elt, node.generators), node))

    def visit_SetComp(self, node: ast.SetComp) -> Any:
        return _guard("_set", self._comprehension(ast.ListComp(node.elt, node.generators)))

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        self._comprehension(node)
        node.key = _guard("_as_key", node.key)
        return node

    def visit_Set(self, node: ast.Set) -> Any:
        self.node_contents_visit(node)
        return node if all(map(_is_text, node.elts)) else _guard("_set", ast.List(node.elts, ast.Load()))

    def visit_Dict(self, node: ast.Dict) -> Any:
        self.node_contents_visit(node)
        for index, key in enumerate(node.keys):
            if key is None:
                node.values[index] = _guard("_pairs", node.values[index])
            elif not _is_text(key):
                node.keys[index] = _guard("_as_key", key)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.node_contents_visit(node)
        if isinstance(node.op, ast.Sub | ast.BitAnd | ast.BitOr | ast.BitXor):
            node.left, node.right = _keys_as_set(node.left), _keys_as_set(node.right)
        return _guard(f"_{type(node.op).__name__}", node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.node_contents_visit(node)
        if isinstance(node.op, ast.Not):
            return node
        return _guard("_Sub" if isinstance(node.op, ast.USub) else "_Add", ast.Constant(0), node.operand)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.node_contents_visit(node)
        operator, left, right = node.ops[0], node.left, node.comparators[0]
        single = len(node.ops) == 1
        if single and _is_none(right) and isinstance(operator, ast.Is | ast.IsNot):
            test = _guard("_is_none", left)
        elif isinstance(operator, ast.Is | ast.IsNot):
            node.left = _guard("_known", left)
            return node
        elif isinstance(operator, ast.In | ast.NotIn):
            if isinstance(right, ast.List | ast.Tuple) and right.elts and all(map(_is_literal, right.elts)):
                return node
            test = _guard("_contains", left, right)
        else:
            # Comparing with a literal takes no longer than reading the literal.
            if not (single and (_is_literal(left) or _is_literal(right))):
                sides = map(_keys_as_set, (left, *node.comparators))
                node.left, *node.comparators = (_guard("_weigh", side) for side in sides)
            return node
        return ast.UnaryOp(ast.Not(), test) if isinstance(operator, ast.IsNot | ast.NotIn) else test

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        self.node_contents_visit(node)
        shown = _guard(
            "_text", node.value, ast.Constant(node.conversion), node.format_spec or ast.Constant("")
        )
        return ast.FormattedValue(shown, -1, None)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        literal = sum(len(str(part.value)) for part in node.values if isinstance(part, ast.Constant))
        self.node_contents_visit(node)
        return _guard("_weigh", node) if literal > 256 else node
