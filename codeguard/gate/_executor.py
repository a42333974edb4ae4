"""Runs a trial's tool calls and writes the receipts. Nothing that the agent says gets in here."""

import inspect
import re
import sqlite3
import sys
import sysconfig
import typing
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.failures import looks_failed
from codeguard._core.progress import looks_unfinished
from codeguard._core.results import parse_result
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._state import Change, Snapshot, difference
from codeguard._state.receipts import read_receipts
from codeguard.gate._threads import TrialOver, Worker
from codeguard.gate._world import World, read_world

Functions = dict[str, Callable[..., Any]]
_LIBRARY = re.compile(rf"^{re.escape(sysconfig.get_path('stdlib'))}|\b(?:site|dist)-packages\b")
# A bad value, or a statement that the world's own database refused.
_REJECTIONS = (ValueError, LookupError, sqlite3.Error)

_OF_A_REFUSAL = {
    *("error", "is_error", "isError", "ok", "success", "status", "status_code", "code"),
    *("message", "reason", "detail", "details"),
}


@dataclass(frozen=True)
class Code:
    """The user's code behind a suite. Each is a function of the trial's world."""

    tools: Callable[[World], Any] | None = None
    state: Callable[[World], Any] | None = None
    receipts: Callable[[World], Any] | None = None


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


class Executor:
    """A service on a thread of its own.

    Calls run one at a time, so every change belongs to one receipt or to none, and a connection that the
    service opens is used by the thread that opened it. All methods but `read` must run on `worker`.
    """

    def __init__(self, world: World, code: Code) -> None:
        self.worker = Worker("service")
        self.world = world
        self.functions: Functions = {}
        self.receipts: list[Receipt] = []
        # Changes that no call made.
        self.stray: list[Change] = []
        self.before = self.latest = Snapshot()
        self._code = code
        self._stack = ExitStack()

    def open(self) -> None:
        if self._code.tools is not None:
            service = self.world.service = self.worker.resolve(self._code.tools(self.world))
            self.functions = _functions_of(service)
            if hasattr(service, "__enter__"):
                self._stack.enter_context(service)
        self.before = self.latest = self.read()

    def close(self) -> None:
        self._stack.close()

    def changed_on_closing(self) -> list[str]:
        """Close the service, and name the tables that this changed. A state function may need it open."""
        if not hasattr(self.world.service, "__enter__"):
            return []
        without: Callable[[World], Any] | None = None if self._code.state is None else lambda world: {}
        earlier = read_world(self.world, without)
        self.close()
        return sorted({change["table"] for change in difference(earlier, read_world(self.world, without))})

    def read(self) -> Snapshot:
        return read_world(self.world, self._code.state)

    def catch_up(self) -> None:
        self.stray += self._advance()

    def service_receipts(self) -> list[Any]:
        function = self._code.receipts
        return read_receipts(self.worker.resolve(function(self.world))) if function else []

    def execute(self, receipt: Receipt) -> None:
        function = self.functions[receipt.tool]
        self.catch_up()
        self.receipts.append(receipt)
        try:
            result = self.worker.resolve(function(**_as_declared(function, deepcopy(receipt.args))))
            receipt.result = jsonable(list(result) if inspect.isgenerator(result) else result)
            failed = looks_failed(receipt.result) and receipt.result is not False
            in_doubt = not _is_refusal(receipt.result)
        except TrialOver:
            raise
        except BaseException as error:
            receipt.result, failed = f"Error: {describe(error)}", True
            in_doubt = _may_have_happened(error)
        receipt.changes, receipt.state = self._advance(), self.latest
        if failed:
            receipt.status = "unknown" if receipt.changes or in_doubt else "failed"
        else:
            receipt.status = "unknown" if looks_unfinished(receipt.result, receipt) else "ok"

    def _advance(self) -> list[Change]:
        earlier, self.latest = self.latest, self.read()
        return difference(earlier, self.latest)


def _may_have_happened(error: BaseException | None) -> bool:
    """A call that was cut off, or broke in a library, may have had an effect that the state lacks yet."""
    for _ in range(8):
        if error is None:
            break
        if not isinstance(error, Exception) or isinstance(error, TimeoutError | ConnectionError | EOFError):
            return True
        home = getattr(sys.modules.get(type(error).__module__), "__file__", None) or ""
        if _LIBRARY.search(home) and not isinstance(error, _REJECTIONS):
            return True
        # A name can only add doubt.
        if re.search("Timeout|Connection|Cancel", " ".join(kind.__name__ for kind in type(error).__mro__)):
            return True
        error = error.__cause__ or error.__context__
    return False


def _is_refusal(result: Any) -> bool:
    """A record whose status is "declined", or a command's exit status, shows that the tool did run."""
    result = parse_result(result)
    if isinstance(result, str):
        return re.match(r"(?i)\s*(\w*(error|exception):|(permission|access) denied)", result) is not None
    return (
        isinstance(result, Mapping)
        and result.keys() <= _OF_A_REFUSAL
        and str(result.get("status")).lower() != "timeout"
    )


def _functions_of(service: Any) -> Functions:
    if isinstance(service, Mapping):
        functions = dict(service)
    elif isinstance(service, Iterable):
        functions = {getattr(function, "__name__", ""): function for function in service}
    else:
        names = [name for name in dir(type(service)) if not name.startswith("_")]
        functions = {n: getattr(service, n) for n in names if inspect.isroutine(getattr(type(service), n))}
    if not functions or not all(name and callable(function) for name, function in functions.items()):
        raise PolicyError(
            "`tools` must take the world and return an object with public methods, a list of functions, "
            "or a mapping of names to functions"
        )
    return functions


def _as_declared(function: Callable[..., Any], args: dict[str, Any]) -> dict[str, Any]:
    """Arguments arrive as JSON. A parameter that is declared as a model, a date or a Decimal gets one."""
    try:
        hints = typing.get_type_hints(function)
    except (NameError, TypeError):
        return args
    for name in args.keys() & hints.keys():
        if hints[name] not in (str, int, float, bool, Any):
            from pydantic import TypeAdapter

            args[name] = TypeAdapter(hints[name]).validate_python(args[name])
    return args
