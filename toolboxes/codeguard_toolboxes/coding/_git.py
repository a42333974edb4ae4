"""Asks git about a repository, without changing it."""

import os
import subprocess
from functools import lru_cache

_SECONDS = 10


def git(folder: str, *args: str) -> str | None:
    """What git prints; None if it fails."""
    command = [
        "git",
        "--no-optional-locks",
        "--literal-pathspecs",
        "-c",
        "core.fsmonitor=false",
        "-C",
        folder,
    ]
    env = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(
            [*command, *args], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def branch_in(folder: str) -> str | None:
    """Empty if no branch is checked out, and None if there is no repository."""
    return git(folder, "branch", "--show-current")


def settings_in(folder: str) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {}
    for entry in (git(folder, "config", "--list", "-z") or "").split("\0"):
        key, _, value = entry.partition("\n")
        settings.setdefault(key, []).append(value)
    return settings


def uncommitted(root: str, *paths: str, deleted: bool = False) -> dict[str, bool] | None:
    """Each file with changes that are not committed, and whether git tracks it. None if git cannot say."""
    status = git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", *paths)
    if status is None:
        return None
    entries = [entry for entry in status.split("\0") if entry and (deleted or "D" not in entry[:2])]
    return {os.path.join(root, entry[3:]): entry[:2] != "??" for entry in entries}


def is_changed(root: str, path: str) -> bool:
    """Whether a file of the project is new or differs from its last commit. An ignored one is neither."""
    try:
        return path.startswith(root + "/") and _is_changed(root, path, os.stat(path).st_ctime_ns)
    except (OSError, ValueError):
        return False


@lru_cache(maxsize=256)
def _is_changed(root: str, path: str, changed: int) -> bool:
    return bool(git(root, "status", "--porcelain", "--untracked-files=all", "--", path))


def committed(path: str) -> str:
    """A file's text in the last commit, if it has any."""
    return git(os.path.dirname(path), "cat-file", "blob", f"HEAD:./{os.path.basename(path)}") or ""
