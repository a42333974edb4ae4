# mypy: allow-untyped-calls
"""Beancount's padding, balance checks and validation of a journal.

Beancount does all the judging, but is shown only what a change can affect: the new transactions with the
accounts' `open` and `close`, and each affected assertion with the postings before it added up.
A plugin may do anything, so a ledger with one that is not known here is run whole.
"""

import datetime
import operator
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from beancount.core import account as accounts
from beancount.core import data
from beancount.core.amount import Amount
from beancount.ops import validation

from codeguard_toolboxes.ledger._journal import BookedEntries, Recorded, place_of
from codeguard_toolboxes.ledger._loading import fresh, transform

_OPENING = {"beancount.plugins.auto_accounts", "beancount.plugins.auto"}
_PRICING = {"beancount.plugins.implicit_prices", "beancount.plugins.auto"}


class Checked:
    """The whole ledger, run as `bean-check` runs it."""

    errors: list[Any]
    # Neither transactions nor prices. A balance that fails has its `diff_amount`.
    directives: list[Any]
    # The transactions that pads make.
    padding: list[Any]
    accounts: Collection[str]

    def __init__(self, journal: BookedEntries) -> None:
        self._entries, errors = transform(list(map(fresh, _booked(journal))), journal.options)
        errors += validation.validate(self._entries, journal.options)
        self.errors = _booking_errors(journal) + errors
        self.directives = [each for each in self._entries if type(each) not in (data.Transaction, data.Price)]
        pads = {place_of(each.meta) for each in self.directives if isinstance(each, data.Pad)}
        transactions = [each for each in self._entries if isinstance(each, data.Transaction)]
        self.padding = [each for each in transactions if place_of(each.meta) in pads]
        self._by_account = _by_account(transactions)
        self.accounts = self._by_account

    def effective(self, account: str) -> list[Any]:
        """The transactions that make up its balance: padding and the work of plugins included."""
        return self._by_account.get(account, [])

    def priced(self) -> list[Any]:
        """Entries that include all prices."""
        return self._entries


class _Group(NamedTuple):
    """Assertions and pads that bear on each other, and on no others, with what came of them."""

    given: list[Any]
    entries: list[Any]
    errors: list[Any]


class _InParts(Checked):
    def __init__(self, journal: BookedEntries, old: "_InParts | None") -> None:
        self._journal = journal
        directives = _with_automatic_opens(journal)
        lives = [each for each in directives if isinstance(each, data.Open | data.Close)]
        self._lives = defaultdict(list)
        for each in lives:
            self._lives[each.account].append((each.date, getattr(each, "currencies", "closed")))
        before = old._lives if old else {}
        relived = {name for name in {*before, *self._lives} if before.get(name) != self._lives.get(name)}

        self._directive_errors: list[Any]
        if old and not relived and _same(journal.directives, old._journal.directives):
            self._directive_errors = old._directive_errors
        else:
            entries, errors = transform(list(directives), journal.options, "beancount.ops.documents")
            self._directive_errors = errors + validation.validate(entries, journal.options)

        again = {each for name in relived for each in journal.by_account.get(name, ())}
        again |= journal.added if old else set(journal.transactions)
        stale = again | journal.removed
        self._faults: list[tuple[Recorded, Any]] = (
            [f for f in old._faults if f[0] not in stale] if old else []
        )
        owners = {id(each.booked): each for each in again}
        errors = _validate([each.booked for each in again], lives, journal.options)
        self._faults += [(owners[id(error.entry)], error) for error in errors]

        touched = journal.touched | dict.fromkeys(relived, datetime.date.min)
        self._groups: dict[frozenset[str], _Group] = {}
        for roots, given in _grouped(directives).items():
            known = old._groups.get(roots) if old else None
            if not (known and _same(given, known.given) and not _affected(roots, given, touched)):
                known = _assert(roots, given, lives, journal)
            self._groups[roots] = known

        made = [each for group in self._groups.values() for each in group.entries]
        self.padding = [each for each in made if isinstance(each, data.Transaction)]
        self.directives = [each for each in directives if not isinstance(each, data.Balance)]
        self.directives += [each for each in made if isinstance(each, data.Balance)]
        self._by_account = _by_account(self.padding)
        self.accounts = {*journal.by_account, *self._by_account}
        self.errors = _booking_errors(journal) + self._directive_errors + [f[1] for f in self._faults]
        self.errors += [error for group in self._groups.values() for error in group.errors]

    def effective(self, account: str) -> list[Any]:
        written = [each.booked for each in self._journal.by_account.get(account, ())]
        return written + super().effective(account)

    def priced(self) -> list[Any]:
        if _PRICING.isdisjoint(_plugins(self._journal)):
            return self._journal.entries
        return transform(_booked(self._journal), self._journal.options, "beancount.plugins.implicit_prices")[
            0
        ]


