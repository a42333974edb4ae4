"""Function tools of the OpenAI Agents SDK: what they would receive, and how their calls really end."""

import asyncio
import copy
import inspect
import json
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from agents import Agent, FunctionTool, ToolApprovalItem, ToolGuardrailFunctionOutput, ToolInputGuardrail
from agents.function_schema import function_schema
from agents.tool_context import ToolContext

from codeguard._core.action import unpack_action
from codeguard._core.errors import MalformedError
from codeguard._core.results import text_of as _text
from codeguard._core.verdict import undecided
from codeguard._core.waiting import off_loop
from codeguard._files.trajectories import _mapping
from codeguard.integrations._arguments import Call, plain
from codeguard.integrations._tools import described

if TYPE_CHECKING:
    from codeguard.integrations.openai_agents import GuardedAgent

# The SDK turns a tool's failure into ordinary text. What went wrong in the running call is noted here.
_failures: ContextVar[list[BaseException] | None] = ContextVar("codeguard_failures", default=None)
_models: "weakref.WeakKeyDictionary[Callable[..., Any], Any]" = weakref.WeakKeyDictionary()
_thread = threading.local()


def inside_a_tool() -> bool:
    return _failures.get() is not None


def thread_loop() -> asyncio.AbstractEventLoop:
    """One loop for all of a thread's runs, since the SDK's HTTP client is tied to the first that it meets."""
    if not hasattr(_thread, "runner"):
        _thread.runner = asyncio.Runner()
        weakref.finalize(_thread.runner, _thread.runner.get_loop().close)
    loop: asyncio.AbstractEventLoop = _thread.runner.get_loop()
    return loop


def schema_of(tool: FunctionTool) -> dict[str, Any]:
    return described(tool.qualified_name, tool.description, tool.params_json_schema)


def agents_reached(agent: Any, tools: Iterable[Any]) -> Iterator[Any]:
    """The targets of handoffs and the agents that serve as tools, as far as they are known beforehand."""
    for each in (*agent.handoffs, *tools):
        reference = getattr(each, "_agent_ref", None)
        found = reference() if reference else getattr(each, "_agent_instance", each)
        if isinstance(found, Agent):
            yield found


async def settle_unreadable(tool: Any, context: Any, item: Any) -> None:
    """The SDK asks a person about any call whose arguments it cannot read, even if there are none."""
    call = item.raw_item
    try:
        unpack_action({"tool": call.name, "args": call.arguments})
    except MalformedError as error:
        context.reject_tool(item, rejection_message=undecided(error, agents_fault=True).feedback)
        return
    undecided_yet = not call.arguments.strip() and context.is_tool_approved(tool.name, call.call_id) is None
    if undecided_yet and not await tool.needs_approval(context, {}, call.call_id):
        context.approve_tool(item)


def keys_of(items: Iterable[Any]) -> list[Any]:
    """For each function call among the items, what tells it from the calls of other conversations."""
    keys = []
    for item in map(_mapping, items):
        if isinstance(item, Mapping) and item.get("type") == "function_call":
            args = None
            with suppress(MalformedError):
                args = unpack_action({"tool": "any", "args": item.get("arguments")})[1]
            keys.append(["call", item.get("call_id"), item.get("name"), args])
    return keys


def call_of(tool: FunctionTool, arguments: Any, call_id: str) -> Call:
    args = unpack_action({"tool": tool.qualified_name, "args": arguments})[1]
    model = _model_of(tool)

    def read(given: Any) -> tuple[Mapping[str, Any], Any]:
        text = json.dumps(given)
        return (given if model is None else plain(model(**json.loads(text)))), text

    return Call(tool.qualified_name, args, call_id, read, read)


