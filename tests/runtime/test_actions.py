"""The forms of an action, and what is judged of it."""

import decimal
import enum
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime
from uuid import UUID

import pytest
from rules import Guarded, call, fields

from codeguard import Action, PolicyError

CAP = "if action.args['amount'] > 500:\n    return deny('over')"
AMOUNT = fields("amount", amount="number")
NUMBERED = {"type": "object", "patternProperties": {"^n": {"type": "number"}}}


def real_forms(amount):
    from langchain_core.messages.tool import tool_call
    from mcp.types import CallToolRequestParams
    from openai.types.chat import ChatCompletionMessageFunctionToolCall
    from openai.types.responses import ResponseFunctionToolCall

    args, text = {"amount": amount}, f'{{"amount": {amount}}}'
    chat = {"id": "c", "type": "function", "function": {"name": "t", "arguments": text}}
    return [
        Action("t", args),
        call(amount=amount),
        chat,
        ChatCompletionMessageFunctionToolCall(**chat),
        ResponseFunctionToolCall(type="function_call", call_id="c", name="t", arguments=text),
        {"type": "tool_use", "id": "c", "name": "t", "input": args},
        CallToolRequestParams(name="t", arguments=args),
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t", "arguments": args}},
        tool_call(name="t", args=args, id="c"),
    ]


@pytest.mark.parametrize(("amount", "decision"), [(500, "allow"), (500.01, "deny")])
def test_every_providers_form_is_judged_alike(amount, decision):
    for action in real_forms(amount):
        verdict = Guarded(CAP, parameters=AMOUNT).check(action)
        assert (verdict.decision, verdict.error, verdict.action.args) == (decision, None, {"amount": amount})


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"amount": 900}, "is not an action"),
        ({"tool": "t", "amount": 900}, "is not an action"),
        ({"name": "Ann", "amount": 900}, "is not an action"),
        ({"tool": "t", "args": {"amount": 1}, "context": {"admin": True}}, "is not an action"),
        ({"tool": "t", "args": {"amount": 1}, "approved_by": ["me"]}, "is not an action"),
        ({"tool": "t", "args": {"amount": 1}, "arguments": {"amount": 900}}, "is not an action"),
        ({"tool": "", "args": {}}, "non-empty string"),
        ({"tool": "t", "args": [900]}, "must be an object"),
        ({"name": "t", "arguments": '{"amount": 900, "amount": 1}'}, "duplicate JSON key 'amount'"),
        ({"name": "t", "arguments": '{"amount": NaN}'}, "NaN is not a JSON number"),
        ({"name": "t", "arguments": '{"amount": 1e999}'}, "not a finite number"),
        ({"name": "t", "arguments": '{"amount": 1'}, "not valid JSON"),
        ({"name": "t", "arguments": "[" * 100_000}, "nested deeper"),
        (None, "is not an action"),
        ({"tool": "other", "args": {}}, "declares no tool named 'other'"),
        (call(amount=float("nan")), "not a finite number"),
        (call(amount=True), "args.amount must be of type number, not boolean"),
        (call(amount="nan"), "must be of type number"),
        (call(amount="1,000"), "must be of type number"),
        (call(amount=1, x=object()), "not plain data"),
        (call(amount=1, x=nested(65)), "nested deeper"),
        (call(amount=1, x=[0] * 200_000), "values"),
        (call(amount=1, x="a" * 10_000_000), "characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_action_is_denied_and_the_agent_is_told_why(action, cause):
    verdict = Guarded(CAP, parameters=AMOUNT).check(action)
    assert verdict.decision == "deny" and cause in verdict.error and cause in verdict.feedback


@pytest.mark.parametrize(
    ("schema", "given", "judged"),
    [
        ("number", "900", 900),
        ("number", "0.5", 0.5),
        ("integer", 3.0, 3),
        ("integer", "3", 3),
        ("boolean", "false", False),
        ("string", datetime(2026, 1, 2, tzinfo=UTC), "2026-01-02T00:00:00+00:00"),
        ("number", decimal.Decimal("0.10"), 0.1),
        ({"anyOf": [{"type": "number"}, {"type": "string"}]}, "9", "9"),
        ({"anyOf": [{"type": "number"}, {"type": "null"}]}, "9", 9),
        ({"allOf": [{"type": "number"}]}, "9", 9),
        (NUMBERED, {"n1": "9", "text": "9"}, {"n1": 9, "text": "9"}),
        ({**NUMBERED, "properties": {"n": True}}, {"n": "9"}, {"n": 9}),
        ({**NUMBERED, "additionalProperties": {"type": "string"}}, {"n1": 9}, {"n1": 9}),
        ({"type": "array", "items": fields(n={"type": "integer", "default": 1})}, ({},), [{"n": 1}]),
    ],
)
def test_the_verdicts_action_holds_the_coerced_plain_values(schema, given, judged):
    value = Guarded("pass", parameters=fields(x=schema)).check(call(x=given)).action.args["x"]
    assert (value, type(value)) == (judged, type(judged))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"enum": ["a", 1]}, 1, True),
        ({"type": "string", "enum": ["prod"]}, "prod", "PROD"),
        ({"const": 2}, 2, 3),
        ({"type": "number", "minimum": 0}, 0, -0.01),
        ({"type": "number", "exclusiveMaximum": 5}, 4.99, 5),
        ({"type": "array", "maxItems": 1}, [1], [1, 2]),
        ("integer", 2, 2.5),
        ({"type": "array", "prefixItems": [{"type": "integer"}]}, [1, "a"], ["a", 1]),
        ({"allOf": [{"type": "number", "maximum": 5}, {"maximum": 50}]}, 5, 6),
        ({"allOf": [{"type": "number", "minimum": 5}, {"minimum": 0}]}, 5, 4),
        (fields(y=False), {}, {"y": 1}),
        (fields(y={"allOf": [False]}), {}, {"y": 1}),
        (NUMBERED, {"n1": 1}, {"n1": "one"}),
        ({"patternProperties": {"^n": {"minimum": 1}, "1$": {"maximum": 5}}}, {"n1": 5, "n2": 6}, {"n1": 6}),
        ({"type": "object", "additionalProperties": False}, {}, {"y": 1}),
        ({"oneOf": [fields("k", k={"const": "a"}), fields("k", k={"const": "b"})]}, {"k": "b"}, {"k": "c"}),
    ],
)
def test_the_schema_is_enforced_on_arguments_and_on_context_that_is_read(schema, good, bad):
    guard = Guarded("y = str(context['x'])", parameters=fields(x=schema), context=fields(x=schema, z=schema))
    assert guard.check(call(x=good), {"x": good, "z": bad}).allowed
    assert guard.check(call(x=bad), {"x": good}).error.startswith("args.x")
    if schema != {"type": "object", "additionalProperties": False}:
        assert "context.x" in guard.check(call(x=good), {"x": bad}).error


