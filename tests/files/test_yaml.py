from pathlib import Path

import pytest

from codeguard import PolicyError
from codeguard.bench import read_data

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def load_yaml(text):
    Path("f").write_text(text, "utf-8")
    return read_data("f")


def test_yaml_guesses_nothing():
    text = "[no, NO, on, 2026-01-31, 12:30, 007, +4712, '5', 5, -2.50, 1e3, true, null, .nan, {1: a}]"
    assert load_yaml(text) == [
        *["no", "NO", "on", "2026-01-31", "12:30", "007", "+4712", "5"],
        *[5, -2.5, 1000.0, True, None, ".nan", {"1": "a"}],
    ]


def test_a_comma_that_cannot_be_in_a_number_parts_values():
    assert load_yaml("[[1,2], [1, 500], {a: 1,b: 500}]") == [[1, 2], [1, 500], {"a": 1, "b": 500}]


def test_yaml_anchors_and_merges_work():
    assert load_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: !!python/name:len", "tags"),
        ("a: &a [*a]", "inside itself"),
        ("[" * 5000, "nested more than|nesting depth"),
        ("- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        ("a: [\u201cx, y\u201d]", "straight quotes"),
        ("a: 1\nb: {spent: 1,500}", "f:2: 1,500 may be one number or two"),
        ("{spent: $12,50, b: 1}", "one number or two"),
        ("[1,500.25]", "one number or two"),
    ],
    ids=range(9),
)
def test_yaml_that_cannot_be_read_safely_is_refused(text, message):
    with pytest.raises(PolicyError, match=message):
        load_yaml(text)


@pytest.mark.parametrize("text", ["a: 1\na: 2", "a: 1\n\tb: 2"])
def test_a_fault_in_yaml_has_a_place_a_cause_and_a_cure(text):
    with pytest.raises(PolicyError) as raised:
        load_yaml(text)
    found = raised.value.diagnostic
    assert found.place == "f:2" and found.cure and found == f"f:2: {found.cause} {found.cure}"
