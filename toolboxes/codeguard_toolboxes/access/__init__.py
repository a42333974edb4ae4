"""The tables and columns that an agent's SQL or Python would use, and who may use them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from codeguard import PolicyError, Refuse, toolbox
from codeguard_toolboxes.access._findings import (
    ALL,
    DataUse,
    Findings,
    cannot_analyse,
    source_text,
    table_name,
)

__all__ = ["Access"]

Columns = dict[str, set[str]]
_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "sqlserver": "tsql"}


@toolbox(
    name="access",
    description="The tables and columns that SQL or Python would read or write, and who may use them. "
    "Text that cannot be analysed is denied by the function itself.",
    examples=Path(__file__).parent / "examples",
    live=False,
)
class Access:
    """Reads SQL and Python without running them.

    Args:
        tables: Every column of each table. Without it, `*` stays `*`, and a column that is not
            qualified counts for every table that it could belong to.
        roles: For each role, `{"read": {table: columns}, "write": {table: columns}}`, with "*" for all.
        dialect: A sqlglot dialect, such as "postgres", "mysql" or "sqlite".
        query_functions: Python functions of yours that run their first argument as SQL.
        trusted_functions: SQL and Python functions of yours that use nothing but their arguments.
    """

    def __init__(
        self,
        tables: Mapping[str, Sequence[str]] | None = None,
        roles: Mapping[str, Mapping[str, Any]] | None = None,
        dialect: str | None = None,
        query_functions: Sequence[str] = (),
        trusted_functions: Sequence[str] = (),
    ) -> None:
        self._dialect = _dialect(dialect)
        self._query_functions = frozenset(_names(query_functions, "query_functions"))
        self._trusted = frozenset(name.lower() for name in _names(trusted_functions, "trusted_functions"))
        listed = self._columns(tables or {}, "tables")
        self._tables = {table: frozenset(columns) for table, columns in listed.items() if ALL not in columns}
        if not isinstance(roles, Mapping | None):
            raise PolicyError("access: `roles` must map each role to what it may `read` and `write`.")
        self._roles = {role: self._grants(role, grants) for role, grants in (roles or {}).items()}

    def sql_access(self, sql: str) -> DataUse:
        """What the SQL would do: {"reads": {table: [column]}, "writes": {table: [column]}, "statements":
        [{"kind", "tables", "filtered", "limit"}]}. Names are lower case; the column "*" means all.

        A column is read wherever it is named, filters and joins included. kind is select, insert, update,
        delete, create, alter, drop, truncate or lock. filtered says that a real WHERE narrows it; limit is
        the LIMIT or None. Test columns with forbidden_columns or restricted_columns, never with `in`.
        """
        from codeguard_toolboxes.access._sql import read_sql

        return self._analyse(read_sql, source_text(sql, "SQL"))

    def python_access(self, code: str) -> DataUse:
        """As sql_access, for Python source: the SQL that it runs, and its LoadDB, FilterDB and GetValue."""
        from codeguard_toolboxes.access._python import read_python

        return self._analyse(
            lambda text, found: read_python(text, found, self._query_functions), source_text(code, "code")
        )

    def forbidden_columns(self, used: dict[str, list[str]], allowed: dict[str, Any]) -> list[str]:
        """Each "table.column" of `used` (a "reads" or "writes") that is outside `allowed`, such as
        {"orders": ["id", "total"], "stock": "*"}. Empty if there is none. Name them all in the message."""
        return _outside(self._columns(used, "used"), self._columns(allowed, "allowed"))

    def restricted_columns(self, used: dict[str, list[str]], restricted: dict[str, Any]) -> list[str]:
        """The opposite, for "never touch...": each "table.column" of `used` that is inside `restricted`,
        such as {"staff": ["salary"], "audit": "*"}. The table "*" means any table."""
        found = set()
        barred = self._columns(restricted, "restricted")
        for table, columns in self._columns(used, "used").items():
            for name, closed in barred.items():
                # Under another schema's name it may well be the same table.
                if (
                    name not in (ALL, table)
                    and not table.endswith(f".{name}")
                    and not name.endswith(f".{table}")
                ):
                    continue
                if ALL in closed:
                    found.update(_named(table, columns))
                else:
                    found.update(
                        f"{table}.{column}" for column in (closed if ALL in columns else closed & columns)
                    )
        return sorted(found)

    def forbidden_for_role(self, role: str, access: DataUse) -> list[str]:
        """What the toolbox's `roles` setting does not let `role` do, of a whole sql_access or python_access
        result: ["read staff.salary", "write orders.total"]. Only for policies that refer to that setting."""
        if not self._roles:
            raise ValueError("the access toolbox has no `roles` setting; use forbidden_columns instead")
        if not isinstance(role, str) or role not in self._roles:
            raise Refuse(f"the role {str(role)[:60]!r} has no access to the database")
        used = {"read": access["reads"], "write": access["writes"]}
        return [
            f"{verb} {name}"
            for verb, columns in used.items()
            for name in _outside(self._columns(columns, verb), self._roles[role][verb])
        ]

    def _analyse(self, read: Callable[[str, Findings], None], text: str) -> DataUse:
        found = Findings(self._tables, self._dialect, self._trusted)
        try:
            read(text, found)
        except RecursionError:
            raise cannot_analyse("it is nested too deeply", "Split it into simpler steps") from None
        if found.unknown:
            raise self._question(found)
        return found.result()

    def _question(self, found: Findings) -> Refuse:
        """The approver is told what else would be used, and the rule then carries on with that."""
        used = {"read": found.reads, "write": found.writes}
        unknown = ", ".join(sorted(found.unknown))
        rest = ", ".join(f"{verb} {name}" for verb in used for name in _outside(used[verb], {}))
        if self._roles and all(self.forbidden_for_role(role, found.result()) for role in self._roles):
            return Refuse(f"no role may {rest}, whatever {unknown} does")
        return Refuse(
            f"cannot tell which data this would use: {unknown} may use any. "
            + (f"An approval also lets it {rest}. " if rest else "")
            + "The policy's owner can list a harmless function under trusted_functions.",
            "escalate",
            found.result(),
        )

    def _columns(self, value: Any, what: str) -> Columns:
        if value == ALL:
            return {ALL: {ALL}}
        if not isinstance(value, Mapping):
            raise PolicyError(f'access: `{what}` must look like {{"table": ["column"], "other": "*"}}.')
        columns: Columns = {}
        for table, names in value.items():
            listed = (name.strip().lower() for name in _names(names, f"{what}.{table}"))
            columns.setdefault(table_name(str(table), self._dialect), set()).update(listed)
        return columns

    def _grants(self, role: str, grants: Any) -> dict[str, Columns]:
        if not isinstance(grants, Mapping) or grants.keys() - {"read", "write"}:
            raise PolicyError(f"access: the role {role!r} must list its tables under `read` and `write`.")
        return {verb: self._columns(grants.get(verb) or {}, f"{role}.{verb}") for verb in ("read", "write")}


def _outside(used: Columns, allowed: Columns) -> list[str]:
    found = []
    for table, columns in used.items():
        granted = allowed.get(table, allowed.get(ALL, set()))
        if not granted:
            found += _named(table, columns)
        elif ALL not in granted:
            found += [f"{table}.{column}" for column in columns - granted]
    return sorted(found)


def _named(table: str, columns: set[str]) -> list[str]:
    """A table can be used without any column of it, as by count(*)."""
    return [f"{table}.{column}" for column in columns] or [table]


def _names(value: Any, what: str) -> list[str]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, Sequence | set) or not all(isinstance(name, str) for name in names):
        raise PolicyError(f"access: `{what}` must be a list of names.")
    # Read as one name, "a, b" would restrict neither.
    return [part.strip() for name in names for part in (name.split(",") if name is value else [name])]


def _dialect(name: str | None) -> str | None:
    if name is None:
        return None
    name = _DIALECTS.get(str(name).lower(), str(name).lower())
    if name not in ("postgres", "mysql", "sqlite", "tsql"):
        from sqlglot import Dialect

        try:
            Dialect.get_or_raise(name)
        except ValueError as error:
            raise PolicyError(f"access: {error}") from None
    return name
