import pytest
from analysis.orders import code, policy

from codeguard._analysis.mentions import ignored
from codeguard._core.rules import Rule, Shape, Tool

SHAPE = Shape(policy().tools, policy().context_schema)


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


@pytest.mark.parametrize(
    ("word", "missed"), [("3d", []), ("10k", ["10k"]), ("90d", ["90"]), ("50usd", ["50"])]
)
def test_an_amount_counts_even_if_it_is_in_the_tools_name(word, missed):
    shape = Shape((Tool(f"pay_{word}", "", {}),))
    assert ignored(Rule("r", f"Nothing over {word}.", code("True")), shape) == missed
