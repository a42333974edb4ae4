"""One conversation under one policy."""

import inspect
import json
import os
import random
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from codeguard._checker import Checker
from codeguard._core import limits
from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError, StoreError
from codeguard._core.history import History, Step, iso_time, read_role
from codeguard._core.history_index import instant
from codeguard._core.request import Request
from codeguard._core.results import Failure, failure_test, parse_result, read_outcome
from codeguard._core.values import jsonable, simplify
from codeguard._core.verdict import Obligation, Report, Verdict, describe, undecided
from codeguard._core.waiting import off_loop, wait
from codeguard._runs import records
from codeguard._runs.sharing import Needs, needs_of
from codeguard._runs.store import Store
from codeguard._runs.stream import Approval, Event, Stream, digest_of
from codeguard._runs.transcript import Turn, new_turns

Facts = Mapping[str, Any]
Context = Facts | Callable[..., Facts | Awaitable[Facts]] | None
P = ParamSpec("P")
T = TypeVar("T")
Outcome = TypeVar("Outcome", Verdict, Report)

_CONTEXT_SECONDS = 60
_ATTEMPTS = 400
_FLAT = frozenset({str, int, float, bool, type(None)})


def _async(
    method: "Callable[Concatenate[Run, P], T]",
) -> "Callable[Concatenate[Run, P], Coroutine[Any, Any, T]]":
    @wraps(method, assigned=("__module__",))
    async def twin(self: "Run", /, *args: P.args, **kwargs: P.kwargs) -> T:
        bound: Callable[P, T] = getattr(self, method.__name__)
        return await off_loop(bound, *args, **kwargs)

    twin.__doc__ = f"`{method.__name__}`, without blocking the event loop."
    return twin


