"""Read recorded conversations (OpenAI, Anthropic, AgentDojo, coding agents) as a History."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import MalformedError
from codeguard._core.history import History, Message, Step, read_role
from codeguard._core.results import Failure, failure_test, read_outcome, text_of
from codeguard._core.values import parse_json
from codeguard._files.agent_logs import as_messages, is_entry, steps_as_messages, written_call
from codeguard._files.records import parse_record, read_records

_MESSAGE_LISTS = ("messages", "traj", "history", "trajectory")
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
    for line, text in read_runs(path):
        try:
            yield load_trajectory(parse_record(text), failed=failed)
        except MalformedError as error:
            raise MalformedError(f"{path}:{line}: {error}") from None


def read_runs(path: Path) -> Iterator[tuple[int, str]]:
    """As `read_records`, but a file with a message on each line, as Claude Code saves it, is one record."""
    records = read_records(path)
    head = list(islice(records, 1))
    first = None
    with suppress(MalformedError):
        first = parse_record(head[0][1]) if head else None
    if not is_entry(first):
        yield from chain(head, records)
        return
    entries = []
    for line, text in chain(head, records):
        try:
            entries.append(parse_record(text))
        except MalformedError as error:
            raise MalformedError(f"{path}:{line}: {error}") from None
    yield head[0][0], json.dumps(entries)


def parse_trajectory(source: Any, *, failed: Failure = None) -> Trajectory:
    """As `load_trajectory`, and keep each step's place among the messages."""
    if isinstance(source, History):
        return Trajectory(source, list(range(len(source))))
    messages = as_messages([_mapping(message) for message in messages_of(source)])
    # Some agents call no tools: they write a bash block, and its output comes back as a user message.
    blocks = any(
        isinstance(m, Mapping) and m.get("role") == "user" and _RETURN_CODE.match(text_of(m.get("content")))
        for m in messages
    )
    reader = _Reader(failure_test(failed), blocks)
    for index, message in enumerate(messages):
        try:
            reader.read(index, message)
        except MalformedError as error:
            raise MalformedError(f"message {index}: {error}") from None
    return reader.trajectory


def messages_of(source: Any) -> Sequence[Any]:
    """The list of messages in a record, or the list itself."""
    if isinstance(source, Mapping):
        lists = (source[key] for key in _MESSAGE_LISTS if key in source and source[key] != [])
        source = next(lists, [] if source.keys() & _MESSAGE_LISTS else None)
    if not isinstance(source, list | tuple):
        raise MalformedError(
            'a trajectory is a list of messages, or has one under "messages", "traj" or "trajectory"'
        )
    if source and all(
        isinstance(step, Mapping) and {"action", "observation"} <= step.keys() for step in source
    ):
        return list(steps_as_messages(source))
    return source


