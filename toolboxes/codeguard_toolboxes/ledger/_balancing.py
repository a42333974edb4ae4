"""Beancount's balancing arithmetic for an entry on its own. Needs neither Beancount nor books."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from codeguard import Refuse
from codeguard_toolboxes.ledger._entries import Entry, Money, Posting, places


@dataclass(frozen=True)
class Completed:
    """An entry with every amount filled in, unless `faults` says why that could not be done."""

    entry: Entry
    tolerances: Mapping[str, Decimal]
    faults: tuple[str, ...] = ()

    def whole(self) -> Entry:
        if self.faults:
            raise Refuse("the entry's amounts cannot be worked out: " + "; ".join(self.faults))
        return self.entry


def needs_books(what: str) -> Refuse:
    return Refuse(f"{what} needs the books; set `path` in the ledger toolbox's settings", "verify")


def per_unit(posting: Posting) -> Money | None:
    """What one unit weighs: its cost, or else its price."""
    rate = posting.cost or posting.price
    if rate is None or posting.units is None:
        return None
    if rate.money is None:
        raise needs_books(f"finding the cost of the lot in {posting.account}")
    if not rate.total:
        return rate.money
    count = abs(posting.units.number)
    return Money(rate.money.number / count if count else Decimal(0), rate.money.currency)


def weight(posting: Posting) -> Money | None:
    rate = per_unit(posting)
    return (
        Money(rate.number * posting.units.number, rate.currency) if rate and posting.units else posting.units
    )


def total(amounts: Iterable[Money | None]) -> dict[str, Decimal]:
    sums: dict[str, Decimal] = defaultdict(Decimal)
    for money in amounts:
        if money:
            sums[money.currency] += money.number
    return dict(sums)


def movements(entry: Entry) -> dict[tuple[str, str], Decimal]:
    """The net units that an entry moves, by account and currency."""
    sums: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for posting in entry.postings:
        if posting.units:
            sums[posting.account, posting.units.currency] += posting.units.number
    return {key: number for key, number in sums.items() if number}


def complete(entry: Entry) -> Completed:
    """Fill in the elided amount, with the tolerances that Beancount infers by default."""
    tolerances: dict[str, Decimal] = {}
    faults = []
    for posting in entry.postings:
        if posting.units and (digits := places(posting.units.number)):
            currency = posting.units.currency
            tolerances[currency] = max(Decimal(5).scaleb(-digits - 1), tolerances.get(currency, Decimal(0)))
        cost, price = posting.cost and posting.cost.money, posting.price and posting.price.money
        if cost and price and cost.currency != price.currency:
            faults.append(f"the cost and the price in {posting.account} are in different currencies")
        if cost and (cost.number < 0 or (posting.units and not posting.units.number)):
            faults.append(f"{posting.account} holds a lot of no units or of negative cost")
    if sum(posting.units is None for posting in entry.postings) > 1:
        faults.append("more than one posting has no amount")
    if faults:
        return Completed(entry, tolerances, tuple(faults))
    rest = [
        Money(_rounded(-number, tolerances.get(currency)), currency)
        for currency, number in total(map(weight, entry.postings)).items()
        if number
    ]
    postings: list[Posting] = []
    for posting in entry.postings:
        postings += [posting] if posting.units else [replace(posting, units=money) for money in rest]
    return Completed(replace(entry, postings=tuple(postings)), tolerances)


def _rounded(number: Decimal, tolerance: Decimal | None) -> Decimal:
    if not tolerance or number.adjusted() + places(tolerance) > 27:
        return number
    return number.quantize((tolerance * 2).normalize())


def imbalances(completed: Completed, tolerance: Decimal | None) -> list[str]:
    if completed.faults:
        return list(completed.faults)
    problems = []
    for currency, number in total(map(weight, completed.entry.postings)).items():
        limit = completed.tolerances.get(currency, Decimal(0)) if tolerance is None else tolerance
        if abs(number) > limit:
            sides = "debits exceed credits" if number > 0 else "credits exceed debits"
            problems.append(f"{sides} by {Money(abs(number), currency)}")
    return problems
