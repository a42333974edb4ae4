"""Payees, as people and banks spell them."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from rapidfuzz import fuzz, process

from codeguard_toolboxes.ledger._entries import Entry
from codeguard_toolboxes.ledger._journal import BookedEntries, Recorded

_COMPANY = re.compile(r"\b(?:the|inc|llc|ltd|limited|co|corp|gmbh|plc|com|www)\b")
# What banks and card processors put before a name.
_CHANNEL = re.compile(r"^(?:(?:sq|tst|sp|pp|paypal|sumup|zettle) ?\*|(?:pos|ach|debit|card|purchase)\b| )+")
_MONTH = re.compile(
    r"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|q[1-4]|for)\b"
)
# What follows a name on a statement: a store's number, a company form or the way of payment.
_AFTER_NAME = re.compile(
    r"(?i)(?: store)?(?: ?# ?\d| \d{3})| (?:inc|llc|ltd|gmbh|plc|ach|pos|ppd|sepa|dd|autopay|pmt|payment)\b"
)
_REFERENCE = re.compile(r"\b\d+\b|\b(?=(?:[a-z]*\d){2})[a-z\d]{5,}\b")


@lru_cache(maxsize=100_000)
def _name(text: str, dated: bool = False) -> str:
    """Without case, accents, punctuation, references and company forms; if `dated`, without months too."""
    letters = re.sub("['\u2019\u0300-\u036f]", "", unicodedata.normalize("NFKD", text[:300].casefold()))
    plain = re.sub(r"[\W_]+", " ", _CHANNEL.sub("", letters) or letters)
    plain = re.sub(r"(?<=[a-z]) s\b(?! [a-z]\b)", "s", plain)  # A bank prints an apostrophe as a space.
    short = _COMPANY.sub(" ", _MONTH.sub(" ", plain) if dated else plain)
    return " ".join(_REFERENCE.sub(" ", short).split() or plain.split())


def party(payee: str | None, narration: str) -> str:
    return _name(payee) if payee else _name(narration, True)


@lru_cache(maxsize=100_000)
def _wording(narration: str) -> str:
    return " ".join(_name(narration, True).split()[:2])


@lru_cache(maxsize=100_000)
def words(payee: str | None, narration: str) -> tuple[str, ...]:
    text = f"{_name(payee or '')} {_name(narration, True)}"
    return tuple(dict.fromkeys(word for word in text.split() if len(word) >= 3 and word.isalpha()))


def same_party(one: Entry, other: Entry) -> bool:
    """Generous, since it is asked only of entries whose amounts already match."""
    if one.payee and other.payee:
        pairs = [(one.payee, other.payee)]
    else:
        pairs = [(f"{one.payee} {one.narration}", f"{other.payee} {other.narration}")]
        pairs += (
            [(one.payee or one.narration, other.payee or other.narration)] if one.payee or other.payee else []
        )
    if any(_resemble(_name(a), _name(b), bool(one.payee or other.payee)) for a, b in pairs):
        return True
    # An importer often keeps the bank's wording as the narration.
    return any(
        _name(a.payee) and f" {_name(a.payee)} " in f" {_name(b.narration)} "
        for a, b in ((one, other), (other, one))
    )


def _resemble(one: str, other: str, named: bool) -> bool:
    if not all(any(map(str.isalpha, name)) for name in (one, other)):
        return True
    if fuzz.token_set_ratio(one, other) >= 85:
        return True
    short, long = sorted((name.replace(" ", "") for name in (one, other)), key=len)
    if short == long or (len(short) >= 4 and short in long):
        return True
    first, second = sorted((name.split()[0] for name in (one, other)), key=len)
    initials = {"".join(word[0] for word in name.split()) for name in (one, other)}
    return (
        _abbreviates(short, long)
        or (first != second and _abbreviates(first, second))
        or (named and first == second and len(first) >= 4)
        or (len(first) >= 3 and first in initials)
    )


def _abbreviates(short: str, long: str) -> bool:
    letters = iter(long)
    return len(short) >= 4 and short[0] == long[0] and all(letter in letters for letter in short)


def _parties(transaction: Any) -> list[str]:
    return [] if transaction.flag == "!" else [party(transaction.payee, transaction.narration)]


def _wordings(transaction: Any) -> list[str]:
    return [] if transaction.flag == "!" else [_wording(transaction.narration)]


class Payees:
    """The confirmed transactions of each payee or, lacking one, narration; oldest first."""

    def __init__(self, journal: BookedEntries) -> None:
        self._journal = journal
        self._by_name = journal.index(_parties)

    def worded_like(self, narration: str) -> list[Recorded]:
        """Those of any payee whose narration starts with the same two words."""
        return self._journal.index(_wordings).get(_wording(narration), []) if narration else []

    def exactly(self, name: str) -> list[Recorded]:
        return self._by_name.get(name, [])

    def like(self, entry: Entry) -> list[Recorded]:
        """Those of its own name or, if that is new, of the known names that it is a spelling of."""
        wanted = party(entry.payee, entry.narration)
        if not wanted or wanted in self._by_name:
            return self.exactly(wanted)
        known, words = list(self._by_name), wanted.split()
        close = process.extract(wanted, known, scorer=fuzz.ratio, score_cutoff=90, limit=None)
        names = {name for name, _, _ in close} | {n for n in known if n.replace(" ", "") == "".join(words)}
        # A branch or a town may follow. One word is too little to go by: Uber Eats is not Uber.
        starts = [" ".join(words[:count]) for count in range(len(words) - 1, 1, -1)]
        starts.append(_name(_AFTER_NAME.split(entry.payee)[0]))
        if not names and entry.payee:
            names = {next((name for name in starts if name in self._by_name), "")}
        found = [each for name in sorted(names) for each in self.exactly(name)]
        return sorted(found, key=lambda each: each.raw.date)
