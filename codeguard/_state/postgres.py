"""Snapshots of a PostgreSQL database."""

import json
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from codeguard._core.errors import StoreError
from codeguard._core.postgres import connect, deadline, import_psycopg, without_passwords
from codeguard._core.values import a_type
from codeguard._state.databases import DEFINITION, DEFINITIONS, chosen, column_schema, read_rows, select
from codeguard._state.snapshots import Snapshot

_QUERY_SECONDS = 30

_OWN = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_COLUMNS = f"""
SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), a.attname, format_type(a.atttypid, a.atttypmod),
       a.attnotnull, coalesce(a.attnum = ANY (i.indkey), false), col_description(c.oid, a.attnum),
       row_security_active(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisprimary
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND {_OWN} ORDER BY 1, 2, a.attnum"""
# Rows of a type, a name and a definition. They hold what decides who may do what, and what a write sets off.
_DEFINITIONS = f"""
WITH spaces AS (SELECT n.* FROM pg_namespace n WHERE {_OWN}),
own AS (SELECT c.*, nspname || '.' || relname AS name FROM pg_class c JOIN spaces n ON n.oid = relnamespace),
columns AS (
    SELECT attrelid, attnum, attname, attacl, concat_ws(' ', attname, format_type(atttypid, atttypmod),
        'COLLATE ' || nullif(nullif(attcollation, 0), 100)::regcollation,
        CASE WHEN attnotnull THEN 'NOT NULL' END,
        'DEFAULT ' || pg_get_expr(adbin, adrelid), 'IDENTITY ' || nullif(attidentity::text, ''),
        'GENERATED ' || nullif(attgenerated::text, '')) AS definition
    FROM own JOIN pg_attribute ON attrelid = own.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum))
SELECT CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'view' WHEN 'i' THEN 'index' WHEN 'I' THEN 'index'
        WHEN 'S' THEN 'sequence' WHEN 'c' THEN 'type' ELSE 'table' END, name,
    concat_ws('; ', CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid)
        WHEN relkind IN ('i', 'I') THEN pg_get_indexdef(oid)
        WHEN relkind = 'S'
            THEN (SELECT (to_jsonb(s) - 'seqrelid')::text FROM pg_sequence s WHERE seqrelid = oid)
        ELSE (SELECT string_agg(definition, ', ' ORDER BY attnum) FROM columns WHERE attrelid = oid) END,
        'OWNER ' || relowner::regrole, 'WITH ' || reloptions::text, pg_get_expr(relpartbound, oid),
        (SELECT 'OF ' || string_agg(inhparent::regclass::text, ', ') FROM pg_inherits WHERE inhrelid = oid),
        CASE WHEN relpersistence = 'u' THEN 'UNLOGGED' END, CASE WHEN relrowsecurity THEN 'ROW SECURITY' END,
        CASE WHEN relforcerowsecurity THEN 'FORCE ROW SECURITY' END) FROM own
UNION ALL SELECT 'grant', name, relacl::text FROM own WHERE relacl IS NOT NULL
UNION ALL SELECT 'grant', name || '.' || attname, attacl::text
    FROM own JOIN columns ON attrelid = oid WHERE attacl IS NOT NULL
UNION ALL SELECT 'constraint', name || '.' || conname, pg_get_constraintdef(k.oid)
    FROM own JOIN pg_constraint k ON conrelid = own.oid
UNION ALL SELECT 'trigger', name || '.' || tgname, concat_ws('; ', pg_get_triggerdef(t.oid),
        CASE tgenabled WHEN 'D' THEN 'DISABLED' WHEN 'R' THEN 'REPLICA' WHEN 'A' THEN 'ALWAYS' END)
    FROM own JOIN pg_trigger t ON tgrelid = own.oid WHERE NOT tgisinternal OR tgenabled <> 'O'
UNION ALL SELECT 'rule', name || '.' || rulename, concat_ws('; ', pg_get_ruledef(r.oid), ev_enabled)
    FROM own JOIN pg_rewrite r ON ev_class = own.oid WHERE rulename <> '_RETURN'
UNION ALL SELECT 'policy', concat_ws('.', schemaname, tablename, policyname),
    concat_ws(' ', permissive, 'FOR', cmd, 'TO', roles, 'USING ' || qual, 'CHECK ' || with_check)
    FROM pg_policies
UNION ALL SELECT 'function',
    nspname || '.' || proname || '(' || pg_get_function_identity_arguments(p.oid) || ')',
    concat_ws('; ', CASE WHEN prokind <> 'a' THEN pg_get_functiondef(p.oid) END, proowner::regrole, proacl)
    FROM pg_proc p JOIN spaces n ON n.oid = pronamespace
UNION ALL SELECT 'type', nspname || '.' || typname,
    concat_ws('; ', format_type(nullif(typbasetype, 0), typtypmod),
        CASE WHEN typnotnull THEN 'NOT NULL' END, 'DEFAULT ' || typdefault, typowner::regrole, typacl,
        (SELECT string_agg(enumlabel, ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
        (SELECT string_agg(pg_get_constraintdef(oid), ', ' ORDER BY conname) FROM pg_constraint
         WHERE contypid = t.oid))
    FROM pg_type t JOIN spaces n ON n.oid = typnamespace WHERE typtype IN ('d', 'e')
UNION ALL SELECT 'schema', nspname, concat_ws('; ', nspowner::regrole, nspacl) FROM spaces
UNION ALL SELECT 'database', 'current', concat_ws('; ', datdba::regrole, datacl, datconnlimit)
    FROM pg_database WHERE datname = current_database()
UNION ALL SELECT 'default grant',
    concat_ws(' ', defaclrole::regrole, defaclnamespace::regnamespace, defaclobjtype),
    defaclacl::text FROM pg_default_acl
UNION ALL SELECT 'role', rolname, (to_jsonb(r) - 'oid')::text FROM pg_roles r WHERE rolname !~ '^pg_'
UNION ALL SELECT 'membership', member::regrole || ' in ' || roleid::regrole || ' by ' || grantor::regrole,
    (to_jsonb(m) - '{{oid,member,roleid,grantor}}'::text[])::text FROM pg_auth_members m
UNION ALL SELECT 'setting', coalesce(nullif(setrole, 0)::regrole::text, 'all roles'), setconfig::text
    FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase WHERE datname = current_database()
UNION ALL SELECT 'extension', extname, extversion FROM pg_extension
UNION ALL SELECT 'event trigger', evtname, concat_ws(' ', evtevent, evttags, evtfoid::regproc, evtenabled)
    FROM pg_event_trigger
UNION ALL SELECT 'publication', concat_ws('.', pubname, schemaname, tablename), '' FROM pg_publication_tables
ORDER BY 1, 2"""
_PASSWORDS = """
SELECT 'password', rolname, encode(sha256(convert_to(rolpassword, 'UTF8')), 'hex') FROM pg_authid
WHERE rolpassword IS NOT NULL ORDER BY 2"""


