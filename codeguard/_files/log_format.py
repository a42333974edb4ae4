"""The decision log's lines, and how to make whole records of them again.

A line holds what is new under "stored", as {digest: [the digest before it or null, value]}, and says under
"shared" which stored values belong to its record. A history is two chains: its steps, and its messages.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.history import interleave
from codeguard._files.records import parse_each, parse_record, read_records

FORMAT = 2
# The key that holds the format's version, and tells a log record from a trajectory.
MARK = "codeguard_log"

# No chain is longer than the table, unless a damaged file makes a loop of it.
_CHAIN = """
WITH RECURSIVE chain AS (
    SELECT 0 AS depth, parent, value FROM stored WHERE digest = ?
    UNION ALL
    SELECT depth + 1, stored.parent, stored.value FROM stored, chain
    WHERE digest = chain.parent AND depth < (SELECT max(rowid) FROM stored)
) SELECT parent, value FROM chain ORDER BY depth DESC
"""


def read_log(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """The records in a decision log's file, each with its whole history. Raises MalformedError."""
    return parse_each(path, whole_records(read_records(Path(path))), require_whole)


def require_whole(record: Any) -> dict[str, Any]:
    """The record. Raises MalformedError unless it is one of a log, and lacks nothing."""
    if not isinstance(record, dict) or MARK not in record:
        raise MalformedError("this is not a record of a decision log")
    if record[MARK] not in range(1, FORMAT + 1):
        raise MalformedError(f"log format {record[MARK]!r} is unknown; upgrade codeguard to read it")
    if "shared" in record:
        raise MalformedError(
            "the record builds on an earlier line that is missing or broken; use the whole log, in its order"
        )
    return record


def whole_records(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The same lines with what they share put back in. Any other, or a broken one, passes as it is."""
    import sqlite3

    # A database with no name is a private temporary file, so memory does not grow with the log.
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE stored (digest TEXT UNIQUE, parent TEXT, value TEXT)")
        for line, text in lines:
            if MARK in text and '"shared"' in text:
                with suppress(MalformedError, LookupError, TypeError, ValueError, AttributeError):
                    text = json.dumps(_whole(parse_record(text), db))
            yield line, text


def _whole(record: dict[str, Any], db: Any) -> dict[str, Any]:
    def chain(digest: object) -> list[Any]:
        rows = [] if digest is None else db.execute(_CHAIN, [str(digest)]).fetchall()
        if digest is not None and rows[0][0] is not None:
            raise KeyError(rows[0][0])
        return list(json.loads(f"[{','.join(value for _, value in rows)}]"))

    for digest, (parent, value) in record.pop("stored", {}).items():
        row = digest, None if parent is None else str(parent), json.dumps(value)
        db.execute("INSERT OR IGNORE INTO stored VALUES (?, ?, ?)", row)
    shared = record.pop("shared")
    if "history" in shared:
        record["history"] = interleave(*map(chain, shared.pop("history")))
    for field, parts in shared.items():
        record[field] |= {key: chain(digest)[0] for key, digest in parts.items()}
    return record
