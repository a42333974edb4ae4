"""The builtins that rules see. They are functions, never classes, and all but three are eager."""

from collections.abc import Callable
from decimal import Decimal
from types import GeneratorType
from typing import Any

from codeguard._core.values import a_type
from codeguard._sandbox.frame import Fault, charge
from codeguard._sandbox.operators import (
    BINARY,
    DECIMALS,
    NUMBERS,
    as_key,
    bounded,
    each,
    known,
    listed,
    pairs,
    text,
    weigh,
)
from codeguard._sandbox.views import Items, Record

_NOT_GIVEN = object()
_NUMERAL_LENGTH = 400


def _number(value: Any) -> Any:
    if type(known(value)) not in NUMBERS:
        raise TypeError(f"{a_type(value)} is not a number")
    return value


def _numeral(value: str) -> str:
    if len(value) > _NUMERAL_LENGTH:
        raise Fault("this text is too long to be a number")
    return value.strip()


def _decimal(value: Any = 0) -> Decimal:
    try:
        number = DECIMALS.create_decimal(_numeral(value) if type(value) is str else _number(value))
    except ArithmeticError:
        raise ValueError("the value is not a number of a usable size") from None
    if not number.is_finite():
        raise ValueError("the value is not a finite number")
    return number


def _int(value: Any = 0) -> int:
    if type(value) is Decimal:
        value = DECIMALS.plus(value)
    return bounded(int(_numeral(value) if type(value) is str else _number(value)))


def _abs(value: Any) -> Any:
    return value.copy_abs() if type(value) is Decimal else abs(_number(value))


def _round(number: Any, ndigits: Any = None) -> Any:
    if ndigits is not None and (type(ndigits) is not int or abs(ndigits) > 50):
        raise Fault("round() takes at most 50 digits")
    if type(_number(number)) is not Decimal:
        return round(number, ndigits)
    rounded = DECIMALS.quantize(number, Decimal((0, (1,), -(ndigits or 0))))
    return int(rounded) if ndigits is None else rounded


def _sum(values: Any, start: Any = 0) -> Any:
    add = BINARY["Add"]
    for value in each(values, 4):
        start = add(start, value)
    return start


def _keys(values: list[Any], key: Callable[[Any], Any] | None) -> list[Any]:
    charge(2 * len(values))
    return [weigh(value if key is None else key(value)) for value in values]


def _members(values: Any) -> list[Any]:
    items = listed(values)
    charge(2 * len(items))
    return [as_key(item) for item in items]


def ordered(values: Any, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> list[Any]:
    items = listed(values)
    charge(len(items) * len(items).bit_length() >> 2)
    keys = _keys(items, key)
    return [items[i] for i in sorted(range(len(items)), key=keys.__getitem__, reverse=bool(reverse))]


def _extreme(choose: Callable[..., Any]) -> Callable[..., Any]:
    def pick(*values: Any, key: Callable[[Any], Any] | None = None, default: Any = _NOT_GIVEN) -> Any:
        items = listed(values[0]) if len(values) == 1 else list(values)
        if not items and default is not _NOT_GIVEN:
            return default
        return items[choose(range(len(items)), key=_keys(items, key).__getitem__)]

    return pick


def _range(*bounds: Any) -> list[int]:
    numbers = range(*bounds)
    charge(len(numbers[: 1 << 40]) >> 1)
    return list(numbers)


def _enumerate(values: Any, start: int = 0) -> list[tuple[int, Any]]:
    return list(enumerate(each(values, 2), start))


def _zip(*columns: Any, strict: bool = False) -> list[tuple[Any, ...]]:
    charge(8 * len(columns))
    return list(zip(*[each(column, 2) for column in columns], strict=strict))


def _next(values: Any, default: Any = _NOT_GIVEN) -> Any:
    if type(values) is not GeneratorType:
        raise Fault("next() takes only a generator expression written inside the call")
    found = next(values, default)
    if found is _NOT_GIVEN:
        raise Fault("next() found nothing and has no default")
    return found


def _isinstance(value: Any, kinds: Any) -> bool:
    known(value)
    for kind in kinds if type(kinds) is tuple else (kinds,):
        charge(1)
        if not callable(kind) or kind not in _CLASSES:
            raise Fault("isinstance() takes str, int, float, Decimal, bool, list, tuple, set or dict")
        if type(value) in _CLASSES[kind]:
            return True
    return False


BUILTINS: dict[str, Callable[..., Any]] = {
    "abs": _abs,
    "all": lambda values: all(each(values)),
    "any": lambda values: any(each(values)),
    "bool": lambda value=False: bool(value),
    "Decimal": _decimal,
    "dict": lambda values=(), /, **more: pairs(values) | more,
    "enumerate": _enumerate,
    "filter": lambda keep, values: [v for v in each(values, 4) if (v if keep is None else keep(v))],
    "float": _decimal,
    "frozenset": lambda values=(): frozenset(_members(values)),
    "int": _int,
    "isinstance": _isinstance,
    "len": lambda value: len(value),
    "list": lambda values=(): listed(values),
    "map": lambda change, values: [change(value) for value in each(values, 4)],
    "max": _extreme(max),
    "min": _extreme(min),
    "next": _next,
    "range": _range,
    "reversed": lambda values: listed(values)[::-1],
    "round": _round,
    "set": lambda values=(): set(_members(values)),
    "sorted": ordered,
    "str": lambda value="": text(value),
    "sum": _sum,
    "tuple": lambda values=(): tuple(listed(values)),
    "zip": _zip,
}
_CLASSES: dict[Callable[..., Any], tuple[type, ...]] = {
    BUILTINS["bool"]: (bool,),
    BUILTINS["dict"]: (dict, Record),
    BUILTINS["float"]: (Decimal,),
    BUILTINS["frozenset"]: (frozenset,),
    BUILTINS["int"]: (int, bool),
    BUILTINS["list"]: (list, Items),
    BUILTINS["set"]: (set,),
    BUILTINS["str"]: (str,),
    BUILTINS["tuple"]: (tuple,),
}
