"""Function tools of the OpenAI Agents SDK: what they would receive, and how their calls really end."""

import asyncio
import copy
import inspect
import json
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from agents import Agent, FunctionTool, ToolApprovalItem
from agents.function_schema import function_schema
from agents.tool_context import ToolContext

from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.results import text_of
from codeguard._core.values import dumped
from codeguard._core.verdict import describe, undecided
from codeguard.integrations import CheckedCall, ToolCall
from codeguard.integrations._arguments import plain, unchanged

# The SDK turns a tool's failure into ordinary text. What went wrong in the running call is noted here.
_failures: ContextVar[list[Any]] = ContextVar("codeguard_failures")
_models: "weakref.WeakKeyDictionary[Callable[..., Any], Any]" = weakref.WeakKeyDictionary()
_thread = threading.local()


def inside_a_tool() -> bool:
    return _failures.get(None) is not None


def thread_loop() -> asyncio.AbstractEventLoop:
    """One loop for all of a thread's runs, since the SDK's HTTP client is tied to the first that it meets."""
    if not hasattr(_thread, "runner"):
        _thread.runner = asyncio.Runner()
        weakref.finalize(_thread.runner, _thread.runner.get_loop().close)
    loop: asyncio.AbstractEventLoop = _thread.runner.get_loop()
    return loop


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
        unchanged(call.arguments)
    except MalformedError as error:
        context.reject_tool(item, rejection_message=undecided(error, agents_fault=True).feedback)
        return
    undecided_yet = not call.arguments.strip() and context.is_tool_approved(tool.name, call.call_id) is None
    if undecided_yet and not await tool.needs_approval(context, {}, call.call_id):
        context.approve_tool(item)


def keys_of(items: Iterable[Any]) -> list[Any]:
    """For each function call among the items, what tells it from the calls of other conversations."""
    keys = []
    for item in map(dumped, items):
        if isinstance(item, Mapping) and item.get("type") == "function_call":
            args = None
            with suppress(MalformedError):
                args = unchanged(item.get("arguments"))[0]
            keys.append(["call", item.get("call_id"), item.get("name"), args])
    return keys


def call_of(tool: FunctionTool, arguments: Any, call_id: str) -> ToolCall:
    def read(given: Any) -> tuple[Any, Any]:
        args, model = unchanged(given)[0], _model_of(tool)
        text = json.dumps(args)
        return (args if model is None else plain(model(**json.loads(text)))), text

    return ToolCall(tool.qualified_name, arguments, call_id, read, read, validated_again=True)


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


async def asks_itself(tool: FunctionTool, context: Any, preview: Any) -> bool:
    """The tool's own `needs_approval`, on the arguments that will run."""
    asks: Any = tool.needs_approval
    answer = asks(context, preview.verdict.action.args, preview.call.id) if callable(asks) else asks
    return bool(await answer if inspect.isawaitable(answer) else answer)


def is_approved(tool: FunctionTool, context: Any) -> bool:
    """Whether a person has said yes to this call."""
    name, space = tool.name, context.tool_namespace
    item = ToolApprovalItem(context.agent, context.tool_call, name, tool_namespace=space)
    known_by = {"tool_namespace": space, "tool_lookup_key": item.tool_lookup_key, "current_invocation": item}
    return context.get_approval_status(name, context.tool_call_id, **known_by) is True


def functions_in(tools: Iterable[Any]) -> dict[str, Any]:
    return {tool.qualified_name: tool for tool in tools if isinstance(tool, FunctionTool)}


@contextmanager
def _invoking(tool: FunctionTool) -> Iterator[tuple[Any, list[Any]]]:
    """What calls a tool, and the list that gains the failures which the SDK turns into text."""
    invoker: Any = copy.copy(tool).on_invoke_tool
    failures: list[Any] = []
    if report := getattr(invoker, "_on_handled_error", None):

        def noted(tool: Any, error: BaseException, *more: Any) -> None:
            failures.append(error)
            report(tool, error, *more)

        invoker._on_handled_error = noted
    token = _failures.set(failures)
    try:
        yield invoker, failures
    finally:
        _failures.reset(token)


def _shown(result: Any) -> Any:
    """The SDK shows the model the text of output parts, and not the objects."""
    parts = [dumped(part) for part in (result if isinstance(result, list | tuple) else [result])]
    is_output = all(isinstance(p, dict) and p.get("type") in ("text", "image", "file") for p in parts)
    return (is_output and text_of(parts)) or result


async def run(checked: CheckedCall, tool: FunctionTool, context: Any) -> Any:
    with _invoking(tool) as (invoker, failures):

        def ended(result: Any) -> None:
            checked.record(failures[0] if failures else _shown(result), error=bool(failures))

        return await checked.arun(partial(invoker, context), ended)


async def look_up(tool: FunctionTool, arguments: dict[str, Any], context: Any) -> Any:
    text = json.dumps(arguments)
    own = ToolContext.from_agent_context(context, "lookup", tool_name=tool.name, tool_arguments=text)
    with _invoking(tool) as (invoker, failures):
        result = await invoker(own, text)
    if failures:
        raise CodeguardError(describe(failures[0]))
    return _shown(result)


def watch_servers(servers: Iterable[Any]) -> None:
    """The SDK drops the `isError` of an MCP result, and a failed call must not pass for a success."""
    for server in servers:
        if not hasattr(server.call_tool, "_codeguard"):
            server.call_tool = _watched(server.call_tool)


def _watched(call_tool: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(call_tool)
    async def watched(*args: Any, **kwargs: Any) -> Any:
        failures = _failures.get([])
        try:
            result = await call_tool(*args, **kwargs)
        except BaseException as error:
            failures.append(error)
            raise
        if getattr(result, "is_error", None) or getattr(result, "isError", None):
            failures.append(text_of(result.content))
        return result

    vars(watched)["_codeguard"] = True
    return watched
