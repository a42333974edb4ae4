"""Reads a line of Python as the condition under which a call is refused, and puts it in words."""

import ast
import copy
import warnings
from collections.abc import Iterator

_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Gt: ast.LtE,
    ast.Lt: ast.GtE,
    ast.Eq: ast.NotEq,
    ast.In: ast.NotIn,
    ast.Is: ast.IsNot,
}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
OTHER_BOUND: dict[type[ast.cmpop], type[ast.cmpop]] = {ast.Gt: ast.GtE, ast.Lt: ast.LtE}
OTHER_BOUND |= {second: first for first, second in OTHER_BOUND.items()}
_WORDS: dict[type[ast.cmpop], str] = {
    ast.Gt: "is more than",
    ast.GtE: "is at least",
    ast.Lt: "is less than",
    ast.LtE: "is at most",
    ast.Eq: "is",
    ast.NotEq: "is not",
    ast.In: "is in",
    ast.NotIn: "is not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}


def refusal(line: str, *, asserts: bool) -> ast.expr | None:
    """The line is that condition itself, or else `assert ...` or `if ...: assert ...`. None if it is not."""
    line = line.strip()
    if line.count(")") == line.count("(") + 1:  # A run of brackets is one token, which is often too long.
        line = line.removesuffix(")")
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(line).body
    except (SyntaxError, ValueError, RecursionError):
        return None
    match body:
        case [ast.Expr(test)] if not asserts:
            return _pushed(test, False)
        case [ast.Assert(test)] if asserts:
            return _pushed(test, True)
        case [ast.If(scope, [ast.Assert(test)], [])] if asserts:
            return _pushed(ast.BoolOp(ast.And(), [scope, ast.UnaryOp(ast.Not(), test)]), False)
    return None


def unless(condition: ast.expr, exempt: ast.expr) -> ast.expr:
    return _pushed(ast.BoolOp(ast.And(), [condition, ast.UnaryOp(ast.Not(), copy.deepcopy(exempt))]), False)


def _pushed(node: ast.expr, negated: bool) -> ast.expr:
    """With each `not` moved inwards, so that every test in it is one that speaks for refusing."""
    match node:
        case ast.UnaryOp(ast.Not(), inner):
            return _pushed(inner, not negated)
        case ast.Constant(bool(value)):
            return ast.Constant(value != negated)
        case ast.BoolOp(joint, parts):
            kind = ast.And if isinstance(joint, ast.And) != negated else ast.Or
            flat: list[ast.expr] = []
            for part in (_pushed(part, negated) for part in parts):
                flat += part.values if isinstance(part, ast.BoolOp) and isinstance(part.op, kind) else [part]
            flat = [part for part in flat if getattr(part, "value", None) is not (kind is ast.And)] or flat
            return ast.BoolOp(kind(), flat) if len(flat) > 1 else flat[0]
        case ast.Compare(
            ast.Call(ast.Name("any" | "all") as how, [ast.Name() | ast.Attribute() as items]), [test], [right]
        ):
            # `any(weights) > 80` is how the model says that any one of them is.
            loop = ast.comprehension(ast.Name("each"), items, [], 0)
            return _pushed(
                ast.Call(how, [ast.GeneratorExp(ast.Compare(ast.Name("each"), [test], [right]), [loop])], []),
                negated,
            )
        case ast.Compare(left, [test], [right]):
            return ast.Compare(left, [_OPPOSITES[type(test)]() if negated else test], [right])
        case ast.Compare(left, tests, rights):
            pairs = zip([left, *copy.deepcopy(rights)], tests, rights, strict=False)
            return _pushed(ast.BoolOp(ast.And(), [ast.Compare(a, [t], [b]) for a, t, b in pairs]), negated)
        case ast.Call(
            ast.Name("any" | "all" as name), [ast.GeneratorExp(test, loops) | ast.ListComp(test, loops)]
        ):
            name = "any" if (name == "any") != negated else "all"
            return ast.Call(ast.Name(name), [ast.GeneratorExp(_pushed(test, negated), loops)], [])
    return ast.UnaryOp(ast.Not(), node) if negated else node


def tests(condition: ast.expr) -> Iterator[ast.expr]:
    """The single tests that a condition joins."""
    match condition:
        case ast.BoolOp(_, parts):
            for part in parts:
                yield from tests(part)
        case ast.Call(ast.Name("any" | "all"), [ast.GeneratorExp(test)]):
            yield from tests(test)
        case _:
            yield condition


def in_words(condition: ast.expr, *, nested: bool = False) -> str:
    match condition:
        case ast.Constant(True):
            return "it is called at all"
        case ast.BoolOp(joint, parts):
            word = " and " if isinstance(joint, ast.And) else " or "
            words = word.join(in_words(part, nested=True) for part in parts)
            return f"({words})" if nested else words
        case ast.Compare(left, [test], [right]):
            return f"{ast.unparse(left)} {_WORDS[type(test)]} {ast.unparse(right)}"
        case ast.UnaryOp(ast.Not(), ast.Name() | ast.Attribute() as flag):
            return f"{ast.unparse(flag)} is not set"
        case ast.Name() | ast.Attribute():
            return f"{ast.unparse(condition)} is set"
    return ast.unparse(condition)
