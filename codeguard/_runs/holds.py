"""Keeps two writes from both passing on one record, which the first is about to change.

An allowed call holds the records that its rules looked up until its result is in. Nothing is locked while
lookups run: a check that finds one of its records touched in the meantime starts again.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping

from codeguard._core.hashing import digest
from codeguard._core.verdict import IN_FLIGHT, Reason, Verdict
from codeguard._policy import Policy
from codeguard._runs.store import Store
from codeguard._runs.stream import Hold
from codeguard._runtime.lookups import as_id, naming, tools_behind

# A call whose result never comes, because its process died, blocks others for this long.
_SECONDS = 300
_STREAM = "records"
_RULE = "A record must not change between its lookup and the action."
_BUSY = "an earlier call that rests on the same record has not returned yet"


def current(store: Store) -> dict[str, Hold]:
    """The last hold on each record. Take this before any lookup."""
    with store.holding(store.stream(_STREAM, rolling=True)) as stream:
        return dict(stream.holds)


def take(store: Store, verdict: Verdict, policy: Policy, before: Mapping[str, Hold]) -> str | None:
    """A token for `release`, or None if the records must be read again.

    The token is empty if the call rests on no record, or if it must wait: its `allow` is then a `verify`.
    """
    keys = sorted(set(_keys(verdict, policy)))
    while keys:
        with store.holding(store.stream(_STREAM, rolling=True)) as stream:
            known = {key: stream.holds[key] for key in keys if key in stream.holds}
            if any(hold.until > time.time() for hold in known.values()):
                verdict.decision, verdict.reasons = "verify", (Reason(IN_FLIGHT, _RULE, "verify", _BUSY),)
                break
            if any(before.get(key) != hold for key, hold in known.items()):
                return None
            token = os.urandom(8).hex()
            event = {"event": "held", "keys": keys, "token": token, "until": time.time() + _SECONDS}
            if store.commit(stream, event, 2 * _SECONDS, None, True):
                return token
    return ""


def release(store: Store, token: str) -> None:
    with store.holding(store.stream(_STREAM, rolling=True)) as stream:
        if keys := [key for key, hold in stream.holds.items() if hold.token == token]:
            event = {"event": "held", "keys": keys, "token": token, "until": 0, "ends": True}
            store.commit(stream, event, 2 * _SECONDS, None, False)


def _keys(verdict: Verdict, policy: Policy) -> Iterator[str]:
    """Lookups with the same ids are taken for views of one record."""
    tools = tools_behind(policy)
    for call in verdict.calls:
        # A rule in shadow mode must stop nothing.
        if (name := call["function"]) in tools and verdict.enforces(name):
            ids = {key: as_id(value) for key, value in naming(policy, tools[name], call["kwargs"]).items()}
            yield digest(json.dumps(ids or name, sort_keys=True))
