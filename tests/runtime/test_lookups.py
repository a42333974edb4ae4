import asyncio
import sqlite3
import time
from contextlib import closing
from dataclasses import make_dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path

import pytest
from runs.policies import rule

from codeguard import Guard, Policy, PolicyError


def tool(name, description="", **fields):
    properties = {key: {"type": kind} for key, kind in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)[:1]}
    return {"name": name, "description": description, "parameters": schema}


TOOLS = [tool("get_order", "Get an order.", order_id="string"), tool("cancel", order_id="string")]
TEXT = """\
Cancel only pending orders.

```python check cancel
def check(action, context, history):
    if get_order(order_id=action.args["order_id"])["status"] != "pending":
        return deny(f"the order is {get_order(order_id=action.args['order_id'])['status']}")
```
"""
FIXTURE = {"function": "get_order", "args": {"order_id": "A"}, "result": '{"status": "pending"}'}
POLICY = Policy(TEXT, tools=TOOLS, lookups=["get_order"], fixtures=[FIXTURE])


def cancel(order_id):
    return {"tool": "cancel", "args": {"order_id": order_id}}


def guard_of(function, **options):
    return Guard(lookups={"get_order": function}, **options)


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_lookup_runs_once_and_its_result_is_hidden_from_the_agent(isolation):
    seen = []

    def get_order(order_id):
        seen.append(order_id)
        return {"status": "pending" if order_id == "B" else "embargoed"}

    guard = Guard(lookups=[get_order], isolation=isolation)
    verdict = guard.check(POLICY, cancel("A"))
    assert (verdict.decision, seen) == ("deny", ["A"])
    assert "embargoed" not in verdict.feedback
    assert [call["result"] for call in verdict.calls] == [{"status": "embargoed"}]
    assert guard.check(POLICY, cancel("B"))


def test_an_async_lookup_may_return_json_text():
    async def get_order(order_id):
        return '{"status": "pending"}'

    assert guard_of(get_order).check(POLICY, cancel("B"))
    assert asyncio.run(guard_of(get_order).acheck(POLICY, cancel("B")))


@pytest.mark.parametrize("result", ["Error: order not found", None, {"error": "gone", "status": "pending"}])
def test_a_result_that_holds_no_record_refuses_and_names_the_lookup(result):
    verdict = guard_of(lambda order_id: result).check(POLICY, cancel("B"))
    assert verdict.decision == "verify"
    assert "get_order(order_id='B') found no record" in verdict.feedback


def test_the_record_of_something_that_failed_is_no_failure():
    verdict = guard_of(lambda order_id: {"status": "failed", "total": 5}).check(POLICY, cancel("B"))
    assert verdict.reasons[0].message == "the order is failed"


@pytest.mark.parametrize(
    ("sample", "result", "decision"),
    [
        ({"id": "A", "held": False}, [], "verify"),
        ({"id": "A", "held": False}, {"found": False}, "verify"),
        ({"held": False}, {"message": "Please log in"}, "verify"),
        ({"aspirin": 1}, {"codeine": 2}, "allow"),
        (["late"], {}, "verify"),
        (["late"], {"message": "Please log in"}, "verify"),
        (["late"], [], "allow"),
        (["late"], "['late', ...]", "verify"),
        (True, "Please log in", "verify"),
        (4, {}, "verify"),
        ("4", 5, "allow"),
        ({"id": "A"}, {"id": "B", "deleted": False}, "allow"),
        ({"id": "A"}, {"id": "B", "status": "failed", "failure_code": "card_declined"}, "allow"),
        ({"id": "A"}, {"id": "B", "failure_code": "timeout"}, "verify"),
        ({"id": "A"}, {"id": "B", "authorized": False}, "verify"),
        ("{'id': 'A'}", {"id": "B"}, "allow"),
        ({"id": "A"}, "{'id': 'B', 'note': None}", "allow"),
    ],
)
def test_one_fixture_tells_a_record_from_what_stands_in_its_place(sample, result, decision):
    text = rule("Not if held.", 'if "held" in str(get_order(order_id="B")):\n    return deny("held")')
    policy = Policy(text, tools=TOOLS, lookups=["get_order"], fixtures=[FIXTURE | {"result": sample}])
    assert guard_of(lambda order_id: result).check(policy, cancel("B")).decision == decision


