"""What a LangChain tool would really receive, and what it returned."""

import weakref
from collections.abc import Awaitable, Callable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import pydantic
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import get_fields
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.types import Command

from codeguard._loading.cache import log
from codeguard.integrations import CheckedCall, ToolCall
from codeguard.integrations._arguments import plain, unknown_call
from codeguard.integrations._enforcer import own_tool
from codeguard.integrations._tools import described


class Study(NamedTuple):
    schema: dict[str, Any]
    # The tool's own model of its arguments, if it has one, less its need for the injected ones.
    model: Any
    injected: set[str]


# Schemas take milliseconds to build, so each tool's is kept for as long as the tool lives.
_studied: dict[int, Study] = {}


def study(tool: BaseTool) -> Study:
    if id(tool) not in _studied:
        model: Any = tool.args_schema if isinstance(tool.args_schema, type) else None
        visible: Any = tool.tool_call_schema
        injected = get_fields(model).keys() - get_fields(visible).keys() if model else set()
        if injected and issubclass(model, pydantic.BaseModel):
            optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
            model = pydantic.create_model(model.__name__, __base__=model, **optional)
        elif injected:
            model = visible
        parameters = convert_to_openai_tool(tool)["function"].get("parameters", {})
        _studied[id(tool)] = Study(described(tool.name, tool.description, parameters), model, injected)
        weakref.finalize(tool, _studied.pop, id(tool), None)
    return _studied[id(tool)]


def call_of(tool: BaseTool | None, call: Any) -> ToolCall:
    if tool is None:
        return unknown_call(call["name"])

    def read(given: Any) -> tuple[Any, Any]:
        _, model, injected = study(tool)
        if model is None:
            return given, given
        own = {key: value for key, value in given.items() if key not in injected}
        validate = getattr(model, "model_validate", None) or model.parse_obj
        seen = plain(validate(deepcopy(own))) if get_fields(model) else {}
        kept = {key: value for key, value in call["args"].items() if key in injected}
        return {key: value for key, value in seen.items() if key not in injected}, own | kept

    return ToolCall(tool.name, call["args"], call["id"], read, read, validated_again=True)


def look_up(tools: Mapping[str, BaseTool], runtime: Any, name: str, arguments: dict[str, Any]) -> Any:
    """What a tool returns, or an awaitable of it. No callback sees it, so no stream shows it."""
    tool = own_tool(tools, name)
    config: Any = {**runtime.config, "callbacks": []}
    if study(tool).injected:
        call: Any = {"name": name, "args": arguments, "id": "lookup", "type": "tool_call"}
        arguments = ToolNode([tool])._inject_tool_args(call, runtime)["args"]
    is_async = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    return (tool.ainvoke if is_async else tool.invoke)(arguments, config)


def run(checked: CheckedCall, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
    if not checked.allowed:
        return _error(checked.feedback, request.tool_call)
    sealed = _Sealed(checked, request)
    return checked.run(lambda _: handler(sealed.request), sealed.ended)


async def arun(checked: CheckedCall, request: ToolCallRequest, then: Callable[[Any], Awaitable[Any]]) -> Any:
    if not checked.allowed:
        return _error(checked.feedback, request.tool_call)
    sealed = _Sealed(checked, request)
    return await checked.arun(lambda _: then(sealed.request), sealed.ended)


class _Sealed:
    """A request whose tool runs once, with the checked arguments, whatever middleware further in does."""

    def __init__(self, checked: CheckedCall, request: ToolCallRequest) -> None:
        assert request.tool is not None
        self.checked, self.tool, self.args = checked, request.tool, deepcopy(checked.args)
        self.started = False
        # `handle_tool_errors` would turn the exception into text.
        self.raised: Exception | None = None
        copy = self.tool.model_copy()
        vars(copy).update(invoke=self.invoke, ainvoke=self.ainvoke)
        self.request = request.override(tool=copy, tool_call={**request.tool_call, "args": checked.args})

    def refusal(self, call: Any) -> ToolMessage | None:
        names = self.tool.args.keys() if study(self.tool).model else {*call["args"], *self.args}
        if not self.started and all(call["args"].get(n, ...) == self.args.get(n, ...) for n in names):
            self.started = True
            return None
        what = "repeated" if self.started else "changed"
        log.error("A call of %s was %s after its check. List GuardMiddleware last.", self.tool.name, what)
        return _error(f"The call was {what} after the guard had checked it, so it was not run.", call)

    def invoke(self, call: Any, *more: Any, **named: Any) -> Any:
        try:
            return self.refusal(call) or self.tool.invoke(call, *more, **named)
        except Exception as error:
            self.raised = error
            raise

    async def ainvoke(self, call: Any, *more: Any, **named: Any) -> Any:
        try:
            return self.refusal(call) or await self.tool.ainvoke(call, *more, **named)
        except Exception as error:
            self.raised = error
            raise

    def ended(self, result: Any) -> None:
        if isinstance(result, GraphBubbleUp):
            self.checked.pause()
        elif self.raised or isinstance(result, BaseException):
            self.checked.record(self.raised or result)
        elif message := _message_in(result, self.request.tool_call["id"]):
            self.checked.record(str(message.text) or message.content, error=message.status == "error")
        else:
            self.checked.record(None)


def _message_in(result: Any, id: str | None) -> ToolMessage | None:
    """A tool may wrap its message in commands."""
    if isinstance(result, Command):
        result = list(result.update.values()) if isinstance(result.update, Mapping) else result.update
    if isinstance(result, list):
        return next(filter(None, (_message_in(each, id) for each in result)), None)
    return result if isinstance(result, ToolMessage) and result.tool_call_id == id else None


def _error(text: str, call: Any) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
