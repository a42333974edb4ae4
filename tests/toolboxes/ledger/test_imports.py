"""Bank statements: duplicates, habits, batches and recategorising."""

import datetime
from decimal import Decimal

import pytest

from codeguard import Guard, PolicyError, Refuse
from codeguard_toolboxes.ledger import Ledger

BANK, CASH, CARD, FOOD, RENT = (
    "Assets:Bank",
    "Assets:Cash",
    "Liabilities:Card",
    "Expenses:Food",
    "Expenses:Rent",
)


def line(day, payee="Rail", amount=42, to=FOOD, source=BANK, id=None, leg_id=None, says="", key="id"):
    date = datetime.date(2025, 1, 1) + datetime.timedelta(day)
    amount = amount if " " in str(amount) else f"{amount} USD"
    own, leg = (f'    {key}: "{each}"\n' if each else "" for each in (id, leg_id))
    return f'{date} * "{payee}" "{says}"\n{own}  {to} {amount}\n  {source}\n{leg}'


def finding(ledger, entry, **more):
    try:
        find = ledger.duplicates_unless_vouched if "vouched_ids" in more else ledger.duplicate_transactions
        found = find(entry, **more)
    except Refuse as refusal:
        return refusal.decision
    return "new" if not found else "certain" if found[0]["certain"] else "alike"


SENT = line(5, "Online transfer out 4471", 500, CASH)


@pytest.mark.parametrize(
    ("recorded", "entry", "expected"),
    [
        (line(9, id="1"), line(9, id="1"), "certain"),
        (line(9, id="1"), line(40, "SQ *8841", 7, RENT, id="1"), "certain"),
        (line(9, leg_id="1"), line(40, "Other", id="1"), "certain"),
        (line(9, id="1"), line(9, source=CARD, id="1"), "new"),
        (line(9, id="1"), line(9, id="2"), "confirm"),
        (line(9, id="1"), line(9), "alike"),
        (line(9), line(9, id="2"), "alike"),
        (line(9), line(9, "Corner Shop"), "new"),
        (line(9), line(39), "new"),
        (SENT, line(6, "Deposit received", 500, CASH), "alike"),
        (SENT, line(9, "Deposit received", 500, CASH), "alike"),
        (SENT, line(26, "Deposit received", 500, CASH), "new"),
        (SENT, line(6, "Deposit received", 500, BANK, CASH), "new"),
        (SENT, line(6, "Card payment", 500, CARD), "new"),
        (SENT, line(6, "Corner Shop", 500), "new"),
        (SENT, line(6, "Incoming transfer", 500, CASH, "Income:Gains"), "alike"),
        (SENT, line(6, "Deposit", 500, CASH, "Income:Uncategorized"), "alike"),
        (SENT, line(6, "Deposit", 495, CASH, f"{BANK} -500 USD\n  {FOOD}"), "alike"),
        (SENT, line(6, "Gutschrift", "460 EUR @@ 500 USD", CASH), "alike"),
        (line(5, "Out", 500, CARD, id="7"), line(30, source=CARD, id="7"), "alike"),
        (line(5, "Out", 500, CARD, leg_id="7"), line(30, source=CARD, id="7"), "new"),
        (line(9), line(9, amount=21, source=f"{CASH} 21 USD\n  {BANK}"), "alike"),
        (line(9), line(9, amount=21, source=f"{RENT} 21 USD\n  {BANK}"), "alike"),
        (line(9, source=CASH), line(9, amount="42 EUR", source=CASH), "new"),
    ],
)
def test_what_repeats_a_recorded_transaction(books, recorded, entry, expected):
    assert finding(books(recorded), entry) == expected


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("Amazon", "AMZN Mktp US*2K4L91"),
        ("Blue Bottle Coffee", "SQ *BLUEBOTTLE"),
        ("Print Works", "PRNT WRKS POS 0617"),
        ("Transport for London", "TFL TRAVEL CH"),
        ("Whole Foods Market", "WHOLEFDS MKT 10234"),
        ("GitHub", "PAYPAL *GITHUB INC"),
        ("Cab", "SQ *8841"),
    ],
)
def test_a_banks_spelling_of_the_payee_is_a_look_alike(books, name, spelling):
    assert finding(books(line(9, name)), line(10, spelling)) == "alike"
    assert finding(books(line(9, name)), line(10, "Oak Dental")) == "new"


