"""Finds pinned code that cannot object, which would leave its sentence unenforced in silence."""

import ast
import builtins
from collections.abc import Iterator

from codeguard._core.errors import OBJECTIONS

_ANSWERS = {*OBJECTIONS, "obligation"}


def cannot_object(code: str, function: str) -> bool:
    """Whether no path through `function` returns anything, or calls a toolbox for the sake of its refusal."""
    try:
        defined = {node.name: node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)}
        live = list(_reached(defined[function].body))
    except (SyntaxError, ValueError, KeyError, RecursionError):  # The sandbox says what is wrong with it.
        return False
    calls = {
        id(n): n.func.id
        for each in defined.values()
        for n in ast.walk(each)
        if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)
    }
    answers = any(not hasattr(builtins, name) and name not in defined for name in calls.values())
    for statement in live:
        match statement:
            case ast.Return(value=None | ast.Constant(value=None) | ast.List(elts=[]) | ast.Tuple(elts=[])):
                continue
            case ast.Return(value=ast.Name() | ast.IfExp() | ast.Call() | ast.ListComp()) if not answers:
                continue
            case ast.Return() | ast.Raise() | ast.Assert():
                return False
            case ast.Expr(value=ast.Call(func=ast.Name(id=name))):
                if name not in _ANSWERS and name not in defined and not hasattr(builtins, name):
                    return False
    return True


def _reached(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if isinstance(statement, ast.If | ast.While | ast.For):
            truth = None if isinstance(statement, ast.For) else _truth(statement.test)
            yield from _reached(statement.body if truth is not False else [])
            yield from _reached(statement.orelse if truth is not True else [])
        elif not isinstance(statement, ast.FunctionDef):
            yield from (inner for inner in ast.walk(statement) if isinstance(inner, ast.stmt))
        if isinstance(statement, ast.Return | ast.Continue | ast.Break):
            return


def _truth(test: ast.expr) -> bool | None:
    """A condition's value, if it is the same for every input."""
    if isinstance(test, ast.BoolOp):
        settles = isinstance(test.op, ast.Or)
        return settles if settles in map(_truth, test.values) else None
    return bool(test.value) if isinstance(test, ast.Constant) else None
