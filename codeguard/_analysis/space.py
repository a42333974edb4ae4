"""The inputs that can be made up for one rule and one tool: what to vary, and the case that results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from codeguard._analysis import samples, schemas
from codeguard._analysis.code import parsed
from codeguard._analysis.fields import FieldPath, InputsRead, read_code
from codeguard._analysis.mentions import numbers_in, unused_numbers
from codeguard._analysis.probes import as_json
from codeguard._analysis.schemas import EACH, LENGTH, PRESENCE
from codeguard._core.action import Action
from codeguard._core.results import parse_result
from codeguard._core.rules import ANY_TOOL, Case, Rule, Schema, Shape, Tool
from codeguard._files.fields import copy_data

HISTORY = ("history",)
_MOST_UNREAD = 12
_MOST_STEPS = 12
_MOST_RECORDS = 12
_LONGEST_TEXT = 300

# The values that differ from the ordinary ones.
Choice = Mapping[FieldPath, Any]


@dataclass(frozen=True)
class Dimension:
    """One thing to vary. `edges` are those of its values that lie at a constant."""

    path: FieldPath
    values: Sequence[Any]
    usual: Any
    read: bool = True
    ordered: bool = False
    edges: Sequence[Any] = ()
    schema: Schema | None = None


class InputSpace:
    """`tool` is None for a rule that runs at the finish or after it."""

    def __init__(self, rule: Rule, tool: Tool | None, shape: Shape) -> None:
        self._rule, self._tool = rule, tool
        self._reading = read_code(rule.code, rule.tools, shape)
        # The sentence's own numbers expose code that has the wrong one.
        stated = [samples.plain(number) for _, number in numbers_in(rule.text)]
        self._unused = [samples.plain(n) for _, n in unused_numbers(rule.text, self._reading.constants)]
        self._constants = list(dict.fromkeys([*self._reading.constants, *stated]))
        roots = {"args": tool.parameters if tool else None, "context": shape.context}
        self._usual = {root: samples.sample({"type": "object", **(s or {})}) for root, s in roots.items()}
        self._known: dict[FieldPath, list[Any]] = {}
        keys = {name for f in shape.fixtures if f["function"] in self._reading.names for name in f["args"]}
        for root, schema in roots.items():
            for name, values in _recorded_values(shape, root, schemas.flatten(schema), self._reading).items():
                self._usual[root][name] = values[0]
                if name in keys or (root, name) in self._reading.paths:
                    self._known[root, name] = values
        self.has_records = bool(self._known)
        self._state = samples.sample({"type": "object", **(shape.state or {})})
        self._histories = self._earlier_steps(shape)
        found = [d for root, s in roots.items() for d in self._dimensions((root,), schemas.flatten(s))]
        if len(self._histories) > 1:
            found.append(Dimension(HISTORY, list(self._histories), next(iter(self._histories))))
        self.read = [d for d in found if d.read and len(d.values) > 1]
        self.unread = [d for d in found if not d.read and len(d.values) > 1][:_MOST_UNREAD]

    def case(self, choice: Choice) -> Case:
        data = copy_data(self._usual)
        # Values first, then lengths, then absences; the inner before the outer.
        for path in sorted(choice, key=lambda p: (p[-1] == PRESENCE, p[-1] == LENGTH, -len(p))):
            if path != HISTORY:
                _apply(data, path, choice[path])
        steps = self._histories[choice[HISTORY]] if HISTORY in choice else []
        history = tuple({"args": data["args"], **step} for step in steps)
        if self._tool is None:
            state = {"before": self._state, "after": self._state} if self._rule.moment == "after" else None
            return Case(None, "allow", data["context"], history, moment=self._rule.moment, state=state)
        if self._tool.name == ANY_TOOL:
            return Case(Action(args=data["args"]), "allow", data["context"], history)
        return Case({"tool": self._tool.name, "args": data["args"]}, "allow", data["context"], history)

    def summary(self, choice: Choice) -> str:
        """The fields that the code reads and those that were changed, in plain words."""
        few = sum(d.path[-1] not in (LENGTH, PRESENCE) for d in self.read) <= 6
        gone = [p[:-1] for p, v in choice.items() if p[-1] == PRESENCE or (p[-1] == LENGTH and not v)]
        parts = []
        for dimension in (*self.read, *self.unread):
            path, value = dimension.path, choice.get(dimension.path, dimension.usual)
            shown = path in choice or (few and dimension.read and path[-1] not in (LENGTH, PRESENCE))
            hidden = any(path[: len(g)] == g and path[len(g) :] not in ((LENGTH,), (PRESENCE,)) for g in gone)
            if shown and not hidden:
                parts.append(_wording(path, value))
        return ", ".join(parts) or ("nothing changed" if self._rule.moment == "after" else "ordinary values")

    def _dimensions(self, path: FieldPath, schema: Schema, optional: bool = False) -> Iterator[Dimension]:
        kind, paths = schemas.kind(schema), self._reading.paths
        # A list or an object that is handed on whole, as to a toolbox, may be read anywhere inside.
        name = next(part for part in reversed(path) if part != EACH)
        read = path in paths or (path[:-1] in paths and path[-1] == EACH) or name in self._constants
        if len(path) > schemas.MAX_DEPTH:
            return
        gaps = [*(["absent"] if optional else []), *(["null"] if "null" in schemas.types(schema) else [])]
        if gaps and read and path[-1] != EACH:
            yield Dimension((*path, PRESENCE), ["given", *gaps], "given", edges=gaps)
        if kind in ("object", "array") and not schemas.choices(schema):
            fields = schemas.properties(schema)
            for key, inner in fields.items():
                if key not in (EACH, LENGTH, PRESENCE):
                    yield from self._dimensions((*path, key), inner, key not in schemas.required(schema))
            if not fields and (items := schemas.each(schema)) is not None:
                yield from self._dimensions((*path, EACH), items)
            if kind == "array" and read:
                sizes = samples.lengths(schema, self._constants)
                edges = samples.lengths(schema, paths.get((*path, LENGTH), ()))
                usual = len(samples.sample(schema, name))
                yield Dimension((*path, LENGTH), sizes, usual, ordered=True, edges=edges)
        elif len(path) > 1:
            yield self._leaf(path, name, schema, read)

    def _leaf(self, path: FieldPath, name: str, schema: Schema, read: bool) -> Dimension:
        usual, own = samples.sample(schema, name), self._reading.paths.get(path, [])
        if known := self._known.get(path):
            values = [*known, usual] if path[0] == "context" and len(known) == 1 else known
            return Dimension(path, values, known[0], edges=values)
        kind, form = schemas.kind(schema), samples.text_format(schema, name)
        if values := schemas.choices(schema) or ([False, True] if kind == "boolean" else []):
            found = Dimension(path, values, usual, read, edges=values)
        elif kind in ("integer", "number"):
            values = samples.numbers(schema, self._constants)
            edges = sorted({*values} & {*samples.around(schema, (*own, *self._unused))})
            values = values if read else [usual, *values[-1:]]
            found = Dimension(path, values, usual, read, ordered=True, edges=edges, schema=schema)
        elif not read or usual is None:
            found = Dimension(path, [usual], usual, read)
        elif form in ("date", "date-time"):
            values = samples.moments(form, self._constants)
            found = Dimension(path, values, usual, ordered=True, schema=schema)
        else:
            values = samples.texts(schema, name, own or self._constants)
            found = Dimension(path, values, usual, edges=values if own else ())
        compared = self._reading.paths.get((*path, LENGTH), ())
        sizes = [n for n in compared if isinstance(n, int) and 0 < n <= _LONGEST_TEXT]
        values = [*found.values, *("a" * (n + side) for n in sizes for side in (-1, 0, 1))]
        return Dimension(path, values, usual, edges=values) if sizes else found

    def _earlier_steps(self, shape: Shape) -> dict[str, list[dict[str, Any]]]:
        """Histories by their description. A step without arguments gets the action's own."""
        histories: dict[str, list[dict[str, Any]]] = {"no earlier calls": []}
        # No schema says what a tool returns, so results cannot be made up.
        if "history" not in self._reading.names or "result" in self._rule.code:
            return histories
        strings = parsed(self._rule.code).strings
        named = [tool for tool in shape.tools if tool.name in strings] or ([self._tool] if self._tool else [])
        steps = [
            {"tool": tool.name, **({} if tool == self._tool else {"args": samples.sample(tool.parameters)})}
            for tool in named[:4]
            if tool.name != ANY_TOOL
        ]
        counts = [n for n in samples.lengths({}, self._constants) if 1 < n <= _MOST_STEPS]
        for step in steps:
            histories[f"after {step['tool']}"] = [step]
            histories[f"after a failed {step['tool']}"] = [{**step, "status": "failed"}]
            histories |= {f"after {n} calls of {step['tool']}": [step] * n for n in counts}
        for first, second in permutations(steps, 2):
            histories[f"after {first['tool']}, then {second['tool']}"] = [first, second]
        return histories


