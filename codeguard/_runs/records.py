"""Keeps two writes from both passing on one record, which the first is about to change.

An allowed call holds the records that its rules looked up until its result is in. Nothing is locked while
lookups run: a check that finds one of its records touched in the meantime starts again.
"""

import json
import os
import time
from collections.abc import Mapping, Sequence

from codeguard._core.hashing import digest
from codeguard._core.verdict import IN_FLIGHT, Reason, Verdict
from codeguard._policy import Policy
from codeguard._runs.store import Store
from codeguard._runs.stream import Hold
from codeguard._runtime.lookups import as_id, naming, tools_behind

# A call whose result never comes, because its process died, blocks others for this long.
HOLD_SECONDS = 300
_STREAM = "records"
_RULE = "A record must not change between its lookup and the action."


def keys_of(verdict: Verdict, policy: Policy) -> list[str]:
    """Lookups with the same ids are taken for views of one record."""
    tools = tools_behind(policy)
    asked = (
        {
            name: as_id(value)
            for name, value in naming(policy, tools[call["function"]], call["kwargs"]).items()
        }
        or call["function"]
        for call in verdict.calls
        # A rule in shadow mode must stop nothing.
        if call["function"] in tools and verdict.enforces(call["function"])
    )
    return sorted({digest(json.dumps(each, sort_keys=True)) for each in asked})


def holds(store: Store) -> dict[str, Hold]:
    """The last hold on each record. Take this before any lookup."""
    with store.holding(store.stream(_STREAM, rolling=True)) as stream:
        return dict(stream.holds)


def take(store: Store, keys: Sequence[str], before: Mapping[str, Hold]) -> str | bool:
    """A token for `release`. False if another call holds a record, and True if they must be read again."""
    while True:
        with store.holding(store.stream(_STREAM, rolling=True)) as stream:
            known = {key: stream.holds[key] for key in keys if key in stream.holds}
            if any(hold.until > time.time() for hold in known.values()):
                return False
            if any(before.get(key) != hold for key, hold in known.items()):
                return True
            token, until = os.urandom(8).hex(), time.time() + HOLD_SECONDS
            event = {"event": "held", "keys": keys, "token": token, "until": until}
            if store.commit(stream, event, 2 * HOLD_SECONDS, None, True):
                return token


def release(store: Store, token: str) -> None:
    with store.holding(store.stream(_STREAM, rolling=True)) as stream:
        if keys := [key for key, hold in stream.holds.items() if hold.token == token]:
            event = {"event": "held", "keys": keys, "token": token, "until": 0, "ends": True}
            store.commit(stream, event, 2 * HOLD_SECONDS, None, False)


def must_wait(verdict: Verdict) -> Verdict:
    """An `allow`, turned into the refusal of a call whose record another one holds."""
    message = "an earlier call that rests on the same record has not returned yet"
    verdict.decision, verdict.reasons = "verify", (Reason(IN_FLIGHT, _RULE, "verify", message),)
    return verdict
