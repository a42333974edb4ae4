"""Every name that rewritten code can use, for stand-ins: the sandbox's builtins, answers and guards."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial, reduce
from typing import Any

from codeguard._analysis.proofs import arithmetic, guards, inputs, values
from codeguard._analysis.proofs.functions import computed, in_cents, summarised
from codeguard._analysis.proofs.guards import each, listed, unordered
from codeguard._analysis.proofs.paths import crash
from codeguard._analysis.proofs.places import BOOLEAN, LIST, NUMBER, RECORD, TEXT
from codeguard._analysis.proofs.terms import Unsupported
from codeguard._analysis.proofs.values import NUMERIC, SETS, Number, Text, Value, kind_of, settled
from codeguard._sandbox.answers import ANSWERS
from codeguard._sandbox.builtins import BUILTINS
from codeguard._sandbox.frame import charge
from codeguard._sandbox.operators import BINARY
from codeguard._sandbox.rewrite import GUARDS

_NOT_GIVEN = object()
_EXAMPLES = {BOOLEAN: True, NUMBER: 0, TEXT: "", LIST: [], RECORD: {}}


def _sum(given: Any, start: Any = 0) -> Any:
    def add() -> Any:
        return reduce(partial(guards.binary, "Add"), each(given), start)

    return summarised("sum", (given, start), "number", add) if type(start) is int else add()


def _ordered(choose: Callable[..., Any], found: list[Any], key: Any) -> Any:
    """The position or positions that `choose` picks. As in the sandbox, every key is weighed first."""
    keys = [guards.weigh(value if key is None else key(value)) for value in found]
    return choose(range(len(found)), key=keys.__getitem__)


def _extreme(choose: Callable[..., Any], *given: Any, key: Any = None, default: Any = _NOT_GIVEN) -> Any:
    if found := listed(given[0]) if len(given) == 1 else list(given):
        return found[_ordered(choose, found, key)]
    return crash() if default is _NOT_GIVEN else default


def _sorted(given: Any, *, key: Any = None, reverse: Any = False) -> Any:
    if type(given) in SETS and key is None and reverse is False and {*map(type, given)} <= {str, Text}:
        return guards.Unsorted(unordered(given))
    found = listed(given)
    return [found[n] for n in _ordered(lambda *a, **k: sorted(*a, **k, reverse=bool(reverse)), found, key)]


def _converted(name: str, value: Any) -> Any:
    if kind_of(value := settled(value, {*NUMERIC, TEXT})) == TEXT:
        return computed(name, BUILTINS[name], {"type": "integer" if name == "int" else "number"}, value)
    return arithmetic.truncated(value) if name == "int" else arithmetic.calculate("Mult", value, Decimal(1))


def _round(value: Any, ndigits: Any = None) -> Any:
    kind, value = {"type": "integer" if ndigits is None else "number"}, settled(value, NUMERIC)
    rounded = computed("round", BUILTINS["round"], kind, value, settled(ndigits))
    in_cents(value, rounded.term, ndigits)
    return rounded


def _isinstance(value: Any, kinds: Any) -> bool:
    given = kinds if type(kinds) is tuple else (kinds,)
    names = {name for name in ("bool", "dict", "float", "int", "list", "str") if NAMES[name] in given}
    if len(names) < len(set(given)):
        raise Unsupported("this use of isinstance()")
    value = settled(value)
    if type(value) is Number and not value.whole and ("int" in names) != ("float" in names):
        raise Unsupported("asking whether a number was written with a point")
    alike = value if not isinstance(value, Value) else _EXAMPLES[kind_of(value)]
    return bool(BUILTINS["isinstance"](alike, tuple(BUILTINS[name] for name in names)))


def _range(*bounds: Any) -> list[int]:
    """One that ends at the length of a list is followed as far as a loop over that list is."""
    match bounds if len(bounds) > 1 else (0, *bounds):
        case start, Number(whole=True, term=stop) if type(start) is int and start >= 0:
            return list(values.up_to_bound(f"(to_int {stop})")[start:])
    raise Unsupported("this range() of values from the input")


def _zip(*columns: Any) -> list[Any]:
    """The sandbox never looks past an empty column, so nothing there may stop the rule."""
    found: list[list[Any]] = []
    for column in columns:
        is_list = type(column) is values.Input and column.kinds == {LIST}
        found.append(listed(column) if is_list or all(found) else [])
    return list(zip(*found, strict=False))


def _unsupported(name: str, *_: Any, **__: Any) -> None:
    raise Unsupported(f"{name}() of values from the input")


def _answer(real: Callable[..., Any], message: Any, /, **more: Any) -> Any:
    """A message says nothing of the decision, but making it can stop the rule."""
    if "approvable" in more:
        more["approvable"] = bool(more["approvable"])
    settled(message, {TEXT})
    if (evidence := more.get("evidence")) is not None:
        if type(evidence) is not dict:
            raise Unsupported("evidence that is not written out as a mapping")
        inputs.take_whole(evidence)
        more["evidence"] = None
    return guards.really(real, "", **more)


def _or_really(real: Callable[..., Any], stand_in: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if values.is_concrete(args) and values.is_concrete(kwargs):
            return guards.really(real, *args, **kwargs)
        charge(4)
        return stand_in(*args, **kwargs)

    return call


# The sandbox's own does the work of each of these, where no argument holds a stand-in.
_ON_STAND_INS: dict[str, Callable[..., Any]] = {
    **{name: partial(_unsupported, name) for name in BUILTINS},
    **{f"_{name}": partial(guards.binary, name) for name in BINARY},
    "_contains": guards.contains,
    "_getitem_": guards.get_item,
    "_inplacevar_": guards.in_place,
    "_text": guards.text,
    "abs": arithmetic.absolute,
    "all": lambda given: all(each(given)),
    "any": lambda given: any(each(given)),
    "bool": bool,
    "enumerate": lambda given, start=0: list(enumerate(listed(given), start)),
    "float": partial(_converted, "float"),
    "int": partial(_converted, "int"),
    "isinstance": _isinstance,
    "len": guards.length,
    "list": listed,
    "max": partial(_extreme, max),
    "min": partial(_extreme, min),
    "range": _range,
    "round": _round,
    "set": lambda given: set(map(guards.as_key, unordered(given))),
    "sorted": _sorted,
    "str": guards.text,
    "sum": _sum,
    "tuple": lambda given: tuple(listed(given)),
    "zip": _zip,
}
NAMES: dict[str, Any] = BUILTINS | GUARDS
NAMES |= {name: _or_really(NAMES[name], stand_in) for name, stand_in in _ON_STAND_INS.items()}
NAMES |= {name: partial(_answer, real) for name, real in ANSWERS.items()}
NAMES |= {
    "Decimal": NAMES["float"],
    "obligation": partial(_unsupported, "obligation"),
    "_as_key": guards.as_key,
    "_attribute": inputs.attribute,
    "_each": each,
    "_field": guards.get_field,
    "_is_none": guards.is_none,
    "_joined": guards.joined,
    "_known": guards.identity,
    "_listed": listed,
    "_method": guards.call_method,
    "_pairs": lambda given: guards.keyed(NAMES["dict"](given)),
    "_set": NAMES["set"],
    "_weigh": guards.weigh,
    "_write_": guards.writable,
}
