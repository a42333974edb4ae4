"""The work that every adapter shares. An adapter only translates to and from its framework.

Everything here may block, so async adapters call it through `off_loop`.
"""

import hashlib
import json
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

from codeguard._action import Action
from codeguard._errors import CodeguardError, MalformedError
from codeguard._guard import Guard, PolicyLike
from codeguard._programs.cache import log
from codeguard._results import Failure
from codeguard._runs import Run
from codeguard._runs.run import Context, Facts
from codeguard._runs.store import Version, Write
from codeguard._verdict import Obligation, Report, Verdict, describe, undecided
from codeguard.integrations._arguments import Call
from codeguard.integrations._tools import Catalogue
from codeguard.integrations._transcript import Turn, add_new_turns, forget_guidance

DECLINED = "A person declined this action, so it was not run. Do not retry it; tell the user."
# An approval is used up by the check that follows it. One that is left over must not wait for another call.
_APPROVAL_SECONDS = 120
_RUN_OPTIONS = ("key", "failed", "retention", "max_guidance")

# The run whose tool is running. An agent inside that tool takes its orders from a model, not from the user.
_outer: ContextVar[Run | None] = ContextVar("codeguard_outer_run", default=None)


class Options(TypedDict, total=False):
    """What every adapter takes. A function among them receives the framework's own context."""

    guard: Guard
    context: Facts | Callable[..., Facts | Awaitable[Facts]]
    conversation_id: str | Callable[..., str]
    approver: str | Callable[..., str]
    finish: Literal["turn", "conversation"]
    check_claims: bool
    key: str | Callable[..., str]
    failed: Failure
    retention: timedelta | float
    max_guidance: int


class UnfinishedError(CodeguardError):
    """The agent ended with obligations open, or the guard could not tell. `report` has the details."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        duties = "; ".join(duty.action for duty in self.report.obligations)
        return f"the agent left this undone: {duties}" if duties else f"unknown duties: {self.report.error}"


@dataclass(frozen=True)
class Scene:
    """Where a call or a finish happens. `id` is None if the conversation is unknown."""

    host: tuple[Any, ...]
    id: str | None
    tools: Iterable[Mapping[str, Any]] = ()
    turns: Sequence[Turn] = ()
    context: Context = None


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
            return self._checked(self.action)
        except Exception as error:
            return _refused(error)

    def _checked(self, action: Action) -> "Ticket":
        assert self.run is not None and self.call is not None
        ticket = replace(self, verdict=self.run.check(action))
        if ticket.verdict.error and not ticket.verdict._fault:
            log.error("A call of %s was refused: %s", action.tool, ticket.verdict.error)
        if not ticket.allowed:
            return ticket
        normalize = self.run._program.normalize
        try:
            args = self.call.to_run(
                ticket.action.args, lambda seen: normalize(Action(action.tool, seen)).args
            )
        except Exception:
            ticket.cancel()
            raise
        return replace(ticket, args=args)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around the tool's body."""
        token = _outer.set(self.run)
        try:
            yield
        finally:
            _outer.reset(token)

    def record(self, result: Any, ok: bool | None = True) -> None:
        """The call has run, so its result must reach the agent even if it cannot be stored."""
        assert self.run is not None
        try:
            self.run.record(self.action, result, ok=ok)
        except Exception as error:
            log.error("The result of %s is not recorded: %s", self.action.tool, describe(error))

    def raised(self, error: BaseException) -> None:
        self.record(error, None if _may_have_happened(error) else False)

    def cancel(self) -> None:
        """Release the call's reservation, if it has one. Failing that it counts, which is the safe side."""
        if self.run is not None and self.verdict.action is not None and (self.allowed or self.action.id):
            with suppress(CodeguardError):
                self.run.cancel(self.action)


