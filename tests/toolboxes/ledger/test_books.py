"""Entries against a live ledger."""

import os
import pickle
from decimal import Decimal

import pytest

from codeguard import PolicyError, Refuse
from codeguard_toolboxes.ledger import Ledger, _loading

BUDGET = '2025-01-01 custom "budget" Expenses:Food "monthly" 100.00 USD\n'


def spend(day, amount, payee="Shop", to="Expenses:Food", source="Assets:Bank", flag="*", meta=""):
    amount = amount if " " in str(amount) else f"{amount} USD"
    return (
        f'2025-{day} {flag} "{payee}" ""\n'
        + (f"  {meta}\n" if meta else "")
        + f"  {to} {amount}\n  {source}\n"
    )


def test_accounts_must_exist_be_open_and_take_the_currency(books):
    ledger = books("2025-03-31 close Expenses:Rent")
    assert ledger.account_problems(spend("03-31", 5, to="Expenses:Rent")) == []
    assert ledger.account_problems(spend("04-01", 5, to="Expenses:Rent")) == [
        "Expenses:Rent was closed on 2025-03-31"
    ]
    assert ledger.account_problems(spend("04-01", "5 EUR")) == ["Assets:Bank takes only USD, not EUR"]
    assert "did you mean Expenses:Food?" in ledger.account_problems(spend("04-01", 5, to="Expenses:Fod"))[0]


def test_books_may_rename_their_root_accounts(books):
    ledger = books('option "name_expenses" "Kosten"\n2025-01-01 open Kosten:Büro')
    lines = [{"account": "Kosten:Büro", "amount": 5}, {"account": "Assets:Bank"}]
    assert ledger.new_book_errors({"date": "2025-02-01", "postings": lines}) == []


def test_the_ledgers_own_tolerance_applies(books):
    entry = spend("02-01", "10.00", source="Assets:Bank -10.01 USD")
    assert books().entry_imbalances(entry)
    assert not books('option "tolerance_multiplier" "1.2"').entry_imbalances(entry)


def test_a_lock_covers_its_own_day_and_both_ends_of_an_edit(books):
    ledger = books(
        '2025-01-31 custom "lock"', '2025-02-28 custom "lock" Assets:Cash', spend("01-05", 5, meta="id: 7")
    )
    assert ledger.period_lock_problems(spend("01-31", 5))
    assert not ledger.period_lock_problems(spend("02-01", 5))
    assert ledger.period_lock_problems(spend("02-01", 5, source="Assets:Cash"))
    assert ledger.period_lock_problems(spend("02-01", 5), replacing=7)
    assert ledger.period_lock_problems(None, replacing="7")


def test_only_pending_transactions_may_change(books):
    cleared, pending = spend("02-01", 5, meta='id: "a"'), spend("02-02", 5, flag="!")
    ledger = books(cleared, pending, spend("02-03", 5, flag="!") + "    reconciled: 2025-02-28\n")
    assert "would change its postings" in ledger.settled_problems(cleared.replace(" 5 ", " 6 "), "a")[0]
    assert "would delete it" in ledger.settled_problems(None, cleared)[0]
    assert ledger.settled_problems(cleared.replace("Bank", "Bank -5.00 USD"), "a") == []
    assert ledger.settled_problems(None, "a", cleared=False) == []
    assert ledger.settled_problems(None, pending) == []
    assert "reconciled" in ledger.settled_problems(None, spend("02-03", 5), cleared=False)[0]


def test_a_reference_must_match_exactly_one_transaction(books):
    linked = spend("02-01", 5).replace('""', '"" ^trip')
    ledger = books(linked, linked, "2025-02-02 balance Assets:Bank -10 USD")
    assert ledger.find_transaction("main.bean:12")["asserted"]
    for reference, words in (("^trip", "2 transactions match"), ("other", "no transaction")):
        with pytest.raises(Refuse, match=words):
            ledger.find_transaction(reference)


