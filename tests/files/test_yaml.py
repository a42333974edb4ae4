import pytest

from codeguard import PolicyError
from codeguard._files.text import load_yaml


def test_yaml_guesses_nothing():
    text = "[no, NO, on, 2026-01-31, 12:30, 007, +4712, '5', 5, -2.50, 1e3, true, null, .nan, {1: a}]"
    assert load_yaml(text, "f") == [
        *["no", "NO", "on", "2026-01-31", "12:30", "007", "+4712", "5"],
        *[5, -2.5, 1000.0, True, None, ".nan", {"1": "a"}],
    ]


def test_a_comma_that_cannot_be_in_a_number_parts_values():
    assert load_yaml("[[1,2], [1, 500], {a: 1,b: 500}]", "f") == [[1, 2], [1, 500], {"a": 1, "b": 500}]


def test_yaml_anchors_and_merges_work():
    assert load_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", "f")["b"] == {"x": 1, "y": 3}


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
        load_yaml(text, "f")
