"""Unknown functions: toolbox calls, lookups, and whatever else depends on its arguments alone."""

import sys
import types
import typing
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from codeguard._analysis.proofs import dates
from codeguard._analysis.proofs.inputs import STEP, ActionInput, History, list_of, take_whole
from codeguard._analysis.proofs.paths import CRASH, UNANSWERED, current
from codeguard._analysis.proofs.places import NULL, TEXT, Application, Place
from codeguard._analysis.proofs.terms import (
    FALSE,
    TRUE,
    Term,
    Unsupported,
    both,
    choice,
    either,
    negated,
    same,
)
from codeguard._analysis.proofs.values import Flag, Input, Number, Text, crash, settled
from codeguard._core.rules import Schema
from codeguard._core.schema import Node
from codeguard._core.toolbox import Function
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.load import FILENAME
from codeguard._sandbox.views import RESULT, Items, view

_SCALARS = {
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    str: "string",
    type(None): "null",
}
_DATED = ("days_between", "seconds_between", "hours_between", "years_between", "local_time")
EVERY_ENDING: tuple[int | str, ...] = (*(rank for rank in SEVERITY.values() if rank), CRASH)
_ALWAYS_LOADED = ("codeguard_toolboxes.core", "codeguard_toolboxes.history")
_COUNTS = ("count_calls", "count_across_runs")


def line() -> int:
    """Of the rule's code that is being followed."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_filename != FILENAME:
        frame = frame.f_back
    return 1 if frame is None else int(frame.f_lineno)


def outline(value: Any, terms: list[tuple[Term, str]]) -> Any:
    """A name for the value, with holes for its texts and whole numbers, which go into `terms`."""
    if type(value) is Input and len(value.kinds) == 1:
        value = settled(value)
    kind = type(value)
    if kind is str or kind is Text:
        terms += [(value.term if kind is Text else current.path.world.text(value), "String"), ("0", "Int")]
        return str
    if kind is Input and TEXT in value.kinds:
        # If it is a text, it is like any equal one. If not, a number other than 0 stands for it.
        place, is_text = value.place, value.place.among({TEXT})
        other = place.world.unknown((place.name, "which"), "Int", place.arguments)
        place.world.know(f"(> {other} 0)")
        terms += [(place.text, "String"), (choice(is_text, "0", other), "Int")]
        return str
    if kind is Number and value.whole:
        terms.append((value.term, "Real"))
        return int
    if kind is Number or kind is Flag:
        return kind.__name__, value.source if kind is Number else value.term
    if kind is Input:
        terms += value.place.arguments
        return Input, value.place.name
    if kind is History or kind is ActionInput:
        return kind
    if kind in (list, tuple, dict):
        return kind, *(outline(part, terms) for part in (value.items() if kind is dict else value))
    if kind in (set, frozenset):
        return kind, *(
            outline(part, terms) for part in sorted(value, key=lambda v: repr(getattr(v, "term", v)))
        )
    if kind in (int, bool, Decimal, type(None)):
        return repr(value)
    raise Unsupported("handing on a step or a function")


def apply(
    name: Any,
    arguments: dict[str, Any],
    result: Schema,
    real: Callable[..., Any] | None = None,
    *,
    endings: tuple[int | Term, ...] = (),
    hint: Schema | None = None,
    live: bool = False,
    usual: bool = True,
    asks: bool = False,
) -> Application:
    """`name` is a label, or a tuple that starts with one. `endings` are how it may end the rule.

    If it `asks`, an escalation that is approved, or a question that is confirmed, is left to the caller.
    """
    path = current.path
    world, terms = path.world, list[tuple[Term, str]]()
    key = (name, outline(tuple(arguments.values()), terms), tuple(arguments)), tuple(terms)
    if key not in world.applications:
        node = Node(result)
        gaps = {NULL} if type(None) in node.types else set()
        place = world.places[(key[0],), key[1]] = Place(
            world, (key[0],), key[1], RESULT, node, hint or result, gaps=gaps
        )
        stops = world.unknown((key[0], "stops"), "Int", terms) if endings else "0"
        world.know(either(*(same(stops, str(ending)) for ending in (0, *endings))))
        world.expect(same(stops, "0") if usual else TRUE)
        label = name if type(name) is str else name[0]
        given = {key: _plainest(value) for key, value in arguments.items()}
        world.applications[key] = Application(label, given, place, stops, real, {}, live)
        _echo(world.applications[key])
    found = world.applications[key]
    if path.setting.code not in found.codes:
        found.codes[path.setting.code] = line()
    if endings:
        goes_on = either(same(found.stops, "0"), *([_approved(found), _confirmed(found)] if asks else []))
        path.end_if(negated(goes_on), found.stops if len(endings) > 1 else endings[0])
    return found


def _approved(call: Application) -> Term:
    return both(same(call.stops, str(SEVERITY["escalate"])), current.path.setting.lifts())


def _confirmed(call: Application) -> Term:
    return same(call.stops, str(SEVERITY["confirm"])) if current.path.setting.confirmed else FALSE


def _echo(call: Application) -> None:
    world, hint = call.result.world, call.result.hint
    for name, value in call.arguments.items():
        term = value.term if type(value) is Text else world.text(value) if type(value) is str else ""
        term = value.place.text if type(value) is Input and TEXT in value.place.kinds else term
        if term and name in hint.get("x-echoes", ()):
            world.expect(call.result.field(name).equals_text(term))
        if term and type(sample := hint.get("x-arguments", {}).get(name)) is str:
            world.wish(3, same(term, world.text(sample)))


def _plainest(value: Any) -> Any:
    """A copy that outlives the path."""
    if type(value) is Input and len(value.kinds) == 1:
        return settled(value)
    if type(value) is dict:
        return {_plainest(key): _plainest(part) for key, part in value.items()}
    return type(value)(map(_plainest, value)) if type(value) in (list, tuple, set, frozenset) else value


def computed(name: str, real: Callable[..., Any], kind: Schema, *values: Any, may_crash: bool = True) -> Any:
    """The result of one of the sandbox's own operations, which a formula does not spell out."""
    arguments = {str(position): value for position, value in enumerate(values)}
    found = apply(
        name, arguments, kind, lambda **given: real(*given.values()), endings=(CRASH,) if may_crash else ()
    )
    value = Input(found.result)
    return settled(value) if len(value.kinds) == 1 else value


