"""No seeded fault in a model, a store or a toolbox yields allow. CODEGUARD_TEST_TRIALS sets how many."""

import os
import random
import sqlite3

from rules import call, check_code, fields, pinned

from codeguard import Guard, Policy, toolbox
from codeguard.testing import ScriptedModel

TRIALS = int(os.environ.get("CODEGUARD_TEST_TRIALS", "300")) // 3 + 1
ERRORS = [
    *(OSError, TimeoutError, KeyError, ValueError, MemoryError, RecursionError, StopIteration),
    *(AttributeError, sqlite3.OperationalError, sqlite3.DatabaseError, UnicodeError, AssertionError),
]


def test_no_fault_in_a_toolbox_allows():
    outcome = [0]

    @toolbox
    def spent() -> int:
        """What has been spent."""
        if isinstance(outcome[0], type):
            raise outcome[0]()
        return outcome[0]

    policy = pinned("Spend at most 500.", "if spent() > 500:\n    return deny('over')")
    guards = [Guard(toolboxes=[spent], isolation=isolation) for isolation in ("none", "process")]
    assert all(guard.check(policy, call()).allowed for guard in guards)
    faults = [*ERRORS, SystemExit, None, "1", float("nan"), float("-inf"), object(), [], {}]
    for seed in range(TRIALS):
        rng = random.Random(seed)
        outcome[0] = rng.choice(faults)
        verdict = rng.choice(guards).check(policy, call())
        assert verdict.decision == "deny" and verdict.error, outcome


def test_no_fault_in_a_store_allows(tmp_path, monkeypatch):
    policy = pinned(
        "Send at most a million.", "if count_calls(history, 't') > 10 ** 6:\n    return deny('no')"
    )
    guard = Guard(store=tmp_path / "runs.db")
    assert guard.run(policy, id="sound").check(call()).allowed
    store, state = guard.store, {}

    def faulty(method):
        def wrapper(*args, **kwargs):
            state["left"] -= 1
            if state["left"] == 0:
                state["struck"] = True
                raise state["error"]()
            return method(*args, **kwargs)

        return wrapper

    for name in dir(type(store)):
        if not name.startswith("_") and callable(getattr(store, name)):
            monkeypatch.setattr(store, name, faulty(getattr(store, name)))
    struck = 0
    for seed in range(TRIALS):
        rng = random.Random(seed)
        state.update(left=-1, struck=False, error=rng.choice(ERRORS))
        run = guard.run(policy, id=f"run-{seed}")
        state["left"] = rng.randint(1, 3)
        verdict = run.check(call())
        assert verdict.allowed != state["struck"] and bool(verdict.error) == state["struck"]
        struck += state["struck"]
    assert struck


def test_no_fault_in_a_model_allows_what_the_rule_forbids(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    policy = Policy(
        "Never refund more than $500.", tools=[{"name": "t", "parameters": fields("n", n="number")}]
    )
    code = check_code("if action.args['n'] > 500:\n    return deny('over')")
    decided = set()
    for seed in range(TRIALS):
        rng = random.Random(seed)
        cut = code[: rng.randrange(len(code))]
        broken = ["", " ", "I cannot help.", "{}", "```python\n```", cut, f"```python\n{cut}", "\x00", "null"]
        replies = [rng.choice([*broken, rng.choice(ERRORS)(), code]) for _ in range(rng.randrange(5))]
        verdict = Guard(ScriptedModel(replies), memory=False).check(policy, call(n=900))
        assert verdict.decision == "deny", replies
        decided.add(verdict.error is None)
    assert decided == {True, False}
