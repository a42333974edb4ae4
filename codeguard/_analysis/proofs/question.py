"""One question about some rules and one tool: is there an input on which this happens?"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from time import thread_time

from codeguard._analysis.code import parsed
from codeguard._analysis.proofs import dates, wishes
from codeguard._analysis.proofs.inputs import parameters
from codeguard._analysis.proofs.paths import CRASH, Setting
from codeguard._analysis.proofs.places import ITEMS, Application, Place, World
from codeguard._analysis.proofs.solver import Solver, Undecided
from codeguard._analysis.proofs.terms import Term, choice, either, negated
from codeguard._analysis.proofs.translate import Formula, translate
from codeguard._analysis.proofs.witness import Witness
from codeguard._core.rules import Case, Tool

# Runs a case for real, and gives it back if it shows what was asked for.
Confirm = Callable[[Case], Case | None]

_ROUNDS = 6
_ALL_WISHES = 9
_OPERATORS = {"FloorDiv": "`//`", "Mod": "`%`", "Pow": "`**`"}


@dataclass(frozen=True)
class Gap:
    """Why something was not proved. `line` counts from the start of `code`."""

    why: str
    code: str = ""
    line: int = 0


@dataclass(frozen=True)
class Answer:
    """With neither a case nor gaps, there is no such input: within `limits`, or with none, at all."""

    case: Case | None = None
    limits: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()


class Question:
    """Add every rule with `formula`, then `ask`. With `usual`, only inputs that fit their schemas count."""

    def __init__(self, setting: Setting, tools: Sequence[Tool], deadline: float) -> None:
        self.world, self._tool, self._tools = World(deadline), setting.tool, tools
        self._formulas: dict[tuple[str, int], Formula] = {}
        # The action has its shape even if no rule reads it.
        parameters(self.world, setting)
        self._unconfirmed = negated(self.world.confirmed)

    def formula(self, code: str, setting: Setting) -> Formula:
        if (code, id(setting)) not in self._formulas:
            self._formulas[code, id(setting)] = translate(self.world, code, setting)
        return self._formulas[code, id(setting)]

    def strictest(self, *ranks: Term) -> Term:
        short = self.world.short
        return reduce(lambda a, b: short(choice(f"(< {a} {b})", b, a), "Int"), dict.fromkeys(ranks))

    @cached_property
    def _used(self) -> set[str]:
        return self.world.symbols_in(formula.ending for formula in self._formulas.values())

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.world, spelling="(str." in self._used)

    @cached_property
    def _calls(self) -> list[Application]:
        """The unknown functions on which some decision depends."""

        def symbols(call: Application) -> set[str]:
            return {*self.world.symbols.get(call.result.name[0], ()), *re.findall(r"u\d+", call.stops)[:1]}

        return [call for call in self.world.applications.values() if self._used & symbols(call)]

    @cached_property
    def _inputs(self) -> list[Place]:
        """The places that a case fills. The others follow from them."""
        results = {call.result.name[0] for call in self.world.applications.values() if call.real}
        return [place for place in self.world.places.values() if place.name[0] not in results]

    @cached_property
    def _usual(self) -> Iterable[Term]:
        """What is usual. Working it out also readies the world for examples, which many proofs never need."""
        world = self.world
        tested = {constant for _, constant in world.equations.values()} | world.sought
        constants = [text for text, term in world.texts.items() if term in tested and text]
        for call in self._calls:
            wishes.seed(world, call, constants)
        for place in self._inputs:
            wishes.describe(world, place)
        dates.describe(world)
        world.wish(2, self._unconfirmed)
        if not self._solver.possible(world.usual):
            # Anything could be proved of inputs that cannot exist.
            world.usual.clear()
        return world.usual

    def rules_out(self, goal: Term, *, usual: bool) -> bool:
        """Whether it is proved that no input meets the goal."""
        try:
            in_time = thread_time() <= self.world.deadline
            return in_time and not self._solver.possible([goal, *(self._usual if usual else ())])
        except Undecided:
            return False

    def gaps_on_usual_inputs(self) -> list[Gap]:
        try:
            return self._gaps([*self._usual]) if self.world.gaps else []
        except Undecided as error:
            return [Gap(str(error))]

    def ask(self, goal: Term, confirm: Confirm, about: Sequence[Formula], *, usual: bool) -> Answer:
        """An example has to be one on which the formulas in `about` are understood."""
        try:
            if not usual and self._is_impossible([goal]):
                return Answer()
            described = self._usual
            terms = [goal, *described] if usual else [goal]
            if self._is_impossible(terms):
                return Answer()
            case = self._first_example(terms, confirm, about or [*self._formulas.values()], usual)
            return Answer(case) if case else self._doubts(terms)
        except Undecided as error:
            return Answer(gaps=(Gap(str(error)),))

    def _is_impossible(self, goal: list[Term]) -> bool:
        """Within the bounds the solver is quick, and often finds an input."""
        return not self._solver.possible([*goal, *self.world.bounds]) and not self._may(goal)

    def _may(self, terms: Sequence[Term], *, unsure: bool = True) -> bool:
        try:
            return self._solver.possible(terms)
        except Undecided:
            return unsure

    def _first_example(
        self, goal: list[Term], confirm: Confirm, about: Sequence[Formula], usual: bool
    ) -> Case | None:
        """Sought where the formulas are exact, then beyond, then in lists as long as a number in the code."""
        world = self.world
        world.wish(0, *(f"(<= {formula.ending} {CRASH})" for formula in self._formulas.values()))
        exact = [*goal, *world.bounds, *(f"(<= {formula.ending} {CRASH})" for formula in about)]
        # Nobody should be asked about a fraction of a cent.
        kept = [term for term, words in world.bounds.items() if usual and not words.startswith("lists")]
        trials = [[*exact, *world.usual], exact, [*goal, *kept]]
        values = [getattr(node, "value", None) for code, _ in self._formulas for node in parsed(code).nodes]
        sizes = sorted({n for n in values if type(n) is int and ITEMS <= n <= 200})[:3]
        for place in [place for place in world.places.values() if place.items or place.keys][:2]:
            trials += [[*goal, *kept, f"(= {place.length} {n})"] for size in sizes for n in (size, size + 1)]
        for number, terms in enumerate(dict.fromkeys(tuple(dict.fromkeys(terms)) for terms in trials)):
            order = _ALL_WISHES if number < 2 else 2
            if self._may(terms, unsure=False) and (case := self._example(terms, confirm, order)):
                return case
        return None

    def _example(self, terms: Sequence[Term], confirm: Confirm, order: int) -> Case | None:
        """Where the solver has guessed wrong at an unknown function, it is told the truth and asked again."""
        world, tried = self.world, set[Term]()
        numbers = [place.number for place in self._inputs if place.has("number") and not place.whole]
        teachable = [(call, holes) for call in self._calls if (holes := wishes.holes_of(call))]
        for _ in range(_ROUNDS):
            wished = {wish: n for wish, n in world.wishes.items() if n <= order}
            if not self._solver.simplest(terms, wished, numbers):
                return None
            witness = Witness(world, self._solver)
            lessons = [(call, list(map(witness.of, holes))) for call, holes in teachable]
            if case := next(filter(None, map(confirm, list(witness.cases(self._tool, self._tools)))), None):
                return case
            if not (pins := {wishes.teach(world, call, values) for call, values in lessons} - tried):
                return None
            tried |= pins
            dates.describe(world)
            world.wish(2, *sorted(pins))
        return None

    def _doubts(self, goal: list[Term]) -> Answer:
        """What stands between a goal for which no example held and a proof that there is none."""
        bounds = self.world.bounds
        if not self._may(goal):
            return Answer()
        if not self._solver.possible([*goal, *bounds]):
            needed = [words for words in dict.fromkeys(bounds.values()) if words]
            for words in list(needed):
                others = [term for term, each in bounds.items() if each != words and each in (*needed, "")]
                if needed[1:] and not self._may([*goal, *others]):
                    needed.remove(words)
            return Answer(limits=tuple(needed) or ("keys in Unicode's normal form",))
        if gaps := self._gaps(goal):
            return Answer(gaps=tuple(gaps))
        if not self._calls:
            return Answer(gaps=(Gap("the solver's example did not hold when it was run"),))
        # A call that only one of the programs makes is the likeliest cause.
        call = min(self._calls, key=lambda call: len(call.codes))
        name = _OPERATORS.get(call.name, call.name)
        name = name.partition(" ")[0] if name.startswith(".") else name
        name += "()" if name.lstrip(".").isidentifier() else ""
        return Answer(gaps=(Gap(f"it depends on what {name} gives", *next(iter(call.codes.items()))),))

    def _gaps(self, goal: list[Term]) -> list[Gap]:
        found = []
        for (code, line, what), number in self.world.gaps.items():
            reached = either(*(f"(= {formula.ending} {number})" for formula in self._formulas.values()))
            if self._solver.possible([*goal, *self.world.bounds, reached]):
                found.append(Gap(f"the solver does not cover {what}", code, line))
        return found
