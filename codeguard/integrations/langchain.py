"""Guards a LangChain agent, or the tools of a hand-built LangGraph."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, Unpack

from codeguard._core.waiting import off_loop
from codeguard._guard import PolicyLike
from codeguard._loading.cache import log
from codeguard.integrations._extras import needs_extra
from codeguard.integrations._supervisor import Adapter, Options, Scene, Supervisor
from codeguard.integrations._ticket import Ticket, outer_id, refused_for

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, hook_config
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.tools import BaseTool
    from langgraph.config import get_config
    from langgraph.errors import GraphBubbleUp
    from langgraph.graph import END
    from langgraph.prebuilt import ToolNode, ToolRuntime
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.runtime import get_runtime
    from langgraph.types import Command, interrupt

    from codeguard.integrations._langchain_tools import Tools, outcome_of, sealed

__all__ = ["GuardMiddleware"]

# How many of the latest replies are looked up to recognise a conversation that has no thread.
_REPLIES_LOOKED_UP = 20
# The calls of the batch that a ToolNode is running, with their tickets.
_batch: ContextVar[list[tuple[Any, Ticket]]] = ContextVar("codeguard_batch")


class GuardMiddleware(AgentMiddleware[Any, Any, Any], Adapter):
    """Give it to `create_agent(middleware=[..., GuardMiddleware(policy)])`, last in the list.

    Functions among the options receive a `ToolRuntime`, with `.context`, `.state` and `.config`.
    """

    def __init__(self, policy: PolicyLike, **options: Unpack[Options]) -> None:
        self._supervisor = Supervisor(policy, **options)
        self._tools = Tools()

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **settings: Any) -> ToolNode:
        """A guarded `ToolNode` for a hand-built graph. Tools that need approval hold up their whole batch."""
        if taken := settings.keys() & {"wrap_tool_call", "awrap_tool_call"}:
            raise TypeError(
                f"the guard takes the place of `{min(taken)}`, so that nothing changes a checked call"
            )
        node = _GuardedToolNode(
            tools,
            wrap_tool_call=lambda request, handler: self._run(_ticket_for(request), request, handler),
            awrap_tool_call=lambda request, handler: self._arun(_ticket_for(request), request, handler),
            **settings,
        )
        node.middleware = self
        self._supervisor.catalogue.policy(map(self._tools.schema, node.tools_by_name.values()))
        return node

    def finish_node(
        self, back_to: str, *, then: str = END, messages_key: str = "messages"
    ) -> Runnable[Any, Any]:
        """A hand-built graph's last node. It goes `back_to` the model while obligations are open."""

        def finish(state: Any) -> Command[str]:
            guidance = self._close(state, get_runtime(), messages_key)
            if guidance is None:
                return Command(goto=then)
            message = [HumanMessage(guidance)]
            return Command(
                goto=back_to, update=message if isinstance(state, list) else {messages_key: message}
            )

        async def afinish(state: Any) -> Command[str]:
            return await off_loop(finish, state)

        return RunnableLambda(finish, afinish, name="finish")

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        self._look_at(request.tools)
        return handler(request)

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        await off_loop(self._look_at, request.tools)
        return await handler(request)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return self._run(self._decide([request])[0], request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await self._arun((await off_loop(self._decide, [request]))[0], request, handler)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        guidance = self._close(state, runtime)
        return None if guidance is None else {"messages": [HumanMessage(guidance)], "jump_to": "model"}

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await off_loop(self.after_agent, state, runtime)

    def _look_at(self, tools: Sequence[Any]) -> None:
        catalogue = self._supervisor.catalogue
        for tool in tools:
            if isinstance(tool, BaseTool):
                catalogue.learn([self._tools.schema(tool)])
            else:
                name = (
                    tool.get("name") or tool.get("function", {}).get("name") or tool.get("type") or min(tool)
                )
                catalogue.cannot_see(name, "it is run by the provider, not by the agent")

    def _close(self, state: Any, runtime: Any, messages_key: str = "messages") -> str | None:
        return self._supervisor.close(lambda: self._scene(_tool_runtime(state, runtime), messages_key))

    def _scene(self, runtime: Any, messages_key: str, tool: BaseTool | None = None) -> Scene:
        messages = _messages(runtime.state, messages_key)
        turns = [
            ("assistant" if isinstance(message, AIMessage) else "user", str(message.text))
            for message in messages
            # Other middleware puts summaries into the user's mouth, and marks them so.
            if isinstance(message, AIMessage | HumanMessage) and "lc_source" not in message.additional_kwargs
        ]
        tools = [*runtime.tools, *([tool] if tool else [])]
        return Scene((runtime,), self._id(runtime, messages), map(self._tools.schema, tools), turns)

    def _id(self, runtime: Any, messages: list[Any]) -> str | None:
        """The thread; or else the conversation in which one of the latest replies was seen before."""
        if "conversation_id" in self._supervisor.options:
            return None
        if (thread := runtime.config.get("configurable", {}).get("thread_id")) is not None:
            return str(thread)
        if (outer := outer_id()) is not None:
            return outer
        replies = [["reply", m.id] for m in reversed(messages) if isinstance(m, AIMessage)]
        if not replies or replies[0][1] is None:
            return None
        found = next(filter(None, map(self._supervisor.notes, replies[:_REPLIES_LOOKED_UP])), None)
        id = min(found) if found else str(replies[0][1])
        self._supervisor.note(replies[0], id)
        return id

    def _decide(self, requests: Sequence[ToolCallRequest], messages_key: str = "messages") -> list[Ticket]:
        """Check calls, and pause once for all that need approval. A resume starts here again."""
        tickets = [
            self._supervisor.admit(
                partial(self._scene, request.runtime, messages_key, request.tool),
                partial(self._call, request, messages_key),
            )
            for request in requests
        ]
        settings = get_config().get("configurable", {})
        if settings.get("__pregel_checkpointer") is None or not any(ticket.run for ticket in tickets):
            return tickets
        # The answers belong to the calls that were asked about, even if the verdicts have changed since.
        key = ["asked", settings.get("thread_id"), settings.get("checkpoint_ns")]
        try:
            if earlier := self._supervisor.notes(key):
                asked = [int(number) for number in min(earlier).split()]
            elif asked := [n for n, ticket in enumerate(tickets) if ticket.verdict.approvable]:
                self._supervisor.note(key, " ".join(map(str, asked)))
        except Exception as error:
            for ticket in tickets:
                ticket.cancel()
            return [refused_for(error)] * len(tickets)
        if asked:
            answer = interrupt(_question([(requests[n], tickets[n]) for n in asked]))
            for n, decision in zip(asked, _decisions(answer, len(asked)), strict=True):
                yes = decision.get("type") == "approve"
                tickets[n] = tickets[n].answered(yes, decision.get("by"), str(decision.get("message") or ""))
            for ticket in tickets:
                if not ticket.allowed:
                    ticket.cancel()
        return tickets

    def _call(self, request: ToolCallRequest, messages_key: str) -> Any:
        call = request.tool_call
        replies = [m for m in _messages(request.runtime.state, messages_key) if isinstance(m, AIMessage)]
        # Calls that share an id would count as one.
        shared = bool(replies) and sum(each["id"] == call["id"] for each in replies[-1].tool_calls) > 1
        return self._tools.call(request.tool, call["name"], call["args"], None if shared else call["id"])

    def _run(
        self, ticket: Ticket, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        if not ticket.allowed:
            return _refusal(ticket, request)
        raised: list[Exception] = []
        try:
            with ticket.running():
                result = handler(sealed(request, ticket.args, raised))
        except GraphBubbleUp:
            raise  # The tool has paused, and its call stays pending.
        except BaseException as error:
            ticket.raised(error)
            raise
        ticket.record(*outcome_of(result, request, raised))
        return result

    async def _arun(
        self, ticket: Ticket, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if not ticket.allowed:
            return _refusal(ticket, request)
        raised: list[Exception] = []
        try:
            with ticket.running():
                result = await handler(sealed(request, ticket.args, raised))
        except GraphBubbleUp:
            raise
        except BaseException as error:
            await off_loop(ticket.raised, error)
            raise
        await off_loop(ticket.record, *outcome_of(result, request, raised))
        return result


class _GuardedToolNode(ToolNode):
    """A resume runs a node again from its start, so every call is decided before any of them runs."""

    middleware: GuardMiddleware

    def _decide(self, input: Any, config: Any, runtime: Any) -> list[tuple[Any, Ticket]]:
        calls = self._parse_input(input)[0]
        host = _tool_runtime(self._extract_state(input, config), runtime, list(self.tools_by_name.values()))
        requests = [ToolCallRequest(c, self.tools_by_name.get(c["name"]), host.state, host) for c in calls]
        return list(zip(calls, self.middleware._decide(requests, self._messages_key), strict=True))

    def _func(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        token = _batch.set(self._decide(input, config, runtime))
        try:
            return super()._func(input, config, runtime)
        finally:
            _batch.reset(token)

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        token = _batch.set(await off_loop(self._decide, input, config, runtime))
        try:
            return await super()._afunc(input, config, runtime)
        finally:
            _batch.reset(token)


def _ticket_for(request: ToolCallRequest) -> Ticket:
    tickets = (ticket for call, ticket in _batch.get([]) if call is request.tool_call)
    return next(tickets, None) or refused_for(RuntimeError("this call was not among those that were checked"))


def _tool_runtime(state: Any, runtime: Any, tools: Sequence[BaseTool] = ()) -> Any:
    return ToolRuntime(
        state=state,
        context=runtime.context,
        config=get_config(),
        stream_writer=runtime.stream_writer,
        tool_call_id=None,
        store=runtime.store,
        tools=list(tools),
        execution_info=runtime.execution_info,
        server_info=runtime.server_info,
    )


def _messages(state: Any, key: str) -> list[Any]:
    if not isinstance(state, list):
        state = state.get(key, []) if isinstance(state, Mapping) else getattr(state, key, [])
    return convert_to_messages(state)


def _refusal(ticket: Ticket, request: ToolCallRequest) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(ticket.feedback, tool_call_id=call["id"], name=call["name"], status="error")


def _question(asked: list[tuple[ToolCallRequest, Ticket]]) -> dict[str, Any]:
    """In the form of `HumanInTheLoopMiddleware`, so that its user interfaces work."""
    actions = [
        {
            "name": request.tool_call["name"],
            "args": dict(ticket.verdict.action.args) if ticket.verdict.action else request.tool_call["args"],
            "description": ticket.question,
        }
        for request, ticket in asked
    ]
    configs = [{"action_name": each["name"], "allowed_decisions": ["approve", "reject"]} for each in actions]
    return {"action_requests": actions, "review_configs": configs}


def _decisions(answer: Any, count: int) -> list[Mapping[str, Any]]:
    """Whatever is not plainly a yes to each question is a no."""
    decisions = answer.get("decisions") if isinstance(answer, Mapping) else None
    if isinstance(decisions, list) and len(decisions) == count:
        return [each if isinstance(each, Mapping) else {} for each in decisions]
    if not isinstance(answer, bool):
        log.warning('Taken as no: resume with {"decisions": [...]}, one for each of the %d requests.', count)
    return [{"type": "approve" if answer is True else "reject"}] * count
