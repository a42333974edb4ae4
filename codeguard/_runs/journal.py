"""The state of a run, as the sum of its events.

Events are JSON objects, told apart by "event":

    step      a call was allowed, or was recorded without a check
    result    a step's outcome
    message   a turn of the conversation
    approval  someone approved one action
    spent     a pending call, checked again, used up an approval
    guided    the agent was sent back to work
    ended     the run ended, with duties open or not
"""

import json
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from codeguard._core.errors import StoreError
from codeguard._core.history import History, Message, Step
from codeguard._runs.store import Store, Version

# A stream that never expires whole is read afresh this often, so that its expired steps leave memory.
_REREAD_SECONDS = 6 * 3600
_JOURNALS_KEPT_WARM = 64


@dataclass(frozen=True)
class Approval:
    by: str
    call_id: str | None
    expires: float


@dataclass
class Reservation:
    """A step whose outcome is still to come."""

    uid: str
    index: int
    # Digests of the action as it was given and as it was judged.
    digests: list[str]
    # The stream of shared limits that holds a copy of the step.
    shared: str | None
    # The approvals that it used up.
    approvals: list[Approval] = field(default_factory=list)


class Journal:
    """One stream of a store, read incrementally. Hold `lock` to use it."""

    def __init__(self, stream: str, rolling: bool) -> None:
        self.stream, self.rolling = stream, rolling
        self.lock = threading.Lock()
        # The thread that holds the lock, which would wait for ever if it asked again.
        self.holder: int | None = None
        # The tools whose rules have asked about other runs.
        self.reads_shared: set[str | None] = set()
        self._reset()

    def _reset(self) -> None:
        self.version = Version()
        self.history = History()
        self.reservations: dict[str, Reservation] = {}
        self.approvals: dict[str, list[Approval]] = {}
        self.guided = 0
        self.guidance: set[str] = set()
        self.failed = False
        self._by_digest: dict[str, dict[str | None, list[Reservation]]] = {}
        self._started = time.monotonic()

    def catch_up(self, store: Store) -> None:
        if self.rolling and time.monotonic() - self._started > _REREAD_SECONDS:
            self._reset()
        version, events = store.read(self.stream, self.version)
        if version.epoch != self.version.epoch:
            self._reset()
        try:
            if not self.rolling and self.version.number + len(events) != version.number:
                raise ValueError("events are missing")
            for text in events:
                self._apply(json.loads(text))
        except BaseException as error:
            self._reset()
            if isinstance(error, LookupError | TypeError | ValueError):
                raise StoreError(f"the stored data of {self.stream} is damaged: {error!r}") from error
            raise
        self.version = version

    def same_call(self, digest: str, call_id: str | None) -> Reservation | None:
        """The pending call that this one repeats. Without an id, two calls cannot be shown to be one."""
        return None if call_id is None else self._pending(self._by_digest.get(digest, {}).get(call_id, []))

    def awaiting(self, digest: str, call_id: str | None) -> Reservation | None:
        """The reservation that an outcome belongs to: with the same id if possible, never with another."""
        by_id = self._by_digest.get(digest, {})
        fitting = by_id.get(call_id) or (by_id.get(None, []) if call_id else next(iter(by_id.values()), []))
        return self._pending(fitting) or next(iter(fitting), None)

    def _pending(self, reservations: list[Reservation]) -> Reservation | None:
        return next((each for each in reservations if self.history[each.index].status == "pending"), None)

    def _apply(self, event: dict[str, Any]) -> None:
        match event["event"]:
            case "step":
                self._step(event)
            case "result":
                self._result(event)
            case "message":
                self.history.messages.append(
                    Message(event["role"], event["text"], event["time"], len(self.history))
                )
            case "approval":
                self._approve(event["digest"], Approval(event["by"], event["id"], event["expires"]))
            case "spent":
                self._spend(self.reservations[event["uid"]], event["approvals"])
            case "guided":
                self.guided += 1
                self.guidance.add(event["text"].strip())
            case "ended":
                self.failed = event["failed"]
                self.guided = self.guided if self.failed else 0
            case other:
                raise ValueError(f"unknown event {other!r}")

    def _step(self, event: dict[str, Any]) -> None:
        step = Step(**event["step"])
        if step.status in ("pending", "unknown") and not event.get("final"):
            reservation = Reservation(event["uid"], len(self.history), event["digests"], event["shared"])
            self.reservations[reservation.uid] = reservation
            for digest in reservation.digests:
                self._by_digest.setdefault(digest, {}).setdefault(step.id, []).append(reservation)
            self._spend(reservation, event["approvals"])
        self.history._append(step)

    def _approve(self, digest: str, new: Approval) -> None:
        """Approving a call again, even one that is running, renews its approval: no spare is left."""
        if running := self.same_call(digest, new.call_id):
            running.approvals.append(new)
            return
        others = [a for a in self.approvals.get(digest, []) if (a.by, a.call_id) != (new.by, new.call_id)]
        self.approvals[digest] = [*others, new]

    def _spend(self, reservation: Reservation, approvals: list[list[Any]]) -> None:
        reservation.approvals += (Approval(*each) for each in approvals)
        for digest in filter(self.approvals.__contains__, reservation.digests):
            self.approvals[digest] = [
                each for each in self.approvals[digest] if each not in reservation.approvals
            ]

    def _result(self, event: dict[str, Any]) -> None:
        reservation = self.reservations.get(event["uid"])
        if reservation is None:
            return  # The step has expired from a rolling stream.
        step = replace(self.history[reservation.index], result=event["result"], status=event["status"])
        self.history._replace(reservation.index, step)
        if step.status != "unknown" or event.get("final"):
            del self.reservations[reservation.uid]
            for digest in reservation.digests:
                by_id = self._by_digest[digest]
                by_id[step.id].remove(reservation)
                if not by_id[step.id]:
                    del by_id[step.id]
                if not by_id:
                    del self._by_digest[digest]


class _Journals:
    """Runs with one id share a journal, and the latest stay in memory, so resuming reads only what is new."""

    def __init__(self) -> None:
        self.in_use: WeakValueDictionary[str, Journal] = WeakValueDictionary()
        self.warm: OrderedDict[str, Journal] = OrderedDict()


_journals: WeakKeyDictionary[Store, _Journals] = WeakKeyDictionary()
_lock = threading.Lock()


def journal_of(store: Store, stream: str, *, rolling: bool = False) -> Journal:
    with _lock:
        journals = _journals.setdefault(store, _Journals())
        journal = journals.in_use.get(stream) or journals.in_use.setdefault(stream, Journal(stream, rolling))
        journals.warm[stream] = journal
        journals.warm.move_to_end(stream)
        if len(journals.warm) > _JOURNALS_KEPT_WARM:
            journals.warm.popitem(last=False)
        return journal
