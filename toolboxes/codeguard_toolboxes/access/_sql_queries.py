"""The tables and columns that a query reads.

A column counts as read wherever it is named, as it does for a database's own privileges: in a filter, a
join or an ordering, and in a subquery whether or not the outer query uses it.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from sqlglot import exp

from codeguard_toolboxes.access._findings import ALL, Findings, cannot_analyse, table_name
from codeguard_toolboxes.access._sql_names import Scope, Source, read_column, read_whole, spelling

CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)


class QueryReader(ABC):
    def __init__(self, found: Findings) -> None:
        self.found = found
        self.tables_read: set[str] = set()

    def note(self, kind: str, tables: list[str], node: Any) -> None:
        where, limit = node.args.get("where"), node.args.get("limit")
        count = limit and (limit.args.get("expression") or limit.args.get("count"))
        options = limit and limit.args.get("limit_options")
        open_ended = options and (options.args.get("percent") or options.args.get("with_ties"))
        exact = isinstance(count, exp.Literal) and count.name.isdecimal() and len(count.name) < 20
        self.found.statements.append(
            {
                "kind": kind,
                "tables": tables,
                "filtered": bool(where and narrows(where.this)),
                "limit": int(count.name) if exact and not open_ended else None,
            }
        )

    def query(self, node: Any, outer: Scope) -> Source:
        """Read anything that gives rows, and return its columns."""
        scope = outer.inner()
        self._with(node.args.get("with_"), scope)
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, CHANGES):
            self._change(node, scope)
            return Source("", None)
        if not isinstance(node, exp.SetOperation | exp.Subquery):
            self._rest(node, scope)
            return Source("", None)
        result = self.query(node.this, scope)
        if isinstance(node, exp.SetOperation):
            self.query(node.expression, scope)
        scope.sources.append(result)
        self._rest(node, scope, "this", "expression")
        return result

    def _with(self, clause: Any, scope: Scope) -> None:
        for cte in clause.expressions if clause else ():
            name, body = spelling(cte.args["alias"].this, self.found), cte.this
            if cte.args.get("scalar"):
                raise cannot_analyse("WITH names an expression", "Write the expression where it is used")
            # Only the part after UNION can refer to the query itself; elsewhere its name is a real table's.
            recursive = clause.args.get("recursive") or self.found.dialect in ("sqlite", "tsql", "oracle")
            if recursive and isinstance(body, exp.Union) and not body.args.get("with_"):
                scope.ctes[name] = self._renamed(self.query(body.this, scope), cte)
                self.query(body.expression, scope)
                self._rest(body, Scope(scope, scope.ctes, [scope.ctes[name]]), "this", "expression")
            else:
                scope.ctes[name] = self._renamed(self.query(body, scope), cte)

    def _renamed(self, source: Source, node: Any) -> Source:
        alias = node.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return source
        name = spelling(alias.this, self.found) or source.alias
        if not alias.columns:
            return replace(source, alias=name)
        read_whole([source], self.found)
        return Source(name, None, frozenset(spelling(column, self.found) for column in alias.columns))

    def _select(self, node: Any, scope: Scope) -> Source:
        if clause := node.args.get("from_"):
            self._source(clause.this, scope)
        self._joins(node, scope)
        for lateral in node.args.get("laterals") or ():
            self._source(lateral, scope)
        if into := node.args.get("into"):
            table = self._table(into.this)
            self.found.write(table, ALL)
            self.note("create", [table], into)
        columns, complete = set(), True
        for item in node.expressions:
            self._expression(item, scope)
            if isinstance(item, exp.Alias | exp.Column) and not item.is_star:
                name = spelling(item.args.get("alias") or item.this, self.found)
                columns.add(name)
                scope.outputs |= {name} if isinstance(item, exp.Alias) else set()
            complete = complete and not item.is_star
        for key in node.args["order"].expressions if node.args.get("order") else ():
            bare = isinstance(key.this, exp.Column) and not key.this.table
            if not (bare and spelling(key.this.this, self.found) in scope.outputs):
                self._expression(key, scope)
        self._rest(node, scope, "from_", "joins", "laterals", "into", "expressions", "order", "locks")
        return Source("", None, frozenset(columns - {""}), complete)

    def _source(self, node: Any, scope: Scope, *, is_read: bool = True) -> Source:
        """Add one item of FROM to the scope, with whatever is joined to it."""
        read = ["this", "db", "catalog", "joins", "hints"]
        if isinstance(node, exp.Table) and not isinstance(node.this, exp.Func):
            name, table = spelling(node.this, self.found), self._table(node)
            if not node.db and name in scope.ctes:
                source = replace(scope.ctes[name], alias=name)
            else:
                columns = self.found.tables.get(table)
                source = Source(name, table, columns or frozenset(), columns is not None)
                if is_read:
                    self.found.read(table)
                    self.tables_read.add(table)
        elif isinstance(node, exp.Subquery) and isinstance(node.unnest(), exp.Table):
            first = len(scope.sources)
            self._source(node.this, scope)
            # The tables of a join in brackets also answer to the alias of the whole.
            if node.alias:
                scope.sources += [self._renamed(member, node) for member in scope.sources[first:]]
            source = Source("", None, complete=True)
        elif isinstance(node, exp.Subquery):
            source = self._derived(node.this, scope)
        elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Query):
            source = self.query(node.this, scope)
        else:
            source, read = Source("", None), ["joins"]
        source = self._renamed(source, node)
        if node.args.get("pivots"):
            read_whole([source], self.found)
        # A function's arguments cannot refer to its own result.
        self._rest(node, scope, *read)
        scope.sources.append(source)
        self._joins(node, scope)
        return source

    def _derived(self, node: Any, scope: Scope) -> Source:
        """A subquery in FROM cannot see its neighbours, except in databases that imply LATERAL."""
        lateral = self.found.dialect in ("duckdb", "snowflake", "bigquery")
        return self.query(node, scope if lateral else Scope(scope.outer, scope.ctes))

    def _joins(self, node: Any, scope: Scope) -> None:
        for join in node.args.get("joins") or ():
            left = list(scope.sources)
            self._source(join.this, scope)
            for name in join.args.get("using") or ():
                for side in (left, scope.sources[len(left) :]):
                    read_column(
                        exp.Column(this=name.find(exp.Identifier).copy()), Scope(sources=side), self.found
                    )
            if join.method == "NATURAL":
                self._natural(left, scope.sources[len(left) :])
                self._natural(scope.sources[len(left) :], left)
            if self.found.dialect != "sqlite":
                self._rest(join, scope, "this", "using")
        # SQLite lets ON refer to tables that are joined later.
        for join in node.args.get("joins") or () if self.found.dialect == "sqlite" else ():
            self._rest(join, scope, "this", "using")

    def _natural(self, side: list[Source], others: list[Source]) -> None:
        shared = {column.lower() for other in others for column in other.columns}
        for source in side:
            if source.table and source.complete and all(other.complete for other in others):
                self.found.read(source.table, *(source.columns & shared))
            else:
                read_whole([source], self.found)

    def _table(self, node: Any) -> str:
        if not isinstance(node, exp.Table) or not all(isinstance(p, exp.Identifier) for p in node.parts):
            raise cannot_analyse("a table is not given by its name", "Name the table")
        return table_name(".".join(part.name for part in node.parts), self.found.dialect)

    def _rest(self, node: Any, scope: Scope, *done: str) -> None:
        """Read every part of `node` that has not been, so that no clause is overlooked."""
        for key, value in node.args.items():
            if key not in done and key not in ("with_", "alias"):
                for child in value if isinstance(value, list) else [value]:
                    if hasattr(child, "args"):
                        self._expression(child, scope)

    def _expression(self, root: Any, scope: Scope) -> None:
        # Not recursive, since a long chain of ORs is a deep tree.
        waiting = [root]
        while waiting:
            node = waiting.pop()
            self.found.spend()
            if isinstance(node, exp.Lock):
                continue
            if isinstance(node, (exp.Query, *CHANGES)):
                self.query(node, scope)
            elif isinstance(node, exp.Table):
                read_whole([self._source(node, scope.inner())], self.found)
            elif isinstance(node, exp.Column) and node.arg_key == "field":  # SQLite's `x IN table`
                self._expression(exp.table_(node.this, db=node.args.get("table")), scope)
            elif isinstance(node, exp.Column):
                read_column(node, scope, self.found)
                waiting += node.this.iter_expressions()
            elif isinstance(node, exp.Star):
                if not isinstance(node.parent, exp.Count):
                    but = frozenset(c.name.lower() for c in node.args.get("except_") or () if not c.table)
                    read_whole(scope.sources, self.found, but)
                self._rest(node, scope, "except_")
            else:
                waiting += node.iter_expressions()

    @abstractmethod
    def _change(self, node: Any, scope: Scope) -> None:
        """Read an INSERT, UPDATE, DELETE or MERGE, which a WITH clause can hold."""


def narrows(condition: Any) -> bool:
    """False for conditions that plainly hold for every row, such as `1 = 1` or `id = 7 OR true`."""
    if condition is None:
        return False
    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        return (any if isinstance(condition, exp.And) else all)(map(narrows, condition.flatten()))
    same_sides = isinstance(condition, exp.Binary) and condition.this == condition.expression
    return not same_sides and condition.find(exp.Column) is not None
