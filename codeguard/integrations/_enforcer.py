"""What every host needs, written once. An adapter only translates to and from its host."""

import json
import threading
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypedDict, TypeVar, Unpack

from codeguard._checker import Checker
from codeguard._core.action import Action
from codeguard._core.errors import CodeguardError
from codeguard._core.hashing import digest
from codeguard._core.results import Failure
from codeguard._core.verdict import Obligation, Report, Verdict, describe
from codeguard._core.waiting import off_loop, wait
from codeguard._guard import Guard, PolicyLike
from codeguard._loading.cache import log
from codeguard._runs import Run
from codeguard._runs.context import Context, Facts
from codeguard._runs.run import seconds_of
from codeguard._runs.stream import Turn
from codeguard.integrations._arguments import ToolCall
from codeguard.integrations._checked_call import CheckedCall, running
from codeguard.integrations._origin import LookUp, NoConversation, Origin, restore
from codeguard.integrations._tools import Catalogue

T = TypeVar("T")

_OPTION_SECONDS = 30
_MARKS_LOOKED_UP = 20


class Options(TypedDict, total=False):
    """What every adapter takes. A function among them receives the framework's own context."""

    guard: Guard
    context: Facts | Callable[..., Facts | Awaitable[Facts]]
    conversation_id: str | Callable[..., str | Awaitable[str]]
    approver: str | Callable[..., str | Awaitable[str]]
    finish: Literal["turn", "conversation"]
    check_claims: bool
    unguarded: Sequence[str] | bool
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


# A function may give it, so that a failure to make it is a refusal too.
OriginLike = Origin | Callable[[], Origin]


