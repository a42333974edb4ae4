"""The worker process: it runs rules, and asks the host for toolbox calls and the history."""

import pickle
import signal
import sys
from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import cached_property, lru_cache
from typing import Any

import jsonschema_rs  # noqa: F401  (a confined process can import nothing)

from codeguard._core.action import Action
from codeguard._core.errors import Refuse
from codeguard._core.request import Request
from codeguard._sandbox import wire
from codeguard._sandbox.confine import confine
from codeguard._sandbox.evaluate import Program, evaluate
from codeguard._sandbox.frame import Fault


def serve() -> None:
    """Answer requests on standard input until the host closes it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    confine()
    _send("ready")
    while True:
        try:
            program, sent, context, state, approved_by, has_history, logged, confirmed = _receive()
        except EOFError:
            return
        request = Request(sent and Action(*sent), context, approved_by=approved_by, state=state)
        request.history, request.reads = _RemoteHistory() if has_history else None, set() if logged else None
        found = evaluate(_prepare(program), request, request.action, _call, confirmed)
        plain = (replace(each, named=each.evidence(), words=each.private(), trail=()) for each in found)
        _send(("done", list(map(astuple, plain)), request.reads))


@lru_cache(maxsize=256)
def _prepare(program: bytes) -> Program:
    return Program(*pickle.loads(program))


def _send(message: Any) -> None:
    sys.stdout.buffer.write(wire.encode(message))
    sys.stdout.buffer.flush()


def _receive() -> Any:
    return wire.receive(sys.stdin.buffer.read, trusted=True)


def _ask(*request: Any) -> Any:
    _send(request)
    status, *reply = _receive()
    if status == "refused":
        raise Refuse(*reply)
    if status == "failed":
        raise Fault(*reply)
    return reply[0]


def _call(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    def portable(value: Any) -> Any:
        return ... if type(value) is _RemoteHistory else value

    return _ask("call", name, [portable(arg) for arg in args], {k: portable(v) for k, v in kwargs.items()})


class _RemoteHistory:
    """The host's history, fetched only if a rule reads it itself."""

    @cached_property
    def _steps(self) -> list[Any]:
        return list(_ask("steps"))

    @cached_property
    def messages(self) -> list[Any]:
        return list(_ask("messages"))

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._steps)

    def __getitem__(self, index: int) -> Any:
        return self._steps[index]
