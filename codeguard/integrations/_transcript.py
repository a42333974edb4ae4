"""Conversations as OpenAI and Anthropic write them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from codeguard._core.history import Step
from codeguard._core.results import text_of

Turn = tuple[str, str]


def as_data(item: Any) -> Any:
    """The SDKs' own message objects are pydantic models."""
    return item.model_dump() if hasattr(item, "model_dump") else item


def turns_of(messages: Iterable[Any]) -> list[Turn]:
    """What the user and the assistant said, in OpenAI's or Anthropic's messages."""
    entries = (entry for entry in map(as_data, messages) if isinstance(entry, Mapping))
    return [(e["role"], text_of(e.get("content"))) for e in entries if e.get("role") in ("user", "assistant")]


def calls_of(messages: Sequence[Any]) -> list[Step]:
    """The calls that have a result, in OpenAI's or Anthropic's messages."""
    from codeguard._files.trajectories import parse_trajectory

    read = parse_trajectory(messages)
    return [step for n, step in enumerate(read.history) if n in read.answered_at]
