"""A proposed transaction, and how one is read from JSON. Needs no Beancount."""

import datetime
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from codeguard import Refuse

# Beancount works to 28 digits, so cents added to anything much larger would be rounded away.
LARGEST = Decimal(10) ** 18
_MOST_PLACES = 40
_AMOUNT = re.compile(r"([+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+))(?:\s+(\S+))?", re.ASCII)
_RATES = ("cost", "total_cost", "price", "total_price")
_FIELDS = ("account", "amount", "debit", "credit", "side", "currency", *_RATES, "flag", "meta")
_REMARKS = ("memo", "description", "note", "comment", "narration", "id")


class Money(NamedTuple):
    number: Decimal
    currency: str

    def __str__(self) -> str:
        return f"{self.number:f} {self.currency}".strip()


@dataclass(frozen=True)
class Rate:
    """A cost or a price. `money` is None for a cost that the lots in the books must settle."""

    money: Money | None
    total: bool = False
    date: datetime.date | None = None
    label: str | None = None


@dataclass(frozen=True)
class Posting:
    """One line of an entry. `units` is None when its amount is elided."""

    account: str
    units: Money | None
    cost: Rate | None = None
    price: Rate | None = None
    flag: str | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    postings: tuple[Posting, ...]
    date: datetime.date | None = None
    flag: str = "*"
    payee: str = ""
    narration: str = ""
    tags: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)

    @property
    def day(self) -> datetime.date:
        if self.date is None:
            raise Refuse("the entry has no date; give `date` as YYYY-MM-DD", "clarify")
        return self.date


class Directive(NamedTuple):
    """A `balance` or an `open` in a statement."""

    kind: str
    day: datetime.date
    account: str
    amount: Money | None
    currencies: tuple[str, ...] = ()

    @property
    def postings(self) -> tuple[Posting, ...]:
        """So that its account can be checked as a transaction's are."""
        return (Posting(self.account, self.amount),)


def within(account: str, parent: str) -> bool:
    return account == parent or account.startswith(parent + ":")


def read_date(value: object, where: str) -> datetime.date:
    """An ISO date. Of a timestamp, the day as written."""
    if isinstance(value, str | datetime.date):
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(str(value).strip()).date()
    raise Refuse(f"{where} is {value!r:.60}, which is not a date; write it as YYYY-MM-DD")


def check_size(number: Decimal, where: str) -> Decimal:
    if not number.is_finite() or number.copy_abs() >= LARGEST or number.adjusted() < -_MOST_PLACES:
        raise Refuse(f"{where} is {number!s:.60}, which is outside the range that can be added exactly")
    return number


def from_json(value: object, currency: str, id_key: str) -> list[Entry | Directive | str]:
    """The items of a statement, or the one entry. `currency` is for amounts that name none."""
    items = value
    if isinstance(value, Mapping):
        items = _one_of(value, "entries", "transactions")
        if items is None:
            return [_item(value, currency, id_key)]
        if "postings" in value or "lines" in value:
            raise Refuse("both a statement's entries and `postings` are given; give one")
        if not isinstance(items, list | tuple) or not items:
            raise Refuse("a statement's entries must be a list that is not empty")
        for key in ("balance", "balances", "open", "opens", "directives"):
            if value.get(key):
                raise Refuse(f"`{key}` would go unchecked; list each among the entries, with its `type`")
        currency = _text(value.get("currency"), "`currency`") or currency
    elif not isinstance(items, list | tuple) or not any(map(_is_item, items)):
        return [_entry(value, currency, id_key)]
    found: list[Entry | Directive | str] = []
    for n, item in enumerate(items, 1):
        try:
            found.append(item if isinstance(item, str) else _item(item, currency, id_key))
        except Refuse as refusal:
            raise Refuse(f"entry {n}: {refusal.message}", refusal.decision) from None
    return found


def _is_item(value: object) -> bool:
    """Whether it belongs in a statement rather than in a list of postings."""
    if isinstance(value, Mapping):
        return "postings" in value or "lines" in value or value.get("type") in ("balance", "open")
    return isinstance(value, str) and bool(re.search(r"(?m)^\W?\d{4}[-/]", value))


