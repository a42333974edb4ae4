"""What the solver can say of a policy by itself: rules that do nothing or crash, and tools that are shut."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from time import thread_time

from codeguard._analysis.proofs.comparison import Side, Target, strictest
from codeguard._analysis.proofs.fixtures import fitted, stand_by
from codeguard._analysis.proofs.paths import CRASH
from codeguard._analysis.proofs.places import World
from codeguard._analysis.proofs.question import Gap, Question
from codeguard._analysis.proofs.terms import Term
from codeguard._analysis.proofs.translate import Formula
from codeguard._core.rules import ANY_TOOL, Case, Rule
from codeguard._core.verdict import Verdict

# For one tool.
_SECONDS = 3
NEVER_FIRES = "it can never object"
# Makes a side of some of the policy's rules.
Sides = Callable[[Sequence[Rule]], Side]


@dataclass(frozen=True)
class Finding:
    """`rule` is None for one about a tool."""

    rule: Rule | None
    text: str
    case: Case | None = None


@dataclass(frozen=True)
class Coverage:
    """How much of a rule's code, on inputs that fit their schemas, the solver follows."""

    limits: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()


@dataclass
class _Asked:
    """Some rules' formulas for one tool."""

    side: Side
    tool: Target
    rules: Sequence[Rule]
    explicit: bool = False
    deadline: float = inf
    question: Question = field(init=False)
    formulas: list[Formula] = field(init=False)

    def __post_init__(self) -> None:
        setting = self.side.setting(self.tool, self.side.schema(self.tool), self.side.shape.context)
        setting = replace(setting, explicit=self.explicit)
        self.question = Question(
            self.tool,
            (self.side.usual or self.side.shape).tools,
            World(min(self.deadline, thread_time() + _SECONDS)),
        )
        self.question.begin(setting)
        self.formulas = [self.question.formula(rule.code, setting) for rule in self.rules]

    def never(self, goal: Term) -> bool:
        return self.question.rules_out(goal, usual=not self.explicit)


def _targets(side: Side, rule: Rule) -> list[Target]:
    names = rule.tools or [tool.name for tool in (side.usual or side.shape).tools]
    found: list[Target] = [None if name == ANY_TOOL else name for name in names]
    closed = side.shape.tools and not (side.shape.inferred or side.other_tools)
    return found if rule.tools or closed else [*found, frozenset(names)]


def never_fires(side: Side, rule: Rule, deadline: float = inf) -> bool:
    """True only with a proof that the code reaches none of its objections."""
    asked = (_Asked(side, tool, [rule], True, deadline) for tool in _targets(side, rule))
    return rule.moment == "check" and all(
        each.never(f"(distinct 0 {CRASH} {each.formulas[0].ending})") for each in asked
    )


def coverage(side: Side, rule: Rule) -> Coverage:
    if rule.moment != "check":
        return Coverage(gaps=(Gap(f"the solver does not cover `{rule.moment}` rules"),))
    limits: list[str] = []
    gaps: list[Gap] = []
    for tool in _targets(side, rule):
        question = _Asked(side, tool, [rule]).question
        gaps += question.gaps_on_usual_inputs()
        limits += [words for words in question.world.bounds.values() if words.startswith("lists")][-1:]
    return Coverage(tuple(dict.fromkeys(limits)), tuple(dict.fromkeys(gaps)))


def findings(rules: Sequence[Rule], sides: Sides, seconds: float = 6) -> list[Finding]:
    """Those that are found within `seconds` of CPU time."""
    rules = [rule for rule in rules if rule.moment == "check"]
    side, found, deadline = sides(rules), [], thread_time() + seconds
    dead = [rule for rule in rules if never_fires(side, rule, deadline - seconds / 2)]
    found += [Finding(rule, NEVER_FIRES) for rule in dead]
    idle: dict[int, list[set[str]]] = {}
    for tool in dict.fromkeys(tool for rule in rules for tool in _targets(side, rule)):
        own = [rule for rule in rules if tool in _targets(side, rule)]
        asked = _Asked(side, tool, own, False, deadline)
        enforced = [(rule, f) for rule, f in zip(own, asked.formulas, strict=True) if not rule.shadow]
        for rule, formula in zip(own, asked.formulas, strict=True):
            if all(each.rule is not rule or each.case is None for each in found):
                found += _crashes(asked, rule, formula, sides([replace(rule, shadow=False)]))
            others = [(other, f) for other, f in enforced if other is not rule]
            idle.setdefault(id(rule), []).append(_covered_by(asked, formula, others))
        whole = strictest(asked.question, ["0", *(formula.rank for _, formula in enforced)])
        if isinstance(tool, str) and asked.never(f"(= {whole} 0)"):
            blamed = [rule.id for rule, f in enforced if asked.never(f"(= {f.rank} 0)")]
            cause = f'rule "{blamed[0]}" refuses them all' if blamed else "between them, its rules refuse all"
            found.append(Finding(None, f"no call of {tool} can pass: {cause}"))
    for rule in rules:
        if rule not in dead and (covers := idle.get(id(rule))) and all(covers):
            names = ", ".join(f'"{name}"' for name in sorted(set().union(*covers)))
            found.append(Finding(rule, f"it changes no verdict: all that it refuses is refused by {names}"))
    return found


def _covered_by(asked: _Asked, formula: Formula, others: list[tuple[Rule, Formula]]) -> set[str]:
    """The fewest other rules that are at least as strict on every input."""

    def cover(some: list[tuple[Rule, Formula]]) -> bool:
        rank = strictest(asked.question, ["0", *(each.rank for _, each in some)])
        return bool(some) and asked.never(f"(> {formula.rank} {rank})")

    if not cover(others) or asked.never(f"(> {formula.rank} 0)"):
        return set()
    for other in list(others):
        if cover(rest := [each for each in others if each is not other]):
            others = rest
    return {rule.id for rule, _ in others}


def _crashes(asked: _Asked, rule: Rule, formula: Formula, alone: Side) -> list[Finding]:
    verdicts: list[Verdict] = []

    def confirm(case: Case) -> Case | None:
        for each in fitted(case, alone.shape.fixtures):
            verdict = alone.run(replace(each, calls=(*each.calls, *stand_by(alone.shape.fixtures))))
            verdicts.append(verdict)
            if verdict.error and not verdict.agents_fault and ") failed: " not in verdict.error:
                return replace(each, calls=verdict.calls)
        return None

    answer = asked.question.ask(f"(= {formula.ending} {CRASH})", confirm, usual=True, about=[formula])
    if answer.case is None:
        return []
    cause = str(verdicts[-1].error).partition(", ")[2]
    return [Finding(rule, f"it can crash, which denies the call ({cause})", answer.case)]
