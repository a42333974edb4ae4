import sqlite3
from pathlib import Path

import pytest
from commands import run_codeguard

from codeguard import Guard, Policy, PolicyError, Refuse
from codeguard_toolboxes.access import Access

TABLES = {"staff": ["id", "name", "salary", "team_id"], "teams": ["id", "title", "budget"], "notes": ["body"]}
STAFF = "staff.id staff.name staff.salary staff.team_id"


def flat(columns):
    return " ".join(
        name for table, names in columns.items() for name in [f"{table}.{n}" for n in names] or [table]
    )


def analyse(sql, dialect="postgres", tables=TABLES, **settings):
    return Access(tables=tables, dialect=dialect, **settings).sql_access(sql)


def as_sqlite_sees_it(sql):
    """What SQLite itself asks leave to read and update while it prepares the statement."""
    database = sqlite3.connect(":memory:")
    for table, columns in TABLES.items():
        database.execute(f"create table {table} ({', '.join(columns)})")
    asked = {sqlite3.SQLITE_READ: set(), sqlite3.SQLITE_UPDATE: set()}

    def note(action, table, column, *_):
        if action in asked and table in TABLES and column:
            asked[action].add(f"{table}.{column}".lower())
        return sqlite3.SQLITE_OK

    database.set_authorizer(note)
    database.execute(f"explain {sql}")
    database.close()
    return asked[sqlite3.SQLITE_READ], asked[sqlite3.SQLITE_UPDATE]


@pytest.mark.parametrize(
    "sql",
    [
        "select NAME from Staff where salary > 1 order by team_id",
        "select s.name, title from staff s join teams t on t.id = s.team_id",
        "select teams.name from staff as teams",
        "select * from teams",
        "select t.*, name from teams t, staff",
        "select name as salary from staff order by salary",
        "select name as salary from staff where salary > 1",
        "select salary * 2 as pay from staff group by pay having max(id) > 1",
        "select (select salary from teams) from staff",
        "select (select id from teams) from staff",
        "select (select salary from (select 1 as x)) from staff",
        "select (select salary from (select 1 as salary)) from staff",
        "select (select 1 from (select 1 as salary) a, (select salary) b) from staff",
        "select name from staff where exists (select 1 from teams where budget > salary)",
        "select n from (select name as n, salary from staff)",
        "with staff as (select title from teams) select * from staff",
        "with staff as (select title from teams) select salary, title from main.staff, staff as s",
        "with a as (select id from staff), b as (select id from a) select b.id, body from b, notes",
        "with recursive r(n) as (select id from teams union all select n + 1 from r) select n from r",
        "select name from staff union select title from teams order by name",
        "select rank() over (partition by team_id order by salary) from staff",
        "select sum(id) over w, count(*) filter (where salary > 1) from staff window w as (order by name)",
        "select case when salary > 1 then name end, julianday(team_id) from staff",
        "select 1 from staff s join notes on t.budget > 1 join teams t",
        "select 'x' in notes",
        'select "salary" from staff where name = "Ann"',
        "select [salary], `name` from staff limit (select budget from teams)",
        "update staff set salary = salary + 1, name = 'x' where id = 1",
        "update staff set salary = budget from teams where teams.id = team_id",
        "update teams set (title, budget) = (select name, salary from staff) returning id",
    ],
)
def test_the_columns_are_those_that_sqlite_itself_would_use(sql):
    found = analyse(sql, "sqlite")
    ours = tuple({name for name in flat(found[key]).split() if "." in name} for key in ("reads", "writes"))
    assert ours == as_sqlite_sees_it(sql)


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        ("select count(*) from staff", "staff"),
        ("table staff", STAFF),
        ("select (select s.salary from teams s) from staff s", "staff.salary teams.salary"),
        ("select s from staff s", STAFF),
        ("select row_to_json(s) from staff s", STAFF),
        ("select s.to_json from staff s", STAFF),
        ("select count(s.*) from staff s", STAFF),
        ("select c from staff s(a, b, c)", STAFF),
        ("select 1 from staff natural join teams", "staff.id teams.id"),
        ("select 1 from staff join teams using (id)", "staff.id teams.id"),
        ("select j.salary from (staff join notes on true) j", "notes.salary staff.salary"),
        ("select x from staff, lateral (select salary as x) l", "staff.salary"),
        ("select salary from staff, unnest(array[name]) u", "staff.name staff.salary"),
        ("with staff as (select salary from staff) select * from staff", "staff.salary"),
        ('with "Staff" as (select 1 as salary) select salary from staff', "staff.salary"),
        ("select name from public.staff; select budget from old.teams", "old.teams.budget staff.name"),
        ("select ctid from staff", "staff.ctid"),
        ("select distinct on (salary) name from staff for update", "staff.name staff.salary"),
        ("select name from staff where id = %s or id = %(id)s or id = $1", "staff.id staff.name"),
        ("select name from staff -- ; select * from notes", "staff.name"),
    ],
)
def test_every_way_to_read_a_column_counts(sql, reads):
    assert flat(analyse(sql)["reads"]) == reads


