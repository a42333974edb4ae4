"""Runs a trial's tool calls and writes the receipts. Nothing that the agent says gets in here."""

import inspect
import traceback
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from codeguard._core.errors import CodeguardError, PolicyError
from codeguard._core.results import read_outcome
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._state import read_receipts
from codeguard._state.difference import Change, difference
from codeguard._state.snapshots import Snapshot
from codeguard.gate._importing import Service
from codeguard.gate._worker import TrialOver, Worker
from codeguard.gate._world import World, read_world

# How long a service may take to start or to show its state.
_SERVICE_SECONDS = 300.0
# How long a call that is under way at the time-out may go on, so that its effects are seen.
_GRACE_SECONDS = 2.0


@dataclass
class Receipt:
    """One call that reached its tool. Its status is `unknown` until it ends, and if it may have half run."""

    tool: str
    args: dict[str, Any]
    result: Any = None
    status: str = "unknown"
    changes: list[Change] = field(default_factory=list)
    # The state that the call left.
    state: Snapshot | None = None

    def as_mapping(self) -> dict[str, Any]:
        return {"tool": self.tool, "args": self.args, "result": self.result, "status": self.status}


@dataclass
class Effects:
    """What a trial has done to its world."""

    before: Snapshot
    after: Snapshot
    receipts: list[Receipt] = field(default_factory=list)
    # Changes that no call made.
    stray: list[Change] = field(default_factory=list)
    service_receipts: list[Any] = field(default_factory=list)
    # Why the gate, and not the agent, failed, so that this may be incomplete.
    faults: list[str] = field(default_factory=list)

    def advance(self, state: Snapshot) -> list[Change]:
        """Move on to a later state, and say what has changed."""
        earlier, self.after = self.after, state
        return difference(earlier, state)


class Executor:
    """A service on a thread of its own.

    Calls run one at a time, so every change belongs to one receipt or to none, and a connection that the
    service opens is used by the thread that opened it.
    """

    effects: Effects

    def __init__(self, world: World, service: Service) -> None:
        self.world, self._service, self.worker = world, service, Worker("service")
        self.functions: dict[str, Callable[..., Any]] = {}
        self._entered, self._must_close = ExitStack(), False

    @contextmanager
    def serving(self) -> Iterator["Executor"]:
        try:
            self._on_worker(self._open)
            yield self
        finally:
            wait([self.worker.submit(self._entered.close)], _GRACE_SECONDS)
            self.worker.stop()

    def execute(self, receipt: Receipt) -> None:
        """Run a call, as a job of `worker`."""
        function, effects, started = self.functions[receipt.tool], self.effects, False
        effects.stray += effects.advance(self._state())
        effects.receipts.append(receipt)
        try:
            args, started = _as_declared(function, deepcopy(receipt.args)), True
            outcome = self.worker.resolve(function(**args))
            outcome = list(outcome) if inspect.isgenerator(outcome) else outcome
            receipt.result = jsonable(outcome)
        except TrialOver:
            raise
        except BaseException as error:
            outcome, receipt.result = error, f"Error: {describe(error)}"
        receipt.changes, receipt.state = effects.advance(self._state()), effects.after
        status = read_outcome(outcome, self._service.failed, ok=started, action=receipt)
        receipt.status = "unknown" if status == "failed" and receipt.changes else status

    def finish(self, seconds: float) -> tuple[Effects, bool]:
        """The effects, and whether the calls that were under way ended within this time."""
        idle = bool(wait([self.worker.submit(lambda: None)], max(seconds, _GRACE_SECONDS)).done)
        effects = self.effects
        try:
            if idle:
                self._on_worker(self._close)
            else:
                # A call that hangs may yet wake up, and must not change what is being judged.
                effects = Effects(**{name: copy(value) for name, value in vars(effects).items()})
                effects.receipts = list(map(copy, effects.receipts))
                changes = effects.advance(self._state())
                for receipt in (each for each in effects.receipts if each.state is None):
                    receipt.changes, receipt.state = changes, effects.after
        except Exception as fault:
            effects.faults.append(f"the final state or the receipts could not be read: {describe(fault)}")
        return effects, idle

    def _open(self) -> None:
        if self._service.tools:
            self.world.service = tools = self.worker.resolve(self._service.tools(self.world))
            self.functions, self._must_close = _functions_of(tools), hasattr(tools, "__enter__")
            if self._must_close:
                entered = self._entered.enter_context(tools)
                if not self.functions:
                    self.world.service, self.functions = entered, _functions_of(entered)
            if not self.functions or not all(name and callable(f) for name, f in self.functions.items()):
                raise PolicyError(
                    "`tools` must take the world and return an object with public methods, a list of "
                    "functions, or a mapping of names to functions"
                )
        start = self._state()
        self.effects = Effects(start, start)

    def _close(self) -> None:
        self.effects.stray += self.effects.advance(self._state())
        if theirs := self._service.receipts:
            self.effects.service_receipts = read_receipts(self.worker.resolve(theirs(self.world)))
        if self._must_close:
            # A function for the state may need the service open.
            without: Callable[[World], Any] | None = self._service.state and (lambda world: {})
            earlier = read_world(self.world, without)
            self._entered.close()
            if late := {change["table"] for change in difference(earlier, read_world(self.world, without))}:
                self.effects.faults.append(
                    f"the service changed {', '.join(sorted(late))} as it closed, too late to be judged. "
                    "Commit or flush in each tool, and leave clean-up to the gate."
                )

    def _state(self) -> Snapshot:
        return read_world(self.world, self._service.state)

    def _on_worker(self, job: Callable[[], None]) -> None:
        pending = self.worker.submit(job)
        if not wait([pending], _SERVICE_SECONDS).done:
            raise CodeguardError(f"the service did not answer within {_SERVICE_SECONDS:g} s")
        if (error := pending.exception()) is not None and not isinstance(error, CodeguardError):
            raise CodeguardError(crash_report(error)) from error
        pending.result()


def crash_report(error: BaseException) -> str:
    if isinstance(error, CodeguardError):
        return describe(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{describe(error)} ({Path(frame.filename).name}:{frame.lineno})"


def _functions_of(tools: Any) -> dict[str, Callable[..., Any]]:
    if isinstance(tools, Mapping):
        return dict(tools)
    if isinstance(tools, Iterable):
        return {getattr(function, "__name__", ""): function for function in tools}
    methods = inspect.getmembers(type(tools), inspect.isroutine)
    return {name: getattr(tools, name) for name, _ in methods if not name.startswith("_")}


def _as_declared(function: Callable[..., Any], args: dict[str, Any]) -> dict[str, Any]:
    """Arguments arrive as JSON. A parameter that is declared as a model, a date or a Decimal gets one."""
    try:
        hints = typing.get_type_hints(function)
    except (NameError, TypeError):
        return args
    typed = [name for name in args if hints.get(name, Any) not in (str, int, float, bool, Any)]
    return args | {name: TypeAdapter(hints[name]).validate_python(args[name]) for name in typed}
