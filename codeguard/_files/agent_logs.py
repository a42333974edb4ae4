"""Turns what coding agents save (Claude Code, Codex, SWE-agent, mini-swe-agent) into chat messages."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from codeguard._core.results import text_of

# What a host puts in the user's turn, though the user never said it.
_HOSTS_WORDS = re.compile(
    r"\s*<(task-notification|system-reminder|teammate-message|(local-command|bash)-(stdout|stderr|caveat)"
    r"|environment_context|user_shell_command)>"
)
_NOT_TYPED = ("isMeta", "isSidechain", "isCompactSummary", "parent_tool_use_id")
# SWE-agent's own commands, which no shell would understand.
_NOT_SHELL = re.compile(
    r"(edit|insert|create|open|goto|scroll_\w+|search_\w+|find_file|submit|exit_\w+)\b(.*)", re.S
)
_SAYS_NOTHING = {"type": "skipped"}


def as_messages(entries: list[Any]) -> Iterator[Any]:
    """One message for each entry, so that indexes hold. A step of SWE-agent's is two."""
    if all(isinstance(step, Mapping) and {"action", "observation"} <= step.keys() for step in entries):
        for step in entries:
            yield {"role": "assistant", "content": step.get("thought"), "action": step["action"]}
            yield {"role": "user", "content": step["observation"]}
        return
    seen: set[str] = set()
    for entry in entries:
        # A resumed session of Claude Code repeats entries.
        uuid = entry.get("uuid") if isinstance(entry, Mapping) else None
        yield _SAYS_NOTHING if str(uuid) in seen else _message(entry)
        if uuid:
            seen.add(str(uuid))


def _message(entry: Any) -> Any:
    if not isinstance(entry, Mapping):
        return entry
    if entry.get("is_demo"):
        return _SAYS_NOTHING
    if entry.get("type") == "response_item":
        return _typed_only(entry.get("payload"), True)
    if entry.get("type") in ("user", "assistant") and "role" not in entry:
        return _typed_only(entry.get("message"), not any(map(entry.get, _NOT_TYPED)))
    if entry.get("object") == "response" and isinstance(entry.get("output"), list):
        calls = [item for item in entry["output"] if isinstance(item, Mapping) and "call_id" in item]
        return {"role": "assistant", "tool_calls": [{**call, "id": call["call_id"]} for call in calls]}
    if isinstance(ids := entry.get("tool_call_ids"), list) and ids:
        return {**entry, "tool_call_id": ids[0]}
    return entry


def _typed_only(message: Any, typed: bool) -> Any:
    """A user's turn without the text that a host or another agent put there. Results stay."""
    if not isinstance(message, Mapping) or message.get("role") != "user":
        return message
    parts = message["content"] if isinstance(message.get("content"), list) else [message.get("content")]
    kept = [
        part for part in parts if not (text := text_of([part])) or (typed and not _HOSTS_WORDS.match(text))
    ]
    return {**message, "content": kept}


def written_call(message: Mapping[str, Any]) -> tuple[str, dict[str, Any]] | None:
    """The call of an agent that has no tool calls, where its harness noted what it ran."""
    action = message.get("action")
    match message.get("extra"):
        case {"actions": [{"command": noted}, *_]}:
            action = noted
    if not isinstance(action, str) or not (action := action.strip()):
        return None
    if own := _NOT_SHELL.match(action):
        return own[1], {"arguments": own[2].strip()}
    if action.startswith("str_replace_editor "):
        with suppress(ValueError):
            tool, command, path, *rest = shlex.split(action)
            options = {name.lstrip("-"): value for name, value in zip(rest[::2], rest[1::2], strict=False)}
            return tool, {"command": command, "path": path, **options}
    return "bash", {"command": action}
