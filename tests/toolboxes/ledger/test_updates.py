"""Books that are brought up to date after each write, against Beancount's loader on the same files."""

import random
import re
from collections import Counter

import pytest
from beancount import loader
from beancount.core import data

from codeguard import PolicyError, Refuse, StoreError, snapshot
from codeguard_toolboxes.ledger import Ledger, _parsing

BANKS = ["Assets:Bank", "Assets:Bank:Sub", "Assets:Cash", "Liabilities:Card"]
ACCOUNTS = [*BANKS, "Expenses:Food", "Equity:Opening"]
OPENS = [f"2025-01-01 open {name}\n" for name in ACCOUNTS] + ['2025-01-01 open Assets:Stock "FIFO"\n']


def transaction(rng):
    head, count = f'2025-01-{rng.randint(1, 9):02} * "Shop" "{rng.randint(1, 3)}"\n', rng.randint(1, 4)
    first = rng.choice(
        [
            *(f"{rng.choice(ACCOUNTS)} {count}.00 USD" for _ in range(4)),
            f"Assets:Stock {count} X {{{rng.randint(1, 3)}.00 USD}}",
            f"Assets:Stock {count} X {{{rng.randint(1, 3)}.00 USD}}",
            f"Assets:Stock -{count} X {{}}",
            f"{rng.choice(['Expenses:New', 'Assets:Cash'])} {count}.00 {rng.choice(['EUR', 'USD', ''])}",
        ]
    )
    return f"{head}  {first}\n  {rng.choice(BANKS)}{rng.choice([''] * 9 + [' -1.00 USD'])}\n"


def assertion(rng):
    return f"2025-01-{rng.randint(1, 9):02} balance {rng.choice(ACCOUNTS)} {rng.randint(-2, 0)}.00 USD\n"


def block(rng):
    day = f"2025-01-{rng.randint(1, 9):02}"
    others = [
        f"{day} pad {rng.choice(BANKS)} {rng.choice(['Equity:Opening', 'Assets:Cash'])}\n",
        f"{day} close {rng.choice(ACCOUNTS)}\n",
        f"{day} open Expenses:New USD\n",
        f'{day} note Assets:Cash "two\n{day} lines"\n' if rng.random() < 0.2 else "; a remark\n\n",
        f"pushtag #trip\n{transaction(rng)}poptag #trip\n",
        rng.choice(OPENS),
    ]
    return rng.choice([transaction(rng)] * 5 + [assertion(rng)] * 2 + [rng.choice(others)] * 2)


def errors_of(path):
    entries, errors, _ = loader._uncached_load_file(str(path), None, None, None)
    return entries, Counter(map(shown, errors))


def shown(error):
    """A sum of zero may be written with fewer places."""
    return error.source["filename"], error.source["lineno"], re.sub(r"\.00\b", "", error.message)


@pytest.mark.parametrize("plugin", ["", "auto_accounts", "implicit_prices", "leafonly"])
@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_writes_gives_beancounts_errors_and_balances(tmp_path, seed, plugin):
    rng, path = random.Random(f"{seed}{plugin}"), tmp_path / "main.bean"
    header = (f'plugin "beancount.plugins.{plugin}"\n' if plugin else "") + 'include "part.bean"\n'
    files, ledger = {"main.bean": list(OPENS), "part.bean": []}, Ledger(path)
    for _ in range(40):
        for _ in range(rng.randint(1, 2)):
            blocks = rng.choice(list(files.values()))
            at = rng.randint(0, len(blocks))
            blocks[at : at + (rng.random() < 0.3)] = [block(rng)] * rng.choice([0, 1, 1, 1, 1, 2])
        path.write_text(header + "".join(files["main.bean"]))
        (tmp_path / "part.bean").write_text("".join(files["part.bean"]))
        entries, errors = errors_of(path)
        with ledger._reading() as read:
            assert Counter(map(shown, read.books.checked.errors)) == errors
            postings = [p for e in entries if isinstance(e, data.Transaction) for p in e.postings]
            cash = [p.units for p in postings if p.account.startswith("Assets:Bank")]
            assert read.books.balance("Assets:Bank", None).get("USD", 0) == sum(
                units.number for units in cash if units.currency == "USD"
            )
        entry, fresh = transaction(rng) + rng.choice(["", assertion(rng)]), Ledger(path)
        for name in (
            "new_book_errors",
            "moved_pads",
            "balances_after",
            "duplicate_transactions",
            "broken_habits",
        ):
            assert answer(getattr(ledger, name), entry) == answer(getattr(fresh, name), entry)
        with ledger._reading() as read:
            ours = Counter(shown(error)[2][:40] for error in read.after(entry, None).checked.errors)
        path.write_text(path.read_text() + "\n" * 999 + entry)
        assert ours == Counter(message[:40] for *_, message in errors_of(path)[1].elements())


