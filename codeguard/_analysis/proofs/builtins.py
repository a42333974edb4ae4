"""The sandbox's builtins and answers, for stand-ins."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from codeguard._analysis.proofs import arithmetic, guards
from codeguard._analysis.proofs.functions import computed, in_cents
from codeguard._analysis.proofs.guards import Unsorted, as_key, each, listed, summarised, unordered, weigh
from codeguard._analysis.proofs.inputs import take_whole
from codeguard._analysis.proofs.places import BOOLEAN, LIST, NUMBER, RECORD, TEXT
from codeguard._analysis.proofs.terms import Unsupported
from codeguard._analysis.proofs.values import (
    NUMERIC,
    Number,
    Text,
    Value,
    crash,
    kind_of,
    settled,
    up_to_bound,
)
from codeguard._sandbox import answers, builtins

_REAL = builtins.BUILTINS
_NOT_GIVEN = object()
_CLASSES = ("bool", "dict", "float", "int", "list", "str")
_EXAMPLES = {BOOLEAN: True, NUMBER: 0, TEXT: "", LIST: [], RECORD: {}}


def _sum(values: Any, start: Any = 0) -> Any:
    def add() -> Any:
        total = start
        for value in each(values):
            total = guards.binary("Add", total, value)
        return total

    return summarised("sum", (values, start), {"type": "number"}, add) if type(start) is int else add()


def _extreme(choose: Callable[..., Any], *values: Any, key: Any = None, default: Any = _NOT_GIVEN) -> Any:
    found = listed(values[0]) if len(values) == 1 else list(values)
    if not found:
        return crash() if default is _NOT_GIVEN else default
    keys = [weigh(value if key is None else key(value)) for value in found]
    return found[choose(range(len(found)), key=keys.__getitem__)]


def _sorted(values: Any, *, key: Any = None, reverse: Any = False) -> Any:
    def arrange(found: list[Any]) -> list[Any]:
        keys = [weigh(value if key is None else key(value)) for value in found]
        return [found[n] for n in sorted(range(len(found)), key=keys.__getitem__, reverse=bool(reverse))]

    if type(values) in guards.SETS and key is None and reverse is False:
        parts = unordered(values)
        if all(type(part) in (str, Text) for part in parts):
            return Unsorted(parts, partial(arrange, parts))
    return arrange(listed(values))


def _converted(name: str, value: Any) -> Any:
    value = settled(value, {*NUMERIC, TEXT})
    if kind_of(value) == TEXT:
        return computed(name, _REAL[name], {"type": "integer" if name == "int" else "number"}, value)
    return arithmetic.truncated(value) if name == "int" else arithmetic.calculate("Mult", value, Decimal(1))


def _round(value: Any, ndigits: Any = None) -> Any:
    kind = {"type": "integer" if ndigits is None else "number"}
    value = settled(value, NUMERIC)
    rounded = computed("round", _REAL["round"], kind, value, settled(ndigits))
    if type(value) is Number and type(ndigits) is int:
        in_cents(value, rounded.term, ndigits)
    return rounded


def _isinstance(value: Any, kinds: Any) -> bool:
    given = kinds if type(kinds) is tuple else (kinds,)
    names = {name for name in _CLASSES if BUILTINS[name] in given}
    if len(names) < len(set(given)):
        raise Unsupported("this use of isinstance()")
    value = settled(value)
    if type(value) is Number and not value.whole and ("int" in names) != ("float" in names):
        raise Unsupported("asking whether a number was written with a point")
    alike = value if not isinstance(value, Value) else _EXAMPLES[kind_of(value)]
    return bool(_REAL["isinstance"](alike, tuple(_REAL[name] for name in names)))


def _range(*bounds: Any) -> list[int]:
    """One that ends at the length of a list is followed as far as a loop over that list is."""
    *start, stop = bounds
    if (
        len(start) > 1
        or not all(type(each) is int and each >= 0 for each in start)
        or type(stop) is not Number
        or not stop.whole
    ):
        raise Unsupported("this range() of values from the input")
    return list(range(start[0] if start else 0, up_to_bound(f"(to_int {stop.term})")))


def _zip(*columns: Any) -> list[Any]:
    return list(zip(*map(listed, columns), strict=False))


def _unsupported(name: str, *_: Any, **__: Any) -> None:
    raise Unsupported(f"{name}() of values from the input")


_STAND_INS: dict[str, Callable[..., Any]] = {
    "abs": arithmetic.absolute,
    "all": lambda values: all(each(values)),
    "any": lambda values: any(each(values)),
    "bool": bool,
    "enumerate": lambda values, start=0: list(enumerate(listed(values), start)),
    "float": partial(_converted, "float"),
    "int": partial(_converted, "int"),
    "isinstance": _isinstance,
    "len": guards.length,
    "list": listed,
    "max": partial(_extreme, max),
    "min": partial(_extreme, min),
    "range": _range,
    "round": _round,
    "set": lambda values: set(map(as_key, unordered(values))),
    "sorted": _sorted,
    "str": guards.text,
    "sum": _sum,
    "tuple": lambda values: tuple(listed(values)),
    "zip": _zip,
}
BUILTINS = {
    name: guards.or_really(real, _STAND_INS.get(name, partial(_unsupported, name)))
    for name, real in _REAL.items()
}
BUILTINS["Decimal"] = BUILTINS["float"]


def _answer(real: Callable[..., Any], message: Any, /, **more: Any) -> Any:
    """A message says nothing of the decision, but making it can stop the rule."""
    if "approvable" in more:
        more["approvable"] = bool(more["approvable"])
    settled(message, {TEXT})
    if (evidence := more.get("evidence")) is not None:
        if type(evidence) is not dict:
            raise Unsupported("evidence that is not written out as a mapping")
        take_whole(evidence)
        more["evidence"] = None
    return guards.really(real, "", **more)


ANSWERS = {name: partial(_answer, real) for name, real in answers.ANSWERS.items() if name != "obligation"}
ANSWERS["obligation"] = partial(_unsupported, "obligation")
