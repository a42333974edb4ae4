"""Runs the user's code where the gate can stop waiting for it."""

import asyncio
import ctypes
import inspect
import os
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


class TrialOver(BaseException):
    """Unwinds code that is still running when its trial has ended. `except Exception` does not catch it."""


@contextmanager
def no_hard_exit() -> Iterator[None]:
    """An agent's `os._exit(0)` would end the gate as if it had passed. Make it a crash of the trial."""
    real, gate = os._exit, os.getpid()

    def leave(status: int) -> NoReturn:
        if os.getpid() == gate:
            raise SystemExit(status)
        real(status)

    os._exit = leave
    try:
        yield
    finally:
        os._exit = real


class Worker:
    """One thread that does jobs in order. Unlike an executor's, it does not keep the process from exiting."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._runner = asyncio.Runner()
        self._busy = False
        self._thread = threading.Thread(target=self._work, name=f"codeguard-{name}", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], T]) -> "Future[T]":
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return future

    def resolve(self, value: Any) -> Any:
        """For jobs: await what is awaitable, always on the same loop, to which clients may be bound."""

        async def wait() -> Any:
            return await value

        return self._runner.run(wait()) if inspect.isawaitable(value) else value

    def stop(self) -> None:
        """End the thread. A job that is running gets TrialOver as soon as it is back in Python code."""
        self._jobs.put(None)
        if self._busy and self._thread.ident is not None:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread.ident), ctypes.py_object(TrialOver)
            )

    def _work(self) -> None:
        with suppress(TrialOver), self._runner:
            while (item := self._jobs.get()) is not None:
                job, future = item
                try:
                    try:
                        self._busy = True
                        result = job()
                    finally:
                        self._busy = False
                except BaseException as error:
                    future.set_exception(error)
                else:
                    future.set_result(result)
