"""Expressions and variables in an agent's Python."""

import ast
import builtins
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from codeguard_toolboxes.access import _library as library
from codeguard_toolboxes.access._calls import Call, Calls
from codeguard_toolboxes.access._findings import Findings
from codeguard_toolboxes.access._values import (
    A_NUMBER,
    ANYTHING,
    HOLE,
    Box,
    Function,
    Host,
    Named,
    Scope,
    Table,
    Values,
    hole_for,
    one,
    refusal,
    union,
)

_EXACT_ROUNDS, _MAX_ROUNDS = 3, 12
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Expressions(Calls):
    def __init__(self, found: Findings, query_functions: frozenset[str]) -> None:
        super().__init__(found, query_functions)
        self._scope = Scope()
        self._running: list[ast.AST] = []
        self._uncalled: dict[ast.AST, Function] = {}
        self._later: dict[object, tuple[Scope, Callable[[], object]]] = {}
        self._eager: set[ast.AST] = set()

    def _look_up(self, node: ast.Name) -> Values:
        scope: Scope | None = self._scope
        while scope:
            if node.id in scope.now:
                return scope.now[node.id]
            scope = scope.outer
        if node.id in library.HELPERS | library.BUILTINS | self.query_functions:
            return one(Named(node.id))
        if node.id.lower() in self.found.trusted_functions or library.can_import(node.id):
            return one(Named(node.id))
        if node.id in ("pd", "np"):
            return one(Named("pandas" if node.id == "pd" else "numpy"))
        if node.id.endswith(("Error", "Exception")) and hasattr(builtins, node.id):
            return one(Named("repr"))
        if node.id != "__name__" and (hasattr(builtins, node.id) or node.id.startswith("__")):
            raise refusal(node, f"uses {node.id}, which may reach any data")
        return one(Host.OBJECT)

    def _test(self, node: ast.expr) -> None:
        self.heap.expose(frozenset(value for value in self._value(node) if isinstance(value, Table)))

    def _value(self, node: ast.expr) -> Values:
        self.found.spend(3)
        heap = self.heap
        match node:
            case ast.Constant(value=str(text)):
                return one(re.sub(HOLE, ANYTHING, text))
            case ast.Constant(value=value):
                return one(ANYTHING) if isinstance(value, bytes) else A_NUMBER
            case ast.Name():
                return self._look_up(node)
            case ast.JoinedStr(values=parts):
                return heap.concatenate(map(self._value, parts))
            case ast.FormattedValue():
                values = self._value(node.value)
                specs = heap.texts(self._value(node.format_spec)) if node.format_spec else {""}
                return union(self.formatted(node, values, spec, node.conversion != -1) for spec in specs)
            case ast.BinOp():
                return self._operate(node, node.op, self._value(node.left), self._value(node.right))
            case ast.BoolOp(values=options):
                return union(map(self._value, options))
            case ast.IfExp():
                self._test(node.test)
                return self._value(node.body) | self._value(node.orelse)
            case ast.UnaryOp():
                self._test(node.operand)
                return heap.computed(node)
            case ast.Compare():
                sides = [self._value(side) for side in (node.left, *node.comparators)]
                for op, left, right in zip(node.ops, sides, sides[1:], strict=False):
                    if not isinstance(op, ast.Is | ast.IsNot):
                        heap.expose(left if isinstance(op, ast.In | ast.NotIn) else left | right)
                return heap.computed(node)
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts):
                items = [self._value(part) for part in parts]
                unordered = isinstance(node, ast.Set) or any(isinstance(part, ast.Starred) for part in parts)
                return heap.collection(node, union(items)) if unordered else heap.sequence(node, items)
            case ast.Starred():
                return heap.elements(node, self._value(node.value))
            case ast.Dict():
                pairs = [
                    (self._value(key) if key else None, self._value(v))
                    for key, v in zip(node.keys, node.values, strict=True)
                ]
                keys = union(heap.elements(node, item) if key is None else key for key, item in pairs)
                held = union(
                    heap.elements(node, item, by_key=True) if key is None else item for key, item in pairs
                )
                return heap.collection(node, held, keys)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                if isinstance(node, ast.GeneratorExp) and node not in self._eager:
                    self._later[node, self._scope] = self._scope, partial(self._comprehension, node)
                return self._comprehension(node)
            case ast.Subscript():
                values, keys = self._value(node.value), self._value(node.slice)
                found = union(self.index(node, value, keys) for value in values)
                is_list = any(isinstance(value, Box) and not value.computed for value in values)
                return (
                    found | heap.collection(node, found)
                    if is_list and isinstance(node.slice, ast.Slice)
                    else found
                )
            case ast.Slice():
                heap.expose(union(map(self._value, filter(None, (node.lower, node.upper, node.step)))))
                return A_NUMBER
            case ast.Attribute():
                return union(self.attribute(node, value, node.attr) for value in self._value(node.value))
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return self._function(node)
            case ast.NamedExpr():
                scope, values = self._scope, self._value(node.value)
                while scope.is_comprehension and scope.outer:
                    scope = scope.outer
                heap.version += not values <= scope.now.get(node.target.id, frozenset())
                self._set(node.target.id, values | scope.now.get(node.target.id, frozenset()), scope)
                return values
        raise refusal(node, f"has a kind of expression that is not followed ({type(node).__name__})")

    def _operate(self, node: ast.AST, op: ast.operator, left: Values, right: Values) -> Values:
        texts = frozenset(value for value in left if isinstance(value, str))
        if isinstance(op, ast.Mod) and texts == left and all("%" in str(text) for text in texts):
            return union(self.percent(node, str(text), right) for text in texts)
        if not isinstance(op, ast.Add):
            return self.heap.computed(node, left, right)
        if all(isinstance(value, Box) and not value.computed for value in left | right):
            return self.heap.collection(node, self.heap.elements(node, left | right))
        if all(any(isinstance(value, Box) for value in side) for side in (left, right)):
            # Two lists or two texts.
            return self.heap.computed(node, left, right) | self.heap.concatenate([left, right])
        return self.heap.concatenate([left, right])

    def _comprehension(self, node: _Comprehension) -> Values:
        made: list[Values] = []

        def once() -> None:
            for clause in node.generators:
                self._assign(clause.target, self.heap.elements(clause, self._value(clause.iter)))
                for test in clause.ifs:
                    self._test(test)
            if isinstance(node, ast.DictComp):
                made.append(self.heap.collection(node, self._value(node.value), self._value(node.key)))
            else:
                made.append(self.heap.collection(node, self._value(node.elt)))

        with self._inside(Scope(self._scope, is_comprehension=True)):
            self._repeat(node, once)
        return made[-1]

    def _call(self, node: ast.Call) -> Values:
        func = node.func
        if getattr(func, "attr", getattr(func, "id", "")) in library.EAGER:
            self._eager.update(node.args)
        callees = self._value(func.value if isinstance(func, ast.Attribute) else func)
        arguments = [self._value(argument) for argument in node.args]
        keywords = {keyword.arg: self._value(keyword.value) for keyword in node.keywords if keyword.arg}
        mappings = [self._value(keyword.value) for keyword in node.keywords if not keyword.arg]
        arguments += [self.heap.elements(node, mapping, by_key=True) for mapping in mappings]
        spread = bool(mappings) or any(isinstance(argument, ast.Starred) for argument in node.args)
        call = Call(node, arguments, keywords, spread)
        if isinstance(func, ast.Attribute):
            return union(self.call_method(callee, func.attr, call) for callee in callees)
        return union(self.call(callee, call) for callee in callees)

    def _repeat(self, node: ast.AST, once: Callable[[], None]) -> None:
        """Follow a loop's body until another round would show nothing new."""
        scope = self._scope
        for round in range(_MAX_ROUNDS):
            before, mark, version = dict(scope.now), len(scope.assigned), self.heap.version
            once()
            self._keep_all(scope, mark, before)
            if round >= _EXACT_ROUNDS:
                # Text that is still growing is given up on.
                for name, values in scope.now.items():
                    if any(isinstance(value, str) for value in values - before.get(name, frozenset())):
                        holes = {hole_for(value) if isinstance(value, str) else value for value in values}
                        scope.now[name] = before.get(name, frozenset()) | holes
            if scope.now == before and version == self.heap.version:
                return
        raise refusal(node, "has a loop that is too involved to follow")

    def _keep_all(self, scope: Scope, mark: int, before: dict[str, Values]) -> None:
        self._merge(scope, before)
        self.found.spend(len(scope.assigned) - mark)
        for name, values in scope.assigned[mark:]:
            scope.now[name] = scope.now.get(name, frozenset()) | values

    def _merge(self, scope: Scope, other: dict[str, Values]) -> None:
        self.found.spend(len(other) // 4)
        for name, values in other.items():
            scope.now[name] = scope.now.get(name, frozenset()) | values

    def _set(self, name: str, values: Values, scope: Scope | None = None) -> None:
        scope = scope or self._scope
        scope.now[name] = values
        scope.assigned.append((name, values))

    def _assign(self, target: ast.expr, values: Values) -> None:
        match target:
            case ast.Name(id=name):
                self._set(name, values)
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                items = self.items(values)
                if not items or len(items) != len(parts):
                    items = [self.heap.elements(target, values)] * len(parts)
                for part, item in zip(parts, items, strict=True):
                    self._assign(part, item)
            case ast.Starred():
                self._assign(target.value, self.heap.collection(target, values))
            case ast.Subscript():
                if isinstance(target.slice, ast.Slice):
                    values = self.heap.elements(target, values)
                self.heap.change(self._value(target.value), values, self._value(target.slice))
            case _:
                raise refusal(target, "sets an attribute")

    @contextmanager
    def _inside(self, scope: Scope) -> Iterator[None]:
        outer, self._scope = self._scope, scope
        yield
        self._scope = outer

    def _function(self, node: ast.FunctionDef | ast.Lambda) -> Values:
        spec = node.args
        notes = [
            getattr(node, "returns", None),
            *(a.annotation for a in ast.walk(spec) if isinstance(a, ast.arg)),
        ]
        if spec.vararg or spec.kwarg or any(isinstance(n, ast.Call) for a in notes if a for n in ast.walk(a)):
            raise refusal(node, "defines a function with *args, **kwargs or a call in its annotations")
        named = [*zip(reversed(spec.posonlyargs + spec.args), reversed(spec.defaults), strict=False)]
        defaults = [*named, *zip(spec.kwonlyargs, spec.kw_defaults, strict=True)]
        function = Function(node, self._scope, tuple((a.arg, self._value(d)) for a, d in defaults if d))
        self._uncalled[node] = function
        return one(function)
