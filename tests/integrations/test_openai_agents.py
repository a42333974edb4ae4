import sys
from pathlib import Path

import pytest
from agents import (
    Agent,
    AgentHooks,
    Runner,
    SQLiteSession,
    ToolExecutionConfig,
    ToolGuardrailFunctionOutput,
    ToolOutputText,
    WebSearchTool,
    function_tool,
    handoff,
    tool_input_guardrail,
)
from agents.mcp import MCPServerStdio
from integrations.hosts import Chat, OpenAIAgents, call, openai_model, play
from integrations.shop import POLICY
from runs.policies import rule

from codeguard import Guard
from codeguard.integrations import UnfinishedError, UnguardedToolError, UnguardedToolWarning
from codeguard.integrations.openai_agents import GuardedAgent

pytestmark = pytest.mark.anyio


def agent_of(tools, name="shop", each=None, **settings):
    return Agent(
        name, model=openai_model(), tools=[function_tool(t, **each or {}) for t in tools], **settings
    )


def guard(agent, policy=POLICY, **options):
    return GuardedAgent(agent, policy, context={"role": "clerk"}, **options)


def test_a_hosted_tool_raises_at_set_up_unless_it_is_accepted():
    with pytest.raises(UnguardedToolError, match="web_search"):
        guard(Agent("shop", tools=[WebSearchTool()]))
    with pytest.warns(UnguardedToolWarning, match="web_search"):
        guard(Agent("shop", tools=[WebSearchTool()]), unguarded=True)


def test_an_agent_is_guarded_once(shop):
    with pytest.raises(ValueError, match="guarded already"):
        guard(guard(agent_of(shop.tools)).agent)


def test_run_sync_sends_the_agent_back_within_its_session(shop):
    guarded, session = guard(agent_of(shop.tools)), SQLiteSession("s")
    chat = play([call("issue")], "Done.", [call("revoke", token_id="t-1")], "Now done.")
    assert guarded.run_sync("Go.", session=session).final_output == "Now done."
    assert len(chat.heard) == 2 and len(guarded.conversation("s").history) == 2


@pytest.mark.parametrize("streamed", [False, True])
async def test_the_plain_runner_is_guarded_too_and_raises_on_open_duties(shop, streamed):
    clone = guard(agent_of(shop.tools)).agent.clone(name="clone", hooks=None)
    chat = play(
        [call("refund", "a", amount=9000), call("issue")], *([call("mail", to="a")] for _ in range(3))
    )
    with pytest.raises(UnfinishedError, match="revoke t-1"):
        if streamed:
            [event async for event in Runner.run_streamed(clone, "Go.").stream_events()]
        else:
            await Runner.run(clone, "Go.")
    assert shop.ran == [("issue",), ("mail", "a"), ("mail", "a")] and "Never refund" in chat.results["a"]


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff])
async def test_the_target_of_a_handoff_shares_the_policy_and_the_limits(shop, wrap):
    front = agent_of([shop.mail], "front", handoffs=[wrap(agent_of(shop.tools, "back"))])
    play([call("mail", to="a")], [call("transfer_to_back")], [call("mail", to="b")], [call("mail", to="c")])
    result = await guard(front).run("Go.")
    assert result.last_agent.name == "back" and shop.ran == [("mail", "a"), ("mail", "b")]


async def test_an_agent_as_a_tool_shares_the_limits_and_does_not_speak_for_the_user(shop):
    front = agent_of([shop.mail], "front")
    front.tools.append(agent_of(shop.tools, "back").as_tool("delegate", "Delegate."))
    guarded = guard(front, conversation_id="c")
    play(
        [call("mail", to="a")],
        [call("delegate", input="yes")],
        [call("mail", to="b")],
        [call("mail", to="c")],
        "Sent.",
        "Done.",
    )
    await guarded.run("Go.")
    assert shop.ran == [("mail", "a"), ("mail", "b")]
    assert [m.text for m in guarded.conversation("c").history.messages] == ["Go.", "Done."]


@pytest.mark.parametrize("bad", ['{"amount": 1', '{"amount": NaN}', '{"amount": 1, "amount": 2}', "[]"])
async def test_bad_json_gets_feedback_and_not_an_approval_request(shop, bad):
    chat = play([call("refund", "a", amount=1) | {"args": bad}, call("issue") | {"args": ""}])
    result = await guard(agent_of(shop.tools), finish="conversation").run("Go.")
    assert not result.interruptions and shop.ran == [("issue",)]
    assert "could not check" in chat.results["a"]


async def test_a_standing_approval_does_not_cover_a_call_that_nobody_saw(shop):
    guarded = guard(agent_of(shop.tools))
    chat = play([call("refund", amount=600)], [call("refund", "b", amount=4000)])
    state = (await guarded.run("Go.")).to_state()
    state.approve(state.get_interruptions()[0], always_approve=True)
    await guarded.run(state)
    assert shop.ran == [("refund", 600, "USD")] and "needs a person" in chat.results["b"]


