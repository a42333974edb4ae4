import pytest
from compiler.helpers import code, tool

from codeguard._analysis.boundaries import derive
from codeguard._analysis.fields import read_code
from codeguard._analysis.mentions import ignored
from codeguard._compiler.memory import open_memory
from codeguard._core.rules import Rule, Shape
from codeguard._policy import parse_tools
from codeguard._runtime import Engine
from codeguard._runtime.toolboxes import load_toolboxes


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


ORDER = tool(
    "order",
    amount={"type": "number"},
    rush={"type": "boolean"},
    due={"type": "string", "format": "date"},
    items={"type": "array", "items": record(kind={"enum": ["food", "wine"]}, count={"type": "integer"})},
)
ORDER["parameters"]["properties"]["note"] = {"anyOf": [record(text={"type": "string"}), {"type": "null"}]}
CONTEXT = record(
    now={"type": "string", "format": "date-time"},
    user=record(role={"enum": ["clerk", "boss"]}, salary={"type": "number"}),
    budgets={"type": "object", "additionalProperties": record(left={"type": "number"})},
)
SHAPE = Shape(parse_tools([ORDER, tool("look_up", sku={"type": "string"})]), CONTEXT)


def problems(condition, before=""):
    source = code(condition).replace("    if", f"    {before}\n    if", 1)
    return read_code(source, ["order"], SHAPE, load_toolboxes(())).problems


@pytest.mark.parametrize(
    ("condition", "before", "right", "wrong"),
    [
        ('action.args.get("@")', "", "rush", "rsh"),
        ('"@" in action.args', "", "note", "notes"),
        ('action.args["@"]', "", "amount", "sku"),
        ('args["note"]["@"]', "args = action.args", "text", "txt"),
        ('(action.args.get("note") or {}).get("@")', "", "text", "txt"),
        ('role != "@"', 'role = context["user"]["role"]', "boss", "Boss"),
        ('context["user"]["role"] in allowed', 'allowed = ("clerk", "@")', "boss", "chief"),
        ('limits[context["user"]["role"]]', 'limits = {"@": 1}', "boss", "bos"),
        ('any(i["kind"] == "@" for i in action.args["items"])', "", "wine", "beer"),
        ('any(i["@"] for n, i in enumerate(action.args["items"]))', "", "count", "qty"),
        ('big[0]["@"]', 'big = [i for i in action.args["items"] if i["count"]]', "kind", "sort"),
        ('context["budgets"]["any key"]["@"]', "", "left", "rest"),
        ('any(b["@"] for b in context["budgets"].values())', "", "left", "rest"),
        ('any(s.tool == "@" for s in history)', "", "look_up", "lookup"),
        ('any(s.status == "@" for s in history)', "", "ok", "success"),
        ('any(s.args["@"] for s in history)', "", "sku", "skew"),
        ('any(m.role == "@" for m in history.messages)', "", "user", "customer"),
        ('was_done(history, ["@"])', "", "look_up", "lookup"),
        ('count_calls(history, "look_up", {"@": 1, "result.ok": True})', "", "sku", "amount"),
        ('total_of(history, "order", "@")', "", "amount", "total"),
    ],
)
def test_a_name_that_does_not_exist_is_found_and_its_neighbour_is_not(condition, before, right, wrong):
    assert problems(condition.replace("@", right), before.replace("@", right)) == []
    (problem,) = problems(condition.replace("@", wrong), before.replace("@", wrong))
    assert f'"{wrong}"' in problem


def test_a_variable_that_may_hold_either_of_two_things_raises_no_false_alarm():
    before = 'x = context["user"]\n    if action.args["rush"]:\n        x = action.args'
    assert problems('x["amount"] or x["role"]', before) == []


def boundaries(condition, text="A rule."):
    rule = Rule("r", text, code(condition), tools=("order",))
    probes = derive(rule, SHAPE, Engine([rule], SHAPE, load_toolboxes(())).run_case)
    return {probe.summary: probe.decision for probe in probes}


