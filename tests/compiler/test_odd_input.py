"""Odd schemas and odd replies end in a rule, a flag or a failure, and never in a crash."""

import json
import random

import pytest
from compiler.helpers import CHARGE, PLAN, REFUND, Roles, code, compiled, over, reader

from codeguard._loading import compiled_file

ODD_FIELDS = [
    True,
    {},
    {"type": "array"},
    {"type": "array", "items": [{"type": "string"}]},
    {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 3},
    {"type": "array", "items": {"type": "string"}, "maxItems": 0},
    {"type": "object"},
    {"type": "object", "additionalProperties": False},
    {"type": ["string", "null"], "minLength": 5},
    {"type": "string", "maxLength": 1},
    {"type": "string", "format": "date", "default": "2030-01-01"},
    {"type": "integer", "minimum": 1000, "exclusiveMaximum": 1002},
    {"type": "number", "minimum": 0, "exclusiveMinimum": True},
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
    {"enum": [1, "two", None, {"three": 3}]},
    {"const": "only"},
    {"type": "null"},
    {"anyOf": [{"type": "integer"}, {"type": "array", "items": {"enum": ["a"]}}]},
    {"allOf": [{"type": "object", "properties": {"*": {"type": "number"}, "#": {"type": "boolean"}}}]},
]


@pytest.mark.parametrize("field", ODD_FIELDS, ids=json.dumps)
def test_any_schema_gets_boundary_cases_that_fit_it(field):
    parameters = {**REFUND["parameters"], "properties": {**REFUND["parameters"]["properties"], "odd": field}}
    source = code('action.args.get("odd") is not None and False or action.args["amount"] > 500')
    model = Roles(plan=PLAN, code=source, second=reader())
    (rule,) = compiled(model, tools=[{"name": "refund", "parameters": parameters}]).rules
    assert (rule.flags, rule.checks["repairs"]) == ((), 0)


def junk(chance, depth=0):
    words = [
        "rules",
        "sentences",
        "sentence",
        "uses",
        "tools",
        "moment",
        "toolboxes",
        "background",
        "demands",
    ]
    words += ["alters", "others", "neither", "labels", "cases", "action", "args", "tool", "expect", "history"]
    words += ["context", "base", "state", "not_enforceable", "refund", "allow", "deny", "finish", "1", "2"]
    kind = chance.random() * (1 if depth < 4 else 0.5)
    if kind < 0.5 and depth:
        return chance.choice([None, True, -1, 0, 1, 99, 1.5, "", *words])
    if kind < 0.7 and depth:
        return [junk(chance, depth + 1) for _ in range(chance.randrange(3))]
    return {chance.choice(words): junk(chance, depth + 1) for _ in range(12 if depth < 2 else 5)}


@pytest.mark.parametrize("kind", ["outline", "audit", "second"])
def test_a_reply_of_any_form_leaves_every_sentence_accounted_for(kind):
    usual = {"outline": {"rules": [{"sentences": [0]}], "background": [1]}, "audit": {"neither": [1]}}
    for seed in range(40):
        chance = random.Random(seed)
        scripts = {**usual, "second": reader(), kind: lambda prompt, chance=chance: junk(chance)}
        result = compiled(Roles(code=over(500), **scripts), "Cap it at 500. Thanks.", tools=[REFUND, CHARGE])
        assert len(result.outcomes) == 2
        assert result.failures or compiled_file.dumps(result)
