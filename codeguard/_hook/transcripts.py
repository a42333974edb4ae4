"""The two facts that an event lacks and the host's transcript holds. None is for one that is not there."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from codeguard._hook.hosts import Json, at

_HEAD_LINES = 100
_TAIL_BYTES = 1 << 22
_FLUSH_SECONDS = 2


def beginning(event: Json) -> list[str]:
    """Ids that forks share: Claude Code's first entry, or Codex's thread and its parent."""
    with suppress(OSError), open(str(event.get("transcript_path") or ""), "rb") as file:
        for entry in _entries(islice(file, _HEAD_LINES)):
            if entry.get("type") == "session_meta":
                return [id for name in ("forked_from_id", "id") if (id := at(entry, "payload", name))]
            if entry.get("uuid"):
                return [entry["uuid"]]
    return []


def await_beginning(event: Json) -> list[str]:
    """Claude Code writes a transcript late, at times after the first call. A fork's lies beside another."""
    path, deadline = Path(str(event.get("transcript_path") or "")), time.monotonic() + _FLUSH_SECONDS
    may_be_fork = path.suffix == ".jsonl" and any(other != path for other in path.parent.glob("*.jsonl"))
    while not (ids := beginning(event)) and may_be_fork and time.monotonic() < deadline:
        time.sleep(0.02)
    return ids


def exit_code(event: Json) -> Any:
    """How a command of Codex ended."""
    id = event.get("tool_use_id")
    with suppress(OSError), open(str(event.get("transcript_path") or ""), "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        for entry in _entries(line for line in reversed(file.readlines()) if str(id).encode() in line):
            if at(entry, "payload", "type") == "item_completed" and at(entry, "payload", "item", "id") == id:
                return at(entry, "payload", "item", "exit_code")
    return None


def _entries(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        with suppress(ValueError):  # The host may be writing this line now.
            if isinstance(entry := json.loads(line), dict):
                yield entry
