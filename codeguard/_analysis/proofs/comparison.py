"""Whether two sets of rules decide alike: a proof, or the simplest cases on which they do not."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from codeguard._analysis.boundaries import derive
from codeguard._analysis.code import parsed
from codeguard._analysis.probes import inputs, tool_of
from codeguard._analysis.proofs.paths import Target
from codeguard._analysis.proofs.question import Answer, Gap, Question
from codeguard._analysis.proofs.sides import Side, bare, narrows
from codeguard._analysis.proofs.terms import FALSE, both, choice, either
from codeguard._analysis.proofs.translate import APPROVALS, meaning, opaque
from codeguard._analysis.proofs.witness import fitted, with_stand_by
from codeguard._analysis.samples import across
from codeguard._core.action import SentAction
from codeguard._core.rules import ANY_TOOL, Case, Rule, Schema, Shape
from codeguard._core.validation import without_defaults
from codeguard._core.verdict import SEVERITY, Reason, Verdict
from codeguard._policy.fixtures import code_name

# The second allows what the first does not; the reverse; both refuse, but not alike.
Way = Literal["looser", "stricter", "otherwise"]
EVERY_WAY: tuple[Way, ...] = ("looser", "stricter", "otherwise")

_SEARCHED = 60
_OTHER_READING = "a rule whose other reading asks for approval has changed, or what it reads has"
# How the sandbox words its stop on a value that is absent or null.
_GAP = re.compile(r"^(the argument |context|history)\S* is (missing|unknown)( \(null\))?$")


@dataclass(frozen=True)
class Difference:
    """A case that was run, with both verdicts."""

    case: Case
    first: Verdict
    second: Verdict

    @property
    def way(self) -> Way | None:
        if self.first.decision == self.second.decision:
            return None
        return "looser" if self.second.allowed else "stricter" if self.first.allowed else "otherwise"


@dataclass
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    # They are the same within these bounds, such as "lists of up to 3 items". Beyond is only searched.
    limits: list[str] = field(default_factory=list)
    # Where the solver could not tell, and only a search was made.
    gaps: list[Gap] = field(default_factory=list)
    # How many cases were run.
    tried: int = 0

    @property
    def proved(self) -> bool:
        """Whether every action was covered: each tool and way has a case, or a proof of none."""
        return not (self.limits or self.gaps)


def compare(
    first: Side,
    second: Side,
    ways: Collection[Way] = EVERY_WAY,
    *,
    usual: bool = False,
    seconds: float = 60,
    solve: bool = True,
    search: bool = True,
    cases: Sequence[Case] = (),
) -> Comparison:
    """For each tool and each of the ways, the simplest case on which the two differ so.

    With `usual`, only the declared tools count, and only inputs that fit their schemas and the fixtures.
    With `search`, what the solver cannot settle is tried on `cases`, and on others at the edges of the code.
    The solver has `seconds` of CPU time in all, and a third of that for one tool.
    """
    result = Comparison(gaps=[] if solve else [Gap("the solver was not asked")])
    pair = _Pair((first, second), usual, cases, time.thread_time() + seconds, seconds / 3, result)
    for tool in pair.tools():
        left = pair.prove(tool, ways) if solve else list(ways)
        if left and search:
            pair.search(tool, left)
    for moment in ("finish", "after"):
        # Every state is refused unless some rule is about it, and one that is on trial will do.
        old, new = (
            [r for r in side.rules if r.moment == moment and (moment == "after" or not r.shadow)]
            for side in (first, second)
        )
        codes = [code for rule in old for code in (rule.code, *rule.other_readings)]
        if _behaviour(old) != _behaviour(new) or not first.runs_alike(second, codes):
            changed = next((rule.code for rule in (*new, *old) if rule not in old or rule not in new), "")
            result.gaps.append(Gap(f"the solver does not cover `{moment}` rules", changed, 1))
            left = list(ways)
            for rule in (*old, *new) if search else ():
                pair.try_around(rule, first.known, left)
    result.limits, result.gaps = list(dict.fromkeys(result.limits)), list(dict.fromkeys(result.gaps))
    result.differences.sort(key=lambda difference: EVERY_WAY.index(difference.way))
    return result


def _behaviour(rules: Sequence[Rule]) -> set[Any]:
    return {(meaning(rule.code), rule.shadow, bool(rule.flags), rule.other_readings) for rule in rules}


def _is_usual(side: Side, verdict: Verdict, meant: bool) -> bool:
    """A made-up value that breaks its schema, or that a toolbox cannot read or find, is not usual.

    Nor is a gap in the input, unless it was `meant`, since one of the programs looks for it.
    """
    if verdict.agents_fault or ") failed: " in (verdict.error or ""):
        return False
    if verdict.decision not in ("clarify", "verify"):
        return True
    if any(_GAP.search(reason.message) for reason in verdict.reasons):
        return meant and not any(reason.message.startswith("history") for reason in verdict.reasons)
    return any(verdict.decision in parsed(rule.code).names for rule in side.rules)


@dataclass
class _Pair:
    sides: tuple[Side, Side]
    usual: bool
    cases: Sequence[Case]
    deadline: float
    seconds_per_tool: float
    result: Comparison
    # For each tool, a call that was tried and that a side allows.
    allowed: dict[Target, Case] = field(default_factory=dict)
    questions: dict[Any, Any] = field(default_factory=dict)

    def tools(self) -> list[Target]:
        known = [tool.name for side in self.sides for tool in (*side.shape.tools, *side.known.tools)]
        named = [name for side in self.sides for rule in side.rules for name in rule.tools or ()]
        named += [] if self.usual else [name for side in self.sides for name in side.shape.lookups]
        names = [name for name in dict.fromkeys([*known, *named]) if name != ANY_TOOL]
        declared = all(side.shape.tools and not side.shape.inferred for side in self.sides)
        others: list[Target] = [] if self.usual and known else [frozenset(names)]
        return [*names, *others, *([None] if ANY_TOOL in known or not (declared or self.usual) else [])]

    def _run(self, case: Case) -> Difference:
        self.result.tried += 1
        full = with_stand_by(case, self.sides[1].shape.fixtures or self.sides[0].shape.fixtures)
        first, second = (side.run(full) for side in self.sides)
        calls = [*first.calls, *second.calls]
        made = [call for n, call in enumerate(calls) if call not in calls[:n]]
        return Difference(replace(case, calls=tuple(made)), first, second)

    def _keep(self, difference: Difference, ways: Collection[Way], *, meant: bool = False) -> bool:
        """A difference in one of the ways goes into the result, if it counts."""
        verdicts = zip(self.sides, (difference.first, difference.second), strict=True)
        if difference.way not in ways or (self.usual and not all(_is_usual(*v, meant) for v in verdicts)):
            return False
        self.result.differences.append(difference)
        return True

    def prove(self, tool: Target, ways: Collection[Way]) -> list[Way]:
        """Returns the ways that are left open."""
        first, second = sides = self.sides
        codes, rules = [side.codes(tool) for side in sides], [side.governing(tool) for side in sides]
        every = [code for each in codes for code in each or ()]
        every += [code for each in rules for rule in each for code in rule.other_readings]
        # A call that one side refuses outright needs no schema there.
        schemas = [sides[n if codes[n] is not None else 1 - n].schema(tool) for n in (0, 1)]
        same_fields = len({sides[n].setting(tool, schemas[n], None).optional for n in (0, 1)}) == 1

        def run_alike(programs: list[str]) -> bool:
            return not programs or (same_fields and first.runs_alike(second, programs))

        # The same such rules on both sides add the same to each, so the proof can leave them out.
        asking = [_behaviour([r for r in each if r.other_readings and not r.flags]) for each in rules]
        sure = asking[0] == asking[1] and run_alike([code for *_, others in asking[0] for code in others])
        meanings = [None if each is None else set(map(meaning, each)) for each in codes]
        if sure and meanings[0] == meanings[1] and bare(schemas[0]) == bare(schemas[1]) and run_alike(every):
            return []
        left = []
        for way in ways:
            old, new = schemas[::-1] if way == "stricter" else schemas
            doubts = [] if sure else [_OTHER_READING]
            if bare(old) != bare(new) and (way == "otherwise" or not narrows(old, new)):
                doubts.append(f"the schema of {tool if isinstance(tool, str) else 'an action'} has changed")
            doubts = [] if None in codes else doubts + first.other_schemas(second, every)
            # Here the guard lets pass what no formula does.
            called = parsed("\n".join(every)).names & {*first.shape.lookups, *second.shape.lookups}
            if not self.usual and code_name(str(tool)) in called:
                doubts.append(f"a rule for {tool} has changed, which ends early if the record is missing")
            answer = self._answer(tool, way, new)
            if not answer.case and (doubts or answer.limits or answer.gaps):
                self.result.limits += answer.limits
                self.result.gaps += [*map(Gap, doubts), *answer.gaps]
                left.append(way)
        return left

    def _answer(self, tool: Target, way: Way, schema: Schema | None, sent: bool = False) -> Answer:
        """Under the schema of the side that allows, and again without defaults, as some hosts send calls."""
        context = self.sides[way != "stricter"].shape.context

        def ask(whole: bool, thorough: bool = False) -> tuple[Answer, bool]:
            key = tool, repr(schema) if sent else id(schema), id(context), whole, thorough
            if key not in self.questions:
                self.questions[key] = self._question(tool, schema, context, whole, thorough)
            question, (old, new), changed, shared = self.questions[key]
            lax, strict = (new, old) if way == "looser" else (old, new)
            goal = both(f"(= {lax} 0)", f"(> {strict} 0)")
            goal = f"(distinct 0 {old} {new})" if way == "otherwise" else goal
            answer = question.ask(goal, partial(self._confirm, way, sent), changed, usual=self.usual)
            if not (thorough or self.usual) and any(APPROVALS in gap.why for gap in answer.gaps):
                return ask(whole, thorough=True)
            return answer, bool(shared)

        # What both sides share is first taken for unknown, which is quick, and holds outside the subset too.
        answer, shared = ask(whole=False)
        answer = ask(whole=True)[0] if shared and answer.gaps else answer
        if answer.case or self.usual or sent or schema == without_defaults(schema):
            return answer
        again = self._answer(tool, way, without_defaults(schema), sent=True)
        return Answer(again.case, answer.limits + again.limits, answer.gaps + again.gaps)

    def _confirm(self, way: Way, sent: bool, case: Case) -> Case | None:
        if sent and isinstance(case.action, dict):
            case = replace(case, action=SentAction(**case.action))
        forms = fitted(case, self.sides[1].shape.fixtures) if self.usual else [case]
        return next((each for each in forms if self._keep(self._run(each), [way], meant=True)), None)

    def _question(
        self, tool: Target, schema: Schema | None, context: Schema | None, whole: bool, thorough: bool
    ) -> Any:
        """The question, each side's rank in it, the formulas of the rules that differ, and the rest."""
        first, second = self.sides
        old, new = (replace(side.setting(tool, schema, context), thorough=thorough) for side in self.sides)
        old = new if (old.optional, old.versions) == (new.optional, new.versions) else old
        codes = first.codes(tool), second.codes(tool)
        common = set(map(meaning, codes[0] or ())) & set(map(meaning, codes[1] or ()))
        every = [code for each in codes for code in each or () if old.optional == new.optional]
        shared = [code for code in every if meaning(code) in common and first.runs_alike(second, [code])]
        deadline = min(self.deadline, time.thread_time() + self.seconds_per_tool)
        question, changed, ranks = Question(new, second.known.tools, deadline), [], []
        # An example has only to get past the shared rules, and short lists will do for that.
        brief = replace(new, items=1, thorough=False)
        for own, setting in zip(codes, (old, new), strict=True):
            parts = [str(SEVERITY["deny"]) if own is None else "0"]
            for code in own or ():
                if code not in shared:
                    changed.append(question.formula(code, setting))
                    parts.append(changed[-1].rank)
                elif whole:
                    parts.append(question.formula(code, brief).rank)
                else:
                    parts.append(opaque(question.world, code, setting))
            ranks.append(parts)
        incomplete = FALSE if first.shape.inferred else either(*question.world.incomplete)
        floor = choice(incomplete, str(SEVERITY["clarify"]), "0")
        return question, [question.strictest(floor, *parts) for parts in ranks], changed, shared

    def search(self, tool: Target, left: list[Way]) -> None:
        """Try the edges of each rule that changed, and then of all of them as one, then of the schemas."""
        if isinstance(tool, frozenset):
            self._try(Case({"tool": "some_other_tool", "args": {}}, "allow"), left)
            return
        first, second = self.sides
        rules = [*first.governing(tool), *second.governing(tool)]
        codes, text = [rule.code for rule in rules], " ".join(dict.fromkeys(rule.text for rule in rules))
        changed = [code for code in codes if codes.count(code) == 1]
        for side in (second,) if first.shape == second.shape else (second, first):
            for part in dict.fromkeys("\n".join(dict.fromkeys(each)) for each in (changed, codes)):
                if left:
                    self.try_around(Rule("", text, part, tools=(tool or ANY_TOOL,)), side.known, left)
        if not self.usual and (case := self.allowed.get(tool)):
            for args in across(inputs(case)["action"]["args"], first.schema(tool), second.schema(tool)):
                if left and isinstance(args, dict):
                    self._try(replace(case, action={"tool": tool, "args": args}), left)

    def try_around(self, rule: Rule, shape: Shape, left: list[Way]) -> None:
        def both_verdicts(case: Case) -> Verdict:
            first, second = self._try(case, left)
            if asked := {first.decision, second.decision} & {"escalate", "confirm"}:
                approved = ("someone",) if "escalate" in asked else ()
                self._try(replace(case, approved_by=approved, confirmed=True), left)
            decisions = Reason("", "", "deny", f"{first.decision} {second.decision}")
            reasons = decisions, *first.reasons, *second.reasons
            faulty = first.agents_fault and second.agents_fault
            return replace(max(first, second, key=bool), reasons=reasons, agents_fault=faulty)

        for case in self.cases:
            reaches = rule.tools is None or (tool_of(case) or ANY_TOOL) in rule.tools
            if reaches and case.moment == rule.moment:
                both_verdicts(case)
        if left:
            derive(rule, shape, both_verdicts, _SEARCHED)

    def _try(self, case: Case, left: list[Way]) -> tuple[Verdict, Verdict]:
        """A way that is found is taken from those that are `left`."""
        difference = self._run(case)
        if case.moment == "check" and (difference.first.allowed or difference.second.allowed):
            self.allowed.setdefault(tool_of(case), difference.case)
        if difference.way and self._keep(difference, left):
            left.remove(difference.way)
        return difference.first, difference.second
