"""From the solver's answer to a case that can be run and shown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from decimal import Decimal
from functools import cache
from itertools import islice, product
from typing import Any

from codeguard._analysis import samples, schemas
from codeguard._analysis.proofs import dates, places
from codeguard._analysis.proofs.inputs import ActionInput, History
from codeguard._analysis.proofs.paths import CRASH, Target
from codeguard._analysis.proofs.places import BOOLEAN, LIST, NUMBER, TEXT, Place, World
from codeguard._analysis.proofs.solver import Solver
from codeguard._analysis.proofs.terms import Term
from codeguard._analysis.proofs.values import Flag, Input, Number, Text, mapped
from codeguard._analysis.schemas import type_name
from codeguard._core.action import Action
from codeguard._core.rules import Case, Tool
from codeguard._core.values import jsonable
from codeguard._core.verdict import SEVERITY
from codeguard._files.fields import copy_data
from codeguard._sandbox.views import ARGS, CONTEXT

Fixtures = Sequence[Mapping[str, Any]]

_MOST_ITEMS = 2000
_DECISIONS = {rank: decision for decision, rank in SEVERITY.items()}
_ROOTS = [(name,) for name in (ARGS, CONTEXT, "tool", "approved_by", "steps", "messages")]
_GONE: Any = object()


class Witness:
    """Reads the input that the solver has just found."""

    def __init__(self, world: World, solver: Solver) -> None:
        self._world, self._ask, self._spell = world, solver.value, solver.text
        self._known = cache(solver.value)
        self._named: dict[Any, list[Place]] = {}
        for place in world.places.values():
            self._named.setdefault(place.name, []).append(place)
        # The solver knows a date by its seconds, and spells it anyhow.
        self._dates = {
            solver.text(text): dates.written(form, self._ask(dates.seconds(world, text)))
            for text in world.dated
            if (form := self._ask(dates.form(world, text)))
        }

    def _text(self, term: Term) -> str:
        found = self._spell(term)
        return self._dates.get(found, found)

    def _at(self, place: Place, start: Any = _GONE) -> Any:
        """The value at a place. What no formula speaks of is as in `start`, or else ordinary."""
        place = self._merged(place)
        kind = self._ask(place.kind)
        gaps = {places.ABSENT: _GONE, places.NULL: None, places.MALFORMED: {} if TEXT in place.kinds else "?"}
        if kind in gaps:
            return gaps[kind]
        start = samples.sample(place.hint, place.label, least=True) if start is _GONE else start
        if kind == BOOLEAN:
            return self._ask(place.flag) if place.has("flag") else start is True
        if kind == NUMBER:
            usual = start if type(start) in (int, float) else 1
            return samples.plain(self._ask(place.number)) if place.has("number") else usual
        if kind == TEXT:
            word = start if type(start) is str else samples.SAME
            return self._text(place.text) if place.has("text") else word
        if kind == LIST:
            return self._list(place, list(start) if type(start) is list else [])
        return self._record(place, dict(start) if type(start) is dict else {})

    def _merged(self, place: Place) -> Place:
        """Code can reach one place by two keys that turn out equal, and read other parts of it each time."""

        def keys(each: Place) -> list[Any]:
            return [self._known(term) for term, _ in each.arguments]

        merged = copy(place)
        for other in self._named[place.name]:
            if other is not place and keys(other) == keys(place):
                for part in filter(other.has, ("flag", "number", "text", "length")):
                    setattr(merged, part, getattr(other, part))
                for parts in ("fields", "entries", "items", "keys"):
                    setattr(merged, parts, getattr(other, parts) | getattr(merged, parts))
        return merged

    def _list(self, place: Place, start: list[Any]) -> list[Any]:
        if not place.has("length"):
            return start
        usual = start[0] if start else samples.sample(schemas.each(place.hint), place.label, least=True)
        found = samples.resized([usual], min(self._ask(place.length), _MOST_ITEMS))
        for index, item in enumerate(found):
            if index in place.items:
                found[index] = self._at(place.items[index], item)
            elif index and place.items and type(usual) is not str:
                found[index] = found[index - 1]
        return found

    def _record(self, place: Place, found: dict[str, Any]) -> dict[str, Any]:
        is_table = schemas.each(place.hint) is not None
        usual = next(iter(found.values()), _GONE) if is_table else _GONE
        length = self._ask(place.length) if place.has("length") else None
        if place.keys or length == 0 or (place.entries and is_table):
            found = {name: value for name, value in found.items() if name in schemas.required(place.hint)}
        beyond = {key.text for index, key in place.keys.items() if index >= (length or 0)}
        entries = [(self._text(key), part) for key, part in place.entries.items() if key not in beyond]
        for name, part in entries:
            if not place.node or name not in place.node.fields:
                found[name] = self._at(part, found.get(name, usual))
        found |= {name: self._at(part, found.get(name, _GONE)) for name, part in place.fields.items()}
        found = {name: value for name, value in found.items() if value is not _GONE}
        if length and not found:
            absent = dict(entries)
            free = [key for key in (samples.SAME, samples.OTHER, "".join(absent) + "x") if key not in absent]
            found[free[0]] = samples.sample(schemas.each(place.hint))
        return found

    def of(self, value: Any) -> Any:
        """A function's argument, as the function gets it."""
        match value:
            case Input(place):
                return mapped(_as_seen, self._at(place))
            case Text(term):
                return self._text(term)
            case Flag(term):
                return self._ask(term)
            case Number(term=term):
                return _as_seen(samples.plain(self._ask(term)))
        return None if type(value) in (History, ActionInput) else value

    def cases(self, tool: Target, tools: Sequence[Tool]) -> Iterator[Case]:
        """The case, and then with other histories, since history functions are unknown to the solver."""
        found = {key[0]: self._at(place) for (key, _), place in self._world.places.items() if key in _ROOTS}
        name, args = found["tool"] if isinstance(tool, frozenset) else tool, found[ARGS]
        entries = [*found.get("messages", ()), *found.get("steps", ())]
        history = [{k: v for k, v in entry.items() if k != "position" and v is not None} for entry in entries]
        calls, implied = self._calls(name)
        action = Action(args=args) if name is None else {"tool": name, "args": args}
        approved, confirmed = tuple(found.get("approved_by", ())), self._ask(self._world.confirmed)
        seen = []
        for entries in ([*history, *implied], implied, history):
            for sound, word in product((len(entries), len(entries) - 1, 0), (samples.OTHER, samples.SAME)):
                steps = tuple(_complete(entry, tools, word, n >= sound) for n, entry in enumerate(entries))
                if steps not in seen:
                    seen.append(steps)
                    yield Case(action, "allow", found[CONTEXT], steps, approved, calls, confirmed=confirmed)

    def _calls(self, tool: str | None) -> tuple[tuple[dict[str, Any], ...], list[dict[str, Any]]]:
        """What the live functions give, and the steps that the results of history functions imply."""
        calls, implied, asked = [], [], []
        for call in self._world.applications.values():
            given = {key: value for key, value in call.arguments.items() if type(value) is not History}
            if not call.live and len(given) == len(call.arguments):
                continue
            made = {"function": call.name, "args": jsonable(mapped(self.of, given))}
            stops = self._ask(call.stops)
            if made in asked:
                continue
            asked.append(made)
            result = self._at(call.result, call.result.hint.get("x-sample", _GONE))
            if not call.live:
                implied += _steps_behind(call.name, made["args"], result, tool)
            elif call.lookup or not stops:
                calls.append({**made, "result": None if stops else result})
            elif stops != CRASH:
                calls.append({**made, "refusal": {"message": "refused", "decision": _DECISIONS[stops]}})
        return tuple(calls), implied


