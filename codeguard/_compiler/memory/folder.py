"""A folder of memories, one YAML file each.

The files are the truth, so they can be read, edited and kept in version control, and processes need no
lock: each file is replaced whole. A store also keeps an index of what retrieval needs, so that opening
it parses only the files that changed. The index is a cache: any line of it may be missing or damaged.
"""

import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from codeguard._compiler.memory.example import FILE_BYTES, Example, dump_example, read_example
from codeguard._core.errors import PolicyError, StoreError
from codeguard._files.paths import write_atomically

_INDEX = ".index-1.jsonl"
_SUFFIXES = (".yaml", ".yml")
# Distance costs the product of two lengths, and a rule's opening says enough about its kind.
_COMPARED_CHARACTERS = 256

_log = logging.getLogger("codeguard")


class Entry(NamedTuple):
    """What retrieval needs of one file, with the size and time at which that was true."""

    name: str
    size: int
    modified: int
    text: str
    toolboxes: str


def comparable(policy: str) -> str:
    return " ".join(policy[: 8 * _COMPARED_CHARACTERS].casefold().split())[:_COMPARED_CHARACTERS]


class Folder:
    """`origin` says where its memories come from: "seed", a toolbox's name, or "user" for the store."""

    def __init__(self, path: Path, origin: str, *, indexed: bool = False) -> None:
        self.path = path
        self.origin = origin
        self._indexed = indexed
        self._scanned: tuple[int | None, list[Entry]] = None, []

    def entries(self) -> list[Entry]:
        """Every readable memory, by name. The same list is returned until the folder changes."""
        try:
            stamp = self.path.stat().st_mtime_ns
            if stamp != self._scanned[0]:
                self._scanned = stamp, self._scan(self._scanned[1])
        except OSError as error:
            if not isinstance(error, FileNotFoundError) and self._scanned[0] != -1:
                _log.warning("codeguard: the memories in %s cannot be read: %s", self.path, error.strerror)
            if self._scanned[0] != -1:
                self._scanned = -1, []
        return self._scanned[1]

    def read(self, name: str) -> Example | None:
        """None if the file has just been forgotten, or is damaged: a memory is advice, not a rule."""
        try:
            return read_example(self.path / name)
        except FileNotFoundError:
            return None
        except (PolicyError, OSError) as error:
            _log.warning("codeguard: skipped a memory: %s", error)
            return None

    def files(self, id: str) -> list[Path]:
        if not _is_name(id):
            return []
        return [path for suffix in _SUFFIXES if os.path.isfile(path := self.path / f"{id}{suffix}")]

    def write(self, example: Example) -> None:
        if not _is_name(example.id):
            raise StoreError(f"{example.id!r} cannot name a memory. Use letters, digits and dashes.")
        text = dump_example(example)
        if len(text.encode()) > FILE_BYTES:
            raise StoreError(f"the memory {example.id} is larger than {FILE_BYTES:,} bytes.")
        try:
            # Cases hold the owner's own values.
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self.path / f"{example.id}.yaml", text)
        except OSError as error:
            raise self._unwritable(error) from error
        self._look_again()

    def remove(self, id: str) -> bool:
        paths = self.files(id)
        try:
            for path in paths:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise self._unwritable(error) from error
        self._look_again()
        self.entries()  # Drops the rule's text from the index too.
        return bool(paths)

    def _look_again(self) -> None:
        # A folder's time is too coarse to show two changes in a row.
        self._scanned = None, self._scanned[1]

    def _unwritable(self, error: OSError) -> StoreError:
        return StoreError(
            f"cannot change the memories in {self.path}: {error.strerror}. "
            "Name another folder with CODEGUARD_DATA_DIR, --memory or Guard(memory=...)."
        )

    def _scan(self, earlier: list[Entry]) -> list[Entry]:
        indexed = self._read_index() if self._indexed else []
        known = {entry[:3]: entry for entry in (*earlier, *indexed)}
        entries = []
        with os.scandir(self.path) as files:
            for file in files:
                if not file.name.endswith(_SUFFIXES) or file.name.startswith("."):
                    continue
                try:
                    facts = file.stat()
                except FileNotFoundError:
                    continue
                stamp = file.name, facts.st_size, facts.st_mtime_ns
                if entry := known.get(stamp):
                    entries.append(entry)
                elif example := self.read(file.name):
                    needs = " ".join(sorted(example.toolboxes))
                    entries.append(Entry(*stamp, comparable(example.policy), needs))
        entries.sort()
        if self._indexed and entries != indexed:
            with suppress(OSError):
                write_atomically(self.path / _INDEX, "".join(f"{json.dumps(entry)}\n" for entry in entries))
        return entries

    def _read_index(self) -> list[Entry]:
        try:
            lines = (self.path / _INDEX).read_bytes().splitlines()
            entries = [Entry(*row) for row in json.loads(b"[%s]" % b",".join(lines))]
        except (OSError, ValueError, TypeError):
            return []
        return [entry for entry in entries if tuple(map(type, entry)) == (str, int, int, str, str)]


def _is_name(id: str) -> bool:
    return 0 < len(id) < 200 and id.isprintable() and not id.startswith(".") and not set(id) & set("/\\:")
