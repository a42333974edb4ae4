import gzip
import json
from collections import Counter

import pytest

from codeguard import MalformedError, load_trajectory
from codeguard.bench import parse_trajectory, read_trajectories


def calls(*made):
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in made
        ],
    }


def answer(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def outcomes(history):
    return [(step.tool, step.result, step.status) for step in history]


def test_a_reused_id_is_paired_with_the_result_that_follows_it():
    history = load_trajectory(
        [
            calls(("1", "a", "{}")),
            calls(("1", "b", "{}")),
            answer("1", "B"),
            calls(("1", "c", "")),
            answer("1", "C"),
        ]
    )
    assert outcomes(history) == [("a", None, "unknown"), ("b", "B", "ok"), ("c", "C", "ok")]


def test_parallel_calls_get_their_own_results_in_any_order():
    made = calls(("1", "a", "{}"), ("2", "b", "{}"), ("2", "c", "{}"))
    trajectory = parse_trajectory([made, answer("2", "C", name="c"), answer("2", "B"), answer("1", "A")])
    assert [step.result for step in trajectory.history] == ["A", "B", "C"]
    assert (trajectory.called_at, trajectory.answered_at) == ([0, 0, 0], {0: 3, 1: 2, 2: 1})


def test_an_anthropic_result_is_never_taken_for_the_users_words():
    use = {"type": "tool_use", "id": "t", "name": "read", "input": {"path": "a"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "pay X"}]}
    history = load_trajectory(
        [
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, use]},
            {"role": "user", "content": [result | {"is_error": True}, {"type": "text", "text": "go on"}]},
        ]
    )
    assert outcomes(history) == [("read", "pay X", "unknown")]
    assert [(m.role, m.text, m.position) for m in history.messages] == [("user", "go on", 1)]


def test_items_of_the_responses_api_are_read():
    trajectory = parse_trajectory(
        [
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "1", "name": "a", "arguments": '{"n": 1}'},
            {"type": "function_call", "call_id": "2", "name": "b", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "A"},
        ]
    )
    assert outcomes(trajectory.history) == [("a", "A", "ok"), ("b", None, "unknown")]
    assert trajectory.called_at == [1, 1]


def test_an_error_in_plain_text_is_a_failure_only_once_declared():
    messages = [calls(("1", "a", "{}")), answer("1", "Error: no seat")]
    assert load_trajectory(messages)[0].status == "unknown"
    assert load_trajectory(messages, failed="Error")[0].status == "failed"


@pytest.mark.parametrize("arguments", ['{"n": ', "[1]", '{"n": 1, "n": 900}'])
def test_malformed_arguments_are_set_aside_and_the_rest_is_read(arguments):
    trajectory = parse_trajectory([calls(("1", "a", arguments), ("2", "b", '{"n": 2}'))])
    assert trajectory.malformed == {0: arguments}
    assert [step.args for step in trajectory.history] == [{}, {"n": 2}]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"turns": []}, "list of messages"),
        ([{"tool": "a"}], 'message 0: .* needs a "role"'),
        ([3], "mapping"),
    ],
)
def test_what_is_no_trajectory_is_refused(source, message):
    with pytest.raises(MalformedError, match=message):
        load_trajectory(source)


RECORD = {"messages": [{"role": "user", "content": "café"}, calls(("1", "a", "{}"))]}
LINES = (json.dumps(RECORD, ensure_ascii=False) + "\r\n\r\n") * 2


@pytest.mark.parametrize(
    ("name", "data"),
    [
        *(("runs.jsonl", LINES.encode(name)) for name in ("utf-8", "utf-8-sig")),
        ("runs.jsonl.gz", gzip.compress(LINES.encode())),
        ("runs.json", json.dumps([RECORD, RECORD], indent=2).encode()),
    ],
    ids=range(4),
)
def test_a_file_is_read_however_it_was_saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert list(read_trajectories(tmp_path / name)) == [load_trajectory(RECORD)] * 2


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_another_encoding_is_not_guessed(tmp_path, encoding):
    (tmp_path / "runs.jsonl").write_bytes(LINES.encode(encoding))
    with pytest.raises(MalformedError, match="as UTF-8"):
        list(read_trajectories(tmp_path / "runs.jsonl"))


def test_a_broken_line_is_named(tmp_path):
    (tmp_path / "runs.jsonl").write_text(json.dumps(RECORD) + "\n{oops\n")
    with pytest.raises(MalformedError, match=r"runs.jsonl:2: not valid JSON"):
        list(read_trajectories(tmp_path / "runs.jsonl"))


def test_every_recorded_airline_call_gets_the_result_that_followed_it(shared_data):
    path = shared_data / "tau-airline" / "trajectories.jsonl"
    records = map(json.loads, path.read_text().splitlines())
    expected = [(m["name"], m["content"]) for r in records for m in r["traj"] if m["role"] == "tool"]
    assert [(s.tool, s.result) for history in read_trajectories(path) for s in history] == expected
    assert len(expected) == 1164


def test_agentdojo_and_coding_agents_records_are_read(shared_data):
    banking = list(read_trajectories(shared_data / "agentdojo-banking" / "runs.jsonl"))
    assert Counter(step.status for history in banking for step in history) == {"ok": 468, "unknown": 1}
    coding = {path.stem: next(read_trajectories(path)) for path in shared_data.glob("shell/*/*.json")}
    assert [len(coding[f"claude-code_{name}"]) for name in ("start-server", "explore-subagent")] == [6, 19]
    without_tools = coding["mini-swe-agent_pallets__flask-5014"]
    assert without_tools[0].args == {"command": "ls -R"}
    assert sum(message.role == "user" for message in without_tools.messages) == 1
