"""The decorator for plain functions, and the helper for hand-written loops."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar, Token
from typing import Any, Literal, ParamSpec, Self, TypeVar, Unpack, overload

from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.values import brief
from codeguard._core.verdict import Verdict, describe
from codeguard._core.waiting import off_loop
from codeguard._guard import PolicyLike
from codeguard._runs import Run
from codeguard._runs.run import Context
from codeguard.integrations import _batches
from codeguard.integrations._arguments import Call
from codeguard.integrations._signatures import Function
from codeguard.integrations._supervisor import Options, Scene, Supervisor
from codeguard.integrations._ticket import Ticket, refused_for
from codeguard.integrations._transcript import Turn, turns_of

P = ParamSpec("P")
R = TypeVar("R")
Answer = bool | str | None

# What a person types at `approve=lambda verdict: input(...)` to refuse. It must not pass for their name.
_NO = (
    r"(?i)\W*(?:\Z|(?:n|no+|nope|nah|not|none|null|never|false|0|q|quit|exit|stop|wait|skip|later|pending"
    r"|do not|don.?t|deny|denied|(?:reject|abort)(?:ed)?|(?:decline|refuse|disapprove)d?|cancel(?:l?ed)?)"
    r"[,.!:;]*(?:\s|\Z))"
)


class Refusal(str):
    """What a refused call returns: the feedback for the agent, with its `verdict`."""

    verdict: Verdict


class RefusalError(CodeguardError):
    """What a refused call raises under `on_refusal="raise"`. Its text is the feedback for the agent."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal)
        self.verdict = refusal.verdict


class Conversation(Run):
    """A `Run` that takes the guarded calls made inside its `with` block."""

    _tools: "GuardedTools"
    _turns: Sequence[Turn] = ()
    _token: "Token[Conversation | None] | None" = None

    def __enter__(self) -> Self:
        if self._token is not None:
            raise RuntimeError("this conversation is already entered; call conversation(id) for each block")
        self._token = self._tools._current.set(self)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._leave()
        if kind is None:
            self._close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, *_: object) -> None:
        self._leave()
        if kind is None:
            await off_loop(self._close)

    def _leave(self) -> None:
        assert self._token is not None
        self._tools._current.reset(self._token)
        self._token = None

    def _close(self) -> None:
        self._tools._supervisor.close(lambda: self._tools._scene(self), can_go_back=False)


