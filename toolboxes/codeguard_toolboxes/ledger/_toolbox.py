"""The functions that rules call. Modules that import Beancount are imported only once there are books."""

import datetime
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from decimal import Decimal
from pathlib import Path

from codeguard import PolicyError, Refuse, toolbox
from codeguard_toolboxes.ledger._balancing import imbalances
from codeguard_toolboxes.ledger._entries import Directive, Entry, id_of, read_date, within
from codeguard_toolboxes.ledger._reader import LiveBooks, Proposal, Reader, check_change
from codeguard_toolboxes.ledger._results import (
    BalanceChange,
    BrokenHabit,
    BudgetUse,
    Duplicate,
    EntryData,
    MovedPad,
    StatementData,
    Transaction,
    entry_data,
)

_DESCRIPTION = """Double-entry bookkeeping: balanced journal entries, accounts, locked periods, reconciled \
transactions, duplicates, budgets, balances and the habits of a Beancount ledger.
`entry` is the Beancount text of one transaction, a list of postings, or a mapping such as action.args \
with date, payee, narration and postings. A posting has account, and either a signed amount (debits \
positive) or debit and credit; it may have currency, cost and price. `entry` may also be a whole \
statement: text with several transactions and balance and open directives, or a list of entries. \
`replacing` is the id, link or text of the recorded transaction that an edit replaces; for a deletion pass \
entry=None with it. `pending` lists entries that were accepted but are not in the books yet. Without books \
(the `path` setting), only entry_imbalances, read_entry, read_statement and entry_text work. A function \
that returns a list returns an empty one when nothing is wrong."""


