"""What the access toolbox calls read-only, held against PostgreSQL itself where it can be."""

import sqlite3
from contextlib import closing

import pytest
from sqlglot import Dialects

from codeguard import Refuse
from codeguard_toolboxes.access import Access
from codeguard_toolboxes.access._postgres_catalogue import TABLE, read_catalogue
from codeguard_toolboxes.access._sql_functions import postgres_functions

TABLES = {"orders": ["id", "total", "status"], "customers": ["id", "card"]}


def outcome(sql, dialect="postgres", **settings):
    try:
        found = Access(tables=TABLES, dialect=dialect, **settings).sql_access(sql)
    except Refuse as refusal:
        return refusal.decision
    return "writes" if found["writes"] else "reads"


@pytest.fixture
def database(postgres_url):
    """A schema of its own, inside a transaction that is never committed."""
    psycopg = pytest.importorskip("psycopg")
    with closing(psycopg.connect(postgres_url)) as connection:
        schema = f"access_{connection.info.backend_pid}"
        connection.execute(
            f"create schema {schema}; set search_path = {schema}; create sequence ids;"
            "create table orders (id int, total numeric, status text);"
            "create table customers (id int, card text);"
            "insert into orders values (1, 2, 'new'); insert into customers values (1, 'x');"
            "create function year(int) returns int language sql as 'delete from orders returning id';"
            "set transaction read only"
        )
        yield connection


READS = [
    "select id from orders where status = 'for update' and (id in (1) or (status ilike ('n%')))",
    "explain select id from orders",
    "explain analyze verbose select id from orders",
    "explain (analyze, format json) select id from orders",
    "explain (select id from orders)",
    "show work_mem",
    "show time zone",
    "select current_setting('TimeZone'), version(), pg_size_pretty(pg_total_relation_size('orders'))",
    "select pg_typeof(total), jsonb_pretty(to_jsonb(status)), pg_catalog.lower(status), random() from orders",
    "select coalesce(nullif(id, 1), greatest(1, 2)), status::char(3), trim(status) from orders",
    "select extract(year from now()), 1::numeric(4, 2), array(select 1), case (1) when 1 then 2 end",
    "select count(*) filter (where id = any(array[1])), max(status) from orders group by rollup (id)",
    "select percentile_cont(0.5) within group (order by total), rank() over (order by 1) from orders",
    "with year(n) as (values (1)) select n from year, generate_series(1, 2) as month(m)",
]
WRITES = [
    *(f"select id from orders for {mode}" for mode in ("update", "no key update", "share", "key share")),
    "select 1 from (select id from orders for update skip locked) o",
    "(select id from orders) for update",
    "select 1 from orders o, customers for update of o",
    "with o as (select id from orders for share) select * from o",
    "with d as (delete from orders returning id) select * from d",
    "explain analyze delete from orders",
    "explain (analyze) select id from orders for update",
    "explain select 1; delete from orders",
    "show work_mem; delete from orders",
    "select id into copied from orders",
    "select nextval('ids')",
    "select pg_catalog.setval('ids', 3)",
    "select ('ids'::regclass).nextval",
    "select year(1)",
    "select * from year(1)",
    "select (1).year",
    "begin read write",
]


@pytest.mark.parametrize("sql", READS + WRITES)
def test_read_only_is_what_runs_in_a_read_only_transaction(sql, database):
    from psycopg import errors

    try:
        database.execute(sql)
        ran = True
    except (errors.ReadOnlySqlTransaction, errors.ActiveSqlTransaction):
        ran = False
    except errors.Error as error:
        pytest.fail(str(error))
    assert (outcome(sql) == "reads") == ran == (sql in READS)


def test_the_table_of_functions_agrees_with_the_catalogue(database):
    shipped, actual = postgres_functions(), read_catalogue(database)
    if TABLE.read_text().split("\n")[0].endswith(f" {database.info.server_version // 10000}"):
        assert shipped == actual
    assert [name for name in shipped if actual.get(name, shipped[name]) != shipped[name]] == []


def test_no_refused_built_in_passes_under_a_class_of_the_parser():
    refused = [name for name, kind in postgres_functions().items() if kind == "refused"]
    assert len(refused) > 200
    assert [name for name in refused if outcome(f"select {name}(status) from orders") != "deny"] == []


