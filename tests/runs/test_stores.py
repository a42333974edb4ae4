import multiprocessing
import os
import socket
import sqlite3
import stat
import threading
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from runs.policies import DAILY_TOTAL, NEEDS_APPROVAL, NOON, SIX_EMAILS, call, rule

from codeguard import Guard, StoreError, toolbox

EMAIL = call("send_email", to="a@example.com")
LARGE = call("refund", "1", customer="c1", amount=900)

# Forking is quick, and is also what web servers do to a guard that is already in use.
processes = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def in_processes(count, work):
    barrier, results = processes.Barrier(count), processes.Queue()

    def main(number):
        barrier.wait(60)
        try:
            results.put(work(number))
        except Exception as error:
            results.put(error)

    workers = [processes.Process(target=main, args=(number,)) for number in range(count)]
    for worker in workers:
        worker.start()
    found = [results.get(timeout=120) for _ in workers]
    for worker in workers:
        worker.join()
    return found


def sql(store, statement):
    if store.startswith("postgres"):
        import psycopg

        connection = psycopg.connect(store, autocommit=True)
    else:
        connection = sqlite3.connect(store, isolation_level=None)
    with closing(connection):
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.mark.parametrize("across_runs", [False, True], ids=["one run", "a run each"])
def test_of_fifty_calls_from_eight_processes_exactly_six_pass(shared_store, across_runs):
    policy, action = (
        (DAILY_TOTAL, call("refund", customer="c1", amount=100)) if across_runs else (SIX_EMAILS, EMAIL)
    )
    guard = Guard(store=shared_store)
    guard.compile(policy)

    def work(number):
        run = guard.run(policy, context=NOON, id=f"run-{number}" if across_runs else "run")
        verdicts = [run.check(action | {"id": f"c{n}"}) for n in range(number, 50, 8)]
        return [verdict.error or verdict.decision for verdict in verdicts]

    decisions = [decision for part in in_processes(8, work) for decision in part]
    assert sorted(decisions) == ["allow"] * 6 + ["deny"] * 44


def test_a_run_paused_for_approval_in_one_process_resumes_in_another(shared_store):
    def run():
        return Guard(store=shared_store).run(NEEDS_APPROVAL, id="chat")

    paused = run()
    assert paused.check(LARGE).decision == "escalate"
    assert in_processes(1, lambda _: run().approve(LARGE, by="maria")) == [None]
    assert in_processes(1, lambda _: run().check(LARGE).decision) == ["allow"]
    paused.record(LARGE, "refunded")
    assert [step.status for step in paused.history] == ["ok"]
    assert paused.check(LARGE).decision == "escalate"


def test_a_process_killed_while_writing_loses_nothing_that_was_acknowledged(shared_store):
    def write_forever(acknowledged, first):
        run = Guard(store=shared_store).run(DAILY_TOTAL, context=NOON, id="run")
        for number in range(first, first + 100_000):
            action = call("refund", customer=str(number), amount=600)
            assert run.check(action)
            run.record(action, "x" * 50_000)
            acknowledged.value = number

    for first in (1, 1001, 2001, 3001):
        acknowledged = processes.RawValue("i", 0)
        writer = processes.Process(target=write_forever, args=(acknowledged, first))
        writer.start()
        while acknowledged.value < first + 3 and writer.is_alive():
            time.sleep(0.003)
        writer.kill()
        writer.join()
        guard = Guard(store=shared_store)
        steps = {int(s.args["customer"]): s.status for s in guard.run(DAILY_TOTAL, id="run").history}
        assert acknowledged.value >= first + 3
        assert all(steps[number] == "ok" for number in range(first, acknowledged.value + 1))
        # The run's own record and the one that it shares were written together.
        other = guard.run(DAILY_TOTAL, context=NOON)
        assert not other.check(call("refund", customer=str(max(steps)), amount=1))
        assert other.check(call("refund", customer=str(max(steps) + 2), amount=1))


