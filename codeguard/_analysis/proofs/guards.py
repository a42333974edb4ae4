"""The sandbox's operators and methods, for stand-ins. What holds no stand-in goes to the sandbox's own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cmp_to_key, reduce
from operator import add, getitem
from types import GeneratorType
from typing import Any

from codeguard._analysis.proofs import dates, inputs, values
from codeguard._analysis.proofs.arithmetic import calculate
from codeguard._analysis.proofs.functions import computed, outline, summarised
from codeguard._analysis.proofs.inputs import Entry, History
from codeguard._analysis.proofs.paths import CRASH, crash, path
from codeguard._analysis.proofs.places import LIST, NULL, NUMBER, RECORD, TEXT
from codeguard._analysis.proofs.terms import Unsupported, either
from codeguard._analysis.proofs.values import (
    NESTED,
    NUMERIC,
    SETS,
    SIZED,
    Flag,
    Input,
    Number,
    Text,
    Value,
    as_text,
    is_concrete,
    is_whole,
    kind_of,
    known,
    settled,
)
from codeguard._sandbox import methods, operators
from codeguard._sandbox.frame import Fault, charge, running
from codeguard._sandbox.language import CHANGING_METHODS, READING_METHODS
from codeguard._sandbox.views import Items

_SEQUENCES = (list, Items, tuple)
_STRING = {"type": "string"}
_TEXT_RESULTS: dict[str, Any] = {
    **{name: {"type": "array", "items": _STRING} for name in ("split", "rsplit", "splitlines")},
    **{name: {"type": "integer"} for name in ("find", "rfind", "index", "count")},
    **{name: {"type": "boolean"} for name in READING_METHODS["str"] if name.startswith("is")},
}
_FAMILIES = {"str": TEXT, "list": LIST, "set": LIST, "dict": RECORD}
_ON_SETS = {"Sub": "difference", "BitAnd": "intersection", "BitOr": "union", "BitXor": "symmetric_difference"}
_AUGMENTED = dict(zip("+= -= *= /= //= %= **= &= |= ^=".split(), operators.BINARY, strict=True))


@dataclass(eq=False)
class Unsorted(Value):
    """A sorted list of texts. Most only get counted or printed, so it is put in order only if it must be."""

    parts: list[Any]

    def __bool__(self) -> bool:
        return bool(self.parts)


def _arranged(value: Any) -> Any:
    return sorted(value.parts) if type(value) is Unsorted else value


def really(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run the sandbox's own code on values that hold no stand-in. If it fails, so does the rule."""
    try:
        return function(*args, **kwargs)
    except (Fault, TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        if running.frame.left < 0:
            raise
        crash()


def weigh(value: Any) -> Any:
    if not isinstance(known(value), Value):
        kind_of(value)
    return _comparable(value)


def _comparable(value: Any) -> Any:
    """Python compares sets and dicts by the hashes of their keys, so those have to pass through `as_key`."""
    if type(value) not in (dict, list, tuple):
        return keyed(value) if type(value) in SETS else value
    charge(1)
    if type(value) is dict:
        return {as_key(key): _comparable(part) for key, part in value.items()}
    return type(value)(map(_comparable, value))


def is_none(value: Any) -> bool:
    if type(value) is not Input:
        return value is None
    value.place.asked = True
    return value.is_of({NULL})


def identity(value: Any) -> Any:
    """For `is True` and `is False`, which only real truth values pass."""
    value = settled(value)
    return bool(value) if type(value) is Flag else value


def as_key(value: Any) -> Any:
    """One object for all equal keys, so that Python's own sets and dicts hold stand-ins rightly."""
    value = _hashable(value, as_key)
    concrete = is_concrete(value)
    for key in path.keys:
        if key is value:
            return key
        if not (concrete and is_concrete(key)) and key == value:
            # 1, 1.0 and True are one key, but print apart.
            if kind_of(key) in NUMERIC and not (is_whole(key) and is_whole(value)):
                raise Unsupported("a fraction as a key")
            return key
    if not concrete or not any(is_concrete(key) and key == value for key in path.keys):
        path.keys.append(value)
    return value


def _hashable(key: Any, of_part: Callable[[Any], Any]) -> Any:
    if type(key) is tuple:
        return tuple(map(of_part, key))
    if kind_of(key := settled(key)) in NESTED:
        raise Unsupported("a list or a mapping as a key")
    return key


def keyed(container: Any) -> Any:
    """The set or dict with all its keys put through `as_key`, which the sandbox's own code does not do."""
    if type(container) is not dict:
        return type(container)(map(as_key, unordered(container)))
    pairs = [(as_key(key), value) for key, value in container.items()]
    container.clear()
    container.update(pairs)
    return container


def unordered(given: Any) -> list[Any]:
    """The items, where their order is of no account. It is the same on every run of a path."""
    if type(given) not in SETS:
        return given.parts if type(given) is Unsorted else listed(given)
    position = {id(key): number for number, key in enumerate(path.keys)}
    return sorted(given, key=lambda m: (-1, repr(m)) if is_concrete(m) else (position[id(m)], ""))


def _prints_before(*pair: Any) -> int:
    """A set goes in the order in which its members print, of which nothing is assumed."""
    holes: list[Any] = []
    return -1 if Flag(path.world.unknown(("prints before", outline(pair, holes)), "Bool", holes)) else 1


def each(given: Any, steps: int = 1) -> Iterator[Any]:
    given = given.entries("steps") if type(given) is History else _arranged(given)
    if type(given) is not GeneratorType:
        given = settled(given, SIZED)
    if type(given) is Text:
        raise Unsupported("going through the characters of a text")
    if type(given) is Input:
        given = values.items(given) if kind_of(given) == LIST else inputs.keys(given)
    elif type(given) in SETS and is_concrete(given):
        given = list(operators.each(given))
    elif type(given) in SETS:
        given = sorted(unordered(given), key=cmp_to_key(_prints_before))
    for value in given:
        charge(steps)
        yield value


def listed(given: Any) -> list[Any]:
    return list(each(given))


def length(value: Any) -> Any:
    if type(value) is Unsorted:
        return len(value.parts)
    value = value.log("steps") if type(value) is History else settled(value, SIZED)
    if type(value) is Text:
        return Number(f"(to_real (str.len {value.term}))", True)
    return Number(f"(to_real {value.place.length})", True) if type(value) is Input else len(value)


def _find(wanted: Any, keys: Any) -> Any:
    """The key of a set or dict that equals the wanted one, or else Ellipsis."""
    wanted = _hashable(wanted, settled)
    return next((key for key in (unordered(keys) if type(keys) in SETS else keys) if key == wanted), ...)


def contains(item: Any, container: Any) -> Any:
    if type(container := _arranged(container)) in _SEQUENCES:
        # The sandbox looks at a null on the left even if the list is empty.
        known(item)
    container = settled(container, SIZED)
    if kind_of(container) == TEXT:
        path.world.sought.add(as_text(item))
        return Flag(f"(str.contains {as_text(container)} {as_text(item)})")
    if type(container) is Input and kind_of(container) == RECORD:
        return Flag(inputs.has(container, item))
    if type(known(item)) is Input and type(container) is not Input and all(type(p) is str for p in container):
        # Looking for a list or a mapping in a set or dict fails.
        item.end_if(set() if type(container) in _SEQUENCES else NESTED, CRASH)
        return Flag(either(*sorted(values.equal(item, part) for part in container)))
    item = settled(item)
    if type(container) is Input and kind_of(item) in (TEXT, *NUMERIC):
        return Flag(inputs.holds_item(container, item))
    container = values.spelt_out(container)
    plain = is_concrete(list(container)) and type(item) in (Text, Number, Flag)
    if plain and NESTED.isdisjoint(map(kind_of, container)):
        return Flag(either(*sorted(values.equal(item, part) for part in container)))
    if type(container) in _SEQUENCES:
        return _comparable(item) in _comparable(container)
    return _find(item, container) is not ...


def get_item(container: Any, key: Any) -> Any:
    if type(container) is Entry and type(key) is str:
        return container.get(key)
    if type(container) is History and type(key) is slice:
        raise Unsupported("a slice of the history")
    container = listed(container) if type(container) in (History, Unsorted) else container
    if type(key) is slice:
        return _slice(settled(container, SIZED), key)
    key = settled(key)
    container = settled(container, {RECORD} if kind_of(key) == TEXT else SIZED)
    if kind_of(container) == TEXT:
        return computed("[]", operators.get_item, _STRING, container, key)
    if type(container) is dict:
        return container[found] if (found := _find(key, container)) is not ... else crash()
    if type(container) is Input and kind_of(container) == RECORD:
        return inputs.field(container, key)
    if type(container) is Input and type(key) is int and key >= 0:
        path.end_if(f"(<= {container.inside.length} {key})", CRASH)
        return Input(container.place.item(key))
    container = values.spelt_out(container)
    if type(container) in SETS or not is_whole(key):
        raise Unsupported("an index that may not be a whole number")
    index = next((n for n in (*range(len(container)), *range(-len(container), 0)) if key == n), None)
    return crash() if index is None else container[index]


def _slice(container: Any, key: slice) -> Any:
    ends = key.start, key.stop, key.step
    if kind_of(container) == TEXT and not is_concrete((container, ends)):
        fails = key.step is not None or not all(end is None or type(end) is int for end in ends)
        given = container, *map(settled, ends)
        part = computed("[:]", lambda text, *ends: text[slice(*ends)], _STRING, *given, may_crash=fails)
        if not fails and ends[:2] in ((None, 10), (0, 10)):
            dates.date_part(path.world, as_text(container), part.term)
        return part
    if not is_concrete(ends) or kind_of(container) == RECORD:
        raise Unsupported("a slice whose ends depend on the input")
    return really(getitem, values.spelt_out(container), key)


def writable(container: Any) -> Any:
    if type(container) is not dict:
        raise Unsupported("assigning to an item of a list or an input")
    return keyed(container)


def text(value: Any, conversion: int = -1, spec: Any = "") -> Any:
    value = ("in order", value.parts) if type(value) is Unsorted else value
    inputs.take_whole(value)
    if type(spec) is not str:
        raise Unsupported("a format that depends on the input")
    value = settled(value) if spec else values.plainest(value)
    if type(value) is Text and not spec and conversion in (-1, ord("s")):
        return value
    fails = bool(spec) and not _prints(value, conversion, spec)
    return computed("str", operators.text, _STRING, value, conversion, spec, may_crash=fails)


def _prints(value: Any, conversion: int, spec: str) -> bool:
    """Whether the format suits every value of this one's kind."""
    alike: dict[type, list[Any]] = {Text: ["a"], Flag: [True], Number: [1, Decimal("1.5")]}
    try:
        for example in [1] if type(value) is Number and value.whole else alike.get(type(value), [[]]):
            operators.text(example, conversion, spec)
    except (Fault, TypeError, ValueError):
        return False
    return True


def joined(*parts: Any) -> Any:
    if is_concrete(parts):
        return "".join(parts)
    short = path.world.short
    return Text(reduce(lambda start, end: short(f"(str.++ {start} {end})", "String"), map(as_text, parts)))


def binary(operation: str, left: Any, right: Any) -> Any:
    left, right = map(_arranged, (known(left), known(right)))
    sets = sum(type(side) in SETS for side in (left, right))
    if sets == 2 and operation in _ON_SETS:
        return getattr(keyed(left), _ON_SETS[operation])(keyed(right))
    numeric = operation in ("Div", "FloorDiv", "Mod", "Pow") or (operation == "Sub" and not sets)
    numeric |= operation == "Add" and any(type(side) in (int, Decimal, Number) for side in (left, right))
    if numeric and operation in ("Add", "Sub", "Div") and not is_concrete((left, right)):
        return calculate(operation, left, right)
    left, right = (settled(side, NUMERIC if numeric else None) for side in (left, right))
    kinds = {kind_of(left), kind_of(right)}
    if kinds <= NUMERIC and not operation.startswith("Bit"):
        if is_concrete((left, right)):
            return really(operators.BINARY[operation], left, right)
        return calculate(operation, left, right)
    if operation == "Add" and kinds == {TEXT}:
        return joined(left, right)
    if operation == "Add" and kinds == {LIST} and not sets:
        return really(add, values.spelt_out(left), values.spelt_out(right))
    if operation == "Add" or kinds & {NULL, RECORD} or (operation == "Mult" and NUMBER not in kinds):
        crash()
    raise Unsupported("this operator on these values")


def in_place(symbol: str, left: Any, right: Any) -> Any:
    if type(left) in (Unsorted, set):
        raise Unsupported("changing a set or a sorted list")
    if symbol == "+=" and type(left) is list:
        left.extend(listed(right))
        return left
    return binary(_AUGMENTED[symbol], left, right)


def get_field(mapping: Any, key: str, default: Any = None) -> Any:
    if type(mapping) is Input:
        return inputs.get(settled(mapping, {RECORD}), key, default, as_field=True)
    return call_method(mapping, "get", key, default)


def call_method(subject: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if is_concrete((subject, args, kwargs)):
        return really(methods.call_method, subject, name, *args, **kwargs)
    tables = (*READING_METHODS.items(), *CHANGING_METHODS.items())
    subject = settled(subject, {_FAMILIES[family] for family, names in tables if name in names})
    if kwargs:
        raise Unsupported(f"keywords in .{name}()")
    if kind_of(subject) == TEXT:
        return _text_method(subject, name, args)
    match name, args:
        case "get", [key, *default] if len(default) < 2:
            if type(subject) is Input:
                return inputs.get(subject, key, *default)
            return subject.get(_find(key, subject), *default)
        case "keys", []:
            return listed(subject)
        case "items" | "values", []:
            if type(subject) is Input:
                subject = {key: inputs.field(subject, key) for key in inputs.keys(subject)}
            return list(getattr(subject, name)())
        case "append", [item] if type(subject) is list:
            return subject.append(item)
        case "extend", [more] if type(subject) is list:
            return subject.extend(listed(more))
        case "pop", _ if type(subject) is list and is_concrete(args):
            return really(subject.pop, *args)
        case "index", [item] if type(subject) not in SETS:
            whole, wanted = _comparable(listed(subject)), _comparable(settled(item))
            found = next((n for n, part in enumerate(whole) if part is wanted or part == wanted), None)
            return crash() if found is None else found
    raise Unsupported(f"this use of .{name}()")


def _text_method(subject: Any, name: str, args: tuple[Any, ...]) -> Any:
    def real(text: str, *given: Any) -> Any:
        return methods.call_method(text, name, *given)

    if name == "join" and len(args) == 1:
        return _join(subject, *args)
    args = tuple(map(settled, args))
    if name in ("startswith", "endswith") and len(args) == 1:
        word = "str.prefixof" if name == "startswith" else "str.suffixof"
        ends = args[0] if type(args[0]) is tuple else args
        if all(type(end) in (str, Text) for end in ends):
            path.world.sought.update(map(as_text, ends))
            return Flag(either(*(f"({word} {as_text(end)} {as_text(subject)})" for end in ends)))
    if name in ("startswith", "endswith", "partition", "rpartition"):
        raise Unsupported(f"this use of .{name}()")
    fails = not is_concrete(args) or name == "index"
    if not fails:
        really(real, "", *args)
    return computed(f".{name}", real, _TEXT_RESULTS.get(name, _STRING), subject, *args, may_crash=fails)


def _join(glue: Any, given: Any) -> Any:
    if type(given) is Input and kind_of(given := settled(given, SIZED)) == LIST:
        return summarised(".join", (glue, given), "string", lambda: _join(glue, values.items(given)))
    if type(given) in (Unsorted, *SETS):
        name, order = f".join {type(given).__name__}", repr if type(given) in SETS else str
        given = [settled(part, {TEXT}) for part in unordered(given)]

        def real(text: str, parts: list[str]) -> str:
            return text.join(sorted(parts, key=order))

        if len(given) > 1:
            return computed(name, real, _STRING, glue, given, may_crash=False)
    parts = [known(part) for part in listed(given)]
    return joined(*[piece for part in parts for piece in (glue, settled(part, {TEXT}))][1:])
