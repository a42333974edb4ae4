"""Missing is not false."""

import pytest
from rules import Guarded, call, fields, pinned

from codeguard import Guard, Policy, toolbox

USES = [
    "if X:\n    pass",
    "y = not X",
    "y = X == 'a'",
    "y = X != 'a'",
    "y = X == None",
    "y = X is True",
    "y = X is not False",
    "y = X > 5",
    "y = 5.5 > X",
    "y = X + 1",
    "y = X in ['a']",
    "y = X in []",
    "y = 'a' in X",
    "y = X or []",
    "y = len(X)",
    "y = str(X)",
    "y = [z for z in X]",
    "y = X['a']",
    "y = X.get('a')",
    "y = X.lower()",
    "y = isinstance(X, str)",
    "y = {'a': 1}.get(X)",
    "y = fold_text(X)",
    "y = count_calls([], 't', {'id': X})",
    "z = X\ny = max(z, 1)",
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("values", [{}, {"x": None}], ids=["absent", "null"])
@pytest.mark.parametrize(("place", "decision"), [("action.args", "clarify"), ("context", "verify")])
def test_using_an_absent_or_null_value_stops_the_rule(use, values, place, decision):
    verdict = Guarded(use.replace("X", f"{place}['x']")).check(call(**values), values)
    assert (verdict.decision, verdict.error) == (decision, None)
    assert "x is" in verdict.reasons[0].message


def test_is_none_may_ask_about_a_null_but_not_about_an_absent_field():
    guard = Guarded("end = action.args['end']\nif end is None:\n    return deny('open-ended')")
    assert guard.check(call(end=None)).reasons[0].message == "open-ended"
    assert guard.check(call(end="soon")).allowed
    assert guard.check(call()).decision == "clarify"


@pytest.mark.parametrize(
    "ask", ["action.args.get('cc', [])", "'cc' in action.args", "action.args.get('c' + 'c')"]
)
def test_only_an_optional_field_lets_code_say_what_absence_means(ask):
    body = f"if {ask}:\n    return deny('copied')"
    optional = Guarded(body, parameters=fields(cc="array"))
    assert optional.check(call()).allowed
    assert optional.check(call(cc=None)).allowed
    assert optional.check(call(cc=["a"])).decision == "deny"
    assert Guarded(body, parameters=fields("cc", cc="array")).check(call()).decision == "clarify"
    assert Guarded(body).check(call()).decision == "clarify"


def test_a_null_does_not_get_round_an_arguments_default():
    schema = fields(visibility={"type": "string", "default": "public"})
    guard = Guarded(
        "if action.args.get('visibility') == 'public':\n    return deny('open')", parameters=schema
    )
    actions = call(), call(visibility=None), call(visibility="private")
    assert [guard.check(action).decision for action in actions] == ["deny", "clarify", "allow"]


def test_a_rule_can_go_through_arguments_of_which_some_were_left_out():
    body = "if any('key' in str(v) for v in action.args.values()):\n    return deny('leak')"
    guard = Guarded(body, parameters=fields("to", to="string", cc={"type": "string", "default": None}))
    actions = call(to="a"), call(to="a", cc="key"), call(to=None)
    assert [guard.check(action).decision for action in actions] == ["allow", "deny", "clarify"]


def test_a_toolbox_function_that_forgets_its_result_does_not_allow():
    @toolbox
    def is_blocked(name: str) -> bool:
        """Whether the name is blocked."""
        return {"ann": False}.get(name)

    guard = Guarded("if is_blocked(action.args['name']):\n    return deny('no')", toolboxes=[is_blocked])
    assert guard.check(call(name="ann")).allowed
    assert "returned None" in guard.check(call(name="eve")).error


def test_a_default_of_null_leaves_a_context_field_optional():
    schema = fields(hold={"type": ["string", "null"], "default": None})
    guard = Guarded("if context.get('hold'):\n    return deny('held')", context=schema)
    contexts = {}, {"hold": None}, {"hold": "audit"}
    assert [guard.check(call(), context).decision for context in contexts] == ["allow", "verify", "deny"]


def test_a_null_in_the_context_stays_unknown_even_where_the_field_is_optional():
    guard = Guarded("if context.get('banned'):\n    return deny('banned')", context=fields(banned="boolean"))
    assert guard.check(call(), {}).allowed
    assert guard.check(call(), {"banned": None}).decision == "verify"


@pytest.mark.parametrize(
    "schema", [None, fields("prices", prices={"type": "object", "additionalProperties": {}})]
)
@pytest.mark.parametrize("ask", ["ITEM not in context['prices']", "context['prices'].get(ITEM) is None"])
def test_a_key_absent_from_a_supplied_collection_is_a_fact(schema, ask):
    guard = Guarded(
        f"if {ask}:\n    return deny('unlisted')".replace("ITEM", "action.args['item']"), context=schema
    )
    assert guard.check(call(item="pen"), {"prices": {"pen": 1}}).allowed
    assert guard.check(call(item="ink"), {"prices": {"pen": 1}}).decision == "deny"
    assert guard.check(call(item="ink"), {}).decision == "verify"


def test_a_nested_field_without_a_schema_cannot_be_given_a_default():
    guard = Guarded("if context['user'].get('banned', False):\n    return deny('banned')")
    verdict = guard.check(call(), {"user": {}})
    assert (verdict.decision, verdict.reasons[0].message) == ("verify", "context.user.banned is unknown")
    assert guard.check(call(), {"user": {"banned": False}}).allowed


def test_the_message_names_the_exact_place():
    guard = Guarded("total = sum(line['price'] for line in action.args['lines'])")
    verdict = guard.check(call(lines=[{"price": 1}, {}]))
    assert verdict.reasons[0].message == "the argument lines[1].price is missing"


def test_a_rule_that_reads_a_history_which_was_not_passed_is_an_error():
    for body in ("n = len(history)", "n = count_calls(history, 't')"):
        assert "none was passed" in Guarded(body).check(call()).error
        assert Guarded(body).check(call(), history=[]).allowed


def test_a_rule_cannot_take_an_action_without_a_tool_for_some_other_tool():
    guard = Guarded("if action.tool == 'refund':\n    return deny('no')")
    assert guard.check("refund everything").decision == "clarify"


@pytest.mark.parametrize(
    ("ask", "decision"),
    [
        ("'owner' in action.args", "clarify"),
        ("action.args.get('owner', 'ann') != 'ann'", "clarify"),
        ("action.args.get('own' + 'er', 'ann') != 'ann'", "clarify"),
        ("action.args.get('owner', '') == 'eve'", "allow"),
        ("action.args.get('owner') == 'eve'", "allow"),
    ],
)
def test_a_null_that_may_clear_a_field_is_not_taken_for_no_change(ask, decision):
    body, nullable = f"if {ask}:\n    return deny('changed')", {"type": ["string", "null"]}
    patch = Guarded(body, parameters=fields(owner=nullable))
    actions = call(), call(owner=None), call(owner="eve")
    assert [patch.check(action).decision for action in actions] == ["allow", decision, "deny"]
    assert Guarded(body, parameters=fields(owner=nullable | {"default": None})).check(call(owner=None))


@pytest.mark.parametrize(
    "ask", ["count_calls(history, 'NAME')", "count_calls(history, ['x', 'NAME'])", "action.tool == 'NAME'"]
)
def test_code_that_spells_an_undeclared_tool_otherwise_stops_its_calls(ask):
    def verdict(name):
        policy = pinned("Not twice.", f"if {ask.replace('NAME', name)}:\n    return deny('T')")
        return Guard().check(policy, call(), history=[call()])

    assert "but the call is to" in verdict("T").error
    assert (verdict("t").decision, verdict("t").error) == ("deny", None)
    assert verdict("other").allowed


def test_what_a_default_lacks_gives_the_first_check_the_same_verdict_as_later_ones():
    place = {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
        "default": {},
    }
    schema = {"type": "object", "properties": {"seats": {"type": "integer"}, "place": place}}
    code = 'def check(action, context, history):\n    if action.args["seats"] > 8: return deny("many")'
    policy = Policy(f"At most 8 seats.\n\n```python check\n{code}\n```\n", tools={"book": schema})
    guard, action = Guard(), {"tool": "book", "args": {"seats": 2}}
    assert [guard.check(policy, action).decision for _ in range(2)] == ["allow", "allow"]
    action["args"]["place"] = {}
    guard = Guard()
    assert [guard.check(policy, action).decision for _ in range(2)] == ["clarify", "clarify"]