def test_a_duplicate_has_the_same_payment_and_party_within_days(books):
    ledger = books(spend("02-10", 5, "Café Sol", meta='id: "a"'))
    assert (
        ledger.duplicate_transactions(spend("02-13", 5, "CAFE SOL #12", to="Expenses:Rent"))[0]["days_apart"]
        == 3
    )
    assert not ledger.duplicate_transactions(spend("02-14", 5, "Café Sol"))
    assert not ledger.duplicate_transactions(spend("02-10", 5, "Bakery"))
    assert not ledger.duplicate_transactions(spend("02-10", 5, "Café Sol"), replacing="a")
    assert ledger.duplicate_transactions(spend("05-01", 9), pending=[spend("05-01", 9)])


def test_a_daily_fare_is_a_duplicate_only_on_the_same_day(books):
    ledger = books(*(spend(f"02-0{day}", 3) for day in range(1, 6)))
    assert ledger.duplicate_transactions(spend("02-05", 3))
    assert not ledger.duplicate_transactions(spend("02-06", 3))


def test_a_budget_counts_sub_accounts_and_its_whole_period(books):
    ledger = books(BUDGET, spend("02-28", 60, to="Expenses:Food:Lunch", meta="id: 1"), spend("03-01", 500))
    assert not ledger.budget_overruns(spend("02-01", 40))
    assert ledger.budget_overruns(spend("02-01", "40.01"))[0]["remaining"] == Decimal("-0.01")
    assert ledger.budget_overruns(spend("02-01", 30), pending=[spend("02-02", 30)])
    assert not ledger.budget_overruns(spend("02-01", 100), replacing=1)
    assert not ledger.budget_overruns(spend("02-01", 999, to="Expenses:Foodstuff"))
    assert not ledger.budget_overruns(spend("03-02", -5))
    assert ledger.budget_status("Expenses:Food:Lunch", "2025-02-10")[0]["remaining"] == 40


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("daily", "05-14", "05-14"),
        ("weekly", "05-12", "05-18"),
        ("quarterly", "04-01", "06-30"),
        ("yearly", "01-01", "12-31"),
    ],
)
def test_budget_periods_follow_the_calendar(books, period, start, end):
    (use,) = books(BUDGET.replace("monthly", period)).budget_status("Expenses:Food", "2025-05-14")
    assert (use["start"], use["end"]) == (f"2025-{start}", f"2025-{end}")


def test_another_currency_does_not_escape_a_budget(books):
    ledger = books(BUDGET, "2025-02-01 price EUR 2 USD")
    assert not ledger.budget_overruns(spend("02-02", "50 EUR"))
    assert ledger.budget_overruns(spend("02-02", "51 EUR"))
    assert ledger.budget_overruns(spend("02-02", "40 EUR @ 3 USD"))
    with pytest.raises(Refuse, match="no price for GBP"):
        ledger.budget_overruns(spend("02-02", "1 GBP"))


def test_books_reload_when_and_only_when_a_file_changes(books, tmp_path, monkeypatch):
    (tmp_path / "parts").mkdir()
    part = tmp_path / "parts" / "a.bean"
    part.write_text(BUDGET)
    ledger, loads, read = books('include "parts/*.bean"'), [], _loading.read
    monkeypatch.setattr(_loading, "read", lambda path, old: loads.append(path) or read(path, old))
    assert ledger.budget_overruns(spend("02-01", 150))
    part.touch()
    assert ledger.budget_overruns(spend("02-01", 150))
    assert len(loads) == 1
    before = part.stat()
    part.write_text(BUDGET.replace("100", "200"))
    os.utime(part, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not ledger.budget_overruns(spend("02-01", 150))
    (tmp_path / "parts" / "b.bean").write_text(spend("02-02", 60))
    assert ledger.budget_overruns(spend("02-01", 150))
    assert ledger.ledger_balance("Expenses", "USD") == 60
    assert ledger.ledger_balance("Expenses", "USD", on="2025-02-01") == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2025-01-01 budget oops", "main.bean:12: the ledger cannot be read"),
        (BUDGET.replace("monthly", "often"), "main.bean:12: this budget cannot be read"),
        (BUDGET.replace("Food", "Fod"), "main.bean:12: the account Expenses:Fod does not exist"),
        ('include "gone.bean"', "matches no file"),
        ('include "main.bean"', "twice"),
        ('plugin "no_such_plugin"', "no_such_plugin"),
        (spend("02-01", "1 / 0 USD"), "divides by zero"),
    ],
)
def test_unreadable_books_are_an_error_and_never_empty_books(books, text, words):
    with pytest.raises(PolicyError, match=words):
        books(text).budget_overruns(spend("02-01", 1))