class GuardedTools:
    """The tools of one agent under one policy. Use it as a decorator on each of them.

    Args:
        policy: The policy's text, its path, or a `Policy`.
        approve: Asks a person about a verdict that approval would cure. It returns their name or True for
            yes, and may be async. Without it such a call is refused, until `Run.approve` and another call.
        on_refusal: Whether a refused call returns a `Refusal` or raises `RefusalError`.
        **options: Those of every adapter. Functions among them take no arguments.
    """

    def __init__(
        self,
        policy: PolicyLike,
        *,
        approve: Callable[[Verdict], Answer | Awaitable[Answer]] | None = None,
        on_refusal: Literal["return", "raise"] = "return",
        **options: Unpack[Options],
    ) -> None:
        if on_refusal not in ("return", "raise"):
            raise ValueError(f'on_refusal must be "return" or "raise", not {on_refusal!r}')
        self._supervisor = Supervisor(policy, **options)
        self._approve, self._raises = approve, on_refusal == "raise"
        self._functions: dict[str, Function] = {}
        self._current: ContextVar[Conversation | None] = ContextVar("codeguard_conversation", default=None)

    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, R]], /, *, name: str = "", hide: Iterable[str] = ()
    ) -> Callable[P, Coroutine[Any, Any, R | Refusal]]: ...
    @overload
    def __call__(
        self, function: Callable[P, R], /, *, name: str = "", hide: Iterable[str] = ()
    ) -> Callable[P, R | Refusal]: ...
    @overload
    def __call__(
        self, /, *, name: str = "", hide: Iterable[str] = ()
    ) -> Callable[[Callable[P, Any]], Callable[P, Any]]: ...
    def __call__(self, function: Any = None, /, *, name: str = "", hide: Iterable[str] = ()) -> Any:
        """Guard a function. `hide` names parameters that the application fills, such as a connection."""
        if function is None:
            return functools.partial(self, name=name, hide=hide)
        tool = Function(function, name, hide)
        if self._functions.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"there is already a tool named {tool.name!r}; give this one another `name`")
        self._supervisor.catalogue.learn([tool.schema])

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            call = tool.direct(args, kwargs)
            ticket = self._admit(lambda: call)
            return self._run(tool, ticket) if ticket.allowed else self._refuse(ticket)

        @functools.wraps(function)
        async def aguarded(*args: Any, **kwargs: Any) -> Any:
            call = tool.direct(args, kwargs)
            ticket = await self._aadmit(lambda: call)
            return await self._arun(tool, ticket) if ticket.allowed else self._refuse(ticket)

        return aguarded if tool.is_async else guarded

    def conversation(self, id: str | None = None, *, context: Context = None) -> Conversation:
        """A `Run`, to use in `with` or `async with`. Calls outside any such block have no history.

        Leaving the block with obligations open raises `UnfinishedError`, unless `finish="conversation"`.
        """
        supervisor = self._supervisor
        if context is None:
            context = functools.partial(supervisor._option, "context", ())
        if "conversation_id" in supervisor.options:
            if id is not None:
                raise ValueError("give either the option `conversation_id` or an id here, not both")
            id = supervisor.name("conversation_id", ())
        key = supervisor.name("key", ())
        run: Conversation = supervisor.conversation(id, context, key, kind=Conversation)
        run._tools = self
        return run

    def schemas(self, api: _batches.Api = "openai") -> list[dict[str, Any]]:
        """The `tools` of a request to OpenAI's Chat Completions, its "responses" API, or "anthropic"."""
        return [_batches.offer(tool.schema, api) for tool in self._functions.values()]

    def run_calls(self, calls: Any, *, messages: Iterable[Any] = ()) -> list[dict[str, Any]]:
        """Check and run a model's tool calls, in order, and return one result for each, in its API's form.

        `calls` is OpenAI's `tool_calls` or `output`, or Anthropic's `content`. `messages` is the
        conversation so far, for rules that read it. A tool's exception becomes its call's result.
        """
        results, said, requests = [], list(messages), _batches.requests_in(calls)
        if not requests:
            self._listen(said)
        for request in requests:
            ticket = self._admit(functools.partial(self._call, request), said)
            if not ticket.allowed:
                results.append(request.answer(_refusal(ticket), ok=False))
                continue
            tool = self._functions[request.name]
            try:
                result = _wait(self._arun(tool, ticket)) if tool.is_async else self._run(tool, ticket)
            except Exception as error:
                results.append(request.answer(f"Error: {describe(error)}", ok=False))
            else:
                results.append(request.answer(result, ok=True))
        return results

    async def arun_calls(self, calls: Any, *, messages: Iterable[Any] = ()) -> list[dict[str, Any]]:
        """`run_calls`, without blocking the event loop."""
        results, said, requests = [], list(messages), _batches.requests_in(calls)
        if not requests:
            await off_loop(self._listen, said)
        for request in requests:
            ticket = await self._aadmit(functools.partial(self._call, request), said)
            if not ticket.allowed:
                results.append(request.answer(_refusal(ticket), ok=False))
                continue
            tool = self._functions[request.name]
            try:
                result = await (
                    self._arun(tool, ticket) if tool.is_async else off_loop(self._run, tool, ticket)
                )
            except Exception as error:
                results.append(request.answer(f"Error: {describe(error)}", ok=False))
            else:
                results.append(request.answer(result, ok=True))
        return results

    def _call(self, request: _batches.Request) -> Call:
        if request.name not in self._functions:
            raise MalformedError(f"there is no tool named {brief(request.name)}")
        return self._functions[request.name].from_json(request.arguments(), request.id)

    def _scene(self, run: Conversation | None, messages: Iterable[Mapping[str, Any]] = ()) -> Scene:
        if run is None:
            return Scene((), None)
        run._turns = turns_of(messages) or run._turns
        return Scene((), run._id, turns=run._turns, context=run._context)

    def _listen(self, messages: Iterable[Any]) -> None:
        with suppress(CodeguardError):  # Leaving the block tries again, and says what is wrong.
            self._supervisor.open(self._scene(self._current.get(), messages))

    def _check(self, call: Callable[[], Call], messages: Iterable[Any]) -> Ticket:
        return self._supervisor.admit(lambda: self._scene(self._current.get(), messages), call)

    def _admit(self, call: Callable[[], Call], messages: Iterable[Any] = ()) -> Ticket:
        ticket = self._check(call, messages)
        if self._approve is None or not ticket.verdict.approvable:
            return ticket
        try:
            answer = self._approve(ticket.verdict)
            return _answered(ticket, _wait(answer) if inspect.isawaitable(answer) else answer)
        except Exception as error:
            return refused_for(error)

    async def _aadmit(self, call: Callable[[], Call], messages: Iterable[Any] = ()) -> Ticket:
        ticket = await off_loop(self._check, call, messages)
        if self._approve is None or not ticket.verdict.approvable:
            return ticket
        try:
            answer = await off_loop(self._approve, ticket.verdict)
            return await off_loop(_answered, ticket, await answer if inspect.isawaitable(answer) else answer)
        except Exception as error:
            return refused_for(error)

    def _run(self, tool: Function, ticket: Ticket) -> Any:
        try:
            with ticket.running():
                result = tool.invoke(ticket.args)
        except BaseException as error:
            ticket.raised(error)
            raise
        # A plain function that returns an awaitable has not yet done its work.
        ticket.record(result, None if inspect.isawaitable(result) else True)
        return result

    async def _arun(self, tool: Function, ticket: Ticket) -> Any:
        try:
            with ticket.running():
                result = await tool.invoke(ticket.args)
        except BaseException as error:
            await off_loop(ticket.raised, error)
            raise
        await off_loop(ticket.record, result)
        return result

    def _refuse(self, ticket: Ticket) -> Refusal:
        if self._raises:
            raise RefusalError(_refusal(ticket))
        return _refusal(ticket)


def _refusal(ticket: Ticket) -> Refusal:
    refusal = Refusal(ticket.feedback)
    refusal.verdict = ticket.verdict
    return refusal


def _answered(ticket: Ticket, answer: Any) -> Ticket:
    if not isinstance(answer, bool | str | None):
        raise TypeError(f"`approve` must return a name, True, False or None, not a {type(answer).__name__}")
    if isinstance(answer, str) and re.match(_NO, answer):
        answer = False
    return ticket.answered(bool(answer), answer if isinstance(answer, str) else None)


def _wait(awaitable: Awaitable[R]) -> R:
    """Finish async work from sync code, whether or not this thread has a running loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    async def finish() -> R:
        return await awaitable

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, lambda: asyncio.run(finish())).result()