def _item(value: object, currency: str, id_key: str) -> Entry | Directive:
    if (
        not isinstance(value, Mapping)
        or value.get("type") not in ("balance", "open")
        or any(value.get(key) for key in ("postings", "lines"))
    ):
        return _entry(value, currency, id_key)
    kind, day = value["type"], read_date(value.get("date"), "`date`")
    account, own = _text(value.get("account"), "`account`"), _text(value.get("currency"), "`currency`")
    if kind == "balance":
        return Directive(kind, day, account, _money(value.get("amount"), "the balance", own or currency))
    currencies = _words(value.get("currencies"), "`currencies`", "") or ((own,) if own else ())
    return Directive(kind, day, account, None, currencies)


def _entry(value: object, currency: str, id_key: str) -> Entry:
    if isinstance(value, list | tuple):
        value = {"postings": value}
    if not isinstance(value, Mapping):
        raise Refuse("an entry is an object with `postings`, a list of postings, or Beancount text")
    lines = _one_of(value, "postings", "lines")
    if lines is not None and not isinstance(lines, list | tuple):
        raise Refuse("`postings` must be a list")
    if not lines:
        raise Refuse("the entry has no `postings`", "clarify")
    currency = _text(value.get("currency"), "`currency`") or currency
    postings = tuple(
        _posting(line, f"posting {n}", currency) for n, line in enumerate(_with_ids(lines, id_key), 1)
    )
    _check_complete(postings, lines)
    date = _one_of(value, "date", "posting_date")
    meta = _with_id(value, id_key)
    return Entry(
        postings,
        None if date is None else read_date(date, "`date`"),
        _text(value.get("flag"), "`flag`") or "*",
        _text(value.get("payee"), "`payee`"),
        _text(value.get("narration") or value.get("description") or value.get("memo"), "`narration`"),
        _words(value.get("tags"), "`tags`", "#"),
        _words(value.get("links"), "`links`", "^"),
        meta,
    )


def _with_ids(lines: Sequence[Any], id_key: str) -> Sequence[Any]:
    """The postings, with a bank's id moved into their metadata. An `id` on every line only numbers them."""
    if not all(isinstance(line, Mapping) for line in lines):
        return lines
    numbered = all(id_of(line.get("id")) for line in lines)
    lines = [{**line, "id": None} if numbered else line for line in lines]
    return [{**line, id_key: None, "meta": _with_id(line, id_key)} for line in lines]


def _with_id(value: Mapping[str, Any], id_key: str) -> Mapping[str, Any]:
    """An entry's or a posting's metadata, with an id that is given beside it."""
    meta = _meta(value.get("meta"), "`meta`")
    given = value.get(id_key)
    if id_of(given) is None and id_of(meta.get(id_key)) is None:
        given = value.get("id")
    if id_of(given) is None:
        return meta
    if not isinstance(given, str | int | Decimal) or isinstance(given, bool):
        raise Refuse("the entry's id must be text or a whole number")
    if id_of(meta.get(id_key)) not in (None, id_of(given)):
        raise Refuse(f"`{id_key}` and `meta.{id_key}` are both given and differ; give one", "clarify")
    return {**meta, id_key: id_of(given)}


def id_of(value: object) -> str | None:
    return None if value is None else str(value).strip() or None


def _check_complete(postings: Sequence[Posting], lines: Sequence[Mapping[str, Any]]) -> None:
    if all(posting.units is None for posting in postings):
        raise Refuse("no posting has an amount", "clarify")
    # Elision belongs to signed amounts. In a debit/credit journal a blank line is a forgotten figure.
    columns = any(line.get(key) is not None for line in lines for key in ("debit", "credit", "side"))
    named = any(posting.units and posting.units.currency for posting in postings)
    for n, posting in enumerate(postings, 1):
        if posting.units is None and columns:
            raise Refuse(f"posting {n} has neither a debit nor a credit", "clarify")
        if posting.units and not posting.units.currency and named:
            raise Refuse(f"posting {n} names no currency, while others do", "clarify")


def _posting(line: object, where: str, currency: str) -> Posting:
    if not isinstance(line, Mapping):
        raise Refuse(f"{where} must be an object with `account` and `amount`")
    for key, value in line.items():
        # An amount or a rate under another name must not pass for an elided one.
        if key not in (*_FIELDS, *_REMARKS, "units") and value is not None:
            raise Refuse(f"{where} has the unknown field {key!r:.60}; the fields are {', '.join(_FIELDS)}")
    account = line.get("account")
    account = str(account) if type(account) is int else _text(account, f"the account of {where}")
    if not account:
        raise Refuse(f"{where} has no `account`", "clarify")
    own = _text(line.get("currency"), f"the currency of {where}")
    units = _units(line, where, own or currency)
    if units and own and units.currency != own:
        raise Refuse(f"{where} names two currencies, {units.currency} and {own}")
    cost, price = _rate(line, "cost", where), _rate(line, "price", where)
    if units is None and (cost or price):
        raise Refuse(f"{where} has a cost or price but no amount", "clarify")
    flag = _text(line.get("flag"), f"the flag of {where}") or None
    return Posting(account, units, cost, price, flag, _meta(line.get("meta"), f"the meta of {where}"))


