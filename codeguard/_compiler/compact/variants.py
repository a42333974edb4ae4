"""The slips that a small model makes with numbers and lists, and what it may have meant instead."""

import ast
import copy
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from codeguard._analysis.mentions import numbers_in
from codeguard._compiler.compact.binding import HISTORY_FUNCTIONS, find
from codeguard._compiler.compact.conditions import OTHER_BOUND, tests
from codeguard._compiler.compact.doubts import is_named
from codeguard._compiler.compact.fields import Field

# A field is in cents above the first probability, and in whole units below the second. A wrong guess of cents
# leaves the sentence's number unused, which is flagged; the other would pass unseen.
_CENTS, _WHOLE = 0.5, 0.2
# Below this, the model often takes the end of a range to be left out.
_SURE_SIDE = 0.95
_PATH = re.compile(r"(?i)path|file|folder|dir")


def set_units(
    condition: ast.expr, text: str, fields: Sequence[Field], in_cents: Callable[[Field], float]
) -> None:
    """Give a sum of money the unit of its field, where the model's number differs from it only in zeros."""
    sums = {
        value for spelling, value in numbers_in(text) if re.search(rf"[$€£] ?{re.escape(spelling)}", text)
    }
    for test in _limits(condition):
        field, written = find(test.left, fields), _number(test.comparators[0])
        meant = [value for value in sums if written and _digits(value) == _digits(written)]
        if field and len(meant) == 1 and not _WHOLE <= in_cents(field) <= _CENTS:
            value = meant[0] * (100 if in_cents(field) > _CENTS else 1)
            test.comparators = [ast.parse(f"{value.normalize():f}", mode="eval").body]


def with_this_call(condition: ast.expr, tool: str) -> ast.expr:
    """With the call being checked added to each total, and each count, of the tool's earlier calls."""
    other = copy.deepcopy(condition)
    for test in _limits(other):
        added = ast.unparse(test.left).split(" + ")
        # "More than 0" and "at least 3" are right as they stand.
        counts = isinstance(test.ops[0], ast.Gt) and _number(test.comparators[0]) != 0
        for node in list(ast.walk(test.left)) if isinstance(test.ops[0], ast.Gt | ast.GtE) else ():
            match node:
                case ast.Call(ast.Name("count_calls"), [ast.Constant(name), *_]) if counts:
                    own: ast.expr = ast.Constant(1)
                case ast.Call(ast.Name("total_of"), [ast.Constant(name), ast.Constant(str(key)), *_]):
                    own = ast.Name(key)
                case _:
                    continue
            if name == tool and ast.unparse(own) not in added:
                test.left = ast.BinOp(test.left, ast.Add(), own)
    return other


def with_paths(condition: ast.expr, text: str, fields: Sequence[Field]) -> ast.expr:
    """With the paths toolbox deciding where a path leads, in place of a test of its spelling."""
    match condition:
        case ast.BoolOp(joint, parts):
            return ast.BoolOp(joint, [with_paths(part, text, fields) for part in parts])
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Attribute(path, "startswith"), [starts], [])) | ast.Compare(
            path, [ast.NotEq() | ast.NotIn()], [starts]
        ):
            form = "not path_inside({}, {})"
        case ast.Call(ast.Attribute(path, "startswith"), [starts], []) | ast.Compare(
            path, [ast.Eq() | ast.In()], [starts]
        ):
            form = "path_touches({}, {}, recursive=True)"  # To take a folder's parent away is to take it too.
        case _:
            return condition
    folders = [getattr(start, "value", "") for start in getattr(starts, "elts", [starts])]
    field = find(path, fields)
    if not (
        field
        and field.is_free_text
        and _PATH.search(str(field))
        and all(_is_folder(f, text) for f in folders)
    ):
        return condition
    return ast.parse(form.format(ast.unparse(path), folders), mode="eval").body


def _is_folder(start: object, text: str) -> bool:
    if not isinstance(start, str) or "/" not in start or ":" in start or not start[:-1].strip("/"):
        return False
    whole = rf"(?<![\w/.~]){re.escape(start.rstrip('/'))}/?(?![\w/*-]|\.\w)"
    return start[-1] not in "-_." and bool(re.search(whole, text))


