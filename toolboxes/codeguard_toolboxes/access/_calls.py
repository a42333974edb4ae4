"""Calls, attributes and indexing in an agent's Python."""

import ast
import re
import string
from abc import ABC, abstractmethod
from dataclasses import dataclass

from codeguard_toolboxes.access import _library as library
from codeguard_toolboxes.access._data_calls import (
    filter_columns,
    load_tables,
    run_sql,
    tables_in,
    value_columns,
)
from codeguard_toolboxes.access._findings import ALL, Findings
from codeguard_toolboxes.access._values import (
    A_NUMBER,
    ANYTHING,
    NUMBER,
    Box,
    Function,
    Heap,
    Host,
    Named,
    Table,
    Value,
    Values,
    is_exact,
    one,
    refusal,
    union,
)

_PERCENT = r"%(\(\w*\))?([-#0 +]*\d*(?:\.\d+)?)(.)"


@dataclass(frozen=True)
class Call:
    """With `spread`, as in f(*a), any argument may be in any place."""

    node: ast.AST
    arguments: list[Values]
    keywords: dict[str, Values]
    spread: bool = False

    @property
    def everything(self) -> Values:
        return union([*self.arguments, *self.keywords.values()])

    def get(self, place: int | None, *names: str) -> Values:
        if self.spread:
            return self.everything
        if place is not None and place < len(self.arguments):
            return self.arguments[place]
        return union(
            values for name, values in self.keywords.items() if name.lower() in map(str.lower, names)
        )


