"""The rules for one tool or one moment: runs them, and turns what they find into reasons or a report."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from codeguard._core.action import Action
from codeguard._core.request import Request
from codeguard._core.rules import Moment, Rule
from codeguard._core.schema import Node
from codeguard._core.toolbox import Function
from codeguard._core.verdict import Obligation, Reason, Report, Verdict, strictest
from codeguard._runtime.calls import Calls
from codeguard._runtime.flat import flat_fields
from codeguard._runtime.lookups import NOTHING_TO_READ
from codeguard._runtime.privacy import for_the_agent, public_message
from codeguard._runtime.stand_ins import after_approval, is_toolbox_question
from codeguard._sandbox.answers import Finding
from codeguard._sandbox.evaluate import Program, evaluate

# Marks, among its checks, a reading of a rule that can do no more than ask for a person.
_ONLY_ASKS = "only_asks"


class Setting(NamedTuple):
    """What the rule sets of one engine share."""

    functions: Mapping[str, Function]
    context: Node | None
    isolated: bool
    place: Callable[[Rule], str]


class RuleSet:
    """`node` is the schema of the action, if the rules are about one."""

    def __init__(self, setting: Setting, moment: Moment, rules: Sequence[Rule], node: Node | None) -> None:
        self.setting, self.node = setting, node
        self.flat = None if node is None else flat_fields(node)
        self.ids = tuple(dict.fromkeys(rule.id for rule in rules))
        self.rules = tuple(reading for rule in rules for reading in readings(rule))
        # Why these rules can allow nothing, if one of them is in doubt.
        self.doubt = "; ".join(
            f'{setting.place(rule)}: rule "{rule.id}" is flagged, so it allows nothing: '
            f"{'; '.join(rule.flags)}. Settle this with an example, reword the rule or pin its code."
            for rule in rules
            if rule.flags and not (rule.shadow or rule.other_readings)
        )
        codes = [rule.code for rule in self.rules]
        self.program = Program(codes, frozenset(setting.functions), moment, node, setting.context)
        self.evaluate = evaluate
        if setting.isolated and rules:
            from codeguard._sandbox.pool import evaluate_in_worker

            self.evaluate = evaluate_in_worker
        words = set(re.findall(r"\w+", "\n".join(codes)))
        # Most rules call no toolbox, and can all share one empty record of calls.
        self.no_calls = Calls({}, Request()) if words.isdisjoint(setting.functions) else None
        self.may_confirm = "confirm" in words or self.no_calls is None
        # The messages that need no second look: they stand in the code of a rule that counts as it is.
        self._quoted = [
            () if rule.shadow or rule.other_readings else {*rule.code.split('"'), *rule.code.split("'")}
            for rule in self.rules
        ]

    def run(self, request: Request, action: Action | None, calls: Calls, confirmed: bool) -> list[Finding]:
        """As `evaluate`, but an approval answers a toolbox's escalation, unless the rule picks its own."""
        findings = []
        for finding in self.evaluate(self.program, request, action, calls, confirmed):
            rule = self.rules[finding.rule]
            if request.approved_by and is_toolbox_question(finding) and "approved_by" not in rule.code:
                one = [replace(rule, other_readings=())]
                alone = RuleSet(self.setting, self.program.moment, one, self.node).program
                run = partial(self.evaluate, alone, request, action, confirmed=confirmed)
                findings += after_approval(finding, rule.code, run, calls, self.setting.functions)
            else:
                findings.append(finding)
        return findings

    def add_reasons(self, verdict: Verdict, findings: list[Finding], calls: Calls, request: Request) -> None:
        """Give each finding a reason, and the verdict the strictest decision of those that count."""
        first: Any = findings[0]  # A reason takes its evidence as a function, too.
        is_own = not (first.stopped or first.crashed)
        if is_own and len(findings) == 1 and first.message in self._quoted[first.rule]:
            # Most refusals: nothing to weigh or to hide.
            rule = self.rules[first.rule]
            only = Reason(rule.id, rule.text, first.decision, first.message, first.evidence, first.approvable)
            verdict.decision, verdict.reasons = first.decision, (only,)
            return
        for found in findings:
            if (finding := self._as_counted(found, findings, bool(request.approved_by))) is None:
                continue
            rule, public = self.rules[finding.rule], None
            if finding.crashed or finding.message not in rule.code:
                public = public_message(finding, rule, calls, request)
            evidence: Any = finding.evidence
            said = finding.decision, finding.message, evidence, finding.approvable
            reason = Reason(rule.id, rule.text, *said, public)
            if rule.shadow:
                verdict.shadowed += (reason,)
            elif reason not in verdict.reasons:
                verdict.reasons += (reason,)
                verdict.decision = strictest([verdict.decision, reason.decision])
                if finding.crashed:
                    error = f'rule "{rule.id}", {reason.message}'
                    verdict.error = f"{verdict.error}; {error}" if verdict.error else error

    def _as_counted(self, finding: Finding, findings: list[Finding], approved: bool) -> Finding | None:
        """What is left of a finding, which may not be the rule's own answer. None if nothing is."""
        rule = self.rules[finding.rule]
        if finding.stopped and finding.message == NOTHING_TO_READ:
            return None
        if rule.other_readings and rule.checks.get(_ONLY_ASKS):
            objecting = (self.rules[each.rule] for each in findings)
            if approved or any(each.id == rule.id and not each.checks.get(_ONLY_ASKS) for each in objecting):
                return None
            message = "this rule can be read in two ways, and one of them refuses this call"
            return Finding("escalate", message, approvable=True, rule=finding.rule)
        if is_toolbox_question(finding):
            # A rule that picks its approvers never got to look at them.
            finding.approvable = "approved_by" not in rule.code
        return finding

    def report(self, request: Request) -> Report:
        """The obligations that `finish` rules find. A rule that cannot tell is an error."""
        calls = Calls(self.setting.functions, request)
        duties: dict[Obligation, None] = {}
        shadowed: dict[Obligation, None] = {}
        errors = [self.doubt] if self.doubt else []
        for finding in self.evaluate(self.program, request, None, calls, False):
            rule = self.rules[finding.rule]
            if finding.duties is None and not rule.shadow:
                errors.append(f'rule "{rule.id}": {finding.message}')
            results = calls.results_for(rule.code)
            for fields in finding.duties or ():
                for name in ("action", "consequence") if results else ():
                    fields[name] = for_the_agent(
                        fields[name], results, [rule.text, rule.code], request.history
                    )
                duty = Obligation(**fields, rule_id=rule.id, rule_text=rule.text)
                (shadowed if rule.shadow else duties)[duty] = None
        return Report(tuple(duties), "; ".join(errors) or None, self.ids, tuple(shadowed), tuple(calls.made))


def readings(rule: Rule) -> list[Rule]:
    """A rule allows only what all its readings allow. Without flags, the others can only ask for a person."""
    others = [code for code in dict.fromkeys(rule.other_readings) if code != rule.code]
    return [
        rule,
        *(replace(rule, code=code, plan="", checks={_ONLY_ASKS: not rule.flags}) for code in others),
    ]
