"""What an event leaves unsaid: which run it belongs to, who wrote a prompt, and how a command ended."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from codeguard._hook.hosts import Json, at
from codeguard._runs import Run
from codeguard.integrations import Enforcer

T = TypeVar("T")

# Hosts wrap what subagents, background tasks and other sessions say in tags such as <task-notification>.
_NOTICE = re.compile(r"^\s*<(?!ide_)(?:[a-z]+[-_][a-z_-]+|channel)[ >]|<task-notification>", re.MULTILINE)
# How much of a host's transcript is read, and how long the host may take to write it.
_HEAD_LINES, _TAIL_BYTES, _FLUSH_SECONDS = 100, 1 << 22, 2


def run_of(enforcer: Enforcer, event: Json, own: str, context: Json) -> Any:
    """A fork goes on in the run that it came from, so that it starts with no limit lifted."""
    if known := enforcer.recall(["run of", own]):
        return enforcer.conversation(min(known), context)
    path = _transcript(event)
    ids = _beginning(path)
    # Claude Code writes a transcript late, at times after the first call. A fork's lies beside another.
    # It is awaited only once, since a session may keep none at all.
    if not ids and event["hook_event_name"] == "PreToolUse" and not enforcer.recall(["awaited", own]):
        if path.suffix == ".jsonl" and any(other != path for other in path.parent.glob("*.jsonl")):
            ids = _awaited(lambda: _beginning(path))
        enforcer.remember(["awaited", own], "once")
    keys = [["began with", id, enforcer.name("key")] for id in ids]
    first = min((name for key in keys for name in enforcer.recall(key)), default=own)
    run = enforcer.conversation(first, context)
    # The fork's first prompt comes before its transcript is written.
    for message in enforcer.conversation(own, context).history.messages if first != own else ():
        run.message(message.role, message.text)
    for key in (*keys, ["run of", own]) if keys else ():
        enforcer.remember(key, first)
    return run


def is_from_person(event: Json, run: Run) -> bool:
    """No field says so. Notices come the same way, and so do prompts that the agent has scheduled or sent."""
    prompt = event["prompt"].strip()
    if event.get("agent_id") or _NOTICE.search(prompt):
        return False
    sent = (step.args.get(name) for step in run.history for name in ("prompt", "message"))
    return not any(isinstance(text, str) and text.strip() == prompt for text in sent)


def exit_code(event: Json) -> Any:
    """How a command of Codex ended, if known. Its line may be written after the hook has started."""
    path, id = _transcript(event), event.get("tool_use_id")
    return at(_awaited(lambda: _completed(path, id)), "exit_code") if id and path.is_file() else None


def _beginning(transcript: Path) -> list[str]:
    """Ids that forks share: Claude Code's first entry, or Codex's thread and its parent."""
    with suppress(OSError), transcript.open("rb") as file:
        for entry in _entries(islice(file, _HEAD_LINES)):
            if at(entry, "type") == "session_meta":
                return [id for name in ("forked_from_id", "id") if (id := at(entry, "payload", name))]
            if at(entry, "uuid"):
                return [entry["uuid"]]
    return []


def _completed(transcript: Path, id: Any) -> Any:
    with suppress(OSError), transcript.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        for entry in _entries(line for line in reversed(file.readlines()) if str(id).encode() in line):
            if at(entry, "payload", "type") == "item_completed" and at(entry, "payload", "item", "id") == id:
                return entry["payload"]["item"]
    return None


def _transcript(event: Json) -> Path:
    return Path(str(event.get("transcript_path") or ""))


def _awaited(read: Callable[[], T]) -> T:
    deadline = time.monotonic() + _FLUSH_SECONDS
    while not (found := read()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def _entries(lines: Iterable[bytes]) -> Iterator[Any]:
    for line in lines:
        with suppress(ValueError):  # The host may be writing this line now.
            yield json.loads(line)
