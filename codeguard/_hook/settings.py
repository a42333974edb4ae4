"""Puts the hook into a host's settings file and takes it out again. Everything else in the file stays."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._files.paths import write_atomically
from codeguard._files.text import load_json, read_text
from codeguard._hook.hosts import Host, Json

SECONDS = 30
# Hosts block only on status 2 with a reason, which a missing or killed program does not give.
_BLOCK = " || { echo 'Stopped: codeguard is not installed, or failed. Run: codeguard doctor' >&2; exit 2; }"
# At other events, status 2 would keep the agent from ever stopping.
_WARN = " || exit 1"
_OURS = re.compile(r"codeguard hook --host [\w-]+(?: [\w./=-]+)*(?= \|\| |$)")


def read(path: Path) -> Json:
    """Raises MalformedError for a file that cannot be written back whole."""
    text = read_text(path) if path.exists() else ""
    settings = load_json(text, str(path)) if text.strip() else {}
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(events, dict):
        raise MalformedError(f'{path}: the settings, and the "hooks" in them, must be JSON objects.')
    return dict(settings)


def commands(settings: Json, event: str) -> list[str]:
    """Our commands for an event, where they run for every tool."""
    groups = [g for g in _listed(settings.get("hooks", {}).get(event)) if _hooks(g) and not g.get("matcher")]
    return [hook["command"] for group in groups for hook in _hooks(group) if _is_ours(hook)]


def has_hook(settings: Json) -> bool:
    return without_hook(settings) != settings


def with_hook(settings: Json, host: Host, path: Path) -> Json:
    """An entry that is right stays where it is, with any options that the user has added."""
    events = dict(settings.get("hooks", {}))
    for event, kind in host.events.items():
        groups = events.get(event, [])
        if not isinstance(groups, list):
            raise MalformedError(f"{path}: the hooks for {event} must be a list.")
        ending = _BLOCK if kind in ("PreToolUse", "UserPromptSubmit") else _WARN
        start = f"codeguard hook --host {host.name}"
        found = commands(settings, event)
        if not (len(found) == 1 and found[0].startswith(start) and _OURS.sub("", found[0], 1) == ending):
            events[event] = [*_without(groups), {"hooks": [host.hook(event, start + ending, SECONDS)]}]
    return settings | {"hooks": events}


def without_hook(settings: Json) -> Json:
    events = {}
    for event, groups in settings.get("hooks", {}).items():
        left = _without(groups) if isinstance(groups, list) else groups
        if left or left == groups:
            events[event] = left
    if events or not settings.get("hooks"):
        return {key: events if key == "hooks" else value for key, value in settings.items()}
    return {key: value for key, value in settings.items() if key != "hooks"}


def write(path: Path, settings: Json) -> None:
    """A file that would hold nothing is removed."""
    if settings or path.is_symlink():
        write_atomically(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
    else:
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()


def _without(groups: list[Any]) -> list[Any]:
    left = []
    for group in groups:
        others = [hook for hook in _hooks(group) if not _is_ours(hook)]
        if others == _hooks(group):
            left.append(group)
        elif others:
            left.append(group | {"hooks": others})
    return left


def _hooks(group: Any) -> list[Any]:
    return _listed(group.get("hooks")) if isinstance(group, dict) else []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_OURS.match(str(hook.get("command"))))
