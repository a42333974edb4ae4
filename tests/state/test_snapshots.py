import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from state.seen import seen_by_a_rule

from codeguard import MalformedError, StoreError, snapshot


def changes(before, after):
    return [(c["table"], c["kind"], c["key"], c["fields"]) for c in seen_by_a_rule(before, after)["diff"]]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([{"id": 1, "n": 1}], [{"id": 1, "n": 2}], [("changed", {"id": 1}, ["n"])]),
        ([{"id": 1}], [{"id": 2}], [("removed", {"id": 1}, ["id"]), ("added", {"id": 2}, ["id"])]),
        ([{"id": 1}, {"id": 2}], [{"id": 2}, {"id": 1}], []),
        ([{"id": 1}], [{"id": 1}, {"id": 1}], [("added", {}, ["id"])]),
        ([{"n": 5}], [{"n": 5}, {"n": 5}], [("added", {}, ["n"])]),
        ([{"id": 1, "n": 1}], [{"id": 1, "n": True}], [("changed", {"id": 1}, ["n"])]),
        ([{"id": 1, "n": 0.1}], [{"id": 1, "n": Decimal("0.10")}], []),
        ([{"id": 1, "n": float("nan")}], [{"id": 1, "n": float("nan")}], []),
        ([{"id": 1}], [{"id": 1, "n": None}], [("changed", {"id": 1}, ["n"])]),
        ({"a": 1}, {"a": 2}, [("changed", {"key": "a"}, ["value"])]),
        ({}, {"a": {"n": 1}}, [("added", {"key": "a"}, ["key", "n"])]),
        (["x"], [], [("removed", {}, ["value"])]),
        (100, 90, [("changed", {}, ["value"])]),
        ([], None, [("added", {}, ["value"])]),
    ],
)
def test_the_difference_holds_exactly_what_changed(before, after, expected):
    assert changes({"t": before}, {"t": after}) == [("t", *change) for change in expected]


def test_an_empty_table_that_disappears_is_a_change():
    assert changes({"t": []}, {}) == [("t", "removed", {}, ["value"])]


def test_a_snapshot_of_a_function_is_a_deep_copy_in_plain_data():
    @dataclass
    class Order:
        id: int
        day: date

    live = {"orders": [Order(1, date(2026, 1, 2))]}
    before = snapshot(lambda: live)
    live["orders"][0].day = date(2026, 1, 3)
    assert before == {"orders": [{"id": 1, "day": "2026-01-02"}]}
    assert changes(before, live) == [("orders", "changed", {"id": 1}, ["day"])]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"a": [object()]}, r"state.a\[0\]: an object is not plain data"),
        ({"a": {1: "x", "1": "y"}}, "two keys"),
        (lambda: None, "a state is a mapping"),
    ],
)
def test_state_that_cannot_be_copied_faithfully_is_refused(state, message):
    with pytest.raises(MalformedError, match=message):
        snapshot(state)


def test_an_inferred_schema_holds_no_values_and_no_keys_of_collections():
    schema = snapshot(
        {"users": {"alice": {"pin": "9731"}}, "orders": [{"id": 1, "note": "x"}, {"id": 2}]}
    ).schema
    assert "alice" not in str(schema) and "9731" not in str(schema)
    assert schema["properties"]["orders"]["items"]["required"] == ["id"]


@pytest.fixture
def database(tmp_path):
    connection = sqlite3.connect(tmp_path / "a #1.db")
    connection.executescript(
        'CREATE TABLE "line ""items""" (o TEXT, n INT, price REAL NOT NULL, scan BLOB, PRIMARY KEY (o, n));'
        """INSERT INTO "line ""items\"\"" VALUES ('a', 1, 9.5, x'00'); CREATE TABLE log (text)"""
    )
    yield connection
    connection.close()


def test_sqlite_rows_pair_by_primary_key_and_blobs_compare(database, tmp_path):
    before = snapshot(tmp_path / "a #1.db")
    with database:
        database.execute('''UPDATE "line ""items""" SET scan = x'01' ''')
    assert changes(before, tmp_path / "a #1.db") == [
        ('line "items"', "changed", {"o": "a", "n": 1}, ["scan"])
    ]
    columns = before.schema["properties"]['line "items"']["items"]["properties"]
    assert (columns["price"], columns["n"]) == ({"type": "number"}, {"type": "integer"})


def test_a_sqlite_connection_shows_its_open_transaction_and_leaves_it_open(database):
    database.row_factory = lambda *_: "mine"
    before = snapshot(database)
    assert not database.in_transaction
    database.execute("INSERT INTO log VALUES ('x')")
    assert changes(before, database) == [("log", "added", {}, ["text"])]
    database.rollback()
    assert changes(before, database) == []