def _as_seen(value: Any) -> Any:
    return None if value is _GONE else Decimal(repr(value)) if type(value) is float else value


def _complete(entry: dict[str, Any], tools: Sequence[Tool], word: str, failed: bool) -> dict[str, Any]:
    """A step with all the arguments that its tool requires. `word` stands for the texts among them."""
    if "tool" not in entry:
        return entry
    schema = next((tool.parameters for tool in tools if tool.name == entry["tool"]), {"type": "object"})
    args = {k: word if v == samples.SAME else v for k, v in samples.sample(schema, least=True).items()}
    return {**entry, "args": args | entry.get("args", {}), **({"status": "failed"} if failed else {})}


def _steps_behind(name: str, given: Mapping[str, Any], result: Any, tool: Any) -> list[dict[str, Any]]:
    """A history on which a function of the history toolbox would give this result. Running it will tell."""
    if name == "last_user_message" and result:
        return [{"role": "user", "text": result}]
    if (name == "user_wrote" and result) or (name == "sources_of" and "user" in result):
        return [{"role": "user", "text": str(given["value"])}]
    tools, where = given.get("tools") or [tool], given.get("where") or {}
    if "where" not in given or not result or type(tools) is not list or type(where) is not dict:
        return []
    step = {"tool": tools[0], "args": {}} | ({"time": given["now"]} if given.get("now") else {})
    for path, value in (where | ({given["field"]: result} if "field" in given else {})).items():
        *parents, last = str(path).split(".")
        holder = step
        for parent in parents if parents[:1] in (["args"], ["result"], ["context"]) else ["args", *parents]:
            holder = holder.setdefault(parent, {})
        holder[last] = value
    if name == "last_result":
        return [{**step, "result": result}]
    if name == "matching_steps":
        return [
            step
            | {"status": each["status"], "result": each["result"], "args": each["args"] | step["args"]}
            | ({"tool": each["tool"]} if each["tool"] in tools else {})
            for each in result
        ]
    return [copy_data(step) for _ in range(min(int(result), _MOST_ITEMS) if name.startswith("count") else 1)]


