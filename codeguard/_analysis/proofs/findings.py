"""What the solver can say of a policy by itself: rules that do nothing or crash, and tools that are shut."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from time import thread_time

from codeguard._analysis.proofs.paths import CRASH, Target
from codeguard._analysis.proofs.question import Answer, Gap, Question
from codeguard._analysis.proofs.sides import Side
from codeguard._analysis.proofs.translate import Formula
from codeguard._analysis.proofs.witness import fitted, with_stand_by
from codeguard._core.rules import ANY_TOOL, Case, Rule

NEVER_FIRES = "it can never object"
_SECONDS, _SECONDS_PER_TOOL = 6, 3


@dataclass(frozen=True)
class Finding:
    """`rule` is None for one about a tool."""

    rule: Rule | None
    text: str
    case: Case | None = None


def _translated(
    side: Side, tool: Target, rules: Sequence[Rule], deadline: float = inf, *, explicit: bool = False
) -> tuple[Question, list[Formula]]:
    setting = replace(side.setting(tool, side.schema(tool), side.shape.context), explicit=explicit)
    question = Question(setting, side.known.tools, min(deadline, thread_time() + _SECONDS_PER_TOOL))
    return question, [question.formula(rule.code, setting) for rule in rules]


def _targets(side: Side, rule: Rule) -> list[Target]:
    names = rule.tools or [tool.name for tool in side.known.tools]
    found: list[Target] = [None if name == ANY_TOOL else name for name in names]
    return found if rule.tools or side.closed else [*found, frozenset(names)]


def never_fires(side: Side, rule: Rule, deadline: float = inf) -> bool:
    """True only with a proof that the code reaches none of its objections."""
    asked = (_translated(side, tool, [rule], deadline, explicit=True) for tool in _targets(side, rule))
    return rule.moment == "check" and all(
        question.rules_out(f"(distinct 0 {CRASH} {own.ending})", usual=False) for question, (own,) in asked
    )


def coverage(side: Side, rule: Rule) -> Answer:
    """How much of a rule's code, on inputs that fit their schemas, the solver follows."""
    if rule.moment != "check":
        return Answer(gaps=(Gap(f"the solver does not cover `{rule.moment}` rules"),))
    limits, gaps = [], []
    for tool in _targets(side, rule):
        question, _ = _translated(side, tool, [rule])
        gaps += question.gaps_on_usual_inputs()
        limits += [words for words in question.world.bounds.values() if words.startswith("lists")][-1:]
    return Answer(None, tuple(dict.fromkeys(limits)), tuple(dict.fromkeys(gaps)))


def findings(rules: Sequence[Rule], sides: Callable[[Sequence[Rule]], Side]) -> list[Finding]:
    """Those that are found in a few seconds of CPU time. `sides` makes a side of some of the rules."""
    rules = [rule for rule in rules if rule.moment == "check"]
    side, deadline = sides(rules), thread_time() + _SECONDS
    dead = [rule for rule in rules if never_fires(side, rule, deadline - _SECONDS / 2)]
    found = [Finding(rule, NEVER_FIRES) for rule in dead]
    idle: dict[int, list[set[str]]] = {}
    for tool in dict.fromkeys(tool for rule in rules for tool in _targets(side, rule)):
        own = [rule for rule in rules if tool in _targets(side, rule)]
        question, formulas = _translated(side, tool, own, deadline)
        enforced = [(rule, f) for rule, f in zip(own, formulas, strict=True) if not rule.shadow]
        for rule, formula in zip(own, formulas, strict=True):
            if all(each.rule is not rule or each.case is None for each in found):
                found += _crashes(question, rule, formula, sides([replace(rule, shadow=False)]))
            others = [(other, f) for other, f in enforced if other is not rule]
            idle.setdefault(id(rule), []).append(_covered_by(question, formula, others))
        whole = question.strictest("0", *(formula.rank for _, formula in enforced))
        if isinstance(tool, str) and question.rules_out(f"(= {whole} 0)", usual=True):
            blamed = [rule.id for rule, f in enforced if question.rules_out(f"(= {f.rank} 0)", usual=True)]
            cause = f'rule "{blamed[0]}" refuses them all' if blamed else "between them, its rules refuse all"
            found.append(Finding(None, f"no call of {tool} can pass: {cause}"))
    for rule in rules:
        if rule not in dead and (covers := idle.get(id(rule))) and all(covers):
            names = ", ".join(f'"{name}"' for name in sorted(set().union(*covers)))
            found.append(Finding(rule, f"it changes no verdict: all that it refuses is refused by {names}"))
    return found


def _covered_by(question: Question, formula: Formula, others: list[tuple[Rule, Formula]]) -> set[str]:
    """The fewest other rules that are at least as strict on every input."""

    def cover(some: list[tuple[Rule, Formula]]) -> bool:
        rank = question.strictest("0", *(each.rank for _, each in some))
        return question.rules_out(f"(> {formula.rank} {rank})", usual=True)

    if not others or not cover(others) or cover([]):
        return set()
    for other in list(others):
        if (rest := [each for each in others if each is not other]) and cover(rest):
            others = rest
    return {rule.id for rule, _ in others}


def _crashes(question: Question, rule: Rule, formula: Formula, alone: Side) -> list[Finding]:
    found = []

    def confirm(case: Case) -> Case | None:
        for each in fitted(case, alone.shape.fixtures):
            verdict = alone.run(with_stand_by(each, alone.shape.fixtures))
            if verdict.error and not verdict.agents_fault and ") failed: " not in verdict.error:
                text = f"it can crash, which denies the call ({verdict.error.partition(', ')[2]})"
                found.append(Finding(rule, text, replace(each, calls=verdict.calls)))
                return each
        return None

    question.ask(f"(= {formula.ending} {CRASH})", confirm, [formula], usual=True)
    return found
