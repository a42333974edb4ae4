"""Keeps what the application knows out of what the agent is told."""

import re
from collections.abc import Iterable
from typing import Any

HIDDEN = "[hidden]"
_WORD = re.compile(r"\w+(?:[.,:@/+'-]\w+)*")
_DIGIT = re.compile(r"\d")


def _words(text: str) -> set[str]:
    found = _WORD.findall(text.casefold())
    return {*found, *(word.replace(",", "") for word in found)}


def for_the_agent(message: str, private: Iterable[Any], public: str) -> str:
    """A rule's message without the context's words, and without figures that may be derived from them."""
    known = _words(public)
    secret = _words(" ".join(map(str, private)))

    def mask(match: re.Match[str]) -> str:
        word = match[0].casefold()
        if word in known or word.replace(",", "").removesuffix(".00").removesuffix(".0") in known:
            return match[0]
        parts = [word, *re.split(r"[.,:@/+'-]", word)]
        return HIDDEN if _DIGIT.search(word) or any(p in secret and p not in known for p in parts) else match[0]

    return _WORD.sub(mask, message)
