"""Whether a recorded transaction is final, and what a replacement would change in it."""

from collections import Counter

from beancount.core import data

from codeguard_toolboxes.ledger._books import Books, Recorded
from codeguard_toolboxes.ledger._entries import Entry, within


def is_cleared(entry: Entry) -> bool:
    return entry.flag == "*" or any(posting.flag == "*" for posting in entry.postings)


def is_reconciled(entry: Entry) -> bool:
    metas = [entry.meta, *(posting.meta for posting in entry.postings)]
    marks = [str(meta["reconciled"]).lower() for meta in metas if "reconciled" in meta]
    return "reconciled" in entry.tags or any(mark not in ("false", "no") for mark in marks)


def is_asserted(books: Books, past: Recorded) -> bool:
    """Whether a later balance assertion counts it."""
    return any(
        check.date > past.entry.day and check.amount.currency == currency and within(account, check.account)
        for check in books.of_type(data.Balance)
        for account, currency in past.moves
    )


def differences(old: Entry, new: Entry) -> list[str]:
    """The parts that differ. Neither the order of postings nor the elision of an amount is a change."""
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
