"""Reads and writes one run's events, so that a check and its reservation are one atomic act."""

import hashlib
import json
import os
import random
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from codeguard._core import limits
from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError, StoreError
from codeguard._core.history import History, instant, iso_time
from codeguard._core.values import jsonable
from codeguard._core.verdict import Verdict
from codeguard._runs.journal import Approval, Journal, Reservation, journal_of
from codeguard._runs.sharing import Needs
from codeguard._runs.store import Store, Version, Write

T = TypeVar("T")
_ATTEMPTS = 400


class Books:
    """A run's own stream, and the stream that it shares with other runs for limits across them."""

    def __init__(self, store: Store, run_id: str, key: str, retention: timedelta) -> None:
        self.store = store
        self.retention = retention
        self.journal = journal_of(store, f"run {json.dumps(run_id)}")
        self.shared_stream = f"shared {json.dumps(key)}"

    @contextmanager
    def current(self) -> Iterator[Journal]:
        """The run as the store has it now. Nothing else in this process touches it meanwhile."""
        if self.journal.holder == threading.get_ident():
            raise CodeguardError("a run cannot be used by a toolbox or a log function during its own check")
        with self.journal.lock:
            self.journal.holder = threading.get_ident()
            try:
                self.store.purge_if_due()
                self.journal.catch_up(self.store)
                yield self.journal
            finally:
                self.journal.holder = None

    def attempts(self) -> Iterator[None]:
        """Go round again when another process wrote first. Each round, someone gets through."""
        for attempt in range(_ATTEMPTS):
            yield
            time.sleep(random.uniform(0, min(0.05, 0.001 * attempt)))
        raise StoreError(f"other processes changed the run first, {_ATTEMPTS} times in a row")

    def write(
        self,
        event: Mapping[str, Any],
        expected: Version | None = None,
        shared: str | None = None,
        shared_expected: Version | None = None,
    ) -> bool:
        text = json.dumps(event, separators=(",", ":"))
        writes = [Write(self.journal.stream, text, expected)]
        if shared is not None:
            writes.append(Write(shared, text, shared_expected, rolling=True))
        return self.store.append(writes, time.time() + self.retention.total_seconds())

    @contextmanager
    def judging(
        self,
        judge: Callable[[History], T],
        tool: str | None,
        context: Mapping[str, Any],
        hidden: Reservation | None = None,
    ) -> Iterator[tuple[T, Version | None]]:
        """Within `current`: the judge's answer, and the version of the shared stream if it read that.

        The shared stream is a point of contention, so it is opened only for tools whose rules ask for it.
        """
        history = self.journal.history
        shared: Journal | None = None

        def shared_history() -> History:
            self.journal.reads_shared.add(tool)
            if shared is None:
                raise StoreError("the steps of other runs are not loaded yet")
            return shared.history

        with ExitStack() as stack:
            stack.enter_context(history._without(hidden.index if hidden else None))
            history._shared = shared_history
            stack.callback(setattr, history, "_shared", None)
            if tool not in self.journal.reads_shared:
                answer = judge(history)
            if tool in self.journal.reads_shared:
                shared = journal_of(self.store, self.shared_stream, rolling=True)
                stack.enter_context(shared.lock)
                shared.catch_up(self.store)
                copy = shared.reservations.get(hidden.uid) if hidden else None
                stack.enter_context(shared.history._without(copy.index if copy else None))
                shared.history._kept_since = None
                with suppress(OverflowError):
                    shared.history._kept_since = instant(time_of(context)) - self.retention
                answer = judge(history)
            yield answer, shared.version if shared else None

    def reserve(self, action: Action, context: Mapping[str, Any], check: "Check") -> Verdict:
        """Check an action and, if it is allowed, count it before anyone else is checked."""
        digest = digest_of(action)
        for _ in self.attempts():
            with self.current() as journal:
                again = journal.same_call(digest, action.id)
                if again is None and len(journal.history) >= limits.HISTORY_STEPS:
                    raise MalformedError(f"the run has {limits.HISTORY_STEPS:,} steps; start a new one")
                approvals = _usable([*journal.approvals.get(digest, ())], action.id, again)
                names = [approval.by for approval in approvals]
                judge = partial(check.judge, approved_by=names)
                with self.judging(judge, action.tool, context, again) as (verdict, seen):
                    event = None
                    spent = [astuple(each) for each in approvals if not again or each not in again.approvals]
                    if verdict.allowed and again is None:
                        event = self._step(verdict.action or action, digest, context, check.needs(), seen)
                        if not self.write(
                            event | {"approvals": spent}, journal.version, event["shared"], seen
                        ):
                            continue
                    elif verdict.allowed and again and spent:
                        used = {"event": "spent", "uid": again.uid, "approvals": spent}
                        if not self.write(used, journal.version):
                            continue
                    try:
                        check.log(verdict, journal.history, names)
                    except StoreError:
                        if event is not None:  # The call will not run after all.
                            self.write(_result(event["uid"], "failed", None), shared=event["shared"])
                        raise
                    return verdict
        raise AssertionError("attempts() ends by raising")

    def settle(
        self,
        action: Action,
        status: str,
        result: Any,
        unchecked: Callable[[], tuple[Mapping[str, Any], Needs]] | None,
        final: bool = False,
    ) -> None:
        """Give a reserved call its outcome. `unchecked` lets one that was never reserved be added."""
        digest = digest_of(action)
        facts = None
        for _ in self.attempts():
            with self.current() as journal:
                reservation = journal.awaiting(digest, action.id)
                # A call whose outcome is unknown has run, so it cannot be the one that is cancelled.
                if reservation and (unchecked or journal.history[reservation.index].status == "pending"):
                    if self.write(
                        _result(reservation.uid, status, result) | {"final": final},
                        journal.version,
                        reservation.shared,
                    ):
                        return
                    continue
                if unchecked is None:
                    return
                if facts is not None:
                    event = self._step(action, digest, *facts, None)
                    event["step"].update(status=status, result=result)
                    self.write(event | {"final": final}, shared=event["shared"])
                    return
            facts = unchecked()  # This runs the application's code, so not under the lock.

    def _step(
        self, action: Action, digest: str, context: Mapping[str, Any], needs: Needs, seen: Version | None
    ) -> dict[str, Any]:
        step = {"tool": action.tool, "args": jsonable(action.args), "id": action.id, "status": "pending"}
        return {
            "event": "step",
            "uid": os.urandom(12).hex(),
            "step": step | {"time": time_of(context), "context": needs.kept_of(context)},
            "digests": sorted({digest, digest_of(action)}),
            "approvals": [],
            "shared": self.shared_stream if seen is not None or needs.counts(action.tool) else None,
        }


