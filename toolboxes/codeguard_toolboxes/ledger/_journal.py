# mypy: allow-untyped-calls
"""The ledger's transactions, booked. A journal made from an earlier one books only what can differ."""

import datetime
import os
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import filterfalse
from operator import attrgetter
from pathlib import Path
from typing import Any

from beancount.core import data, interpolate
from beancount.core.amount import Amount
from beancount.core.inventory import Inventory
from beancount.parser import booking

from codeguard_toolboxes.ledger._balancing import Completed, movements
from codeguard_toolboxes.ledger._entries import Entry
from codeguard_toolboxes.ledger._loading import booking_of, fresh
from codeguard_toolboxes.ledger._results import debits
from codeguard_toolboxes.ledger._text import PROPOSED, to_entry

Place = tuple[str, int]
# Beancount orders a day's transactions by line, and a new one goes last.
_LAST_LINE = 10**9
_day = attrgetter("raw.date")


def place_of(meta: Any) -> Place:
    return (meta.get("filename", ""), meta.get("lineno", 0)) if meta else ("", 0)


def where(meta: Any, folder: Path) -> str:
    name, line = place_of(meta)
    return f"{os.path.relpath(name, folder) if os.path.isabs(name) else name}:{line}"


@dataclass(eq=False)
class Recorded:
    """A transaction as written and as booked. One that booking drops keeps no postings."""

    raw: Any
    booked: Any
    dropped: bool
    errors: list[Any]
    accounts: frozenset[str]
    folder: Path

    @cached_property
    def entry(self) -> Entry:
        return to_entry(self.booked)

    @cached_property
    def moves(self) -> dict[tuple[str, str], Decimal]:
        return movements(self.entry)

    @cached_property
    def debits(self) -> dict[str, Decimal]:
        return debits(self.entry)

    @property
    def where(self) -> str:
        return where(self.raw.meta, self.folder)

    def completed(self, options: dict[str, Any]) -> Completed:
        if self.errors:
            faults = tuple(dict.fromkeys(f"{error.message:.300}" for error in self.errors))
            return Completed(to_entry(self.raw, amounts=False), {}, faults)
        tolerances = interpolate.infer_tolerances(self.booked.postings, options)
        parts = [part for each in self.booked.postings for part in (each.units, each.cost, each.price)]
        return Completed(self.entry, {p.currency: tolerances[p.currency] for p in parts if p is not None})

    def __str__(self) -> str:
        return f'{self.raw.date} "{self.raw.payee or self.raw.narration}" ({self.where})'


