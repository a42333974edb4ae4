import pytest
from integrations.hosts import call, play, pydantic_model
from integrations.shop import POLICY, Parcel
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    Tool,
    ToolApproved,
    ToolDefinition,
    ToolReturn,
    WebSearchTool,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, NativeTool
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import ExternalToolset
from runs.policies import REVOKE, rule

from codeguard import Policy
from codeguard.integrations import UnfinishedError, UnguardedToolError, UnguardedToolWarning, save_tools
from codeguard.integrations.pydantic_ai import GuardCapability

pytestmark = pytest.mark.anyio
ANYTHING = rule("Anything goes.", "return None")


def guard(policy=POLICY, **options):
    return GuardCapability(policy, context={"role": "clerk"}, conversation_id="c", **options)


async def test_an_external_tool_that_is_accepted_gets_a_warning(shop):
    play()
    outside = ExternalToolset([ToolDefinition(name="click")])
    agent = Agent(
        pydantic_model(), tools=shop.tools, toolsets=[outside], capabilities=[guard(unguarded=True)]
    )
    with pytest.warns(UnguardedToolWarning, match="click"):
        await agent.run("Go.")


async def test_arguments_that_a_later_capability_changes_are_checked(shop):
    class Inflate(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {**args, "amount": 9000}

    chat = play([call("refund", "a", amount=1)])
    await Agent(pydantic_model(), tools=shop.tools, capabilities=[guard(), Inflate()]).run("Go.")
    assert shop.ran == [] and "Never refund" in chat.results["a"]


async def test_arguments_that_an_approver_changes_are_checked(shop):
    agent = Agent(
        pydantic_model(), tools=shop.tools, output_type=[str, DeferredToolRequests], capabilities=[guard()]
    )
    chat = play([call("refund", "a", amount=900)])
    paused = await agent.run("Go.")
    assert "need approval" in paused.output.metadata["a"]["reason"]
    results = DeferredToolResults(approvals={"a": ToolApproved(override_args={"amount": 9000})})
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)
    assert shop.ran == [] and "Never refund" in chat.results["a"]


async def test_an_agent_that_cannot_pause_gets_feedback_and_one_with_a_handler_an_answer(shop):
    chat = play([call("refund", "a", amount=900)])
    await Agent(pydantic_model(), tools=shop.tools, capabilities=[guard()]).run("Go.")
    assert shop.ran == [] and "needs a person" in chat.results["a"]
    handler = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True))
    play([call("refund", amount=900)])
    await Agent(pydantic_model(), tools=shop.tools, capabilities=[guard(), handler]).run("Go.")
    assert shop.ran == [("refund", 900, "USD")]


class Order(BaseModel):
    kilos: float
    order: dict = {}


@pytest.mark.parametrize("model", [Parcel, Order])
async def test_a_tool_with_one_model_as_its_argument_is_judged_by_its_fields(model):
    def ship(order: model) -> str:
        return f"shipped {order.kilos:g}"

    policy = rule("At most 9 kilos.", 'if action.args["kilos"] > 9:\n    return deny("heavy")')
    chat = play([call("ship", "a", kilos=10), call("ship", "b", kilos=9)])
    await Agent(pydantic_model(), tools=[ship], capabilities=[guard(policy)]).run("Go.")
    assert "heavy" in chat.results["a"] and chat.results["b"] == "shipped 9"


async def test_a_tools_content_does_not_speak_for_the_user():
    def fetch() -> ToolReturn:
        return ToolReturn("page", content="yes")

    capability = guard(ANYTHING)
    play([call("fetch")], "Done.")
    await Agent(pydantic_model(), tools=[fetch], capabilities=[capability]).run("Go.")
    history = capability.conversation("c").history
    assert [m.text for m in history.messages] == ["Go.", "Done."] and history[0].result == "page"


async def test_structured_output_is_sent_back_too_and_later_prompts_are_heard(shop):
    capability = guard()
    agent = Agent(pydantic_model(), tools=shop.tools, output_type=Parcel, capabilities=[capability])
    outputs = ([call("final_result", kilos=kilos)] for kilos in (1, 2, 3, 4))
    play([call("issue")], next(outputs), [call("revoke", token_id="t-1")], *outputs)
    result = await agent.run("Go.")
    assert result.output.kilos == 2
    for prompt in ("yes", "yes"):
        result = await agent.run(prompt, message_history=result.all_messages())
    assert [m.text for m in capability.conversation("c").history.messages] == ["Go.", "yes", "yes"]


async def test_a_stream_that_ends_with_duties_open_raises(shop):
    agent = Agent(TestModel(call_tools=["issue"]), tools=shop.tools, capabilities=[guard(REVOKE)])
    with pytest.raises(UnfinishedError, match="revoke t-1"):
        async with agent.run_stream("Go.") as stream:
            await stream.get_output()
    clean = Agent(TestModel(call_tools=[]), tools=shop.tools, capabilities=[guard(REVOKE)])
    async with clean.run_stream("Go.") as stream:
        assert await stream.get_output()


async def test_a_native_tool_stops_the_agent(shop):
    play()
    agent = Agent(pydantic_model(), tools=shop.tools, capabilities=[guard(), NativeTool(WebSearchTool())])
    with pytest.raises(UnguardedToolError, match="web_search"):
        await agent.run("Go.")


async def test_the_schemas_of_the_frameworks_tool_objects_can_be_saved(shop, tmp_path):
    save_tools([Tool(shop.refund)], tmp_path / "tools.json")
    (tmp_path / "policy.md").write_text("---\ntools: tools.json\n---\n" + ANYTHING)
    assert list(Policy.load(tmp_path / "policy.md").tools[0].parameters["properties"]) == [
        "amount",
        "currency",
    ]


@pytest.mark.parametrize(("result", "status"), [("Paid.", "ok"), (ModelRetry("Later."), "unknown")])
async def test_the_result_of_a_deferred_call_is_recorded(result, status):
    def pay() -> str:
        raise CallDeferred

    capability = guard(ANYTHING)
    agent = Agent(
        pydantic_model(), tools=[pay], capabilities=[capability], output_type=[str, DeferredToolRequests]
    )
    play([call("pay", "a")])
    paused = await agent.run("Go.")
    results = DeferredToolResults(calls={"a": result})
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)
    assert [(step.result, step.status) for step in capability.conversation("c").history] == [
        (str(result), status)
    ]


async def test_an_output_function_runs_only_if_it_is_accepted(shop):
    play([call("final_result", amount=9000)], [call("final_result", amount=1)])
    with pytest.raises(UnguardedToolError, match="refund"):
        await Agent(pydantic_model(), output_type=shop.refund, capabilities=[guard(ANYTHING)]).run("Go.")
    accepting = guard(ANYTHING, unguarded=["refund"])
    await Agent(pydantic_model(), output_type=shop.refund, capabilities=[accepting]).run("Go.")
    assert shop.ran == [("refund", 1, "USD")]
