"""The facts of one check, from a mapping or from the application's function, and the time that they give."""

import inspect
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import MalformedError
from codeguard._core.history import iso_time
from codeguard._core.values import jsonable, simplify
from codeguard._core.waiting import wait

Facts = Mapping[str, Any]
Context = Facts | Callable[..., Facts | Awaitable[Facts]] | None

_SECONDS = 60


def facts_of(context: Context, action: Action | None = None, extra: Facts | None = None) -> Facts:
    """A function gets a copy of the action if it takes one. At a finish that is None."""
    if extra is None and (context is None or type(context) is dict):
        return context or {}
    given: Any = context
    if callable(context):
        copy = [action and Action(action.tool, jsonable(action.args), action.id)]
        given = wait(context(*copy) if _takes_action(context) else context(), _SECONDS)
    parts = [simplify(part) for part in (given, extra) if part is not None]
    if not all(isinstance(part, dict) for part in parts):
        raise MalformedError("the context must be a mapping, or a function that returns one")
    return parts[0] if len(parts) == 1 else {name: fact for part in parts for name, fact in part.items()}


def _takes_action(function: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # Some built-in functions have no signature.
        for first in inspect.signature(function).parameters.values():
            is_required = first.default is first.empty
            return first.kind <= first.POSITIONAL_OR_KEYWORD and (is_required or first.name == "action")
    return False


def time_of(facts: Facts) -> str:
    """A step is timed by the clock that rules compare it with: the context's `now`, where there is one."""
    if "now" in facts:
        with suppress(MalformedError):
            if now := iso_time(facts["now"]):
                return now
    nanoseconds = str(time.time_ns())
    return f"{_second(nanoseconds[:-9])}.{nanoseconds[-9:-3]}+00:00"


@lru_cache(maxsize=1)
def _second(seconds: str) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).isoformat()[:19]
