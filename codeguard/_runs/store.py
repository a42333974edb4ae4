"""What a store does, and the one that keeps everything in memory."""

import os
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakSet, WeakValueDictionary

from codeguard._core.errors import CodeguardError, StoreError
from codeguard._core.waiting import waiting_thread
from codeguard._runs.stream import Event, Stream

EXPIRED = "this run's earlier steps are past their retention; start a run with a new id"
FORKED = (
    "the guard was made before a fork, and its memory does not show what other processes did; "
    'give it a store that they share, such as Guard(store="runs.db")'
)
_SECONDS_BETWEEN_PURGES = 600
# Long enough for a first check that compiles the policy.
_TURN_SECONDS = 900
_ATTEMPTS = 400

T = TypeVar("T")
Log = Callable[[], None] | None


class Store(ABC):
    """Holds streams of events by name. Every method raises StoreError when the store cannot be used."""

    # Whether other processes read what this one writes.
    durable = True

    def __init__(self) -> None:
        self._next_purge = 0.0
        self._streams: WeakValueDictionary[str, Stream] = WeakValueDictionary()
        # The streams that stay in memory while no run uses them.
        self._kept: dict[str, Stream] = {}
        self._start()
        _stores.add(self)

    def _start(self) -> None:
        """Begin in this process, which may be a fork."""
        self._lock = threading.RLock()
        for stream in list(self._streams.values()):
            stream.start(self._lost(stream.name))

    def stream(self, name: str, *, rolling: bool = False, new: bool = False) -> Stream:
        """The one object for this name. Nobody else knows the name of a `new` one, until `keep`."""
        with self._lock:
            stream = self._streams.get(name)
            if stream is None:
                stream = self._streams[name] = Stream(name, rolling)
                stream.lost = None if new else self._lost(name)
            if not new:
                self.keep(stream)
            return stream

    def keep(self, stream: Stream) -> None:
        """Someone may ask for this stream again."""
        self._kept[stream.name] = stream

    def _lost(self, name: str) -> str | None:
        """Why the past of a stream cannot be read, if that is known beforehand."""
        return None

    def acquire(self, stream: Stream) -> None:
        """Take the stream's lock, and bring it up to date. `release` must follow, unless this raises."""
        if not stream.lock.acquire(False):
            if stream.holder is not None and stream.holder in (threading.get_ident(), waiting_thread.get()):
                raise CodeguardError("a toolbox or a log function cannot use a run during its own check")
            earlier = stream.failure
            if not stream.lock.acquire(timeout=_TURN_SECONDS):
                raise StoreError(f"another check held the run beyond the deadline of {_TURN_SECONDS} seconds")
            if stream.failure is not earlier:
                stream.lock.release()
                raise StoreError(str(stream.failure))
        stream.holder = threading.get_ident()
        try:
            if (now := time.time()) >= stream.fresh_until:
                if now >= self._next_purge:
                    self.purge(now)
                    self._next_purge = now + _SECONDS_BETWEEN_PURGES
                self.refresh(stream, now)
        except BaseException as error:
            stream.failure = error if isinstance(error, StoreError) else stream.failure
            self.release(stream)
            raise

    def release(self, stream: Stream) -> None:
        if stream.shared is not None:
            self.release(stream.shared)
        stream.holder = stream.shared = None
        stream.lock.release()

    @contextmanager
    def holding(self, stream: Stream) -> Iterator[Stream]:
        self.acquire(stream)
        try:
            yield stream
        finally:
            self.release(stream)

    def atomically(self, stream: Stream, work: Callable[..., T | None], *args: Any) -> T:
        """Hold a stream for `work`, and go round again while that gives None: another process wrote first."""
        attempt = 0
        while attempt < _ATTEMPTS:
            self.acquire(stream)
            try:
                if (done := work(*args)) is not None:
                    return done
            finally:
                self.release(stream)
            time.sleep(random.uniform(0, min(0.05, 0.001 * attempt)))
            attempt += 1
        raise StoreError(f"other processes changed the run first, {_ATTEMPTS} times in a row")

    def note(self, key: str, text: str, seconds: float) -> None:
        """Keep a text under a key, where any process that shares the store finds it."""
        with self.holding(self.stream(f"note {key}")) as stream:
            if text not in stream.notes:
                self.commit(stream, {"event": "note", "text": text}, seconds, None, False)

    def notes(self, key: str) -> set[str]:
        with self.holding(self.stream(f"note {key}")) as stream:
            return set(stream.notes)

    @abstractmethod
    def refresh(self, stream: Stream, now: float) -> None:
        """Apply what others have written to a held stream, and drop what has expired."""

    @abstractmethod
    def commit(
        self, stream: Stream, event: Event, seconds: float, shared: str | None, decided: bool, log: Log = None
    ) -> bool:
        """Add an event to a held stream and to the one named `shared`, or to neither. Keep it for `seconds`.

        If it was `decided` on what `stream` and `stream.shared` hold, and another process has written to
        one since, the answer is False. So no lock spans processes, and one that dies blocks nobody.
        `log` is called for a step that stands, before the streams show it, and releases it by raising.
        """

    @abstractmethod
    def purge(self, now: float) -> None:
        """Delete the events that have expired, and remember of which streams."""


class MemoryStore(Store):
    """The streams themselves are all that there is."""

    durable = False

    def __init__(self, pid: int | None = None) -> None:
        self._pid = pid or os.getpid()
        self._expired: set[str] = set()
        super().__init__()

    def _lost(self, name: str) -> str | None:
        return FORKED if self._pid != os.getpid() else EXPIRED if name in self._expired else None

    def refresh(self, stream: Stream, now: float) -> None:
        if (events := stream.events) is None:
            if 0 < stream.expires <= now:
                stream.reset(EXPIRED)
            stream.fresh_until = min(stream.expires, self._next_purge)
        elif stream.lost == FORKED:
            raise StoreError(FORKED)
        elif events and events[0][0] + _SECONDS_BETWEEN_PURGES <= now:
            while events and events[0][0] <= now:
                events.popleft()
            stream.reset(EXPIRED)
            for expires, event in events:
                stream.apply(event)
                stream.expires = max(stream.expires, expires)

    def commit(
        self, stream: Stream, event: Event, seconds: float, shared: str | None, decided: bool, log: Log = None
    ) -> bool:
        if log is not None:
            log()
        if shared is not None and stream.shared is not None:
            self.commit(stream.shared, event, seconds, None, False)
        elif shared is not None and self._pid == os.getpid():
            with self.holding(self.stream(shared, rolling=True)) as other:
                self.commit(other, event, seconds, None, False)
        if (expires := time.time() + seconds) > stream.expires:
            stream.expires = expires
        if stream.events is not None:
            stream.events.append((expires, event))
        stream.apply(event)
        return True

    def purge(self, now: float) -> None:
        with self._lock:
            for name in [name for name, stream in list(self._kept.items()) if stream.expires <= now]:
                if self._kept.pop(name).expires:
                    self._expired.add(name)
                # One that a run still uses may yet be written to.
                if (used := self._streams.get(name)) is not None:
                    self._kept[name] = used


def _after_fork() -> None:
    for store in list(_stores):
        store._start()


_stores: WeakSet[Store] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
