"""The tables and columns that SQL statements read and write."""

import re
from dataclasses import replace
from typing import Any

from sqlglot import exp

from codeguard_toolboxes.access._findings import ALL, Findings, cannot_analyse, table_name
from codeguard_toolboxes.access._sql_names import Scope, Source, spelling
from codeguard_toolboxes.access._sql_parser import parse
from codeguard_toolboxes.access._sql_queries import CHANGES, QueryReader, narrows
from codeguard_toolboxes.access._sql_schema import described

_DEFINITIONS = (exp.Create, exp.Drop, exp.Alter, exp.TruncateTable)
_TRANSACTIONS = (exp.Transaction, exp.Commit, exp.Rollback)
# Any other mode, such as READ WRITE or IMMEDIATE, prepares to write.
_READING_MODES = re.compile(
    r"(?i)(\s*(deferred|read only|(not )?deferrable"
    r"|isolation level (serializable|repeatable read|read (un)?committed)))*"
)
# SQL Server's table hints that hold no lock beyond the read.
_READING_HINTS = frozenset(
    "forcescan forceseek index noexpand nolock nowait readcommitted readpast readuncommitted rowlock "
    "snapshot".split()
)


def read_sql(sql: str, found: Findings) -> None:
    for tree in parse(sql, found):
        read_statement(tree, found)


def read_statement(tree: Any, found: Findings) -> None:
    reader = _Reader(found)
    if isinstance(tree, exp.Query | exp.Values):
        reader.query(tree, Scope())
        reader.note("select", sorted(reader.tables_read), tree)
    elif isinstance(tree, CHANGES):
        reader.query(tree, Scope())
    elif isinstance(tree, _DEFINITIONS):
        reader.definition(tree)
    elif (shown := described(tree, found)) is not None:
        reader.description(tree, shown)
    elif not _only_delimits(tree, found):
        raise cannot_analyse(
            f"{tree.sql(found.dialect)[:40]!r} is not a statement that is understood",
            "Use SELECT, INSERT, UPDATE, DELETE or MERGE",
        )
    reader.locks(tree)


def _only_delimits(tree: Any, found: Findings) -> bool:
    """Whether it merely begins or ends a transaction."""
    kind = [tree.text("this")] if found.dialect in ("sqlite", None) else []
    modes = " ".join([*kind, *(tree.args.get("modes") or ())]).strip()
    return isinstance(tree, _TRANSACTIONS) and _READING_MODES.fullmatch(modes) is not None


