import io
import json
import runpy
from pathlib import Path

import pytest
from beancount import loader
from integrations.shop import POLICY

EXAMPLES = Path(__file__).parents[2] / "examples"


def main_of(name):
    return runpy.run_path(str(EXAMPLES / name / "agent.py"))["main"]


def test_the_bookkeeper_is_stopped_three_times_and_leaves_valid_books(tmp_path, capsys):
    main_of("bookkeeping")(tmp_path)
    said = capsys.readouterr().out
    for rule in ("Debits must equal credits.", "Leave locked periods alone.", "Never delete a reconciled"):
        assert said.count(f'Rule "{rule}') == 1
    assert "could not check" not in said
    entries, errors, _ = loader.load_string((tmp_path / "books.bean").read_text())
    assert errors == []
    assert [(str(entry.date), entry.payee) for entry in entries if getattr(entry, "payee", None)] == [
        ("2025-03-02", "Elm Lettings"),
        ("2025-03-06", "Paper Mill"),
    ]


@pytest.mark.parametrize(("customer", "manager"), ["yn", "ny"])
def test_the_shop_asks_the_customer_and_the_manager_and_refuses_the_rest(
    customer, manager, monkeypatch, capsys
):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{customer}\n{manager}\n"))
    main_of("support")()
    said = capsys.readouterr().out
    first, second, last = said.split("[y/N]")
    assert 'order id: "A-1"' in first and first.endswith("Customer, go ahead? ")
    assert "$200" in second and second.endswith("Manager, go ahead? ")
    assert ("CANCELLED A-1" in first, "CANCELLED A-1" in second) == (False, customer == "y")
    assert "PAID $25 for A-2" in second and "PAID $900" not in second
    assert ("PAID $900 for A-3" in last) == (manager == "y")
    assert said.count("CANCELLED") + said.count("PAID") == 2
    for refusal in ("declined", "not pending", "above what was paid", "not the signed-in customer's"):
        assert said.count(refusal) == 1
    assert "kettle" not in said


def test_the_example_adapter_checks_asks_runs_records_and_finishes(shop):
    asked = []
    host = runpy.run_path(str(EXAMPLES / "adapter" / "adapter.py"))["GuardedHost"](
        POLICY,
        shop.tools,
        lambda question: asked.append(question) or "700" in question,
        context=lambda event: {"role": "clerk"},
    )

    def call(tool, chat="1", **args):
        return host.handle(json.dumps({"chat": chat, "call": {"id": "a", "tool": tool, "args": args}}))

    assert "Never refund" in call("refund", amount=9000)["error"]
    assert "declined" in call("refund", amount=600, currency="USD")["error"]
    assert call("refund", amount=700, currency="USD")["result"] == "refunded 700" and len(asked) == 2
    assert call("mail", to="bounce")["error"] == "no such address"
    assert ["result" in call("mail", chat, to="a") for chat in "112"] == [True, False, True]
    call("issue")
    assert "revoke t-1" in host.handle('{"chat": "1", "done": true}')["user"]
    call("revoke", token_id="t-1")
    assert host.handle('{"chat": "1", "done": true}') == {"done": True}
