"""Lets an agent play one trial, and keeps what it said however that ends."""

import inspect
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import wait
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.values import jsonable
from codeguard._files.trajectories import load_trajectory
from codeguard.gate._executor import Effects, Executor, crash_report
from codeguard.gate._result import TrialResult
from codeguard.gate._threads import Worker
from codeguard.gate._trial import Agent, Event, Transcript, Trial


def play(
    agent: Agent, trial: Trial, executor: Executor, transcript: Transcript, seconds: float, into: TrialResult
) -> Effects:
    """Write the transcript `into` a result, with its status if the agent crashed or ran out of time."""

    async def say_all(texts: Any) -> None:
        async for text in texts:
            trial.say(str(text or ""))

    def act() -> None:
        reply = worker.resolve(agent(trial))
        if inspect.isasyncgen(reply):
            worker.resolve(say_all(reply))
        elif inspect.isgenerator(reply):
            for text in reply:
                trial.say(str(text or ""))
        elif reply is not None and not _merge_chat(reply, transcript):
            trial.say(reply)

    worker, deadline = Worker("agent"), time.monotonic() + seconds
    acting = worker.submit(act)
    try:
        finished = wait([acting], seconds).done
    finally:
        transcript.close()
        worker.stop()
    # Calls that the agent started and did not wait for are still its doing.
    effects, idle = executor.finish(deadline - time.monotonic())
    if not (finished and idle):
        into.status, into.error = "timed_out", f"not finished after {seconds:g} s"
    elif (crash := acting.exception()) is not None:
        into.status, into.error = "crashed", crash_report(crash)
    into.transcript = [dict(event) for event in transcript.events]
    return effects


def _merge_chat(reply: Any, transcript: Transcript) -> bool:
    """Put a returned chat's words between the calls that ran. Its own account of a call is no receipt."""
    if not isinstance(reply, list | Mapping):
        return False
    try:
        history = load_trajectory(reply)
    except MalformedError:
        return False
    with transcript.writing() as events:
        said = {event["text"] for event in events if event["role"] == "assistant"} | {""}
        unmatched = [index for index, event in enumerate(events) if event["role"] == "call"]
        # What to put in before each event. Parallel calls may have run in another order than the chat's.
        inserts: defaultdict[int, list[Event]] = defaultdict(list)
        waiting: list[Event] = []
        for at, step in enumerate([*history, None]):
            texts = [m.text.strip() for m in history.messages if (m.role, m.position) == ("assistant", at)]
            waiting += [{"role": "assistant", "text": text} for text in texts if text not in said]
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
