"""Tools, messages, calls and results as OpenAI and Anthropic write them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

from codeguard._core.errors import MalformedError
from codeguard._core.results import text_of
from codeguard._core.values import dumped, jsonable
from codeguard.integrations._arguments import ToolCall
from codeguard.integrations._origin import Entry, ToolResult

Api = Literal["openai", "responses", "anthropic"]

_APIS: Mapping[Any, Api] = {
    "function": "openai",
    "custom": "openai",
    "function_call": "responses",
    "custom_tool_call": "responses",
    "tool_use": "anthropic",
}
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")


def offer(tool: Mapping[str, Any], api: Api) -> dict[str, Any]:
    tool = deepcopy(dict(tool))
    if api == "openai":
        return {"type": "function", "function": tool}
    if api == "responses":
        return {"type": "function", **tool, "strict": False}
    if api == "anthropic":
        return {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
    raise ValueError(f'api must be "openai", "responses" or "anthropic", not {api!r}')


@dataclass(frozen=True)
class Request:
    """One call. Its arguments are read later, so that bad ones get an answer too."""

    api: Api
    id: str
    name: str
    given: Any
    custom: bool = False

    def answer(self, result: Any, *, ok: bool) -> dict[str, Any]:
        text = result if isinstance(result, str) else _as_text(result)
        if self.api == "anthropic":
            return {"type": "tool_result", "tool_use_id": self.id, "content": text, "is_error": not ok}
        if self.api == "responses":
            kind = "custom_tool_call_output" if self.custom else "function_call_output"
            return {"type": kind, "call_id": self.id, "output": text}
        return {"role": "tool", "tool_call_id": self.id, "content": text}


def _as_text(result: Any) -> str:
    try:
        data = jsonable(result)
    except MalformedError:
        return str(result)
    return str(result) if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def requests_in(calls: Any) -> list[Request]:
    """The calls among a reply's items. Text, reasoning and what the provider has run are passed over."""
    if isinstance(calls, Mapping) or hasattr(calls, "model_dump"):
        raise TypeError("pass a list: `message.tool_calls`, `response.output` or `message.content`")
    requests: dict[str, Request] = {}
    for item in () if calls is None or isinstance(calls, str) else calls:
        if not (kind := _kind(call := dumped(item))):
            raise TypeError(f"{item!r:.80} is not a tool call of OpenAI or Anthropic")
        if kind == "tool_call":
            raise TypeError("this is a LangChain tool call; use codeguard.integrations.langchain")
        if kind in _APIS:
            request = _request(call, kind)
            if not request.id or requests.setdefault(request.id, request) is not request:
                raise ValueError(
                    f"each tool call needs an id of its own, and {request.id!r} is not one. Nothing ran."
                )
    return list(requests.values())


def _kind(item: Any) -> Any:
    return isinstance(item, Mapping) and (item.get("type") or ("function" in item and "function"))


def _request(call: Mapping[str, Any], kind: str) -> Request:
    inner = call.get(kind) or {} if _APIS[kind] == "openai" else call
    id, given = call.get("call_id") or call.get("id", ""), inner.get("arguments", inner.get("input"))
    return Request(_APIS[kind], id, str(inner.get("name")), given, kind.startswith("custom"))


def transcript_of(messages: Iterable[Any]) -> Iterator[Entry]:
    """The turns, calls and results in OpenAI's or Anthropic's messages."""
    for message in (each for each in map(dumped, messages) if isinstance(each, Mapping)):
        role, content = message.get("role"), message.get("content")
        blocks = [*(content if isinstance(content, list) else ()), *(message.get("tool_calls") or ())]
        items = [item for item in map(dumped, [message, *blocks]) if isinstance(item, Mapping)]
        for item in items:
            if item.get("role") == "tool" or item.get("type") in _RESULTS:
                id = item.get("tool_call_id") or item.get("tool_use_id") or item.get("call_id")
                yield ToolResult(id, text_of(result := item.get("output", item.get("content"))) or result)
        if role in ("user", "assistant"):
            yield role, text_of(content)
        for call in (_request(item, kind) for item in items if (kind := _kind(item)) in _APIS):
            yield ToolCall(call.name, {"input": call.given} if call.custom else call.given, call.id)
