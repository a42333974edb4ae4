"""A check just after a write to a large ledger, beside `bean-check` on the same books."""

import datetime
import os
import random
import subprocess
import sys
import time
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

from codeguard import Guard, Policy

_FIRST, _DAYS = datetime.date(2015, 1, 1), 3650
_BANK, _CARD = "Assets:Bank:Checking", "Liabilities:Card"
_OPENS = [_BANK, _CARD, "Equity:Opening", "Income:Sales", "Income:Gains", 'Assets:Fund "FIFO"']
_OPENS += [f"Expenses:Kind{n}" for n in range(40)]


def generate(size: int) -> str:
    """Ten years with 300 payees, a pad, monthly assertions, and a fund that is bought and sold by lot."""
    rng, month = random.Random(1), _FIRST
    held = Counter[str]({_BANK: 10**9})
    parts = ['option "operating_currency" "USD"\n', *(f"{_FIRST} open {account}\n" for account in _OPENS)]
    parts.append(f"{_FIRST} pad {_BANK} Equity:Opening\n")
    for n in range(size):
        day = _FIRST + datetime.timedelta(n * _DAYS // size)
        if day.replace(day=1) != month:
            month = day.replace(day=1)
            parts += [f"{day} balance {name} {_money(held[name])}\n" for name in (_BANK, _CARD)]
        payee, cents = rng.randrange(300), rng.randint(100, 40_000)
        if n % 100 == 99:
            lines = f"  Assets:Fund  -3 FUND {{}}\n  {_BANK}  {_money(cents)}\n  Income:Gains\n"
            parts.append(f'{day} * "Broker" "Sale"\n{lines}')
            held[_BANK] += cents
        elif n % 25 == 0:
            parts.append(
                f'{day} * "Broker" "Purchase"\n  Assets:Fund  1 FUND {{{_money(cents)}}}\n  {_BANK}\n'
            )
            held[_BANK] -= cents
        else:
            source = _CARD if payee % 2 else _BANK
            parts.append(_purchase(day, payee, cents, source, f"line-{n}"))
            held[source] -= cents
    return "\n".join(parts)


def _money(cents: int) -> str:
    return f"{Decimal(cents).scaleb(-2)} USD"


def _purchase(day: datetime.date, payee: int, cents: int, source: str, bank_id: str) -> str:
    name = "".join(chr(ord("a") + int(digit)) * 2 for digit in f"{payee:03}").title()
    postings = f"  Expenses:Kind{payee % 40}  {_money(cents)}\n  {source}\n"
    return f'{day} * "{name} Store" ""\n  id: "{bank_id}"\n{postings}'


def measure(guard: Guard, policy: Policy, books: Path, size: int) -> dict[str, Any]:
    """CPU seconds. The answer compared is whether the books, with the entry, have an error."""
    text, last = generate(size), _FIRST + datetime.timedelta(_DAYS)

    def check(entry: str) -> tuple[float, bool]:
        start = time.process_time()
        verdict = guard.check(policy, {"tool": "append_text", "args": {"text": entry}}, history=[])
        objects = bool(verdict.error) or any(reason.rule_id == "books" for reason in verdict.reasons)
        return time.process_time() - start, objects

    books.write_text(text, encoding="utf-8")
    first, _ = check(_purchase(last, 1, 1234, _CARD, "first"))
    sale = f'{last} * "Broker" "Sale"\n  Assets:Fund  -1 FUND {{}}\n  {_BANK}  9.00 USD\n  Income:Gains\n'
    rounds = []
    for n, (name, at_top, entry) in enumerate(
        [
            ("append, then a new entry", False, _purchase(last, 2, 2345, _BANK, "new")),
            ("append, then a backdated entry", False, _purchase(_FIRST.replace(2016), 2, 3456, _BANK, "old")),
            ("insert at the top, then a sale", True, sale),
        ]
    ):
        write = _purchase(last, 10 + n, 4567, _BANK, f"write-{n}")
        text = text.replace("\n", f"\n{write}", 1) if at_top else f"{text}\n{write}"
        books.write_text(text, encoding="utf-8")
        ours, objects = check(entry)
        whole = books.with_name("whole.bean")
        whole.write_text(f"{text}\n{entry}", encoding="utf-8")
        theirs, fails = _bean_check(whole)
        rounds.append({"round": name, "check": ours, "bean_check": theirs, "same_answer": objects == fails})
    return {"transactions": size, "first_check": first, "rounds": rounds}


def _bean_check(path: Path) -> tuple[float, bool]:
    program = [sys.executable, "-c", "from beancount.scripts.check import main; main()"]
    before = os.times()
    done = subprocess.run([*program, "--no-cache", path], capture_output=True, check=False)
    after = os.times()
    # Windows does not count the time of children.
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds or after.elapsed - before.elapsed, done.returncode != 0
