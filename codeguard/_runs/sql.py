"""The stores that processes share: SQLite on one machine, PostgreSQL across many."""

import os
import threading
import time
import weakref
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from codeguard._core.errors import StoreError
from codeguard._runs.store import FORMAT, Store, Version, Write, new_epoch

_CONNECTIONS = 8
_WAIT_SECONDS = 15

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


class _SqlStore(Store):
    """Connects at first use, so that a store which is down gives refusals, and recovers by itself."""

    label: str
    begin: str
    placeholder: str
    # Gives a true value if the tables exist.
    has_tables: str

    def __init__(self) -> None:
        super().__init__()
        # By process id: a connection must not be used on both sides of a fork.
        self._pools: dict[int, tuple[threading.Semaphore, list[Any]]] = {}
        weakref.finalize(self, _close_idle, self._pools)
        _stores.add(self)

    @abstractmethod
    def _connect(self) -> Any:
        """A connection that commits each statement, on which `_prepare` has run."""

    def read(self, stream: str, known: Version) -> tuple[Version, list[str]]:
        rows = self._query(_READ, *known, stream)
        if rows and rows[0][2] <= (now := time.time()):
            self.purge(now)
            rows = self._query(_READ, *known, stream)
        if not rows:
            return Version(), []
        return Version(*rows[0][:2]), [body for *_, body in rows if body is not None]

    def append(self, writes: Sequence[Write], expires: float) -> bool:
        with self._connection() as connection:
            connection.execute(self.begin)
            for write in writes:
                version = Version(*self._run(connection, _ADVANCE, write.stream, new_epoch(), expires)[0])
                if write.expected and not version.follows(write.expected):
                    connection.execute("ROLLBACK")
                    return False
                row = (write.stream, version.number, expires if write.rolling else None, write.event)
                self._run(connection, "INSERT INTO codeguard_events VALUES (?, ?, ?, ?)", *row)
            connection.execute("COMMIT")
        return True

    def purge(self, now: float) -> None:
        self._query("DELETE FROM codeguard_streams WHERE expires <= ?", now)
        self._query("DELETE FROM codeguard_events WHERE expires <= ?", now)

    def _query(self, sql: str, *values: Any) -> list[Any]:
        """Run a statement that is safe to repeat: an idle connection may have died since its last use."""
        if self._pool()[1]:
            with suppress(StoreError), self._connection() as connection:
                return self._run(connection, sql, *values)
        with self._connection() as connection:
            return self._run(connection, sql, *values)

    def _run(self, connection: Any, sql: str, *values: Any) -> list[Any]:
        cursor = connection.execute(sql.replace("?", self.placeholder), values)
        return list(cursor.fetchall()) if cursor.description else []

    def _pool(self) -> tuple[threading.Semaphore, list[Any]]:
        pid = os.getpid()
        return self._pools.get(pid) or self._pools.setdefault(pid, (threading.Semaphore(_CONNECTIONS), []))

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        slots, idle = self._pool()
        if not slots.acquire(timeout=_WAIT_SECONDS):
            raise StoreError(f"{self.label} did not answer within {_WAIT_SECONDS} seconds")
        connection = None
        try:
            with suppress(IndexError):
                connection = idle.pop()
            connection = connection or self._connect()
            yield connection
            idle.append(connection)
        except BaseException as error:
            # Closing rolls back what was begun. What broke this connection has probably broken the idle ones.
            if connection is not None:
                connection.close()
            _close_idle(self._pools)
            if isinstance(error, StoreError) or not isinstance(error, Exception):
                raise
            raise StoreError(f"{self.label} cannot be used: {self._describe(error)}") from error
        finally:
            slots.release()

    def _describe(self, error: Exception) -> str:
        return " ".join(str(error).split())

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
        if found != FORMAT:
            raise StoreError(
                f"{self.label} is in format {found}, and this codeguard reads format {FORMAT}; "
                "upgrade codeguard, or name another store"
            )


def _close_idle(pools: dict[int, tuple[threading.Semaphore, list[Any]]]) -> None:
    with suppress(KeyError, IndexError):
        while True:
            pools[os.getpid()][1].pop().close()


def _before_fork() -> None:
    """A child that inherits an open SQLite connection believes that it holds locks which it does not."""
    for store in list(_stores):
        _close_idle(store._pools)


_stores: weakref.WeakSet[_SqlStore] = weakref.WeakSet()
_creating = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


class SqliteStore(_SqlStore):
    begin = "BEGIN IMMEDIATE"
    placeholder = "?"
    has_tables = "SELECT count(*) FROM sqlite_master WHERE name = 'codeguard_format'"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path.expanduser().absolute()
        self.label = f"the store {self._path}"

    def _connect(self) -> Any:
        import sqlite3

        # Arguments and results are private. An existing file is left unopened: closing any descriptor
        # of it would drop the locks that this process's other connections hold.
        with _creating, suppress(FileExistsError):
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(
            self._path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = FULL")
            self._prepare(connection)
            # This needs the file to itself, and does not wait. Without it, writes are only slower.
            with suppress(sqlite3.OperationalError):
                connection.execute("PRAGMA journal_mode = WAL")
        except BaseException:
            connection.close()
            raise
        return connection


class PostgresStore(_SqlStore):
    label = "the PostgreSQL store"
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    placeholder = "%s"
    has_tables = """
        SELECT count(*) FROM pg_tables WHERE tablename = 'codeguard_format' AND schemaname = current_schema()
    """

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def _connect(self) -> Any:
        try:
            import psycopg
        except ImportError:
            raise StoreError("a PostgreSQL store needs: pip install 'codeguard-policy[postgres]'") from None
        try:
            given = psycopg.conninfo.conninfo_to_dict(self._url)
        except psycopg.Error:
            # The driver's message would quote the URL, password included.
            raise StoreError(
                "the store's URL is not of the form postgresql://user:password@host/database"
            ) from None
        waits = {
            "connect_timeout": 5,
            "tcp_user_timeout": _WAIT_SECONDS * 1000,
            "keepalives_idle": _WAIT_SECONDS,
        }
        settings: dict[str, Any] = waits | given
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
        try:
            for name in ("statement_timeout", "idle_in_transaction_session_timeout"):
                connection.execute(f"SET {name} = '{_WAIT_SECONDS}s'")
            self._prepare(connection, "SELECT pg_advisory_xact_lock(hashtext('codeguard_format'))")
        except BaseException:
            connection.close()
            raise
        return connection
