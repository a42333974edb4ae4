"""What makes an example real and easy to read: usual values, and what unknown functions really give."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

from codeguard._analysis import samples, schemas
from codeguard._analysis.proofs import places, terms
from codeguard._analysis.proofs.inputs import ActionInput
from codeguard._analysis.proofs.paths import CRASH, borrowed_frame
from codeguard._analysis.proofs.places import ABSENT, NAMED, NULL, NUMBER, TEXT, Application, Place, World
from codeguard._analysis.proofs.terms import TRUE, Term, Unsupported, both, either, negated, same
from codeguard._analysis.proofs.values import SETS, Flag, Input, Number, Text, mapped
from codeguard._core.errors import Refuse
from codeguard._core.limits import STEPS_PER_RULE
from codeguard._core.values import normal
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.views import RESULT

_MOST_SEEDS = 48


def describe(world: World, place: Place) -> None:
    """Say what is usual at a place, and what would read best. This comes after all code has been followed."""
    hint = place.hint
    _describe_kind(world, place)
    if values := schemas.choices(hint):
        world.expect(either(place.among({ABSENT, NULL}), place.one_of(values)))
    for key, part in place.entries.items() if place.keys else ():
        listed = [both(f"(> {place.length} {n})", same(key, each.text)) for n, each in place.keys.items()]
        world.bounds[either(part.among({ABSENT}), f"(> {place.length} {len(place.keys)})", *listed)] = ""
    world.wish(1, negated(place.among({places.MALFORMED})))
    if place.name == ("approved_by",):
        world.wish(2, f"(= {place.length} 0)")
    texts = [item.text for item in place.items.values() if item.has("text")]
    world.wish(2, f"(distinct {' '.join(texts)})" if texts[1:] else TRUE)
    first = place.items[0].entries if 0 in place.items else {}
    for name, value in hint.get("x-first", {}).items():
        world.expect(first[world.text(name)].holds(value) if world.text(name) in first else TRUE)
    if place.has("length"):
        world.expect(f"(> {place.length} 0)" if hint.get("x-filled") else TRUE)
        world.wish(1, f"(<= {place.length} 200)")
        world.wish(3, f"(<= {place.length} {places.ITEMS})", f"(>= {place.length} 1)")
        world.wish(4, f"(<= {place.length} 2)", f"(<= {place.length} 1)")
    if place.has("number"):
        _describe_number(world, place, place.number)
    if place.has("text"):
        _describe_text(world, place, place.text)
    if place.has("flag"):
        world.wish(6, negated(place.flag))


def _describe_kind(world: World, place: Place) -> None:
    names = {*schemas.types(place.hint), schemas.kind(place.hint)}
    read = {"boolean": place.has("flag"), "number": place.has("number"), "string": place.has("text")}
    read |= {"array": bool(place.items), "object": bool(place.entries or place.fields)}
    # What no schema describes is taken to be of a kind that the code expects.
    kinds = {NAMED[name] for name in names & NAMED.keys()} & place.kinds
    kinds = kinds or {NAMED[name] for name in read if read[name]} & place.kinds or set(NAMED.values())
    world.wish(5, place.among(kinds - {places.BOOLEAN}) if NUMBER in kinds else TRUE)
    # Which of two programs first stumbles over a gap that neither looks for says nothing about them.
    gaps = {ABSENT} if (place.asked or place.name[-1] is ...) and not place.needed else set()
    if place.asked and ("null" in names or (not place.hint and place.origin == RESULT)):
        gaps.add(NULL)
    if place.kinds & (kinds | gaps):
        world.expect(place.among(kinds | gaps))
    world.wish(2, place.among(kinds))


def _describe_number(world: World, place: Place, term: Term) -> None:
    if not place.whole and {"integer", "number"} & {*schemas.types(place.hint)} == {"integer"}:
        world.expect(f"(is_int {term})")
    world.wish(1, f"(<= (- 1000000000000.0) {term} 1000000000000.0)")
    world.wish(3, f"(>= {term} 0.0)")
    world.wish(4, f"(> {term} 0.0)")
    edges = sorted(world.edges.get(term, ()))
    world.wish(5, *(same(term, terms.number(edge + step)) for step in (0, 1, -1) for edge in edges[:6]))
    world.wish(6, f"(<= {term} 10000.0)", f"(<= {term} 100.0)")
    world.wish(7, f"(<= {term} 10.0)")


def _describe_text(world: World, place: Place, term: Term) -> None:
    seen = [each for each in place.hint.get("examples", ()) if isinstance(each, str)]
    tested = [same(term, constant) for subject, constant in world.equations.values() if subject == term]
    if seen and tested and place.origin == RESULT:
        # A status that neither a fixture nor a rule has heard of is not one that the system gives.
        world.expect(either(*(same(term, world.text(each)) for each in seen), *tested))
    if term in world.dated or schemas.choices(place.hint):
        return
    usual = samples.sample({**place.hint, "type": "string"}, place.label)
    options = [same(term, world.text(each)) for each in (usual, *seen[1:4], samples.OTHER, "y8", "x7")]
    if "pattern" in place.hint or "format" in place.hint:
        world.wish(1, options[0])
    world.wish(3, negated(same(term, '""')))
    world.wish(4, either(*options, *tested))
    world.wish(6, options[0])


def holes_of(call: Application) -> list[Any] | None:
    """The unknown parts of its arguments, if they are plain enough to try the real function on."""
    holes = list(_stand_ins(call.arguments))
    return holes if call.real and all(type(hole) in (Text, Number, Flag) for hole in holes) else None


def _stand_ins(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple, dict):
        for part in value.items() if type(value) is dict else value:
            yield from _stand_ins(part)
    elif type(value) in (Text, Number, Flag, Input, ActionInput, *SETS):
        yield value


def teach(world: World, call: Application, values: list[Any]) -> Term:
    """Tell the solver what a function really gives on these values. Returns that it is called with them."""
    assert call.real
    pairs = list(zip(_stand_ins(call.arguments), values, strict=True))
    filling = {id(hole): value for hole, value in pairs}
    try:
        with borrowed_frame(STEPS_PER_RULE):
            result = call.real(**mapped(lambda part: filling.get(id(part), part), call.arguments))
        # A toolbox's texts reach the rule in normal form.
        if call.name.isidentifier() and call.name != "str":
            result = mapped(lambda part: normal(part) if type(part) is str else part, result)
        outcome = both(same(call.stops, "0"), call.result.holds(result))
    except Refuse as refusal:
        outcome = same(call.stops, str(SEVERITY[refusal.decision]))
    except Unsupported:
        return TRUE
    except Exception:
        outcome = same(call.stops, str(CRASH)) if call.stops != "0" else TRUE
    with suppress(Unsupported):
        literal: dict[type, Callable[[Any], Term]] = {
            Text: world.text,
            Number: terms.number,
            Flag: lambda flag: str(flag).lower(),
        }
        given = both(*(same(hole.term, literal[type(hole)](value)) for hole, value in pairs))
        # 5 and 5.0 are one number to the solver, so what is found for one is only wished for.
        if all(type(hole) is not Number or hole.whole for hole, _ in pairs):
            world.know(terms.implies(given, outcome))
        else:
            world.wish(0, terms.implies(given, outcome))
        return given
    return TRUE


def seed(world: World, call: Application, constants: list[str]) -> None:
    """Try a function of texts on some that are likely to matter, so that the solver has real ones to pick."""
    holes = holes_of(call)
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
