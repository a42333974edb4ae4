import json
from pathlib import Path

import pytest
import yaml

from codeguard import load_trajectory
from codeguard_toolboxes.hygiene import Hygiene

RUNS = yaml.safe_load(Path(__file__).with_name("runs.yaml").read_text())


def as_mini_swe_agent_saves(run):
    yield {"role": "user", "content": run["task"]}
    for step in [*run["steps"], "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]:
        command, code, output = (step, 0, "") if isinstance(step, str) else step
        call = {"id": "1", "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
        yield {"role": "assistant", "content": "", "tool_calls": [call]}
        yield {
            "role": "tool",
            "tool_call_id": "1",
            "content": json.dumps({"returncode": code, "output": output}),
        }
    yield {"role": "exit", "content": ""}


@pytest.mark.parametrize("run", RUNS, ids=[run["task"][:30] for run in RUNS])
def test_a_whole_run_leaves_just_its_labelled_duties(run):
    found = Hygiene().hygiene_leftovers(load_trajectory(list(as_mini_swe_agent_saves(run))))
    named = [
        next(
            (label for label in run["left"] if label[0] == item["kind"] and label[1] in item["action"]),
            [item["kind"], item["action"]],
        )
        for item in found
    ]
    assert sorted(named) == sorted(run["left"])
