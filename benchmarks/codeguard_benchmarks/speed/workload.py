"""The policy and the calls that every engine gets, and how they are timed."""

import timeit
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

POLICY = Path(__file__).with_name("refunds.md")
ARGS: dict[str, Any] = {"order_id": "A-1042", "amount": 120, "currency": "USD", "method": "original"}
CONTEXT: dict[str, Any] = {"days_since_delivery": 12, "fraud_review": False}
REFUSED_ARGS = ARGS | {"amount": 900}

# Arguments, context, and whether they are allowed: both sides of every rule.
CASES: list[tuple[dict[str, Any], dict[str, Any], bool]] = [
    (ARGS, CONTEXT, True),
    (REFUSED_ARGS, CONTEXT, False),
    (ARGS | {"amount": 500}, CONTEXT, True),
    (ARGS | {"amount": 501}, CONTEXT, False),
    (ARGS | {"currency": "EUR"}, CONTEXT, True),
    (ARGS | {"currency": "GBP"}, CONTEXT, False),
    (ARGS | {"method": "store_credit"}, CONTEXT, True),
    (ARGS | {"method": "cash"}, CONTEXT, False),
    (ARGS, CONTEXT | {"days_since_delivery": 30}, True),
    (ARGS, CONTEXT | {"days_since_delivery": 31}, False),
    (ARGS, CONTEXT | {"fraud_review": True}, False),
]


class Check(NamedTuple):
    """The calls that are timed. Each judges the request afresh."""

    allowed: Callable[[], bool]
    # For a request that is refused: the engine's word on why.
    reason: Callable[[], object]


# Builds an engine's own form of a request, from arguments and a context.
Engine = Callable[[dict[str, Any], dict[str, Any]], Check]


def microseconds(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each call's time in its best turn. A round has ten turns of about 1 ms, which a busy machine spares."""
    timers = {name: timeit.Timer(call) for name, call in calls.items()}
    counts = {name: max(1, int(0.001 / (min(timer.repeat(3, 3)) / 3))) for name, timer in timers.items()}
    best = dict.fromkeys(calls, float("inf"))
    for turn in range(10 * rounds):
        # A call that takes longer than a turn is timed once a round.
        for name, timer in timers.items():
            if turn % 10 and counts[name] == 1:
                continue
            best[name] = min(best[name], timer.timeit(counts[name]) / counts[name] * 1e6)
    return best
