"""Seeds one small fault at a time in a rule's code."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

_OPPOSITES = [(ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.In, ast.NotIn)]
_OPPOSITES += [(ast.And, ast.Or), (ast.Add, ast.Sub)]  # type: ignore[list-item]
_SWAPS: dict[type, type] = {one: other for pair in _OPPOSITES for one, other in (pair, pair[::-1])}
_ANSWERS = ("deny", "escalate", "verify", "clarify", "confirm")


def seeded(code: str) -> list[tuple[str, str]]:
    """Each kind of fault with the code that has it. Messages are left alone."""
    tree = ast.parse(code)
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    wording = {part for call in calls if getattr(call.func, "id", "") in _ANSWERS for part in ast.walk(call)}
    found: dict[str, str] = {}
    for position, node in enumerate(ast.walk(tree)):
        for kind, name, value in () if node in wording else _changes(node):
            copy = deepcopy(tree)
            setattr(list(ast.walk(copy))[position], name, value)
            found.setdefault(ast.unparse(copy) + "\n", kind)
    return [(kind, faulty) for faulty, kind in found.items()]


def _changes(node: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        value: Any = node.value
        yield "bound", "value", value + 1 if type(value) is int else round(value * 1.1, 6)
    if isinstance(node, ast.Compare):
        for n, sign in enumerate(node.ops):
            if type(sign) in _SWAPS:
                yield "operator", "ops", [*node.ops[:n], _SWAPS[type(sign)](), *node.ops[n + 1 :]]
    if isinstance(node, ast.BoolOp | ast.BinOp) and type(node.op) in _SWAPS:
        yield "operator", "op", _SWAPS[type(node.op)]()
    if isinstance(node, ast.BoolOp):
        for n in range(len(node.values)):
            yield "dropped clause", "values", [*node.values[:n], *node.values[n + 1 :]]
    if isinstance(node, ast.If) and not node.orelse:
        yield "dropped clause", "test", ast.Constant(False)
