import pytest
from compiler.helpers import CHARGE, REFUND, Roles, code, compiled, reader, tool

from codeguard import Guard, Policy

TOOLS = (
    REFUND,
    CHARGE,
    tool("get_order", order_id={"type": "string"}),
    tool("get_stock", sku={"type": "string"}),
)
FIXTURES = [
    {
        "function": "get_order",
        "args": {"order_id": f"A-{n}0"},
        "result": {"status": status, "buyer": buyer, "cards": {f"card_{n}7": {"balance": n}}},
    }
    for n, (status, buyer) in enumerate([("paid", "Ida Moss"), ("open", "Tom Reed")])
]
TEXT = "Refund only paid orders. Thanks."
ORDER = 'get_order(order_id=action.args["order_id"])'
PAID = code(f'{ORDER}["status"] != "paid"')
CONFIRM = code("True", 'confirm("it moves money")')


def compile_with(*replies, needs=("get_order",), fixtures=FIXTURES):
    rule = {"sentences": [0], "moment": "check", "tools": ["refund"], "toolboxes": [], "needs": list(needs)}
    model = Roles(
        outline={"rules": [rule], "background": [1]},
        audit={"neither": [1]},
        code=list(replies),
        second=reader(replies[-1]),
    )
    result = compiled(model, TEXT, tools=TOOLS, lookups=["get_order", "get_stock"], fixtures=fixtures)
    assert not result.failures and [(rule.code, rule.flags) for rule in result.rules] == [(replies[-1], ())]
    return model.asked


def test_a_prompt_shows_the_shape_of_a_result_and_no_one_s_data():
    asked = compile_with(PAID)
    for prompt in (*asked["outline"], *asked["code"], *asked["second"]):
        assert 'status: string  # seen: "open", "paid"' in prompt and 'keys like "card_99"' in prompt
        assert "Moss" not in prompt and "card_07" not in prompt


def test_a_rule_is_shown_what_it_needs_and_everything_before_it_gives_up():
    first, second = compile_with("Not enforceable: no data", PAID, needs=["get_order", "total_of"])["code"]
    for text in ("def total_of(", "def count_calls(", "Lookup get_order\n"):
        assert text in first
    for text in ("def open_duties(", "def regex_search(", "Lookup get_stock\n", "Tool charge\n"):
        assert text not in first and text in second


@pytest.mark.parametrize(
    "condition",
    [
        f'{ORDER}.get("state") == "open"',
        f'any(card.get("state") for card in {ORDER}["cards"].values())',
        'last_result(history, "get_order").get("state")',
    ],
)
def test_an_invented_field_of_a_result_is_sent_back(condition):
    assert 'has no field "state"' in compile_with(code(condition), PAID)["code"][1]


def test_a_value_that_fixtures_spell_otherwise_is_sent_back_and_a_new_one_is_not():
    unseen = code(f'{ORDER}["status"] in ("open", "void")')
    assert 'Did you mean "open"?' in compile_with(code(f'{ORDER}["status"] == "Open"'), unseen)["code"][1]


def test_without_a_fixture_a_field_cannot_be_read_in_silence():
    asked = compile_with(code(f'{ORDER}.get("refunded")'), PAID, fixtures=[])
    assert "has no fixture that shows its fields" in asked["code"][1]


@pytest.mark.parametrize(
    "condition",
    [
        '"yes" not in last_user_message(history)',
        r'not any(regex_search(r"\bconfirm\b", m.text) for m in history.messages)',
    ],
)
def test_a_search_for_the_user_s_yes_is_sent_back(condition):
    assert "Return confirm(...)" in compile_with(code(condition), CONFIRM)["code"][1]


def test_progress_counts_calls_and_tokens():
    model, lines = Roles(plan="Tools: refund", code=CONFIRM, second=reader(CONFIRM)), []
    answer = model._complete
    model._complete = lambda *given: type(reply := answer(*given))(reply.text, 1000, 100)
    Guard(model=model).load(Policy("Confirm each refund.", tools=[REFUND])).loader.compiled(
        progress=lines.append
    )
    assert lines[-1].endswith("checked [calls 3, tokens 3,300]")
