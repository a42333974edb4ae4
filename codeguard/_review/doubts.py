"""What a compile leaves for the policy's owner, folded so that each cause is asked about once."""

from dataclasses import dataclass, field, replace
from typing import Any

from codeguard._analysis.probes import Probe, as_json, inputs, recorded
from codeguard._core.rules import Case, Rule
from codeguard._core.values import jsonable
from codeguard._review.review import Review
from codeguard._review.wording import DECISIONS, in_words


@dataclass
class Doubt:
    """With a `probe`, two readings differ on its case. Without one, only a person who reads can tell."""

    text: str
    probe: Probe | None = None
    rules: list[Rule] = field(default_factory=list)


def doubts(review: Review) -> list[Doubt]:
    found: dict[str, Doubt] = {}
    for rule in review.compiled.rules:
        # A rule's first flags are its disputed cases, in order.
        disputed = [probe for probe in recorded(rule) if probe.disputed]
        for number, flag in enumerate(rule.flags):
            probe = disputed[number] if number < len(disputed) else None
            cause = as_json(inputs(probe.case)) if probe else flag
            text = _disputed(review, rule, probe) if probe else flag
            found.setdefault(cause, Doubt(text, probe)).rules.append(rule)
    return list(found.values())


def _disputed(review: Review, rule: Rule, probe: Probe) -> str:
    verdict = review.engine([replace(rule, shadow=False)]).run_case(probe.case)
    why = "".join(f" ({reason.message})" for reason in verdict.reasons[:1])
    case = in_words(probe.case, verdict.calls, [rule.code, rule.checks.get("second", {}).get("code", "")])
    first, second = DECISIONS[probe.decision], DECISIONS[str(probe.label)]
    return f"{case} Its code says: {first}{why}. A second reading says: {second}."


def example_for(review: Review, doubt: Doubt, allowed: bool) -> Case | None:
    """The owner's answer as an example. That speaks for the whole policy, so other rules have their say.

    None if they refuse the case anyway, so that it could tell nothing of these rules.
    """
    assert doubt.probe
    case, others = doubt.probe.case, [rule for rule in review.compiled.rules if rule not in doubt.rules]
    rest = review.engine(others).run_case(case)
    if rest.decision == "confirm":
        case = replace(case, confirmed=True)
        rest = review.engine(others).run_case(case)
    if not rest.allowed:
        return None
    refusal = doubt.probe.label if doubt.probe.decision == "allow" else doubt.probe.decision
    if case.confirmed and refusal == "confirm":
        return None
    calls = [*case.calls, *(c for c in jsonable(review.run_case(case).calls) if c not in case.calls)]
    expect: Any = "allow" if allowed else refusal
    return replace(case, expect=expect, calls=tuple(calls), why=doubt.probe.summary)
