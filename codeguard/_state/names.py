"""The tables and tools that a rule about state names. A misspelt one would read as one that saw no change."""

import ast
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.rules import Rule
from codeguard._files.text import did_you_mean

# For each function of the state toolbox, the name of its second parameter.
_NAMING = {
    **dict.fromkeys(("rows_added", "rows_removed", "changes_to", "net_change"), "table"),
    "receipts_of": "tool",
}


@lru_cache(maxsize=512)
def named_in(code: str, kind: str) -> frozenset[str]:
    """The names of a kind, "table" or "tool", that the code asks the toolbox for or tests for equality."""
    found: list[ast.expr] = []
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Call(func=ast.Name(id=function)) if _NAMING.get(function) == kind:
                found += [*node.args[1:2], *(each.value for each in node.keywords if each.arg == kind)]
            case ast.Compare(left=ast.Subscript(slice=ast.Constant(value=key)), ops=[ast.Eq()]) if (
                key == kind
            ):
                # A row may have a column of this name, so only an entry of the diff or a receipt counts.
                found += node.comparators if _walks_the_record(code, node.left) else []
    return frozenset(n.value for n in found if isinstance(n, ast.Constant) and isinstance(n.value, str))


def _walks_the_record(code: str, field: Any) -> bool:
    loops = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.For | ast.comprehension)]
    sources = {
        ast.unparse(loop.iter) for loop in loops if ast.unparse(loop.target) == ast.unparse(field.value)
    }
    return bool(sources) and sources <= {"state['diff']", "state['receipts']"}


def require_tables(rules: Iterable[Rule], state: Mapping[str, Any]) -> None:
    """Raises MalformedError if a rule names a table that neither snapshot has."""
    tables = {**state["before"], **state["after"]}
    for rule in rules:
        if rule.moment == "after" and not rule.shadow:
            for name in sorted(named_in(rule.code, "table") - tables.keys()):
                raise MalformedError(
                    f'"{rule.text}" reads the table {name!r}, which the state lacks. If it is merely empty, '
                    f"give it as []. {did_you_mean(name, tables)}".strip()
                )