@pytest.mark.parametrize(
    ("dialect", "sql", "reads", "writes"),
    [
        ("postgres", "insert into teams (title) select name from staff", "staff.name", "teams.title"),
        ("postgres", "insert into notes values ('x') returning *", "notes.body", "notes.body"),
        (
            "postgres",
            "insert into staff (id) values (1) on conflict (id) do update set salary = excluded.name",
            "staff.id",
            "staff.id staff.salary",
        ),
        (
            "postgres",
            "delete from notes using staff s where s.name = body",
            "notes.body staff.name",
            "notes.body",
        ),
        ("postgres", "with d as (delete from notes returning 1) select 1", "", "notes.body"),
        ("postgres", "select salary into copy from staff", "staff.salary", "copy.*"),
        ("postgres", "create view v as select salary from staff", "staff.salary", "v.*"),
        ("postgres", "begin; truncate notes; drop table a, b; commit", "", "a.* b.* notes.body"),
        ("postgres", "alter table notes rename to n", "", "n.* notes.body"),
        (
            "postgres",
            "merge into teams t using staff s on t.id = s.team_id "
            "when matched then update set budget = salary "
            "when not matched then insert (title) values (name)",
            "staff.name staff.salary staff.team_id teams.id",
            "teams.budget teams.title",
        ),
        (
            "mysql",
            "update staff s join teams t on 1 set t.budget = salary",
            "staff.salary teams",
            "teams.budget",
        ),
        ("mysql", "delete n from staff s join notes n on s.id = %s", "notes staff.id", "notes.body"),
        ("tsql", "update s set salary = 1 from staff s where s.id = 1", "staff.id", "staff.salary"),
        ("tsql", "select top 5 [name] from dbo.staff", "staff.name", ""),
        ("sqlite", "insert or replace into staff (id) values (1)", "", STAFF),
        ("duckdb", "select * exclude (salary, id) from staff", "staff.name staff.team_id", ""),
        ("duckdb", "with recursive staff as (select salary from staff) from staff", "staff.salary", ""),
    ],
)
def test_reads_and_writes_are_told_apart(dialect, sql, reads, writes):
    found = analyse(sql, dialect)
    assert (flat(found["reads"]), flat(found["writes"])) == (reads, writes)


def test_without_the_tables_a_column_counts_wherever_it_could_be():
    assert analyse("select a, y.b from x, y", tables=None)["reads"] == {"x": ["a"], "y": ["a", "b"]}
    assert analyse("select *, count(*) as n from x order by n", tables=None)["reads"] == {"x": ["*"]}


