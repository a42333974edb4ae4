"""Follows an agent's Python without running it, through every branch and loop, to see what data it uses."""

import ast
import re
from functools import partial

from codeguard_toolboxes.access import _library as library
from codeguard_toolboxes.access._calls import Call
from codeguard_toolboxes.access._expressions import Expressions
from codeguard_toolboxes.access._findings import Findings, cannot_analyse
from codeguard_toolboxes.access._values import (
    A_NUMBER,
    ANYTHING,
    Box,
    Function,
    Host,
    Named,
    Scope,
    Values,
    one,
    refusal,
    union,
)

# Variables through which such code hands back what it found.
_RESULTS = ("answer", "result", "output")


def read_python(code: str, found: Findings, query_functions: frozenset[str]) -> None:
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, MemoryError) as error:
        place = f" at line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise cannot_analyse(f"the code is not valid Python{place}", "Correct it") from None
    for node in ast.walk(tree):
        name = (
            node.attr if isinstance(node, ast.Attribute) else node.name if isinstance(node, ast.alias) else ""
        )
        if (
            re.match(r"_|(?:f|gi|tb)_(?:back|builtins|code|frame|globals|locals)$", name)
            or name in library.BARRED_METHODS
        ):
            raise refusal(node, f"uses {name[:40]}, which may reach any data")
    _Reader(found, query_functions).program(tree)


class _Reader(Expressions):
    def program(self, tree: ast.Module) -> None:
        self._block(tree.body)
        self.heap.expose(union(self._scope.now.get(name, ()) for name in _RESULTS))
        # The host may call a function that the code only defines.
        while self._uncalled:
            function = next(iter(self._uncalled.values()))
            self.heap.expose(self.call_function(function, Call(function.node, [one(Host.OBJECT)], {}, True)))
        for scope, again in list(self._later.values()):
            level: Scope | None = scope
            while level:
                self._keep_all(level, 0, {})
                level = level.outer
            with self._inside(scope):
                again()

    def _block(self, body: list[ast.stmt]) -> None:
        for node in body:
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        scope = self._scope
        match node:
            case ast.Assign(targets=targets, value=value):
                values = self._value(value)
                for target in targets:
                    self._assign(target, values)
            case ast.AnnAssign():
                if any(isinstance(part, ast.Call) for part in ast.walk(node.annotation)):
                    raise refusal(node, "has a call in an annotation")
                if node.value:
                    self._assign(node.target, self._value(node.value))
            case ast.AugAssign():
                left, right = self._value(node.target), self._value(node.value)
                lists = frozenset(value for value in left if isinstance(value, Box))
                if lists:
                    self.heap.change(lists, self.heap.elements(node, right), right)
                self._assign(node.target, self._operate(node, node.op, left, right))
            case ast.Expr(value=value) | ast.Assert(test=value):
                self.heap.expose(union(map(self._value, filter(None, (value, getattr(node, "msg", None))))))
            case ast.Return(value=value):
                scope.returned |= self._value(value) if value else A_NUMBER
            case ast.If():
                self._test(node.test)
                before = dict(scope.now)
                self._block(node.body)
                taken, scope.now = scope.now, before
                self._block(node.orelse)
                self._merge(scope, taken)
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Try() | ast.With():
                self._guarded(node)
            case ast.FunctionDef(decorator_list=[]):
                self._set(node.name, self._function(node))
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.Raise():
                self.heap.expose(union(map(self._value, filter(None, (node.exc, node.cause)))))
            case ast.Delete(targets=targets):
                for target in targets:
                    self._assign(target, self._value(target))
            case ast.Pass() | ast.Break() | ast.Continue():
                pass
            case _:
                raise refusal(node, f"has a kind of statement that is not followed ({type(node).__name__})")

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            if (
                alias.name in self.query_functions | library.HELPERS
                or alias.name.lower() in self.found.trusted_functions
            ):
                self._set(alias.asname or alias.name, one(Named(alias.name)))
            elif alias.name == "*" or not library.can_import(name) or vars(node).get("level"):
                raise refusal(node, f"imports {name[:60]}, which may reach any data", "Do without it")
            else:
                name = name if alias.asname or isinstance(node, ast.ImportFrom) else name.partition(".")[0]
                self._set(alias.asname or alias.name.partition(".")[0], one(Named(name)))

    def _loop(self, node: ast.For | ast.While) -> None:
        source = self._value(node.iter) if isinstance(node, ast.For) else frozenset()

        def once() -> None:
            if isinstance(node, ast.For):
                self._assign(node.target, self.heap.elements(node, source))
            else:
                self._test(node.test)
            self._block(node.body)

        self._repeat(node, once)
        after_break = dict(self._scope.now)
        self._block(node.orelse)
        self._merge(self._scope, after_break)

    def _guarded(self, node: ast.Try | ast.With) -> None:
        """The body of `try` or `with` may stop after any statement."""
        scope = self._scope
        if isinstance(node, ast.With):
            for item in node.items:
                values = self._value(item.context_expr)
                if item.optional_vars:
                    self._assign(item.optional_vars, values)
        before, mark = dict(scope.now), len(scope.assigned)
        self._block(node.body)
        if isinstance(node, ast.Try):
            self._block(node.orelse)
            for handler in node.handlers:
                self._keep_all(scope, mark, before)
                if handler.type:
                    self._value(handler.type)
                if handler.name:
                    self._set(handler.name, self.heap.computed(handler, one(ANYTHING)))
                self._block(handler.body)
        self._keep_all(scope, mark, before)
        self._block(getattr(node, "finalbody", []))

    def call_function(self, function: Function, call: Call, *, later: bool = False) -> Values:
        node = function.node
        if node in self._running:
            raise refusal(node, "defines a function that calls itself", "Use a loop")
        self._uncalled.pop(node, None)
        if later:
            self._later[function, call.everything] = (
                function.scope,
                partial(self.call_function, function, call),
            )
        scope, defaults = Scope(function.scope), dict(function.defaults)
        positional = node.args.posonlyargs + node.args.args
        for place, parameter in enumerate(positional + node.args.kwonlyargs):
            given = call.get(place if place < len(positional) else None, parameter.arg)
            default = defaults.get(parameter.arg, frozenset())
            self._set(parameter.arg, given | default if call.spread else given or default, scope)
        self._running.append(node)
        with self._inside(scope):
            if isinstance(node, ast.Lambda):
                scope.returned |= self._value(node.body)
            else:
                self._block(node.body)
        self._running.pop()
        return frozenset(scope.returned) or A_NUMBER
