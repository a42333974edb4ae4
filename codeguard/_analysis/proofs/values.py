"""Stand-ins for the values that a rule handles. Asking one for its truth forks the path."""

import re
from collections.abc import Callable
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from codeguard._analysis import schemas
from codeguard._analysis.proofs import dates, terms
from codeguard._analysis.proofs.paths import CRASH, TOO_LONG, TooLong, crash, path
from codeguard._analysis.proofs.places import ABSENT, BOOLEAN, LIST, NAMED, NULL, NUMBER, RECORD, TEXT, Place
from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, Unsupported, both, either, negated, same
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.views import ARGS, RESULT, Items

Kinds = AbstractSet[int]
NUMERIC = frozenset({NUMBER, BOOLEAN})
NESTED = frozenset({LIST, RECORD})
SIZED = NESTED | {TEXT}
SETS = (set, frozenset)
# The digits before and after the point of a decimal that may have any length.
ANY_DIGITS = 99, 99


class Value:
    def __eq__(self, other: object) -> Any:
        return Flag(equal(self, other))

    def __ne__(self, other: object) -> Any:
        return Flag(negated(equal(self, other)))

    def __lt__(self, other: Any) -> Any:
        return Flag(_less(known(self), known(other)))

    def __gt__(self, other: Any) -> Any:
        return Flag(_less(right=known(self), left=known(other)))

    def __le__(self, other: Any) -> Any:
        return Flag(negated((self > other).term))

    def __ge__(self, other: Any) -> Any:
        return Flag(negated((self < other).term))

    def __bool__(self) -> bool:
        return path.holds(_truth(self))

    def __hash__(self) -> int:
        # Keys pass through `as_key`, which makes equal ones the same object.
        return id(self)


@dataclass(eq=False)
class Flag(Value):
    term: Term


@dataclass(eq=False)
class Text(Value):
    term: Term


class Number(Value):
    """`whole` is true of what is surely an int. `source` says how it came about, since 5 and 5.0 print apart.

    While `ordinary` holds, it has at most `digits` before and after the point.
    """

    def __init__(
        self, term: Term, whole: bool, source: str = "", digits: tuple[int, ...] = (), ordinary: Term = ""
    ) -> None:
        self.term, self.whole, self.source = term, whole, source or term
        # JSON's fractions have at most 17 significant digits.
        self.digits = digits or (13, 0 if whole else 23)
        small = TRUE if whole else either(same(term, "0.0"), f"(>= {terms.size(term)} 0.000001)")
        self.ordinary = ordinary or both(f"(<= {terms.size(term)} 1000000000000.0)", small)


@dataclass(eq=False)
class Input(Value):
    """What stands at a place. Its kind is settled only when the code needs it."""

    place: Place
    # Whether it stands for what a loop makes of a long list.
    summary: bool = False

    @property
    def kinds(self) -> frozenset[int]:
        return path.kinds.get(self.place, self.place.kinds)

    def among(self, kinds: Kinds) -> Term:
        left = self.kinds
        return TRUE if left <= kinds else self.place.among(left & kinds)

    def end_if(self, kinds: Kinds, ending: int) -> None:
        if self.kinds & kinds:
            path.end_if(self.among(kinds), ending)
            path.kinds[self.place] = self.kinds - kinds

    def is_of(self, kinds: Kinds) -> bool:
        answer = path.holds(self.among(kinds))
        path.kinds[self.place] = self.kinds & kinds if answer else self.kinds - kinds
        return answer

    @property
    def unknown(self) -> int:
        """How a rule ends that needs this value and lacks it."""
        return 0 if path.setting.explicit else SEVERITY["clarify" if self.place.origin == ARGS else "verify"]

    @property
    def inside(self) -> Place:
        """Its place, for code that looks at its parts. A summary has none."""
        if self.summary:
            raise TooLong
        return self.place


_KINDS: dict[type, int] = {
    **dict.fromkeys((bool, Flag), BOOLEAN),
    **dict.fromkeys((int, Decimal, Number), NUMBER),
    **dict.fromkeys((str, Text), TEXT),
    **dict.fromkeys((list, Items, tuple, *SETS), LIST),
    dict: RECORD,
    type(None): NULL,
}