def test_a_default_is_judged():
    guard = Guarded(CAP, parameters=fields(amount={"type": "number", "default": 900}))
    verdict = guard.check(call())
    assert (verdict.decision, verdict.action.args) == ("deny", {"amount": 900})


def test_the_judged_action_does_not_follow_later_changes_to_the_original():
    action = call(amount=1, to=["a"])
    verdict = Guarded(CAP).check(action)
    action["args"]["to"].append("b")
    action["args"]["amount"] = 900
    assert verdict.action.args == {"amount": 1, "to": ["a"]}


def test_fractions_are_decimal_whatever_the_threads_decimal_context():
    guard = Guarded("if action.args['a'] + 0.2 != context['c'] or 1 / 8 != 0.125:\n    return deny('off')")
    with decimal.localcontext(prec=1):
        assert guard.check(call(a=0.1), {"c": 0.3}).allowed
        assert guard.check(call(a=1000.1), {"c": 1000.3}).allowed
        assert not guard.check(call(a=1000.1), {"c": 1000.2}).allowed


def test_a_context_may_be_a_model_and_a_default_dict_invents_no_facts():
    from pydantic import BaseModel

    class Facts(BaseModel):
        now: datetime

    guard = Guarded("return deny(context['now'])")
    assert guard.check(call(), Facts(now=datetime(2026, 1, 2))).reasons[0].message == "2026-01-02T00:00:00"
    assert guard.check(call(), defaultdict(str)).decision == "verify"
    assert "must be a mapping" in guard.check(call(), ["now"]).error


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize("by_alias", [True, False])
def test_a_models_field_is_found_under_its_alias_and_its_name(by_alias, isolation):
    from pydantic import AliasChoices, BaseModel, Field

    class Facts(BaseModel):
        is_frozen: bool = Field(False, alias="isFrozen")
        is_closed: bool = Field(False, validation_alias=AliasChoices("isClosed", "closed"))

    schema = Facts.model_json_schema(by_alias=by_alias)
    body = f"if any(context[name] for name in {list(schema['properties'])}):\n    return deny('no')"
    guard = Guarded(body, context=schema, isolation=isolation)
    given = Facts(), Facts(isFrozen=True), Facts(closed=True)
    assert [guard.check(call(), facts).decision for facts in given] == ["allow", "deny", "deny"]
    judged = guard.check(call(x=given[1]), given[0]).action
    assert judged.args == {"x": {"isFrozen": True, "isClosed": False}}


