"""Turns what rules found into a verdict's reasons, or into a report."""

from collections.abc import Sequence
from typing import Any

from codeguard._core.request import Request
from codeguard._core.rules import Decision, Rule
from codeguard._core.verdict import CRASHED, Obligation, Reason, Report, Verdict, strictest
from codeguard._runtime.calls import Calls
from codeguard._runtime.lookups import NOTHING_TO_READ
from codeguard._runtime.privacy import for_the_agent
from codeguard._sandbox.evaluate import Finding

# Marks, among its checks, a reading of a rule that can do no more than ask for a person.
ONLY_ASKS = "only_asks"


def add_reasons(
    verdict: Verdict, rules: Sequence[Rule], findings: list[Finding], calls: Calls, request: Request
) -> None:
    """Give each finding a reason, and the verdict the strictest decision of those that count."""
    for finding in findings:
        rule = rules[finding.rule]
        if finding.stopped or rule.other_readings:
            if (counted := _as_counted(finding, rules, findings, bool(request.approved_by))) is None:
                continue
            finding = counted
        evidence: Any = finding.evidence
        reason = Reason(rule.id, rule.text, finding.decision, finding.message, evidence, finding.approvable)
        if finding.crashed or finding.message not in rule.code:
            reason._public = _for_the_agent(finding, rule, calls, request)
        if rule.shadow:
            verdict.shadowed += (reason,)
        elif not verdict.reasons and not finding.crashed:
            verdict.decision = finding.decision
            verdict.reasons = (reason,)
        elif reason not in verdict.reasons:
            verdict.reasons += (reason,)
            verdict.decision = strictest([verdict.decision, reason.decision])
            if finding.crashed:
                verdict.error = "; ".join(
                    filter(None, [verdict.error, f'rule "{rule.id}", {reason.message}'])
                )


def _as_counted(
    finding: Finding, rules: Sequence[Rule], findings: list[Finding], approved: bool
) -> Finding | None:
    """What is left of a finding that is not the rule's own answer. None if nothing is."""
    rule = rules[finding.rule]
    if finding.stopped and finding.message == NOTHING_TO_READ:
        return None
    if rule.other_readings and rule.checks.get(ONLY_ASKS):
        own = (rules[each.rule] for each in findings)
        if approved or any(each.id == rule.id and not each.checks.get(ONLY_ASKS) for each in own):
            return None
        message = "this rule can be read in two ways, and one of them refuses this call"
        return Finding("escalate", message, approvable=True, rule=finding.rule)
    if finding.stopped and finding.decision == "escalate":
        # A toolbox has asked for a person. A rule that picks its approvers never got to look at them.
        finding.approvable = "approved_by" not in rule.code
    return finding


def _for_the_agent(finding: Finding, rule: Rule, calls: Calls, request: Request) -> str | None:
    """The message without what the agent must not learn. None if the rule has read nothing private."""
    private = finding.private()
    if results := calls.results_for(rule.code):
        private = [*(private or ()), *results]
    known: list[Any] = [rule.text, rule.code, request.action and [request.action.tool, request.action.args]]
    known += [calls.wording, calls.results_for(rule.code, private=False)]
    # A lookup that failed, which the agent may be able to mend.
    if failed := next((text for text in calls.failures() if text in finding.message), None):
        shown = for_the_agent(failed, private or (), known, request.history)
        if finding.crashed:
            return f"{CRASHED}: {shown} failed. If a value in it is wrong, correct it; if not, try later"
        return f"{shown} found no record. If a value in it is wrong, correct the call"
    if finding.crashed:
        return CRASHED
    return None if private is None else for_the_agent(finding.message, private, known, request.history)


def to_report(rules: Sequence[Rule], findings: list[Finding], doubt: str, calls: Calls) -> Report:
    """The obligations that `finish` rules found. A rule that could not tell is an error."""
    duties: dict[bool, dict[Obligation, None]] = {False: {}, True: {}}
    errors = [doubt] if doubt else []
    for finding in findings:
        rule = rules[finding.rule]
        if finding.duties is None and not rule.shadow:
            errors.append(f'rule "{rule.id}": {finding.message}')
        for fields in finding.duties or ():
            if calls.made and (results := calls.results_for(rule.code)):
                for name in ("action", "consequence"):
                    fields[name] = for_the_agent(
                        fields[name], results, [rule.text, rule.code], calls.request.history
                    )
            duties[rule.shadow][Obligation(**fields, rule_id=rule.id, rule_text=rule.text)] = None
    return Report(
        tuple(duties[False]),
        "; ".join(errors) or None,
        tuple(dict.fromkeys(rule.id for rule in rules)),
        tuple(duties[True]),
        tuple(calls.made),
    )


def to_verdict(report: Report, rules: tuple[Rule, ...]) -> Verdict:
    """A report as a case expects it: open obligations count as `deny`."""
    reasons, shadowed = (
        tuple(Reason(duty.rule_id, duty.rule_text, "deny", duty.action, duty.to_dict()) for duty in duties)
        for duties in (report.obligations, report.shadowed)
    )
    decision: Decision = "allow" if report else "deny"
    return Verdict(
        decision, None, reasons, report.checked, report.error, shadowed, report.calls, _rules=rules
    )
