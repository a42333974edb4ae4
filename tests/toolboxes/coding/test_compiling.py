import pytest

from codeguard import Guard, Policy
from codeguard.testing import ScriptedModel

TOOLS = {
    name: {"type": "object", "properties": {"command": {"type": "string"}}} for name in ("Bash", "Monitor")
}
REPLY = """Tools: Bash
```python
def check(action, context, history):
    if runs_command(action, context, "npm run dev|build"):
        return deny("this command is not for agents")
```"""


@pytest.fixture
def loaded():
    policy = Policy("Never run npm run dev or npm run build.", tools=TOOLS, toolboxes=["coding"])
    return Guard(model=ScriptedModel(["Deny these commands.", REPLY]), memory=False).load(policy)


def test_a_rule_in_the_vocabulary_runs_for_every_tool_even_if_the_model_names_one(loaded):
    for command, decision in [("npm run dev", "deny"), ("npm run lint", "allow")]:
        verdict = loaded.check({"tool": "Monitor", "args": {"command": command}})
        assert (verdict.decision, verdict.error) == (decision, None)


def test_its_boundary_cases_are_commands_that_a_person_would_recognise(loaded):
    (rule,) = loaded.loader.compiled().rules
    cases = {case["summary"]: case["decision"] for case in rule.checks["cases"]}
    assert cases['Bash "npm run dev"'] == cases['Bash "npm run build"'] == "deny"
    assert cases['Bash "npm test"'] == "allow"