def test_a_missing_ledger_is_an_error(tmp_path):
    with pytest.raises(PolicyError, match="cannot read the ledger"):
        Ledger(tmp_path / "gone.bean").account_problems(spend("02-01", 1))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_ledger_saved_on_windows_reads_the_same(books, tmp_path, encoding):
    ledger, path = books(spend("02-01", 5, "Café")), tmp_path / "main.bean"
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert ledger.find_transaction("main.bean:12")["payee"] == "Café"


def test_a_ledger_with_cr_line_ends_is_not_read_as_one_comment(tmp_path):
    (tmp_path / "main.bean").write_bytes(b'; Books\r2025-01-31 custom "lock" "Filed"\r')
    with pytest.raises(PolicyError, match="CR alone"):
        Ledger(tmp_path / "main.bean").period_lock_problems(spend("01-05", 5))


def test_the_pickle_cache_is_never_read(books, tmp_path):
    from beancount import loader

    ledger = books(spend("02-01", 5))
    cache = tmp_path / ".main.bean.picklecache"
    cache.write_bytes(pickle.dumps(([], [], {"include": [], "input_hash": loader.compute_input_hash([])})))
    assert loader.load_file(tmp_path / "main.bean")[0] == []
    assert ledger.ledger_balance("Expenses:Food", "USD") == 5


def test_the_owners_plugins_run_and_an_agents_never_do(books, tmp_path):
    marker = tmp_path / "ran"
    (tmp_path / "marking_plugin.py").write_text(f"open({str(marker)!r}, 'w').close()")
    (tmp_path / "more.bean").write_text('plugin "marking_plugin"')
    ledger = books('option "insert_pythonpath" "TRUE"\nplugin "beancount.plugins.leafonly"')
    assert "Non-leaf" in ledger.new_book_errors(spend("02-01", 5))[0]
    for line in ('plugin "marking_plugin"', f'include "{tmp_path}/more.bean"'):
        with pytest.raises(Refuse, match="only a transaction"):
            ledger.new_book_errors(f"{line}\n{spend('02-01', 5)}")
    assert not marker.exists()


def test_an_entry_is_blamed_for_an_assertion_only_if_it_makes_it_worse(books):
    ledger = books("2025-03-01 balance Assets:Bank -10 USD")
    assert ledger.new_book_errors(spend("03-01", 50)) == []
    assert ledger.new_book_errors(spend("02-01", 4)) == []
    assert "main.bean:12 (2025-03-01): Balance failed" in ledger.new_book_errors(spend("02-01", -4))[0]


def test_a_pad_that_would_absorb_an_entry_is_reported(books):
    ledger = books("2025-01-02 pad Assets:Bank Equity:Opening\n2025-03-01 balance Assets:Bank 100 USD")
    assert ledger.new_book_errors(spend("02-01", 5)) == []
    assert [(pad["before"], pad["after"]) for pad in ledger.moved_pads(spend("02-01", 5))] == [(100, 105)]
    assert ledger.moved_pads(spend("03-01", 5)) == []


def test_a_sale_is_booked_against_the_lots_that_are_held(books):
    buy = spend("02-01", "10 X {5 USD}", to="Assets:Stock", meta="id: 1")
    ledger = books(buy, spend("04-01", "-6 X {}", to="Assets:Stock"))
    assert ledger.read_entry(spend("03-01", "-4 X {}", to="Assets:Stock"))["totals"] == {"USD": 20}
    assert not ledger.new_book_errors(spend("03-01", "-4 X {}", to="Assets:Stock"))
    assert "Not enough lots" in ledger.new_book_errors(spend("03-01", "-5 X {}", to="Assets:Stock"))[0]
    assert "Not enough lots" in ledger.entry_imbalances(spend("05-01", "-5 X {}", to="Assets:Stock"))[0]


