"""Whether two sets of rules decide alike: a proof, or the simplest cases on which they do not."""

import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Literal

from codeguard._analysis.boundaries import derive
from codeguard._analysis.code import parsed
from codeguard._analysis.fixtures import result_schemas
from codeguard._analysis.probes import inputs, tool_of
from codeguard._analysis.proofs.fixtures import fitted, stand_by
from codeguard._analysis.proofs.limits import bare, narrows
from codeguard._analysis.proofs.places import World
from codeguard._analysis.proofs.question import Answer, Gap, Question
from codeguard._analysis.proofs.terms import Term, both, choice, either
from codeguard._analysis.proofs.translate import APPROVALS, Setting, meaning, opaque
from codeguard._analysis.samples import across
from codeguard._core.action import SentAction
from codeguard._core.rules import ANY_TOOL, Case, Rule, Schema, Shape
from codeguard._core.schema import Node, root_node, without_defaults
from codeguard._core.toolbox import Function, Toolbox
from codeguard._core.verdict import SEVERITY, Reason, Verdict
from codeguard._policy.fixtures import code_name

# The second allows what the first does not; the reverse; both refuse, but not alike.
Way = Literal["looser", "stricter", "otherwise"]
EVERY_WAY: tuple[Way, ...] = ("looser", "stricter", "otherwise")
# A tool's name, None for an action without one, or the names that it is not.
Target = str | frozenset[str] | None

_SEARCHED = 60
# How the sandbox words its stop on a value that is absent or null.
_GAP = re.compile(r"^(the argument |context|history)\S* is (missing|unknown)( \(null\))?$")
_DENY = str(SEVERITY["deny"])


@dataclass(frozen=True)
class Side:
    """Some rules, with all that bears on their verdicts. `run` gives the real one."""

    rules: Sequence[Rule]
    # What the guard enforces. Where it is inferred, it only says what is usual.
    shape: Shape
    toolboxes: Sequence[Toolbox]
    run: Callable[[Case], Verdict]
    other_tools: bool = False
    # By toolbox. Functions of two sides are the same only where these are.
    versions: Mapping[str, str] = field(default_factory=dict)
    # What is usual for "args" and "context" where nothing is enforced.
    usual: Shape | None = None

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        return {name: function for box in self.toolboxes for name, function in box.functions.items()}

    @cached_property
    def _results(self) -> Mapping[str, Schema]:
        return {f"{name}()": shape for name, shape in result_schemas(self.shape.fixtures).items()}

    def schema(self, tool: Target) -> Schema | None:
        return next((t.parameters for t in self.shape.tools if t.name == (tool or ANY_TOOL)), None)

    def governing(self, tool: Target) -> list[Rule]:
        name = "" if isinstance(tool, frozenset) else tool
        return [rule for rule in self.rules if rule.governs("check", name) and not rule.shadow]

    def codes(self, tool: Target) -> list[str] | None:
        """The programs that judge a call, or None if every call is refused."""
        rules, shape = self.governing(tool), self.shape
        if (
            tool is not None
            and self.schema(tool) is None
            and shape.tools
            and not (shape.inferred or self.other_tools)
        ):
            return None
        if any(rule.flags and not rule.other_readings for rule in rules):
            return None
        return list(dict.fromkeys(c for r in rules for c in (r.code, *(r.other_readings if r.flags else ()))))

    def setting(self, tool: Target, schema: Schema | None, context: Schema | None) -> Setting:
        args = Node({"type": "object"}) if schema is None else root_node(schema)
        facts = Node({"type": "object"}) if context is None else root_node(context)
        args.collection &= schema is not None
        facts.collection &= context is not None
        named = {name for each in self.shape.tools for name in each.parameters.get("properties", ())}
        usual = self.usual or self.shape
        hints = {
            "args": next((t.parameters for t in usual.tools if t.name == (tool or ANY_TOOL)), schema),
            "context": usual.context,
            **self._results,
        }
        versions = {name: self.versions.get(box.name, "") for box in self.toolboxes for name in box.functions}
        optional = frozenset(() if schema is None or self.shape.inferred else named - args.fields.keys())
        return Setting(tool, args, facts, self.functions, optional, versions, hints)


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
    pair = _Pair(
        first,
        second,
        usual,
        cases,
        time.thread_time() + seconds,
        seconds / 3,
        Comparison(gaps=[] if solve else [Gap("the solver was not asked")]),
    )
    for tool in pair.tools():
        open_ways = pair.prove(tool, ways) if solve else list(ways)
        if open_ways and search:
            pair.search(tool, open_ways)
    for moment in ("finish", "after"):
        # Every state is refused unless some rule is about it, and one that is on trial will do.
        rules = [
            [r for r in side.rules if r.moment == moment and (moment == "after" or not r.shadow)]
            for side in (first, second)
        ]
        alike = _behaviour(rules[0]) == _behaviour(rules[1]) and pair.same_surroundings(_readings(rules[0]))
        if not alike:
            changed = next((r for r in (*rules[1], *rules[0]) if not all(r in each for each in rules)), None)
            pair.result.gaps.append(
                Gap(f"the solver does not cover `{moment}` rules", changed.code if changed else "", 1)
            )
            left = list(ways)
            for rule in (*rules[0], *rules[1]) if search else ():
                pair.try_around(rule, first.usual or first.shape, left)
    pair.result.limits = list(dict.fromkeys(pair.result.limits))
    pair.result.gaps = list(dict.fromkeys(pair.result.gaps))
    pair.result.differences.sort(key=lambda difference: EVERY_WAY.index(difference.way))
    return pair.result


