"""The stores that processes share: SQLite on one machine, PostgreSQL across many."""

import os
import threading
import time
import weakref
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from codeguard._core import postgres
from codeguard._core.errors import StoreError
from codeguard._core.hashing import digest
from codeguard._runs.store import EXPIRED, Log, Store
from codeguard._runs.stream import CANCELLED, Event, Stream, dumps, loads

# Format 2 adds kinds of events to format 1, and changes nothing else.
FORMAT = 2
_WAIT_SECONDS = 15
_STREAMS_KEPT = 64
# A rolling stream is read afresh this often, so that its expired steps leave memory.
_REREAD_SECONDS = 6 * 3600
# A stream that has expired keeps its row, with no expiry and a new epoch that starts with this.
_EXPIRED = "expired "

_TABLES = (
    "CREATE TABLE codeguard_format (version INTEGER NOT NULL)",
    f"INSERT INTO codeguard_format VALUES ({FORMAT})",
    """CREATE TABLE codeguard_streams (
        name TEXT PRIMARY KEY, epoch TEXT NOT NULL, number BIGINT NOT NULL, expires DOUBLE PRECISION NOT NULL
    )""",
    """CREATE TABLE codeguard_events (
        stream TEXT NOT NULL REFERENCES codeguard_streams ON DELETE CASCADE, number BIGINT NOT NULL,
        expires DOUBLE PRECISION, body TEXT NOT NULL, PRIMARY KEY (stream, number)
    )""",
    "CREATE INDEX codeguard_streams_expiry ON codeguard_streams (expires)",
    "CREATE INDEX codeguard_events_expiry ON codeguard_events (expires) WHERE expires IS NOT NULL",
)
_READ = """
    SELECT s.epoch, s.number, s.expires, e.body FROM codeguard_streams s
    LEFT JOIN codeguard_events e ON e.stream = s.name AND e.number > CASE WHEN s.epoch = ? THEN ? ELSE 0 END
    WHERE s.name = ? ORDER BY e.number
"""
_ADVANCE = """
    INSERT INTO codeguard_streams AS s VALUES (?, ?, 1, ?) ON CONFLICT (name) DO UPDATE
    SET number = s.number + 1,
        expires = CASE WHEN s.expires > excluded.expires THEN s.expires ELSE excluded.expires END
    RETURNING epoch, number
"""
_EXPIRE = "UPDATE codeguard_streams SET epoch = ?, number = 0, expires = 0 WHERE expires > 0 AND expires <= ?"
_EMPTY = """
    DELETE FROM codeguard_events
    WHERE stream IN (SELECT name FROM codeguard_streams WHERE expires = 0 AND epoch = ?)
"""