def test_the_lowest_balance_shows_an_overdraft_that_is_later_covered(books):
    ledger = books(spend("01-02", -50), spend("03-01", 30), spend("04-01", -100))
    bank = ledger.balances_after(spend("02-01", 25))[0]
    assert (bank["change"], bank["before"], bank["after"], bank["lowest"]) == (-25, 120, 95, -5)
    assert ledger.balances_after(spend("02-01", 25), pending=[spend("02-01", 1)])[0]["lowest"] == -6


def rents(count, **changes):
    return [
        spend(f"0{month}-01", 900, "Elm Ltd.", "Expenses:Rent", **changes) for month in range(1, count + 1)
    ]


@pytest.mark.parametrize(
    ("entry", "kinds"),
    [
        (spend("06-01", 930, "ELM #22", "Expenses:Rent"), []),
        (spend("06-01", 900, "ELM #22"), ["account"]),
        (spend("06-01", 900, "Elm", "Assets:Cash"), ["account"]),
        (spend("06-01", 900, "Elm", "Expenses:Rent", "Liabilities:Card"), ["funding"]),
        (spend("06-01", -900, "Elm", "Expenses:Rent"), ["direction"]),
        (spend("06-01", "900 EUR", "Elm", "Expenses:Rent"), ["currency"]),
        (spend("06-01", 9000, "Elm", "Expenses:Rent"), ["amount"]),
        (spend("06-01", 90, "Elm", "Expenses:Rent"), ["amount"]),
        (spend("06-01", 90, "Oak"), []),
    ],
)
def test_a_departure_from_a_payees_habit_is_named(books, entry, kinds):
    assert [habit["kind"] for habit in books(*rents(4)).broken_habits(entry)] == kinds


def test_a_habit_needs_three_confirmed_precedents_and_cites_them(books):
    odd = spend("06-01", 900, "Elm")
    assert not books(*rents(2)).broken_habits(odd)
    assert not books(*rents(3, flag="!")).broken_habits(odd)
    (habit,) = books(*rents(3)).broken_habits(odd)
    assert "used Expenses:Rent, never Expenses:Food (see 2025-03-01 at main.bean:20" in habit["message"]
    assert (
        habit["precedents"][2]
        == '2025-01-01 "Elm Ltd." (main.bean:12): Expenses:Rent 900 USD, Assets:Bank -900 USD'
    )


def test_without_a_payee_the_narration_carries_the_habit(books):
    def rent(month, name, to):
        return f'2025-0{month}-01 * "Rent for {name} 2025"\n  {to} 900 USD\n  Assets:Bank\n'

    ledger = books(
        *(rent(n, name, "Expenses:Rent") for n, name in enumerate(["Jan", "February", "March"], 1))
    )
    assert len(ledger.entry_precedents(rent(4, "April", "Expenses:Food"))) == 3
    assert ledger.broken_habits(rent(4, "April", "Expenses:Food"))
    assert not ledger.broken_habits(rent(4, "April", "Expenses:Rent"))


def test_a_payee_of_many_accounts_has_no_usual_one(books):
    accounts = ["Expenses:Food", "Expenses:Foodstuff", "Expenses:Food:Lunch"]
    ledger = books(*(spend("02-01", 9, to=account) for account in accounts))
    assert not ledger.broken_habits(spend("03-01", 9, to="Expenses:Rent"))


def test_a_transaction_is_found_by_the_hash_that_beancount_gives_it(books, tmp_path):
    from beancount import loader
    from beancount.core.compare import hash_entry

    ledger = books(spend("02-01", 5, "One"), spend("02-02", 5, "Two"))
    last = loader.load_file(tmp_path / "main.bean")[0][-1]
    assert ledger.find_transaction(hash_entry(last))["payee"] == "Two"
