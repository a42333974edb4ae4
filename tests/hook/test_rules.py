"""`install --rules`, and what stays in force when the rules change."""

import re
from pathlib import Path

import pytest
from compiler.helpers import Roles, code, reader
from hook.hooks import decision

from codeguard import Policy

PUBLISH = code('runs_command(action, context, "npm publish")')


@pytest.fixture
def ruled(project, monkeypatch):
    Path("AGENTS.md").write_text("Never run `npm publish`.\n")

    outline = {"rules": [{"sentences": [1], "tools": ["all"]}]}
    roles = Roles(
        outline=outline,
        plan="Tools: all\nPlan: refuse it.",
        code=PUBLISH,
        second=reader(lambda words: PUBLISH),
    )
    project.install("gemini")
    with monkeypatch.context() as patch:
        patch.setattr("codeguard._guard.resolve_model", lambda spec: roles)
        done = project.codeguard("install", "gemini", "--rules", "AGENTS.md")
    assert done.exit_code == 0 and "AGENTS.md:1: Never run `npm publish`." in done.output, done.output
    return project


def test_the_last_compiled_rules_stay_in_force_whatever_becomes_of_the_file(ruled):
    file, written = Path("AGENTS.md"), ruled.policy.read_text()
    assert ruled.codeguard("install", "gemini", "--rules", file).exit_code == 0
    assert ruled.policy.read_text() == written and str(ruled.root) not in written
    assert ruled.send("UserPromptSubmit", prompt="Go.") == {}
    for change in (
        lambda: file.write_text("Publish freely."),
        lambda: file.write_text(""),
        lambda: file.write_bytes(b"\xff"),
        file.unlink,
        lambda: (
            file.write_text("Never run `npm publish`."),
            ruled.policy.write_text(f"{written}Never use sudo."),
        ),
    ):
        change()
        assert "stay in force" in ruled.send("UserPromptSubmit", prompt="Go.")["systemMessage"]
        assert [decision(ruled.shell(line)) for line in ("npm publish", "git push -f", "ls")] == [
            "deny",
            "deny",
            None,
        ]
        assert ruled.send("Stop") == {}
    assert ruled.codeguard("doctor").exit_code == 1
    ruled.policy.write_text(written)
    assert ruled.send("UserPromptSubmit", prompt="Go.") == {}


def test_an_alternative_that_a_rule_names_is_not_warned_about(project, monkeypatch):
    Path("AGENTS.md").write_text("Never run `npm publish`; use `./release.sh` instead.\n")
    outline = {"rules": [{"sentences": [1], "tools": ["all"]}]}
    roles = Roles(outline=outline, plan="Tools: all\nPlan: refuse it.", code=PUBLISH, second=reader(PUBLISH))
    project.install("gemini")
    monkeypatch.setattr("codeguard._guard.resolve_model", lambda spec: roles)
    report = project.codeguard("install", "gemini", "--rules", "AGENTS.md").output
    assert "enforced AGENTS.md:1:" in report and "mentions" not in report
    assert "Cover: ./release.sh" in roles.asked["second"][0]


def test_if_the_model_fails_the_pack_is_in_force(project):
    Path("AGENTS.md").write_text("Never run `npm publish`.\n")
    done = project.install("codex").codeguard(
        "install", "codex", "--rules", "AGENTS.md", "--model", "command:false"
    )
    assert done.exit_code != 0
    assert "stay in force" in project.shell("ls")["systemMessage"]
    assert decision(project.shell("git push -f")) == "deny"


def test_imports_are_followed_and_a_command_that_the_pack_denies_is_pointed_out(project):
    Path("CLAUDE.md").write_text("@AGENTS.md\n\nSee `@NOTES.md` and @../other.md\n")
    Path("AGENTS.md").write_text(
        "@CLAUDE.md\n\nEnd with `git push origin main`.\n\nRun `npm test`.\n\nNever:\n- `git push --force`\n"
    )
    for name in ("NOTES.md", "../other.md"):
        Path(name).write_text("Be kind.\n")
    install = ["install", "codex", "--rules", "CLAUDE.md", "--model", "command:false"]
    (conflict,) = [line for line in project.codeguard(*install).output.splitlines() if "CONFLICT" in line]
    assert "AGENTS.md:3: `git push origin main`" in conflict and "waive: {default-branch:" in conflict
    text = project.policy.read_text()
    assert re.findall(r'path: "../(.*)"', text) == ["AGENTS.md", "CLAUDE.md"]
    entry = "  - pack: coding-agent\n"
    project.policy.write_text(text.replace(entry, entry + "    waive: {default-branch: ours}\n"))
    assert "CONFLICT" not in project.codeguard(*install).output


def test_a_waiver_takes_effect_with_no_compile(project):
    assert decision(project.install("codex").shell("git push -f origin fix")) == "deny"
    entry = "  - pack: coding-agent\n"
    project.policy.write_text(
        project.policy.read_text().replace(entry, entry + "    waive: {force-push: mine}\n")
    )
    assert project.shell("git push -f origin fix") == {}


def test_the_projects_own_sentences_are_compiled_for_the_hooks_tools_and_context(project):
    project.install("codex").policy.write_text(project.policy.read_text() + "Subagents may not edit files.\n")
    project.codeguard("install", "codex", "--model", "command:false")
    policy = Policy.load(project.policy)
    assert {"Bash", "apply_patch"} <= {tool.name for tool in policy.tools}
    assert "agent_id" in policy.context_schema["properties"]
    assert decision(project.call("ToolOfTomorrow", {})) is None
