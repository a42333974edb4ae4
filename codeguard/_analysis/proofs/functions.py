"""Unknown functions: toolbox calls, lookups, and whatever else depends on its arguments alone."""

import sys
import types
import typing
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache, reduce
from traceback import walk_stack
from typing import Any

from codeguard._analysis.proofs import dates, inputs, terms
from codeguard._analysis.proofs.inputs import ActionInput, History
from codeguard._analysis.proofs.paths import CRASH, UNANSWERED, TooLong, crash, may_ask, path
from codeguard._analysis.proofs.places import NULL, TEXT, Application, Place
from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, Unsupported, both, either, negated, same
from codeguard._analysis.proofs.values import SETS, Flag, Input, Number, Text, mapped, plainest
from codeguard._core.rules import Schema
from codeguard._core.schema import TYPES, Node
from codeguard._core.toolbox import Function
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.load import FILENAME
from codeguard._sandbox.views import RESULT, Items, view

_EVERY_ENDING: tuple[int | Term, ...] = (*(rank for rank in SEVERITY.values() if rank), CRASH)
_SCALARS = {kind: name for name in ("boolean", "number", "integer", "string", "null") for kind in TYPES[name]}
# A lookup that finds no record gives verify, so its result is never None.
_FOUND = {"type": ["object", "array", "string", "number", "boolean"]}


def outline(value: Any, holes: list[tuple[Term, str]]) -> Any:
    """A name for the value, with holes for its texts and whole numbers, whose terms go into `holes`."""
    match value := plainest(value):
        case str() | Text():
            holes += [(_text_in(value), "String"), ("0", "Int")]
            return str
        case Input(place) if TEXT in value.kinds:
            # If it is a text, it is like any equal one. If not, a number other than 0 stands for it.
            other = place.world.unknown((place.name, "which"), "Int", place.arguments)
            place.world.know(f"(> {other} 0)")
            holes += [(place.text, "String"), (terms.choice(place.among({TEXT}), "0", other), "Int")]
            return str
        case Input(place):
            holes += place.arguments
            return Input, place.name
        case Number(whole=True):
            holes.append((value.term, "Real"))
            return int
        case Number(source=source) | Flag(source):
            return type(value).__name__, source
        case History() | ActionInput():
            return type(value)
        case int() | Decimal() | None:
            return repr(value)
    if type(value) not in (list, tuple, dict, *SETS):
        raise Unsupported("handing on a step or a function")
    parts = value.items() if type(value) is dict else value
    parts = sorted(parts, key=lambda v: repr(getattr(v, "term", v))) if type(value) in SETS else parts
    return type(value), *(outline(part, holes) for part in parts)


def _text_in(value: Any) -> Term:
    """The term of an argument that is or may be a text. Of any other, nothing."""
    if type(value) is Input and TEXT in value.place.kinds:
        return value.place.text
    return value.term if type(value) is Text else path.world.text(value) if type(value) is str else ""


def _apply(
    name: str | tuple[str, str],
    arguments: dict[str, Any],
    result: Schema,
    endings: tuple[int | Term, ...],
    real: Callable[..., Any] | None = None,
    hint: Schema | None = None,
    *,
    usual: bool = True,
    asks: bool = False,
) -> Application:
    """`name` is a label, or starts with one. `endings` are how it may end the rule: if `usual`, seldom.

    If it `asks`, an escalation that is approved, or a question that is confirmed, is left to the caller.
    """
    world, holes = path.world, list[tuple[Term, str]]()
    root = name, outline(tuple(arguments.values()), holes), tuple(arguments)
    if (call := world.applications.get(key := (root, tuple(holes)))) is None:
        node = Node(result)
        gaps = {NULL} if type(None) in node.types else set()
        place = Place(world, (root,), tuple(holes), RESULT, node, hint or result, gaps)
        stops = world.unknown((root, "stops"), "Int", holes) if endings else "0"
        world.know(either(*(same(stops, str(ending)) for ending in (0, *endings))))
        world.expect(same(stops, "0") if usual else TRUE)
        # The arguments are copied, so that they outlive the path.
        label, given = name if isinstance(name, str) else name[0], mapped(plainest, arguments)
        call = world.applications[key] = Application(label, given, place, stops, real)
        _as_in_fixtures(call)
    if path.setting.code not in call.codes:
        lines = (line for frame, line in walk_stack(sys._getframe()) if frame.f_code.co_filename == FILENAME)
        call.codes[path.setting.code] = next(lines, 1)
    if endings:
        goes_on = either(same(call.stops, "0"), *([_approved(call), _confirmed(call)] if asks else []))
        path.end_if(negated(goes_on), call.stops if len(endings) > 1 else endings[0])
    return call


def _approved(call: Application) -> Term:
    return both(same(call.stops, str(SEVERITY["escalate"])), inputs.lifts())


def _confirmed(call: Application) -> Term:
    return same(call.stops, str(SEVERITY["confirm"])) if path.setting.confirmed else FALSE


