# mypy: allow-untyped-calls
"""Reads an agent's Beancount text. It is parsed and never loaded, so it can run and open nothing."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from beancount.core import data
from beancount.core.number import MISSING
from beancount.parser import lexer

from codeguard import Refuse
from codeguard_toolboxes.ledger import _parsing
from codeguard_toolboxes.ledger._balancing import needs_books
from codeguard_toolboxes.ledger._entries import Directive, Entry, Money, Posting, Rate, check_size

PROPOSED = "<entry>"
_LONGEST = 1_000_000
_ONLY = "an entry may hold only a transaction, or a statement of transactions, `balance` and `open`"
_COMMANDS = {"PLUGIN", "INCLUDE", "OPTION", "PUSHTAG", "POPTAG", "PUSHMETA", "POPMETA"}
_ROOTS = ("name_assets", "name_liabilities", "name_equity", "name_income", "name_expenses")
_PLACE = ("filename", "lineno")


def parse(text: str, options: Mapping[str, Any] | None = None) -> list[Any]:
    """The directives in `text`, as written. `options` gives the names of the books' root accounts."""
    text = text.removeprefix("\ufeff") + "\n"
    _screen(text)
    header = [f'option "{name}" "{options[name]}"\n' for name in _ROOTS] if options else []
    try:
        entries = _parsing.parse("".join(header) + text, PROPOSED).entries
    except _parsing.Unreadable as error:
        line = max(1, error.line - len(header))
        raise Refuse(f"line {line} of the entry is not valid Beancount: {error}") from error
    if not entries:
        raise Refuse("the text holds 0 transactions")
    for entry in entries:
        if not isinstance(entry, data.Transaction | data.Balance | data.Open):
            raise Refuse(f"{_ONLY}; remove the `{type(entry).__name__.lower()}` directive")
        if isinstance(entry, data.Balance) and entry.amount.number is not None:
            check_size(entry.amount.number, f"the balance of {entry.account}")
        for posting in getattr(entry, "postings", ()):
            for part in (posting.units, posting.cost, posting.price):
                for number in part if isinstance(part, tuple) else ():
                    if isinstance(number, Decimal):
                        check_size(number, f"an amount in {posting.account}")
    return entries


def _screen(text: str) -> None:
    if len(text) > _LONGEST:
        raise Refuse(f"the entry is longer than {_LONGEST:,} characters")
    if re.search("[\0\ud800-\udfff]", text):
        raise Refuse("the entry holds a NUL or an invalid character")
    for kind, line, word, value in lexer.lex_iter_string(text):
        if kind in _COMMANDS:
            raise Refuse(f"line {line}: {_ONLY}; remove `{word.decode()}`")
        if kind == "KEY" and value in _PLACE:
            raise Refuse(f"line {line}: the metadata key `{value}` is Beancount's own; use another")


def to_directive(entry: Any) -> Directive:
    if isinstance(entry, data.Balance):
        return Directive("balance", entry.date, entry.account, Money(*entry.amount))  # type: ignore[arg-type]
    return Directive("open", entry.date, entry.account, None, tuple(entry.currencies or ()))


def to_entry(transaction: data.Transaction, *, amounts: bool = True) -> Entry:
    """A parsed or booked transaction in our own terms; without `amounts`, its postings only name accounts."""
    return Entry(
        tuple(_posting(each) if amounts else Posting(each.account, None) for each in transaction.postings),
        transaction.date,
        transaction.flag or "*",
        transaction.payee or "",
        transaction.narration or "",
        tuple(sorted(transaction.tags or ())),
        tuple(sorted(transaction.links or ())),
        _own_meta(transaction.meta),
    )


def _posting(posting: Any) -> Posting:
    meta = _own_meta(posting.meta)
    # An Amount of zero is false, so absence is tested by identity.
    priced = posting.price is not None
    if not isinstance(posting.units, tuple) and not priced:
        return Posting(posting.account, None, flag=posting.flag, meta=meta)
    if posting.units is MISSING or MISSING in (*posting.units, *(posting.price if priced else ())):
        raise needs_books(f"completing the amount in {posting.account}")
    units = Money(*posting.units)
    price = Rate(Money(*posting.price)) if priced else None
    return Posting(posting.account, units, _cost(posting.cost, units), price, posting.flag, meta)


def _cost(cost: Any, units: Money) -> Rate | None:
    if cost is None:
        return None
    if hasattr(cost, "number"):
        return Rate(Money(cost.number, cost.currency), False, cost.date, cost.label)
    if MISSING in (cost.number_per, cost.number_total, cost.currency):
        return Rate(None, False, cost.date, cost.label)
    if cost.number_total is None:
        return Rate(Money(cost.number_per, cost.currency), False, cost.date, cost.label)
    whole = cost.number_total + (cost.number_per or 0) * abs(units.number)
    return Rate(Money(whole, cost.currency), True, cost.date, cost.label)


def _own_meta(meta: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        key: value if isinstance(value, str | int | Decimal | None) else str(value)
        for key, value in (meta or {}).items()
        if key not in _PLACE and not key.startswith("__")
    }
