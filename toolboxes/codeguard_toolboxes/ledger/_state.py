# mypy: allow-untyped-calls
"""A ledger as tables, for `codeguard.snapshot`."""

from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

from beancount.core import data
from beancount.parser import printer

from codeguard_toolboxes.ledger import _loading

Schema = dict[str, Any]
_TEXT: Schema = {"type": "string"}
_TEXTS: Schema = {"type": "array", "items": _TEXT}
_AMOUNT: dict[str, Schema] = {"account": _TEXT, "currency": _TEXT, "amount": {"type": "number"}}
_POSTING = {**_AMOUNT, "cost": _TEXT, "price": _TEXT, "meta": {"type": "object"}}
_TRANSACTION: dict[str, Schema] = {
    **dict.fromkeys(("date", "flag", "payee", "narration"), _TEXT),
    **dict.fromkeys(("tags", "links"), _TEXTS),
    "meta": {"type": "object"},
    "postings": {
        "type": "array",
        "items": {"type": "object", "properties": _POSTING, "required": list(_POSTING)},
    },
}


def files(path: Path) -> dict[str, bytes]:
    """The ledger's file and those that it includes."""
    return _loading.read(path).files


def tables(path: Path) -> list[tuple[str, list[Any], dict[str, Schema], tuple[str, ...]]]:
    """Each table's name, rows, columns and key."""
    with _loading.reading(path):
        entries, errors = _loading.run(_loading.read(path))
    transactions, directives = [], []
    for entry in entries:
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
    return [
        ("transactions", transactions, _TRANSACTION, ()),
        ("balances", balances, _AMOUNT, ("account", "currency")),
        ("directives", directives, dict.fromkeys(("date", "type", "text"), _TEXT), ()),
        ("ledger_errors", [{"message": error.message} for error in errors], {"message": _TEXT}, ()),
    ]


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