class Run:
    """The conversation, the checked actions and their real results. Make one with `guard.run`.

    Threads can share a run, and so can processes that share its store and its id.
    """

    def __init__(
        self,
        checker: Checker | Callable[[], Checker],
        store: Store,
        context: Context = None,
        id: str | None = None,
        *,
        key: str = "",
        failed: Failure = None,
        retention: timedelta | float = timedelta(days=90),
        max_guidance: int = 3,
    ) -> None:
        if id is not None and not str(id):
            raise ValueError("a run's id cannot be empty; leave it out to start a new run")
        if max_guidance < 0:
            raise ValueError("max_guidance cannot be negative")
        self._load = checker if callable(checker) else lambda: checker
        self._store, self._context = store, context
        self._id = os.urandom(16).hex() if id is None else str(id)
        self._is_failure, self._max_guidance = failure_test(failed), max_guidance
        self._retention = _seconds(retention, "retention")
        self._shared = f"shared {json.dumps(str(key))}"
        self._needs: tuple[object, Needs] = None, Needs()
        # Until someone knows its id, a run cannot be resumed, and need not outlive this object.
        self._known = store.stream(f"run {json.dumps(self._id)}", new=id is None)

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    @property
    def id(self) -> str:
        """Give this to `guard.run` to resume."""
        self._store.keep(self._stream())
        return self._id

    @property
    def checker(self) -> Checker:
        """The run's policy as it is now."""
        return self._load()

    @property
    def history(self) -> History:
        """A copy of the steps and messages so far."""
        from copy import deepcopy

        with self._store.holding(self._stream()) as stream:
            return deepcopy(stream.history)

    @property
    def is_empty(self) -> bool:
        """Whether the run has no step and no message yet."""
        with self._store.holding(self._stream()) as stream:
            return not (stream.history or stream.history.messages)

    @property
    def failed(self) -> bool:
        """Whether the run ended with its guidance used up and its work not done."""
        with self._store.holding(self._stream()) as stream:
            return stream.failed

    def check(self, action: Any, *, context: Facts | None = None) -> Verdict:
        """Judge an action. An allowed one counts against limits at once, until it fails or is cancelled."""
        checker: Checker | None = None
        request = None
        try:
            checker = self._load()
            request = checker.request(action)
            request.context = self._facts_for(checker, request, context)
            return self._atomically(self._reserve, checker, request)
        except Exception as error:
            verdict = undecided(error, request.action if request else None)
            if checker is not None:
                with suppress(StoreError):  # It is a refusal either way.
                    checker.log(verdict, Request(), self._id)
            return verdict

    def preview(self, action: Any, approved_by: Sequence[str] = (), confirmed: bool = False) -> Verdict:
        """The verdict with just these approvals. Nothing is reserved or logged, so it lets nothing run."""
        try:
            checker = self._load()
            request = checker.request(action)
            request.context = self._facts_for(checker, request, None)
            request.approved_by, request.confirmed = approved_by, confirmed
            with self._store.holding(self._stream()) as stream:
                return self._judge(stream, checker.judge, request)
        except Exception as error:
            return undecided(error)

    def record(self, action: Any, result: Any = None, *, ok: bool | None = True, error: bool = False) -> None:
        """Say what a call returned or raised. `ok=False` states that it had no effect, and releases it.

        The outcome is unknown with `ok=None`. Unless `failed` declares it, so is an exception, a result
        that looks like a failure, and one that the host marks as an `error`.
        Raises StoreError if the store cannot be written. The reservation then stays.
        """
        if isinstance(ok, str):
            raise TypeError(f"`ok` must be True, False or None, not {ok!r}")
        result = parse_result(result)
        status = read_outcome(result, self._is_failure, ok=ok, error=error, action=action)
        # A call that was cut off, or whose result is still to come, may yet change its records.
        over = status != "unknown" or not (ok is None or _was_cut_off(result))
        result = result if type(result) is str or result is None else _storable(result)
        # An action that a verdict gave is already as it was judged.
        if isinstance(action, Action) and self._atomically(
            self._settle, action, status, result, ok, None, over
        ):
            return
        checker = self._load()
        action = _as_judged(checker, action)
        if not self._atomically(self._settle, action, status, result, ok, digest_of(action), over):
            checker.loader.rules_for(action.tool)  # Loads the rules, if no check has.
            event = self._step(checker, action, self._facts(None, action), status, result)
            self._write(event | {"final": ok is not None and action.id is None}, event["shared"])

    def cancel(self, action: Any) -> None:
        """Release an allowed action that was never run."""
        action = _as_judged(self._load(), action)
        self._atomically(self._settle, action, None, None, False, digest_of(action), True)

    def message(self, role: str, text: str) -> None:
        """Add a turn of the conversation, by the "user", the "assistant" or the "system"."""
        if not isinstance(text, str):
            raise TypeError(f"a message's text must be a string, not {type(text).__name__}")
        turn = read_role(role), text
        self._atomically(self._add_turns, lambda stream: [turn])

    def follow(self, turns: Sequence[Turn]) -> None:
        """Add what is new in a whole conversation of (role, text), whose start may have been trimmed."""
        self._atomically(self._add_turns, lambda stream: new_turns(stream, turns))

    def approve(self, action: Any, *, by: str, expires: timedelta | float = timedelta(hours=1)) -> None:
        """State that `by` approved this tool with these arguments. One allowed check uses the approval up."""
        if not isinstance(by, str) or not by.strip():
            raise ValueError("`by` must name the approver")
        action, until = _as_judged(self._load(), action), time.time() + _seconds(expires, "expires")
        self._write(
            {"event": "approval", "digest": digest_of(action), "id": action.id, "by": by, "expires": until}
        )

    def confirm(self, action: Any, *, expires: timedelta | float = timedelta(hours=1)) -> None:
        """State that the user agreed to this tool with these arguments. One allowed check uses that up."""
        action, until = _as_judged(self._load(), action), time.time() + _seconds(expires, "expires")
        self._write({"event": "confirmed", "digest": digest_of(action), "id": action.id, "expires": until})

    def reminder(self, tool: str) -> str:
        """The rules that govern a tool, to show the agent just before the call. Empty if there are none."""
        checker = self._load()
        texts = dict.fromkeys(rule.text for rule in checker.loader.rules_for(tool) if not rule.shadow)
        if not texts or checker.shadow:
            return ""
        return "\n".join([f"Rules for {tool}:", *(f"- {text}" for text in texts)])

    def obligations(self) -> tuple[Obligation, ...]:
        """The duties that are open now. Raises CodeguardError if the guard cannot tell."""
        report = self._report(log=False)
        if report.error is not None:
            raise CodeguardError(f"the open obligations are unknown: {report.error}")
        return report.obligations

    def finish(self) -> Report:
        """What the run has left undone. The report is false while anything is. The run can go on after it."""
        return self._report(log=True)

    def guidance(self, report: Report | None = None) -> str | None:
        """One message that sends the agent back to its open duties, at most `max_guidance` times.

        None means that the run is over: well if the report is true, and otherwise as `failed`.
        """
        report = self.finish() if report is None else report

        def send_back(stream: Stream) -> str | None:
            if not report.obligations or stream.guided >= self._max_guidance:
                self._store.commit(stream, {"event": "ended", "failed": True}, self._retention, None, False)
                return ""
            event = {"event": "guided", "text": report.feedback}
            return report.feedback if self._commit(stream, event) else None

        # A store that is down cannot count, and an agent that is sent back uncounted never stops.
        with suppress(StoreError):
            return None if report else self._atomically(send_back) or None
        return None

    def reset_guidance(self) -> None:
        """Give the agent its full number of tries again, as a clean `finish` does."""
        with self._store.holding(self._stream()) as stream:
            if stream.guided or stream.failed:
                self._store.commit(stream, {"event": "ended", "failed": False}, self._retention, None, False)

    def check_message(self, text: str) -> Verdict:
        """`verify` if the agent's message claims a success that no result confirms. It is not recorded."""
        from codeguard._runs.claims import judge_message

        try:
            checker = self._load()
            with self._store.holding(self._stream()) as stream:
                tools = [tool.name for tool in checker.policy.tools]
                verdict = judge_message(text, stream.history, tools, checker.shadow)
                checker.log(verdict, Request(history=stream.history), self._id, "message")
                return verdict
        except Exception as error:
            return undecided(error)

    def verify_state(self, before: Any, after: Any, receipts: Iterable[Any] = ()) -> Verdict:
        """Judge what really changed between two snapshots, by the policy's rules about state."""
        from codeguard._state import compare

        try:
            checker, state, facts = self._load(), compare(before, after, receipts), self._facts(None)
            request = Request(None, facts, moment="after", state=state)
            verdict = checker.judge_state(request)
            checker.log(verdict, request, self._id)
            return verdict
        except Exception as error:
            return undecided(error)

    acheck = _async(check)
    arecord = _async(record)
    acancel = _async(cancel)
    amessage = _async(message)
    aapprove = _async(approve)
    aconfirm = _async(confirm)
    areminder = _async(reminder)
    aobligations = _async(obligations)
    afinish = _async(finish)
    aguidance = _async(guidance)
    acheck_message = _async(check_message)
    averify_state = _async(verify_state)

    def _stream(self) -> Stream:
        if self._known.stale:
            self._known = self._store.stream(self._known.name)
        return self._known

    def _atomically(self, work: Callable[..., T | None], *args: Any) -> T:
        """Hold the run for `work`, and go round again while it gives None: another process wrote first."""
        store, stream, attempt = self._store, self._stream() if self._known.stale else self._known, 0
        while attempt < _ATTEMPTS:
            store.acquire(stream)
            try:
                done = work(stream, *args)
            finally:
                store.release(stream)
            if done is not None:
                return done
            time.sleep(random.uniform(0, min(0.05, 0.001 * attempt)))
            attempt += 1
        raise StoreError(f"other processes changed the run first, {_ATTEMPTS} times in a row")

    def _write(self, event: Event, shared: str | None = None) -> None:
        with self._store.holding(self._stream()) as stream:
            self._store.commit(stream, event, self._retention, shared, False)

    def _add_turns(self, stream: Stream, turns: Callable[[Stream], Sequence[Turn]]) -> bool | None:
        for role, text in turns(stream):
            # Guidance reaches the agent as a user's turn, but must not vouch for the values that it quotes.
            if role == "assistant" or text.strip() not in stream.guidance:
                now = _time_of(self._context if isinstance(self._context, Mapping) else {})
                if not self._commit(stream, {"event": "message", "role": role, "text": text, "time": now}):
                    return None
        return True

    def _commit(self, stream: Stream, event: Event) -> bool:
        return self._store.commit(stream, event, self._retention, None, True)

    def _reserve(self, stream: Stream, checker: Checker, request: Request) -> Verdict | None:
        """Judge an action and, if it is allowed, count it before anyone else is checked."""
        if len(stream.history) >= limits.HISTORY_STEPS:
            raise MalformedError(f"the run has {limits.HISTORY_STEPS:,} steps; start a new one")
        given, approvals, digest = request.action, None, None
        if given is not None and (stream.approvals or stream.confirmations or self._store.durable):
            digest = digest_of(given)
            approvals = _usable(stream.approvals.get(digest, ()), given.id)
            request.approved_by = [approval.by for approval in approvals]
        request.confirmed = digest is not None and stream.confirmations.get(digest, 0) > time.time()
        lookups, held, hold = checker.policy.lookups, None, None
        if lookups and given is not None and given.tool not in lookups:
            held, request.looked_up = records.holds(self._store), {}
        verdict = self._judge(stream, checker.judge, request)
        if held is not None and verdict.decision == "allow" and (keys := records.keys_of(verdict, lookups)):
            if (hold := records.take(self._store, keys, held)) is True:
                return None
            verdict = verdict if hold else records.must_wait(verdict)
        if verdict.decision != "allow" or verdict.action is None:
            checker.log(verdict, request, self._id)
            return verdict
        event = self._step(checker, verdict.action, request.context, "pending", None)
        if stream.shared is not None:
            event["shared"] = self._shared
        if digest is not None:
            event.update(digests=sorted({digest, *event["digests"]}), approvals=approvals)
        # The log needs the history as it was judged, and a verdict that stands.
        log = partial(checker.log, verdict, request, self._id)
        stands = False
        if hold:
            event["hold"] = hold
        try:
            stands = self._store.commit(stream, event, self._retention, event["shared"], True, log)
        finally:
            if hold and not stands:
                records.release(self._store, str(hold))
        return verdict if stands else None

    def _judge(self, stream: Stream, judge: Callable[[Request], Outcome], request: Request) -> Outcome:
        """If a rule asks about other runs, their stream is held from then on, and the judge asked again."""
        tool = stream.tool = request.action.tool if request.action else ""
        request.history = None if stream.lost else stream.history
        if tool not in stream.sharing:
            answer = judge(request)
        if tool in stream.sharing:
            shared = self._store.stream(self._shared, rolling=True)
            self._store.acquire(shared)
            stream.shared = shared
            shared.history.kept_since, shared.history.truncated = None, shared.lost is not None
            with suppress(OverflowError):
                now = instant(_time_of(request.context))
                shared.history.kept_since = now - timedelta(seconds=self._retention)
            answer = judge(request)
        if stream.lost and answer.error and not request.error:
            raise StoreError(f"{stream.lost} ({answer.error})")
        return answer

    def _step(self, checker: Checker, action: Action, facts: Facts, status: str, result: Any) -> Event:
        rules, needs = self._needs
        if rules is not (loaded := checker.loader.rules):
            _, needs = self._needs = loaded, needs_of(loaded)
        # The tool is handed the action's own arguments, and may change them.
        flat = _FLAT.issuperset(map(type, action.args.values()))
        args, call_id = (
            dict(action.args) if flat else jsonable(action.args),
            str(action.id) if action.id else None,
        )
        context = needs.kept_of(facts) if needs.paths else None
        durable = self._store.durable
        return {
            "event": "step",
            "uid": os.urandom(12).hex() if durable else object(),
            "step": Step(action.tool, args, result, _time_of(facts), status, call_id, context),
            "digests": [digest_of(action)] if durable else (),
            "approvals": (),
            "shared": self._shared if needs.counts(action.tool) else None,
        }

    def _settle(
        self,
        stream: Stream,
        action: Action,
        status: str | None,
        result: Any,
        ok: Any,
        digest: str | None,
        over: bool,
    ) -> bool | None:
        """Give a reserved call its outcome, or with no `status` cancel it. False if there is no such call."""
        reserved = stream.awaiting(action, status is not None, digest)
        if reserved is None:
            return False
        # Without an id, a later result is another call's, unless this one's is said to be still to come.
        final = ok is not None and action.id is None
        uid, status = reserved["uid"], status or "failed"
        event = {"event": "result", "uid": uid, "status": status, "result": result, "final": final}
        if not self._store.commit(stream, event, self._retention, reserved["shared"], True):
            return None
        if over and "hold" in reserved:
            records.release(self._store, reserved["hold"])
        return True

    def _report(self, *, log: bool) -> Report:
        try:
            checker, request = self._load(), Request(None, self._facts(None), moment="finish")
            with self._store.holding(self._stream()) as stream:
                report = self._judge(stream, checker.report, request)
                if log:
                    checker.log(report, request, self._id)
            if log and report:
                self.reset_guidance()
            return report
        except Exception as error:
            return Report(error=describe(error))

    def _facts_for(self, checker: Checker, request: Request, extra: Facts | None) -> Facts:
        """A context function is not shown a malformed call: the agent must hear what is wrong with it."""
        if request.error and callable(self._context) and (request.action is None or checker.policy.tools):
            return {}
        return self._facts(extra, request.action)

    def _facts(self, extra: Facts | None, action: Action | None = None) -> Facts:
        given: Any = ask_context(self._context, action) if callable(self._context) else self._context
        if extra is None and (given is None or type(given) is dict):
            return given or {}
        given = wait(given, _CONTEXT_SECONDS)
        parts = [simplify(part) for part in (given, extra) if part is not None]
        if not all(isinstance(part, dict) for part in parts):
            raise MalformedError("the context must be a mapping, or a function that returns one")
        return {name: fact for part in parts for name, fact in part.items()}


