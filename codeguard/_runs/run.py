"""One conversation under one policy."""

import os
import time
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from codeguard._checker import Checker
from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError, StoreError
from codeguard._core.history import History, read_role
from codeguard._core.request import Request
from codeguard._core.results import Failure, failure_test, parse_result, read_outcome
from codeguard._core.values import jsonable, simplify
from codeguard._core.verdict import Obligation, Report, Verdict, describe, undecided
from codeguard._core.waiting import off_loop, wait
from codeguard._runs.books import Books, Check, digest_of, time_of
from codeguard._runs.sharing import Needs, needs_of
from codeguard._runs.store import Store

Facts = Mapping[str, Any]
Context = Facts | Callable[[], Facts | Awaitable[Facts]] | None

_CONTEXT_SECONDS = 60


class Run:
    """The conversation, the checked actions and their real results. Make one with `guard.run`.

    Threads can share a run, and so can processes that share its store and its id.
    """

    def __init__(
        self,
        checker: Checker,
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
        self.checker, self._context = checker, context
        self._id = os.urandom(16).hex() if id is None else str(id)
        self._is_failure = failure_test(failed)
        self._max_guidance = max_guidance
        self._known: tuple[object, Needs] = None, Needs()
        self._books = Books(store, self._id, str(key), _span(retention, "retention"))
        # Until someone knows its id, a run cannot be resumed, and need not outlive this object.
        self._unnamed = (
            None if id is not None else weakref.finalize(self, store.forget, self._books.journal.stream)
        )

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    @property
    def id(self) -> str:
        """Give this to `guard.run` to resume."""
        if self._unnamed is not None:
            self._unnamed.detach()
        return self._id

    @property
    def history(self) -> History:
        """A copy of the steps and messages so far."""
        from copy import deepcopy

        with self._books.current() as journal:
            return deepcopy(journal.history)

    @property
    def failed(self) -> bool:
        """Whether the run ended with its guidance used up and its work not done."""
        with self._books.current() as journal:
            return journal.failed

    def check(self, action: Any, *, context: Facts | None = None) -> Verdict:
        """Judge an action. An allowed one counts against limits at once, until it fails or is cancelled."""
        request = self.checker.request(action)
        if request.action is None:
            return self._undecided(self.checker.judge(request))

        def judge(history: History, approved_by: Sequence[str]) -> Verdict:
            request.history, request.approved_by = history, approved_by
            return self.checker.judge(request)

        try:
            facts = request.context = self._facts(context)
            check = Check(
                judge, self._needs, lambda verdict, *_: self.checker.log(verdict, request, self._id)
            )
            return self._books.reserve(request.action, facts, check)
        except Exception as error:
            return self._undecided(undecided(error, request.action))

    def record(self, action: Any, result: Any = None, *, ok: bool | None = True, error: bool = False) -> None:
        """Say what a call returned or raised. `ok=False` states that it had no effect, and releases it.

        The outcome is unknown with `ok=None`. Unless `failed` declares it, so is an exception, a result
        that looks like a failure, and one that the host marks as an `error`.
        Raises StoreError if the store cannot be written. The reservation then stays.
        """
        if isinstance(ok, str):
            raise TypeError(f"`ok` must be True, False or None, not {ok!r}")
        result = parse_result(result)
        status = read_outcome(result, self._is_failure, ok=ok, error=error)
        judged = self._as_judged(action)

        def unchecked() -> tuple[Facts, Needs]:
            self.checker.loader.rules_for(judged.tool)  # Loads the rules, if no check has.
            return self._facts(None), self._needs()

        self._books.settle(
            judged,
            status,
            _storable(result),
            unchecked,
            final=ok is not None and judged.id is None,
        )

    def cancel(self, action: Any) -> None:
        """Release an allowed action that was never run."""
        self._books.settle(self._as_judged(action), "failed", None, None)

    def message(self, role: str, text: str) -> None:
        """Add a turn of the conversation, by the "user", the "assistant" or the "system"."""
        if not isinstance(text, str):
            raise TypeError(f"a message's text must be a string, not {type(text).__name__}")
        role = read_role(role)
        now = time_of(self._context if isinstance(self._context, Mapping) else {})
        with self._books.current() as journal:
            # Guidance reaches the agent as a user's turn, but must not vouch for the values that it quotes.
            if role == "assistant" or text.strip() not in journal.guidance:
                self._books.write({"event": "message", "role": role, "text": text, "time": now})

    def approve(self, action: Any, *, by: str, expires: timedelta | float = timedelta(hours=1)) -> None:
        """State that `by` approved this tool with these arguments. One allowed check uses the approval up."""
        if not isinstance(by, str) or not by.strip():
            raise ValueError("`by` must name the approver")
        judged = self._as_judged(action)
        until = time.time() + _span(expires, "expires").total_seconds()
        event = {
            "event": "approval",
            "digest": digest_of(judged),
            "id": judged.id,
            "by": by,
            "expires": until,
        }
        with self._books.current():
            self._books.write(event)

    def reminder(self, tool: str) -> str:
        """The rules that govern a tool, to show the agent just before the call. Empty if there are none."""
        texts = dict.fromkeys(rule.text for rule in self.checker.loader.rules_for(tool) if not rule.shadow)
        if not texts or self.checker.shadow:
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
        if report:
            return None
        # A store that is down cannot count, and an agent that is sent back uncounted never stops.
        with suppress(StoreError):
            for _ in self._books.attempts():
                with self._books.current() as journal:
                    if not report.obligations or journal.guided >= self._max_guidance:
                        self._books.write({"event": "ended", "failed": True})
                        return None
                    if self._books.write({"event": "guided", "text": report.feedback}, journal.version):
                        return report.feedback
        return None

    def check_message(self, text: str) -> Verdict:
        """`verify` if the agent's message claims a success that no result confirms. It is not recorded."""
        from codeguard._runs.claims import judge_message

        try:
            with self._books.current() as journal:
                tools = [tool.name for tool in self.checker.policy.tools]
                verdict = judge_message(text, journal.history, tools, self.checker.shadow)
                self.checker.log(verdict, Request(history=journal.history), self._id, "message")
                return verdict
        except Exception as error:
            return undecided(error)

    def verify_state(self, before: Any, after: Any, receipts: Iterable[Any] = ()) -> Verdict:
        """Judge what really changed between two snapshots, by the policy's rules about state."""
        from codeguard._state import compare

        try:
            state, facts = compare(before, after, receipts), self._facts(None)
            verdict = self.checker.after(state, facts)
            self.checker.log(verdict, Request(None, facts, moment="after", state=state), self._id)
            return verdict
        except Exception as error:
            return undecided(error)

    async def acheck(self, action: Any, *, context: Facts | None = None) -> Verdict:
        """`check`, without blocking the event loop."""
        return await off_loop(self.check, action, context=context)

    async def arecord(
        self, action: Any, result: Any = None, *, ok: bool | None = True, error: bool = False
    ) -> None:
        """`record`, without blocking the event loop."""
        await off_loop(self.record, action, result, ok=ok, error=error)

    async def acancel(self, action: Any) -> None:
        """`cancel`, without blocking the event loop."""
        await off_loop(self.cancel, action)

    async def amessage(self, role: str, text: str) -> None:
        """`message`, without blocking the event loop."""
        await off_loop(self.message, role, text)

    async def aapprove(
        self, action: Any, *, by: str, expires: timedelta | float = timedelta(hours=1)
    ) -> None:
        """`approve`, without blocking the event loop."""
        await off_loop(self.approve, action, by=by, expires=expires)

    async def areminder(self, tool: str) -> str:
        """`reminder`, without blocking the event loop."""
        return await off_loop(self.reminder, tool)

    async def aobligations(self) -> tuple[Obligation, ...]:
        """`obligations`, without blocking the event loop."""
        return await off_loop(self.obligations)

    async def afinish(self) -> Report:
        """`finish`, without blocking the event loop."""
        return await off_loop(self.finish)

    async def aguidance(self, report: Report | None = None) -> str | None:
        """`guidance`, without blocking the event loop."""
        return await off_loop(self.guidance, report)

    async def acheck_message(self, text: str) -> Verdict:
        """`check_message`, without blocking the event loop."""
        return await off_loop(self.check_message, text)

    async def averify_state(self, before: Any, after: Any, receipts: Iterable[Any] = ()) -> Verdict:
        """`verify_state`, without blocking the event loop."""
        return await off_loop(self.verify_state, before, after, receipts)

    def _report(self, *, log: bool) -> Report:
        try:
            facts = self._facts(None)
            judge = partial(self.checker.finish, facts)
            with self._books.current() as journal, self._books.judging(judge, "", facts) as (report, _):
                if log:
                    self.checker.log(report, Request(None, facts, journal.history, moment="finish"), self._id)
                if log and report and (journal.guided or journal.failed):
                    self._books.write({"event": "ended", "failed": False})
                return report
        except Exception as error:
            return Report(error=describe(error))

    def _facts(self, extra: Facts | None) -> Facts:
        given = wait(self._context() if callable(self._context) else self._context, _CONTEXT_SECONDS)
        parts = [simplify(part) for part in (given, extra) if part is not None]
        if not all(isinstance(part, dict) for part in parts):
            raise MalformedError("the context must be a mapping, or a function that returns one")
        return parts[0] if len(parts) == 1 else {name: fact for part in parts for name, fact in part.items()}

    def _as_judged(self, action: Any) -> Action:
        """With defaults and coercions applied, so that every spelling of one call is that call."""
        request = self.checker.request(action)
        # A check says what is wrong with a call, and one that ran all the same still counts.
        return request.action or request.valid_action()

    def _needs(self) -> Needs:
        rules = self.checker.loader.rules
        if self._known[0] is not rules:
            self._known = rules, needs_of(rules)
        return self._known[1]

    def _undecided(self, verdict: Verdict) -> Verdict:
        with suppress(StoreError):  # It is a refusal either way.
            self.checker.log(verdict, Request(), self._id)
        return verdict


def _span(length: timedelta | float, name: str) -> timedelta:
    span = length if isinstance(length, timedelta) else timedelta(seconds=length)
    if span <= timedelta(0):
        raise ValueError(f"`{name}` must be a positive timedelta or number of seconds")
    return span


def _storable(result: Any) -> Any:
    """A call has run whatever it returned, so no result is refused."""
    if isinstance(result, BaseException):
        return f"Error: {describe(result)}"
    try:
        return result.decode(errors="replace") if isinstance(result, bytes) else jsonable(result)
    except MalformedError:
        return f"<{type(result).__name__}>"
