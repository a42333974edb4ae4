"""Guards an agent of the OpenAI Agents SDK."""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from os import urandom
from typing import Any, Unpack

from codeguard._core.errors import CodeguardError
from codeguard._core.waiting import off_loop
from codeguard._guard import PolicyLike
from codeguard.integrations import CheckedCall, Enforcer, Origin
from codeguard.integrations._enforcer import Adapter, Options, own_tool
from codeguard.integrations._origin import Entry
from codeguard.integrations._providers import transcript_of
from codeguard.integrations._tools import described, needs_extra

with needs_extra("openai-agents"):
    from agents import Agent, AgentHooks, FunctionTool, Runner, RunResult, ToolApprovalItem
    from agents.tool_guardrails import ToolGuardrailFunctionOutput, ToolInputGuardrail

    from codeguard.integrations import _openai_tools as sdk

__all__ = ["GuardedAgent"]


@dataclass
class _Leg:
    """What is known of one `Runner.run`. The SDK copies its context for a resume, and this goes along."""

    id: str | None = None
    identified: bool = False
    input: list[Any] = field(default_factory=list)
    turns: list[Entry] = field(default_factory=list)
    tools: dict[str, Any] = field(default_factory=dict)
    unguarded: dict[str, Any] = field(default_factory=dict)
    # By call id: the checks made while the SDK asked whether approval is needed.
    checks: dict[str, CheckedCall] = field(default_factory=dict)
    # The calls that the model has made, and those that a person was asked about.
    made: set[str] = field(default_factory=set)
    asked: set[str] = field(default_factory=set)

    def __deepcopy__(self, memo: Any) -> "_Leg":
        return self


@dataclass
class _Request:
    """One `GuardedAgent.run`, which may take several legs."""

    owner: "GuardedAgent"
    id: str | None
    # The stored response that it continues, whose calls are not in the input.
    previous: str | None
    guidance: str | None = None


_request: ContextVar[_Request | None] = ContextVar("codeguard_request", default=None)
_guarded_classes: "weakref.WeakSet[type]" = weakref.WeakSet()


