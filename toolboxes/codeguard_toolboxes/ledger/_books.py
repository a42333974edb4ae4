# mypy: allow-untyped-calls
"""One state of the books: what they hold, and what they would be after a change."""

import datetime
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from beancount.core import compare, data, prices
from rapidfuzz.distance import OSA

from codeguard import PolicyError, Refuse
from codeguard_toolboxes.ledger import _loading
from codeguard_toolboxes.ledger._balancing import total
from codeguard_toolboxes.ledger._checking import Checked, check
from codeguard_toolboxes.ledger._entries import Directive, Entry, Money, id_of, within
from codeguard_toolboxes.ledger._journal import BookedEntries, Recorded, where
from codeguard_toolboxes.ledger._names import Payees
from codeguard_toolboxes.ledger._text import to_directive

# These differ between two readings of the same settings.
_INCIDENTAL = ("include", "dcontext")


def load(
    path: Path, old: "tuple[_loading.Source, CheckedLedger] | None"
) -> "tuple[_loading.Source, CheckedLedger]":
    """Read the ledger, redoing only what has changed since `old`, which must not be used again."""
    source = _loading.read(path, old[0] if old else None)
    same = old and all(old[0].options.get(k) == v for k, v in source.options.items() if k not in _INCIDENTAL)
    before = old[1] if old and same else None
    with _loading.reading(path):
        if before and any(each.moved for each in source.parsed.values()):
            before.journal.renumber()
        journal = BookedEntries(
            source.entries, source.options, path.parent, before.journal if before else None
        )
        books = CheckedLedger(journal, before)
        _loading.require_plugins(books.checked.errors)
    return source, books


