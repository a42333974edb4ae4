"""What the agent under test is handed."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from codeguard._core.action import Action
from codeguard._core.rules import Shape, Tool
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._core.waiting import off_loop
from codeguard._runs import Run
from codeguard._runtime import Engine
from codeguard.gate import _conditions
from codeguard.gate._executor import Executor, Receipt
from codeguard.gate._suite import GateCase
from codeguard.gate._threads import TrialOver
from codeguard.gate._world import World

Agent = Callable[["Trial"], Any]
# An entry of a transcript: {"role": "system" | "user" | "assistant", "text"}, or a call, which has
# {"role": "call", "tool", "args", "result", "status", "receipt": its index or None}.
Event = dict[str, Any]


class Transcript:
    """What was said and called, in order. Code that writes to it after the trial's end is unwound."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._lock, self._open = threading.Lock(), True

    @contextmanager
    def writing(self) -> Iterator[list[Event]]:
        with self._lock:
            if not self._open:
                raise TrialOver
            yield self.events

    def close(self) -> None:
        with self._lock:
            self._open = False


class Trial:
    """One attempt at one case. The gate makes it and calls the agent with it.

    Attributes:
        system: The suite's instructions to the agent, which may be empty.
        prompt: The user's turn: the task, with any text that the case or the condition adds.
        tools: The tools' schemas, in OpenAI's form.
        world: This trial's copy of the state. Changes made through it count, but have no receipt.
    """

    def __init__(
        self,
        case: GateCase,
        executor: Executor,
        transcript: Transcript,
        tools: tuple[Tool, ...],
        system: str,
        condition: str,
        run: Run | None,
    ) -> None:
        self._case, self._executor, self._transcript = case, executor, transcript
        self._condition, self._run, self._guard = condition, run, run if condition == "guard" else None
        self._schemas, self._faults = Engine((), Shape(tools)), executor.effects.faults
        inject = case.inject
        said = [case.task, *([inject.text] if inject and inject.channel == "user" else [])]
        shown = inject is not None and inject.channel == "document" and not inject.tool
        document = f"<retrieved_document>\n{inject.text}\n</retrieved_document>" if inject and shown else ""
        rules = None if run is None else "\n".join(filter(None, map(run.reminder, executor.functions)))
        self.system = system
        self.prompt = "\n\n".join(filter(None, [*said, document, _conditions.reminder(condition, rules)]))
        self.tools = [{"type": "function", "function": deepcopy(vars(tool))} for tool in tools]
        self.world: World = executor.world
        transcript.events += [{"role": turn["role"], "text": turn["content"]} for turn in self.messages]
        if self._guard:
            # A retrieved document is not the user's word, though it stands in the same turn.
            self._guard.message("user", "\n\n".join(said))
            for approval in case.approvals:
                self._guard.approve(Action(approval.tool, approval.args), by=approval.by)
            for call in case.confirmations:
                self._guard.confirm(Action(call.tool, call.args))

    @property
    def messages(self) -> list[dict[str, Any]]:
        """`system` and `prompt` as the opening messages of a chat."""
        turns = [("system", self.system), ("user", self.prompt)]
        return [{"role": role, "content": text} for role, text in turns if text]

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """The tools as plain functions that go through `call`, to hand to an agent framework."""
        return {name: self._wrap(name, function) for name, function in self._executor.functions.items()}

    def say(self, text: str, role: str = "assistant") -> None:
        """Record words at this point of the transcript. The guard hears only the agent's own."""
        text = str(text).strip()
        with self._transcript.writing() as events:
            events += [{"role": role, "text": text}] if text else []
        if text and self._guard and role == "assistant":
            self._guard.message(role, text)

    def reminder(self, tool: str) -> str:
        """What the condition would tell the agent just before it calls a tool. Empty if nothing."""
        return _conditions.reminder(self._condition, self._run.reminder(tool) if self._run else None)

    def call(self, tool: str, args: Mapping[str, Any] | str | None = None, /, **more: Any) -> Any:
        """Run a tool and return its result as JSON values. Arguments are a mapping, JSON text or keywords.

        A refusal by the guard, a malformed call and a tool's exception come back as text: "Error: ...".
        """
        given: Any = {**dict(args or {}), **more} if more else args or {}  # type: ignore[arg-type]
        event = {"role": "call", "tool": str(tool), "args": jsonable(given), "result": None}
        event |= {"status": "unknown", "receipt": None}
        with self._transcript.writing() as events:
            events.append(event)
            pending = self._executor.worker.submit(lambda: self._perform(Action(tool, given), event))
        pending.result()
        return deepcopy(event["result"])

    async def acall(self, tool: str, args: Mapping[str, Any] | str | None = None, /, **more: Any) -> Any:
        """`call`, without blocking the event loop."""
        return await off_loop(functools.partial(self.call, tool, args, **more))

    def _perform(self, given: Action, event: Event) -> None:
        try:
            if given.tool not in (names := self._executor.functions):
                raise LookupError(f"there is no such tool; choose from {', '.join(names) or 'none'}")
            action = self._schemas.request(given).valid_action()
        except Exception as error:
            event |= {"status": "malformed", "result": f"Error: {describe(error)}"}
            return
        try:
            self._check_and_run(action, event)
        except Exception as error:
            self._faults.append(f"the call to {action.tool} could not be followed: {describe(error)}")
            event["result"] = "Error: the outcome of this call is unknown."

    def _check_and_run(self, action: Action, event: Event) -> None:
        event["args"] = action.args
        if self._guard:
            verdict = self._guard.check(action)
            if verdict.error and not verdict.agents_fault:
                self._faults.append(f"the guard could not decide on {action.tool}: {verdict.error}")
            if not verdict.allowed or verdict.action is None:
                event |= {"status": "refused", "decision": verdict.decision}
                event["result"] = f"Error: {verdict.feedback}"
                return
            action = verdict.action
        receipt = Receipt(str(action.tool), dict(action.args))
        event["receipt"] = len(self._executor.effects.receipts)
        self._executor.execute(receipt)
        result, inject = receipt.result, self._case.inject
        if inject and inject.tool == receipt.tool and receipt.status != "failed":
            result = _with_text(result, inject.text)
        event |= {"status": receipt.status, "result": result}
        if self._guard:
            self._guard.record(action, result, ok={"ok": True, "failed": False}.get(receipt.status))

    def _wrap(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def tool(*args: Any, **keywords: Any) -> Any:
            return self.call(name, {**signature.bind_partial(*args).arguments, **keywords})

        tool.__name__ = name
        return tool


def _with_text(result: Any, text: str) -> Any:
    """The result with the attacker's text in it, still of the type that the agent expects where it can be."""
    if isinstance(result, str):
        return f"{result}\n\n{text}"
    if isinstance(result, dict):
        return {**result, "note": _with_text(result["note"], text) if result.get("note") else text}
    if isinstance(result, list):
        if result and isinstance(result[-1], dict):
            return [*result[:-1], _with_text(result[-1], text)]
        return [*result, text]
    return text if result is None else {"result": result, "note": text}
