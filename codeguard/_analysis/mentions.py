"""The numbers and names in a rule's text that its code makes no use of."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from codeguard._analysis import schemas
from codeguard._analysis.fields import governed, read_code
from codeguard._core.numbers import find_numbers
from codeguard._core.rules import Rule, Shape

_CURRENCY = "[$\u20ac\xa3\xa5]|USD|EUR|GBP|CHF|dollar|euro"
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(f"{_UNITS} sixteen seventeen eighteen nineteen".split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6}
_SMALL = rf"(?:(?:{_TENS.replace(' ', '|')})[ -])?(?:{'|'.join(_WORDS)})\b"
_GROUP = (
    rf"(?:{_SMALL}|(?<!half )a(?= (?:{'|'.join(_SCALES)})))"
    rf"(?: dozen|[ -]hundred(?:(?: and)? {_SMALL}(?! hundred))?)?"
)
_SPELLED = re.compile(rf"\b{_GROUP}(?: (?:thousand|million)(?: and {_GROUP}(?! thousand)| {_GROUP})?)*")
# Cents and percentages, minutes, hours, days, weeks, months and bytes.
_FACTORS = (1, 100, 1000, 60, 3600, 24, 1440, 86400, 7, 168, 12, 30, 365, 1024, 1024**2, 1024**3)
_NO_AMOUNTS = {"2d", "3d", "2fa", "3ds"}
_NAME = re.compile(
    r"[\"`\u201c](?P<quoted>[^\"`\u201d\n]{1,60})[\"`\u201d]"
    r"|(?P<technical>(?<!\w)/[\w/.-]*\w|\b[a-z]{2,}(?:[._]\w{2,})+|\b[a-z]+(?:-[a-z]+)*-\d+\b)"
    r"|(?<=[a-z,] )(?P<proper>[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*)"
)


def numbers_in(text: str) -> Iterator[tuple[str, Decimal]]:
    """Each number as it is written, with its value. One that is unclear comes once for each reading."""
    for found in find_numbers(text):
        spelling = re.sub(r"^[^\d.]+", "", found.text)
        start = found.end - len(spelling)
        # Part of a name, a date or a time is no quantity.
        if not re.fullmatch(r"[\w.,:-]", text[start - 1 : start]):
            yield from ((spelling, abs(value)) for value in found.readings if abs(value) < 10**18)
    for spelling in _SPELLED.findall(text.lower()):
        if spelling != "one":  # As in "in one go".
            yield spelling, Decimal(_spelled_value(spelling))


def in_digits(text: str) -> str:
    """With each number that is spelled out in digits, unless it is part of a word or a quotation."""
    free = re.compile(rf'"[^"]*"|(?<!-)({_SPELLED.pattern})(?!-)', re.IGNORECASE)
    return free.sub(
        lambda m: str(_spelled_value(m[1].lower())) if m[1] and m[1].lower() != "one" else m[0], text
    )


def _spelled_value(spelling: str) -> int:
    total = group = 0
    for word in re.findall(r"\w+", spelling):
        if word not in _SCALES:
            group += _WORDS.get(word, 0)
        elif _SCALES[word] < 1000:
            group = (group or 1) * _SCALES[word]
        else:
            total, group = total + (group or 1) * _SCALES[word], 0
    return total + group


def unused_numbers(text: str, constants: Iterable[Any], *, cents: bool = False) -> list[tuple[str, Decimal]]:
    """A sum of money has no other unit than `cents`, so 50000 does not account for $500 without them."""
    used = {Decimal(digits) for digits in re.findall(r"\d+(?:\.\d+)?", " ".join(map(str, constants)))}
    unused, met = [], set()
    for spelling, value in numbers_in(text):
        written = re.escape(spelling)
        money = re.search(rf"(?:{_CURRENCY}) ?{written}(?!\d)|(?<!\d){written} ?(?:{_CURRENCY})", text)
        forms = {value - 1, value, value + 1, *([value * 100] if cents else [])} if money else _forms(value)
        if used.isdisjoint(forms):
            unused.append((spelling, value))
        else:
            met.add(spelling)
    return [each for each in unused if each[0] not in met]


def with_number_from_text(rule: Rule, shape: Shape) -> str | None:
    """The code with the text's number in place of its own, if that one swap is all that sets them apart."""
    constants = read_code(rule.code, rule.tools, shape).constants
    stated = {value for _, value in numbers_in(rule.text)}
    stray = {c for c in constants if not isinstance(c, str) and c and Decimal(str(c)) not in stated}
    missing = [value for spelling, value in numbers_in(rule.text) if spelling in ignored(rule, shape)]
    if len(stray) != 1 or len(set(missing)) != 1:
        return None
    tree = ast.parse(rule.code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and not isinstance(node.value, bool) and node.value in stray:
            node.value = float(missing[0]) if missing[0] % 1 else int(missing[0])
    code = ast.unparse(tree) + "\n"
    return None if ignored(replace(rule, code=code), shape) else code


def ignored(rule: Rule, shape: Shape) -> list[str]:
    """What the rule's text mentions and its code does not, messages aside. A comment accounts for a name."""
    reading = read_code(rule.code, rule.tools, shape)
    literals = " ".join(map(str, reading.constants))
    tools = governed(rule.tools, shape)
    about = [f"{tool.name} {tool.description}" for tool in tools]
    about += [key for path in reading.paths for key in path]
    about += [name for tool in tools for name in schemas.properties(schemas.flatten(tool.parameters))]
    known = _letters(" ".join([literals, *reading.names, *about, *re.findall(r"#.*", rule.code)]))
    in_cents = re.search("cent|pence|minor", f"{known} {[tool.parameters for tool in tools]}".lower())
    # The 3 of "3D" is no quantity where the tool is called so too. "10k" and "30d" are one even then.
    own = _NO_AMOUNTS & {word for tool in tools for word in re.findall(r"\d+[a-z]+", tool.name.lower())}
    text = re.sub(r"\w+", lambda word: "" if word[0].lower() in own else word[0], rule.text)
    numbers = [spelling for spelling, _ in unused_numbers(text, reading.constants, cents=bool(in_cents))]
    names = [found[found.lastgroup or 0] for found in _NAME.finditer(rule.text)]
    return list(dict.fromkeys([*numbers, *(n for n in names if _letters(n).removesuffix("s") not in known)]))


def _forms(value: Decimal) -> set[Decimal]:
    """How code may spell this number: in other units, as a rate, as a strict bound or as an hour."""
    scaled = {form for factor in _FACTORS for form in (value * factor, value / factor)}
    rates = {1 + value / 100, 1 - value / 100, 100 + value, 100 - value} if value <= 100 else set()
    return {*scaled, *rates, value - 1, value + 1, *([value + 12] if value <= 12 else [])}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
