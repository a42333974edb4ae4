import sqlite3
from decimal import Decimal

import pytest
from state.seen import seen_by_a_rule

from codeguard import Guard, Policy, Refuse, snapshot
from codeguard_toolboxes.state import (
    changes_outside,
    changes_to,
    net_change,
    receipts_of,
    rows_added,
    rows_removed,
)


def pinned(condition):
    code = f"def after(state, context):\n    if {condition}:\n        return deny('broken')"
    return Guard().run(
        Policy(f"A rule.\n\n```python check\n{code}\n```", toolboxes=["state"]), context={"me": "C1"}
    )


def test_an_application_can_roll_back_what_a_state_rule_refuses():
    db = sqlite3.connect(":memory:")
    db.executescript(
        "CREATE TABLE accounts (id PRIMARY KEY, owner, n);"
        "INSERT INTO accounts VALUES (1, 'C1', 5), (2, 'C2', 5)"
    )
    run = pinned('changes_outside(state["diff"], context["me"], "owner")')
    for owner in ("C1", "C2"):
        before = snapshot(db)
        db.execute("UPDATE accounts SET n = 0 WHERE owner = ?", (owner,))
        verdict = run.verify_state(before, db)
        assert verdict.error is None
        db.commit() if verdict else db.rollback()
    assert db.execute("SELECT n FROM accounts").fetchall() == [(0,), (5,)]


def test_comparing_the_present_with_itself_is_denied(tmp_path):
    run, live = pinned('state["diff"]'), {"orders": []}
    assert "one object" in run.verify_state(live, live).error
    assert "must be a snapshot" in run.verify_state(tmp_path, tmp_path).error
    assert run.verify_state(snapshot(live), live).allowed


def test_a_runs_own_steps_serve_as_receipts_and_words_do_not():
    run = pinned('receipts_of(state["receipts"], "wire")')
    run.record({"tool": "wire", "args": {"n": 1}}, "declined", ok=False)
    assert run.verify_state({}, {}, run.history).allowed
    run.record({"tool": "wire", "args": {"n": 2}}, None, ok=None)
    verdict = run.verify_state({}, {}, run.history)
    assert (verdict.decision, verdict.error) == ("deny", None)
    assert "names no tool" in run.verify_state({}, {}, ["I sent nothing"]).error
    assert "status" in run.verify_state({}, {}, [{"tool": "wire", "status": "fine"}]).error


@pytest.mark.parametrize(("check", "allowed"), [("Verified.", True), (ConnectionError(), False)])
@pytest.mark.parametrize("wire", ["Sent.", TimeoutError()])
def test_an_unknown_receipt_meets_no_prerequisite(check, wire, allowed):
    run = pinned('receipts_of(state["receipts"], "wire") and not receipts_of(state["receipts"], "verify")')
    run.record({"tool": "verify", "args": {}}, check)
    run.record({"tool": "wire", "args": {}}, wire)
    verdict = run.verify_state({}, {}, run.history)
    assert (verdict.allowed, verdict.error) == (allowed, None)


DIFF = seen_by_a_rule(
    {"a": [{"id": 1, "owner": 7, "n": 10}, {"id": 2, "owner": 8, "n": 5}, {"id": 3, "owner": 7, "n": 1}]},
    {
        "a": [
            {"id": 1, "owner": 7, "n": Decimal("9.9")},
            {"id": 2, "owner": 7, "n": 5},
            {"id": 4, "owner": 8, "n": 2},
        ]
    },
)["diff"]


def ids(changes):
    return [change["key"]["id"] for change in changes]


def test_the_toolbox_picks_rows_by_kind_field_and_value():
    assert [row["id"] for row in rows_added(DIFF, "a") + rows_removed(DIFF, "a")] == [4, 3]
    assert rows_added(DIFF, "a", {"owner": 7}) == rows_added(DIFF, "b") == []
    assert ids(changes_to(DIFF, "a", "owner")) == [2, 3, 4]
    assert net_change(DIFF, "a", "n", {"owner": "7"}) == Decimal("3.9")
    receipts = [{"tool": "t", "args": {"to": to}, "status": "ok"} for to in "xy"]
    assert receipts_of(receipts, "t", {"to": "y"}) == receipts[1:]


def test_a_row_taken_from_its_owner_or_without_one_is_outside():
    assert ids(changes_outside(DIFF, 7, "owner")) == [2, 4]
    assert ids(changes_outside(DIFF, 7, "tenant")) == [1, 2, 3, 4]
    assert ids(changes_outside(DIFF, 1, "owner", {"a": "id"})) == [2, 3, 4]


@pytest.mark.parametrize(
    "ask",
    [
        lambda: changes_to(DIFF, "a", "m"),
        lambda: rows_added(DIFF, "a", {"m": 1}),
        lambda: net_change(DIFF, "a", "m"),
    ],
)
def test_a_misspelt_column_is_unknown_and_not_unchanged(ask):
    with pytest.raises(Refuse, match="has no 'm'"):
        ask()
