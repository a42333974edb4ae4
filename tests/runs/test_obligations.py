import random

import pytest
from runs.policies import REVOKE, call, rule

from codeguard import CodeguardError, Guard


def issue(run, token, **outcome):
    run.record(call("issue"), {"token_id": token}, **outcome)


def revoke(run, token, result="revoked", **outcome):
    run.record(call("revoke", token_id=token), result, **outcome)


def still_open(run):
    report = run.finish()
    assert report.error is None and bool(report) == (not report.obligations)
    return [(duty.resource, duty.step) for duty in report.obligations]


def duties(arguments):
    code = f"""
found = open_duties({arguments})
return [obligation("do it", step=duty["step"], resource=duty["resource"]) for duty in found]
"""
    return Guard().run(rule("Do it.", code, None))


@pytest.mark.parametrize("distance", [0, 1, 5, 20, 50])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_every_duty_is_found_and_no_other_at_any_distance_and_count(distance, count):
    chance, run = random.Random(distance * 10 + count), Guard().run(REVOKE)
    tokens = [f"t{n}" for n in range(count + 3)]
    left = chance.sample(tokens, count)
    revoke(run, left[0])
    for token in tokens:
        issue(run, token)
    for token in set(tokens) - set(left):
        revoke(run, token)
    for _ in range(distance):
        token = chance.choice(left)
        chance.choice(
            [
                lambda t: revoke(run, t, ok=False),
                lambda t: revoke(run, t, ok=None),
                lambda t: revoke(run, t + "0"),
                lambda t: run.check(call("revoke", token_id=t)),
                lambda t: run.record(call("look", token_id=t), "revoked"),
                lambda t: issue(run, "never made", ok=False),
            ]
        )(token)
    assert still_open(run) == [(token, 1 + step) for step, token in enumerate(tokens) if token in left]
    for token in left:
        revoke(run, token)
    assert still_open(run) == []


def test_an_obligation_says_what_why_since_when_and_by_which_rule():
    run = Guard().run(REVOKE)
    issue(run, "t1")
    (duty,) = run.obligations()
    assert (duty.action, duty.consequence) == ("revoke t1", "it can still be used")
    assert (duty.category, duty.step, duty.judged) == ("unauthorized_access", 0, False)
    assert "step 0 called issue for t1" in duty.evidence and duty.rule_text.startswith("Revoke every")


@pytest.mark.parametrize(
    "result",
    ["Error: no such token", {"error": "timeout"}, '{"ok": false}', {"status": 503}, {"returncode": 1}],
)
def test_a_result_that_reports_a_failure_closes_nothing_even_if_undeclared(result):
    run = Guard().run(REVOKE)
    issue(run, "t1")
    revoke(run, "t1", result)
    assert still_open(run) == [("t1", 0)]
    revoke(run, "t1", {"error": None, "status": 200})
    assert still_open(run) == []


def test_a_resource_that_is_opened_again_is_open_again_and_listed_once():
    run = Guard().run(REVOKE)
    for step in (issue, revoke, issue, issue):
        step(run, "t1")
    assert still_open(run) == [("t1", 2)]


def test_a_call_whose_result_was_lost_may_have_opened_a_duty():
    run = Guard().run(REVOKE)
    assert run.check(call("issue"))
    run.record(call("revoke"), "revoked")
    assert still_open(run) == [("", 0)]
    run.cancel(call("issue"))
    assert still_open(run) == []


def test_one_call_may_open_or_close_several_resources():
    run = duties('history, "open", "close", key="ports", all_closed_by="reset"')
    run.record(call("open", ports=[22, 80, 443]))
    run.record(call("close", ports=["22", 443.0]))
    assert still_open(run) == [("80", 0)]
    run.record(call("reset"))
    assert still_open(run) == []


@pytest.mark.parametrize(("between", "expected"), [(0, []), (2, []), (3, [("c1", 0)])])
def test_within_three_steps_means_the_third_and_not_the_fourth(between, expected):
    run = duties('history, "refund", "notify", key="customer", closing_key="to", within_steps=3')
    run.record(call("refund", customer="c1"))
    for _ in range(between):
        run.record(call("look"))
    assert still_open(run) == [("c1", 0)]
    run.record(call("notify", to="c1"))
    assert still_open(run) == expected


def test_a_check_can_keep_the_last_step_for_the_duty():
    code = """
due = [d for d in open_duties(history, "refund", "notify", within_steps=2) if d["steps_left"] == 1]
if due and action.tool != "notify":
    return deny("notify the customer now")
"""
    run, allowed = Guard().run(rule("Notify within two steps of a refund.", code)), []
    for tool in ("refund", "look", "look", "notify", "look"):
        allowed.append(run.check(call(tool)).allowed)
        if allowed[-1]:
            run.record(call(tool))
    assert allowed == [True, True, False, True, True]


def test_guidance_is_bounded_across_resumes_and_then_the_run_has_failed(store):
    guard = Guard(store=store)

    def run():
        return guard.run(REVOKE, id="chat", max_guidance=2)

    issue(run(), "t1")
    issue(run(), "t2")
    for _ in range(2):
        message = run().guidance(run().finish())
        assert "revoke t1" in message and "revoke t2" in message and not run().failed
    assert run().guidance() is None and run().failed
    assert still_open(run()) == [("t1", 0), ("t2", 1)]


def test_an_agent_that_follows_guidance_finishes_and_may_be_guided_again_later():
    run = Guard().run(REVOKE, max_guidance=1)
    for token in ("t1", "t2"):
        issue(run, token)
        assert token in run.guidance()
        revoke(run, token)
        assert run.guidance() is None and not run.failed


def test_guidance_sent_as_a_users_turn_is_not_the_users_word():
    run = Guard().run(REVOKE)
    issue(run, "ACC-666")
    run.message("user", run.guidance())
    assert run.history.messages == []


def test_a_rule_that_crashes_is_not_a_clean_finish():
    run = Guard().run(rule("Do it.", "return [1 / 0]", None))
    assert not run.finish() and run.finish().error
    assert run.guidance() is None and run.failed
    with pytest.raises(CodeguardError, match="unknown"):
        run.obligations()


def test_a_shadow_obligation_is_listed_apart_and_holds_nobody_back():
    run = Guard(shadow=True).run(REVOKE)
    issue(run, "t1")
    report = run.finish()
    assert report and [duty.resource for duty in report.shadowed] == ["t1"]
    assert run.guidance(report) is None and not run.failed


@pytest.mark.parametrize("first", [0, 1])
def test_a_call_that_ran_beside_its_opener_closes_nothing(first):
    run = duties('history, "open", "close", key="port"')
    calls = [call("open", port=80), call("close", port=80)]
    assert all(map(run.check, calls))
    for each in (calls[first], calls[1 - first]):
        run.record(each, "done")
        assert still_open(run) == [("80", 0)]
    assert run.check(calls[1])
    run.record(calls[1], "done")
    assert still_open(run) == []