def test_a_planted_trigger_is_a_change(database):
    before = snapshot(database)
    database.execute("CREATE TRIGGER spy AFTER INSERT ON log BEGIN SELECT 1; END")
    assert changes(before, database)[0][:3] == ("db_schema", "added", {"type": "trigger", "name": "spy"})


def test_tables_narrow_a_snapshot_and_a_misspelt_one_is_refused(database):
    assert snapshot(database, tables=["log"]) == {"log": []}
    assert changes(snapshot(database, tables=["log"]), database) == []
    with pytest.raises(StoreError, match="Did you mean 'log'"):
        snapshot(database, tables=["logs"])


def test_a_missing_or_foreign_file_is_an_error_and_not_an_empty_state(tmp_path):
    with pytest.raises(StoreError, match="no such file"):
        snapshot(tmp_path / "gone.db")
    assert not (tmp_path / "gone.db").exists()
    (tmp_path / "notes.txt").write_text("not a database, " * 20)
    with pytest.raises(StoreError, match="cannot be read as a SQLite database"):
        snapshot(tmp_path / "notes.txt")


def test_a_folder_shows_content_modes_and_links_without_following_them(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.txt").write_text("one")
    (tmp_path / "b.bin").write_bytes(b"\x00\xff" + bytes(range(1, 200)))
    before = snapshot(tmp_path)
    (tmp_path / "sub/a.txt").write_text("two")
    (tmp_path / "b.bin").chmod(0o755)
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    found = {c["key"]["path"]: c for c in seen_by_a_rule(before, tmp_path)["diff"]}
    assert found.keys() == {"sub/a.txt", "b.bin", "loop", "pipe"}
    assert found["sub/a.txt"]["after"]["text"] == "two"
    assert (found["b.bin"]["fields"], found["b.bin"]["after"]["text"]) == (["mode"], None)
    assert found["loop"]["after"]["type"] == "link"


def test_a_ledger_shows_new_entries_and_balances_but_not_moved_lines(tmp_path):
    opens = "2026-01-01 open Assets:Cash\n2026-01-01 open Expenses:Food\n"
    entry = '2026-01-0{} * "Shop" "Lunch"\n  Expenses:Food {} USD\n  Assets:Cash\n'
    (ledger := tmp_path / "books.bean").write_text(opens + entry.format(3, "5.00"))
    before = snapshot(ledger)
    ledger.write_text(opens + entry.format(2, "7.25") + entry.format(3, "5.00"))
    added, cash, _ = seen_by_a_rule(before, ledger)["diff"]
    assert (added["kind"], added["after"]["postings"][1]["amount"]) == ("added", Decimal("-7.25"))
    assert cash["after"] == {"account": "Assets:Cash", "currency": "USD", "amount": Decimal("-12.25")}
    ledger.write_text(opens + "2026-01-02 nonsense\n")
    with pytest.raises(StoreError, match=r"books\.bean:3"):
        snapshot(ledger)


def test_postgres_shows_an_open_transaction_and_can_still_roll_back(own_postgres):
    import psycopg

    with psycopg.connect(own_postgres) as connection:
        connection.execute(
            "CREATE SCHEMA audit; CREATE TABLE audit.log (at date, host inet, doc jsonb);"
            "CREATE TABLE accounts (no int PRIMARY KEY, balance numeric NOT NULL);"
            "COMMENT ON COLUMN accounts.balance IS 'In dollars.'; INSERT INTO accounts VALUES (1, 10.10)"
        )
        connection.commit()
        before = snapshot(connection)
        connection.execute("UPDATE accounts SET balance = 0.10")
        connection.execute("""INSERT INTO audit.log VALUES ('2026-01-02', '127.0.0.1', '{"a": [1]}')""")
        log, account = seen_by_a_rule(before, connection)["diff"]
        assert log["after"] == {"at": "2026-01-02", "host": "127.0.0.1", "doc": {"a": [1]}}
        assert (account["key"], account["after"]["balance"]) == ({"no": 1}, Decimal("0.10"))
        assert changes(before, own_postgres) == []
        connection.rollback()
        assert changes(before, connection) == []
        connection.execute("GRANT ALL ON accounts TO PUBLIC")
        assert changes(before, connection)[0][2] == {"type": "grant", "name": "public.accounts"}
    assert "In dollars." in str(before.schema)


GUARDED = """
CREATE TYPE mood AS ENUM ('a'); CREATE DOMAIN cents AS int; CREATE SEQUENCE numbers;
CREATE ROLE snapshot_clerk;
CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY REFERENCES u, a text);
CREATE VIEW v AS SELECT * FROM t;
CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN new; END';
CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f();
ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 1)"""
REDEFINITIONS = """ALTER TABLE t DISABLE TRIGGER g
ALTER TABLE u DISABLE TRIGGER ALL
CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'
ALTER FUNCTION f SECURITY DEFINER
REVOKE ALL ON FUNCTION f FROM PUBLIC
ALTER POLICY p ON t USING (true)
ALTER TABLE t DISABLE ROW LEVEL SECURITY
ALTER TABLE t FORCE ROW LEVEL SECURITY
GRANT SELECT (a) ON t TO PUBLIC
GRANT CREATE ON SCHEMA public TO snapshot_clerk
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC
ALTER TABLE t ALTER a SET DEFAULT 'x'
ALTER TABLE t ALTER a SET NOT NULL
ALTER TABLE t OWNER TO snapshot_clerk
ALTER VIEW v SET (security_barrier)
ALTER SEQUENCE numbers CYCLE
ALTER TYPE mood ADD VALUE 'b'
ALTER DOMAIN cents ADD CHECK (VALUE > 0)
CREATE RULE quiet AS ON INSERT TO t DO INSTEAD NOTHING
ALTER ROLE snapshot_clerk SUPERUSER
ALTER ROLE snapshot_clerk PASSWORD 'hunter2'
ALTER ROLE snapshot_clerk SET search_path = other
GRANT pg_read_all_data TO snapshot_clerk"""


def test_postgres_shows_each_change_of_a_definition_or_a_right(own_postgres):
    import psycopg

    with psycopg.connect(own_postgres) as connection, connection.transaction(force_rollback=True):
        connection.execute(GUARDED)
        before = snapshot(connection)
        connection.execute("SELECT nextval('numbers'); ANALYZE t")
        assert changes(before, connection) == []
        for statement in REDEFINITIONS.splitlines():
            connection.execute(statement)
            earlier, before = before, snapshot(connection)
            assert {change[0] for change in changes(earlier, before)} == {"db_schema"}, statement


@pytest.mark.parametrize(
    ("kind", "one", "other", "read"),
    [
        ("timestamptz", "infinity", "-infinity", "infinity"),
        ("date[]", "{infinity,2026-01-02}", "{0044-03-15 BC}", ["infinity", "2026-01-02"]),
        ("tsrange", "[2026-01-01,infinity)", "[2026-01-01,)", "[2026-01-01 00:00:00, infinity)"),
        ("time", "24:00", "00:00", "24:00:00"),
        ("interval", "1 mon", "30 days", "1 mon"),
        ("interval", "90 min", "1 year", 5400),
        ("jsonb", "[0.10000000000000000001]", "[0.1]", [Decimal("0.10000000000000000001")]),
    ],
)
def test_postgres_values_that_differ_stay_different(own_postgres, kind, one, other, read):
    import psycopg

    with psycopg.connect(own_postgres) as connection:
        connection.execute(f"CREATE TABLE t (v {kind}); INSERT INTO t VALUES ('{one}')")
        before = snapshot(connection)
        connection.execute(f"UPDATE t SET v = '{other}'")
        assert before["t"] == [{"v": read}] and changes(before, connection)


def test_a_snapshot_of_a_stalled_database_ends_by_its_deadline(own_postgres, monkeypatch):
    import psycopg

    monkeypatch.setattr("codeguard._state.postgres._QUERY_SECONDS", 0.3)
    with psycopg.connect(own_postgres) as other:
        other.execute("CREATE TABLE t (a int); COMMIT; BEGIN; LOCK TABLE t")
        with pytest.raises(StoreError, match=r"deadline of 0\.3 seconds"):
            snapshot(own_postgres)


ROWS = st.lists(st.fixed_dictionaries({"id": st.integers(0, 5), "n": st.integers(0, 2)}), max_size=6)


@settings(deadline=None)
@given(ROWS, ROWS)
def test_applying_the_difference_to_before_gives_after(before, after):
    rows = list(before)
    for change in seen_by_a_rule({"t": before}, {"t": after})["diff"]:
        assert change["before"] != change["after"]
        if change["before"]:
            rows.remove(change["before"])
        rows += filter(None, [change["after"]])
    assert sorted((row["id"], row["n"]) for row in rows) == sorted((row["id"], row["n"]) for row in after)


def test_a_change_in_an_attached_database_is_seen():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("ATTACH ':memory:' AS other; CREATE TABLE t (a); CREATE TABLE other.t (b)")
        before = snapshot(db)
        db.execute("INSERT INTO other.t VALUES (1)")
        assert [(c["table"], c["after"]) for c in seen_by_a_rule(before, db)["diff"]] == [
            ("other.t", {"b": 1})
        ]


@pytest.mark.parametrize(
    "given", [{"arguments": {"to": "x"}}, {"input": {"to": "x"}}, {"args": '{"to": "x"}'}]
)
def test_a_receipts_arguments_are_not_lost_under_another_name(given):
    assert seen_by_a_rule({}, {}, [{"tool": "wire", **given}])["receipts"][0]["args"] == {"to": "x"}
