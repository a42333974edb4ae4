"""The sandbox's operators and methods, for stand-ins. What holds no stand-in goes to the sandbox's own."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cmp_to_key, partial, reduce
from types import GeneratorType
from typing import Any

from codeguard._analysis.proofs import dates, inputs
from codeguard._analysis.proofs.arithmetic import calculate
from codeguard._analysis.proofs.functions import EVERY_ENDING, apply, computed, outline
from codeguard._analysis.proofs.inputs import Entry, History, take_whole
from codeguard._analysis.proofs.paths import CRASH, UNANSWERED, TooLong, current
from codeguard._analysis.proofs.places import LIST, NULL, NUMBER, RECORD, TEXT
from codeguard._analysis.proofs.terms import Unsupported, either
from codeguard._analysis.proofs.values import (
    NUMERIC,
    SIZED,
    Flag,
    Input,
    Number,
    Text,
    Value,
    as_text,
    crash,
    equal,
    is_concrete,
    items,
    kind_of,
    known,
    settled,
)
from codeguard._sandbox import methods, operators
from codeguard._sandbox.frame import Fault, charge, running
from codeguard._sandbox.language import CHANGING_METHODS, READING_METHODS
from codeguard._sandbox.views import Items

SETS = (set, frozenset)
SEQUENCES = (list, Items, tuple)
STRING = {"type": "string"}
_TEXT_RESULTS: dict[str, Any] = {
    **{name: {"type": "array", "items": STRING} for name in ("split", "rsplit", "splitlines")},
    **{name: {"type": "integer"} for name in ("find", "rfind", "index", "count")},
    **{name: {"type": "boolean"} for name in READING_METHODS["str"] if name.startswith("is")},
}


class Unsorted(Value):
    """A sorted list of texts. Most only get counted or printed, so it is put in order only if it must be."""

    def __init__(self, parts: list[Any], arrange: Callable[[], list[Any]]) -> None:
        self.parts, self.arrange = parts, arrange

    def __bool__(self) -> bool:
        return bool(self.parts)


def really(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Run the sandbox's own code on values that hold no stand-in. If it fails, so does the rule."""
    try:
        return function(*args, **kwargs)
    except (Fault, TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        if running.frame.left < 0:
            raise
        crash()


def or_really(real: Callable[..., Any], stand_in: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if is_concrete(args) and is_concrete(kwargs):
            return really(real, *args, **kwargs)
        charge(4)
        return stand_in(*args, **kwargs)

    return call


def weigh(value: Any) -> Any:
    if not isinstance(known(value), Value):
        kind_of(value)
    return value


def is_none(value: Any) -> Any:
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
    value = settled(value)
    if kind_of(value) in (LIST, RECORD):
        if type(value) is not tuple:
            raise Unsupported("a list or a mapping as a key")
        value = tuple(map(as_key, value))
    keys, concrete = current.path.keys, is_concrete(value)
    for key in keys:
        if key is value or (not (concrete and is_concrete(key)) and key == value):
            # 1, 1.0 and True are one key, but print apart.
            if (
                key is not value
                and kind_of(key) in NUMERIC
                and not all(_is_whole(each) for each in (key, value))
            ):
                raise Unsupported("a fraction as a key")
            return key
    if not concrete or not any(is_concrete(key) and key == value for key in keys):
        keys.append(value)
    return value


def _is_whole(value: Any) -> bool:
    return type(value) is int or (type(value) is Number and value.whole)


def keyed(container: Any) -> Any:
    """The set or dict with all its keys put through `as_key`, which the sandbox's own code does not do."""
    if type(container) is not dict:
        return type(container)(map(as_key, in_any_order(container)))
    pairs = [(as_key(key), value) for key, value in container.items()]
    container.clear()
    container.update(pairs)
    return container


def in_any_order(members: Any) -> list[Any]:
    """The same order on every run, which is all that following a path again needs."""
    place = {id(key): position for position, key in enumerate(current.path.keys)}
    return sorted(members, key=lambda m: (-1, repr(m)) if is_concrete(m) else (place[id(m)], ""))


def _as_shown(members: Any) -> list[Any]:
    """A set goes in the order in which its members print, of which nothing is assumed."""
    world = current.path.world
    if is_concrete(members):
        return list(operators.each(members))

    def before(*pair: Any) -> int:
        terms: list[Any] = []
        name = outline(pair, terms)
        return -1 if Flag(world.unknown(("prints before", name), "Bool", terms)) else 1

    return sorted(in_any_order(members), key=cmp_to_key(before))


def each(values: Any, steps: int = 1) -> Iterator[Any]:
    if type(values) is History:
        values = values.steps()
    elif type(values) is Unsorted:
        values = values.arrange()
    elif type(values) is not GeneratorType:
        values = settled(values, SIZED)
        if type(values) is Text:
            raise Unsupported("going through the characters of a text")
        if type(values) is Input:
            values = items(values) if kind_of(values) == LIST else inputs.keys(values)
        elif type(values) in SETS:
            values = _as_shown(values)
    for value in values:
        charge(steps)
        yield value


def listed(values: Any) -> list[Any]:
    return list(each(values))


def unordered(values: Any) -> list[Any]:
    """The items, for a use in which their order is of no account."""
    return (
        values.parts
        if type(values) is Unsorted
        else in_any_order(values)
        if type(values) in SETS
        else listed(values)
    )


def length(value: Any) -> Any:
    if type(value) is Unsorted:
        return len(value.parts)
    value = value.entries("steps") if type(value) is History else settled(value, SIZED)
    if type(value) is Text:
        return Number(f"(to_real (str.len {value.term}))", True)
    return Number(f"(to_real {value.place.length})", True) if type(value) is Input else len(value)


def _find(wanted: Any, keys: Any) -> Any:
    """The key of a set or dict that equals the wanted one, or else Ellipsis."""
    wanted = known(wanted)
    if type(wanted) is not tuple and kind_of(wanted := settled(wanted)) in (LIST, RECORD):
        raise Unsupported("a list or a mapping as a key")
    if type(wanted) is tuple:
        wanted = tuple(map(settled, wanted))
    return next((key for key in (in_any_order(keys) if type(keys) in SETS else keys) if key == wanted), ...)


def contains(item: Any, container: Any) -> Any:
    if type(container) is Unsorted:
        container = container.arrange()
    if type(container) in SEQUENCES:
        # The sandbox looks at a null on the left even if the list is empty.
        known(item)
    container = settled(container, SIZED)
    kind = kind_of(container)
    if kind == TEXT:
        current.path.world.sought.add(as_text(item))
        return Flag(f"(str.contains {as_text(container)} {as_text(item)})")
    if type(container) is Input and kind == RECORD:
        return Flag(inputs.has(container, item))
    if type(known(item)) is Input and type(container) is not Input and all(type(p) is str for p in container):
        # Looking for a list or a mapping in a set or dict fails.
        item.end_if(set() if type(container) in SEQUENCES else {LIST, RECORD}, CRASH)
        return Flag(either(*sorted(equal(item, part) for part in container)))
    item = settled(item)
    if type(container) is Input:
        if kind_of(item) in (TEXT, *NUMERIC):
            return Flag(inputs.holds_item(container, item))
        container = items(container)
    plain = is_concrete(list(container)) and type(item) in (Text, Number, Flag)
    if plain and all(kind_of(part) not in (LIST, RECORD) for part in container):
        return Flag(either(*sorted(equal(item, part) for part in container)))
    return item in container if type(container) in SEQUENCES else _find(item, container) is not ...


def get_item(container: Any, key: Any) -> Any:
    if type(container) is Entry and type(key) is str:
        return container.get(key)
    if type(container) in (History, Unsorted):
        if type(container) is History and type(key) is slice:
            raise Unsupported("a slice of the history")
        container = listed(container)
    if type(key) is slice:
        return _part(container, key)
    key = settled(key)
    container = settled(container, {RECORD} if kind_of(key) == TEXT else SIZED)
    if kind_of(container) == TEXT:
        return computed("[]", operators.get_item, STRING, container, key)
    if type(container) is dict:
        return container[found] if (found := _find(key, container)) is not ... else crash()
    if type(container) is Input:
        if kind_of(container) == RECORD:
            return inputs.field(container, key)
        if type(key) is int and key >= 0:
            return inputs.item_at(container, key)
        container = items(container)
    if type(container) in SETS or not (type(key) is int or _is_whole(key)):
        raise Unsupported("an index that may not be a whole number")
    index = next((n for n in (*range(len(container)), *range(-len(container), 0)) if key == n), None)
    return crash() if index is None else container[index]


def _part(container: Any, key: slice) -> Any:
    container, ends = settled(container, SIZED), (key.start, key.stop, key.step)
    if kind_of(container) == TEXT and not is_concrete((container, ends)):
        safe = key.step is None and all(end is None or type(end) is int for end in ends)
        ends = tuple(map(settled, ends))
        part = computed(
            "[:]", lambda text, *ends: text[slice(*ends)], STRING, container, *ends, may_crash=not safe
        )
        if safe and ends[:2] in ((None, 10), (0, 10)):
            dates.date_part(current.path.world, as_text(container), part.term)
        return part
    if not is_concrete(ends) or kind_of(container) == RECORD:
        raise Unsupported("a slice whose ends depend on the input")
    return really(lambda whole: whole[key], items(container) if type(container) is Input else container)


def writable(container: Any) -> Any:
    if type(container) is not dict:
        raise Unsupported("assigning to an item of a list or an input")
    return keyed(container)


def text(value: Any, conversion: int = -1, spec: Any = "") -> Any:
    if type(value) is Unsorted:
        value = ("in order", value.parts)
    take_whole(value)
    if type(spec) is not str:
        raise Unsupported("a format that depends on the input")
    if spec or (type(value) is Input and len(value.kinds) == 1):
        value = settled(value)
    if type(value) is Text and not spec and conversion in (-1, ord("s")):
        return value
    fails = False
    if spec:
        alike: dict[type, list[Any]] = {
            Text: ["a"],
            Flag: [True],
            Number: [1] if _is_whole(value) else [1, Decimal("1.5")],
        }
        fails = not all(_prints(each, conversion, spec) for each in alike.get(type(value), [[]]))
    return computed("str", operators.text, STRING, value, conversion, spec, may_crash=fails)


def _prints(value: Any, conversion: int, spec: str) -> bool:
    try:
        operators.text(value, conversion, spec)
    except (Fault, TypeError, ValueError):
        return False
    return True


def joined(*parts: Any) -> Any:
    if is_concrete(parts):
        return "".join(parts)
    short = current.path.world.short
    return Text(reduce(lambda start, end: short(f"(str.++ {start} {end})", "String"), map(as_text, parts)))


def binary(operation: str, left: Any, right: Any) -> Any:
    known(left), known(right)
    left, right = (side.arrange() if type(side) is Unsorted else side for side in (left, right))
    if type(left) in SETS and type(right) in SETS and operation in _ON_SETS:
        return getattr(keyed(left), _ON_SETS[operation])(keyed(right))
    kinds = NUMERIC if operation in ("Div", "FloorDiv", "Mod", "Pow") else None
    if operation == "Sub" and type(left) not in SETS and type(right) not in SETS:
        kinds = NUMERIC
    if operation == "Add" and any(type(side) in (int, Decimal, Number) for side in (left, right)):
        kinds = NUMERIC
    if kinds and operation in ("Add", "Sub", "Div") and not is_concrete((left, right)):
        return calculate(operation, left, right)
    left, right = settled(left, kinds), settled(right, kinds)
    found = {kind_of(left), kind_of(right)}
    if found <= NUMERIC and not operation.startswith("Bit"):
        return (
            really(operators.BINARY[operation], left, right)
            if is_concrete((left, right))
            else calculate(operation, left, right)
        )
    if operation == "Add" and found == {TEXT}:
        return joined(left, right)
    if operation == "Add" and found == {LIST} and not {type(left), type(right)} & {*SETS}:
        return really(
            lambda a, b: a + b, *(items(side) if type(side) is Input else side for side in (left, right))
        )
    if operation == "Add" or found & {NULL, RECORD} or (operation == "Mult" and not found & {NUMBER}):
        crash()
    raise Unsupported("this operator on these values")


_ON_SETS = {"Sub": "difference", "BitAnd": "intersection", "BitOr": "union", "BitXor": "symmetric_difference"}
_AUGMENTED = dict(zip("+= -= *= /= //= %= **= &= |= ^=".split(), operators.BINARY, strict=True))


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
    families = {"str": TEXT, "list": LIST, "set": LIST, "dict": RECORD}
    tables = (*READING_METHODS.items(), *CHANGING_METHODS.items())
    subject = settled(subject, {families[family] for family, names in tables if name in names})
    if kwargs:
        raise Unsupported(f"keywords in .{name}()")
    if kind_of(subject) == TEXT:
        return _text_method(subject, name, args)
    if kind_of(subject) == RECORD:
        return _mapping_method(subject, name, args)
    if name in ("append", "extend") and type(subject) is list and len(args) == 1:
        return subject.append(*args) if name == "append" else subject.extend(listed(*args))
    if name == "pop" and type(subject) is list and is_concrete(args):
        return really(subject.pop, *args)
    if name == "index" and type(subject) not in SETS and len(args) == 1:
        whole, wanted = listed(subject), settled(*args)
        found = next((n for n, part in enumerate(whole) if part is wanted or part == wanted), None)
        return crash() if found is None else found
    raise Unsupported(f"this use of .{name}()")


def _text_method(subject: Any, name: str, args: tuple[Any, ...]) -> Any:
    if name == "join" and len(args) == 1:
        return _join(subject, *args)
    args = tuple(map(settled, args))
    if name in ("startswith", "endswith") and len(args) == 1:
        word = "str.prefixof" if name == "startswith" else "str.suffixof"
        ends = args[0] if type(args[0]) is tuple else args
        if all(type(end) in (str, Text) for end in ends):
            current.path.world.sought.update(map(as_text, ends))
            return Flag(either(*(f"({word} {as_text(end)} {as_text(subject)})" for end in ends)))
    if name in ("startswith", "endswith", "partition", "rpartition"):
        raise Unsupported(f"this use of .{name}()")
    fails = not is_concrete(args) or name == "index"
    if not fails:
        really(methods.call_method, "", name, *args)
    real = partial(_called, name)
    return computed(f".{name}", real, _TEXT_RESULTS.get(name, STRING), subject, *args, may_crash=fails)


def _called(name: str, subject: str, *args: Any) -> Any:
    return methods.call_method(subject, name, *args)


def _join(separator: Any, values: Any) -> Any:
    if type(values) is Input and kind_of(values := settled(values, SIZED)) == LIST:
        return summarised(".join", (separator, values), STRING, lambda: _join(separator, items(values)))
    if type(values) is Unsorted or type(values) in SETS:
        parts = [settled(part, {TEXT}) for part in unordered(values)]
        order = str if type(values) is Unsorted else repr
        if len(parts) > 1:
            return computed(
                f".join {type(values).__name__}",
                lambda s, p: s.join(sorted(p, key=order)),
                STRING,
                separator,
                parts,
                may_crash=False,
            )
        values = parts
    parts = [known(part) for part in listed(values)]
    return joined(*[piece for part in parts for piece in (separator, settled(part, {TEXT}))][1:])


def summarised(name: Any, given: Any, result: Any, work: Callable[[], Any]) -> Any:
    """The work's result or, if it meets too long a list, an unknown function of all that it could read."""
    try:
        return work()
    except TooLong:
        try:
            endings = (*EVERY_ENDING, UNANSWERED) if current.path.setting.asking else EVERY_ENDING
            found = apply(("a loop", name), {"given": given}, result, endings=endings, usual=False)
        except Unsupported:
            raise TooLong from None
        return Input(found.result, summary=True)


def _mapping_method(subject: Any, name: str, args: tuple[Any, ...]) -> Any:
    own = type(subject) is dict
    if name == "get" and 1 <= len(args) <= 2:
        default = args[1] if args[1:] else None
        if not own:
            return inputs.get(subject, args[0], default, as_field=False)
        return default if (key := _find(args[0], subject)) is ... else subject[key]
    if name in ("keys", "values", "items") and not args:
        if name == "keys":
            return listed(subject)
        found = list(subject.items()) if own else inputs.pairs(subject)
        return found if name == "items" else [value for _, value in found]
    raise Unsupported(f"this use of .{name}()")
