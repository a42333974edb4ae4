"""What the arguments of a call that reaches the database name: SQL, tables, conditions and columns."""

import ast
import re
from collections.abc import Iterable

from codeguard_toolboxes.access._findings import ALL, Findings, table_name
from codeguard_toolboxes.access._values import (
    ANYTHING,
    HOLE,
    NUMBER,
    WORDS,
    Heap,
    Host,
    Table,
    Values,
    is_exact,
    refusal,
)

# Numbers that take the place of holes, since a number parses both inside quotes and outside.
_MARKS = {NUMBER: "70170170100", WORDS: "70170170101"}
_NAME = r"[^\W\d]\w*"
_RELATION = r"[<>=!]|\s(?:not\s+)?(?:in|like|is|between|contains|startswith|endswith)\b"
_OPERATIONS = frozenset({"avg", "count", "distinct", "first", "last", "list", "max", "mean", "min", "sum"})


def run_sql(node: ast.AST, template: str, found: Findings) -> None:
    """Read SQL that the code runs. Its holes must be values, which name no table or column."""
    from sqlglot import exp

    from codeguard_toolboxes.access._sql import read_statement
    from codeguard_toolboxes.access._sql_parser import parse

    computed = refusal(node, "runs SQL that is put together at run time", "Pass values as parameters")
    sql = re.sub(rf"(?i)\bin\s*({HOLE})", r"in (\1)", template)
    for hole, mark in _MARKS.items():
        sql = sql.replace(hole, mark)
    if not is_exact(sql) or template.strip()[:1] in _MARKS:
        raise computed
    operands = (exp.Predicate, exp.Limit, exp.Offset, exp.Tuple, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg)
    marks = re.compile("|".join(_MARKS.values()))
    trees, placed = parse(sql, found), 0
    for literal in (literal for tree in trees for literal in tree.find_all(exp.Literal)):
        is_number = literal.name == _MARKS[NUMBER] and isinstance(literal.parent, operands)
        placed += len(marks.findall(literal.name)) if literal.is_string or is_number else 0
    if placed < len(marks.findall(sql)):
        raise computed
    first = len(found.statements)
    for tree in trees:
        read_statement(tree, found)
    for statement in found.statements[first:]:
        if marks.search(str(statement["limit"])):
            statement["limit"] = None


def load_tables(node: ast.AST, names: Values, heap: Heap) -> Values:
    texts = heap.texts(names)
    if not all(map(is_exact, texts)):
        raise refusal(node, "loads a table whose name is computed", "Write the table's name as a literal")
    tables = {table_name(text, heap.found.dialect) for text in texts}
    for table in tables:
        heap.found.read(table)
    return frozenset(map(Table, tables))


def tables_in(node: ast.AST, values: Values, heap: Heap) -> list[str]:
    """The tables that a helper was handed. One that was computed from a table has been read whole."""
    if Host.OBJECT in values or not values:
        raise refusal(node, "uses a table that this code does not load", "Load it with LoadDB first")
    named = frozenset(value for value in values if isinstance(value, str) and value != NUMBER)
    tables = values | (load_tables(node, named, heap) if named else frozenset())
    return [table.name for table in tables if isinstance(table, Table)]


def filter_columns(conditions: str, known: frozenset[str]) -> Iterable[str]:
    """The columns in FilterDB's conditions, such as `ward=3||age>={}||max(admitted)`."""
    if ANYTHING in conditions:
        yield ALL
    for condition in re.split(r"\|\||&&", conditions.lower()):
        subject = re.split(_RELATION, condition, maxsplit=1)[0]
        if not is_exact(subject):
            yield ALL
        names = [name for name in _names(subject) if name != "not"]
        # A name that is not listed may still be a column, if it is compared with something.
        compared = not known or re.search(r"[<>=]| in |m(ax|in)\(", condition)
        yield from [name for name in names if name in known] or (names[-1:] if compared else [])
        # Whatever else reads like a condition on a column, as after "and" or a comma, counts too.
        for match in re.finditer(
            rf"(?<!\w)({_NAME})(?=\s?(?:{_RELATION}))|m(?:ax|in)\(\s?({_NAME})", condition
        ):
            if (name := match[1] or match[2]) in known:
                yield name


def value_columns(argument: str, known: frozenset[str]) -> Iterable[str]:
    """The columns in GetValue's argument, such as `price` or `price, sum`."""
    column, _, rest = argument.lower().partition(",")
    names = _names(column)
    yield from names if names and is_exact(column) else [ALL]
    yield from (name for name in _names(rest) if name not in _OPERATIONS and (name in known or not known))


def _names(text: str) -> list[str]:
    """The words that are not functions' names."""
    return [match[1] for match in re.finditer(rf"(?<!\w)({_NAME})(\s?\()?", text) if not match[2]]
