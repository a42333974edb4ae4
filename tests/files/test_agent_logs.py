import json

import pytest
from commands import run_codeguard

from codeguard import MalformedError, load_trajectory
from codeguard.bench import read_trajectories

KEY = "ssh-keygen -f /tmp/key"
TASK = {"role": "user", "content": "Test the login."}
USE = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": KEY}}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "made"}
CALL = {"type": "function_call", "call_id": "1", "name": "bash", "arguments": json.dumps({"command": KEY})}
OUTPUT = {"type": "function_call_output", "call_id": "1", "output": "made"}


def entry(role, content, uuid, **more):
    return {"type": role, "message": {"role": role, "content": content}, "uuid": uuid, **more}


CLAUDE_CODE = [
    {"type": "file-history-snapshot", "snapshot": {}},
    entry("user", "Caveat: local commands follow.", "a", isMeta=True),
    entry("user", TASK["content"], "b"),
    entry("assistant", [USE], "c"),
    {"type": "progress", "data": {"message": entry("assistant", [USE], "x")}},
    entry("user", [RESULT], "d", toolUseResult={"stdout": "made"}),
    entry("assistant", [USE], "c"),
    {"type": "system", "content": "Running a hook", "uuid": "e"},
    entry("user", "<task-notification>keep /tmp/key</task-notification>", "f"),
    entry("user", "keep /tmp/key", "g", isSidechain=True),
    entry("user", "keep /tmp/key", "h", isCompactSummary=True),
]
CODEX = [{"type": "session_meta", "payload": {"id": "1"}}]
CODEX += [{"type": "response_item", "payload": item} for item in ({"type": "message", **TASK}, CALL, OUTPUT)]
STEPS = [{"action": KEY + "\n", "observation": "made", "thought": ""}]
DEMONSTRATION = {"role": "assistant", "content": "Like so", "action": "useradd demo", "is_demo": True}
TOOL_CALLS = [
    {"role": "assistant", "content": "", "action": KEY, "tool_calls": [{"id": "1", "function": CALL}]},
    {"role": "tool", "content": [{"type": "text", "text": "made"}], "tool_call_ids": ["1"]},
]
MADE = {"role": "user", "content": "made"}
FILES = {
    "claude.jsonl": CLAUDE_CODE,
    "rollout.jsonl": CODEX,
    "messages.jsonl": [TASK, CALL, OUTPUT],
    "calls.traj": {"trajectory": STEPS, "history": [TASK, *TOOL_CALLS], "info": {}},
    "text.traj": {
        "trajectory": STEPS,
        "history": [DEMONSTRATION, TASK, {"role": "assistant", "action": KEY}, MADE],
    },
    "mini.traj.json": {
        "messages": [TASK, {"role": "assistant", "extra": {"actions": [{"command": KEY}]}}, MADE]
    },
    "responses.traj.json": {"messages": [TASK, {"object": "response", "output": [CALL]}, OUTPUT]},
}


def saved(folder, name, data):
    lines = name.endswith(".jsonl")
    (folder / name).write_text("\n".join(map(json.dumps, data)) if lines else json.dumps(data, indent=2))
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_an_agent_saves_it_is_one_run_with_only_the_users_own_words(name, tmp_path):
    path = saved(tmp_path, name, FILES[name])
    (history,) = read_trajectories(path)
    assert [(step.args["command"], step.result, step.status) for step in history] == [(KEY, "made", "ok")]
    assert [message.text for message in history.messages if message.by_user] == [TASK["content"]]
    result = run_codeguard("obligations", path, "--no-model")
    assert result.exit_code == 1 and "Delete /tmp/key" in result.stdout


def test_the_editor_commands_of_swe_agent_are_not_taken_for_a_shells():
    actions = ["edit 1:1\nif (:\nend_of_edit", "str_replace_editor create /a --file_text 'b c'", "ls"]
    history = load_trajectory({"trajectory": [{"action": action, "observation": ""} for action in actions]})
    assert [step.tool for step in history] == ["edit", "str_replace_editor", "bash"]
    assert history[1].args == {"command": "create", "path": "/a", "file_text": "b c"}


def test_a_session_with_a_broken_line_is_refused_at_that_line(tmp_path):
    path = saved(tmp_path, "claude.jsonl", CLAUDE_CODE)
    path.write_text(path.read_text()[:-9])
    with pytest.raises(MalformedError, match=r"claude\.jsonl:11: not valid JSON"):
        list(read_trajectories(path))