def ask_context(function: Callable[..., Any], action: Action | None) -> Any:
    """Call a context function, with a copy of the action if it takes one. At a finish that is None."""
    try:
        first = next(iter(inspect.signature(function).parameters.values()), None)
    except ValueError:  # Some built-in functions have no signature.
        first = None
    if first is None or first.kind > first.POSITIONAL_OR_KEYWORD:
        return function()
    if first.default is not first.empty and first.name != "action":
        return function()
    return function(action and Action(action.tool, jsonable(action.args), action.id))


def _as_judged(checker: Checker, action: Any) -> Action:
    """With defaults and coercions applied, so that every spelling of one call is that call."""
    request = checker.request(action)
    # A check says what is wrong with a call, and one that ran all the same still counts.
    found = request.action or request.valid_action()
    return Action(found.tool, found.args, str(found.id) if found.id else None)


def _usable(given: Iterable[Approval], call_id: str | None) -> list[Approval]:
    """One live approval from each approver: the one that this call was given, before others."""
    ranked = sorted(given, key=lambda approval: approval.call_id == call_id)
    return list({approval.by: approval for approval in ranked if approval.expires > time.time()}.values())


def _time_of(context: Facts) -> str:
    """A step is timed by the clock that rules compare it with: the context's `now`, where there is one."""
    if "now" in context:
        with suppress(MalformedError):
            if now := iso_time(context["now"]):
                return now
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    return f"{_second(seconds)}.{microseconds:06}+00:00"


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:19]


def _seconds(length: timedelta | float, name: str) -> float:
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if not seconds > 0:
        raise ValueError(f"`{name}` must be a positive timedelta or number of seconds")
    return seconds


def _was_cut_off(result: Any) -> bool:
    """By a time-out, a broken connection or a cancellation."""
    if isinstance(result, Exception):
        return isinstance(result, TimeoutError | ConnectionError)
    return isinstance(result, BaseException)


def _storable(result: Any) -> Any:
    """A call has run whatever it returned, so no result is refused."""
    if isinstance(result, BaseException):
        return f"Error: {describe(result)}"
    try:
        return result.decode(errors="replace") if isinstance(result, bytes) else jsonable(result)
    except MalformedError:
        return f"<{type(result).__name__}>"
