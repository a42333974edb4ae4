"""Guards a LangChain agent, or the tools of a hand-built LangGraph."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Unpack

from codeguard._core.errors import CodeguardError
from codeguard._core.waiting import off_loop
from codeguard._guard import PolicyLike
from codeguard._loading.cache import log
from codeguard.integrations import CheckedCall, Enforcer, Origin, ToolCall, ToolResult
from codeguard.integrations._enforcer import Adapter, Options
from codeguard.integrations._origin import Entry
from codeguard.integrations._tools import needs_extra

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, hook_config
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.tools import BaseTool
    from langgraph.config import get_config
    from langgraph.graph import END
    from langgraph.prebuilt import ToolNode, ToolRuntime
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.runtime import get_runtime
    from langgraph.types import Command, interrupt

    from codeguard.integrations._langchain_tools import arun, call_of, look_up, run, study

__all__ = ["GuardMiddleware"]

# By the position of a call among those of its step: a decision, as `HumanInTheLoopMiddleware` takes it.
Decisions = dict[int, Mapping[str, Any]]
# The calls that a ToolNode is running, by the identity of their dictionaries.
_batch: ContextVar[dict[int, CheckedCall]] = ContextVar("codeguard_batch")


class GuardMiddleware(AgentMiddleware[Any, Any, Any], Adapter):
    """Give it to `create_agent(middleware=[..., GuardMiddleware(policy)])`, last in the list.

    Functions among the options receive a `ToolRuntime`, with `.context`, `.state` and `.config`.
    """

    def __init__(self, policy: PolicyLike, **options: Unpack[Options]) -> None:
        self.enforcer = Enforcer(policy, **options)
        self._offered: dict[str, BaseTool] = {}

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **settings: Any) -> ToolNode:
        """A guarded `ToolNode` for a hand-built graph. Tools that need approval hold up their whole batch."""
        if taken := settings.keys() & {"wrap_tool_call", "awrap_tool_call"}:
            raise TypeError(f"the guard takes the place of `{min(taken)}`, so that no checked call changes")
        node = _GuardedToolNode(self, tools, **settings)
        self._look_at(list(node.tools_by_name.values()))
        self.enforcer.tools.policy()
        self.enforcer.require_lookups(self._offered)
        return node

    def finish_node(
        self, back_to: str, *, then: str = END, messages_key: str = "messages"
    ) -> Runnable[Any, Any]:
        """A hand-built graph's last node. It goes `back_to` the model while obligations are open."""

        def finish(state: Any) -> Command[str]:
            guidance = self.enforcer.finish(partial(self._origin, _runtime(state), messages_key))
            if guidance is None:
                return Command(goto=then)
            said = [HumanMessage(guidance)]
            return Command(goto=back_to, update=said if isinstance(state, list) else {messages_key: said})

        async def afinish(state: Any) -> Command[str]:
            return await off_loop(finish, state)

        return RunnableLambda(finish, afinish, name="finish")

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        self._offer(request.tools)
        return handler(request)

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        await off_loop(self._offer, request.tools)
        return await handler(request)

    def after_model(self, state: Any, runtime: Any) -> None:
        """Each call then runs as a task of its own, so this is the place for one question about them all."""
        calls, host = _last_reply(state).tool_calls, _runtime(state)
        requests = [ToolCallRequest(call, self._offered.get(call["name"]), state, host) for call in calls]
        with suppress(CodeguardError):  # If the store is down, each call's own check says so.
            for n, decision in self._ask_ahead(requests, "messages").items():
                self.enforcer.remember(_answer_key(requests[n]), json.dumps(decision, default=str))

    async def aafter_model(self, state: Any, runtime: Any) -> None:
        await off_loop(self.after_model, state, runtime)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return run(self._decide([request])[0], request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await arun((await off_loop(self._decide, [request]))[0], request, handler)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        guidance = self.enforcer.finish(partial(self._origin, _runtime(state), "messages"))
        return None if guidance is None else {"messages": [HumanMessage(guidance)], "jump_to": "model"}

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await off_loop(self.after_agent, state, runtime)

    def _offer(self, tools: Sequence[Any]) -> None:
        """Middleware first sees the agent's tools when the model is about to."""
        self._look_at(tools)
        self.enforcer.require_lookups(self._offered)

    def _look_at(self, tools: Sequence[Any]) -> None:
        for tool in tools:
            if isinstance(tool, BaseTool):
                self._offered[tool.name] = tool
                self.enforcer.tools.add([study(tool).schema])
            else:
                name = tool.get("name") or tool.get("function", {}).get("name") or tool.get("type")
                self.enforcer.tools.cannot_see(name or min(tool), "it is run by the provider")

    def _origin(self, runtime: Any, messages_key: str, tool: BaseTool | None = None) -> Origin:
        self._look_at([*runtime.tools, *([tool] if tool else [])])
        messages = _messages(runtime.state, messages_key)
        lookup = partial(look_up, self._offered | {each.name: each for each in runtime.tools}, runtime)
        return Origin(self._id(runtime, messages), list(_transcript(messages)), (runtime,), lookup)

    def _id(self, runtime: Any, messages: list[Any]) -> str | None:
        """The thread; or else the conversation in which one of the latest replies was seen before."""
        if (thread := runtime.config.get("configurable", {}).get("thread_id")) is not None:
            return str(thread)
        replies = [["reply", m.id] for m in messages if isinstance(m, AIMessage)]
        if (outer := self.enforcer.outer_id()) or not replies or replies[-1][1] is None:
            return outer
        id = min(self.enforcer.recognise(replies), default=str(replies[-1][1]))
        self.enforcer.remember(replies[-1], id)
        return id

    def _check(self, request: ToolCallRequest, messages_key: str, preview: bool = False) -> CheckedCall:
        origin = partial(self._origin, request.runtime, messages_key, request.tool)
        return self.enforcer.check(call_of(request.tool, request.tool_call), origin, preview=preview)

    def _decide(self, requests: Sequence[ToolCallRequest], key: str = "messages") -> list[CheckedCall]:
        """Check calls, and pause for those that need an answer. A resume starts here again."""
        if not _can_pause():
            return [self._check(request, key) for request in requests]
        checks: list[CheckedCall] = []
        try:
            decisions = self._ask_ahead(requests, key)
            for n, request in enumerate(requests):
                earlier = self._resume(request, key)
                checks.append(_answered(self._check(request, key), decisions.get(n, earlier)))
            # Only now do the calls count against each other's limits, so more of them may need an answer.
            for n, decision in self._ask("late", requests, checks).items():
                _answered(checks[n], decision)
        except BaseException as error:
            for checked in checks:
                checked.postpone()
            if not isinstance(error, CodeguardError):
                raise
            return [CheckedCall(call_of(r.tool, r.tool_call)).refuse(str(error)) for r in requests]
        return checks

    def _resume(self, request: ToolCallRequest, messages_key: str) -> Mapping[str, Any] | None:
        """Release the call if its tool paused and now starts afresh. Gives the answer from `after_model`."""
        enforcer, paused, key = self.enforcer, None, _answer_key(request)
        if enforcer.recall(_step_key("late")):
            origin = self._origin(request.runtime, messages_key)
            paused = enforcer.resume(str(request.tool_call["id"]), origin)
        if paused:
            paused.postpone()
        if not (answers := [json.loads(text) for text in enforcer.recall(key)]):
            return None
        if no := next((answer for answer in answers if answer.get("type") != "approve"), None):
            return dict(no)
        if enforcer.recall(["used", key]) and not paused:
            return None
        enforcer.remember(["used", key], "yes")
        return dict(answers[0])

    def _ask_ahead(self, requests: Sequence[ToolCallRequest], messages_key: str) -> Decisions:
        if len(requests) < 2 or not _can_pause():
            return {}
        return self._ask("ahead", requests, [self._check(each, messages_key, True) for each in requests])

    def _ask(
        self, when: str, requests: Sequence[ToolCallRequest], checks: Sequence[CheckedCall]
    ) -> Decisions:
        """Pause once. Answers belong to the calls that were asked about, whatever their verdicts now."""
        noted = self.enforcer.recall(_step_key(when))
        asked = json.loads(min(noted)) if noted else [n for n, c in enumerate(checks) if c.needs_answer]
        self.enforcer.remember(_step_key(when), json.dumps(asked))
        if not asked:
            return {}
        actions, configs = [], []
        for n in asked:
            call, action = requests[n].tool_call, checks[n].verdict.action
            if not noted:
                checks[n].asking(again=True)
            args = dict(action.args) if action else call["args"]
            # Whom to ask: `confirm` is for the user, who must not get to answer an `escalate`.
            why = {"description": checks[n].reason, "verdict": checks[n].verdict.decision}
            actions.append({"name": call["name"], "args": args, **why})
            configs.append({"action_name": call["name"], "allowed_decisions": ["approve", "reject"]})
        # In the form of `HumanInTheLoopMiddleware`, so that its user interfaces work.
        answer = interrupt({"action_requests": actions, "review_configs": configs})
        decisions = answer.get("decisions") if isinstance(answer, Mapping) else None
        if not isinstance(decisions, list) or len(decisions) != len(asked):
            if not isinstance(answer, bool):
                log.warning('Taken as no: resume with {"decisions": [...]}, one for each request.')
            decisions = [{"type": "approve" if answer is True else "reject"}] * len(asked)
        pairs = zip(asked, decisions, strict=True)
        return {n: {"type": "reject", **(each if isinstance(each, Mapping) else {})} for n, each in pairs}


class _GuardedToolNode(ToolNode):
    """A resume runs a node again from its start, so every call is decided before any of them runs."""

    def __init__(self, middleware: GuardMiddleware, tools: Sequence[Any], **settings: Any) -> None:
        def decided(go: Callable[..., Any], request: ToolCallRequest, handler: Any) -> Any:
            return go(_batch.get()[id(request.tool_call)], request, handler)

        wrap, awrap = partial(decided, run), partial(decided, arun)
        super().__init__(tools, wrap_tool_call=wrap, awrap_tool_call=awrap, **settings)
        self.middleware = middleware

    def _decide(self, input: Any, config: Any) -> dict[int, CheckedCall]:
        calls, host = self._parse_input(input)[0], _runtime(self._extract_state(input, config))
        host.tools = list(self.tools_by_name.values())
        requests = [ToolCallRequest(c, self.tools_by_name.get(c["name"]), host.state, host) for c in calls]
        return dict(zip(map(id, calls), self.middleware._decide(requests, self._messages_key), strict=True))

    def _func(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        token = _batch.set(self._decide(input, config))
        try:
            return super()._func(input, config, runtime)
        finally:
            _batch.reset(token)

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        token = _batch.set(await off_loop(self._decide, input, config))
        try:
            return await super()._afunc(input, config, runtime)
        finally:
            _batch.reset(token)


def _answered(checked: CheckedCall, decision: Mapping[str, Any] | None) -> CheckedCall:
    if decision is None:
        return checked
    if decision["type"] == "approve":
        return checked.approve_as_asked(decision.get("by"))
    return checked.answer(False, str(decision.get("message") or ""))


def _can_pause() -> bool:
    return get_config().get("configurable", {}).get("__pregel_checkpointer") is not None


def _step_key(when: str) -> list[Any]:
    settings = get_config()["configurable"]
    return ["asked", when, settings.get("thread_id"), settings.get("checkpoint_ns")]


def _answer_key(request: ToolCallRequest) -> list[Any]:
    call, thread = request.tool_call, get_config()["configurable"].get("thread_id")
    return ["answer", thread, _last_reply(request.state).id, call["id"], call["name"], call["args"]]


def _runtime(state: Any) -> Any:
    names = ("context", "stream_writer", "store", "execution_info", "server_info")
    shared = {name: getattr(get_runtime(), name) for name in names}
    return ToolRuntime(state=state, config=get_config(), tool_call_id=None, tools=[], **shared)


def _messages(state: Any, key: str) -> list[Any]:
    if not isinstance(state, list):
        state = state.get(key, []) if isinstance(state, Mapping) else getattr(state, key, [])
    return convert_to_messages(state)


def _last_reply(state: Any) -> AIMessage:
    return next((m for m in _messages(state, "messages")[::-1] if isinstance(m, AIMessage)), AIMessage(""))


def _transcript(messages: list[Any]) -> Iterator[Entry]:
    for message in messages:
        if isinstance(message, ToolMessage):
            yield ToolResult(message.tool_call_id, str(message.text))
        # Other middleware puts summaries into the user's mouth, and marks them so.
        elif isinstance(message, AIMessage | HumanMessage) and "lc_source" not in message.additional_kwargs:
            yield "assistant" if isinstance(message, AIMessage) else "user", str(message.text)
        yield from (ToolCall(c["name"], c["args"], c["id"]) for c in getattr(message, "tool_calls", ()))