def with_bounds(condition: ast.expr, text: str, goes_up: Callable[[str], float]) -> ast.expr:
    """With each limit's own value on the side where `goes_up` is sure that it belongs."""
    other, stated = copy.deepcopy(condition), {value for _, value in numbers_in(text)}
    for test in _limits(other):
        mirrored = _number(test.left) is not None
        limit = test.left if mirrored else test.comparators[0]
        value = _number(limit)
        # Code may rightly say "more than 2" for three, and "more than 0" for any.
        shifted = (
            value is not None and abs(value) not in stated and (not value or {value - 1, value + 1} & stated)
        )
        if shifted or "count_calls" in ast.unparse(test):
            continue
        up = goes_up(ast.unparse(limit) if value is None else f"{value.normalize():f}")
        if (1 - up if isinstance(test.ops[0], ast.GtE | ast.Lt) != mirrored else up) >= _SURE_SIDE:
            test.ops = [OTHER_BOUND[type(test.ops[0])]()]
    return other


def as_named(condition: ast.expr, text: str) -> ast.expr:
    """Without the values of a list that the sentence does not name, if it names the others."""
    other = copy.deepcopy(condition)
    for test in tests(other):
        if isinstance(test, ast.Compare) and isinstance(values := test.comparators[0], ast.List):
            words = {item: getattr(item, "value", None) for item in values.elts}
            if all(isinstance(word, str) for word in words.values()):
                values.elts = [item for item in words if is_named(str(words[item]), text)] or values.elts
    return other


def for_the_same(condition: ast.expr, field: Field) -> ast.expr:
    """With only those earlier calls counted that had this argument's present value."""
    other = copy.deepcopy(condition)
    for node in ast.walk(other):
        match node:
            case ast.Call(ast.Name(name), given, []) if name in HISTORY_FUNCTIONS:
                given += [ast.Name(field.name)] * (len(given) == 1 + (name == "total_of"))
    return other


def for_any(condition: ast.expr, text: str) -> ast.expr:
    """With all earlier calls counted, where it picks them by an argument that the sentence does not name."""
    other = copy.deepcopy(condition)
    for node in ast.walk(other):
        match node:
            case ast.Call(ast.Name(name), [*given, ast.Name(key) | ast.Constant(str(key))], []):
                if (
                    name in HISTORY_FUNCTIONS
                    and len(given) == 1 + (name == "total_of")
                    and not is_named(key, text)
                ):
                    node.args = given
    return other


def with_zeros(condition: ast.expr, fields: Sequence[Field]) -> ast.expr:
    """With each argument of a sum taken as 0 where the call leaves it out."""
    other = copy.deepcopy(condition)
    for node in [n for n in ast.walk(other) if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Add)]:
        for side in ("left", "right"):
            field = find(getattr(node, side), fields)
            if field and field.optional and field.path[0] == "args" and field.kind in ("number", "integer"):
                setattr(node, side, ast.BoolOp(ast.Or(), [getattr(node, side), ast.Constant(0)]))
    return other


def other_bounds(condition: ast.expr) -> Iterator[ast.expr]:
    """With the value of one limit at a time on its other side."""
    for position in range(len(_limits(condition))):
        other = copy.deepcopy(condition)
        test = _limits(other)[position]
        test.ops = [OTHER_BOUND[type(test.ops[0])]()]
        yield other


def _limits(condition: ast.expr) -> list[ast.Compare]:
    return [t for t in tests(condition) if isinstance(t, ast.Compare) and type(t.ops[0]) in OTHER_BOUND]


def _number(node: ast.expr) -> Decimal | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return Decimal(repr(value + 0))
        case ast.UnaryOp(ast.USub(), inner):
            return (size := _number(inner)) and -size
        case ast.BinOp(left, ast.Mult(), right):
            first, second = _number(left), _number(right)
            return None if first is None or second is None else first * second
    return None


def _digits(value: Decimal) -> tuple[int, ...]:
    return value.normalize().as_tuple().digits
