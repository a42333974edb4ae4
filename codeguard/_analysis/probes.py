"""Boundary cases with their verdicts, and how a rule's checks store them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from codeguard._core.action import Action, parse_action
from codeguard._core.errors import MalformedError
from codeguard._core.rules import Case, Rule
from codeguard._core.values import jsonable
from codeguard._core.verdict import Verdict
from codeguard._files.cases import case_data, parse_case
from codeguard._files.fields import copy_data


@dataclass(frozen=True)
class Probe:
    """A case, what a rule's code makes of it, and what a reader who did not see the code expects."""

    case: Case
    summary: str
    # A decision, or "error" if the code crashed.
    decision: str
    label: str | None = None

    @property
    def disputed(self) -> bool:
        return self.label is not None and self.label != self.decision

    def decided(self, verdict: Verdict) -> "Probe":
        case = replace(self.case, expect=verdict.decision)
        return replace(self, case=case, decision="error" if verdict.error else case.expect)


def inputs(case: Case) -> dict[str, Any]:
    """A case as JSON values, without its expectation, and with any form of action as tool and args."""
    data = {key: value for key, value in case_data(case).items() if key not in ("expect", "why")}
    if case.moment == "check":
        with suppress(MalformedError):
            action = parse_action(case.action)
            data["action"] = {"tool": action.tool, "args": action.args}
    return cast(dict[str, Any], jsonable(data))


def read_case(data: Mapping[str, Any], where: str) -> Case:
    """The reverse of `inputs`, given an `expect`. Unlike a case file, it can hold an action with no tool."""
    case = parse_case(data, where)
    if isinstance(case.action, dict) and case.action.get("tool") is None and "args" in case.action:
        return replace(case, action=Action(args=case.action["args"]))
    return case


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def tool_of(case: Case) -> str | None:
    try:
        return parse_action(case.action).tool
    except MalformedError:
        return None


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], path: Sequence[str] = ()) -> Iterator[list[Any]]:
    """What turns `old` into `new`: `[path, value]` sets a key and `[path]` removes one."""
    for key, value in new.items():
        if isinstance(value, Mapping) and isinstance(old.get(key), Mapping):
            yield from _changes(old[key], value, [*path, key])
        elif key not in old or as_json(old[key]) != as_json(value):
            yield [[*path, key], value]
    yield from ([[*path, key]] for key in old if key not in new)


def record(probes: Sequence[Probe]) -> dict[str, Any]:
    """Entries for `Rule.checks`. The cases of one tool differ little, so each is kept as its changes."""
    bases: dict[str | None, dict[str, Any]] = {}
    cases = []
    for probe in probes:
        tool, data = tool_of(probe.case), inputs(probe.case)
        differences = list(_changes(bases.setdefault(tool, data), data))
        entry = {"summary": probe.summary, "decision": probe.decision, "label": probe.label}
        cases.append({**entry, "base": list(bases).index(tool), "changes": differences})
    return {"bases": list(bases.values()), "cases": cases}


def recorded(rule: Rule) -> list[Probe]:
    """The cases that the rule was checked on when it was compiled."""
    probes = []
    for entry in rule.checks.get("cases", ()):
        data = copy_data(rule.checks["bases"][entry["base"]])
        for (*parents, key), *value in entry["changes"]:
            holder = data
            for parent in parents:
                holder = holder[parent]
            if value:
                holder[key] = value[0]
            else:
                del holder[key]
        expect = "deny" if entry["decision"] == "error" else entry["decision"]
        case = read_case({**data, "expect": expect}, f'rule "{rule.id}"')
        probes.append(Probe(case, entry["summary"], entry["decision"], entry["label"]))
    return probes