def answer(function, entry):
    try:
        return function(entry)
    except Refuse as refusal:
        return refusal.message


def test_a_write_parses_only_what_it_adds(books, tmp_path, monkeypatch):
    lunch = '2025-02-{:02} * "Deli"\n  Expenses:Food 5 USD\n  Assets:Bank\n'.format
    ledger, path = books(*map(lunch, range(1, 20))), tmp_path / "main.bean"
    assert ledger.ledger_balance("Expenses:Food", "USD") == 95
    parsed, parse = [], _parsing.parse
    monkeypatch.setattr(_parsing, "parse", lambda text, name: parsed.append(text) or parse(text, name))
    path.write_text(path.read_text().replace(lunch(3), lunch(25) + lunch(3)) + lunch(26))
    assert ledger.ledger_balance("Expenses:Food", "USD") == 105
    assert re.findall("2025-..-..", "".join(parsed)) == ["2025-02-25", "2025-02-26"]
    assert ledger.find_transaction(lunch(3))["where"] == "main.bean:23"


def test_books_that_were_unreadable_are_read_again_once_mended(books, tmp_path):
    ledger, path = books(), tmp_path / "main.bean"
    good = path.read_text() + '2025-02-01 * "Deli"\n  Expenses:Food 5 USD\n  Assets:Bank\n'
    assert ledger.ledger_balance("Expenses:Food", "USD") == 0
    path.write_text(good + '2025-02-02 * "Half writ')
    with pytest.raises(PolicyError, match=r"main\.bean:15"):
        ledger.ledger_balance("Expenses:Food", "USD")
    path.write_text(good)
    assert ledger.ledger_balance("Expenses:Food", "USD") == 5


DIVISIONS = ["1/0", "0/0", "1/(1-1)", "1 / -0.00", "1/(2*0)", "1/(1/0)", "(1/0)*0", "5 X @ 1/(3-3)"]


@pytest.mark.parametrize("amount", DIVISIONS)
def test_a_division_by_zero_is_refused_with_its_line_wherever_it_is(books, tmp_path, amount):
    text = f'2025/02/01 * "Deli" "1/0"\n  Expenses:Food {amount} USD\n  Assets:Bank\n'
    with pytest.raises(Refuse, match=r"line 2 .* divides by zero"):
        books().new_book_errors(text)
    (tmp_path / "part.bean").write_text(text)
    with pytest.raises(PolicyError, match=r"part.bean:2: .* divides by zero"):
        books('include "part.bean"').ledger_balance("Assets:Bank", "USD")
    with pytest.raises(StoreError, match=r"part.bean:2: .* divides by zero"):
        snapshot(tmp_path / "main.bean")


@pytest.mark.parametrize(
    "line",
    [
        "2025-02-01 price X 1/(1-1) USD",
        "2025-02-01 balance Assets:Bank 0/0 USD",
        '2025-02-01 custom "rate" 1/0',
    ],
)
def test_a_division_by_zero_outside_a_transaction_is_refused(books, line):
    with pytest.raises(PolicyError, match=r"main.bean:12: .* divides by zero"):
        books(line).ledger_balance("Assets:Bank", "USD")


def test_a_division_by_zero_while_booking_is_refused(books, tmp_path):
    text = '2025-02-01 * "Gift"\n  Assets:Stock 0 X {{5 USD}}\n  Assets:Bank -5 USD\n'
    with pytest.raises(Refuse, match="divides by zero"):
        books().new_book_errors(text)
    with pytest.raises(PolicyError, match=r"main.bean:12: .* divides by zero"):
        books(text).ledger_balance("Assets:Bank", "USD")
    with pytest.raises(StoreError, match="divides by zero"):
        snapshot(tmp_path / "main.bean")


def test_other_arithmetic_is_worked_out(books):
    text = '2025-02-01 * "Deli" "1/0" ; 1/0\n  Expenses:Food 30/(1+2) USD\n  Assets:Bank\n'
    assert books(text).ledger_balance("Expenses:Food", "USD") == 10
    assert books().read_entry(text)["totals"] == {"USD": 10}
