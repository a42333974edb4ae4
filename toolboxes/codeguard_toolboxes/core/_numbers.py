"""Exact numbers, from values and from text."""

from decimal import ROUND_HALF_UP, Context, Decimal

from codeguard import Refuse, find_numbers, read_number
from codeguard_toolboxes.core._inputs import as_text, unreadable

_MAX_DIGITS = 100
_MAX_NUMBERS = 10_000
EXACT = Context(prec=4 * _MAX_DIGITS, rounding=ROUND_HALF_UP)


def to_number(value: str | int | Decimal) -> Decimal:
    """A number from text such as "$1,200.50", "30 EUR" or "15%" (which is 15). The currency is dropped."""
    if isinstance(value, str):
        try:
            number = read_number(value)
        except ValueError as error:
            raise Refuse(str(error), "clarify") from None
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        if isinstance(value, int) and value.bit_length() > 4 * _MAX_DIGITS:
            raise Refuse("the number is too large to check")
        number = Decimal(repr(value) if isinstance(value, float) else value)
    else:
        raise unreadable(value, "a number")
    if not number.is_finite() or (number and abs(number.adjusted()) > _MAX_DIGITS):
        raise Refuse("the number is too large or too small to check")
    return number


def numbers_in(text: str) -> list[Decimal]:
    """Every number written with digits in free text: "pay $1,200.50 or 2k" gives [1200.50, 2000]."""
    numbers: list[Decimal] = []
    for found in find_numbers(as_text(text)):
        if len(numbers) > _MAX_NUMBERS or len(found.text) > _MAX_DIGITS:
            raise Refuse("the text has too many digits to check; send less at a time")
        if len(found.readings) != 1:
            raise unreadable(found.text, "a clear number; write it like 1234.50")
        numbers += found.readings
    return numbers


def round_money(amount: Decimal, places: int = 2) -> Decimal:
    """Round with halves away from zero, as prices are: 2.665 gives 2.67."""
    if not isinstance(places, int) or abs(places) > 30:
        raise ValueError("places must be a whole number from -30 to 30")
    return to_number(amount).quantize(Decimal(1).scaleb(-places), context=EXACT)
