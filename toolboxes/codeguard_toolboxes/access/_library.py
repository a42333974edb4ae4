"""The parts of Python and its libraries that an agent's code may use. Anything else could reach any data."""

import sys


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BUILTINS = _words("""
    abs all any bool dict divmod enumerate exit filter float format frozenset hasattr int isinstance iter len
    list map max min next pow print quit range repr reversed round set slice sorted str sum tuple type zip
""")
# Their result says nothing of what is inside their arguments.
COUNTING = _words("len isinstance hasattr range type")
NUMERIC = _words("abs all any bool float int round")
COPYING = _words("list set frozenset sorted tuple reversed")
# These use a generator or a function at once; others may keep it until the variables have changed.
EAGER = _words("all any dict frozenset join list max min next set sort sorted sum tuple Counter")

# The helpers of EHRAgent and agents like it.
HELPERS = _words("LoadDB FilterDB GetValue SQLInterpreter Calendar Calculate")

_PURE_MODULES = _words("""
    bisect calendar collections copy datetime dateutil decimal fractions functools heapq itertools json math
    pytz random re statistics textwrap time typing zoneinfo
""")
_PURE_NAMES = {
    "operator": _words("itemgetter add sub mul truediv"),
    "numpy": _words("abs argmax argmin array average diff inf isnan max mean median min nan nanmax nanmean")
    | _words("nanmin percentile round sort std sum unique var where"),
    "pandas": _words("DataFrame DateOffset NaT Series Timedelta Timestamp concat isna isnull merge notna")
    | _words("notnull to_datetime to_numeric to_timedelta unique"),
}
DRIVERS = _words("sqlite3 psycopg psycopg2 pymysql mysql duckdb pyodbc sqlalchemy")
CONNECTING = _words("connect create_engine")
SQL_FUNCTIONS = _words("SQLInterpreter pandas.read_sql pandas.read_sql_query")
TABLE_FUNCTIONS = _words("pandas.read_sql_table")

SQL_METHODS = _words("execute executemany executescript exec_driver_sql sql scalar scalars")
CONNECTION_METHODS = _words("begin close commit connect cursor dispose rollback transaction")
FETCHING = _words("fetchall fetchdf fetchmany fetchone")
RESULT_METHODS = _words("all df first keys mappings one one_or_none")
# What may be asked of a variable that the host supplied. `get`, `find` and `count` may be an ORM's.
VALUE_METHODS = _words("""
    date endswith isoformat lower lstrip replace rstrip split startswith strftime strip title upper
""")
VALUE_ATTRIBUTES = _words("day description hour lastrowid minute month rowcount year")
CHANGING = _words("""
    add append appendleft clear discard extend extendleft heappop heappush insert insort pop popitem remove
    reverse setdefault shuffle sort update
""")
BARRED_METHODS = _words("""
    backup callproc connection ctypes decode dump eval get_type_hints pgconn query to_bytes to_csv to_excel
    to_feather to_hdf to_parquet to_pickle to_sql tofile translate
""")

TABLE_FACTS = _words("columns dtypes empty index shape size")
TABLE_VIEWS = _words("at iat iloc loc")
ROW_METHODS = _words("copy head itertuples reset_index tail to_dict")
KEYED_METHODS = _words("drop_duplicates dropna groupby nlargest nsmallest sort_values")


def can_import(module: str) -> bool:
    return module.partition(".")[0] in _PURE_MODULES | _PURE_NAMES.keys() | DRIVERS


def is_pure(name: str) -> bool:
    """Whether a dotted name computes only on its arguments. Inner modules, as in `re.enum`, do not."""
    root, *rest = name.split(".")
    if root in _PURE_NAMES:
        return bool(rest) and rest[0] in _PURE_NAMES[root]
    inner = set(rest) & (sys.stdlib_module_names - {"datetime", "time", "random", "copy", "calendar"})
    return not inner and (root in BUILTINS or (root in _PURE_MODULES and bool(rest)))
