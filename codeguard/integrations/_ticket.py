"""One call's way from its check, through any approval, to its result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.verdict import Report, Verdict, describe, undecided
from codeguard._loading.cache import log
from codeguard._runs import Run
from codeguard._runs.run import Facts
from codeguard.integrations._arguments import Call

DECLINED = "A person declined this action, so it was not run. Do not retry it; tell the user."
# An approval is used up by the check that follows it. One that is left over must not wait for another call.
_APPROVAL_SECONDS = 120

# The run whose tool is running. An agent inside that tool takes its orders from a model, not from the user.
outer_run: ContextVar[Run | None] = ContextVar("codeguard_outer_run", default=None)


@dataclass(frozen=True)
class Ticket:
    """The answer to one call. If it is allowed, the tool must run with `args` and no others."""

    verdict: Verdict
    call: Call | None = None
    run: Run | None = None
    approver: Callable[[], str] = str
    args: Any = None
    declined: str | None = None

    @property
    def allowed(self) -> bool:
        return self.verdict.allowed and self.declined is None

    @property
    def feedback(self) -> str:
        return self.verdict.feedback if self.declined is None else f"{DECLINED} {self.declined}".strip()

    @property
    def action(self) -> Action:
        assert self.verdict.action is not None
        return self.verdict.action

    @property
    def question(self) -> str:
        """Why approval is needed, for the person who decides."""
        return "\n".join(f"{reason.rule_text} ({reason.message})" for reason in self.verdict.reasons)

    def answered(self, yes: bool, by: Any = None, note: str = "") -> "Ticket":
        """After a person's answer. A yes is a fact for the rules, which all run again. Never raises."""
        if not yes:
            self.cancel()
            return replace(self, declined=note) if self.allowed or self.verdict.approvable else self
        if not self.verdict.approvable or self.run is None:
            return self
        try:
            self.run.approve(self.action, by=by or self.approver(), expires=_APPROVAL_SECONDS)
            return self.checked(self.action)
        except Exception as error:
            return refused_for(error)

    def checked(self, action: Action) -> "Ticket":
        assert self.run is not None and self.call is not None
        ticket = replace(self, verdict=self.run.check(action))
        if ticket.verdict.error and not ticket.verdict.agents_fault:
            log.error("A call of %s was refused: %s", action.tool, ticket.verdict.error)
        if not ticket.allowed:
            return ticket
        read = self.run.checker.request
        try:
            args = self.call.to_run(
                ticket.action.args, lambda seen: read(Action(action.tool, seen)).valid_action().args
            )
        except Exception:
            ticket.cancel()
            raise
        return replace(ticket, args=args)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around the tool's body."""
        token = outer_run.set(self.run)
        try:
            yield
        finally:
            outer_run.reset(token)

    def record(self, result: Any, ok: bool | None = True) -> None:
        """The call has run, so its result must reach the agent even if it cannot be stored."""
        assert self.run is not None
        try:
            self.run.record(self.action, result, ok=ok)
        except Exception as error:
            log.error("The result of %s is not recorded: %s", self.action.tool, describe(error))

    def raised(self, error: BaseException) -> None:
        self.record(error, None if may_have_happened(error) else False)

    def cancel(self) -> None:
        """Release the call's reservation, if it has one. Failing that it counts, which is the safe side."""
        if self.run is not None and self.verdict.action is not None and (self.allowed or self.action.id):
            with suppress(CodeguardError):
                self.run.cancel(self.action)


def may_have_happened(error: BaseException | None) -> bool:
    """A call that was cut off may have had its effect, so it must go on counting against limits."""
    for _ in range(8):
        if error is None:
            break
        names = " ".join(kind.__name__ for kind in type(error).__mro__)
        if not isinstance(error, Exception) or any(w in names for w in ("Timeout", "Connection", "Cancel")):
            return True
        error = error.__cause__ or error.__context__
    return False


def refused_for(error: Exception) -> Ticket:
    if not isinstance(error, MalformedError):
        log.error("A call was refused: %s", describe(error))
    return Ticket(undecided(error, agents_fault=isinstance(error, MalformedError)))


class Alone(Run):
    """A call whose conversation is unknown. An empty history would lift every limit, so it has none."""

    _approved_by: tuple[str, ...] = ()

    def check(self, action: Any, *, context: Facts | None = None) -> Verdict:
        return self.checker.check(action, self._facts(context), None, self._approved_by)

    def approve(self, action: Any, *, by: str, expires: timedelta | float = 0) -> None:
        self._approved_by = (by,)

    def record(self, action: Any, result: Any = None, *, ok: bool | None = True) -> None:
        pass

    def finish(self) -> Report:
        return Report(error="the conversation is unknown; set the option `conversation_id`")


def preview(run: Run, action: Action, approved_by: Sequence[str] = ()) -> Verdict:
    """The verdict that a check would give, with nothing reserved, approved or logged."""
    if not isinstance(run, Alone):
        return run.preview(action, approved_by)
    return run.checker.judge(replace(run.checker.request(action, run._facts(None)), approved_by=approved_by))


def outer_id() -> str | None:
    """The conversation of the guarded tool that this code runs in, if any."""
    run = outer_run.get()
    return None if run is None or isinstance(run, Alone) else run._id
