"""Find concrete inputs on which two versions of a policy decide differently."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from codeguard._analysis.boundaries import derive
from codeguard._analysis.probes import as_json, inputs
from codeguard._core.rules import ANY_TOOL, Case, Rule, Tool
from codeguard._core.verdict import SEVERITY, Reason, Verdict
from codeguard._review.subject import Subject
from codeguard._review.wording import outcome

_PROBES = 60
_UNDECLARED = "some_other_tool"


@dataclass(frozen=True)
class Change:
    case: Case
    old: Verdict
    new: Verdict

    @property
    def looser(self) -> bool:
        return SEVERITY[self.new.decision] < SEVERITY[self.old.decision]


def changed_rules(old: Subject, new: Subject) -> dict[str, list[str]]:
    """The ids of the rules that were added, removed, and given other code or tools."""
    before, after = _by_id(old), _by_id(new)
    return {
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "changed": [name for name in after if name in before and before[name] != after[name]],
    }


def _by_id(subject: Subject) -> dict[str, set[object]]:
    found: dict[str, set[object]] = {}
    for rule in subject.compiled.rules:
        found.setdefault(rule.id, set()).add(_behaviour(rule))
    return found


def _behaviour(rule: Rule) -> object:
    return rule.code.strip(), rule.tools, rule.shadow


def find_changes(old: Subject, new: Subject, cases: Iterable[Case] = ()) -> tuple[list[Change], int]:
    """The changes, those that loosen the policy first, and the number of inputs that were tried."""
    tried: dict[str, Change] = {}
    made_up = (*_candidates(old, new), *_candidates(new, old))
    for case in (*made_up, *old.policy.examples, *new.policy.examples, *cases):
        for variant in (case, replace(case, approved_by=case.approved_by or ("someone",))):
            key = as_json(inputs(variant))
            if key not in tried:
                tried[key] = Change(variant, old.run_case(variant), new.run_case(variant))
            # An approval can reveal a change only where both versions ask for one.
            if {tried[key].old.decision, tried[key].new.decision} != {"escalate"}:
                break
    changes = [change for change in tried.values() if outcome(change.old) != outcome(change.new)]
    return sorted(changes, key=lambda change: not change.looser), len(tried)


def _candidates(side: Subject, other: Subject) -> Iterator[Case]:
    """Inputs, in the shape of `side`, around whatever `other` does not share with it."""
    theirs = {_behaviour(rule) for rule in other.compiled.rules}
    their_tools = {tool.name: tool.parameters for tool in other.shape.tools}
    all_differ = side.shape.context != other.shape.context or side.policy.toolboxes != other.policy.toolboxes
    rules = [rule for rule in side.compiled.rules if all_differ or _behaviour(rule) not in theirs]
    for rule in rules:
        yield from (probe.case for probe in side.boundaries(rule, _PROBES))
    for tool in side.shape.tools:
        if their_tools.get(tool.name) != tool.parameters or any(_governs(rule, tool) for rule in rules):
            yield from _disagreements(side, other, tool)
    if side.policy.other_tools != other.policy.other_tools or bool(side.policy.tools) != bool(
        other.policy.tools
    ):
        yield Case({"tool": _UNDECLARED, "args": {}}, "allow")


def _governs(rule: Rule, tool: Tool) -> bool:
    return rule.moment == "check" and (rule.tools is None or tool.name in (*rule.tools, ANY_TOOL))


def _disagreements(side: Subject, other: Subject, tool: Tool) -> Iterator[Case]:
    """One rule's refusal may hide another's boundaries, so also search all of a tool's rules as one."""
    rules = [rule for subject in (side, other) for rule in subject.compiled.rules if _governs(rule, tool)]
    joined = Rule("all", "", "\n".join(dict.fromkeys(rule.code for rule in rules)), tools=(tool.name,))

    def compare(case: Case) -> Verdict:
        first, second = side.run_case(case), other.run_case(case)
        here, there = outcome(first), outcome(second)
        reason = Reason("all", "", "deny", f"{here} {there}")
        return Verdict(
            "allow" if here == there else "deny", reasons=(reason,), calls=first.calls + second.calls
        )

    return (probe.case for probe in derive(joined, side.shape, compare, _PROBES))
