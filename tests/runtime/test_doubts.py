"""What the guard is unsure of never ends in `allow`."""

from typing import TypedDict

import pytest
from rules import call, cap, fields, pinned

from codeguard import Guard, Policy, Refuse, toolbox
from codeguard.testing import ScriptedModel


def test_code_with_the_wrong_figure_does_not_allow_at_first_use():
    guard = Guard(ScriptedModel(["Deny large refunds.", cap(5000)]), memory=False)
    assert guard.check("Never refund more than $500.", call(amount=900)).decision == "deny"


@pytest.mark.parametrize("called", ["refund_order", "RefundOrder ", "refund-order"])
def test_a_call_that_spells_a_pinned_tool_otherwise_is_refused(called):
    policy = pinned("No refunds.", "if action.args['amount']:\n    return deny('no')", "RefundOrder")
    verdict = Guard().check(policy, {"tool": called, "args": {"amount": 1}})
    assert verdict.decision == "deny" and "policy:1: the policy names the tool 'RefundOrder'" in verdict.error
    assert Guard().check(policy, {"tool": "refund_orders", "args": {"amount": 1}}).allowed


def test_other_tools_lets_through_no_other_spelling_of_a_declared_one():
    text = pinned("No pay.", "if action.args['amount']:\n    return deny('no')", "pay")
    tools = [{"name": name, "parameters": fields("amount", amount="number")} for name in ("pay", "PAY")]
    one, both = (Policy(text, tools=tools[:n], other_tools="allow") for n in (1, 2))
    assert "declare both" in Guard().check(one, {"tool": "PAY", "args": {"amount": 1}}).error
    assert Guard().check(one, {"tool": "greet", "args": {}}).allowed
    assert Guard().check(both, {"tool": "PAY", "args": {"amount": 1}}).allowed


@pytest.mark.parametrize(("more", "approved"), [("", "allow"), (" or not action.approved_by", "escalate")])
def test_a_toolbox_can_ask_for_a_person(more, approved):
    @toolbox
    def is_risky(action: dict) -> bool:
        """Whether a call may do harm."""
        raise Refuse(f"{action['tool']} cannot be analysed: {action['args']['line']}", "escalate")

    policy = pinned("No harm.", f"if is_risky(action){more}:\n    return deny('harm')")
    run = Guard(toolboxes=[is_risky]).run(policy)
    verdict = run.check(call(line="x"))
    assert (verdict.decision, verdict.reasons[0].message) == ("escalate", "t cannot be analysed: x")
    run.approve(call(line="x"), by="ann")
    assert run.check(call(line="x")).decision == approved


BIG = "if action.args['n'] > 500:\n    return deny('big')"


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (bool, f"if ask():\n    return deny('harm')\n{BIG}"),
        (bool, f"if not ask():\n    return deny('harm')\nel{BIG}"),
        (bool, "if ask() or action.args['n'] > 500:\n    return deny('big')"),
        (list[str], f"found = ask()\nif found:\n    return deny(found[0])\n{BIG}"),
        (list[str], f"if 'x' not in ask():\n    return deny('harm')\n{BIG}"),
        (str | None, f"if not ask().startswith('dev/'):\n    return deny('harm')\n{BIG}"),
        (TypedDict("Use", {"reads": list[str]}), f"if ask()['reads']:\n    return deny('harm')\n{BIG}"),
    ],
)
def test_an_approval_of_a_toolboxs_question_hides_no_later_denial(kind, body, isolation):
    @toolbox
    def ask() -> kind:
        """Cannot tell."""
        raise Refuse("cannot tell", "escalate")

    run = Guard(toolboxes=[ask], isolation=isolation).run(pinned("No harm, and nothing big.", body))
    for n, decision in [(500, "allow"), (501, "deny")]:
        assert run.check(call(n=n)).approvable
        run.approve(call(n=n), by="ann")
        verdict = run.check(call(n=n))
        assert (verdict.decision, verdict.error) == (decision, None)


def test_a_question_whose_answer_nothing_can_stand_for_is_a_hand_over():
    @toolbox
    def ask() -> dict:
        """Cannot tell."""
        raise Refuse("cannot tell", "escalate")

    run = Guard(toolboxes=[ask]).run(pinned("No harm.", f"if ask()['bad']:\n    return deny('harm')\n{BIG}"))
    run.approve(call(n=501), by="ann")
    verdict = run.check(call(n=501))
    assert (verdict.decision, verdict.approvable) == ("escalate", False)


def test_a_policy_with_no_rule_about_state_verifies_none():
    run = Guard().run(pinned("No big ones.", "if action.args['n'] > 1:\n    return deny('big')"))
    verdict = run.verify_state({"rows": []}, {"rows": [{"id": 1}]})
    assert verdict.decision == "deny" and "no rule about state" in verdict.error
