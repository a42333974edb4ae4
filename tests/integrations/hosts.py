"""Each real framework behind one interface, with its own fake model playing a script."""

import asyncio
import json
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from codeguard.integrations import GuardedTools

_ids = count()
playing = ContextVar("playing")


def play(*script):
    """Give the models of this test their turns."""
    playing.set(chat := Chat(script=list(script)))
    return chat


def call(name, id=None, **args):
    return {"name": name, "args": args, "id": id or f"call-{next(_ids)}"}


@dataclass
class Chat:
    """One conversation. `results` and `heard` are what the model was last shown."""

    id: str | None = "chat"
    facts: dict = field(default_factory=lambda: {"role": "clerk"})
    script: list = field(default_factory=list)
    results: dict = field(default_factory=dict)
    heard: list = field(default_factory=list)
    # The arguments of the calls that wait for approval.
    waiting: list = field(default_factory=list)
    kept: Any = None


def next_reply(results, heard):
    chat = playing.get()
    chat.results, chat.heard = chat.results | results, heard
    return chat.script.pop(0) if chat.script else "Bye."


class Host:
    def __init__(self, policy, tools, **options):
        self.build(policy, tools, {"context": self.context} | options)

    async def say(self, chat, text, *script):
        chat.script = list(script)
        playing.set(chat)
        await self.start(chat, text)

    async def answer(self, chat, *answers):
        playing.set(chat)
        await self.resume(chat, answers)

    def run(self, chat):
        return self.adapter.conversation(chat.id, context=chat.facts)


class Loop(Host):
    """A hand-written loop in the form of OpenAI's Chat Completions."""

    def context(self):
        return playing.get().facts

    def build(self, policy, tools, options):
        self.adapter = GuardedTools(policy, **options)
        self.at_each_turn = options.get("finish") != "conversation"
        for tool in tools:
            self.adapter(tool)

    async def run_calls(self, calls, messages):
        return await self.adapter.arun_calls(calls, messages=messages)

    async def start(self, chat, text):
        chat.kept = [*(chat.kept or ()), {"role": "user", "content": text}]
        await self.resume(chat, ())

    async def resume(self, chat, answers):
        messages, waiting, chat.waiting = chat.kept, getattr(chat, "paused", ()), []
        async with self.adapter.conversation(chat.id) as run:
            for (made, result), yes in zip(waiting, answers, strict=False):
                if yes:
                    run.approve(result["content"].verdict.action, by="user")
                result.update((await self.run_calls([made], messages))[0] if yes else {"content": "declined"})
            while True:
                reply = next_reply(
                    {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"},
                    [m["content"] for m in messages if m["role"] == "user"],
                )
                if isinstance(reply, str):
                    messages.append({"role": "assistant", "content": reply})
                    await self.run_calls(None, messages)
                    if not self.at_each_turn or (guidance := await run.aguidance()) is None:
                        return
                    messages.append({"role": "user", "content": guidance})
                    continue
                calls = [
                    {
                        "type": "function",
                        "id": c["id"],
                        "function": {"name": c["name"], "arguments": text_of(c)},
                    }
                    for c in reply
                ]
                messages.append({"role": "assistant", "content": None, "tool_calls": calls})
                messages += (results := await self.run_calls(calls, messages))
                verdicts = [getattr(result["content"], "verdict", None) for result in results]
                asks = [verdict is not None and verdict.approvable for verdict in verdicts]
                chat.paused = [(c, r) for c, r, a in zip(calls, results, asks, strict=True) if a]
                chat.waiting = [result["content"].verdict.action.args for _, result in chat.paused]
                if chat.waiting:
                    return


class SyncLoop(Loop):
    async def run_calls(self, calls, messages):
        return await asyncio.to_thread(self.adapter.run_calls, calls, messages=messages)


def text_of(made):
    return made["args"] if isinstance(made["args"], str) else json.dumps(made["args"])


def langchain_model():
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Fake(GenericFakeChatModel):
        def bind_tools(self, tools, **settings):
            return self

        def _generate(self, messages, *more, **settings):
            reply = next_reply(
                {m.tool_call_id: m.text for m in messages if m.type == "tool"},
                [m.text for m in messages if m.type == "human"],
            )
            message = AIMessage(reply) if isinstance(reply, str) else AIMessage("", tool_calls=reply)
            return ChatResult(generations=[ChatGeneration(message=message)])

    return Fake(messages=iter(()))


class LangChain(Host):
    def context(self, runtime):
        return runtime.context

    def build(self, policy, tools, options):
        from langgraph.checkpoint.memory import InMemorySaver

        from codeguard.integrations.langchain import GuardMiddleware

        self.adapter = GuardMiddleware(policy, **options)
        self.agent, self.forgetful = self.graph(tools, InMemorySaver()), self.graph(tools, None)

    def graph(self, tools, saver):
        from langchain.agents import create_agent

        return create_agent(langchain_model(), tools, middleware=[self.adapter], checkpointer=saver)

    async def invoke(self, agent, *args, **settings):
        return await agent.ainvoke(*args, **settings)

    async def start(self, chat, text):
        earlier = chat.kept["messages"] if chat.kept and chat.id is None else []
        await self.go(chat, {"messages": [*earlier, {"role": "user", "content": text}]})

    async def resume(self, chat, answers):
        from langgraph.types import Command

        left = [{"type": "approve" if yes else "reject"} for yes in answers]
        pauses = chat.kept["__interrupt__"]
        resume = {p.id: {"decisions": [left.pop(0) for _ in p.value["action_requests"]]} for p in pauses}
        await self.go(chat, Command(resume=resume))

    async def go(self, chat, input):
        config = {"configurable": {"thread_id": chat.id}} if chat.id else {}
        chat.kept = await self.invoke(
            self.agent if chat.id else self.forgetful, input, config, context=chat.facts
        )
        pauses = chat.kept.get("__interrupt__", ())
        chat.waiting = [request["args"] for pause in pauses for request in pause.value["action_requests"]]


class SyncLangChain(LangChain):
    async def invoke(self, agent, *args, **settings):
        return await asyncio.to_thread(agent.invoke, *args, **settings)


class LangGraph(LangChain):
    def graph(self, tools, saver):
        from langgraph.graph import START, MessagesState, StateGraph

        model, graph = langchain_model(), StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", self.adapter.tool_node(tools))
        graph.add_node("finish", self.adapter.finish_node("model"))
        graph.add_edge(START, "model").add_edge("tools", "model")
        graph.add_conditional_edges("model", lambda s: "tools" if s["messages"][-1].tool_calls else "finish")
        return graph.compile(saver)


class SyncLangGraph(LangGraph, SyncLangChain):
    pass


def openai_model():
    from agents import set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)

    class Fake(ScriptedModel):
        def play(self, items):
            reply = next_reply(
                {i["call_id"]: str(i["output"]) for i in items if i.get("type") == "function_call_output"},
                [i["content"] for i in items if i.get("role") == "user"],
            )
            if isinstance(reply, str):
                return ScriptedModel([[assistant_message(reply, item_id=f"m-{next(_ids)}")]])
            return ScriptedModel([[function_call(c["name"], text_of(c), call_id=c["id"]) for c in reply]])

        async def get_response(self, system_instructions, input, *more, **named):
            return await self.play(input).get_response(system_instructions, input, *more, **named)

        def stream_response(self, system_instructions, input, *more, **named):
            return self.play(input).stream_response(system_instructions, input, *more, **named)

    return Fake()


