"""One call's way from its check, through any question to a person, to its result."""

import json
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any, Self, TypeVar

from codeguard._core.action import Action, SentAction
from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.escaping import one_line
from codeguard._core.history import PASS_HISTORY
from codeguard._core.values import a_type
from codeguard._core.verdict import Verdict, describe, undecided
from codeguard._core.waiting import off_loop, wait
from codeguard._loading.cache import log
from codeguard.integrations._arguments import ToolCall, to_run, view
from codeguard.integrations._origin import NoConversation

T = TypeVar("T")

ANSWER_SECONDS = 3600
_DECLINED = "A person declined this action, so it was not run. Do not retry it; tell the user."
_NO_CHAT = (
    "The user must agree to this exact action first, so it was not run. An answer in the chat cannot reach "
    "the guard, so do not ask for one or retry. Tell the user that the application has to put this question:"
)
# An approval is used up by the check that follows it. One that is left over must not wait for another call.
_APPROVAL_SECONDS = 120
_UNCHECKED = undecided("the call was not checked")

# The call whose tool is running. An agent inside that tool takes its orders from a model, not from the user.
running: ContextVar["CheckedCall | None"] = ContextVar("codeguard_running", default=None)


@dataclass(frozen=True)
class Approval:
    """A yes, with the name that rules see in `action.approved_by`."""

    by: str