class Calls(ABC):
    def __init__(self, found: Findings, query_functions: frozenset[str]) -> None:
        self.found = found
        self.heap = Heap(found)
        self.query_functions = query_functions | library.SQL_FUNCTIONS
        self._sql_seen: set[tuple[ast.AST, str]] = set()

    @abstractmethod
    def call_function(self, function: Function, call: Call, *, later: bool = False) -> Values:
        """Follow a function of the code's own. With `later`, it may also run after variables have changed."""

    def call(self, callee: Value, call: Call) -> Values:
        if isinstance(callee, Function):
            return self.call_function(callee, call)
        if isinstance(callee, Named):
            return self._call_named(callee.name, call)
        what = ast.unparse(getattr(call.node, "func", call.node))[:40]
        raise refusal(call.node, f"calls {what}, which may use any data")

    def _call_named(self, name: str, call: Call) -> Values:
        heap, node, first = self.heap, call.node, call.get(0)
        root, last = name.partition(".")[0], name.rpartition(".")[2]
        if name in self.query_functions:
            return self._sql(call)
        if name == "LoadDB":
            return load_tables(node, call.everything, heap)
        if name in ("FilterDB", "GetValue"):
            data = call.get(0, "database", "data")
            columns = filter_columns if name == "FilterDB" else value_columns
            for table in tables_in(node, data, heap):
                for text in heap.texts(call.get(1, "conditions", "argument")):
                    self.found.spend(len(text) // 8)
                    self.found.read(table, *columns(text, self.found.tables.get(table, frozenset())))
            return data if name == "FilterDB" else heap.computed(node)
        if name in library.TABLE_FUNCTIONS:
            return heap.computed(node, load_tables(node, call.get(0, "table_name"), heap))
        if name == "sqlalchemy.text" or (name == "str" and all(isinstance(v, str) for v in first)):
            return first
        if root in library.DRIVERS and last in library.CONNECTING:
            return one(Host.OBJECT)
        if name in library.COUNTING:
            return A_NUMBER
        if name in library.NUMERIC or name in ("Calendar", "Calculate"):
            heap.expose(call.everything)
            return heap.computed(node)
        if name in library.COPYING:
            self._callbacks(last, call)
            return heap.collection(node, heap.elements(node, first))
        if name in ("enumerate", "zip") and not call.spread:
            rows = [A_NUMBER, first] if name == "enumerate" else call.arguments
            return heap.collection(node, heap.sequence(node, [heap.elements(node, row) for row in rows]))
        if name.lower() not in self.found.trusted_functions and not library.is_pure(name):
            raise refusal(node, f"calls {name}, which may use any data")
        if last in library.CHANGING:
            heap.change(first, heap.computed(node, call.everything))
        return self._opaque(last, call)

    def _sql(self, call: Call) -> Values:
        sql = call.get(0, "sql", "query", "statement", "operation")
        for text in sorted(self.heap.texts(sql)):
            if (call.node, text) not in self._sql_seen:
                self._sql_seen.add((call.node, text))
                run_sql(call.node, text, self.found)
        return self.heap.computed(call.node)

    def _opaque(self, name: str, call: Call, *more: Values) -> Values:
        given = call.everything
        if name in ("strftime", "strptime"):
            given = frozenset(re.sub("%-?[A-Za-z]|T", "", v) if isinstance(v, str) else v for v in given)
        elif name == "format" and any(isinstance(v, str) and v.endswith("c") for v in call.get(1)):
            given |= {ANYTHING}
        data = frozenset(value for value in given if not isinstance(value, Function))
        return self.heap.computed(call.node, data, self._callbacks(name, call, *more), *more)

    def _callbacks(self, name: str, call: Call, *more: Values) -> Values:
        """Follow the functions that a library is handed, which it may call on anything else that it has."""
        given = call.everything.union(*more)
        callables = {value for value in given if isinstance(value, Function | Named)}
        items = self.heap.elements(call.node, given - callables) or A_NUMBER
        back = Call(call.node, [items], {}, spread=True)
        results = []
        for value in callables:
            if isinstance(value, Function):
                results.append(self.call_function(value, back, later=name not in library.EAGER))
            elif not library.is_pure(value.name) and not value.name.endswith(("Error", "Exception")):
                results.append(self.call(value, back))
        # A function that is inside a container cannot be followed once a library has it.
        for box in (value for value in given if isinstance(value, Box) and not value.computed):
            if any(
                isinstance(v, Function) or (isinstance(v, Named) and not library.is_pure(v.name))
                for v in box.contents
            ):
                raise refusal(call.node, "hands a collection of functions to a library")
        return union(results)

    def call_method(self, receiver: Value, name: str, call: Call) -> Values:
        heap, node = self.heap, call.node
        if isinstance(receiver, Named):
            return self._call_named(f"{receiver.name}.{name}", call)
        if name in library.SQL_METHODS:
            if call.everything or name not in ("scalar", "scalars"):
                self._sql(call)
            return one(Host.RESULT) if call.everything or name == "scalars" else heap.computed(node)
        if isinstance(receiver, Host):
            return self._host_method(receiver, name, call)
        if name == "copy" and call.arguments:
            raise refusal(node, "may run a COPY statement", "Use SELECT or INSERT")
        if isinstance(receiver, str) and (result := self._text_method(receiver, name, call)):
            return result
        if isinstance(receiver, Table) and (result := self._table_method(receiver, name, call)):
            return result
        if isinstance(receiver, Box) and name in library.CHANGING:
            self._callbacks(name, call, one(receiver))
            added: Values = frozenset(value for value in call.everything if not isinstance(value, Function))
            if name in ("extend", "extendleft", "update"):
                added = heap.elements(node, added) | heap.elements(node, added, by_key=True)
            heap.change(one(receiver), added, added | frozenset(call.keywords))
            return heap.elements(node, one(receiver), by_key=True) | A_NUMBER
        return self._opaque(name, call, one(receiver))

    def _host_method(self, receiver: Host, name: str, call: Call) -> Values:
        if name in library.CONNECTION_METHODS:
            return one(Host.OBJECT)
        plain = library.FETCHING | (
            library.RESULT_METHODS if receiver is Host.RESULT else library.VALUE_METHODS
        )
        if name not in plain and name.lower() not in self.found.trusted_functions:
            raise refusal(call.node, f"calls {name} on an object that may reach any data")
        return self._opaque(name, call)

    def _text_method(self, text: str, name: str, call: Call) -> Values | None:
        if name in ("strip", "lstrip", "rstrip", "lower", "upper") and not call.everything:
            return one(getattr(text, name)())
        if name == "join" and (rows := self.items(call.get(0))):
            return self.heap.concatenate([part for row in rows for part in (one(text), row)][1:])
        if name == "join" and text.strip() == "||":
            # Conditions stand alone, so all of them together cover any choice and order of them.
            each = frozenset(self.heap.texts(self.heap.elements(call.node, call.get(0))))
            return self.heap.concatenate([each, one(text.join(["", *sorted(each), ""])), each])
        if name != "format":
            return None
        parts, count = [], 0
        try:
            fields = list(string.Formatter().parse(text))
        except ValueError:
            return None
        for literal, field, spec, conversion in fields:
            parts.append(one(literal))
            if field is not None:
                key = re.split(r"[.\[]", field)[0]
                values = call.get(int(key[:9]) if key.isdecimal() else None if key else count, key)
                count += not key
                if "{" in (spec or ""):
                    return self.heap.computed(call.node, one(ANYTHING), call.everything)
                parts.append(self.formatted(call.node, values, spec or "", key != field or bool(conversion)))
        return self.heap.concatenate(parts)

    def formatted(self, node: ast.AST, values: Values, spec: str, altered: bool = False) -> Values:
        if not spec and not altered:
            return values
        # The type "c" makes any character from a number, and a fill character is text too.
        extra = (
            ANYTHING if spec.endswith("c") or not is_exact(spec) else re.sub(r"%\w|[<>^=]|[a-z]$", "", spec)
        )
        return self.heap.computed(node, values, one(extra))

    def percent(self, node: ast.AST, text: str, values: Values) -> Values:
        rows = self.items(values)
        anywhere = union(
            self.heap.elements(node, one(v), by_key=True) if isinstance(v, Box) else [v] for v in values
        )
        parts, end, count = [], 0, 0
        for match in re.finditer(_PERCENT, text):
            parts.append(one(text[end : match.start()]))
            end = match.end()
            if match[3] == "%":
                parts.append(one("%"))
                continue
            row = rows[count] if rows and count < len(rows) else anywhere
            count += 1
            parts.append(
                self.formatted(
                    node, row, "" if match[0].endswith("s") and not match[2] else match[2] + match[3]
                )
            )
        return self.heap.concatenate([*parts, one(text[end:])])

    def items(self, values: Values) -> list[Values] | None:
        """The items in order, if `values` is one list or tuple that nothing has changed."""
        box = next(iter(values), None)
        return box.items if len(values) == 1 and isinstance(box, Box) else None

    def _table_method(self, table: Table, name: str, call: Call) -> Values | None:
        heap, node = self.heap, call.node
        if name in library.ROW_METHODS:
            return one(table)
        if name == "iterrows":
            return heap.collection(node, heap.sequence(node, [A_NUMBER, one(table)]))
        if name == "get":
            return self.index(node, table, call.get(0)) | call.get(1)
        if name in library.KEYED_METHODS:
            given = union(
                [*call.arguments, *(call.keywords.get(key, ()) for key in ("by", "subset", "columns"))]
            )
            keys = union(v.contents if isinstance(v, Box) and not v.computed else [v] for v in given) - {
                NUMBER
            }
            texts = heap.texts(keys)
            self.found.read(table.name, *(texts if all(map(is_exact, texts)) else [ALL]))
            return one(table)
        return None

    def attribute(self, node: ast.AST, value: Value, name: str) -> Values:
        if isinstance(value, Named):
            return one(Named(f"{value.name}.{name}"))
        if name in library.SQL_METHODS | library.CHANGING:
            raise refusal(node, f"takes the method {name} without calling it")
        if isinstance(value, Host):
            if name not in library.VALUE_ATTRIBUTES:
                raise refusal(node, f"reads {name} from an object that may reach any data")
            return self.heap.computed(node)
        if isinstance(value, Table):
            if name in library.TABLE_VIEWS:
                return one(value)
            if name in self.found.tables.get(value.name, ()):
                self.found.read(value.name, name)
                return self.heap.computed(node)
            if name in library.TABLE_FACTS:
                return self.heap.computed(node)
        return self.heap.computed(node, one(value))

    def index(self, node: ast.AST, value: Value, keys: Values) -> Values:
        if isinstance(value, Table):
            # Rows that are picked by a number, a mask or an unknown name are still the table.
            rows = self.items(keys)
            named = union(v.contents if isinstance(v, Box) and not v.computed else [v] for v in keys)
            columns = {key for key in named if isinstance(key, str) and is_exact(key)}
            self.found.read(value.name, *columns)
            picked = rows[-1] if rows and isinstance(getattr(node, "slice", None), ast.Tuple) else named
            return self.heap.computed(node) if picked and picked <= columns else one(value)
        if isinstance(value, Named | Function):
            raise refusal(node, "indexes a function", "Call it with round brackets")
        if value is Host.OBJECT:
            raise refusal(
                node, "indexes an object that this code does not make", "Load the data in the same code"
            )
        self.heap.expose(keys)
        return self.heap.elements(node, one(value), by_key=True)
