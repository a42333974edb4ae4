"""The state of a run, or of the steps that runs share, as the sum of its events.

An event is a mapping, told apart by "event":

    step      a call was allowed, or was recorded without a check
    result    a step's outcome
    message   a turn of the conversation
    approval  someone approved one action
    confirmed the user agreed to one action
    spent     a pending call used up an approval
    held      a call took or gave up the records that it looked up
    guided    the agent was sent back to work
    ended     the run ended, with duties open or not
    note      a fact that a host keeps between a pause and a resume
"""

import json
import threading
import time
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from codeguard._core.action import Action
from codeguard._core.errors import StoreError
from codeguard._core.hashing import digest
from codeguard._core.history import History, Message, Step
from codeguard._core.values import jsonable

Event = dict[str, Any]
# A role and its text.
Turn = tuple[str, str]
# The outcome of a call that never ran.
CANCELLED: Event = {"event": "result", "status": "failed", "result": None}


class Approval(NamedTuple):
    by: str
    call_id: str | None
    expires: float


class Hold(NamedTuple):
    token: str
    until: float


class Stream:
    """Hold `lock` to read or change it."""

    def __init__(self, name: str, rolling: bool) -> None:
        # A stream expires whole, unless it is rolling: then each event does, on its own.
        self.name, self.rolling = name, rolling
        # The tools whose rules have asked about other runs, and the tool that is being judged.
        self.sharing: set[str | None] = set()
        self.tool: str | None = None
        self.start()

    def start(self, lost: str | None = None) -> None:
        """Begin with nothing, as also after a fork: a thread that did not survive it may hold the lock."""
        self.lock = threading.Lock()
        # The thread that holds the lock, which would wait for ever if it asked again.
        self.holder: int | None = None
        # The store's latest failure, which the threads that waited meanwhile share.
        self.failure: StoreError | None = None
        self.shared: Stream | None = None
        # In memory, the events of a rolling stream, with their expiry.
        self.events: deque[tuple[float, Event]] | None = deque() if self.rolling else None
        self.reset(lost)

    def reset(self, lost: str | None = None) -> None:
        # Why earlier steps are missing, if they are. What is left would lift a limit.
        self.lost = lost
        # How far the store has been read, and when the stream expires or is next read afresh.
        self.epoch, self.number, self.expires = "", 0, 0.0
        # Until then the store has nothing to tell it.
        self.fresh_until = 0.0
        self.length = 0
        self.history = History(shared=partial(Stream._shared_history, weakref.proxy(self)))
        # By uid: the index and the event of each step whose outcome is still to come.
        self.pending: dict[Any, tuple[int, Event]] = {}
        self.unknown: dict[Any, tuple[int, Event]] = {}
        self.approvals: dict[str, list[Approval]] = {}
        # By digest: when the user's confirmation of a call expires.
        self.confirmations: dict[str, float] = {}
        self.holds: dict[str, Hold] = {}
        self.guided, self.failed = 0, False
        self.guidance: set[str] = set()
        self.notes: set[str] = set()

    def _shared_history(self) -> History:
        """The shared stream is a point of contention, so it is opened only for tools whose rules ask."""
        self.sharing.add(self.tool)
        if self.shared is None:
            raise StoreError("the steps of other runs are not loaded yet")
        return self.shared.history

    def awaiting(self, action: Action, digest: str | None, ran: bool) -> Event | None:
        """The step that an outcome belongs to: with the same id if possible, never with another.

        A call whose outcome is unknown has run, so it can only be one that `ran`.
        """
        found = None
        for steps in (self.pending, self.unknown) if ran else (self.pending,):
            for _, event in steps.values():
                step = event["step"]
                if (step.id == action.id or step.id is None or action.id is None) and (
                    (step.tool == action.tool and step.args == action.args) or digest in event["digests"]
                ):
                    if step.id == action.id:
                        return event
                    found = found or event
        return found

    def usable_approvals(self, digest: str, call_id: str | None) -> list[Approval]:
        """One live approval from each approver: the one that this call was given, before others."""
        ranked = sorted(self.approvals.get(digest, ()), key=lambda approval: approval.call_id == call_id)
        return list({approval.by: approval for approval in ranked if approval.expires > time.time()}.values())

    def new_turns(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        """Frameworks show the whole conversation each time. This is the part that is not recorded yet."""
        known = [(message.role, message.text) for message in self.history.messages]
        shown = [turn for turn in turns if turn[1].strip() and turn[1].strip() not in self.guidance]
        return shown[_known_up_to(known, shown) :]

    def apply(self, event: Event) -> None:
        match event["event"]:
            case "step":
                step = event["step"]
                if step.status == "pending":
                    self.pending[event["uid"]] = self.length, event
                elif step.status == "unknown" and not event.get("final"):
                    self.unknown[event["uid"]] = self.length, event
                self.history.append(step)
                self.length += 1
                if self.confirmations:
                    for key in (digest_of(step), *event["digests"]):
                        self.confirmations.pop(key, None)
                if event["approvals"]:
                    self._spend(event["digests"], event["approvals"])
            case "result":
                uid = event["uid"]
                # The step may have expired from a rolling stream.
                if waiting := self.pending.pop(uid, None) or self.unknown.pop(uid, None):
                    self.history.settle(waiting[0], event["status"], event["result"])
                    if event["status"] == "unknown" and not event.get("final"):
                        self.unknown[uid] = waiting
            case "message":
                self.history.messages.append(
                    Message(event["role"], event["text"], event["time"], self.length)
                )
            case "approval":
                self._approve(event["digest"], Approval(event["by"], event["id"], event["expires"]))
            case "confirmed":
                if not self._is_running(event["digest"], event["id"]):
                    self.confirmations[event["digest"]] = event["expires"]
            case "spent":
                self._spend(self.pending[event["uid"]][1]["digests"], event["approvals"])
            case "held":
                for key in event["keys"]:
                    # A hold that has run out may have passed to another call before its release came.
                    if not event.get("ends") or self.holds.get(key, [None])[0] == event["token"]:
                        self.holds[key] = Hold(event["token"], event["until"])
            case "guided":
                self.guided += 1
                self.guidance.add(event["text"].strip())
            case "ended":
                self.failed = event["failed"]
                self.guided = self.guided if self.failed else 0
            case "note":
                self.notes.add(event["text"])
            case other:
                raise ValueError(f"unknown event {other!r}")

    def _approve(self, digest: str, new: Approval) -> None:
        """Approving a call again renews its approval, and a running one needs none: no spare is left."""
        if not self._is_running(digest, new.call_id):
            others = [each for each in self.approvals.get(digest, ()) if each[:2] != new[:2]]
            self.approvals[digest] = [*others, new]

    def _is_running(self, digest: str, call_id: str | None) -> bool:
        running = (event["step"] for _, event in self.pending.values() if call_id)
        return any(step.id == call_id and digest_of(step) == digest for step in running)

    def _spend(self, digests: list[str], approvals: list[Any]) -> None:
        spent = {Approval(*each) for each in approvals}
        for key in digests:
            if left := [each for each in self.approvals.pop(key, ()) if each not in spent]:
                self.approvals[key] = left


def _known_up_to(known: Sequence[Turn], shown: Sequence[Turn]) -> int:
    """Where the recorded turns end among those shown, whose start may have been trimmed or summarised.

    Of equal matches the latest wins: an old "yes" that was recorded again could confirm a new action.
    """
    best = end_of_best = 0
    for end in range(len(shown), 0, -1):
        most = min(end, len(known))
        if most <= best:
            break
        length = next((n for n in range(most) if shown[end - 1 - n] != known[-1 - n]), most)
        if length > best:
            best, end_of_best = length, end
    if best == 0:
        # The latest turns were rewritten or taken back, so go by the last one that is still there.
        replies = {turn for turn in known if turn[0] == "assistant"}
        return next((end for end in range(len(shown), 0, -1) if shown[end - 1] in replies), 0)
    return end_of_best


def digest_of(call: Action | Step) -> str:
    """What an approval is bound to: the tool and its arguments, in which 900.0 is 900. Stores hold these."""
    text = json.dumps([call.tool, jsonable(call.args)])
    return digest(
        json.loads(text, parse_float=lambda n: int(float(n)) if float(n).is_integer() else float(n))
    )


def dumps(event: Mapping[str, Any]) -> str:
    return json.dumps(event, separators=(",", ":"), default=jsonable)


def loads(text: str) -> Event:
    event: Event = json.loads(text)
    if event["event"] == "step":
        event["step"] = Step(**event["step"])
    elif event["event"] == "result":
        event["status"] = Step(None, {}, event["result"], status=event["status"]).status
    return event
