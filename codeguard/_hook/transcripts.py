"""The two facts that an event lacks and the host's transcript holds. None is for one that is not there."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from codeguard._hook.hosts import Json, at

T = TypeVar("T")

_HEAD_LINES = 100
_TAIL_BYTES = 1 << 22
_FLUSH_SECONDS = 2


def beginning(event: Json) -> list[str]:
    """Ids that forks share: Claude Code's first entry, or Codex's thread and its parent."""
    with suppress(OSError), _path(event).open("rb") as file:
        for entry in _entries(islice(file, _HEAD_LINES)):
            if entry.get("type") == "session_meta":
                return [id for name in ("forked_from_id", "id") if (id := at(entry, "payload", name))]
            if entry.get("uuid"):
                return [entry["uuid"]]
    return []


def await_beginning(event: Json) -> list[str]:
    """Claude Code writes a transcript late, at times after the first call. A fork's lies beside another."""
    path = _path(event)
    may_be_fork = path.suffix == ".jsonl" and any(other != path for other in path.parent.glob("*.jsonl"))
    return _awaited(lambda: beginning(event)) if may_be_fork else beginning(event)


def exit_code(event: Json) -> Any:
    """How a command of Codex ended. The line that says so may be written after the hook has started."""
    known = _path(event).is_file() and event.get("tool_use_id")
    return at(_awaited(lambda: _completed(event)), "exit_code") if known else None


def _completed(event: Json) -> Any:
    id = event["tool_use_id"]
    with suppress(OSError), _path(event).open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        for entry in _entries(line for line in reversed(file.readlines()) if str(id).encode() in line):
            if at(entry, "payload", "type") == "item_completed" and at(entry, "payload", "item", "id") == id:
                return at(entry, "payload", "item")
    return None


def _path(event: Json) -> Path:
    return Path(str(event.get("transcript_path") or ""))


def _awaited(read: Callable[[], T]) -> T:
    deadline = time.monotonic() + _FLUSH_SECONDS
    while not (found := read()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def _entries(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        with suppress(ValueError):  # The host may be writing this line now.
            if isinstance(entry := json.loads(line), dict):
                yield entry
