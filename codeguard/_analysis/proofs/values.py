"""Stand-ins for the values that a rule handles. Asking one for its truth forks the path."""

import re
from decimal import Decimal
from typing import Any, NoReturn

from codeguard._analysis import schemas
from codeguard._analysis.proofs import dates
from codeguard._analysis.proofs.paths import CRASH, TOO_LONG, Ended, TooLong, current
from codeguard._analysis.proofs.places import (
    ABSENT,
    BOOLEAN,
    LIST,
    MALFORMED,
    NAMED,
    NULL,
    NUMBER,
    RECORD,
    TEXT,
    Place,
)
from codeguard._analysis.proofs.terms import (
    FALSE,
    TRUE,
    Term,
    Unsupported,
    both,
    choice,
    either,
    negated,
    number,
    same,
    size,
)
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.views import ARGS, RESULT, Items

NUMERIC = frozenset({NUMBER, BOOLEAN})
SAMPLED = "results of the types that their fixtures have"
SIZED = frozenset({TEXT, LIST, RECORD})


def crash() -> NoReturn:
    raise Ended(CRASH)


class Value:
    def __eq__(self, other: object) -> Any:
        return Flag(equal(self, other))

    def __ne__(self, other: object) -> Any:
        return Flag(negated(equal(self, other)))

    def __lt__(self, other: Any) -> Any:
        return Flag(_less(known(self), known(other)))

    def __gt__(self, other: Any) -> Any:
        return Flag(_less(*(known(self), known(other))[::-1]))

    def __le__(self, other: Any) -> Any:
        return Flag(negated((self > other).term))

    def __ge__(self, other: Any) -> Any:
        return Flag(negated((self < other).term))

    def __bool__(self) -> bool:
        return current.path.holds(truth(self))

    def __hash__(self) -> int:
        # Keys pass through `as_key`, which makes equal ones the same object.
        return id(self)


class Flag(Value):
    def __init__(self, term: Term) -> None:
        self.term = term


class Text(Value):
    def __init__(self, term: Term) -> None:
        self.term = term


class Number(Value):
    """`whole` is true of what is surely an int. `source` says how it came about, since 5 and 5.0 print apart.

    While `ordinary` holds, it has at most `digits` before and after the point.
    """

    def __init__(
        self,
        term: Term,
        whole: bool,
        source: str = "",
        digits: tuple[int, int] | None = None,
        ordinary: Term = "",
    ) -> None:
        self.term, self.whole, self.source = term, whole, source or term
        # JSON's fractions have at most 17 significant digits.
        self.digits = digits or (13, 0 if whole else 23)
        small = TRUE if whole else either(same(term, "0.0"), f"(>= {size(term)} 0.000001)")
        self.ordinary = ordinary or both(f"(<= {size(term)} 1000000000000.0)", small)


class Input(Value):
    """What stands at a place. Its kind is settled only when the code needs it."""

    def __init__(self, place: Place, summary: bool = False) -> None:
        self.place = place
        # Whether it stands for what a loop makes of a long list.
        self.summary = summary

    @property
    def kinds(self) -> frozenset[int]:
        return current.path.kinds.get(self.place, self.place.kinds)

    def among(self, kinds: frozenset[int] | set[int]) -> Term:
        left = self.kinds
        return TRUE if left <= kinds else self.place.among(left & kinds)

    def end_if(self, kinds: frozenset[int] | set[int], ending: int) -> None:
        if self.kinds & kinds:
            current.path.end_if(self.among(kinds), ending)
            current.path.kinds[self.place] = self.kinds - kinds

    def is_of(self, kinds: frozenset[int] | set[int]) -> bool:
        answer = current.path.holds(self.among(kinds))
        current.path.kinds[self.place] = self.kinds & kinds if answer else self.kinds - kinds
        return answer

    @property
    def unknown(self) -> int:
        """How a rule ends that needs this value and lacks it."""
        if current.path.setting.explicit:
            return 0
        return SEVERITY["clarify" if self.place.origin == ARGS else "verify"]


def read(place: Place) -> Input:
    value = Input(place)
    value.end_if({ABSENT}, CRASH if place.origin == RESULT else value.unknown)
    value.end_if({MALFORMED}, CRASH)
    return value


