"""The conditions that a small model can write, and what they mean."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

from codeguard._compiler.narrow.fields import Field

# The value of each field, by its path.
Values = Mapping[tuple[str, ...], Any]

COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_OPPOSITES = {">": "<=", "<=": ">", ">=": "<", "<": ">=", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class Compare:
    """The sum of `terms` against `number`, or against `other * number`. A list counts as its length."""

    terms: tuple[Field, ...]
    op: str
    number: Decimal
    other: Field | None = None


@dataclass(frozen=True)
class Match:
    """A flag that is set, or text or a list that matches one of `texts` or the field `other`.

    "is" equals; "in" is an item of the list `other`; "has" is a list with such an item.
    """

    field: Field
    how: Literal["set", "is", "in", "has", "contains", "startswith", "endswith"]
    texts: tuple[str, ...] = ()
    other: Field | None = None
    negated: bool = False

    @property
    def blank_if_absent(self) -> bool:
        """Text that the agent left out contains nothing."""
        return self.how == "contains" and self.field.optional and self.field.path[0] == "args"

    @property
    def ignores_case(self) -> bool:
        """Changing capitals must not get round a ban, nor onto an allow-list."""
        exact = self.field.choices or self.other or (self.negated and self.how != "contains")
        return self.how != "set" and not exact


@dataclass(frozen=True)
class Group:
    joint: Literal["and", "or"]
    parts: tuple["Condition", ...]


Test = Compare | Match
Condition = Compare | Match | Group


# A ban on the tool itself: all of no tests hold.
UNCONDITIONAL = Group("and", ())


def join(joint: Literal["and", "or"], *parts: Condition) -> Condition:
    flat = [
        p
        for part in parts
        for p in (part.parts if isinstance(part, Group) and part.joint == joint else [part])
    ]
    unique = tuple(dict.fromkeys(flat))
    return unique[0] if len(unique) == 1 else Group(joint, unique)


def negate(condition: Condition) -> Condition:
    if isinstance(condition, Group):
        return join("or" if condition.joint == "and" else "and", *map(negate, condition.parts))
    if isinstance(condition, Compare):
        return replace(condition, op=_OPPOSITES[condition.op])
    return replace(condition, negated=not condition.negated)


def tests_in(condition: Condition) -> Iterator[Test]:
    if isinstance(condition, Group):
        for part in condition.parts:
            yield from tests_in(part)
    else:
        yield condition


def fields_in(condition: Condition) -> tuple[Field, ...]:
    found: list[Field] = []
    for test in tests_in(condition):
        found += test.terms if isinstance(test, Compare) else [test.field]
        found += [test.other] if test.other else []
    return tuple(dict.fromkeys(found))


def holds(condition: Condition, values: Values) -> bool:
    """What the condition's code would find. Raises KeyError for a field that it needs and `values` lacks."""
    if isinstance(condition, Group):
        return (all if condition.joint == "and" else any)(holds(part, values) for part in condition.parts)
    if isinstance(condition, Compare):
        limit = condition.number * (amount(condition.other, values) if condition.other else 1)
        return COMPARISONS[condition.op](sum(amount(term, values) for term in condition.terms), limit)
    return _matches(condition, values) != condition.negated


def amount(field: Field, values: Values) -> Any:
    return len(values[field.path]) if field.kind == "list" else values[field.path]


def _matches(test: Match, values: Values) -> bool:
    value = values.get(test.field.path, "") if test.blank_if_absent else values[test.field.path]
    if test.how == "set":
        return bool(value)
    if test.other:
        other = values[test.other.path]
        return bool(value in other if test.how == "in" else value == other)
    fold: Callable[[str], str] = str.lower if test.ignores_case else str
    texts = tuple(map(fold, test.texts))
    if test.how == "has":
        return any(fold(item) in texts for item in value)
    if test.how == "contains":
        return any(text in fold(value) for text in texts)
    return fold(value) in texts if test.how == "is" else bool(getattr(fold(value), test.how)(texts))