@toolbox(name="ledger", description=_DESCRIPTION, examples=Path(__file__).parent / "examples", timeout=60)
class Ledger:
    """`path` is a Beancount ledger. `locked_through` locks that day and all before it.

    `id_key` is the metadata that holds a bank's id. `trust_ids` says that the agent cannot make one up.
    """

    def __init__(
        self,
        path: Path | None = None,
        locked_through: datetime.date | str | None = None,
        id_key: str = "id",
        trust_ids: bool = False,
    ) -> None:
        if not (isinstance(id_key, str) and re.fullmatch(r"[a-z][A-Za-z0-9_-]+", id_key)):
            raise PolicyError(f"ledger toolbox: id_key is {id_key!r}; give a metadata key, such as fitid")
        if not isinstance(trust_ids, bool):
            raise PolicyError(f"ledger toolbox: trust_ids is {trust_ids!r}; give true or false")
        self._id_key, self._trust_ids = id_key, trust_ids
        self._books = None if path is None else LiveBooks(Path(path).expanduser().absolute(), id_key)
        try:
            self._locks = (
                [] if locked_through is None else [(read_date(locked_through, "locked_through"), "")]
            )
        except Refuse as refusal:
            raise PolicyError(f"ledger toolbox: {refusal.message}") from None

    def _reading(self) -> AbstractContextManager[Reader]:
        return self._books.reading() if self._books else nullcontext(Reader(None, self._id_key))

    def entry_imbalances(
        self, entry: Proposal, tolerance: Decimal | None = None, replacing: Proposal | None = None
    ) -> list[str]:
        """Say, for each currency, how debits and credits differ. Needs no books.

        Counts costs, prices and one elided amount. By default half of the last decimal place is
        tolerated, as in Beancount; pass tolerance=0 for "exactly".
        """
        with self._reading() as read:
            completed = read.complete(entry, read.replaced(replacing))
            return [
                problem if len(completed) == 1 else f"entry {n}: {problem}"
                for n, each in enumerate(completed, 1)
                for problem in imbalances(each, tolerance)
            ]

    def read_entry(self, entry: Proposal, replacing: Proposal | None = None) -> EntryData:
        """Return the entry's date, flag, payee, narration, tags, links, meta, postings and totals.

        Each posting has account, amount (signed, filled in if elided), currency, and weight and
        weight_currency (its value at cost or price). totals maps each currency to the sum of the debits.
        Needs no books. A statement is denied: use read_statement for that.
        """
        with self._reading() as read:
            read.one(entry)
            return entry_data(read.whole(entry, read.replaced(replacing))[0])

    def read_statement(self, entry: Proposal) -> StatementData:
        """Return a statement's transactions (as read_entry does), its balances and the accounts it opens.

        A single entry counts as a statement of one. Needs no books.
        """
        with self._reading() as read:
            directives = [each for each in read.outline(entry) if isinstance(each, Directive)]
            return {
                "transactions": [entry_data(each) for each in read.whole(entry)],
                "balances": [
                    {
                        "date": each.day.isoformat(),
                        "account": each.account,
                        "amount": each.amount.number,
                        "currency": each.amount.currency,
                    }
                    for each in directives
                    if each.amount
                ],
                "opens": [each.account for each in directives if each.kind == "open"],
            }

    def entry_text(self, entry: Proposal) -> str:
        """Return the entry as the Beancount text that is judged against the books. Needs no books."""
        with self._reading() as read:
            read.outline(entry)
            return read.text(entry)

    def account_problems(self, entry: Proposal, replacing: Proposal | None = None) -> list[str]:
        """Name each account that does not exist, is not open on the date, or does not take the currency.

        An account that the statement itself opens exists; read_statement lists those.
        """
        with self._reading() as read:
            books, items = read.books, read.outline(entry)
            opens = [each for each in items if isinstance(each, Directive) and each.kind == "open"]
            opening = {each.account: each for each in opens}
            entries = [each for each in items if isinstance(each, Entry)]
            # A plugin may open an account on the day of its first use.
            after = read.after(entry, read.replaced(replacing)) if books.options["plugin"] else books
            if all(after.has_account(p.account) or p.account in opening for e in entries for p in e.postings):
                entries = [each.entry for each in read.complete(entry, read.replaced(replacing))]
            balances = [each for each in items if isinstance(each, Directive) and each.amount]
            problems = [f"{name} is already open" for name in opening if name in books.journal.opens]
            subjects: list[Entry | Directive] = [*entries, *balances]
            for each in subjects:
                problems += books.account_problems(each, opening, after)
            return list(dict.fromkeys(problems))

    def period_lock_problems(self, entry: Proposal | None, replacing: Proposal | None = None) -> list[str]:
        """Say if the entry, or the transaction that it replaces, is dated in a locked (closed) period.

        Locks come from the ledger and from the toolbox's settings.
        """
        with self._reading() as read:
            locks = self._locks if self._locks and read.live is None else [*self._locks, *read.books.locks]
            old = read.replaced(replacing)
            check_change(entry, old)
            items = [] if entry is None else read.outline(entry)
            subjects = [("the entry" if len(items) == 1 else "an entry", each) for each in items]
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
            return list(dict.fromkeys(problems))

    def find_transaction(self, reference: Proposal) -> Transaction:
        """Return a recorded transaction by its id, link or text: what read_entry gives, and more.

        where is its file and line. cleared: it is flagged "*". reconciled: it is marked as reconciled.
        asserted: a later balance assertion counts it. No match, or several, gives clarify.
        """
        with self._reading() as read:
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

        Pass cleared=False to protect only reconciled ones. Where only some postings are marked, the
        others may be recategorised.
        """
        with self._reading() as read:
            old = read.find(replacing)
            from codeguard_toolboxes.ledger import _settled

            reconciled = _settled.is_reconciled(old.entry)
            if not (reconciled or (cleared and _settled.is_cleared(old.entry))):
                return []
            status = f"{old} is {'reconciled' if reconciled else 'cleared'}"
            new = [] if entry is None else read.complete(entry, old)
            if len(new) != 1:
                return [f"{status}, and this would {'replace it with several' if new else 'delete it'}"]
            changed = _settled.differences(old.entry, new[0].entry, cleared)
            return [f"{status}, and this would change its {', '.join(changed)}"] if changed else []

    def duplicate_transactions(
        self,
        entry: Proposal,
        days: int = 3,
        replacing: Proposal | None = None,
        pending: Sequence[Proposal] = (),
    ) -> list[Duplicate]:
        """Find transactions that the entry repeats: by id, or as the same payment or transfer within `days`.

        Each has message, where, date, days_apart and certain. Deny if one is certain (its id is already
        booked); the others are look-alikes, which the user can confirm. A look-alike with a different id
        gives confirm by itself; where the context lists the bank's ids, use duplicates_unless_vouched.
        """
        return self.duplicates_unless_vouched(entry, (), days, replacing, pending)

    def duplicates_unless_vouched(
        self,
        entry: Proposal,
        vouched_ids: Sequence[str],
        days: int = 3,
        replacing: Proposal | None = None,
        pending: Sequence[Proposal] = (),
    ) -> list[Duplicate]:
        """As duplicate_transactions, but an entry whose id is in vouched_ids repeats none with another id.

        Take vouched_ids only from the context, since an agent can invent an id.
        """
        with self._reading() as read:
            books, old = read.books, read.replaced(replacing)
            from codeguard_toolboxes.ledger._duplicates import duplicates

            known = {
                id_of(each) for each in ([vouched_ids] if isinstance(vouched_ids, str) else vouched_ids or ())
            }
            new, waiting = read.with_pending(entry, old, pending)
            return duplicates(
                books, new, waiting, old, int(days), self._id_key, lambda own: self._trust_ids or own in known
            )

    def ledger_balance(self, account: str, currency: str, on: str | None = None) -> Decimal:
        """Return the balance of an account and its sub-accounts, at the end of the day `on` or of the books.

        Debits are positive, so money owed on a liability is negative. An unknown account gives verify.
        """
        with self._reading() as read:
            books = read.books
            if not books.knows(account):
                raise Refuse(books.unknown(account), "verify")
            day = None if on is None else read_date(on, "`on`")
            return books.balance(account, day).get(currency, Decimal(0))

    def balances_after(
        self, entry: Proposal | None, replacing: Proposal | None = None, pending: Sequence[Proposal] = ()
    ) -> list[BalanceChange]:
        """Return the balance of each account that the change touches, sub-accounts apart.

        Each has account, currency, change (this change alone; negative takes money out), before, after
        and lowest (the lowest end-of-day balance from the entry's date on; use it for overdrafts).
        """
        with self._reading() as read:
            old = read.replaced(replacing)
            after = read.after(entry, old, pending)
            from codeguard_toolboxes.ledger._effects import balance_changes

            new = [] if entry is None else read.with_pending(entry, old, pending)[0]
            return balance_changes(read.books, after, new, old)

    def budget_status(self, account: str, on: str) -> list[BudgetUse]:
        """Return the budgets that cover an account on a day, in the form that budget_overruns gives."""
        with self._reading() as read:
            books = read.books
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
        with self._reading() as read:
            books, old = read.books, read.replaced(replacing)
            from codeguard_toolboxes.ledger._budgets import usage

            new, waiting = read.with_pending(entry, old, pending)
            accounts = {posting.account for each in new for posting in each.postings}
            days = sorted({each.day for each in new})
            uses = {
                use["message"]: use for day in days for use in usage(books, accounts, day, new, old, waiting)
            }
            return [use for use in uses.values() if use["added"] > 0 and use["remaining"] < 0]

    def new_book_errors(self, entry: Proposal | None, replacing: Proposal | None = None) -> list[str]:
        """List every error that Beancount would newly report in the whole ledger after the change.

        That covers the entry's own faults, later balance assertions that it breaks and later sales
        that lose their lot. Errors that the books already have are left out.
        """
        with self._reading() as read:
            after = read.after(entry, read.replaced(replacing))
            from codeguard_toolboxes.ledger._effects import new_errors

            return new_errors(read.books, after)

    def moved_pads(self, entry: Proposal | None, replacing: Proposal | None = None) -> list[MovedPad]:
        """Find pads (automatic opening balances or adjustments) that would silently absorb the change.

        Each has message, where, date, account, currency, before and after.
        """
        with self._reading() as read:
            after = read.after(entry, read.replaced(replacing))
            from codeguard_toolboxes.ledger._effects import moved_pads

            return moved_pads(read.books, after)

    def entry_precedents(self, entry: Proposal, replacing: Proposal | None = None) -> list[EntryData]:
        """Return up to 24 confirmed transactions with the entry's payee or, lacking one, its narration.

        They are newest first, in the form that read_entry gives. Empty means a new payee.
        """
        with self._reading() as read:
            books, old = read.books, read.replaced(replacing)
            from codeguard_toolboxes.ledger._habits import RECENT, precedents

            return [entry_data(past.entry) for past in precedents(books, read.one(entry), old)[:RECENT]]

    def broken_habits(
        self, entry: Proposal, replacing: Proposal | None = None, min_precedents: int = 3
    ) -> list[BrokenHabit]:
        """Find how the entry departs from the usual booking of its payee or, lacking one, its narration.

        Each has message (which cites the precedents), precedents and kind: "account" (another
        category), "funding" (another bank account or card), "direction", "currency" or "amount".
        A payee with fewer than min_precedents earlier entries has no habits. A habit is a guess that
        only the user can settle, so answer it with confirm.
        """
        with self._reading() as read:
            books, old = read.books, read.replaced(replacing)
            from codeguard_toolboxes.ledger._habits import broken_habits

            return broken_habits(books, read.whole(entry, old), old, max(1, min_precedents))
