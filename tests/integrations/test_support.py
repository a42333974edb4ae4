"""Confirmation and lookups, against each real framework."""

import pytest
from integrations.hosts import HOSTS, Chat, LangChain, Loop, PydanticAI, call
from runs.policies import rule

from codeguard import Guard, Policy, PolicyError
from codeguard.integrations import GuardedTools

pytestmark = pytest.mark.anyio

PENDING = rule(
    "Cancel only pending orders.",
    'if get_order(order_id=action.args["order_id"])["status"] != "pending":\n    return deny("not pending")',
    "cancel",
)
ASK = rule("Get a yes before cancelling.", 'return confirm("it needs a yes")', "cancel")
GUESTS = rule(
    "Guests need approval.", 'if context["role"] == "guest":\n    return escalate("guest")', "cancel"
)
QUESTION = 'Please confirm: Cancel an order. (cancel)\n- order id: "A"\nTo go ahead, reply "yes".'
framework = pytest.mark.parametrize("host", [h for h in HOSTS if not issubclass(h, Loop)])
every_host = pytest.mark.parametrize("host", HOSTS)


class Orders:
    def __init__(self):
        self.status, self.cancelled = {"S": "shipped"} | dict.fromkeys("ABCDEFGHIJ", "pending"), []

        def get_order(order_id: str) -> dict:
            """Get an order."""
            return {"status": self.status[order_id]}

        def cancel(order_id: str) -> str:
            """Cancel an order."""
            self.status[order_id] = "cancelled"
            self.cancelled.append(order_id)
            return "done"

        self.tools = [get_order, cancel]


@pytest.fixture
def orders():
    return Orders()


@every_host
async def test_the_agents_own_tool_answers_a_lookup_and_is_no_step(host, orders):
    host, chat = host(Policy(PENDING, lookups=["get_order"]), orders.tools), Chat()
    await host.say(chat, "Go.", [call("cancel", id, order_id=id) for id in "SXABCDEFGHIJ"])
    assert sorted(orders.cancelled) == list("ABCDEFGHIJ")
    assert "not pending" in chat.results["S"]
    assert "get_order(order_id='X') failed" in chat.results["X"]
    assert {step.tool for step in host.run(chat).history} == {"cancel"}


@every_host
async def test_two_calls_at_once_do_not_both_pass_on_one_record(host, orders):
    host = host(Policy(PENDING, lookups=["get_order"]), orders.tools)
    await host.say(Chat(), "Go.", [call("cancel", order_id="A"), call("cancel", order_id="A")])
    assert orders.cancelled == ["A"]


@framework
async def test_a_confirmation_goes_through_the_approval_channel_and_covers_one_call(host, orders):
    host, chat = host(ASK, orders.tools), Chat()
    await host.say(chat, "Go.", [call("cancel", order_id="A")], [call("cancel", order_id="A")])
    assert (chat.waiting, orders.cancelled) == ([{"order_id": "A"}], [])
    if isinstance(host, LangChain):
        assert chat.kept["__interrupt__"][0].value["action_requests"][0]["description"] == QUESTION
    elif isinstance(host, PydanticAI):
        assert [each["question"] for each in chat.kept.output.metadata.values()] == [QUESTION]
    else:
        assert host.adapter.question(chat.kept.interruptions[0]) == QUESTION
    await host.answer(chat, True)
    assert (len(chat.waiting), orders.cancelled) == (1, ["A"])
    await host.answer(chat, False)
    assert orders.cancelled == ["A"]


@framework
async def test_a_confirmation_is_no_approval_even_if_one_is_needed_by_then(host, orders):
    host, chat = host(ASK + GUESTS, orders.tools), Chat()
    await host.say(chat, "Go.", [call("cancel", order_id="A")])
    chat.facts["role"] = "guest"
    await host.answer(chat, True)
    assert orders.cancelled == []


@every_host
@pytest.mark.parametrize("restarts", [False, True])
async def test_a_yes_in_the_chat_counts_once_even_if_the_store_forgets(host, orders, restarts):
    host, chat = host(ASK, orders.tools), Chat()
    await host.say(chat, "Cancel A.", QUESTION)
    if restarts:
        host.adapter.enforcer.guard = Guard()
    await host.say(chat, "Yes.", [call("cancel", order_id="A")], "Done.")
    assert orders.cancelled == ["A"]
    if restarts:
        host.adapter.enforcer.guard = Guard()
    await host.say(chat, " ", [call("cancel", order_id="A")])
    assert orders.cancelled == ["A"]


async def test_a_langchain_lookup_gets_its_injected_arguments(orders):
    from langchain.tools import ToolRuntime

    async def get_order(order_id: str, runtime: ToolRuntime[dict]) -> dict:
        """Get an order."""
        return {"status": "pending" if runtime.context["role"] == "clerk" else "hidden"}

    host = LangChain(Policy(PENDING, lookups=["get_order"]), [get_order, orders.tools[1]])
    await host.say(Chat("1", {"role": "guest"}), "Go.", [call("cancel", order_id="A")])
    await host.say(Chat("2"), "Go.", [call("cancel", order_id="B")])
    assert orders.cancelled == ["B"]


def test_a_function_asks_for_the_approval_and_then_for_the_confirmation(orders):
    asked = []
    tools = GuardedTools(
        ASK + GUESTS,
        approve=lambda verdict: not asked.append(verdict.decision),
        context=lambda action: {"role": "guest" if action.args["order_id"] == "A" else "clerk"},
    )
    cancel = tools(orders.tools[1])
    assert [cancel("A"), cancel("B")] == ["done", "done"]
    assert asked == ["escalate", "confirm", "confirm"]


def test_the_agent_is_sent_to_the_chat_only_where_the_guard_can_hear_it(orders):
    tools = GuardedTools(ASK)
    cancel = tools(orders.tools[1])
    assert "do not ask" in cancel("A")
    with tools.conversation():
        assert "End your next message with the question" in cancel("A")


@every_host
async def test_a_lookup_that_the_agent_lacks_is_named_before_any_call(host, orders):
    policy = Policy(PENDING, tools=orders.tools, lookups=["get_order"])
    with pytest.raises(PolicyError, match="get_order"):
        await host(policy, orders.tools[1:]).say(Chat(), "Hello.")
    bound = host(policy, orders.tools[1:], guard=Guard(lookups=orders.tools[:1]))
    await bound.say(Chat(), "Go.", [call("cancel", order_id="A")])
    assert orders.cancelled == ["A"]


@every_host
async def test_a_lookup_may_have_a_hyphen_in_its_name(host, orders):
    orders.tools[0].__name__ = "get-order"
    host, chat = host(Policy(PENDING, lookups=["get-order"]), orders.tools), Chat()
    await host.say(chat, "Go.", [call("cancel", id, order_id=id) for id in "SA"])
    assert orders.cancelled == ["A"]
    assert "not pending" in chat.results["S"]