@pytest.mark.parametrize(
    ("condition", "allowed", "refused"),
    [
        ('action.args["amount"] > 500', "amount 500", "amount 500.01"),
        ('len(action.args["note"]["text"]) > 40', "note text of 40 characters", "note text of 41 characters"),
        ('action.args["rush"]', "rush no", "rush yes"),
        ('len(action.args["items"]) > 5', "items with 5 items", "items with 6 items"),
        ('context["user"]["role"] == "boss"', 'user role "clerk"', 'user role "boss"'),
        ('"note" not in action.args', "ordinary values", "note absent"),
        ('count_calls(history, "order") >= 3', "after 2 calls of order", "after 3 calls of order"),
        (
            'action.args["amount"] > context["user"]["salary"] * 1.1',
            "amount 11, user salary 10",
            "amount 11.01, user salary 10",
        ),
        (
            'action.args["rush"] and action.args["amount"] >= 70 and context["user"]["role"] == "boss"',
            'amount 69.99, rush yes, user role "boss"',
            'amount 70, rush yes, user role "boss"',
        ),
        (
            'days_between(context["now"], action.args["due"]) > 30',
            'due "2030-07-12", now "2030-06-12T12:00:00+00:00"',
            'due "2030-07-13", now "2030-06-12T12:00:00+00:00"',
        ),
    ],
)
def test_both_sides_of_an_edge_are_among_the_cases(condition, allowed, refused):
    cases = boundaries(condition)
    assert (cases.get(allowed), cases.get(refused)) == ("allow", "deny"), cases


def test_each_row_of_a_table_gets_its_own_edge():
    cases = boundaries('action.args["amount"] > {"clerk": 25, "boss": 750}[context["user"]["role"]]')
    assert {'amount 25.01, user role "clerk"', 'amount 750, user role "boss"'} <= cases.keys()


def test_what_the_code_ignores_is_varied_too():
    cases = boundaries('action.args["amount"] > 50', "Over $500 needs a boss.")
    assert "amount 499.99" in cases
    assert any('user role "boss"' in summary for summary in cases)


@pytest.mark.parametrize(
    ("text", "condition", "missed"),
    [
        ("No more than $1,500.", "x > 1500", []),
        ("No more than $1,500.", "x > 150", ["1,500"]),
        ("Under $10k.", "cents >= 1000000", []),
        ("At most 10% more.", "x > y * 1.1", []),
        ("Not after 9pm.", "hour >= 21", []),
        ("From three to seven people.", "n < 3", ["seven"]),
        ("Ten to twenty-five.", "not 10 <= n <= 25", []),
        ("Ten to twenty-five.", "not 10 <= n <= 5", ["twenty-five"]),
        ("Two dozen to one hundred and ten, in one go.", "not 24 <= n <= 110", []),
        ("Between a hundred and nine hundred.", "n > 900", ["a hundred"]),
        ("Only in eu-west-1 or eu-north-1.", 'x != "eu-west-1"', ["eu-north-1"]),
        ('Never say "free" or "cheap".', '"free" in x', ["cheap"]),
        ("Nothing to New Zealand.", 'x == "new_zealand"', []),
    ],
)
def test_ignored_numbers_and_names_are_found(text, condition, missed):
    assert ignored(Rule("r", text, code(condition, f"deny({text!r})")), SHAPE) == missed


def test_no_seed_raises_a_false_alarm():
    toolboxes = load_toolboxes(["shell", "paths", "web", "state"])
    seeds = open_memory(None, toolboxes).nearest("any", 1000, [box.name for box in toolboxes])
    assert len(seeds) >= 40
    for seed in seeds:
        shape = Shape(seed.tools, seed.context_schema)
        assert read_code(seed.code, None, shape, toolboxes, other_tools=True).problems == [], seed.id


def test_where_other_tools_may_be_called_only_a_near_miss_is_a_fault():
    def faults(name):
        source = code(f'was_done(history, "{name}")')
        return read_code(source, None, SHAPE, load_toolboxes(()), other_tools=True).problems

    assert faults("sign_in") == []
    assert "Did you mean 'look_up'?" in faults("lookup")[0]