def known(value: Any) -> Any:
    if type(value) is Input and value.place.origin != RESULT:
        value.end_if({NULL}, value.unknown)
    return value


def settled(value: Any, kinds: frozenset[int] | set[int] | None = None) -> Any:
    """The value with one kind. The rule stops on a null from the input, and crashes on all but `kinds`."""
    if type(known(value)) is not Input:
        if kinds is not None and kind_of(value) not in kinds:
            crash()
        return value
    if kinds is not None:
        value.end_if(value.kinds - kinds, CRASH)
    _as_sampled(value)
    kind, place = next(kind for kind in sorted(value.kinds) if value.is_of({kind})), value.place
    if kind == NUMBER:
        # A toolbox may give a decimal of any length.
        return Number(
            place.number, place.whole, digits=(99, 99) if place.origin == RESULT and not place.whole else None
        )
    return (
        None
        if kind == NULL
        else Flag(place.flag)
        if kind == BOOLEAN
        else Text(place.text)
        if kind == TEXT
        else value
    )


def _as_sampled(value: Input) -> None:
    """Following a lookup's result through every kind of value would multiply the paths at each use."""
    hint = value.place.hint
    usual = {NULL, *(NAMED[name] for name in schemas.types(hint) if name in NAMED)}
    if value.place.origin == RESULT and len(usual) > 1 and len(value.kinds - usual) > 1:
        value.place.world.bounds[negated(value.place.among(value.place.kinds - usual - {ABSENT}))] = SAMPLED
        value.end_if(value.kinds - usual, TOO_LONG)


_KINDS: dict[type, int] = {
    **dict.fromkeys((bool, Flag), BOOLEAN),
    **dict.fromkeys((int, Decimal, Number), NUMBER),
    **dict.fromkeys((str, Text), TEXT),
    **dict.fromkeys((list, Items, tuple, set, frozenset), LIST),
    dict: RECORD,
    type(None): NULL,
}


def kind_of(value: Any) -> int:
    """Of a settled value."""
    if type(value) is Input:
        (kind,) = value.kinds
        return int(kind)
    if type(value) not in _KINDS:
        raise Unsupported("this use of a function, an action or a step")
    return _KINDS[type(value)]


def is_concrete(value: Any, depth: int = 0) -> bool:
    if type(value) in (str, int, bool, Decimal, type(None)):
        return True
    if type(value) not in (list, Items, tuple, set, frozenset, dict) or depth > 20:
        return False
    return all(is_concrete(part, depth + 1) for part in (value.items() if type(value) is dict else value))


def as_number(value: Any) -> Number:
    if type(known(value)) is Input and value.kinds >= NUMERIC:
        value.end_if(value.kinds - NUMERIC, CRASH)
        place = value.place
        term = choice(value.among({NUMBER}), place.number, choice(place.flag, "1.0", "0.0"))
        return Number(term, False, digits=(99, 99) if place.origin == RESULT else None)
    value = settled(value, NUMERIC)
    if type(value) is Flag:
        return Number(choice(value.term, "1.0", "0.0"), True)
    if type(value) is Number:
        return value
    _, figures, exponent = Decimal(value).as_tuple()
    digits = max(len(figures) + int(exponent), 0), max(-int(exponent), 0)
    return Number(number(value), type(value) is not Decimal, repr(value), digits, TRUE)


def as_text(value: Any) -> Term:
    value = settled(value, {TEXT})
    return value.term if type(value) is Text else current.path.world.text(value)


def truth(value: Any) -> Term:
    if type(known(value)) is Flag:
        return str(value.term)
    if type(value) is Number:
        return negated(same(value.term, "0.0"))
    if type(value) is Text:
        return negated(current.path.world.equation(value.term, ""))
    if type(value) is not Input:
        raise Unsupported("the truth of a step")
    place, parts = value.place, []
    for kind in sorted(value.kinds - {NULL}):
        if kind in (LIST, RECORD):
            term = f"(> {place.length} 0)"
        elif kind == BOOLEAN:
            term = place.flag
        else:
            term = truth(Number(place.number, False) if kind == NUMBER else Text(place.text))
        parts.append(both(value.among({kind}), term))
    place.asked |= NULL in value.kinds and bool(place.hint)
    return either(*parts)


