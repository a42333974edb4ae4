import os
import subprocess
import sys
from pathlib import Path

import pytest
from hook.hooks import Project, stop_residents


@pytest.fixture(autouse=True)
def resident(private_home, monkeypatch):
    """These tests use the resident process, and end it."""
    monkeypatch.setenv("CODEGUARD_HOOK_IDLE", "60")
    yield
    stop_residents()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty repository, with codeguard on the PATH and a home of its own."""
    root = tmp_path.resolve() / "my project"
    (root / "src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.chdir(root)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_SIMPLE", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return Project(root)
