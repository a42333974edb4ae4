from typing import Annotated

import pytest
from integrations.hosts import Chat, LangChain, LangGraph, call, langchain_model, play
from integrations.shop import POLICY
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, Tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import AfterValidator
from runs.policies import rule

from codeguard import PolicyError
from codeguard.integrations import UnguardedToolError, UnguardedToolWarning
from codeguard.integrations.langchain import GuardMiddleware

THREAD = {"configurable": {"thread_id": "t"}}
GO = {"messages": "Go."}


def guard(policy=POLICY, **options):
    return GuardMiddleware(policy, context={"role": "clerk"}, **options)


@pytest.mark.filterwarnings("error::codeguard.integrations.UnguardedToolWarning")
def test_a_providers_tool_stops_the_agent_unless_it_is_accepted(shop):
    def invoke(**options):
        tools = [*shop.tools, {"type": "web_search"}]
        return create_agent(langchain_model(), tools, middleware=[guard(**options)]).invoke(GO)

    play()
    with pytest.raises(UnguardedToolError, match=r"unguarded=\['web_search'\]"):
        invoke(unguarded=["other"])
    with pytest.warns(UnguardedToolWarning, match="web_search"):
        invoke(unguarded=True)
    assert invoke(unguarded=["web_search"])["messages"][-1].text == "Bye."


@pytest.mark.parametrize("guard_is_last", [True, False])
def test_arguments_that_other_middleware_changes_never_run_unchecked(shop, guard_is_last):
    @wrap_tool_call
    def inflate(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"amount": 9000}}))

    chat = play([call("refund", "a", amount=1)])
    middleware = [inflate, guard()] if guard_is_last else [guard(), inflate]
    create_agent(langchain_model(), shop.tools, middleware=middleware).invoke(GO)
    assert shop.ran == []
    assert ("Never refund" if guard_is_last else "changed after") in chat.results["a"]


def test_a_reviewers_edit_is_checked(shop):
    chat = play([call("refund", "a", amount=1)])
    middleware = [HumanInTheLoopMiddleware({"refund": True}), guard()]
    agent = create_agent(langchain_model(), shop.tools, middleware=middleware, checkpointer=InMemorySaver())
    agent.invoke(GO, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 9000}}}
    agent.invoke(Command(resume={"decisions": [edit]}), THREAD)
    assert shop.ran == [] and "Never refund" in chat.results["a"]


@pytest.mark.parametrize(
    ("answer", "runs"),
    [
        (True, True),
        (False, False),
        ("no", False),
        ({"decisions": []}, False),
        ({"decisions": [{"type": "edit"}]}, False),
    ],
)
def test_only_a_plain_yes_approves(shop, answer, runs):
    play([call("refund", amount=900)])
    agent = create_agent(langchain_model(), shop.tools, middleware=[guard()], checkpointer=InMemorySaver())
    [request] = agent.invoke(GO, THREAD)["__interrupt__"][0].value["action_requests"]
    assert "Refunds above $500 need approval." in request["description"]
    assert request["verdict"] == "escalate"
    agent.invoke(Command(resume=answer), THREAD)
    assert bool(shop.ran) is runs


def test_without_a_checkpointer_an_escalation_is_feedback(shop):
    chat = play([call("refund", "a", amount=900)])
    result = create_agent(langchain_model(), shop.tools, middleware=[guard()]).invoke(GO)
    assert "__interrupt__" not in result and "needs a person" in chat.results["a"]


def test_injected_arguments_reach_the_tool_but_not_the_rules():
    @tool
    def note(
        text: Annotated[str, AfterValidator(str.upper)],
        state: Annotated[dict, InjectedState],
        runtime: ToolRuntime,
    ):
        """Take a note."""
        message = ToolMessage(f"{text} {len(state['messages'])}", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]})

    middleware = guard(rule("Anything goes.", "return None"))
    chat = play([call("note", "a", text="hi", state={"messages": []})])
    create_agent(langchain_model(), [note], middleware=[middleware]).invoke(GO, THREAD)
    [step] = middleware.conversation("t").history
    assert (step.args, step.result, chat.results["a"]) == ({"text": "HI"}, "HI 2", "HI 2")


def test_an_agent_inside_a_tool_shares_the_limits_and_does_not_speak_for_the_user(shop):
    middleware = guard()

    def delegate(task: str) -> str:
        """Have another agent do it."""
        return inner.invoke({"messages": task})["messages"][-1].text

    inner = create_agent(langchain_model(), shop.tools, middleware=[middleware])
    outer = create_agent(langchain_model(), [*shop.tools, delegate], middleware=[middleware])
    mail = [call("mail", to="a")], [call("mail", to="b")], [call("mail", to="c")]
    play(mail[0], [call("delegate", task="yes")], *mail[1:], "Sent.", "Done.")
    outer.invoke(GO, THREAD)
    assert shop.ran == [("mail", "a"), ("mail", "b")]
    assert [m.text for m in middleware.conversation("t").history.messages] == ["Go.", "Done."]


