"""The one reading of a rule's code that needs no schema: what it names, and what it passes to whom."""

import ast
from dataclasses import dataclass
from functools import lru_cache

from codeguard._sandbox.language import ANSWERS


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

    def compared_with(self, key: str, sources: frozenset[str]) -> list[str | None]:
        """The texts in each `item[key] == text`, where `item` loops over nothing but `sources`."""
        loops = [node for node in self.nodes if isinstance(node, ast.For | ast.comprehension)]
        found: list[str | None] = []
        for node in self.nodes:
            match node:
                case ast.Compare(ast.Subscript(item, ast.Constant(name)), [ast.Eq()], [other]) if name == key:
                    over = {ast.unparse(n.iter) for n in loops if ast.unparse(n.target) == ast.unparse(item)}
                    found += _texts(other) if over and over <= sources else []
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
