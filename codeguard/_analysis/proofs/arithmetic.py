"""The sandbox's arithmetic: exact on whole numbers, and rounded to 60 digits on the rest."""

from decimal import Decimal
from fractions import Fraction
from typing import Any

from codeguard._analysis.proofs.functions import computed
from codeguard._analysis.proofs.paths import CRASH, path
from codeguard._analysis.proofs.terms import FALSE, both, choice, either, implies, negated, number, same, size
from codeguard._analysis.proofs.values import ANY_DIGITS, Number, as_number
from codeguard._sandbox.operators import BINARY, DECIMALS

_SIGNS = {"Add": "+", "Sub": "-", "Mult": "*", "Div": "/"}
_ERROR = number(Fraction(1, 10 ** (DECIMALS.prec - 1)))
_TINY, _HUGE = number(Fraction(10) ** DECIMALS.Emin), number(10**DECIMALS.Emax)


def calculate(operation: str, left: Any, right: Any) -> Any:
    first, second = as_number(left), as_number(right)
    constant = type(right) in (int, Decimal) and right
    if operation in ("FloorDiv", "Mod") and first.whole and type(right) is int and right > 0:
        word = "div" if operation == "FloorDiv" else "mod"
        return Number(f"(to_real ({word} (to_int {first.term}) {right}))", True)
    if operation not in _SIGNS:
        whole = first.whole and second.whole and operation != "Pow"
        return computed(operation, BINARY[operation], {"type": "integer" if whole else "number"}, left, right)
    if operation == "Div":
        path.end_if(same(second.term, "0.0") if not constant else FALSE, CRASH)
    (high, low), (other_high, other_low) = first.digits, second.digits
    if operation in ("Add", "Sub"):
        digits = max(high, other_high) + 1, max(low, other_low)
    elif operation == "Mult":
        digits = high + other_high, low + other_low
    elif constant and Fraction(inverse := DECIMALS.divide(1, right)) == 1 / Fraction(right):
        digits = high + as_number(inverse).digits[0], low + as_number(inverse).digits[1]
    else:
        digits = ANY_DIGITS
    swapped = operation in ("Add", "Mult") and second.source < first.source
    one, other = (second, first) if swapped else (first, second)
    world = path.world
    exact = world.short(f"({_SIGNS[operation]} {one.term} {other.term})", "Real")
    ordinary = world.short(both(first.ordinary, second.ordinary), "Bool")
    if first.whole and second.whole and operation != "Div":
        return Number(exact, True, digits=digits, ordinary=ordinary)
    error = world.unknown((operation, one.source, other.source), "Real")
    # Real inputs are covered with this false. With it true, the solver has far less to do.
    idealised = world.unknown("no rounding", "Bool")
    world.bounds[idealised] = f"numbers that need no rounding to {DECIMALS.prec} digits"
    world.expect(idealised)
    most = f"(* {_ERROR} {size(exact)})"
    modest = constant and sum(first.digits) + sum(second.digits) <= DECIMALS.prec
    if operation in ("Mult", "Div") and sum(digits) > DECIMALS.prec and not modest:
        # Beyond the range of decimals, a small result becomes 0 and a large one fails.
        most = f"(+ {most} {_TINY})"
        large = both(negated(idealised), f"(>= {size(exact)} {_HUGE})")
        fails = world.unknown(("overflows", error), "Bool")
        path.end_if(world.short(both(large, fails), "Bool"), CRASH)
    world.know(either(idealised, f"(<= {size(error)} {most})"))
    if sum(digits) <= DECIMALS.prec:
        world.know(either(idealised, implies(ordinary, same(error, "0.0"))))
    term = world.short(f"(+ {exact} {choice(idealised, '0.0', error)})", "Real")
    return Number(term, False, error, digits, ordinary)


def absolute(value: Any) -> Number:
    given = as_number(value)
    term = path.world.short(size(given.term), "Real")
    return Number(term, given.whole, f"(abs {given.source})", given.digits, given.ordinary)


def truncated(value: Any) -> Number:
    given = as_number(value)
    if given.whole:
        return given
    term = calculate("Mult", given, Decimal(1)).term
    rounded = choice(f"(< {term} 0.0)", f"(- (to_int (- {term})))", f"(to_int {term})")
    return Number(f"(to_real {rounded})", True)
