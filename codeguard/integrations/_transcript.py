"""Frameworks show the whole conversation each time. This records only what is new in it."""

from collections.abc import Iterable, Mapping
from typing import Any

Turn = tuple[str, str]


def turns_of(messages: Iterable[Any]) -> list[Turn]:
    """What the user and the assistant said, in OpenAI's or Anthropic's messages."""
    from codeguard._core.results import text_of as _text
    from codeguard._files.trajectories import _mapping

    entries = (entry for entry in map(_mapping, messages) if isinstance(entry, Mapping))
    return [(e["role"], _text(e.get("content"))) for e in entries if e.get("role") in ("user", "assistant")]