def test_another_id_clears_a_look_alike_only_if_the_application_vouches_for_it(books):
    first, second = line(9, id="1"), line(9, id="2")
    assert finding(books(first), second, vouched_ids=["2"]) == "new"
    assert finding(books(first), second, vouched_ids=["1", "22"]) == "confirm"
    assert finding(books(first, trust_ids=True), second) == "new"
    assert finding(books(first, trust_ids=True), first) == "certain"
    assert finding(books(line(9), trust_ids=True), second) == "alike"


def test_the_ids_of_two_statements_never_clear_one_transfer(books):
    assert finding(books(line(5, to=CASH, id="a"), trust_ids=True), line(5, to=CASH, id="b")) == "confirm"
    ledger = books(line(5, to=CASH, leg_id="a"), trust_ids=True)
    assert finding(ledger, line(5, to=CASH, leg_id="b")) == "new"
    assert finding(ledger, line(5, amount=-42, to=BANK, source=CASH, leg_id="b")) == "confirm"


def test_the_id_may_have_any_key_and_stand_beside_the_postings(books):
    ledger = books(line(9, id="1001", key="fitid"), id_key="fitid")
    entry = {"date": "2025-06-01", "postings": [{"account": FOOD, "amount": 3}, {"account": BANK}]}
    for named in ({"fitid": "1001"}, {"id": 1001}, {"meta": {"fitid": " 1001"}}):
        assert finding(ledger, entry | named) == "certain"
    assert finding(ledger, entry | {"fitid": "1002"}) == "new"
    assert finding(ledger, entry | {"fitid": "1002", "meta": {"fitid": "1001"}}) == "clarify"
    assert 'fitid: "7"' in ledger.entry_text(entry | {"id": 7})
    assert ledger.find_transaction("1001")["payee"] == "Rail"


