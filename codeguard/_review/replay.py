"""What a policy would have done to past traffic: a decision log, or recorded trajectories."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

from codeguard._checker import Checker
from codeguard._core.action import Action, SentAction
from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.history import History, Step, as_history
from codeguard._core.reads import Read, first_gap
from codeguard._core.request import Request
from codeguard._core.results import parse_result
from codeguard._core.rules import Case, Decision
from codeguard._core.toolbox import Function
from codeguard._core.verdict import IN_FLIGHT, Verdict
from codeguard._files.log_format import MARK, require_whole, whole_records
from codeguard._files.records import parse_record
from codeguard._files.trajectories import Trajectory, parse_trajectory
from codeguard._review.recorded_lookups import missing_lookup, recorded_lookups, without_missing
from codeguard._runtime.engine import judge_case

Batch = list[tuple[int, str]]
# Of the verdicts that are "different", those that the log cannot decide are also "unknown".
TOTALS = ("records", "broken", "skipped", "errors", "different", "unknown", "redacted")
_MOMENTS = ("check", "finish", "after", "message")
_NOT_LOGGED = (
    "the log does not hold {}, or not all of it. "
    "DecisionLog(whole_context=True) keeps what the policy does not read"
)
_BATCH_RECORDS = 500
_BATCH_CHARACTERS = 1_000_000


@dataclass
class Replayed:
    """What came of some records."""

    # By the names in TOTALS.
    totals: Counter[str] = field(default_factory=Counter)
    decisions: Counter[str] = field(default_factory=Counter)
    # With a rule's id: how often it was "checked", and how often it gave each objection, in "shadow" or not.
    rules: Counter[tuple[str, str]] = field(default_factory=Counter)
    # The verdicts that are not the logged ones. A recorded call ran, so it counts as logged `allow`.
    differences: list[dict[str, Any]] = field(default_factory=list)
    broken: list[dict[str, Any]] = field(default_factory=list)

    def count(self, verdict: Verdict) -> None:
        self.decisions[verdict.decision] += 1
        self.totals["errors"] += verdict.error is not None
        objections: set[tuple[str, str]] = {(r.rule_id, r.decision) for r in verdict.reasons}
        objections |= {(reason.rule_id, "shadow") for reason in verdict.shadowed}
        for key in (*objections, *((rule_id, "checked") for rule_id in verdict.checked)):
            self.rules[key] += 1


@dataclass(frozen=True)
class Replayer:
    """A policy and how to read records for it. Each worker gets a copy, and loads the policy itself."""

    load: Callable[[], Checker]
    context: Mapping[str, Any]
    failed: tuple[str, ...]

    @cached_property
    def checker(self) -> Checker:
        return self.load()

    def replay(self, records: Iterable[tuple[int, str]], jobs: int = 1) -> Iterator[Replayed]:
        """Results in the order of the records, with only a few batches in memory at a time."""
        records = whole_records(records)
        if jobs == 1:
            yield from map(self._batch, _batches(records))
            return
        from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
        from multiprocessing import get_context

        running: deque[Future[Replayed]] = deque()
        try:
            with ProcessPoolExecutor(jobs, get_context("spawn"), _start_worker, (replace(self),)) as pool:
                for batch in _batches(records):
                    running.append(pool.submit(_in_worker, batch))
                    if len(running) > 2 * jobs:
                        yield running.popleft().result()
                yield from (future.result() for future in running)
        except BrokenExecutor as error:
            raise CodeguardError("a worker process died; run again without --jobs to see why") from error

    def _batch(self, batch: Batch) -> Replayed:
        done = Replayed(Counter(records=len(batch)))
        for line, text in batch:
            try:
                self._record(line, parse_record(text), done)
            except MalformedError as error:
                done.totals["broken"] += 1
                done.broken.append({"line": line, "cause": str(error)})
        return done

    def _record(self, line: int, record: Any, done: Replayed) -> None:
        fields = record if isinstance(record, dict) else {}
        own, logged = fields.get("context"), fields if MARK in fields else {}
        context = {**self.context, **(own if isinstance(own, dict) else {})}
        # Some values were taken out of the record, which may be why the verdict differs.
        redacted = fields.get("redacted") is True
        verdicts: Iterable[tuple[str, int | None, Verdict]]
        if not logged:
            verdicts = replay_trajectory(self.checker, parse_trajectory(record, failed=self.failed), context)
        elif found := self._logged(logged, context):
            verdicts, gap = [(logged["moment"], None, found[0])], found[1]
        else:
            done.totals["skipped"] += 1
            return
        for moment, step, verdict in verdicts:
            if lacking := gap if logged else self._lacking(verdict, {}):
                done.totals["unknown"] += 1
                verdict = replace(verdict, reasons=(), error=lacking)
            else:
                done.count(verdict := without_missing(verdict))
                done.totals["redacted"] += redacted
            was, now = logged.get("decision", "allow"), "unknown" if lacking else verdict.decision
            if now != was:
                done.totals["different"] += 1
                tool = verdict.action.tool if verdict.action else None
                place = {"moment": moment, "tool": tool, "step": step, "run": fields.get("run")}
                reasons = [{"rule_id": r.rule_id, "message": r.message} for r in verdict.reasons]
                grounds = {"reasons": reasons, "error": verdict.error, "redacted": redacted}
                done.differences.append({"line": line, "was": was, "now": now, **place, **grounds})

    def _lacking(self, verdict: Verdict, record: Mapping[str, Any]) -> str | None:
        """Which of a verdict's calls cannot be answered as of then, if any."""
        if missing := missing_lookup(verdict):
            return missing
        # A live function reads things as they are now. For a bundled one, only a logged allow counts.
        for call in verdict.calls:
            function = self._functions[name := call["function"]]
            if function.lookup or _asked(call) in map(_asked, record.get("calls") or ()):
                continue
            if record and verdict.allowed:
                return f"it passes on what {name}() says today, and the log lacks what it said then"
            if not (function.judgement or str(function.call.__module__).startswith("codeguard_toolboxes.")):
                return f"it rests on what {name}() says today, not on what it said then"
        return None

    @cached_property
    def _functions(self) -> dict[str, Function]:
        return {name: f for box in self.checker.loader.toolboxes for name, f in box.functions.items()}

    def _logged(self, record: dict[str, Any], context: dict[str, Any]) -> tuple[Verdict, str | None] | None:
        """The verdict now, and what the log lacks for it, if anything. None if the record is skipped."""
        require_whole(record)
        moment, action = record.get("moment"), record.get("action")
        if record.get("decision") not in get_args(Decision) or moment not in _MOMENTS:
            raise MalformedError('a log record needs a known "decision" and "moment"')
        try:
            if _is_skipped(record):
                return None
            given = None if action is None else Action(**action)
            if given is not None and "as_sent" in record:
                given = SentAction(given.tool, record["as_sent"]["args"], given.id)
            history: Any = None if record.get("history") is None else as_history(record["history"])
            # Outside a run, the steps were logged as given, and get their defaults again.
            history = record["history"] if history and record.get("run") is None else history
            approvers, calls = tuple(record.get("approved_by") or ()), tuple(record.get("calls") or ())
            gaps = [[list(path), list(keys)] for path, keys in record.get("context_gaps", ())]
            case = Case(given, "allow", context, history, approvers, calls, moment, record.get("state"))
            reads: set[Read] = set()

            def judge(request: Request) -> Verdict:
                request.reads, request.fixtures = reads, False
                request.confirmed = record.get("confirmed") is True
                if self.checker.policy.lookups:
                    request.lookups = recorded_lookups(self.checker.policy, as_history(history or ()))
                return (self.checker.judge_state if moment == "after" else self.checker.judge)(request)

            verdict = judge_case(case, self.checker.request, judge)
            if (gap := first_gap(context, gaps, reads)) is not None:
                return verdict, _NOT_LOGGED.format(".".join(map(str, ["context", *gap])))
            return verdict, self._lacking(verdict, record)
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            cause = error if isinstance(error, MalformedError) else "a field is not as the log writes it"
            raise MalformedError(str(cause)) from None


