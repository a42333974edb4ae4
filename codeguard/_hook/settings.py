"""Puts the hook into a host's settings file and takes it out again. Everything else in the file stays."""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._files.paths import write_atomically
from codeguard._files.text import load_json, read_text
from codeguard._hook.hosts import BLOCKING, Host, Json

_SECONDS = 30
_EXCLUDE = ".git/info/exclude"
# Hosts block only on status 2 with a reason, which a missing or killed program does not give.
_BLOCK = " || { echo 'Stopped: codeguard is not installed, or failed. Run: codeguard doctor' >&2; exit 2; }"
# At other events, status 2 would keep the agent from ever stopping.
_WARN = " || exit 1"
# Where the agent has started beside one of these, the committed settings apply.
_IN_SUBFOLDER = "".join(f'[ -e "$CLAUDE_PROJECT_DIR/{name}" ] || ' for name in (".git", ".codeguard"))
# A command that begins in any other way is the user's own.
_OURS = re.compile(
    rf"^(?:{re.escape(_IN_SUBFOLDER)}|limited\(\) \{{.*\}}; limited )?"
    r"codeguard hook --host [\w-]+((?: [\w./=-]+)*)(?= \|\| |$)"
)


def read(path: Path) -> Json:
    """Raises MalformedError for a file that cannot be written back whole."""
    text = read_text(path) if path.exists() else ""
    settings = load_json(text, str(path)) if text.strip() else {}
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(events, dict):
        raise MalformedError(f'{path}: the settings, and the "hooks" in them, must be JSON objects.')
    return dict(settings)


def entries(settings: Json, event: str) -> list[Json]:
    """Our hooks for an event, where they run for every tool."""
    groups = [g for g in _listed(settings.get("hooks", {}).get(event)) if _hooks(g) and not g.get("matcher")]
    return [hook for group in groups for hook in _hooks(group) if _is_ours(hook)]


def files_of(host: Host, root: Path) -> list[Path]:
    """The committed file, and the personal one, which counts only at the top of a repository."""
    personal = [root / host.personal_settings] if host.personal_settings and (root / ".git").is_dir() else []
    return [root / host.settings, *personal]


def changes(host: Host, root: Path) -> dict[Path, Json]:
    """The files that lack the hook as it should be, each with what it should hold."""
    written = {file: read(file) for file in files_of(host, root)}
    shared = root / host.settings
    wanted = {
        file: _with_hook(each, host, file, written[shared], _IN_SUBFOLDER * (file != shared))
        for file, each in written.items()
    }
    return {file: each for file, each in wanted.items() if each != written[file]}


def keep_out_of_git(host: Host, root: Path) -> None:
    """The host does this only for a personal file that it has made itself."""
    for file in files_of(host, root)[1:]:
        name = file.relative_to(root).as_posix()
        with suppress(OSError):  # There is no git.
            if subprocess.run(["git", "check-ignore", "-q", "--no-index", name], cwd=root).returncode == 1:
                write_atomically(root / _EXCLUDE, _excluded(root) + _exclusion(host))


def drop_exclusion(host: Host, root: Path) -> None:
    """It stays while the personal file does, which git would else offer to commit."""
    for file in files_of(host, root)[1:]:
        if not file.exists() and _exclusion(host) in (text := _excluded(root)):
            write_atomically(root / _EXCLUDE, b"\n".join(filter(None, text.split(_exclusion(host)))))


def _excluded(root: Path) -> bytes:
    return (root / _EXCLUDE).read_bytes() if (root / _EXCLUDE).exists() else b""


def _exclusion(host: Host) -> bytes:
    return f"\n# Added by codeguard install\n/{host.personal_settings}\n".encode()


def has_hook(settings: Json) -> bool:
    return without_hook(settings) != settings


def _with_hook(settings: Json, host: Host, path: Path, shared: Json, start: str) -> Json:
    """An entry that is right stays where it is. Options that the user has added to the command are kept."""
    events = dict(settings.get("hooks", {}))
    for event, kind in host.events.items():
        if not isinstance(groups := events.get(event, []), list):
            raise MalformedError(f"{path}: the hooks for {event} must be a list.")
        options = next((_OURS.findall(hook["command"])[0] for hook in entries(shared, event)), "")
        seconds = max([_SECONDS, *map(int, re.findall(r"--timeout[ =](\d+)", options))])
        ending = _BLOCK if kind in BLOCKING else _WARN
        hook = host.hook(event, f"{start}codeguard hook --host {host.name}{options}{ending}", seconds)
        found = entries(settings, event)
        if len(found) != 1 or found[0] | hook != found[0] or found[0].get("async"):
            events[event] = [*_without(groups), {"hooks": [hook]}]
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
    """A file that would hold nothing is removed. Any other keeps its indentation."""
    if settings or path.is_symlink():
        indent = re.search(r'\n([ \t]+)"', read_text(path) if path.exists() else "")
        text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
        write_atomically(path, text + "\n")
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
