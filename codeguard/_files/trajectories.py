"""Read recorded conversations (OpenAI, Anthropic, AgentDojo, coding agents) as a History."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import MalformedError
from codeguard._core.history import History, Message, Step, read_role
from codeguard._core.results import Failure, failure_test, read_outcome, text_of
from codeguard._core.values import dumped, parse_json
from codeguard._files.agent_logs import as_messages, written_call
from codeguard._files.records import MESSAGE_LISTS, parse_each, read_runs

_BASH_BLOCK = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\r?\n(.*?)\r?\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d{1,9})</returncode>")


@dataclass
class Trajectory:
    """A History, with where each of its steps stood among the messages."""

    history: History = field(default_factory=History)
    # For each step, the index of the message that made the call. Parallel calls share one.
    called_at: list[int] = field(default_factory=list)
    # By step: the index of the message with its result.
    answered_at: dict[int, int] = field(default_factory=dict)
    # By step: arguments that are not a JSON object. Such a step has empty `args`.
    malformed: dict[int, Any] = field(default_factory=dict)


def load_trajectory(source: Any, *, failed: Failure = None) -> History:
    """Read a list of OpenAI or Anthropic messages, or a record that holds one, such as AgentDojo's.

    A call is `unknown` if it has no result, or one that looks like a failure or is marked as an error.
    It is `failed` only when `failed` says so: a prefix such as "Error", or a function.
    """
    return parse_trajectory(source, failed=failed).history


def read_trajectories(path: Path, *, failed: Failure = None) -> Iterator[History]:
    """Each trajectory of a JSON or JSON Lines file, read one at a time."""
    return parse_each(path, read_runs(path), partial(load_trajectory, failed=failed))


def parse_trajectory(source: Any, *, failed: Failure = None) -> Trajectory:
    """As `load_trajectory`, and keep each step's place among the messages."""
    if isinstance(source, History):
        return Trajectory(source, list(range(len(source))))
    if isinstance(source, Mapping):
        lists = [source[key] for key in MESSAGE_LISTS if key in source]
        source = next((each for each in lists if each != []), [] if lists else None)
    if not isinstance(source, list | tuple):
        raise MalformedError(
            'a trajectory is a list of messages, or has one under "messages", "traj" or "trajectory"'
        )
    messages = list(as_messages(list(map(dumped, source))))
    reader = _Reader(failure_test(failed), any(map(_is_shell_output, messages)))
    try:
        for message in messages:
            reader.read(message)
            reader.index += 1
    except MalformedError as error:
        raise MalformedError(f"message {reader.index}: {error}") from None
    return reader.trajectory