class Enforcer:
    """One policy and one guard, for any number of conversations. It takes the options of every adapter."""

    def __init__(self, policy: PolicyLike, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option {min(unknown)!r}; use {', '.join(Options.__annotations__)}")
        if options.get("finish", "turn") not in ("turn", "conversation"):
            raise ValueError(f'finish must be "turn" or "conversation", not {options["finish"]!r}')
        self.options: Mapping[str, Any] = options
        self.guard = options.get("guard") or Guard()
        loader = self.guard.load(policy).loader
        if self.guard.frozen and not loader.declared:
            cure = "Write them to a file with codeguard.integrations.save_tools, and name it as `tools`."
            log.warning("%s declares no tools, so it cannot be frozen. %s", loader.policy.name, cure)
        self.tools = Catalogue(loader.policy, options.get("unguarded", ()))
        # For a host whose tools need no context of the framework's: as in `Origin`.
        self.look_up: LookUp | None = None
        # Whether the host shows the conversation's turns at all.
        self.hears_chat = True
        # What to do about a call that belongs to no conversation.
        self.history_cure = "The conversation is unknown; set the option `conversation_id`"
        self.lookups = loader.policy.lookups
        self._locks = [threading.Lock() for _ in range(32)]
        self.conversation(None, key="")  # A bad option raises here, and not at the first call.

    def check(self, call: ToolCall, origin: OriginLike, *, preview: bool = False) -> CheckedCall:
        """Judge a call, and count it if it is allowed. A `preview` counts nothing. Never raises."""
        try:
            origin = origin() if callable(origin) else origin
            run = self.open(origin)
            if call.tool in self.tools.mismatched:
                raise CodeguardError(self.tools.mismatched[call.tool])
        except Exception as error:
            return CheckedCall(call).refuse(describe(error))  # As text: it is not the agent's to correct.
        return CheckedCall(call, self, run, origin.host).judge(preview=preview)

    def finish(self, origin: OriginLike, *, can_go_back: bool = True) -> str | None:
        """The agent wants to stop: None lets it, and a text sends it back. Raises UnfinishedError."""
        at_each_turn = self.options.get("finish", "turn") == "turn"
        try:
            origin = origin() if callable(origin) else origin
            run = self.open(origin)
            if (outer := self.outer_id()) is not None and outer == run.id:
                return None
            report = self._report(run, origin.said(), at_each_turn)
        except Exception as error:
            if at_each_turn and self._has_duties() is not False:
                raise UnfinishedError(Report(error=describe(error))) from error
            log.error("The end of a turn is not recorded: %s", describe(error))
            return None
        if report:
            return None
        if can_go_back and (guidance := run.guidance(report)) is not None:
            return str(guidance)
        raise UnfinishedError(report)

    async def acheck(self, call: ToolCall, origin: OriginLike, *, preview: bool = False) -> CheckedCall:
        """`check`, without blocking the event loop."""
        return await off_loop(self.check, call, origin, preview=preview)

    async def afinish(self, origin: OriginLike, *, can_go_back: bool = True) -> str | None:
        """`finish`, without blocking the event loop."""
        return await off_loop(self.finish, origin, can_go_back=can_go_back)

    def resume(self, call_id: str, origin: Origin) -> CheckedCall | None:
        """The call that `CheckedCall.pause` set aside, in any process, to `record` or `cancel` it. Once."""
        run = self.open(origin)
        if (note := self.take(["paused", [run.id, call_id]])) is None:
            return None
        tool, args, _, confirmed = json.loads(note)
        verdict = Verdict("allow", Action(tool, args, call_id), confirmed=confirmed)
        return CheckedCall(ToolCall(tool, args, call_id), self, run, verdict=verdict)

    def conversation(
        self,
        id: str | None,
        context: Context = None,
        key: str | None = None,
        kind: type[Run] = Run,
        look_up: LookUp | None = None,
    ) -> Any:
        """A run for the application's own use, where there is no framework's context to give to options."""
        if key is None and callable(self.options.get("key")):
            raise ValueError("the adapter's `key` is a function of the framework's context; pass `key=` here")
        if context is None and not callable(self.options.get("context")):
            context = self.options.get("context")
        options = {n: self.options[n] for n in ("failed", "retention", "max_guidance") if n in self.options}
        options["key"] = self.name("key") if key is None else key
        load = self._checker if look_up is None else partial(self._checker, look_up)
        return kind(load, self.guard.store, context, id, **options)

    def open(self, origin: Origin) -> Any:
        """The origin's run, with what is new in its transcript recorded."""
        id = run = origin.conversation
        if not isinstance(run, Run):
            id = self.name("conversation_id", origin.host) if "conversation_id" in self.options else run
            context = self.options.get("context")
            context = partial(context, *origin.host) if callable(context) else context
            if id is None:
                return NoConversation(self._checker(origin.look_up), context)
            run = self.conversation(id, context, self.name("key", origin.host), look_up=origin.look_up)
            if origin.turns is None and run.is_empty:
                return NoConversation(self._checker(origin.look_up), context)
        if origin.turns and running.get() is None:
            with self._locks[hash(id) % len(self._locks)]:
                # If it began out of this store's sight, as before a restart, its limits must still hold.
                if run.is_empty:
                    restore(run, origin.turns)
                run.follow(origin.said())
        return run

    def outer_id(self) -> str | None:
        """The conversation of the guarded tool that this code runs in, if it has the same guard."""
        outer = running.get()
        return outer.conversation.id if outer and outer.enforcer.guard is self.guard else None

    def name(self, option: str, host: tuple[Any, ...] = ()) -> str:
        """An option that names something. One that differed for each call would lift every limit."""
        given = self.options.get(option)
        value = wait(given(*host), _OPTION_SECONDS) if callable(given) else given
        if value is None and option != "conversation_id" and not (option == "key" and callable(given)):
            return ""
        text = str(value)
        if value is None or " at 0x" in text or (option == "conversation_id" and not text):
            raise ValueError(f"`{option}` gave {value!r:.60}, which is no id; return a string")
        return text

    def remember(self, key: Any, text: str) -> None:
        """Keep a fact that a host forgets between a pause and a resume, where any process finds it."""
        seconds = seconds_of(self.options.get("retention", timedelta(days=90)), "retention")
        self.guard.store.note(digest(key), text, seconds)

    def recall(self, key: Any) -> set[str]:
        """All that was remembered under a key."""
        return self.guard.store.notes(digest(key))

    def take(self, key: Any) -> str | None:
        """A text that was remembered under a key, and has not been taken before."""
        if (text := min(self.recall(key) - self.recall(["taken", key]), default=None)) is not None:
            self.remember(["taken", key], text)
        return text

    def recognise(self, marks: Sequence[Any]) -> set[str]:
        """For a conversation with no id: what was remembered under the latest known one of its marks."""
        return next(filter(None, map(self.recall, reversed(marks[-_MARKS_LOOKED_UP:]))), set())

    def require_lookups(self, tools: Container[str]) -> None:
        """Raises PolicyError for a lookup that is neither among an agent's tools nor bound by the guard."""
        if self.lookups:
            own = {name: dict for name in self.lookups if name in tools}
            self.guard.load(self.tools.policy()).with_lookups(own).require_lookups()

    def question(self, action: Any) -> str:
        """The words that ask the user to confirm a call."""
        return self._checker().question(action)

    def _checker(self, look_up: LookUp | None = None) -> Checker:
        checker = self.guard.load(self.tools.policy())
        if not self.lookups or (look_up := look_up or self.look_up) is None:
            return checker
        return checker.with_lookups({name: partial(_by_keyword, look_up, name) for name in self.lookups})

    def _report(self, run: Any, turns: Sequence[Turn], at_each_turn: bool) -> Report:
        if isinstance(run, NoConversation):
            raise CodeguardError("the conversation is unknown; set the option `conversation_id`")
        if self.options.get("check_claims") and turns and turns[-1][0] == "assistant":
            verdict = run.check_message(turns[-1][1])
            if not verdict:
                claims = [Obligation(f"Confirm or take back: {reason.message}") for reason in verdict.reasons]
                return Report((*(run.obligations() if at_each_turn else ()), *claims), verdict.error)
        if not at_each_turn:
            run.reset_guidance()
            return Report()
        report: Report = run.finish()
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
            return self._checker().loader.has_rules("finish")
        except Exception:
            return None


def _by_keyword(look_up: LookUp, name: str, /, **arguments: Any) -> Any:
    return look_up(name, arguments)


def own_tool(tools: Mapping[str, T], name: str) -> T:
    """The tool behind a lookup."""
    if name not in tools:
        raise CodeguardError(f"the agent has no tool {name!r}; give it one, or pass Guard(lookups=[{name}])")
    return tools[name]


class Adapter:
    """What the adapters for frameworks have in common."""

    enforcer: Enforcer

    def conversation(self, id: str, *, context: Context = None, key: str | None = None) -> Run:
        """A conversation's `Run`: for its history, or to `finish()` a chat.

        The framework's context does not exist here, so give `context` and `key` if they were functions of it.
        """
        run: Run = self.enforcer.conversation(id, context, key)
        return run
