from decimal import Decimal

import pytest

from codeguard import find_numbers, read_number


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 200 EUR", "1200"),
        ("1\u202f200,50 €", "1200.5"),
        ("1\xa0200", "1200"),
        ("1'200 CHF", "1200"),
        ("CHF 1\u2019200.50", "1200.5"),
        ("1.200.000", "1200000"),
        ("₹1,20,000", "120000"),
        ("\uff11\uff0c\uff12\uff10\uff10", "1200"),
        ("1_200", "1200"),
        ("1e3", "1000"),
        ("0.125", "0.125"),
        ("-$4", "-4"),
    ],
)
def test_an_amount_has_its_value_alone_and_in_a_sentence(text, value):
    assert read_number(text) == Decimal(value)
    assert [found.readings for found in find_numbers(f"pay {text} now")] == [(Decimal(value),)]


@pytest.mark.parametrize(
    ("text", "readings"), [("1.200", ("1.2", "1200")), ("12,50", ("12.5", "1250")), ("1,2,3", ())]
)
def test_an_unclear_number_is_given_no_one_value(text, readings):
    (found,) = find_numbers(f"pay {text} EUR")
    assert (found.text, found.start, found.readings) == (text, 4, tuple(map(Decimal, readings)))
    with pytest.raises(ValueError, match="not a clear number"):
        read_number(text)


def test_a_plain_space_groups_digits_for_certain_only_in_money():
    assert [found.readings for found in find_numbers("3 200 ml bottles, 3 20 ml")] == [
        (3200, 200),
        (3,),
        (20,),
    ]


def test_scales_count_and_versions_are_several_numbers():
    found = find_numbers("2m EUR, 5万, 3 Mio, 4 kg, v1.2.3")
    assert [each.readings[0] for each in found] == [2_000_000, 50_000, 3_000_000, 4, 1, 2, 3]


@pytest.mark.parametrize("text", ["\u0662\u066c\u0665\u0660\u0660", "\uff12 \uff15\uff10\uff10 EUR"])
def test_digits_of_any_script_are_grouped_alike(text):
    assert [number.readings for number in find_numbers(text)] == [(2500,)]
    assert read_number(text) == 2500


def test_an_abbreviated_scale_is_no_small_number():
    found = find_numbers("5 mln, 2 Mrd, 1.5M, 3m")
    assert [each.readings for each in found] == [(5 * 10**6,), (2 * 10**9,), (1.5, 1_500_000), (3,)]


@pytest.mark.parametrize(
    "text", ["5 mil", "5 dozen", "5 Millionen", "5 millones", "5 milliards", "5 milhões"]
)
def test_a_number_before_a_scale_that_is_not_read_has_no_reading(text):
    assert [number.readings for number in find_numbers(text)] == [()]


@pytest.mark.parametrize("text", ["5 miles", "5 milligrams", "5 milk cartons"])
def test_a_unit_that_starts_like_a_scale_leaves_the_number_alone(text):
    assert [number.readings for number in find_numbers(text)] == [(5,)]
