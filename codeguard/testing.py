"""Help for testing an application that uses codeguard, with no key and no download."""

import threading
from collections.abc import Iterable

from codeguard._core.errors import ModelError
from codeguard._core.hashing import digest
from codeguard._models import Messages, Model, Reply

__all__ = ["ScriptedModel"]


class ScriptedModel(Model):
    """A model that gives prepared replies in order, and raises those that are exceptions.

    A policy of one sentence needs two, the plan and the code:

        Guard(model=ScriptedModel(["Deny above 500.", "def check(action, context, history): ..."]))

    `prompts` holds the text of everything that it was asked. Once the replies run out, it fails as an
    unreachable model does.
    """

    scripted = True

    def __init__(self, replies: Iterable[str | Exception]) -> None:
        if isinstance(replies, str):
            raise TypeError("replies must be a list of strings, such as [plan, code], not one string")
        self._replies = list(replies)
        # The name keys the cache, so a changed script is a different model.
        super().__init__(f"scripted-{digest(repr(self._replies), 8)}")
        self.prompts: list[str] = []
        self._turn_lock = threading.Lock()

    def _complete(self, messages: Messages, max_tokens: int | None) -> Reply:
        with self._turn_lock:
            turn = len(self.prompts)
            self.prompts.append("\n\n".join(message["content"] for message in messages))
        if turn >= len(self._replies):
            raise ModelError(f"the scripted model has no reply left; it was given {len(self._replies)}")
        reply = self._replies[turn]
        if isinstance(reply, ModelError):
            raise reply
        if isinstance(reply, Exception):
            raise ModelError(f"model {self.name} raised {type(reply).__name__}: {reply}") from reply
        return Reply(reply)
