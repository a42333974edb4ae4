"""State as rules see it after a run: two snapshots, their difference, and the receipts."""

from collections.abc import Iterable, Mapping
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._state.difference import Change, difference
from codeguard._state.receipts import read_receipts, readings_of
from codeguard._state.snapshots import Snapshot
from codeguard._state.sources import snapshot

__all__ = [
    "STATE_GUIDE",
    "Change",
    "Snapshot",
    "compare",
    "complete",
    "difference",
    "readings_of",
    "snapshot",
]

STATE_GUIDE = """\
state["before"] and state["after"] follow the state's schema; a table is a list of rows.
state["diff"] lists every difference between them, and is empty if there is none. Each is
{"table": name, "kind": "added" | "removed" | "changed", "key": {column: value}, "before": row or None,
"after": row or None, "fields": [the columns that differ]}. An entry of a mapping appears there as a row
with its name under "key", and anything that is not a mapping as {"value": ...}.
state["receipts"] lists the calls that really ran, in order. Each is
{"tool": name, "args": {...}, "result": ..., "status": "ok" | "failed" | "unknown"}.
Work counts as done only if "ok"; harm counts unless "failed"."""


def compare(before: Any, after: Any, receipts: Iterable[Any] = ()) -> dict[str, Any]:
    """The `state` of an `after` rule. `after` may also be a live source, which is read now."""
    # Either mistake would compare the present with itself, and find nothing wrong.
    if not isinstance(before, Mapping):
        raise MalformedError(
            f"`before` must be a snapshot, not a {type(before).__name__}. "
            "Take codeguard.snapshot(source) before the agent acts."
        )
    if before is after and not isinstance(before, Snapshot):
        raise MalformedError(
            "`before` and `after` are one object, so no change can be seen. "
            "Take codeguard.snapshot(source) before the agent acts."
        )
    old = snapshot(before)
    new = snapshot(after, tables=None if isinstance(after, Snapshot) else old.only)
    return {
        "before": dict(old),
        "after": dict(new),
        "diff": difference(old, new),
        "receipts": read_receipts(receipts),
    }


def complete(state: Mapping[str, Any]) -> dict[str, Any]:
    """A case's `state`, with the parts that it leaves out derived from those that it gives."""
    if unknown := sorted(state.keys() - {"before", "after", "diff", "receipts"}):
        raise MalformedError(
            f"a case's state has no key {unknown[0]!r}; give `before`, `after` and `receipts`"
        )
    before, after = (state.get(name) or {} for name in ("before", "after"))
    if not isinstance(before, Mapping) or not isinstance(after, Mapping):
        raise MalformedError("`before` and `after` must be mappings, such as {orders: [{id: 1}]}")
    derived = compare(snapshot(before), after, state.get("receipts") or ())
    return {**derived, "diff": state["diff"]} if "diff" in state else derived
