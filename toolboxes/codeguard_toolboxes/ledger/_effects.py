"""What a change does to the rest of the books, found by running Beancount on them with it."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from beancount.core import data

from codeguard_toolboxes.ledger._books import Books, Place, place_of
from codeguard_toolboxes.ledger._entries import Money
from codeguard_toolboxes.ledger._loading import Result
from codeguard_toolboxes.ledger._results import BalanceChange, MovedPad
from codeguard_toolboxes.ledger._text import PROPOSED


def new_errors(books: Books, after: Result) -> list[str]:
    """Errors that the books did not have. An assertion that failed before counts only if it gets worse."""
    known = Counter((place_of(error.source), error.message) for error in books.result.errors)
    gaps_before, gaps_after = _gaps(books.result), _gaps(after)
    messages = []
    for error in after.errors:
        place = place_of(error.source)
        if known[place, error.message]:
            known[place, error.message] -= 1
        elif place[0] == PROPOSED:
            messages.append(f"{error.message:.300}")
        elif not (error.message.startswith("Balance failed") and 0 < gaps_after[place] <= gaps_before[place]):
            dated = f" ({error.entry.date})" if hasattr(error.entry, "date") else ""
            messages.append(f"{books.where(error.source)}{dated}: {error.message:.300}")
    return list(dict.fromkeys(messages))


def _gaps(result: Result) -> dict[Place, Decimal]:
    gaps: dict[Place, Decimal] = defaultdict(Decimal)
    for entry in result.entries:
        if isinstance(entry, data.Balance) and entry.diff_amount and entry.diff_amount.number:
            gaps[place_of(entry.meta)] = abs(entry.diff_amount.number)
    return gaps


def moved_pads(books: Books, after: Result) -> list[MovedPad]:
    pads = {place_of(pad.meta): pad for pad in books.of_type(data.Pad)}
    old, new = _padding(books.result, pads), _padding(after, pads)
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


def _padding(result: Result, pads: dict[Place, Any]) -> dict[tuple[Place, str], Decimal]:
    sums: dict[tuple[Place, str], Decimal] = defaultdict(Decimal)
    for entry, account, units in _postings(result):
        place = place_of(entry.meta)
        if place in pads and account == pads[place].account:
            sums[place, units.currency] += units.number
    return sums


def balance_changes(
    books: Books, after: Result, moves: dict[tuple[str, str], Decimal], since: datetime.date
) -> list[BalanceChange]:
    old, new = _by_day(books.result), _by_day(after)
    changes: list[BalanceChange] = []
    for key in sorted(moves):
        running = lowest = sum((number for day, number in new[key].items() if day <= since), Decimal(0))
        for day in sorted(day for day in new[key] if day > since):
            running += new[key][day]
            lowest = min(lowest, running)
        before = sum(old[key].values(), Decimal(0))
        changes.append(
            {
                "account": key[0],
                "currency": key[1],
                "change": moves[key],
                "before": before,
                "after": running,
                "lowest": lowest,
            }
        )
    return changes


def _by_day(result: Result) -> dict[tuple[str, str], dict[datetime.date, Decimal]]:
    sums: dict[tuple[str, str], dict[datetime.date, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for entry, account, units in _postings(result):
        sums[account, units.currency][entry.date] += units.number
    return sums


def _postings(result: Result) -> Iterable[tuple[data.Transaction, str, Any]]:
    for entry in result.entries:
        if isinstance(entry, data.Transaction):
            for posting in entry.postings:
                yield entry, posting.account, posting.units
