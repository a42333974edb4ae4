"""Whether an entry is one that the books, or the entries before it, already hold."""

import datetime
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from codeguard import Refuse
from codeguard_toolboxes.ledger._balancing import movements
from codeguard_toolboxes.ledger._books import CheckedLedger
from codeguard_toolboxes.ledger._entries import Entry, id_of
from codeguard_toolboxes.ledger._journal import Recorded
from codeguard_toolboxes.ledger._names import same_party
from codeguard_toolboxes.ledger._results import Duplicate

# A transfer may take a weekend longer to show on the other statement.
_IN_TRANSIT = 2
# How far around an entry its payment's recurrence is looked for.
_SEASON = 90
# An amount that is worked out from a total price can be off in its 28th digit.
_PLACES = 8
_UNFILED = re.compile(r"(?i)transfer|xfer|uncategori|unsorted|unclassified|unknown|suspense|fixme|todo")


@dataclass(frozen=True, eq=False)
class _Payment:
    entry: Entry
    where: str
    # What it moves in balance-sheet accounts: filed under another expense, it is still the same payment.
    legs: dict[tuple[str, str], Decimal]
    accounts: frozenset[str]
    # Each account's id, and whether the id is surely that account's.
    ids: dict[str, set[tuple[str, bool]]]
    is_transfer: bool


def duplicates(
    books: CheckedLedger,
    entries: Sequence[Entry],
    pending: Sequence[Entry],
    replaced: Recorded | None,
    days: int,
    id_key: str,
    vouched: Callable[[str], bool],
) -> list[Duplicate]:
    """Raises Refuse to ask the user, when all that is found has another id that nobody vouches for."""
    search = _Search(books, replaced, id_key)
    earlier = [search.payment(each, "pending") for each in pending]
    found: list[Duplicate] = []
    doubts = []
    for n, entry in enumerate(entries, 1):
        new = search.payment(entry, f"entry {n} of this statement")
        subject = "it" if len(entries) == 1 else f"entry {n}, {_title(entry)},"
        named = list(dict.fromkeys(search.same_id(new, earlier)))
        for old in dict.fromkeys([*named, *search.look_alikes(new, earlier, days)]):
            certain = old in named and _surely_one(new, old)
            verb = "has the id of" if old in named else "looks like"
            message = f"{subject} {verb} {_title(old.entry)} ({old.where})"
            if old not in named and new.ids and old.ids:
                if not _told_apart(new, old, vouched):
                    doubts.append(f"{message}, under another id")
                continue
            apart = abs((old.entry.day - entry.day).days)
            found.append(
                {
                    "message": message,
                    "where": old.where,
                    "date": old.entry.day.isoformat(),
                    "days_apart": apart,
                    "certain": certain,
                }
            )
        earlier.append(new)
    if doubts and not found:
        raise Refuse("; ".join(doubts), "confirm", [])
    if doubts:
        # Whoever is asked about the rest must hear of these too.
        found[-1]["message"] += "; " + "; ".join(doubts)
    return sorted(found, key=lambda each: not each["certain"])


def _title(entry: Entry) -> str:
    return f'{entry.day} "{entry.payee or entry.narration:.80}"'


