"""Writes log records as lines, leaving out what the file already holds."""

import json
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from codeguard._runtime.log_parts import Stored, dumps

# Past this many, the digests are forgotten, and what is still in use is stored again.
_REMEMBERED = 200_000
# How far back a new process looks for the last records of its run.
_TAIL_BYTES = 4_000_000
_TAIL_RECORDS = 3


class Lines:
    """A file, by its path or open. The caller writes one record at a time."""

    def __init__(self, to: Path | TextIO) -> None:
        self._to = to
        self._held: set[str] = set()
        # Where the last line began, and how. If that is still there, so is all that came before it.
        self._last: tuple[int, bytes] | None = None
        self._position = 0

    def write(self, record: dict[str, Any], chains: Sequence[Sequence[Stored]]) -> None:
        if len(self._held) > _REMEMBERED:
            self._held.clear()
        if isinstance(self._to, Path):
            self._append(self._to, record, chains)
            return
        if self._place(self._to) < self._position:
            self._held.clear()
        line, new = self._line(record, chains)
        self._to.write(line)
        self._to.flush()
        self._held.update(new)
        self._position = self._place(self._to)

    @staticmethod
    def _place(stream: TextIO) -> int:
        """How much a stream holds, which falls when it is emptied. A pipe cannot say."""
        with suppress(OSError, AttributeError):
            return os.fstat(stream.fileno()).st_size
        with suppress(OSError, AttributeError):
            return stream.tell()
        return 0

    def _line(self, record: dict[str, Any], chains: Sequence[Sequence[Stored]]) -> tuple[str, dict[str, str]]:
        new: dict[str, str] = {}
        for chain in chains:
            start = len(chain)
            while start and chain[start - 1].digest not in self._held:
                start -= 1
            new |= {
                each.digest: f'"{each.digest}":[{dumps(each.parent)},{each.text}]' for each in chain[start:]
            }
        more = f',"stored":{{{",".join(new.values())}}}' if new else ""
        return f"{dumps(record)[:-1]}{more}}}\n", new

    def _append(self, path: Path, record: dict[str, Any], chains: Sequence[Sequence[Stored]]) -> None:
        """One write to a file opened for it, so that processes can share a log and the log can be rotated."""
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
        try:
            status = os.fstat(descriptor)
            size, regular = status.st_size, stat.S_ISREG(status.st_mode)
            if regular and not (self._last and _read(descriptor, self._last[0], 64) == self._last[1]):
                self._held = _held_at_end(descriptor, size, record["run"]) if chains else set()
            text, new = self._line(record, chains)
            # A full disk may have cut the last record short. It must not take this one with it.
            cut = regular and size and _read(descriptor, size - 1, 1) != b"\n"
            line = ("\n" + text if cut else text).encode()
            if os.write(descriptor, line) != len(line):
                raise OSError(f"only part of the record fitted into {path}")
            self._held.update(new)
            if regular:
                self._last = os.lseek(descriptor, 0, os.SEEK_CUR) - len(line), line[:64]
        finally:
            os.close(descriptor)


def _read(descriptor: int, start: int, length: int) -> bytes:
    os.lseek(descriptor, start, os.SEEK_SET)
    return os.read(descriptor, length)


def _held_at_end(descriptor: int, size: int, run: str | None) -> set[str]:
    """What the run's last records stored or shared. A hook is a new process for every record."""
    tail, sign = _read(descriptor, max(0, size - _TAIL_BYTES), _TAIL_BYTES), f'"run":{dumps(run)},'.encode()
    held: set[str] = set()
    end = len(tail)
    for _ in range(_TAIL_RECORDS):
        if (at := tail.rfind(sign, 0, end)) < 0:
            break
        end = tail.rfind(b"\n", 0, at) + 1
        with suppress(ValueError, LookupError, TypeError):
            record = json.loads(tail[end : tail.index(b"\n", at)])
            shared = record["shared"]
            held.update(shared.pop("history", ()), *(parts.values() for parts in shared.values()))
            for digest, (parent, _) in record.get("stored", {}).items():
                held.update((digest, parent))
    return held
