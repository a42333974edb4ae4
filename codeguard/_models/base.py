"""What every model has in common: one way to ask, and an account of what was spent."""

import math
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codeguard._core.errors import ModelError
from codeguard._core.rules import Usage
from codeguard._core.waiting import wait

Messages = Sequence[Mapping[str, str]]

# The room that a reply gets on its second try, when the provider's own limit cut it short.
_ROOMY_TOKENS = 16_000
_TIMEOUT_SECONDS = 300.0


class UnusableReply(ModelError):
    """The model answered, but with nothing or with only the start of something."""


@dataclass(frozen=True)
class Reply:
    """One answer. `cost` is in US dollars, and None when the price is unknown."""

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    truncated: bool = False
    # Why else the text is not a whole answer, as in "was a refusal".
    fault: str = ""


@dataclass(frozen=True)
class Token:
    """One token of an answer, with the probabilities of the likeliest that could have stood there."""

    text: str
    chances: Mapping[str, float]


class Model:
    """A model that answers chat messages. A subclass supplies `_complete`."""

    # A small model gets shorter prompts, and must supply `line` too.
    small = False
    # How many questions it may be asked at once.
    concurrency = 1
    # Its replies are the application's own words, so its code can stand without a second reading.
    scripted = False

    def __init__(self, name: str) -> None:
        self.name = name
        self._usage = Usage()
        self._usage_lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        """All that this model has been asked for so far."""
        return self._usage

    def ask(self, messages: Messages, *, max_tokens: int | None = None) -> str:
        """The whole text of the model's reply. One that is empty or unfinished is asked for once more."""
        for _ in range(2):
            started = time.monotonic()
            reply = self._complete(messages, max_tokens)
            seconds, sent = time.monotonic() - started, sum(len(m["content"]) for m in messages)
            self._spend(Usage(1, reply.input_tokens, reply.output_tokens, reply.cost, seconds, sent))
            text = _without_thoughts(reply.text, messages)
            if reply.truncated and max_tokens:
                max_tokens = max(4 * max_tokens, 2_000)
            elif reply.truncated:
                max_tokens = _ROOMY_TOKENS if reply.output_tokens < _ROOMY_TOKENS else None
            elif text.strip() and not reply.fault:
                return text
        fault = "was cut off at its length limit" if reply.truncated else reply.fault or "was empty"
        raise UnusableReply(f"the reply of model {self.name} {fault}, twice; try again or use another model")

    def line(self, prefix: str, text: str, max_tokens: int) -> list[Token]:
        """The likeliest way to end the line after `prefix + text`. `prefix` is one of a few fixed texts."""
        raise NotImplementedError

    def _spend(self, usage: Usage) -> None:
        with self._usage_lock:
            self._usage += usage

    def _complete(self, messages: Messages, max_tokens: int | None) -> Reply:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


def _without_thoughts(text: str, messages: Messages) -> str:
    """A reasoning model's drafts precede its answer. Some chat templates supply the opening tag."""
    _, closed, answer = text.partition("</think>")
    opened = text.lstrip().startswith("<think>")
    quoted = any("</think>" in message["content"] for message in messages)
    return answer if opened or (closed and not quoted) else text


def setting(variable: str, default: float) -> float:
    text = os.environ.get(variable, "").strip()
    try:
        value = float(text or default)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise ModelError(f"{variable} must be a number above zero, not {text!r}")
    return value


def timeout() -> float:
    """Seconds to wait for one reply."""
    return setting("CODEGUARD_TIMEOUT", _TIMEOUT_SECONDS)


def summary(text: str) -> str:
    """The start of a provider's own words, without any key that they echo."""
    for name, value in os.environ.items():
        if name.endswith(("_KEY", "_TOKEN")) and len(value) >= 8:
            text = text.replace(value, "***")
    return " ".join(text.split())[:300]


class CallableModel(Model):
    """A function, sync or async, from a list of `{"role", "content"}` messages to the reply's text."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(_name_of(function))
        self._function = function

    def _complete(self, messages: Messages, max_tokens: int | None) -> Reply:
        try:
            text = wait(self._function([dict(message) for message in messages]))
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"model {self.name} raised {type(error).__name__}: {error}") from error
        if text is not None and not isinstance(text, str):
            raise ModelError(f"model {self.name} must return the reply as str, not {type(text).__name__}")
        return Reply(text or "", cost=None)


def _name_of(function: Callable[..., Any]) -> str:
    """The name keys the cache, so two lambdas of one module must not share it."""
    named = function if hasattr(function, "__qualname__") else type(function)
    name = f"{named.__module__}.{named.__qualname__}"
    code = getattr(function, "__code__", None)
    return f"{name}:{code.co_firstlineno}" if code and name.endswith("<lambda>") else name