class _Search:
    def __init__(self, books: CheckedLedger, replaced: Recorded | None, id_key: str) -> None:
        self._books, self._replaced, self._key = books, replaced, id_key
        self._payments: dict[Recorded, _Payment] = {}

    def payment(self, entry: Entry, where: str) -> _Payment:
        moves = {key: round(number, _PLACES) for key, number in movements(entry).items()}
        legs = {key: number for key, number in moves.items() if not self._books.is_category(key[0])}
        is_transfer = len({account for account, _ in legs}) > 1 and min(legs.values()) < 0 < max(
            legs.values()
        )
        accounts = frozenset(key[0] for key in legs or moves) or frozenset(p.account for p in entry.postings)
        ids = defaultdict(set)
        if own := id_of(entry.meta.get(self._key)):
            for account in accounts:
                ids[account].add((own, len(accounts) == 1))
        for posting in entry.postings:
            if own := id_of(posting.meta.get(self._key)):
                for account in [posting.account] if posting.account in accounts else accounts:
                    ids[account].add((own, posting.account in accounts or len(accounts) == 1))
        return _Payment(entry, where, legs or moves, accounts, dict(ids), is_transfer)

    def _recorded(self, past: Recorded) -> _Payment:
        if past not in self._payments:
            self._payments[past] = self.payment(past.entry, past.where)
        return self._payments[past]

    def same_id(self, new: _Payment, earlier: Sequence[_Payment]) -> Iterator[_Payment]:
        for account, ids in sorted(new.ids.items()):
            for own in sorted({own for own, _ in ids}):
                named = [past for past in self._books.with_id(own, self._key) if past is not self._replaced]
                for old in (*map(self._recorded, named), *earlier):
                    if any(own == other for other, _ in old.ids.get(account, ())):
                        yield old

    def look_alikes(self, new: _Payment, earlier: Sequence[_Payment], days: int) -> list[_Payment]:
        reach = days + _IN_TRANSIT if days > 0 else days
        near = [*self._sharing_a_leg(new, max(reach, _SEASON)), *earlier]
        near = [old for old in near if new.legs.items() & old.legs.items()]
        same = [old for old in near if _same_payment(new, old) and same_party(new.entry, old.entry)]
        # A fare or a coffee recurs within days; only a second one on the same day is suspect.
        dates = sorted({old.entry.day for old in same})
        if sum((later - first).days <= days for first, later in pairwise(dates)) >= 3:
            days = 0
        elif new.is_transfer:
            days = reach
        return [
            old
            for old in near
            if (apart := abs((old.entry.day - new.entry.day).days)) <= reach
            and ((apart <= days) if old in same else _other_side(new, old))
        ]

    def _sharing_a_leg(self, new: _Payment, days: int) -> list[_Payment]:
        def day(past: Recorded) -> int:
            return datetime.date.toordinal(past.raw.date)

        found, today = [], new.entry.day.toordinal()
        for key, number in new.legs.items():
            used = self._books.journal.by_account.get(key[0], [])
            near = used[bisect_left(used, today - days, key=day) : bisect_right(used, today + days, key=day)]
            found += [
                past
                for past in near
                if round(past.moves.get(key, 0), _PLACES) == number and past is not self._replaced
            ]
        return [self._recorded(past) for past in dict.fromkeys(found)]


def _same_payment(one: _Payment, other: _Payment) -> bool:
    """The same in every balance-sheet account, or one is the other with a part split off."""
    if one.legs.items() <= other.legs.items() or other.legs.items() <= one.legs.items():
        return True
    return one.accounts == other.accounts and one.is_transfer


def _other_side(one: _Payment, other: _Payment) -> bool:
    """Whether they may be one transfer as two banks word it. They share a leg; a fee or a rate may differ."""
    if one.is_transfer and other.is_transfer:
        if one.accounts == other.accounts:
            return True
    elif not (one.is_transfer or other.is_transfer):
        return False
    # A line that was not matched to its other account, or was parked in a holding one.
    return any(
        _UNFILED.search(posting.account) and posting.account not in second.accounts
        for first, second in ((one, other), (other, one))
        for posting in first.entry.postings
        if second.is_transfer
    ) or any(
        _UNFILED.search(f"{each.entry.payee} {each.entry.narration}")
        for each in (one, other)
        if not each.is_transfer
    )


def _surely_one(new: _Payment, old: _Payment) -> bool:
    """They share an id. That of a whole transfer may be either account's, so then the amount must agree."""
    shared = (ids & old.ids.get(account, set()) for account, ids in new.ids.items())
    return any(sure for ids in shared for _, sure in ids) or bool(new.legs.items() & old.legs.items())


def _told_apart(new: _Payment, old: _Payment, vouched: Callable[[str], bool]) -> bool:
    """One account's statement gave them different ids. Two statements would do so to a single transfer."""
    return any(
        any(sure and vouched(own) for own, sure in ids) and any(sure for _, sure in old.ids.get(account, ()))
        for account, ids in new.ids.items()
    )
