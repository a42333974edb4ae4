"""Reads the numbers of a sentence and converts their units, which a small model cannot do reliably."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from codeguard._compiler.narrow.fields import Field

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 20 + 10 * n for n, word in enumerate(_TENS.split())
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SUFFIXES = {"k": 10**3, "m": 10**6, "bn": 10**9}


@dataclass(frozen=True)
class Unit:
    name: str
    measures: str
    size: Decimal


_UNITS = {
    spelling: Unit(spellings.split()[0], measures, Decimal(size))
    for measures, units in {
        "money": {"dollars dollar usd $ euros euro eur € gbp £": 100, "cents cent pence": 1},
        "share": {"percent percentage pct %": 100, "fraction ratio": 10_000, "bps": 1},
        "time": {
            "milliseconds millisecond ms": "0.001",
            "seconds second secs sec": 1,
            "minutes minute mins": 60,
            "hours hour hrs hr h": 3600,
            "days day": 86_400,
            "weeks week": 604_800,
            "fortnights fortnight": 1_209_600,
        },
        "months": {"months month": 1, "years year": 12},
        "mass": {
            "mg milligrams": 1,
            "grams gram g": 10**3,
            "kg kilograms kilogram kilos": 10**6,
            "tonnes tonne": 10**9,
        },
        "length": {
            "mm millimetres millimeters": 1,
            "cm centimetres centimeters": 10,
            "metres metre meters meter m": 10**3,
            "km kilometres kilometers": 10**6,
        },
        "volume": {"ml millilitres milliliters": 1, "litres litre liters liter": 10**3},
        "data": {
            "bytes byte": 1,
            "kb kilobytes": 10**3,
            "mb megabytes": 10**6,
            "gb gigabytes gigabyte": 10**9,
            "tb terabytes terabyte": 10**12,
            "kib": 2**10,
            "mib": 2**20,
            "gib": 2**30,
            "tib": 2**40,
        },
    }.items()
    for spellings, size in units.items()
    for spelling in spellings.split()
}
_UNIT = "|".join(sorted(map(re.escape, _UNITS), key=len, reverse=True))
_WORD = rf"(?:{'|'.join([*_WORDS, *_SCALES])})\b"
_QUANTITY = re.compile(
    rf"""(?<![\w.:/-])
    (?:(?P<currency>[$€£])\s?)?
    (?: (?P<digits>-?(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d+)?)
        (?:(?P<suffix>k|bn|(?(currency)m|k))\b|\s(?P<scale>{"|".join(_SCALES)})\b)?
      | (?P<halved>half\s)?(?:an?\s)?(?P<words>{_WORD}(?:(?:[\s-]|(?<=hundred)\sand\s){_WORD})*)
      | (?P<article>(?:half\s)?an?)(?=\s(?:{_UNIT})\b) )
    (?P<half>\sand\sa\shalf)?
    (?:[\s-]?(?P<unit>{_UNIT}))?
    (?P<late_half>\sand\sa\shalf)?
    (?!\w|[.,:/]\d)""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Quantity:
    """A number as the sentence writes it. An `incidental` one, as in "in one go", need not be a limit."""

    text: str
    start: int
    value: Decimal
    unit: Unit | None
    incidental: bool

    @property
    def is_share(self) -> bool:
        return self.unit is not None and self.unit.measures == "share"

    def in_unit_of(self, field: Field) -> Decimal:
        """The same amount in the field's unit, or as it stands when the two cannot be converted."""
        unit = unit_of(field)
        if self.unit is None or unit is None or unit.measures != self.unit.measures:
            return self.value
        return self.value * self.unit.size / unit.size

    def fits(self, field: Field) -> bool:
        """False when the two plainly measure different things, as dollars and days do."""
        unit = unit_of(field)
        if self.unit is not None and field.kind == "list":
            return False
        return self.unit is None or unit is None or unit.measures == self.unit.measures


def quantities_in(text: str) -> tuple[Quantity, ...]:
    found = []
    for match in _QUANTITY.finditer(text):
        written = match[0].lower()
        if match["digits"]:
            scale = _SUFFIXES.get((match["suffix"] or "").lower()) or _SCALES.get(
                (match["scale"] or "").lower(), 1
            )
            value = Decimal(match["digits"].replace(",", "")) * scale
        else:
            value = Decimal(_spelled(match["words"] or "one")) / (2 if written.startswith("half") else 1)
        if match["half"] or match["late_half"]:
            value += Decimal("0.5")
        unit = _UNITS.get((match["unit"] or match["currency"] or "").lower())
        found.append(Quantity(match[0], match.start(), value, unit, value == 1 and not match["digits"]))
    return tuple(found)


def unit_of(field: Field) -> Unit | None:
    """The unit that a field's name gives, or else the first that its description does."""
    if field.kind != "number":
        return None
    for source in (re.sub("(?<=[a-z])(?=[A-Z])", " ", field.path[-1]), field.description):
        words = re.findall(
            r"[a-z]+|[$€£%]", re.sub(r"(?i)(\b|_)(per|a|an|each|this)[ _]\w+", " ", source).lower()
        )
        if units := [_UNITS[word] for word in words if word in _UNITS]:
            unit = units[0]
            break
    else:
        unit = None
    if (unit is None or unit.measures == "share") and field.schema.get("maximum") == 1 and not field.whole:
        return _UNITS["fraction"]
    if (
        unit is not None
        and unit.measures == "money"
        and re.search(r"(?i)\bin (\w+ )?(cents|pence)\b", field.description)
    ):
        return _UNITS["cents"]
    return unit


def in_plain_numbers(text: str, fields: Sequence[Field]) -> str:
    """The sentence with each number in digits, and in the unit of the fields that it could be about."""
    for quantity in reversed(quantities_in(text)):
        alike = [f for f in fields if quantity.unit and unit_of(f) and quantity.fits(f)]
        values = {quantity.in_unit_of(f): unit_of(f) for f in alike}
        value, unit = values.popitem() if len(values) == 1 else (quantity.value, quantity.unit)
        if value == quantity.value and (quantity.incidental or digits(value) in quantity.text):
            continue
        if unit is not None and quantity.text[0] in "$€£" and value == quantity.value:
            written = quantity.text[0] + digits(value)
        else:
            written = digits(value) + (f" {unit.name}" if unit and unit.name != "fraction" else "")
        text = text[: quantity.start] + written + text[quantity.start + len(quantity.text) :]
    return text


def digits(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _spelled(words: str) -> int:
    total = current = 0
    for word in re.findall("[a-z]+", words.lower()):
        if word in _WORDS:
            current += _WORDS[word]
        elif word in _SCALES:
            current = (current or 1) * _SCALES[word]
            if _SCALES[word] >= 1000:
                total, current = total + current, 0
    return total + current
