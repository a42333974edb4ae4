import asyncio

import pytest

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


def test_a_lookup_that_raises_denies_and_keeps_the_cause_from_the_agent():
    verdict = guard_of(lambda order_id: {}["db-host-7"]).check(POLICY, cancel("B"))
    assert verdict.decision == "deny"
    assert "db-host-7" in verdict.error
    assert "db-host-7" not in verdict.feedback
    assert "get_order(order_id='B') failed" in verdict.feedback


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
