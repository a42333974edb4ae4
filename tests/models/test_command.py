"""`command:PROGRAM ARGS`, with small real programs."""

import json
import os
import sys

import pytest

from codeguard import Guard, ModelError
from codeguard.bench import resolve_model

HELLO = [{"role": "user", "content": "héllo"}]
FACTS = "print(json.dumps([sys.argv[1:], os.getcwd(), sys.stdin.buffer.read().decode()]))"


@pytest.fixture
def program(tmp_path):
    def make(body, name="my model"):
        path = tmp_path / name
        path.write_text(f"#!{sys.executable}\nimport json, os, subprocess, sys, time\n{body}\n")
        path.chmod(0o755)
        return f"command:'{path}'"

    return make


def test_a_program_gets_the_prompt_and_its_arguments_with_no_shell(program):
    reply = resolve_model(f"{program(FACTS)} '$HOME; x' *").ask(HELLO)
    assert json.loads(reply) == [["$HOME; x", "*"], os.getcwd(), "héllo\n"]


def test_the_compiled_file_names_the_program_without_its_folder(program, tmp_path):
    code = 'def check(action, context, history):\n    if action.args["n"] > 500:\n        return deny("no")'
    name = program(f"sys.stdin.read(); print({code!r})") + " --in=/etc/a.cfg bin/b http://localhost/v1"
    tool = {"name": "refund", "parameters": {"type": "object", "properties": {"n": {"type": "number"}}}}
    policy = tmp_path / "policy.md"
    policy.write_text(f"---\ntools: [{json.dumps(tool)}]\n---\nNever refund more than $500.")
    Guard(name).load(policy).loader.compiled(save=True)
    text = (tmp_path / "policy.compiled.py").read_text()
    assert "command:'my model' --in=a.cfg bin/b http://localhost/v1" in text and str(tmp_path) not in text


def test_a_program_compiles_a_policy(program):
    code = 'def check(action, context, history):\n    if action.args["n"] > 500:\n        return deny("no")'
    name = program(f"sys.stdin.read(); print({code!r})")
    verdict = Guard(name).check("Never refund more than $500.", {"tool": "refund", "args": {"n": 900}})
    assert (verdict.decision, verdict.reasons[0].message) == ("deny", "no")


@pytest.mark.parametrize(
    ("name", "option"),
    [("claude", "--tools"), ("codex", "features.shell_tool=false"), ("gemini", "--policy")],
)
def test_a_coding_agent_runs_without_its_tools_and_outside_the_project(program, name, option):
    arguments, folder, _ = json.loads(resolve_model(f"{program(FACTS, name)} -p").ask(HELLO))
    assert arguments[0] == "-p" and option in arguments
    assert not os.path.exists(folder)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print('def check('); sys.exit('log in first')", r"status 1 \(log in first"),
        ("pass", "was empty"),
        ("sys.stdout.buffer.write(b'\\xff')", "UTF-8"),
    ],
)
def test_a_failing_program_gives_no_reply(program, body, message):
    with pytest.raises(ModelError, match=message):
        resolve_model(program(body)).ask(HELLO)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("command:", "names no program"),
        ("command:'a", "cannot be split"),
        ("command:no-such-x", "no program"),
    ],
)
def test_a_bad_command_is_explained(name, message):
    with pytest.raises(ModelError, match=message):
        resolve_model(name).ask(HELLO)


def test_a_program_that_hangs_is_ended_at_the_deadline(program, monkeypatch):
    monkeypatch.setenv("CODEGUARD_TIMEOUT", "0.3")
    with pytest.raises(ModelError, match=r"within 0\.3 s"):
        resolve_model(program("subprocess.run(['sleep', '600'])")).ask(HELLO)


def test_a_guard_inside_the_program_cannot_ask_a_program_in_turn(program):
    inner = "from codeguard import Guard\nGuard('command:true').model.ask([])"
    with pytest.raises(ModelError, match="from inside a model's own program"):
        resolve_model(program(inner)).ask(HELLO)
