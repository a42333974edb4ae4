"""Toolbox calls in the host: time limits, and the record that lets a verdict be replayed."""

import json
import math
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import Refuse
from codeguard._core.history import History
from codeguard._core.request import Request
from codeguard._core.toolbox import Function, type_name
from codeguard._core.values import brief, jsonable
from codeguard._core.verdict import describe
from codeguard._core.waiting import DeadlineError, wait, within
from codeguard._runtime.lookups import (
    NOTHING_TO_READ,
    as_given,
    holds_no_record,
    is_absent,
    leaves,
    read_result,
)
from codeguard._sandbox.frame import Fault


class Calls:
    """The toolbox calls of one check."""

    def __init__(self, functions: Mapping[str, Function], request: Request) -> None:
        self.functions = functions
        self.request = request
        self.supplied: Sequence[Mapping[str, Any]] | None = request.calls
        self.confirmed = request.confirmed
        # Whether a rule has asked `user_confirmed`.
        self.asked = False
        self.made: list[dict[str, Any]] = []
        self.judged = False
        # The texts that stand in the code of each toolbox function that refused. They are no secret.
        self.wording: list[str] = []
        self.waited: dict[str, float] = {}

    def __call__(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        function = self.functions[name]
        if function.lookup:
            return self._look_up(function, args, kwargs)
        if name == "user_confirmed":
            self.asked = True
            return self.confirmed
        try:
            return self._call(function, args, kwargs)
        except Refuse as refusal:
            if refusal.decision == "confirm" and self.confirmed:
                return refusal.result
            *_, (frame, _) = traceback.walk_tb(refusal.__traceback__)
            self.wording += [c for c in frame.f_code.co_consts if type(c) is str and c in refusal.message]
            raise

    def as_if_confirmed(self) -> "Calls":
        """For running the rules again, with the answers that they have had so far."""
        again = Calls(self.functions, self.request)
        again.confirmed, again.waited, again.wording = True, self.waited, self.wording
        again.supplied = (*(self.supplied or ()), *self.made)
        return again

    def _look_up(self, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if args:
            raise Fault(f"a lookup takes keywords only: {function.signature}")
        request = self.request
        if request.looked_up is None:
            request.looked_up = {}
        earlier = [call.get("result") for call in request.looked_up.values()]
        kwargs = as_given(jsonable(kwargs), [request.action.args if request.action else None, earlier])
        key = json.dumps([function.name, kwargs], sort_keys=True)
        if (record := request.looked_up.get(key)) is None:
            record = {"function": function.name, "args": [], "kwargs": kwargs}
            record = request.looked_up[key] = record | self._outcome(function, record)
        if not any(record is call for call in self.made):
            self.made.append(record)
        if "error" in record:
            raise Fault(f"{call_text(record)} failed: {record['error']}")
        if holds_no_record(function.call, record["result"]):
            action = request.action
            itself = action and (action.tool, action.args) == (function.lookup, kwargs)
            if itself and is_absent(function.call, kwargs, record["result"]):
                raise Refuse(NOTHING_TO_READ, "verify")
            raise Refuse(f"{call_text(record)} found no record: {brief(record['result'], 200)}", "verify")
        return record["result"]

    def _outcome(self, function: Function, asked: Mapping[str, Any]) -> dict[str, Any]:
        request, kwargs = self.request, jsonable(asked["kwargs"])
        bound = (request.lookups or {}).get(function.lookup)
        try:
            if known := next((c for c in self.supplied or () if _same_call(function, c, asked)), None):
                return (
                    {"error": known["error"]}
                    if "error" in known
                    else {"result": read_result(known["result"])}
                )
            result = function.call(**kwargs) if request.fixtures else None
            if result is None and bound is not None:
                result = self._in_time(function, limits.TOOLBOX_SECONDS, partial(bound, **kwargs))
            elif not request.fixtures:
                raise Fault("no function is bound to this lookup")
            return {"result": read_result(result)}
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return {"error": describe(error)}

    def _call(self, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        name = function.name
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
            given = {} if refusal.result is None else {"result": jsonable(refusal.result)}
            said = {"message": refusal.message, "decision": refusal.decision, **given}
            self.made.append(record | {"refusal": said})
            raise
        self.made.append(record | {"result": jsonable(result)})
        return result

    def failures(self) -> list[str]:
        """The lookups that gave no record."""
        made = ((self.functions[call["function"]], call) for call in self.made)
        return [
            call_text(call) for f, call in made if f.lookup and holds_no_record(f.call, call.get("result"))
        ]

    def results_for(self, code: str, *, private: bool = True) -> list[Any]:
        """The texts and numbers that the live functions which this code calls have returned."""
        made = (call for call in self.made if self.functions[call["function"]].private == private)
        return list(leaves([call.get("result") for call in made if call["function"] in code]))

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


def call_text(record: Mapping[str, Any]) -> str:
    """A lookup as a rule would write it."""
    return f"{record['function']}({', '.join(f'{k}={brief(v)}' for k, v in record['kwargs'].items())})"


def _loggable(arguments: Any) -> Any:
    if isinstance(arguments, dict):
        return dict(zip(arguments, _loggable(list(arguments.values())), strict=True))
    return ["<history>" if isinstance(value, History) else jsonable(value) for value in arguments]


def _same_call(function: Function, known: Mapping[str, Any], asked: Mapping[str, Any]) -> bool:
    """A supplied call answers for those that agree with every argument that it names."""
    if known.get("function") not in (function.name, function.lookup):
        return False
    given = known.get("args") or ()
    args, kwargs = ((), given) if isinstance(given, Mapping) else (given, known.get("kwargs") or {})
    if function.lookup:
        given = jsonable({**dict(zip(function.inspected.parameters, args, strict=False)), **kwargs})
        whole = "args" in known and "kwargs" in known
        return bool(given == (asked["kwargs"] if whole else {key: asked["kwargs"].get(key) for key in given}))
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
