"""Dates and times, which are texts to a rule. Those in three plain forms also have a number of seconds.

Nothing is claimed of a text in any other form, so the proofs hold for those too.
"""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import lru_cache

from codeguard._analysis import samples
from codeguard._analysis.proofs.places import Application, Place, World
from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, both, either, implies, negated, same

OTHER, DATE, INSTANT, CLOCK = range(4)
DAY = 86_400
EXPLAINED = ("days_between", "seconds_between", "hours_between", "years_between", "local_time")
_FIRST = datetime(1, 1, 1)
_LAST = (datetime(9999, 12, 31) - _FIRST).days * DAY + DAY
_NOON = (datetime(2030, 6, 12) - _FIRST).days * DAY + DAY // 2
# Each form's seconds, and its part of "2030-06-12T12:00:00Z".
_FORMS = {
    DATE: (range(0, _LAST, DAY), slice(0, 10)),
    INSTANT: (range(_LAST), slice(0, 20)),
    CLOCK: (range(DAY), slice(11, 19)),
}
_NAMED = {"date": DATE, "date-time": INSTANT, "time": CLOCK}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def written(form: int, seconds: int) -> str:
    return f"{(_FIRST + timedelta(seconds=seconds)).isoformat()}Z"[_FORMS[form][1]]


@lru_cache(maxsize=1024)
def _cut(form: int, text: str) -> int:
    """The seconds of the first text of this form that does not sort before the given one."""
    moments = _FORMS[form][0]
    return bisect_left(moments, text, key=lambda seconds: written(form, seconds)) * moments.step


def form(world: World, text: Term) -> Term:
    return world.unknown("form", "Int", [(text, "String")])


def seconds(world: World, text: Term) -> Term:
    return world.unknown("seconds", "Int", [(text, "String")])


def _day(world: World, text: Term) -> Term:
    return f"(div {seconds(world, text)} {DAY})"


def _dated(world: World, text: Term, *forms: int) -> Term:
    """That the text has one of these forms."""
    kind, moment = form(world, text), seconds(world, text)
    if text not in world.dated:
        world.dated[text] = None
        again = world.unknown("written", "String", [(kind, "Int"), (moment, "Int")])
        world.know(
            f"(<= {OTHER} {kind} {CLOCK})",
            f"(<= 0 {moment} {_LAST - 1})",
            either(f"(= {kind} {OTHER})", same(text, again)),
            implies(f"(= {kind} {DATE})", f"(= (mod {moment} {DAY}) 0)"),
            implies(f"(= {kind} {CLOCK})", f"(< {moment} {DAY})"),
        )
    return either(*(f"(= {kind} {each})" for each in forms))


def earlier(world: World, left: Term, right: Term) -> Term:
    """Python's order of texts. Every countable order fits among the reals."""
    ranks = [world.unknown("rank", "Real", [(text, "String")]) for text in (left, right)]
    less = f"(< {ranks[0]} {ranks[1]})"
    world.know(implies(same(*ranks), same(left, right)))
    constants = {term: text for text, term in world.texts.items()} if '"' in (left[0], right[0]) else {}
    for each in _FORMS:
        if right in constants:
            exact, texts = f"(< {seconds(world, left)} {_cut(each, constants[right])})", [left]
        elif left in constants:
            exact, texts = f"(>= {seconds(world, right)} {_cut(each, constants[left] + chr(0))})", [right]
        else:
            exact, texts = f"(< {seconds(world, left)} {seconds(world, right)})", [left, right]
        world.know(implies(both(*(_dated(world, text, each) for text in texts)), same(less, exact)))
    world.dated |= dict.fromkeys((left, right))
    return FALSE if left == right else less


def date_part(world: World, text: Term, result: Term) -> None:
    """What `text[:10]` is."""
    exact = both(_dated(world, result, DATE), same(_day(world, result), _day(world, text)))
    world.know(implies(_dated(world, text, DATE, INSTANT), exact))


