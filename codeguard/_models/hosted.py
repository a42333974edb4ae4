"""Any provider's model, through litellm."""

import json
import math
import os
import re
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from codeguard._core.errors import ModelError
from codeguard._models import retries
from codeguard._models.base import Messages, Model, Reply, setting, summary, timeout

_CONCURRENCY = 8
_DISPENSABLE = ("temperature", "max_tokens")
# The providers' reasons for a reply that the model itself ended. Any other reason leaves it in doubt.
_FINISHED = frozenset({"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete"})
_OLLAMA_REPLY_TOKENS = 4096
# No window is smaller, so a lower count of a prompt's tokens is no sign of one.
_SMALLEST_WINDOW = 1000
_MOST_CHARACTERS_A_TOKEN = 6

# Without these, importing litellm downloads a price list and reads `.env` into the environment.
_QUIET_IMPORT = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
_import_lock = threading.Lock()


class HostedModel(Model):
    """Retries are made here, because litellm's own also repeat a bad key."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.concurrency = math.ceil(setting("CODEGUARD_CONCURRENCY", _CONCURRENCY))
        self._timeout = timeout()
        self._rejected: set[str] = set()
        # litellm's `ollama/` route reports every reply as finished.
        self._route = re.sub("^ollama/", "ollama_chat/", name)
        self._on_ollama = self._route.startswith("ollama_chat/")
        self._window = 0

    def _complete(self, messages: Messages, max_tokens: int | None) -> Reply:
        log: dict[str, Any] = {}
        reply = _read(self.request(messages, temperature=0.0, max_tokens=max_tokens, logger_fn=log.update))
        if self._on_ollama:
            # litellm keeps no trace of Ollama's own word on how a reply ended.
            raw = json.loads(log["original_response"])
            if raw.get("done") is False or raw.get("done_reason") not in (None, "stop", "length"):
                reply = replace(reply, fault="was ended early by Ollama")
        sent = sum(len(" ".join(message["content"].split())) for message in messages)
        if _SMALLEST_WINDOW < reply.input_tokens < sent / _MOST_CHARACTERS_A_TOKEN:
            raise ModelError(
                f"model {self.name} read only {reply.input_tokens:,} tokens of a prompt of {sent:,} "
                "characters; widen its server's context window, or use a larger model"
            )
        return reply

    def request(self, messages: Sequence[Mapping[str, Any]], **wanted: Any) -> Any:
        """litellm's own response, after any retries. Options that are None are left out."""
        litellm = _import_litellm()
        if self._on_ollama:
            wanted |= self._ollama_window([messages, wanted], wanted.get("max_tokens"))
        tried = 0
        while True:
            options = {k: v for k, v in wanted.items() if v is not None and k not in self._rejected}
            try:
                return litellm.completion(
                    model=self._route,
                    messages=[dict(message) for message in messages],
                    timeout=self._timeout,
                    num_retries=0,
                    **options,
                )
            except Exception as error:
                if option := _rejected_option(error, options):
                    self._rejected.add(option)
                    continue
                advice, patience = retries.diagnose(error, self._timeout)
                if tried >= patience:
                    said = re.sub(r"^(litellm\.\w+: )+", "", summary(str(error)))
                    raise ModelError(f"model {self.name} {advice} ({said})") from error
                time.sleep(retries.pause(error, tried))
                tried += 1

    def _ollama_window(self, prompt: object, max_tokens: int | None) -> dict[str, Any]:
        """Ollama drops what its window cannot hold. Each new size reloads the model, so it only doubles."""
        needed = len(str(prompt).encode(errors="replace")) / 3 + (max_tokens or _OLLAMA_REPLY_TOKENS)
        self._window = max(self._window, 2 ** math.ceil(math.log2(needed)))
        return {"num_ctx": self._window, "extra_body": {"truncate": False, "shift": False}}


def _import_litellm() -> Any:
    with _import_lock:
        # Read at the first Anthropic call, which would otherwise download a file.
        os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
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


def _read(response: Any) -> Reply:
    choice = response.choices[0] if response.choices else None
    text = (choice.message.content if choice else None) or ""
    try:
        cost = float(_import_litellm().completion_cost(response))
    except Exception:
        cost = None
    usage = getattr(response, "usage", None)
    truncated = choice is not None and choice.finish_reason == "length"
    return Reply(
        text,
        input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        cost=cost,
        truncated=truncated,
        fault="" if truncated or choice is None else why_incomplete(choice),
    )


def why_incomplete(choice: Any) -> str:
    """Why the reply is not whole. litellm reports an unknown reason as "stop", and keeps the real one."""
    extra: dict[str, Any] = {}
    for holder in (choice, choice.message):
        extra |= getattr(holder, "provider_specific_fields", None) or {}
    reason = str(extra.get("native_finish_reason") or choice.finish_reason)
    if refusal := getattr(choice.message, "refusal", None) or extra.get("refusal"):
        return f"was a refusal ({summary(str(refusal))})"
    if choice.finish_reason == "content_filter":
        return f"was refused or filtered by its provider ({reason})"
    return "" if reason.lower() in _FINISHED else f"was ended early by its provider ({reason})"
