"""Which table a column's name refers to. Where that is in doubt, every table that it could be."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from sqlglot import Dialect, exp

from codeguard_toolboxes.access._findings import ALL, Findings

# In PostgreSQL, `person.to_json` is `to_json(person)`.
_ROW_FUNCTIONS = frozenset(
    {"array_agg", "concat", "json_agg", "jsonb_agg", "quote_literal", "quote_nullable", "record_out"}
    | {"record_send", "json_build_array", "jsonb_build_array", "row_to_json", "to_json", "to_jsonb"}
)


@dataclass(frozen=True)
class Source:
    """One item of a FROM clause. A subquery has no `table`: its own columns were counted when it was read."""

    alias: str
    table: str | None
    columns: frozenset[str] = frozenset()
    complete: bool = False


@dataclass
class Scope:
    """What one SELECT can see. `ctes` holds the columns of each WITH query by its name."""

    outer: "Scope | None" = None
    ctes: dict[str, Source] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    outputs: frozenset[str] = frozenset()

    def inner(self) -> "Scope":
        return Scope(self, dict(self.ctes))

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


def spelling(identifier: Any, found: Findings) -> str:
    """A name as the database compares it: in PostgreSQL, "Secret" does not hide secret."""
    if not isinstance(identifier, exp.Identifier):
        return ""
    return str(Dialect.get_or_raise(found.dialect).normalize_identifier(identifier.copy()).name)


def read_whole(sources: list[Source], found: Findings, but: frozenset[str] = frozenset()) -> None:
    for source in sources:
        if source.table:
            found.read(source.table, *(source.columns - but if source.complete else [ALL]))


def read_column(node: Any, scope: Scope, found: Findings) -> None:
    """Count an `exp.Column`: `name`, `table.name`, `table.*`, or a field inside a column."""
    parts = node.parts
    for qualifier, column in pairwise(parts):
        if _read_qualified(qualifier, column, scope, found):
            return
    _read_bare(parts[0], scope, found)


def _has(source: Source, column: Any, found: Findings) -> bool:
    return (column.name.lower() if source.table else spelling(column, found)) in source.columns


def _read_qualified(qualifier: Any, column: Any, scope: Scope, found: Findings) -> bool:
    alias, name = spelling(qualifier, found), column.name.lower()
    matched = False
    for level in scope.outwards():
        found.spend(len(level.sources))
        named = [source for source in level.sources if source.alias.lower() == alias.lower()]
        for source in named:
            if source.table:
                whole = name in _ROW_FUNCTIONS and name not in source.columns
                found.read(source.table, ALL if whole else name)
        matched = matched or any(source.alias == alias for source in named)
        # SQLite looks further out if the nearest table of that name lacks the column.
        if any(source.alias == alias and (name == ALL or _has(source, column, found)) for source in named):
            break
    return matched


def _read_bare(column: Any, scope: Scope, found: Findings) -> None:
    name = column.name.lower()
    seen: list[Source] = []
    for level in scope.outwards():
        found.spend(len(level.sources))
        owners = [source for source in level.sources if _has(source, column, found)]
        for source in level.sources:
            if source.table and (source in owners or not source.complete):
                found.read(source.table, name)
        if owners:
            return
        seen += level.sources
    if rows := [source for source in seen if source.alias.lower() == name]:
        read_whole(rows, found)
    elif all(source.complete for source in seen):
        is_text = found.dialect == "sqlite" and column.args.get("quoted")
        if not is_text and not any(spelling(column, found) in level.outputs for level in scope.outwards()):
            # No listed table has it, so it is a hidden column such as rowid, or a new one.
            for source in seen:
                if source.table:
                    found.read(source.table, name)
