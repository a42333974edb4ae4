"""Arguments and context under JSON Schema, and text in one Unicode form."""

import copy
import random
import subprocess
import sys
import unicodedata

import jsonschema
import pytest
from pydantic import BaseModel, Field
from rules import Guarded, call, fields, pinned

from codeguard import Guard, Policy, PolicyError
from codeguard._core.schema import Node

RULE = pinned("Never call x.", "if action.tool == 'x':\n    return deny('x')")
DEFS = {
    "small": {"maximum": 5},
    "tree": {"type": "object", "properties": {"n": {"maximum": 5}, "kid": {"$ref": "#/$defs/tree"}}},
    "named": {"$anchor": "named", "type": "integer"},
}


def check(schema, value):
    policy = Policy(RULE, tools={"t": {**fields("v", v=schema), "$defs": DEFS}})
    return Guard(frozen=True).check(policy, call(v=value))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": "^[A-Z]{2}$"}, "KP", "kp"),
        ({"pattern": r"^\d+$"}, "1", "1\n"),
        ({"pattern": "^(?!root)"}, "ann", "root"),
        ({"format": "email"}, "a@example.com", "not an address"),
        ({"format": "date-time"}, "2030-01-02T03:04:05", "tomorrow"),
        ({"oneOf": [{"type": "integer"}, {"minimum": 0}]}, -3, 3),
        ({"not": {"const": "root"}}, "ann", "root"),
        ({"prefixItems": [{"type": "integer"}], "items": False}, [1], [1, 2]),
        ({"items": [{"type": "integer"}], "additionalItems": False}, [1], [1, 2]),
        ({"allOf": [{"enum": ["a"]}, {"enum": ["a", "b"]}]}, "a", "b"),
        ({"$ref": "#/$defs/small", "maximum": 100}, 5, 50),
        ({"$ref": "#/$defs/tree"}, {"kid": {"kid": {"n": 5}}}, {"kid": {"kid": {"n": 6}}}),
        ({"$ref": "#named"}, 1, "a"),
        ({"const": [False]}, [False], [0]),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"uniqueItems": True}, [1, True], [1, 1.0]),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"type": "string", "nullable": True}, None, 1),
    ],
)
def test_every_keyword_binds(schema, good, bad):
    assert check(schema, good).allowed
    assert check(schema, bad).error.startswith("args.v")


@pytest.mark.parametrize(
    ("schema", "good", "bad", "message"),
    [
        ("number", 1, None, "args.v is missing (null)"),
        (fields("a", a="number", b="number"), {"a": 1, "b": None}, {"b": 1}, "args.v.a is missing"),
        ({"anyOf": [fields("a", a="number"), {"type": "null"}]}, None, {}, "args.v.a is missing"),
    ],
)
def test_what_is_required_is_asked_for_though_no_rule_reads_it(schema, good, bad, message):
    assert check(schema, good).allowed
    verdict = check(schema, bad)
    assert (verdict.decision, verdict.reasons[0].message) == ("clarify", message)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"maximum": "$500"}, "`properties.v.maximum` is not valid"),
        ({"maxLength": -1}, "maxLength"),
        ({"enum": "a"}, "enum"),
        ({"anyOf": []}, "anyOf"),
        ({"pattern": "("}, "not a pattern"),
        ({"$ref": "https://schemas.invalid/a.json"}, "nothing is fetched"),
    ],
)
def test_a_schema_that_breaks_its_metaschema_is_refused_at_load(schema, message):
    with pytest.raises(PolicyError, match=message):
        Policy(RULE, tools={"t": fields(v=schema)})


@pytest.mark.parametrize(
    ("schema", "sent", "run"),
    [
        ("integer", "1", 1),
        ("boolean", "false", False),
        (fields(a="integer"), {"a": None}, {}),
        (fields(a=False), {"a": None}, {}),
        (fields(a={"type": ["integer", "null"]}), {"a": None}, {"a": None}),
    ],
)
def test_a_value_passes_in_another_spelling_only_as_one_that_its_schema_takes(schema, sent, run):
    verdict = check(schema, sent)
    assert verdict.allowed and repr(verdict.action.args) == repr({"v": run})


def test_no_pattern_hangs_or_passes_by_giving_up():
    assert "must match" in check({"pattern": "^(a+)+$"}, "a" * 5000 + "b").error
    hard = {"not": {"pattern": r"^(?=a)(a+)+\1$"}}
    assert check(hard, "b").allowed
    assert "too hard" in check(hard, "a" * 60 + "b").error


class ById(BaseModel):
    id: int | None = None
    hard: bool = True


class ByQuery(BaseModel):
    query: str | None = None


class Delete(BaseModel):
    which: ById | ByQuery
    most: float = float("inf")
    tags: list[str] = Field(default_factory=list)
    to: list[str] = Field(default_factory=lambda: ["all"])


def test_defaults_are_those_that_pydantic_would_give():
    guard, policy = Guard(frozen=True), Policy(RULE, tools={"t": Delete})
    assert guard.check(policy, call(which={"query": "old"})).action.args == {
        "which": {"query": "old"},
        "tags": [],
    }
    assert guard.check(policy, call(which={"id": "1"})).action.args["which"] == {"id": 1, "hard": True}


