"""The cases at the edges of a rule, as `review` shows them."""

import pytest
from analysis.orders import code, policy

from codeguard import Guard
from codeguard.bench import CompiledPolicy, Review, Rule


def boundaries(condition, text="A rule."):
    rule = Rule("r", text, code(condition), tools=("order",))
    review = Review(policy(), CompiledPolicy((rule,)), Guard().load(policy()).loader.toolboxes)
    return {probe.summary: probe.decision for probe in review.boundaries(rule)}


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
