import pickle
from collections import UserDict

import pytest
from rules import Guarded, call, pinned
from runs.policies import rule

from codeguard import Guard, toolbox

ORDER = ["clarify", "verify", "escalate", "deny"]


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_the_strictest_decision_wins_and_every_objection_is_listed(count):
    verdict = Guarded("pass", *(f"return {name}('why')" for name in reversed(ORDER[:count]))).check(call())
    assert verdict.decision == ORDER[count - 1] and not verdict
    assert len(verdict.reasons) == count and len(verdict.checked) == count + 1


def test_a_crash_denies_and_does_not_hide_other_objections():
    verdict = Guarded("x = 1\ny = x / 0", "return clarify('which?')").check(call())
    assert verdict.decision == "deny" and verdict.error.startswith('rule "r1", line 3: arithmetic')
    assert verdict.reasons[1].message == "which?"


def test_a_rule_runs_only_for_its_tools_and_for_an_action_with_none():
    guard, policy = Guard(), pinned("No refunds.", "return deny('no')", "refund")
    assert guard.check(policy, {"tool": "refund", "args": {}}).decision == "deny"
    assert guard.check(policy, "free text").decision == "deny"
    other = guard.check(policy, {"tool": "lookup", "args": {}})
    assert other.allowed and other.checked == () and "No rule applied" in other.explain()


def test_a_refusal_carries_what_the_rule_read_and_explains_itself():
    body = "if action.args['amount'] > context['user']['cap']:\n    return deny('over', evidence={'by': 0.5})"
    verdict = Guarded(body).check(call(amount=900, note="unread"), {"user": {"cap": 899.5}})
    assert verdict.reasons[0].evidence == {"by": 0.5, "args.amount": 900, "context.user.cap": 899.5}
    assert "Rule 1." in verdict.feedback and "over" in verdict.feedback
    assert "context['user']['cap']" in verdict.explain()


def test_feedback_shows_the_agents_own_values_but_none_from_the_context():
    body = """
    user = context['user']
    left = user['balance'] - 17
    amount = action.args['amount']
    return deny(f"{amount:,.2f} is over 500 for {user['name']} ({user['tags']}), with {left} left")
    """
    verdict = Guarded(body).check(
        call(amount=1900), {"user": {"name": "Ann Lee", "balance": 842, "tags": ["fraud"]}}
    )
    assert "Ann Lee" in verdict.reasons[0].message and "825" in verdict.reasons[0].message
    assert "1,900.00 is over 500" in verdict.feedback
    assert not any(word in verdict.feedback for word in ("Ann", "Lee", "825", "fraud"))


def test_feedback_does_not_repeat_a_crashs_text():
    verdict = Guarded("x = {}[context['secret']]").check(call(), {"secret": "hunter2"})
    assert "hunter2" in verdict.error and "hunter2" not in verdict.feedback


def test_an_approval_cures_an_escalation_but_not_a_hand_over():
    assert Guarded("return escalate('sign-off')").check(call()).approvable
    assert Guarded("return escalate('sign-off')").approved(call(), ["ann"]).allowed
    verdict = Guarded("return escalate('transfer', approvable=False)").approved(call(), ["ann"])
    assert verdict.decision == "escalate" and not verdict.approvable


def test_an_approval_does_not_hide_a_later_denial_in_the_same_rule():
    body = """
    if action.args['amount'] > 200:
        return escalate('sign-off')
    if action.args['amount'] > 2000:
        return deny('never')
    """
    assert Guarded(body).approved(call(amount=300), ["ann"]).allowed
    assert Guarded(body).approved(call(amount=3000), ["ann"]).decision == "deny"


def test_a_closing_denial_is_the_else_of_an_approved_escalation():
    guard = Guarded(
        "if action.args['amount'] <= 2000:\n    return escalate('sign-off')\nreturn deny('never')"
    )
    assert guard.approved(call(amount=300), ["ann"]).allowed
    assert guard.approved(call(amount=3000), ["ann"]).decision == "deny"


BIG, OK = "action.args['amount'] > 200", "context['verified']"


@pytest.mark.parametrize(
    "body",
    [
        f"if {BIG}:\n    return escalate('ask')\nif {OK}:\n    return None\nreturn deny('who?')",
        f"if {BIG}:\n    return escalate('ask')\nelif {OK}:\n    return None\nreturn deny('who?')",
        f"if {BIG}:\n    return escalate('ask')\nelif {OK}:\n    return None\nelse:\n    return deny('who?')",
        f"if {BIG}:\n    return escalate('ask')\nelif not {OK}:\n    return deny('who?')",
        f"if {BIG}:\n    return escalate('ask')\nelif False:\n    return deny('')\nelif not {OK}:\n    return deny('who?')",  # noqa: E501
        f"return escalate('ask') if {BIG} else None if {OK} else deny('who?')",
        f"if {BIG}:\n    return escalate('ask')\nfor ok in [{OK}]:\n    if ok:\n        return\nreturn deny('who?')",  # noqa: E501
        f"if {BIG}:\n    return escalate('ask')\nif False:\n    return escalate('')\nelif False:\n    return deny('')\nelse:\n    x = {OK}\n    if not x:\n        return deny('who?')",  # noqa: E501
    ],
)
def test_an_approval_lifts_no_denial_that_has_grounds_of_its_own(body):
    def decision(amount, verified, *approvers):
        verdict = Guarded(body).approved(call(amount=amount), approvers, {"verified": verified})
        return verdict.error or verdict.decision

    assert [decision(100, True), decision(100, False), decision(300, True)] == ["allow", "deny", "escalate"]
    assert [decision(300, True, "ann"), decision(300, False, "ann")] == ["allow", "deny"]


