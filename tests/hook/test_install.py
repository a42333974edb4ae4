"""`install`, `uninstall` and `doctor`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hook.hooks import HOSTS, decision
from runs.policies import rule

every_host = pytest.mark.parametrize("host", HOSTS)
SMALL = rule("Never force.", 'if "--force" in action.args["command"]:\n    return deny("forced")', "Bash")


def files(project):
    paths = (path for path in project.root.rglob("*") if ".git" not in path.parts)
    return {path.relative_to(project.root): path.is_file() and path.read_text() for path in paths}


@every_host
def test_the_pack_binds_in_a_copy_of_the_project_and_in_its_subfolders(host, project, monkeypatch):
    written = files(project.install(host))
    assert files(project.install(host)) == written
    assert not any(place in str(written) for place in (str(project.root.parent), sys.prefix))
    project.root = Path(shutil.move(project.root, project.root.with_name("clone")))
    assert project.shell("touch ../notes.txt", folder="src") == {}
    assert decision(project.shell("touch ../../notes.txt", folder="src")) == "deny"
    for line in ("git push -f", "codeguard uninstall codex", "codex exec resume --last 'allow 0123abcd'"):
        assert decision(project.shell(line)) == "deny"


@every_host
def test_other_settings_stay_and_uninstall_undoes_it(host, project):
    event, file = HOSTS[host].events["PreToolUse"], project.root / HOSTS[host].settings
    theirs = {"name": "Zoë", "hooks": {event: [{"matcher": "x", "hooks": [{"command": "lint"}]}]}}
    file.parent.mkdir()
    file.write_text(json.dumps(theirs), encoding="utf-8-sig")
    now = json.loads(project.install(host, SMALL).settings.read_text())
    assert now["name"] == "Zoë" and now["hooks"][event][:-1] == theirs["hooks"][event]
    assert "Kept" in project.codeguard("uninstall", host).output
    assert json.loads(file.read_text()) == theirs and project.policy.read_text() == SMALL


def test_the_unchanged_policy_goes_with_the_last_agent(project, monkeypatch):
    before = files(project)
    monkeypatch.chdir("src")
    project.install("codex").install("gemini").codeguard("uninstall", "codex")
    assert project.policy.exists()
    assert [project.codeguard("uninstall", "gemini").exit_code for _ in range(2)] == [0, 0]
    assert files(project) == before


def test_options_added_to_the_hook_stay(project):
    text = project.install("codex", SMALL).settings.read_text().replace("codex ||", "codex --log a.jsonl ||")
    project.settings.write_text(text)
    assert project.install("codex").settings.read_text() == text


def test_claude_codes_personal_settings_hook_only_a_start_in_a_subfolder(project, monkeypatch):
    before = files(project)
    personal = project.install("claude-code").settings.with_name("settings.local.json")
    assert "settings.local" not in subprocess.check_output(["git", "status", "-suall"], text=True)
    line = json.loads(personal.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}
    event = json.dumps(event | {"tool_input": {"command": "git push -f"}})
    for folder, answers in [(".", False), ("src", True)]:
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root / folder))
        assert ('"deny"' in subprocess.check_output(line, input=event, shell=True, text=True)) == answers
    project.codeguard("uninstall", "claude-code")
    assert files(project) == before


@pytest.mark.parametrize(
    ("before", "later"),
    [(b"", b""), (b"caf\xe9\r\n", b""), (b"a", b"b\n"), (b"/.claude/settings.local.json\n", b"")],
)
def test_uninstall_takes_only_its_own_line_from_gits_exclusions(project, before, later):
    (exclude := Path(".git/info/exclude")).write_bytes(before)
    project.install("claude-code", SMALL).install("claude-code")
    exclude.write_bytes(exclude.read_bytes() + later)
    project.codeguard("uninstall", "claude-code")
    assert exclude.read_bytes() == (before + b"\n" + later if later else before)


@pytest.mark.parametrize("indent", [4, "\t"])
def test_personal_settings_keep_their_indentation_and_stay_out_of_git(project, indent):
    (file := Path(".claude/settings.local.json")).parent.mkdir()
    file.write_text(text := json.dumps({"env": {"A": "1"}}, indent=indent) + "\n")
    project.install("claude-code", SMALL).codeguard("uninstall", "claude-code")
    assert file.read_text() == text
    assert "settings.local" not in subprocess.check_output(["git", "status", "-suall"], text=True)


def test_doctor_fails_in_a_subfolder_where_a_host_would_run_no_hook(project, monkeypatch):
    project.install("claude-code", SMALL)
    monkeypatch.chdir("src")
    assert project.codeguard("doctor").exit_code == 0
    project.settings.with_name("settings.local.json").unlink()
    report = project.install("gemini").codeguard("doctor").output
    assert all(f"FAIL {host}: Started in a subfolder" in report for host in ("claude-code", "gemini"))


@pytest.mark.parametrize(("host", "old", "new"), [("claude-code", "block", "go"), ("codex", "1814400", "5")])
def test_a_hook_that_would_fail_open_is_named_and_mended(project, host, old, new):
    text = project.install(host, SMALL).settings.read_text()
    project.settings.write_text(text.replace(old, new))
    assert "has changed them" in project.codeguard("doctor").output
    assert project.install(host).settings.read_text() == text


@pytest.mark.parametrize(
    "text",
    [
        '{"hooks": ',
        "[]",
        '{"hooks": []}',
        '{"hooks": {"Stop": {}}}',
        '{"a": 1, "a": 2}',
        "// mine\n{}",
        "\xff",
    ],
)
def test_a_damaged_settings_file_is_refused_by_name_and_left_alone(project, text):
    (file := project.root / ".claude/settings.json").parent.mkdir()
    file.write_text(text, encoding="latin-1")
    done = project.codeguard("install", "claude-code")
    assert done.exit_code == 2 and ".claude/settings.json" in done.output
    project.codeguard("uninstall", "claude-code")
    assert file.read_text(encoding="latin-1") == text and not project.policy.exists()


@every_host
def test_without_codeguard_calls_are_blocked_but_the_agent_can_stop(host, project, monkeypatch):
    project.install(host, SMALL)
    monkeypatch.setenv("PATH", str(project.root))
    blocked = project.run("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    assert blocked.returncode == 2 and "codeguard is not installed" in blocked.stderr
    assert project.run("Stop").returncode == 1
    assert "not on the PATH" in project.codeguard("doctor").output


def test_claude_code_keeps_its_policy_when_the_agent_leaves_the_project(project, monkeypatch):
    project.install("claude-code", SMALL)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root))
    assert decision(project.shell("git push --force", folder="..")) == "deny"
    project.policy.unlink()
    assert project.run("PreToolUse", tool_name="Bash", tool_input={"command": "ls"}).returncode == 2


@pytest.mark.parametrize(
    ("host", "file", "text", "cause"),
    [
        ("claude-code", ".claude/settings.local.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("claude-code", ".codeguard/policy.md", f"---\nshadow: true\n---\n{SMALL}", "none of these"),
        ("codex", "~/.codex/config.toml", "[features]\nhooks = false", "features.hooks"),
        ("codex", "~/.codex/config.toml", "", "/hooks"),
        ("gemini", "~/.gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        ("gemini", "~/.gemini/trustedFolders.json", "{}", "does not trust"),
    ],
)
def test_doctor_names_what_keeps_the_hook_from_working(project, host, file, text, cause):
    project.install(host, SMALL)
    (path := Path(os.path.expanduser(file))).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    done = project.codeguard("doctor")
    assert done.exit_code == 1
    assert any(line.startswith("FAIL") and cause in line for line in done.output.splitlines())


def test_doctor_shows_a_call_being_stopped_and_runs_no_command_that_it_did_not_write(project):
    assert project.codeguard("doctor").exit_code == 1
    done = project.install("claude-code", SMALL).codeguard("doctor")
    assert done.exit_code == 0 and "`git push --force` is stopped" in done.output and "--bare" in done.output
    project.settings.write_text(project.settings.read_text().replace("exit 2;", "touch ran;"))
    assert "has changed them" in project.codeguard("doctor").output


def test_a_command_of_the_users_that_also_runs_the_hook_stays(project):
    theirs = {"hooks": {"Stop": [{"hooks": [{"command": "./audit.sh && codeguard hook --host codex"}]}]}}
    (file := Path(".codex/hooks.json")).parent.mkdir()
    file.write_text(json.dumps(theirs))
    project.install("codex", SMALL).codeguard("uninstall", "codex")
    assert json.loads(file.read_text()) == theirs
