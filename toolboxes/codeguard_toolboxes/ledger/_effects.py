"""What a change does to the rest of the books, found by running Beancount on them with it."""

import datetime
import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import takewhile
from typing import Any

from beancount.core import data

from codeguard_toolboxes.ledger._balancing import movements
from codeguard_toolboxes.ledger._books import CheckedLedger
from codeguard_toolboxes.ledger._entries import Entry, Money
from codeguard_toolboxes.ledger._journal import Place, Recorded, place_of
from codeguard_toolboxes.ledger._results import BalanceChange, MovedPad
from codeguard_toolboxes.ledger._text import PROPOSED


def new_errors(books: CheckedLedger, after: CheckedLedger) -> list[str]:
    """Errors that the books did not have. An assertion that failed before counts only if it gets worse."""
    known = Counter((place_of(error.source), error.message) for error in books.checked.errors)
    gaps_before, gaps_after = _gaps(books), _gaps(after)
    messages = []
    for error in sorted(after.checked.errors, key=_order):
        place = place_of(error.source)
        if known[place, error.message]:
            known[place, error.message] -= 1
        elif place[0] == PROPOSED:
            dated = f"{error.entry.date}: " if len(after.journal.proposed) > 1 and error.entry else ""
            messages.append(f"{dated}{error.message:.300}")
        elif not (error.message.startswith("Balance failed") and 0 < gaps_after[place] <= gaps_before[place]):
            dated = f" ({error.entry.date})" if hasattr(error.entry, "date") else ""
            messages.append(f"{books.where(error.source)}{dated}: {error.message:.300}")
    return list(dict.fromkeys(messages))


def _order(error: Any) -> tuple[bool, Place, str]:
    place = place_of(error.source)
    return place[0] != PROPOSED, place, error.message


def _gaps(books: CheckedLedger) -> dict[Place, Decimal]:
    gaps: dict[Place, Decimal] = defaultdict(Decimal)
    for entry in books.of_type(data.Balance):
        if entry.diff_amount and entry.diff_amount.number:
            gaps[place_of(entry.meta)] = abs(entry.diff_amount.number)
    return gaps


def moved_pads(books: CheckedLedger, after: CheckedLedger) -> list[MovedPad]:
    pads = {place_of(pad.meta): pad for pad in books.of_type(data.Pad)}
    old, new = _padding(books, pads), _padding(after, pads)
    moved: list[MovedPad] = []
    for key in sorted({*old, *new}):
        if old[key] != new[key]:
            pad, currency = pads[key[0]], key[1]
            where = books.where(pad.meta)
            moved.append(
                {
                    "message": f"the pad of {pad.account} on {pad.date} ({where}) would change from "
                    f"{Money(old[key], currency)} to {Money(new[key], currency)}",
                    "where": where,
                    "date": pad.date.isoformat(),
                    "account": pad.account,
                    "currency": currency,
                    "before": old[key],
                    "after": new[key],
                }
            )
    return moved


def _padding(books: CheckedLedger, pads: dict[Place, Any]) -> dict[tuple[Place, str], Decimal]:
    sums: dict[tuple[Place, str], Decimal] = defaultdict(Decimal)
    for entry in books.checked.padding:
        place = place_of(entry.meta)
        for posting in entry.postings:
            if place in pads and posting.account == pads[place].account:
                sums[place, posting.units.currency] += posting.units.number
    return sums


def balance_changes(
    books: CheckedLedger, after: CheckedLedger, added: Sequence[Entry], replaced: Recorded | None
) -> list[BalanceChange]:
    moves: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    signed = [(each, 1) for each in added] + ([(replaced.entry, -1)] if replaced else [])
    for entry, sign in signed:
        for key, number in movements(entry).items():
            moves[key] += sign * number
    changes: list[BalanceChange] = []
    for account, currency in sorted(moves):
        old, new = (each.checked.effective(account) for each in (books, after))
        # The two histories are the same up to the change, and that part is added up once.
        shared = sum(takewhile(bool, map(operator.is_, old, new)))
        common = _by_day(old[:shared], account, currency, {})
        was, now = (_by_day(each[shared:], account, currency, common) for each in (old, new))
        since = min(entry.day for entry, _ in signed if (account, currency) in movements(entry))
        running = lowest = sum((number for day, number in now.items() if day <= since), Decimal(0))
        for day in sorted(day for day in now if day > since):
            running += now[day]
            lowest = min(lowest, running)
        changes.append(
            {
                "account": account,
                "currency": currency,
                "change": moves[account, currency],
                "before": sum(was.values(), Decimal(0)),
                "after": running,
                "lowest": lowest,
            }
        )
    return changes


def _by_day(
    transactions: Sequence[Any], account: str, currency: str, start: dict[datetime.date, Decimal]
) -> dict[datetime.date, Decimal]:
    sums = defaultdict(Decimal, start)
    for entry in transactions:
        for posting in entry.postings:
            if posting.account == account and posting.units.currency == currency:
                sums[entry.date] += posting.units.number
    return sums
