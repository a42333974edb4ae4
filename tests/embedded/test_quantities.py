import pytest

from codeguard._compiler.narrow.fields import Field
from codeguard._compiler.narrow.quantities import digits, in_plain_numbers, quantities_in


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Over $1,250.50.", ["1250.5"]),
        ("$10k, €2m or 3 million", ["10000", "2000000", "3000000"]),
        ("twenty-five or two hundred and six", ["25", "206"]),
        ("half an hour, two and a half days, a dozen", ["0.5", "2.5", "12"]),
        ("no colder than -18", ["-18"]),
        ("between 2-20 seats", ["2", "20"]),
        ("between one hundred and two hundred", ["100", "200"]),
        ("one two-day pass", ["1", "2"]),
        ("eu-west-1, 2FA, 10:30, v1.2.3, someone", []),
    ],
)
def test_numbers_are_read_as_people_write_them(text, numbers):
    assert [digits(quantity.value) for quantity in quantities_in(text)] == numbers


@pytest.mark.parametrize(
    ("text", "name", "description", "shown"),
    [
        ("$10k", "amount_cents", "", "1000000 cents"),
        ("$10k", "amount", "US dollars", "$10000"),
        ("$5", "amount", "USD, in cents", "500 cents"),
        ("two hours", "lengthMinutes", "", "120 minutes"),
        ("15%", "rate", "A fraction: 0.25 means 25%", "0.15"),
        ("15%", "rate_percent", "", "15%"),
        ("2 kg", "weight", "In grams", "2000 grams"),
        ("30 days", "amount", "Dollars per day", "30 days"),
        ("5m", "timeout_seconds", "", "5m"),
    ],
)
def test_numbers_are_shown_in_the_unit_of_the_field(text, name, description, shown):
    field = Field(name, ("args", name), {"type": "number", "description": description})
    assert in_plain_numbers(text, [field]) == shown
