import json
from pathlib import Path
from xml.etree import ElementTree

from cli.samples import refund


def test_test_names_failures_and_errors_and_writes_them_as_junit(cli):
    Path("policy.cases.yaml").write_text(
        f"- {{action: {refund(5)}, expect: deny, why: <small>}}\n"
        f"- {{action: {refund('lots')}, expect: deny}}\n"
    )
    result = cli("test", "policy.md", "--junit", "out/junit.xml")
    assert result.exit_code == 1
    assert "FAIL policy.cases.yaml:1 <small>: expected deny, got allow" in result.stdout
    assert "ERROR policy.cases.yaml:2" in result.stdout
    assert "4 passed, 1 failed, 1 error" in result.stdout
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["6", "1", "1"]
    assert suite.find("testcase[failure]").get("line") == "1"


def test_junit_replaces_an_earlier_report_but_no_policy_or_case_file(cli):
    for name in ("policy.cases.yaml", "other.yaml", "report"):
        Path(name).write_text(f"- {{action: {refund(5)}, expect: allow}}")
    for name, status in (("policy.md", 2), ("policy.cases.yaml", 2), ("other.yaml", 2), ("report", 0)):
        before = Path(name).read_text()
        assert cli("test", "policy.md", "--junit", name).exit_code == status
        assert (Path(name).read_text() == before) == (status == 2)


def test_a_failing_example_is_a_failure_and_broken_code_cannot_run(cli, edit):
    edit("> 500", "> 501")
    result = cli("test", "policy.md")
    assert result.exit_code == 1
    assert "3 passed, 1 failed" in result.stdout
    edit("> 501", "> limit()")
    assert cli("test", "policy.md").exit_code == 2


def test_test_names_rules_that_no_case_exercises(cli, edit):
    edit("tools:\n", "tools:\n  - name: wipe\n")
    rule = "\n{0}. {{#{0}}}\n```python check {1}\ndef check(action, context, history):\n    {2}\n```\n"
    with Path("policy.md").open("a") as file:
        file.write(rule.format("wiping", "wipe", 'return deny("no")'))
        file.write(rule.format("zero", "refund", 'return deny("0") if action.args["amount"] == 0 else None'))
    result = cli("test", "policy.md")
    assert result.exit_code == 0
    assert "Never exercised: wiping (policy.md:" in result.stdout
    assert "Ran, but never objected: zero (policy.md:" in result.stdout
    assert cli("test", "policy.md", "--strict").exit_code == 1


def test_shadow_rules_are_tested_as_if_enforced(cli, edit):
    edit("tools:\n", "shadow: true\ntools:\n")
    assert cli("check", "policy.md", refund(900)).exit_code == 0
    assert json.loads(cli("test", "policy.md", "--json").stdout)["passed"] == 4


def test_a_shadow_rule_that_crashes_does_not_pass_as_a_refusal(cli):
    Path("s.md").write_text(
        "No. {shadow}\n```python check\ndef check(action, context, history):\n"
        '    if 1 / action.args["amount"]:\n        return deny("no")\n```'
    )
    Path("s.cases.jsonl").write_text(
        "".join(f'{{"action": {refund(n)}, "expect": "deny"}}\n' for n in (0, 1))
    )
    assert "1 passed, 0 failed, 1 error" in cli("test", "s.md").stdout


def test_a_policy_without_cases_cannot_pass(cli, script):
    assert cli("test", "cap.md").exit_code == 2
