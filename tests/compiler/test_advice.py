from pathlib import Path

import pytest
from compiler.helpers import Roles, code, reader, rule_in

from codeguard import Guard

TEXT = """# Notes
Never run `npm publish`. Prefer small functions. Do not write vague comments. Never use sudo.
"""
PUBLISH = code('runs_command(action, context, "npm publish")')
SUDO = code('runs_command(action, context, "sudo")')
POLICY = Path("rules.md")


@pytest.fixture
def compile_with(cli, monkeypatch):
    Path("AGENTS.md").write_text(TEXT)
    POLICY.write_text("---\ntoolboxes: [coding]\ninclude: [{path: AGENTS.md, advice: true}]\n---\n")

    def run(sudo=SUDO, second=SUDO, tools=("all",)):
        scripts = list(sudo) if isinstance(sudo, list) else [sudo]
        roles = Roles(
            outline={
                "rules": [{"sentences": [1], "tools": ["all"]}, {"sentences": [4], "tools": list(tools)}],
                "background": [{"sentences": [2]}],
                "not_enforceable": [{"sentences": [3], "reason": "judgement"}],
            },
            audit={"demands": [{"sentence": 2, "tools": []}]},
            code=lambda prompt: (
                PUBLISH if "npm" in rule_in(prompt) else scripts.pop(0) if scripts[1:] else scripts[0]
            ),
            second=reader(lambda words: PUBLISH if "npm" in words else second),
        )
        monkeypatch.setattr("codeguard._guard.resolve_model", lambda spec: roles)
        result = cli("compile", "rules.md")
        assert result.exit_code == 0, result.output
        return result.stdout, roles

    return run


def allowed(command, tool="Bash"):
    return Guard(frozen=True).check(POLICY, {"tool": tool, "args": {"command": command}}).allowed


def test_each_sentence_is_enforced_or_advice_and_a_prohibition_is_pointed_out(cli, compile_with):
    output, _ = compile_with()
    assert "enforced AGENTS.md:2: Never run `npm publish`." in output
    assert "advice AGENTS.md:2: Prefer small functions." in output
    assert "NOT ENFORCED AGENTS.md:2: Do not write vague comments. (judgement)" in output
    assert "2 enforced, 2 advice" in output
    assert allowed("npm test") and not allowed("cd web && npm publish", "run_shell_command")
    cli("review", "rules.md")
    assert "<b>Advice</b>: judgement" in Path("rules.review.html").read_text()


@pytest.mark.parametrize(
    "sudo",
    [
        "I cannot.",
        code('runs_command(action, context, "ls")[0]'),
        code('action.args["file_path"] == "a"'),
        code("not runs_command(action, context, 'Z')"),
    ],
)
def test_a_rule_that_fails_or_crashes_leaves_the_rest_in_force(compile_with, sudo):
    output, _ = compile_with(sudo)
    assert "NOT ENFORCED AGENTS.md:2: Never use sudo." in output
    assert allowed("git status") and not allowed("npm publish")


def test_what_only_the_second_reading_refuses_needs_a_person(cli, compile_with):
    output, _ = compile_with(second=code('runs_command(action, context, ["sudo", "git"])'))
    assert "enforced as written, but" in output
    for _ in ("as compiled", "as compiled again"):
        checker = Guard(frozen=True).load(POLICY)
        sudo, git = ({"tool": "Bash", "args": {"command": text}} for text in ("sudo ls", "git status"))
        assert allowed("ls") and checker.check(git).approvable and checker.check(git, approved_by=["ann"])
        assert checker.check(sudo, approved_by=["ann"]).decision == "deny"
        POLICY.write_text(f"{POLICY.read_text()}\n# Notes {{title}}\n")
        assert cli("compile", "rules.md").exit_code == 0


def test_a_rule_in_doubt_is_enforced_as_written_and_stops_nothing_else(compile_with):
    output, _ = compile_with(second="pass\n")
    assert "enforced as written, but" in output
    assert allowed("git status") and not allowed("sudo ls")


def test_code_that_splits_a_command_is_sent_back(compile_with):
    _, roles = compile_with([code('"sudo" in action.args["command"].split()'), SUDO])
    assert any("reads a command's text itself" in prompt for prompt in roles.asked["code"])
    assert allowed("echo sudo") and not allowed("sudo ls")


def test_a_rule_for_a_tool_that_the_host_lacks_is_idle(compile_with):
    elevate = code('action.tool == "Elevate"')
    output, _ = compile_with(elevate, elevate, ["Elevate"])
    assert "2 enforced" in output
    assert allowed("ls") and not allowed("ls", "Elevate")