def read_postgres(source: Any, tables: Sequence[str] | None = None) -> Snapshot:
    psycopg = import_psycopg()
    try:
        if isinstance(source, str):
            with connect(source) as connection:
                return _read(connection, tables)
        if not isinstance(source, psycopg.Connection):
            raise StoreError(f"a snapshot needs a psycopg.Connection or a URL, not {a_type(source)}")
        return _read(source, tables)
    except psycopg.Error as error:
        raise StoreError(f"PostgreSQL cannot be read: {without_passwords(error)}") from None


def _read(connection: Any, tables: Sequence[str] | None) -> Snapshot:
    from psycopg.pq import TransactionStatus
    from psycopg.rows import tuple_row

    fetched, idle = [], connection.info.transaction_status == TransactionStatus.IDLE
    with (
        deadline(connection, _QUERY_SECONDS) as renew,
        connection.transaction(),
        connection.cursor(row_factory=tuple_row) as cursor,
    ):

        def query(sql: str) -> Any:
            renew()
            return cursor.execute(sql).fetchall()

        _load_exactly(cursor)
        if idle:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        catalogue: dict[str, list[Any]] = {}
        for column in query(_COLUMNS):
            catalogue.setdefault(column[1] if column[2] else f"{column[0]}.{column[1]}", []).append(column)
        for name in chosen(list(catalogue), tables):
            space, table, *_, filtered = catalogue[name][0]
            if filtered:
                raise StoreError(
                    f"row-level security hides rows of {name!r} from this role, so changes would go unseen. "
                    "Use a role that bypasses it, or leave the table out with `tables`."
                )
            schemas = {c[3]: column_schema(c[4], c[5], c[7]) for c in catalogue[name]}
            rows = query(select(schemas, space, table))
            fetched.append((name, rows, schemas, [c[3] for c in catalogue[name] if c[6]]))
        if tables is None or DEFINITIONS in tables:
            rows = query(_DEFINITIONS)
            if query("SELECT has_table_privilege('pg_authid', 'SELECT')")[0][0]:
                rows += query(_PASSWORDS)
            fetched.append((DEFINITIONS, rows, DEFINITION, ["type", "name"]))
    found = Snapshot()
    for name, rows, schemas, key in fetched:
        found.add(name, read_rows(schemas, rows), schemas, key)
    return found


def _load_exactly(cursor: Any) -> None:
    """What Python's types cannot hold stays text: infinity, a year BC, 24:00, an interval of months."""
    psycopg = import_psycopg()
    psycopg.types.json.set_json_loads(partial(json.loads, parse_float=Decimal), cursor)

    def or_text(usual: Any) -> Any:
        class Loader(psycopg.adapt.Loader):  # type: ignore[misc,name-defined]
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self.usual = usual(oid, context)

            def load(self, data: Any) -> Any:
                text = bytes(data).decode()
                try:
                    return text if "mon" in text or "year" in text else self.usual.load(data)
                except (psycopg.DataError, NotImplementedError):
                    return text

        return Loader

    for name in ("date", "time", "timetz", "timestamp", "timestamptz", "interval"):
        usual = psycopg.adapters.get_loader(psycopg.adapters.types[name].oid, psycopg.pq.Format.TEXT)
        cursor.adapters.register_loader(name, or_text(usual))