def kind_of(value: Any) -> int:
    """Of a settled value."""
    if type(value) is Input:
        (kind,) = value.kinds
        return kind
    if type(value) not in _KINDS:
        raise Unsupported("this use of a function, an action or a step")
    return _KINDS[type(value)]


def is_concrete(value: Any, depth: int = 0) -> bool:
    if type(value) in (str, int, bool, Decimal, type(None)):
        return True
    if _KINDS.get(type(value)) not in NESTED or depth > 20:
        return False
    return all(is_concrete(part, depth + 1) for part in (value.items() if type(value) is dict else value))


def is_whole(value: Any) -> bool:
    return type(value) is int or (type(value) is Number and value.whole)


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested containers, with each key and each value in them changed."""
    if type(value) is dict:
        return {mapped(change, key): mapped(change, part) for key, part in value.items()}
    if type(value) in (list, tuple, *SETS):
        return type(value)(mapped(change, part) for part in value)
    return change(value)


def known(value: Any) -> Any:
    """The rule stops on a null from the input."""
    if type(value) is Input and value.place.origin != RESULT:
        value.end_if({NULL}, value.unknown)
    return value


def settled(value: Any, kinds: Kinds | None = None) -> Any:
    """The known value with one kind. The rule crashes on all but `kinds`."""
    if type(known(value)) is not Input:
        return value if kinds is None or kind_of(value) in kinds else crash()
    if kinds is not None:
        value.end_if(value.kinds - kinds, CRASH)
    place = value.place
    if place.origin == RESULT:
        # Following a lookup's result through every kind of value would multiply the paths at each use.
        usual = {NULL, *(NAMED[name] for name in schemas.types(place.hint) if name in NAMED)}
        if len(usual) > 1 and len(value.kinds - usual) > 1:
            sampled = negated(place.among(place.kinds - usual - {ABSENT}))
            place.world.bounds[sampled] = "results of the types that their fixtures have"
            value.end_if(value.kinds - usual, TOO_LONG)
    kind = next(kind for kind in sorted(value.kinds) if value.is_of({kind}))
    if kind == NUMBER:
        from_toolbox = place.origin == RESULT and not place.whole
        return Number(place.number, place.whole, digits=ANY_DIGITS if from_toolbox else ())
    if kind in (BOOLEAN, TEXT):
        return Flag(place.flag) if kind == BOOLEAN else Text(place.text)
    return None if kind == NULL else value


def plainest(value: Any) -> Any:
    """The value, settled if that takes no fork."""
    return settled(value) if type(value) is Input and len(value.kinds) == 1 else value


def as_number(value: Any) -> Number:
    if type(known(value)) is Input and value.kinds >= NUMERIC:
        value.end_if(value.kinds - NUMERIC, CRASH)
        term = terms.choice(value.among({NUMBER}), value.place.number, terms.counted(value.place.flag))
        return Number(term, False, digits=ANY_DIGITS if value.place.origin == RESULT else ())
    value = settled(value, NUMERIC)
    if type(value) is Flag:
        return Number(terms.counted(value.term), True)
    if type(value) is Number:
        return value
    _, figures, exponent = Decimal(value).as_tuple()
    digits = max(len(figures) + int(exponent), 0), max(-int(exponent), 0)
    return Number(terms.number(value), type(value) is not Decimal, repr(value), digits, TRUE)


def as_text(value: Any) -> Term:
    value = settled(value, {TEXT})
    return value.term if type(value) is Text else path.world.text(value)


def _truth(value: Any) -> Term:
    if type(known(value)) is Flag:
        return str(value.term)
    if type(value) is Number:
        return negated(same(value.term, "0.0"))
    if type(value) is Text:
        return negated(path.world.equation(value.term, ""))
    if type(value) is not Input:
        raise Unsupported("the truth of a step")
    place, parts = value.place, []
    for kind in sorted(value.kinds - {NULL}):
        if kind in NESTED:
            term = f"(> {place.length} 0)"
        elif kind == BOOLEAN:
            term = place.flag
        else:
            term = _truth(Number(place.number, False) if kind == NUMBER else Text(place.text))
        parts.append(both(value.among({kind}), term))
    place.asked |= NULL in value.kinds and bool(place.hint)
    return either(*parts)


def matches(value: Input, scalar: Any) -> Term:
    """Whether an input of any kind equals a text, a number or a truth value."""
    if kind_of(scalar) != TEXT:
        return value.place.equals_number(as_number(scalar).term)
    return both(value.among({TEXT}), _same_text(value.place.text, scalar)) if TEXT in value.kinds else FALSE


def _same_text(term: Term, other: str | Text) -> Term:
    return path.world.equation(term, other) if isinstance(other, str) else same(term, other.term)


def equal(left: Any, right: Any) -> Term:
    if type(left) is Input and left is right and NULL in left.kinds:
        raise Unsupported("comparing a value with itself")
    left, right = known(left), known(right)
    if type(left) is not Input or (type(right) is Input and len(right.kinds) > len(left.kinds)):
        left, right = right, left
    if type(right) is Input and len(right.kinds) > 2:
        return _alike(left, right)
    right = settled(right)
    if type(left) is Input and kind_of(right) not in NESTED:
        return left.among({NULL}) if right is None else matches(left, right)
    left = settled(left)
    kinds = {kind_of(left), kind_of(right)}
    if kinds <= NUMERIC:
        return same(as_number(left).term, as_number(right).term)
    if kinds == {TEXT}:
        return _same_text(right.term, left) if type(left) is str else _same_text(left.term, right)
    if len(kinds) > 1:
        return FALSE
    if type(right) in (list, tuple, dict) and not right:
        return f"(= {left.place.length} 0)"
    if kinds != {LIST} or type(right) in SETS:
        raise Unsupported("comparing whole mappings or sets with an input")
    # Python takes a null for equal to itself, unasked, when it compares two lists.
    if type(right) is Input and right.place is left.place:
        raise Unsupported("comparing a list with itself")
    return TRUE if items(left) == spelt_out(right) else FALSE


def _alike(left: Input, right: Input) -> Term:
    """Equality of two values that may be of any kind, without a fork for each."""
    one, other = sorted((left.place, right.place), key=lambda place: repr(place.name))
    nested = either(*(both(left.among({kind}), right.among({kind})) for kind in (LIST, RECORD)))
    if {one.origin, other.origin} != {RESULT} and path.holds(nested):
        raise Unsupported("comparing whole lists or mappings of unknown shape")
    inside = one.world.unknown(("alike", one.name, other.name), "Bool", one.arguments + other.arguments)
    numbers = [(NUMBER, other.number), (BOOLEAN, terms.counted(other.flag))]
    return either(
        both(other.among({TEXT}), one.equals_text(other.text)),
        *(both(other.among({kind}), one.equals_number(term)) for kind, term in numbers),
        both(left.among({NULL}), right.among({NULL})),
        both(nested, inside),
    )


def _less(left: Any, right: Any) -> Term:
    surer = type(left) is Input and (type(right) is not Input or len(right.kinds) < len(left.kinds))
    kind = kind_of(settled(right if surer else left))
    if kind in NUMERIC:
        for one, other in ((left, right), (right, left)):
            if type(other) in (int, Decimal) and isinstance(one, Value):
                path.world.edges.setdefault(as_number(one).term, set()).add(other)
        return f"(< {as_number(left).term} {as_number(right).term})"
    if kind == TEXT:
        return dates.earlier(path.world, as_text(left), as_text(right))
    if kind == LIST and kind_of(settled(left)) == kind_of(settled(right)):
        raise Unsupported("putting lists in order")
    crash()


def up_to_bound(length: Term) -> range:
    """The positions in a list or record that the code goes through, which forks up to the bound."""
    bound = path.setting.items
    if found := re.fullmatch(r"\(to_int \(to_real (u\d+)\)\)", length):
        length = found[1]
    path.world.bounds[f"(<= {length} {bound})"] = f"lists of up to {bound} item{'s' * (bound > 1)}"
    for count in range(bound + 1):
        if path.holds(f"(<= {length} {count})"):
            return range(count)
    path.world.cut_short = True
    raise TooLong


def items(value: Input) -> Items:
    return Items(Input(value.place.item(index)) for index in up_to_bound(value.inside.length))


def spelt_out(sequence: Any) -> Any:
    return items(sequence) if type(sequence) is Input else sequence
