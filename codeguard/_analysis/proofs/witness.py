"""From the solver's answer to a case that can be run and shown."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import islice, product
from typing import Any

from codeguard._analysis import samples, schemas
from codeguard._analysis.proofs import dates
from codeguard._analysis.proofs.inputs import ActionInput, History
from codeguard._analysis.proofs.paths import CRASH, borrowed_frame
from codeguard._analysis.proofs.places import (
    ABSENT,
    BOOLEAN,
    LIST,
    MALFORMED,
    NULL,
    NUMBER,
    TEXT,
    Application,
    Place,
    World,
)
from codeguard._analysis.proofs.solver import Solver
from codeguard._analysis.proofs.terms import TRUE, Term, Unsupported, both, either, implies, number, same
from codeguard._analysis.proofs.translate import confirmed
from codeguard._analysis.proofs.values import Flag, Input, Number, Text
from codeguard._core.action import Action
from codeguard._core.errors import Refuse
from codeguard._core.rules import Case, Tool
from codeguard._core.values import jsonable, normal
from codeguard._core.verdict import SEVERITY
from codeguard._files.fields import copy_data
from codeguard._sandbox.views import ARGS, CONTEXT

_MOST_ITEMS = 2000
_MOST_SEEDS = 48
_DECISIONS = {rank: decision for decision, rank in SEVERITY.items()}
_PARTS = ("flag", "number", "text", "length")
_GONE: Any = object()


class Witness:
    """Reads the input that the solver has just found."""

    def __init__(self, world: World, solver: Solver) -> None:
        self.world, self._ask, self._spell = world, solver.value, solver.text
        self._known = cache(solver.value)
        self._named: dict[Any, list[Place]] = {}
        for place in world.places.values():
            self._named.setdefault(place.name, []).append(place)
        # The solver knows a date by its seconds, and spells it anyhow.
        self._dates = {
            solver.text(text): dates.written(form, int(self._ask(dates.seconds(world, text))))
            for text in world.dated
            if (form := int(self._ask(dates.form(world, text))))
        }

    def text(self, term: Term) -> str:
        found = self._spell(term)
        return self._dates.get(found, found)

    def at(self, place: Place, start: Any = _GONE) -> Any:
        """The value at a place. What no formula speaks of is as in `start`, or else ordinary."""
        place = self._merged(place)
        kind = int(self._ask(place.kind))
        if kind in (ABSENT, NULL, MALFORMED):
            return (
                _GONE if kind == ABSENT else None if kind == NULL else "?" if TEXT not in place.kinds else {}
            )
        start = samples.sample(place.hint, place.label, least=True) if start is _GONE else start
        if kind == BOOLEAN:
            return self._ask(place.flag) if place.has("flag") else start is True
        if kind == NUMBER:
            plain = start if type(start) in (int, float) else 1
            return _json_number(self._ask(place.number)) if place.has("number") else plain
        if kind == TEXT:
            return (
                self.text(place.text) if place.has("text") else start if type(start) is str else samples.SAME
            )
        return self._list(place, start) if kind == LIST else self._record(place, start)

    def _merged(self, place: Place) -> Place:
        """Code can reach one place by two keys that turn out equal, and read other parts of it each time."""

        def keys(each: Place) -> list[Any]:
            return [self._known(term) for term, _ in each.arguments]

        others = [p for p in self._named[place.name] if p is not place and keys(p) == keys(place)]
        merged = copy(place)
        for other in others:
            vars(merged).update({part: vars(other)[part] for part in _PARTS if other.has(part)})
            for parts in ("fields", "entries", "items", "keys"):
                setattr(merged, parts, getattr(other, parts) | getattr(merged, parts))
        return merged

    def _list(self, place: Place, start: Any) -> list[Any]:
        start = start if type(start) is list else []
        if not place.has("length"):
            return list(start)
        length = min(int(self._ask(place.length)), _MOST_ITEMS)
        usual = start[0] if start else samples.sample(schemas.each(place.hint), place.label, least=True)
        found = samples.resized([usual], length)
        for index in range(length):
            if index in place.items:
                found[index] = self.at(place.items[index], found[index])
            elif index and place.items and type(usual) is not str:
                found[index] = found[index - 1]
        return found

    def _record(self, place: Place, start: Any) -> dict[str, Any]:
        found = dict(start) if type(start) is dict else {}
        usual = next(iter(found.values()), _GONE)
        length = int(self._ask(place.length)) if place.has("length") else None
        if place.keys or length == 0 or (place.entries and schemas.each(place.hint) is not None):
            found = {name: value for name, value in found.items() if name in schemas.required(place.hint)}
        keys = {key.text for index, key in place.keys.items() if index >= (length or 0)}
        parts = [(self.text(key), part) for key, part in place.entries.items() if key not in keys]
        declared = place.node.fields if place.node else ()
        for name, part in (*(pair for pair in parts if pair[0] not in declared), *place.fields.items()):
            like = usual if schemas.each(place.hint) is not None and name not in declared else _GONE
            found[name] = self.at(part, found.get(name, like))
        found = {name: value for name, value in found.items() if value is not _GONE}
        if length and not found:
            absent = {name for name, _ in parts}
            name = next(
                name for name in (samples.SAME, samples.OTHER, "".join(absent) + "x") if name not in absent
            )
            found[name] = samples.sample(schemas.each(place.hint))
        return found

    def of(self, value: Any) -> Any:
        """A function's argument, as the function gets it."""
        if type(value) is Input:
            return _decimals(self.at(value.place))
        if type(value) in (Text, Flag):
            return self.text(value.term) if type(value) is Text else self._ask(value.term)
        if type(value) is Number:
            return _decimals(_json_number(self._ask(value.term)))
        if type(value) is dict:
            return {self.of(key): self.of(part) for key, part in value.items()}
        if type(value) in (list, tuple, set, frozenset):
            return (tuple if type(value) is tuple else list)(map(self.of, value))
        return None if type(value) in (History, ActionInput) else value

    def cases(self, tool: Any, tools: Sequence[Tool] = ()) -> Iterator[Case]:
        """The case, and then with other histories, since history functions are unknown to the solver."""
        found = {name[0]: self.at(place) for (name, _), place in self.world.places.items() if name in _ROOTS}
        name, args = tool if tool is None or type(tool) is str else found.get("tool"), found.get(ARGS, {})
        history = [*self._entries(found.get("messages", ())), *self._entries(found.get("steps", ()))]
        calls, implied, asked = [], [], []
        for call in self.world.applications.values():
            if call.live or History in map(type, call.arguments.values()):
                given = {k: v for k, v in call.arguments.items() if type(v) is not History}
                given, stops = jsonable(self.of(given)), int(self._ask(call.stops))
                if (call.name, given) in asked:
                    continue
                asked.append((call.name, given))
                result = self.at(call.result, call.result.hint.get("x-sample", _GONE))
                if not call.live:
                    implied += _steps_behind(call.name, given, result, name)
                elif call.lookup and stops:
                    calls.append({"function": call.name, "args": given, "result": None})
                elif stops != CRASH:
                    refusal = {"refusal": {"message": "refused", "decision": _DECISIONS[stops]}}
                    calls.append(
                        {"function": call.name, "args": given, **(refusal if stops else {"result": result})}
                    )
        action = Action(args=args) if name is None else {"tool": name, "args": args}
        approved = tuple(found.get("approved_by", ()))
        case = Case(action, "allow", found.get(CONTEXT, {}), (), approved, tuple(calls))
        case = replace(case, confirmed=self._ask(confirmed(self.world)))
        seen = []
        for entries in ([*history, *implied], implied, history):
            for failed, word in product((0, 1, len(entries)), (samples.OTHER, samples.SAME)):
                steps = [_complete(e, tools, word, n >= len(entries) - failed) for n, e in enumerate(entries)]
                if steps not in seen:
                    seen.append(steps)
                    yield replace(case, history=tuple(steps))

    def _entries(self, entries: Any) -> Iterator[dict[str, Any]]:
        return ({k: v for k, v in entry.items() if k != "position" and v is not None} for entry in entries)


