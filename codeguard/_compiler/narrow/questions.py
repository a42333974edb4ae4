"""Asks a small model closed questions, and for the code of one sentence and one tool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import jinja2

from codeguard._compiler.narrow.conditions import UNCONDITIONAL, Condition
from codeguard._compiler.narrow.fields import one_line
from codeguard._compiler.narrow.grammar import ALLOW, ALWAYS, DENY, OTHER_OPENINGS, UNLESS, WHEN, Grammar
from codeguard._compiler.narrow.quantities import in_plain_numbers
from codeguard._compiler.narrow.search import Choice, Done, Predict, search
from codeguard._compiler.narrow.wording import Wording

_QUESTIONS_PER_OPENING = 14
_RARE_OPENING = 0.1
_LIKELY_BAN = 0.25
# Past this share for openings that need no condition, none is written.
_HOPELESS = 0.8


class Predictor(Protocol):
    def next_tokens(self, prefix: str, text: str) -> Mapping[str, float]: ...


@dataclass(frozen=True)
class Reading:
    """A line that the model wrote. `meaning` is when to refuse, or else why the grammar cannot say."""

    opening: str
    meaning: Condition | str
    # Of the opening, and of the rest given the opening.
    lean: float
    probability: float


def ask_code(model: Predictor, wording: Wording, recalled: Sequence[tuple[str, str]] = ()) -> list[Reading]:
    """Lines that say what is refused and, written blind to those, lines that say what is allowed."""
    predict = predictor(
        model,
        "code",
        tool=wording.tool.name,
        description=one_line(wording.tool.description),
        fields=wording.fields,
        recalled=recalled,
        text=in_plain_numbers(wording.text, wording.fields),
    )
    leans = weigh(predict, (DENY, ALLOW, UNLESS, WHEN, ALWAYS, *OTHER_OPENINGS), questions=3, floor=0.05)
    readings = [Reading(o, why, leans[o], 1.0) for o, why in OTHER_OPENINGS.items() if o in leans]
    if leans.get(ALWAYS, 0.0) >= _LIKELY_BAN:
        readings.append(Reading(ALWAYS, UNCONDITIONAL, leans[ALWAYS], 1.0))
    if sum(reading.lean for reading in readings) > _HOPELESS:
        return readings
    grammar = Grammar(wording.fields, wording.quantities)
    # Made to write "unless" where the sentence has none, the model tends to flip the rule.
    permission = UNLESS if leans.get(UNLESS, 0.0) > max(leans.get(ALLOW, 0.0), _RARE_OPENING / 2) else ALLOW
    for opening in (DENY, ALLOW, UNLESS, WHEN):
        lean = leans.get(opening, 0.0)
        if opening in (DENY, permission) or lean >= _RARE_OPENING:
            found = search(
                predict,
                Choice({opening: partial(grammar.after, opening)}),
                questions=_QUESTIONS_PER_OPENING,
                floor=0.15 if lean > 0.3 else 0.35,
                odds=lambda meaning: 1 if isinstance(meaning, str) else wording.odds(meaning),
            )
            readings += [Reading(opening, m, lean, line.probability) for m, line in found]
    return readings


def weigh(
    predict: Predict, options: Sequence[str], questions: int = 5, floor: float = 0.01
) -> dict[str, float]:
    """The probability of each option, but for those that are too unlikely to ask about."""
    chances: dict[str, float] = {}
    grammar = Choice({option: partial(Done, option) for option in options})
    for option, line in search(predict, grammar, questions=questions, floor=floor):
        chances[option] = chances.get(option, 0.0) + line.probability
    return chances


def predictor(model: Predictor, name: str, **values: Any) -> Predict:
    """Continues the template `name`, whose examples never vary and so are read only once."""
    macros = _macros(name)
    prefix, question = str(macros.examples()), str(macros.question(**values))
    return cache(lambda written: model.next_tokens(prefix, question + written))


@cache
def _macros(name: str) -> Any:
    loader = jinja2.PackageLoader("codeguard._compiler.narrow", "prompts")
    return (
        jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined)
        .get_template(f"{name}.jinja")
        .module
    )
