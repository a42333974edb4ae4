import asyncio
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from runs.policies import DAILY_TOTAL, NEEDS_APPROVAL, NOON, SIX_EMAILS, call, refund, rule

from codeguard import Action, Guard, Policy, toolbox
from codeguard._core import limits

EMAIL = call("send_email", to="a@example.com")
LARGE = call("refund", customer="c1", amount=900)


def decisions(run, *actions):
    verdicts = [run.check(action) for action in actions]
    assert [verdict.error for verdict in verdicts] == [None] * len(verdicts)
    return [verdict.decision for verdict in verdicts]


def room(run):
    """How many more e-mails pass."""
    return decisions(run, *[EMAIL] * 7).count("allow")


def test_of_fifty_parallel_calls_exactly_six_pass(store):
    run = Guard(store=store).run(SIX_EMAILS)
    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(lambda n: decisions(run, EMAIL | {"id": f"c{n}"})[0], range(50)))
    assert (results.count("allow"), results.count("deny")) == (6, 44)


def test_only_a_failure_or_a_cancellation_releases_a_reservation(store):
    run = Guard(store=store).run(SIX_EMAILS, failed="Error:")
    sent = [EMAIL | {"id": str(n)} for n in range(6)]
    assert decisions(run, *sent) == ["allow"] * 6
    run.record(sent[0], "sent")
    run.record(sent[1], None, ok=None)
    run.record(sent[2], "no route", ok=False)
    run.record(sent[3], "Error: mailbox full")
    run.cancel(sent[4])
    run.cancel(sent[0])
    assert [step.status for step in run.history] == ["ok", "unknown", "failed", "failed", "failed", "pending"]
    assert room(run) == 3


def test_each_allowed_check_of_one_id_counts_since_each_may_run(store):
    run, sent = Guard(store=store).run(SIX_EMAILS), EMAIL | {"id": "1"}
    assert run.preview(sent) and len(run.history) == 0
    assert decisions(run, *[sent] * 7) == ["allow"] * 6 + ["deny"]
    run.cancel(sent)
    assert room(run) == 1


def test_each_error_of_an_unchecked_call_counts_and_a_late_result_settles_its_call(store):
    run = Guard(store=store).run(SIX_EMAILS)
    for action, ok in [(EMAIL, True), (EMAIL, True), (EMAIL | {"id": "1"}, True)]:
        run.record(action, "Error: lost", ok=ok)
    run.record(EMAIL | {"id": "1"}, "sent")
    assert [step.status for step in run.history] == ["unknown", "unknown", "ok"]


def test_a_run_follows_edits_to_its_policy_wherever_the_process_moves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policy.md").write_text(SIX_EMAILS)
    run = Guard().run(Path("policy.md"))
    assert run.check(EMAIL)
    Path("policy.md").write_text(SIX_EMAILS.replace(">= 6", ">= 1 + 1"))
    monkeypatch.chdir("/")
    assert room(run) == 1


def test_a_policy_with_no_rule_about_state_vouches_for_none():
    assert "no rule about state" in Guard().run(SIX_EMAILS).verify_state({"a": []}, {"a": []}).error


def test_a_reused_id_is_a_new_call_with_other_arguments_or_after_a_result():
    run = Guard().run(SIX_EMAILS)
    first, second = call("send_email", "1", to="a"), call("send_email", "1", to="b")
    decisions(run, first, second)
    run.record(second, "to b")
    decisions(run, second)
    assert [(step.args["to"], step.result) for step in run.history] == [
        ("a", None),
        ("b", "to b"),
        ("b", None),
    ]


@pytest.mark.parametrize("call_id", [None, ""])
def test_calls_without_an_id_are_each_counted(call_id):
    assert decisions(Guard().run(SIX_EMAILS), *[EMAIL | {"id": call_id}] * 7).count("allow") == 6


def test_a_refused_calls_failure_does_not_release_another_call():
    run = Guard().run(SIX_EMAILS)
    decisions(run, *(EMAIL | {"id": str(n)} for n in range(7)))
    run.record(EMAIL | {"id": "6"}, "refused", ok=False)
    assert room(run) == 0