def _units(line: Mapping[str, Any], where: str, currency: str) -> Money | None:
    amount, side = _one_of(line, "amount", "units"), line.get("side")
    columns = [(key, line[key]) for key in ("debit", "credit") if line.get(key) not in (None, "")]
    if columns and (amount is not None or side is not None):
        raise Refuse(f"{where} mixes `debit`/`credit` with `amount`/`side`; use one form")
    if not columns and amount is None:
        return None
    side = _text(side, f"the side of {where}").lower() or "debit"
    if side not in ("debit", "credit"):
        raise Refuse(f"the side of {where} must be debit or credit")
    parts = [
        (key, _money(raw, f"the amount of {where}", currency)) for key, raw in columns or [(side, amount)]
    ]
    parts = [part for part in parts if part[1].number] or parts[:1]
    if len({money.currency for _, money in parts}) > 1:
        raise Refuse(f"the debit and the credit of {where} are in different currencies")
    number = sum((money.number if key == "debit" else -money.number for key, money in parts), Decimal(0))
    return Money(number, parts[0][1].currency)


def _rate(line: Mapping[str, Any], name: str, where: str) -> Rate | None:
    each, total = line.get(name), line.get(f"total_{name}")
    if each is None and total is None:
        return None
    if each is not None and total is not None:
        raise Refuse(f"{where} has both `{name}` and `total_{name}`; give one")
    value, where = total if each is None else each, f"the {name} of {where}"
    date = label = None
    if name == "cost" and isinstance(value, Mapping):
        date = None if value.get("date") is None else read_date(value["date"], f"the date of {where}")
        label = _text(value.get("label"), f"the label of {where}") or None
        value = {
            key: part for key, part in value.items() if key not in ("date", "label") and part is not None
        }
        if not value:
            return Rate(None, False, date, label)
    money = _money(value, where, "")
    if not money.currency:
        raise Refuse(f'{where} names no currency; write it like "1.10 USD"', "clarify")
    if money.number < 0:
        raise Refuse(f"{where} is negative; the sign belongs on the amount")
    return Rate(money, each is None, date, label)


def _money(value: object, where: str, currency: str) -> Money:
    if isinstance(value, Mapping):
        if set(value) - {"number", "amount", "currency"}:
            raise Refuse(f"{where} may hold only `number` and `currency`")
        own = _text(value.get("currency"), f"the currency of {where}")
        money = _money(_one_of(value, "number", "amount"), where, own or currency)
        if own and money.currency != own:
            raise Refuse(f"{where} names two currencies, {money.currency} and {own}")
        return money
    if isinstance(value, str) and (match := _AMOUNT.fullmatch(value.strip())):
        return Money(check_size(Decimal(match[1].replace(",", "")), where), match[2] or currency)
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = check_size(Decimal(repr(value) if isinstance(value, float) else value), where)
        # JSON drops trailing zeros, and 100.10 read as 100.1 would tolerate five cents.
        return Money(number.quantize(Decimal("0.01")) if places(number) == 1 else number, currency)
    raise Refuse(
        f'{where} is {value!r:.60}, which is not an amount; write it like "1234.50" or "1234.50 USD"'
    )


def places(number: Decimal) -> int:
    return max(0, -int(number.as_tuple().exponent))


def _one_of(value: Mapping[str, Any], name: str, alias: str) -> Any:
    first, second = value.get(name), value.get(alias)
    if first is not None and second is not None and first != second:
        raise Refuse(f"`{name}` and `{alias}` are both given and differ; give one")
    return second if first is None else first


def _text(value: object, where: str) -> str:
    if value is not None and not isinstance(value, str):
        raise Refuse(f"{where} must be text")
    return (value or "").strip()


def _words(value: object, where: str, mark: str) -> tuple[str, ...]:
    if value is not None and not isinstance(value, list | tuple):
        raise Refuse(f"{where} must be a list")
    return tuple(_text(word, f"each of {where}").removeprefix(mark) for word in value or ())


def _meta(value: object, where: str) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise Refuse(f"{where} must be an object")
    return value or {}
