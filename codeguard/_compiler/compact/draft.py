"""One rule from a small model: its tools, its decision, a condition for each tool, and its flags."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from codeguard._analysis.boundaries import derive
from codeguard._analysis.probes import Probe, inputs, tool_of
from codeguard._compiler import checks
from codeguard._compiler.compact.binding import program, shortened
from codeguard._compiler.compact.conditions import in_words
from codeguard._compiler.compact.fields import arguments, facts
from codeguard._compiler.compact.questions import Questions, kinds, name_of
from codeguard._compiler.compact.readings import Candidate, Readings
from codeguard._compiler.crosscheck import summary
from codeguard._compiler.writing import Version, Writer
from codeguard._core.rules import Case, Tool
from codeguard._models import larger_models

DECISIONS = {
    "limit": "deny",
    "approval": "escalate",
    "confirm": "verify",
    "ask": "clarify",
    "consent": "confirm",
}
UNWRITABLE = {
    "duty": "it seems to say what must be done later, and not which calls to refuse",
    "remark": "it seems to forbid nothing",
    "table": "it is a table, or too long",
    "moment": "it is not about a call",
}
# A tool is governed from the first score on, and must get code from the second. The likeliest tool then needs
# no flag. Any other needs the third, since the model is apt to take in a tool that has the same fields.
_MAYBE, _LIKELY, _SURELY = 0.45, 0.6, 0.88
# Shown a single call, the model has no other tool to compare it with.
_MAYBE_UNDECLARED = 0.1
# A tool of which neither question is this certain is left out if a third is as certain against it.
_CERTAIN = 0.95
# A kind of sentence other than a limit is a doubt from the first probability, and holds from the second.
_MAYBE_KIND, _SURE_KIND = 0.6, 0.8
_MOST_WORDS = 35
_MORE = "reword it, or add two examples that it allows and two that it refuses"


@dataclass(frozen=True)
class _Doubt:
    flag: str
    # Code that must allow a call too while the doubt stands. Without it, the rule allows nothing.
    reading: str | None = None
    probe: Probe | None = None


class Draft:
    """`owed` holds the refused examples that are this rule's to refuse."""

    def __init__(self, writer: Writer) -> None:
        self.writer, self._build, self._blank = writer, writer.build, writer.blank()
        self.owed: list[Case] = []
        self._long = len(writer.job.sentences) > 1 or len(self._blank.text.split()) > _MOST_WORDS
        self._questions = Questions(self._build.model, self._build.shape, self._blank.text, self._recalled())
        self._readings: dict[str, Readings] = {}
        # Asked at once: to switch worked examples later would mean reading the tools again.
        self._kinds = kinds(self._build.model, self._blank.text)
        shape = self._build.shape
        self._doers = self._questions.doers() if shape.inferred or len(shape.tools) > 1 else {}

    def write(self) -> None:
        """Give the writer its version or its failure. With neither, the rule governs none of the tools."""
        writer, build = self.writer, self._build
        writer.version, writer.failure = None, ""
        if (kind := kind_of(self._kinds)) in UNWRITABLE and not self.owed:
            writer.failure = beyond(UNWRITABLE[kind])
            return
        ranked: dict[str, list[Candidate]] = {}
        for tool in self._governed():
            readings = self._read(tool)
            if found := readings.ranked(self.owed):
                ranked[tool.name] = found
            elif self._chances[tool.name] >= _LIKELY or self._is_owed(tool):
                why = "no code of its passes the examples" if readings.first_answers() else readings.faults[0]
                writer.failure = beyond(why)
                return
        if ranked:
            writer.version = self._version(ranked)
        elif not build.shape.inferred:
            writer.failure = beyond("it finds no tool that the sentence restricts")

    def ease(self, case: Case) -> float:
        """How readily the rule would refuse this example too: 1 if it does, 0 if it cannot."""
        eases = [0.0]
        for tool in self._build.shape.tools:
            if tool_of(case) in (None, tool.name):
                readings = self._read(tool)
                now, then = readings.ranked(self.owed), readings.ranked([*self.owed, case])
                eases += [then[0].weight / now[0].weight * (self._chances[tool.name] + 0.01)] if then else []
        return max(eases)

    @cached_property
    def _kind(self) -> str:
        return kind if (kind := kind_of(self._kinds)) in DECISIONS else "limit"

    @cached_property
    def _chances(self) -> dict[str, float]:
        """For each tool, how far two blind questions take the rule to restrict it."""
        if not self._doers:
            return {tool.name: 1.0 for tool in self._build.shape.tools}
        chances, listed = {}, self._questions.tools(self._kind)
        for tool in self._build.shape.tools:
            opinions = listed[tool.name], self._doers[tool.name]
            chances[tool.name] = sum(opinions) / 2
            open_to_doubt = chances[tool.name] >= _MAYBE and max(opinions) < _CERTAIN
            if (
                open_to_doubt
                and not self._build.shape.inferred
                and self._questions.covers(tool) < 1 - _CERTAIN
            ):
                chances[tool.name] = 0.0
        return chances

    def _governed(self) -> list[Tool]:
        tools = sorted(self._build.shape.tools, key=lambda tool: -self._chances[tool.name])
        least = _MAYBE_UNDECLARED if self._build.shape.inferred else _MAYBE
        return [
            tool
            for tool in tools
            if self._is_owed(tool)
            or (tool is tools[0] and self._is_sure(tool))
            or (self._chances[tool.name] >= least and not self._is_spared(tool))
        ]

    def _is_owed(self, tool: Tool) -> bool:
        return tool.name in map(tool_of, self.owed)

    def _is_sure(self, tool: Tool) -> bool:
        chance = self._chances[tool.name]
        return chance >= (_LIKELY if chance == max(self._chances.values()) else _SURELY) or self._is_owed(
            tool
        )

    def _is_spared(self, tool: Tool) -> bool:
        """Whether an example allows a call of this tool that the rule would refuse."""
        readings = self._read(tool)
        return readings.ranked()[:1] != readings.first_answers()

    def _read(self, tool: Tool) -> Readings:
        if tool.name not in self._readings:
            hasty = self._long and not self._build.examples
            self._readings[tool.name] = Readings(
                self._build, self._blank, tool, self._questions, self._kind, hasty
            )
        return self._readings[tool.name]

    def _version(self, ranked: Mapping[str, Sequence[Candidate]]) -> Version:
        build = self._build
        best = {tool: found[0] for tool, found in ranked.items()}
        expected = {case.expect for case in self.owed}
        decision = DECISIONS[self._kind] if len(expected) != 1 else expected.pop()
        plan = [f"{decision.capitalize()} {tool} when {in_words(c.condition)}." for tool, c in best.items()]
        rule = replace(self._blank, code=_code(best, decision), plan=" ".join(plan), tools=tuple(best))
        trials = checks.try_examples(build, rule)
        allowed = sum(trial.passed and trial.case.expect == "allow" for trial in trials)
        pairs = min(allowed, len(self.owed))
        # Gaps are looked for while the model still has the tools in mind, but the owner is asked about the
        # cases in the order of the first flags.
        gaps = list(self._gaps(ranked, decision, pairs))
        doubts = [*self._disputes(ranked, decision), *gaps]
        others = [doubt.reading for doubt in doubts if doubt.reading]
        flags = list(dict.fromkeys(doubt.flag for doubt in doubts))
        if flags and not any(larger_models() in flag for flag in flags):
            flags[-1] += f" ({larger_models()})"
        entries: dict[str, object] = {"cross_check": "" if doubts else "agreed"}
        if others and len(others) == len(doubts):
            entries = {"cross_check": "disputed", "second": {"code": others[0], "tools": list(best)}}
            rule = replace(rule, other_readings=(rule.code, *others))
        rule = replace(rule, flags=tuple(flags), checks=entries)
        probes = derive(rule, build.shape, build.engine([rule]).run_case)
        return Version(rule, trials, [*(doubt.probe for doubt in doubts if doubt.probe), *probes])

    def _disputes(self, ranked: Mapping[str, Sequence[Candidate]], decision: str) -> Iterator[_Doubt]:
        """The doubts that one answer settles."""
        best = {tool: found[0] for tool, found in ranked.items()}

        def probe(case: Case, refused: bool) -> Probe:
            own, other = (decision, "allow") if refused else ("allow", decision)
            return Probe(case, summary(inputs(case)), own, other)

        for tool, first in best.items():
            readings = self._readings[tool]
            for rival in readings.rivals(ranked[tool], self.owed):
                difference = readings.looser(first, rival) or readings.looser(rival, first)
                assert difference
                yield _Doubt(
                    f"another reading refuses {tool} when {in_words(rival.condition)}; "
                    f"settle it with an example for {checks.shown(difference.case)}",
                    _code({**best, tool: rival}, decision),
                    probe(difference.case, readings.refuses(first, difference.case)),
                )
            if not self._is_sure(readings.tool):
                case = next(found.case for found in first.probes if found.decision == "deny")
                flag = f"it may not be about {tool}; settle it with an example for {checks.shown(case)}"
                yield _Doubt(flag, _code(best, decision), probe(case, True))

    def _gaps(self, ranked: Mapping[str, Sequence[Candidate]], decision: str, pairs: int) -> Iterator[_Doubt]:
        """The other doubts. `pairs` of an allowed and a refused example bear the rule out."""
        best = {tool: found[0] for tool, found in ranked.items()}
        for tool, first in best.items():
            readings = self._readings[tool]
            if not readings.both_answered and not pairs:
                cure = "add an example that it allows and one that it refuses"
                yield _Doubt(f"no second reading confirmed its code for {tool}; {cure}")
            for gap in readings.gaps(first) if pairs < 2 else ():
                yield _Doubt(f"{gap}; {_MORE}")
            for test in readings.pieces(first):
                yield _Doubt(beyond(f"another spelling may get past `{test}`, so it needs a toolbox"))
        if pairs < 2 and self._long:
            yield _Doubt(f"it has several sentences or many words, so a part may be lost; {_MORE}")
        # Any user can lift a `confirm`, so the model's word alone does not make one of a ban.
        for kind, chance in (self._kinds | ({"limit": 1.0} if decision == "confirm" else {})).items():
            if self.owed or kind == self._kind or chance < _MAYBE_KIND:
                continue
            if kind in DECISIONS:
                flag = f"another reading gives {DECISIONS[kind]} where it gives {decision}"
                yield _Doubt(f"{flag}; add an example that it refuses", _code(best, DECISIONS[kind]))
            elif kind == "duty":
                yield _Doubt(f"{UNWRITABLE[kind]}; add an example that it refuses")

    def _recalled(self) -> list[tuple[str, str, str]]:
        """The nearest remembered rules that are about one of these tools, and short enough to show."""
        shape, found = self._build.shape, []
        for example in self._build.precedents(self._blank.text, self._build.toolboxes):
            names = {tool.name for tool in example.tools}
            for tool in (tool for tool in shape.tools if tool.name in names):
                if line := shortened(example.code, [*arguments(tool), *facts(shape)]):
                    found.append((example.policy, name_of(tool), line))
                    break
        return found


def kind_of(chances: Mapping[str, float]) -> str:
    """A sentence is taken for a limit unless the model is sure that it is something else."""
    return next((kind for kind, chance in chances.items() if chance >= _SURE_KIND), "limit")


def beyond(why: str) -> str:
    return f"the embedded model cannot write it: {why} ({larger_models()})"


def _code(candidates: Mapping[str, Candidate], decision: str) -> str:
    return program({tool: (found.test, found.condition) for tool, found in candidates.items()}, decision)
