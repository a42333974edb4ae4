"""The process that keeps the rules loaded."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hook.hooks import decision, residents, sockets
from runs.policies import rule

TWICE = rule("Run two at most.", 'if count_calls(history, "Bash") >= 2:\n    return deny("two")', "Bash")


@pytest.fixture
def project(project):
    return project.install("codex", TWICE)


def test_calls_at_once_start_one_process_that_only_this_user_can_reach(project):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(project.shell, "abcd")).count({}) == 2
    socket = sockets()[0]
    assert len(residents()) == 1 and not (socket.stat().st_mode | socket.parent.stat().st_mode) & 0o077


def test_the_client_loads_nothing_but_itself(project, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    lines = [project.run("Stop").stderr.splitlines() for _ in range(2)][1]
    loaded = {line.split("|")[-1].strip() for line in lines}
    assert {name for name in loaded if name.startswith("codeguard")} == {"codeguard", "codeguard._main"}
    assert not loaded & {"click", "json", "socket"}


def test_a_killed_process_is_replaced_and_the_limits_hold(project):
    assert project.shell("a") == project.shell("b") == {}
    os.kill(first := residents()[0], signal.SIGKILL)
    assert decision(project.shell("c")) == "deny" and residents() != [first]


def test_new_rules_and_new_code_are_noticed(project, tmp_path, monkeypatch):
    (code := tmp_path / "sitecustomize.py").write_text("")
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(tmp_path), *filter(None, [os.getenv("PYTHONPATH")])])
    )
    assert project.shell("a") == {}
    first = residents()
    project.policy.write_text(TWICE.replace(">= 2", ">= 1"))
    assert decision(project.shell("b")) == "deny" and residents() == first
    code.write_text("# A new version.")
    assert decision(project.shell("b")) == "deny" and residents() not in (first, [])


def test_it_leaves_when_idle(project, monkeypatch):
    monkeypatch.setenv("CODEGUARD_HOOK_IDLE", "0.2")
    assert project.shell("a") == {}
    deadline = time.monotonic() + 30
    while sockets():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_hook_decides_by_itself_if_others_could_reach_the_socket(project, private_home):
    (folder := private_home / "cache/hooks").mkdir(parents=True)
    folder.chmod(0o777)
    assert [decision(project.shell(line)) for line in "abc"] == [None, None, "deny"]
    assert not sockets()
