"""One conversation under one policy."""

import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import timedelta
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from codeguard._checker import Checker
from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError, StoreError
from codeguard._core.history import History, read_role
from codeguard._core.request import Request
from codeguard._core.results import Failure, failure_test, parse_result, read_outcome
from codeguard._core.values import jsonable
from codeguard._core.verdict import Obligation, Report, Verdict, describe, undecided
from codeguard._core.waiting import off_loop
from codeguard._runs.context import Context, Facts, facts_of, time_of
from codeguard._runs.recorder import Recorder
from codeguard._runs.store import Store
from codeguard._runs.stream import CANCELLED, Turn, digest_of

P = ParamSpec("P")
T = TypeVar("T")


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
        load: Callable[[], Checker],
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
        self._load, self._context = load, context
        self._is_failure, self._max_guidance = failure_test(failed), max_guidance
        self._recorder = Recorder(store, id, key, seconds_of(retention, "retention"))
        self._store, self._stream = store, self._recorder.stream

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    @property
    def id(self) -> str:
        """Give this to `guard.run` to resume."""
        self._store.keep(self._stream)
        return self._recorder.id

    @property
    def checker(self) -> Checker:
        """The run's policy as it is now."""
        return self._load()

    @property
    def history(self) -> History:
        """A copy of the steps and messages so far."""
        with self._store.holding(self._stream) as stream:
            return deepcopy(stream.history)

    @property
    def is_empty(self) -> bool:
        """Whether the run has no step and no message yet."""
        with self._store.holding(self._stream) as stream:
            return not (stream.history or stream.history.messages)

    @property
    def failed(self) -> bool:
        """Whether the run ended with its guidance used up and its work not done."""
        with self._store.holding(self._stream) as stream:
            return stream.failed

    def check(self, action: Any, *, context: Facts | None = None) -> Verdict:
        """Judge an action. An allowed one counts against limits at once, until it fails or is cancelled."""
        checker = request = None
        try:
            checker = self._load()
            request = checker.request(action)
            request.context = self._facts(checker, request, context)
            return self._store.atomically(self._stream, self._recorder.reserve, checker, request)
        except Exception as error:
            verdict = undecided(error, request.action if request else None)
            if checker is not None:
                with suppress(StoreError):  # It is a refusal either way.
                    checker.log(verdict, Request(), self._recorder.id)
            return verdict

    def preview(self, action: Any, approved_by: Sequence[str] = (), confirmed: bool = False) -> Verdict:
        """The verdict with just these approvals. Nothing is reserved or logged, so it lets nothing run."""
        try:
            checker = self._load()
            request = checker.request(action)
            request.context = self._facts(checker, request, None)
            request.approved_by, request.confirmed = approved_by, confirmed
            with self._store.holding(self._stream):
                return self._recorder.judge(checker.judge, request)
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
        store, stream, recorder = self._store, self._stream, self._recorder
        # Without an id, a later result is another call's, unless this one's is said to be still to come.
        outcome = {"event": "result", "status": status, "result": result}
        if isinstance(action, Action):  # One that a verdict gave is already as it was judged.
            outcome["final"] = ok is not None and action.id is None
            if store.atomically(stream, recorder.settle, action, None, outcome, over):
                return
        action = self._as_judged(action)
        outcome["final"] = ok is not None and action.id is None
        if not store.atomically(stream, recorder.settle, action, digest_of(action), outcome, over):
            checker = self._load()
            checker.loader.rules_for(action.tool)  # Loads the rules, if no check has.
            store.atomically(stream, recorder.add, checker, action, facts_of(self._context, action), outcome)

    def cancel(self, action: Any) -> None:
        """Release an allowed action that was never run."""
        action = self._as_judged(action)
        self._store.atomically(
            self._stream, self._recorder.settle, action, digest_of(action), CANCELLED, True
        )

    def message(self, role: str, text: str) -> None:
        """Add a turn of the conversation, by the "user", the "assistant" or the "system"."""
        if not isinstance(text, str):
            raise TypeError(f"a message's text must be a string, not {type(text).__name__}")
        self._add_turns([(read_role(role), text)], only_new=False)

    def follow(self, turns: Sequence[Turn]) -> None:
        """Add what is new in a whole conversation of (role, text), whose start may have been trimmed."""
        self._add_turns(turns, only_new=True)

    def approve(self, action: Any, *, by: str, expires: timedelta | float = timedelta(hours=1)) -> None:
        """State that `by` approved this tool with these arguments. One allowed check uses the approval up."""
        if not isinstance(by, str) or not by.strip():
            raise ValueError("`by` must name the approver")
        self._grant(action, expires, event="approval", by=by)

    def confirm(self, action: Any, *, expires: timedelta | float = timedelta(hours=1)) -> None:
        """State that the user agreed to this tool with these arguments. One allowed check uses that up."""
        self._grant(action, expires, event="confirmed")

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
        # A store that is down cannot count, and an agent that is sent back uncounted never stops.
        with suppress(StoreError):
            send_back = self._recorder.send_back
            if not report and self._store.atomically(self._stream, send_back, report, self._max_guidance):
                return report.feedback
        return None

    def reset_guidance(self) -> None:
        """Give the agent its full number of tries again, as a clean `finish` does."""
        with self._store.holding(self._stream) as stream:
            if stream.guided or stream.failed:
                self._recorder.write({"event": "ended", "failed": False})

    def check_message(self, text: str) -> Verdict:
        """`verify` if the agent's message claims a success that no result confirms. It is not recorded."""
        from codeguard._runs.claims import judge_message

        try:
            checker = self._load()
            with self._store.holding(self._stream) as stream:
                tools = [tool.name for tool in checker.policy.tools]
                verdict = judge_message(text, stream.history, tools, checker.shadow)
                checker.log(verdict, Request(history=stream.history), self._recorder.id, "message")
                return verdict
        except Exception as error:
            return undecided(error)

    def verify_state(self, before: Any, after: Any, receipts: Iterable[Any] = ()) -> Verdict:
        """Judge what really changed between two snapshots, by the policy's rules about state."""
        from codeguard._state import compare

        try:
            checker, state, facts = self._load(), compare(before, after, receipts), facts_of(self._context)
            request = Request(None, facts, moment="after", state=state)
            verdict = checker.judge_state(request)
            checker.log(verdict, request, self._recorder.id)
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

    def _add_turns(self, turns: Sequence[Turn], *, only_new: bool) -> None:
        now = time_of(self._context if isinstance(self._context, Mapping) else {})
        self._store.atomically(self._stream, self._recorder.add_turns, turns, now, only_new)

    def _grant(self, action: Any, expires: timedelta | float, **event: str) -> None:
        action, until = self._as_judged(action), time.time() + seconds_of(expires, "expires")
        bound = {"digest": digest_of(action), "id": action.id, "expires": until}
        self._store.atomically(self._stream, self._recorder.write, event | bound)

    def _report(self, *, log: bool) -> Report:
        try:
            checker, request = self._load(), Request(None, facts_of(self._context), moment="finish")
            with self._store.holding(self._stream):
                report = self._recorder.judge(checker.report, request)
                if log:
                    checker.log(report, request, self._recorder.id)
            if log and report:
                self.reset_guidance()
            return report
        except Exception as error:
            return Report(error=describe(error))

    def _facts(self, checker: Checker, request: Request, extra: Facts | None) -> Facts:
        if extra is None and type(self._context) is dict:
            return self._context
        # A context function is not shown a malformed call: the agent must hear what is wrong with it.
        if request.error and callable(self._context) and (request.action is None or checker.policy.tools):
            return {}
        return facts_of(self._context, request.action, extra)

    def _as_judged(self, action: Any) -> Action:
        """With defaults and coercions applied, so that every spelling of one call is that call."""
        request = self._load().request(action)
        # A check says what is wrong with a call, and one that ran all the same still counts.
        return request.action or request.valid_action()


def seconds_of(length: timedelta | float, name: str) -> float:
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
