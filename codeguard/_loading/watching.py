"""Reads something again when one of the files that it was read from has changed."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")
Stamp = tuple[int, ...]

# File systems date a change by a clock that lags this much at most.
_CLOCK_LAG_NS = 20_000_000


class Watched(Generic[T]):
    """What `read` gives, which returns a value and the files behind it. While it raises, so does this."""

    def __init__(self, read: Callable[[], tuple[T, Sequence[str | Path]]]) -> None:
        self._read = read
        self._last: tuple[T, Sequence[str | Path], list[Stamp]] | None = None
        self._lock = threading.RLock()

    def current(self) -> T:
        last = self._last
        if last is not None and list(map(_stamp, last[1])) == last[2]:
            return last[0]
        with self._lock:
            if self._last is last or self._last is None:
                self._last = self._fresh()
                return self._last[0]
        return self.current()

    def _fresh(self) -> tuple[T, Sequence[str | Path], list[Stamp]]:
        started = time.time_ns() - _CLOCK_LAG_NS
        value, files = self._read()
        stamps = list(map(_stamp, files))
        # A file may have changed between being read and being stamped. Now the stamps come first.
        if any(stamp and max(stamp[:2]) >= started for stamp in stamps):
            value, files = self._read()
        return value, files, stamps


def _stamp(path: str | Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ctime_ns, status.st_mtime_ns, status.st_ino, status.st_size