def matches(value: Input, scalar: Any) -> Term:
    """Whether an input of any kind equals a text, a number or a truth value."""
    world, place = current.path.world, value.place
    if kind_of(scalar) != TEXT:
        return place.equals_number(as_number(scalar).term)
    if TEXT not in value.kinds:
        return FALSE
    test = world.equation(place.text, scalar) if type(scalar) is str else same(place.text, scalar.term)
    return both(value.among({TEXT}), test)


def equal(left: Any, right: Any) -> Term:
    if type(left) is Input and type(right) is Input and left is right and NULL in left.kinds:
        raise Unsupported("comparing a value with itself")
    known(left), known(right)
    if type(left) is not Input or (type(right) is Input and len(right.kinds) > len(left.kinds)):
        left, right = right, left
    if type(right) is Input and len(right.kinds) > 2:
        return _alike(left, right)
    right = settled(right)
    if type(left) is Input and kind_of(right) not in (LIST, RECORD):
        return left.among({NULL}) if right is None else matches(left, right)
    left = settled(left)
    kinds = {kind_of(left), kind_of(right)}
    if kinds <= NUMERIC:
        return same(as_number(left).term, as_number(right).term)
    if kinds == {TEXT}:
        if type(left) is str or type(right) is str:
            constant, other = (left, right) if type(left) is str else (right, left)
            return current.path.world.equation(other.term, constant)
        return same(left.term, right.term)
    if len(kinds) > 1:
        return FALSE
    if type(right) in (list, tuple, dict) and not right:
        return f"(= {left.place.length} 0)"
    if kinds == {LIST} and type(right) not in (set, frozenset):
        # Python takes a null for equal to itself, unasked, when it compares two lists.
        if type(right) is Input and right.place is left.place:
            raise Unsupported("comparing a list with itself")
        return TRUE if items(left) == (items(right) if type(right) is Input else right) else FALSE
    raise Unsupported("comparing whole mappings or sets with an input")


def _alike(left: Input, right: Input) -> Term:
    """Equality of two values that may be of any kind, without a fork for each."""
    one, other = sorted((left.place, right.place), key=lambda place: repr(place.name))
    nested = either(*(both(left.among({kind}), right.among({kind})) for kind in (LIST, RECORD)))
    if {one.origin, other.origin} != {RESULT} and current.path.holds(nested):
        raise Unsupported("comparing whole lists or mappings of unknown shape")
    inside = one.world.unknown(("alike", one.name, other.name), "Bool", one.arguments + other.arguments)
    numbers = [(NUMBER, other.number), (BOOLEAN, choice(other.flag, "1.0", "0.0"))]
    return either(
        both(other.among({TEXT}), one.equals_text(other.text)),
        *(both(other.among({kind}), one.equals_number(term)) for kind, term in numbers),
        both(left.among({NULL}), right.among({NULL})),
        both(nested, inside),
    )


def _less(left: Any, right: Any) -> Term:
    first = settled(
        right
        if type(left) is Input and (type(right) is not Input or len(right.kinds) < len(left.kinds))
        else left
    )
    kind = kind_of(first)
    if kind in NUMERIC:
        for one, other in ((left, right), (right, left)):
            if type(other) in (int, Decimal) and isinstance(one, Value):
                current.path.world.edges.setdefault(as_number(one).term, set()).add(other)
        return f"(< {as_number(left).term} {as_number(right).term})"
    if kind == TEXT:
        return dates.earlier(current.path.world, as_text(left), as_text(right))
    if kind == LIST and kind_of(settled(left)) == kind_of(settled(right)):
        raise Unsupported("putting lists in order")
    crash()


def count(value: Input) -> int:
    """The length of a list or record that the code goes through, which forks up to the bound."""
    if value.summary:
        raise TooLong
    return up_to_bound(value.place.length)


def up_to_bound(length: Term) -> int:
    path, bound = current.path, current.path.setting.items
    if found := re.fullmatch(r"\(to_int \(to_real (u\d+)\)\)", length):
        length = found[1]
    path.world.bounds[f"(<= {length} {bound})"] = f"lists of up to {bound} item{'s' * (bound > 1)}"
    for number_of_items in range(bound + 1):
        if path.holds(f"(<= {length} {number_of_items})"):
            return number_of_items
    path.world.cut_short = True
    raise TooLong


def items(value: Input) -> Items:
    return Items(Input(value.place.item(index)) for index in range(count(value)))
