import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

PLAN = "Deny a refund above 500."
CODE = 'def check(action, context, history):\n    if action.args["amount"] > 500:\n'
CODE += '        return deny("too much")'
COMPILED = Path("policy.compiled.py")


def refund(amount):
    return json.dumps({"tool": "refund", "args": {"order_id": "A-1", "amount": amount}})


EXAMPLES = f"examples: [{{action: {refund(500)}, expect: allow}}, {{action: {refund(501)}, expect: deny}}]\n"


def test_init_never_replaces_a_file(cli):
    Path("policy.md").write_text("Mine.")
    result = cli("init")
    assert (result.exit_code, Path("policy.md").read_text()) == (2, "Mine.")
    assert cli("init", "rules").exit_code == 0
    assert cli("test", "rules/policy.md", "--strict").stdout == "4 passed, 0 failed, 0 errors\n"


def test_check_exits_0_when_allowed_and_1_when_not(cli):
    allowed, denied = cli("check", "policy.md", refund(200)), cli("check", "policy.md", refund(900))
    assert (allowed.exit_code, allowed.stdout) == (0, "allow\n")
    assert denied.exit_code == 1
    assert "Never refund more than $500." in denied.stdout


def test_check_reads_the_action_from_a_file_or_standard_input(cli):
    Path("action.json").write_text(refund(300), "utf-8-sig")
    for result in (
        cli("check", "policy.md", "action.json", "--json"),
        cli("check", "policy.md", "-", "--json", input=refund(300)),
        cli("check", "policy.md", "--json", input=refund(300)),
    ):
        assert (result.exit_code, json.loads(result.stdout)["decision"]) == (1, "escalate")


def test_check_passes_on_context_and_history(cli):
    Path("once.md").write_text(
        "Guests act once.\n```python check\ndef check(action, context, history):\n"
        '    if context["guest"] and len(history):\n        return deny("again")\n```'
    )
    guest = ("check", "once.md", refund(1), "--context", '{"guest": true}')
    assert cli(*guest, "--history", "[]").exit_code == 0
    assert cli(*guest, "--history", f"[{refund(1)}]").exit_code == 1


def test_check_takes_a_sentence_in_place_of_a_file(cli, script):
    script(PLAN, CODE)
    result = cli("check", "Never refund more than $500.", refund(900), "--explain")
    assert result.exit_code == 1
    assert PLAN in result.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("gone.md", refund(1)), "gone.md: No such file"),
        (("my rules.md", refund(1)), "No such file"),
        (("policy.md", "{tool: refund}"), "not valid JSON"),
        (("policy.md", '{"tool": "refund", "args": {"amount": 900, "amount": 1}}'), "duplicate JSON key"),
        (("policy.md", "gone.json"), "neither JSON nor a file"),
        (("policy.md", "-", "--context", "-"), "Only one"),
        (("cap.md", refund(1), "--frozen"), "codeguard compile cap.md"),
    ],
)
def test_check_exits_2_when_it_cannot_run(cli, script, args, message):
    result = cli("check", *args)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_malformed_call_is_a_refusal(cli):
    result = cli("check", "policy.md", refund("lots"))
    assert (result.exit_code, result.stdout) == (1, "deny\n")


def test_compile_writes_a_file_that_a_frozen_guard_runs(cli, script):
    script(PLAN, CODE)
    Path("cap.md").write_text(Path("cap.md").read_text().replace("\n---\n", f"\n{EXAMPLES}---\n"))
    result = cli("compile", "cap.md")
    assert result.exit_code == 0, result.output
    assert "Wrote cap.compiled.py: 1 rule" in result.stdout
    assert "model calls" in result.stdout
    assert result.stderr
    model = script()
    assert cli("check", "cap.md", refund(501), "--frozen").exit_code == 1
    assert cli("check", "cap.md", refund(500), "--frozen").exit_code == 0
    assert json.loads(cli("compile", "cap.md", "--json").stdout)["written"] is False
    assert model.prompts == []


def test_a_flagged_rule_fails_the_compile_until_the_owner_confirms_its_cases(cli, script):
    script(PLAN, CODE)
    flagged = cli("compile", "cap.md")
    assert flagged.exit_code == 1
    assert "FLAGGED cap.md:4 cap:" in flagged.stdout
    assert not Path("cap.compiled.py").exists()
    assert "to memory" in cli("review", "cap.md", "--confirm", input="y\n" * 30).stdout
    assert cli("compile", "cap.md").exit_code == 0


def test_compile_exits_2_when_the_model_is_unreachable(cli, script):
    script()
    assert cli("compile", "cap.md").exit_code == 2


