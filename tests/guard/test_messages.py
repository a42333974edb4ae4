"""What a newcomer is told when a check goes wrong."""

import pytest
from rules import call, pinned

from codeguard import Guard, Policy
from codeguard.integrations import Enforcer, Origin, ToolCall
from codeguard.testing import ScriptedModel

CAP = "Never refund more than $500."
WATER = Policy(
    "Anything goes.\n\n```python check\ndef check(action, context, history):\n    return None\n```",
    tools=[{"name": "water"}],
)


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"shadow": True}])
def test_a_policy_that_cannot_be_compiled_is_logged_once(options, caplog):
    guard = Guard(ScriptedModel([]), **options)
    for amount in range(3):
        guard.check(CAP, call(amount=amount))
    [said] = caplog.messages
    assert "no reply left" in said or "frozen" in said


def test_a_host_logs_that_fault_only_in_its_own_words(caplog):
    enforcer = Enforcer(CAP, guard=Guard(ScriptedModel([])))
    enforcer.check(ToolCall("refund", {"amount": 1}), Origin())
    assert len(caplog.messages) == 1


def test_a_refusal_or_a_malformed_call_is_not_logged(caplog):
    guard, policy = Guard(), pinned(CAP, 'return deny("no")')
    assert not any(guard.check(policy, action) for action in (42, call(amount=1)))
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"tool": "Water", "args": {}}, "the policy declares no tool named 'Water'. Did you mean 'water'? C"),
        ({"tool": "spray", "args": {}}, "the policy declares no tool named 'spray'. Correct"),
        ({"name": "water", "arguments": "{"}, "not valid JSON"),
        (42, "an int is not an action"),
        ([], "a list is not an action"),
    ],
)
def test_the_agent_is_told_what_is_wrong_with_its_call(action, cause):
    assert f"so it was not run. Cause: {cause}" in Guard().check(WATER, action).feedback
