"""Answers a replay's lookups from the calls that stand earlier in the conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from codeguard._core.errors import CodeguardError
from codeguard._core.history import Step
from codeguard._core.verdict import Verdict
from codeguard._policy import Policy
from codeguard._runtime.calls import call_text
from codeguard._runtime.lookups import Lookups, as_id, leaves, naming, read_result

_ABSENT = "the recording does not hold its result"
_STALE = "its recorded result is stale: "


def recorded_lookups(policy: Policy, history: Sequence[Step]) -> Lookups:
    return {name: partial(_answer, policy, history, name) for name in policy.lookups}


def missing_lookup(verdict: Verdict) -> str | None:
    """What the recording lacks for this verdict. Nothing, if a rule denies whatever the lookup would say."""
    if any(reason.decision == "deny" and not reason.crashed for reason in verdict.reasons):
        return None
    lacking = (call for call in verdict.calls if str(call.get("error")).startswith((_ABSENT, _STALE)))
    return next((f"the policy needs {call_text(call)}, and {call['error']}" for call in lacking), None)


def without_missing(verdict: Verdict) -> Verdict:
    """A denial without the complaints of other rules that the recording left short of a record."""
    kept = [r for r in verdict.reasons if not (r.crashed and (_ABSENT in r.message or _STALE in r.message))]
    error = verdict.error if any(reason.crashed for reason in kept) else None
    return replace(verdict, reasons=tuple(kept), error=error) if len(kept) < len(verdict.reasons) else verdict


def _answer(policy: Policy, history: Sequence[Step], name: str, /, **asked: Any) -> Any:
    schema = next((tool.parameters for tool in policy.tools if tool.name == name), {})
    fields = schema.get("properties", {}).items()
    defaults = {key: f.get("default") for key, f in fields if isinstance(f, Mapping)}
    samples = [(f["args"], f["result"]) for f in policy.fixtures if f["function"] == name]
    samples += [(step.args, read_result(step.result)) for step in history if step.tool == name]
    ids = set(map(as_id, leaves(list(naming(policy, name, asked).values()))))
    same = [step for step in history if step.tool == name and {**defaults, **step.args} == defaults | asked]
    for step in reversed(history):
        if step.tool == name:
            if step.result is not None and step in same:
                return step.result
        elif step.tool not in policy.lookups and step.status != "failed":
            if step.succeeded and any(_is_record(step, asked, *sample) for sample in samples):
                return step.result
            if ids.issubset(map(as_id, leaves(list(step.args.values())))):
                raise CodeguardError(f"{_STALE}{step.tool} may have changed it since" if same else _ABSENT)
    raise CodeguardError(_ABSENT)


def _is_record(write: Step, asked: Mapping[str, Any], args: Mapping[str, Any], sample: Any) -> bool:
    """Whether a write returned the record: a sample's fields, with the asked ids in place of its own."""
    result = read_result(write.result)
    if not (asked and isinstance(result, dict) and isinstance(sample, dict)) or sample.keys() - result.keys():
        return False
    return all(
        any(key in args and sample[field] == args[key] and result[field] == value for field in sample)
        for key, value in asked.items()
    )
