"""Keeps what the application knows out of what the agent is told."""

import re
from collections.abc import Iterable
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.history import History
from codeguard._core.request import Request
from codeguard._core.rules import Rule
from codeguard._core.values import jsonable, normal
from codeguard._core.verdict import CRASHED
from codeguard._runtime.calls import Calls
from codeguard._runtime.lookups import leaves
from codeguard._sandbox.answers import Finding

_HIDDEN = "[hidden]"
# A slash joins only figures, as in a date, so each part of a path is a word of its own.
_WORD = re.compile(r"\w+(?:(?:[.,:@+'-]|(?<=\d)/(?=\d))\w+)*")
_JOINER = re.compile(r"[.,:@/+'-]")
_NUMBER = re.compile(r"[0-9][0-9,_]*(\.[0-9]+)?")
_DIGIT = re.compile(r"\d")


def public_message(finding: Finding, rule: Rule, calls: Calls, request: Request) -> str | None:
    """The message without what the agent must not learn. None if the rule has read nothing private."""
    private = finding.private()
    if results := calls.results_for(rule.code):
        private = [*(private or ()), *results]
    action = request.action and [request.action.tool, request.action.args]
    known = [rule.text, rule.code, action, calls.wording, calls.results_for(rule.code, private=False)]
    # A lookup that failed, which the agent may be able to mend.
    if failed := next((text for text in calls.failures() if text in finding.message), None):
        shown = for_the_agent(failed, private or (), known, request.history)
        if finding.crashed:
            return f"{CRASHED}: {shown} failed. If a value in it is wrong, correct it; if not, try later"
        return f"{shown} found no record. If a value in it is wrong, correct the call"
    if finding.crashed:
        return CRASHED
    return None if private is None else for_the_agent(finding.message, private, known, request.history)


def for_the_agent(message: str, private: Iterable[Any], public: Any, history: History | None) -> str:
    """A message without the `private` words, and without figures that may be derived from them.

    What the agent has already stays: all in `public`, and what it has sent or been shown in the history.
    """
    known, secret = _words(leaves(public)), _words(private)

    def mask(match: re.Match[str]) -> str:
        word = match[0].casefold()
        if _unformatted(word) in known:
            return match[0]
        is_secret = any(part in secret and part not in known for part in [word, *_JOINER.split(word)])
        return _HIDDEN if is_secret or _DIGIT.search(word) else match[0]

    masked = _WORD.sub(mask, message)
    if masked == message or history is None:
        return masked
    known |= _words(leaves([jsonable([step.tool, step.args, step.result]) for step in history]))
    known |= _words(turn.text for turn in history.messages)
    return _WORD.sub(mask, message)


def _words(values: Iterable[Any]) -> set[str]:
    found = set(_WORD.findall(" ".join(map(_normal, values)).casefold()))
    return {*map(_unformatted, found), *(part for word in found for part in _JOINER.split(word))}


def _normal(value: Any) -> str:
    """As a rule would read it. A text that no rule can read is in no message."""
    try:
        return normal(str(value))
    except MalformedError:
        return ""


def _unformatted(word: str) -> str:
    """A number without grouping or trailing zeros; any other word as it is."""
    if not _NUMBER.fullmatch(word):
        return word
    return (word.rstrip("0").rstrip(".") if "." in word else word).replace(",", "").replace("_", "")