class GuardedAgent(Adapter):
    """Guards `agent` in place, with its clones, its MCP servers' tools and the agents that it can reach.

    `Runner` goes on working with the agent, and raises `UnfinishedError` if it ends with obligations open.
    `run` sends the agent back instead. Functions among the options receive a `RunContextWrapper`.
    """

    def __init__(self, agent: Agent[Any], policy: PolicyLike, **options: Unpack[Options]) -> None:
        if type(agent) in _guarded_classes:
            raise ValueError(f"the agent {agent.name!r} is guarded already. Guard it once, at start-up.")
        self.enforcer = Enforcer(policy, **options)
        self._subclass: Any = cache(self._guarded_class)
        self.agent = agent
        # By name: the tools that the agents had from the start, which any of them may need as a lookup.
        self._tools: dict[str, Any] = {}
        self._adopt(agent)
        if not (agent.mcp_servers or agent.handoffs):
            self.enforcer.require_lookups(self._tools)

    def question(self, item: ToolApprovalItem) -> str:
        """An interruption's call in words, to put to the user."""
        return self.enforcer.question({"tool": item.qualified_name, "args": item.arguments})

    async def run(self, input: Any, **settings: Any) -> RunResult:
        """`Runner.run` for this agent, which goes back to work while obligations are open."""
        session, config = settings.get("session"), settings.get("run_config")
        group = config.get("group_id") if isinstance(config, Mapping) else getattr(config, "group_id", None)
        id = getattr(session, "session_id", None) or settings.get("conversation_id") or group
        request = _Request(self, id, settings.get("previous_response_id"))
        token = _request.set(request)
        try:
            result = await Runner.run(self.agent, input, **settings)
            while request.guidance is not None:
                more: list[Any] = [{"role": "user", "content": request.guidance}]
                if settings.get("previous_response_id") or settings.get("auto_previous_response_id"):
                    settings["previous_response_id"] = result.last_response_id
                elif session is None and not settings.get("conversation_id"):
                    more = [*result.to_input_list(), *more]
                request.guidance, earlier = None, result.context_wrapper
                result = await Runner.run(result.last_agent, more, **settings | {"context": earlier.context})
                result.context_wrapper.usage.add(earlier.usage)
            return result
        finally:
            _request.reset(token)

    def run_sync(self, input: Any, **settings: Any) -> RunResult:
        """`run`, where no event loop is running."""
        return sdk.thread_loop().run_until_complete(self.run(input, **settings))

    def _adopt(self, agent: Any) -> None:
        if type(agent) in _guarded_classes:
            return
        # A subclass, because `clone` keeps the class, and because MCP tools exist only at run time.
        agent.__class__ = self._subclass(type(agent))
        self._tools = sdk.functions_in(agent.tools) | self._tools
        self._look_at(agent, agent.tools)

    def _look_at(self, agent: Any, tools: list[Any]) -> None:
        if not isinstance(agent.hooks, _Hooks):
            agent.hooks = _Hooks(self, agent.hooks or AgentHooks())
        known = self.enforcer.tools
        for tool in tools:
            if isinstance(tool, FunctionTool):
                known.add([described(tool.qualified_name, tool.description, tool.params_json_schema)])
            else:
                known.cannot_see(tool.name, "it is no function tool or local MCP server")
        for other in sdk.agents_reached(agent, tools):
            self._adopt(other)

    def _guarded_class(self, base: Any) -> type:
        async def get_all_tools(agent: Any, run_context: Any) -> list[Any]:
            sdk.watch_servers(agent.mcp_servers)
            tools = await base.get_all_tools(agent, run_context)
            await off_loop(self._look_at, agent, tools)
            leg = self._leg(run_context)
            leg.unguarded |= sdk.functions_in(tools)
            tools = [self._guarded(tool) if isinstance(tool, FunctionTool) else tool for tool in tools]
            leg.tools |= sdk.functions_in(tools)
            return tools

        made = type(base.__name__, (base,), {"get_all_tools": get_all_tools})
        _guarded_classes.add(made)
        return made

    def _leg(self, context: Any) -> _Leg:
        # Of all that the wrappers of one run share, only `usage` is public.
        legs: dict[int, _Leg] = vars(context.usage).setdefault("_codeguard", {})
        return legs.setdefault(id(self), _Leg())

    def _origin(self, context: Any, item: Any = None) -> Origin:
        """`item` is the tool call at hand, by which the conversation is known from then on."""
        leg, request, enforcer = self._leg(context), self._request(), self.enforcer
        if not leg.identified:
            leg.id = (request and request.id) or enforcer.outer_id()
            if not leg.id:
                previous = [["response", request.previous]] if request and request.previous else []
                found = enforcer.recognise([*sdk.keys_of([*leg.input, item]), *previous])
                # Providers that number their calls can give two conversations the same one.
                new = None if previous else urandom(16).hex()
                leg.id = None if len(found) > 1 else min(found, default=new)
            leg.identified = True
        if request is not None:
            request.id = leg.id
        if item and leg.id:
            enforcer.remember(sdk.keys_of([item])[0], leg.id)
        # A restored state runs its approved calls before anything shows the earlier ones.
        is_restored = item and not leg.input and not leg.made
        return Origin(leg.id, None if is_restored else leg.turns, (context,), partial(self._look_up, context))

    def _look_up(self, context: Any, name: str, arguments: dict[str, Any]) -> Any:
        return sdk.look_up(own_tool(self._tools | self._leg(context).unguarded, name), arguments, context)

    def _request(self) -> _Request | None:
        request = _request.get()
        return request if request is not None and request.owner is self and not sdk.inside_a_tool() else None

    async def _check(self, tool: Any, context: Any, args: Any, id: str, preview: bool = False) -> CheckedCall:
        item = {"type": "function_call", "name": tool.name, "arguments": args, "call_id": id}
        origin = partial(self._origin, context, item)
        return await self.enforcer.acheck(sdk.call_of(tool, args, id), origin, preview=preview)

    def _guarded(self, tool: FunctionTool) -> FunctionTool:
        """A copy of the tool that runs only what the policy allows."""
        guarded = copy(tool)

        async def codeguard(data: Any) -> ToolGuardrailFunctionOutput:
            checked = await self._decide(tool, data.context)
            # With `pre_approval_tool_input_guardrails`, this also runs just before a person is asked.
            if checked is None or checked.allowed:
                return ToolGuardrailFunctionOutput.allow(checked and checked.verdict.to_dict())
            return ToolGuardrailFunctionOutput.reject_content(checked.feedback, checked.verdict.to_dict())

        async def invoke(context: Any, arguments: str) -> Any:
            checked = await self._decide(tool, context)
            self._leg(context).checks.pop(context.tool_call_id, None)
            if checked is None:
                return "This action is waiting for approval, so it was not run."
            return await sdk.run(checked, tool, context) if checked.allowed else checked.feedback

        guarded.needs_approval = partial(self._needs_approval, tool)
        guarded.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), ToolInputGuardrail(codeguard)]
        guarded.on_invoke_tool = invoke
        return guarded

    async def _needs_approval(self, tool: FunctionTool, context: Any, args: Any, call_id: str) -> bool:
        leg, check = self._leg(context), partial(self._check, tool, context, args, call_id)
        if stale := leg.checks.pop(call_id, None):
            await off_loop(stale.cancel)
        asks_itself = bool(tool.needs_approval)
        if asks_itself and (preview := await check(preview=True)).allowed:
            asks_itself = await sdk.asks_itself(tool, context, preview)
            if asks_itself:
                leg.asked.add(call_id)
                return True
        checked = await check()
        if checked.needs_answer or (checked.allowed and asks_itself):
            await off_loop(checked.asking if checked.needs_answer else checked.postpone)
            leg.asked.add(call_id)
            return True
        leg.checks[call_id] = checked
        return False

    async def _decide(self, tool: FunctionTool, context: Any) -> CheckedCall | None:
        """A call's check, which stays with the leg until the tool takes it. None while a person decides."""
        leg, call_id = self._leg(context), context.tool_call_id
        if call_id not in leg.checks:
            approved = sdk.is_approved(tool, context)
            if call_id in leg.asked and not approved:
                return None
            checked = await self._check(tool, context, context.tool_arguments, call_id)
            # A standing `always_approve` is no answer about a call that nobody has seen.
            if approved and checked.needs_answer and (call_id in leg.asked or call_id not in leg.made):
                await off_loop(checked.approve_as_asked)
            leg.checks[call_id] = checked
        return leg.checks[call_id]

    def _release(self, context: Any) -> None:
        """Calls that were allowed, and that another guardrail then stopped."""
        checks = self._leg(context).checks
        while checks and not sdk.inside_a_tool():
            checks.popitem()[1].cancel()


