"""Connections to PostgreSQL that never wait for ever, for stores and snapshots."""

import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from codeguard._core.errors import StoreError


def import_psycopg() -> Any:
    try:
        import psycopg
    except ImportError as error:
        raise StoreError('PostgreSQL needs psycopg: pip install ".[postgres]"') from error
    return psycopg


def connect(url: str, **options: Any) -> Any:
    """A connection. The URL may name a driver, as SQLAlchemy's do, and its own `connect_timeout`."""
    psycopg = import_psycopg()
    try:
        given = psycopg.conninfo.conninfo_to_dict(re.sub(r"^(\w+)\+\w+", r"\1", url))
    except psycopg.Error:
        # The driver's message would quote the URL, password included.
        raise StoreError("a store's URL has the form postgresql://user:password@host/database") from None
    settings = {"connect_timeout": 5} | given
    try:
        return psycopg.connect(**options, **settings)
    except psycopg.errors.ConnectionTimeout:
        raise too_late("PostgreSQL", settings["connect_timeout"]) from None


@contextmanager
def deadline(connection: Any, seconds: float) -> Iterator[Callable[[], None]]:
    """Cut the connection if the block takes longer: a stalled server keeps no time-out of its own.

    It gives a function that starts the time afresh.
    """
    done, until = threading.Event(), time.monotonic() + seconds

    def renew() -> None:
        nonlocal until
        until = time.monotonic() + seconds

    def watch() -> None:
        while not done.wait(until - time.monotonic()):
            if time.monotonic() >= until:
                with suppress(OSError):
                    line.shutdown(socket.SHUT_RDWR)
                return

    with socket.socket(fileno=socket.dup(connection.fileno())) as line:
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield renew
        except Exception:
            if time.monotonic() >= until:
                raise too_late("PostgreSQL", seconds) from None
            raise
        finally:
            done.set()


def too_late(what: str, seconds: object) -> StoreError:
    return StoreError(f"{what} did not answer within the deadline of {seconds} seconds")


def without_passwords(error: Exception) -> str:
    return re.sub(r"(://[^:/\s]*:)\S*@", r"\1***@", " ".join(str(error).split()))
