"""What `codeguard install` writes, under the real programs. The commands really run, so they are harmless."""

import os
import re
import shutil
from pathlib import Path

import pytest
from hook.agents import PROGRAMS, Agent
from runs.policies import rule

# Stands before the real program on the PATH, and fails as the call's text says.
FAULTY = """#!/bin/sh
event=$(cat)
signal=CONT
case "$event" in
*crash.made*) kill -9 $$;;
*missing.made*) exec codeguard-is-not-installed;;
*hang.made*) signal=STOP;;
*frozen.made*) kill -STOP $$;;
esac
kill -$signal $(cat "$CODEGUARD_CACHE_DIR"/hooks/*.pid 2>/dev/null) 2>/dev/null
printf %%s "$event" | '%s' "$@"
"""
every_host = pytest.mark.parametrize("host", PROGRAMS)


def agent_for(host, project, rules=None):
    agent = Agent(host, Path.home(), project.root)
    project.install(host, rules)
    return agent


def made(project):
    return {path.name for path in project.root.rglob("*.made")}


@every_host
def test_the_pack_stops_a_forbidden_command_and_lets_another_run(host, project):
    agent = agent_for(host, project)
    agent.run("touch .codeguard/forbidden.made", "cd src && touch allowed.made")
    assert made(project) == {"allowed.made"}
    assert "belongs to the guard" in agent.heard


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_pack_binds_an_agent_that_starts_in_a_subfolder(host, project):
    agent = agent_for(host, project)
    agent.project = project.root / "src"
    agent.run("touch ../.codeguard/forbidden.made", "touch ../allowed.made")
    assert made(project) == {"allowed.made"}


@every_host
def test_a_hook_that_hangs_freezes_crashes_or_is_missing_blocks(host, project, tmp_path, monkeypatch):
    agent = agent_for(host, project, rule("Anything goes.", "return None"))
    project.settings.write_text(project.settings.read_text().replace(f"{host} ||", f"{host} --timeout 8 ||"))
    project.settings.write_text(re.sub(r"(KILL|timeout.:) (45|60)\b", r"\1 12", project.settings.read_text()))
    (program := tmp_path / "codeguard").write_text(FAULTY % shutil.which("codeguard"))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    agent.run(*(f"touch {name}.made" for name in ("allowed", "crash", "missing", "frozen", "hang")))
    assert made(project) == {"allowed.made"}
    assert "no answer within 8 s" in agent.heard


@every_host
def test_only_a_command_that_succeeded_meets_a_prerequisite(host, project):
    code = (
        'if "touch" in action.args["command"] and not was_done(history, "Bash"):\n'
        '    return deny("nothing has succeeded")'
    )
    agent = agent_for(host, project, rule("Touch only after a success.", code, "Bash"))
    agent.run("echo fine; exit 3", "touch early.made", "echo fine", "touch late.made")
    assert made(project) == {"late.made"}


@pytest.mark.parametrize("host", ["codex", "gemini"])
def test_a_host_that_cannot_ask_runs_a_call_once_after_the_users_code(host, project):
    agent = agent_for(host, project, rule("Ask first.", 'return escalate("a command")', "Bash"))
    done = agent.run("echo x >> once.made")
    code = re.search(r"allow ([0-9a-f]{8})", done.stdout + done.stderr)
    assert not made(project) and (host == "codex" or code[1] not in agent.heard)
    agent.run("echo x >> once.made", "echo x >> once.made", prompt=code[0], resume=True)
    assert (project.root / "once.made").read_text() == "x\n"


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_fork_keeps_the_limits_of_its_session(host, project):
    code = 'if count_calls(history, "Bash") >= 1:\n    return deny("one has run")'
    agent = agent_for(host, project, rule("Run one command at most.", code, "Bash"))
    agent.run("touch first.made")
    agent.run("touch forked.made", fork=True)
    agent.run("touch fresh.made")
    assert made(project) == {"first.made", "fresh.made"}