def test_a_write_that_loses_on_one_stream_writes_to_none(shared_store):
    ours, theirs = Guard(store=shared_store).store, Guard(store=shared_store).store
    note = {"event": "note", "text": "x"}
    with ours.holding(ours.stream("note a")) as stream:
        stream.shared = ours.stream("note b")
        ours.acquire(stream.shared)
        theirs.note("b", "first", 60)
        assert not ours.commit(stream, note, 60, "note b", True)
    assert [ours.notes(name) for name in "ab"] == [set(), {"first"}]


def test_a_limit_does_not_start_afresh_when_its_steps_expire(store, monkeypatch):
    once = rule(
        "One refund ever.", 'if count_across_runs(history, "refund"):\n    return deny("no")', "refund"
    )
    guard, later = Guard(store=store), time.time() + 86400
    first = guard.run(SIX_EMAILS + once, id="chat", retention=60)
    assert first.check(EMAIL) and first.check(LARGE)
    del first
    monkeypatch.setattr(time, "time", lambda: later)
    run, fresh = (guard.run(SIX_EMAILS + once, id=id) for id in ("chat", "new"))
    assert run.check(call("search")) and "past their retention" in run.check(EMAIL).error
    assert fresh.check(EMAIL) and fresh.check(LARGE).decision == "verify"


def test_a_long_id_is_a_run_of_its_own(store):
    guard, long = Guard(store=store), os.urandom(8000).hex()
    assert guard.run(SIX_EMAILS, id=long, key=long).check(EMAIL)
    assert [len(guard.run(SIX_EMAILS, id=id).history) for id in (long, long + "2")] == [1, 0]


@pytest.mark.parametrize("used", [False, True])
def test_a_fork_does_not_multiply_a_limit_kept_in_memory(used):
    guard = Guard()
    runs = [guard.run(SIX_EMAILS)] if used else []

    def work(_):
        errors = [run.check(EMAIL).error for run in (*runs, guard.run(SIX_EMAILS, id="chat"))]
        errors.append(
            guard.run(DAILY_TOTAL, context=NOON).check(call("refund", customer="c", amount=1)).error
        )
        return all("before a fork" in error for error in errors), guard.run(SIX_EMAILS).check(EMAIL).allowed

    assert in_processes(2, work) == [(True, True)] * 2
    assert guard.run(SIX_EMAILS, id="chat").check(EMAIL)


def test_a_child_forked_during_a_check_carries_on_with_the_same_run(shared_store):
    run, stop = Guard(store=shared_store).run(SIX_EMAILS, id="busy"), threading.Event()
    assert run.check(EMAIL)

    def keep_busy():
        while not stop.wait(0.001):
            run.check(call("search"))

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        assert sorted(in_processes(6, lambda _: run.check(EMAIL).decision)) == ["allow"] * 5 + ["deny"]
    finally:
        stop.set()
        thread.join()


def test_a_database_that_stalls_denies_by_its_deadline_and_recovers(postgres_store, monkeypatch):
    import psycopg

    run = Guard(store=postgres_store).run(SIX_EMAILS)
    assert run.check(EMAIL)
    # The open connection keeps the server's own, longer time-out.
    monkeypatch.setattr("codeguard._runs.sql._WAIT_SECONDS", 0.3)
    with psycopg.connect(postgres_store) as other:
        other.execute("LOCK TABLE codeguard_streams")
        assert "deadline of 0.3 seconds" in run.check(EMAIL).error
    monkeypatch.setattr("codeguard._runs.sql._WAIT_SECONDS", 15)
    assert run.check(EMAIL)


def test_what_is_past_its_retention_is_deleted(store, monkeypatch):
    guard, start = Guard(store=store), time.time()

    def refund_on(day, run_id):
        monkeypatch.setattr(time, "time", lambda: start + day * 86400)
        run = guard.run(DAILY_TOTAL, context=NOON, id=run_id, retention=timedelta(days=10))
        assert run.check(call("refund", customer=f"c{day}", amount=1))
        return run

    old, active = refund_on(0, "old"), refund_on(1, "active")
    refund_on(9, "active")
    assert len(old.history) == 1
    refund_on(12, "active")
    assert (len(old.history), len(active.history)) == (0, 3)
    with guard.store.holding(guard.store.stream('shared ""')) as shared:
        assert len(shared.history) == 2
    if store:
        assert sql(store, "SELECT count(*) FROM codeguard_events") == [(5,)]


