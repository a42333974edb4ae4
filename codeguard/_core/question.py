"""The question that asks a user to confirm one call, and the answer to it in a chat."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from codeguard._core.action import Action
from codeguard._core.escaping import one_line
from codeguard._core.history import History
from codeguard._core.rules import Tool
from codeguard._core.values import jsonable

CLOSING = 'To go ahead, reply "yes".'
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.\w\.)\s+(?=[A-Z])|\n\s*\n")


def question_for(action: Action, tool: Tool | None) -> str:
    """A call in words. Two calls get the same words only if they are the same call.

    Each value is quoted on a line of its own, so none can pose as another argument or as the question's end.
    """
    name = action.tool or "action"
    name = name if re.fullmatch(r"[\w.-]+", name, re.ASCII) else _quoted(name)
    purpose = " ".join(_SENTENCE_END.split(tool.description.strip())[0].split()) if tool else ""
    order = list(tool.parameters.get("properties", ())) if tool else []
    opening = " ".join(filter(None, ["Please confirm:", one_line(purpose), f"({name})"]))
    return "\n".join([opening, *_lines(jsonable(action.args), "", order), CLOSING])


def _lines(value: Any, indent: str, order: list[str]) -> Iterator[str]:
    if isinstance(value, Mapping):
        keys = [*(key for key in order if key in value), *sorted(value.keys() - set(order))]
        parts = [
            (f"- {key.replace('_', ' ') if _PLAIN_NAME.fullmatch(key) else _quoted(key)}:", value[key])
            for key in keys
        ]
    else:
        parts = [(f"{number}.", item) for number, item in enumerate(value, 1)]
    for label, part in parts:
        if part and isinstance(part, dict | list):
            yield indent + label
            yield from _lines(part, indent + "   ", [])
        else:
            yield f"{indent}{label} {_scalar(part)}"


def _scalar(value: Any) -> str:
    if isinstance(value, str):
        return _quoted(value)
    if value is None or isinstance(value, dict | list):
        return "(not given)" if value is None else "(none)" if value == [] else "(empty)"
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def _quoted(text: str) -> str:
    """With a visible escape for all that cannot be seen, but the joiners that some scripts are spelt with."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in quoted)


def answered_at(history: History, question: str) -> int | None:
    """The number of steps before the user's yes to this question, or None if no such yes stands.

    Whatever else the user says afterwards may take it back, so only a yes to another question keeps it.
    """
    turns = [m for m in history.messages if m.by_user or (m.role == "assistant" and m.text.strip())]
    for index in range(len(turns) - 1, 0, -1):
        answer, before = turns[index], turns[index - 1]
        if answer.role != "user":
            continue
        asked = "\n".join(line.rstrip() for line in before.text.split("\n") if line.strip())
        if not (before.role == "assistant" and asked.endswith(CLOSING) and _is_yes(answer.text)):
            break
        if asked.endswith(question):
            return answer.position
    return None


def _is_yes(text: str) -> bool:
    text = text.strip()
    return text[:3].lower() == "yes" and all(
        # "Yes?" asks back.
        unicodedata.category(c)[0] in "PZ" and not re.search("QUESTION|INTERROBANG", unicodedata.name(c, ""))
        for c in text[3:]
    )
