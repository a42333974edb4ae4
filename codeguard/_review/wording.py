"""Cases, verdicts and checks in plain words."""

import json
from collections.abc import Mapping, Sequence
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
_FOLLOWED = "the solver followed this code."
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
    parts = [_call(case.action) if case.moment == "check" else f"at the {case.moment}"]
    if case.moment == "after":
        parts = [f"state {as_json(case.state)}"]
    if case.context:
        parts.append(f"context {as_json(case.context)}")
    if case.history:
        steps = [_call({key: step[key] for key in ("tool", "args") if key in step}) for step in case.history]
        states = [f" [{step['status']}]" if step.get("status", "ok") != "ok" else "" for step in case.history]
        parts.append("after " + ", ".join(map(str.__add__, steps, states)))
    for call in case.calls:
        given = call.get("kwargs") or call.get("args")
        asked = _call({"tool": call["function"], "args": given if isinstance(given, dict) else {}})
        parts.append(f"{asked} gives {as_json(call.get('result'))}")
    if case.approved_by:
        parts.append(f"approved by {', '.join(case.approved_by)}")
    if case.confirmed:
        parts.append("confirmed by the user")
    return "; ".join(parts)


def in_words(case: Case, calls: Sequence[Mapping[str, Any]], codes: Sequence[str]) -> str:
    """A case as sentences. What none of the programs reads is left out: it is there for other rules."""
    used = {name for code in codes for name in parsed(code).names}
    named = {text for code in codes for text in parsed(code).strings}
    parts = [f"The agent calls {_call(case.action)}"] if case.moment == "check" else []
    if case.moment != "check":
        parts.append("The run ends" + (f" with the state {as_json(case.state)}" if case.state else ""))
    if case.context:
        parts.append(f"The context is {as_json(case.context)}")
    for step in case.history if "history" in used else ():
        if "role" in step:
            parts.append(f"Earlier the {step['role']} said {as_json(step.get('text'))}")
            continue
        result = f", which gave {as_json(_only(step['result'], named))}" if step.get("result") else ""
        status = f" ({step['status']})" if step.get("status", "ok") != "ok" else ""
        call = _call({key: step[key] for key in ("tool", "args") if key in step})
        parts.append(f"Earlier it called {call}{result}{status}")
    parts += records_in_words([call for call in (*calls, *case.calls) if call["function"] in used], codes)
    parts += [f"It is approved by {', '.join(case.approved_by)}"] * bool(case.approved_by)
    parts += ["The user has confirmed it"] * case.confirmed
    return ". ".join(dict.fromkeys(parts)) + "."


def records_in_words(calls: Sequence[Mapping[str, Any]], codes: Sequence[str]) -> list[str]:
    named = {text for code in codes for text in parsed(code).strings}
    return [
        f"{_call({'tool': c['function'], 'args': given})} gives {as_json(_only(c.get('result'), named))}"
        for c in calls
        if isinstance(given := c.get("kwargs") or c.get("args"), Mapping)
    ]


def _only(value: Any, named: set[str]) -> Any:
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


def scope(rule: Rule) -> str:
    if rule.moment != "check":
        return "at the finish of a run" if rule.moment == "finish" else "on the state after a run"
    return "before every tool" if rule.tools is None else f"before {', '.join(rule.tools) or 'no tool'}"


def proof(rule: Rule, coverage: Answer) -> str:
    """Whether the checks on a rule's code were proofs or samples."""
    if coverage.gaps:
        gap = coverage.gaps[0]
        return f"Sampled, not proved: {f'at line {gap.line}, ' if gap.line else ''}{gap.why}."
    reach = (
        f"for {' and '.join(coverage.limits)}, and sampled beyond" if coverage.limits else "for every action"
    )
    if rule.checks.get("proof") == "sampled":
        return f"Proved {reach}: {_FOLLOWED} The second reading was compared on samples only. {_ABOUT_CODE}"
    return f"Proved {reach}: {_FOLLOWED} {_ABOUT_CODE}"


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