@pytest.mark.parametrize(
    "field", [{"default": 5}, {"type": ["integer", "null"]}, {"anyOf": [{"type": "null"}]}]
)
def test_an_optional_argument_that_a_strict_schema_requires_may_be_left_out(field):
    schema = {
        "properties": {"order_id": {"type": "string"}, "limit": field},
        "required": ["order_id", "limit"],
    }
    tools = [{"name": "get_order", "parameters": schema}, TOOLS[1]]
    policy = Policy(TEXT, tools=tools, lookups=["get_order"], fixtures=[FIXTURE])
    assert guard_of(lambda order_id, limit=None: {"status": "pending"}).check(policy, cancel("B"))
    assert not guard_of(lambda order_id, limit: {"status": "pending"}).check(policy, cancel("B"))


def test_an_optional_argument_does_not_make_it_another_record():
    body = (
        'if get_order(order_id=action.args["order_id"], view=action.tool)["held"]:\n    return deny("held")'
    )
    tools = [tool("get_order", order_id="string", view="string"), TOOLS[1], tool("ship", order_id="string")]
    policy = Policy(rule("Not if held.", body), tools=tools, lookups=["get_order"])
    run = guard_of(lambda order_id, view: {"held": False}).run(policy)
    assert run.check(cancel("A"))
    assert [run.check(cancel(id) | {"tool": "ship"}).decision for id in "AB"] == ["verify", "allow"]


def test_a_lookup_that_raises_denies_and_keeps_the_cause_from_the_agent():
    verdict = guard_of(lambda order_id: {}["db-host-7"]).check(POLICY, cancel("B"))
    assert verdict.decision == "deny"
    assert "db-host-7" in verdict.error
    assert "db-host-7" not in verdict.feedback
    assert "get_order(order_id='B') failed" in verdict.feedback


def test_a_result_that_is_no_plain_data_is_not_taken_for_a_clean_record():
    text = rule("Not if held.", 'if "held" in str(get_order(order_id="A")):\n    return deny("held")')
    policy = Policy(text, tools=TOOLS, lookups=["get_order"])

    def check(result):
        return guard_of(lambda order_id: result).check(policy, cancel("A"))

    for result in ((flag for flag in ["held"]), object(), [object()], {"flags": [iter(["held"])]}):
        assert "is not plain data" in check(result).error
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        assert check(database.execute("select 'held' as flag").fetchall()).reasons[0].message == "held"
        assert check(database.execute("select 'free' as flag").fetchone())


def test_code_that_calls_a_tool_is_told_to_declare_the_lookup():
    assert "add it to `lookups:`" in Guard().check(Policy(TEXT, tools=TOOLS), cancel("A")).error


def test_a_lookup_gets_the_argument_as_it_will_run():
    orders = {"e\u0301": {"status": "shipped"}, "\u00e9": {"status": "pending"}}
    guard = guard_of(lambda order_id: orders[order_id])
    assert not guard.check(POLICY, cancel("e\u0301"))
    assert guard.check(POLICY, cancel("\u00e9"))


def test_fixtures_answer_for_cases_and_never_for_a_check():
    example = {"action": cancel("A"), "expect": "allow"}
    policy = Policy(TEXT, tools=TOOLS, lookups=["get_order"], fixtures=[FIXTURE], examples=[example])
    assert Guard().load(policy).run_case(policy.examples[0])
    with pytest.raises(PolicyError, match="no function is bound to the lookup 'get_order'"):
        Guard().check(policy, cancel("A"))
    with pytest.raises(PolicyError, match="get_order"):
        Guard().run(policy)


def test_a_lookup_that_is_bound_and_not_declared_is_named():
    with pytest.raises(PolicyError, match="'cancel' is bound"):
        Guard(lookups={"get_order": dict, "cancel": dict}).compile(POLICY)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"function": "get_ordr"}, "Did you mean"),
        ({"args": {"id": "A"}}, "no argument 'id'"),
        ({"args": {}}, "lacks the argument 'order_id'"),
        ({"args": {"order_id": ["A"]}}, "does not fit get_order"),
        ({"returns": 1}, "is not a fixture"),
    ],
)
def test_a_fixture_that_does_not_fit_is_named(change, message):
    with pytest.raises(PolicyError, match=message):
        Policy(TEXT, tools=TOOLS, lookups=["get_order"], fixtures=[FIXTURE | change])