def _model_of(tool: FunctionTool) -> Any:
    """The model that validates a decorated function's arguments. Other tools take the JSON as it is."""
    function = getattr(tool, "__wrapped__", None)
    if function is None or getattr(tool, "_is_agent_tool", False):
        return None
    with suppress(KeyError, TypeError):
        return _models[function]
    routine = function if inspect.isroutine(function) else function.__call__
    schema = function_schema(
        routine, name_override=tool.name, use_docstring_info=False, strict_json_schema=False
    )
    with suppress(TypeError):  # Not every callable can be a key.
        _models[function] = schema.params_pydantic_model
    return schema.params_pydantic_model


async def asks_itself(tool: FunctionTool, context: Any, args: Mapping[str, Any], call_id: str) -> bool:
    """The tool's own `needs_approval`, on the arguments that will run."""
    asks: Any = tool.needs_approval
    answer = asks(context, copy.deepcopy(dict(args)), call_id) if callable(asks) else asks
    return bool(await answer if inspect.isawaitable(answer) else answer)


def is_approved(tool: FunctionTool, context: Any) -> bool:
    """Whether a person has said yes to this call."""
    item = ToolApprovalItem(
        context.agent, context.tool_call, tool.name, tool_namespace=context.tool_namespace
    )
    status = context.get_approval_status(
        tool.name,
        context.tool_call_id,
        tool_namespace=context.tool_namespace,
        tool_lookup_key=item.tool_lookup_key,
        current_invocation=item,
    )
    return status is True


def guarded(tool: FunctionTool, owner: "GuardedAgent") -> FunctionTool:
    """A copy of the tool that runs only what its owner allows."""
    inner, outer = copy.copy(tool), copy.copy(tool)
    invoker: Any = inner.on_invoke_tool
    if report := getattr(invoker, "_on_handled_error", None):
        invoker._on_handled_error = partial(_note_and_report, report)

    async def codeguard(data: Any) -> ToolGuardrailFunctionOutput:
        ticket = await owner._decide(tool, data.context)
        # With `pre_approval_tool_input_guardrails`, this also runs just before a person is asked.
        if ticket is None:
            return ToolGuardrailFunctionOutput.allow()
        if ticket.allowed:
            return ToolGuardrailFunctionOutput.allow(ticket.verdict.to_dict())
        return ToolGuardrailFunctionOutput.reject_content(ticket.feedback, ticket.verdict.to_dict())

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        ticket = await owner._decide(tool, context)
        owner._leg(context).tickets.pop(context.tool_call_id, None)
        if ticket is None or not ticket.allowed:
            return (
                "This action is waiting for approval, so it was not run."
                if ticket is None
                else ticket.feedback
            )
        failures: list[BaseException] = []
        token = _failures.set(failures)
        try:
            with ticket.running():
                result = await invoker(context, ticket.args)
        except BaseException as error:
            await off_loop(ticket.raised, error)
            raise
        finally:
            _failures.reset(token)
        if failures:
            await off_loop(ticket.raised, failures[0])
        else:
            parts = result if isinstance(result, list) else [result]
            await off_loop(ticket.record, (_text(parts) if tool._mcp_server_ref else "") or result)
        return result

    outer.needs_approval = partial(owner._needs_approval, tool)
    outer.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), ToolInputGuardrail(codeguard)]
    outer.on_invoke_tool = invoke
    return outer


def _note(error: BaseException) -> None:
    if (failures := _failures.get()) is not None:
        failures.append(error)


def _note_and_report(report: Callable[..., None], tool: Any, error: BaseException, *more: Any) -> None:
    _note(error)
    report(tool, error, *more)


def watch_servers(servers: Iterable[Any]) -> None:
    """The SDK drops the `isError` of an MCP result, and a failed call must not pass for a success."""
    for server in servers:
        if not hasattr(server.call_tool, "_codeguard"):
            server.call_tool = _watched(server.call_tool)


def _watched(call_tool: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(call_tool)
    async def watched(*args: Any, **kwargs: Any) -> Any:
        try:
            result = await call_tool(*args, **kwargs)
        except BaseException as error:
            _note(error)
            raise
        if getattr(result, "is_error", None) or getattr(result, "isError", None):
            _note(RuntimeError(_text(result.content)))
        return result

    vars(watched)["_codeguard"] = True
    return watched
