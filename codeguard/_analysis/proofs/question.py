"""One question about some rules and one tool: is there an input on which this happens?"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from time import thread_time

from codeguard._analysis.code import parsed
from codeguard._analysis.proofs import dates
from codeguard._analysis.proofs.paths import CRASH
from codeguard._analysis.proofs.places import ITEMS, Application, Place, World
from codeguard._analysis.proofs.solver import Solver, Undecided
from codeguard._analysis.proofs.terms import Term, either, negated
from codeguard._analysis.proofs.translate import Formula, Setting, confirmed, parameters, translate
from codeguard._analysis.proofs.witness import Witness, seed, teach, teachable
from codeguard._core.rules import Case, Tool

_ROUNDS = 6
_ALL_WISHES = 9
_OPERATORS = {"FloorDiv": "//", "Mod": "%", "Pow": "**"}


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

    @property
    def proved(self) -> bool:
        return not (self.case or self.limits or self.gaps)


@dataclass
class Question:
    """Add every rule with `formula`, then `ask`."""

    tool: str | frozenset[str] | None
    tools: Sequence[Tool]
    world: World
    formulas: dict[tuple[str, int], Formula] = field(default_factory=dict)

    def begin(self, setting: Setting) -> None:
        """Give the action its shape, even if no rule reads it."""
        parameters(self.world, setting)
        confirmed(self.world)

    def formula(self, code: str, setting: Setting) -> Formula:
        if (code, id(setting)) not in self.formulas:
            self.formulas[code, id(setting)] = translate(self.world, code, setting)
        return self.formulas[code, id(setting)]

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.world, self.world.deadline, spelling="(str." in self._used)

    @cached_property
    def _used(self) -> set[str]:
        return self.world.symbols_in(formula.ending for formula in self.formulas.values())

    @cached_property
    def _calls(self) -> list[Application]:
        """The unknown functions on which some decision depends."""
        used, found = self._used, self.world.applications.values()
        return [call for call in found if used & {*call.result.symbols, *re.findall(r"u\d+", call.stops)[:1]}]

    @cached_property
    def _inputs(self) -> list[Place]:
        """The places that a case fills. The others follow from them."""
        results = {call.result.name[0] for call in self.world.applications.values() if call.real}
        return [place for place in self.world.places.values() if place.name[0] not in results]

    @cached_property
    def _prepared(self) -> bool:
        world = self.world
        tested = {constant for _, constant in world.equations.values()} | world.sought
        constants = [text for text, term in world.texts.items() if term in tested and text]
        for call in self._calls:
            seed(world, call, constants)
        for place in self._inputs:
            place.describe()
        dates.describe(world)
        world.wish(2, negated(confirmed(world)))
        if not self._solver.possible(world.usual):
            # Anything could be proved of inputs that cannot exist.
            world.usual.clear()
        return True

    def ask(
        self,
        goal: Term,
        confirm: Callable[[Case], Case | None],
        *,
        usual: bool,
        about: Sequence[Formula] = (),
    ) -> Answer:
        """`confirm` runs a case for real, and gives it back if it shows the goal. With `usual`, only inputs
        that fit their schemas and fixtures count. The formulas in `about` have to be understood."""
        try:
            if (
                not usual
                and not self._solver.possible([goal, *self.world.bounds])
                and self.rules_out(goal, usual=False)
            ):
                return Answer()
            assert self._prepared
            goals = [goal, *(self.world.usual if usual else ())]
            return self._ask(goals, confirm, about or [*self.formulas.values()], usual)
        except Undecided as error:
            return Answer(gaps=(Gap(str(error)),))

    def _ask(
        self, goal: list[Term], confirm: Callable[[Case], Case | None], about: Sequence[Formula], usual: bool
    ) -> Answer:
        world, possible = self.world, self._solver.possible
        if not possible([*goal, *world.bounds]) and not self._may(goal):
            return Answer()
        understood = [f"(<= {formula.ending} {CRASH})" for formula in about]
        world.wish(0, *(f"(<= {formula.ending} {CRASH})" for formula in self.formulas.values()))
        exact = [*goal, *world.bounds, *understood]
        # Nobody should be asked about a fraction of a cent.
        wider = [
            *goal,
            *(term for term, words in world.bounds.items() if usual and not words.startswith("lists")),
        ]
        trials = [[*exact, *world.usual], exact, wider, *([*wider, length] for length in self._lengths())]
        for number, terms in enumerate(dict.fromkeys(tuple(dict.fromkeys(terms)) for terms in trials)):
            if self._may(terms, unsure=False) and (
                case := self._example(terms, confirm, _ALL_WISHES if number < 2 else 2)
            ):
                return Answer(case)
        if not self._may(goal):
            return Answer()
        if not possible([*goal, *world.bounds]):
            needed = [words for words in dict.fromkeys(world.bounds.values()) if words]
            for words in list(needed):
                others = [
                    term for term, each in world.bounds.items() if each != words and each in (*needed, "")
                ]
                if needed[1:] and not self._may([*goal, *others]):
                    needed.remove(words)
            return Answer(limits=tuple(needed) or ("keys in Unicode's normal form",))
        gaps = self._gaps(goal)
        # Calls that only one of the programs makes are the likeliest cause.
        calls = sorted(self._calls, key=lambda call: len(call.codes))
        gaps = gaps or [
            Gap(f"it depends on what {_named(c)} gives", *next(iter(c.codes.items()))) for c in calls[:1]
        ]
        return Answer(gaps=tuple(gaps) or (Gap("the solver's example did not hold when it was run"),))

    def _may(self, terms: Sequence[Term], *, unsure: bool = True) -> bool:
        try:
            return self._solver.possible(terms)
        except Undecided:
            return unsure

    def _gaps(self, goal: list[Term]) -> list[Gap]:
        return [
            Gap(f"the solver does not cover {what}", code, line)
            for (code, line, what), number in self.world.gaps.items()
            if self._solver.possible(
                [
                    *goal,
                    *self.world.bounds,
                    either(*(f"(= {f.ending} {number})" for f in self.formulas.values())),
                ]
            )
        ]

    def gaps_on_usual_inputs(self) -> list[Gap]:
        try:
            return self._gaps([*self.world.usual]) if self.world.gaps and self._prepared else []
        except Undecided as error:
            return [Gap(str(error))]

    def rules_out(self, goal: Term, *, usual: bool) -> bool:
        """Whether it is proved that no input meets the goal."""
        if thread_time() > self.world.deadline:
            return False
        try:
            return not self._solver.possible([goal, *(self.world.usual if usual and self._prepared else ())])
        except Undecided:
            return False

    def _lengths(self) -> list[Term]:
        """Lists just longer than a number in the code."""
        nodes = [node for code, _ in self.formulas for node in parsed(code).nodes]
        sizes = sorted(
            {n for node in nodes if type(n := getattr(node, "value", None)) is int and ITEMS <= n <= 200}
        )
        lengths = [place.length for place in self.world.places.values() if place.items or place.keys]
        return [
            f"(= {length} {size + more})" for length in lengths[:2] for size in sizes[:3] for more in (0, 1)
        ]

    def _example(
        self, terms: Sequence[Term], confirm: Callable[[Case], Case | None], order: int
    ) -> Case | None:
        """Where the solver has guessed wrong at an unknown function, it is told the truth and asked again."""
        world, tried = self.world, set[Term]()
        numbers = [place.number for place in self._inputs if place.has("number") and not place.whole]
        for _ in range(_ROUNDS):
            if not self._solver.simplest(
                terms, {wish: n for wish, n in world.wishes.items() if n <= order}, numbers
            ):
                return None
            witness = Witness(world, self._solver)
            lessons = [(c, list(map(witness.of, holes))) for c in self._calls if (holes := teachable(c))]
            if case := next(filter(None, map(confirm, list(witness.cases(self.tool, self.tools)))), None):
                return case
            pins = {teach(world, call, values) for call, values in lessons} - tried
            if not pins:
                return None
            tried |= pins
            dates.describe(world)
            world.wish(2, *sorted(pins))
        return None


def _named(call: Application) -> str:
    if call.name in _OPERATORS:
        return f"`{_OPERATORS[call.name]}`"
    name = call.name.partition(" ")[0].partition("[")[0] if call.name.startswith(".") else call.name
    return f"{name}()" if name.lstrip(".").isidentifier() else name