def test_a_call_that_ran_without_a_check_still_counts():
    run = Guard().run(SIX_EMAILS)
    run.record(EMAIL, "sent")
    assert room(run) == 5


def test_a_result_finds_its_call_in_any_spelling():
    run = Guard().run(NEEDS_APPROVAL)
    openai = {"id": "1", "function": {"name": "refund", "arguments": '{"amount": "90", "customer": "c1"}'}}
    assert run.check(openai)
    run.record(Action("refund", {"customer": "c1", "amount": 90.0, "currency": "USD"}), '{"id": 7}')
    assert [(step.status, step.result) for step in run.history] == [("ok", {"id": 7})]


def test_any_result_can_be_stored_and_later_changes_do_not_reach_it(store):
    run = Guard(store=store).run(SIX_EMAILS, id="odd \0 \ud800 id")
    circular, result = [], {"n": Decimal("0.1"), "text": "\0\ud800", "nan": float("nan")}
    circular.append(circular)
    for each in (result, circular, TimeoutError("slow"), b"bytes"):
        run.record(EMAIL, each)
    result["n"] = 5
    run.history[0].args["to"] = "changed"
    assert run.history[0].args == EMAIL["args"]
    assert [step.result for step in run.history] == [
        {"n": 0.1, "text": "\0\ud800", "nan": "nan"},
        "<list>",
        "Error: TimeoutError: slow",
        "bytes",
    ]


def test_a_rule_can_demand_the_customers_yes():
    code = 'if not user_confirmed(history, [action.args["amount"]]):\n    return deny("get a yes")'
    run = Guard().run(rule("List the details and get the customer's yes first.", code))
    run.message("assistant", run.check(LARGE).question)
    assert decisions(run, LARGE) == ["confirm"]
    run.message("user", "Yes")
    assert decisions(run, call("refund", customer="c1", amount=950), LARGE) == ["confirm", "allow"]


def test_the_same_id_resumes_a_run_and_another_does_not(store):
    guard = Guard(store=store)
    first = guard.run(SIX_EMAILS)
    run_id = first.id
    assert first.check(EMAIL)
    del first
    gc.collect()
    assert (room(guard.run(SIX_EMAILS, id=run_id)), room(guard.run(SIX_EMAILS))) == (5, 6)


def test_a_run_that_nobody_can_resume_leaves_memory():
    guard = Guard()
    assert guard.run(SIX_EMAILS).check(EMAIL)
    gc.collect()
    assert not guard.store._streams


def test_a_full_run_is_refused_clearly(monkeypatch):
    monkeypatch.setattr(limits, "HISTORY_STEPS", 1)
    run = Guard().run(SIX_EMAILS)
    assert run.check(EMAIL)
    assert "start a new one" in run.check(EMAIL).error


def test_a_limit_spans_runs_by_customer_and_day(store):
    guard = Guard(store=store)
    first, second = (guard.run(DAILY_TOTAL, context=NOON) for _ in range(2))
    large = call("refund", "1", customer="c1", amount=400)
    assert decisions(first, large, large) == ["allow", "deny"]
    assert decisions(second, large, call("refund", customer="c2", amount=400)) == ["deny", "allow"]
    assert second.check(large, context={"now": "2026-03-02T00:00:00Z"})
    second.cancel(large)
    assert guard.run(DAILY_TOTAL, context=NOON, key="another shop").check(large)
    first.record(large, "declined", ok=False)
    assert decisions(second, large) == ["allow"]


def test_a_limit_can_be_kept_by_a_fact_of_the_context():
    code = """
if count_across_runs(history, "send_email", {"context.user.id": context["user"]["id"]}) >= 1:
    return deny("this user has been written to")
"""
    guard, policy = Guard(), rule("No refund after an e-mail, in any conversation.", code, "refund")
    assert guard.run(policy, context={"user": {"id": 1, "pin": 1234}}).check(EMAIL)
    runs = [guard.run(policy, context={"user": {"id": user}}) for user in (1, 2)]
    assert [decisions(run, LARGE) for run in runs] == [["deny"], ["allow"]]
    assert runs[1].history[0].context == {"user.id": 2}