def _is_skipped(record: Mapping[str, Any]) -> bool:
    """No policy decides the verdict on a message's claims, on a call in flight or on a malformed input."""
    return (
        record["moment"] == "message"
        or (record["moment"] == "check" and record.get("action") is None)
        or any(isinstance(r, dict) and r.get("rule_id") == IN_FLIGHT for r in record.get("reasons") or ())
        # The log does not hold what was wrong with these, and the verdict would differ without it.
        or not isinstance(record.get("context"), dict | None)
        or str(record.get("error")).startswith("history")
    )


def _asked(call: Mapping[str, Any]) -> list[str]:
    values = call["function"], *call["args"], *call["kwargs"].values()
    return sorted(json.dumps(value, sort_keys=True) for value in values)


def replay_trajectory(
    checker: Checker, trajectory: Trajectory, context: Mapping[str, Any]
) -> Iterator[tuple[str, int | None, Verdict]]:
    """The moment, step and verdict for each call, and for the finish if the policy has rules for it.

    A call meets only what was known when it was made, so its parallel siblings are pending. A refused call
    stays in the history, since it did run and the rest of the recording rests on it.
    """
    recorded, known = trajectory.history, History()
    messages = deque(recorded.messages)
    answers = deque(sorted((at, step) for step, at in trajectory.answered_at.items()))
    turn: list[int] = []

    def judge(request: Request, *own: Step) -> Verdict:
        # A read's own result is the record as it was at that very moment.
        reads = [step for step in own if step.tool in checker.policy.lookups]
        request.lookups = recorded_lookups(checker.policy, [*known, *reads] if reads else known)
        return checker.judge(request)

    def advance(index: int, at: float) -> None:
        while messages and messages[0].position <= index:
            known.messages.append(messages.popleft())
        if turn and trajectory.called_at[turn[0]] != at:
            while turn:
                step = turn.pop()
                known.replace(step, replace(known[step], status="unknown"))
        while answers and answers[0][0] <= at and answers[0][1] < index:
            step = answers.popleft()[1]
            known.settle(step, recorded[step].status, parse_result(recorded[step].result))

    for index, step in enumerate(recorded):
        advance(index, trajectory.called_at[index])
        args = trajectory.malformed.get(index, step.args)
        verdict = judge(checker.request(Action(step.tool, args, step.id), context, known), step)
        yield "check", index, replace(verdict, action=verdict.action or Action(step.tool))
        known.append(replace(step, args=(verdict.action or step).args, result=None, status="pending"))
        turn.append(index)
    advance(len(recorded), float("inf"))
    if any(rule.moment == "finish" for rule in checker.loader.rules):
        yield "finish", None, judge(Request(None, context, known, moment="finish"))


def _batches(records: Iterable[tuple[int, str]]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record[1])
        if len(batch) == _BATCH_RECORDS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


_worker: list[Replayer] = []


def _start_worker(replayer: Replayer) -> None:
    # Loads the rules, so that a trajectory with no calls meets them too.
    replayer.checker.loader.rules_for(None)
    _worker.append(replayer)


def _in_worker(batch: Batch) -> Replayed:
    return _worker[0]._batch(batch)
