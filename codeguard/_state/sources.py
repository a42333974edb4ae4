"""Picks the reader for a source of state."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from codeguard._core.errors import MalformedError, StoreError
from codeguard._core.values import a_type
from codeguard._files.text import did_you_mean
from codeguard._state.snapshots import Snapshot, merge, plain


def snapshot(source: Any, *, tables: Iterable[str] | None = None) -> Snapshot:
    """Copy a system's state, for `run.verify_state`. Its `.schema` suits `Policy(state_schema=...)`.

    Args:
        source: A mapping or a function that returns one; an open SQLite or psycopg connection, read inside
            its transaction; a PostgreSQL URL; or the path of a SQLite file, a folder or a Beancount file.
        tables: Read only these. Changes to any other then go unseen.

    Raises:
        StoreError: The source cannot be read.
    """
    wanted = None if tables is None else [tables] if isinstance(tables, str) else list(tables)
    found = _read(source, wanted)
    if wanted is None:
        return found
    for name in wanted:
        if name not in found:
            raise StoreError(f"the state has no table {name!r}. {did_you_mean(name, found)}")
    return merge([found], wanted)


def _read(source: Any, tables: list[str] | None) -> Snapshot:
    if isinstance(source, Snapshot):
        return source
    drivers = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "sqlite3" in drivers:
        from codeguard._state.databases import read_sqlite

        return read_sqlite(source, tables)
    if "psycopg" in drivers or (isinstance(source, str) and re.match(r"postgres(ql)?(\+\w+)?://", source)):
        from codeguard._state.postgres import read_postgres

        return read_postgres(source, tables)
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(os.fspath(source).removeprefix("sqlite:///")), tables)
    data = source() if callable(source) else source
    if isinstance(data, Snapshot):
        return data
    if not isinstance(copied := plain(data, "state"), dict):
        raise MalformedError(f'a state is a mapping such as {{"orders": [...]}}, not {a_type(data)}')
    return Snapshot(copied)


def _read_path(path: Path, tables: list[str] | None) -> Snapshot:
    from codeguard._state.databases import read_sqlite
    from codeguard._state.files import read_folder, read_ledger

    if not path.exists():
        # A URL of some other kind may hold a password.
        shown = re.sub(r"[^/]*@", "", str(path)) if ":/" in str(path) else path
        raise StoreError(f"{shown}: there is no such file or folder to take a snapshot of")
    if path.is_dir():
        return read_folder(path)
    is_ledger = path.suffix.lower() in (".beancount", ".bean")
    return read_ledger(path) if is_ledger else read_sqlite(path, tables)
