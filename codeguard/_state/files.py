"""Snapshots of a folder and of a Beancount ledger."""

import hashlib
import os
import stat
from pathlib import Path
from typing import Any

from codeguard._core.errors import PolicyError, StoreError
from codeguard._core.rules import Schema
from codeguard._files.text import decode
from codeguard._state.snapshots import Snapshot

_TEXT_BYTES = 1_000_000

_TEXT: Schema = {"type": "string"}
_FILE: dict[str, Schema] = {
    "path": {"type": "string", "description": "Relative to the folder, with forward slashes."},
    "type": {"enum": ["file", "folder", "link", "other"]},
    "mode": {"type": "string", "description": 'Permissions in octal, such as "644".'},
    "size": {"type": "integer"},
    "sha256": _TEXT,
    "text": {"type": ["string", "null"], "description": "A link's target. Null if binary or over 1 MB."},
}


def read_folder(root: Path) -> Snapshot:
    """One table, `files`. Links are recorded and not followed."""
    rows, folders = [], [root]
    try:
        for folder in folders:
            for path in sorted(folder.iterdir()):
                rows.append({"path": path.relative_to(root).as_posix(), **_describe(path)})
                if rows[-1]["type"] == "folder":
                    folders.append(path)
    except OSError as error:
        raise StoreError(f"{error.filename}: cannot be read for a snapshot: {error.strerror}") from error
    found = Snapshot()
    found.add("files", rows, _FILE, ["path"])
    return found


def _describe(path: Path) -> dict[str, Any]:
    status = path.lstat()
    row = {"type": "other", "mode": f"{stat.S_IMODE(status.st_mode):o}", "size": 0, "sha256": "", "text": ""}
    if stat.S_ISDIR(status.st_mode):
        return {**row, "type": "folder"}
    if stat.S_ISLNK(status.st_mode):
        return {**row, "type": "link", "text": os.readlink(path)}
    if not stat.S_ISREG(status.st_mode):
        return row
    with path.open("rb") as file:
        head = file.read(_TEXT_BYTES + 1)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    try:
        text = decode(head, path.name) if len(head) <= _TEXT_BYTES else None
    except PolicyError:
        text = None
    return {**row, "type": "file", "size": status.st_size, "sha256": digest, "text": text}


def ledger_files(path: Path) -> dict[str, bytes]:
    """A ledger as written, with the files that it includes."""
    return dict(_ask_ledger("files", path))


def read_ledger(path: Path) -> Snapshot:
    found = Snapshot()
    for table in _ask_ledger("tables", path):
        found.add(*table)
    return found


def _ask_ledger(function: str, path: Path) -> Any:
    from importlib.metadata import entry_points

    try:
        reader = entry_points(group="codeguard.snapshots")["beancount"].load()
    except (ImportError, KeyError) as error:
        raise StoreError('a ledger needs Beancount: pip install ".[ledger]"') from error
    try:
        return getattr(reader, function)(path)
    except PolicyError as error:
        raise StoreError(str(error)) from error
