"""The plain data that the ledger's functions return."""

from decimal import Decimal
from typing import Any, Literal, TypedDict

from codeguard_toolboxes.ledger._balancing import total, weight
from codeguard_toolboxes.ledger._entries import Entry


class PostingData(TypedDict):
    account: str
    amount: Decimal
    currency: str
    weight: Decimal
    weight_currency: str


class EntryData(TypedDict):
    date: str | None
    flag: str
    payee: str
    narration: str
    tags: list[str]
    links: list[str]
    meta: dict[str, Any]
    postings: list[PostingData]
    totals: dict[str, Decimal]


class BalanceData(TypedDict):
    date: str
    account: str
    amount: Decimal
    currency: str


class StatementData(TypedDict):
    transactions: list[EntryData]
    balances: list[BalanceData]
    opens: list[str]


class Transaction(EntryData):
    where: str
    cleared: bool
    reconciled: bool
    asserted: bool


class Duplicate(TypedDict):
    message: str
    where: str
    date: str
    days_apart: int
    certain: bool


class BalanceChange(TypedDict):
    account: str
    currency: str
    change: Decimal
    before: Decimal
    after: Decimal
    lowest: Decimal


class BudgetUse(TypedDict):
    message: str
    account: str
    currency: str
    period: str
    start: str
    end: str
    limit: Decimal
    spent: Decimal
    added: Decimal
    remaining: Decimal


class MovedPad(TypedDict):
    message: str
    where: str
    date: str
    account: str
    currency: str
    before: Decimal
    after: Decimal


class BrokenHabit(TypedDict):
    message: str
    kind: Literal["account", "funding", "direction", "currency", "amount"]
    precedents: list[str]


def debits(entry: Entry) -> dict[str, Decimal]:
    """The size of an entry in each currency."""
    return total(money for money in map(weight, entry.postings) if money and money.number > 0)


def entry_data(entry: Entry) -> EntryData:
    return {
        "date": entry.date.isoformat() if entry.date else None,
        "flag": entry.flag,
        "payee": entry.payee,
        "narration": entry.narration,
        "tags": list(entry.tags),
        "links": list(entry.links),
        "meta": dict(entry.meta),
        "postings": [
            {
                "account": posting.account,
                "amount": posting.units.number,
                "currency": posting.units.currency,
                "weight": worth.number,
                "weight_currency": worth.currency,
            }
            for posting in entry.postings
            if posting.units and (worth := weight(posting))
        ],
        "totals": debits(entry),
    }
