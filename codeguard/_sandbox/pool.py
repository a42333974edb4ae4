"""The host's side of `isolation="process"`: a pool of confined workers, each under a time limit."""

import atexit
import dataclasses
import os
import select
import subprocess
import sys
import threading
from typing import Any

from codeguard._core import limits
from codeguard._core.action import Action
from codeguard._core.errors import MalformedError, Refuse
from codeguard._core.request import Request
from codeguard._core.values import simplify
from codeguard._core.verdict import describe
from codeguard._sandbox import wire
from codeguard._sandbox.answers import Finding
from codeguard._sandbox.evaluate import Call, Program
from codeguard._sandbox.frame import Fault

# The step budget ends a rule long before this; the clock is for what the budget might miss.
SECONDS = 10.0
_START_SECONDS = 60.0
_WORKERS = max(4, os.cpu_count() or 1)
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from codeguard._sandbox.worker import serve; serve()"
_SCALARS = frozenset({str, int, float, bool, type(None)})


class _Worker:
    def __init__(self) -> None:
        paths = [os.path.abspath(path) for path in (*sys.path, os.path.join(__file__, "..", "..", ".."))]
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _BOOT, *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # The host's environment holds its keys.
            env={k: v for k, v in os.environ.items() if k in ("SYSTEMROOT", "LD_LIBRARY_PATH")},
        )
        assert self.process.stdin is not None and self.process.stdout is not None
        self.requests, self.replies = self.process.stdin, self.process.stdout.fileno()
        try:
            self.receive(_START_SECONDS)
        except BaseException:
            self.stop()
            raise

    def send(self, message: Any) -> None:
        self.requests.write(wire.encode(message))
        self.requests.flush()

    def receive(self, seconds: float) -> Any:
        try:
            return wire.receive(lambda size: self._read(size, seconds), trusted=False)
        except EOFError:
            raise Fault("the worker process ended, probably at its limit of memory or time") from None

    def _read(self, size: int, seconds: float) -> bytes:
        if sys.platform == "win32":
            timer = threading.Timer(seconds, self.process.kill)
            timer.start()
            try:
                return os.read(self.replies, size)
            finally:
                timer.cancel()
        else:
            poll = select.poll()
            poll.register(self.replies, select.POLLIN)
            if not poll.poll(seconds * 1000):
                raise Fault(f"the worker process took longer than {seconds:g} s")
            return os.read(self.replies, min(size, 1 << 20))

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


_idle: list[_Worker] = []
_slots = threading.Semaphore(_WORKERS)


@atexit.register
def stop_workers() -> None:
    while _idle:
        _idle.pop().stop()


def _forget_workers() -> None:
    global _slots
    _idle.clear()
    _slots = threading.Semaphore(_WORKERS)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_workers)


def _take() -> _Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _Worker()
        if worker.process.poll() is None:
            return worker
        worker.stop()


def evaluate_in_worker(
    program: Program, request: Request, action: Action | None, call: Call, confirmed: bool
) -> list[Finding]:
    """As `evaluate`."""
    history, reads = request.history, request.reads
    # Plain values, which pickle several times as fast as objects.
    sent = action and (action.tool, _portable(action.args))
    facts = _portable(request.context), _portable(request.state), request.approved_by
    slots = _slots
    if not slots.acquire(timeout=_START_SECONDS):
        raise Fault("every worker process is busy")
    try:
        worker = _take()
        try:
            worker.send((program.pickled, sent, *facts, history is not None, reads is not None, confirmed))
            while (message := worker.receive(SECONDS))[0] != "done":
                worker.send(_serve(message, history, call))
        except BaseException:
            worker.stop()
            raise
        _idle.append(worker)
    finally:
        slots.release()
    if reads is not None:
        reads.update(message[2])
    return [Finding(*finding) for finding in message[1]]


def _serve(message: Any, history: Any, call: Call) -> tuple[Any, ...]:
    try:
        if message[0] == "messages":
            return "ok", list(history.messages)
        if message[0] == "steps":
            return "ok", [
                dataclasses.replace(step, args=_portable(step.args), result=_portable(step.result))
                for step in history
            ]
        _, name, args, kwargs = message
        args = [history if arg is ... else arg for arg in args]
        return "ok", _portable(call(name, args, {k: history if v is ... else v for k, v in kwargs.items()}))
    except Refuse as refusal:
        return "refused", refusal.message, refusal.decision, _portable(refusal.result)
    except Exception as error:
        return "failed", describe(error)


def _portable(value: Any, depth: int = 0) -> Any:
    """Plain data as it is. Anything else becomes a marker that is an error only if a rule reads it."""
    if type(value) in _SCALARS:
        return value
    if depth > 2 * limits.NESTING:
        raise MalformedError("the data is nested too deeply, or contains itself")
    try:
        value = simplify(value)
    except MalformedError:
        return ...
    if type(value) is dict:
        return {_portable(key): _portable(item, depth + 1) for key, item in value.items()}
    return [_portable(item, depth + 1) for item in value] if type(value) is list else value