def _may_have_happened(error: BaseException | None) -> bool:
    """A call that was cut off may have had its effect, so it must go on counting against limits."""
    for _ in range(8):
        if error is None:
            break
        names = " ".join(kind.__name__ for kind in type(error).__mro__)
        if not isinstance(error, Exception) or any(w in names for w in ("Timeout", "Connection", "Cancel")):
            return True
        error = error.__cause__ or error.__context__
    return False


def _refused(error: Exception) -> Ticket:
    if not isinstance(error, MalformedError):
        log.error("A call was refused: %s", describe(error))
    return Ticket(undecided(error, agents_fault=isinstance(error, MalformedError)))


class _Alone(Run):
    """A call whose conversation is unknown. An empty history would lift every limit, so it has none."""

    _approved_by: tuple[str, ...] = ()

    def check(self, action: Any, *, context: Facts | None = None) -> Verdict:
        facts = self._facts(context)
        verdict = self._program.check(action, facts, None, self._approved_by)
        self._log(verdict, facts, None, self._approved_by)
        return verdict

    def approve(self, action: Any, *, by: str, expires: timedelta | float = 0) -> None:
        self._approved_by = (by,)

    def record(self, action: Any, result: Any = None, *, ok: bool | None = True) -> None:
        pass


def preview(run: Run, action: Action, approved_by: Sequence[str] = ()) -> Verdict:
    """The verdict that a check would give, with nothing reserved, approved or logged."""
    facts = run._facts(None)
    judge = partial(run._program.check, action, facts, approved_by=approved_by)
    if isinstance(run, _Alone):
        return judge()
    with run._books.current(), run._books.judging(judge, action.tool, facts) as (verdict, _):
        return verdict


