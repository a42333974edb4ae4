"""Whether an entry departs from how its payee is booked, where the past is steady enough to tell."""

import datetime
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import pairwise
from typing import Literal, NamedTuple

from codeguard_toolboxes.ledger._balancing import movements
from codeguard_toolboxes.ledger._books import CheckedLedger
from codeguard_toolboxes.ledger._entries import Entry, Money
from codeguard_toolboxes.ledger._filing import TRIED, Filing
from codeguard_toolboxes.ledger._journal import Recorded
from codeguard_toolboxes.ledger._names import party
from codeguard_toolboxes.ledger._results import BrokenHabit, debits

Kind = Literal["account", "funding", "direction", "currency", "amount"]

RECENT = 24
_CITED = 3
# Each sort of question may have stopped this many of the latest transactions.
_FILING = ("account", "payee")
_TOLERATED, _TOLERATED_FILING = 1, 2


def precedents(books: CheckedLedger, entry: Entry, replaced: Recorded | None) -> list[Recorded]:
    """The confirmed transactions with this payee or, lacking one, this narration; newest first."""
    return [past for past in reversed(books.payees.like(entry)) if past is not replaced]


class _Question(NamedTuple):
    kind: Kind
    departure: str
    # What the precedents share: "payee", the "wording" that their narrations start with, or one word.
    basis: str
    past: Sequence[Recorded]

    @property
    def sort(self) -> tuple[str, str]:
        return self.kind, self.basis


def broken_habits(
    books: CheckedLedger, entries: Sequence[Entry], replaced: Recorded | None, at_least: int
) -> list[BrokenHabit]:
    habits: list[BrokenHabit] = []
    trial = _Trial(books, replaced, at_least)
    for n, entry in enumerate(entries, 1):
        own = precedents(books, entry, replaced)
        questions = list(filter(trial.bears_out, _questions(books, entry, own, trial.counts, at_least)))
        if all(each.kind != "account" for each in questions):
            questions += _unlikely(books, entry, own, trial)
        for kind, departure, basis, past in questions:
            subject = "" if len(entries) == 1 else f"entry {n}, of {entry.day}: "
            name = {
                "payee": f'for "{entry.payee or entry.narration:.80}"',
                "wording": f'described like "{entry.narration:.80}"',
            }.get(basis, basis)
            examples = ", ".join(f"{each.entry.date} at {each.where}" for each in past[:_CITED])
            habits.append(
                {
                    "message": f"{subject}the last {len(past)} entries {name} {departure} (see {examples})",
                    "kind": kind,
                    "precedents": [f"{each}: {_postings(each)}" for each in past[:_CITED]],
                }
            )
    return habits


class _Trial:
    """The questions that the books' own latest transactions would have raised, all of them needlessly."""

    def __init__(self, books: CheckedLedger, replaced: Recorded | None, at_least: int) -> None:
        self._books, self._replaced, self._at_least = books, replaced, at_least

    def counts(self, past: Recorded) -> bool:
        return past is not self._replaced

    def bears_out(self, question: _Question) -> bool:
        """Whether it has more precedents than all but a few needless questions of its sort."""
        sort, count = question.sort, len(question.past)
        # A payee's long and steady filing is worth a question in any books.
        if sort == _FILING and count >= RECENT // 2:
            return True
        rivals = sum(any(q.sort == sort and len(q.past) >= count for q in qs) for qs in self._raised.values())
        return rivals <= (_TOLERATED_FILING if sort == _FILING else _TOLERATED)

    @cached_property
    def filing(self) -> Filing:
        asked = {each for each, questions in self._raised.items() if any(map(self.bears_out, questions))}
        return Filing(self._books, self._replaced, self._at_least, asked)

    @cached_property
    def _raised(self) -> dict[Recorded, list[_Question]]:
        books, raised = self._books, {}
        for each in books.journal.transactions[-TRIED:]:
            earlier = partial(_is_before, each.raw.date)
            same = books.payees.exactly(party(each.raw.payee, each.raw.narration))
            own = list(filter(earlier, reversed(same[-TRIED:])))
            if each.raw.flag != "!" and (
                found := _questions(books, each.entry, own, earlier, self._at_least)
            ):
                raised[each] = found
        return raised


def _unlikely(
    books: CheckedLedger, entry: Entry, own: Sequence[Recorded], trial: _Trial
) -> Iterator[_Question]:
    """For a payee with no steady habit, or no past."""
    sizes = {account: abs(n) for (account, _), n in movements(entry).items() if books.is_category(account)}
    account = max(sizes, key=sizes.__getitem__, default="")
    if not account or any(account in each.accounts for each in own):
        return
    if found := trial.filing.against(entry, account):
        word, used, past = found
        if not _could_not_use(books, entry, account, past, used):
            basis = f'with the word "{word}"' if word else "payee"
            yield _Question("account", f"used {', '.join(used[:4])}, never {account}", basis, past)


def _could_not_use(
    books: CheckedLedger, entry: Entry, account: str, past: Sequence[Recorded], usual: Sequence[str]
) -> bool:
    """The past says nothing of an account opened since, or of one in place of those now closed."""
    is_new = past[0].raw.date < books.opened(account) <= entry.day
    return is_new or all(books.closed(name) < entry.day for name in usual)


def _questions(
    books: CheckedLedger,
    entry: Entry,
    own: Sequence[Recorded],
    counts: Callable[[Recorded], bool],
    at_least: int,
) -> list[_Question]:
    if len(own) >= at_least:
        return [_Question(*each, "payee", own[:RECENT]) for each in _departures(books, entry, own, at_least)]
    # A payee with too short a past may be described as others are: "Lunch with", "Taxi to".
    alike = list(filter(counts, reversed(books.payees.worded_like(entry.narration)[-TRIED:])))
    past = alike[:RECENT]
    if len(past) < 2 * at_least or not any(books.is_category(each.account) for each in entry.postings):
        return []
    found = _accounts(books, entry, past, [*alike, *own], is_bill=False)
    return [_Question(kind, departure, "wording", past) for kind, departure in found if kind == "account"]


def _is_before(day: datetime.date, past: Recorded) -> bool:
    return bool(past.raw.date < day)


def _departures(
    books: CheckedLedger, entry: Entry, every: Sequence[Recorded], at_least: int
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
    books: CheckedLedger, entry: Entry, past: Sequence[Recorded], every: Sequence[Recorded], is_bill: bool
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
        if _could_not_use(books, entry, account, past, usual):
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
