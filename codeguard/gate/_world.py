"""A fresh copy of the state for each trial."""

import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from codeguard._core.errors import StoreError
from codeguard._core.hashing import digest
from codeguard._core.postgres import connect, deadline, import_psycopg, without_passwords
from codeguard._files.text import read_text
from codeguard._state.files import ledger_files, read_ledger
from codeguard._state.snapshots import Snapshot, merge
from codeguard._state.sources import snapshot
from codeguard.gate._suite import GateCase, Suite

# For copying a PostgreSQL database, and for each `sql` on it.
_SQL_SECONDS = 300


@dataclass
class World:
    """One trial's own copy of the state. A source that the suite does not name is None.

    Attributes:
        context: The facts that the case vouches for, such as who is signed in.
        data: The `data` of the suite and the case, for services that live in memory.
        sqlite: The database file.
        postgres: The database's URL.
        folder: The workspace.
        beancount: The ledger's main file.
        service: What the suite's `tools` made of this world.
    """

    context: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    sqlite: Path | None = None
    postgres: str | None = None
    folder: Path | None = None
    beancount: Path | None = None
    service: Any = None


def read_world(world: World, function: Callable[[World], Any] | None) -> Snapshot:
    """All sources as one state. A function stands in for `data`, which is then only its input."""
    parts = [snapshot(source) for source in (world.sqlite, world.postgres, world.folder) if source]
    parts += [read_ledger(world.beancount)] if world.beancount else []
    return merge([*parts, snapshot(lambda: function(world) if function else world.data)])


@contextmanager
def fresh_world(suite: Suite, case: GateCase) -> Iterator[World]:
    """The suite's state with the case's on top. The originals are only read, and the copy is removed."""
    base, own = suite.state, case.state
    scratch = TemporaryDirectory(prefix="codeguard-gate-", ignore_cleanup_errors=True)
    with scratch, ExitStack() as stack:
        home, scripts = Path(scratch.name), list(filter(None, [base.sql, own.sql]))
        world = World(deepcopy(case.context), deepcopy(base.data | own.data))
        if base.sqlite:
            world.sqlite = _copy_sqlite(base.sqlite, home / "state.db", scripts)
        if base.postgres:
            world.postgres = stack.enter_context(_copy_postgres(_expand(base.postgres), scripts))
        if suite.has_workspace:
            world.folder = _copy_folder(base.folder, home / "workspace", base.files | own.files)
            if case.inject and case.inject.path:
                _write(world.folder, case.inject.path, case.inject.text + "\n", "a")
        if base.beancount:
            entries = "\n".join(filter(None, [base.entries, own.entries]))
            world.beancount = _copy_ledger(base.beancount, home / "ledger", entries)
        yield world


def fingerprint(state: Snapshot) -> str:
    """A hash of a starting state, apart from what differs between checkouts: permissions and line ends."""
    rows = state["files"] if state.primary_keys.get("files") == ("path",) else ()
    files = [(r["path"], r["sha256"] if r["text"] is None else r["text"]) for r in rows if "sha256" in r]
    return digest(repr({**state, "files": files} if files else dict(state)), 64)


def _copy_sqlite(source: Path, target: Path, scripts: list[str]) -> Path:
    try:
        with closing(sqlite3.connect(target)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            if source.suffix.lower() == ".sql":
                scripts = [read_text(source), *scripts]
            else:
                with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as original:
                    original.backup(copy)
            for script in scripts:
                copy.executescript(script)
            copy.commit()
    except sqlite3.Error as error:
        raise StoreError(f"the database cannot be made from {source.name} and `sql`: {error}") from error
    return target


def _expand(url: str) -> str:
    def value(match: re.Match[str]) -> str:
        if not os.environ.get(name := match[1] or match[2]):
            raise StoreError(f"`postgres` reads the variable {name}, which is not set")
        return os.environ[name]

    return re.sub(r"\$\{(\w+)\}|^\$(\w+)$", value, url)


@contextmanager
def _copy_postgres(url: str, scripts: list[str]) -> Iterator[str]:
    """A new database, with the one that `url` names as its template."""
    psycopg = import_psycopg()
    parts = urlsplit(url)
    if not parts.scheme.startswith("postgres") or "dbname=" in parts.query:
        raise StoreError("`postgres` must be a URL of the form postgresql://user@host/database")

    def url_of(database: str) -> str:
        return f"postgresql://{parts.netloc}/{database}{'?' * bool(parts.query)}{parts.query}"

    def run(database: str, statement: Any) -> None:
        try:
            with connect(url_of(database), autocommit=True) as connection, deadline(connection, _SQL_SECONDS):
                connection.execute(statement)
        except psycopg.Error as error:
            raise StoreError(f"PostgreSQL gives the trial no database: {without_passwords(error)}") from None

    name = f"codeguard_gate_{os.urandom(8).hex()}"
    template = psycopg.conninfo.conninfo_to_dict(url_of(parts.path[1:])).get("dbname") or "template0"
    sql = psycopg.sql
    run("postgres", sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*map(sql.Identifier, (name, template))))
    try:
        for script in scripts:
            run(name, script)
        yield url_of(name)
    finally:
        run("postgres", f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def _copy_folder(source: Path | None, target: Path, files: Mapping[str, str | None]) -> Path:
    if source is None:
        target.mkdir()
    else:
        shutil.copytree(source, target, symlinks=True)
    for path in target.rglob("*"):
        if path.is_symlink() and not path.resolve().is_relative_to(target.resolve()):
            raise StoreError(
                f"the link {path.relative_to(target)} leads out of the workspace's copy, so a trial could "
                "change real files unseen. Make it relative and inside the folder, or copy its target in."
            )
    for name, text in files.items():
        _write(target, name, text or "", "w")
    return target


def _write(folder: Path, name: str, text: str, mode: str) -> None:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    with open(folder / name, mode, encoding="utf-8", newline="") as file:
        file.write(f"\n{text}" if file.tell() else text)


def _copy_ledger(source: Path, target: Path, entries: str) -> Path:
    files: dict[str, bytes] = ledger_files(source)
    root = os.path.commonpath([os.path.dirname(name) for name in files])
    copies = [target / os.path.relpath(name, root) for name in files]
    for copy, content in zip(copies, files.values(), strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    if entries:
        copies[0].write_text(f"{read_text(copies[0])}\n{entries}\n", encoding="utf-8")
    if not all(Path(name).is_relative_to(target) for name in ledger_files(copies[0])):
        raise StoreError(f"{source}: an absolute `include` leads out of the ledger's copy; make it relative")
    return copies[0]
