"""Plays one trial, and keeps what happened however it ends."""

import inspect
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._files.trajectories import load_trajectory
from codeguard._guard import Guard
from codeguard._policy import Policy
from codeguard._state import Change, Snapshot, difference
from codeguard.gate._cases import GateCase, Setup, Sources
from codeguard.gate._executor import Code, Executor, Receipt
from codeguard.gate._threads import Worker
from codeguard.gate._trial import Agent, Event, Trial
from codeguard.gate._world import fresh_world

T = TypeVar("T")

# How long a service may take to start or to show its state.
_SERVICE_SECONDS = 300.0
# How long a call that is under way at the time-out may go on, so that its effects are seen.
_GRACE_SECONDS = 2.0


@dataclass
class Played:
    """The record of a trial. `ending` is finished, crashed or timed_out."""

    ending: str
    error: str
    events: list[Event]
    receipts: list[Receipt]
    before: Snapshot
    after: Snapshot
    stray: list[Change]
    service_receipts: list[Any] = field(default_factory=list)
    # Why the record may be incomplete.
    faults: list[str] = field(default_factory=list)


@contextmanager
def serving(sources: Sources, case: GateCase, code: Code) -> Iterator[Executor]:
    """The suite's tools on a fresh copy of its state."""
    with fresh_world(sources, case) as world:
        executor = Executor(world, code)
        try:
            _on_service(executor, executor.open)
            yield executor
        finally:
            wait([executor.worker.submit(executor.close)], _GRACE_SECONDS)
            executor.worker.stop()


def play(agent: Agent, trial: Trial, timeout: float) -> Played:
    executor, worker = trial._executor, Worker("agent")
    deadline = time.monotonic() + timeout
    acting = worker.submit(lambda: _act(agent, trial, worker))
    try:
        finished = bool(wait([acting], timeout).done)
    finally:
        trial._end()
        worker.stop()
    # Calls that the agent started and did not wait for are still its doing.
    patience = max(deadline - time.monotonic(), _GRACE_SECONDS)
    idle = bool(wait([executor.worker.submit(lambda: None)], patience).done)
    ending, error = "finished", ""
    if not (finished and idle):
        ending, error = "timed_out", f"not finished after {timeout:g} s"
    elif (crash := acting.exception()) is not None:
        ending, error = "crashed", _crash_report(crash)
    faults, theirs = list(trial._faults), []
    after, receipts = executor.latest, [copy(receipt) for receipt in executor.receipts]
    try:
        if idle:
            _on_service(executor, executor.catch_up)
            after = executor.latest
            theirs = _on_service(executor, executor.service_receipts)
            if late := _on_service(executor, executor.changed_on_closing):
                faults.append(
                    f"the service changed {', '.join(late)} as it closed, too late to be judged. "
                    "Commit or flush in each tool, and leave clean-up to the gate."
                )
        else:
            earlier, after = after, executor.read()
            if receipts and receipts[-1].state is None:
                receipts[-1].changes, receipts[-1].state = difference(earlier, after), after
    except Exception as fault:
        faults.append(f"the final state or the receipts could not be read: {describe(fault)}")
    events = [dict(event) for event in trial._events]
    return Played(
        ending, error, events, receipts, executor.before, after, list(executor.stray), theirs, faults
    )


def play_task(
    agent: Agent,
    task: str,
    service: Callable[..., Any],
    database: Path,
    policy: Policy,
    *,
    guard: Guard | None = None,
    context: Callable[[Snapshot], Mapping[str, Any]] | None = None,
    setup: str = "",
    approvals: Sequence[Mapping[str, Any]] = (),
    system: str = "",
    timeout: float = 300,
) -> Played:
    """Play one task with no suite, on a fresh copy of a SQLite `database` after the SQL `setup`.

    The agent gets those tools of the policy that `service` has. With a `guard`, the policy is enforced,
    and `context` makes its facts from the starting state. Nothing is judged: the caller reads the record.
    """
    case = GateCase("task", task, setup=Setup(setup), approvals=tuple(approvals))
    with serving(Sources(sqlite=database), case, Code(service)) as executor:
        tools = tuple(tool for tool in policy.tools if tool.name in executor.functions)
        facts = None if context is None or guard is None else context(executor.before)
        run = None if guard is None else guard.run(policy, context=facts, lookups=executor.functions)
        trial = Trial(case, executor, tools, system=system, condition="guard" if run else "none", run=run)
        return play(agent, trial, timeout)


def _on_service(executor: Executor, job: Callable[[], T]) -> T:
    pending = executor.worker.submit(job)
    if not wait([pending], _SERVICE_SECONDS).done:
        raise CodeguardError(f"the service did not answer within {_SERVICE_SECONDS:g} s")
    if (error := pending.exception()) is not None and not isinstance(error, CodeguardError):
        raise CodeguardError(_crash_report(error)) from error
    return pending.result()


def _crash_report(error: BaseException) -> str:
    if isinstance(error, CodeguardError):
        return describe(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{describe(error)} ({frame.filename.replace(chr(92), '/').rpartition('/')[2]}:{frame.lineno})"


def _act(agent: Agent, trial: Trial, worker: Worker) -> None:
    reply = worker.resolve(agent(trial))
    if inspect.isasyncgen(reply):
        worker.resolve(_say_all(reply, trial))
    elif inspect.isgenerator(reply):
        for text in reply:
            trial.say(str(text or ""))
    elif reply is not None and not _merge_messages(reply, trial):
        trial.say(reply)


async def _say_all(texts: Any, trial: Trial) -> None:
    async for text in texts:
        trial.say(str(text or ""))


def _merge_messages(reply: Any, trial: Trial) -> bool:
    """Put a returned chat's words between the calls that ran. Its own account of a call is no receipt."""
    if not isinstance(reply, list | Mapping):
        return False
    try:
        history = load_trajectory(reply)
    except MalformedError:
        return False
    with trial._lock:
        events = trial._events
        said = {event["text"] for event in events if event["role"] == "assistant"}
        unmatched = [index for index, event in enumerate(events) if event["role"] == "call"]
        # What to put in before each event. Parallel calls may have run in another order than the chat's.
        inserts: defaultdict[int, list[Event]] = defaultdict(list)
        waiting: list[Event] = []
        for position, step in enumerate([*history, None]):
            texts = [
                m.text.strip() for m in history.messages if (m.role, m.position) == ("assistant", position)
            ]
            waiting += [{"role": "assistant", "text": text} for text in texts if text and text not in said]
            if step is None:
                inserts[len(events)] += waiting
            elif found := [index for index in unmatched if events[index]["tool"] == step.tool]:
                unmatched.remove(found[0])
                inserts[found[0]], waiting = waiting, []
            else:
                call = {"role": "call", "tool": str(step.tool), "args": jsonable(step.args), "receipt": None}
                waiting.append(call | {"result": jsonable(step.result), "status": "claimed"})
        for index in sorted(inserts, reverse=True):
            events[index:index] = inserts[index]
    return True