class BookedEntries:
    """`entries` are in Beancount's order. Those that are the same objects as in `old` count as unchanged."""

    def __init__(
        self, entries: list[Any], options: dict[str, Any], folder: Path, old: "BookedEntries | None"
    ) -> None:
        self.entries, self.options, self.folder = entries, options, folder
        self.directives = [each for each in entries if type(each) not in (data.Transaction, data.Price)]
        opens = [each for each in self.directives if isinstance(each, data.Open)]
        self.opens = {each.account: each for each in reversed(opens)}
        self._methods = {each.account: each for each in opens if each.booking}
        # The accounts in which the booking of some posting depends on what they hold.
        self._with_lots: set[str] = set(old._with_lots) if old else set()
        # What a change added, in the order given.
        self.proposed: list[Any] = []
        self._indexes: dict[object, dict[str, list[Recorded]]] = {}
        self._old_indexes: dict[object, dict[str, list[Recorded]]] = old._indexes if old else {}

        raws = [each for each in entries if type(each) is data.Transaction]
        self.transactions = self._book(raws, old)
        self._by_raw: dict[int, Recorded] = dict(zip(map(id, raws), self.transactions, strict=True))
        before, now = set(old.transactions if old else ()), set(self.transactions)
        self.added = now - before
        self.removed = before - now
        # The first day on which each account differs from `old`.
        self.touched: dict[str, datetime.date] = {}
        for each in (*self.added, *self.removed):
            for account in each.accounts:
                self.touched[account] = min(each.raw.date, self.touched.get(account, datetime.date.max))
        self.by_account: dict[str, list[Recorded]] = dict(old.by_account) if old else {}
        touched, start = frozenset(self.touched), min(self.touched.values(), default=datetime.date.max)
        for account in touched:
            used = self.by_account.get(account, [])
            self.by_account[account] = used[: bisect_left(used, start, key=_day)]
        for each in self.transactions[bisect_left(self.transactions, start, key=_day) :]:
            for account in touched & each.accounts:
                self.by_account[account].append(each)
        kept = [each for each in old.faulty if each not in self.removed] if old else []
        # Those with errors in booking.
        self.faulty: list[Recorded] = kept + [each for each in self.added if each.errors]

    def changed(self, added: Sequence[Any], replaced: Recorded | None) -> "BookedEntries":
        """With `added`, whose last transaction takes the place of `replaced`."""
        entries = [each for each in self.entries if each is not replaced.raw] if replaced else [*self.entries]
        proposed = list(map(fresh, added))
        for n, each in enumerate(proposed):
            each.meta.update(filename=PROPOSED, lineno=_LAST_LINE + n)
        transactions = [each for each in proposed if isinstance(each, data.Transaction)]
        if replaced and transactions:
            transactions[-1].meta["lineno"] = replaced.raw.meta["lineno"]
        for each in proposed:
            insort(entries, each, key=data.entry_sortkey)
        journal = BookedEntries(entries, self.options, self.folder, self)
        journal.proposed = proposed
        return journal

    def recorded(self, raw: Any) -> Recorded:
        return self._by_raw[id(raw)]

    def index(self, keys: Callable[..., Iterable[str | None]], *more: str) -> dict[str, list[Recorded]]:
        """The transactions under each key that `keys(written transaction, *more)` gives, oldest first."""
        if (keys, more) not in self._indexes:
            old = self._old_indexes.get((keys, more))
            groups: dict[str, list[Recorded]] = {}
            for each in self.transactions if old is None else (*self.added, *self.removed):
                for key in filter(None, keys(each.raw, *more)):
                    groups.setdefault(key, []).append(each)
            index = dict(old or {})
            for key, changed in groups.items():
                kept = [each for each in (*index.pop(key, ()), *changed) if each not in self.removed]
                if kept:
                    index[key] = sorted(kept, key=_order)
            self._indexes[keys, more] = index
        return self._indexes[keys, more]

    def renumber(self) -> None:
        """Follow the written entries to their new lines. Booked postings share the written ones' metadata."""
        for each in self.transactions:
            if each.booked.meta["lineno"] != each.raw.meta["lineno"]:
                each.booked.meta["lineno"] = each.raw.meta["lineno"]
                # An error's message may quote a line number.
                if each.errors:
                    del self._by_raw[id(each.raw)]

    def _book(self, raws: list[Any], old: "BookedEntries | None") -> list[Recorded]:
        slots: list[Any] = list(map((old._by_raw if old else {}).get, map(id, raws)))
        since, gone = datetime.date.max, []
        if old:
            kept = set(slots)
            # Lines that move in one file can change the order of a day that spans several.
            pairs = zip(filter(None, slots), filter(kept.__contains__, old.transactions), strict=True)
            if moved := {now for now, then in pairs if now is not then}:
                kept -= moved
                slots = [None if slot in moved else slot for slot in slots]
            gone = list(filterfalse(kept.__contains__, old.transactions))
            for account in {*self._methods, *old._methods} & self._with_lots:
                methods = [getattr(each._methods.get(account), "booking", None) for each in (self, old)]
                if methods[0] != methods[1]:
                    since = datetime.date.min
        new = [raw for raw, slot in zip(raws, slots, strict=True) if slot is None]
        self._with_lots.update(*map(_lot_accounts, new))
        lots = self._with_lots
        since = min([since, *(raw.date for raw in new if any(p.account in lots for p in raw.postings))])
        since = min([since, *(each.raw.date for each in gone if each.accounts & lots)])
        first = bisect_left(raws, since, key=attrgetter("date"))
        redo = [
            n
            for n, slot in enumerate(slots)
            if slot is None or (n >= first and not lots.isdisjoint(slot.accounts))
        ]
        held: dict[str, Inventory] = defaultdict(Inventory)
        for account in {account for n in redo for account in _lot_accounts(raws[n])}:
            for each in old.by_account.get(account, ()) if old else ():
                for posting in each.booked.postings if each.raw.date < since else ():
                    if posting.account == account:
                        held[account].add_position(posting)
        for n in redo:
            was, now = slots[n], self._book_one(raws[n], held)
            if was is None or was.errors or now.errors or was.booked.postings != now.booked.postings:
                slots[n] = now
        return slots

    def _book_one(self, raw: Any, held: dict[str, Inventory]) -> Recorded:
        accounts = frozenset(posting.account for posting in raw.postings)
        opens = [self._methods[account] for account in accounts if account in self._methods]
        with booking_of(raw.meta):
            entries, errors = booking.book([*opens, raw], self.options, held)
        dropped = len(entries) == len(opens)
        booked = fresh(raw._replace(postings=[])) if dropped else entries[-1]
        return Recorded(raw, booked, dropped, errors, accounts, self.folder)


def _order(each: Recorded) -> tuple[datetime.date, str, int]:
    return (each.raw.date, *place_of(each.raw.meta))


def _lot_accounts(transaction: Any) -> list[str]:
    """Where it has a cost, or leaves a currency to be inferred from what the account holds."""
    return [
        posting.account
        for posting in transaction.postings
        if posting.cost is not None
        or any(
            isinstance(p, Amount) and not isinstance(p.currency, str) for p in (posting.units, posting.price)
        )
    ]
