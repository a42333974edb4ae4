"""A small model's answers as a draft of one rule, and as a second reading of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import cast

from codeguard._analysis.code import parsed
from codeguard._analysis.mentions import numbers_in
from codeguard._analysis.probes import tool_of
from codeguard._analysis.proofs.comparison import EVERY_WAY
from codeguard._compiler import checks
from codeguard._compiler.checks import Trial
from codeguard._compiler.compact.binding import program, shortened
from codeguard._compiler.compact.conditions import in_words
from codeguard._compiler.compact.doubts import names_another_tool
from codeguard._compiler.compact.exemptions import Exemptions
from codeguard._compiler.compact.fields import arguments, facts
from codeguard._compiler.compact.kinds import DECISIONS, MAYBE_KIND, UNWRITABLE, beyond, kind_of, only_allows
from codeguard._compiler.compact.questions import Questions, kinds, name_of
from codeguard._compiler.compact.readings import Candidate, Readings
from codeguard._compiler.comparing import compare_readings
from codeguard._compiler.compilation import Compilation, Job
from codeguard._compiler.writing import Draft, Gap, Reading, Request, Writer
from codeguard._core.rules import Case, Rule, Sentence, Tool
from codeguard._models import UnusableReply

# A tool is governed from the first score on, and must get code from the second. The likeliest tool then needs
# no flag. Any other needs the third, since the model is apt to take in a tool that has the same fields.
_MAYBE, _LIKELY, _SURELY = 0.45, 0.6, 0.88
# Shown a single call, the model has no other tool to compare it with.
_MAYBE_UNDECLARED = 0.1
# A tool of which neither question is this certain is left out if a third is as certain against it.
_CERTAIN = 0.95
# A yes below this is never certain, even if it is the strongest.
_FAINT_YES = 0.7
_MOST_WORDS = 35


@dataclass
class CompactWriter(Writer):
    """The plan is the sentence's kind and its tools. Faulty code gives way to the next likeliest."""

    _readings: dict[str, Readings] = field(default_factory=dict)
    # The latest draft: a condition for each tool, and what it answers where that holds.
    _best: dict[str, Candidate] = field(default_factory=dict)
    _decision: str = "deny"

    def write(self) -> None:
        if self.job.earlier and self.job.earlier.flags:
            # Both readings turn on the examples, so the answer to a flag means reading the rule anew.
            self.job = replace(self.job, earlier=None)
        super().write()

    def suspicion(self, case: Case) -> float:
        """How readily the rule would refuse this example too."""
        odds = [0.0]
        for tool in self.build.shape.tools:
            if tool_of(case) in (None, tool.name):
                now, then = (self._read(tool).ranked(owed) for owed in (self.owed, [*self.owed, case]))
                odds += [then[0].weight / now[0].weight * (self._chances[tool.name] + 0.01)] if then else []
        return max(odds)

    def meet(self, trials: Sequence[Trial]) -> bool:
        self.owed += [trial.case for trial in trials]
        return super().meet(trials)

    def second_reading(self) -> Reading:
        """A program that refuses what any rival of the first does, and leaves out the tools in doubt."""
        if not self._best:  # The code is from an earlier compile.
            try:
                return Reading(draft.rule if (draft := self._draft("doubts", ())) else None)
            except UnusableReply as error:
                return Reading(faults=(str(error),))
        meant, trials = DECISIONS[self._kind], [t for best in self._best.values() for t in best.trials]
        refused = [trial.case for trial in trials if not trial.verdict.allowed]
        # An example vouches for the decision, also by being allowed once somebody has agreed.
        vouched = self.owed or any(case.expect in (meant, "allow") for case in refused)
        doubted = [kind for kind, chance in self._kinds.items() if chance >= MAYBE_KIND and not vouched]
        decision = next(
            (DECISIONS[k] for k in doubted if k in DECISIONS), self._decision if vouched else meant
        )
        if decision == "confirm" and meant == "confirm" and not vouched:
            decision = "deny"  # Any user can lift a `confirm`, so it takes more than the model's word.
        self.owed += [case for case in refused if case.expect == self._decision]
        others, gaps = {}, [Gap(UNWRITABLE["todo"], 1)] * ("todo" in doubted)
        for tool, best in self._best.items():
            readings = self._readings[tool]
            others[tool] = readings.rivals(self.owed) or [best] * self._is_sure(readings.tool)
            gaps += readings.gaps(best, long=self._is_long)
        own = [self._readings[tool].tool for tool in self._best]
        for exception in self._exceptions:
            used = any(exception in self._readings[tool].exemptions.tests for tool in self._best)
            if not used and not names_another_tool(exception.text, self.build.shape.tools, own):
                gaps.append(Gap(f'its code may lack the exception "{exception.text}"', stops=False))
        return Reading(self._rule(others, decision), gaps=list(dict.fromkeys(gaps)), ways=EVERY_WAY)

    def _draft(self, kind: str, points: Sequence[str]) -> Draft | None:
        self.job = replace(self.job, earlier=None)
        if kind_of(self._kinds) in UNWRITABLE and not self.owed:
            raise UnusableReply(beyond(UNWRITABLE[kind_of(self._kinds)]))
        for name, faulty in self._best.items() if kind == "faults" else ():
            self._readings[name].strike(faulty, points[0])
        best: dict[str, Candidate] = {}
        for tool in self._governed():
            if best and self._is_explained(tool, best):
                continue
            readings = self._read(tool)
            if found := readings.ranked(self.owed):
                best[tool.name] = found[0]
                readings.needs()  # Asked now, while the model has these tools in mind.
            elif self._chances[tool.name] >= _LIKELY or self._is_owed(tool):
                faults = (
                    ["no code of its passes the examples"] if readings.first_answers() else readings.faults
                )
                raise UnusableReply(beyond(next(iter(faults))))
        if not best and self.build.shape.inferred:
            return None
        if not best:
            raise UnusableReply(beyond("it finds no tool that the sentence restricts"))
        self._best, choices = best, {tool: [found] for tool, found in best.items()}
        # The model takes any call that must come first for a fact to verify. The second reading keeps that.
        earlier = self._kind == "verify" and any("(history, " in found.test for found in best.values())
        decisions = ["deny" if earlier else DECISIONS[self._kind], *DECISIONS.values()]
        self._decision = next((d for d in decisions if self._suits(self._rule(choices, d))), decisions[0])
        return Draft(self._rule(choices, self._decision))

    @cached_property
    def _exceptions(self) -> list[Sentence]:
        """The later sentences that only allow. One with a number may also tighten, so it is none."""
        return [
            sentence
            for sentence in self.job.sentences[1:]
            if not any(numbers_in(sentence.text))
            and only_allows(kinds(self.build.model, self.build.text(Job((sentence,)))))
        ]

    @cached_property
    def _core(self) -> Job:
        return Job(tuple(sentence for sentence in self.job.sentences if sentence not in self._exceptions))

    @cached_property
    def _is_long(self) -> bool:
        return len(self._core.sentences) > 1 or len(self.build.text(self._core).split()) > _MOST_WORDS

    def _suits(self, rule: Rule) -> bool:
        trials = checks.try_examples(self.build, rule)
        return not any(trial.overshot or (trial.case in self.owed and not trial.passed) for trial in trials)

    def _rule(self, choices: Mapping[str, Sequence[Candidate]], decision: str) -> Rule:
        """It refuses a call of a tool if any of that tool's conditions holds."""
        conditions = {
            tool: [(c.test, in_words(c.condition)) for c in found] for tool, found in choices.items()
        }
        plan = [f"{decision.capitalize()} {tool} when {w}." for tool in choices for _, w in conditions[tool]]
        code = program(conditions, decision)
        return replace(self.blank(), code=code, plan=" ".join(plan), tools=tuple(choices))

    @cached_property
    def _questions(self) -> Questions:
        """About the rule without its exceptions."""
        return self._about(self._core)

    def _about(self, job: Job) -> Questions:
        """With the nearest remembered rules that are about one of these tools, and short enough to show."""
        shape, text, recalled = self.build.shape, self.build.text(job), []
        for example in self.build.precedents(text, self.build.toolboxes):
            names = {tool.name for tool in example.tools}
            for tool in (tool for tool in shape.tools if tool.name in names):
                if line := shortened(example.code, [*arguments(tool), *facts(shape)]):
                    recalled.append((example.policy, name_of(tool), line))
                    break
        return Questions(self.build.model, shape, text, recalled)

    @cached_property
    def _kinds(self) -> dict[str, float]:
        return kinds(self.build.model, self.build.text(self._core))

    @property
    def _kind(self) -> str:
        return kind if (kind := kind_of(self._kinds)) in DECISIONS else "limit"

    @cached_property
    def _chances(self) -> dict[str, float]:
        """For each tool, how far two blind questions take the rule to restrict it."""
        shape, first = self.build.shape, self.job.sentences[0]
        if len(shape.tools) < 2 and not shape.inferred:
            return {tool.name: 1.0 for tool in shape.tools}
        chances = self._restricted(self._questions)
        before = [
            s.text for s in self.build.open_sentences if s.block == first.block and s.index < first.index
        ]
        if max(chances.values()) >= _LIKELY or not before or shape.inferred:
            return chances
        # A sentence may leave its subject to the paragraph's first. That is a guess, so it stays in doubt.
        earlier = self._restricted(Questions(self.build.model, shape, before[0]))
        return {name: max(own, _MAYBE * (earlier[name] >= _MAYBE)) for name, own in chances.items()}

    def _restricted(self, asked: Questions) -> dict[str, float]:
        shape, kind = self.build.shape, self._kind
        chances, doers, listed = {}, asked.doers(), asked.tools(kind)
        for tool in shape.tools:
            # The model is more or less ready to say yes from one rule to the next.
            opinions = listed[tool.name], doers[tool.name] / max(0.5, *doers.values())
            faint = listed[tool.name] < 1 - _CERTAIN and doers[tool.name] < _FAINT_YES
            in_doubt = (
                sum(opinions) / 2 >= _MAYBE and (faint or max(opinions) < _CERTAIN) and not shape.inferred
            )
            chances[tool.name] = 0.0 if in_doubt and asked.covers(tool) < 1 - _CERTAIN else sum(opinions) / 2
        return chances

    def _governed(self) -> list[Tool]:
        tools = sorted(self.build.shape.tools, key=lambda tool: -self._chances[tool.name])
        least = _MAYBE_UNDECLARED if self.build.shape.inferred else _MAYBE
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
        least = _LIKELY if self._chances[tool.name] == max(self._chances.values()) else _SURELY
        return self._chances[tool.name] >= least or self._is_owed(tool)

    def _is_explained(self, tool: Tool, best: Mapping[str, Candidate]) -> bool:
        """Whether a tool in doubt is only the earlier call that sets the rule off, or is named to be free."""
        if self._chances[tool.name] >= _LIKELY or self._is_owed(tool):
            return False
        if any(f"(history, {tool.name!r}" in candidate.test for candidate in best.values()):
            return True
        own = [each for each in self.build.shape.tools if each.name in best]
        naming = [s for s in self.job.sentences if names_another_tool(s.text, [tool], own)]
        return bool(naming) and all(
            s in self._exceptions and self._read(tool).exemptions.is_unconditional(s) for s in naming
        )

    def _is_spared(self, tool: Tool) -> bool:
        """Whether an example allows a call of this tool that the rule would refuse."""
        readings = self._read(tool)
        return bool(self.build.examples) and readings.ranked()[:1] != readings.first_answers()

    def _read(self, tool: Tool) -> Readings:
        if tool.name not in self._readings:
            exemptions = Exemptions(self.build.shape, tool, self._questions, self._exceptions, self._kind)
            # An exception that is about something else would only mislead the model.
            kept = [s for s in self.job.sentences if s not in self._exceptions or s in exemptions.tests]
            whole = self._about(Job(tuple(kept))) if exemptions.tests else self._questions
            self._readings[tool.name] = Readings(self.build, self.blank(), whole, exemptions)
        return self._readings[tool.name]


def read_again(build: Compilation, requests: Sequence[Request]) -> list[Reading]:
    """Asked a second time, a small model says the same."""
    readings = [r.earlier if r.points else cast(CompactWriter, r.writer).second_reading() for r in requests]
    for number, (before, request) in enumerate(pairwise(requests), 1):
        first, second = before.writer.written.rule, request.writer.written.rule
        if not request.points and first.tools == second.tools and _adds_nothing(build, first, second):
            doubt = f'it changes no verdict, so it may be meant as an exception to "{first.id}"'
            readings[number] = replace(
                readings[number], gaps=[*readings[number].gaps, Gap(doubt, stops=False)]
            )
    return readings


def _adds_nothing(build: Compilation, first: Rule, second: Rule) -> bool:
    """As with "Schools get 30 days" after "14 days at most"."""
    alike = parsed(first.code).names & set(DECISIONS.values()) == parsed(second.code).names & set(
        DECISIONS.values()
    )
    return alike and not compare_readings(build, first, second, (), ["stricter"]).differences
