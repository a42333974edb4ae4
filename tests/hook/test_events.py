"""The hook as Claude Code runs it: a new process for each event, with JSON on standard input."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from commands import CODEGUARD
from runs.policies import rule

from codeguard import Policy

POLICY = (
    rule(
        "Never touch the vault.",
        'if "vault" in action.args["command"]:\n    return deny("the vault")',
        "Bash",
    )
    + rule(
        "Deploying needs approval, and is never done on a branch.",
        'if "deploy" in action.args["command"]:\n    return escalate("a deployment")\n'
        'if "branch" in action.args["command"]:\n    return deny("a branch")',
        "Bash",
    )
    + rule(
        "Search twice at most.",
        'if count_calls(history, "WebSearch") >= 2:\n    return deny("two")',
        "WebSearch",
    )
    + rule(
        "Fetch only what the user named.",
        'if action.args["url"] not in last_user_message(history):\n    return deny("not named")',
        "WebFetch",
    )
    + rule(
        "Write only in the project.",
        'if not action.args["file_path"].startswith(context["cwd"]):\n    return deny("outside")',
        "Write",
    )
    + rule(
        "Run the tests after writing.",
        'if was_done(history, "Write") and not was_done(history, "Bash", {"command": "pytest"}):\n'
        '    return [obligation("run pytest")]',
        None,
    )
)
_ids = count()


class Hook:
    def __init__(self, folder):
        self.policy = folder / "my policy.md"
        self.policy.write_text(POLICY)

    def run(self, *options, stdin=""):
        command = [CODEGUARD, "hook", str(self.policy), *map(str, options)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)

    def send(self, name, *options, session="s", **fields):
        done = self.run(*options, stdin=event(name, session_id=session, **fields))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    def decide(self, tool, session="s", **args):
        answer = self.send("PreToolUse", session=session, **use(tool, **args))
        return answer["hookSpecificOutput"]["permissionDecision"] if answer else answer


def event(name, **fields):
    return json.dumps({"hook_event_name": name, "session_id": "s", "cwd": "/project", **fields})


def use(tool, **args):
    return {"tool_name": tool, "tool_input": args, "tool_use_id": f"toolu_{next(_ids)}"}


LS = event("PreToolUse", **use("Bash", command="ls"))


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path)


def test_no_objection_is_an_empty_answer_and_a_refusal_carries_the_feedback(hook):
    assert hook.decide("Bash", command="ls") == {}
    output = hook.send("PreToolUse", **use("Bash", command="cat vault"))["hookSpecificOutput"]
    assert (output["hookEventName"], output["permissionDecision"]) == ("PreToolUse", "deny")
    assert "Never touch the vault." in output["permissionDecisionReason"]
    assert hook.decide("Write", file_path="/project/a", content="") == {}
    assert hook.decide("Write", file_path="/elsewhere/a", content="") == "deny"


def test_the_user_is_asked_only_if_a_yes_would_be_enough(hook):
    assert hook.decide("Bash", command="deploy") == "ask"
    assert hook.decide("Bash", command="deploy") == "ask"
    assert hook.decide("Bash", command="deploy branch") == "deny"


def test_an_argument_that_would_be_coerced_is_refused_since_the_original_would_run(hook):
    assert hook.decide("Bash", command="ls", timeout=5) == {}
    assert hook.decide("Bash", command="ls", timeout="5") == "deny"
    assert hook.decide("Bash", command="deploy", timeout="5") == "deny"


def test_an_unknown_mcp_tool_is_denied_unless_the_policy_opts_out(hook):
    assert hook.decide("mcp__db__drop") == "deny"
    assert hook.decide("StructuredOutput", a=1) == {}
    assert hook.decide("Monitor", command="cat vault") == "deny"
    hook.policy.write_text("---\nother_tools: allow\n---\n" + POLICY)
    assert hook.decide("mcp__db__drop") == {}


def test_concurrent_processes_share_a_sessions_limits_and_sessions_stay_apart(hook):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: hook.decide("WebSearch", query="q"), range(4)))
    assert answers.count({}) == 2
    assert hook.decide("WebSearch", session="other", query="q") == {}


def test_a_call_that_reports_a_failure_still_counts(hook):
    first = use("WebSearch", query="q")
    assert hook.send("PreToolUse", **first) == hook.decide("WebSearch", query="q") == {}
    assert hook.send("PostToolUseFailure", **first, error="offline") == {}
    assert hook.decide("WebSearch", query="q") == "deny"


def test_rules_see_the_users_prompt(hook):
    assert hook.send("UserPromptSubmit", prompt="Read https://example.com/a") == {}
    assert hook.decide("WebFetch", url="https://example.com/a") == {}
    assert hook.decide("WebFetch", url="https://example.com/b") == "deny"


def test_stopping_is_blocked_until_the_duty_is_done(hook):
    assert (
        hook.send("PostToolUse", **use("Write", file_path="/project/a", content=""), tool_response={}) == {}
    )
    assert hook.send("Stop", "--finish", "conversation") == {}
    ended = hook.run(stdin=event("SessionEnd"))
    assert ended.returncode == 2 and "run pytest" in ended.stderr
    answer = hook.send("Stop", last_assistant_message="Done.")
    assert answer["decision"] == "block" and "run pytest" in answer["reason"]
    hook.send("PostToolUse", **use("Bash", command="pytest"), tool_response={"stdout": "ok"})
    assert hook.send("Stop", stop_hook_active=True) == {}


def test_after_three_tries_the_user_is_told_what_is_undone(hook):
    hook.send("PostToolUse", **use("Write", file_path="/project/a", content=""), tool_response={})
    assert [hook.send("Stop")["decision"] for _ in range(3)] == ["block"] * 3
    assert hook.send("Stop") == {"systemMessage": "codeguard: the agent left this undone: run pytest"}


def refused(done, cause):
    return (
        done.returncode == 2 and done.stdout == "" and cause in done.stderr and "Traceback" not in done.stderr
    )


@pytest.mark.parametrize(
    ("stdin", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "hook_event_name"),
        (LS.replace("PreToolUse", "preToolUse"), "does not answer"),
        (LS[:-1] + ', "tool_name": "Read"}', "duplicate"),
        (event("PreToolUse", tool_name="Bash", tool_input="ls"), "tool_input"),
        (event("Stop", session_id=None), "session_id"),
    ],
)
def test_bad_input_is_exit_2(hook, stdin, cause):
    assert refused(hook.run(stdin=stdin), cause)


def test_every_failure_of_the_guard_is_exit_2(hook, tmp_path):
    assert refused(hook.run("--store", tmp_path / "absent" / "runs.db", stdin=LS), "runs.db")
    assert refused(hook.run("--context", tmp_path / "absent.json", stdin=LS), "absent.json")
    hook.policy.write_text(rule("Crash.", "return 1 / 0"))
    assert refused(hook.run(stdin=LS), "could not check")
    hook.policy.write_text("Never delete anything.")
    assert refused(hook.run(stdin=LS), "--compile")
    assert refused(hook.run(stdin=event("Stop")), "--compile")
    hook.policy.unlink()
    assert refused(hook.run(stdin=LS), "my policy.md")


def test_a_hook_that_hangs_refuses_before_claude_code_gives_up(hook):
    command = [CODEGUARD, "hook", str(hook.policy), "--timeout", "0.2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.wait(60) == 2 and "no answer within 0.2 s" in process.stderr.read()


def test_a_compiled_policy_loads_no_heavy_library_and_refuses_once_stale(hook, monkeypatch):
    assert hook.run("--compile").returncode == 0
    monkeypatch.setenv("CODEGUARD_HOOK_IDLE", "0")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = hook.run(stdin=LS)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "{}\n" and "sqlite3" in loaded
    assert not loaded & {"pydantic", "litellm", "jinja2", "asyncio", "rapidfuzz", "codeguard._compiler"}
    monkeypatch.delenv("PYTHONPROFILEIMPORTTIME")
    hook.policy.write_text(POLICY.replace("twice", "thrice"))
    assert refused(hook.run(stdin=LS), "stale")
    assert refused(hook.run(stdin=event("Stop")), "stale")
    assert "stale" in hook.send("Stop", stop_hook_active=True)["systemMessage"]


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_the_printed_settings_work_from_any_folder_and_fail_closed(hook, tmp_path):
    hooks = json.loads(hook.run("--settings", "--log", tmp_path / "log.jsonl").stdout)["hooks"]
    assert {"PreToolUse", "PostToolUse", "Stop"} <= hooks.keys()
    command = hooks["PreToolUse"][0]["hooks"][0]["command"]

    def shell(command):
        return subprocess.run(
            command, shell=True, cwd=tmp_path.parent, input=LS, capture_output=True, text=True
        )

    assert shell(command).stdout == "{}\n" and (tmp_path / "log.jsonl").stat().st_size
    assert shell(command.replace(CODEGUARD, CODEGUARD + "-uninstalled")).returncode == 2


def test_the_saved_tools_can_be_declared(hook, tmp_path):
    assert hook.run("--save-tools", tmp_path / "tools.json").returncode == 0
    hook.policy.write_text("---\ntools: tools.json\n---\n" + POLICY)
    assert {"Bash", "Read", "Write", "Edit"} <= {tool.name for tool in Policy.load(hook.policy).tools}
    assert hook.decide("Bash", command="vault") == "deny"


@pytest.mark.parametrize("paths", ["paths", "{paths: {base: .}}"])
def test_a_relative_path_starts_in_the_agents_folder(hook, tmp_path, paths):
    (vault := tmp_path / "vault").mkdir()
    touches = f'any(path_touches(p, "{vault}") for p in shell_paths(action.args["command"]))'
    text = rule("Never touch the vault.", f'if {touches}:\n    return deny("the vault")', "Bash")
    hook.policy.write_text(f"---\ntoolboxes: [shell, {paths}]\n---\n{text}")
    assert hook.send("PreToolUse", cwd=str(vault), **use("Bash", command="rm key")) != {}
    assert hook.send("PreToolUse", cwd=str(tmp_path), **use("Bash", command="rm key")) == {}


@pytest.mark.parametrize(
    "store", ["postgresql://app:made-up@localhost/r", "postgresql:///r?password=made-up"]
)
def test_the_settings_never_hold_a_password(hook, store):
    done = hook.run("--settings", "--store", store)
    assert refused(done, ".pgpass") and "made-up" not in done.stderr


def test_other_commands_accept_what_the_hook_compiled(hook):
    hook.policy.write_text(POLICY + rule("Never patch.", 'return deny("no")', "apply_patch"))
    assert hook.run("--compile").returncode == 0
    assert subprocess.run([CODEGUARD, "compile", hook.policy, "--check"]).returncode == 0


def test_the_model_is_told_of_the_hooks_context(hook, tmp_path):
    hook.policy.write_text("Run no command in plan mode.")
    hook.run("--compile", "--model", f"command:sh -c 'cat >> {tmp_path}/prompts; exit 1'")
    assert "permission_mode" in (tmp_path / "prompts").read_text()