class CheckedLedger:
    """The booked entries, with what Beancount's plugins and validation make of them."""

    def __init__(self, journal: BookedEntries, before: "CheckedLedger | None") -> None:
        self.journal = journal
        self.options = journal.options
        self._before = before.checked if before else None
        operating = self.options["operating_currency"]
        self.currency: str = operating[0] if len(operating) == 1 else ""

    @cached_property
    def checked(self) -> Checked:
        try:
            with _loading.booking_of(None):
                checked = check(self.journal, self._before)
        except _loading.Unbookable as error:
            if self.journal.proposed:
                raise _unbookable(error) from error
            raise
        self._before = None
        return checked

    def changed(self, added: Sequence[Any], replaced: Recorded | None) -> "CheckedLedger":
        try:
            return CheckedLedger(self.journal.changed(added, replaced), self)
        except _loading.Unbookable as error:
            raise _unbookable(error) from error

    def of_type(self, kind: type) -> list[Any]:
        return [entry for entry in self.checked.directives if isinstance(entry, kind)]

    def where(self, meta: Any) -> str:
        return where(meta, self.journal.folder)

    def is_category(self, account: str) -> bool:
        return account.partition(":")[0] in (self.options["name_income"], self.options["name_expenses"])

    @cached_property
    def payees(self) -> Payees:
        return Payees(self.journal)

    @cached_property
    def _opens(self) -> dict[str, Any]:
        return {entry.account: entry for entry in reversed(self.of_type(data.Open))}

    @cached_property
    def _closes(self) -> dict[str, datetime.date]:
        return {entry.account: entry.date for entry in reversed(self.of_type(data.Close))}

    def opened(self, account: str) -> datetime.date:
        """The day of its `open` directive, or the earliest day if none is written."""
        return self.journal.opens[account].date if account in self.journal.opens else datetime.date.min

    def closed(self, account: str) -> datetime.date:
        return self._closes.get(account, datetime.date.max)

    @cached_property
    def _prices(self) -> Any:
        return prices.build_price_map(self.checked.priced())

    def rate(self, base: str, quote: str, day: datetime.date) -> Decimal | None:
        rate: Decimal | None = prices.get_price(self._prices, (base, quote), day)[1]
        return rate

    @cached_property
    def locks(self) -> list[tuple[datetime.date, str]]:
        """The last locked day of each `custom "lock"`, with its account, or "" for all of them."""
        found = []
        for custom in self.of_type(data.Custom):
            if custom.type == "lock":
                accounts = [value.value for value in custom.values if value.dtype == "<AccountDummy>"]
                if any(value.dtype not in (str, "<AccountDummy>") for value in custom.values):
                    raise PolicyError(
                        f"{self.where(custom.meta)}: a lock takes only accounts and a remark; "
                        'write the last locked day first, as in 2025-03-31 custom "lock" "Filed"'
                    )
                for account in accounts:
                    self.require_account(account, custom.meta)
                found += [(custom.date, account) for account in accounts or [""]]
        return found

    def has_account(self, account: str) -> bool:
        return account in self._opens

    def knows(self, account: str) -> bool:
        """Whether it is an account or the parent of one."""
        if not isinstance(account, str):
            raise Refuse(f"an account is named by text, not by {account!r:.60}")
        return any(within(name, account) for name in self._opens)

    def require_account(self, account: str, meta: Any) -> None:
        """Beancount does not check the accounts of a custom directive, and a misspelt one limits nothing."""
        if not self.knows(account):
            raise PolicyError(f"{self.where(meta)}: {self.unknown(account)}")

    def unknown(self, account: str) -> str:
        close = get_close_matches(account[:200], self._opens, 1, 0.8)
        return f"the account {account:.200} does not exist" + (
            f" (did you mean {close[0]}?)" if close else ""
        )

    def misspelt(self, account: str) -> str | None:
        """The account that a new one differs from only by case or by a slip of one letter."""
        for name in () if account in self._opens else self._opens:
            one, other = (re.sub(r"\d", "", each) for each in (name, account))
            short = min(len(each.rpartition(":")[2]) for each in (one, other)) < 3
            if one != other and not short and OSA.distance(name.lower(), account.lower()) <= 1:
                return name
        return None

    def account_problems(
        self, entry: Entry | Directive, opening: Mapping[str, Directive], after: "CheckedLedger"
    ) -> list[str]:
        """`opening` holds the `open` directives that come with the entry, and `after` those of plugins."""
        problems = []
        for posting in entry.postings:
            name = posting.account
            opened = to_directive(after._opens[name]) if after.has_account(name) else opening.get(name)
            if opened is None:
                problems.append(self.unknown(name))
                continue
            if name not in opening and (meant := self.misspelt(name)):
                problems.append(f"{name} is new (did you mean {meant}?); to add it, send its `open` too")
            if entry.day < opened.day:
                problems.append(f"{name} is not open until {opened.day}")
            elif entry.day > self.closed(name) and isinstance(entry, Entry):
                problems.append(f"{name} was closed on {self.closed(name)}")
            if posting.units and opened.currencies and posting.units.currency not in opened.currencies:
                problems.append(
                    f"{name} takes only {', '.join(opened.currencies)}, not {posting.units.currency}"
                )
        return problems

    def under(self, account: str, start: datetime.date, end: datetime.date) -> list[Any]:
        """The transactions that make up the balance of an account and its sub-accounts on those days."""
        names = [name for name in self.checked.accounts if within(name, account)]
        found = (each for name in names for each in self.checked.effective(name) if start <= each.date <= end)
        return list({id(each): each for each in found}.values())

    def balance(self, account: str, day: datetime.date | None) -> dict[str, Decimal]:
        return total(
            Money(*posting.units)
            for transaction in self.under(account, datetime.date.min, day or datetime.date.max)
            for posting in transaction.postings
            if within(posting.account, account)
        )

    def with_id(self, wanted: str, id_key: str) -> list[Recorded]:
        """Those that have this id, or a posting with it."""
        return self.journal.index(_ids, id_key).get(wanted, [])

    def find(self, reference: str, id_key: str) -> Recorded:
        """By id, or else link, or else file and line, or else Beancount's entry hash."""
        written, line = self.journal.transactions, reference.rpartition(":")[2]
        found = (
            self.with_id(reference, id_key)
            or self.with_id(reference, "id")
            or self.journal.index(_links).get(reference.removeprefix("^"))
            or [past for past in written if str(past.raw.meta["lineno"]) == line and past.where == reference]
        )
        if not found and len(reference) == 32:
            found = [past for past in written if compare.hash_entry(past.booked) == reference]
        return only(found, repr(reference[:80]))


def _ids(transaction: Any, id_key: str) -> set[str | None]:
    return {id_of(part.meta.get(id_key)) for part in (transaction, *transaction.postings)}


def _links(transaction: Any) -> frozenset[str]:
    return frozenset(transaction.links)


def only(found: Sequence[Recorded], what: str) -> Recorded:
    if not found:
        raise Refuse(f"no transaction in the books matches {what}; give its id, link or file:line", "clarify")
    if len(found) > 1:
        some = ", ".join(past.where for past in found[:5])
        raise Refuse(f"{len(found)} transactions match {what} ({some}); say which one", "clarify")
    return found[0]


def _unbookable(error: Exception) -> Refuse:
    return Refuse(f"Beancount cannot book this entry: {error}; write its amounts and costs in full")