@pytest.mark.parametrize(
    "body",
    [
        "if X == 'b':\n    return escalate('ask')\nif X == 'a':\n    return None\nreturn deny('no')",
        "if X == 'b':\n    return escalate('ask')\nelif X == 'a':\n    return None\nelse:\n    return deny('no')",  # noqa: E501
        "if X == 'a':\n    return None\nelif X == 'b':\n    return escalate('ask')\nelse:\n    return deny('no')",  # noqa: E501
        "return escalate('ask') if X == 'b' else None if X in ['a'] else deny('no')",
    ],
)
def test_an_approval_lets_one_tier_through_and_no_other(body):
    guard = Guarded(body.replace("X", "action.args['tier']"))
    for approvers, expected in [((), "escalate"), (["ann"], "allow")]:
        verdicts = [guard.approved(call(tier=tier), approvers) for tier in "abc"]
        assert [v.error or v.decision for v in verdicts] == ["allow", expected, "deny"]


def test_a_rule_that_reads_the_approvers_decides_alone():
    guard = Guarded("if not set(action.approved_by) & set(context['dbas']):\n    return escalate('a DBA')")
    assert guard.approved(call(), ["bob"], {"dbas": ["ann"]}).decision == "escalate"
    assert guard.approved(call(), ["bob", "ann"], {"dbas": ["ann"]}).allowed


def test_a_shadow_rule_is_reported_and_does_not_count():
    verdict = Guard().check(pinned("No calls. {shadow}", "return deny('no')"), call())
    assert verdict.allowed and verdict.reasons == () and verdict.shadowed[0].message == "no"


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_finish_lists_duties_and_fails_when_its_rule_cannot_tell(isolation):
    duties = """[obligation(f"close {s.args['door']}", step=s.index) for s in history if s.tool == "open"]"""

    def report(*steps):
        run = Guard(isolation=isolation).run(rule("Close doors.", f"return {duties}", None))
        for step in steps:
            run.record(step, "done")
        return run.finish()

    assert report(call())
    (duty,) = report(call(), {"tool": "open", "args": {"door": "A"}}).obligations
    assert (duty.action, duty.step, duty.rule_text) == ("close A", 1, "Close doors.")
    unknown = report({"tool": "open", "args": {}})
    assert not unknown and "history[0].args.door is unknown" in unknown.error


def test_a_check_inside_a_check_of_the_same_rule_leaves_the_outer_one_its_own_inputs():
    @toolbox
    def pause() -> bool:
        """Run the same rule on other inputs."""
        if not inner:
            inner.append(None)
            inner.append(guard.check(policy, call(n=1), context={"cap": 2}))
        return True

    body = "if pause() and action.args['n'] > context['cap']:\n    return deny('over')"
    guard, policy, inner = Guard(toolboxes=[pause]), pinned("Stay under the cap.", body), []
    verdict = guard.check(policy, call(n=9), context={"cap": 5})
    assert inner[1].allowed and verdict.decision == "deny"
    guard.check(policy, call(n=7), context={"cap": 6})
    assert verdict.reasons[0].evidence == {"pause()": True, "args.n": 9, "context.cap": 5}


def test_a_context_that_runs_an_approved_check_lends_the_outer_call_no_approval():
    class Lazy(UserDict):
        def keys(self):
            assert run.preview(call(), approved_by=["maria"])
            return super().keys()

    body = "if context['user']['new']:\n    return escalate('a new user')"
    guard, policy = Guard(), pinned("New users need approval.", body)
    run = guard.run(policy, context={"user": {"new": True}})
    assert guard.check(policy, call(), context={"user": Lazy(new=True)}).decision == "escalate"


def test_a_refusal_that_is_read_late_or_copied_shows_what_was_judged():
    guard = Guarded("if action.args['n'] > context['cap']:\n    return deny(\"over\")")
    action, context = call(n=9), {"cap": 5}
    late, copied = guard.check(action, context), guard.check(action, context)
    action["args"]["n"] = context["cap"] = 0
    assert pickle.loads(pickle.dumps(copied)) == late
    assert [(r.message, r.evidence) for r in late.reasons] == [("over", {"args.n": 9, "context.cap": 5})]
