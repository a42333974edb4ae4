"""Whether an entry's category is unlikely for its payee and its words, in books where payees have several."""

from collections import Counter, defaultdict

from codeguard_toolboxes.ledger._books import CheckedLedger
from codeguard_toolboxes.ledger._entries import Entry
from codeguard_toolboxes.ledger._journal import Recorded
from codeguard_toolboxes.ledger._names import party, words

_LEARNT = 2000
# Questions are tried on this many of the books' latest transactions. These are asked only as far as
# questions of all kinds together would have stopped fewer than one in `_ONE_IN`.
TRIED, _ONE_IN = 400, 80
_UNLIKELY = 0.02


# A word and "", or "" and a payee.
_Key = tuple[str, str]


def _keys(payee: str | None, narration: str) -> list[_Key]:
    """The payee comes first."""
    return [("", party(payee, narration)), *((word, "") for word in words(payee, narration))]


class Filing:
    """The categories that each payee and word has had, and how surprising the books' own entries were."""

    def __init__(
        self, books: CheckedLedger, replaced: Recorded | None, at_least: int, asked: set[Recorded]
    ) -> None:
        """`asked` holds the transactions that another question would have stopped."""
        self._at_least = at_least
        self._past: dict[_Key, list[Recorded]] = defaultdict(list)
        self._used: dict[_Key, Counter[str]] = defaultdict(Counter)
        # How many payees each category has had. One with many is a likely first for another.
        self._payees: Counter[str] = Counter()
        latest = [e for e in books.journal.transactions[-_LEARNT:] if e.raw.flag != "!" and e is not replaced]
        chances = []
        for n, each in enumerate(latest):
            keys = _keys(each.raw.payee, each.raw.narration)
            accounts = sorted(filter(books.is_category, each.accounts))
            if n >= len(latest) - TRIED and each not in asked:
                chances.append(min((self._chance(keys, account)[0] for account in accounts), default=1))
            self._payees.update(account for account in accounts if account not in self._used[keys[0]])
            for key in keys if accounts else ():
                self._used[key].update(accounts)
                self._past[key].append(each)
        tolerated = min(len(latest), TRIED) // _ONE_IN - len(asked)
        self._limit = min(_UNLIKELY, sorted(chances)[tolerated - 1]) if tolerated > 0 else 0

    def against(self, entry: Entry, account: str) -> tuple[str, list[str], list[Recorded]] | None:
        """The word that makes the account unlikely ("" for the payee), its categories and its precedents."""
        chance, key = self._chance(_keys(entry.payee, entry.narration), account)
        if chance >= self._limit:
            return None
        return key[0], [name for name, _ in self._used[key].most_common()], self._past[key][::-1]

    def _chance(self, keys: list[_Key], account: str) -> tuple[float, _Key]:
        """The lowest that any key gives, or 1 if the payee has used the account or a word often has."""
        used, past = self._used, self._past
        if account in used[keys[0]] or any(used[key][account] * 5 > len(past[key]) for key in keys):
            return 1, keys[0]
        share = (self._payees[account] + 1) / (self._payees.total() + len(self._payees) + 1)
        # The chance of any new category is Witten and Bell's: how often one has been new so far.
        found = [
            (share * len(used[key]) / (len(used[key]) + len(past[key])), key)
            for key in keys
            if any(key) and len(past[key]) >= self._at_least and account not in used[key]
        ]
        return min(found, default=(1, keys[0]))
