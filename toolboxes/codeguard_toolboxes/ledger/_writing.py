"""Writes an entry as Beancount text, such that no value can become a line of its own."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from codeguard import Refuse
from codeguard_toolboxes.ledger._entries import Directive, Entry, Money, Posting, check_size

_FORMS = {
    "account": r"(?:[A-Z]|[^\x00-\x7f\s])(?:[\w-]|[^\x00-\x7f\s])*(?::(?:[\w-]|[^\x00-\x7f\s])+)+",
    "currency": r"/?[A-Z0-9][A-Z0-9'._-]*",
    "flag": r"[*!&#?%A-Z]|txn",
    "tag or link": r"[A-Za-z0-9_/.-]+",
    "metadata key": r"[a-z][A-Za-z0-9_-]+",
}


def to_text(entry: Entry | Directive | str) -> str:
    if isinstance(entry, str):
        return entry.removeprefix("\ufeff").strip("\n") + "\n"
    if isinstance(entry, Directive):
        rest = ",".join(_word(currency, "currency") for currency in entry.currencies)
        rest = _money(entry.amount) if entry.amount else rest
        return f"{entry.day} {entry.kind} {_word(entry.account, 'account')} {rest}".rstrip() + "\n"
    words = [entry.day.isoformat(), _word(entry.flag, "flag")]
    words += [_quoted(entry.payee)] if entry.payee else []
    words += [_quoted(entry.narration)]
    words += ["#" + _word(tag, "tag or link") for tag in entry.tags]
    words += ["^" + _word(link, "tag or link") for link in entry.links]
    lines = [" ".join(words), *_meta(entry.meta, "  ")]
    for posting in entry.postings:
        lines += ["  " + _posting(posting), *_meta(posting.meta, "    ")]
    return "\n".join(lines) + "\n"


def _posting(posting: Posting) -> str:
    text = _word(posting.account, "account")
    if posting.flag:
        text = f"{_word(posting.flag, 'flag')} {text}"
    if posting.units:
        text += "  " + _money(posting.units)
    if cost := posting.cost:
        parts = [cost.money and _money(cost.money), cost.date, cost.label and _quoted(cost.label)]
        lot = ", ".join(str(part) for part in parts if part)
        text += " {{" + lot + "}}" if cost.total else " {" + lot + "}"
    if posting.price and posting.price.money:
        text += (" @@ " if posting.price.total else " @ ") + _money(posting.price.money)
    return text


def _money(money: Money) -> str:
    if not money.currency:
        raise Refuse(f"the amount {money} names no currency", "clarify")
    return f"{money.number:f} {_word(money.currency, 'currency')}"


def _meta(meta: Mapping[str, Any], indent: str) -> list[str]:
    lines = []
    for key, value in meta.items():
        if isinstance(value, str):
            written = _quoted(value)
        elif isinstance(value, bool):
            written = str(value).upper()
        elif isinstance(value, int | float | Decimal):
            written = f"{check_size(Decimal(str(value)), f'the metadata {key!r:.60}'):f}"
        elif value is None:
            continue
        else:
            raise Refuse(f"the metadata {key!r:.60} must be text, a number or a boolean")
        lines.append(f"{indent}{_word(str(key), 'metadata key')}: {written}")
    return lines


def _word(text: str, kind: str) -> str:
    if not re.fullmatch(_FORMS[kind], text):
        raise Refuse(f"{text!r:.80} is not a valid Beancount {kind}")
    return text


def _quoted(text: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("\r", "\\r")):
        text = text.replace(plain, escaped)
    return f'"{text}"'
