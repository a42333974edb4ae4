import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codeguard import Refuse
from codeguard_toolboxes.core._dates import (
    add_time,
    business_days_between,
    days_between,
    hours_between,
    local_time,
    seconds_between,
    years_between,
)
from codeguard_toolboxes.core._lists import repeated_items, strings_in, sum_by
from codeguard_toolboxes.core._numbers import numbers_in, round_money, to_number
from codeguard_toolboxes.core._text import fold_text, phrases_in, regex_findall, regex_search


def refusal(function, *args, **kwargs):
    with pytest.raises(Refuse) as caught:
        function(*args, **kwargs)
    return caught.value.decision


def test_loading_the_toolbox_imports_neither_re2_nor_the_zone_database():
    code = "import sys, codeguard_toolboxes.core; print({'re2', 'zoneinfo'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_anchored_pattern_does_not_accept_a_trailing_line():
    assert regex_search(r"^OPS-\d+$", "OPS-12")
    assert not regex_search(r"^OPS-\d+$", "OPS-12\n")


def test_a_pattern_that_backtracking_cannot_finish_gets_an_answer():
    assert not regex_search(r"^(a+)+$", "a" * 100_000 + "!")


def test_findall_gives_the_first_group_and_no_empty_matches():
    assert regex_findall(r"#(\d+)(x)?", "é #1 and #22x") == ["1", "22"]
    assert regex_findall(r"\d*", "é1\ud80022") == ["1", "22"]


def test_a_pattern_outside_re2_is_the_rules_fault_and_says_what_to_do():
    with pytest.raises(ValueError, match="no lookaround"):
        regex_search("a(?=b)", "ab")


def test_work_beyond_the_bounds_is_denied_rather_than_cut_short():
    shared = ["x"]
    for _ in range(60):
        shared = [shared, shared]
    assert refusal(regex_search, "x", "a" * 1_000_001) == "deny"
    assert refusal(regex_search, "[ab]*a[ab]{900}c", "ab" * 400_000) == "deny"
    assert refusal(regex_findall, "a", "a" * 20_000) == "deny"
    assert refusal(fold_text, "\ufdfa" * 100_000) == "deny"
    assert refusal(phrases_in, "word " * 20_000, ["x"] * 5_000) == "deny"
    assert refusal(numbers_in, "9" * 5_000) == "deny"
    assert refusal(to_number, Decimal("1e999999")) == "deny"
    assert refusal(strings_in, shared) == "deny"
    assert refusal(repeated_items, shared) == "deny"


def test_folding_sees_through_width_case_accents_and_invisible_characters():
    assert fold_text("  \uff23af\u00e9\u00a0 GUA\u200bRANTEE\u00adD Stra\u00dfe") == "cafe guaranteed strasse"


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("A RISK-free\nbet", "risk free", True),
        ("first class", "ass", False),
        ("I know C++.", "c++", True),
        ("I know C.", "c++", False),
        ("don\u2019t", "don't", True),
        ("risk. Free lunch", "risk free", False),
        ("这是机密文件", "机密", True),
        ("", " ", False),
    ],
)
def test_phrases_match_as_whole_words(text, phrase, found):
    assert phrases_in(text, [phrase]) == ([phrase] if found else [])


@pytest.mark.parametrize(
    ("value", "number"),
    [
        ("$1,200.50", "1200.5"),
        ("30 EUR", "30"),
        ("1.200,50", "1200.5"),
        ("-£4", "-4"),
        ("15%", "15"),
        ("\u22125", "-5"),
        (0.1, "0.1"),
    ],
)
def test_amounts_are_read_exactly(value, number):
    assert to_number(value) == Decimal(number)


@pytest.mark.parametrize(
    "value", ["1.200 EUR", "10\xb2", "12,50", "0,500", "5k", "NaN", "--5", "", None, True, [1]]
)
def test_an_unclear_amount_is_never_guessed(value):
    assert refusal(to_number, value) == "clarify"


def test_numbers_in_text_keep_their_scale_and_sign():
    text = "pay $1,200.50, 2k, $3M or 1.5 million; 5m of cable, -$7, pages 3-4, .5 or USD90."
    expected = ["1200.5", "2000", "3000000", "1500000", "5", "-7", "3", "4", "0.5", "90"]
    assert numbers_in(text) == [Decimal(number) for number in expected]
    assert refusal(numbers_in, "pay 1.200 EUR") == "clarify"


