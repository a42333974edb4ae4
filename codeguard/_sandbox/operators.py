"""Guarded operators. Each pays for its work first, so that no single operation can run away."""

import decimal
import operator
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from types import GeneratorType
from typing import Any

from codeguard._core import limits
from codeguard._core.values import a_type
from codeguard._sandbox.frame import Fault, charge, running
from codeguard._sandbox.views import Entry, HistoryView, Items, Null, Record, plain

# Rules never use the thread's own decimal context, which the application may have changed.
DECIMALS = decimal.Context(
    prec=60,
    Emax=400,
    Emin=-400,
    rounding=decimal.ROUND_HALF_EVEN,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)
NUMBERS = frozenset({int, bool, Decimal})
SETS = frozenset({set, frozenset})
_LISTS = frozenset({list, Items, tuple})
_SIZED = _LISTS | SETS | {str, dict, Record, HistoryView}
_SMALL = 1 << 60
_KEYS_OF_ONE_HASH = 32
_FORMAT = re.compile(r"(.?[<>=^])?[-+ ]?0?[0-9]{0,2}[,_]?(\.[0-9]{1,2})?[dfFeEgGs%]?", re.DOTALL)


def known(value: Any) -> Any:
    """The value, unless it is a null from the input."""
    return value._stop() if type(value) is Null else value


def is_none(value: Any) -> bool:
    return value is None or type(value) is Null


def weigh(value: Any, depth: int = 0) -> Any:
    """Pay for comparing or hashing a value. A part that occurs twice is paid for twice."""
    kind = type(value)
    if kind is str:
        if len(value) > 63:
            charge(len(value) >> 6)
    elif kind is int:
        if not -_SMALL < value < _SMALL:
            # Each comparison of one this large with a decimal converts it anew.
            charge(200)
    elif kind is Decimal or kind is bool or value is None or kind is Record or kind is Entry:
        pass
    elif kind is Null:
        if depth == 0:
            value._stop()
    elif kind in _LISTS or kind in SETS or kind is dict:
        if depth > limits.NESTING:
            raise Fault("a value is nested too deeply, or contains itself")
        charge(2 + 2 * len(value))
        for item in value.items() if kind is dict else value:
            weigh(item, depth + 1)
    else:
        raise Fault(f"{a_type(value)} cannot be compared or used as a key")
    return value


def as_key(value: Any) -> Any:
    """Pay for putting a value in a set or dict. Keys chosen to share a hash would slow every look-up."""
    if type(weigh(value)) is not str and not (type(value) is int and -_SMALL < value < _SMALL):
        charge(2)
        alike = running.frame.keep().setdefault(hash(value), set())
        alike.add(value)
        if len(alike) > _KEYS_OF_ONE_HASH:
            raise Fault("too many different keys have the same hash")
    return value


def each(values: Any, steps: int = 1) -> Iterator[Any]:
    """Iterate, paying for each turn. Sets go in a fixed order, so that verdicts are repeatable."""
    if type(values) in SETS:
        charge(4 * len(values))
        values = sorted(values, key=lambda item: repr(plain(item)))
    elif type(values) not in _SIZED and type(values) is not GeneratorType:
        raise TypeError(f"{a_type(known(values))} is not iterable")
    for item in values:
        charge(steps)
        yield item


def listed(values: Any) -> list[Any]:
    """The items as a new list."""
    if type(values) in _LISTS or type(values) is str:
        charge(1 + (len(values) >> 1))
        return list(values)
    return list(each(values, 2))


def pairs(values: Any) -> dict[Any, Any]:
    """A mapping, or a list of pairs, as a new dict."""
    if type(values) is Record:
        return dict(values._items())
    items = list(values.items()) if type(values) is dict else values
    return {as_key(key): value for key, value in each(items, 2)}


def contains(item: Any, container: Any) -> bool:
    kind = type(container)
    if kind in _LISTS:
        if type(item) is str:
            charge((len(container) * (1 + (len(item) >> 8))) >> 4)
        elif type(item) is int and -_SMALL < item < _SMALL:
            charge(len(container) >> 2)
        else:
            if type(weigh(item)) is int:
                charge(20 * len(container))
            weigh(container)
    elif kind is str:
        charge((len(container) * (1 + min(len(weigh(item)) >> 4, 8))) >> 7)
    elif kind in SETS or kind is dict or kind is Record:
        weigh(item)
    else:
        raise TypeError(f"`in` needs a list, set, mapping or text, not {a_type(known(container))}")
    return item in container


def get_item(container: Any, key: Any) -> Any:
    if type(key) is not slice:
        return container[weigh(key)]
    if type(container) is not HistoryView:
        length = len(range(len(container))[key])
        charge(length >> 6 if type(container) is str else length >> 2)
    return container[key]


def writable(container: Any) -> Any:
    if type(container) not in (dict, list):
        raise Fault("inputs and toolbox results are read-only. Copy one with list(...) or dict(...) first")
    return container


