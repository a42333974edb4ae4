"""The tables and tools that a rule about state names. A misspelt one would read as one that saw no change."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from codeguard._analysis.code import parsed
from codeguard._core.errors import MalformedError
from codeguard._core.rules import Rule
from codeguard._files.text import did_you_mean

# The functions of the state toolbox whose second parameter is such a name.
_NAMING = {"table": ("rows_added", "rows_removed", "changes_to", "net_change"), "tool": ("receipts_of",)}
# A row may have a column called "table" or "tool", so only an entry of these counts.
_RECORDS = frozenset({"state['diff']", "state['receipts']"})


@lru_cache(maxsize=512)
def named_in(code: str, kind: str) -> frozenset[str]:
    """The names of a kind, "table" or "tool", that the code asks the toolbox for or tests for equality."""
    read = parsed(code)
    asked = [name for function in _NAMING[kind] for name in read.passed_to(function, 1, kind)]
    return frozenset(name for name in (*asked, *read.compared_with(kind, _RECORDS)) if name is not None)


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