_ROOTS = [(name,) for name in (ARGS, CONTEXT, "tool", "approved_by", "steps", "messages")]


def _complete(entry: dict[str, Any], tools: Sequence[Tool], word: str, failed: bool) -> dict[str, Any]:
    """A step with all the arguments that its tool requires. `word` stands for the texts among them."""
    if "tool" not in entry:
        return entry
    usual: dict[str, Any] = next(
        (samples.sample(tool.parameters, least=True) for tool in tools if tool.name == entry["tool"]), {}
    )
    args = {name: word if value == samples.SAME else value for name, value in usual.items()}
    return {**entry, "args": args | entry.get("args", {}), **({"status": "failed"} if failed else {})}


def _json_number(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)


def _decimals(value: Any) -> Any:
    if type(value) is dict:
        return {key: _decimals(part) for key, part in value.items()}
    if type(value) is list:
        return list(map(_decimals, value))
    return None if value is _GONE else Decimal(repr(value)) if type(value) is float else value


def _steps_behind(name: str, given: Mapping[str, Any], result: Any, tool: Any) -> list[dict[str, Any]]:
    """A history on which a function of the history toolbox would give this result. Running it will tell."""
    if name == "last_user_message" and result:
        return [{"role": "user", "text": result}]
    if (name == "user_wrote" and result) or (name == "sources_of" and "user" in result):
        return [{"role": "user", "text": str(given["value"])}]
    tools = given.get("tools") or [tool]
    if (
        "where" not in given
        or not result
        or type(tools) is not list
        or type(given["where"] or {}) is not dict
    ):
        return []
    step: dict[str, Any] = {
        "tool": tools[0],
        "args": {},
        **({"time": given["now"]} if given.get("now") else {}),
    }
    paths = {**(given["where"] or {}), **({given["field"]: result} if "field" in given else {})}
    for path, value in paths.items():
        *parents, last = str(path).split(".")
        holder = step
        for parent in parents if parents[:1] in (["args"], ["result"], ["context"]) else ["args", *parents]:
            holder = holder.setdefault(parent, {})
        holder[last] = value
    if name == "last_result":
        return [{**step, "result": result}]
    if name == "matching_steps":
        return [
            {
                **step,
                "tool": each["tool"] if each["tool"] in tools else tools[0],
                "status": each["status"],
                "result": each["result"],
                "args": {**each["args"], **step["args"]},
            }
            for each in result
        ]
    return [copy_data(step) for _ in range(min(int(result), _MOST_ITEMS) if name.startswith("count") else 1)]


