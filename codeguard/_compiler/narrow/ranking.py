"""Weighs what the model wrote, and small edits of it, by probability and by the sentence's wording."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from codeguard._compiler.narrow.conditions import (
    UNCONDITIONAL,
    Compare,
    Condition,
    Group,
    Match,
    Values,
    holds,
    join,
    negate,
)
from codeguard._compiler.narrow.grammar import ALLOW, ALWAYS, DENY, UNLESS, WHEN, factors_for
from codeguard._compiler.narrow.probes import probes_for
from codeguard._compiler.narrow.questions import Reading
from codeguard._compiler.narrow.wording import Wording

# What either side grants a candidate that it did not write, and a small edit of one that it did.
_UNWRITTEN = 0.02
_EDIT_ODDS = 0.03
# "Allow only if A and B" is this model's commonest way of saying "when A, allow only if B".
_SCOPE_ODDS = 0.5
# How much less the side counts that the model leans away from.
_TILT = 0.3
_EDITED_READINGS = 5
_NEIGHBOURS = {">": ">=", ">=": ">", "<": "<=", "<=": "<"}


@dataclass
class Candidate:
    """Conditions that decide every probe alike, under the likeliest of them."""

    condition: Condition
    refuses: tuple[bool, ...]
    odds: float
    # How far the model leans to saying what is refused, rather than what is allowed.
    lean: float
    # The probability that the model gave it when asked what is refused, and when asked what is allowed.
    as_refusal: float = 0.0
    as_permission: float = 0.0

    @property
    def weight(self) -> float:
        """A product, so that what both sides wrote beats what one side was sure of."""
        refusal = math.pow(self.as_refusal + _UNWRITTEN, 1 - _TILT * (1 - self.lean))
        return refusal * math.pow(self.as_permission + _UNWRITTEN, 1 - _TILT * self.lean) * self.odds

    @property
    def unprompted(self) -> float:
        """The probability that the model writes it when left to choose the side."""
        return self.lean * self.as_refusal + (1 - self.lean) * self.as_permission


@dataclass(frozen=True)
class Ranking:
    """`beyond` holds the probability of each reason why the grammar cannot say what the sentence does."""

    wording: Wording
    candidates: list[Candidate]
    probes: list[Values]
    beyond: dict[str, float]


def rank(readings: Sequence[Reading], wording: Wording) -> Ranking:
    """Candidates, heaviest first, without tests that never hold or always do."""
    beyond: defaultdict[str, float] = defaultdict(float)
    for reading in readings:
        if isinstance(reading.meaning, str):
            beyond[reading.meaning] += reading.lean * reading.probability
    refusals = _side([reading for reading in readings if reading.opening == DENY], wording)
    permissions = _side(
        [reading for reading in readings if reading.opening in (ALLOW, UNLESS, WHEN)], wording
    )
    odds = {condition: wording.odds(condition) for condition in (*refusals, *permissions)}
    lean = next((reading.lean for reading in readings if reading.opening == DENY), 0.0)
    probes = probes_for(list(odds))
    alike: dict[tuple[bool, ...], Candidate] = {}
    for condition in sorted(odds, key=lambda c: -odds[c] * (refusals[c] + permissions[c])):
        refuses = tuple(holds(condition, probe) for probe in probes)
        if any(refuses) and not all(refuses):
            candidate = alike.setdefault(refuses, Candidate(condition, refuses, odds[condition], lean))
            candidate.as_refusal += refusals[condition]
            candidate.as_permission += permissions[condition]
    for reading in (reading for reading in readings if reading.opening == ALWAYS):
        refuses = (True,) * len(probes)
        odds_of_ban = wording.odds(UNCONDITIONAL)
        alike[refuses] = Candidate(UNCONDITIONAL, refuses, odds_of_ban, lean, reading.lean, reading.lean)
    return Ranking(wording, sorted(alike.values(), key=lambda c: -c.weight), probes, dict(beyond))


def _side(readings: Sequence[Reading], wording: Wording) -> defaultdict[Condition, float]:
    """The probability of each condition, among the lines with these openings."""
    leans = {reading.opening: reading.lean + 0.01 for reading in readings}
    chances: defaultdict[Condition, float] = defaultdict(float)
    for reading in readings:
        if not isinstance(meaning := reading.meaning, str):
            chance = reading.probability * leans[reading.opening] / sum(leans.values())
            chances[meaning] += chance
            if reading.opening in (ALLOW, UNLESS) and isinstance(meaning, Group) and meaning.joint == "or":
                scope, *rest = meaning.parts
                if isinstance(scope, Match):
                    chances[join("and", negate(scope), join("or", *rest))] += chance * _SCOPE_ODDS
    for condition, chance in sorted(chances.items(), key=lambda item: -item[1])[:_EDITED_READINGS]:
        for edited in _edits(condition, wording):
            chances[edited] = max(chances[edited], chance * _EDIT_ODDS)
    return chances


def _edits(condition: Condition, wording: Wording) -> Iterator[Condition]:
    """The near misses of a small model: polarity, a boundary, a joint, one test or one value."""
    yield negate(condition)
    if isinstance(condition, Group):
        parts = condition.parts
        yield join("or" if condition.joint == "and" else "and", *parts)
        for index, part in enumerate(parts):
            yield join(condition.joint, *parts[:index], *parts[index + 1 :])
            for edited in _edits(part, wording):
                yield join(condition.joint, *parts[:index], edited, *parts[index + 1 :])
    elif isinstance(condition, Compare):
        if condition.op in _NEIGHBOURS:
            yield replace(condition, op=_NEIGHBOURS[condition.op])
        if condition.other:
            yield from (replace(condition, number=f) for q in wording.quantities for f in factors_for(q))
    elif isinstance(condition, Match) and condition.how == "is" and condition.texts:
        for value in dict.fromkeys((*condition.texts, *condition.field.choices)):
            kept = tuple(text for text in condition.texts if text != value)
            if texts := kept if value in condition.texts else (*kept, value):
                yield replace(condition, texts=texts)
    elif isinstance(condition, Match) and condition.other:
        others = (f for f in wording.fields if f.kind == "text" and f != condition.other)
        yield from (replace(condition, field=field) for field in others)