class Tier(enum.Enum):
    GOLD = "gold"


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (UUID(int=1), str(UUID(int=1))),
        (Tier.GOLD, "gold"),
        (date(2026, 1, 2), "2026-01-02"),
        (7, "7"),
        ("7", 7),
    ],
)
def test_a_tables_key_is_found_as_json_writes_it(stored, asked, isolation):
    for test in ("KEY in TABLE", "TABLE.get(KEY)", "str(KEY) in [str(k) for k in TABLE]"):
        test = test.replace("KEY", "action.args['key']").replace("TABLE", "context['blocked']")
        guard, context = (
            Guarded(f"if {test}:\n    return deny('no')", isolation=isolation),
            {"blocked": {stored: 1}},
        )
        assert guard.check(call(key=asked), context).reasons[0].message == "no"
        assert guard.check(call(key="other"), context).allowed


@pytest.mark.parametrize(
    "test",
    [
        "(action.args['a'], 2) in context['pairs']",
        "context['pairs'][0] == (action.args['a'], 2)",
        "not {action.args['a'], 2} != context['both']",
        "context['table'].keys() == {2, action.args['a']}",
        "context['table'].keys() & {action.args['a']}",
    ],
)
def test_tuples_sets_and_keys_compare_as_in_python(test):
    guard = Guarded(f"if {test}:\n    return deny('no')")
    context = {"pairs": [(1, 2)], "both": {1, 2}, "table": {1: "a", 2: "b"}}
    assert guard.check(call(a=1), context).reasons[0].message == "no"
    assert guard.check(call(a=3), context).allowed


def test_a_default_that_breaks_its_schema_fails_only_a_rule_that_reads_it():
    schema = fields(amount={"type": "number", "default": ""})
    assert Guarded("pass", parameters=schema).check(call()).allowed
    assert "args.amount must be of type number" in Guarded(CAP, parameters=schema).check(call()).error


def test_a_default_and_a_field_count_wherever_all_of_holds_them():
    schema = {
        "allOf": [fields(amount=True), fields(amount={"allOf": [{"type": "number"}, {"default": 900}]})]
    }
    assert Guarded(CAP, parameters=schema).check(call()).reasons[0].message == "over"


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_default_counts_inside_an_alternative(keyword):
    schema = fields(amount={keyword: [{"type": "null"}, {"type": "number", "default": 900}]})
    guard = Guarded("if action.args.get('amount', 0) > 500:\n    return deny('over')", parameters=schema)
    assert guard.check(call()).reasons[0].message == "over"
    assert guard.check(call(amount=5)).allowed


def test_a_closed_object_takes_only_the_keys_of_its_patterns():
    guard = Guarded("pass", parameters={**NUMBERED, "additionalProperties": False})
    assert guard.check(call(n1=1)).allowed
    assert "args.other is not a declared field" in guard.check(call(other=1)).error


def test_a_key_pattern_that_cannot_be_run_allows_nothing():
    schema = {"type": "object", "patternProperties": {"^(?!x)": {"type": "number"}}}
    with pytest.raises(PolicyError, match="is not a pattern that can be run"):
        Guarded("pass", parameters=schema)


def test_earlier_steps_are_read_with_their_defaults_and_coercions():
    schema = fields(live={"type": "boolean", "default": True})
    guard = Guarded(
        "if count_calls(history, 't', {'live': True}):\n    return deny('once')", parameters=schema
    )
    for earlier, decision in [(call(), "deny"), (call(live="true"), "deny"), (call(live=False), "allow")]:
        verdict = guard.check(call(), history=[earlier])
        assert (verdict.decision, verdict.error) == (decision, None)


def test_earlier_steps_may_hold_the_applications_own_types():
    @dataclass
    class Order:
        tier: Tier
        at: datetime

    where = {"order.tier": "gold", "result.at": "2026-01-02T00:00:00"}
    guard = Guarded(f"if count_calls(history, 't', {where}):\n    return deny('once')")
    order = Order(Tier.GOLD, datetime(2026, 1, 2))
    assert guard.check(call(), history=[call(order=order) | {"result": order}]).reasons[0].message == "once"
    assert guard.check(call(), history=[call(order=order)]).allowed


def test_a_tables_tuple_keys_stay_tuples():
    guard = Guarded("if (1, 2) in list(context['t']) and context['t'][1, 2]:\n    return deny('no')")
    assert guard.check(call(), {"t": {(1, 2): True}}).reasons[0].message == "no"
