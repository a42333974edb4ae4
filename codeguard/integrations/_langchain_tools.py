"""What a LangChain tool would really receive, and what it returned."""

import weakref
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import pydantic
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from codeguard._core.errors import MalformedError
from codeguard._core.values import brief
from codeguard._loading.cache import log
from codeguard.integrations._arguments import Call, plain
from codeguard.integrations._ticket import may_have_happened
from codeguard.integrations._tools import described


@dataclass(frozen=True)
class _Known:
    schema: dict[str, Any]
    # The tool's own model with its validators, if it has one, less the need for injected arguments.
    model: Any
    injected: frozenset[str]


class Tools:
    """Schemas take milliseconds to build, so each tool's is kept for as long as the tool lives."""

    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}

    def schema(self, tool: BaseTool) -> dict[str, Any]:
        return self._of(tool).schema

    def call(self, tool: BaseTool | None, name: str, args: Any, id: str | None) -> Call:
        if tool is None:
            raise MalformedError(f"there is no tool named {brief(name)}")
        known = self._of(tool)
        if known.model is None:
            return Call(tool.name, args, id)
        injected = {key: value for key, value in args.items() if key in known.injected}

        def read(given: Any) -> tuple[Mapping[str, Any], Any]:
            own = {key: value for key, value in given.items() if key not in known.injected}
            validate = getattr(known.model, "model_validate", None) or known.model.parse_obj
            seen = plain(validate(deepcopy(own))) if get_fields(known.model) else {}
            return {key: value for key, value in seen.items() if key not in known.injected}, own | injected

        return Call(tool.name, args, id, read, read)

    def _of(self, tool: BaseTool) -> _Known:
        if id(tool) not in self._known:
            self._known[id(tool)] = _study(tool)
            weakref.finalize(tool, self._known.pop, id(tool), None)
        return self._known[id(tool)]


def _study(tool: BaseTool) -> _Known:
    parameters = convert_to_openai_tool(tool)["function"].get("parameters", {})
    model, injected = tool.args_schema, frozenset[str]()
    if not isinstance(model, type):
        return _Known(described(tool.name, tool.description, parameters), None, injected)
    visible: Any = tool.tool_call_schema
    injected = frozenset(get_fields(model).keys() - get_fields(visible).keys())
    if injected and issubclass(model, pydantic.BaseModel):
        optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
        model = pydantic.create_model(model.__name__, __base__=model, **optional)
    elif injected:
        model = visible
    return _Known(described(tool.name, tool.description, parameters), model, injected)


def sealed(request: ToolCallRequest, args: dict[str, Any], raised: list[Exception]) -> ToolCallRequest:
    """The request with the checked arguments, and a tool that refuses others from middleware further in.

    Its exceptions are added to `raised`, since `handle_tool_errors` turns a time-out into a plain failure.
    """
    assert request.tool is not None
    tool, checked = request.tool, deepcopy(args)
    fields = tool.args.keys()

    def refusal(call: Any) -> ToolMessage | None:
        if all(call["args"].get(name, ...) == checked.get(name, ...) for name in fields):
            return None
        log.error("A call of %s was changed after its check. List GuardMiddleware last.", tool.name)
        text = "The call was changed after the guard had checked it, so it was not run."
        return ToolMessage(text, tool_call_id=call["id"], name=tool.name, status="error")

    def invoke(call: Any, *more: Any, **named: Any) -> Any:
        try:
            return refusal(call) or tool.invoke(call, *more, **named)
        except Exception as error:
            raised.append(error)
            raise

    async def ainvoke(call: Any, *more: Any, **named: Any) -> Any:
        try:
            return refusal(call) or await tool.ainvoke(call, *more, **named)
        except Exception as error:
            raised.append(error)
            raise

    copy = tool.model_copy()
    vars(copy).update(invoke=invoke, ainvoke=ainvoke)
    return request.override(tool=copy, tool_call={**request.tool_call, "args": args})


def outcome_of(result: Any, request: ToolCallRequest, raised: list[Exception]) -> tuple[Any, bool | None]:
    """A call's result, and whether it succeeded. A tool may wrap its message in commands."""
    failure = None if any(map(may_have_happened, raised)) else False
    for item in result if isinstance(result, list) else [result]:
        update = item.update if isinstance(item, Command) else [item]
        for messages in update.values() if isinstance(update, Mapping) else [update]:
            for message in messages if isinstance(messages, list) else [messages]:
                if isinstance(message, ToolMessage) and message.tool_call_id == request.tool_call["id"]:
                    return str(message.text) or message.content, message.status != "error" or failure
    return None, True
