"""Compares an entry with earlier ones: is it one of them again, and does it keep to their habits?"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

from rapidfuzz import fuzz

from codeguard_toolboxes.ledger._balancing import movements
from codeguard_toolboxes.ledger._books import Recorded
from codeguard_toolboxes.ledger._entries import Entry, Money
from codeguard_toolboxes.ledger._results import BrokenHabit, Duplicate, debits

_COMPANY = re.compile(r"\b(?:the|inc|llc|ltd|limited|co|corp|gmbh|plc|com)\b")
_MONTH = re.compile(
    r"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|q[1-4]|for)\b"
)
_RECENT = 24
_CITED = 3


@lru_cache(maxsize=20_000)
def _name(text: str, dated: bool = False) -> str:
    """Without case, accents, punctuation, store numbers and company forms; if `dated`, without months too."""
    letters = unicodedata.normalize("NFKD", text[:300].casefold())
    plain = re.sub(r"[\W_]+", " ", re.sub("['\u2019\u0300-\u036f]", "", letters))
    short = _COMPANY.sub(" ", _MONTH.sub(" ", plain) if dated else plain)
    return " ".join(re.sub(r"\b\d+\b", " ", short).split() or plain.split())


def _alike(one: str, other: str) -> bool:
    return bool(one) and (one.replace(" ", "") == other.replace(" ", "") or fuzz.ratio(one, other) >= 90)


def _same_party(one: Entry, other: Entry) -> bool:
    """Generous, since it is asked only of entries whose amounts already match."""
    if one.payee and other.payee:
        names = [_name(one.payee), _name(other.payee)]
    else:
        names = [_name(f"{each.payee} {each.narration}") for each in (one, other)]
    return not all(names) or _alike(names[0], names[1]) or fuzz.token_set_ratio(names[0], names[1]) >= 85


def duplicates(
    entry: Entry, others: Sequence[tuple[Entry, str]], days: int, is_category: Callable[[str], bool]
) -> list[Duplicate]:
    """`others` pairs each entry with where it stands."""

    def payment(each: Entry) -> object:
        # The same payment filed under another expense is still the same payment.
        moves = movements(each)
        return {key: number for key, number in moves.items() if not is_category(key[0])} or moves

    accounts, own = {posting.account for posting in entry.postings}, payment(entry)
    same = [
        (other, where)
        for other, where in others
        if any(posting.account in accounts for posting in other.postings)
        and payment(other) == own
        and _same_party(entry, other)
    ]
    # A fare or a coffee recurs within days; only a second one on the same day is suspect.
    dates = sorted({other.day for other, _ in same})
    if sum((later - earlier).days <= days for earlier, later in pairwise(dates)) >= 3:
        days = 0
    found = [(other, where) for other, where in same if abs((other.day - entry.day).days) <= days]
    if entry.meta.get("id") is not None:
        named = [pair for pair in others if str(pair[0].meta.get("id")) == str(entry.meta["id"])]
        found += [pair for pair in named if pair not in found]
    return [
        {
            "message": f'it repeats {other.day} "{other.payee or other.narration}" ({where})',
            "where": where,
            "date": other.day.isoformat(),
            "days_apart": abs((other.day - entry.day).days),
        }
        for other, where in found
    ]


def precedents(entry: Entry, written: Sequence[Recorded]) -> list[Recorded]:
    """The latest confirmed transactions with this payee or, lacking one, this narration; newest first."""
    confirmed = [past for past in reversed(written) if past.entry.flag != "!"]
    if entry.payee:
        wanted = _name(entry.payee)
        names = [{_name(past.entry.payee or past.entry.narration)} for past in confirmed]
    else:
        wanted = _name(entry.narration, True)
        names = [{_name(past.entry.narration, True), _name(past.entry.payee, True)} for past in confirmed]
    known = {name for own in names for name in own if name}
    matching = {wanted} if wanted in known else {name for name in known if _alike(wanted, name)}
    return [past for past, own in zip(confirmed, names, strict=True) if own & matching][:_RECENT]


def broken_habits(
    entry: Entry, past: Sequence[Recorded], at_least: int, is_category: Callable[[str], bool]
) -> list[BrokenHabit]:
    if len(past) < at_least:
        return []
    name = entry.payee or entry.narration
    cited = [f"{each}: {_postings(each)}" for each in past[:_CITED]]
    habits = [*_accounts(entry, past, is_category), *_amounts(entry, past, at_least)]
    for habit in habits:
        habit["precedents"] = cited
        examples = ", ".join(f"{each.entry.date} at {each.where}" for each in past[:_CITED])
        habit["message"] = (
            f'the last {len(past)} entries for "{name:.80}" {habit["message"]} (see {examples})'
        )
    return habits


def _postings(past: Recorded) -> str:
    return ", ".join(
        f"{account} {Money(number, currency)}" for (account, currency), number in past.moves.items()
    )


def _accounts(
    entry: Entry, past: Sequence[Recorded], is_category: Callable[[str], bool]
) -> Iterator[BrokenHabit]:
    moves = movements(entry)
    used = [{account for account, _ in each.moves} for each in past]
    seen = Counter(account for accounts in used for account in accounts)
    has_category = any(is_category(account) for account, _ in moves)
    for account in dict.fromkeys(account for account, _ in moves if account not in seen):
        # With no income or expense in the entry, the new account is what the money was for.
        funding = has_category and not is_category(account)
        usual = [name for name in seen if is_category(name) != funding] or list(seen)
        # The share of precedents that were themselves a one-off estimates the chance of another.
        one_offs = sum(any(seen[name] == 1 for name in accounts if name in usual) for accounts in used)
        if one_offs * 4 <= len(past):
            listed = ", ".join(sorted(usual, key=lambda name: (-seen[name], name))[:4])
            message = f"used {listed}, never {account}"
            yield {"kind": "funding" if funding else "account", "message": message, "precedents": []}
    flipped = [
        key[0]
        for key, number in moves.items()
        if (earlier := [each.moves[key] for each in past if key in each.moves])
        and len(earlier) * 2 > len(past)
        and all(other * number < 0 for other in earlier)
    ]
    if flipped:
        message = f"moved money the other way in {', '.join(flipped)}"
        yield {"kind": "direction", "message": message, "precedents": []}


def _amounts(entry: Entry, past: Sequence[Recorded], at_least: int) -> Iterator[BrokenHabit]:
    earlier = [debits(each.entry) for each in past]
    currencies = sorted({currency for each in earlier for currency in each})
    for currency, number in debits(entry).items():
        sizes = sorted(each[currency] for each in earlier if currency in each)
        if not sizes:
            message = f"were in {', '.join(currencies)}, never {currency}"
            yield {"kind": "currency", "message": message, "precedents": []}
        if len(sizes) < at_least or number == earlier[0].get(currency):
            continue
        # One freak in ten at either end does not widen the habit.
        trim = len(sizes) // 10
        low, high = sizes[trim], sizes[-1 - trim]
        fixed = high <= low * Decimal("1.02")
        slack = Decimal("1.1") if fixed else min(max(high / low, Decimal("1.5")), Decimal(2))
        if number > high * slack or number < low / (slack if fixed else slack * 2):
            usual = str(Money(high, currency)) if low == high else f"{low:f} to {Money(high, currency)}"
            message = f"were usually {usual}, not {Money(number, currency)}"
            yield {"kind": "amount", "message": message, "precedents": []}
