"""Snapshots of a SQLite database, and what those of any database share."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from codeguard._core.errors import MalformedError, StoreError
from codeguard._core.rules import Schema
from codeguard._state.snapshots import Snapshot, plain

# Definitions are state too: a dropped index or a planted trigger changes no row.
DEFINITIONS = "db_schema"
DEFINITION: dict[str, Schema] = {name: {"type": "string"} for name in ("type", "name", "definition")}

_TYPES = (
    (r"\[\]$", "array"),
    (r"^bool", "boolean"),
    (r"^(tiny|small|medium|big|unsigned big )?int(eger|\d)?\b", "integer"),
    (r"^(real|float|double|numeric|decimal)", "number"),
    (r"char|text|clob|^date|^time|uuid", "string"),
)

_SQLITE_DEFINITIONS = (
    "SELECT type, name, sql FROM {}.sqlite_master WHERE substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
)
_SQLITE_COLUMNS = 'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?, ?) WHERE hidden <> 1'


def read_sqlite(source: Path | sqlite3.Connection, tables: Sequence[str] | None = None) -> Snapshot:
    try:
        if isinstance(source, sqlite3.Connection):
            return _sqlite_tables(source, tables)
        with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.text_factory = lambda data: data.decode(errors="backslashreplace")
            return _sqlite_tables(connection, tables)
    except sqlite3.Error as error:
        place = f"{source}: " if isinstance(source, Path) else ""
        raise StoreError(f"{place}cannot be read as a SQLite database: {error}") from error


def _sqlite_tables(connection: sqlite3.Connection, tables: Sequence[str] | None) -> Snapshot:
    found, cursor = Snapshot(), connection.cursor()
    cursor.row_factory = None
    # One view of all tables, which neither commits nor ends a transaction that the caller has open.
    cursor.execute("SAVEPOINT codeguard_snapshot")
    try:
        definitions, places = [], {}
        spaces = cursor.execute("SELECT name FROM pragma_database_list WHERE name <> 'temp'").fetchall()
        for (space,) in spaces:
            for kind, table, sql in cursor.execute(_SQLITE_DEFINITIONS.format(_quoted(space))).fetchall():
                name = table if space == "main" else f"{space}.{table}"
                definitions.append((kind, name, sql))
                if kind == "table":
                    places[name] = table, space
        for name in chosen(list(places), tables):
            table, space = places[name]
            columns = cursor.execute(_SQLITE_COLUMNS, places[name]).fetchall()
            # SQLite keeps booleans as 0 and 1.
            schemas = {
                column: column_schema(re.sub("^bool.*", "int", kind.lower()), required or key)
                for column, kind, required, key in columns
            }
            rows = cursor.execute(select(schemas, space, table))
            found.add(name, read_rows(schemas, rows), schemas, [column[0] for column in columns if column[3]])
        found.add(DEFINITIONS, read_rows(DEFINITION, definitions), DEFINITION, ("type", "name"))
    finally:
        cursor.execute("RELEASE codeguard_snapshot")
    return found


def chosen(names: list[str], wanted: Sequence[str] | None) -> list[str]:
    """With a misspelt name all are read, so that the caller's error can suggest the right one."""
    if wanted is None or set(wanted) - {*names, DEFINITIONS}:
        return names
    return [name for name in names if name in wanted]


def select(columns: Iterable[str], space: str, table: str) -> str:
    return f"SELECT {', '.join(map(_quoted, columns))} FROM {_quoted(space)}.{_quoted(table)}"


def column_schema(declared: str, required: bool, comment: str | None = None) -> Schema:
    kind = next((kind for pattern, kind in _TYPES if re.search(pattern, declared)), None)
    schema = {"type": kind if required else [kind, "null"]} if kind else {}
    return {**schema, "description": comment} if comment else schema


def read_rows(columns: Iterable[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    names = list(columns)
    return [dict(zip(names, map(_cell, row), strict=True)) for row in rows]


def _cell(value: Any) -> Any:
    try:
        return plain(value, "a cell")
    except MalformedError:  # Ranges, addresses and the like, which a driver prints faithfully.
        return str(value)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