def test_a_record_is_held_until_its_write_returns_in_any_run_of_the_store(store):
    status = {"A": "pending", "B": "pending"}

    def get_order(order_id):
        return {"status": status[order_id.upper()]}

    guard = guard_of(get_order, store=store)
    first = guard.run(POLICY)
    second = (guard_of(get_order, store=store) if store else guard).run(POLICY)
    assert first.check(cancel("A"))
    waiting = second.check(cancel("a"))
    assert waiting.decision == "verify"
    assert "once that one has returned" in waiting.feedback
    assert second.check(cancel("B"))
    assert second.check({"tool": "get_order", "args": {"order_id": "A"}})
    first.cancel(cancel("A"))
    assert second.check(cancel("A"))
    status["A"] = "cancelled"
    second.record(cancel("A"), "done")
    assert first.check(cancel("A")).decision == "deny"


def test_a_write_that_ends_during_a_lookup_makes_the_check_look_again(store):
    status, runs = ["pending"], []

    def get_order(order_id):
        found = status[0]
        if runs and (other := runs.pop()).check(cancel("A")):
            status[0] = "cancelled"
            other.record(cancel("A"), "done")
        return {"status": found}

    guard = guard_of(get_order, store=store)
    runs.append(guard.run(POLICY))
    assert guard.run(POLICY).check(cancel("A")).reasons[0].message == "the order is cancelled"


def test_a_write_that_never_returns_does_not_block_for_good(monkeypatch):
    guard = guard_of(lambda order_id: {"status": "pending"})
    assert guard.run(POLICY).check(cancel("A"))
    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    assert guard.run(POLICY).check(cancel("A"))


@pytest.mark.parametrize(("error", "decision"), [(TimeoutError(), "verify"), (ValueError(), "allow")])
def test_a_write_that_timed_out_may_still_land_and_keeps_its_record(error, decision):
    run = guard_of(lambda order_id: {"status": "pending"}).run(POLICY)
    run.record(run.check(cancel("A")).action, error)
    assert run.check(cancel("A")).decision == decision


def test_the_second_store_format_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as connection:
        connection.executescript((Path(__file__).parents[1] / "formats" / "store-v2.sql").read_text())
    policy = Policy(TEXT + rule("Ask.", 'return confirm("ask")'), tools=TOOLS, lookups=["get_order"])
    run = guard_of(lambda order_id: {"status": "pending"}, store=tmp_path / "runs.db").run(policy, id="chat")
    run.confirm(cancel("A"))
    run.confirm(cancel("B"))
    assert [run.check(cancel(id)).decision for id in "ABCD"] == ["verify", "allow", "allow", "confirm"]


def test_a_lookup_that_hangs_refuses(monkeypatch):
    monkeypatch.setattr("codeguard._core.limits.TOOLBOX_SECONDS", 0.05)
    assert "timed out" in guard_of(lambda order_id: asyncio.sleep(9)).check(POLICY, cancel("A")).error


def test_a_finish_rule_looks_up_and_its_result_is_logged_and_hidden():
    code = 'def finish(context, history):\n    return obligation("Close " + get_order(order_id="A")["note"])'
    policy = Policy(f"Close it.\n\n```python check\n{code}\n```\n", tools=TOOLS, lookups=["get_order"])
    records = []
    report = guard_of(lambda order_id: {"note": "zanzibar"}, log=records.append).run(policy).finish()
    assert "Close [hidden]" in report.feedback
    assert records[0]["calls"][0]["result"] == {"note": "zanzibar"}


def test_a_context_function_may_take_the_action():
    policy = rule("Stay open.", 'if not context["open"]:\n    return deny("closed")')
    run = Guard().run(policy, context=lambda action: {"open": action and action.args["order_id"] == "A"})
    assert [run.check(cancel(id)).decision for id in "AB"] == ["allow", "deny"]
    assert run.finish()


def test_a_toolbox_from_a_file_is_read_again_when_it_is_edited(tmp_path):
    source = (
        "from codeguard import toolbox\n\n@toolbox\nclass Shop:\n"
        '    def is_open(self) -> bool:\n        "Whether it is open."\n        return 1 == 1\n'
    )
    (tmp_path / "shop.py").write_text(source)
    text = rule("Stay open.", 'if not is_open():\n    return deny("closed")')
    (policy := tmp_path / "policy.md").write_text(f"---\ntoolboxes: [./shop.py:Shop]\n---\n{text}")
    guard = Guard()
    assert guard.check(policy, cancel("A"))
    (tmp_path / "shop.py").write_text(source.replace("==", "!="))
    assert guard.check(policy, cancel("A")).decision == "deny"
    (tmp_path / "shop.py").write_text(source.replace("Shop", "Shops"))
    with pytest.raises(PolicyError, match="has no Shop"):
        guard.check(policy, cancel("A"))


