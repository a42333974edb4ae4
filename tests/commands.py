"""Fixtures that run the `codeguard` command."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from codeguard._cli import main
from codeguard._models import resolve_model


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `codeguard` in a folder that holds the starter policy."""
    monkeypatch.chdir(tmp_path)

    def run(*args, input=None):
        return CliRunner().invoke(main, args, input=input, catch_exceptions=False)

    assert run("init").exit_code == 0
    return run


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
    from codeguard.testing import ScriptedModel

    schema = {"properties": {"amount": {"type": "number"}}, "required": ["amount"]}
    tools = json.dumps([{"name": "refund", "parameters": schema}])
    Path("cap.md").write_text(f"---\ntools: {tools}\n---\nNever refund more than $500. {{#cap}}\n")

    def use(*replies):
        model = ScriptedModel(replies)
        monkeypatch.setattr("codeguard._guard.resolve_model", lambda spec: resolve_model(model))
        return model

    return use
