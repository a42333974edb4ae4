"""Entries on their own, with no books."""

import subprocess
import sys
from decimal import Decimal

import pytest

from codeguard import Refuse
from codeguard_toolboxes.ledger import Ledger

ledger = Ledger()
TEXT = '2025-03-01 * "Shop"\n  Expenses:Food  10.00 USD\n  Assets:Bank\n'


def postings(*amounts):
    return [{"account": "A", **(each if isinstance(each, dict) else {"amount": each})} for each in amounts]


@pytest.mark.parametrize(
    "amounts",
    [
        (0.1, 0.2, -0.3),
        ("10.005", "-10.00"),
        ("1,234.50 USD", {"amount": {"number": "-1234.50", "currency": "USD"}}),
        ("10 USD", "5 EUR", None),
        ({"debit": 7, "credit": 0}, {"debit": None, "credit": 7}),
        ({"amount": 7, "side": "debit"}, {"amount": 7, "side": "Credit", "memo": "x"}),
        ({"amount": "10 EUR", "price": "1.10 USD"}, "-11.00 USD"),
        ({"amount": "-3 EUR", "total_price": "10.00 USD"}, "10.00 USD"),
        ({"amount": "2 X", "cost": "5 USD", "price": "9 USD"}, "-10 USD"),
    ],
)
def test_balanced_postings_pass(amounts):
    assert ledger.entry_imbalances(postings(*amounts)) == []


@pytest.mark.parametrize(
    ("amounts", "problem"),
    [
        (("10.006", "-10.00"), "debits exceed credits by 0.006"),
        ((10, "-10.001"), "credits exceed debits by 0.001"),
        ((100.1, -100.14), "credits exceed debits by 0.04"),
        ((100.0, -100.04), "credits exceed debits by 0.04"),
        (("10 USD", "-10 EUR"), "debits exceed credits by 10 USD"),
        (("10 USD", None, None), "more than one posting has no amount"),
        (({"debit": 7}, {"debit": 7}), "debits exceed credits by 14"),
        (({"amount": "2 X", "cost": "5 USD", "price": "9 USD"}, "-18 USD"), "credits exceed debits by 8 USD"),
    ],
)
def test_an_imbalance_is_named_with_its_size(amounts, problem):
    assert ledger.entry_imbalances(postings(*amounts))[0] == problem


def test_units_at_a_price_of_zero_weigh_nothing():
    assert ledger.entry_imbalances(TEXT.replace("USD", "USD @ 0 USD").replace("Bank", "Bank -10.00 USD"))


def test_a_rule_can_demand_exactness():
    assert ledger.entry_imbalances(postings("10.005", "-10.00"), tolerance=0)


@pytest.mark.parametrize(
    ("entry", "decision", "words"),
    [
        (postings(10, {"value": -9}), "deny", "unknown field 'value'"),
        (postings("12,50", None), "deny", "not an amount"),
        (postings(True, None), "deny", "not an amount"),
        (postings(float("nan"), None), "deny", "outside the range"),
        (postings(10**30, 1, -(10**30)), "deny", "outside the range"),
        (postings({"amount": "1 USD", "currency": "EUR"}, None), "deny", "two currencies"),
        (postings({"amount": 1, "debit": 2}, None), "deny", "mixes"),
        (postings({"amount": "1 X", "price": "-1 USD"}, None), "deny", "negative"),
        (postings({"debit": 5}, None), "clarify", "neither a debit nor a credit"),
        (postings("5 USD", -5), "clarify", "names no currency"),
        (postings({"amount": "-1 X", "cost": {}}, "5 USD"), "verify", "needs the books"),
        ([], "clarify", "no `postings`"),
        ({"date": "01/02/2025", "postings": postings(1, -1)}, "deny", "YYYY-MM-DD"),
        (7, "deny", "an entry is"),
        ("; nothing\n", "deny", "0 transactions"),
        (TEXT + "2025-03-01 pad Assets:New Equity:Opening\n", "deny", "`pad` directive"),
        ('option "booking_method" "STRICT"\n' + TEXT, "deny", "remove `option`"),
        ("pushtag #a\n" + TEXT, "deny", "remove `pushtag`"),
        ("  Expenses:Food 1 USD\n" + TEXT, "deny", "line 1"),
        (TEXT.replace("10.00", "10 / 0"), "deny", "divide"),
        (TEXT.replace("10.00", "10/0"), "deny", "line 2"),
        (TEXT.replace("10.00", "10 / (1 - 1)"), "deny", "divide"),
        (TEXT.replace("10.00", "(" * 20000 + "1" + ")" * 20000), "deny", ""),
        (TEXT.replace('"\n', '"\n  lineno: 1\n'), "deny", "Beancount's own"),
        (TEXT + "\0", "deny", "NUL"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_what_cannot_be_analysed_is_refused_with_its_cause(entry, decision, words):
    with pytest.raises(Refuse, match=words or None) as refusal:
        ledger.entry_imbalances(entry)
    assert refusal.value.decision == decision


def test_an_elided_amount_is_filled_in_for_each_currency():
    entry = ledger.read_entry(postings("-10.50 USD", "-5 EUR", None))
    assert [(each["amount"], each["currency"]) for each in entry["postings"][2:]] == [
        (10.5, "USD"),
        (5, "EUR"),
    ]
    assert entry["totals"] == {"USD": Decimal("10.50"), "EUR": 5}


def test_no_json_value_can_become_a_line_of_its_own():
    payee = 'a\\"\nplugin "x'
    lines = [{"account": "Assets:A", "amount": "1 USD"}, {"account": "Assets:B"}]
    entry = {"date": "2025-03-01", "payee": payee, "meta": {"note": payee}, "postings": lines}
    again = ledger.read_entry(ledger.entry_text(entry))
    assert (again["payee"], again["meta"]) == (payee, {"note": payee})
    lines[1]["account"] = "Assets:B\n  Assets:C 1 USD"
    with pytest.raises(Refuse, match="not a valid Beancount account"):
        ledger.entry_text(entry)


def test_a_check_that_needs_books_never_passes_without_them():
    for check in (ledger.account_problems, ledger.period_lock_problems, ledger.budget_overruns):
        with pytest.raises(Refuse, match="set `path`"):
            check(TEXT)


def test_json_postings_and_a_lock_date_work_without_beancount():
    script = """
import sys
sys.modules["beancount"] = None
from codeguard_toolboxes.ledger import Ledger
ledger = Ledger(locked_through="2025-01-31")
entry = {"date": "2025-01-31", "lines": [{"account": 4000, "debit": 5}, {"account": "Cash", "credit": 4}]}
print(ledger.entry_imbalances(entry), ledger.period_lock_problems(entry))
ledger.entry_imbalances("text")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "debits exceed credits by 1" in done.stdout
    assert "locked through 2025-01-31" in done.stdout
    assert 'pip install ".[ledger]"' in done.stderr
