"""What no longer stops a compile: advice, and what the owner has accepted."""

import re
from dataclasses import replace

from codeguard._analysis.probes import recorded
from codeguard._analysis.proofs.findings import NEVER_FIRES
from codeguard._core.rules import CompiledPolicy, Outcome, Rule, Shape
from codeguard._policy import Policy
from codeguard._policy.acceptance import as_written

UNENFORCEABLE = "cannot be enforced"


def is_unenforceable(failure: str) -> bool:
    """Whether a failure only says that a sentence cannot be enforced."""
    return bool(re.match(rf'[^"]*: rule "[^"]*"(?: \(lines [\d, ]+\))? {UNENFORCEABLE}: ', failure))


def unfit_as_advice(rule: Rule, shape: Shape) -> str:
    """Why a rule from a file of advice is better left out. Empty if it can be enforced."""
    decisions = {probe.decision for probe in recorded(rule)}
    if "error" in decisions:
        return "its code crashes on some calls"
    if rule.moment == "check" and rule.tools is None and decisions and "allow" not in decisions:
        return "its code refuses every call"
    idle = rule.tools is not None and all(tool.name not in rule.tools for tool in shape.tools)
    return NEVER_FIRES if not idle and any(flag.startswith(NEVER_FIRES) for flag in rule.flags) else ""


def settle(policy: Policy, compiled: CompiledPolicy) -> CompiledPolicy:
    """Lift the flags and failures that the policy answers. What is lifted stays on record."""
    enforced = {index for rule in compiled.rules for index in rule.sentences}
    outcomes = tuple(_outcome(policy, outcome, outcome.sentence in enforced) for outcome in compiled.outcomes)
    failures = compiled.failures
    if enforced and all(outcome.status != "unenforceable" for outcome in outcomes):
        failures = tuple(failure for failure in failures if not is_unenforceable(failure))
    rules = tuple(_rule(policy, rule) for rule in compiled.rules)
    return replace(compiled, rules=rules, outcomes=outcomes, failures=failures)


def _rule(policy: Policy, rule: Rule) -> Rule:
    if not rule.flags:
        return rule
    reason = policy.accepted.reason(rule)
    if not reason and not all(policy.sentences[index].advice for index in rule.sentences):
        return rule
    others: tuple[str, ...] = ()
    if reason or rule.checks.get("cross_check") != "disputed":
        others = () if reason else tuple(code for code in rule.other_readings if code != rule.code)
        rule = as_written(rule)
    else:
        # Nobody has chosen between the two, so what only the second refuses needs a person.
        others = (rule.checks["second"]["code"], *rule.other_readings[2:])
    checks = {**rule.checks, "lifted": list(rule.flags), **({"accepted": reason} if reason else {})}
    return replace(rule, flags=(), other_readings=others, checks=checks)


def _outcome(policy: Policy, outcome: Outcome, in_part: bool) -> Outcome:
    sentence = policy.sentences[outcome.sentence]
    if sentence.advice and outcome.status in ("unenforceable", "failed", "background"):
        if sentence.kind == "heading" and outcome.status == "background":
            return outcome
        reason = outcome.reason
    elif outcome.status == "unenforceable" and (reason := policy.accepted.reason(sentence)):
        reason = f"accepted: {reason}"
    else:
        return outcome
    if in_part:
        return replace(outcome, status="enforced", reason=f"only in part ({reason})")
    # Without a key, what failed gets another try at the next compile.
    key = "" if outcome.status == "failed" else outcome.key
    return Outcome(outcome.sentence, "advice" if sentence.advice else "waived", reason, key)
