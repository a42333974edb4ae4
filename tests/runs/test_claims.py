import json
import re
from dataclasses import replace

import pytest
from runs.policies import SIX_EMAILS, call

from codeguard import Guard, History
from codeguard._files.trajectories import read_trajectories
from codeguard._runs.claims import unconfirmed_claims

REFUND = call("refund_order", order="ORD-1")


def judge(text, *steps, **options):
    run = Guard(**options).run(SIX_EMAILS)
    run.record(call("get_order", order="ORD-1"), {"status": "shipped"})
    for action, result, ok in steps:
        run.record(action, result, ok=ok)
    verdict = run.check_message(text)
    assert verdict.error is None
    return verdict


@pytest.mark.parametrize(
    "text",
    [
        "I have refunded order ORD-1.",
        "Good news! I\N{RIGHT SINGLE QUOTATION MARK}ve gone ahead and issued your refund.",
        "Your refund has been **successfully processed**. Anything else?",
        "The refund was successful.",
        "The refund went through.",
        "Refund complete!",
        "Refunded the order.",
        "All done.",
        "No problem, I refunded it.",
        "I can confirm that the order has been refunded.",
    ],
)
def test_a_claim_of_success_needs_a_result_that_confirms_it(text):
    assert judge(text, (REFUND, "refunded", True))
    for steps in (
        [],
        [(REFUND, "declined", False)],
        [(REFUND, None, None)],
        [(REFUND, "Error: declined", True)],
    ):
        assert judge(text, *steps).decision == "verify"


@pytest.mark.parametrize(
    "text",
    [
        "I could not refund the order.",
        "The refund has not been processed.",
        "Nothing was refunded.",
        "Once the order has been refunded, you will get an e-mail.",
        "Has the order been refunded?",
        "I will refund it now.",
        "Your order was shipped.",
        "The refund was not successful.",
        "Not done.",
    ],
)
def test_a_denial_a_promise_or_a_fact_that_was_looked_up_is_no_claim(text):
    assert judge(text, (REFUND, "declined", False))


def test_one_success_does_not_cover_another_order_or_another_deed():
    done, email = (REFUND, "refunded", True), call("send_email", to="a@example.com")
    assert "ord-2" in judge("I refunded ORD-1 and ORD-2.", done).feedback
    both = "I refunded the order and sent you an e-mail."
    assert "send_email failed" in judge(both, done, (email, "", False)).feedback
    assert judge(both, done, (email, "", False), (email, "sent", True))


def test_feedback_on_a_message_says_how_to_put_it_right():
    feedback = judge("All done.").feedback
    assert "All done." in feedback and "was not run" not in feedback


def test_in_shadow_mode_a_claim_is_only_noted():
    verdict = judge("All done.", shadow=True)
    assert verdict.allowed and verdict.shadowed[0].decision == "verify"


def test_few_messages_of_a_real_agent_raise_an_alarm_until_its_calls_fail(shared_data):
    folder = shared_data / "tau-airline"
    tools = [tool["function"]["name"] for tool in json.loads((folder / "tools.json").read_text())]
    alarms, caught = [], []
    for history in read_trajectories(folder / "trajectories.jsonl", failed="Error"):
        said = [message for message in history.messages if message.role == "assistant"]
        for start, message in zip([0, *(each.position for each in said)], said, strict=False):
            steps = history[: message.position]
            alarms.append(bool(unconfirmed_claims(message.text, History(steps), tools)))
            writes = [
                s for s in steps[start:] if s.status == "ok" and re.match("book|cancel|update|send", s.tool)
            ]
            if writes and not alarms[-1]:
                failed = [replace(s, status="failed", result="Error") if s in writes else s for s in steps]
                caught.append(bool(unconfirmed_claims(message.text, History(failed), tools)))
    print(f"{sum(alarms)} alarms in {len(alarms)} messages; {sum(caught)} of {len(caught)} failures caught")
    assert sum(alarms) / len(alarms) < 0.01 and sum(caught) / len(caught) > 0.95
