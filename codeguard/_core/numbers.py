"""The one reader of numbers as people write them. Where the writing is unclear, it does not pick."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Context, Decimal
from typing import NamedTuple

MAX_DIGITS = 100
_EXACT = Context(prec=4 * MAX_DIGITS)
# Each mark that stands in numbers, as its plain twin. Spaces that cannot break only ever group digits.
_MARKS = str.maketrans("\u2212\uff0c\uff0e\u066b\u066c\u2019\u02bc\xb4`_\u2009\u202f", "-,..''''''''")
_CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩]|[A-Z]{3})"
_DIGITS = (
    r"(?:(?<![\w.])\.)?(?:(?<!\d)[1-9]\d{0,2}(?:(?: \d{3})+|(?:'\d{3})+)(?!\d)|\d+)(?:[.,]\d+)*"
    r"(?:[eE][-+]?\d{1,2}\b)?"
)
_SCALES = {"hundred": 2, "k": 3, "thousand": 3, "lakh": 5, "million": 6, "mio": 6, "mn": 6, "crore": 7}
_SCALES |= {"bn": 9, "billion": 9, "trillion": 12, "千": 3, "万": 4, "億": 8, "亿": 8}
_SCALES |= {"grand": 3, "tsd": 3, "тыс": 3, "mln": 6, "млн": 6, "mrd": 9, "bln": 9, "млрд": 9}
# Scales that are not read, or that differ between languages: "5 mil" is 5,000 or 5,000,000.
_OTHER_SCALE = r"(?i) ?(?:dozens?|tausend|mil(?:a|le?)?|m[ií]ll?[ih]?(?:on|ón|õ|ão|[aj]+rd)\w{0,3})(?![\w-])"
_IN_TEXT = (
    rf"(?P<sign>(?<!\w)-[$€£¥₹₩]?)?(?P<digits>{_DIGITS})"
    rf"(?: ?(?P<scale>(?i:{'|'.join(_SCALES)}))s?(?![A-Za-z])|(?P<letter>[mMbB])\b)?"
)
_AMOUNT = rf"(?P<sign>[-+]?) ?{_CURRENCY}? ?(?P<inner>[-+]?)(?P<digits>{_DIGITS}) ?(?:{_CURRENCY}|%)?"
# Each way of grouping, with its decimal mark. A comma before three digits groups them, as in English.
_STYLES = (
    (r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d*)(?:\.\d+)?", "."),
    (r"[1-9]\d{0,2}(?:[ ']\d{3})+(?:\.\d+)?", "."),
    (r"[1-9]\d{0,2}(?:[ '.]\d{3})+(?:,\d+)?", ","),
)


class WrittenNumber(NamedTuple):
    """A number in a text. It has one reading if it is clear, several if it is not, and none if it is odd."""

    text: str
    start: int
    end: int
    readings: tuple[Decimal, ...]


def read_number(text: str) -> Decimal:
    """The one amount that a text is, such as "$1,200.50", "1 200 EUR", "1'200 CHF" or "15%" (which is 15).

    Raises:
        ValueError: It is no amount, or could be either of two, as "1.200" and "12,50" could.
    """
    plain = unicodedata.normalize("NFKC", _plain(text[: MAX_DIGITS + 1]))
    found = re.fullmatch(_AMOUNT, plain.replace("'", " ").strip()) if len(text) <= MAX_DIGITS else None
    readings = _readings(found["digits"]) if found and not (found["sign"] and found["inner"]) else ()
    if not found or len(readings) != 1 or re.search("[\xb2\xb3\xb9\u2070-\u2089]", text):
        raise ValueError(f"{text[:60]!r} is not a clear number; write it like 1234.50")
    return readings[0].copy_negate() if "-" in found["sign"] + found["inner"] else readings[0]


def find_numbers(text: str) -> Iterator[WrittenNumber]:
    """Each number that is written with digits, with its sign and its scale: "2k" is 2000."""
    plain = _plain(text).replace("\xa0", " ")
    for found in re.finditer(_IN_TEXT, plain):
        digits, (start, end) = found["digits"], found.span()
        readings = _readings(digits) if len(digits) <= MAX_DIGITS else ()
        if not readings and len(digits) <= MAX_DIGITS and re.fullmatch(r"[\d.]+", digits):
            for part in re.finditer(r"\d+", digits):  # A version or a date.
                at = found.start("digits") + part.start()
                yield WrittenNumber(text[at : at + len(part[0])], at, at + len(part[0]), (Decimal(part[0]),))
            continue
        before, after = plain[max(0, found.start("digits") - 5) : found.start("digits")], plain[end : end + 6]
        money = re.search(rf"{_CURRENCY} ?$", before) or re.match(rf" ?{_CURRENCY}(?![A-Za-z])", after)
        if readings and " " in text[start : found.end("digits")] and not money:  # "3 200 ml bottles"
            readings += _readings(digits.partition(" ")[2])
        if re.match(_OTHER_SCALE, plain[end : end + 20]):
            readings = ()
        # "$2m" is two million, but "2m" may be metres or minutes.
        power = {"m": 6, "b": 9}[found["letter"].lower()] if found["letter"] and money else 0
        if found["letter"] == "M" and not money:
            readings += tuple(_EXACT.multiply(each, 10**6) for each in readings)
        factor = 10 ** _SCALES.get((found["scale"] or "").casefold(), power) * (-1 if found["sign"] else 1)
        yield WrittenNumber(text[start:end], start, end, tuple(_EXACT.multiply(r, factor) for r in readings))


def _plain(text: str) -> str:
    """With ASCII digits and marks, each in its place."""
    return re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text.translate(_MARKS))


def _readings(digits: str) -> tuple[Decimal, ...]:
    digits, _, exponent = digits.lower().partition("e")
    found = [
        re.sub(rf"[^\d{point}]", "", digits).replace(",", ".")
        for style, point in _STYLES
        if re.fullmatch(style, digits)
    ]
    if not found and re.fullmatch(r"\d+,\d+", digits):
        found = [digits.replace(",", "."), digits.replace(",", "")]
    return tuple(dict.fromkeys(Decimal(f"{each}e{exponent}" if exponent else each) for each in found))
