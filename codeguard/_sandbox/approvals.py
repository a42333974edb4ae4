"""Decides what still runs once an approved `return escalate(...)` has been skipped.

An approval lifts the escalation alone. A denial with a condition of its own still counts, however the
branches are spelt. A bare one at the end is the `else` of the escalation, unless a way out stands between
the two: then it is the `else` of that, and the approved action must take that way like any other.
The same holds for a `return confirm(...)` that the user has answered.
"""

import ast
from typing import NamedTuple

from codeguard._sandbox.language import ANSWERS

_OPERATIONS = (ast.Compare, ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.List, ast.Tuple, ast.Set)


class Marks(NamedTuple):
    """The statements that the rewriter must treat specially."""

    # These run only if no approved escalation was skipped.
    otherwise: set[ast.stmt]
    # These may allow, on other grounds than the escalation's. What follows them is their `else`.
    ways_out: set[ast.stmt]


def prepare(tree: ast.Module, entry: ast.FunctionDef) -> Marks:
    """Unchain the branches that escalate, which changes nothing for an action without an approval."""
    marks = Marks(set(), set())
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        function.body = _unchained(function.body, marks)
    last = entry.body[-1]
    if isinstance(last, ast.Return) and _answer(last.value) == "deny":
        marks.otherwise.add(last)
    if marks.otherwise:
        branches = [node for node in ast.walk(tree) if isinstance(node, ast.If)]
        grounds = [_reads(node.test) for node in branches if _escalates(node.body[-1])]
        for node in branches:
            # Tests of one and the same value are tiers, and an action lies in just one of them.
            tier = bool(grounds) and all(_reads(node.test) <= reads for reads in grounds)
            if not tier and _may_allow(node):
                marks.ways_out.add(node)
        loops = (node for node in ast.walk(tree) if isinstance(node, ast.For | ast.While))
        marks.ways_out.update(filter(_may_allow, loops))
    return marks


def _unchained(block: list[ast.stmt], marks: Marks, *, chained: bool = False) -> list[ast.stmt]:
    result: list[ast.stmt] = []
    for statement in map(_as_branches, block):
        result.append(statement)
        if not isinstance(statement, ast.If | ast.For | ast.While):
            continue
        rest = statement.orelse
        splits = isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return)
        splits = splits and (chained or _escalates(statement.body[-1]))
        statement.body = _unchained(statement.body, marks)
        if splits and len(rest) == 1 and isinstance(_as_branches(rest[0]), ast.If):
            statement.orelse = []
            result += _unchained(rest, marks, chained=True)
            if not chained and getattr(result[-1], "orelse", None):
                marks.ways_out.add(statement)  # The chain's `else` answers to this chain alone.
        else:
            statement.orelse = _unchained(rest, marks)
            if chained and rest:
                whole = ast.copy_location(ast.If(ast.Constant(True), statement.orelse, []), rest[0])
                statement.orelse = [whole]
                marks.otherwise.add(whole)
    return result


def _as_branches(statement: ast.stmt) -> ast.stmt:
    """`return a if test else b` as an `if` statement."""
    if not (isinstance(statement, ast.Return) and isinstance(choice := statement.value, ast.IfExp)):
        return statement
    yes, no = (ast.copy_location(ast.Return(side), side) for side in (choice.body, choice.orelse))
    return ast.copy_location(ast.If(choice.test, [yes], [no]), statement)


def _answer(value: ast.expr | None) -> str | None:
    name = getattr(value.func, "id", None) if isinstance(value, ast.Call) else None
    return name if name in ANSWERS else None


def _escalates(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Return) and _answer(statement.value) in ("escalate", "confirm")


def _may_allow(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Return) and not _answer(node.value) for node in ast.walk(statement))


def _reads(test: ast.AST) -> set[str]:
    """The values that a condition looks at, as they are written."""
    if isinstance(test, _OPERATIONS):
        return {read for part in ast.iter_child_nodes(test) for read in _reads(part)}
    return {ast.dump(test)} if isinstance(test, ast.expr) and not isinstance(test, ast.Constant) else set()