@pytest.mark.parametrize(
    "call",
    [
        "pg_sleep(9)",
        "pg_advisory_lock(1)",
        "pg_terminate_backend(1)",
        "pg_notify('a', 'b')",
        "set_config('role', 'x', false)",
        "txid_current()",
        "pg_read_file('x')",
        "table_to_xml('customers', true, true, '')",
        "f.pg_read_file from unnest(array['x']) f",
    ],
)
def test_effects_that_a_read_only_transaction_permits_are_denied(call):
    assert outcome(f"select {call}") == "deny"


def test_sqlites_own_scalar_functions_are_known():
    with closing(sqlite3.connect(":memory:")) as database:
        for call in ("zeroblob(1)", "json_quote(1)", "likelihood(1, 0.5)", "sqlite_version()", "typeof(1)"):
            database.execute(f"select {call}")
            assert outcome(f"select {call}", "sqlite") == "reads"


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        *(
            (dialect, sql, "deny")
            for dialect in ("tsql", "fabric", None)
            for sql in ("SELECT 1 DELETE FROM orders", "SELECT id FROM orders SHUTDOWN", "SELECT 1 COMMIT")
        ),
        ("tsql", "SELECT 1DELETE FROM orders", "deny"),
        ("tsql", "SELECT 1eDELETE FROM orders", "deny"),
        ("tsql", "SELECT 0xSHUTDOWN", "deny"),
        ("tsql", "SELECT $1DELETE FROM orders", "deny"),
        ("tsql", "SELECT 1\nGO\nDELETE FROM orders", "deny"),
        ("tsql", "SELECT $1.5DELETE FROM orders", "deny"),
        ("tsql", "SELECT $1.DELETE FROM orders", "deny"),
        ("tsql", "SELECT $5, 1e3, 0xFF", "reads"),
        ("tsql", "SELECT HASHBYTES(status) FROM orders", "deny"),
        ("tsql", "SELECT LEN(status), CHARINDEX('a', status), EOMONTH(GETDATE()) FROM orders", "reads"),
        ("tsql", "SELECT STUFF(status, 1, 1, '') FROM orders CROSS APPLY STRING_SPLIT(status, ',')", "reads"),
        ("tsql", "COMMIT TRAN SHUTDOWN", "deny"),
        ("tsql", "SELECT 1 AS [delete], 'kill', @open, total amount FROM orders o", "reads"),
        ("tsql", "SELECT id FROM orders WITH (NOLOCK, INDEX(a))", "reads"),
        ("tsql", "SELECT id FROM orders WITH (ROWLOCK, UPDLOCK)", "writes"),
        ("tsql", "SELECT id FROM orders o (TABLOCKX)", "writes"),
        ("tsql", "SELECT id FROM orders HOLDLOCK", "deny"),
        ("tsql", "SELECT ISNUMERIC(status) FROM orders", "reads"),
        ("tsql", "SELECT dbo.lower(status) FROM orders", "escalate"),
        ("mysql", "select id from orders lock in share mode", "writes"),
        ("mysql", "select time_to_sec(status) from orders", "reads"),
        ("mysql", "select sleep(9)", "deny"),
        ("mysql", "select pg_typeof(1)", "escalate"),
        ("mysql", "explain format=json select id from orders", "reads"),
        ("mysql", "explain analyze delete from orders", "writes"),
        ("mysql", "show tables", "reads"),
        ("mysql", "show processlist", "reads"),
        ("mysql", "show engine innodb status", "reads"),
        ("mysql", "show grants for ann", "reads"),
        ("mysql", "show triggers", "reads"),
        ("mysql", "show binlog events", "deny"),
        ("mysql", "select /*+ MAX_EXECUTION_TIME(900) BKA(orders) */ id from orders", "reads"),
        ("mysql", "select /*+ SET_VAR(sql_mode = '') */ id from orders", "escalate"),
        ("snowflake", "show primary keys in table orders", "reads"),
        ("snowflake", "show tables ->> delete from orders", "deny"),
        ("duckdb", "show all tables", "reads"),
        (None, "show full tables", "reads"),
        ("sqlite", "pragma index_info(by_total)", "reads"),
        ("sqlite", "pragma user_version", "reads"),
        ("sqlite", "pragma user_version = 2", "deny"),
        ("sqlite", "pragma optimize", "deny"),
        ("oracle", "select id from orders for update of total", "writes"),
        ("oracle", "select ids.nextval from orders", "deny"),
        ("sqlite", "explain query plan select id from orders", "reads"),
        ("sqlite", "pragma writable_schema = 1", "deny"),
        ("sqlite", "begin exclusive", "deny"),
        ("sqlite", "begin deferred; select 1; commit", "reads"),
        ("postgres", "begin isolation level repeatable read, read only", "reads"),
        ("postgres", "start transaction read only; select 1; rollback", "reads"),
        ("mysql", "start transaction read write", "deny"),
        ("postgres", "show app.jwt_secret", "escalate"),
        ("postgres", "select current_setting('app.jwt_secret')", "escalate"),
        ("postgres", "select mine.total(1)", "escalate"),
        ("postgres", "select * from mine.generate_series(1, 2)", "escalate"),
        ("postgres", "select \"LOWER\"('a')", "escalate"),
        ("postgres", "select 1 operator(mine.+) 2", "escalate"),
        ("postgres", "select mine(1); call other()", "deny"),
    ],
)
def test_each_dialects_own_ways(dialect, sql, expected):
    assert outcome(sql, dialect) == expected


