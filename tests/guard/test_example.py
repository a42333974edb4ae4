from pathlib import Path

from codeguard import Guard, Policy


def test_the_compiled_example_policy_runs_frozen():
    policy = Policy.load(Path(__file__).parents[2] / "examples" / "policies" / "refunds" / "policy.md")
    guard = Guard(frozen=True)
    verdicts = [guard.check(policy, case.action, context=case.context) for case in policy.examples]
    assert [verdict.error or verdict.decision for verdict in verdicts] == ["allow", "deny", "escalate"]
