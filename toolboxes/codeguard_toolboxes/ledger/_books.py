# mypy: allow-untyped-calls
"""One state of the books: what they hold, and how an entry would be booked in them."""

import datetime
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from beancount.core import compare, data, interpolate, prices
from beancount.core.amount import Amount
from beancount.core.inventory import Inventory
from beancount.parser import booking

from codeguard import PolicyError, Refuse
from codeguard_toolboxes.ledger import _loading
from codeguard_toolboxes.ledger._balancing import Completed, movements, total
from codeguard_toolboxes.ledger._entries import Entry, within
from codeguard_toolboxes.ledger._text import PROPOSED, to_entry

Place = tuple[str, int]
# Beancount orders a day's transactions by line, and a new one goes last.
_LAST_LINE = 10**9


def place_of(meta: Any) -> Place:
    return (meta.get("filename", ""), meta.get("lineno", 0)) if meta else ("", 0)


@dataclass(frozen=True, eq=False)
class Recorded:
    """A transaction that is in the books."""

    entry: Entry
    place: Place
    where: str
    booked: data.Transaction

    @cached_property
    def moves(self) -> dict[tuple[str, str], Decimal]:
        return movements(self.entry)

    def __str__(self) -> str:
        return f'{self.entry.date} "{self.entry.payee or self.entry.narration}" ({self.where})'


