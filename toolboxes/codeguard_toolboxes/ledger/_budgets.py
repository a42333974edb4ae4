"""Budgets, written as Fava reads them: 2025-01-01 custom "budget" Expenses:Food "monthly" 400.00 USD."""

import calendar
import datetime
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import NamedTuple

from beancount.core import data
from beancount.core.amount import Amount

from codeguard import PolicyError, Refuse
from codeguard_toolboxes.ledger._balancing import weight
from codeguard_toolboxes.ledger._books import CheckedLedger
from codeguard_toolboxes.ledger._entries import Entry, Money, Posting, within
from codeguard_toolboxes.ledger._journal import Recorded
from codeguard_toolboxes.ledger._results import BudgetUse
from codeguard_toolboxes.ledger._text import to_entry

_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}
_PERIODS = ("daily", "weekly", *_MONTHS)


class _Budget(NamedTuple):
    account: str
    period: str
    limit: Decimal
    currency: str


def usage(
    books: CheckedLedger,
    accounts: Collection[str],
    day: datetime.date,
    added: Collection[Entry] = (),
    replaced: Recorded | None = None,
    pending: Collection[Entry] = (),
) -> list[BudgetUse]:
    """Each budget that covers one of `accounts` on `day`. The pending entries count as spent."""
    budgets = _in_force(books, day)
    uses: list[BudgetUse] = []
    for budget in budgets:
        if not any(within(account, budget.account) for account in accounts):
            continue
        start, end = _span(budget.period, day)
        others = [*map(to_entry, books.under(budget.account, start, end)), *pending]
        apart = {other.currency for other in budgets if other.account == budget.account} - {budget.currency}
        spent, new, old = (
            _spending(books, budget, apart, [each for each in entries if start <= each.day <= end])
            for entries in (others, added, [replaced.entry] if replaced else [])
        )
        used = spent + new - old
        uses.append(
            {
                "message": f"{budget.account} comes to {Money(used, budget.currency)} from {start} to {end}, "
                f"against a {budget.period} budget of {Money(budget.limit, budget.currency)}",
                "account": budget.account,
                "currency": budget.currency,
                "period": budget.period,
                "start": start.isoformat(),
                "end": end.isoformat(),
                "limit": budget.limit,
                "spent": spent,
                "added": new - old,
                "remaining": budget.limit - used,
            }
        )
    return uses


def _in_force(books: CheckedLedger, day: datetime.date) -> list[_Budget]:
    latest = {}
    for custom in books.of_type(data.Custom):
        if custom.type != "budget":
            continue
        match [value.value for value in custom.values]:
            case [str(account), str(period), Amount(Decimal() as limit, currency)] if (
                period.lower() in _PERIODS
            ):
                books.require_account(account, custom.meta)
                if custom.date <= day:
                    latest[account, currency] = _Budget(account, period.lower(), limit, currency)
            case _:
                raise PolicyError(
                    f"{books.where(custom.meta)}: this budget cannot be read; write it like custom "
                    f'"budget" Expenses:Food "monthly" 400.00 USD, with one of {", ".join(_PERIODS)}'
                )
    return list(latest.values())


def _span(period: str, day: datetime.date) -> tuple[datetime.date, datetime.date]:
    if period == "daily":
        return day, day
    if period == "weekly":
        monday = day - datetime.timedelta(day.weekday())
        return monday, monday + min(datetime.timedelta(6), datetime.date.max - monday)
    first = day.month - (day.month - 1) % _MONTHS[period]
    last = first + _MONTHS[period] - 1
    return datetime.date(day.year, first, 1), datetime.date(
        day.year, last, calendar.monthrange(day.year, last)[1]
    )


def _spending(
    books: CheckedLedger, budget: _Budget, apart: Collection[str], entries: Iterable[Entry]
) -> Decimal:
    """`apart` holds the currencies in which the account has a budget of their own."""
    values = (
        _value(books, posting, posting.units, budget.currency, entry.day)
        for entry in entries
        for posting in entry.postings
        if posting.units and posting.units.currency not in apart and within(posting.account, budget.account)
    )
    return sum(values, Decimal(0))


def _value(
    books: CheckedLedger, posting: Posting, units: Money, currency: str, day: datetime.date
) -> Decimal:
    amounts = [units, weight(posting) or units]
    for money in amounts:
        if money.currency == currency:
            return money.number
    for money in amounts:
        if rate := books.rate(money.currency, currency, day):
            return round(money.number * rate, 6).normalize() + Decimal("0.00")
    raise Refuse(
        f"{units} in {posting.account} on {day} cannot be counted against a budget in {currency}: "
        f"the books have no price for {units.currency} by then",
        "verify",
    )
