"""Snapshots of SQLite and PostgreSQL databases."""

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
_DEFINITION: dict[str, Schema] = {name: {"type": "string"} for name in ("type", "name", "definition")}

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
_OWN = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_PG_COLUMNS = f"""
SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), a.attname, format_type(a.atttypid, a.atttypmod),
       a.attnotnull, coalesce(a.attnum = ANY (i.indkey), false), col_description(c.oid, a.attnum),
       row_security_active(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisprimary
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND {_OWN} ORDER BY 1, 2, a.attnum"""
_PG_DEFINITIONS = f"""
WITH own AS (SELECT c.oid, c.relkind, c.relacl, n.nspname || '.' || c.relname AS name
             FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE {_OWN})
SELECT 'table', name, (SELECT coalesce(string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', '
       ORDER BY attnum), '') FROM pg_attribute WHERE attrelid = own.oid AND attnum > 0 AND NOT attisdropped)
       FROM own WHERE relkind IN ('r', 'p')
UNION ALL SELECT 'view', name, pg_get_viewdef(oid) FROM own WHERE relkind IN ('v', 'm')
UNION ALL SELECT 'index', name, pg_get_indexdef(oid) FROM own WHERE relkind = 'i'
UNION ALL SELECT 'grant', name, relacl::text FROM own WHERE relacl IS NOT NULL
UNION ALL SELECT 'constraint', name || '.' || conname, pg_get_constraintdef(k.oid)
       FROM own JOIN pg_constraint k ON k.conrelid = own.oid
UNION ALL SELECT 'trigger', name || '.' || tgname, pg_get_triggerdef(t.oid)
       FROM own JOIN pg_trigger t ON t.tgrelid = own.oid AND NOT t.tgisinternal
ORDER BY 1, 2"""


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
        for (space,) in cursor.execute(
            "SELECT name FROM pragma_database_list WHERE name <> 'temp'"
        ).fetchall():
            for kind, table, sql in cursor.execute(_SQLITE_DEFINITIONS.format(_quoted(space))).fetchall():
                name = table if space == "main" else f"{space}.{table}"
                definitions.append((kind, name, sql))
                if kind == "table":
                    places[name] = table, space
        for name in _chosen(list(places), tables):
            table, space = places[name]
            columns = cursor.execute(
                'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?, ?) WHERE hidden <> 1',
                places[name],
            ).fetchall()
            # SQLite keeps booleans as 0 and 1.
            schemas = {
                column: _column(re.sub("^bool.*", "int", kind.lower()), required or key)
                for column, kind, required, key in columns
            }
            rows = cursor.execute(
                f"SELECT {', '.join(map(_quoted, schemas))} FROM {_quoted(space)}.{_quoted(table)}"
            )
            found._add(name, _rows(schemas, rows), schemas, [column[0] for column in columns if column[3]])
        found._add(DEFINITIONS, _rows(_DEFINITION, definitions), _DEFINITION, ("type", "name"))
    finally:
        cursor.execute("RELEASE codeguard_snapshot")
    return found


def import_psycopg() -> Any:
    try:
        import psycopg
    except ImportError as error:
        raise StoreError('PostgreSQL needs psycopg: pip install "codeguard-policy[postgres]"') from error
    return psycopg


def read_postgres(source: Any, tables: Sequence[str] | None = None) -> Snapshot:
    psycopg = import_psycopg()
    try:
        if isinstance(source, str):
            with psycopg.connect(re.sub(r"^(\w+)\+\w+", r"\1", source), connect_timeout=10) as connection:
                return _postgres_tables(connection, tables)
        if not isinstance(source, psycopg.Connection):
            raise StoreError(f"a snapshot needs a psycopg.Connection or a URL, not a {type(source).__name__}")
        return _postgres_tables(source, tables)
    except psycopg.Error as error:
        raise StoreError(f"PostgreSQL cannot be read: {without_passwords(error)}") from None


def without_passwords(error: Exception) -> str:
    return re.sub(r"(://[^:/\s]*:)\S*@", r"\1***@", " ".join(str(error).split()))


def _postgres_tables(connection: Any, tables: Sequence[str] | None) -> Snapshot:
    from psycopg.pq import TransactionStatus
    from psycopg.rows import tuple_row

    found = Snapshot()
    idle = connection.info.transaction_status == TransactionStatus.IDLE
    with connection.transaction(), connection.cursor(row_factory=tuple_row) as cursor:
        if idle:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        catalogue: dict[str, list[Any]] = {}
        for column in cursor.execute(_PG_COLUMNS).fetchall():
            catalogue.setdefault(column[1] if column[2] else f"{column[0]}.{column[1]}", []).append(column)
        for name in _chosen(list(catalogue), tables):
            space, table, *_, filtered = catalogue[name][0]
            if filtered:
                raise StoreError(
                    f"row-level security hides rows of {name!r} from this role, so changes would go unseen. "
                    "Use a role that bypasses it, or leave the table out with `tables`."
                )
            schemas = {c[3]: _column(c[4], c[5], c[7]) for c in catalogue[name]}
            cursor.execute(
                f"SELECT {', '.join(map(_quoted, schemas))} FROM {_quoted(space)}.{_quoted(table)}"
            )
            found._add(name, _rows(schemas, cursor), schemas, [c[3] for c in catalogue[name] if c[6]])
        if tables is None or DEFINITIONS in tables:
            rows = _rows(_DEFINITION, cursor.execute(_PG_DEFINITIONS))
            found._add(DEFINITIONS, rows, _DEFINITION, ("type", "name"))
    return found


def _chosen(names: list[str], wanted: Sequence[str] | None) -> list[str]:
    """With a misspelt name all are read, so that the caller's error can suggest the right one."""
    return (
        names if wanted is None or set(wanted) - {*names, DEFINITIONS} else [n for n in names if n in wanted]
    )


def _column(declared: str, required: bool, comment: str | None = None) -> Schema:
    kind = next((kind for pattern, kind in _TYPES if re.search(pattern, declared)), None)
    schema = {"type": kind if required else [kind, "null"]} if kind else {}
    return {**schema, "description": comment} if comment else schema


def _rows(columns: Iterable[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    names = list(columns)
    return [dict(zip(names, map(_cell, row), strict=True)) for row in rows]


def _cell(value: Any) -> Any:
    try:
        return plain(value, "a cell")
    except MalformedError:  # Ranges, addresses and the like, which a driver prints faithfully.
        return str(value)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