class _Reader(QueryReader):
    def description(self, node: Any, shown: list[str]) -> None:
        tables = [table_name(name, self.found.dialect) for name in shown]
        for table in tables:
            self.found.read(table)
        for query in node.find_all(exp.Query):
            self.query(query, Scope())
        self.note("select", sorted({*tables, *self.tables_read}), exp.Select())

    def locks(self, tree: Any) -> None:
        """A locking read writes its tables and no column of them: it takes the right to change any one."""
        for lock in tree.find_all(exp.Lock, exp.WithTableHint):
            holder: Any = lock.parent
            names = {part.name.lower() for part in lock.expressions}
            under = [table for table in holder.find_all(exp.Table) if table.parent is not lock]
            if isinstance(lock, exp.WithTableHint):
                if names <= _READING_HINTS or isinstance(holder.parent, CHANGES):
                    continue
                under = [holder]
            elif names and names <= {table.alias_or_name.lower() for table in under}:
                under = [table for table in under if table.alias_or_name.lower() in names]
            tables = {self._table(table) for table in under if isinstance(table.this, exp.Identifier)}
            # A name that is no table's stands for a WITH query, which may hold any of them.
            if not tables or not tables <= self.tables_read:
                tables = self.tables_read
            for table in tables:
                self.found.write(table)
            self.note("lock", sorted(tables), lock.parent_select or lock)

    def _change(self, node: Any, scope: Scope) -> None:
        named = node.this.this if isinstance(node.this, exp.Schema) else node.this
        self._table(named)
        if isinstance(node, exp.Insert) and node.expression:
            self.query(node.expression, scope)
        others = [node.args["from_"].this] if node.args.get("from_") else node.args.get("using") or []
        for other in others if isinstance(others, list) else [others]:
            self._source(other, scope)
        # SQL Server's `UPDATE e SET ... FROM employees e` names its target by an alias.
        target = self._aliased(named, scope) if not named.alias else None
        target = target or self._source(named, scope, is_read=False)
        targets = [self._aliased(table, scope) for table in node.args.get("tables") or ()] or [target]
        tables = [source.table for source in targets if source and source.table]
        if len(tables) != len(targets):
            raise cannot_analyse("it changes a subquery, or a table that is not in FROM", "Name the table")
        done = ["this", "from_", "using", "tables"]
        if isinstance(node, exp.Insert):
            self._insert(node, target, scope)
            done += ["expression", "conflict"]
        elif isinstance(node, exp.Update):
            joined = bool(named.args.get("joins"))
            tables = self._assign(node.expressions, scope.sources if joined else [target], scope)
            self.note("update", tables, node)
            done.append("expressions")
        elif isinstance(node, exp.Merge):
            self._merge(node, target, scope)
            done.append("whens")
        else:
            for table in tables:
                self.found.write(table, ALL)
            self.note("delete", tables, node)
        if output := node.args.get("returning"):
            # SQL Server's OUTPUT and PostgreSQL's RETURNING name the rows before and after.
            aliases = ("inserted", "deleted", "old", "new")
            scope.sources += [replace(target, alias=self._spelt(alias)) for alias in aliases]
            if output.args.get("into"):
                raise cannot_analyse("its output goes into another table", "Use a separate INSERT")
        self._rest(node, scope, *done)

    def _spelt(self, name: str) -> str:
        return spelling(exp.to_identifier(name), self.found)

    def _aliased(self, table: Any, scope: Scope) -> Source | None:
        name = spelling(table.this, self.found)
        return next((source for source in scope.sources if source.alias == name and not table.db), None)

    def _insert(self, node: Any, target: Source, scope: Scope) -> None:
        table = target.table or ""
        columns = (
            [column.name for column in node.this.expressions] if isinstance(node.this, exp.Schema) else []
        )
        self.found.write(table, *(columns or [ALL]))
        self.note("insert", [table], node)
        if node.args.get("overwrite") or str(node.args.get("alternative")).lower() == "replace":
            self.found.write(table, ALL)
            self.note("delete", [table], exp.Delete())
        if conflict := node.args.get("conflict"):
            inner = Scope(scope, scope.ctes, [target, Source(self._spelt("excluded"), None, complete=True)])
            if conflict.expressions:
                self._assign(conflict.expressions, [target], inner)
                self._note_matched("update", table)
            self._rest(conflict, inner, "expressions")

    def _merge(self, node: Any, target: Source, scope: Scope) -> None:
        table = target.table or ""
        for when in node.args["whens"].expressions:
            then = when.args["then"]
            self._rest(when, scope, "then")
            if isinstance(then, exp.Update) and isinstance(then.args.get("expressions"), list):
                self._assign(then.expressions, [target], scope)
                self._rest(then, scope, "expressions")
                self._note_matched("update", table, narrows(node.args.get("on")))
            elif isinstance(then, exp.Insert) and isinstance(then.expression, exp.Tuple):
                columns = [column.name for column in then.this.expressions] if then.this else []
                self.found.write(table, *(columns or [ALL]))
                self._rest(then, scope, "this")
                self.note("insert", [table], then)
            elif isinstance(then, exp.Var) and then.name.upper() == "DELETE":
                self.found.write(table, ALL)
                self._note_matched(
                    "delete", table, not when.args.get("source") and narrows(node.args.get("on"))
                )
            elif then.name.upper() != "DO NOTHING":
                raise cannot_analyse("a WHEN clause does not name its columns", "Name them")

    def _note_matched(self, kind: str, table: str, filtered: bool = True) -> None:
        self.found.statements.append({"kind": kind, "tables": [table], "filtered": filtered, "limit": None})

    def _assign(self, assignments: list[Any], targets: list[Source], scope: Scope) -> list[str]:
        """Read a SET clause, and return the tables that it changes."""
        changed = set()
        for assignment in assignments:
            if not isinstance(assignment, exp.EQ):
                raise cannot_analyse("SET holds something other than column = value", "Correct it")
            left = assignment.this
            for column in left.expressions if isinstance(left, exp.Tuple) else [left.unnest()]:
                if not isinstance(column, exp.Column):
                    raise cannot_analyse("SET changes part of a column", "Assign the whole column")
                named = [source for source in targets if source.alias.lower() == column.table.lower()]
                name = (column.name if named else column.parts[0].name).lower()
                owners = named or [source for source in targets if name in source.columns] or targets
                for table in filter(None, (source.table for source in owners)):
                    self.found.write(table, name)
                    changed.add(table)
            self._expression(assignment.expression, scope)
        return sorted(changed)

    def definition(self, node: Any) -> None:
        """CREATE, ALTER, DROP and TRUNCATE write all of every table that they name."""
        kind = str(node.args.get("kind") or "TABLE").upper()
        if kind not in ("TABLE", "VIEW", "INDEX") or node.args.get("is_database"):
            raise cannot_analyse(
                f"it changes a {kind.lower()}, not a table", "Leave that to an administrator"
            )
        if node.args.get("cascade") or str(node.args.get("option")).upper() == "CASCADE":
            raise cannot_analyse("CASCADE reaches tables that it does not name", "Name each table")
        tables, scope = set(), Scope()
        self._with(node.args.get("with_"), scope)
        for part in node.walk(prune=lambda part: isinstance(part, exp.Query | exp.With)):
            if isinstance(part, exp.Query):
                self.query(part, scope)
            elif isinstance(part, exp.Table) and isinstance(part.parent, exp.Clone | exp.LikeProperty):
                self.found.read(self._table(part), ALL)
            elif isinstance(part, exp.Table) and part.find_ancestor(exp.Reference):
                self.found.read(self._table(part))
            elif isinstance(part, exp.Table):
                tables.add(self._table(part))
        for table in tables:
            self.found.write(table, ALL)
        self.note(node.key.removesuffix("table"), sorted(tables), exp.Delete())
