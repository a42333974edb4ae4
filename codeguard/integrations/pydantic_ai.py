"""Guards a Pydantic AI agent."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any, Unpack

from codeguard._core.waiting import off_loop
from codeguard._guard import PolicyLike
from codeguard.integrations import Enforcer, Origin, ToolCall, ToolResult
from codeguard.integrations._arguments import listed, plain
from codeguard.integrations._enforcer import Adapter, Options, own_tool
from codeguard.integrations._origin import Entry
from codeguard.integrations._tools import described, needs_extra

with needs_extra("pydantic-ai"):
    from pydantic_ai import DeferredToolRequests, ModelRequestNode, RunContext, ToolReturn
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
    from pydantic_ai.messages import ModelRequest, TextContent, TextPart, UserPromptPart
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
    from pydantic_graph import End

__all__ = ["GuardCapability"]

# The id of the guard's own calls. It is known by its identity, so no model can give a call this one.
_LOOKUP = f"lookup-{os.urandom(8).hex()}"
_RESULTS = ("tool-return", "retry-prompt")


class GuardCapability(AbstractCapability[Any], Adapter):
    """Give it to `Agent(capabilities=[GuardCapability(policy)])`.

    Functions among the options receive a `RunContext`.

    Args:
        approvals: Whether a call that needs approval is deferred, or refused. By default it is deferred if
            the agent has `DeferredToolRequests` among its output types, or a capability that handles them.
    """

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(
        self, policy: PolicyLike, *, approvals: bool | None = None, **options: Unpack[Options]
    ) -> None:
        self.enforcer = Enforcer(policy, **options)
        self._approvals = approvals
        # The names of all tools so far, since one may be hidden for a step.
        self._offered: set[str] = set()

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # Other capabilities' hooks can still change the arguments after `wrap_tool_execute`, but not here.
        return _GuardedToolset(toolset, self)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        parameters, tools = request_context.model_request_parameters, self.enforcer.tools
        for tool in parameters.native_tools:
            tools.cannot_see(tool.kind, "it is run by the provider")
        for tool in parameters.function_tools:
            if tool.kind == "external":
                tools.cannot_see(tool.name, "it is run outside the agent")
        if self.enforcer.lookups and ctx.tool_manager:
            self._offered.update(ctx.tool_manager.tools or ())
            await off_loop(self.enforcer.require_lookups, self._offered)
        with suppress(Exception):  # Their outcomes stay unknown, and the next check says what is wrong.
            await off_loop(self._record_deferred, ctx, request_context.messages)
        return request_context

    async def before_output_process(self, ctx: RunContext[Any], *, output_context: Any, output: Any) -> Any:
        if output_context.has_function:
            self.enforcer.tools.cannot_see(output_context.function_name, "it is an output function")
        return output

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        if not isinstance(result, End) or isinstance(result.data.output, DeferredToolRequests):
            return result
        # After `run_stream` the output has been delivered already, so the agent cannot go back.
        streamed = type(node).__name__ == "SetFinalResult"
        guidance = await self.enforcer.afinish(partial(self._origin, ctx), can_go_back=not streamed)
        # A new request, unlike ModelRetry, does not draw on the agent's own retries.
        return result if guidance is None else ModelRequestNode(ModelRequest([UserPromptPart(guidance)]))

    def _origin(self, ctx: RunContext[Any]) -> Origin:
        id = self.enforcer.outer_id() or ctx.conversation_id
        return Origin(id, list(_transcript(ctx.messages, ctx.prompt)), (ctx,), partial(_look_up, ctx))

    def _record_deferred(self, ctx: RunContext[Any], messages: Any) -> None:
        """The result that the application gives for a deferred call passes no toolset."""
        latest = takewhile(lambda message: message.kind == "request", reversed(messages))
        origin = replace(self._origin(ctx), turns=())
        for part in (part for message in latest for part in message.parts if part.part_kind in _RESULTS):
            if checked := self.enforcer.resume(part.tool_call_id, origin):
                checked.record(part.content, error=getattr(part, "outcome", None) != "success")

    def _can_defer(self, ctx: RunContext[Any]) -> bool:
        if self._approvals is not None:
            return self._approvals
        handled = ctx.root_capability is not None and ctx.root_capability._handles_deferred_tool_calls(ctx)
        return handled or _has_deferred(getattr(ctx.agent, "output_type", None))


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    capability: GuardCapability

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        schemas = [
            described(name, tool.tool_def.description, tool.tool_def.parameters_json_schema)
            for name, tool in tools.items()
            if tool.tool_def.kind not in ("external", "output")
        ]
        await off_loop(self.capability.enforcer.tools.add, schemas)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if ctx.tool_call_id is _LOOKUP:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        guard = self.capability
        checked = await guard.enforcer.acheck(_call(name, tool_args, ctx, tool), partial(guard._origin, ctx))
        if checked.needs_answer and ctx.tool_call_approved:
            by = ctx.tool_call_metadata.get("by") if isinstance(ctx.tool_call_metadata, Mapping) else None
            await off_loop(checked.approve_as_asked, by)
        if checked.needs_answer and guard._can_defer(ctx):
            await off_loop(checked.asking, again=True)
            question = {"question": checked.verdict.question} if checked.verdict.question else {}
            raise ApprovalRequired({"reason": checked.reason, **question})
        if not checked.allowed:
            raise ToolFailed(checked.feedback)

        def ended(result: Any) -> None:
            if isinstance(result, ApprovalRequired):
                checked.record(None, ok=False)  # It asks before it acts, and starts afresh after a yes.
            elif isinstance(result, CallDeferred):
                checked.record(None, ok=None)
                checked.pause()
            else:
                checked.record(_returned(result))

        return await checked.arun(lambda args: self.wrapped.call_tool(name, args, ctx, tool), ended)


async def _look_up(ctx: RunContext[Any], name: str, arguments: dict[str, Any]) -> Any:
    manager: Any = ctx.tool_manager
    tool = own_tool(manager.tools or {}, name)
    args = tool.args_validator.validate_python(arguments, context=ctx.validation_context)
    own = replace(ctx, tool_name=name, tool_call_id=_LOOKUP, tool_call_approved=False)
    return _returned(await manager.toolset.call_tool(name, args, own, tool))


def _returned(result: Any) -> Any:
    return result.return_value if isinstance(result, ToolReturn) else result


def _call(name: str, args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> ToolCall:
    fields = tool.tool_def.parameters_json_schema.get("properties", {})

    def read(validated: dict[str, Any]) -> tuple[Mapping[str, Any], Any]:
        # A function with one model as its argument shows the model's fields as its own.
        if len(validated) == 1 and isinstance(inner := plain(next(iter(validated.values()))), dict):
            only = next(iter(validated))
            if only == _single_argument(tool) or (only not in fields and inner.keys() & fields.keys()):
                return inner, validated
        return validated, validated

    def rewrite(given: Any) -> tuple[Mapping[str, Any], Any]:
        return read(listed(tool.args_validator.validate_python(given, context=ctx.validation_context)))

    return ToolCall(name, listed(args), ctx.tool_call_id, read, rewrite)


def _single_argument(tool: Any) -> Any:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    return getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "single_arg_name", None)


def _has_deferred(output_type: Any) -> bool:
    members = output_type if isinstance(output_type, list | tuple) else getattr(output_type, "__args__", ())
    return output_type is DeferredToolRequests or any(map(_has_deferred, members))


def _transcript(messages: Any, prompt: Any) -> Iterator[Entry]:
    for message in messages:
        # What a tool returns as `content` travels as a user's prompt, beside the tool's result.
        from_tool = any(part.part_kind == "tool-return" for part in message.parts)
        for part in message.parts:
            if part.part_kind == "tool-call":
                yield ToolCall(part.tool_name, part.args, part.tool_call_id)
            elif part.part_kind == "tool-return":
                yield ToolResult(part.tool_call_id, part.content)
            elif isinstance(part, TextPart):
                yield "assistant", part.content
            elif isinstance(part, UserPromptPart) and (not from_tool or part.content == prompt):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = (item.content if isinstance(item, TextContent) else item for item in items)
                yield "user", "\n".join(text for text in texts if isinstance(text, str))