def test_compile_check_fails_on_a_missing_or_stale_file_and_writes_nothing(cli, edit):
    assert cli("compile", "policy.md", "--check").exit_code == 1
    assert not COMPILED.exists()
    assert cli("compile", "policy.md").exit_code == cli("compile", "policy.md", "--check").exit_code == 0
    before = COMPILED.read_bytes()
    edit("Never refund", "Do not refund")
    stale = cli("compile", "policy.md", "--check")
    assert (stale.exit_code, COMPILED.read_bytes()) == (1, before)
    assert "stale" in stale.stdout


def test_a_change_of_line_ends_recompiles_nothing(cli):
    cli("compile", "policy.md")
    for path in (Path("policy.md"), COMPILED):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("compile", "policy.md", "--check").exit_code == 0
    assert "up to date" in cli("compile", "policy.md").stdout


def test_an_edited_compiled_file_is_replaced_only_by_force_and_is_kept(cli, edit):
    cli("compile", "policy.md")
    good = COMPILED.read_text()
    for backup in ("policy.compiled.py.bak", "policy.compiled.py.bak1"):
        edit("> 500", "> 5000", COMPILED)
        edited = COMPILED.read_text()
        assert cli("compile", "policy.md", "--check").exit_code == 1
        assert (cli("compile", "policy.md").exit_code, COMPILED.read_text()) == (2, edited)
        assert cli("compile", "policy.md", "--force").exit_code == 0
        assert (COMPILED.read_text(), Path(backup).read_text()) == (good, edited)


def test_a_forced_compile_that_fails_puts_the_old_file_back(cli, edit):
    COMPILED.write_bytes(b"\0\xff")
    edit("> 500", "> 5000")
    assert cli("compile", "policy.md", "--force").exit_code == 1
    assert COMPILED.read_bytes() == b"\0\xff"


def test_explain_shows_sentence_plan_and_code_and_what_is_waived(cli, script, edit):
    script(PLAN, CODE)
    edit("{#cap}", "{#cap}\n\nBe kind. {waive: tone}", "cap.md")
    shown = cli("explain", "cap.md").stdout
    for part in (
        "Never refund more than $500.",
        PLAN,
        'deny("too much")',
        "waived cap.md:6: Be kind. (tone)",
    ):
        assert part in shown
    assert json.loads(cli("explain", "cap.md", "--json").stdout)["rules"][0]["plan"] == PLAN
    assert "Did you mean 'cap'" in cli("explain", "cap.md", "--rule", "caps").stderr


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


def changes(cli, old="policy.md", new="new.md"):
    result = cli("diff", old, new, "--json")
    found = json.loads(result.stdout)["changes"]
    assert result.exit_code == bool(found)
    return [(c["action"], c["old"]["decision"], c["new"]["decision"]) for c in found]


def test_diff_shows_both_ends_of_a_moved_limit_and_nothing_else(cli, edit):
    edit("> 500:", ">= 450:", target="new.md")
    edit("amount: 500}", "amount: 449}", "new.md")
    found = changes(cli)
    assert {450, 500} <= {action["args"]["amount"] for action, _, _ in found}
    assert all(450 <= action["args"]["amount"] <= 500 and new == "deny" for action, _, new in found)
    assert 'escalate -> deny: refund(order_id="a1", amount=450)' in cli("diff", "policy.md", "new.md").stdout


def test_diff_finds_nothing_in_a_rewording(cli, edit):
    edit("> 500:", "- 500 > 0:", target="new.md")
    assert changes(cli) == []
    assert "Proved: the new policy decides as the old one did" in cli("diff", "policy.md", "new.md").stdout


def test_diff_sees_new_tools_and_the_opening_of_others(cli, edit):
    edit("tools:\n", "tools:\n  - name: wipe\n", target="new.md")
    assert changes(cli) == [({"tool": "wipe", "args": {}}, "deny", "allow")]
    edit("tools:\n", "other_tools: allow\ntools:\n", target="new.md")
    assert [change[1:] for change in changes(cli)] == [("deny", "allow")]


def test_diff_finds_a_change_that_another_rule_hides_on_ordinary_values(cli):
    rule = "{0}.\n```python check\ndef check(action, context, history):\n"
    rule += "    if {1}:\n        return deny('no')\n```\n"
    fields = "{code: {type: string}, kg: {type: number}}, required: [code, kg]"
    for name, limit in (("a.md", 30), ("b.md", 40)):
        Path(name).write_text(
            f"---\ntools: [{{name: ship, properties: {fields}}}]\n---\n"
            + rule.format("Only X9", "action.args['code'] != 'X9'")
            + rule.format("Light", f"action.args['kg'] > {limit}")
        )
    assert ({"tool": "ship", "args": {"code": "X9", "kg": 40}}, "deny", "allow") in changes(
        cli, "a.md", "b.md"
    )
