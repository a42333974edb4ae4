"""Toolbox calls in the host: time limits, and the record that lets a verdict be replayed."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import Refuse
from codeguard._core.history import History
from codeguard._core.toolbox import Function, type_name
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._core.waiting import DeadlineError, wait, within
from codeguard._sandbox.frame import Fault


class Calls:
    """The toolbox calls of one check."""

    __slots__ = ("functions", "judged", "made", "supplied", "waited")

    def __init__(
        self, functions: Mapping[str, Function], supplied: Sequence[Mapping[str, Any]] | None
    ) -> None:
        self.functions = functions
        self.supplied = supplied
        self.made: list[dict[str, Any]] = []
        self.judged = False
        self.waited: dict[str, float] = {}

    def __call__(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        function = self.functions[name]
        self.judged |= function.judgement
        if not function.live:
            return self._invoke(function, args, kwargs)
        record = {"function": name, "args": _loggable(args), "kwargs": _loggable(kwargs)}
        known = next((c for c in self.supplied or () if _same_call(function, c, record)), None)
        try:
            if known is None:
                result = self._invoke(function, args, kwargs)
            elif "refusal" in known:
                raise Refuse(**known["refusal"])
            else:
                result = known["result"]
        except Refuse as refusal:
            self.made.append(record | {"refusal": {"message": refusal.message, "decision": refusal.decision}})
            raise
        self.made.append(record | {"result": jsonable(result)})
        return result

    def results_for(self, code: str) -> list[Any]:
        """The texts and numbers that the live functions which this code calls have returned."""
        results = [call.get("result") for call in self.made if call["function"] in code]
        return list(_leaves(results))

    def _invoke(self, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        try:
            if "float" in function.signature:
                args, kwargs = _with_floats(function, args, kwargs)
            if function.timeout is None:
                result = wait(function.call(*args, **kwargs))
            else:
                result = self._in_time(function, function.timeout, partial(function.call, *args, **kwargs))
            if result is None and function.owes_result:
                # A rule would take it for false, or for an empty list.
                raise Fault("it returned None, which its annotation rules out")
            return result
        except (Refuse, KeyboardInterrupt):
            raise
        except BaseException as error:
            raise Fault(f"{function.name}() failed: {describe(error)}") from error

    def _in_time(self, function: Function, seconds: float, work: Callable[[], Any]) -> Any:
        waited = self.waited.get(function.name, 0)
        if waited == math.inf:
            raise Fault(f"it timed out after {seconds:g} s, for an earlier rule")
        if waited > (allowed := max(limits.TOOLBOX_SECONDS_PER_CHECK, 3 * seconds)):
            raise Fault(f"it timed out: its calls in this check took over {allowed:g} s")
        started = time.monotonic()
        try:
            return within(seconds, work, function)
        except DeadlineError:
            waited = math.inf
            raise
        except Exception as error:
            # A connection of sqlite3 serves only the thread that opened it, and bounds its own waits.
            if type(error).__module__ == "sqlite3" and "same thread" in str(error):
                return work()
            raise
        finally:
            self.waited[function.name] = waited + time.monotonic() - started


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield value


def _loggable(arguments: Any) -> Any:
    if isinstance(arguments, dict):
        return dict(zip(arguments, _loggable(list(arguments.values())), strict=True))
    return ["<history>" if isinstance(value, History) else jsonable(value) for value in arguments]


def _same_call(function: Function, known: Mapping[str, Any], asked: Mapping[str, Any]) -> bool:
    """A supplied call answers for those that agree with every argument that it names."""
    if known.get("function") != function.name:
        return False
    given = known.get("args") or ()
    args, kwargs = ((), given) if isinstance(given, Mapping) else (given, known.get("kwargs") or {})
    named = function.inspected.bind_partial(*args, **kwargs).arguments
    actual = function.inspected.bind(*asked["args"], **asked["kwargs"])
    if "args" in known and "kwargs" in known:
        # A logged call is whole: an argument that it lacks was left at its default.
        return bool(jsonable(named) == jsonable(actual.arguments))
    actual.apply_defaults()
    return all(jsonable(value) == jsonable(actual.arguments[key]) for key, value in named.items())


def _with_floats(function: Function, args: list[Any], kwargs: dict[str, Any]) -> tuple[list[Any], Any]:
    bound = function.inspected.bind(*args, **kwargs)
    for name, value in bound.arguments.items():
        annotation = type_name(function.inspected.parameters[name].annotation)
        if "float" in annotation and "Decimal" not in annotation:
            bound.arguments[name] = _floats(value)
    return list(bound.args), bound.kwargs


def _floats(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_floats, value))
    if isinstance(value, dict):
        return {key: _floats(item) for key, item in value.items()}
    return float(value) if isinstance(value, Decimal) else value
