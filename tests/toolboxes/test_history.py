from decimal import Decimal

import pytest
from rules import pinned

from codeguard import Guard, History, Refuse, Step
from codeguard._core.history import as_history
from codeguard_toolboxes.history._conversation import last_user_message, sources_of
from codeguard_toolboxes.history._steps import count_calls, last_result, total_of, was_done


def steps(tool, *variants):
    return as_history([{"tool": tool, **variant} for variant in variants])


def says(*texts):
    """A conversation that ends with the user."""
    roles = ["assistant", "user"] * len(texts)
    return as_history([{"role": r, "text": t} for r, t in zip(roles[-len(texts) :], texts, strict=True)])


@pytest.mark.parametrize(
    ("status", "done", "count"),
    [("ok", True, 1), ("pending", False, 1), ("unknown", False, 1), ("failed", False, 0)],
)
def test_a_prerequisite_needs_success_and_a_limit_counts_all_but_failures(status, done, count):
    history = steps("get", {"status": status})
    assert (was_done(history, "get"), count_calls(history, "get")) == (done, count)


def test_an_id_is_the_same_as_number_or_text_but_not_as_a_prefix():
    history = steps("get", {"args": {"order": {"id": 12}}})
    assert [was_done(history, ["get"], {"order.id": id}) for id in (12, "12", 12.0, 1, "120")] == [
        *[True] * 3,
        *[False] * 2,
    ]
    assert not was_done(history, "get_order")


def test_floats_and_numeric_text_add_up_exactly():
    history = steps("pay", *({"args": {"amount": amount}} for amount in (0.1, "0.2", Decimal("0.3"), 1)))
    assert total_of(history, "pay", "amount") == Decimal("1.6")


def test_a_negative_amount_lowers_a_total_only_once_it_has_succeeded():
    for status, total in (("pending", 100), ("ok", 60)):
        history = steps("pay", {"args": {"amount": 100}}, {"args": {"amount": -40}, "status": status})
        assert total_of(history, "pay", "amount") == total


@pytest.mark.parametrize("amount", [None, "lots", float("nan"), True, "1e999999"])
def test_a_total_with_an_unreadable_amount_is_unknown_unless_that_call_failed(amount):
    with pytest.raises(Refuse, match="step 0 is not a number") as refusal:
        total_of(steps("pay", {"args": {"amount": amount}}), "pay", "amount")
    assert refusal.value.decision == "verify"
    assert total_of(steps("pay", {"args": {"amount": amount}, "status": "failed"}), "pay", "amount") == 0


@pytest.mark.parametrize(
    ("within", "now", "count"),
    [
        ("1h", "2026-03-02T00:30:00Z", 1),
        ("59m", "2026-03-02T00:30:00Z", 0),
        ("day", "2026-03-02T00:30:00Z", 0),
        ("day", "2026-03-02T09:30:00+09:00", 1),
        ("week", "2026-03-02T00:30:00Z", 0),
        ("month", "2026-03-31T00:30:00Z", 1),
    ],
)
def test_a_window_is_rolling_or_follows_the_calendar_of_now(within, now, count):
    history = steps("send", {"time": "2026-03-01T23:30:00Z"})
    assert count_calls(history, "send", within=within, now=now) == count
    assert was_done(history, "send", within=within, now=now) == bool(count)


def test_a_step_with_no_time_counts_against_a_limit_but_meets_no_deadline():
    history, window = steps("send", {}), {"within": "1h", "now": "2026-03-02"}
    assert (count_calls(history, "send", **window), was_done(history, "send", **window)) == (1, False)


def test_an_earlier_success_does_not_stand_in_for_a_later_failure():
    passed = {"result": '{"passed": true}'}
    assert last_result(steps("test", {"status": "failed"}, passed), "test") == {"passed": True}
    assert last_result(steps("test", passed, {"status": "failed"}), "test") is None


