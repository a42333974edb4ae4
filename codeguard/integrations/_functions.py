"""The decorator for plain functions, and the helper for hand-written loops."""

import functools
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar, Token
from typing import Any, Literal, ParamSpec, Self, TypeVar, Unpack, overload

from codeguard._core.errors import CodeguardError
from codeguard._core.verdict import Verdict, describe
from codeguard._core.waiting import off_loop, wait
from codeguard._guard import PolicyLike
from codeguard._runs import Run
from codeguard._runs.context import Context
from codeguard._runtime.lookups import UNGUARDED
from codeguard.integrations._arguments import ToolCall, unknown_call
from codeguard.integrations._checked_call import Approval, CheckedCall
from codeguard.integrations._enforcer import Enforcer, Options, own_tool
from codeguard.integrations._origin import Entry, Origin
from codeguard.integrations._providers import Api, Request, offer, requests_in, transcript_of
from codeguard.integrations._signatures import Function

P = ParamSpec("P")
R = TypeVar("R")
Answer = bool | Approval | None
_NOWHERE = Origin()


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

    _enforcer: Enforcer
    _current: ContextVar[Origin]
    _turns: Sequence[Entry] = ()
    _token: Token[Origin] | None = None

    def __enter__(self) -> Self:
        if self._token is not None:
            raise RuntimeError("this conversation is already entered; call conversation(id) for each block")
        self._token = self._current.set(Origin(self))
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        assert self._token is not None
        self._current.reset(self._token)
        self._token = None
        if kind is None:
            self._enforcer.finish(Origin(self, self._turns), can_go_back=False)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, *_: object) -> None:
        self.__exit__(Exception)  # Only leaves the block, since finishing may take time.
        if kind is None:
            await self._enforcer.afinish(Origin(self, self._turns), can_go_back=False)


class GuardedTools:
    """The tools of one agent under one policy. Use it as a decorator on each of them.

    Args:
        policy: The policy's text, its path, or a `Policy`.
        approve: Asks a person about a verdict that an approval or a confirmation would cure, and may be
            async. Only True or an `Approval` is a yes. Without it such a call is refused, until the answer
            comes in the chat, or by `Run.approve` or `Run.confirm`, and the call is made again.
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
        self.enforcer = Enforcer(policy, **options)
        self._approve, self._raises = approve, on_refusal == "raise"
        self._functions: dict[str, Function] = {}
        self.enforcer.look_up = self._look_up
        self.enforcer.history_cure = "Make the call inside `with tools.conversation(...)`"
        self._current = ContextVar("codeguard_conversation", default=_NOWHERE)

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
        self.enforcer.tools.add([tool.schema])

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            checked = self.enforcer.check(tool.direct(args, kwargs), self._current.get())
            if checked.verdict.decision == "allow" or checked.ask(self._approve).allowed:
                return checked.run(tool.invoke)
            return _refusal(checked, self._raises)

        @functools.wraps(function)
        async def aguarded(*args: Any, **kwargs: Any) -> Any:
            checked = await self.enforcer.acheck(tool.direct(args, kwargs), self._current.get())
            await checked.aask(self._approve)
            return await checked.arun(tool.invoke) if checked.allowed else _refusal(checked, self._raises)

        wrapper = aguarded if tool.is_async else guarded
        vars(wrapper)[UNGUARDED] = function
        return wrapper

    def conversation(self, id: str | None = None, *, context: Context = None) -> Conversation:
        """A `Run`, to use in `with` or `async with`. Calls outside any such block have no history.

        Leaving the block with obligations open raises `UnfinishedError`, unless `finish="conversation"`.
        """
        enforcer = self.enforcer
        if self._functions:
            enforcer.require_lookups(self._functions)
        if "conversation_id" in enforcer.options:
            if id is not None:
                raise ValueError("give either the option `conversation_id` or an id here, not both")
            id = enforcer.name("conversation_id")
        context = enforcer.options.get("context") if context is None else context
        run: Conversation = enforcer.conversation(id, context, enforcer.name("key"), Conversation)
        run._enforcer, run._current = enforcer, self._current
        return run

    def schemas(self, api: Api = "openai") -> list[dict[str, Any]]:
        """The `tools` of a request to OpenAI's Chat Completions, its "responses" API, or "anthropic"."""
        return [offer(tool.schema, api) for tool in self._functions.values()]

    def run_calls(self, calls: Any, *, messages: Iterable[Any] = ()) -> list[dict[str, Any]]:
        """Check and run a model's tool calls, in order, and return one result for each, in its API's form.

        `calls` is OpenAI's `tool_calls` or `output`, or Anthropic's `content`. `messages` is the
        conversation so far, for rules that read it. A tool's exception becomes its call's result.
        """
        results, requests, origin = [], requests_in(calls), self._hear(list(messages))
        for request in requests:
            checked = self.enforcer.check(self._call(request), origin).ask(self._approve)
            try:
                if not checked.allowed:
                    result = _refusal(checked)
                elif (tool := self._functions[request.name]).is_async:
                    result = wait(checked.arun(tool.invoke))
                else:
                    result = checked.run(tool.invoke)
                results.append(request.answer(result, ok=checked.allowed))
            except Exception as error:
                results.append(request.answer(f"Error: {describe(error)}", ok=False))
        return results

    async def arun_calls(self, calls: Any, *, messages: Iterable[Any] = ()) -> list[dict[str, Any]]:
        """`run_calls`, without blocking the event loop."""
        results, requests, origin = [], requests_in(calls), await off_loop(self._hear, list(messages))
        for request in requests:
            checked = await (await self.enforcer.acheck(self._call(request), origin)).aask(self._approve)
            try:
                if not checked.allowed:
                    result = _refusal(checked)
                elif (tool := self._functions[request.name]).is_async:
                    result = await checked.arun(tool.invoke)
                else:
                    result = await off_loop(checked.run, tool.invoke)
                results.append(request.answer(result, ok=checked.allowed))
            except Exception as error:
                results.append(request.answer(f"Error: {describe(error)}", ok=False))
        return results

    def _look_up(self, name: str, arguments: dict[str, Any]) -> Any:
        tool = own_tool(self._functions, name)
        return tool.invoke(tool.from_json(arguments)[1])

    def _call(self, request: Request) -> ToolCall:
        if request.custom or (tool := self._functions.get(request.name)) is None:
            return unknown_call(request.name)
        return ToolCall(tool.name, request.given, request.id, tool.from_json, tool.from_json)

    def _hear(self, messages: list[Any]) -> Origin:
        run = self._current.get().conversation
        if not isinstance(run, Conversation):
            return _NOWHERE
        run._turns = list(transcript_of(messages)) or run._turns
        origin = Origin(run, run._turns)
        with suppress(CodeguardError):  # The first check, or leaving the block, says what is wrong.
            self.enforcer.open(origin)
        return origin


def _refusal(checked: CheckedCall, raises: bool = False) -> Any:
    refusal = Refusal(checked.feedback)
    refusal.verdict = checked.verdict
    if raises:
        raise RefusalError(refusal)
    return refusal
