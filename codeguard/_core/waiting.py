"""The library's one bridge between blocking and async code, and its deadlines."""

import inspect
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar, copy_context
from functools import cache
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

# The loop of the coroutine that waits in `off_loop`. Async functions run there, with their clients.
_caller_loop: ContextVar[Any] = ContextVar("caller_loop", default=None)
# The thread that waits for this one in `within`, with whatever locks it holds.
waiting_thread: ContextVar[int | None] = ContextVar("waiting_thread", default=None)
# A thread cannot be stopped. So that a hung function does not cost one at each call, it may hold this many.
_OVERDUE_THREADS = 4
_IDLE_SECONDS = 30
_PLAIN = frozenset({bool, int, str, list, dict, type(None)})
_idle: list["_Worker"] = []
_overdue: dict["_Worker", object] = {}


class DeadlineError(TimeoutError):
    """A wait ran out."""


async def off_loop(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """From async code: run blocking work in a thread. What that work `wait`s for runs on this loop."""
    import asyncio

    loop, context = asyncio.get_running_loop(), copy_context()
    context.run(_caller_loop.set, loop)
    return await loop.run_in_executor(_threads(), lambda: context.run(work, *args, **kwargs))


@cache
def _threads() -> "Executor":
    """Not the loop's own few: checks that wait for a lookup would take those that it needs to run."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(64, "codeguard")


def wait(value: Awaitable[T] | T, seconds: float | None = None) -> T:
    """From blocking code: the result of an awaitable, even if this thread runs a loop. Else the value."""
    if type(value) in _PLAIN or not inspect.isawaitable(value):
        return cast(T, value)
    return within(seconds, lambda: value)


def within(seconds: float | None, work: Callable[[], Awaitable[T] | T], source: object = None) -> T:
    """The result of blocking or async work, done in another thread. Raises DeadlineError if it is late.

    Late async work is cancelled. Blocking work is left to end by itself, and while several such calls of
    one `source` still run, the next fails at once.
    """
    if _overdue and source is not None and list(_overdue.values()).count(source) >= _OVERDUE_THREADS:
        raise DeadlineError(f"its last {_OVERDUE_THREADS} calls that timed out have still not returned")
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
    context = copy_context()
    context.run(waiting_thread.set, threading.get_ident())
    if (loop := _caller_loop.get()) is not None and sys.modules["asyncio"]._get_running_loop() is loop:
        context.run(_caller_loop.set, None)  # That loop cannot serve while it waits here.
    result: T = worker.do(lambda: context.run(_finish, work, seconds), seconds, source)
    return result


def _finish(work: Callable[[], Any], seconds: float | None) -> Any:
    result = work()
    if not inspect.isawaitable(result):
        return result
    import asyncio

    async def bounded() -> Any:
        try:
            async with asyncio.timeout(seconds) as deadline:
                return await result
        except TimeoutError:
            if deadline.expired():
                raise _late(seconds) from None
            raise

    loop = _caller_loop.get()
    if loop is None or not loop.is_running():
        return asyncio.run(bounded())
    return asyncio.run_coroutine_threadsafe(bounded(), loop).result()


def _late(seconds: float | None) -> DeadlineError:
    return DeadlineError(f"it timed out after {seconds:g} s")


class _Worker:
    """A thread that is used again. Unlike an executor's, it does not keep the program from exiting."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._outcomes: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        threading.Thread(target=self._serve, name="codeguard", daemon=True).start()

    def do(self, job: Callable[[], Any], seconds: float | None, source: object) -> Any:
        self._jobs.put(job)
        try:
            result, error = self._outcomes.get(timeout=seconds)
        except BaseException as stop:
            _overdue[self] = source
            self._jobs.put(None)
            raise _late(seconds) if isinstance(stop, Empty) else stop from None
        _idle.append(self)
        if error is not None:
            raise error
        return result

    def _serve(self) -> None:
        while job := self._next():
            try:
                self._outcomes.put((job(), None))
            except BaseException as error:
                self._outcomes.put((None, error))
            del job
        _overdue.pop(self, None)

    def _next(self) -> Callable[[], Any] | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE_SECONDS)
            except Empty:
                try:
                    _idle.remove(self)
                except ValueError:  # A caller has just taken this worker.
                    continue
                return None


if hasattr(os, "register_at_fork"):  # A child has none of its parent's threads.
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_threads.cache_clear)
    os.register_at_fork(after_in_child=_overdue.clear)
