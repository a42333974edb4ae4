"""Names in a model's code that the schemas lack are sent back to it."""

import re
from contextlib import suppress

import pytest
from analysis.orders import CONTEXT, code, policy, record, tool

from codeguard import CompileError, Guard, ModelError, Policy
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


def pinned_error(condition, tools=(), **settings):
    text = f"A rule.\n\n```python check order\n{code(condition)}```\n"
    tools = [*policy().tools, *tools]
    pinned = Policy(text, tools=tools, context_schema=CONTEXT, toolboxes=["state"], **settings)
    try:
        Guard().compile(pinned)
    except CompileError as error:
        return str(error)
    return None


PATHS = [
    ('was_done(history, "look_up", {"@": 1})', "sku", "article"),
    ('count_calls(history, "look_up", where={"args.@": 1})', "sku", "ksu"),
    ('count_calls(history, "look_up", dict(@=1))', "sku", "amount"),
    ('count_calls(history, action.tool, unless={"@": 1})', "rush", "sku"),
    ('count_across_runs(history, "order", {"context.user.@": 1})', "role", "id"),
    ('total_of(history, ["order", "look_up"], "amount", {"@": 1})', "sku", "article"),
    ('total_across_runs(history, "order", "args.@")', "amount", "price"),
    ('last_result(history, "order", {"note.@": 1})', "text", "words"),
    ('matching_steps(history, "order", {"items.0.@": 1})', "kind", "sort"),
    ('matching_steps(history, "order", {"items.@": 1})', "0", "kind"),
    ('matching_steps(history, "order", {"@.text": 1})', "note", "amount"),
    ('count_calls(history, "order", {"@": "ok"})', "result.status", "status"),
    ('open_duties(history, "order", "look_up", where={"@": 1})', "rush", "sku"),
    ('open_duties(history, "order", "look_up", "due", closing_key="@")', "sku", "due"),
    ('open_duties(history, "order", "look_up", closing_where={"@": 1})', "sku", "rush"),
]


@pytest.mark.parametrize(
    ("condition", "right", "wrong"), [*PATHS, ('receipts_of([], "look_up", {"@": 1})', "sku", "args.sku")]
)
@pytest.mark.parametrize("others", ["deny", "allow"])
def test_a_path_that_would_match_no_step_stops_pinned_code(condition, right, wrong, others):
    assert pinned_error(condition.replace("@", right), other_tools=others) is None
    assert "has no field" in pinned_error(condition.replace("@", wrong), other_tools=others)


@pytest.mark.parametrize(("condition", "right", "wrong"), PATHS)
def test_a_path_that_would_match_no_step_goes_back_to_the_model(condition, right, wrong):
    assert problems(condition.replace("@", right)) == []
    assert "has no field" in problems(condition.replace("@", wrong))[0]


def test_a_path_for_any_tool_must_be_some_tools_unless_others_may_run():
    assert "has no field" in pinned_error('was_done(history, None, {"article": 1})')
    assert pinned_error('was_done(history, None, {"article": 1})', other_tools="allow") is None
    assert "Did you mean 'sku'?" in pinned_error('was_done(history, None, {"ksu": 1})', other_tools="allow")


@pytest.mark.parametrize(
    "asked",
    [
        '"order", {"result": 1, "result.any.thing": 1, "context.budgets.any.left": 1}',
        '["order", "undeclared"], {"article": 1}',
        '["order", "bare"], {"article.id": 1}',
        '"open", {"article.id": 1}',
        '"odd", {"a.b": 1, "args.a.b": 1, "free.x.y": 1, "any.x": 1, "context": 1}',
    ],
)
def test_a_path_that_may_be_right_is_left_alone(asked):
    tools = [
        {"name": "bare"},
        {"name": "open", "parameters": {**record(id={}), "additionalProperties": True}},
        tool("odd", **{"a.b": {}, "free": {"type": "object"}, "any": {}, "context": {}}),
    ]
    assert pinned_error(f"count_calls(history, {asked})", tools) is None
