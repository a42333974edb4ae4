"""What a store does, and the one that keeps everything in memory.

A store holds streams: lists of events that only grow. It knows nothing of their meaning. A writer names
the version that it decided on, and loses if someone else has written since. So no lock is held while
rules run, and a process that dies blocks nobody.
"""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

FORMAT = 1
_SECONDS_BETWEEN_PURGES = 600


class Version(NamedTuple):
    """How far a stream has got. A stream that expired and began again has a new `epoch`."""

    epoch: str = ""
    number: int = 0

    def follows(self, earlier: "Version") -> bool:
        return self.number == earlier.number + 1 and earlier.epoch in ("", self.epoch)


class Write(NamedTuple):
    stream: str
    event: str
    # None writes whatever the stream holds.
    expected: Version | None = None
    # A stream expires whole, unless it is rolling: then each event does, on its own.
    rolling: bool = False


class Store(ABC):
    """Every method raises StoreError when the store cannot be used."""

    def __init__(self) -> None:
        self._next_purge = 0.0

    @abstractmethod
    def read(self, stream: str, known: Version) -> tuple[Version, list[str]]:
        """The stream's version and its events after `known`; all of them if the epoch is another."""

    @abstractmethod
    def append(self, writes: Sequence[Write], expires: float) -> bool:
        """Write all, durably, or none. False means that some stream was not at its expected version."""

    @abstractmethod
    def purge(self, now: float) -> None:
        """Delete what has expired."""

    def forget(self, stream: str) -> None:  # noqa: B027
        """Nobody can ask for this stream again. A store on disk keeps it for the record."""

    def purge_if_due(self) -> None:
        if (now := time.time()) >= self._next_purge:
            self.purge(now)
            self._next_purge = now + _SECONDS_BETWEEN_PURGES


def new_epoch() -> str:
    return os.urandom(8).hex()


@dataclass
class _Stream:
    epoch: str = field(default_factory=new_epoch)
    number: int = 0
    expires: float = 0.0
    # The latest events, each with its own expiry if the stream is rolling.
    events: list[tuple[str, float | None]] = field(default_factory=list)


class MemoryStore(Store):
    def __init__(self) -> None:
        super().__init__()
        self._streams: dict[str, _Stream] = {}
        self._lock = threading.Lock()

    def read(self, stream: str, known: Version) -> tuple[Version, list[str]]:
        with self._lock:
            found = self._streams.get(stream)
            if found is None or found.expires <= time.time():
                self._streams.pop(stream, None)
                return Version(), []
            new = found.number - known.number if known.epoch == found.epoch else found.number
            return Version(found.epoch, found.number), [
                text for text, _ in found.events[-new:]
            ] if new else []

    def append(self, writes: Sequence[Write], expires: float) -> bool:
        with self._lock:
            streams = [self._streams.get(write.stream) or _Stream() for write in writes]
            for write, found in zip(writes, streams, strict=True):
                if write.expected and not Version(found.epoch, found.number + 1).follows(write.expected):
                    return False
            for write, found in zip(writes, streams, strict=True):
                found.number += 1
                found.expires = max(found.expires, expires)
                found.events.append((write.event, expires if write.rolling else None))
                self._streams[write.stream] = found
            return True

    def purge(self, now: float) -> None:
        with self._lock:
            for name, found in self._streams.copy().items():
                if found.expires <= now:
                    self._streams.pop(name, None)
                else:
                    kept = (i for i, (_, until) in enumerate(found.events) if until is None or until > now)
                    del found.events[: next(kept, len(found.events))]

    def forget(self, stream: str) -> None:
        # The garbage collector calls this, perhaps on a thread that holds the lock.
        self._streams.pop(stream, None)