class _SqlStore(Store):
    """Connects at first use, so that a store which is down gives refusals, and recovers by itself."""

    label: str
    begin: str
    placeholder: str
    connections: int
    # Gives a true value if the tables exist.
    has_tables: str

    def _start(self) -> None:
        super()._start()
        self._slots = threading.Semaphore(self.connections)
        # A connection must be neither used nor closed on the far side of a fork.
        self._idle: list[Any] = []
        weakref.finalize(self, _close, self._idle, os.getpid())

    @abstractmethod
    def _connect(self) -> Any:
        """A connection that commits each statement."""

    @abstractmethod
    def _set_up(self, connection: Any) -> None:
        """Give a new connection its settings, and `_prepare` the database."""

    def _deadline(self, connection: Any) -> AbstractContextManager[object]:
        return nullcontext()

    def _key(self, name: str) -> str:
        return name

    def keep(self, stream: Stream) -> None:
        """The latest stay in memory, so that resuming reads only what is new."""
        with self._lock:
            self._kept[stream.name] = self._kept.pop(stream.name, stream)
            if len(self._kept) > _STREAMS_KEPT:
                del self._kept[next(iter(self._kept))]

    def refresh(self, stream: Stream, now: float) -> None:
        if stream.rolling and stream.expires <= now:
            stream.reset()
        known = stream.epoch, stream.number, self._key(stream.name)
        rows = self._query(_READ, *known)
        if rows and 0 < rows[0][2] <= now:
            self.purge(now)
            rows = self._query(_READ, *known)
        epoch, number = rows[0][:2] if rows else ("", 0)
        if epoch != stream.epoch:
            stream.reset(EXPIRED if epoch.startswith(_EXPIRED) else None)
            stream.expires = now + _REREAD_SECONDS
        events = [body for *_, body in rows if body is not None]
        try:
            if stream.number + len(events) != number:
                if not stream.rolling:
                    raise ValueError("events are missing")
                stream.lost = EXPIRED
            for text in events:
                stream.apply(loads(text))
        except BaseException as error:
            stream.reset()
            if isinstance(error, LookupError | TypeError | ValueError):
                raise StoreError(f"the stored data of {stream.name:.80} is damaged: {error!r}") from error
            raise
        stream.epoch, stream.number = epoch, number

    def commit(
        self, stream: Stream, event: Event, seconds: float, shared: str | None, decided: bool, log: Log = None
    ) -> bool:
        text, expires = dumps(event), time.time() + seconds
        writes: list[tuple[str, Stream | None, float | None]] = [
            (self._key(stream.name), stream, expires if stream.rolling else None)
        ]
        if shared is not None:
            writes.append((self._key(shared), stream.shared, expires))
        epochs = []
        with self._connection() as connection:
            connection.execute(self.begin)
            for name, seen, own_expiry in writes:
                epoch, number = self._run(connection, _ADVANCE, name, os.urandom(8).hex(), expires)[0]
                if decided and seen and (number != seen.number + 1 or seen.epoch not in ("", epoch)):
                    connection.execute("ROLLBACK")
                    return False
                epochs.append(epoch)
                row = name, number, own_expiry, text
                self._run(connection, "INSERT INTO codeguard_events VALUES (?, ?, ?, ?)", *row)
            connection.execute("COMMIT")
        try:
            if log is not None:
                log()
        except StoreError:
            self.commit(stream, CANCELLED | {"uid": event["uid"]}, seconds, shared, False)
            raise
        if decided:  # Nobody wrote between.
            stream.apply(loads(text))
            stream.epoch, stream.number = epochs[0], stream.number + 1
        return True

    def purge(self, now: float) -> None:
        self._query("DELETE FROM codeguard_events WHERE expires <= ?", now)
        with self._connection() as connection:
            connection.execute(self.begin)
            self._run(connection, _EXPIRE, epoch := _EXPIRED + os.urandom(8).hex(), now)
            self._run(connection, _EMPTY, epoch)
            connection.execute("COMMIT")

    def _query(self, sql: str, *values: Any) -> list[Any]:
        """Run a statement that is safe to repeat: an idle connection may have died since its last use."""
        started, reused = time.monotonic(), bool(self._idle)
        try:
            with self._connection() as connection:
                return self._run(connection, sql, *values)
        except StoreError:
            if not reused or time.monotonic() - started >= _WAIT_SECONDS:
                raise
        with self._connection() as connection:
            return self._run(connection, sql, *values)

    def _run(self, connection: Any, sql: str, *values: Any) -> list[Any]:
        cursor = connection.execute(sql.replace("?", self.placeholder), values)
        return list(cursor.fetchall()) if cursor.description else []

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        slots, idle, started = self._slots, self._idle, time.monotonic()
        if not slots.acquire(timeout=_WAIT_SECONDS):
            raise postgres.too_late(self.label, _WAIT_SECONDS)
        connection = None
        try:
            with suppress(IndexError):
                connection = idle.pop()
            if connection is None:
                connection = self._connect()
                with self._deadline(connection):
                    self._set_up(connection)
            with self._deadline(connection):
                yield connection
            idle.append(connection)
        except BaseException as error:
            # Closing rolls back what was begun. What broke this connection has probably broken the idle ones.
            if connection is not None:
                connection.close()
            _close(idle, os.getpid())
            if isinstance(error, StoreError) or not isinstance(error, Exception):
                raise
            cause = postgres.without_passwords(error)
            if time.monotonic() - started >= _WAIT_SECONDS:
                raise StoreError(f"{postgres.too_late(self.label, _WAIT_SECONDS)}: {cause}") from error
            raise StoreError(f"{self.label} cannot be used: {cause}") from error
        finally:
            slots.release()

    def _prepare(self, connection: Any, *lock: str) -> None:
        """Create the tables once, however many processes start together, and refuse a newer format."""
        if not self._run(connection, self.has_tables)[0][0]:
            for statement in (self.begin, *lock):
                connection.execute(statement)
            if not self._run(connection, self.has_tables)[0][0]:
                for statement in _TABLES:
                    connection.execute(statement)
            connection.execute("COMMIT")
        found = self._run(connection, "SELECT max(version) FROM codeguard_format")[0][0]
        if found == 1:
            connection.execute(f"UPDATE codeguard_format SET version = {FORMAT} WHERE version = 1")
        elif found != FORMAT:
            raise StoreError(
                f"{self.label} is in format {found}, and this codeguard reads format {FORMAT}; "
                "upgrade codeguard, or name another store"
            )