def _holes(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple, dict):
        for part in value.items() if type(value) is dict else value:
            yield from _holes(part)
    elif type(value) in (Text, Number, Flag, Input, ActionInput, set, frozenset):
        yield value


def _filled(value: Any, values: Mapping[int, Any]) -> Any:
    if type(value) is dict:
        return {_filled(key, values): _filled(part, values) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_filled(part, values) for part in value)
    return values.get(id(value), value)


def teach(world: World, call: Application, values: list[Any]) -> Term:
    """Tell the solver what a function really gives on these values. Returns that it is called with them."""
    holes = list(_holes(call.arguments))
    # 5 and 5.0 are one number to the solver, so what is found for one is only wished for.
    sure = all(type(hole) is not Number or hole.whole for hole in holes)
    try:
        assert call.real
        with borrowed_frame():
            result = call.real(**_filled(call.arguments, dict(zip(map(id, holes), values, strict=True))))
        outcome = both(same(call.stops, "0"), call.result.holds(_as_seen(result, call)))
    except Refuse as refusal:
        outcome = same(call.stops, str(SEVERITY[refusal.decision]))
    except Unsupported:
        return TRUE
    except Exception:
        outcome = same(call.stops, str(CRASH)) if call.stops != "0" else TRUE
    with suppress(Unsupported):
        given = both(*map(_is, [world] * len(holes), holes, values))
        (world.know if sure else lambda fact: world.wish(0, fact))(implies(given, outcome))
        return given
    return TRUE


def _as_seen(result: Any, call: Application) -> Any:
    """A toolbox's texts reach the rule in normal form."""
    if type(result) is dict:
        return {key: _as_seen(part, call) for key, part in result.items()}
    if type(result) is list:
        return [_as_seen(part, call) for part in result]
    return (
        normal(result) if type(result) is str and call.name.isidentifier() and call.name != "str" else result
    )


def _is(world: World, hole: Any, value: Any) -> Term:
    if type(hole) is Flag:
        return same(hole.term, str(value).lower())
    if type(hole) is Input:
        return str(hole.place.holds(value))
    return same(hole.term, world.text(value) if type(hole) is Text else number(value))


def teachable(call: Application) -> list[Any] | None:
    """The unknown parts of its arguments, if they are few and plain enough to try the real function on."""
    holes = list(_holes(call.arguments))
    plain = all(type(hole) in (Text, Number, Flag) for hole in holes)
    return holes if call.real and plain else None


def seed(world: World, call: Application, constants: list[str]) -> None:
    """Try a function of texts on some that are likely to matter, so that the solver has real ones to pick."""
    holes = teachable(call)
    if holes is None or any(type(hole) is not Text for hole in holes) or len(holes) > 2:
        return
    if not holes:
        teach(world, call, [])
        return
    if call.name == "local_time" and type(call.arguments["zone"]) is str and call.arguments["zone"] != "UTC":
        words = [f"2030-06-{10 + hour % 7}T{hour % 24:02}:00:00Z" for hour in range(_MOST_SEEDS)]
    elif any(hole.term in world.dated for hole in holes):
        return
    else:
        own = [part for part in call.arguments.values() if type(part) is str]
        own += [w for part in call.arguments.values() if type(part) is list for w in part if type(w) is str]
        own = [samples.matching(word) for word in own] if call.name.startswith("regex") else own
        base = list(dict.fromkeys([samples.SAME, samples.OTHER, *own, *constants]))[:12]
        words = [*base, "", "1", *(form for w in base for form in (w.upper(), f" {w}"))]
        words += [f"sam@{w.lstrip('@')}" for w in base if "." in w] + ["sam@example.com"]
    chosen = islice(product(dict.fromkeys(words), repeat=len(holes)), _MOST_SEEDS)
    world.wish(1, either(*(teach(world, call, list(values)) for values in chosen)))
    if call.result.kinds == {TEXT} and call.name in (".lower", ".strip", ".casefold", "fold_text"):
        world.wish(3, same(call.result.text, holes[0].term))