def test_a_default_that_the_tool_computes_is_unknown():
    text = pinned("Never mail everyone.", "if 'all' in action.args.get('to', []):\n    return deny('all')")
    guard, policy = Guard(frozen=True), Policy(text, tools={"t": Delete})
    assert guard.check(policy, call(which={})).decision == "clarify"
    assert guard.check(policy, call(which={}, to=["ann"])).allowed


def any_value(pick, depth=2):
    size = pick.randrange(3)
    if depth and pick.random() < 0.25:
        return [any_value(pick, depth - 1) for _ in range(size)]
    if depth and pick.random() < 0.35:
        return {name: any_value(pick, depth - 1) for name in pick.sample("abc", size)}
    return pick.choice([None, True, False, 0, 1, 2, -1, 1.0, 1.5, "", "a", "ab", "1", "true", 2**53 + 1])


def any_schema(pick, depth=2):
    kinds = ["string", "number", "integer", "boolean", "object", "array", "null"]
    makers = {
        "type": lambda: pick.choice([*kinds, pick.sample(kinds, 3)]),
        "enum": lambda: [any_value(pick, 0), "a"],
        "required": lambda: pick.sample("abc", 1),
        **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], pick.random),
        **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], lambda: pick.randrange(3)),
    }
    if depth:
        makers["properties"] = lambda: {name: any_schema(pick, depth - 1) for name in "ab"}
        makers["items"] = lambda: any_schema(pick, depth - 1)
        makers["additionalProperties"] = lambda: pick.choice([False, any_schema(pick, depth - 1)])
        makers["anyOf"] = lambda: [any_schema(pick, depth - 1) for _ in range(2)]
    keys = pick.sample(sorted(makers), pick.randrange(1, 4))
    # Now and then a keyword has a value of the wrong kind.
    return {key: any_value(pick) if pick.random() < 0.05 else makers[key]() for key in keys}


def test_the_shortcut_accepts_only_what_both_libraries_do():
    import jsonschema_rs

    pick, accepted, refused = random.Random(7), 0, 0
    for _ in range(1500):
        schema = any_schema(pick)
        if not (node := Node(schema)).plain:
            continue
        validators = jsonschema_rs.validator_for(schema), jsonschema.Draft202012Validator(schema)
        for value in (any_value(pick) for _ in range(15)):
            if node._passes(copy.deepcopy(value), True):
                accepted += 1
                assert all(each.is_valid(value) for each in validators), (schema, value)
            else:
                refused += 1
    assert min(accepted, refused) > 2000


def test_a_plain_schema_is_checked_without_importing_the_library():
    schema = fields(
        "a", a="number", b={"anyOf": [{"enum": ["x"], "type": "string"}, {"type": "null"}], "default": None}
    )
    script = f"""
import sys, codeguard as c
assert c.Guard(frozen=True).check(c.Policy({RULE!r}, tools={{"t": {schema}}}), {call(a="1", b="x")})
assert "jsonschema_rs" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_only_what_is_read_of_a_context_is_validated(isolation):
    schema = fields(rows={"type": "object", "additionalProperties": fields(code={"pattern": "^a"})})
    guard = Guarded("y = context['rows'][action.args['id']]['code']", context=schema, isolation=isolation)
    context = {"rows": {"1": {"code": "a"}, "2": {"code": "secret"}}}
    assert guard.check(call(id="1"), context).allowed
    assert guard.check(call(id="2"), context).error.endswith("code must match the pattern '^a'")


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
@pytest.mark.parametrize(
    "test",
    [
        "action.args['city'] == 'CITY'",
        "'CITY' in action.args['all']",
        "'CITY' in context['table'] and context['table']['CITY'] == 'CITY'",
        "'CITY' in list(context['table'])",
        "history[0].args['city'] == history[0].result == 'CITY'",
        "regex_search('^CITY$', action.args['city'])",
    ],
)
def test_text_compares_alike_in_any_unicode_form_and_is_sent_unchanged(test, forms):
    written, sent = (unicodedata.normalize(form, "Köln") for form in forms)
    guard = Guarded(f"if {test.replace('CITY', written)}:\n    return deny('no')")
    for city, decision in [(sent, "deny"), ("Bonn", "allow")]:
        action = call(city=city, all=[city])
        verdict = guard.check(action, {"table": {city: city}}, [{**action, "result": city}])
        assert (verdict.decision, verdict.error, verdict.action.args["city"]) == (decision, None, city)


def test_a_key_in_one_unicode_form_cannot_hide_another():
    guard = Guarded("if any(action.args['t'][key] > 5 for key in action.args['t']):\n    return deny('no')")
    assert "two Unicode forms" in guard.check(call(t={"\xe9": 1, "e\u0301": 9})).error
    assert guard.check(call(t={"e\u0301": 1})).allowed


def test_the_normal_form_neither_makes_nor_hides_a_shells_punctuation():
    guard = Guarded("return deny(action.args['text'])")
    verdict = guard.check(call(text="e\u0301 >\u0338f \u037e \u1fef"))
    assert verdict.reasons[0].message == "\xe9 >\u0338f \u037e \u1fef"