class Supervisor:
    """One policy and one guard, for any number of conversations."""

    def __init__(self, policy: PolicyLike, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option {min(unknown)!r}; use {', '.join(Options.__annotations__)}")
        if options.get("finish", "turn") not in ("turn", "conversation"):
            raise ValueError(f'finish must be "turn" or "conversation", not {options["finish"]!r}')
        self.options = options
        self.guard = options.get("guard") or Guard()
        self.catalogue = Catalogue(self.guard._prepare(policy).policy)
        self._locks = [threading.Lock() for _ in range(32)]
        self.conversation(None, key="")  # A bad option raises here, and not at the first call.

    def conversation(
        self, id: str | None, context: Context = None, key: str | None = None, **more: Any
    ) -> Any:
        """A run for the application's own use, where there is no framework's context to give to options."""
        if key is None and callable(self.options.get("key")):
            raise ValueError(
                "the adapter's `key` is a function of the framework's context, so pass `key=` here"
            )
        if context is None and not callable(self.options.get("context")):
            context = self._option("context", ())
        return self._run(id, context, self._option("key", ()) if key is None else key, **more)

    def open(self, scene: Scene) -> Run:
        """The scene's run, with its new messages recorded."""
        id = scene.id
        if "conversation_id" in self.options and not (id := self._option("conversation_id", scene.host)):
            raise ValueError(f"conversation_id gave {id!r}, which is no id")
        context = partial(self._option, "context", scene.host) if scene.context is None else scene.context
        run = self._run(id, context, self._option("key", scene.host), Run if id else _Alone, scene.tools)
        if id and scene.turns and _outer.get() is None:
            with self._locks[hash(id) % len(self._locks)]:
                add_new_turns(run, scene.turns)
        return run

    def admit(self, scene: Callable[[], Scene], call: Callable[[], Call], *, peek: bool = False) -> Ticket:
        """Check a call. It takes functions, so that an adapter's own failures become refusals too.

        A `peek` reserves nothing, and its ticket lets nothing run.
        """
        try:
            try:
                where = scene()
                run = self.open(where)
            except MalformedError as error:
                raise CodeguardError(str(error)) from error  # This one is not the agent's to correct.
            made = call()
            action = Action(made.tool, made.seen(), made.id)
            if peek:
                return Ticket(preview(run, action))
            pending = Ticket(undecided("unchecked"), made, run, lambda: self.approver(where))
            return pending._checked(action)
        except Exception as error:
            return _refused(error)

    def approver(self, scene: Scene) -> str:
        return str(self._option("approver", scene.host) or "user")

    def close(self, scene: Callable[[], Scene], *, can_go_back: bool = True) -> str | None:
        """The agent wants to stop: None lets it, and a text sends it back. Raises UnfinishedError."""
        at_each_turn = self.options.get("finish", "turn") == "turn"
        try:
            where = scene()
            run = self.open(where)
            outer = _outer.get()
            if outer is not None and (outer._id, outer._guard) == (run._id, run._guard):
                return None
            report = self._report(run, where, at_each_turn)
        except Exception as error:
            if at_each_turn and self._may_have_duties():
                raise UnfinishedError(Report(error=describe(error))) from error
            log.error("The end of a turn is not recorded: %s", describe(error))
            return None
        if report:
            return None
        if can_go_back and (guidance := run.guidance(report)) is not None:
            return guidance
        raise UnfinishedError(report)

    def _report(self, run: Run, scene: Scene, at_each_turn: bool) -> Report:
        if self.options.get("check_claims") and scene.turns and scene.turns[-1][0] == "assistant":
            verdict = run.check_message(scene.turns[-1][1])
            if not verdict:
                claims = [Obligation(f"Confirm or take back: {reason.message}") for reason in verdict.reasons]
                return Report((*(run.obligations() if at_each_turn else ()), *claims), verdict.error)
        if not at_each_turn:
            if self.options.get("check_claims"):
                forget_guidance(run)
            return Report()
        report = run.finish()
        if report.error and not report.obligations and not (self._may_have_duties() and run.history):
            log.error("Obligations could not be checked: %s", report.error)
            return Report()
        return report

    def _may_have_duties(self) -> bool:
        try:
            rules = self.guard._prepare(self.catalogue.policy())._load(None)[0].rules
            return any(rule.moment == "finish" for rule in rules)
        except Exception:
            return True

    def _option(self, name: str, host: tuple[Any, ...]) -> Any:
        value = self.options.get(name)
        return value(*host) if callable(value) else value

    def _run(
        self, id: str | None, context: Context, key: Any, kind: type[Run] = Run, tools: Iterable[Any] = ()
    ) -> Run:
        options: dict[str, Any] = {name: v for name, v in self.options.items() if name in _RUN_OPTIONS}
        program = self.guard._prepare(self.catalogue.policy(tools))
        return kind(self.guard, program, context, id, **options | {"key": key or ""})

    def note(self, key: Any, value: str) -> None:
        """Keep a fact that a framework forgets between a pause and a resume, where any process finds it."""
        if value not in self.notes(key):
            kept = self.options.get("retention", timedelta(days=90))
            until = time.time() + (kept.total_seconds() if isinstance(kept, timedelta) else kept)
            self.guard._store.append(
                [Write(_stream(key), json.dumps({"event": "note", "text": value}))], until
            )

    def notes(self, key: Any) -> set[str]:
        return {json.loads(event)["text"] for event in self.guard._store.read(_stream(key), Version())[1]}


def outer_id() -> str | None:
    """The conversation of the guarded tool that this code runs in, if any."""
    run = _outer.get()
    return None if run is None or isinstance(run, _Alone) else run._id


def _stream(key: Any) -> str:
    return f"note {hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}"


class Adapter:
    """What the adapters for frameworks have in common."""

    _supervisor: Supervisor

    def conversation(self, id: str, *, context: Context = None, key: str | None = None) -> Run:
        """A conversation's `Run`: for its history, or to `finish()` a chat.

        The framework's context does not exist here, so give `context` and `key` if they were functions of it.
        """
        run: Run = self._supervisor.conversation(id, context, key)
        return run