def text(value: Any, conversion: int = -1, spec: str = "") -> str:
    """A value as `str` or an f-string shows it."""
    value = plain(value)
    if conversion != -1 or type(value) in (list, tuple, dict):
        value = value if type(value) is str and conversion == ord("s") else _show(value)
    if not _FORMAT.fullmatch(spec):
        raise Fault("this format is unavailable: widths and precisions have at most two digits")
    if type(value) is int and spec[-1:] in tuple("fFeEgG%"):
        value = Decimal(value)
    if type(value) is Decimal:
        with decimal.localcontext(DECIMALS):
            value = format(DECIMALS.plus(value), spec or "f")
    else:
        value = format(value, spec)
    charge(2 + (len(value) >> 6))
    result: str = value
    return result


def _show(value: Any) -> str:
    if type(value) is dict:
        return "{" + ", ".join(f"{_show(key)}: {_show(item)}" for key, item in value.items()) + "}"
    if type(value) is list:
        return "[" + ", ".join(map(_show, value)) + "]"
    if type(value) is tuple:
        return "(" + ", ".join(map(_show, value)) + ("," if len(value) == 1 else "") + ")"
    shown = str(value) if type(value) is Decimal else repr(value)
    charge(2 + (len(shown) >> 4))
    return shown


def bounded(number: int) -> int:
    if number.bit_length() > limits.INTEGER_BITS:
        raise Fault(f"a number grew past {limits.INTEGER_BITS} bits")
    return number


def _arithmetic(
    symbol: str,
    whole: Callable[[int, int], int] | None,
    fraction: Callable[[Any, Any], Any] | None,
    other: Callable[[Any, Any], Any] | None = None,
) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if type(left) in NUMBERS and type(right) in NUMBERS:
            if whole is not None and type(left) is not Decimal and type(right) is not Decimal:
                return bounded(whole(left, right))
            if fraction is not None:
                return fraction(left, right)
        kinds = type(known(left)).__name__, type(known(right)).__name__
        result = NotImplemented if other is None else other(left, right)
        if result is NotImplemented:
            raise TypeError(f"{symbol} does not apply to {kinds[0]} and {kinds[1]}".replace("Items", "list"))
        return result

    return apply


def _pay_for(sequence: Any, length: int) -> None:
    charge(1 + (length >> 6 if type(sequence) is str else length >> 1))


def _concatenate(left: Any, right: Any) -> Any:
    if not all(type(side) in _LISTS or type(side) is str for side in (left, right)):
        return NotImplemented
    _pay_for(left, len(left) + len(right))
    return left + right


def _repeat(left: Any, right: Any) -> Any:
    sequence, times = (right, left) if type(left) is int else (left, right)
    if type(times) is not int or not (type(sequence) in _LISTS or type(sequence) is str):
        return NotImplemented
    _pay_for(sequence, len(sequence) * max(times, 0))
    return sequence * times


def _on_sets(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if type(left) not in SETS or type(right) not in SETS:
            return NotImplemented
        return operation(weigh(left), weigh(right))

    return apply


def _floor_divide(left: Any, right: Any) -> Decimal:
    quotient, remainder = DECIMALS.divmod(left, right)
    # Decimal rounds towards zero, and Python's other numbers round down.
    return DECIMALS.subtract(quotient, 1) if remainder and (remainder < 0) != (right < 0) else quotient


def _modulo(left: Any, right: Any) -> Decimal:
    return DECIMALS.subtract(left, DECIMALS.multiply(_floor_divide(left, right), right))


def _power(left: Any, right: Any) -> Any:
    if type(left) is Decimal or type(right) is Decimal or right < 0:
        charge(1000)
        result = DECIMALS.power(left, right)
        if not result.is_finite():
            raise ZeroDivisionError("zero cannot be raised to a negative power")
        return result
    if (abs(left).bit_length() - 1) * right > limits.INTEGER_BITS:
        raise Fault(f"a number grew past {limits.INTEGER_BITS} bits")
    charge(10 + right.bit_length())
    return bounded(left**right)


BINARY = {
    "Add": _arithmetic("+", operator.add, DECIMALS.add, _concatenate),
    "Sub": _arithmetic("-", operator.sub, DECIMALS.subtract, _on_sets(operator.sub)),
    "Mult": _arithmetic("*", operator.mul, DECIMALS.multiply, _repeat),
    "Div": _arithmetic("/", None, DECIMALS.divide),
    "FloorDiv": _arithmetic("//", operator.floordiv, _floor_divide),
    "Mod": _arithmetic("%", operator.mod, _modulo),
    "Pow": _arithmetic("**", None, _power),
    "BitAnd": _arithmetic("&", operator.and_, None, _on_sets(operator.and_)),
    "BitOr": _arithmetic("|", operator.or_, None, _on_sets(operator.or_)),
    "BitXor": _arithmetic("^", operator.xor, None, _on_sets(operator.xor)),
}


def in_place(symbol: str, left: Any, right: Any) -> Any:
    """`+=` and its kin. They change a rule's own list or set, and copy one from the input."""
    if symbol == "+=" and type(left) is list:
        left.extend(listed(right))
        return left
    result = BINARY[_AUGMENTED[symbol]](left, right)
    if type(left) is set:
        left.clear()
        left.update(result)
        return left
    return result


_AUGMENTED = dict(zip("+= -= *= /= //= %= **= &= |= ^=".split(), BINARY, strict=True))
