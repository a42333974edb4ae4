"""Whether an entry departs from how its payee is booked, where the past is steady enough to tell."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

from codeguard_toolboxes.ledger._balancing import movements
from codeguard_toolboxes.ledger._books import Books
from codeguard_toolboxes.ledger._entries import Entry, Money
from codeguard_toolboxes.ledger._journal import Recorded
from codeguard_toolboxes.ledger._names import party
from codeguard_toolboxes.ledger._results import BrokenHabit, debits

Kind = Literal["account", "funding", "direction", "currency", "amount"]

RECENT = 24
_CITED = 3
# Each kind of question is tried on this many of the books' own latest transactions, and may interrupt
# this many of them.
_TRIED = 400
_FILING = ("account", "payee")
_TOLERATED, _TOLERATED_FILING = 1, 4


def precedents(books: Books, entry: Entry, replaced: Recorded | None) -> list[Recorded]:
    """The confirmed transactions with this payee or, lacking one, this narration; newest first."""
    return [past for past in reversed(books.payees.like(entry)) if past is not replaced]


class _Question(NamedTuple):
    kind: Kind
    departure: str
    # What the precedents share: "payee", or else the "wording" that their narrations start with.
    basis: str
    past: Sequence[Recorded]


def broken_habits(
    books: Books, entries: Sequence[Entry], replaced: Recorded | None, at_least: int
) -> list[BrokenHabit]:
    habits: list[BrokenHabit] = []
    too_few = None
    for n, entry in enumerate(entries, 1):
        own = precedents(books, entry, replaced)
        for kind, departure, basis, past in _questions(
            books, entry, own, lambda p: p is not replaced, at_least
        ):
            # A payee's long and steady filing is worth a question in any books.
            if (kind, basis) != _FILING or len(past) < RECENT // 2:
                too_few = _false_alarms(books, at_least) if too_few is None else too_few
                if len(past) <= too_few.get((kind, basis), 0):
                    continue
            subject = "" if len(entries) == 1 else f"entry {n}, of {entry.day}: "
            name = f'for "{entry.payee or entry.narration:.80}"'
            name = name if basis == "payee" else f'described like "{entry.narration:.80}"'
            examples = ", ".join(f"{each.entry.date} at {each.where}" for each in past[:_CITED])
            habits.append(
                {
                    "message": f"{subject}the last {len(past)} entries {name} {departure} (see {examples})",
                    "kind": kind,
                    "precedents": [f"{each}: {_postings(each)}" for each in past[:_CITED]],
                }
            )
    return habits


def _questions(
    books: Books, entry: Entry, own: Sequence[Recorded], counts: Callable[[Recorded], bool], at_least: int
) -> list[_Question]:
    if len(own) >= at_least:
        return [_Question(*each, "payee", own[:RECENT]) for each in _departures(books, entry, own, at_least)]
    # A payee with too short a past may be described as others are: "Lunch with", "Taxi to".
    alike = list(filter(counts, reversed(books.payees.worded_like(entry.narration)[-_TRIED:])))
    past = alike[:RECENT]
    if len(past) < 2 * at_least or not any(books.is_category(each.account) for each in entry.postings):
        return []
    found = _accounts(books, entry, past, [*alike, *own], is_bill=False)
    return [_Question(kind, departure, "wording", past) for kind, departure in found if kind == "account"]


def _false_alarms(books: Books, at_least: int) -> dict[tuple[str, str], int]:
    """For each sort of question, the most precedents with which it would have stopped too many entries."""
    raised: dict[tuple[str, str], list[int]] = defaultdict(list)
    for each in books.journal.transactions[-_TRIED:]:
        if each.raw.flag != "!":
            earlier = partial(_is_before, each.raw.date)
            same = books.payees.exactly(party(each.raw.payee, each.raw.narration))
            own = list(filter(earlier, reversed(same[-_TRIED:])))
            asked = _questions(books, each.entry, own, earlier, at_least)
            for (kind, basis), count in {(q.kind, q.basis): len(q.past) for q in asked}.items():
                raised[kind, basis].append(count)
    return {
        sort: rest[0]
        for sort, counts in raised.items()
        if (rest := sorted(counts, reverse=True)[_TOLERATED_FILING if sort == _FILING else _TOLERATED :])
    }


def _is_before(day: datetime.date, past: Recorded) -> bool:
    return bool(past.raw.date < day)


def _departures(
    books: Books, entry: Entry, every: Sequence[Recorded], at_least: int
) -> Iterator[tuple[Kind, str]]:
    past = every[:RECENT]
    days = sorted(each.raw.date for each in past)
    # A bill comes about monthly or more seldom. Purchases vary in every way but what they are for.
    gaps = sorted((later - first).days for first, later in pairwise(days))
    is_bill = bool(gaps) and gaps[len(gaps) // 4] >= 13
    yield from _accounts(books, entry, past, every, is_bill)
    flipped = [
        key[0]
        for key, number in movements(entry).items()
        if all(key in each.moves and each.moves[key] * number < 0 for each in past)
    ]
    if flipped:
        yield "direction", f"moved money the other way in {', '.join(flipped)}"
    yield from _amounts(entry, every, at_least, is_bill)


def _postings(past: Recorded) -> str:
    return ", ".join(
        f"{account} {Money(number, currency)}" for (account, currency), number in past.moves.items()
    )


def _accounts(
    books: Books, entry: Entry, past: Sequence[Recorded], every: Sequence[Recorded], is_bill: bool
) -> Iterator[tuple[Kind, str]]:
    moves = movements(entry)
    sizes = {account: abs(number) for (account, _), number in moves.items()}
    has_category = any(map(books.is_category, sizes))
    for account in sizes:
        if any(account in each.accounts for each in every):
            continue
        # With no income or expense in the entry, the new account is what the money was for.
        funding = has_category and not books.is_category(account)
        seen = Counter(name for each in past for name in each.accounts)
        usual = [name for name in seen if books.is_category(name) != funding] or list(seen)
        # A fee, a tip or a share split off leaves the rest where it always goes.
        whole = all(name in sizes for name in usual if seen[name] == len(past))
        if has_category and whole and any(sizes.get(name, 0) > sizes[account] for name in usual):
            continue
        # The past says nothing of an account that it could not have used, or in place of one now closed.
        if past[0].raw.date < books.opened(account) <= entry.day:
            continue
        if all(books.closed(name) < entry.day for name in usual):
            continue
        # How often a precedent was itself the first of its kind estimates the chance of another.
        known: set[str] = set()
        novel = -1
        for each in reversed(past):
            own = each.accounts.intersection(usual)
            novel += bool(own) and known.isdisjoint(own)
            known |= own
        if novel * 8 > len(past) or (funding and (novel > 0 or not (is_bill or len(past) >= 10))):
            continue
        listed = ", ".join(sorted(usual, key=lambda name: (name in sizes, -seen[name], name))[:4])
        yield "funding" if funding else "account", f"used {listed}, never {account}"


def _amounts(
    entry: Entry, every: Sequence[Recorded], at_least: int, is_bill: bool
) -> Iterator[tuple[Kind, str]]:
    earlier = [each.debits for each in every[:RECENT]]
    currencies = sorted({currency for each in earlier for currency in each})
    for currency, number in debits(entry).items():
        sizes = sorted(each[currency] for each in earlier if currency in each)
        if not sizes and len(currencies) == 1:
            yield "currency", f"were in {currencies[0]}, never {currency}"
        if len(sizes) < at_least or not (is_bill or len(sizes) >= 10):
            continue
        low, high = sizes[0], sizes[-1]
        slack = Decimal("1.25") if is_bill and high <= low * Decimal("1.02") else Decimal(4)
        steady = high <= low * 3
        if number > high * slack * (1 if steady else 2) or (is_bill and steady and number < low / slack):
            if any(each.debits.get(currency) == number for each in every):
                continue
            usual = str(Money(high, currency)) if low == high else f"{low:f} to {Money(high, currency)}"
            yield "amount", f"were {usual}, not {Money(number, currency)}"
