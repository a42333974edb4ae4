"""A compiled policy with all that is needed to try cases on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from codeguard._analysis.boundaries import LIMIT, derive
from codeguard._analysis.probes import Probe, inputs, recorded
from codeguard._analysis.proofs import Answer, Side
from codeguard._analysis.proofs.findings import coverage, findings
from codeguard._core.rules import Case, CompiledPolicy, Rule, Sentence, Shape
from codeguard._core.toolbox import Toolbox
from codeguard._core.verdict import Verdict
from codeguard._loading.shapes import context_of, tools_of
from codeguard._policy import Policy
from codeguard._review.wording import describe_case, provenance
from codeguard._runtime import Engine, engine_of
from codeguard._runtime.lookups import tools_behind, with_records

# A match only points a sentence out.
_FORBIDS = re.compile(
    r"\b(?:never|do not|don['\u2019]t|must not|may not|not allowed|forbidden|prohibited)\b|^\W*no\s", re.I
)


@dataclass(frozen=True)
class Subject:
    policy: Policy
    compiled: CompiledPolicy
    toolboxes: Sequence[Toolbox]

    @cached_property
    def shape(self) -> Shape:
        """The declared tools, or else those that examples and actions have shown."""
        policy, read = self.policy, self.compiled.shapes
        seen = {**tools_of(policy.examples), **{tool.name: tool for shape in read for tool in shape.tools}}
        tools = policy.tools or tuple(seen.values())
        context = policy.context_schema or next((s.context for s in reversed(read) if s.context), None)
        context = context or context_of(case.context for case in policy.examples)
        return Shape(
            tools,
            context,
            not policy.tools,
            policy.state_schema,
            tuple(tools_behind(policy)),
            with_records(policy),
        )

    def engine(self, rules: Sequence[Rule]) -> Engine:
        """Only what the policy declares is validated. A flagged rule gives its code's answer."""
        unflagged = [replace(rule, flags=(), other_readings=()) for rule in rules]
        return engine_of(self.policy, unflagged, self.toolboxes, made_up=True)

    def side(self, rules: Sequence[Rule], engine: Engine) -> Side:
        """Some rules as the solver takes them. `engine` runs its cases."""
        policy = self.policy
        declared = replace(self.shape, tools=policy.tools, context=policy.context_schema)
        others = policy.other_tools == "allow"
        return Side(rules, declared, self.toolboxes, engine.run_case, others, usual=self.shape)

    def as_written(self, rules: Sequence[Rule]) -> Side:
        return self.side(rules, self.engine(rules))

    def coverage(self, rule: Rule) -> Answer:
        return coverage(self.as_written([rule]), rule)

    @cached_property
    def _whole(self) -> Engine:
        return self.engine(self.compiled.rules)

    def run_case(self, case: Case) -> Verdict:
        return self._whole.run_case(case)

    def boundaries(self, rule: Rule, limit: int = LIMIT) -> list[Probe]:
        """Cases at the edges of a rule, decided by it alone and as if it were not in shadow mode."""
        return derive(rule, self.shape, self.engine([replace(rule, shadow=False)]).run_case, limit)

    def checked_cases(self, rule: Rule) -> list[Probe]:
        """The cases that a rule was compiled against, or else its boundaries. Disputed ones come first."""
        probes = recorded(rule)
        if self.policy.fixtures:
            # The records are those of today's fixtures, which may have changed since the compile.
            kept = [probe for probe in probes if probe.disputed or probe.case.calls or probe.case.history]
            known = {probe.summary for probe in kept}
            probes = [probe for probe in self.boundaries(rule) if probe.summary not in known] + kept
        return sorted(probes or self.boundaries(rule), key=lambda probe: not probe.disputed)


def line_of(policy: Policy, rule: Rule) -> int:
    """Where a rule stands now. Blank lines may have moved it since it was compiled."""
    return min(
        (policy.sentences[i].line for i in rule.sentences if i < len(policy.sentences)), default=rule.line
    )


def statuses(policy: Policy, compiled: CompiledPolicy) -> list[tuple[Sentence, str, str]]:
    """Each sentence with its status and the reason. `flagged` and `shadow` are kinds of `enforced`."""
    outcomes = {outcome.sentence: outcome for outcome in compiled.outcomes}
    rules: dict[int, list[Rule]] = {}
    for rule in compiled.rules:
        for index in rule.sentences:
            rules.setdefault(index, []).append(rule)
    found: list[tuple[Sentence, str, str]] = []
    for sentence in policy.sentences:
        own, outcome = rules.get(sentence.index, []), outcomes.get(sentence.index)
        status: str
        if outcome:
            status, reason = outcome.status, outcome.reason
        elif own or sentence.kind == "heading":
            status, reason = "enforced" if own else "background", ""
        elif sentence.waiver:
            status, reason = "waived", sentence.waiver
        else:
            status, reason = "failed", "it has not been compiled"
        if status == "enforced" and any(rule.flags for rule in own):
            status = "flagged"
        elif status == "enforced" and (policy.shadow or (own and all(rule.shadow for rule in own))):
            status = "shadow"
        if sentence.kind == "heading" and status not in ("background", "waived"):
            sentence = replace(sentence, kind="text")
        found.append((sentence, status, reason))
    return found


def account(policy: Policy, compiled: CompiledPolicy) -> list[dict[str, Any]]:
    """What became of every sentence, as JSON values."""
    return [
        {
            "where": policy.place(s),
            "text": s.text,
            "kind": s.kind,
            **({"advice": True} if s.advice else {}),
            "status": status,
            "reason": reason,
            **({"forbids": bool(_FORBIDS.search(s.text))} if status == "advice" else {}),
        }
        for s, status, reason in statuses(policy, compiled)
    ]


def finding_facts(subject: Subject) -> list[dict[str, Any]]:
    """The findings as JSON values. One that a flag already states is left out."""
    # The owner cannot edit a pack.
    own = [rule for rule in subject.compiled.rules if not subject.policy.place(rule).startswith("pack:")]
    return [
        {
            "where": subject.policy.place(each.rule) if each.rule else subject.policy.name,
            "rule": each.rule and each.rule.id,
            "text": each.text + (f", as on {describe_case(each.case)}" if each.case else ""),
            "case": each.case and inputs(each.case),
        }
        for each in findings(own, subject.as_written)
        if not (each.rule and any(flag.startswith(each.text) for flag in each.rule.flags))
    ]


def warnings_of(rule: Rule) -> list[str]:
    """The doubts about a rule from a file of advice stop nothing, and so stand among its warnings."""
    lifted = [] if "accepted" in rule.checks else rule.checks.get("lifted", [])
    return [*rule.checks.get("warnings", []), *(f"enforced as written, but {flag}" for flag in lifted)]


def rule_facts(policy: Policy, rule: Rule) -> dict[str, Any]:
    """A rule as JSON values."""
    names = ("id", "text", "moment", "tools", "plan", "code", "model", "shadow", "flags")
    return {
        **{name: getattr(rule, name) for name in names},
        "where": policy.place(rule),
        "warnings": warnings_of(rule),
        "checks": provenance(rule),
    }
