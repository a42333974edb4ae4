"""Runs the `codeguard` command through the entry point that the package installs."""

import json
import sys
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from codeguard.testing import ScriptedModel

(ENTRY_POINT,) = distribution("codeguard-policy").entry_points.select(group="console_scripts")
# For a test that needs a process of its own.
CODEGUARD = str(Path(sys.executable).with_name(ENTRY_POINT.name))


def run_codeguard(*words, input=None):
    """Click's result for these words. The command runs in this process, and a crash in it is raised."""

    def main(args, prog_name):
        with patch.object(sys, "argv", [prog_name, *args]):
            ENTRY_POINT.load()()

    program = SimpleNamespace(name=ENTRY_POINT.name, main=main)
    return CliRunner().invoke(program, list(map(str, words)), input=input, catch_exceptions=False)


@pytest.fixture
def cli(in_tmp_path):
    """Runs `codeguard` in a folder that holds the starter policy."""
    assert run_codeguard("init").exit_code == 0
    return run_codeguard


@pytest.fixture
def edit(cli):
    def replace(old, new, source="policy.md", target=None):
        text = Path(source).read_text("utf-8")
        assert old in text
        Path(target or source).write_text(text.replace(old, new), "utf-8")

    return replace


@pytest.fixture
def script(cli, monkeypatch):
    """Writes cap.md, a rule with no code, and makes the commands use a model that gives these replies."""
    schema = {"properties": {"amount": {"type": "number"}}, "required": ["amount"]}
    tools = json.dumps([{"name": "refund", "parameters": schema}])
    Path("cap.md").write_text(f"---\ntools: {tools}\n---\nNever refund more than $500. {{#cap}}\n")

    def use(*replies):
        model = ScriptedModel(replies)
        monkeypatch.setattr("codeguard._guard.resolve_model", lambda spec: model)
        return model

    return use