@pytest.mark.parametrize(
    ("text", "named", "near_miss"),
    [
        ("Pay ACC-12.", "acc-12", "ACC-1"),
        ("Pay ACC-1-2 now", "ACC-1-2", "ACC-1"),
        ("Write to bob@x.com.au!", "bob@x.com.au", "bob@x.com"),
        ("Write to <al.bob@x.com>", "al.bob@x.com", "bob@x.com"),
        ("Write to kim@x.com", "Kim@x.com", "\N{KELVIN SIGN}im@x.com"),
        ("Send $1,500.00.", 1500, 500),
        ("Send this much\n500", 500, 50),
        ("Send 1 200 EUR", 1200, 200),
        ("Send 1'200 CHF, or 1.300 EUR", 1200, Decimal("1.3")),
        ("Send 20.50 for ORD-20", Decimal("20.5"), 20),
        ("IBAN GB29 NWBK 6016 1331 9268 19", "GB29NWBK60161331926819", "GB29NWBK60161331926818"),
        ("anything", "anything", ""),
    ],
)
def test_the_user_named_a_value_only_if_it_stands_whole(text, named, near_miss):
    assert (sources_of(says(text), named), sources_of(says(text), near_miss)) == (["user"], [])


def test_an_agent_cannot_give_a_value_a_source_by_saying_it_or_having_it_echoed():
    history = as_history(
        [
            {"role": "assistant", "text": "I will pay ACC-9"},
            {"tool": "save_note", "args": {"text": "ACC-9"}, "result": "saved ACC-9"},
            {"tool": "read_notes", "result": "ACC-9 and ACC-7"},
        ]
    )
    assert (sources_of(history, "ACC-9"), sources_of(history, "ACC-7")) == ([], ["tool:read_notes"])
    assert sources_of(history, "ACC-9", trusted={"payees": ["ACC-9"]}) == ["context"]


def test_a_field_tells_a_record_from_the_free_text_beside_it():
    history = steps("list", {"result": [{"payee": "ACC-1", "memo": "ACC-9"}]})
    assert [sources_of(history, value, field="payee") for value in ("ACC-1", "ACC-9")] == [["tool:list"], []]


def test_the_last_user_message_is_the_latest():
    later = says("Cancel R-1?", "Yes", "Anything else?", "What about R-2")
    assert last_user_message(later) == "What about R-2"


def test_an_argument_cannot_stand_in_for_a_result_or_a_nested_value():
    forged = {"result": "passed", "payment.amount": 0, "payment": {"amount": 900}, "a.b": 1}
    history = steps("t", {"args": forged, "result": "3 tests broke"})
    assert not was_done(history, "t", {"result": "passed"})
    assert was_done(history, "t", {"args.result": "passed", "a.b": 1})
    assert last_result(history, "t") == "3 tests broke"
    assert total_of(history, "t", "payment.amount") == 900


def test_a_message_keeps_the_position_that_it_is_given():
    history = as_history(
        [{"tool": "t"}, {"role": "user", "text": "a", "position": 0}, {"role": "user", "text": "b"}]
    )
    assert [message.position for message in history.messages] == [0, 1]


def test_a_rule_that_looks_for_a_bad_result_still_finds_it():
    declined = History([Step("pay", {"card": 1}, {"status": "declined"})])
    assert was_done(declined, "pay", {"result.status": "declined"})
    assert not was_done(declined, "pay", {"card": 1})
    with pytest.raises(Refuse, match="not known to have succeeded"):
        last_result(declined, "pay")


def test_a_limit_on_results_counts_the_calls_that_have_none_yet():
    paid, other = Step("pay", {}, {"state": "paid"}), Step("pay", {}, {"state": "draft"})
    history = History([paid, other, Step("pay", {}), Step("pay", {}, status="pending")])
    assert count_calls(history, "pay", {"result.state": "paid"}) == 2


def test_text_is_compared_in_one_normal_form():
    assert count_calls(History([Step("fly", {"to": "Ko\u0308ln"})]), "fly", {"to": "K\xf6ln"}) == 1


@pytest.mark.parametrize("steps", ["history", 'matching_steps(history, "pay")'])
@pytest.mark.parametrize("field", [".args", '["args"]'])
def test_a_step_has_one_form(steps, field):
    code = f'if any(step{field}["n"] > 1 for step in {steps}):\n    return deny("no")'
    policy = pinned("Stop after a large payment.", code)
    verdicts = [Guard().check(policy, "x", history=[{"tool": "pay", "args": {"n": n}}]) for n in (1, 2)]
    assert [(verdict.decision, verdict.error) for verdict in verdicts] == [("allow", None), ("deny", None)]
