"""One loaded GGUF model.

The binding always opens a listener. It gets a socket file in a private folder (a loopback port on Windows)
and a random key, and serves only to save and restore prompt prefixes, for which there is no direct call.
"""

import atexit
import http.client
import json
import logging
import math
import os
import secrets
import shutil
import socket
import sys
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import xllamacpp

from codeguard._core.errors import ModelError
from codeguard._core.hashing import digest
from codeguard._files.paths import models_dir
from codeguard._models.base import Messages, Reply, Token
from codeguard._models.local.room import need_memory

CONTEXT_TOKENS = 6144
_TOP_TOKENS = 12
# A stop word would do too, but the last token's probabilities would be dropped with it.
_ONE_LINE = r'root ::= [^\n]* "\n" "\n"?'
_KEPT_PREFIXES = 12
_SOCKET_PATH_BYTES = 100

_log = logging.getLogger("codeguard")


class Llama:
    """Answers one question at a time, from any thread."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(
                    f"{path} is not a GGUF model. Give a .gguf file or a repository that has one."
                )
        need_memory(path.stat().st_size, str(path))
        self.path = path
        self._lock = threading.Lock()
        self._prefix: str | None = None
        self._prefixes = models_dir() / "prefixes"
        self._key = secrets.token_hex(16)
        self._process = os.getpid()
        self._folder = tempfile.mkdtemp(prefix="codeguard-")
        self._socket = os.path.join(self._folder, "llama.sock")
        self._server: Any = None
        atexit.register(self._close)
        try:
            self._server = xllamacpp.Server(self._settings())
        except RuntimeError as error:
            raise ModelError(
                f"llama.cpp could not load {path}: {error}. If the file is damaged, delete it and try again."
            ) from error

    def chat(self, messages: Messages, max_tokens: int) -> Reply:
        with self._lock:
            self._prefix = None
            answer = self._call(
                self._server.handle_chat_completions,
                messages=[dict(message) for message in messages],
                max_tokens=max_tokens,
                temperature=0,
                chat_template_kwargs={"enable_thinking": False},
            )
        choice, usage = answer["choices"][0], answer["usage"]
        return Reply(
            choice["message"].get("content") or "",
            usage["prompt_tokens"],
            usage["completion_tokens"],
            truncated=choice["finish_reason"] == "length",
        )

    def line(self, prefix: str, text: str, max_tokens: int) -> tuple[list[Token], int]:
        """The rest of the line, and how many tokens had to be read for it. `prefix` is kept on disk."""
        with self._lock:
            read = 0 if prefix == self._prefix else self._switch_to(prefix)
            answer = self._complete(prefix + text, max_tokens)
        tokens = []
        for position in (answer["choices"][0]["logprobs"] or {}).get("content", []):
            chances = {e["token"]: math.exp(e["logprob"]) for e in reversed(position["top_logprobs"])}
            tokens.append(Token(position["token"], chances))
        return tokens, read + answer["timings"]["prompt_n"]

    def _complete(self, prompt: str, max_tokens: int) -> Any:
        return self._call(
            self._server.handle_completions,
            prompt=prompt,
            n_predict=max_tokens,
            temperature=0,
            n_probs=_TOP_TOKENS,
            grammar=_ONE_LINE,
        )

    def _call(self, handler: Any, **request: Any) -> Any:
        if os.getpid() != self._process:
            raise ModelError("the embedded model does not survive a fork; compile before forking, or spawn")
        try:
            answer = handler(request)
        except (RuntimeError, ValueError, TypeError) as error:
            raise ModelError(f"the embedded model failed: {error}") from error
        if "choices" not in answer:
            fault = answer.get("error", answer)
            raise ModelError(f"the embedded model failed: {fault.get('message', fault)}")
        return answer

    def _switch_to(self, prefix: str) -> int:
        """Restore the model's state after `prefix`, or read it and save that for later processes."""
        self._prefix = None
        stat = self.path.stat()
        identity = f"{xllamacpp.__version__} {self.path} {stat.st_size} {stat.st_mtime_ns} {prefix}"
        saved = self._prefixes / f"{digest(identity, 24)}.state"
        read = 0
        if saved.exists() and self._slot("restore", saved):
            with suppress(OSError):
                saved.touch()
        else:
            _log.warning("codeguard: the embedded model is reading its worked examples; this happens once.")
            read = self._complete(prefix, 1)["timings"]["prompt_n"]
            with suppress(OSError):  # Without a saved state, the next process is only slower.
                self._save(saved)
        self._prefix = prefix
        return read

    def _save(self, saved: Path) -> None:
        draft = saved.with_suffix(f".{os.getpid()}")
        try:
            if self._slot("save", draft):
                draft.replace(saved)
        finally:
            draft.unlink(missing_ok=True)
        for old in sorted(self._prefixes.iterdir(), key=os.path.getmtime)[:-_KEPT_PREFIXES]:
            old.unlink()

    def _slot(self, action: str, file: Path) -> bool:
        try:
            with closing(self._connect()) as connection:
                connection.request(
                    "POST",
                    f"/slots/0?action={action}",
                    json.dumps({"filename": file.name}),
                    {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"},
                )
                return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False

    def _connect(self) -> http.client.HTTPConnection:
        address = self._server.listening_address
        if not address.startswith("unix:"):
            return http.client.HTTPConnection(address.removeprefix("http://"))
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self._socket)
        return connection

    def _settings(self) -> Any:
        settings = xllamacpp.CommonParams()
        settings.model.path = str(self.path)
        settings.n_ctx = CONTEXT_TOKENS
        settings.n_parallel = 1
        settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads()
        settings.cache_ram_mib = 0
        settings.verbosity = 0
        settings.warmup = settings.ui = False
        settings.n_threads_http = 1
        settings.api_keys = [self._key]
        if sys.platform != "win32" and len(os.fsencode(self._socket)) <= _SOCKET_PATH_BYTES:
            settings.hostnames = [self._socket]
        with suppress(OSError):
            self._prefixes.mkdir(parents=True, exist_ok=True)
            settings.slot_save_path = f"{self._prefixes}{os.sep}"
        return settings

    def _close(self) -> None:
        if os.getpid() == self._process:
            shutil.rmtree(self._folder, ignore_errors=True)


def threads() -> int:
    """`CODEGUARD_THREADS`, or the processors that this process may use, up to eight."""
    if chosen := os.environ.get("CODEGUARD_THREADS", "").strip():
        if not chosen.isdecimal() or not 1 <= int(chosen) <= 512:
            raise ModelError(f"CODEGUARD_THREADS must be a whole number from 1 to 512, not {chosen!r}")
        return int(chosen)
    return min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
