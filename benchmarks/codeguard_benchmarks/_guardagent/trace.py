"""Saves every prompt, reply, plan and program of a benchmark run."""

import itertools
import json
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from codeguard.bench import CompiledPolicy, Model, save_compiled

# The case that this thread is checking, or nothing while a policy is compiled.
current_case: ContextVar[str | None] = ContextVar("current_case", default=None)


class Trace:
    """Writes as it goes, so that a run that is stopped keeps what it had. With no folder it does nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._calls = itertools.count(1)

    def save(self, name: str, content: Any) -> None:
        if self._folder:
            path = self._folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, indent=2, default=str) + "\n"
            path.write_text(text, encoding="utf-8", errors="backslashreplace")

    def save_rules(self, compiled: CompiledPolicy) -> None:
        if self._folder:
            save_compiled(self._folder / "policy.compiled.py", compiled)

    def watch(self, model: Model) -> Model:
        """Record what `model` is asked. It is not wrapped, since its class decides how it is prompted."""
        # The embedded model is also asked for the likelihood of its next tokens.
        for method in ("ask", "next_tokens") if self._folder else ():
            if hasattr(model, method):
                setattr(model, method, self._recording(model.name, getattr(model, method)))
        return model

    def _recording(self, model: str, ask: Any) -> Any:
        def recorded(messages: Any, *args: Any, **options: Any) -> Any:
            call: dict[str, Any] = {"model": model, "case": current_case.get(), "messages": list(messages)}
            name = f"calls/{next(self._calls):05}.json"
            try:
                call["reply"] = ask(messages, *args, **options)
                return call["reply"]
            except Exception as error:
                call["error"] = str(error)
                raise
            finally:
                self.save(name, call)

        return recorded
