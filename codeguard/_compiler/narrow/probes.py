"""Inputs on and around every boundary of some conditions, on which equivalent ones agree."""

import random
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from codeguard._compiler.narrow.conditions import (
    Compare,
    Condition,
    Match,
    Test,
    Values,
    amount,
    fields_in,
    tests_in,
)
from codeguard._compiler.narrow.fields import Field

_PROBES = 500
_LONGEST_LIST = 10_000


def probes_for(conditions: Sequence[Condition]) -> list[Values]:
    """The same conditions always get the same inputs."""
    tests = list(dict.fromkeys(test for condition in conditions for test in tests_in(condition)))
    fields = dict.fromkeys(field for test in tests for field in fields_in(test))
    pools = {field: _pool(field, tests) for field in fields}
    relations = [test for test in tests if isinstance(test, Compare) and (test.other or len(test.terms) > 1)]
    chance = random.Random(0)
    probes: list[Values] = []
    for _ in range(_PROBES):
        values = {field.path: chance.choice(pool) for field, pool in pools.items()}
        if relations and chance.random() < 0.6:
            test = chance.choice(relations)
            limit = test.number * (amount(test.other, values) if test.other else 1)
            rest = sum(amount(term, values) for term in test.terms[1:])
            if near := _around(test.terms[0], [limit - rest]):
                values[test.terms[0].path] = chance.choice(near)
        probes.append(values)
    return probes


def _pool(field: Field, tests: Sequence[Test]) -> list[Any]:
    if field.kind == "flag":
        return [False, True]
    limits = [t.number for t in tests if isinstance(t, Compare) and field in t.terms and not t.other]
    own = [text for t in tests if isinstance(t, Match) and t.field == field for text in t.texts]
    texts = list(field.choices) or list(dict.fromkeys(["a", "b", *own, *own]))
    if not field.choices:
        affixes = [t for t in tests if isinstance(t, Match) and t.field == field and t.how != "is"]
        texts += [form.format(text) for t in affixes for text in t.texts for form in ("{} a", "a {}")]
    if field.kind == "text":
        return texts
    if field.kind == "list":
        return [(), *((text,) for text in texts), *_around(field, limits)]
    far = [limit * factor for limit in limits for factor in (Decimal("0.5"), 2)]
    return _around(field, [*limits, *limits, *far, *([] if limits else map(Decimal, (10, 100)))]) or [
        Decimal(0)
    ]


def _around(field: Field, limits: Iterable[Decimal]) -> list[Any]:
    """Each limit and its neighbours that the schema permits. Amounts are taken not to be negative."""
    step = 1 if field.whole else Decimal("0.01")
    centres = [Decimal(int(limit)) if field.whole else limit for limit in limits]
    numbers = [centre + side * step for centre in centres for side in (-1, 0, 1)]
    if field.kind == "list":
        return [("c",) * int(number) for number in numbers if 0 <= number <= _LONGEST_LIST]
    signed = (not field.whole and 0 in centres) or any(centre < 0 for centre in centres)
    low, high = field.schema.get("minimum", None if signed else 0), field.schema.get("maximum")
    return [
        n
        for n in numbers
        if (low is None or n >= Decimal(str(low))) and (high is None or n <= Decimal(str(high)))
    ]
