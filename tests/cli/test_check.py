import json
from pathlib import Path

import pytest
from cli.samples import CODE, PLAN, refund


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