class _Hooks(AgentHooks[Any]):
    """Follows the conversation, and passes every event on to the agent's own hooks."""

    def __init__(self, owner: GuardedAgent, own: Any) -> None:
        self.owner, self.own = owner, own
        for name in ("on_start", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "own"), name)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        self.owner._adopt(agent)
        await self.own.on_handoff(context, agent=agent, source=source)

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        leg = self.owner._leg(context)
        if not sdk.inside_a_tool():
            await off_loop(self.owner._release, context)
            leg.input, leg.turns = list(input_items), list(transcript_of(input_items))
        with suppress(CodeguardError):  # If the store is down, the check of the first call says so.
            await off_loop(self.owner._origin, context)
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        leg = self.owner._leg(context)
        if not sdk.inside_a_tool():
            leg.turns = [*leg.turns, *transcript_of(response.output)]
        if leg.id and response.response_id:
            with suppress(CodeguardError):
                await off_loop(self.owner.enforcer.remember, ["response", response.response_id], leg.id)
        for item in response.output:
            if item.type == "function_call":
                leg.made.add(item.call_id)
                name = ".".join(filter(None, [getattr(item, "namespace", None), item.name]))
                if tool := leg.tools.get(name) or leg.tools.get(item.name):
                    await sdk.settle_unreadable(tool, context, ToolApprovalItem(agent, item))
        await self.own.on_llm_end(context, agent, response)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        owner, request = self.owner, self.owner._request()
        await off_loop(owner._release, context)
        guidance = await owner.enforcer.afinish(partial(owner._origin, context), can_go_back=bool(request))
        if request is not None:
            request.guidance = guidance
        await self.own.on_end(context, agent, output)