class Books:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self.source = _loading.read(path)
        self.options = self.source.options
        self.result = _loading.run_whole(self.source)
        self._opens = {entry.account: entry for entry in reversed(self.of_type(data.Open))}
        self._closes = {entry.account: entry.date for entry in reversed(self.of_type(data.Close))}
        self._last_run: tuple[object, _loading.Result] | None = None
        operating = self.options["operating_currency"]
        self.currency: str = operating[0] if len(operating) == 1 else ""
        self.categories: tuple[str, str] = (self.options["name_income"], self.options["name_expenses"])

    def of_type(self, kind: type) -> list[Any]:
        return [entry for entry in self.result.entries if isinstance(entry, kind)]

    def where(self, meta: Any) -> str:
        name, line = place_of(meta)
        return f"{os.path.relpath(name, self._folder) if os.path.isabs(name) else name}:{line}"

    @cached_property
    def written(self) -> list[Recorded]:
        """The transactions in the files, oldest first."""
        return self._recorded(self.result.booked)

    @cached_property
    def effective(self) -> list[Recorded]:
        """The transactions that make up balances: padding and the work of plugins included."""
        return self._recorded(self.result.entries)

    def _recorded(self, entries: Sequence[Any]) -> list[Recorded]:
        return [
            Recorded(to_entry(entry), place_of(entry.meta), self.where(entry.meta), entry)
            for entry in entries
            if isinstance(entry, data.Transaction)
        ]

    @cached_property
    def customs(self) -> list[data.Custom]:
        return self.of_type(data.Custom)

    @cached_property
    def _prices(self) -> Any:
        return prices.build_price_map(self.result.entries)

    def rate(self, base: str, quote: str, day: datetime.date) -> Decimal | None:
        rate: Decimal | None = prices.get_price(self._prices, (base, quote), day)[1]
        return rate

    @cached_property
    def locks(self) -> list[tuple[datetime.date, str]]:
        """The last locked day of each `custom "lock"`, with its account, or "" for all of them."""
        found = []
        for custom in self.customs:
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

    def account_problems(self, entry: Entry) -> list[str]:
        problems = []
        for posting in entry.postings:
            name, opened = posting.account, self._opens.get(posting.account)
            if opened is None:
                problems.append(self.unknown(name))
                continue
            if entry.day < opened.date:
                problems.append(f"{name} is not open until {opened.date}")
            elif entry.day > self._closes.get(name, datetime.date.max):
                problems.append(f"{name} was closed on {self._closes[name]}")
            if posting.units and opened.currencies and posting.units.currency not in opened.currencies:
                problems.append(
                    f"{name} takes only {', '.join(opened.currencies)}, not {posting.units.currency}"
                )
        return list(dict.fromkeys(problems))

    def balance(self, account: str, day: datetime.date | None) -> dict[str, Decimal]:
        return total(
            posting.units
            for past in self.effective
            if day is None or past.entry.day <= day
            for posting in past.entry.postings
            if within(posting.account, account)
        )

    def find(self, reference: str) -> Recorded:
        """By `id` metadata, or else link, or else file and line, or else Beancount's entry hash."""
        found = (
            [
                past
                for past in self.written
                if "id" in past.entry.meta and str(past.entry.meta["id"]) == reference
            ]
            or [past for past in self.written if reference.removeprefix("^") in past.entry.links]
            or [past for past in self.written if past.where == reference]
        )
        if not found and len(reference) == 32:
            found = [past for past in self.written if compare.hash_entry(past.booked) == reference]
        return only(found, repr(reference[:80]))

    def complete(self, transaction: data.Transaction, replaced: Recorded | None) -> Completed:
        """Book one transaction against the lots that are held when it happens."""
        transaction = _placed(transaction, replaced)
        accounts = {posting.account for posting in transaction.postings}
        held: dict[str, Inventory] = defaultdict(Inventory)
        if not all(map(_is_plain, transaction.postings)):
            for past in self.written:
                if (past.entry.day, past.place[1]) > (transaction.date, transaction.meta["lineno"]):
                    break
                for posting in past.booked.postings:
                    if posting.account in accounts and past is not replaced:
                        held[posting.account].add_position(posting)
        opens = [self._opens[name] for name in accounts if name in self._opens]
        try:
            entries, errors = booking.book([*opens, transaction], self.options, held)
        except (ArithmeticError, AssertionError, TypeError, AttributeError) as error:
            raise Refuse("Beancount cannot book this entry; write its amounts and costs in full") from error
        if errors:
            faults = tuple(dict.fromkeys(f"{error.message:.300}" for error in errors))
            return Completed(to_entry(transaction, amounts=False), {}, faults)
        booked = entries[-1]
        tolerances = interpolate.infer_tolerances(booked.postings, self.options)
        parts = [
            part
            for each in booked.postings
            for part in (each.units, each.cost, each.price)
            if part is not None
        ]
        return Completed(to_entry(booked), {part.currency: tolerances[part.currency] for part in parts})

    def run_with(self, added: Sequence[data.Transaction], replaced: Recorded | None) -> _loading.Result:
        """The whole books with `added` and without `replaced`. The rules of one check share the work."""
        key = (repr(added), replaced)
        last = self._last_run
        if last is None or last[0] != key:
            entries = [
                entry
                for entry in self.source.entries
                if replaced is None or place_of(entry.meta) != replaced.place
            ]
            entries += [_placed(each, replaced if each is added[-1] else None) for each in added]
            try:
                last = self._last_run = (key, _loading.run(entries, self.options))
            except (ArithmeticError, AssertionError, TypeError, AttributeError) as error:
                raise Refuse(
                    "Beancount cannot book this entry; write its amounts and costs in full"
                ) from error
        return last[1]


def only(found: Sequence[Recorded], what: str) -> Recorded:
    if not found:
        raise Refuse(f"no transaction in the books matches {what}; give its id, link or file:line", "clarify")
    if len(found) > 1:
        some = ", ".join(past.where for past in found[:5])
        raise Refuse(f"{len(found)} transactions match {what} ({some}); say which one", "clarify")
    return found[0]


def _is_plain(posting: Any) -> bool:
    """Whether booking it is independent of what its account holds."""
    amounts = [part for part in (posting.units, posting.price) if isinstance(part, Amount)]
    return posting.cost is None and all(isinstance(amount.currency, str) for amount in amounts)


def _placed(transaction: data.Transaction, replaced: Recorded | None) -> Any:
    copy = _loading.fresh(transaction)
    copy.meta.update(filename=PROPOSED, lineno=replaced.place[1] if replaced else _LAST_LINE)
    return copy