def _as_in_fixtures(call: Application) -> None:
    world, hint = path.world, call.result.hint
    for name, value in call.arguments.items():
        if (term := _text_in(value)) and name in hint.get("x-echoes", ()):
            world.expect(call.result.field(name).equals_text(term))
        if term and type(sample := hint.get("x-arguments", {}).get(name)) is str:
            world.wish(3, same(term, world.text(sample)))


def computed(name: str, real: Callable[..., Any], kind: Schema, *values: Any, may_crash: bool = True) -> Any:
    """The result of one of the sandbox's own operations, which a formula does not spell out."""
    arguments = {str(position): value for position, value in enumerate(values)}
    call = _apply(name, arguments, kind, (CRASH,) if may_crash else (), lambda **given: real(*given.values()))
    return plainest(Input(call.result))


def summarised(name: str, given: Any, kind: str, work: Callable[[], Any]) -> Any:
    """The work's result or, if it meets too long a list, an unknown function of all that it could read."""
    try:
        return work()
    except TooLong:
        endings = (*_EVERY_ENDING, UNANSWERED) if path.setting.asking else _EVERY_ENDING
        try:
            call = _apply(("a loop", name), {"given": given}, {"type": kind}, endings, usual=False)
        except Unsupported:
            raise TooLong from None
        return Input(call.result, summary=True)


def toolbox_call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    for value in (*args, *kwargs.values()):
        if type(value) is not History:
            inputs.take_whole(value)
    function, hint = path.setting.functions[name], path.setting.hints.get(f"{name}()")
    if function.lookup:
        given = crash() if args else dict(sorted(kwargs.items()))
        call = _apply(name, given, _FOUND, (SEVERITY["verify"], CRASH), hint=hint)
        call.live = call.lookup = True
        return Input(call.result)
    if name == "user_confirmed":
        return path.setting.confirmed
    try:
        bound = function.inspected.bind(*args, **kwargs)
    except TypeError:
        crash()
    asks, endings = may_ask(function), _EVERY_ENDING
    if not asks:
        bound.apply_defaults()
        if type(bound.arguments.get("tools")) is str:
            bound.arguments["tools"] = [bound.arguments["tools"]]
        hint = inputs.LOGS["steps"] if name == "matching_steps" else hint
        endings = tuple(each for each in endings if each != SEVERITY["confirm"])

    def real(**given: Any) -> Any:
        bound.arguments.update(given)
        return function.call(*bound.args, **bound.kwargs)

    pure = not function.live and History not in map(type, bound.arguments.values())
    safe = real if pure and str(function.call.__module__).startswith("codeguard_toolboxes.") else None
    versioned, result = (name, path.setting.versions[name]), _result_schema(function.call)
    call = _apply(versioned, dict(bound.arguments), result, endings, safe, hint, asks=asks)
    call.live = function.live
    if asks:
        return _once_lifted(function, call)
    if not call.explained:
        call.explained = True
        _explain(call)
    return Input(call.result)


def _once_lifted(function: Function, call: Application) -> Any:
    """A refusal that is lifted may bring a result, which is then like any other."""
    bare = path.world.unknown(("has no result", call.result.name), "Bool", call.result.arguments)
    if function.name not in path.setting.answers:
        path.end_if(both(bare, _approved(call)), UNANSWERED)
    elif path.holds(both(bare, _approved(call))):
        return _viewed(path.setting.answers[function.name])
    return None if path.holds(both(bare, _confirmed(call))) else Input(call.result)


def _viewed(value: Any) -> Any:
    if type(value) is dict:
        return {key: _viewed(part) for key, part in value.items()}
    return Items(map(_viewed, value)) if type(value) is list else view(value, None, RESULT, None, None)


def in_cents(amount: Any, rounded: Term, places: Any) -> None:
    """Rounding to cents changes nothing but fractions of a cent, which no amount should have."""
    if type(amount) is Number and type(places) is int and places >= 2:
        path.world.bounds[same(amount.term, rounded)] = "amounts in whole cents"


def _explain(call: Application) -> None:
    """What is known of the functions that every policy has."""
    given = call.arguments
    if call.name in ("count_calls", "count_across_runs"):
        path.world.know(f"(>= {call.result.number} 0.0)")
    if call.name == "round_money" and type(given["amount"]) is Number and type(given["places"]) is int:
        in_cents(given["amount"], call.result.number, given["places"])
    if call.name in dates.EXPLAINED:
        keys = [key for key in given if key in ("start", "end", "when", "zone")]
        given = {key: given[key] for key in keys if key != "zone" or given[key] is not None}
        texts = {key: _text_in(value) for key, value in given.items()}
        if {"", '""'}.isdisjoint(texts.values()):
            are_texts = [value.place.among({TEXT}) for value in given.values() if type(value) is Input]
            dates.explain(path.world, call, texts, reduce("(and {} {})".format, are_texts, TRUE))


@lru_cache(maxsize=512)
def _result_schema(function: Callable[..., Any]) -> Schema:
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
        fields = {key: _schema_of(part, depth + 1) for key, part in typing.get_type_hints(annotation).items()}
        return {"type": "object", "properties": fields, "required": sorted(annotation.__required_keys__)}
    return {}
