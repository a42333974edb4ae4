"""Which compiled rules have earned a place in memory."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codeguard._analysis.code import parsed
from codeguard._compiler.memory.example import Example
from codeguard._compiler.memory.retrieval import ALWAYS_LOADED, Memory
from codeguard._core.errors import StoreError
from codeguard._core.hashing import digest
from codeguard._core.rules import Case, Rule, Shape
from codeguard._core.toolbox import Toolbox
from codeguard._core.verdict import Verdict
from codeguard._runtime import Engine

_CASES_KEPT = 5

_log = logging.getLogger("codeguard")


class Candidate(NamedTuple):
    """`doubt` is empty if the owner's examples vouch for the rule. No approval mends one that is `wrong`."""

    rule: Rule
    example: Example
    doubt: str
    wrong: bool


def learn(
    memory: Memory,
    rules: Sequence[Rule],
    shape: Shape,
    examples: Sequence[Case],
    toolboxes: Sequence[Toolbox],
) -> None:
    """Keep the model-written rules that passed their owner's examples. A read-only store is no fault."""
    if not examples or not memory.can_add:
        return
    engine = Engine(rules, shape, toolboxes, isolation="process")
    results = [(case, engine.run_case(case)) for case in examples]
    for candidate in candidates(rules, shape, results, toolboxes):
        if not candidate.doubt and candidate.rule.model != "pinned":
            try:
                memory.add(candidate.example)
            except StoreError as error:
                _log.info("codeguard: rule %s was not remembered: %s", candidate.rule.id, error)


def candidates(
    rules: Sequence[Rule], shape: Shape, results: Sequence[tuple[Case, Verdict]], toolboxes: Sequence[Toolbox]
) -> Iterator[Candidate]:
    """Judge each rule by the verdicts that the whole policy gave on its owner's examples."""
    for rule in rules:
        ran = [(case, verdict) for case, verdict in results if rule.id in verdict.checked]
        failed = [case for case, verdict in ran if verdict.error or verdict.decision != case.expect]
        allowed = [case for case, verdict in ran if case.expect == "allow" and not _said(rule, verdict)]
        refused = [case for case, verdict in ran if case.expect in _said(rule, verdict)]
        # Code that always allows, or always refuses, passes any examples that are all of one kind.
        if failed:
            doubt = f"it ran on an example that fails ({failed[0].where})"
        elif rule.flags:
            doubt = f"it is flagged: {rule.flags[0]}"
        elif not refused:
            doubt = "no example shows it refusing"
        elif not allowed:
            doubt = "no example shows it allowing"
        else:
            doubt = ""
        cases = (*allowed[:_CASES_KEPT], *refused[:_CASES_KEPT])
        yield Candidate(rule, _example(rule, shape, cases, toolboxes), doubt, bool(failed))


def _said(rule: Rule, verdict: Verdict) -> set[str]:
    return {reason.decision for reason in (*verdict.reasons, *verdict.shadowed) if reason.rule_id == rule.id}


def _example(rule: Rule, shape: Shape, cases: tuple[Case, ...], toolboxes: Sequence[Toolbox]) -> Example:
    names = parsed(rule.code).names
    needed = [box.name for box in toolboxes if box.name not in ALWAYS_LOADED and names & box.functions.keys()]
    tools = tuple(tool for tool in shape.tools if tool.name in (rule.tools or [tool.name]))
    # The code is no part of the id, so that a corrected rule replaces its older self.
    identity = json.dumps([rule.text, rule.moment, [tool.name for tool in tools]])
    words = "-".join(re.findall("[a-z0-9]+", rule.id.lower()))[:40].strip("-") or "rule"
    id = f"{words}-{digest(identity, 8)}"
    return Example(id, rule.text, rule.plan, rule.code, tuple(needed), tools, shape.context, cases)