def check(journal: BookedEntries, old: Checked | None) -> Checked:
    """`old` is of the journal that this one was made from."""
    if journal.options["plugin_processing_mode"] != "default" or _plugins(journal) - _OPENING - _PRICING:
        return Checked(journal)
    return _InParts(journal, old if isinstance(old, _InParts) else None)


def _plugins(journal: BookedEntries) -> set[str]:
    return {name for name, _ in journal.options["plugin"]}


def _booked(journal: BookedEntries) -> list[Any]:
    return [
        journal.recorded(each).booked if isinstance(each, data.Transaction) else each
        for each in journal.entries
        if not (isinstance(each, data.Transaction) and journal.recorded(each).dropped)
    ]


def _booking_errors(journal: BookedEntries) -> list[Any]:
    return [error for each in journal.faulty for error in each.errors]


def _by_account(transactions: Iterable[Any]) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for each in transactions:
        for account in {posting.account for posting in each.postings}:
            found[account].append(each)
    return dict(found)


def _same(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _with_automatic_opens(journal: BookedEntries) -> list[Any]:
    if _OPENING.isdisjoint(_plugins(journal)):
        return journal.directives
    firsts = [
        next((each.booked for each in used if any(p.account == name for p in each.booked.postings)), None)
        for name, used in journal.by_account.items()
    ]
    shown = sorted([*journal.directives, *filter(None, firsts)], key=data.entry_sortkey)
    entries, _ = transform(shown, journal.options, "beancount.plugins.auto_accounts")
    return [each for each in entries if not isinstance(each, data.Transaction)]


def _validate(transactions: list[Any], lives: list[Any], options: dict[str, Any]) -> list[Any]:
    if not transactions:
        return []
    errors = validation.validate(sorted([*lives, *transactions], key=data.entry_sortkey), options)
    return [error for error in errors if isinstance(error.entry, data.Transaction)]


def _root(account: str, among: Collection[str]) -> str | None:
    """The topmost of `among` that holds the account."""
    return min((name for name in accounts.parents(account) if name in among), key=len, default=None)


def _grouped(directives: list[Any]) -> dict[frozenset[str], list[Any]]:
    """An assertion counts sub-accounts, and a pad ties its account to its source."""
    given = [each for each in directives if isinstance(each, data.Balance | data.Pad)]
    watched = {each.account for each in given}
    roots = {name: _root(name, watched) or name for name in watched}
    groups = {root: frozenset([root]) for root in roots.values()}
    for each in given:
        if isinstance(each, data.Pad) and (source := _root(each.source_account, watched)):
            joined = groups[source] | groups[roots[each.account]]
            groups.update(dict.fromkeys(joined, joined))
    found = defaultdict(list)
    for each in given:
        found[groups[roots[each.account]]].append(each)
    return found


def _affected(roots: frozenset[str], given: list[Any], touched: dict[str, datetime.date]) -> bool:
    sources = {each.source_account for each in given if isinstance(each, data.Pad)}
    return any(
        day < given[-1].date and (name in sources or _root(name, roots)) for name, day in touched.items()
    )


def _assert(roots: frozenset[str], given: list[Any], lives: list[Any], journal: BookedEntries) -> _Group:
    days = sorted({each.date for each in given if isinstance(each, data.Balance)})
    # Lots matter only to a pad, which refuses to fill them.
    padded = any(isinstance(each, data.Pad) for each in given)
    sums: dict[int, dict[tuple[str, str, Any], Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for name in sorted(name for name in journal.by_account if _root(name, roots)):
        for each in journal.by_account[name]:
            period = bisect_right(days, each.raw.date)
            if period == len(days):
                break
            for posting in each.booked.postings:
                if posting.account == name:
                    number, currency = posting.units
                    sums[period][name, currency, posting.cost if padded else None] += number
    summaries = [
        data.Transaction(
            data.new_metadata("<sum>", 0),
            days[period] - datetime.timedelta(1),
            "*",
            None,
            "",
            data.EMPTY_SET,
            data.EMPTY_SET,
            [
                data.Posting(name, Amount(number, currency), cost, None, None, None)
                for (name, currency, cost), number in moved.items()
            ],
        )
        for period, moved in sums.items()
    ]
    own = [each for each in lives if _root(each.account, roots)]
    shown = sorted([*own, *given, *summaries], key=data.entry_sortkey)
    entries, errors = transform(shown, journal.options, "beancount.ops.pad", "beancount.ops.balance")
    # Sharing the directive's own metadata keeps what is made from it on the right line when it moves.
    metas = {place_of(each.meta): each.meta for each in given}
    made = [
        each._replace(meta=metas[place_of(each.meta)]) for each in entries if place_of(each.meta) in metas
    ]
    padding = [each for each in made if isinstance(each, data.Transaction)]
    return _Group(given, made, errors + _validate(padding, lives, journal.options))
