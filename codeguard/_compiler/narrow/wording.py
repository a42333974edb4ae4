"""Compares the numbers and names in a sentence with those in a condition."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from codeguard._compiler.narrow.conditions import Compare, Condition, Match, fields_in, tests_in
from codeguard._compiler.narrow.fields import Field, quoted
from codeguard._compiler.narrow.grammar import factors_for, limits_for
from codeguard._compiler.narrow.quantities import Quantity, digits, quantities_in
from codeguard._core.rules import Tool

_QUOTED = re.compile(r"\"([^\"]+)\"|\u201c([^\u201d]+)\u201d|`([^`]+)`|(?<!\w)'([^']+)'(?!\w)")
# Words that are plainly identifiers, such as eu-west-1, 8am and /srv/data.
_CODE = re.compile(r"[\w./:-]*(?:\d|\w\.\w\w|/\w+/)[\w./:-]*(?<![.:])")
_STEM = 4


@dataclass(frozen=True)
class Mismatch:
    """`odds` is how much less likely it makes the condition."""

    odds: float
    message: str


class Wording:
    def __init__(self, text: str, tool: Tool, fields: Sequence[Field]) -> None:
        self.text = text
        self.tool = tool
        self.fields = fields
        self.quantities = quantities_in(text)
        rest = text
        for quantity in self.quantities:
            rest = (
                rest[: quantity.start]
                + " " * len(quantity.text)
                + rest[quantity.start + len(quantity.text) :]
            )
        self.literals = ["".join(groups) for groups in _QUOTED.findall(text)] + _CODE.findall(rest)
        self.words = words_in(text)
        # A word that the tool's name accounts for names nothing else: "close" is not the status "closed".
        self.own_words = [word for word in self.words if not among(word, words_in(tool.name))]

    def named(self, field: Field) -> set[str]:
        """The field's enum values that the sentence names."""
        return {value for value in field.choices if _all_among(words_in(value), self.words)}

    def mismatches(self, condition: Condition) -> list[Mismatch]:
        return [*self._ignored(condition), *self._invented(condition)]

    def odds(self, condition: Condition) -> float:
        """How much less likely its mismatches make a condition. So does comparing a record with itself."""
        pairs = [
            (t.field.path, t.other.path) for t in tests_in(condition) if isinstance(t, Match) and t.other
        ]
        inward = any(len(first) > 2 and first[:-1] == second[:-1] for first, second in pairs)
        return math.prod(mismatch.odds for mismatch in self.mismatches(condition)) * (0.1 if inward else 1)

    def _ignored(self, condition: Condition) -> Iterator[Mismatch]:
        tests, used = list(tests_in(condition)), fields_in(condition)
        texts = [text for test in tests if isinstance(test, Match) for text in test.texts]
        covered = " ".join([*texts, *(f"{field.name} {field.description}" for field in used)]).lower()
        flags = " ".join([*texts, *(f"{f.name} {f.description}" for f in used if f.kind == "flag")])
        for quantity in self.quantities:
            compared = any(isinstance(test, Compare) and _uses(test, quantity) for test in tests)
            if not (quantity.incidental or compared or digits(quantity.value) in re.findall(r"\d+", flags)):
                yield Mismatch(0.02, f"the code ignores the number {quantity.text}")
        for literal in self.literals:
            if literal.lower().strip(",.") not in covered:
                yield Mismatch(0.05, f"the code ignores {quoted(literal)}")
        for field in self.fields:
            if field in used:
                listed = self._listed(field, condition)
                names = (
                    set() if listed == set(field.choices) - self.named(field) else self.named(field) - listed
                )
            elif field.kind == "flag":
                names = {field.path[-1]}
            else:
                names = self.named(field)
            for name in sorted(names):
                words = [word for word in words_in(name) if word not in ("is", "has")]
                explained = words_in(" ".join(texts) if field in used else covered)
                if _all_among(words, self.own_words) and not _all_among(words, explained):
                    yield Mismatch(0.1, f"the code ignores {quoted(name)} ({field.name})")

    def _invented(self, condition: Condition) -> Iterator[Mismatch]:
        for field in fields_in(condition):
            listed, named = self._listed(field, condition), self.named(field)
            if field.choices:
                extra = listed - named if named and listed != set(field.choices) - named else set()
            else:
                extra = {
                    text
                    for text in listed
                    if text.lower() not in self.text.lower() and not _is_code(text, field)
                }
            for text in sorted(extra):
                yield Mismatch(
                    0.1, f"the code tests {field.name} for {quoted(text)}, which the sentence does not name"
                )

    def _listed(self, field: Field, condition: Condition) -> set[str]:
        return {
            text for t in tests_in(condition) if isinstance(t, Match) and t.field == field for text in t.texts
        }


def _uses(test: Compare, quantity: Quantity) -> bool:
    return test.number in (factors_for(quantity) if test.other else limits_for(test.terms[0], [quantity]))


def _is_code(text: str, field: Field) -> bool:
    """Whether it has the form that the schema asks for, as a country's code has."""
    import re2

    try:
        return bool(field.item.get("pattern") and re2.search(field.item["pattern"], text))
    except re2.error:
        return False


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _all_among(words: Sequence[str], others: Sequence[str]) -> bool:
    return bool(words) and all(among(word, others) for word in words)


def among(word: str, others: Sequence[str]) -> bool:
    """Plurals and abbreviations count: "interns" is "intern", and "prod" is "production"."""
    pairs = (sorted((word, other), key=len) for other in others)
    return any(
        long in (short, f"{short}s") or (len(short) >= _STEM and long.startswith(short))
        for short, long in pairs
    )