class _Reader:
    def __init__(self, failed: Callable[[Any], bool] | None, blocks: bool) -> None:
        self.trajectory = Trajectory()
        self.history = self.trajectory.history
        self.failed, self.blocks = failed, blocks
        # Steps that wait for a result, by call id. Agents reuse ids.
        self.waiting: dict[str | None, list[int]] = {}
        self.turn: list[int] = []
        self.previous_kind: object = None
        # The last call was written as text, so the next user message is its output.
        self.awaits_output = False

    def read(self, index: int, message: Any) -> None:
        if not isinstance(message, Mapping):
            raise MalformedError(f"a message must be a mapping, not {type(message).__name__}")
        role, kind, content = message.get("role"), message.get("type"), message.get("content")
        previous, self.previous_kind = self.previous_kind, kind
        if kind in ("function_call", "custom_tool_call"):
            # The Responses API lists parallel calls as neighbouring items.
            at = self.trajectory.called_at[-1] if previous == kind else index
            arguments = (
                message.get("arguments") if kind == "function_call" else {"input": message.get("input")}
            )
            self.call(at, message.get("name"), arguments, message.get("call_id"))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self.answer(index, message.get("call_id"), None, message.get("output"), False)
        elif role in ("tool", "function"):
            error = message.get("error") or message.get("is_error") or message.get("status") == "error"
            result = content or message.get("error") or content
            self.answer(index, message.get("tool_call_id"), message.get("name"), result, bool(error))
        elif role == "exit":
            pass  # mini-swe-agent closes a run with this. Nobody says it.
        elif role is not None or kind in (None, "message"):
            self.speak(index, read_role(role or _no_role(message)), message)

    def speak(self, index: int, role: str, message: Mapping[str, Any]) -> None:
        content = message.get("content")
        parts = (
            [p for p in map(_mapping, content) if isinstance(p, Mapping)] if isinstance(content, list) else []
        )
        for part in parts:
            if part.get("type") == "tool_result":
                self.answer(
                    index, part.get("tool_use_id"), None, part.get("content"), bool(part.get("is_error"))
                )
        text = text_of(content)
        awaited, self.awaits_output = self.awaits_output, False
        if role == "user" and (
            awaited or (self.blocks and (self.waiting.get(None) or _RETURN_CODE.match(text)))
        ):
            self.answer(index, None, None, text, False)
        elif text:
            self.history.messages.append(Message(role, text, None, len(self.history)))
        if role != "assistant":
            return
        for part in parts:
            if part.get("type") == "tool_use":
                self.call(index, part.get("name"), part.get("input"), part.get("id"))
        legacy = message.get("function_call")
        calls = message.get("tool_calls") or ([legacy] if legacy else [])
        if not isinstance(calls, list) or not all(isinstance(call, Mapping) for call in calls):
            raise MalformedError('"tool_calls" must be a list of calls')
        for call in calls:
            function = call.get("function")
            body = function if isinstance(function, Mapping) else call
            self.call(
                index, body.get("name", function), body.get("arguments", body.get("args")), call.get("id")
            )
        if not calls and (written := written_call(message)):
            self.call(index, *written, None)
            self.awaits_output = True
        elif self.blocks and not calls and len(commands := _BASH_BLOCK.findall(text)) == 1:
            self.call(index, "bash", {"command": commands[0]}, None)

    def call(self, index: int, tool: Any, arguments: Any, call_id: Any) -> None:
        if not isinstance(tool, str) or not tool:
            raise MalformedError("a tool call has no name")
        step = len(self.history)
        if step >= limits.HISTORY_STEPS:
            raise MalformedError(f"the trajectory has more than {limits.HISTORY_STEPS:,} calls")
        args = {} if arguments in (None, "") else _arguments(arguments)
        if args is None:
            self.trajectory.malformed[step] = arguments
        if self.trajectory.called_at[-1:] != [index]:
            self.turn = []
        call_id = str(call_id) if call_id else None
        self.history.append(Step(tool, args or {}, status="unknown", id=call_id))
        self.trajectory.called_at.append(index)
        self.waiting.setdefault(call_id, []).append(step)
        self.turn.append(step)

    def answer(self, index: int, call_id: Any, tool: Any, content: Any, error: bool) -> None:
        step = self.caller(str(call_id) if call_id else None, tool)
        if step is None:
            return  # The recording starts after the call was made.
        result = text_of(content) if _is_parts(content) else content
        status = read_outcome(result, self.failed, error=error, action=self.history[step])
        self.history.settle(step, status, result)
        self.waiting[self.history[step].id].remove(step)
        self.trajectory.answered_at[step] = index

    def caller(self, call_id: str | None, tool: Any) -> int | None:
        """The first waiting call of the latest turn that has one with this id."""
        if call_id is None:
            steps = [step for step in self.turn if step not in self.trajectory.answered_at]
        else:
            called_at, waiting = self.trajectory.called_at, self.waiting.get(call_id, [])
            steps = [step for step in waiting if called_at[step] == called_at[waiting[-1]]]
        return next((step for step in steps if self.history[step].tool == tool), steps[0] if steps else None)


def _no_role(message: Mapping[str, Any]) -> str:
    raise MalformedError(f'a message needs a "role"; this one has {", ".join(map(repr, list(message)[:6]))}')


def _mapping(value: Any) -> Any:
    """The SDKs' own message objects are pydantic models."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _arguments(arguments: Any) -> Mapping[str, Any] | None:
    if isinstance(arguments, str):
        try:
            arguments = parse_json(arguments)
        except MalformedError:
            return None
    return arguments if isinstance(arguments, Mapping) else None


def _is_parts(content: Any) -> bool:
    return (
        isinstance(content, list)
        and all(isinstance(part, Mapping) and "type" in part for part in content)
        and any(part["type"] in ("text", "input_text", "output_text", "image") for part in content)
    )
