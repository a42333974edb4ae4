"""Writes one run to its store: judges and counts a call in one step, and later gives it its outcome."""

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache, partial
from typing import Any, TypeVar

from codeguard._analysis.code import parsed
from codeguard._checker import Checker
from codeguard._core import limits
from codeguard._core.action import Action
from codeguard._core.errors import MalformedError, StoreError
from codeguard._core.history import Step, StepDraft
from codeguard._core.history_index import instant
from codeguard._core.request import Request
from codeguard._core.rules import Rule
from codeguard._core.values import jsonable, read_path
from codeguard._core.verdict import Report, Verdict
from codeguard._runs import holds
from codeguard._runs.context import Facts, time_of
from codeguard._runs.store import Store
from codeguard._runs.stream import CANCELLED, Event, Turn, digest_of

Outcome = TypeVar("Outcome", Verdict, Report)

_SCALARS = frozenset({str, int, float, bool, type(None)})
_ACROSS_RUNS = "_across_runs"


class Recorder:
    """Its methods are work for `Store.atomically`: one gives None if another process wrote first."""

    def __init__(self, store: Store, id: str | None, key: str, retention: float) -> None:
        self.store, self.retention = store, retention
        self.id = os.urandom(16).hex() if id is None else str(id)
        # Until someone knows its id, a run cannot be resumed, and need not outlive this object.
        self.stream = store.stream(f"run {json.dumps(self.id)}", new=id is None)
        self._shared = f"shared {json.dumps(str(key))}"
        self._needs: tuple[object, set[str | None], list[str]] = None, set(), []

    def write(self, event: Event, decided: bool = False) -> bool | None:
        """An event that was `decided` on what the run holds stands only if that has not changed."""
        return self.store.commit(self.stream, event, self.retention, event.get("shared"), decided) or None

    def reserve(self, checker: Checker, request: Request) -> Verdict | None:
        """Judge an action and, if it is allowed, count it before anyone else is checked."""
        store, stream, given = self.store, self.stream, request.action
        if stream.length >= limits.HISTORY_STEPS:
            raise MalformedError(f"the run has {limits.HISTORY_STEPS:,} steps; start a new one")
        digest = approvals = held = hold = None
        if given is not None and (stream.approvals or stream.confirmations or store.durable):
            digest = digest_of(given)
            approvals = stream.usable_approvals(digest, given.id)
            request.approved_by = [approval.by for approval in approvals]
            request.confirmed = stream.confirmations.get(digest, 0) > time.time()
        if (lookups := checker.policy.lookups) and given is not None and given.tool not in lookups:
            held, request.looked_up = holds.current(store), {}
        verdict = self.judge(checker.judge, request)
        if held is not None and verdict:
            hold = holds.take(store, verdict, checker.policy, held)
            if hold is None:
                return None
        if verdict.decision != "allow" or verdict.action is None:
            checker.log(verdict, request, self.id)
            return verdict
        event = self._step(checker, verdict.action, request.context)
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
                holds.release(store, hold)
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

    def add(self, checker: Checker, action: Action, facts: Facts, outcome: Event) -> bool | None:
        """Count a call that ran without a check."""
        event = self._step(checker, action, facts)
        step = replace(event["step"], status=outcome["status"], result=outcome["result"])
        return self.write(event | {"step": step, "final": outcome["final"]})

    def _step(self, checker: Checker, action: Action, facts: Facts) -> Event:
        known, tools, paths = self._needs
        if known is not (rules := checker.loader.rules):
            _, tools, paths = self._needs = rules, *_needs(rules)
        durable, args = self.store.durable, action.args
        # The tool is handed the action's own arguments, and may change them.
        args = dict(args) if _SCALARS.issuperset(map(type, args.values())) else jsonable(args)
        context = _kept(facts, paths) if paths else None
        step = StepDraft(action.tool, args, None, time_of(facts), "pending", action.id, context, None)
        step.__class__ = Step
        is_shared = self.stream.shared is not None or None in tools or action.tool in tools
        return {
            "event": "step",
            "uid": os.urandom(12).hex() if durable else object(),
            "step": step,
            "digests": [digest_of(action)] if durable else (),
            "approvals": (),
            "shared": self._shared if is_shared else None,
        }

    def settle(self, action: Action, digest: str | None, outcome: Event, over: bool) -> bool | None:
        """Give a reserved call its outcome, and free its records if it is `over`. False if there is none."""
        if (reserved := self.stream.awaiting(action, digest, outcome is not CANCELLED)) is None:
            return False
        event = {**outcome, "uid": reserved["uid"]}
        if not self.store.commit(self.stream, event, self.retention, reserved["shared"], True):
            return None
        if over and "hold" in reserved:
            holds.release(self.store, reserved["hold"])
        return True

    def add_turns(self, turns: Sequence[Turn], now: str, only_new: bool) -> bool | None:
        for role, text in self.stream.new_turns(turns) if only_new else turns:
            # Guidance reaches the agent as a user's turn, but must not vouch for the values that it quotes.
            is_guidance = role != "assistant" and text.strip() in self.stream.guidance
            event = {"event": "message", "role": role, "text": text, "time": now}
            if not (is_guidance or self.write(event, decided=True)):
                return None
        return True

    def send_back(self, report: Report, most: int) -> bool | None:
        """Count one more try at the report's duties. False if there is none, and the run has failed."""
        if report.obligations and self.stream.guided < most:
            return self.write({"event": "guided", "text": report.feedback}, decided=True)
        self.write({"event": "ended", "failed": True})
        return False


def _needs(rules: Sequence[Rule]) -> tuple[set[str | None], list[str]]:
    """The tools that are counted across runs, where None is any, and the context's paths that limits use."""
    found = [_needs_of(rule.code) for rule in rules if _ACROSS_RUNS in rule.code or "context." in rule.code]
    return {tool for tools, _ in found for tool in tools}, sorted({p for _, paths in found for p in paths})


@lru_cache(maxsize=1024)
def _needs_of(code: str) -> tuple[list[str | None], list[str]]:
    read = parsed(code)
    counters = [name for name in read.names if name.endswith(_ACROSS_RUNS)]
    paths = [text.removeprefix("context.") for text in read.strings if text.startswith("context.")]
    return [tool for name in counters for tool in read.passed_to(name, 1, "tools")], paths


def _kept(facts: Facts, paths: Sequence[str]) -> dict[str, Any]:
    return {path: jsonable(read_path(facts, path)) for path in paths}
