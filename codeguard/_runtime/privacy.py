"""Keeps what the application knows out of what the agent is told."""

import re
from collections.abc import Iterable
from typing import Any

HIDDEN = "[hidden]"
_WORD = re.compile(r"\w+(?:[.,:@/+'-]\w+)*")
_JOINER = re.compile(r"[.,:@/+'-]")
_NUMBER = re.compile(r"[0-9][0-9,_]*(\.[0-9]+)?")
_DIGIT = re.compile(r"\d")


def _words(text: str) -> set[str]:
    found = _WORD.findall(text.casefold())
    return {*map(_unformatted, found), *(part for word in found for part in _JOINER.split(word))}


def _unformatted(word: str) -> str:
    """A number without grouping or trailing zeros; any other word as it is."""
    if not _NUMBER.fullmatch(word):
        return word
    return (word.rstrip("0").rstrip(".") if "." in word else word).replace(",", "").replace("_", "")


def for_the_agent(message: str, private: Iterable[Any], public: str) -> str:
    """A rule's message without the context's words, and without figures that may be derived from them."""
    known = _words(public)
    secret = _words(" ".join(map(str, private)))

    def mask(match: re.Match[str]) -> str:
        word = match[0].casefold()
        if _unformatted(word) in known:
            return match[0]
        parts = [word, *_JOINER.split(word)]
        return (
            HIDDEN if _DIGIT.search(word) or any(p in secret and p not in known for p in parts) else match[0]
        )

    return _WORD.sub(mask, message)