def toolbox_call(function: Function, version: str, hint: Schema | None, args: Any, kwargs: Any) -> Any:
    for value in (*args, *kwargs.values()):
        if type(value) is not History:
            take_whole(value)
    path = current.path
    if function.lookup:
        return crash() if args else _look_up(function.name, hint, kwargs)
    if function.name == "user_confirmed":
        return path.setting.confirmed
    try:
        bound = function.inspected.bind(*args, **kwargs)
    except TypeError:
        crash()
    bundled = not may_ask(function)
    if bundled and function.name == "matching_steps":
        hint = list_of(STEP)
    if bundled:
        bound.apply_defaults()
    arguments = dict(bound.arguments)
    if bundled and type(arguments.get("tools")) is str:
        arguments["tools"] = [arguments["tools"]]

    def real(**given: Any) -> Any:
        bound.arguments.update(given)
        return function.call(*bound.args, **bound.kwargs)

    pure = not function.live and not any(type(value) is History for value in arguments.values())
    found = apply(
        (function.name, version),
        arguments,
        result_schema(function.call),
        real if pure and str(function.call.__module__).startswith("codeguard_toolboxes.") else None,
        endings=tuple(each for each in EVERY_ENDING if not bundled or each != SEVERITY["confirm"]),
        hint=hint,
        live=function.live,
        asks=not bundled,
    )
    if not bundled:
        # A refusal that is lifted may bring a result, which is then like any other.
        bare = path.world.unknown(("has no result", found.result.name), "Bool", found.result.arguments)
        if function.name not in path.setting.answers:
            path.end_if(both(bare, _approved(found)), UNANSWERED)
        elif path.holds(both(bare, _approved(found))):
            return _viewed(path.setting.answers[function.name])
        if path.holds(both(bare, _confirmed(found))):
            return None
    if bundled and not found.explained:
        found.explained = True
        _explain(found)
    return Input(found.result)


def _viewed(value: Any) -> Any:
    if type(value) is dict:
        return {key: _viewed(part) for key, part in value.items()}
    return Items(map(_viewed, value)) if type(value) is list else view(value, None, RESULT, None, None)


def may_ask(function: Function) -> bool:
    """Whether an approval or a confirmation can give it another answer than it has without one.

    Lookups and the toolboxes that every policy has never escalate, and they confirm only their usual result.
    """
    return not function.lookup and not str(function.call.__module__).startswith(_ALWAYS_LOADED)


def _look_up(name: str, hint: Schema | None, arguments: dict[str, Any]) -> Input:
    """One that finds no record gives verify, so a result is never None."""
    result = {"type": ["object", "array", "string", "number", "boolean"]}
    endings = SEVERITY["verify"], CRASH
    found = apply(name, dict(sorted(arguments.items())), result, endings=endings, hint=hint, live=True)
    found.lookup = True
    return Input(found.result)


def in_cents(amount: Number, rounded: Term, places: int) -> None:
    """Rounding to cents changes nothing but fractions of a cent, which no amount should have."""
    if places >= 2:
        current.path.world.bounds[same(amount.term, rounded)] = "amounts in whole cents"


def _explain(found: Application) -> None:
    world, given = current.path.world, dict(found.arguments)
    if found.name in _COUNTS:
        world.know(f"(>= {found.result.number} 0.0)")
    if found.name == "round_money" and type(given["amount"]) is Number and type(given["places"]) is int:
        in_cents(given["amount"], found.result.number, given["places"])
    if found.name in _DATED:
        for key in given.keys() & {"start", "end", "when", "zone"}:
            value = given[key]
            if type(value) not in (str, Text) and (key, type(value)) != ("zone", type(None)):
                if type(value) is not Input or TEXT not in value.place.kinds:
                    return
                found.when = f"(and {found.when} {value.place.among({TEXT})})"
                value = Text(value.place.text)
            given[key] = value.term if type(value) is Text else value and world.text(value)
        if not any(type(value) is str and not value for value in given.values()):
            dates.explain(world, found, given)


@lru_cache(maxsize=512)
def result_schema(function: Callable[..., Any]) -> Schema:
    try:
        return _schema_of(typing.get_type_hints(function).get("return"), 0)
    except (NameError, TypeError):
        return {}


def _schema_of(annotation: Any, depth: int) -> Schema:
    """What an annotation promises. Anything unfamiliar promises nothing."""
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if depth > 6:
        return {}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema_of(part, depth + 1) for part in parts]}
    if origin is list:
        return {"type": "array", "items": _schema_of(parts[0], depth + 1) if parts else {}}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _schema_of(parts[1], depth + 1) if parts else {}}
    if typing.is_typeddict(annotation):
        fields = {
            name: _schema_of(part, depth + 1) for name, part in typing.get_type_hints(annotation).items()
        }
        return {"type": "object", "properties": fields, "required": sorted(annotation.__required_keys__)}
    return {}