@pytest.mark.parametrize("settings", [{"id_key": "Bank ID"}, {"trust_ids": "no"}, {"locked_through": "May"}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(PolicyError, match=next(iter(settings))):
        Ledger(**settings)


@pytest.mark.parametrize("written", ["2025-01-31", '"2025-01-31"'])
def test_a_lock_date_arrives_from_front_matter(written):
    policy = f"""---
toolboxes: [{{ledger: {{locked_through: {written}}}}}]
---
Leave locked periods alone.

```python check
def check(action, context, history):
    if period_lock_problems(action.args["text"]):
        return deny("locked")
```"""
    verdicts = [Guard(frozen=True).check(policy, {"tool": "t", "args": {"text": line(n)}}) for n in (30, 31)]
    assert [(each.decision, each.error) for each in verdicts] == [("deny", None), ("allow", None)]


def test_the_user_can_clear_a_second_fare_but_not_a_booked_id(books):
    policy = """Never book the same payment twice.

```python check
def check(action, context, history):
    for each in duplicate_transactions(action.args["text"]):
        return deny(each["message"])
```"""
    run = Guard(toolboxes=[books(line(9, id="1"))], frozen=True).run(policy)
    for bank_id, before, after in (("2", "confirm", "allow"), ("1", "deny", "deny")):
        action = {"tool": "post", "args": {"text": line(9, id=bank_id)}}
        assert run.check(action).decision == before
        run.confirm(action)
        verdict = run.check(action)
        assert (verdict.decision, verdict.error) == (after, None)


STATEMENT = (
    "2025-02-01 open Expenses:Fees USD\n"
    + line(31, "Bank", 5, "Expenses:Fees")
    + line(32, "Deli", 60)
    + line(33, "Deli", 50)
    + "2025-02-04 balance Assets:Bank -115 USD\n"
)


def test_a_statement_is_judged_as_a_whole(books):
    ledger = books('2025-01-01 custom "budget" Expenses:Food "monthly" 100.00 USD')
    for check in ("entry_imbalances", "account_problems", "new_book_errors", "duplicate_transactions"):
        assert getattr(ledger, check)(STATEMENT) == []
    assert [use["remaining"] for use in ledger.budget_overruns(STATEMENT)] == [-10]
    assert ledger.balances_after(STATEMENT)[0]["lowest"] == -115
    assert "Balance failed" in ledger.new_book_errors(STATEMENT.replace("-115", "-110"))[0]
    assert "does not exist" in ledger.account_problems(STATEMENT.partition("\n")[2])[0]
    assert ledger.account_problems(f"2025-02-01 open {BANK}") == [f"{BANK} is already open"]
    assert (
        "entry 2 of this statement"
        in ledger.duplicate_transactions(STATEMENT + line(32, "Deli", 60))[0]["message"]
    )
    assert ledger.entry_imbalances(STATEMENT + line(34, source=f"{BANK} -1 USD"))[0].startswith("entry 4: ")
    assert books(locked_through="2025-02-01").period_lock_problems(STATEMENT)
    assert not books(locked_through="2025-01-31").period_lock_problems(STATEMENT)


def test_a_statements_balance_that_a_pad_would_fill_is_reported(books):
    ledger = books("2025-01-02 pad Assets:Bank Equity:Opening")
    assert [pad["after"] for pad in ledger.moved_pads("2025-02-01 balance Assets:Bank 9 USD")] == [9]


def test_a_statement_may_sell_what_it_buys(books):
    text = line(31, amount="2 X {5 USD}", to="Assets:Stock") + line(32, amount="-2 X {}", to="Assets:Stock")
    assert [each["totals"] for each in books().read_statement(text)["transactions"]] == [{"USD": 10}] * 2


def test_a_statement_in_json_reads_as_its_text_does(books):
    postings = [{"account": "Expenses:Fees", "amount": "5"}, {"account": BANK}]
    items = [
        {"type": "open", "date": "2025-02-01", "account": "Expenses:Fees", "currencies": ["USD"]},
        {"date": "2025-02-01", "payee": "Bank", "postings": postings},
        line(32, "Deli", 60) + line(33, "Deli", 50),
        {"type": "balance", "date": "2025-02-04", "account": BANK, "amount": -115},
    ]
    ledger = books()
    read = ledger.read_statement(STATEMENT)
    assert read == ledger.read_statement(items) == ledger.read_statement({"entries": items})
    assert (read["opens"], read["balances"][0]["amount"]) == (["Expenses:Fees"], Decimal(-115))
    assert ledger.read_statement(ledger.entry_text(items)) == read
    with pytest.raises(Refuse, match="entry 2: the entry has no `postings`"):
        ledger.read_statement([items[1], {"date": "2025-02-01"}])
    with pytest.raises(Refuse, match="would go unchecked"):
        ledger.read_statement({"entries": items, "balance": 3})


def test_a_rule_written_for_one_transaction_never_sees_part_of_a_statement():
    for text in (line(1) + line(2), line(1) + "2025-02-01 open Assets:New"):
        with pytest.raises(Refuse, match="exactly one transaction"):
            Ledger().read_entry(text)


def test_an_entry_may_be_recategorised_around_its_reconciled_posting(books):
    def marked(day=9, amount=42, to=FOOD, mark="    reconciled: TRUE\n"):
        return line(day, amount=amount, to=to, id="7") + mark

    ledger = books(marked())
    split = marked(amount=40).replace(f"  {BANK}", f"  {RENT} 2 USD\n  {BANK}")
    for allowed in (marked(to=RENT), marked(to=CASH), split):
        assert ledger.settled_problems(allowed, "7", cleared=False) == []
        assert ledger.settled_problems(allowed, "7") == []
    for refused in (marked(amount=41), marked(day=10), marked(mark=""), marked(to=BANK), marked() * 2, None):
        assert ledger.settled_problems(refused, "7", cleared=False)
        assert ledger.settled_problems(refused, "7")
    assert "change its flag" in ledger.settled_problems(marked(to=RENT).replace("*", "!"), "7")[0]
    unmarked = books(marked(mark=""))
    assert "change its postings" in unmarked.settled_problems(marked(to=RENT, mark=""), "7")[0]
    assert books(marked().replace("*", "!")).settled_problems(marked(to=RENT), "7") == []
    whole = line(9, id="7").replace('""', '"" #reconciled')
    assert books(whole).settled_problems(whole.replace(FOOD, RENT), "7", cleared=False)


def test_the_id_that_names_what_an_edit_replaces_is_no_change(books):
    postings = [{"account": FOOD, "amount": 42}, {"account": BANK}]
    edit = {"id": "main.bean:12", "date": "2025-01-10", "payee": "Rail", "postings": postings}
    assert books(line(9)).settled_problems(edit, edit["id"]) == []


def kinds(ledger, entry):
    return [habit["kind"] for habit in ledger.broken_habits(entry)]


def test_everyday_purchases_may_vary_in_amount_and_card(books):
    ledger = books(*(line(day, "Deli", 4) for day in (1, 3, 8)))
    assert kinds(ledger, line(9, "Deli", 19, source=CARD)) == []
    assert kinds(ledger, line(9, "Deli", 4, RENT)) == ["account"]


def test_a_subscription_may_rise_and_carry_a_fee(books):
    ledger = books(*(line(30 * n, "Films", 10) for n in range(5)))
    assert kinds(ledger, line(150, "Films", 12)) == []
    assert kinds(ledger, line(150, "Films", 10, source=f"{RENT} 1 USD\n  {BANK}")) == []
    assert kinds(ledger, line(150, "Films", 100)) == ["amount"]


def test_the_past_says_nothing_of_accounts_that_it_could_not_use(books):
    past = [line(30 * n) for n in range(4)]
    assert kinds(books(*past, "2025-04-15 open Expenses:Trains"), line(120, to="Expenses:Trains")) == []
    assert kinds(books(*past, "2025-01-01 open Expenses:Trains"), line(120, to="Expenses:Trains"))
    assert kinds(books(*past, f"2025-04-15 close {FOOD}"), line(120, to=RENT)) == []


def test_a_question_that_these_books_often_answer_with_yes_is_not_asked(books):
    def bills(payee, *sources):
        return [line(30 * n, payee, source=source) for n, source in enumerate(sources)]

    changers = [each for name in ("Oak", "Pine") for each in bills(name, BANK, BANK, BANK, BANK, CARD)]
    steady, entry = bills("Elm", BANK, BANK, BANK), line(200, "Elm", source=CARD)
    assert kinds(books(*steady), entry) == ["funding"]
    assert kinds(books(*steady, *changers), entry) == []
    assert kinds(books(*bills("Elm", *[BANK] * 6), *changers), entry) == ["funding"]


def test_a_new_payee_is_held_to_entries_that_are_described_alike(books):
    ledger = books(*(line(n, name, says=f"Lunch with {name}") for n, name in enumerate("ABCDEF")))
    assert kinds(ledger, line(9, "Oak", says="Lunch with Jo")) == []
    assert kinds(ledger, line(9, "Oak", to=RENT, says="Lunch with Jo")) == ["account"]
    assert kinds(ledger, line(9, "Oak", to=RENT, says="Desk for May")) == []


def test_long_books_show_what_is_unlikely_for_a_varied_payee_or_a_word(books):
    opens = "\n".join(f"2024-01-01 open Expenses:{name}" for name in ("Tools", "Paper", "Toys", "Fines"))
    market = [line(n, "Market", to=f"Expenses:{to}") for n, to in enumerate(["Tools", "Paper", "Toys"] * 3)]
    pizzas = [line(20, f"{name} Pizza") for name in ("Oak", "Elm", "Fir", "Ash")]
    others = [line(30 + n, f"Shop{chr(97 + n % 20)}") for n in range(100)]
    ledger = books(opens, *market, *pizzas, *others)
    (habit,) = ledger.broken_habits(line(200, "Yew Pizza", to="Expenses:Fines"))
    assert f'4 entries with the word "pizza" used {FOOD}, never Expenses:Fines' in habit["message"]
    assert kinds(ledger, line(200, "Market", to="Expenses:Fines")) == ["account"]
    for likely in (line(200, "Yew Pizza"), line(200, "Market"), line(200, "Yew", to="Expenses:Fines")):
        assert kinds(ledger, likely) == []
    assert kinds(books(opens, *market, *pizzas), line(200, "Market", to="Expenses:Fines")) == []


@pytest.mark.parametrize("key", ["id", "fitid"])
def test_a_banks_id_counts_on_a_json_posting_and_a_line_number_does_not(books, key):
    def entry(bank, food):
        postings = [{"account": BANK, "amount": -5, **bank}, {"account": FOOD, **food}]
        return {"date": "2025-03-01", "payee": "Other", "postings": postings}

    ledger = books(line(9, id="1", key=key), id_key=key)
    assert finding(ledger, entry({key: "1"}, {})) == "certain"
    assert finding(ledger, entry({key: "2"}, {})) == finding(ledger, entry({"id": 1}, {"id": 2})) == "new"


@pytest.mark.parametrize(
    ("known", "printed", "expected"),
    [
        ("Trader Joe's", "TRADER JOE S #552 PORTLAND OR", ["account"]),
        ("Safeway", "SAFEWAY #1234 PORTLAND OR", ["account"]),
        ("Starbucks", "STARBUCKS STORE 08812 SEATTLE WA", ["account"]),
        ("Uber", "UBER EATS 8005928996 CA", []),
    ],
)
def test_a_payee_is_known_in_a_card_statements_wording(books, known, printed, expected):
    ledger = books(*(line(day, known) for day in (1, 3, 8, 12)))
    assert kinds(ledger, line(20, printed, to=RENT)) == expected
    assert kinds(ledger, line(20, printed)) == []


def test_an_account_that_is_no_text_is_refused(books):
    with pytest.raises(Refuse, match="named by text, not by 5"):
        books().ledger_balance(5, "USD")


@pytest.mark.parametrize("others", ["", 'plugin "beancount.plugins.noduplicates"'])
def test_a_plugin_may_open_an_account_but_not_one_with_a_slip_in_its_name(books, others):
    used = line(40, to="Expenses:Tax:Y2025")
    ledger = books('plugin "beancount.plugins.auto_accounts"', others, used)
    for account in ("Expenses:Pets", "Expenses:Tax:Y2025", "Expenses:Tax:Y2026"):
        assert ledger.account_problems(line(9, to=account)) == []
    for account in ("Expenses:Fod", "Expenses:FOOD", "Expenses:Foods", "Expenses:Fodo"):
        assert f"did you mean {FOOD}?" in ledger.account_problems(line(9, to=account))[0]
    assert ledger.account_problems(f"2025-01-01 open Expenses:Foot\n{line(9, to='Expenses:Foot')}") == []
    assert "not open until" in ledger.account_problems(line(-9))[0]
    assert "takes only USD" in ledger.account_problems(line(9, amount="5 EUR"))[0]
    assert "does not exist" in books(others).account_problems(line(9, to="Expenses:Pets"))[0]


@pytest.mark.parametrize(
    ("spelling", "count"),
    [("ACME LLC ACH 0901", 1), ("Acme Inc Springfield", 1), ("ACME AUTOPAY", 1), ("Acme Diner", 0)],
)
def test_a_habit_holds_when_the_bank_adds_words_after_a_short_name(books, spelling, count):
    ledger = books(*(line(30 * month, "Acme", 400, RENT) for month in range(6)))
    assert len(ledger.broken_habits(line(180, spelling, 400, FOOD))) == count
    assert ledger.broken_habits(line(180, spelling, 400, RENT)) == []
