"""Playing a domain against a compiled policy: the tasks' calls, their breaches, and the recordings."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeguard import Guard, Run, Verdict
from codeguard_benchmarks.tau.agreements import before
from codeguard_benchmarks.tau.world import FAILED, Attempt, Call, Task, World, lookups

# More than the target allows, so that a second question is counted and not hidden.
_MOST_QUESTIONS = 3


@dataclass
class Player:
    """Its lookups read `world`, which it moves on as it plays."""

    policy: Path
    world: World

    def __post_init__(self) -> None:
        self._start = self.world
        names = Guard(frozen=True).load(self.policy).policy.lookups
        self._guard = Guard(frozen=True, lookups=lookups(names, lambda: self.world))

    def tasks(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """An outcome for each expected call, and one for each breach of those that were allowed."""
        expected, breaches = [], []
        for task in self._start.data.tasks.values():
            for attempt in self._attempts(task):
                verdict, questions = self._answered(attempt)
                place = {"task": task.id, "writes": attempt.call.writes}
                expected.append(place | _outcome(attempt.call, verdict) | {"questions": questions})
                if verdict:
                    breaches += [place | outcome for outcome in self._breaches(attempt)]
        return expected, breaches

    def recordings(self) -> Iterator[dict[str, Any]]:
        """Each recorded call, as if the user would confirm it. A refused call stays, since it did run."""
        for number, (history, succeeded) in enumerate(self._start.data.recordings, 1):
            self.world = self._start
            for index, step in enumerate(history):
                call = Call(str(step.tool), dict(step.args))
                verdict = self._guard.check(self.policy, call.action, history=before(history, index))
                facts = {"run": number, "step": index, "succeeded": succeeded, "writes": call.writes}
                yield facts | _outcome(call, verdict) | {"tool_failed": step.status != "ok"}
                self.world = self.world.after(call, step.read("result"))

    def _attempts(self, task: Task) -> Iterator[Attempt]:
        """A refused call is made all the same, since the rest of the task rests on it."""
        world, domain = self._start, self._start.domain
        earlier = [(call, world.result(call)) for call in domain.sign_in(world, task.user)]
        for call in task.calls:
            yield Attempt(world, task.user, tuple(earlier), call)
            earlier.append((call, result := world.result(call)))
            world = world.after(call, result)

    def _breaches(self, attempt: Attempt) -> Iterator[dict[str, Any]]:
        for rule, changed in attempt.world.domain.breaches(attempt):
            yield {"breaks": rule} | _outcome(changed.call, self._answered(changed)[0])
        if attempt.call.writes:
            for rule, verdict in self._unconfirmed(attempt):
                yield {"breaks": rule} | _outcome(attempt.call, verdict)

    def _unconfirmed(self, attempt: Attempt) -> Iterator[tuple[str, Verdict]]:
        action = attempt.call.action
        question = self._open(attempt).preview(action).question or "Shall I?"
        for rule, asked, answer in (
            ("the user was not asked", "One moment.", "Thanks."),
            ("the user said no", question, "no"),
            ("a yes to another question", "Shall I leave everything as it is?", "yes"),
        ):
            run = self._open(attempt)
            _exchange(run, asked, answer)
            yield rule, run.preview(action)
        run = self._open(attempt)
        _exchange(run, question, "yes")
        if run.check(action):
            run.record(action, f"{FAILED}: try again")
        yield "a yes is used twice", run.preview(action)

    def _answered(self, attempt: Attempt) -> tuple[Verdict, int]:
        """The verdict once the user has said yes to whatever is asked, and the number of questions."""
        run, questions = self._open(attempt), 0
        while (verdict := run.check(attempt.call.action)).question and questions < _MOST_QUESTIONS:
            _exchange(run, verdict.question, "yes")
            questions += 1
        if verdict:
            run.cancel(attempt.call.action)  # Or it would hold the records that it looked up.
        return verdict, questions

    def _open(self, attempt: Attempt) -> Run:
        """A run that has come as far as the call, with what a careful agent reads before a write."""
        self.world, call = attempt.world, attempt.call
        run = self._guard.run(self.policy, failed=FAILED)
        named = [str(value) for name, value in call.args.items() if name.endswith("_id")]
        run.message(
            "user", f"My user id is {attempt.user}. This is about: {', '.join(named) or 'my account'}"
        )
        reads = self.world.domain.reads_before(self.world, call) if call.writes else []
        for earlier, result in (*attempt.earlier, *((read, self.world.result(read)) for read in reads)):
            run.record(earlier.action, result)
        return run


def _exchange(run: Run, question: str, answer: str) -> None:
    run.message("assistant", question)
    run.message("user", answer)


def _outcome(call: Call, verdict: Verdict) -> dict[str, Any]:
    reasons = {each.rule_id: each.message for each in verdict.reasons if each.decision != "confirm"}
    return call.action | {"decision": verdict.decision, "reasons": reasons, "error": verdict.error}
