"""Names in a model's code that the schemas lack are sent back to it."""

import re
from contextlib import suppress

import pytest
from analysis.orders import code, policy

from codeguard import Guard, ModelError, Policy
from codeguard._analysis.fields import read_code
from codeguard._core.rules import Shape
from codeguard.bench import open_memory
from codeguard.testing import ScriptedModel


def problems(condition, before="", **settings):
    model = ScriptedModel(["Tools: order\nPlan: deny it.", code(condition, before=before)])
    with suppress(ModelError):
        Guard(model=model).compile(policy(**settings))
    assert len(model.prompts) >= 2
    return re.findall(r"^- line \d+: (.*)", model.prompts[-1], re.MULTILINE)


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


def test_where_other_tools_may_be_called_only_a_near_miss_is_a_fault():
    assert problems('was_done(history, "sign_in")', other_tools="allow") == []
    assert "Did you mean 'look_up'?" in problems('was_done(history, "lookup")', other_tools="allow")[0]


def test_no_seed_raises_a_false_alarm():
    toolboxes = Guard().load(Policy("A rule.", toolboxes=["shell", "paths", "web", "state"])).loader.toolboxes
    seeds = open_memory(None, toolboxes).nearest("any", 1000, [box.name for box in toolboxes])
    assert len(seeds) >= 40
    for seed in seeds:
        shape = Shape(seed.tools, seed.context_schema)
        assert read_code(seed.code, None, shape, toolboxes, other_tools=True).problems == [], seed.id