def test_money_rounds_halves_away_from_zero():
    assert round_money(Decimal("2.665")) == Decimal("2.67")
    assert round_money(Decimal("-0.5"), 0) == -1


def test_times_are_compared_as_instants():
    assert seconds_between("2030-01-01T10:00:00+02:00", "2030-01-01 08:00:00.5 UTC") == Decimal("0.5")
    assert hours_between("2030-01-02", "2030-01-01T22:30:00-05:00") == Decimal("-1.5")


def test_a_day_with_a_clock_change_has_23_hours():
    assert hours_between("2030-03-30T12:00", "2030-03-31T12:00", "Europe/Paris") == 23
    assert add_time("2030-03-30T12:00", days=1, zone="Europe/Paris") == "2030-03-31T12:00:00+02:00"
    assert add_time("2030-03-30T12:00", hours=24, zone="Europe/Paris") == "2030-03-31T13:00:00+02:00"


def test_a_time_that_could_be_two_instants_is_never_guessed():
    assert refusal(hours_between, "2030-01-01T10:00", "2030-01-01T12:00Z") == "clarify"
    assert refusal(hours_between, "2030-10-27T02:30", "2030-10-28", "Europe/Paris") == "clarify"
    assert hours_between("2030-01-01T10:00", "2030-01-01T12:00") == 2


@pytest.mark.parametrize("value", ["01/02/2030", "2030-02-30", "tomorrow", "2030-01-01T10:00 EST", 5, None])
def test_what_is_not_an_iso_date_asks_for_one(value):
    assert refusal(days_between, value, "2030-01-01") == "clarify"


@pytest.mark.parametrize("zone", ["Mars/Base", "../etc/passwd", "localtime", "Europe", "", 3])
def test_what_is_not_a_zone_asks_for_one(zone):
    assert refusal(local_time, "2030-01-01T00:00Z", zone) == "clarify"


def test_calendar_days_follow_the_zone():
    times = "2030-01-01T23:00Z", "2030-01-02T01:00Z"
    assert days_between(*times) == 1
    assert days_between(*times, "America/New_York") == 0
    assert days_between("2030-01-01T23:00-05:00", "2030-01-02T04:00Z") == 0


def test_an_age_changes_on_the_birthday():
    assert years_between("2012-06-15", "2030-06-14") == 17
    assert years_between("2012-06-15", "2030-06-15T00:00Z") == 18
    assert years_between("2012-02-29", "2030-02-28") == 17


def test_adding_months_stays_inside_the_month():
    assert add_time("2032-01-31", months=1) == "2032-02-29"
    assert add_time("2030-01-31", months=-2, days=1) == "2029-12-01"
    assert refusal(add_time, "9999-12-31", days=1) == "clarify"


def test_local_time_converts_before_it_reads_the_weekday():
    local = local_time("2030-02-01T20:05Z", "Asia/Tokyo")
    assert (local["date"], local["time"], local["weekday"]) == ("2030-02-02", "05:05:00", "Saturday")


@settings(deadline=None)
@given(st.dates(date(2020, 1, 1), date(2040, 1, 1)), st.integers(0, 60), st.integers(0, 60))
def test_business_days_agree_with_counting_one_by_one(start, length, offset):
    holiday, end = start + timedelta(offset), start + timedelta(length)
    days = [start + timedelta(step) for step in range(1, length + 1)]
    expected = sum(day.weekday() < 5 and day != holiday for day in days)
    assert business_days_between(str(start), str(end), [str(holiday)]) == expected
    assert business_days_between(str(end), str(start), [str(holiday)]) == -expected


def test_repeats_are_found_by_value():
    items = [{"a": 1, "b": [2]}, "1", {"b": [Decimal("2.0")], "a": 1}, 1, True, 0, Decimal("-0.0")]
    assert repeated_items(items) == [{"a": 1, "b": [2]}, 0]


def test_sums_are_exact_and_a_missing_field_is_not_zero():
    rows = [{"to": "a", "n": Decimal("0.1")}, {"to": "b", "n": 1}, {"to": "a", "n": Decimal("0.2")}]
    assert sum_by(rows, "to", "n") == {"a": Decimal("0.3"), "b": 1}
    assert sum_by(rows, "to") == {"a": 2, "b": 1}
    assert refusal(sum_by, [{"to": "a"}], "to", "n") == "clarify"


def test_strings_are_found_at_any_depth():
    assert strings_in({"a": [1, {"b": "c"}], "d": None}) == ["a", "b", "c", "d"]
