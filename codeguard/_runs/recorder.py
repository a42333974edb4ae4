"""Writes one run to its store: judges and counts a call in one step, and later gives it its outcome."""

import json
import os
import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from codeguard._checker import Checker
from codeguard._core import limits
from codeguard._core.action import Action
from codeguard._core.errors import MalformedError, StoreError
from codeguard._core.history import Step
from codeguard._core.history_index import instant
from codeguard._core.request import Request
from codeguard._core.values import jsonable
from codeguard._core.verdict import Report, Verdict
from codeguard._runs import records
from codeguard._runs.context import Facts, time_of
from codeguard._runs.sharing import Needs, needs_of
from codeguard._runs.store import Store
from codeguard._runs.stream import CANCELLED, Event, Stream, digest_of

T = TypeVar("T")
Outcome = TypeVar("Outcome", Verdict, Report)

_ATTEMPTS = 400
_FLAT = frozenset({str, int, float, bool, type(None)})


class Recorder:
    """Use `reserve`, `settle`, `judge` and `write` only inside `atomically` or `holding`."""

    def __init__(self, store: Store, id: str | None, key: str, retention: float) -> None:
        self.store, self.retention = store, retention
        self.id = os.urandom(16).hex() if id is None else str(id)
        # Until someone knows its id, a run cannot be resumed, and need not outlive this object.
        self.stream = store.stream(f"run {json.dumps(self.id)}", new=id is None)
        self._shared = f"shared {json.dumps(str(key))}"
        self._rules, self._needs = object(), Needs()

    def holding(self) -> AbstractContextManager[Stream]:
        return self.store.holding(self.stream)

    def atomically(self, work: Callable[..., T | None], *args: Any) -> T:
        """Hold the run for `work`, and go round again while it gives None: another process wrote first."""
        store, stream, attempt = self.store, self.stream, 0
        while attempt < _ATTEMPTS:
            store.acquire(stream)
            try:
                if (done := work(*args)) is not None:
                    return done
            finally:
                store.release(stream)
            time.sleep(random.uniform(0, min(0.05, 0.001 * attempt)))
            attempt += 1
        raise StoreError(f"other processes changed the run first, {_ATTEMPTS} times in a row")

    def write(self, event: Event, *, decided: bool = False) -> bool:
        """False if the event was `decided` on what the run holds, and another process has changed that."""
        return self.store.commit(self.stream, event, self.retention, event.get("shared"), decided)

    def reserve(self, checker: Checker, request: Request) -> Verdict | None:
        """Judge an action and, if it is allowed, count it before anyone else is checked."""
        store, stream, given = self.store, self.stream, request.action
        if len(stream.history) >= limits.HISTORY_STEPS:
            raise MalformedError(f"the run has {limits.HISTORY_STEPS:,} steps; start a new one")
        digest = approvals = held = hold = None
        if given is not None and (stream.approvals or stream.confirmations or store.durable):
            digest = digest_of(given)
            approvals = stream.usable_approvals(digest, given.id)
            request.approved_by = [approval.by for approval in approvals]
            request.confirmed = stream.confirmations.get(digest, 0) > time.time()
        if (lookups := checker.policy.lookups) and given is not None and given.tool not in lookups:
            held, request.looked_up = records.holds(store), {}
        verdict = self.judge(checker.judge, request)
        if held is not None and verdict and (keys := records.keys_of(verdict, checker.policy)):
            if (hold := records.take(store, keys, held)) is True:
                return None
            verdict = verdict if hold else records.must_wait(verdict)
        if verdict.decision != "allow" or verdict.action is None:
            checker.log(verdict, request, self.id)
            return verdict
        event = self.step(checker, verdict.action, request.context, "pending", None)
        if stream.shared is not None:
            event["shared"] = self._shared
        if digest is not None:
            event.update(digests=sorted({digest, *event["digests"]}), approvals=approvals)
        if hold:
            event["hold"] = hold
        # The log needs the history as it was judged, and a verdict that stands.
        log = partial(checker.log, verdict, request, self.id) if checker.is_logged else None
        stands = False
        try:
            stands = store.commit(stream, event, self.retention, event["shared"], True, log)
        finally:
            if hold and not stands:
                records.release(store, str(hold))
        return verdict if stands else None

    def judge(self, judge: Callable[[Request], Outcome], request: Request) -> Outcome:
        """If a rule asks about other runs, their stream is held from then on, and the judge asked again."""
        stream = self.stream
        tool = stream.tool = "" if request.action is None else request.action.tool
        request.history = None if stream.lost else stream.history
        if tool not in stream.sharing:
            answer = judge(request)
        if tool in stream.sharing:
            shared = self.store.stream(self._shared, rolling=True)
            self.store.acquire(shared)
            stream.shared = shared
            shared.history.kept_since, shared.history.truncated = None, shared.lost is not None
            with suppress(OverflowError):
                now = instant(time_of(request.context))
                shared.history.kept_since = now - timedelta(seconds=self.retention)
            answer = judge(request)
        if stream.lost and answer.error and not request.error:
            raise StoreError(f"{stream.lost} ({answer.error})")
        return answer

    def step(self, checker: Checker, action: Action, facts: Facts, status: str, result: Any) -> Event:
        if self._rules is not (rules := checker.loader.rules):
            self._needs, self._rules = needs_of(rules), rules
        needs, durable, args = self._needs, self.store.durable, action.args
        # The tool is handed the action's own arguments, and may change them.
        args = dict(args) if _FLAT.issuperset(map(type, args.values())) else jsonable(args)
        context = needs.kept_of(facts) if needs.paths else None
        return {
            "event": "step",
            "uid": os.urandom(12).hex() if durable else object(),
            "step": Step(action.tool, args, result, time_of(facts), status, action.id, context),
            "digests": [digest_of(action)] if durable else (),
            "approvals": (),
            "shared": self._shared if needs.tools is None or action.tool in needs.tools else None,
        }

    def settle(self, action: Action, digest: str | None, outcome: Event, over: bool) -> bool | None:
        """Give a reserved call its outcome, and free its records if it is `over`. False if there is none."""
        if (reserved := self.stream.awaiting(action, digest, outcome is not CANCELLED)) is None:
            return False
        event = {**outcome, "uid": reserved["uid"]}
        if not self.store.commit(self.stream, event, self.retention, reserved["shared"], True):
            return None
        if over and "hold" in reserved:
            records.release(self.store, reserved["hold"])
        return True