def _close(idle: list[Any], pid: int) -> None:
    with suppress(IndexError):
        while pid == os.getpid():
            idle.pop().close()


class _OpenFiles:
    """A child that inherits an open SQLite connection believes that it holds locks which it does not.

    So a fork waits for each store's connection, and closes it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stores: weakref.WeakSet[SqliteStore] = weakref.WeakSet()
        self.paused: list[threading.Semaphore] = []
        # The files that were open all the same.
        self.busy: set[Path] = set()
        self.inherited: set[Path] = set()

    def before(self) -> None:
        self.lock.acquire()
        for store in list(self.stores):
            if store._slots.acquire(timeout=_WAIT_SECONDS):
                self.paused.append(store._slots)
                _close(store._idle, os.getpid())
            else:
                self.busy.add(store._path)

    def in_parent(self) -> None:
        while self.paused:
            self.paused.pop().release()
        self.busy = set()
        self.lock.release()

    def in_child(self) -> None:
        self.inherited |= self.busy
        self.lock, self.paused, self.busy = threading.Lock(), [], set()


_files = _OpenFiles()
_creating = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_files.before, after_in_parent=_files.in_parent, after_in_child=_files.in_child
    )


class SqliteStore(_SqlStore):
    begin = "BEGIN IMMEDIATE"
    placeholder = "?"
    connections = 1
    has_tables = "SELECT count(*) FROM sqlite_master WHERE name = 'codeguard_format'"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path.expanduser().absolute()
        self.label = f"the store {self._path}"
        with _files.lock:
            _files.stores.add(self)

    def _connect(self) -> Any:
        import sqlite3

        if self._path in _files.inherited:
            raise StoreError(f"{self.label} was in use when this process was forked; start a new process")
        # Arguments and results are private. An existing file is left unopened: closing any descriptor
        # of it would drop the locks that this process's other connections hold.
        with _creating, suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        return sqlite3.connect(
            self._path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )

    def _set_up(self, connection: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = FULL")
        self._prepare(connection)
        # This needs the file to itself, and does not wait. Without it, writes are only slower.
        with suppress(connection.OperationalError):
            connection.execute("PRAGMA journal_mode = WAL")


class PostgresStore(_SqlStore):
    label = "the PostgreSQL store"
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    placeholder = "%s"
    connections = 8
    has_tables = """
        SELECT count(*) FROM pg_tables WHERE tablename = 'codeguard_format' AND schemaname = current_schema()
    """

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def _deadline(self, connection: Any) -> AbstractContextManager[object]:
        return postgres.deadline(connection, _WAIT_SECONDS)

    def _key(self, name: str) -> str:
        """An index takes about 2,700 bytes, or more if they compress: such a name may be stored whole."""
        if len(name) < 2000 or self._query("SELECT 1 FROM codeguard_streams WHERE name = ?", name):
            return name
        return f"long {digest(name)}"

    def _connect(self) -> Any:
        return postgres.connect(self._url, autocommit=True, prepare_threshold=None)

    def _set_up(self, connection: Any) -> None:
        for name in ("statement_timeout", "idle_in_transaction_session_timeout"):
            connection.execute(f"SET {name} = '{_WAIT_SECONDS}s'")
        self._prepare(connection, "SELECT pg_advisory_xact_lock(hashtext('codeguard_format'))")
