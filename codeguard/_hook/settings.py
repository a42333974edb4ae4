"""Puts the hook into a host's settings file and takes it out again. Everything else in the file stays."""

import json
import re
import subprocess
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._files.paths import write_atomically
from codeguard._files.text import load_json, read_text
from codeguard._hook.hosts import BLOCKING, Host, Json, at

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
    groups = [g for g in _listed(at(settings, "hooks", event)) if not at(g, "matcher")]
    return [hook for group in groups for hook in _hooks(group) if _is_ours(hook)]


def has_hook(settings: Json) -> bool:
    return any(_without(groups) != groups for groups in settings.get("hooks", {}).values())


def files_of(host: Host, root: Path) -> list[Path]:
    """The committed file, and the personal one, which counts only at the top of a repository."""
    personal = [root / host.personal_settings] if host.personal_settings and (root / ".git").is_dir() else []
    return [root / host.settings, *personal]


def changes(host: Host, root: Path) -> dict[Path, Json]:
    """The files that lack the hook as it should be, each with what it should hold.

    An entry that is right stays where it is. Options that the user has added to the command are kept.
    """
    shared, changed = root / host.settings, dict[Path, Json]()
    written = {file: read(file) for file in files_of(host, root)}
    for (file, settings), (event, kind) in product(written.items(), host.events.items()):
        if not isinstance(groups := settings.get("hooks", {}).get(event, []), list):
            raise MalformedError(f"{file}: the hooks for {event} must be a list.")
        options = next((_OURS.findall(hook["command"])[0] for hook in entries(written[shared], event)), "")
        seconds = max([_SECONDS, *map(int, re.findall(r"--timeout[ =](\d+)", options))])
        start, end = "" if file == shared else _IN_SUBFOLDER, _BLOCK if kind in BLOCKING else _WARN
        hook = host.hook(event, f"{start}codeguard hook --host {host.name}{options}{end}", seconds)
        found = entries(settings, event)
        if len(found) != 1 or found[0] | hook != found[0] or found[0].get("async"):
            wanted = changed.setdefault(file, settings | {"hooks": dict(settings.get("hooks", {}))})
            wanted["hooks"][event] = [*_without(groups), {"hooks": [hook]}]
    return changed


def install(host: Host, root: Path) -> None:
    for file, settings in changes(host, root).items():
        _write(file, settings)
    if files_of(host, root)[1:]:
        # The host keeps a personal file out of git only if it has made that itself.
        ignores = ["git", "check-ignore", "-q", "--no-index", str(host.personal_settings)]
        with suppress(OSError):  # There is no git.
            if subprocess.run(ignores, cwd=root).returncode == 1:
                write_atomically(root / _EXCLUDE, _excluded(root) + _exclusion(host))


def uninstall(host: Host, root: Path) -> list[Path]:
    """Gives the files that had the hook."""
    written = {file: read(file) for file in files_of(host, root)}
    hooked = [file for file, settings in written.items() if has_hook(settings)]
    for file in hooked:
        settings, hooks = written[file], written[file]["hooks"].items()
        settings["hooks"] = {event: left for event, was in hooks if (left := _without(was)) or left == was}
        _write(file, {key: value for key, value in settings.items() if value or key != "hooks"})
    # The exclusion stays while the personal file does, which git would else offer to commit.
    for personal in list(written)[1:] if hooked else ():
        if not personal.exists() and _exclusion(host) in (text := _excluded(root)):
            write_atomically(root / _EXCLUDE, b"\n".join(filter(None, text.split(_exclusion(host)))))
    return hooked


def _excluded(root: Path) -> bytes:
    return (root / _EXCLUDE).read_bytes() if (root / _EXCLUDE).exists() else b""


def _exclusion(host: Host) -> bytes:
    return f"\n# Added by codeguard install\n/{host.personal_settings}\n".encode()


def _write(path: Path, settings: Json) -> None:
    """A file that would hold nothing is removed. Any other keeps its indentation."""
    if settings or path.is_symlink():
        indent = re.search(r'\n([ \t]+)"', read_text(path) if path.exists() else "")
        text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
        write_atomically(path, text + "\n")
    else:
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()


def _without(groups: Any) -> Any:
    """An event's groups of hooks without ours, and without those that held only ours."""
    left = []
    for group in _listed(groups):
        others = [hook for hook in _hooks(group) if not _is_ours(hook)]
        if others == _hooks(group):
            left.append(group)
        elif others:
            left.append(group | {"hooks": others})
    return left if isinstance(groups, list) else groups


def _hooks(group: Any) -> list[Any]:
    return _listed(at(group, "hooks"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_ours(hook: Any) -> bool:
    return bool(_OURS.match(str(at(hook, "command"))))
