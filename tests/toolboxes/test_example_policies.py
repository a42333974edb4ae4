from pathlib import Path

import pytest
from click.testing import CliRunner

from codeguard._cli import main


@pytest.mark.parametrize("name", ["shell", "paths", "web"])
def test_the_example_policy_passes_its_cases_and_every_rule_objects_once(name):
    policy = Path(__file__).parents[2] / "examples" / "policies" / name / "policy.md"
    result = CliRunner().invoke(main, ["test", str(policy), "--strict", "--frozen"])
    assert result.exit_code == 0, result.output
