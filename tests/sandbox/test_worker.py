import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from rules import Guarded, call

from codeguard import History, Refuse, toolbox
from codeguard._sandbox import pool, wire

CAP = "if action.args['amount'] > context['cap']:\n    return deny('over')"

CONFINED = """
import os, resource, socket, sys
from codeguard._sandbox.confine import confine
confine()
try:
    {attempt}
except (OSError, MemoryError, ValueError):
    print("stopped")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems enforce less")
@pytest.mark.parametrize(
    "attempt",
    ["open(sys.argv[1], 'w')", "open(sys.executable, 'rb')", "socket.socket()", "bytearray(2 << 30)"],
)
def test_a_confined_process_cannot_open_files_or_sockets_or_take_much_memory(attempt, tmp_path):
    command = [sys.executable, "-c", CONFINED.format(attempt=attempt), str(tmp_path / "written")]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "stopped\n"
    assert not (tmp_path / "written").exists()


def test_threads_share_the_workers_and_each_gets_its_own_verdict():
    guard = Guarded(CAP, isolation="process")
    with ThreadPoolExecutor(8) as threads:
        verdicts = list(threads.map(lambda n: guard.check(call(amount=n), {"cap": 19.5}), range(40)))
    assert [v.decision for v in verdicts] == ["allow"] * 20 + ["deny"] * 20
    assert not any(v.error for v in verdicts)


def test_toolboxes_run_in_the_host_with_the_real_history():
    seen = []

    @toolbox
    def steps(history: History, fail: bool) -> int:
        """The number of steps."""
        seen.append(history)
        if fail:
            raise Refuse("unsure", "clarify")
        return len(history)

    body = "n = steps(history, action.args['fail'])\n"
    body += "return deny(f\"{n} {history[0].args['a']} {len(history.messages)}\")"
    guard = Guarded(body, toolboxes=[steps], isolation="process")
    history = [call(a=0.1), {"role": "user", "text": "hi"}]
    assert guard.check(call(fail=False), {}, history).reasons[0].message == "1 0.1 1"
    assert guard.check(call(fail=True), {}, history).decision == "clarify"
    assert [type(history) for history in seen] == [History, History]


def test_a_worker_that_dies_mid_check_denies_and_is_replaced(monkeypatch):
    guard = Guarded(CAP, isolation="process")
    assert guard.check(call(amount=1), {"cap": 5}).allowed
    with monkeypatch.context() as patch:
        patch.setattr(pool._Worker, "send", lambda worker, _: worker.process.kill())
        verdict = guard.check(call(amount=1), {"cap": 5})
    assert verdict.decision == "deny" and "worker process ended" in verdict.error
    assert guard.check(call(amount=1), {"cap": 5}).allowed


def test_a_worker_that_does_not_answer_denies(monkeypatch):
    monkeypatch.setattr(pool, "SECONDS", 0.05)
    monkeypatch.setattr(pool._Worker, "send", lambda *_: None)
    verdict = Guarded(CAP, isolation="process").check(call(amount=1), {"cap": 5})
    assert verdict.decision == "deny" and "longer than" in verdict.error


def test_the_host_accepts_only_plain_data_from_a_worker(tmp_path):
    (tmp_path / "message").write_bytes(wire.encode(print))
    with (tmp_path / "message").open("rb") as file, pytest.raises(Exception, match="not plain data"):
        wire.receive(file.read, trusted=False)


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_an_object_in_the_context_is_an_error_only_if_a_rule_reads_it(isolation):
    guard = Guarded(CAP, isolation=isolation)
    assert guard.check(call(amount=1), {"cap": 5, "connection": object()}).allowed
    assert "not plain data" in guard.check(call(amount=1), {"cap": object()}).error
