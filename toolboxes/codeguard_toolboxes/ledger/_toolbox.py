"""The functions that rules call. Modules that import Beancount are imported only once there are books."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from codeguard import PolicyError, Refuse, toolbox
from codeguard_toolboxes.ledger._balancing import imbalances, movements
from codeguard_toolboxes.ledger._entries import read_date, within
from codeguard_toolboxes.ledger._reader import LiveBooks, Proposal, Reader, check_change
from codeguard_toolboxes.ledger._results import (
    BalanceChange,
    BrokenHabit,
    BudgetUse,
    Duplicate,
    EntryData,
    MovedPad,
    Transaction,
    entry_data,
)
from codeguard_toolboxes.ledger._writing import to_text

_DESCRIPTION = """Double-entry bookkeeping: balanced journal entries, accounts, locked periods, reconciled \
transactions, duplicates, budgets, balances and the habits of a Beancount ledger.
`entry` is the Beancount text of one transaction, a list of postings, or a mapping such as action.args with \
date, payee, narration and postings. A posting has account, and either a signed amount (debits positive) or \
debit and credit; it may have currency, cost and price. `replacing` is the id, link or text of the recorded \
transaction that an edit replaces; for a deletion pass entry=None with it. `pending` lists entries that were \
accepted but are not in the books yet. Without books (the `path` setting), only entry_imbalances, read_entry \
and entry_text work. A function that returns a list returns an empty one when nothing is wrong."""


@toolbox(name="ledger", description=_DESCRIPTION, examples=Path(__file__).parent / "examples", timeout=60)
class Ledger:
    """`path` is a Beancount ledger. `locked_through` locks that day and all before it."""

    def __init__(self, path: Path | None = None, locked_through: str | None = None) -> None:
        self._books = None if path is None else LiveBooks(Path(path).expanduser().absolute())
        try:
            self._locks = (
                [] if locked_through is None else [(read_date(locked_through, "locked_through"), "")]
            )
        except Refuse as refusal:
            raise PolicyError(f"ledger toolbox: {refusal.message}") from None

    def _reader(self) -> Reader:
        return Reader(self._books.current() if self._books else None)

    def entry_imbalances(
        self, entry: Proposal, tolerance: Decimal | None = None, replacing: Proposal | None = None
    ) -> list[str]:
        """Say, for each currency, how debits and credits differ. Needs no books.

        Counts costs, prices and one elided amount. By default half of the last decimal place is
        tolerated, as in Beancount; pass tolerance=0 for "exactly".
        """
        read = self._reader()
        return imbalances(read.complete(entry, read.replaced(replacing)), tolerance)

    def read_entry(self, entry: Proposal, replacing: Proposal | None = None) -> EntryData:
        """Return the entry's date, flag, payee, narration, tags, links, meta, postings and totals.

        Each posting has account, amount (signed, filled in if elided), currency, and weight and
        weight_currency (its value at cost or price). totals maps each currency to the sum of the debits.
        Needs no books.
        """
        read = self._reader()
        return entry_data(read.whole(entry, read.replaced(replacing)))

    def entry_text(self, entry: Proposal) -> str:
        """Return the entry as the Beancount text that is judged against the books. Needs no books."""
        read = self._reader()
        if isinstance(entry, str):
            read.parse(entry)
            return entry.removeprefix("\ufeff").strip("\n") + "\n"
        return to_text(read.outline(entry))

    def account_problems(self, entry: Proposal, replacing: Proposal | None = None) -> list[str]:
        """Name each account that does not exist, is not open on the date, or does not take the currency."""
        read = self._reader()
        books, outline = read.books, read.outline(entry)
        if not all(books.has_account(posting.account) for posting in outline.postings):
            return books.account_problems(outline)
        completed = read.complete(entry, read.replaced(replacing))
        return books.account_problems(outline if completed.faults else completed.entry)

    def period_lock_problems(self, entry: Proposal | None, replacing: Proposal | None = None) -> list[str]:
        """Say if the entry, or the transaction that it replaces, is dated in a locked (closed) period.

        Locks come from the ledger and from the toolbox's settings.
        """
        read = self._reader()
        locks = self._locks if self._locks and read.live is None else [*self._locks, *read.books.locks]
        old = read.replaced(replacing)
        check_change(entry, old)
        subjects = [] if entry is None else [("the entry", read.outline(entry))]
        subjects += [(f"the transaction at {old.where}", old.entry)] if old else []
        problems = []
        for name, subject in subjects:
            broken = [
                (through, account)
                for through, account in locks
                if subject.day <= through
                and (not account or any(within(posting.account, account) for posting in subject.postings))
            ]
            if broken:
                through, account = max(broken)
                locked = f"{account} is" if account else "the books are"
                problems.append(f"{name} is dated {subject.day}, and {locked} locked through {through}")
        return problems

    def find_transaction(self, reference: Proposal) -> Transaction:
        """Return a recorded transaction by its id, link or text: what read_entry gives, and more.

        where is its file and line. cleared: it is flagged "*". reconciled: it is marked as reconciled.
        asserted: a later balance assertion counts it. No match, or several, gives clarify.
        """
        read = self._reader()
        past = read.find(reference)
        from codeguard_toolboxes.ledger import _settled

        return {
            **entry_data(past.entry),
            "where": past.where,
            "cleared": _settled.is_cleared(past.entry),
            "reconciled": _settled.is_reconciled(past.entry),
            "asserted": _settled.is_asserted(read.books, past),
        }

    def settled_problems(
        self, entry: Proposal | None, replacing: Proposal, cleared: bool = True
    ) -> list[str]:
        """Say if an edit or a deletion (entry=None) would change a reconciled or cleared transaction.

        Pass cleared=False to protect only reconciled ones.
        """
        read = self._reader()
        old = read.find(replacing)
        from codeguard_toolboxes.ledger import _settled

        reconciled = _settled.is_reconciled(old.entry)
        if not (reconciled or (cleared and _settled.is_cleared(old.entry))):
            return []
        status = f"{old} is {'reconciled' if reconciled else 'cleared'}"
        if entry is None:
            return [f"{status}, and this would delete it"]
        changed = _settled.differences(old.entry, read.complete(entry, old).entry)
        return [f"{status}, and this would change its {', '.join(changed)}"] if changed else []

    def duplicate_transactions(
        self,
        entry: Proposal,
        days: int = 3,
        replacing: Proposal | None = None,
        pending: Sequence[Proposal] = (),
    ) -> list[Duplicate]:
        """Find transactions that the entry repeats: the same id, or the same payment and party within `days`.

        Each has message, where, date and days_apart.
        """
        read = self._reader()
        books, old = read.books, read.replaced(replacing)
        from codeguard_toolboxes.ledger._precedents import duplicates

        others = [(past.entry, past.where) for past in books.written if past is not old]
        others += [(read.whole(each), "pending") for each in pending]
        return duplicates(read.whole(entry, old), others, days, read.is_category)

    def ledger_balance(self, account: str, currency: str, on: str | None = None) -> Decimal:
        """Return the balance of an account and its sub-accounts, at the end of the day `on` or of the books.

        Debits are positive, so money owed on a liability is negative. An unknown account gives verify.
        """
        books = self._reader().books
        if not books.knows(account):
            raise Refuse(books.unknown(account), "verify")
        return books.balance(account, None if on is None else read_date(on, "`on`")).get(currency, Decimal(0))

    def balances_after(
        self, entry: Proposal | None, replacing: Proposal | None = None, pending: Sequence[Proposal] = ()
    ) -> list[BalanceChange]:
        """Return the balance of each account that the change touches, sub-accounts apart.

        Each has account, currency, change (this change alone; negative takes money out), before, after
        and lowest (the lowest end-of-day balance from the entry's date on; use it for overdrafts).
        """
        read = self._reader()
        old = read.replaced(replacing)
        after = read.run_with(entry, old, pending)
        from codeguard_toolboxes.ledger._effects import balance_changes

        new = None if entry is None else read.whole(entry, old)
        moves = movements(new) if new else {}
        for key, number in old.moves.items() if old else ():
            moves[key] = moves.get(key, Decimal(0)) - number
        since = min((each.day for each in (new, old and old.entry) if each), default=datetime.date.min)
        return balance_changes(read.books, after, moves, since)

    def budget_status(self, account: str, on: str) -> list[BudgetUse]:
        """Return the budgets that cover an account on a day, in the form that budget_overruns gives."""
        books = self._reader().books
        from codeguard_toolboxes.ledger._budgets import usage

        if not books.knows(account):
            raise Refuse(books.unknown(account), "verify")
        return usage(books, [account], read_date(on, "`on`"))

    def budget_overruns(
        self, entry: Proposal, replacing: Proposal | None = None, pending: Sequence[Proposal] = ()
    ) -> list[BudgetUse]:
        """Find the ledger's budgets that the entry adds to and leaves exceeded, not merely reached.

        Each has message, account, currency, period, start, end, limit, spent (before the entry),
        added and remaining (negative).
        """
        read = self._reader()
        books, old = read.books, read.replaced(replacing)
        from codeguard_toolboxes.ledger._budgets import usage

        new = read.whole(entry, old)
        accounts = {posting.account for posting in new.postings}
        uses = usage(books, accounts, new.day, new, old, [read.whole(each) for each in pending])
        return [use for use in uses if use["added"] > 0 and use["remaining"] < 0]

    def new_book_errors(self, entry: Proposal | None, replacing: Proposal | None = None) -> list[str]:
        """List every error that Beancount would newly report in the whole ledger after the change.

        That covers the entry's own faults, later balance assertions that it breaks and later sales
        that lose their lot. Errors that the books already have are left out.
        """
        read = self._reader()
        after = read.run_with(entry, read.replaced(replacing))
        from codeguard_toolboxes.ledger._effects import new_errors

        return new_errors(read.books, after)

    def moved_pads(self, entry: Proposal | None, replacing: Proposal | None = None) -> list[MovedPad]:
        """Find pads (automatic opening balances or adjustments) that would silently absorb the change.

        Each has message, where, date, account, currency, before and after.
        """
        read = self._reader()
        after = read.run_with(entry, read.replaced(replacing))
        from codeguard_toolboxes.ledger._effects import moved_pads

        return moved_pads(read.books, after)

    def entry_precedents(self, entry: Proposal, replacing: Proposal | None = None) -> list[EntryData]:
        """Return up to 24 confirmed transactions with the entry's payee or, lacking one, its narration.

        They are newest first, in the form that read_entry gives. Empty means a new payee.
        """
        read = self._reader()
        books, old = read.books, read.replaced(replacing)
        from codeguard_toolboxes.ledger._precedents import precedents

        others = [past for past in books.written if past is not old]
        return [entry_data(past.entry) for past in precedents(read.outline(entry), others)]

    def broken_habits(
        self, entry: Proposal, replacing: Proposal | None = None, min_precedents: int = 3
    ) -> list[BrokenHabit]:
        """Find how the entry departs from the usual booking of its payee or, lacking one, its narration.

        Each has message (which cites the precedents), precedents and kind: "account" (another
        category), "funding" (another bank account or card), "direction", "currency" or "amount".
        A payee with fewer than min_precedents earlier entries has no habits.
        """
        read = self._reader()
        books, old = read.books, read.replaced(replacing)
        from codeguard_toolboxes.ledger._precedents import broken_habits, precedents

        new = read.whole(entry, old)
        past = precedents(new, [each for each in books.written if each is not old])
        return broken_habits(new, past, max(1, min_precedents), read.is_category)
