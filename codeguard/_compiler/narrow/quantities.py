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


# For each thing measured, each unit's size before its spellings.
_TABLE = {
    "money": "100 dollars dollar usd $ euros euro eur € gbp £, 1 cents cent pence",
    "share": "100 percent percentage pct %, 10000 fraction ratio, 1 bps",
    "time": "0.001 milliseconds ms, 1 seconds second secs sec, 60 minutes minute mins, "
    "3600 hours hour hrs hr h, 86400 days day, 604800 weeks week, 1209600 fortnights fortnight",
    "months": "1 months month, 12 years year",
    "mass": "1 mg milligrams, 1e3 grams gram g, 1e6 kg kilograms kilogram kilos, 1e9 tonnes tonne",
    "length": "1 mm millimetres millimeters, 10 cm centimetres centimeters, "
    "1e3 metres metre meters meter m, 1e6 km kilometres kilometers",
    "speed": "1 kph km/h kmh, 1.609344 mph",
    "volume": "1 ml millilitres milliliters, 1e3 litres litre liters liter",
    "data": "1 bytes byte, 1e3 kb kilobytes, 1e6 mb megabytes, 1e9 gb gigabytes, 1e12 tb terabytes, "
    "1024 kib, 1048576 mib, 1073741824 gib",
}
_UNITS = {
    spelling: Unit(spellings[0], measures, Decimal(size))
    for measures, units in _TABLE.items()
    for size, *spellings in map(str.split, units.split(","))
    for spelling in spellings
}
_UNIT = "|".join(sorted(map(re.escape, _UNITS), key=len, reverse=True))
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_FEW = rf"(?:(?:{_TENS.replace(' ', '|')})[\s-](?:{'|'.join(_SMALL.split()[1:10])})|{'|'.join(_WORDS)})\b"
_SCALED = rf"(?:{_FEW}\s)?{_SCALE}"
_SPELLED = rf"{_SCALED}(?:\s{_SCALED})*(?:(?:\sand)?\s{_FEW}(?!\s{_SCALE}))?|{_FEW}"
_QUANTITY = re.compile(
    rf"""(?:(?<![\w.:/-])|(?<=\d-))
    (?:(?P<currency>[$€£])\s?)?
    (?: (?P<digits>-?(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d+)?)
        (?:(?P<suffix>k|bn|(?(currency)m|k))\b|\s(?P<scale>{_SCALE}))?
      | (?P<halved>half\s)?(?:an?\s)?(?P<words>{_SPELLED})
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
    unit = next(iter(_units_in(field.path[-1]) or _units_in(field.description)), None)
    if field.schema.get("maximum") == 1 and not field.whole and (unit is None or unit.measures == "share"):
        return _UNITS["fraction"]
    return unit


def _units_in(text: str) -> list[Unit]:
    words = " ".join(re.findall(r"[a-z]+|[$€£%]", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()))
    # What follows "in" is the unit, as in "USD, in cents"; what follows "per" is not.
    stated = re.findall(r"\bin (?:us |whole )?(\S+)", words)
    others = re.sub(r"\b(per|each|this) \S+|\ban? (day|week|month|year|hour)\b", "", words).split()
    return [_UNITS[word] for word in (*stated, *others) if word in _UNITS]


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