@pytest.mark.parametrize(
    ("sql", "kind", "filtered", "limit"),
    [
        ("select 1 from staff where id = 1 limit 10", "select", True, 10),
        ("select 1 from staff fetch first 3 rows only", "select", False, 3),
        ("select 1 from (select 1 from staff limit 1) s, teams", "select", False, None),
        ("delete from staff where 1 = 1 and id = 3", "delete", True, None),
        ("delete from staff where id = 3 or true", "delete", False, None),
        ("update staff set name = (select 1 where id = 2) where id = id", "update", False, None),
        ("truncate table staff", "truncate", False, None),
    ],
)
def test_a_statement_says_whether_it_is_narrowed(sql, kind, filtered, limit):
    (statement,) = analyse(sql)["statements"]
    assert (statement["kind"], statement["filtered"], statement["limit"]) == (kind, filtered, limit)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "select name from"),
        ("postgres", "select 'open"),
        ("postgres", "-- nothing"),
        ("postgres", "select query_to_xml('select * from staff', true, true, '')"),
        ("postgres", "call raise_all()"),
        ("postgres", "copy staff to stdout"),
        ("postgres", "set search_path = old"),
        ("postgres", "grant all on staff to public"),
        ("postgres", "drop schema old"),
        ("postgres", "drop table notes cascade"),
        ("postgres", "select " + "(" * 3000 + "1" + ")" * 3000),
        ("postgres", "select 1" + " " * 100_000),
        ("mysql", "select name /*!, salary */ from staff"),
        ("tsql", "with s as (select name from staff) delete from s"),
        ("duckdb", "select columns('sal.*') from staff"),
        ("duckdb", "select #3 from staff"),
        ("duckdb", "select * from read_csv('staff.csv')"),
        ("snowflake", "select $3 from staff"),
        ("snowflake", "select * from identifier('staff')"),
        (None, r"select 'a\', ' , salary from staff -- ' from notes"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_cannot_be_analysed_is_denied(dialect, sql, caplog):
    with pytest.raises(Refuse, match="cannot tell which data") as refusal:
        analyse(sql, dialect)
    assert refusal.value.decision == "deny"
    assert not caplog.records


def test_a_trusted_function_is_read_through():
    found = analyse("select mine.total(salary) from staff", trusted_functions=["mine.total"])
    assert found["reads"] == {"staff": ["salary"]}


def test_every_forbidden_column_is_named():
    used = {"staff": ["id", "name", "salary"], "teams": ["*"], "notes": [], "old.staff": ["id"], "x": ["a"]}
    allowed = {"Staff": ["ID"], "teams": ["id"], "x": "*"}
    expected = ["notes", "old.staff.id", "staff.name", "staff.salary", "teams.*"]
    assert Access().forbidden_columns(used, allowed) == expected
    assert Access().forbidden_columns(used, {"*": "*"}) == []


def test_a_restricted_column_is_found_behind_a_star_or_a_schema():
    restricted = {"staff": ["salary"], "notes": "*", "*": ["pin"]}
    used = {"old.staff": ["*"], "notes": [], "cards": ["pin", "id"]}
    expected = ["cards.pin", "notes", "old.staff.pin", "old.staff.salary"]
    assert Access().restricted_columns(used, restricted) == expected
    assert Access().restricted_columns({"staff": ["name"], "teams": ["salary"]}, restricted) == []


@pytest.mark.parametrize(
    "settings", [{"dialect": "postgress"}, {"tables": ["staff"]}, {"roles": {"clerk": {"staff": ["id"]}}}]
)
def test_a_wrong_setting_is_reported_when_the_policy_loads(settings):
    with pytest.raises(PolicyError, match="access: "):
        Guard().compile(Policy("Be careful. {waive: no rule}", toolboxes=[{"access": settings}]))


def test_the_example_policy_passes_its_cases():
    folder = Path(__file__).parents[3] / "examples" / "policies" / "access"
    result = run_codeguard("test", folder / "policy.md", folder / "policy.cases.yaml")
    assert result.exit_code == 0, result.output
    assert "7 passed" in result.output
