"""Snapshots of a folder and of a Beancount ledger."""

import hashlib
import os
import stat
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

from codeguard._core.errors import PolicyError, StoreError
from codeguard._core.rules import Schema
from codeguard._files.text import decode
from codeguard._state.snapshots import Snapshot, record_of

_TEXT_BYTES = 1_000_000

_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": "array", "items": _TEXT}
_FILE: dict[str, Schema] = {
    "path": {"type": "string", "description": "Relative to the folder, with forward slashes."},
    "type": {"enum": ["file", "folder", "link", "other"]},
    "mode": {"type": "string", "description": 'Permissions in octal, such as "644".'},
    "size": {"type": "integer"},
    "sha256": _TEXT,
    "text": {"type": ["string", "null"], "description": "A link's target. Null if binary or over 1 MB."},
}
_AMOUNT: dict[str, Schema] = {"account": _TEXT, "currency": _TEXT, "amount": {"type": "number"}}
_POSTING = record_of({**_AMOUNT, "cost": _TEXT, "price": _TEXT, "meta": {"type": "object"}})
_TRANSACTION: dict[str, Schema] = {
    **dict.fromkeys(("date", "flag", "payee", "narration"), _TEXT),
    **dict.fromkeys(("tags", "links"), _TEXTS),
    "meta": {"type": "object"},
    "postings": {"type": "array", "items": _POSTING},
}


def read_folder(root: Path) -> Snapshot:
    """One table, `files`. Links are recorded and not followed."""
    rows, folders = [], [root]
    try:
        for folder in folders:
            for path in sorted(folder.iterdir()):
                rows.append({"path": path.relative_to(root).as_posix(), **_describe(path)})
                if rows[-1]["type"] == "folder":
                    folders.append(path)
    except OSError as error:
        raise StoreError(f"{error.filename}: cannot be read for a snapshot: {error.strerror}") from error
    found = Snapshot()
    found._add("files", rows, _FILE, ["path"])
    return found


def _describe(path: Path) -> dict[str, Any]:
    status = path.lstat()
    row = {"type": "other", "mode": f"{stat.S_IMODE(status.st_mode):o}", "size": 0, "sha256": "", "text": ""}
    if stat.S_ISDIR(status.st_mode):
        return {**row, "type": "folder"}
    if stat.S_ISLNK(status.st_mode):
        return {**row, "type": "link", "text": os.readlink(path)}
    if not stat.S_ISREG(status.st_mode):
        return row
    with path.open("rb") as file:
        head = file.read(_TEXT_BYTES + 1)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    try:
        text = decode(head, path.name) if len(head) <= _TEXT_BYTES else None
    except PolicyError:
        text = None
    return {**row, "type": "file", "size": status.st_size, "sha256": digest, "text": text}


def ledger_source(path: Path) -> Any:
    """A ledger as written, with the files that it includes."""
    try:
        from codeguard_toolboxes.ledger import _loading
    except ImportError as error:
        raise StoreError('a ledger needs Beancount: pip install "codeguard-policy[ledger]"') from error
    try:
        return _loading.read(path)
    except PolicyError as error:
        raise StoreError(str(error)) from error


def read_ledger(path: Path) -> Snapshot:
    """The tables `transactions`, `balances`, `directives` (all other entries) and `ledger_errors`."""
    source = ledger_source(path)

    from beancount.core import data
    from beancount.parser import printer

    from codeguard_toolboxes.ledger import _loading

    books = _loading.run(source.entries, source.options)
    transactions, directives = [], []
    for entry in books.entries:
        if isinstance(entry, data.Transaction):
            transactions.append(_transaction(entry))
        else:
            text = " ".join(printer.format_entry(entry).split())
            directives.append({"date": str(entry.date), "type": type(entry).__name__.lower(), "text": text})
    totals: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for transaction in transactions:
        for posting in transaction["postings"]:
            totals[posting["account"], posting["currency"]] += posting["amount"]
    balances = [dict(zip(_AMOUNT, (*key, total), strict=True)) for key, total in sorted(totals.items())]
    found = Snapshot()
    found._add("transactions", transactions, _TRANSACTION)
    found._add("balances", balances, _AMOUNT, ("account", "currency"))
    found._add("directives", directives, dict.fromkeys(("date", "type", "text"), _TEXT))
    found._add("ledger_errors", [{"message": error.message} for error in books.errors], {"message": _TEXT})
    return found


def _transaction(entry: Any) -> dict[str, Any]:
    return {
        "date": str(entry.date),
        "flag": entry.flag,
        "payee": entry.payee or "",
        "narration": entry.narration or "",
        "tags": sorted(entry.tags or ()),
        "links": sorted(entry.links or ()),
        "meta": _meta(entry.meta),
        "postings": [
            {
                "account": posting.account,
                "currency": posting.units.currency,
                "amount": posting.units.number,
                "cost": f"{posting.cost.number} {posting.cost.currency}" if posting.cost else "",
                "price": "" if posting.price is None else str(posting.price),
                "meta": _meta(posting.meta),
            }
            for posting in entry.postings
        ],
    }


def _meta(meta: dict[str, Any] | None) -> dict[str, str]:
    """Without its place in the file: an entry that another has pushed down is still the same entry."""
    return {k: str(v) for k, v in (meta or {}).items() if k not in ("filename", "lineno") and k[0] != "_"}
