# mypy: allow-untyped-calls
"""Reads a ledger's files and runs Beancount over them.

`beancount.loader.load_file` is not used: it unpickles a cache from beside the ledger, and it does not
return the entries as written, which are needed to run the books again with one more.
"""

import codecs
import copy
import glob
import os
import re
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from beancount import loader
from beancount.core import data
from beancount.ops import validation
from beancount.parser import booking, grammar, lexer, parser

from codeguard import PolicyError

_IMPORT_PATH = threading.RLock()


@dataclass(frozen=True)
class Source:
    """A ledger as written, with the bytes and the `include` patterns that it came from."""

    entries: list[Any]
    options: dict[str, Any]
    files: dict[str, bytes]
    patterns: dict[str, list[str]]

    def unchanged(self) -> bool:
        # Contents, not timestamps: an edit of the same length within one clock tick must be seen.
        try:
            same = all(Path(name).read_bytes() == content for name, content in self.files.items())
        except OSError:
            return False
        return same and all(_matches(pattern) == names for pattern, names in self.patterns.items())


class Result(NamedTuple):
    booked: list[Any]
    # After pads, balance checks and the ledger's own plugins.
    entries: list[Any]
    errors: list[Any]


def read(path: Path) -> Source:
    entries: list[Any] = []
    options: list[Any] = []
    files: dict[str, bytes] = {}
    patterns: dict[str, list[str]] = {}
    queue = [os.path.normpath(path)]
    for name in queue:
        if name in files:
            raise PolicyError(f"{name}: the ledger includes this file twice; remove one `include`")
        try:
            files[name] = Path(name).read_bytes()
        except OSError as error:
            raise PolicyError(f"{name}: cannot read the ledger ({error.strerror}); check `path`") from error
        found, errors, own = _parse(_decode(files[name], name), name)
        # A line that does not parse is dropped, and it may be the lock or the budget.
        _raise_first(error for error in errors if not isinstance(error, grammar.DeprecatedError))
        entries += found
        options.append(own)
        for include in own["include"]:
            pattern = os.path.join(glob.escape(os.path.dirname(name)), include)
            patterns[pattern] = _matches(pattern)
            if not patterns[pattern]:
                raise PolicyError(f'{name}: include "{include}" matches no file; correct or remove it')
            queue += patterns[pattern]
    merged = loader.aggregate_options_map({**options[0], "include": sorted(files)}, options[1:])
    return Source(entries, merged, files, patterns)


def run(entries: Iterable[Any], options: dict[str, Any]) -> Result:
    """Book, transform and validate, as `bean-check` does. The arguments stay as they were."""
    options = copy.copy(options)
    booked, errors = booking.book(sorted(map(fresh, entries), key=data.entry_sortkey), options)
    given = [fresh(entry) for entry in booked] if options["plugin"] else list(booked)
    with _IMPORT_PATH:
        sys.path[:0] = options["pythonpath"]
        try:
            final, errors = loader.run_transformations(given, errors, options, None)
        finally:
            for folder in options["pythonpath"]:
                sys.path.remove(folder)
    return Result(booked, final, errors + validation.validate(final, options))


def run_whole(source: Source) -> Result:
    result = run(source.entries, source.options)
    _raise_first(error for error in result.errors if isinstance(error, loader.LoadError))
    return result


def fresh(entry: Any) -> Any:
    """A copy for booking and plugins to write on."""
    if not isinstance(entry, data.Transaction):
        return entry._replace(meta=dict(entry.meta))
    postings = [posting._replace(meta=dict(posting.meta or {})) for posting in entry.postings]
    return entry._replace(meta=dict(entry.meta), postings=postings)


def _parse(text: str, name: str) -> tuple[list[Any], list[Any], dict[str, Any]]:
    # Beancount's parser takes the whole process down when it divides by zero.
    if re.search(r"/\s*0[0.]*(?![\d./])", text):
        for (kind, line, _, _), following in pairwise(lexer.lex_iter_string(text)):
            if kind == "SLASH" and following[0] == "NUMBER" and not following[3]:
                raise PolicyError(f"{name}:{line}: the ledger divides by zero; correct the amount")
    entries, errors, options = parser.parse_string(text, name)
    # A custom directive with no values is parsed with None for them, on which Beancount's padding fails.
    mended = [
        each._replace(values=each.values or []) if isinstance(each, data.Custom) else each for each in entries
    ]
    return mended, errors, options


def _matches(pattern: str) -> list[str]:
    return [os.path.normpath(name) for name in glob.glob(pattern, recursive=True)]


def _decode(content: bytes, name: str) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig") + "\n"
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PolicyError(f"{name}:{line}: the ledger is not UTF-8 text; save it as UTF-8") from error


def _raise_first(errors: Iterable[Any]) -> None:
    for error in errors:
        where = f"{error.source['filename']}:{error.source['lineno']}"
        raise PolicyError(f"{where}: the ledger cannot be read: {error.message}; run bean-check and fix it")
