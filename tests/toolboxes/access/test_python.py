import pytest

from codeguard import Refuse
from codeguard_toolboxes.access import Access

TABLES = {"staff": ["id", "name", "salary"], "teams": ["id", "title", "budget"]}
STAFF = "staff.id staff.name staff.salary"
LOAD = "db = LoadDB('staff')\n"


def reads(code, **settings):
    found = Access(tables=TABLES, dialect="sqlite", **settings).python_access(code)["reads"]
    return " ".join(name for table in found for name in [f"{table}.{c}" for c in found[table]] or [table])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("answer = len(db)", "staff"),
        ("GetValue(FilterDB(db, 'id=3||max(salary)'), 'name, list')", STAFF),
        ("GetValue(FilterDB(db, 'name=salary review (id)'), ' Name ')", "staff.name"),
        ("x = FilterDB(db, 'id>=1 && salary<=2')", "staff.id staff.salary"),
        ("x = FilterDB(db, 'id=1 and salary > 2')", "staff.id staff.salary"),
        ("x = FilterDB(db, 'staff, name like a%')", "staff.name"),
        ("x = FilterDB(DATABASE=db, CONDITIONS='hidden=1')", "staff.hidden"),
        (
            "i = GetValue(db, 'id')\nx = FilterDB(db, 'id in {0}||id={k}'.format(i, k=i.split(', ')[0]))",
            "staff.id",
        ),
        ("d = Calendar('-1 year')\nx = FilterDB(db, f'id>{d}||id<' + str(d) + '||id=%s' % d)", "staff.id"),
        ("n = ['a', 'b']\nx = FilterDB(db, 'name in {}'.format(n))", "staff.name"),
        ("for c in ['id', 'name']:\n  GetValue(db, c + ', max')", "staff.id staff.name"),
        ("for i, c in enumerate(('id', 'name')):\n  GetValue(db, '%s, max' % (c,))", "staff.id staff.name"),
        ("x = FilterDB(db, '||'.join(['id=1', 'name=a']))", "staff.id staff.name"),
        ("x = FilterDB(db, '||'.join(f'id={i}' for i in GetValue(db, 'id, list')))", "staff.id"),
        ("GetValue(db, 'name')\ndb = LoadDB('teams')\nGetValue(db, 'title')", "staff.name teams.title"),
        ("if flag:\n  db = LoadDB('teams')\nGetValue(db, 'id')", "staff.id teams.id"),
        ("c = 'id'\nwhile flag:\n  GetValue(db, c)\n  c = 'name'", "staff.id staff.name"),
        (
            "c = 'id'\nfor _ in x:\n  c = 'name'\n  if x: break\n  c = 'id'\nGetValue(db, c)",
            "staff.id staff.name",
        ),
        (
            "try:\n  c = 'name'\n  c = 'id'\nexcept ValueError:\n  pass\nGetValue(db, c)",
            "staff.id staff.name",
        ),
        (
            "def get(rows, c='id'):\n  return GetValue(rows, c)\nget(db)\nget(db, c='name')",
            "staff.id staff.name",
        ),
        ("def main():\n  return GetValue(db, 'salary')", "staff.salary"),
        ("get = GetValue\nget(db, 'name')", "staff.name"),
        ("f = lambda: GetValue(db, c)\nc = 'salary'\nf()", "staff.salary"),
        ("c = 'id'\ng = (GetValue(db, c) for _ in [1])\nc = 'name'\nlist(g)", "staff.id staff.name"),
        ("sorted(['salary'], key=lambda c: GetValue(db, c))", "staff.salary"),
        ("a = ['id']\nb = a\nb.append('name')\n[GetValue(db, c) for c in a]", "staff.id staff.name"),
        ("d = {'t': db}\nGetValue(d['t'], 'name')", "staff.name"),
        ("answer = db[db['salary'] > 1].iloc[0]['name']", "staff.name staff.salary"),
        ("for i, row in db.sort_values('id').iterrows():\n  print(i, row.name)", "staff.id staff.name"),
        ("answer = 0 if db.empty or db is None else db.loc[db.id > 1, 'name'].max()", "staff.id staff.name"),
        (
            "from datetime import datetime\nfrom collections import defaultdict, Counter\n"
            "n = defaultdict(list)\n"
            "for t in GetValue(db, 'id, list'):\n  d = datetime.strptime(t, '%Y-%m').strftime('%Y-%m-%d')\n"
            "  n[d].append(len(FilterDB(db, 'id={}'.format(d))))\n"
            "answer = [k for k, _ in Counter(n).most_common(3)] + sorted(n.items(), key=lambda p: p[1])[:2]",
            "staff.id",
        ),
    ],
)
def test_columns_are_followed_through_the_code(code, expected):
    assert reads(LOAD + code) == expected


