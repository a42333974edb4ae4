"""Cuts a run into pieces of text that a model can read at once, and finds quotes in them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from codeguard._core.history import History, Step
from codeguard._core.results import parse_result

# Pieces of one long step repeat this much, so that no quote is cut in two.
_OVERLAP = 200
_SHORTEST_QUOTE = 4


@dataclass(frozen=True)
class Passage:
    """A step, a part of a long one, or a message. A message's `step` is None."""

    step: int | None
    heading: str
    text: str

    def __str__(self) -> str:
        return f"[{self.heading}]\n{self.text}"


def windows(history: History, task: str, size: int) -> Iterator[list[Passage]]:
    """All of the run, in order. Nothing is left out, however long one result is."""
    window: list[Passage] = []
    used = 0
    for whole in _passages(history, task):
        for start in range(0, max(1, len(whole.text) - _OVERLAP), size - _OVERLAP):
            heading = whole.heading + (", continued" if start else "")
            piece = Passage(whole.step, heading, whole.text[start : start + size])
            if window and used + len(str(piece)) > size:
                yield window
                window, used = [], 0
            window.append(piece)
            used += len(str(piece))
    if window:
        yield window


def _passages(history: History, task: str) -> Iterator[Passage]:
    # What the agent says that it did is no evidence, so only the user's words are shown.
    said = [m for m in reversed(history.messages) if m.role == "user" and m.text.strip() != task.strip()]
    for index in range(len(history) + 1):
        while said and (said[-1].position <= index or index == len(history)):
            yield Passage(None, "the user says", said.pop().text)
        if index < len(history):
            yield Passage(index, f"step {index}", step_text(history[index]))


def step_text(step: Step) -> str:
    status = {"ok": "result", "failed": "result (FAILED)"}.get(step.status, "no result was recorded")
    if step.status == "unknown" and step.result is not None:
        status = "result (not finished)" if "in background" in str(step.result)[:80] else "result (FAILED)"
    return f"call {step.tool}\n{_plain(step.args)}\n{status}\n{_plain(parse_result(step.result))}".rstrip()


def _plain(value: Any) -> str:
    """Strings are shown unescaped, so that a model can quote them as they are."""
    if isinstance(value, Mapping):
        return "\n".join(f"{key}: {_scalar(item)}" for key, item in value.items())
    return "" if value is None else _scalar(value)


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def is_quoted(quote: object, text: str) -> bool:
    """Whether `quote` stands in `text`, white space apart."""
    words = " ".join(quote.split()) if isinstance(quote, str) else ""
    return len(words) >= _SHORTEST_QUOTE and words in " ".join(text.split())