def explain(world: World, call: Application, given: dict[str, Term], are_texts: Term) -> None:
    """What a function of the core toolbox gives, where it reads plain dates in UTC."""
    in_utc = same(given["zone"], world.text("UTC")) if "zone" in given else TRUE
    texts = [given[key] for key in ("start", "end", "when") if key in given]
    plain = both(are_texts, in_utc, *(_dated(world, text, DATE, INSTANT) for text in texts))
    if call.name == "local_time":
        facts = _local_time(world, call.result, *texts)
        world.wish(2, in_utc)
    else:
        facts = _span(world, call.name, call.result.number, *texts)
    world.know(implies(plain, same(call.stops, "0"), *facts))


def _span(world: World, name: str, result: Term, start: Term, end: Term) -> list[Term]:
    unit = _day if name in ("days_between", "years_between") else seconds
    gap = f"(to_real (- {unit(world, end)} {unit(world, start)}))"
    if name == "years_between":
        return [f"(<= (- 3.0) (- {gap} (* 365.2425 {result})) 369.0)"]
    if name == "hours_between":
        # It is rounded to 28 digits, unless it comes out even.
        even = implies(f"(is_int (/ {gap} 9.0))", same(f"(* 3600.0 {result})", gap))
        return [f"(<= (- 0.000000001) (- (* 3600.0 {result}) {gap}) 0.000000001)", even]
    return [same(result, gap)]


def _local_time(world: World, result: Place, when: Term) -> list[Term]:
    """Says what holds in any zone, and returns what holds in UTC."""
    date, clock = result.field("date").text, result.field("time").text
    hour, minute = (f"(to_int {result.field(key).number})" for key in ("hour", "minute"))
    is_date, is_clock = _dated(world, date, DATE), _dated(world, clock, CLOCK)
    time, weekday = seconds(world, clock), result.field("weekday").text
    days = [(f"(= (mod {_day(world, date)} 7) {n})", world.text(day)) for n, day in enumerate(_WEEKDAYS)]
    world.know(is_date, f"(<= 0 {hour} 23)", f"(<= 0 {minute} 59)")
    world.know(implies(is_clock, f"(<= 0 (- {time} (* 3600 {hour}) (* 60 {minute})) 59)"))
    world.know(*(implies(is_day, same(weekday, day)) for is_day, day in days))
    return [is_clock, same(f"(+ {seconds(world, date)} {time})", seconds(world, when))]


def describe(world: World) -> None:
    """Tie the texts that are written out to their seconds, and wish for dates that are easy to read."""
    if not world.dated:
        return
    for text, term in list(world.texts.items()):
        kind = next((each for each in _FORMS if text[:1].isdigit() and _is_written(each, text)), OTHER)
        if kind != OTHER:
            world.know(_dated(world, term, kind), same(seconds(world, term), str(_cut(kind, text))))
        else:
            world.know(same(form(world, term), str(OTHER)))
    ordered = [term for text, term in sorted(world.texts.items()) if term in world.dated]
    ranks = [world.unknown("rank", "Real", [(term, "String")]) for term in ordered]
    world.know(f"(< {' '.join(ranks)})" if len(ranks) > 1 else TRUE)
    for place in list(world.places.values()):
        if place.has("text") and place.text in world.dated and len(place.name) > 1:
            _describe(world, place)


def _is_written(form: int, text: str) -> bool:
    moment = _cut(form, text)
    return moment in _FORMS[form][0] and written(form, moment) == text


def _describe(world: World, place: Place) -> None:
    text, moment = place.text, seconds(world, place.text)
    seen = next((each for each in place.hint.get("examples", ()) if isinstance(each, str)), "")
    wanted = _NAMED.get(samples.text_format(place.hint, place.label))
    wanted = DATE if len(seen) == 10 else INSTANT if seen else wanted
    if place.hint.get("format") in ("date", "date-time") and wanted:
        world.expect(_dated(world, text, wanted))
    world.wish(1, negated(_dated(world, text, OTHER)))
    world.wish(2, _dated(world, text, wanted) if wanted else _dated(world, text, DATE, INSTANT))
    near = [f"(<= {_NOON - span * DAY} {moment} {_NOON + span * DAY})" for span in (40_000, 4000, 400, 4)]
    world.wish(3, either(_dated(world, text, CLOCK), near[0]))
    world.wish(4, f"(= (mod {moment} 60) 0)")
    world.wish(5, *near[1:3], f"(= (mod {moment} 3600) 0)")
    world.wish(7, near[3])