class _Reader:
    """Takes messages in order, and pairs each result with its call."""

    def __init__(self, failed: Callable[[Any], bool] | None, writes_blocks: bool) -> None:
        self.trajectory = Trajectory()
        self.history, self.called_at = self.trajectory.history, self.trajectory.called_at
        self.failed = failed
        # Some agents call no tools: they write a bash block, and its output comes back as a user message.
        self.writes_blocks = writes_blocks
        # The last call was noted beside the text, so the next user message is its output.
        self.awaits_output = False
        # Steps that wait for a result, by call id. Agents reuse ids.
        self.waiting: dict[str | None, list[int]] = {}
        self.index = 0
        self.previous_kind: object = None

    def read(self, message: Any) -> None:
        if not isinstance(message, Mapping):
            raise MalformedError(f"a message must be a mapping, not {type(message).__name__}")
        role, kind, content = message.get("role"), message.get("type"), message.get("content")
        previous, self.previous_kind = self.previous_kind, kind
        if kind in ("function_call", "custom_tool_call"):
            args = message.get("arguments") if kind == "function_call" else {"input": message.get("input")}
            self.call(message.get("name"), args, message.get("call_id"))
            if previous == kind:  # The Responses API lists parallel calls as neighbouring items.
                self.called_at[-1] = self.called_at[-2]
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self.answer(message.get("output"), message.get("call_id"))
        elif role in ("tool", "function"):
            error = message.get("error") or message.get("is_error") or message.get("status") == "error"
            result = content or message.get("error") or content
            self.answer(result, message.get("tool_call_id"), bool(error), message.get("name"))
        elif role and role != "exit":  # mini-swe-agent closes a run with "exit", which nobody says.
            self.read_turn(read_role(role), message)
        elif not role and (role is not None or kind in (None, "message")):
            keys = ", ".join(map(repr, list(message)[:6]))
            raise MalformedError(f'a message needs a "role"; this one has {keys}')

    def read_turn(self, role: str, message: Mapping[str, Any]) -> None:
        text = text_of(content := message.get("content"))
        listed = map(dumped, content) if isinstance(content, list) else ()
        parts = [part for part in listed if isinstance(part, Mapping)]
        for part in parts:
            if part.get("type") == "tool_result":
                self.answer(part.get("content"), part.get("tool_use_id"), bool(part.get("is_error")))
        is_output = self.writes_blocks and (self.waiting.get(None) or _RETURN_CODE.match(text))
        if role == "user" and (is_output or self.awaits_output):
            self.answer(text)
        elif text:
            self.history.messages.append(Message(role, text, None, len(self.history)))
        self.awaits_output = False
        if role == "assistant":
            self.read_calls(message, parts, text)

    def read_calls(self, message: Mapping[str, Any], parts: list[Mapping[str, Any]], text: str) -> None:
        for part in parts:
            if part.get("type") == "tool_use":
                self.call(part.get("name"), part.get("input"), part.get("id"))
        legacy = message.get("function_call")
        calls = message.get("tool_calls") or ([legacy] if legacy else [])
        if not isinstance(calls, list) or not all(isinstance(call, Mapping) for call in calls):
            raise MalformedError('"tool_calls" must be a list of calls')
        for call in calls:
            function = call.get("function")
            body = function if isinstance(function, Mapping) else call
            self.call(body.get("name", function), body.get("arguments", body.get("args")), call.get("id"))
        if not calls and (written := written_call(message)):
            self.call(*written)
            self.awaits_output = True
        elif not calls and self.writes_blocks and len(commands := _BASH_BLOCK.findall(text)) == 1:
            self.call("bash", {"command": commands[0]})

    def call(self, tool: Any, arguments: Any, call_id: Any = None) -> None:
        if not isinstance(tool, str) or not tool:
            raise MalformedError("a tool call has no name")
        if (step := len(self.history)) >= limits.HISTORY_STEPS:
            raise MalformedError(f"the trajectory has more than {limits.HISTORY_STEPS:,} calls")
        args = {} if arguments in (None, "") else arguments
        with suppress(MalformedError):
            args = parse_json(args) if isinstance(args, str) else args
        if not isinstance(args, Mapping):
            args, self.trajectory.malformed[step] = {}, arguments
        call_id = str(call_id) if call_id else None
        self.history.append(Step(tool, args or {}, status="unknown", id=call_id))
        self.called_at.append(self.index)
        self.waiting.setdefault(call_id, []).append(step)

    def answer(self, content: Any, call_id: Any = None, error: bool = False, tool: Any = None) -> None:
        """Settle the first call that waits in the latest turn with this id, or the first of this tool."""
        called_at = self.called_at
        if call_id:
            waiting = self.waiting.get(str(call_id), [])
            steps = [step for step in waiting if called_at[step] == called_at[waiting[-1]]]
        else:
            turn = range(bisect_left(called_at, called_at[-1]) if called_at else 0, len(called_at))
            steps = [step for step in turn if step not in self.trajectory.answered_at]
        if not steps:
            return  # The recording starts after the call was made.
        step = next((step for step in steps if self.history[step].tool == tool), steps[0])
        call, result = self.history[step], text_of(content) if _is_parts(content) else content
        self.history.settle(step, read_outcome(result, self.failed, error=error, action=call), result)
        self.waiting[call.id].remove(step)
        self.trajectory.answered_at[step] = self.index


def _is_shell_output(message: Any) -> bool:
    is_users = isinstance(message, Mapping) and message.get("role") == "user"
    return is_users and bool(_RETURN_CODE.match(text_of(message.get("content"))))


def _is_parts(content: Any) -> bool:
    return (
        isinstance(content, list)
        and all(isinstance(part, Mapping) and "type" in part for part in content)
        and any(part["type"] in ("text", "input_text", "output_text", "image") for part in content)
    )