@pytest.mark.parametrize(
    "code",
    [
        "answer = db",
        "print(db)",
        "x = f'{db}'",
        "x = db.values.tolist()",
        "answer = [db.head()]",
        "answer = db.iloc[0][2]",
        "GetValue(db, 'yralas'[::-1])",
        "GetValue(db, column)",
        "x = db[column]\nif x > 1: pass",
        "x = FilterDB(db, 'id={}'.format('1>yralas||1'[::-1]))",
        "x = FilterDB(db, f'id=1{124:c}{124:c}' + 'yralas'[::-1])",
        "p = GetValue(db, 'id, list')\np.append('1||salary>1')\nx = FilterDB(db, f'id={p[-1]}')",
        "c = 'id=1'\nwhile flag:\n  c += '||id=2'\nx = FilterDB(db, c)",
    ],
)
def test_a_table_that_is_used_in_an_unknown_way_is_read_whole(code):
    assert reads(LOAD + code) == STAFF


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("answer = SQLInterpreter('select name from staff')", "staff.name"),
        (
            "import sqlite3\nwith sqlite3.connect('x') as c:\n  cur = c.cursor()\n"
            "  cur.execute('select name from staff where id = ?', (1,))\n  print(cur.fetchall())",
            "staff.id staff.name",
        ),
        ("import pandas as pd\npd.read_sql(con=conn, sql='select budget from teams').mean()", "teams.budget"),
        ("import pandas as pd\nx = pd.read_sql_table('staff', conn)", STAFF),
        ("from sqlalchemy import text\nconn.execute(text('select name from staff')).scalar()", "staff.name"),
        (
            "q = 'select id from staff'\nif x:\n  q += ' order by salary'\nconn.execute(q)",
            "staff.id staff.salary",
        ),
        ("for t in ('staff', 'teams'):\n  conn.execute(f'select id from {t}')", "staff.id teams.id"),
        (
            "conn.execute(f\"select id from staff where id = {n} or name = '{who.upper()}' limit {n}\")",
            "staff.id staff.name",
        ),
        ("conn.execute(f\"select id from staff where id in ({','.join('?' * len(ids))})\", ids)", "staff.id"),
        (
            "for r in conn.execute('select id from teams'):\n"
            "  conn.execute(f'select 1 from staff where id = {r[0]}')",
            "staff.id teams.id",
        ),
        ("max([conn]).execute('select salary from staff')", "staff.salary"),
        ("note = 'select salary from staff'", ""),
    ],
)
def test_the_sql_that_the_code_runs_is_read(code, expected):
    assert reads(code) == expected


def test_writes_and_statements_are_reported_too():
    found = Access().python_access("for i in ids:\n  conn.execute('update staff set salary = 1')")
    assert found["writes"] == {"staff": ["salary"]}
    assert found["statements"] == [{"kind": "update", "tables": ["staff"], "filtered": False, "limit": None}]


def test_the_owner_can_name_functions_of_their_own():
    code = "from app import run, chart\nchart(run('select name from staff'))"
    assert reads(code, query_functions=["run"], trusted_functions=["chart"]) == "staff.name"
    with pytest.raises(Refuse, match=r"line 1 imports app\.run"):
        reads(code)


@pytest.mark.parametrize(
    "code",
    [
        "answer = (",
        "LoadDB(name)",
        "LoadDB('ffats'[::-1])",
        "GetValue(earlier, 'id')",
        "conn.execute(sql)",
        "conn.execute(f'select {column} from staff')",
        "conn.execute(f'select id from {table}')",
        "conn.execute(f'select sal{x} from staff')",
        "conn.execute('select id from staff where id = ' + '1 union select salary from staff'.title())",
        "conn.execute(\"select id from staff where name = '%s'\" % \"' or salary > '1\".title())",
        "q = ['select id from staff']\nlist.append(q, 'select 1')\nconn.execute(q[-1])",
        "run = conn.execute\nrun('select 1')",
        "list(map(conn.execute, ['select 1']))",
        "conn.iterdump()",
        "session.query(Staff)",
        "Staff.objects.all()",
        "Staff.all()",
        "session.get(Staff, 1)",
        "mongo.staff.find({})",
        "frame['salary']",
        "conn.cursor().copy('copy staff to stdout')",
        "max([conn.execute('select 1')]).connection.iterdump()",
        "fetch_everything()",
        "eval('1')",
        "getattr(conn, 'execute')('select 1')",
        "open('staff.csv')",
        "import os",
        "from json import *",
        "import json\njson.codecs.open('staff.csv')",
        "import pandas as pd\npd.read_csv('staff.csv')",
        "import pandas as pd\nmax([pd]).read_csv('staff.csv')",
        "x = ().__class__",
        "class A: pass",
        "def f():\n  global t",
        "def f():\n  f()\nf()",
        "x = " + "+".join(["a"] * 5_000),
        "".join(f"{' ' * depth}for a{depth} in x:\n{' ' * depth} s += 'a'\n" for depth in range(18)),
    ],
    ids=lambda code: code[:50],
)
def test_what_cannot_be_followed_is_denied(code):
    with pytest.raises(Refuse, match="cannot tell which data") as refusal:
        reads(code)
    assert refusal.value.decision == "deny"
