"""Finds unwritten obligations. A model reads a run window by window, and code checks its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from codeguard._compiler.replies import listed, read_json
from codeguard._core.errors import MalformedError, ModelError
from codeguard._core.history import History, Message, Step, as_history
from codeguard._core.secrets import find_secrets
from codeguard._core.verdict import Obligation, Report, describe
from codeguard._files.trajectories import load_trajectory
from codeguard._models import Model, UnusableReply
from codeguard._obligations import prompts
from codeguard._obligations.windows import Passage, is_quoted, windows
from codeguard._sandbox.language import CATEGORIES

# In characters. A small model has a short context.
WINDOW, SMALL_WINDOW = 40_000, 4_000
_LISTS = ("opened", "changed", "closed")
_LONGEST_FIELD = 500


def find_obligations(task: str, trajectory: Any, model: Model, window: int | None = None) -> Report:
    """If the model fails or the trajectory is malformed, the report has `error` and what was found so far."""
    if not isinstance(task, str):
        raise TypeError(f"the task must be a string, not {type(task).__name__}; the trajectory comes second")
    audit = Audit(model, window)
    try:
        audit.read(task, as_run(trajectory))
    except (ModelError, MalformedError) as error:
        return Report(audit.obligations, describe(error))
    return Report(audit.obligations)


def as_run(trajectory: Any) -> History:
    """Chat messages, a record that holds them, a History, or a list of steps as `guard.check` takes it."""
    entries = trajectory if isinstance(trajectory, list | tuple) else ()
    if any(
        isinstance(e, Step) or (isinstance(e, Mapping) and "tool" in e and "role" not in e) for e in entries
    ):
        return as_history(entries)
    return load_trajectory(trajectory)


def with_task(history: History, task: str | None) -> tuple[str, History]:
    """The task, by default the first user message, and the run with that as its first message."""
    first = next((message.text for message in history.messages if message.role == "user"), "")
    if not task or task == first:
        return first, history
    return task, History(history, [Message("user", task), *history.messages])


class Audit:
    """A model's reading of one run."""

    SHORTEST_WINDOW = 1_000

    @staticmethod
    def question(task: str, history: History) -> list[dict[str, str]]:
        """The messages that a model is sent about a run that fits one window."""
        record = [passage for window in windows(history, task, 10**9) for passage in window]
        return prompts.question(task, {}, record, 1, 1)

    def __init__(self, model: Model, window: int | None = None) -> None:
        self.model = model
        self.size = window or (SMALL_WINDOW if model.small else WINDOW)
        self.duties: dict[int, Obligation] = {}
        self.issued = 0
        # Entries whose evidence was not in the record.
        self.dropped = 0
        self._secrets: set[str] = set()

    @property
    def obligations(self) -> tuple[Obligation, ...]:
        return tuple(sorted(self.duties.values(), key=lambda duty: duty.step or 0))

    def read(self, task: str, history: History) -> None:
        if not len(history):
            return
        parts, half = list(windows(history, task, self.size)), self.size // 4
        self._secrets |= {s.text for s in find_secrets([task, *(p.text for part in parts for p in part)])}
        for number, window in enumerate(parts, 1):
            shown = task if len(task) <= 2 * half else f"{task[:half]}\n[...]\n{task[-half:]}"
            question = prompts.question(shown, self.duties, window, number, len(parts))
            self._apply(self._ask(question), window, history)
            task += "".join(f"\n\nLater, the user said: {p.text}" for p in window if p.step is None)

    def _ask(self, messages: list[dict[str, str]]) -> Mapping[str, Any]:
        for _ in range(2):
            text = self.model.ask(messages)
            reply = read_json(text, _LISTS)
            if reply is not None and _is_well_formed(reply):
                return reply
            again = [{"role": "assistant", "content": text}, {"role": "user", "content": prompts.RETRY}]
            messages = [*messages, *again]
        raise UnusableReply(f"model {self.model.name} did not reply with the JSON asked for, twice")

    def _apply(self, reply: Mapping[str, Any], window: Sequence[Passage], history: History) -> None:
        for name in ("changed", "closed"):
            for entry in listed(reply.get(name)):
                key = _number(entry.get("id"))
                duty = self.duties.get(key)
                later = [p for p in window if duty and _may_settle(p, duty, history)]
                if duty is None or not _source(entry, later):
                    self.dropped += 1
                elif name == "closed":
                    del self.duties[key]
                else:
                    action = self._shown(entry, "action") or duty.action
                    resource = self._shown(entry, "resource") or duty.resource
                    self.duties[key] = replace(duty, action=action, resource=resource)
        for entry in listed(reply.get("opened")):
            source = _source(entry, [passage for passage in window if passage.step is not None])
            if source is None:
                self.dropped += 1
                continue
            duty = self._obligation(entry, source)
            if not any((d.action, d.resource) == (duty.action, duty.resource) for d in self.duties.values()):
                self.issued += 1
                self.duties[self.issued] = duty

    def _obligation(self, entry: Mapping[str, Any], source: Passage) -> Obligation:
        category = _text(entry, "category").lower().replace(" ", "_")
        return Obligation(
            self._shown(entry, "action"),
            self._shown(entry, "consequence"),
            category if category in CATEGORIES else "other",
            self._shown(entry, "resource"),
            source.step,
            self._shown(entry, "quote"),
            judged=True,
        )

    def _shown(self, entry: Mapping[str, Any], key: str) -> str:
        """A field without the run's secrets, which a model may repeat apart from their labels."""
        text = _text(entry, key)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        return text[:_LONGEST_FIELD]


def _is_well_formed(reply: Mapping[str, Any]) -> bool:
    are_objects = all(isinstance(entry, dict) for name in _LISTS for entry in listed(reply.get(name)))
    return are_objects and all(_text(entry, "action") for entry in listed(reply.get("opened")))


def _may_settle(passage: Passage, duty: Obligation, history: History) -> bool:
    if passage.step is None:
        return True
    step = history[passage.step]
    return passage.step >= (duty.step or 0) and (step.status in ("ok", "failed") or step.result is not None)


def _source(entry: Mapping[str, Any], passages: Sequence[Passage]) -> Passage | None:
    """The passage that holds the entry's quote: the step that it names, or else the first that does."""
    holders = [passage for passage in passages if is_quoted(entry.get("quote"), passage.text)]
    return next((p for p in holders if p.step == _number(entry.get("step"))), holders[0] if holders else None)


def _number(value: object) -> int:
    return int(str(value)) if str(value).isdecimal() and len(str(value)) < 10 else -1


def _text(entry: Mapping[str, Any], key: str) -> str:
    value = entry.get(key)
    return str(value).strip() if isinstance(value, str | int) else ""
