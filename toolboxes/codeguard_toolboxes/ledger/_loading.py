# mypy: allow-untyped-calls
"""Reads a ledger's files and runs Beancount over them.

`beancount.loader.load_file` is not used: it unpickles a cache from beside the ledger, and it does not
return the entries as written, which are needed to run the books again with one more.
"""

import codecs
import copy
import glob
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from beancount import loader
from beancount.core import data
from beancount.ops import validation
from beancount.parser import booking

from codeguard import PolicyError
from codeguard_toolboxes.ledger._parsing import Parsed, Unreadable, parse_again

_IMPORT_PATH = threading.RLock()


@dataclass(frozen=True)
class Source:
    """A ledger as written, with the bytes and the `include` patterns that it came from."""

    # In Beancount's order.
    entries: list[Any]
    options: dict[str, Any]
    files: dict[str, bytes]
    parsed: dict[str, Parsed]
    patterns: dict[str, list[str]]

    def unchanged(self) -> bool:
        # Contents, not timestamps: an edit of the same length within one clock tick must be seen.
        try:
            same = all(Path(name).read_bytes() == content for name, content in self.files.items())
        except OSError:
            return False
        return same and all(_matches(pattern) == names for pattern, names in self.patterns.items())


def read(path: Path, old: Source | None = None) -> Source:
    """Takes over the entries of `old` that are still there, so `old` must not be used again."""
    files: dict[str, bytes] = {}
    parsed: dict[str, Parsed] = {}
    patterns: dict[str, list[str]] = {}
    queue = [os.path.normpath(path)]
    for name in queue:
        if name in files:
            raise PolicyError(f"{name}: the ledger includes this file twice; remove one `include`")
        try:
            files[name] = Path(name).read_bytes()
        except OSError as error:
            raise PolicyError(f"{name}: cannot read the ledger ({error.strerror}); check `path`") from error
        if old and old.files.get(name) == files[name]:
            parsed[name] = old.parsed[name]._replace(moved=False)
        else:
            parsed[name] = _parse(files[name], name, old.parsed.get(name) if old else None)
        for include in parsed[name].options["include"]:
            pattern = os.path.join(glob.escape(os.path.dirname(name)), include)
            patterns[pattern] = _matches(pattern)
            if not patterns[pattern]:
                raise PolicyError(f'{name}: include "{include}" matches no file; correct or remove it')
            queue += patterns[pattern]
    first, *others = (each.options for each in parsed.values())
    first = {**first, "include": sorted(files), "dcontext": copy.deepcopy(first["dcontext"])}
    entries = sorted((entry for each in parsed.values() for entry in each.entries), key=data.entry_sortkey)
    return Source(entries, loader.aggregate_options_map(first, others), files, parsed, patterns)


def run(source: Source) -> tuple[list[Any], list[Any]]:
    """The entries and errors that `bean-check` arrives at."""
    booked, errors = booking.book(list(map(fresh, source.entries)), source.options)
    entries, later = transform(booked, source.options)
    return entries, errors + later + validation.validate(entries, source.options)


def transform(entries: list[Any], options: dict[str, Any], *only: str) -> tuple[list[Any], list[Any]]:
    """Run the ledger's plugins, with padding and balance checks, or else `only` these modules."""
    options = copy.copy(options)
    if only:
        options.update(plugin_processing_mode="raw", plugin=[(name, None) for name in only])
    with _IMPORT_PATH:
        sys.path[:0] = options["pythonpath"]
        try:
            return loader.run_transformations(entries, [], options, None)
        finally:
            for folder in options["pythonpath"]:
                sys.path.remove(folder)


class Unbookable(Exception):
    """Beancount raised on an entry, where it would usually report an error."""

    def __init__(self, meta: Any, cause: Exception) -> None:
        divides = isinstance(cause, ArithmeticError)
        super().__init__("an amount, cost or price divides by zero" if divides else "an amount is incomplete")
        self.meta = meta


@contextmanager
def booking_of(meta: Any) -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, AssertionError, TypeError, AttributeError) as error:
        raise Unbookable(meta, error) from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever Beancount cannot book here is a fault of the ledger."""
    try:
        with booking_of(None):
            yield
    except Unbookable as error:
        where = f"{error.meta['filename']}:{error.meta['lineno']}" if error.meta else path
        raise PolicyError(f"{where}: the ledger cannot be booked: {error}; correct it") from error


def require_plugins(errors: Iterable[Any]) -> None:
    for error in errors:
        if isinstance(error, loader.LoadError):
            raise PolicyError(f"the ledger cannot be read: {error.message}; run bean-check and fix it")


def fresh(entry: Any) -> Any:
    """A copy for booking and plugins to write on."""
    if not isinstance(entry, data.Transaction):
        return entry._replace(meta=dict(entry.meta))
    postings = [posting._replace(meta=dict(posting.meta or {})) for posting in entry.postings]
    return entry._replace(meta=dict(entry.meta), postings=postings)


def _parse(content: bytes, name: str, old: Parsed | None) -> Parsed:
    # Beancount would take all that follows a comment for part of it.
    if b"\r" in content and b"\n" not in content:
        raise PolicyError(f"{name}: the ledger's lines end in CR alone; save it with LF or CRLF")
    try:
        return parse_again(_decode(content, name), name, old)
    except Unreadable as error:
        raise PolicyError(f"{name}:{error.line}: the ledger cannot be read: {error}; correct it") from error


def _matches(pattern: str) -> list[str]:
    return [os.path.normpath(name) for name in glob.glob(pattern, recursive=True)]


def _decode(content: bytes, name: str) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig") + "\n"
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PolicyError(f"{name}:{line}: the ledger is not UTF-8 text; save it as UTF-8") from error