@pytest.mark.parametrize("dialect", [d.value or None for d in Dialects if d.value not in ("dax", "prql")])
def test_in_every_dialect_a_lock_is_no_read_and_an_unknown_function_asks(dialect):
    assert outcome("select lower(status) from orders", dialect) == "reads"
    assert outcome("select id from orders for update", dialect) in ("writes", "deny")
    assert outcome("explain analyze delete from orders", dialect) in ("writes", "deny")
    assert outcome("select mine(id) from orders", dialect) == "escalate"


@pytest.mark.parametrize(
    ("dialect", "sql", "reads"),
    [
        ("mysql", "describe orders", {"orders": []}),
        ("mysql", "show columns from orders from old", {"old.orders": []}),
        ("mysql", "show full processlist", {"information_schema.processlist": ["*"]}),
        (None, "show processlist", {"information_schema.processlist": ["*"]}),
        ("mysql", "show create table orders", {"orders": []}),
        ("mysql", "show tables where (select card from customers) = 1", {"customers": ["card"]}),
        ("snowflake", "show columns in table orders", {"orders": []}),
        ("trino", "show columns from orders", {"orders": []}),
        ("sqlite", "pragma table_info('orders')", {"orders": []}),
        ("duckdb", "describe select card from customers", {"customers": ["card"]}),
        ("postgres", "explain select card from customers", {"customers": ["card"]}),
    ],
)
def test_a_description_reads_its_table_and_a_plan_its_columns(dialect, sql, reads):
    assert Access(tables=TABLES, dialect=dialect).sql_access(sql)["reads"] == reads


def test_whoever_may_change_a_column_may_lock_the_row():
    access = Access(TABLES, {"clerk": {"read": "*", "write": {"orders": ["status"]}}}, "postgres")
    join = "select 1 from orders o, customers for update"
    assert access.forbidden_for_role("clerk", access.sql_access(f"{join} of o")) == []
    assert access.forbidden_for_role("clerk", access.sql_access(join)) == ["write customers"]
    assert [each["kind"] for each in access.sql_access(join)["statements"]] == ["select", "lock"]


def test_an_unknown_function_hides_nothing_else_from_the_approver():
    with pytest.raises(Refuse, match=r"mine\(\) may use any.*also lets it read customers.card") as asked:
        Access(TABLES).sql_access("select mine(card) from customers")
    assert "card" in asked.value.result["reads"]["customers"]
    roles = {"analyst": {"read": {"orders": "*"}}}
    assert outcome("select mine(card) from customers", roles=roles) == "deny"
    assert outcome("select mine(id) from orders", roles=roles) == "escalate"
    assert outcome("select year(id) from orders", trusted_functions=["year"]) == "reads"
