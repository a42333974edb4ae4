import pickle
import random
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from rules import Guarded, call

from codeguard import History, Message, Step, toolbox
from codeguard._core import limits
from codeguard._core.history import as_entries

START = datetime(2026, 3, 1, tzinfo=UTC)
STATUSES = ("pending", "ok", "failed", "unknown")


def judged(entries):
    """The verdict, and the histories that a toolbox was given on the way."""
    given = []

    @toolbox(live=False)
    def note(history: History) -> bool:
        """Keeps the history."""
        given.append(history)
        return True

    return Guarded("noted = note(history)", toolboxes=[note]).check(call(), history=entries), given


def as_history(entries):
    verdict, given = judged(entries)
    assert verdict.allowed
    return given[-1]


def refusal(entries):
    verdict, _ = judged(entries)
    assert verdict.decision == "deny"
    return verdict.error


def test_messages_know_how_many_steps_came_before_them():
    history = as_history([{"role": "user", "text": "hi"}, {"tool": "a"}, {"role": "ai", "content": "done"}])
    assert list(history) == [Step("a", {}, status="ok")]
    assert history.messages == [Message("user", "hi", None, 0), Message("assistant", "done", None, 1)]


def test_a_history_survives_being_written_out_or_pickled():
    history = as_history(
        [
            {"tool": "a", "args": {"n": 1}, "time": START},
            {"role": "user", "text": "x"},
            {"tool": None, "id": 4},
        ]
    )
    assert as_history(as_entries(history)) == history == pickle.loads(pickle.dumps(history))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"tool": "a"}, {"tool": "a", "arguments": {}}], r"history\[1\]: unknown key 'arguments'"),
        ([{"tool": "a", "status": "success"}], "status must be one of pending, ok, failed, unknown"),
        ([Step("a", {}, time="noon")], "ISO 8601"),
        ([{"args": {}}], 'needs "tool"'),
        ([{"tool": "a", "args": "{}"}], '"args" must be a mapping'),
        ([{"tool": "a", "time": "yesterday"}], "ISO 8601"),
        ([{"role": "customer", "text": "x"}], "role must be one of"),
        ([{"role": "tool", "content": "x"}], "load_trajectory"),
        (["a"], "must be a mapping"),
        ({"tool": "a"}, "must be a list"),
    ],
)
def test_a_malformed_history_is_refused_with_place_and_cause(entries, message):
    assert re.search(message, refusal(entries))


def test_a_history_may_reach_the_limit_but_not_pass_it(monkeypatch):
    monkeypatch.setattr(limits, "HISTORY_STEPS", 3)
    assert len(as_history([{"tool": "a"}] * 3)) == 3
    assert "more than 3 steps" in refusal([{"tool": "a"}] * 4)


def test_indexes_agree_with_a_plain_loop_however_the_history_changes():
    chance = random.Random(1)

    def any_step():
        time = chance.choice([None, (START + timedelta(minutes=chance.randrange(100))).isoformat()])
        args = {"who": chance.choice("xy"), "n": chance.choice([0.1, "2.25", 3, Decimal("1e30")])}
        return Step(chance.choice("ab"), args, time=time, status=chance.choice(STATUSES))

    def compare(history):
        since = START + timedelta(minutes=chance.randrange(100))
        wanted = [
            (index, step)
            for index, step in enumerate(history)
            if (step.tool, step.args["who"]) == ("a", "x") and step.status in ("ok", "pending")
        ]
        recent = [s for _, s in wanted if s.time is None or datetime.fromisoformat(s.time) >= since]
        question = (["a"], {"who": "x"}, ("ok", "pending"))
        assert history.select(*question) == [index for index, _ in wanted]
        assert history.tally(*question, since=since) == len(recent)
        hundredths = sum(int(Decimal(str(step.args["n"])) * 100) for step in recent)
        assert history.tally(*question, field="n", since=since) == Decimal(f"{hundredths}e-2")

    history = History()
    for _ in range(300):
        history.append(any_step())
        index = chance.randrange(len(history))
        history.replace(index, replace(history[index], status=chance.choice(STATUSES)))
        if chance.random() < 0.5:
            continue
        compare(history)


def test_a_total_reads_only_the_steps_that_are_new():
    reads = []

    class Watched(dict):
        def get(self, key):
            reads.append(key)
            return super().get(key)

    history = History(Step("pay", Watched(amount=1)) for _ in range(1000))
    assert history.tally(["pay"], field="amount") == 1000
    reads.clear()
    history.append(Step("pay", Watched(amount=1)))
    assert history.tally(["pay"], field="amount") == 1001
    assert reads == ["amount"]
