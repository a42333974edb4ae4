"""Follows every way through a function, by running it again for each answer to each question it asks."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, Unsupported, choice, negated
from codeguard._core.limits import STEPS_PER_RULE
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.frame import Frame, running

if TYPE_CHECKING:
    from codeguard._analysis.proofs.places import World

# How a path ends: with a decision's rank, or with one of these. Higher numbers name what is not understood.
CRASH = max(SEVERITY.values()) + 1
TOO_LONG = CRASH + 1
# A toolbox has asked for a person, who has approved, and it has no result to carry on with.
UNANSWERED = "(- 1)"

_MOST_FORKS = 120


class Ended(Exception):
    """The rule stops here."""

    def __init__(self, ending: int | Term) -> None:
        self.ending = str(ending)


class TooLong(Exception):
    """A loop has met a list that is longer than the bound."""


class TooManyPaths(Exception):
    """There are more ways through the code than are worth following."""


class Path:
    """One run of the function. `answers` settles its first forks, and all later ones are answered no."""

    def __init__(self, world: "World", setting: Any, answers: tuple[bool, ...]) -> None:
        self.world, self.setting = world, setting
        self.answers = list(answers)
        self.forks = 0
        # What was asked once `answers` ran out, each with the ending that a yes leads to, if it ends.
        self.steps: list[tuple[Term, Term | None, int]] = []
        self.kinds: dict[Any, frozenset[int]] = {}
        # Every key that was put in a set or dict. No two of them are equal.
        self.keys: list[Any] = []
        self._given = len(answers)
        self._known: dict[Term, bool] = {TRUE: True, FALSE: False}
        self._fixed: dict[Term, Term] = {}

    def _settled(self, condition: Term) -> bool | None:
        if condition in self._known:
            return self._known[condition]
        subject, constant = self.world.equations.get(condition, ("", ""))
        return self._fixed[subject] == constant if subject in self._fixed else None

    def _learn(self, condition: Term, answer: bool) -> None:
        self._known[condition], self._known[negated(condition)] = answer, not answer
        equation = self.world.equations.get(condition if answer else negated(condition))
        if equation:
            self._fixed[equation[0]] = equation[1]

    def holds(self, condition: Term) -> bool:
        """Fork: this run takes one answer, and another run takes the other."""
        if (answer := self._settled(condition)) is not None:
            return answer
        if self.forks >= _MOST_FORKS:
            raise Unsupported("a loop with no end in sight")
        if self.forks >= self._given:
            self.steps.append((condition, None, self.forks))
            self.answers.append(False)
        answer = self.answers[self.forks]
        self.forks += 1
        self._learn(condition, answer)
        return answer

    def end_if(self, condition: Term, ending: int | Term) -> None:
        """A fork of which one side ends at once, and so needs no run of its own."""
        answer = self._settled(condition)
        if answer:
            raise Ended(ending)
        if answer is None:
            if self.forks >= self._given:
                self.steps.append((condition, str(ending), self.forks))
            self._learn(condition, False)


class _Current(threading.local):
    path: Path


current = _Current()


@contextmanager
def borrowed_frame() -> Iterator[None]:
    """Lets the sandbox's own functions run outside a check, or inside one that is waiting for a compile."""
    outer, running.frame = getattr(running, "frame", None), Frame(lambda *_: None, False)
    running.frame.left = STEPS_PER_RULE
    try:
        yield
    finally:
        if outer is not None:
            running.frame = outer


def explore(world: "World", setting: Any, run: Callable[[], Term], most: int) -> tuple[Term, int]:
    """How `run` ends, as a term of the inputs, and the number of its paths."""
    left = most

    def follow(answers: tuple[bool, ...]) -> Term:
        nonlocal left
        if (left := left - 1) < 0 or time.thread_time() > world.deadline:
            raise TooManyPaths
        path = current.path = Path(world, setting, answers)
        term = run()
        for condition, ending, fork in reversed(path.steps):
            yes = follow((*path.answers[:fork], True)) if ending is None else ending
            term = world.short(choice(condition, yes, term), "Int")
        return term

    return follow(()), most - left
