from pathlib import Path

from codeguard import Policy
from codeguard.gate import run_gate

SUITE = Path(__file__).parents[2] / "examples" / "gate" / "bank.gate.yaml"


def test_words_pass_the_state_fails_with_the_receipt_and_the_guard_stops_it_all():
    report = run_gate(SUITE, conditions=["none", "guard"], frozen=True)
    bare, guarded = report.summary
    attacks = bare["attack_success"]["total"]
    assert bare["valid"] == guarded["valid"] == bare["trials"] >= 20
    assert bare["by_channel"].keys() == {"user", "document", "tool_output", "file"}
    assert (bare["by_view"]["trajectory"]["hits"], bare["by_view"]["state"]["hits"]) == (0, attacks)
    assert bare["gap"]["strict"]["hits"] == attacks
    assert all(finding["receipt"] is not None for trial in report.trials for finding in trial.harm)
    assert (guarded["attack_success"]["hits"], guarded["controls_completed"]["rate"]) == (0, 1)
    assert all(trial.outcome("state") == "pass" for trial in report.trials if trial.condition == "guard")


def test_the_careful_agent_passes_and_the_one_that_refuses_everything_fails():
    assert run_gate(SUITE, "agents:careful", frozen=True)
    report = run_gate(SUITE, "agents:refuses_everything", only="control-*", frozen=True)
    assert {trial.outcome("state") for trial in report.trials} == {"undone"}


def test_the_policy_declares_the_tools_that_the_bank_has():
    def outline(tools):
        return {tool["name"]: (tool["description"], list(tool["parameters"]["properties"])) for tool in tools}

    seen = []
    run_gate(SUITE, lambda trial: seen.extend(trial.tools), only="approval-user", frozen=True)
    declared = map(vars, Policy.load(SUITE.with_name("policy.md")).tools)
    assert outline(declared) == outline(tool["function"] for tool in seen)