def test_an_unreachable_store_denies_and_does_not_show_its_password(tmp_path):
    pytest.importorskip("psycopg")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for store in (
            f"postgresql://u:hunter2@{address}/db",
            f"postgres://u:hunter2%@{address}",
            tmp_path / "no" / "db",
        ):
            run = Guard(store=store).run(SIX_EMAILS)
            verdict = run.check(EMAIL)
            assert verdict.decision == "deny" and "store" in verdict.error and "hunter2" not in verdict.error
            assert not run.finish() and run.guidance() is None
            with pytest.raises(StoreError):
                run.record(EMAIL, "sent")


def test_a_run_carries_on_when_its_connection_was_dropped(postgres_store):
    run = Guard(store=postgres_store).run(SIX_EMAILS)
    assert run.check(EMAIL)
    ours = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
    assert sql(postgres_store, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}")
    assert [run.check(EMAIL).allowed for _ in range(6)] == [True] * 5 + [False]


def test_a_slow_check_in_one_run_does_not_hold_up_another(shared_store):
    started, released = threading.Event(), threading.Event()

    @toolbox
    def was_released() -> bool:
        """Wait for the other run."""
        started.set()
        return released.wait(10)

    guard, verdicts = Guard(store=shared_store, toolboxes=[was_released]), []
    slow = guard.run(rule("Wait.", 'if not was_released():\n    return deny("held up")'))
    thread = threading.Thread(target=lambda: verdicts.append(slow.check(EMAIL)))
    thread.start()
    assert started.wait(10) and guard.run(SIX_EMAILS).check(EMAIL)
    released.set()
    thread.join()
    assert verdicts[0].allowed


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE codeguard_format SET version = 3", "is in format 3, and this codeguard reads format 2"),
        ("UPDATE codeguard_events SET body = '{' WHERE number = 1", "is damaged"),
        ("DELETE FROM codeguard_events WHERE number = 1", "events are missing"),
    ],
)
def test_a_newer_or_damaged_store_denies_and_is_left_as_it_is(shared_store, damage, message):
    run = Guard(store=shared_store).run(SIX_EMAILS, id="run")
    assert run.check(EMAIL) and run.check(EMAIL)
    sql(shared_store, damage)
    before = sql(shared_store, "SELECT * FROM codeguard_events")
    assert message in Guard(store=shared_store).run(SIX_EMAILS, id="run").check(EMAIL).error
    assert sql(shared_store, "SELECT * FROM codeguard_events") == before


def test_a_file_that_is_no_database_denies_and_is_left_as_it_is(tmp_path):
    (tmp_path / "notes").write_text("my notes " * 100)
    assert "not a database" in Guard(store=tmp_path / "notes").run(SIX_EMAILS).check(EMAIL).error
    assert (tmp_path / "notes").read_text() == "my notes " * 100


def test_a_new_sqlite_store_is_private(tmp_path):
    assert Guard(store=f"sqlite:///{tmp_path}/runs.db").run(SIX_EMAILS).check(EMAIL)
    assert stat.S_IMODE((tmp_path / "runs.db").stat().st_mode) == 0o600


@pytest.mark.parametrize("spec", ["redis://cache", "", "sqlite://", "host=db dbname=shop"])
def test_a_store_of_an_unknown_kind_is_not_taken_for_a_file_name(spec):
    with pytest.raises(ValueError, match="store must be"):
        Guard(store=spec).run(SIX_EMAILS)


def test_the_first_store_format_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as connection:
        connection.executescript((Path(__file__).parents[1] / "formats" / "store-v1.sql").read_text())
    run = Guard(store=tmp_path / "runs.db").run(NEEDS_APPROVAL, id="chat")
    assert [step.status for step in run.history] == ["ok", "pending"]
    assert run.history.messages[0].text == "Refund me"
    assert [run.check(LARGE).decision, run.check(LARGE | {"id": "2"}).decision] == ["allow", "escalate"]