class OpenAIAgents(Host):
    def context(self, wrapper):
        return wrapper.context

    def build(self, policy, tools, options):
        from agents import Agent, function_tool

        from codeguard.integrations.openai_agents import GuardedAgent

        self.agent = Agent("shop", model=openai_model(), tools=[function_tool(tool) for tool in tools])
        self.adapter = GuardedAgent(self.agent, policy, **options)

    async def start(self, chat, text):
        earlier = chat.kept.to_input_list() if chat.kept else []
        await self.go(chat, [*earlier, {"role": "user", "content": text}])

    async def resume(self, chat, answers):
        from agents import RunState

        # As an application does that answers in another request.
        state = await RunState.from_string(self.agent, chat.kept.to_state().to_string())
        for item, yes in zip(state.get_interruptions(), answers, strict=True):
            state.approve(item) if yes else state.reject(item, rejection_message="declined")
        await self.go(chat, state)

    async def go(self, chat, input):
        chat.kept = await self.adapter.run(input, context=chat.facts, run_config={"group_id": chat.id})
        chat.waiting = [json.loads(item.arguments) for item in chat.kept.interruptions]


def pydantic_model():
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def play(messages, info):
        parts = [part for message in messages for part in message.parts]
        reply = next_reply(
            {p.tool_call_id: str(p.content) for p in parts if p.part_kind in ("tool-return", "retry-prompt")},
            [p.content for p in parts if p.part_kind == "user-prompt"],
        )
        if isinstance(reply, str):
            return ModelResponse([TextPart(reply)])
        return ModelResponse([ToolCallPart(c["name"], text_of(c), c["id"]) for c in reply])

    return FunctionModel(play)


class PydanticAI(Host):
    def context(self, ctx):
        return ctx.deps

    def build(self, policy, tools, options):
        from pydantic_ai import Agent, DeferredToolRequests

        from codeguard.integrations.pydantic_ai import GuardCapability

        self.adapter = GuardCapability(policy, **options)
        self.agent = Agent(
            pydantic_model(),
            tools=tools,
            output_type=[str, DeferredToolRequests],
            capabilities=[self.adapter],
        )

    async def start(self, chat, text):
        await self.go(chat, text)

    async def resume(self, chat, answers):
        from pydantic_ai import DeferredToolResults, ToolDenied

        pairs = zip(chat.kept.output.approvals, answers, strict=True)
        approvals = {made.tool_call_id: yes or ToolDenied("declined") for made, yes in pairs}
        await self.go(chat, None, deferred_tool_results=DeferredToolResults(approvals=approvals))

    async def go(self, chat, text, **more):
        earlier = chat.kept.all_messages() if chat.kept else None
        chat.kept = await self.agent.run(
            text, deps=chat.facts, message_history=earlier, conversation_id=chat.id, **more
        )
        chat.waiting = [made.args_as_dict() for made in getattr(chat.kept.output, "approvals", ())]


HOSTS = [Loop, SyncLoop, LangChain, SyncLangChain, LangGraph, SyncLangGraph, OpenAIAgents, PydanticAI]
