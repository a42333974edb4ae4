"""Seeded random programs, actions and faults. CODEGUARD_TEST_TRIALS sets how many of each."""

import json
import os
import random
from decimal import Decimal
from fractions import Fraction

from rules import Guarded, call, check_code, fields

from codeguard import Action, Guard

TRIALS = int(os.environ.get("CODEGUARD_TEST_TRIALS", "400"))
ARGS = {"n": 7, "s": "a b,C", "xs": [3, 1, 2], "d": {"a": 1, "b": 2}}

# Expressions by the type that they yield; a capital letter stands for another expression of that type.
FORMS = {
    "I": "0|1|-3|12|v|action.args['n']|(I + I)|(I - I)|(I * I)|(I // I)|(I % I)|(abs(I) ** abs(I))|(-I)"
    "|len(S)|len(L)|sum(L)|max(L, default=I)|min(I, I)|L[I]|D.get(S, I)|D[S]|(I if B else I)"
    ""
    "|L.count(I)|S.find(S)|int(B)|(lambda x: x + I)(I)|next((x for x in L if x > I), I)|sum(x * I for x in L)"
    "|len(set(L) & set(L))|round(I, -1)|max(L, key=lambda x: -x)|(I & I)",
    "S": "''|'a'|'b'|action.args['s']|(S + S)|(S * I)|S.upper()|S.strip(S)|S[I:I]|S[::-1]|S.replace(S, S)"
    "|S.join(S.split())|str(I)|str(L)|str(D)|f'{v:03d}{w}'|f'{w!r}{v:>4}'|(S or S)|S.partition(S)[0]",
    "L": "[]|[I, I]|w|action.args['xs']|(L + L)|(L * I)|sorted(L)|sorted(L, reverse=B)|list(range(I))|L[I:]"
    "|[x + I for x in L if B]|list(reversed(L))|[*L, I]|list(D.values())|[a * b for a, b in zip(L, L)]"
    "|[i for i, x in enumerate(L)]|sorted({I, I})|sorted(set(L) - set(L))|list(map(abs, L))"
    "|list(filter(None, L))",
    "D": "{}|{S: I}|action.args['d']|{**D, S: I}|{k: n + I for k, n in D.items()}|dict(D)|D.copy()",
    "B": "True|False|(I < I)|(I <= I < I)|(I == I)|(S == S)|(L == L)|(L < L)|(D == D)|(I in L)|(S in S)"
    "|(S not in D)|(not L)|(B and B)|(B or B)|any(x > I for x in L)|all(L)|S.startswith(S)|(D.get(S) is None)"
    "|isinstance(L, list)|isinstance(D, (int, dict))|set(L).issubset(L)",
}
STATEMENTS = [
    "v = I",
    "v += I",
    "w = list(L)",
    "w.append(I)",
    "w += list(L)",
    "w.sort()",
    "v, u = I, I",
    "if B:\n    v = I\nelse:\n    w = list(L)",
    "for y in list(L):\n    if B:\n        continue\n    v += y",
    "while B:\n    v -= I\n    if B:\n        break",
    "def f(x):\n    return x + I\nv = f(I)",
]


def expand(rng, form, depth):
    def fill(kind):
        forms = FORMS[kind].split("|")
        leaves = [f for f in forms if not set(f.replace("False", "")) & set(FORMS)]
        return expand(rng, rng.choice(forms if depth else leaves), depth - 1)

    return "".join(fill(letter) if letter in FORMS else letter for letter in form)


def test_random_programs_agree_with_python_or_are_stopped():
    guard, agreed = Guard(), 0
    for seed in range(TRIALS):
        rng = random.Random(seed)
        lines = ["v = 2", "w = [5, 4]", *(expand(rng, rng.choice(STATEMENTS), 2) for _ in range(3))]
        result = expand(rng, rng.choice("ISLDB"), 3)
        code = check_code("\n".join([*lines, f"return deny(str([v, w, {result}])[:1000])"]))
        verdict = guard.check(f"Refuse.\n\n```python check\n{code}\n```", call(**ARGS))
        assert not verdict.allowed, code
        if verdict.error is None and verdict.decision == "deny":
            names = {"deny": str}
            exec(code, names)
            expected = names["check"](Action("t", json.loads(json.dumps(ARGS))), {}, [])
            assert verdict.reasons[0].message == expected, code
            agreed += 1
    assert agreed > TRIALS // 4


def test_decimal_arithmetic_agrees_with_exact_fractions():
    for operator in ("+", "-", "*", "//", "%"):
        guard = Guarded(f"return deny(str(action.args['a'] {operator} action.args['b']))")
        for seed in range(TRIALS // 5):
            rng = random.Random(seed)
            a, b = (rng.choice([-1, 1]) * rng.randint(1, 10**6) / 100 for _ in "ab")
            exact = eval(f"a {operator} b", {"a": Fraction(repr(a)), "b": Fraction(repr(b))})
            assert Fraction(guard.check(call(a=a, b=b)).reasons[0].message) == exact


def junk(rng, depth=3):
    keys = ["tool", "args", "name", "function", "arguments", "input", "id", "amount", "to", "method", 1, None]
    leaves = [
        None,
        True,
        0,
        400,
        900,
        500.01,
        "900",
        "t",
        "",
        "{",
        '{"amount": 900}',
        "\ud800",
        b"x",
        object(),
    ]
    leaves += [
        float("nan"),
        float("inf"),
        10**400,
        Decimal("NaN"),
        Decimal("900.5"),
        {1},
        "٩٠٠",
        " 900",
        "9e2",
    ]
    kind = rng.randrange(4 if depth else 2)
    if kind == 2:
        return [junk(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind == 3:
        return {rng.choice(keys): junk(rng, depth - 1) for _ in range(rng.randrange(4))}
    return rng.choice(leaves)


def test_random_actions_never_raise_and_are_allowed_only_within_the_rule():
    parameters = fields("amount", amount="number", to={"type": "array", "items": {"type": "string"}})
    guard = Guarded("if action.args['amount'] > 500:\n    return deny('over')", parameters=parameters)
    decisions = set()
    for seed in range(TRIALS):
        rng = random.Random(seed)
        forms = [junk(rng), {"tool": "t", "args": junk(rng)}, Action(junk(rng), junk(rng), junk(rng))]
        action = rng.choice([*forms, call(amount=junk(rng, 1)), call(amount=junk(rng, 0), to=junk(rng))])
        context, history = (junk(rng) if rng.random() < 0.1 else None for _ in "ch")
        verdict = guard.check(action, context, history)
        json.dumps(verdict.to_dict(), allow_nan=False)
        assert verdict.explain()
        if verdict.allowed:
            assert verdict.error is None and verdict.action.args["amount"] <= 500
            json.dumps(verdict.action.args, allow_nan=False)
        decisions.add(verdict.decision)
    assert decisions == {"allow", "clarify", "deny"}