class CheckedCall:
    """The guard's answer to one call, from `Enforcer.check`. If it is `allowed`, `run` it once."""

    # What to hand to the tool, in the form that the call's reader gives.
    args: Any = None

    def __init__(
        self,
        call: ToolCall,
        enforcer: Any = None,
        conversation: Any = None,
        host: tuple[Any, ...] = (),
        verdict: Verdict = _UNCHECKED,
    ) -> None:
        self.call, self.enforcer, self.conversation = call, enforcer, conversation
        self.verdict, self._host = verdict, host
        # Whether it is reserved in its run, and has not begun.
        self._counted = verdict.decision == "allow"
        self._declined: str | None = None
        self._sent: Action | None = None

    @property
    def allowed(self) -> bool:
        return self.verdict.decision == "allow" and self._declined is None

    @property
    def needs_answer(self) -> bool:
        """Whether a person's yes could let the call run."""
        return (self.verdict.approvable or self.verdict.decision == "confirm") and self._declined is None

    @property
    def feedback(self) -> str:
        """For the agent, in place of the result of a call that is not allowed."""
        if self._declined is not None:
            return f"{_DECLINED} {self._declined}".strip()
        if self.verdict.question and (self.conversation.id is None or not self.enforcer.hears_chat):
            return f"{_NO_CHAT}\n\n{self.verdict.question}"
        return self.verdict.feedback

    @property
    def reason(self) -> str:
        """Why a person is asked, one rule on each line, for a host that shows the call itself."""
        return self.verdict.question or "\n".join(
            one_line(f"{each.rule_text} ({each.message})") for each in self.verdict.distinct_reasons
        )

    @property
    def question(self) -> str:
        """The call and the `reason`, safe to show in a terminal."""
        if self.verdict.question:
            return self.verdict.question
        args = json.dumps(self.verdict.action and self.verdict.action.args, ensure_ascii=False)
        return f"{one_line(f'Approve {self.call.tool} with {args}?')}\n{self.reason}"

    def judge(self, *, preview: bool = False, approved: bool = False) -> Self:
        """Get the verdict, with a yes to all that is asked if `approved`. Never raises."""
        call, run = self.call, self.conversation
        try:
            seen, runnable = view(call.read, call.args)
            self.enforcer.tools.refuse_unseen(call.tool, seen)
            sent = self._sent = self._sent or SentAction(call.tool, seen, call.id)
            if preview:
                by = [self._approver()] if approved and self.verdict.decision != "confirm" else ()
                verdict = run.preview(sent, approved_by=by, confirmed=approved)
            else:
                verdict = run.check(sent)
            self.verdict = verdict
            if verdict.decision == "allow":
                self._counted = not preview
                if call.validated_again:
                    seen, runnable = view(call.read, call.args)
                self.args = to_run(call, seen, runnable, verdict.action.args)
            elif verdict.error and not verdict.agents_fault:
                verdict.error = verdict.error.replace(PASS_HISTORY, self.enforcer.history_cure)
                log.error("A call of %s was refused: %s", one_line(call.tool), verdict.error)
        except Exception as error:
            self.refuse(error)
        return self

    def refuse(self, error: Exception | str) -> Self:
        """Stop the call because of a fault. Only a MalformedError is shown to the agent."""
        self.cancel()
        self.verdict = undecided(error, agents_fault=isinstance(error, MalformedError))
        if not isinstance(error, MalformedError):
            log.error("A call was refused: %s", describe(error))
        return self

    def asking(self, *, again: bool = False) -> None:
        """Note what a host is about to ask, if it checks the call afresh when the answer comes.

        The verdict may differ by then, and a user's confirmation must not pass for an approval.
        """
        if again or not self.enforcer.recall(self._asked_key):
            self.enforcer.remember(self._asked_key, self.verdict.decision)

    def approve_as_asked(self, by: str | None = None) -> Self:
        """Take a yes that came during a pause, unless it was to another question than the verdict now has."""
        try:
            asked = self.enforcer.recall(self._asked_key) if self.needs_answer else None
        except CodeguardError:
            return self
        if asked and self.verdict.decision not in asked:
            return self
        return self.answer(Approval(by) if by else True)

    @property
    def _asked_key(self) -> list[Any]:
        return ["question", self.conversation.id, self.call.id, self.verdict.action]

    def answer(self, answer: object, note: str = "") -> Self:
        """Take a person's answer. Only True or an `Approval` is a yes, and then every rule runs again."""
        if answer is not True and type(answer) is not Approval:
            if answer is not False and answer is not None:
                log.error("Answer with True or Approval(by=NAME): %s is no yes.", a_type(answer))
            self.cancel()
            self._declined = note if self.allowed or self.needs_answer else self._declined
        elif self.needs_answer:
            try:
                if self.verdict.decision == "confirm":
                    self.conversation.confirm(self.verdict.action, expires=_APPROVAL_SECONDS)
                else:
                    by = answer.by if isinstance(answer, Approval) else self._approver()
                    if not isinstance(by, str) or not by.strip():
                        raise ValueError("an approval's `by` must name the approver")
                    # It has to last while the user is asked, if that comes next.
                    waits = any(reason.decision == "confirm" for reason in self.verdict.reasons)
                    seconds = ANSWER_SECONDS if waits else _APPROVAL_SECONDS
                    self.conversation.approve(self.verdict.action, by=by, expires=seconds)
            except Exception as error:
                return self.refuse(error)
            self.judge()
        return self

    def questions(self) -> Iterator[Verdict]:
        """Each verdict to put to a person, as the last is answered: an approval, then a confirmation."""
        asked = set()
        while self.needs_answer and self.verdict.decision not in asked:
            asked.add(self.verdict.decision)
            yield self.verdict

    def ask(self, person: Callable[[Verdict], object] | None) -> Self:
        """If the call needs an answer, get it from `person(verdict)`, which may be async."""
        if person is None:
            return self
        try:
            for verdict in self.questions():
                self.answer(wait(person(verdict), ANSWER_SECONDS))
        except Exception as error:
            return self.refuse(describe(error))
        return self

    async def aask(self, person: Callable[[Verdict], object] | None) -> Self:
        """`ask`, without blocking the event loop. Cancelling it withdraws the question."""
        import asyncio

        if person is None:
            return self
        for verdict in self.questions():
            try:
                async with asyncio.timeout(ANSWER_SECONDS) as deadline:
                    answer = await off_loop(person, verdict)
                    answer = await answer if isawaitable(answer) else answer
            except Exception as error:
                late = f"nobody answered within {ANSWER_SECONDS:g} s"
                return self.refuse(late if deadline.expired() else describe(error))
            await off_loop(self.answer, answer)
        return self

    def run(self, tool: Callable[[Any], T], ended: Callable[[Any], object] | None = None) -> T:
        """Call `tool(args)`, and give what it returns or raises to `ended`, which is `record` by default."""
        token = self._start()
        try:
            result = tool(self.args)
        except BaseException as error:
            (ended or self.record)(error)
            raise
        finally:
            running.reset(token)
        (ended or self.record)(result)
        return result

    async def arun(
        self, tool: Callable[[Any], Awaitable[T]], ended: Callable[[Any], object] | None = None
    ) -> T:
        """`run`, for an async tool."""
        token = self._start()
        try:
            result = await tool(self.args)
        except BaseException as error:
            await off_loop(ended or self.record, error)
            raise
        finally:
            running.reset(token)
        await off_loop(ended or self.record, result)
        return result

    def record(self, result: Any, *, ok: bool | None = True, error: bool = False) -> None:
        """As `Run.record`, but it never raises: the result must reach the agent even if it is not stored."""
        self._counted = False
        if type(self.conversation) is NoConversation:
            return
        try:
            # What returns an awaitable has not yet done its work.
            ok = None if hasattr(result, "__await__") else ok
            self.conversation.record(self.verdict.action, result, ok=ok, error=error)
        except Exception as cause:
            log.error("The result of %s is not recorded: %s", one_line(self.call.tool), describe(cause))

    def pause(self) -> None:
        """The call goes on later. It keeps counting, and `Enforcer.resume` finds it by its id."""
        assert self.verdict.action is not None
        note = json.dumps(
            [self.call.tool, self.verdict.action.args, os.urandom(8).hex(), self.verdict.confirmed]
        )
        with suppress(CodeguardError):
            self.enforcer.remember(["paused", [self.conversation.id, self.call.id]], note)

    def cancel(self) -> None:
        """Release a call that has not run. Failing that it counts, which is the safe side."""
        if self._counted:
            self._counted = False
            with suppress(CodeguardError):
                self.conversation.cancel(self.verdict.action)

    def postpone(self) -> None:
        """`cancel` a call that the host will check again after a pause. The user's yes to it still stands."""
        keeps_yes = self._counted and self.verdict.confirmed
        self.cancel()
        if keeps_yes:
            with suppress(CodeguardError):
                self.conversation.confirm(self.verdict.action, expires=ANSWER_SECONDS)

    def _start(self) -> Any:
        if not self._counted:
            raise CodeguardError(f"this call of {self.call.tool} is not allowed, or has run already")
        self._counted = False
        return running.set(self)

    def _approver(self) -> str:
        return self.enforcer.name("approver", self._host) or "user"
