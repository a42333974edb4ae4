"""The large parts of log records. Each is searched for secrets once, and named by its redacted content."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from codeguard._core.errors import MalformedError
from codeguard._core.hashing import digest
from codeguard._core.history import History, Message, as_entries, as_history, interleave
from codeguard._core.secrets import Secret
from codeguard._core.values import jsonable
from codeguard._runtime.lookups import leaves
from codeguard._runtime.redaction import Redaction

# The fields in which a secret may stand. Of the others, a replay needs the exact text.
_DATA = frozenset(
    {"args", "kwargs", "result", "refusal", "text", "context", "state", "error"}
    | {"message", "evidence", "resource", "consequence"}
)
dumps = json.JSONEncoder(separators=(",", ":")).encode


class Stored(NamedTuple):
    """A redacted value as JSON. Its digest also covers those before it in a chain."""

    digest: str
    parent: str | None
    text: str


def stored(value: Any, parent: str | None = None) -> Stored:
    text = dumps(value)
    return Stored(digest(f"{parent}{text}", 24), parent, text)


class Part:
    """A step, a message, a reason or the like, as JSON values, before it is redacted."""

    def __init__(self, fields: dict[str, Any], redaction: Redaction) -> None:
        self.fields = fields
        # An obligation's "action" is a sentence, and a verdict's is a call.
        self._data = {
            key: value
            for key, value in fields.items()
            if (key in _DATA and value is not None) or (key == "action" and isinstance(value, str))
        }
        self.secrets: list[Secret] = redaction.find(self._data) if self._data else []

    @cached_property
    def words(self) -> str:
        """All its keys and values, in which to look for a secret that was found elsewhere."""
        return "\n".join(map(str, leaves(self._data)))

    def redacted(self, redaction: Redaction) -> dict[str, Any]:
        """Its fields with the secrets replaced: the same object if it holds none."""
        if not (redaction.marks and (self.secrets or redaction.text(self.words) != self.words)):
            return self.fields
        return self.fields | dict(zip(self._data, redaction.apply(self._data).values(), strict=True))


class Chain:
    """A conversation's steps, or its messages, as they were last logged."""

    def __init__(self) -> None:
        self._given: list[Any] = []
        self._parts: list[Part] = []
        self.stored: list[Stored] = []

    def common(self, given: list[Any]) -> int:
        """How many entries are unchanged. Lists compare by identity first, and changes are near the end."""
        length, stride = min(len(given), len(self._given)), 1
        while given[:length] != self._given[:length]:
            length, stride = max(0, length - stride), 2 * stride
        return length

    def update(self, given: list[Any], redaction: Redaction) -> list[Part]:
        """Take the entries as they are now, and return those that are new."""
        kept = self.common(given)
        new = [Part(_fields(entry), redaction) for entry in given[kept:]]
        self._given, self._parts[kept:], self.stored[kept:] = given, new, []
        return new

    def is_continued_by(self, given: list[Any]) -> bool:
        return self.common(given) == len(self._given)

    def redact(self, redaction: Redaction, learnt: Sequence[str]) -> None:
        """Redact the new entries, and earlier ones again if they hold what has now proved to be a secret."""
        if len(learnt) > 8:
            self.stored.clear()
        for text in learnt if self.stored else ():
            first = next((i for i, part in enumerate(self._parts) if text in part.words), len(self._parts))
            del self.stored[first:]
        for part in self._parts[len(self.stored) :]:
            parent = self.stored[-1].digest if self.stored else None
            self.stored.append(stored(part.redacted(redaction), parent))


def _fields(entry: Any) -> dict[str, Any]:
    if isinstance(entry, str):
        return dict(json.loads(entry))
    if isinstance(entry, Message):
        return as_entries(History((), [entry]))[0] | {"position": entry.position}
    return dict(jsonable(as_entries(History([entry]))[0]))


def entries_of(history: Any, *, of_run: bool) -> tuple[list[Any], list[Any]] | None:
    """Steps and messages, in a form that shows a change. Only a caller's can change in place."""
    # A malformed history is the verdict's `error`, and is no reason to lose the record.
    with suppress(MalformedError):
        if history is not None:
            read = as_history(history)
            steps = list(read) if of_run else [dumps(_fields(step)) for step in read]
            return steps, list(read.messages)
    return None


class Conversation:
    """What the log remembers of one run, so that a record costs only what is new."""

    def __init__(self, names: Sequence[str]) -> None:
        self.redaction = Redaction(names)
        self.chains = Chain(), Chain()

    def history(self) -> list[dict[str, Any]]:
        """The whole redacted history, as a new list."""
        steps, messages = (f"[{','.join(each.text for each in chain.stored)}]" for chain in self.chains)
        return interleave(json.loads(steps), json.loads(messages))