def _behaviour(rules: Sequence[Rule]) -> set[Any]:
    return {(meaning(rule.code), rule.shadow, bool(rule.flags), rule.other_readings) for rule in rules}


def _readings(rules: Sequence[Rule]) -> list[str]:
    return [code for rule in rules for code in (rule.code, *rule.other_readings)]


@dataclass
class _Pair:
    first: Side
    second: Side
    usual: bool
    cases: Sequence[Case]
    deadline: float
    seconds_per_tool: float
    result: Comparison
    # For each tool, a call that was tried and that a side allows.
    allowed: dict[Target, Case] = field(default_factory=dict)
    questions: dict[Any, Any] = field(default_factory=dict)

    def tools(self) -> list[Target]:
        sides = self.first, self.second
        known = [
            tool.name for side in sides for tool in (*side.shape.tools, *(side.usual or side.shape).tools)
        ]
        named = [name for side in sides for rule in side.rules for name in rule.tools or ()]
        named += [] if self.usual else [name for side in sides for name in side.shape.lookups]
        names = [name for name in dict.fromkeys([*known, *named]) if name != ANY_TOOL]
        declared = all(side.shape.tools and not side.shape.inferred for side in sides)
        others: list[Target] = [] if self.usual and known else [frozenset(names)]
        return [*names, *others, *([None] if ANY_TOOL in known or not (declared or self.usual) else [])]

    def same_surroundings(self, programs: Sequence[str]) -> bool:
        codes = "\n".join(programs)
        versions = [
            {
                name: side.versions.get(box.name)
                for box in side.toolboxes
                for name in box.functions
                if name in parsed(codes).names
            }
            for side in (self.first, self.second)
        ]
        return not programs or (
            versions[0] == versions[1] and self._same_context(codes) and self._same_history(codes)
        )

    def _same_context(self, codes: str) -> bool:
        return "context" not in parsed(codes).names or bare(self.first.shape.context) == bare(
            self.second.shape.context
        )

    def _same_history(self, codes: str) -> bool:
        """Earlier steps get their own tools' defaults and coercions."""
        schemas = [
            {t.name: bare(t.parameters) for t in side.shape.tools} for side in (self.first, self.second)
        ]
        return schemas[0] == schemas[1] or "history" not in parsed(codes).names

    def run(self, case: Case) -> Difference:
        self.result.tried += 1
        full = replace(
            case, calls=(*case.calls, *stand_by(self.second.shape.fixtures or self.first.shape.fixtures))
        )
        first, second = self.first.run(full), self.second.run(full)
        calls = [*first.calls, *second.calls]
        made = [call for n, call in enumerate(calls) if call not in calls[:n]]
        return Difference(replace(case, calls=tuple(made)), first, second)

    def counts(self, difference: Difference, *, meant: bool = False) -> bool:
        """A made-up value that breaks its schema, or that a toolbox cannot read or find, is not usual.

        Nor is a gap in the input, unless it was `meant`, since one of the programs looks for it.
        """
        for side, verdict in (
            ((self.first, difference.first), (self.second, difference.second)) if self.usual else ()
        ):
            if verdict.agents_fault or ") failed: " in (verdict.error or ""):
                return False
            gap = any(_GAP.search(reason.message) for reason in verdict.reasons)
            own = any(verdict.decision in parsed(rule.code).names for rule in side.rules)
            if verdict.decision in ("clarify", "verify") and not (
                meant and not any(r.message.startswith("history") for r in verdict.reasons) if gap else own
            ):
                return False
        return True

    def prove(self, tool: Target, ways: Collection[Way]) -> list[Way]:
        """Returns the ways that are left open."""
        sides = self.first, self.second
        codes, schemas = [side.codes(tool) for side in sides], [side.schema(tool) for side in sides]
        every = [code for each in codes for code in each or ()]
        every += [code for side in sides for rule in side.governing(tool) for code in rule.other_readings]
        # A call that one side refuses outright needs no schema there.
        schemas = [schemas[n] if codes[n] is not None else schemas[1 - n] for n in (0, 1)]
        fields = [
            side.setting(tool, schema, None).optional for side, schema in zip(sides, schemas, strict=True)
        ]
        alike = bare(schemas[0]) == bare(schemas[1])
        meanings = [None if each is None else set(map(meaning, each)) for each in codes]
        asking = [
            _behaviour([r for r in side.governing(tool) if r.other_readings and not r.flags])
            for side in sides
        ]
        # The same such rules on both sides add the same to each, so the proof can leave them out.
        readings = [code for *_, others in asking[0] for code in others]
        unsure = (
            []
            if asking[0] == asking[1]
            and (not readings or (fields[0] == fields[1] and self.same_surroundings(readings)))
            else [Gap("a rule whose other reading asks for approval has changed, or what it reads has")]
        )
        if (
            not unsure
            and meanings[0] == meanings[1]
            and alike
            and (not every or fields[0] == fields[1])
            and self.same_surroundings(every)
        ):
            return []
        left = []
        for way in ways:
            doubts = [*unsure, *self._doubts(tool, way, schemas, every)] if None not in codes else []
            doubts += self._unmodelled(tool, every) if not self.usual else []
            answers = self._answers(tool, way, schemas)
            if not answers[-1].case:
                self.result.limits += [limit for answer in answers for limit in answer.limits]
                self.result.gaps += [*doubts, *(gap for answer in answers for gap in answer.gaps)]
                left += [way] if doubts or not all(answer.proved for answer in answers) else []
        return left

    def _doubts(self, tool: Target, way: Way, schemas: list[Schema | None], codes: list[str]) -> list[Gap]:
        found, text = [], "\n".join(codes)
        old, new = schemas[::-1] if way == "stricter" else schemas
        if bare(old) != bare(new) and (way == "otherwise" or not narrows(old, new)):
            found.append(Gap(f"the schema of {tool if isinstance(tool, str) else 'an action'} has changed"))
        if not self._same_context(text):
            found.append(Gap("the context's schema has changed"))
        if not self._same_history(text):
            found.append(Gap("a rule reads the history, and the tools' schemas have changed"))
        return found

    def _unmodelled(self, tool: Target, codes: list[str]) -> list[Gap]:
        """Where the guard lets pass what no formula does."""
        lookups = {*self.first.shape.lookups, *self.second.shape.lookups}
        if code_name(str(tool)) in parsed("\n".join(codes)).names & lookups:
            return [Gap(f"a rule for {tool} has changed, which ends early if the record is missing")]
        return []

    def _answers(self, tool: Target, way: Way, schemas: list[Schema | None]) -> list[Answer]:
        """Under the schema of the side that allows, and again without defaults, as some hosts send calls."""
        which = int(way != "stricter")
        schema, context = schemas[which], (self.first, self.second)[which].shape.context
        answers = [self._answer(tool, way, schema, context, sent=False)]
        if not answers[0].case and not self.usual and schema != without_defaults(schema):
            answers.append(self._answer(tool, way, without_defaults(schema), context, sent=True))
        return answers

    def _answer(
        self, tool: Target, way: Way, schema: Schema | None, context: Schema | None, sent: bool
    ) -> Answer:
        def confirm(case: Case) -> Case | None:
            if sent and isinstance(case.action, dict):
                case = replace(case, action=SentAction(**case.action))
            for each in fitted(case, self.second.shape.fixtures) if self.usual else [case]:
                if (difference := self.run(each)).way == way and self.counts(difference, meant=True):
                    self.result.differences.append(difference)
                    return each
            return None

        def ask(whole: bool, thorough: bool) -> tuple[Answer, bool]:
            key = tool, id(schema) if not sent else repr(schema), id(context), whole, thorough
            if key not in self.questions:
                self.questions[key] = self._question(tool, schema, context, whole, thorough)
            question, (old, new), changed, shared = self.questions[key]
            allows = {"looser": (new, old), "stricter": (old, new)}.get(way)
            goal = both(f"(= {allows[0]} 0)", f"(> {allows[1]} 0)") if allows else f"(distinct 0 {old} {new})"
            answer: Answer = question.ask(goal, confirm, usual=self.usual, about=changed)
            if not (thorough or self.usual) and any(APPROVALS in gap.why for gap in answer.gaps):
                return ask(whole, True)
            return answer, bool(shared)

        # What both sides share is first taken for unknown, which is quick, and holds outside the subset too.
        answer, shared = ask(False, False)
        return ask(True, False)[0] if shared and answer.gaps else answer

    def _question(
        self, tool: Target, schema: Schema | None, context: Schema | None, whole: bool, thorough: bool
    ) -> Any:
        world = World(min(self.deadline, time.thread_time() + self.seconds_per_tool))
        question = Question(tool, (self.second.usual or self.second.shape).tools, world)
        sides = self.first, self.second
        settings = [replace(side.setting(tool, schema, context), thorough=thorough) for side in sides]
        if (settings[0].optional, settings[0].versions) == (settings[1].optional, settings[1].versions):
            settings[0] = settings[1]
        codes = [side.codes(tool) for side in sides]
        common = set(map(meaning, codes[0] or ())) & set(map(meaning, codes[1] or ()))
        shared = [
            c for each in codes for c in each or () if meaning(c) in common and self.same_surroundings([c])
        ]
        shared = shared if settings[0].optional == settings[1].optional else []
        question.begin(settings[1])
        changed, ranks, brief = [], [], replace(settings[1], items=1, thorough=False)
        for own, setting in zip(codes, settings, strict=True):
            parts = [_DENY] if own is None else ["0"]
            for code in own or ():
                if code in shared and not whole:
                    parts.append(opaque(question.world, code, setting))
                else:
                    # An example has only to get past the shared rules, and short lists will do for that.
                    formula = question.formula(code, brief if code in shared else setting)
                    parts.append(formula.rank)
                    changed += [] if code in shared else [formula]
            ranks.append(parts)
        incomplete = either(*question.world.incomplete) if not self.first.shape.inferred else "false"
        floor = choice(incomplete, str(SEVERITY["clarify"]), "0")
        return question, [strictest(question, [floor, *parts]) for parts in ranks], changed, shared

    def search(self, tool: Target, ways: list[Way]) -> None:
        """Try the edges of each rule that changed, and then of all of them as one, then of the schemas."""
        rules = [rule for side in (self.first, self.second) for rule in side.governing(tool)]
        codes = [rule.code for rule in rules]
        if isinstance(tool, frozenset):
            self._keep(self.run(Case({"tool": "some_other_tool", "args": {}}, "allow")), ways)
            return
        text, names = " ".join(dict.fromkeys(rule.text for rule in rules)), (tool or ANY_TOOL,)
        changed = [code for code in codes if codes.count(code) == 1]
        for side in (self.second, self.first):
            for part in dict.fromkeys("\n".join(dict.fromkeys(each)) for each in (changed, codes)):
                if ways and (side is self.second or side.shape != self.second.shape):
                    self.try_around(Rule("", text, part, tools=names), side.usual or side.shape, ways)
        if not self.usual and (case := self.allowed.get(tool)):
            for args in across(
                inputs(case)["action"]["args"], self.first.schema(tool), self.second.schema(tool)
            ):
                if ways and isinstance(args, dict):
                    self._keep(self.run(replace(case, action={"tool": tool, "args": args})), ways)

    def try_around(self, rule: Rule, shape: Shape, left: list[Way]) -> None:
        """Each way that is found is taken from those that are `left`."""

        def both_verdicts(case: Case) -> Verdict:
            difference = self._keep(self.run(case), left)
            found = {difference.first.decision, difference.second.decision}
            if found & {"escalate", "confirm"}:
                approved = ("someone",) if "escalate" in found else ()
                self._keep(self.run(replace(case, approved_by=approved, confirmed=True)), left)
            decisions = f"{difference.first.decision} {difference.second.decision}"
            reasons = Reason("", "", "deny", decisions), *difference.first.reasons, *difference.second.reasons
            faulty = difference.first.agents_fault and difference.second.agents_fault
            return replace(
                max(difference.first, difference.second, key=bool), reasons=reasons, agents_fault=faulty
            )

        for case in self.cases:
            if case.moment == rule.moment and (
                rule.tools is None or (tool_of(case) or ANY_TOOL) in rule.tools
            ):
                both_verdicts(case)
        if left:
            derive(rule, shape, both_verdicts, _SEARCHED)

    def _keep(self, difference: Difference, ways: list[Way]) -> Difference:
        if difference.case.moment == "check" and (difference.first.allowed or difference.second.allowed):
            self.allowed.setdefault(tool_of(difference.case), difference.case)
        if difference.way in ways and self.counts(difference):
            ways.remove(difference.way)
            self.result.differences.append(difference)
        return difference


def strictest(question: Question, ranks: Sequence[Term]) -> Term:
    short = question.world.short
    return reduce(
        lambda one, other: short(choice(f"(< {one} {other})", other, one), "Int"), dict.fromkeys(ranks)
    )