def test_values_inside_a_record_reach_the_rule_as_plain_data():
    line = make_dataclass("Line", ["price", "state"])(Decimal("10.10"), Enum("State", {"HELD": "held"}).HELD)
    body = 'return deny(str(get_order(order_id="A")))'
    policy = Policy(rule("Show it.", body), tools=TOOLS, lookups=["get_order"])

    def check(**record):
        return guard_of(lambda order_id: record).check(policy, cancel("A"))

    (call,) = check(due=date(2025, 1, 2), lines=(line,)).calls
    assert call["result"] == {"due": "2025-01-02", "lines": [{"price": 10.1, "state": "held"}]}
    assert "in result['lines'][0], a timedelta is not plain data" in check(lines=[timedelta(1)]).error


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize(
    ("result", "decision"),
    [(None, "allow"), ("Error: B not found", "allow"), ("Error: busy", "verify"), ({"owner": "x"}, "deny")],
)
def test_a_record_that_is_known_not_to_exist_may_be_read_but_not_changed(result, decision, isolation):
    body = 'if get_order(order_id=action.args["order_id"])["owner"] != "me":\n    return deny("not yours")'
    absent = {"function": "get_order", "args": {"order_id": "Z-9"}, "result": "Error: Z-9 not found"}
    policy = Policy(rule("Only my orders.", body), tools=TOOLS, lookups=["get_order"], fixtures=[absent])
    guard = guard_of(lambda order_id: result, isolation=isolation)
    assert guard.check(policy, cancel("B") | {"tool": "get_order"}).decision == decision
    assert not guard.check(policy, cancel("B"))


@pytest.mark.parametrize(
    ("result", "decision"),
    [
        ("Unknown order", "verify"),
        ("", "verify"),
        ({}, "verify"),
        ({"found": 0}, "verify"),
        ({"id": 1}, "allow"),
    ],
)
def test_a_result_that_is_unlike_every_fixture_is_no_record(result, decision):
    fixtures = [FIXTURE | {"result": {"id": 1}}, FIXTURE | {"result": {"id": 2, "held": True}}]
    text = rule("Not if held.", 'if "held" in get_order(order_id="B"):\n    return deny("held")')
    policy = Policy(text, tools=TOOLS, lookups=["get_order"], fixtures=fixtures)
    assert guard_of(lambda order_id: result).check(policy, cancel("B")).decision == decision


HYPHENATED = Policy(
    TEXT,
    tools=[tool("get-order", order_id="string"), TOOLS[1]],
    lookups=["get-order"],
    fixtures=[FIXTURE | {"function": "get-order"}],
)


def test_a_tool_with_a_hyphen_is_called_with_an_underscore_and_its_record_is_hidden_and_held():
    guard = Guard(
        lookups={"get-order": lambda order_id: {"status": {"A": "pending"}.get(order_id, "embargoed")}}
    )
    verdict = guard.check(HYPHENATED, cancel("B"))
    assert (verdict.decision, verdict.error) == ("deny", None)
    assert "embargoed" not in verdict.feedback
    run = guard.run(HYPHENATED)
    assert [run.check(cancel("A")).decision for _ in range(2)] == ["allow", "verify"]


def test_a_field_that_a_hyphenated_lookups_fixtures_lack_is_named():
    policy = Policy(
        TEXT.replace('["status"] !=', '["staus"] !='),
        tools=HYPHENATED.tools,
        lookups=["get-order"],
        fixtures=HYPHENATED.fixtures,
    )
    verdict = Guard(lookups={"get-order": lambda order_id: {"status": "pending"}}).check(policy, cancel("A"))
    assert not verdict.allowed
    assert "staus" in verdict.error


def test_two_tools_that_code_would_call_by_one_name_are_refused():
    with pytest.raises(PolicyError, match="cannot tell 'get-order' from 'get_order'"):
        Policy(TEXT, tools=[*TOOLS, tool("get-order")], lookups=["get-order"])
