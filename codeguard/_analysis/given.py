"""Boundary cases for a rule that hands the whole action to a toolbox, picked from that toolbox's samples."""

import ast
from collections.abc import Callable, Sequence
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

from codeguard._analysis.code import parsed
from codeguard._analysis.fields import governed
from codeguard._analysis.probes import Probe, as_json, read_case
from codeguard._core.rules import ANY_TOOL, Case, Rule, Shape
from codeguard._core.toolbox import Samples, Toolbox

if TYPE_CHECKING:
    from codeguard._core.verdict import Verdict

_MOST_SAMPLES = 300


def samplers(code: str, toolboxes: Sequence[Toolbox]) -> list[Samples]:
    names = parsed(code).names
    return [box.samples for box in toolboxes if box.samples and not names.isdisjoint(box.functions)]


def suits_every_tool(code: str, toolboxes: Sequence[Toolbox]) -> bool:
    """Whether the code leaves the action to such a toolbox. Held to some tools, it would miss their twins."""
    looks = any(isinstance(n, ast.Attribute) and n.attr in ("args", "tool") for n in parsed(code).nodes)
    return not looks and bool(samplers(code, toolboxes))


def given_probes(
    rule: Rule, shape: Shape, toolboxes: Sequence[Toolbox], run: Callable[[Case], "Verdict"], limit: int
) -> list[Probe]:
    """Refused and allowed samples by turns; none if no toolbox has samples for the rule's tools."""
    if rule.moment != "check":
        return []
    tools = {tool.name for tool in governed(rule.tools, shape)}
    texts = sorted(parsed(rule.code).strings, key=lambda text: (rule.code.find(text), text))
    samples = (sample for sampler in samplers(rule.code, toolboxes) for sample in sampler(texts))
    fitting = (sample for sample in samples if tools & {ANY_TOOL, sample["action"]["tool"]})
    groups: dict[tuple[str, bool], list[Probe]] = {}
    for sample in islice(fitting, _MOST_SAMPLES):
        case = read_case({**sample, "expect": "allow"}, "a toolbox's sample")
        if not (verdict := run(case)).agents_fault:
            steps = [*sample.get("history", ()), sample["action"]]
            summary = ", then ".join(" ".join([s["tool"], *map(as_json, s["args"].values())]) for s in steps)
            probe = Probe(case, summary, "").decided(verdict)
            later = len(steps) > 1
            if not later or any(call["args"].count("<history>") for call in verdict.calls):
                groups.setdefault((probe.decision, later), []).append(probe)
    return [probe for probe in chain.from_iterable(zip_longest(*groups.values())) if probe][:limit]
