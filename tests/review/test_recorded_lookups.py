import json

import pytest
from commands import run_codeguard
from messages import exchange
from runs.policies import rule

from codeguard import Guard

FRONT = """\
---
tools:
  - {name: get_order, parameters: {type: object, properties: {order_id: {type: string}}}}
  - {name: cancel, parameters: {type: object, properties: {order_id: {type: string}}}}
lookups: [get_order]
fixtures:
  - {function: get_order, args: {order_id: A}, result: {id: A, status: pending}}
---
"""
CODE = 'if get_order(order_id=action.args["order_id"])["status"] != "pending":\n    return deny("no")'
PENDING = {"id": "A", "status": "pending"}
CANCEL = {"tool": "cancel", "args": {"order_id": "A"}}


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.md").write_text(FRONT + rule("Cancel only pending orders.", CODE, "cancel"))
    return tmp_path / "policy.md"


def differences(policy, *records):
    traffic = policy.with_name("traffic.jsonl")
    traffic.write_text("".join(json.dumps(record) + "\n" for record in records))
    done = json.loads(run_codeguard("replay", policy, traffic, "--json").stdout)
    assert not done["broken"]
    return [(each["now"], each["error"]) for each in done["differences"]]


def conversation(*calls):
    messages = []
    for tool, order_id, result in calls:
        messages += exchange(tool, {"order_id": order_id}, result)
    return messages


def test_a_trajectory_is_judged_on_its_own_earlier_results_and_never_on_a_fixture(policy):
    assert differences(policy, conversation(("get_order", "A", PENDING), ("cancel", "A", "ok"))) == []
    ((now, why),) = differences(policy, conversation(("cancel", "A", "ok"), ("get_order", "A", PENDING)))
    assert now == "unknown"
    assert "get_order(order_id='A'), and the recording does not hold" in why


def test_a_write_replaces_the_record_that_it_returns_and_otherwise_makes_it_stale(policy):
    read, again = ("get_order", "A", PENDING), ("cancel", "A", "ok")
    returned = ("cancel", "A", {"id": "A", "status": "cancelled", "reason": "x"})
    assert differences(policy, conversation(read, returned, again)) == [("deny", None)]
    ((now, why),) = differences(policy, conversation(read, again, again))
    assert (now, "stale: cancel may have changed it" in why) == ("unknown", True)


def test_a_null_for_an_optional_argument_is_the_same_lookup(policy):
    policy.write_text(policy.read_text().replace("properties: {", "properties: {page: {}, ", 1))
    for page, expected in ((None, []), (2, ["unknown"])):
        messages = conversation(("get_order", "A", PENDING), ("cancel", "A", "ok"))
        messages[0]["tool_calls"][0]["function"]["arguments"] = json.dumps({"order_id": "A", "page": page})
        assert [now for now, _ in differences(policy, messages)] == expected


def test_a_write_makes_a_record_stale_however_it_spells_the_id(policy):
    read, write = ("get_order", "A", PENDING), ("cancel", "A", "ok")
    assert differences(policy, conversation(read, ("cancel", "a", "ok"), write))[-1][1].endswith("it since")
    assert len(differences(policy, conversation(read, ("cancel", "b", "ok"), write))) == 1


def test_a_log_replays_its_lookups_and_a_judged_confirmation_with_no_model(policy):
    policy.write_text(policy.read_text() + rule("Ask.", 'return confirm("ask")', "cancel"))
    records = []
    guard = Guard(
        lookups={"get_order": lambda order_id: PENDING},
        log=records.append,
        judge=lambda _: '{"agreed_in": 2}',
    )
    run = guard.run(policy)
    run.check(CANCEL)
    run.message("assistant", "Cancel A?")
    run.message("user", "That works!")
    run.check(CANCEL)
    run.confirm(CANCEL)
    run.check(CANCEL)
    assert [record["decision"] for record in records] == ["confirm", "allow", "verify"]
    assert differences(policy, *records) == []
    assert differences(policy, records[1] | {"calls": []})[0][0] == "unknown"


def test_a_trajectory_that_rests_on_a_toolbox_of_today_is_unknown(tmp_path):
    source = 'from codeguard import toolbox\n@toolbox\ndef is_open() -> bool:\n    "Open."\n    return True\n'
    (tmp_path / "shop.py").write_text(source)
    text = rule("Stay open.", 'if not is_open():\n    return deny("closed")')
    (tmp_path / "policy.md").write_text(f"---\ntoolboxes: [./shop.py:is_open]\n---\n{text}")
    ((now, why),) = differences(tmp_path / "policy.md", conversation(("cancel", "A", "ok")))
    assert (now, "is_open() says today" in why) == ("unknown", True)


def test_a_read_is_judged_on_its_own_result(policy):
    policy.write_text(FRONT + rule("Show only pending orders.", CODE, "get_order"))
    reads = conversation(("get_order", "A", PENDING), ("get_order", "B", {"id": "B", "status": "sent"}))
    assert differences(policy, reads) == [("deny", None)]


def test_a_denial_is_no_error_for_want_of_another_rules_record(policy):
    policy.write_text(policy.read_text() + "\n" + rule("Never cancel.", 'return deny("no")', "cancel"))
    assert differences(policy, conversation(("cancel", "A", "ok"))) == [("deny", None)]
