"""The work that every adapter shares. An adapter only translates to and from its framework.

Everything here may block, so async adapters call it through `off_loop`.
"""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.hashing import digest
from codeguard._core.results import Failure
from codeguard._core.verdict import Obligation, Report, describe, undecided
from codeguard._core.waiting import wait
from codeguard._guard import Guard, PolicyLike
from codeguard._loading.cache import log
from codeguard._runs import Run
from codeguard._runs.run import Context, Facts
from codeguard.integrations._arguments import Call
from codeguard.integrations._ticket import Alone, Ticket, outer_run, preview, refused_for
from codeguard.integrations._tools import Catalogue
from codeguard.integrations._transcript import Turn

_RUN_OPTIONS = ("key", "failed", "retention", "max_guidance")
_OPTION_SECONDS = 30


class Options(TypedDict, total=False):
    """What every adapter takes. A function among them receives the framework's own context."""

    guard: Guard
    context: Facts | Callable[..., Facts | Awaitable[Facts]]
    conversation_id: str | Callable[..., str | Awaitable[str]]
    approver: str | Callable[..., str | Awaitable[str]]
    finish: Literal["turn", "conversation"]
    check_claims: bool
    key: str | Callable[..., str | Awaitable[str]]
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


class Supervisor:
    """One policy and one guard, for any number of conversations."""

    def __init__(self, policy: PolicyLike, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option {min(unknown)!r}; use {', '.join(Options.__annotations__)}")
        if options.get("finish", "turn") not in ("turn", "conversation"):
            raise ValueError(f'finish must be "turn" or "conversation", not {options["finish"]!r}')
        self.options = options
        self.guard = options.get("guard") or Guard()
        program = self.guard.load(policy)
        if self.guard.frozen and not program.loader.declared:
            log.warning(
                "%s declares no tools, so it cannot be compiled ahead for a frozen guard. "
                "Write them to a file with codeguard.integrations.save_tools, and name it as `tools`.",
                program.policy.name,
            )
        self.catalogue = Catalogue(program.policy)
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
        return self._run(id, context, self.name("key", ()) if key is None else key, **more)

    def open(self, scene: Scene) -> Run:
        """The scene's run, with its new messages recorded."""
        id = scene.id
        if "conversation_id" in self.options:
            id = self.name("conversation_id", scene.host)
        context = partial(self._option, "context", scene.host) if scene.context is None else scene.context
        run = self._run(id, context, self.name("key", scene.host), Run if id else Alone, scene.tools)
        if id and scene.turns and outer_run.get() is None:
            run.follow(scene.turns)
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
            return pending.checked(action)
        except Exception as error:
            return refused_for(error)

    def approver(self, scene: Scene) -> str:
        return self.name("approver", scene.host) or "user"

    def name(self, option: str, host: tuple[Any, ...]) -> str:
        """An option that names something. One that differed for each call would lift every limit."""
        given = self._option(option, host)
        # Awaited on a thread, since `conversation` may be called on the loop's own.
        value = wait(given, _OPTION_SECONDS)
        needed = option == "conversation_id" or (option == "key" and callable(self.options.get(option)))
        if value is None and not needed:
            return ""
        text = str(value)
        if value is None or " at 0x" in text or (option == "conversation_id" and not text):
            raise ValueError(f"`{option}` gave {value!r:.60}, which is no id; return a string")
        return text

    def close(self, scene: Callable[[], Scene], *, can_go_back: bool = True) -> str | None:
        """The agent wants to stop: None lets it, and a text sends it back. Raises UnfinishedError."""
        at_each_turn = self.options.get("finish", "turn") == "turn"
        try:
            where = scene()
            run = self.open(where)
            outer = outer_run.get()
            if outer is not None and (outer._id, outer._store) == (run._id, run._store):
                return None
            report = self._report(run, where, at_each_turn)
        except Exception as error:
            if at_each_turn and self._has_duties() is not False:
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
                run.reset_guidance()
            return Report()
        report = run.finish()
        if report.error and not report.obligations:
            has_duties = self._has_duties()
            # Rules that cannot be loaded have refused every call, and the agent may say so.
            if has_duties is False or (has_duties is None and not run.history):
                log.error("Obligations could not be checked: %s", report.error)
                return Report()
        return report

    def _has_duties(self) -> bool | None:
        """Whether any rule is about finishing. None if the rules cannot be loaded."""
        try:
            return self.guard.load(self.catalogue.policy()).loader.has_rules("finish")
        except Exception:
            return None

    def _option(self, name: str, host: tuple[Any, ...]) -> Any:
        value = self.options.get(name)
        return value(*host) if callable(value) else value

    def _run(
        self, id: str | None, context: Context, key: Any, kind: type[Run] = Run, tools: Iterable[Any] = ()
    ) -> Run:
        options: dict[str, Any] = {name: v for name, v in self.options.items() if name in _RUN_OPTIONS}
        program = self.guard.load(self.catalogue.policy(tools))
        options["key"] = key or ""
        return kind(program, self.guard.store, context, id, **options)

    def note(self, key: Any, value: str) -> None:
        """Keep a fact that a framework forgets between a pause and a resume, where any process finds it."""
        kept = self.options.get("retention", timedelta(days=90))
        self.guard.store.note(
            digest(json.dumps(key)), value, kept.total_seconds() if isinstance(kept, timedelta) else kept
        )

    def notes(self, key: Any) -> set[str]:
        return self.guard.store.notes(digest(json.dumps(key)))


class Adapter:
    """What the adapters for frameworks have in common."""

    _supervisor: Supervisor

    def conversation(self, id: str, *, context: Context = None, key: str | None = None) -> Run:
        """A conversation's `Run`: for its history, or to `finish()` a chat.

        The framework's context does not exist here, so give `context` and `key` if they were functions of it.
        """
        run: Run = self._supervisor.conversation(id, context, key)
        return run
