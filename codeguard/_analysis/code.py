"""The one reading of a rule's code that needs no schema: what it names, and what it passes to whom."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.rules import Rule
from codeguard._files.text import did_you_mean
from codeguard._sandbox.language import ANSWERS

# The functions of the state toolbox whose second parameter names a table or a tool.
_NAMING = {"table": ("rows_added", "rows_removed", "changes_to", "net_change"), "tool": ("receipts_of",)}
# A row may have a column called "table" or "tool", so only an entry of these counts.
_RECORDS = frozenset({"state['diff']", "state['receipts']"})


@dataclass(frozen=True)
class ParsedCode:
    """Sound code, parsed once. Its nodes are shared, and must not be changed."""

    nodes: tuple[ast.AST, ...]
    # The variables and functions that it uses.
    names: frozenset[str]
    strings: frozenset[str]

    @property
    def can_object(self) -> bool:
        """Whether it names any answer at all. A stub may not."""
        return not self.names.isdisjoint(ANSWERS)

    def passed_to(self, function: str, position: int, keyword: str) -> list[str | None]:
        """The texts given for one parameter, alone or in a list. None is one that is not written out."""
        calls = {node.func: node for node in self.nodes if isinstance(node, ast.Call)}
        found: list[str | None] = []
        for node in self.nodes:
            if isinstance(node, ast.Name) and node.id == function:
                call = calls.get(node)
                given = call.args[position : position + 1] if call else []
                given += [each.value for each in call.keywords if each.arg == keyword] if call else []
                found += _texts(given[0]) if given else [None]
        return found


@lru_cache(maxsize=256)
def parsed(code: str) -> ParsedCode:
    nodes = tuple(ast.walk(ast.parse(code)))
    return ParsedCode(
        nodes,
        frozenset(node.id for node in nodes if isinstance(node, ast.Name)),
        frozenset(n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)),
    )


def _texts(node: ast.expr) -> list[str | None]:
    parts = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
    return [p.value if isinstance(p, ast.Constant) and isinstance(p.value, str) else None for p in parts]


@lru_cache(maxsize=512)
def named_in(code: str, kind: str) -> frozenset[str]:
    """The names of a kind, "table" or "tool", that a rule about state passes on or tests for equality."""
    read = parsed(code)
    found = [name for function in _NAMING[kind] for name in read.passed_to(function, 1, kind)]
    loops = [node for node in read.nodes if isinstance(node, ast.For | ast.comprehension)]
    for node in read.nodes:
        match node:
            case ast.Compare(ast.Subscript(item, ast.Constant(key)), [ast.Eq()], [other]) if key == kind:
                over = {ast.unparse(n.iter) for n in loops if ast.unparse(n.target) == ast.unparse(item)}
                found += _texts(other) if over and over <= _RECORDS else []
    return frozenset(name for name in found if name is not None)


def require_tables(rules: Iterable[Rule], state: Mapping[str, Any]) -> None:
    """Raises MalformedError for a table that neither snapshot has, which would read as one without change."""
    tables = {**state["before"], **state["after"]}
    for rule in rules:
        if rule.moment == "after" and not rule.shadow:
            for name in sorted(named_in(rule.code, "table") - tables.keys()):
                raise MalformedError(
                    f'"{rule.text}" reads the table {name!r}, which the state lacks. If it is merely empty, '
                    f"give it as []. {did_you_mean(name, tables)}".strip()
                )
