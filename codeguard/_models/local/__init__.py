"""The embedded model: a GGUF file run by llama.cpp inside this process."""

import importlib.util
import logging
import threading
import time
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from codeguard._core.errors import ModelError
from codeguard._core.rules import Usage
from codeguard._models.base import Messages, Model, Reply, Token

if TYPE_CHECKING:
    from codeguard._models.local.llama import Llama

_PACKAGES = ("xllamacpp", "gguf", "huggingface_hub", "numpy")
_REPLY_TOKENS = 512

_log = logging.getLogger("codeguard")
_loading = threading.Lock()
# Each takes gigabytes, so every guard of a process shares them.
_loaded: dict[object, "Llama"] = {}


class LocalModel(Model):
    """`local` or `local:NAME_OR_PATH`. Nothing is fetched or loaded before the first question."""

    small = True

    def __init__(self, spec: str = "local") -> None:
        super().__init__(spec)
        self._llama: Llama | None = None
        # Settling a flag compiles the rule again, with mostly the same questions.
        self._remembered = lru_cache(maxsize=2048)(self._line)

    def line(self, prefix: str, text: str, max_tokens: int) -> list[Token]:
        return self._remembered(prefix, text, max_tokens)

    def _line(self, prefix: str, text: str, max_tokens: int) -> list[Token]:
        llama = self._load()
        _say_that_code_is_a_draft()
        started = time.monotonic()
        tokens, read = llama.line(prefix, text, max_tokens)
        self._spend(Usage(1, read, len(tokens), 0.0, time.monotonic() - started))
        return tokens

    def _complete(self, messages: Messages, max_tokens: int | None) -> Reply:
        return self._load().chat(messages, max_tokens or _REPLY_TOKENS)

    def _load(self) -> "Llama":
        if self._llama is None:
            if missing := [name for name in _PACKAGES if importlib.util.find_spec(name) is None]:
                raise ModelError(
                    f"there is no model to ask: the embedded one needs {', '.join(missing)}. Install "
                    'codeguard with its `local` extra (pip install ".[local]" in a clone), or name a '
                    'hosted model, as in Guard("openai/gpt-5") or CODEGUARD_MODEL=openai/gpt-5.'
                )
            from codeguard._models.local.llama import Llama
            from codeguard._models.local.weights import locate

            with _loading:
                path = locate(self.name.partition(":")[2].strip()).resolve()
                if path not in _loaded:
                    _loaded[path] = Llama(path)
                self._llama = _loaded[path]
        return self._llama


@cache
def _say_that_code_is_a_draft() -> None:
    _log.warning(
        "codeguard: a small model's code is a draft. Read it with `codeguard review` before relying on it."
    )
