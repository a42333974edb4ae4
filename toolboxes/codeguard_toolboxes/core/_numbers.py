"""Exact numbers, from values and from text."""

import re
import unicodedata
from decimal import ROUND_HALF_UP, Context, Decimal

from codeguard import Refuse
from codeguard_toolboxes.core._inputs import as_text, unreadable

_MAX_DIGITS = 100
_MAX_NUMBERS = 10_000
EXACT = Context(prec=4 * _MAX_DIGITS, rounding=ROUND_HALF_UP)

_PLAIN = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_AMOUNT = (
    rf"(?P<sign>[-+]?) ?(?:[A-Z]{{0,3}}[$€£¥₹₩]|[A-Z]{{3}})? ?(?P<inner>[-+]?)"
    rf"(?P<digits>(?:{_PLAIN})(?:[eE][-+]?\d{{1,2}})?) ?(?:[$€£¥₹₩%]|[A-Z]{{3}})?"
)
_IN_TEXT = (
    r"(?P<sign>(?<!\w)-[$€£¥₹₩]?)?(?P<digits>(?:(?<![\w.])\.)?\d+(?:[.,]\d+)*)"
    r"(?P<scale>(?:k|bn| ?(?:hundred|thousand|million|billion|trillion))\b)?(?P<letter>[mb]\b)?"
)
_SCALES = {"hundred": 2, "k": 3, "thousand": 3, "million": 6, "bn": 9, "billion": 9, "trillion": 12}
_LETTER_SCALES = {"m": 6, "b": 9}


def to_number(value: str | int | Decimal) -> Decimal:
    """A number from text such as "$1,200.50", "30 EUR" or "15%" (which is 15). The currency is dropped."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value[: 2 * _MAX_DIGITS]).replace("\u2212", "-").strip()
        match = re.fullmatch(_AMOUNT, text) if len(value) <= _MAX_DIGITS else None
        if not match or (match["sign"] and match["inner"]):
            raise unreadable(value, "a number; write it like 1234.50")
        number = Decimal(match["sign"] + match["inner"] + match["digits"].replace(",", ""))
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
    text = as_text(text)
    numbers: list[Decimal] = []
    for match in re.finditer(_IN_TEXT, text, re.IGNORECASE):
        digits = match["digits"]
        if len(numbers) > _MAX_NUMBERS or len(digits) > _MAX_DIGITS:
            raise Refuse("the text has too many digits to check; send less at a time")
        if re.fullmatch(_PLAIN, digits):
            power = _SCALES.get((match["scale"] or "").strip().casefold(), 0)
            # "$2m" is two million, but "2m" may be metres or minutes.
            if match["letter"] and text.endswith(tuple("$€£¥₹₩"), 0, match.start("digits")):
                power += _LETTER_SCALES[match["letter"].lower()]
            number = EXACT.multiply(Decimal(digits.replace(",", "")), 10**power)
            numbers.append(number.copy_negate() if match["sign"] else number)
        elif "," not in digits and not re.fullmatch(r"\d{1,3}(\.\d{3})+", digits):
            numbers.extend(Decimal(part) for part in digits.split(".") if part)  # a version or a date
        else:
            raise unreadable(digits, "a clear number; write it like 1234.50")
    return numbers


def round_money(amount: Decimal, places: int = 2) -> Decimal:
    """Round with halves away from zero, as prices are: 2.665 gives 2.67."""
    if not isinstance(places, int) or abs(places) > 30:
        raise ValueError("places must be a whole number from -30 to 30")
    return to_number(amount).quantize(Decimal(1).scaleb(-places), context=EXACT)