def with_stand_by(case: Case, fixtures: Fixtures) -> Case:
    """Its own calls are followed by the fixtures, and by an answer for each function whatever it is asked."""
    first = {fixture["function"]: fixture["result"] for fixture in reversed(fixtures)}
    answers = [{"function": name, "result": result} for name, result in first.items()]
    return replace(case, calls=(*case.calls, *fixtures, *answers))


def fitted(case: Case, fixtures: Fixtures) -> Iterator[Case]:
    """The case, with each earlier result in a form that its tool's fixtures show. There may be several."""

    def shown(step: Mapping[str, Any]) -> list[Any]:
        known = step.get("result") is not None and step.get("status", "ok") == "ok"
        return [f["result"] for f in fixtures if known and f["function"] == step.get("tool")]

    def forms(step: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        by_type = {type_name(result): result for result in shown(step)}
        if type_name(step.get("result")) in by_type:
            return [{**step, "result": _conformed(step["result"], shown(step))}]
        return [{**step, "result": result} for result in by_type.values()] or [step]

    # Where a tool returns an id, a made-up one becomes a sample's throughout, so equal texts stay equal.
    names: dict[str, str] = {}
    for step in case.history:
        ids = [each for each in shown(step) if type(each) is str and re.fullmatch(r"\S*\d\S*", each)]
        if ids and type(step["result"]) is str and step["result"] not in (*ids, *names):
            names[step["result"]] = ids[0] + "0" * len(names)
    parts = {part: getattr(case, part) for part in ("action", "context", "history", "calls")}
    for part, value in parts.items():
        parts[part] = mapped(lambda each: names.get(each, each) if type(each) is str else each, value)
    histories = islice(product(*map(forms, parts.pop("history"))), 8)
    return (replace(case, **parts, history=steps) for steps in histories)


def _conformed(value: Any, results: Sequence[Any]) -> Any:
    """The value, with a sample's part wherever it lacks one that all have, or has one of another type."""
    alike = [result for result in results if type_name(result) == type_name(value)]
    if not alike:
        sample = next((result for result in results if result is not None), value)
        return bool(value) if type(sample) is bool else sample
    if type(value) is list:
        return [_conformed(item, [each for result in alike for each in result]) for item in value]
    if type(value) is dict:
        always = {key: part for key, part in alike[0].items() if all(key in result for result in alike)}
        return always | {key: _conformed(value[key], [r[key] for r in alike if key in r]) for key in value}
    return value
