"""Run cases against a policy, and find the rules that they leave untried."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from codeguard._core.rules import Case, Rule
from codeguard._core.verdict import Verdict, strictest
from codeguard._review.wording import describe_case


@dataclass(frozen=True)
class Trial:
    case: Case
    verdict: Verdict
    seconds: float

    @property
    def status(self) -> Literal["passed", "failed", "error"]:
        if self.verdict.error:
            return "error"
        return "passed" if self.verdict.decision == self.case.expect else "failed"

    @property
    def name(self) -> str:
        return self.case.why or describe_case(self.case)[:200]

    @property
    def message(self) -> str:
        got = f"an error: {self.verdict.error}" if self.verdict.error else self.verdict.decision
        return f"expected {self.case.expect}, got {got}"


def as_enforced(verdict: Verdict) -> Verdict:
    """The verdict if no rule were in shadow mode. Cases test what rules say, whether or not it counts yet."""
    if not verdict.shadowed:
        return verdict
    reasons = verdict.reasons + verdict.shadowed
    errors = [
        verdict.error,
        *(r.message for r in verdict.shadowed if r.crashed or not r.rule_text),
    ]
    decision = strictest([verdict.decision, *(reason.decision for reason in reasons)])
    error = "; ".join(filter(None, errors)) or None
    return replace(verdict, decision=decision, reasons=reasons, shadowed=(), error=error)


def run_cases(cases: Iterable[Case], run: Callable[[Case], Verdict]) -> list[Trial]:
    trials = []
    for case in cases:
        start = time.perf_counter()
        verdict = as_enforced(run(case))
        trials.append(Trial(case, verdict, time.perf_counter() - start))
    return trials


def untried(rules: Iterable[Rule], trials: Sequence[Trial]) -> tuple[list[Rule], list[Rule]]:
    """The rules that no case reached, and those that ran but never objected."""
    verdicts = [trial.verdict for trial in trials if not trial.verdict.error]
    ran = {name for verdict in verdicts for name in verdict.checked}
    objected = {reason.rule_id for verdict in verdicts for reason in verdict.reasons}
    distinct = {rule.id: rule for rule in rules}.values()
    return [r for r in distinct if r.id not in ran], [
        r for r in distinct if r.id in ran and r.id not in objected
    ]
