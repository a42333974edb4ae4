"""Finds the cases at the edges of a rule: where a small change of input changes its verdict."""

import ast
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, zip_longest
from typing import Any

from codeguard._analysis import samples
from codeguard._analysis.code import parsed
from codeguard._analysis.fields import governed
from codeguard._analysis.probes import Probe, as_json, read_case
from codeguard._analysis.space import Choice, Dimension, InputSpace
from codeguard._core.rules import ANY_TOOL, Case, Rule, Shape
from codeguard._core.toolbox import Samples, Toolbox
from codeguard._core.verdict import Verdict

LIMIT = 24
_RANDOM_CHOICES = 150
_MOST_ANCHORS = 6
_MOST_SAMPLES = 300
# Effort is counted, not timed, so that every machine finds the same cases. Crashes and live calls are slow.
_EFFORT, _EFFORT_OF_LOOKUPS, _EFFORT_OF_SLOW_RUN = 1500, 6, 25

# A decision with the gist of its message, which tells one refusal of a rule from another.
_Outcome = tuple[str, str]
# Decides a case by one rule alone.
Run = Callable[[Case], Verdict]


def derive(rule: Rule, shape: Shape, run: Run, limit: int = LIMIT) -> list[Probe]:
    """Up to `limit` cases for the rule, the most telling first."""
    tools = governed(rule.tools, shape)[:limit] if rule.moment == "check" else [None]
    effort = max(_EFFORT // max(len(tools), 1), 100)
    found = []
    for tool in tools:
        prefix = f"{tool.name}: " if tool and len(tools) > 1 else ""
        probes = _Search(InputSpace(rule, tool, shape), run, effort).probes()
        found.append([Probe(probe.case, prefix + probe.summary, probe.decision) for probe in probes])
    return _by_turns(found, limit)


def _samplers(code: str, toolboxes: Sequence[Toolbox]) -> list[Samples]:
    names = parsed(code).names
    return [box.samples for box in toolboxes if box.samples and not names.isdisjoint(box.functions)]


def suits_every_tool(code: str, toolboxes: Sequence[Toolbox]) -> bool:
    """Whether the code leaves the action to such a toolbox. Held to some tools, it would miss their twins."""
    looks = any(isinstance(n, ast.Attribute) and n.attr in ("args", "tool") for n in parsed(code).nodes)
    return not looks and bool(_samplers(code, toolboxes))


def given_probes(rule: Rule, shape: Shape, toolboxes: Sequence[Toolbox], run: Run, limit: int) -> list[Probe]:
    """For a rule that hands the whole action to a toolbox: that toolbox's samples for the rule's tools."""
    if rule.moment != "check":
        return []
    tools = {tool.name for tool in governed(rule.tools, shape)}
    texts = sorted(parsed(rule.code).strings, key=lambda text: (rule.code.find(text), text))
    samples = (sample for sampler in _samplers(rule.code, toolboxes) for sample in sampler(texts))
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
    return _by_turns(groups.values(), limit)


def _by_turns(groups: Iterable[list[Probe]], limit: int) -> list[Probe]:
    return [probe for probe in chain.from_iterable(zip_longest(*groups)) if probe][:limit]


class _Search:
    def __init__(self, space: InputSpace, run: Run, effort: int) -> None:
        self._space, self._run, self._effort = space, run, effort
        self._sampled = space.has_records
        self._seen: dict[str, tuple[Probe, _Outcome | None]] = {}

    def probes(self) -> list[Probe]:
        anchors = self._anchors()
        read, unread = self._space.read, self._space.unread
        refused = [choice for choice in anchors if self._outcome(choice) != ("allow", "")]
        centre = refused[0] if refused else {}
        # A threshold may differ for each role or tier, as in a table.
        shifted = [_with(a, d, v) for a in refused[:2] for d in read if not d.ordered for v in d.edges]
        choices = [
            *anchors,
            *self._flips([*refused, {}], shifted),
            *(_with(centre, d, value) for d in read for value in d.edges),
            *(_with(centre, d, value) for d in unread for value in d.values),
            *(_with({}, d, value) for d in read for value in d.edges),
        ]
        keys = dict.fromkeys(repr(self._space.case(c)) for c in choices if self._outcome(c))
        return [self._seen[key][0] for key in keys]

    def _outcome(self, choice: Choice) -> _Outcome | None:
        """None once the effort is spent, and for a call that its own schema refuses."""
        case = self._space.case(choice)
        key = repr(case)
        if key not in self._seen:
            if self._effort <= 0:
                return None
            verdict = self._run(case)
            live = _EFFORT_OF_LOOKUPS if self._sampled else _EFFORT_OF_SLOW_RUN
            self._effort -= _EFFORT_OF_SLOW_RUN if verdict.error else live if verdict.calls else 1
            probe = Probe(case, self._space.summary(choice), "").decided(verdict)
            gist = " ".join(re.findall(r"[^\W\d]{3,}", " ".join(r.message for r in verdict.reasons)))
            self._seen[key] = probe, None if verdict.agents_fault else (probe.decision, gist)
        return self._seen[key][1]

    def _anchors(self) -> list[Choice]:
        """The plainest choice for each way in which the rule can end."""
        first: dict[_Outcome, Choice] = {}
        reserve = self._effort // 2
        for choice in self._trials():
            if self._effort <= reserve or len(first) >= _MOST_ANCHORS:
                break
            if outcome := self._outcome(choice):
                first.setdefault(outcome, choice)
        for outcome, choice in first.items():
            for path in list(choice):
                plainer = {key: value for key, value in first[outcome].items() if key != path}
                if self._outcome(plainer) == outcome:
                    first[outcome] = plainer
        return list(first.values())

    def _trials(self) -> Iterator[Choice]:
        read = self._space.read
        yield {}
        # Cases around whole numbers are easier to read, so fractions come last.
        whole = {d.path: [v for v in d.values if not isinstance(v, float)] or list(d.values) for d in read}
        yield from (_with({}, d, value) for d in read for value in whole[d.path])
        chance = random.Random(0)
        for _ in range(_RANDOM_CHOICES if len(read) > 1 else 0):
            choice: Choice = {}
            for dimension in chance.sample(read, chance.randint(2, min(len(read), 6))):
                choice = _with(choice, dimension, chance.choice(whole[dimension.path]))
            yield choice
        yield from (_with({}, d, value) for d in read for value in d.values)

    def _flips(self, anchors: list[Choice], shifted: list[Choice]) -> Iterator[Choice]:
        """Pairs of choices that differ in one value and in their decision, each kind of pair once."""
        known = set()
        sweeps = [(anchor, d) for anchor in anchors for d in self._space.read]
        sweeps += [(anchor, d) for anchor in shifted for d in self._space.read if d.ordered]
        for anchor, dimension in sweeps:
            here = anchor.get(dimension.path, dimension.usual)
            pairs = pairwise(dimension.values) if dimension.ordered else ((here, v) for v in dimension.values)
            for pair in pairs:
                ends = self._edge(anchor, dimension, *pair)
                if ends and (mark := (dimension.path, frozenset(map(repr, ends)))) not in known:
                    known.add(mark)
                    yield from (_with(anchor, dimension, value) for value in ends)

    def _edge(self, anchor: Choice, dimension: Dimension, low: Any, high: Any) -> tuple[Any, Any] | None:
        """The closest two values from `low` to `high` that are decided differently."""

        def decision(value: Any) -> str | None:
            outcome = self._outcome(_with(anchor, dimension, value))
            return outcome[0] if outcome else None

        start, end = decision(low), decision(high)
        if start is None or end is None or start == end:
            return None
        while dimension.ordered and dimension.schema is not None:
            middle = samples.between(low, high, dimension.schema)
            if middle is None or (found := decision(middle)) is None:
                break
            low, high = (middle, high) if found == start else (low, middle)
        return low, high


def _with(choice: Choice, dimension: Dimension, value: Any) -> Choice:
    others = {path: other for path, other in choice.items() if path != dimension.path}
    return others if value == dimension.usual else {**others, dimension.path: value}
