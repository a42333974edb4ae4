"""Guards a Pydantic AI agent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from codeguard._core.waiting import off_loop
from codeguard._guard import PolicyLike
from codeguard.integrations._arguments import Call, listed, plain
from codeguard.integrations._extras import needs_extra
from codeguard.integrations._supervisor import Adapter, Options, Scene, Supervisor
from codeguard.integrations._ticket import outer_id
from codeguard.integrations._tools import described
from codeguard.integrations._transcript import Turn

with needs_extra("pydantic-ai"):
    from pydantic_ai import DeferredToolRequests, ModelRequestNode, RunContext, ToolReturn
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
    from pydantic_ai.messages import ModelRequest, TextContent, TextPart, UserPromptPart
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
    from pydantic_graph import End

__all__ = ["GuardCapability"]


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
        self._supervisor = Supervisor(policy, **options)
        self._approvals = approvals

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # Other capabilities' hooks can still change the arguments after `wrap_tool_execute`, but not here.
        return _GuardedToolset(toolset, self)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        parameters, catalogue = request_context.model_request_parameters, self._supervisor.catalogue
        for tool in parameters.native_tools:
            catalogue.cannot_see(tool.kind, "it is run by the provider, not by the agent")
        for tool in parameters.function_tools:
            if tool.kind == "external":
                catalogue.cannot_see(tool.name, "it is run outside the agent")
        return request_context

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        if not isinstance(result, End) or isinstance(result.data.output, DeferredToolRequests):
            return result
        # After `run_stream` the output has been delivered already, so the agent cannot go back.
        streamed = type(node).__name__ == "SetFinalResult"
        guidance = await off_loop(self._supervisor.close, partial(self._scene, ctx), can_go_back=not streamed)
        # A new request, unlike ModelRetry, does not draw on the agent's own retries.
        return result if guidance is None else ModelRequestNode(ModelRequest([UserPromptPart(guidance)]))

    def _scene(self, ctx: RunContext[Any]) -> Scene:
        return Scene((ctx,), outer_id() or ctx.conversation_id, turns=list(_turns(ctx.messages, ctx.prompt)))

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
        await off_loop(self.capability._supervisor.catalogue.learn, schemas)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        guard = self.capability
        call = partial(_call, name, tool_args, ctx, tool)
        ticket = await off_loop(guard._supervisor.admit, partial(guard._scene, ctx), call)
        if ticket.verdict.approvable and ctx.tool_call_approved:
            metadata = ctx.tool_call_metadata
            ticket = await off_loop(
                ticket.answered, True, isinstance(metadata, Mapping) and metadata.get("by")
            )
        elif ticket.verdict.approvable and guard._can_defer(ctx):
            raise ApprovalRequired({"reason": ticket.question})
        if not ticket.allowed:
            raise ToolFailed(ticket.feedback)
        try:
            with ticket.running():
                result = await super().call_tool(name, ticket.args, ctx, tool)
        except ApprovalRequired:
            await off_loop(ticket.cancel)  # The tool's own question may be answered with no.
            raise
        except CallDeferred:
            await off_loop(ticket.record, None, None)
            raise
        except BaseException as error:
            await off_loop(ticket.raised, error)
            raise
        await off_loop(ticket.record, result.return_value if isinstance(result, ToolReturn) else result)
        return result


def _call(name: str, args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Call:
    fields = tool.tool_def.parameters_json_schema.get("properties", {})

    def read(validated: dict[str, Any]) -> tuple[Mapping[str, Any], Any]:
        # A function with one model as its argument shows the model's fields as its own.
        if len(validated) == 1 and isinstance(inner := plain(next(iter(validated.values()))), dict):
            only = next(iter(validated))
            if only == _single_argument(tool) or (
                fields and only not in fields and inner.keys() & fields.keys()
            ):
                return inner, validated
        return validated, validated

    def rewrite(given: Any) -> tuple[Mapping[str, Any], Any]:
        return read(listed(tool.args_validator.validate_python(given, context=ctx.validation_context)))

    return Call(name, listed(args), ctx.tool_call_id, read, rewrite)


def _single_argument(tool: Any) -> Any:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    return getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "single_arg_name", None)


def _has_deferred(output_type: Any) -> bool:
    members = output_type if isinstance(output_type, list | tuple) else getattr(output_type, "__args__", ())
    return output_type is DeferredToolRequests or any(map(_has_deferred, members))


def _turns(messages: Any, prompt: Any) -> Iterator[Turn]:
    for message in messages:
        # What a tool returns as `content` travels as a user's prompt, beside the tool's result.
        from_tool = any(part.part_kind == "tool-return" for part in message.parts)
        for part in message.parts:
            if isinstance(part, TextPart):
                yield "assistant", part.content
            elif isinstance(part, UserPromptPart) and (not from_tool or part.content == prompt):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = (item.content if isinstance(item, TextContent) else item for item in items)
                yield "user", "\n".join(text for text in texts if isinstance(text, str))
