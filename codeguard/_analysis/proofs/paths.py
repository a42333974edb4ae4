"""Follows every way through a function, by running it again for each answer to each question it asks."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

from codeguard._analysis.code import parsed
from codeguard._analysis.proofs.places import ITEMS, Place, World
from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, Unsupported, choice, negated
from codeguard._core.rules import Schema
from codeguard._core.schema import Node
from codeguard._core.toolbox import Function
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.frame import Frame, running

# How a path ends: with a decision's rank, or with one of these. Higher numbers name what is not understood.
CRASH = max(SEVERITY.values()) + 1
TOO_LONG = CRASH + 1
# A toolbox has asked for a person, who has approved, and it has no result to carry on with.
UNANSWERED = "(- 1)"
# A tool's name, None for an action without one, or the names that it is not.
Target = str | frozenset[str] | None

_MOST_FORKS = 120
_ALWAYS_LOADED = ("codeguard_toolboxes.core", "codeguard_toolboxes.history")


class Ended(Exception):
    """The rule stops here, with the ending that this holds."""


class TooLong(Exception):
    """A loop has met a list that is longer than the bound."""


class TooManyPaths(Exception):
    """There are more ways through the code than are worth following."""


def crash() -> NoReturn:
    raise Ended(CRASH)


@dataclass(frozen=True)
class Setting:
    """What a rule runs in."""

    tool: Target
    args: Node
    context: Node
    functions: Mapping[str, Function]
    # Arguments that only other tools have.
    optional: frozenset[str]
    # Two functions of one name are the same function if they have the same version.
    versions: Mapping[str, str]
    # What is usual for "args", "context" and the results of functions.
    hints: Mapping[str, Schema | None]
    items: int = ITEMS
    code: str = ""
    confirmed: bool = False
    # Whether only the objections that the code itself makes count, and not the stops on unknown values.
    explicit: bool = False
    # Whether to follow what the guard does once a toolbox's escalation is approved, which is slow.
    thorough: bool = False
    # What stands in for the results of such functions, by name.
    answers: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def asking(self) -> list[Function]:
        """The functions in the code that may ask for a person."""
        return [f for name, f in self.functions.items() if name in parsed(self.code).names and may_ask(f)]


def may_ask(function: Function) -> bool:
    """Whether an approval or a confirmation can give it another answer than it has without one.

    Lookups and the toolboxes that every policy has never escalate, and they confirm only their usual result.
    """
    return not function.lookup and not str(function.call.__module__).startswith(_ALWAYS_LOADED)


class _Path(threading.local):
    """The run of a rule that this thread is following."""

    def begin(self, world: World, setting: Setting, answers: tuple[bool, ...]) -> None:
        """`answers` settles its first forks, and all later ones are answered no."""
        self.world, self.setting, self._given = world, setting, answers
        # What was asked once `answers` ran out. A yes leads to an ending, or to the run with these answers.
        self.steps: list[tuple[Term, Term | tuple[bool, ...]]] = []
        self.kinds: dict[Place, frozenset[int]] = {}
        # Every key that was put in a set or dict. No two of them are equal.
        self.keys: list[Any] = []
        self._taken: list[bool] = []
        self._known = {TRUE: True, FALSE: False}
        self._fixed: dict[Term, Term] = {}

    def holds(self, condition: Term) -> bool:
        """Fork: this run takes one answer, and another run takes the other."""
        if (answer := self._settled(condition)) is not None:
            return answer
        if (fork := len(self._taken)) >= _MOST_FORKS:
            raise Unsupported("a loop with no end in sight")
        if fork >= len(self._given):
            self.steps.append((condition, (*self._taken, True)))
        answer = fork < len(self._given) and self._given[fork]
        self._taken.append(answer)
        self._learn(condition, answer)
        return answer

    def end_if(self, condition: Term, ending: int | Term) -> None:
        """A fork of which one side ends at once, and so needs no run of its own."""
        if answer := self._settled(condition):
            raise Ended(ending)
        if answer is None:
            if len(self._taken) >= len(self._given):
                self.steps.append((condition, str(ending)))
            self._learn(condition, False)

    def _settled(self, condition: Term) -> bool | None:
        if condition in self._known:
            return self._known[condition]
        subject, constant = self.world.equations.get(condition, ("", ""))
        return self._fixed[subject] == constant if subject in self._fixed else None

    def _learn(self, condition: Term, answer: bool) -> None:
        self._known[condition], self._known[negated(condition)] = answer, not answer
        if equation := self.world.equations.get(condition if answer else negated(condition)):
            self._fixed[equation[0]] = equation[1]


path = _Path()


def explore(world: World, setting: Setting, run: Callable[[], Term], most: int) -> tuple[Term, int]:
    """How `run` ends, as a term of the inputs, and the number of its paths."""
    count = 0

    def follow(answers: tuple[bool, ...]) -> Term:
        nonlocal count
        if (count := count + 1) > most or time.thread_time() > world.deadline:
            raise TooManyPaths
        path.begin(world, setting, answers)
        term = run()
        for condition, yes in reversed(path.steps):
            term = world.short(choice(condition, follow(yes) if isinstance(yes, tuple) else yes, term), "Int")
        return term

    return follow(()), count


@contextmanager
def borrowed_frame(steps: int, approved: object = False, confirmed: bool = False) -> Iterator[Frame]:
    """Lets the sandbox's own functions run outside a check, or inside one that is waiting for a compile."""
    outer = running.frame
    frame = running.frame = Frame(_no_call, approved, confirmed)
    frame.left = steps
    try:
        yield frame
    finally:
        running.frame = outer


def _no_call(*_: Any) -> None:
    raise Unsupported("a call that only the sandbox can make")
