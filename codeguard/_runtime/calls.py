"""Toolbox calls in the host: time limits, and the record that lets a verdict be replayed."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from codeguard._core.errors import Refuse
from codeguard._core.history import History
from codeguard._core.toolbox import Function, type_name
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._core.waiting import within
from codeguard._sandbox.frame import Fault


class Calls:
    """The toolbox calls of one check."""

    __slots__ = ("functions", "judged", "made", "supplied")

    def __init__(
        self, functions: Mapping[str, Function], supplied: Sequence[Mapping[str, Any]] | None
    ) -> None:
        self.functions = functions
        self.supplied = supplied
        self.made: list[dict[str, Any]] = []
        self.judged = False

    def __call__(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        function = self.functions[name]
        self.judged |= function.judgement
        if not function.live:
            return _invoke(function, args, kwargs)
        record = {"function": name, "args": _loggable(args), "kwargs": _loggable(kwargs)}
        known = next((c for c in self.supplied or () if _same_call(function, c, record)), None)
        try:
            if known is None:
                result = _invoke(function, args, kwargs)
            elif "refusal" in known:
                raise Refuse(**known["refusal"])
            else:
                result = known["result"]
        except Refuse as refusal:
            self.made.append(record | {"refusal": {"message": refusal.message, "decision": refusal.decision}})
            raise
        self.made.append(record | {"result": jsonable(result)})
        return result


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


def _invoke(function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        if "float" in function.signature:
            args, kwargs = _with_floats(function, args, kwargs)
        if function.timeout is None:
            result = function.call(*args, **kwargs)
        else:
            result = within(function.timeout, lambda: function.call(*args, **kwargs), function)
        if result is None and function.owes_result:
            # A rule would take it for false, or for an empty list.
            raise Fault("it returned None, which its annotation rules out")
        return result
    except Refuse:
        raise
    except (Exception, SystemExit) as error:
        raise Fault(f"{function.name}() failed: {describe(error)}") from error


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