def _recorded_values(shape: Shape, root: str, schema: Schema, reading: InputsRead) -> dict[str, list[Any]]:
    """A lookup knows no made-up id, so a field that names a record takes the fixtures' values."""
    fields, found = schemas.properties(schema), dict[str, list[Any]]()
    for fixture in shape.fixtures:
        # Who is signed in, say, stands in the record alone.
        record = parse_result(fixture["result"]) if root == "context" else None
        is_called = fixture["function"] in reading.names
        for name, value in {**(record if isinstance(record, dict) else {}), **fixture["args"]}.items():
            limits = {k: v for k, v in fields.get(name, {}).items() if k not in ("title", "description")}
            is_text = isinstance(value, str) and limits == {"type": "string"}
            is_compared = (root, name) in reading.paths and (reading.paths[root, name] or not is_called)
            if name in fields and ((is_called and name in fixture["args"]) or (is_text and not is_compared)):
                values = found.setdefault(name, [])
                values += [value] if value not in values and len(values) < _MOST_RECORDS else []
    return found


def _apply(holder: Any, path: FieldPath, value: Any) -> None:
    key: Any = path[0]
    if key == EACH and holder:
        key = 0 if isinstance(holder, list) else next(iter(holder))
    elif not isinstance(holder, dict) or key not in holder:
        return
    if len(path) == 1:
        holder[key] = value
    elif path[1:] == (LENGTH,):
        holder[key] = samples.resized(holder[key], value)
    elif path[1:] != (PRESENCE,):
        _apply(holder[key], path[1:], value)
    elif value == "absent":
        del holder[key]
    elif value == "null":
        holder[key] = None


def _wording(path: FieldPath, value: Any) -> str:
    name = " ".join(part for part in path[1:] if part not in (EACH, LENGTH, PRESENCE)).replace("_", " ")
    if path == HISTORY:
        return str(value)
    if path[-1] == LENGTH:
        return f"{name} with {value} {'item' if value == 1 else 'items'}"
    if path[-1] == PRESENCE:
        return f"{name} {value}"
    if isinstance(value, bool):
        return f"{name} {'yes' if value else 'no'}"
    if isinstance(value, str) and set(value) == {"a"}:
        return f"{name} of {len(value)} characters"
    return f"{name} {as_json(value)}"