@pytest.mark.parametrize("early", [False, True])
async def test_a_tools_own_approval_stays_but_is_not_asked_for_a_denied_call(shop, early):
    guarded = guard(agent_of(shop.tools, each={"needs_approval": True}), conversation_id="c")
    config = {"tool_execution": ToolExecutionConfig(pre_approval_tool_input_guardrails=early)}
    play([call("refund", amount=9000), call("refund", "b", amount=1), call("refund", "c", amount=900)])
    state = (await guarded.run("Go.", run_config=config)).to_state()
    assert [item.call_id for item in state.get_interruptions()] == ["b", "c"] and shop.ran == []
    for item in state.get_interruptions():
        state.approve(item)
    await guarded.run(state, run_config=config)
    assert sorted(amount for _, amount, _ in shop.ran) == [1, 900]
    assert [step.status for step in guarded.conversation("c").history] == ["ok", "ok"]


async def test_limits_survive_a_stored_pause_without_any_id(shop):
    host, chat = OpenAIAgents(POLICY, shop.tools), Chat(None)
    await host.say(
        chat,
        "Go.",
        [call("mail", to="a"), call("mail", to="b")],
        [call("refund", amount=900)],
        [call("mail", to="c")],
    )
    await host.answer(chat, True)
    assert sorted(shop.ran) == [("mail", "a"), ("mail", "b"), ("refund", 900, "USD")]


async def test_the_agents_own_guardrails_and_hooks_still_work(shop):
    events = []

    class Own(AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            events.append(result)

        async def on_end(self, context, agent, output):
            events.append(output)

    @tool_input_guardrail
    def not_bob(data):
        bob = "bob" in data.context.tool_arguments
        return (
            ToolGuardrailFunctionOutput.reject_content("no") if bob else ToolGuardrailFunctionOutput.allow()
        )

    play(*([call("mail", to=to)] for to in ("bob", "bob", "a", "b")))
    await guard(agent_of(shop.tools, each={"tool_input_guardrails": [not_bob]}, hooks=Own())).run("Go.")
    assert events == ["sent", "sent", "Bye."]


async def test_an_mcp_servers_tools_are_guarded_and_its_errors_are_no_successes(tmp_path):
    ran, script = tmp_path / "ran", Path(__file__).with_name("mcp_server.py")
    policy = rule("Never mail everyone.", 'if action.args["to"] == "everyone":\n    return deny("x")', "mail")
    command = {"command": sys.executable, "args": [str(script)], "env": {"RAN": str(ran)}}
    async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
        guarded = guard(agent_of([], mcp_servers=[server]), policy, conversation_id="c")
        chat = play([call("mail", "a")], [call("mail", to="bounce")], [call("mail", to="ann")])
        await guarded.run("Go.")
    assert ran.read_text() == '["mail", "ann"]\n' and "Never mail everyone." in chat.results["a"]
    history = guarded.conversation("c").history
    assert [step.status for step in history] == ["unknown", "ok"] and history[1].result == "sent"


async def test_conversations_that_cannot_be_told_apart_get_no_history_and_no_pass(shop):
    host, chats = OpenAIAgents(POLICY, shop.tools), [Chat(None), Chat(None)]
    for chat in chats:
        await host.say(chat, "Go.", [call("mail", "call_0", to="a")])
    with pytest.raises(UnfinishedError, match="conversation_id"):
        await host.say(chats[0], "Again.", [call("mail", to="b")])
    assert shop.ran == [("mail", "a")] * 2


@pytest.mark.parametrize("wrap", [ToolOutputText, lambda text: [{"type": "text", "text": text}]])
async def test_a_text_output_is_recorded_as_its_text(wrap):
    def pay():
        """Pay."""
        return wrap(text='{"receipt": 7}')

    guarded = guard(agent_of([pay]), rule("Anything goes.", "return None"), conversation_id="c")
    play([call("pay")])
    await guarded.run("Go.")
    assert guarded.conversation("c").history[0].result == {"receipt": 7}


async def test_a_stored_response_that_the_guard_never_saw_lifts_no_limit(shop):
    guarded = guard(agent_of(shop.tools), finish="conversation")
    play([call("mail", to="a"), call("refund", amount=1)])
    await guarded.run("Again.", previous_response_id="resp_1")
    assert shop.ran == [("refund", 1, "USD")]


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_state_that_is_restored_without_its_store_lifts_no_limit(shop, restarted):
    code = 'if count_calls(history, "mail") >= 2:\n    return deny("two")\nreturn escalate("ask")'
    host, chat = OpenAIAgents(rule("Ask, and mail twice at most.", code, "mail"), shop.tools), Chat()
    await host.say(chat, "Go.", [call("mail", to="a")], [call("mail", "b", to="b")])
    await host.answer(chat, True)
    if restarted:
        host.adapter.enforcer.guard = Guard()
    await host.answer(chat, True)
    assert (len(shop.ran), "could not check" in chat.results["b"]) == (2 - restarted, restarted)
