"""Tools, messages, calls and results as OpenAI and Anthropic write them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

from codeguard._core.errors import MalformedError
from codeguard._core.history import Message, Step
from codeguard._core.results import text_of
from codeguard._core.values import jsonable
from codeguard._runs.transcript import Turn

Api = Literal["openai", "responses", "anthropic"]

_APIS: Mapping[Any, Api] = {"function": "openai", "function_call": "responses", "tool_use": "anthropic"}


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
    requests: list[Request] = []
    for item in () if calls is None or isinstance(calls, str) else calls:
        call = as_data(item)
        kind = isinstance(call, Mapping) and (call.get("type") or ("function" in call and "function"))
        if not kind:
            raise TypeError(f"{item!r:.80} is not a tool call of OpenAI or Anthropic")
        if kind == "tool_call":
            raise TypeError("this is a LangChain tool call; use codeguard.integrations.langchain")
        custom = kind in ("custom", "custom_tool_call")
        api = ("openai" if kind == "custom" else "responses") if custom else _APIS.get(kind)
        if api is None:
            continue
        inner = call.get(kind) or {} if api == "openai" else call
        id = call.get("call_id") or call.get("id")
        if not id or any(request.id == id for request in requests):
            raise ValueError(f"each tool call needs an id of its own, and {id!r} is not one. Nothing ran.")
        given = inner.get("arguments", inner.get("input"))
        requests.append(Request(api, id, str(inner.get("name")), given, custom))
    return requests


def as_data(item: Any) -> Any:
    """The SDKs' own message objects are pydantic models."""
    return item.model_dump() if hasattr(item, "model_dump") else item


def turns_of(messages: Iterable[Any]) -> list[Turn]:
    """What the user and the assistant said, in OpenAI's or Anthropic's messages."""
    entries = (entry for entry in map(as_data, messages) if isinstance(entry, Mapping))
    return [(e["role"], text_of(e.get("content"))) for e in entries if e.get("role") in ("user", "assistant")]


def calls_of(messages: Sequence[Any]) -> list[Step | Message]:
    """The user's turns and the calls that have a result, in OpenAI's or Anthropic's messages."""
    from codeguard._files.trajectories import parse_trajectory

    read = parse_trajectory(messages)
    placed: list[tuple[int, Step | Message]] = [
        (m.position, m) for m in read.history.messages if m.role == "user" and m.text.strip()
    ]
    placed += [(n, step) for n, step in enumerate(read.history) if n in read.answered_at]
    return [entry for _, entry in sorted(placed, key=lambda each: each[0])]
