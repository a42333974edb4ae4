from pathlib import Path

import pytest
from commands import run_codeguard


@pytest.mark.parametrize("name", ["shell", "paths", "web"])
def test_the_example_policy_passes_its_cases_and_every_rule_objects_once(name):
    policy = Path(__file__).parents[2] / "examples" / "policies" / name / "policy.md"
    result = run_codeguard("test", policy, "--strict", "--frozen")
    assert result.exit_code == 0, result.output