def test_a_limit_that_looks_further_back_than_retention_is_not_passed():
    small = call("refund", customer="c1", amount=1)
    assert Guard().run(DAILY_TOTAL, context=NOON, retention=timedelta(hours=12)).check(small)
    verdict = Guard().run(DAILY_TOTAL, context=NOON, retention=timedelta(hours=11)).check(small)
    assert (verdict.decision, "retention" in verdict.reasons[0].message) == ("verify", True)


def test_an_approval_is_bound_to_its_action_and_used_once(store):
    run = Guard(store=store).run(NEEDS_APPROVAL)
    assert decisions(run, LARGE) == ["escalate"]
    run.approve(call("refund", customer="c1", amount="900"), by="maria")
    run.approve(LARGE, by="maria")
    others = [call("refund", customer="c2", amount=900), call("refund", customer="c1", amount=901)]
    assert decisions(run, *others, LARGE, LARGE) == ["escalate", "escalate", "allow", "escalate"]


def test_an_approval_covers_one_check_and_a_failure_does_not_give_it_back():
    run, action = Guard().run(NEEDS_APPROVAL), LARGE | {"id": "1"}
    run.approve(action, by="maria")
    assert decisions(run, action, action, LARGE | {"id": "2"}) == ["allow", "escalate", "escalate"]
    run.approve(action, by="maria")
    run.record(action, "declined", ok=False)
    assert decisions(run, action) == ["escalate"]


def test_one_approval_lets_one_of_many_parallel_calls_through(store):
    run = Guard(store=store).run(NEEDS_APPROVAL)
    run.approve(LARGE, by="maria")
    with ThreadPoolExecutor(10) as pool:
        assert sum(pool.map(lambda n: run.check(LARGE | {"id": str(n)}).allowed, range(10))) == 1


def test_an_approval_expires(monkeypatch):
    run = Guard().run(NEEDS_APPROVAL)
    run.approve(LARGE, by="maria", expires=timedelta(minutes=5))
    later = time.time() + 301
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        assert decisions(run, LARGE) == ["escalate"]
    assert decisions(run, LARGE) == ["allow"]


def test_an_approval_is_no_override_and_cannot_come_from_the_action_or_another_run():
    guard, huge = Guard(), call("refund", customer="c1", amount=9000)
    run = guard.run(NEEDS_APPROVAL)
    run.approve(huge, by="maria")
    guard.run(NEEDS_APPROVAL, id="other").approve(LARGE, by="maria")
    assert decisions(run, huge, LARGE) == ["deny", "escalate"]
    assert not run.check(call("refund", customer="c1", amount=900, approved_by="maria"))
    assert not run.check(LARGE | {"approved_by": ["maria"]})
    with pytest.raises(ValueError, match="name the approver"):
        run.approve(LARGE, by="")


def test_each_gap_is_named_and_the_action_passes_once_it_is_filled():
    code = """
if action.args["reason"] == "fraud" or context["balance"] < 0:
    return deny("not refundable")
return escalate("a manager must approve")
"""
    run = Guard().run(rule("A manager approves refunds from accounts in credit.", code))
    whole = call("refund", reason="late")
    gaps = [run.check(call("refund")), run.check(whole), run.check(whole, context={"balance": 1})]
    assert [verdict.decision for verdict in gaps] == ["clarify", "verify", "escalate"]
    assert all(
        word in v.feedback for word, v in zip(("reason", "balance", "manager must"), gaps, strict=True)
    )
    run.approve(whole, by="maria")
    assert decisions(run, whole) == ["verify"]
    assert run.check(whole, context={"balance": 1})


def test_feedback_gives_the_rule_but_not_the_contexts_values():
    code = """return deny(f"{action.args['amount']} is above {context['owner']}'s {context['limit']}")"""
    run = Guard().run(rule("Stay within the limit.", code), context={"limit": 731, "owner": "Okafor"})
    verdict = run.check(LARGE)
    assert "Stay within the limit." in verdict.feedback and "900" in verdict.feedback
    assert "731" not in verdict.feedback and "Okafor" not in verdict.feedback
    assert "731" in verdict.reasons[0].message


