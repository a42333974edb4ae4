"""Turns what a rule passes into entries, with the books if there are any and without if not."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codeguard import PolicyError, Refuse
from codeguard_toolboxes.ledger import _balancing
from codeguard_toolboxes.ledger._balancing import Completed, movements, needs_books
from codeguard_toolboxes.ledger._entries import Entry, from_json
from codeguard_toolboxes.ledger._writing import to_text

if TYPE_CHECKING:
    from beancount.core.data import Transaction

    from codeguard_toolboxes.ledger._books import Books, Recorded
    from codeguard_toolboxes.ledger._loading import Result

# Beancount text, a transaction object, or a list of postings.
Proposal = str | dict[str, Any] | list[Any]


def require_beancount(what: str) -> None:
    if find_spec("beancount") is None:
        raise PolicyError(f'{what} needs Beancount; run: pip install "codeguard-policy[ledger]"')


class LiveBooks:
    """A ledger that is loaded on first use, and again only when one of its files has changed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._books: Books | None = None
        self._lock = threading.Lock()

    def current(self) -> "Books":
        with self._lock:
            if self._books is None or not self._books.source.unchanged():
                require_beancount("reading a ledger")
                from codeguard_toolboxes.ledger._books import Books

                self._books = Books(self._path)
            return self._books


@dataclass(frozen=True)
class Reader:
    """Serves one call, so that all of it sees the same state of the books."""

    live: "Books | None"

    @property
    def books(self) -> "Books":
        if self.live is None:
            raise needs_books("this check")
        return self.live

    def parse(self, value: Proposal) -> "Transaction":
        require_beancount("an entry written as text")
        from codeguard_toolboxes.ledger._text import parse

        text = value if isinstance(value, str) else to_text(self._json(value))
        return parse(text, self.live.options if self.live else None)

    def outline(self, value: Proposal) -> Entry:
        """The date and accounts of an entry, even one that cannot be booked."""
        if not isinstance(value, str):
            return self._json(value)
        transaction = self.parse(value)
        from codeguard_toolboxes.ledger._text import to_entry

        return to_entry(transaction, amounts=False)

    def complete(self, value: Proposal, replaced: "Recorded | None" = None) -> Completed:
        if isinstance(value, str):
            transaction = self.parse(value)
            from codeguard_toolboxes.ledger._text import to_entry

            if self.live is None:
                return _balancing.complete(to_entry(transaction))
            return self.live.complete(transaction, replaced)
        entry = self._json(value)
        if self.live is None or (entry.date is None and not any(each.cost for each in entry.postings)):
            return _balancing.complete(entry)
        return self.live.complete(self.parse(value), replaced)

    def whole(self, value: Proposal, replaced: "Recorded | None" = None) -> Entry:
        return self.complete(value, replaced).whole()

    def find(self, reference: Proposal | int) -> "Recorded":
        """By id, link, place or hash, or by the transaction's own text or JSON."""
        books = self.books
        if isinstance(reference, int) or (isinstance(reference, str) and "\n" not in reference.strip()):
            return books.find(str(reference).strip())
        from codeguard_toolboxes.ledger._books import only

        wanted = self.outline(reference)
        found = [
            past
            for past in books.written
            if _heading(past.entry) == _heading(wanted)
            and movements(self.complete(reference, past).entry) == past.moves
        ]
        return only(found, "that entry")

    def replaced(self, reference: Proposal | int | None) -> "Recorded | None":
        return None if reference is None else self.find(reference)

    def run_with(
        self, value: Proposal | None, replaced: "Recorded | None", pending: Sequence[Proposal] = ()
    ) -> "Result":
        books = self.books
        check_change(value, replaced)
        return books.run_with([self.parse(each) for each in (*pending, value) if each is not None], replaced)

    def is_category(self, account: str) -> bool:
        return account.partition(":")[0] in self.books.categories

    def _json(self, value: Proposal) -> Entry:
        return from_json(value, self.live.currency if self.live else "")


def check_change(value: Proposal | None, replaced: object) -> None:
    if value is None and replaced is None:
        raise Refuse("neither an entry nor a transaction to remove was given", "clarify")


def _heading(entry: Entry) -> object:
    return entry.date, entry.payee, entry.narration