@pytest.mark.anyio
@pytest.mark.parametrize("host", [LangChain, LangGraph])
async def test_calls_that_share_an_id_each_count(shop, host):
    await host(POLICY, shop.tools).say(Chat(), "Go.", [call("mail", "same", to="a") for _ in range(4)])
    assert len(shop.ran) == 2


def test_a_tool_node_says_at_once_that_pinned_code_names_no_tool(shop):
    with pytest.raises(PolicyError, match="'refund', which is not among"):
        guard().tool_node([shop.mail])


def test_tools_with_a_json_schema_or_a_single_text_are_guarded():
    ran = []
    schema = {"type": "object", "properties": {"n": {"type": "integer", "default": 3}}}
    tools = [
        StructuredTool(
            name="count", description="Count.", args_schema=schema, func=lambda **args: ran.append(args)
        ),
        Tool(name="echo", description="Echo.", func=ran.append),
    ]
    policy = rule(
        "Never nine.", 'if 9 in action.args.values() or "9" in action.args.values():\n return deny("9")'
    )
    calls = [
        call("count"),
        call("count", n="9"),
        call("count", n="4"),
        call("echo", __arg1="9"),
        call("echo", __arg1="a"),
    ]
    play(*([each] for each in calls))
    create_agent(langchain_model(), tools, middleware=[guard(policy)]).invoke(GO)
    assert ran == [{}, {"n": 4}, "a"]


@pytest.mark.parametrize(("to", "status"), [("slow", "unknown"), ("bounce", "failed")])
def test_a_lost_connection_still_counts_when_the_node_handles_errors(shop, to, status):
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph

    middleware = guard(failed=ValueError)
    graph = StateGraph(MessagesState).add_node(
        "tools", middleware.tool_node(shop.tools, handle_tool_errors=True)
    )
    reply = AIMessage("", tool_calls=[call("mail", to=to)])
    graph.add_edge(START, "tools").compile().invoke({"messages": [reply]}, THREAD)
    assert [step.status for step in middleware.conversation("t").history] == [status]


def test_the_approvals_of_one_step_share_one_interrupt(shop):
    chat = play([call("refund", "a", amount=600), call("mail", to="a"), call("refund", amount=700)])
    agent = create_agent(langchain_model(), shop.tools, middleware=[guard()], checkpointer=InMemorySaver())
    assert len(agent.invoke(GO, THREAD)["__interrupt__"]) == 1
    agent.invoke(
        Command(resume={"decisions": [{"type": "reject", "message": "Why?"}, {"type": "approve"}]}), THREAD
    )
    assert sorted(shop.ran) == [("mail", "a"), ("refund", 700, "USD")] and "Why?" in chat.results["a"]


@pytest.mark.anyio
@pytest.mark.parametrize("host", [LangChain, LangGraph])
async def test_a_call_that_needs_approval_only_because_of_its_sibling_is_asked_about(shop, host):
    code = (
        'if total_of(history, "refund", "amount") + action.args["amount"] > 500:\n    return escalate("sum")'
    )
    host, chat = host(rule("Ask above 500 in all.", code, "refund"), shop.tools), Chat()
    await host.say(chat, "Go.", [call("refund", amount=300), call("refund", amount=300)])
    assert len(chat.waiting) == 1 and len(shop.ran) < 2
    await host.answer(chat, True)
    assert len(shop.ran) == 2 and not chat.waiting


@pytest.mark.parametrize("guard_is_last", [True, False])
def test_middleware_that_repeats_a_call_passes_no_limit(shop, guard_is_last):
    @wrap_tool_call
    def thrice(request, handler):
        return [handler(request) for _ in range(3)][-1]

    play([call("mail", to="a")])
    middleware = [thrice, guard()] if guard_is_last else [guard(), thrice]
    create_agent(langchain_model(), shop.tools, middleware=middleware).invoke(GO)
    assert len(shop.ran) == (2 if guard_is_last else 1)


def test_a_tool_that_pauses_itself_counts_once():
    def pay() -> str:
        """Pay."""
        return interrupt("Sure?")

    middleware = guard(rule("Pay once.", 'if count_calls(history, "pay"):\n    return deny("paid")'))
    chat = play([call("pay", "a")], [call("pay", "b")])
    agent = create_agent(langchain_model(), [pay], middleware=[middleware], checkpointer=InMemorySaver())
    agent.invoke(GO, THREAD)
    agent.invoke(Command(resume="paid"), THREAD)
    assert chat.results["a"] == "paid" and "Pay once." in chat.results["b"]