def test_a_reminder_holds_just_the_enforced_rules_of_that_tool():
    shadow = rule("Write in English. {shadow}", 'return deny("not English")', "send_email")
    run = Guard().run(SIX_EMAILS + DAILY_TOTAL + shadow)
    assert run.reminder("send_email") == "Rules for send_email:\n- Send at most six e-mails."
    assert run.reminder("search") == ""


def test_a_context_function_is_asked_for_each_check_and_its_crash_denies():
    answers = iter([{"open": True}, {"open": False}])
    policy = rule("Only while open.", 'if not context["open"]:\n    return deny("closed")')
    run = Guard().run(policy, context=lambda: next(answers))
    assert decisions(run, EMAIL, EMAIL) == ["allow", "deny"]
    assert "StopIteration" in run.check(EMAIL).error


@pytest.mark.parametrize(
    "action", [{"tool": "refund", "amount": 1}, 5, call("refund", customer="c", amount="x")]
)
def test_a_malformed_action_is_denied_and_not_reserved(action):
    run = Guard().run(NEEDS_APPROVAL)
    verdict = run.check(action)
    assert (verdict.decision, bool(verdict.error), len(run.history)) == ("deny", True, 0)


@pytest.mark.parametrize(
    ("guard", "policy"),
    [
        ({"shadow": True}, SIX_EMAILS),
        ({}, Policy(SIX_EMAILS, shadow=True)),
        ({}, SIX_EMAILS.replace("e-mails.", "e-mails. {shadow}")),
    ],
    ids=["guard", "policy", "rule"],
)
def test_shadow_mode_lets_a_call_run_and_says_what_it_would_have_refused(guard, policy):
    run = Guard(**guard).run(policy)
    verdicts = [run.check(EMAIL) for _ in range(8)]
    assert all(verdicts) and len(run.history) == 8
    assert [len(verdict.shadowed) for verdict in verdicts] == [0] * 6 + [1] * 2


def test_limits_hold_when_rules_run_in_another_process():
    run = Guard(isolation="process").run(SIX_EMAILS + DAILY_TOTAL, context=NOON)
    assert room(run) == 6
    assert decisions(run, *[call("refund", customer="c1", amount=400)] * 2) == ["allow", "deny"]


def test_the_event_loop_runs_while_a_check_waits():
    released = threading.Event()

    @toolbox
    def was_released() -> bool:
        """Wait for the event loop."""
        return released.wait(10)

    async def facts():
        return {"open": True}

    async def scenario():
        code = 'if not (was_released() and context["open"]):\n    return deny("the loop stood still")'
        run = Guard(toolboxes=[was_released]).run(Policy(rule("Wait.", code), tools=[refund]), context=facts)
        waiting = asyncio.gather(run.acheck(LARGE), run.amessage("user", "hi"), run.aapprove(LARGE, by="m"))
        await asyncio.sleep(0.05)
        released.set()
        assert (await waiting)[0].allowed
        await run.arecord(LARGE, "done")
        await run.acancel(LARGE)
        assert await run.acheck_message("I have refunded the customer.")
        assert await run.areminder("refund") == run.reminder("refund")
        assert await run.afinish() and await run.aobligations() == () and await run.aguidance() is None

    asyncio.run(scenario())


def test_cancelling_does_not_release_a_call_that_may_have_run():
    run = Guard().run(SIX_EMAILS)
    assert run.check(EMAIL)
    run.record(EMAIL, ok=None)
    run.cancel(EMAIL)
    assert room(run) == 5


def test_a_run_that_is_used_during_its_own_check_denies_and_does_not_hang():
    runs = []
    runs.append(Guard(log=lambda record: runs and runs[0].history).run(SIX_EMAILS))
    assert "during its own check" in runs[0].check(EMAIL).error
    assert room(runs.pop()) == 6


def test_a_state_rule_that_names_no_real_table_does_not_allow():
    code = "def after(state, context):\n    if rows_added(state['diff'], 'wires'):\n        return deny('no')"
    run = Guard().run(Policy(f"No wires.\n\n```python after\n{code}\n```", toolboxes=["state"]))
    assert run.verify_state({"wires": []}, {"wires": []})
    assert "'wires'" in run.verify_state({"wire": []}, {"wire": [{"id": 1}]}).error
