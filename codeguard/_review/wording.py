"""Cases, verdicts and checks in plain words."""

import json
from collections.abc import Container, Mapping, Sequence
from typing import Any

from codeguard._analysis.code import parsed
from codeguard._analysis.proofs import Answer
from codeguard._core.action import parse_action
from codeguard._core.errors import MalformedError
from codeguard._core.rules import Case, Rule
from codeguard._core.values import jsonable
from codeguard._core.verdict import Verdict

DECISIONS = {
    "allow": "allowed",
    "deny": "denied",
    "escalate": "needs a person",
    "verify": "fact must be checked",
    "clarify": "user must be asked",
    "confirm": "user must confirm",
    "error": "could not be decided",
}
_CROSS_CHECKS = {
    "agreed": "a second reading, without the code, agreed",
    "disputed": "a second reading, without the code, disagreed",
    "settled": "a disputed case was settled by an example",
    "covered": "a second reading differed only on calls that other rules refuse",
    "unavailable": "no second reading",
}
_ABOUT_CODE = "A proof is about the code, not the sentence."
_AGREEMENTS = {
    "proved": "a second program, written blind, is proved to allow the same well-formed calls",
    "bounded": "within bounds, a second program, written blind, allows the same well-formed calls",
    "sampled": "a second program, written blind, agreed on the cases that were tried",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def outcome(verdict: Verdict) -> str:
    """A verdict's decision, or `error`, which is never what anyone expects."""
    return "error" if verdict.error else verdict.decision


def as_json(value: Any) -> str:
    return json.dumps(jsonable(value), ensure_ascii=False)


def describe_case(case: Case) -> str:
    """All of a case's inputs on one line."""
    other = f"state {as_json(case.state)}" if case.moment == "after" else "at the finish"
    parts = [_call(case.action) if case.moment == "check" else other]
    if case.context:
        parts.append(f"context {as_json(case.context)}")
    if case.history:
        parts.append("after " + ", ".join(_step(step, " [{}]") for step in case.history))
    for call in case.calls:
        given = call.get("kwargs") or call.get("args")
        parts.append(_lookup(call["function"], given if isinstance(given, dict) else {}, call.get("result")))
    if case.approved_by:
        parts.append(f"approved by {', '.join(case.approved_by)}")
    return "; ".join(parts + ["confirmed by the user"] * case.confirmed)


def in_words(case: Case, calls: Sequence[Mapping[str, Any]], codes: Sequence[str]) -> str:
    """A case as sentences. What none of the programs reads is left out: it is there for other rules."""
    used = {name for code in codes for name in parsed(code).names}
    named = {text for code in codes for text in parsed(code).strings}
    ending = "The run ends" + (f" with the state {as_json(case.state)}" if case.state else "")
    parts = [f"The agent calls {_call(case.action)}" if case.moment == "check" else ending]
    if case.context:
        parts.append(f"The context is {as_json(case.context)}")
    for step in case.history if "history" in used else ():
        if "role" in step:
            parts.append(f"Earlier the {step['role']} said {as_json(step.get('text'))}")
        else:
            result = f", which gave {as_json(_only(step['result'], named))}" if step.get("result") else ""
            parts.append(f"Earlier it called {_step(step, ' ({})', result)}")
    parts += records_in_words([call for call in (*calls, *case.calls) if call["function"] in used], named)
    # The solver makes these up, and the answer to a question is kept with them.
    for call in (call for call in case.calls if call["function"] in used and not call.get("kwargs")):
        if isinstance(call.get("args"), list | tuple):
            given = ", ".join(map(as_json, call["args"]))
            parts.append(f"Suppose that {call['function']}({given}) gives {as_json(call.get('result'))}")
    parts += [f"It is approved by {', '.join(case.approved_by)}"] * bool(case.approved_by)
    parts += ["The user has confirmed it"] * case.confirmed
    return ". ".join(dict.fromkeys(parts)) + "."


def records_in_words(calls: Sequence[Mapping[str, Any]], named: Container[str]) -> list[str]:
    """What was looked up. Of each record, only the `named` fields are shown."""
    return [
        _lookup(call["function"], given, _only(call.get("result"), named))
        for call in calls
        if isinstance(given := call.get("kwargs") or call.get("args"), Mapping)
    ]


def _lookup(function: str, args: Mapping[str, Any], result: Any) -> str:
    return f"{_call({'tool': function, 'args': args})} gives {as_json(result)}"


def _step(step: Mapping[str, Any], status_form: str, result: str = "") -> str:
    call = _call({key: step[key] for key in ("tool", "args") if key in step})
    return call + result + ("" if step.get("status", "ok") == "ok" else status_form.format(step["status"]))


def _only(value: Any, named: Container[str]) -> Any:
    if isinstance(value, list):
        return [_only(item, named) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {key: _only(value[key], named) for key in [key for key in value if key in named] or value}


def _call(action: Any) -> str:
    try:
        call = parse_action(action)
    except MalformedError:
        return as_json(action)
    return f"{call.tool or 'action'}({', '.join(f'{k}={as_json(v)}' for k, v in call.args.items())})"


def finding_line(finding: Mapping[str, Any]) -> str:
    return f"finding {' '.join(filter(None, [finding['where'], finding['rule']]))}: {finding['text']}"


def mismatch(case: Case, verdict: Verdict) -> str:
    """What is wrong with a verdict on a case. Nothing, if it is the expected one."""
    got = f"an error: {verdict.error}" if verdict.error else verdict.decision
    return "" if got == case.expect else f"expected {case.expect}, got {got}"


def scope(rule: Rule) -> str:
    if rule.moment != "check":
        return "at the finish of a run" if rule.moment == "finish" else "on the state after a run"
    return "before every tool" if rule.tools is None else f"before {', '.join(rule.tools) or 'no tool'}"


def proof(rule: Rule, coverage: Answer) -> str:
    """Whether the checks on a rule's code were proofs or samples."""
    if coverage.gaps:
        gap = coverage.gaps[0]
        return f"Sampled, not proved: {f'at line {gap.line}, ' if gap.line else ''}{gap.why}."
    reach = f"{' and '.join(coverage.limits)}, and sampled beyond" if coverage.limits else "every action"
    sampled = " The second reading was compared on samples only." * (rule.checks.get("proof") == "sampled")
    return f"Proved for {reach}: the solver followed this code.{sampled} {_ABOUT_CODE}"


def provenance(rule: Rule) -> list[str]:
    """Who wrote a rule's code, and how it was checked."""
    facts = ["code pinned in the policy" if rule.model == "pinned" else f"written by {rule.model}"]
    if rule.checks.get("examples"):
        facts.append(f"passed {count(rule.checks['examples'], 'example')}")
    if rule.checks.get("cross_check") == "agreed" and rule.checks.get("proof") in _AGREEMENTS:
        facts.append(_AGREEMENTS[rule.checks["proof"]])
    elif rule.checks.get("cross_check") in _CROSS_CHECKS and rule.model != "pinned":
        facts.append(_CROSS_CHECKS[rule.checks["cross_check"]])
    if rule.checks.get("accepted"):
        facts.append(f"accepted by a person: {rule.checks['accepted']}")
    if rule.checks.get("repairs"):
        facts.append(count(rule.checks["repairs"], "repair"))
    return facts
