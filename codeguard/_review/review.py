"""A compiled policy as its owner sees it: what became of each sentence, and what each rule decides."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from codeguard._analysis.boundaries import derive
from codeguard._analysis.probes import Probe, inputs, recorded
from codeguard._analysis.proofs import Answer, Side
from codeguard._analysis.proofs.findings import coverage, findings
from codeguard._core.rules import Case, CompiledPolicy, Rule, Sentence, Shape
from codeguard._core.toolbox import Toolbox
from codeguard._core.verdict import Verdict, strictest
from codeguard._loading.shapes import context_of, tools_of
from codeguard._policy import Policy
from codeguard._review.wording import describe_case, provenance
from codeguard._runtime import Engine
from codeguard._runtime.lookups import tools_behind, with_records

# A match only points a sentence out.
_FORBIDS = re.compile(
    r"\b(?:never|do not|don['\u2019]t|must not|may not|not allowed|forbidden|prohibited)\b|^\W*no\s", re.I
)


@dataclass(frozen=True)
class Review:
    """A compiled policy with all that is needed to try cases on it."""

    policy: Policy
    compiled: CompiledPolicy
    toolboxes: Sequence[Toolbox]

    @cached_property
    def shape(self) -> Shape:
        """The declared tools, or else those that examples and actions have shown."""
        policy, read = self.policy, self.compiled.shapes
        seen = {**tools_of(policy.examples), **{tool.name: tool for shape in read for tool in shape.tools}}
        tools, lookups = policy.tools or tuple(seen.values()), tuple(tools_behind(policy))
        context = policy.context_schema or next((s.context for s in reversed(read) if s.context), None)
        context = context or context_of(case.context for case in policy.examples)
        return Shape(tools, context, not policy.tools, policy.state_schema, lookups, with_records(policy))

    def engine(self, rules: Sequence[Rule]) -> Engine:
        """Only what the policy declares is validated. A flagged rule gives its code's answer."""
        unflagged = [replace(rule, flags=(), other_readings=()) for rule in rules]
        return Engine(unflagged, None, self.toolboxes, self.policy, made_up=True)

    def side(self, rules: Sequence[Rule], engine: Engine | None = None) -> Side:
        """Some rules as the solver takes them. `engine` runs its cases, in place of the one above."""
        declared = replace(self.shape, tools=self.policy.tools, context=self.policy.context_schema)
        run, others = (engine or self.engine(rules)).run_case, self.policy.other_tools == "allow"
        return Side(rules, declared, self.toolboxes, run, others, usual=self.shape)

    def coverage(self, rule: Rule) -> Answer:
        return coverage(self.side([rule]), rule)

    @cached_property
    def _whole(self) -> Engine:
        return self.engine(self.compiled.rules)

    def run_case(self, case: Case) -> Verdict:
        """What the whole policy says, as if no rule were in shadow mode."""
        return as_enforced(self._whole.run_case(case))

    def boundaries(self, rule: Rule) -> list[Probe]:
        """Cases at the edges of a rule, decided by it alone and as if it were not in shadow mode."""
        return derive(rule, self.shape, self.engine([replace(rule, shadow=False)]).run_case)

    def checked_cases(self, rule: Rule) -> list[Probe]:
        """The cases that a rule was compiled against, or else its boundaries. Disputed ones come first."""
        probes = recorded(rule)
        if self.policy.fixtures:
            # The records are those of today's fixtures, which may have changed since the compile.
            kept = [probe for probe in probes if probe.disputed or probe.case.calls or probe.case.history]
            known = {probe.summary for probe in kept}
            probes = [probe for probe in self.boundaries(rule) if probe.summary not in known] + kept
        return sorted(probes or self.boundaries(rule), key=lambda probe: not probe.disputed)

    def statuses(self) -> Iterator[tuple[Sentence, str, str]]:
        """Each sentence with its status and the reason. `flagged` and `shadow` are kinds of `enforced`."""
        outcomes = {outcome.sentence: outcome for outcome in self.compiled.outcomes}
        for sentence in self.policy.sentences:
            own = [rule for rule in self.compiled.rules if sentence.index in rule.sentences]
            status: str
            if outcome := outcomes.get(sentence.index):
                status, reason = outcome.status, outcome.reason
            elif own or sentence.kind == "heading":
                status, reason = "enforced" if own else "background", ""
            elif sentence.waiver:
                status, reason = "waived", sentence.waiver
            else:
                status, reason = "failed", "it has not been compiled"
            if status == "enforced" and any(rule.flags for rule in own):
                status = "flagged"
            elif status == "enforced" and (self.policy.shadow or (own and all(rule.shadow for rule in own))):
                status = "shadow"
            if sentence.kind == "heading" and status not in ("background", "waived"):
                sentence = replace(sentence, kind="text")
            yield sentence, status, reason

    def sentence_facts(self) -> list[dict[str, Any]]:
        """What became of every sentence, as JSON values."""
        return [
            {"where": self.policy.place(sentence), "text": sentence.text, "kind": sentence.kind}
            | ({"advice": True} if sentence.advice else {})
            | {"status": status, "reason": reason}
            | ({"forbids": bool(_FORBIDS.search(sentence.text))} if status == "advice" else {})
            for sentence, status, reason in self.statuses()
        ]

    def rule_facts(self, rule: Rule) -> dict[str, Any]:
        """A rule as JSON values."""
        names = ("id", "text", "moment", "tools", "plan", "code", "model", "shadow", "flags")
        # The doubts about a rule from a file of advice stop nothing, and so stand among its warnings.
        lifted = [] if "accepted" in rule.checks else rule.checks.get("lifted", [])
        warnings = [*rule.checks.get("warnings", []), *(f"enforced as written, but {f}" for f in lifted)]
        facts = {"where": self.policy.place(rule), "warnings": warnings, "checks": provenance(rule)}
        return {name: getattr(rule, name) for name in names} | facts

    @cached_property
    def findings(self) -> list[dict[str, Any]]:
        """The solver's findings as JSON values. One that a flag already states is left out."""
        # The owner cannot edit a pack.
        own = [rule for rule in self.compiled.rules if not self.policy.place(rule).startswith("pack:")]
        return [
            {
                "where": self.policy.place(each.rule) if each.rule else self.policy.name,
                "rule": each.rule and each.rule.id,
                "text": each.text + (f", as on {describe_case(each.case)}" if each.case else ""),
                "case": each.case and inputs(each.case),
            }
            for each in findings(own, self.side)
            if not (each.rule and any(flag.startswith(each.text) for flag in each.rule.flags))
        ]


def as_enforced(verdict: Verdict) -> Verdict:
    """The verdict if no rule were in shadow mode. Cases test what rules say, whether or not it counts yet."""
    if not verdict.shadowed:
        return verdict
    reasons = verdict.reasons + verdict.shadowed
    crashes = [reason.message for reason in verdict.shadowed if reason.crashed or not reason.rule_text]
    decision = strictest([verdict.decision, *(reason.decision for reason in reasons)])
    error = "; ".join(filter(None, [verdict.error, *crashes])) or None
    return replace(verdict, decision=decision, reasons=reasons, shadowed=(), error=error)
