"""Runs: one conversation's checks, results and approvals, kept in a store."""

import os
import re
from pathlib import Path

from codeguard._runs.run import Run
from codeguard._runs.store import MemoryStore, Store

__all__ = ["Run", "Store", "open_store"]


def open_store(spec: Store | str | os.PathLike[str] | None, pid: int | None = None) -> Store:
    """None is memory, a path is SQLite, postgresql://... is PostgreSQL. Nothing connects yet.

    `pid` is the process that asked for the store, if that may be a parent of this one.
    """
    if isinstance(spec, Store):
        return spec
    if spec is None or spec in ("memory", ":memory:", "sqlite:///:memory:"):
        return MemoryStore(pid)
    from codeguard._runs.sql import PostgresStore, SqliteStore

    text = os.fspath(spec)
    scheme = re.match(r"(\w+)(?:\+\w+)?://", text)
    if scheme and scheme[1] in ("postgres", "postgresql"):
        return PostgresStore("postgresql://" + text[scheme.end() :])
    path = text.removeprefix("sqlite:///")
    if not path or (scheme and path == text) or re.search(r"\b(?:host|dbname)=", text):
        raise ValueError("store must be None, the path of a SQLite file, sqlite:///path or postgresql://...")
    return SqliteStore(Path(path))
