"""Any provider's model, through litellm."""

import math
import os
import random
import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from codeguard._core.errors import ModelError
from codeguard._models.base import Messages, Model, Reply

_TIMEOUT_SECONDS = 300.0
_CONCURRENCY = 8
_RATE_LIMIT_RETRIES = 5
_SERVER_FAULT_RETRIES = 2
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0
_DISPENSABLE = ("temperature", "max_tokens", "stop")

# Without these, importing litellm downloads a price list and reads `.env` into the environment.
_QUIET_IMPORT = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
_import_lock = threading.Lock()


class HostedModel(Model):
    """Retries are made here, because litellm's own also repeat a bad key."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.concurrency = math.ceil(_setting("CODEGUARD_CONCURRENCY", _CONCURRENCY))
        self._timeout = _setting("CODEGUARD_TIMEOUT", _TIMEOUT_SECONDS)
        self._rejected: set[str] = set()

    def _complete(
        self, messages: Messages, max_tokens: int | None, stop: Sequence[str], temperature: float
    ) -> Reply:
        response = self.request(
            messages, temperature=temperature, max_tokens=max_tokens, stop=list(stop) or None
        )
        return _read(_import_litellm(), response, stop)

    def request(self, messages: Sequence[Mapping[str, Any]], **wanted: Any) -> Any:
        """litellm's own response, after any retries. Options that are None are left out."""
        litellm = _import_litellm()
        retries = 0
        while True:
            options = {k: v for k, v in wanted.items() if v is not None and k not in self._rejected}
            try:
                return litellm.completion(
                    model=self.name,
                    messages=[dict(message) for message in messages],
                    timeout=self._timeout,
                    num_retries=0,
                    **options,
                )
            except Exception as error:
                if option := _rejected_option(error, options):
                    self._rejected.add(option)
                    continue
                advice, patience = self._diagnose(litellm, error)
                if retries >= patience:
                    raise ModelError(f"model {self.name} {advice} ({_summary(error)})") from error
                time.sleep(_pause(error, retries))
                retries += 1

    def _diagnose(self, litellm: Any, error: Exception) -> tuple[str, int]:
        """What to tell the user, and how many retries the fault deserves."""
        text = str(error).lower()
        status = getattr(error, "status_code", None)
        if isinstance(error, litellm.Timeout):
            return f"did not answer within {self._timeout:g} s; raise CODEGUARD_TIMEOUT if it needs longer", 0
        if status in (401, 403) or re.search(r"api[_ ]key|credentials", text):
            return "has no valid key; set its provider's variable, such as OPENAI_API_KEY", 0
        if "connection error" in text or any("Connect" in type(e).__name__ for e in _causes(error)):
            return "could not be reached; check the network and the address of its API", 0
        if status == 429 and re.search(r"insufficient_quota|billing", text):
            return "has used up its quota; check the account with its provider", 0
        if status == 429:
            return "is rate limited; try later or lower CODEGUARD_CONCURRENCY", _RATE_LIMIT_RETRIES
        if isinstance(error, litellm.ContextWindowExceededError):
            return "cannot read a prompt this long; split the policy or use a larger model", 0
        if status == 404 or "provider not provided" in text:
            return 'is not known; give a litellm name such as "openai/gpt-5", or "local"', 0
        if isinstance(status, int) and status >= 500:
            return "failed at its provider; try again later", _SERVER_FAULT_RETRIES
        return "refused the request", 0


def _setting(variable: str, default: float) -> float:
    text = os.environ.get(variable, "").strip()
    try:
        value = float(text or default)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise ModelError(f"{variable} must be a number above zero, not {text!r}")
    return value


def _import_litellm() -> Any:
    with _import_lock:
        if "litellm" not in sys.modules:
            added = {name: value for name, value in _QUIET_IMPORT.items() if name not in os.environ}
            os.environ.update(added)
            try:
                import litellm
            except ImportError as error:
                raise ModelError(f"litellm cannot be imported ({error}); pip install litellm") from error
            finally:
                for name in added:
                    del os.environ[name]
            # It would print a banner on stdout at every fault.
            litellm.suppress_debug_info = True
        import litellm

        return litellm


def _rejected_option(error: Exception, options: dict[str, Any]) -> str | None:
    if getattr(error, "status_code", None) not in (400, 422):
        return None
    named = (name for name in _DISPENSABLE if name in options and re.search(rf"\b{name}\b", str(error)))
    return next(named, None)


def _causes(error: BaseException) -> Iterator[BaseException]:
    """What led to `error`. litellm's own class is left out: it calls any unknown fault a connection error."""
    cause = error.__cause__ or error.__context__
    for _ in range(10):
        if cause is None:
            return
        yield cause
        cause = cause.__cause__ or cause.__context__


def _pause(error: Exception, retries: int) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        seconds = float(headers.get("retry-after", ""))
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        seconds = _FIRST_PAUSE_SECONDS * 2**retries * random.uniform(1, 1.5)
    return min(seconds, _LONGEST_PAUSE_SECONDS)


def _summary(error: Exception) -> str:
    """The provider's own words, without any key that they echo."""
    text = " ".join(str(error).split())
    for name, value in os.environ.items():
        if name.endswith(("_KEY", "_TOKEN")) and len(value) >= 8:
            text = text.replace(value, "***")
    return re.sub(r"^(litellm\.\w+: )+", "", text)[:300]


def _read(litellm: Any, response: Any, stop: Sequence[str]) -> Reply:
    choice = response.choices[0] if response.choices else None
    text = (choice.message.content if choice else None) or ""
    # Some servers put a reasoning model's thoughts, drafts of code included, before its answer.
    text = re.sub(r"\A\s*<think>.*?</think>", "", text, flags=re.DOTALL)
    for mark in stop:
        text = text.partition(mark)[0]
    try:
        cost = float(litellm.completion_cost(response))
    except Exception:
        cost = None
    usage = getattr(response, "usage", None)
    return Reply(
        text,
        input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        cost=cost,
        truncated=choice is not None and choice.finish_reason == "length",
    )
