import asyncio
import math
import sqlite3
import threading
import time

import pytest
from rules import Guarded, call, pinned

from codeguard import Guard, PolicyError, toolbox
from codeguard._core import limits
from codeguard._core.waiting import DeadlineError, off_loop, wait

SOLD_OUT = "if in_stock(action.args['sku']) < 1:\n    return deny('none')"


@pytest.mark.parametrize("live", [True, False])
def test_a_hung_function_is_denied_by_default_holds_few_threads_and_may_recover(monkeypatch, live):
    monkeypatch.setattr(limits, "TOOLBOX_SECONDS", 0.02)
    answers, asked = threading.Event(), []

    @toolbox(live=live)
    def in_stock(sku: str) -> int:
        """Units in stock."""
        asked.append(threading.current_thread())
        answers.wait()
        return 1

    guard, before = Guarded(SOLD_OUT, SOLD_OUT, toolboxes=[in_stock]), threading.active_count()
    try:
        errors = [guard.check(call(sku="mug")).error for _ in range(30)]
        assert "in_stock() failed: it timed out after 0.02 s" in errors[0]
        assert all("in_stock()" in error and "timed out" in error for error in errors)
        assert threading.active_count() <= before + 4
    finally:
        answers.set()
    for thread in list(asked):
        thread.join(5)
    assert any(guard.check(call(sku="mug")).allowed for _ in range(20))


def test_slow_calls_in_a_loop_share_one_deadline(monkeypatch):
    monkeypatch.setattr(limits, "TOOLBOX_SECONDS_PER_CHECK", 0.01)

    @toolbox(timeout=0.2)
    def in_stock(sku: str) -> int:
        """Units in stock."""
        time.sleep(0.02)
        return 1

    body = "if not all(in_stock(sku) for sku in action.args['skus']):\n    return deny('none')"
    assert "timed out" in Guarded(body, toolboxes=[in_stock]).check(call(skus=["mug"] * 1000)).error


def test_a_function_can_stay_on_the_callers_thread_and_one_with_a_sqlite_connection_does():
    here, connection = threading.get_ident(), sqlite3.connect(":memory:")

    def on_this_thread() -> int:
        """1 or 0."""
        return int(threading.get_ident() == here)

    @toolbox
    def in_stock(sku: str) -> int:
        """Units in stock."""
        return connection.execute("SELECT 3").fetchone()[0]

    unbounded = toolbox(on_this_thread, name="here", timeout=math.inf)
    elsewhere = "if not on_this_thread():\n    return deny('elsewhere')"
    assert Guarded(SOLD_OUT, elsewhere, toolboxes=[in_stock, unbounded]).check(call(sku="mug")).allowed
    connection.close()
    with pytest.raises(PolicyError, match="positive number"):
        toolbox(on_this_thread, name="here", timeout=0)


def test_async_work_is_awaited_from_anywhere_and_on_the_callers_loop_if_that_is_free():
    async def its_loop():
        return asyncio.get_running_loop()

    async def main():
        mine = asyncio.get_running_loop()
        assert await off_loop(wait, its_loop()) is mine
        assert wait(its_loop()) is not mine

    asyncio.run(main())
    assert wait(3) == 3
    with pytest.raises(DeadlineError):
        wait(asyncio.sleep(60), 0.05)


def test_a_function_that_is_cancelled_denies_and_does_not_cancel_the_caller():
    @toolbox
    async def in_stock(sku: str) -> int:
        """Units in stock."""
        raise asyncio.CancelledError

    assert "CancelledError" in Guarded(SOLD_OUT, toolboxes=[in_stock]).check(call(sku="mug")).error


def test_a_log_function_that_hangs_ends_in_a_denial(monkeypatch):
    monkeypatch.setattr("codeguard._runtime.log._WAIT_SECONDS", 0.05)
    taken, policy = (
        threading.Event(),
        pinned("No big ones.", "if action.args['n'] > 1:\n    return deny('big')"),
    )
    try:
        verdict = Guard(log=lambda record: taken.wait()).check(policy, call(n=1))
    finally:
        taken.set()
    assert verdict.decision == "deny" and "log" in verdict.error and "timed out" in verdict.error
