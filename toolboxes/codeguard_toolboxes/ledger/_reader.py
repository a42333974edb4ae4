"""Turns what a rule passes into entries, with the books if there are any and without if not."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codeguard import PolicyError, Refuse
from codeguard_toolboxes.ledger import _balancing
from codeguard_toolboxes.ledger._balancing import Completed, movements, needs_books
from codeguard_toolboxes.ledger._entries import Directive, Entry, from_json, id_of
from codeguard_toolboxes.ledger._writing import to_text

if TYPE_CHECKING:
    from codeguard_toolboxes.ledger._books import CheckedLedger
    from codeguard_toolboxes.ledger._journal import Recorded
    from codeguard_toolboxes.ledger._loading import Source

# Beancount text, a transaction object, a list of postings, or a statement of several entries.
Proposal = str | dict[str, Any] | list[Any]


def require_beancount(what: str) -> None:
    if find_spec("beancount") is None:
        raise PolicyError(f'{what} needs Beancount; run: pip install ".[ledger]"')


class LiveBooks:
    """A ledger that is loaded on first use, and brought up to date when one of its files has changed."""

    def __init__(self, path: Path, id_key: str) -> None:
        self._path, self._id_key = path, id_key
        self._loaded: tuple[Source, CheckedLedger] | None = None
        self._reader = Reader(None, id_key)
        self._lock = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator["Reader"]:
        """One call at a time, since an update renumbers the entries that it keeps."""
        with self._lock:
            if self._loaded is None or not self._loaded[0].unchanged():
                require_beancount("reading a ledger")
                from codeguard_toolboxes.ledger._books import load

                old, self._loaded = self._loaded, None
                self._loaded = load(self._path, old)
                self._reader = Reader(self._loaded[1], self._id_key)
            yield self._reader


@dataclass(frozen=True)
class Reader:
    """Reads against one state of the books."""

    live: "CheckedLedger | None"
    id_key: str
    # The latest changes tried, so that the rules of one check share the work.
    _tried: "dict[object, CheckedLedger]" = field(default_factory=dict)

    @property
    def books(self) -> "CheckedLedger":
        if self.live is None:
            raise needs_books("this check")
        return self.live

    def text(self, value: Proposal, replaced: "Recorded | None" = None) -> str:
        if isinstance(value, str):
            return to_text(value)
        return "\n".join(map(to_text, self._json(value, replaced)))

    def parse(self, text: str) -> list[Any]:
        require_beancount("an entry written as text")
        from codeguard_toolboxes.ledger._text import parse

        return parse(text, self.live.options if self.live else None)

    def outline(self, value: Proposal, amounts: bool = False) -> list[Entry | Directive]:
        """Each item with its date and accounts, even one that cannot be booked."""
        found: list[Entry | Directive] = []
        for item in [value] if isinstance(value, str) else self._json(value, None):
            if isinstance(item, str):
                parsed = self.parse(item)
                from codeguard_toolboxes.ledger._text import to_directive, to_entry

                found += [
                    to_entry(each, amounts=amounts) if hasattr(each, "postings") else to_directive(each)
                    for each in parsed
                ]
            else:
                found.append(item)
        return found

    def complete(
        self, value: Proposal, replaced: "Recorded | None" = None, pending: Sequence[Proposal] = ()
    ) -> list[Completed]:
        """Each transaction of `pending` and then of `value`, booked against the lots that are then held."""
        if self.live is None or (not pending and self._is_undated(value)):
            items = self.outline(value, amounts=True)
            return [_balancing.complete(each) for each in items if isinstance(each, Entry)]
        journal = self.after(value, replaced, pending).journal
        transactions = [journal.recorded(each) for each in journal.proposed if hasattr(each, "postings")]
        return [each.completed(journal.options) for each in transactions]

    def whole(self, value: Proposal, replaced: "Recorded | None" = None) -> list[Entry]:
        return [each.whole() for each in self.complete(value, replaced)]

    def with_pending(
        self, value: Proposal, replaced: "Recorded | None", pending: Sequence[Proposal]
    ) -> tuple[list[Entry], list[Entry]]:
        """The transactions of `value`, and those of `pending`."""
        entries = [each.whole() for each in self.complete(value, replaced, pending)]
        start = len(entries) - sum(isinstance(each, Entry) for each in self.outline(value))
        return entries[start:], entries[:start]

    def one(self, value: Proposal) -> Entry:
        first, *rest = self.outline(value)
        if rest or not isinstance(first, Entry):
            raise Refuse("this is a statement, where exactly one transaction is expected; send one at a time")
        return first

    def find(self, reference: Proposal | int) -> "Recorded":
        """By id, link, place or hash, or by the transaction's own text or JSON."""
        books = self.books
        if isinstance(reference, int) or (isinstance(reference, str) and "\n" not in reference.strip()):
            return books.find(str(reference).strip(), self.id_key)
        from codeguard_toolboxes.ledger._books import only

        wanted = self.one(reference)
        found = [
            past
            for past in books.journal.transactions
            if past.raw.date == wanted.date
            and (past.entry.payee, past.entry.narration) == (wanted.payee, wanted.narration)
            and movements(self.complete(reference, past)[0].entry) == past.moves
        ]
        own = id_of(wanted.meta.get(self.id_key))
        named = [past for past in found if own and id_of(past.entry.meta.get(self.id_key)) == own]
        return only(named or found, "that entry")

    def replaced(self, reference: Proposal | int | None) -> "Recorded | None":
        return None if reference is None else self.find(reference)

    def after(
        self, value: Proposal | None, replaced: "Recorded | None", pending: Sequence[Proposal] = ()
    ) -> "CheckedLedger":
        """The books as they would be."""
        books = self.books
        check_change(value, replaced)
        texts = [self.text(each) for each in pending]
        texts += [] if value is None else [self.text(value, replaced)]
        key = (*texts, replaced)
        if key not in self._tried:
            if len(self._tried) >= 2:
                del self._tried[next(iter(self._tried))]
            self._tried[key] = books.changed([each for text in texts for each in self.parse(text)], replaced)
        return self._tried[key]

    def _is_undated(self, value: Proposal) -> bool:
        return not isinstance(value, str) and all(
            isinstance(each, Entry) and each.date is None and not any(p.cost for p in each.postings)
            for each in self._json(value, None)
        )

    def _json(self, value: Proposal, replaced: "Recorded | None") -> list[Entry | Directive | str]:
        if replaced and isinstance(value, Mapping) and self._is_reference(value, replaced):
            value = {key: part for key, part in value.items() if key != "id"}
        return from_json(value, self.live.currency if self.live else "", self.id_key)

    def _is_reference(self, value: Mapping[str, Any], replaced: "Recorded") -> bool:
        """Whether the `id` of an edit only says what it replaces."""
        given = id_of(value.get("id"))
        if given is None or given == id_of(replaced.raw.meta.get(self.id_key)):
            return False
        try:
            return self.books.find(given, self.id_key) is replaced
        except Refuse:
            return False


def check_change(value: Proposal | None, replaced: object) -> None:
    if value is None and replaced is None:
        raise Refuse("neither an entry nor a transaction to remove was given", "clarify")
