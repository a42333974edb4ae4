"""Whether a recorded transaction is final, and what a replacement would change in it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from beancount.core import data

from codeguard_toolboxes.ledger._books import CheckedLedger
from codeguard_toolboxes.ledger._entries import Entry, within
from codeguard_toolboxes.ledger._journal import Recorded


def is_cleared(entry: Entry) -> bool:
    return entry.flag == "*" or any(posting.flag == "*" for posting in entry.postings)


def is_reconciled(entry: Entry) -> bool:
    return "reconciled" in entry.tags or _marked(entry.meta) or any(_marked(p.meta) for p in entry.postings)


def _marked(meta: Mapping[str, object]) -> bool:
    return str(meta.get("reconciled", False)).lower() not in ("false", "no")


def is_asserted(books: CheckedLedger, past: Recorded) -> bool:
    """Whether a later balance assertion counts it."""
    return any(
        check.date > past.entry.day and check.amount.currency == currency and within(account, check.account)
        for check in books.of_type(data.Balance)
        for account, currency in past.moves
    )


def differences(old: Entry, new: Entry, cleared: bool) -> list[str]:
    """The settled parts that differ. Neither the order of postings nor an elided amount is a change."""
    # Nearly every transaction has a "*", so a mark on a posting says more exactly what is settled.
    all_cleared = cleared and old.flag == "*" and not any(_marked(p.meta) for p in old.postings)
    if not ("reconciled" in old.tags or _marked(old.meta) or all_cleared):
        # Only some postings are settled, so the others may be filed anew, and the entry then cleared.
        held = {p.account for p in old.postings if _marked(p.meta) or (cleared and p.flag == "*")}
        old, new = (
            replace(each, postings=tuple(p for p in each.postings if p.account in held))
            for each in (old, new)
        )
        old = replace(old, flag="*") if new.flag == "*" else old
    changed = [
        name for name in ("date", "flag", "payee", "narration") if getattr(old, name) != getattr(new, name)
    ]
    changed += [name for name in ("tags", "links") if set(getattr(old, name)) != set(getattr(new, name))]
    changed += ["metadata"] if _meta(old) != _meta(new) else []
    return changed + (["postings"] if _postings(old) != _postings(new) else [])


def _meta(entry: Entry) -> set[tuple[str, str, str]]:
    metas = [("", entry.meta), *((posting.account, posting.meta) for posting in entry.postings)]
    return {(account, key, str(value)) for account, meta in metas for key, value in meta.items()}


def _postings(entry: Entry) -> Counter[object]:
    return Counter((each.account, each.units, each.cost, each.price, each.flag) for each in entry.postings)