@dataclass(frozen=True)
class Check:
    """What `Books.reserve` needs of the policy."""

    judge: Callable[..., Verdict]
    needs: Callable[[], Needs]
    log: Callable[[Verdict, History, Sequence[str]], None]


def digest_of(action: Action) -> str:
    """What approvals and results are bound to: the tool and its arguments, in which 900.0 is 900."""
    plain = json.loads(json.dumps([action.tool, jsonable(action.args)]), parse_float=_whole_if_so)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def _whole_if_so(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def time_of(context: Mapping[str, Any]) -> str:
    """A step is timed by the clock that rules compare it with: the context's `now`, where there is one."""
    with suppress(MalformedError):
        if now := iso_time(context.get("now")):
            return now
    return datetime.now(UTC).isoformat()


def _result(uid: str, status: str, result: Any) -> dict[str, Any]:
    return {"event": "result", "uid": uid, "status": status, "result": result}


def _usable(given: list[Approval], call_id: str | None, again: Reservation | None) -> list[Approval]:
    """One live approval from each approver: the one this call already holds, or was given, before others."""
    given.sort(key=lambda approval: approval.call_id != call_id)
    chosen: dict[str, Approval] = {}
    for approval in (*(again.approvals if again else ()), *given):
        if approval.expires > time.time():
            chosen.setdefault(approval.by, approval)
    return list(chosen.values())
