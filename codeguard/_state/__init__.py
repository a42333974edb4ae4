"""State as rules see it after a run: two snapshots, their difference, and the receipts."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.results import parse_result, read_outcome
from codeguard._core.values import a_type, brief
from codeguard._state.difference import difference
from codeguard._state.snapshots import Snapshot, plain
from codeguard._state.sources import snapshot

STATE_GUIDE = """\
state["before"] and state["after"] follow the state's schema; a table is a list of rows.
state["diff"] lists every difference between them, and is empty if there is none. Each is
{"table": name, "kind": "added" | "removed" | "changed", "key": {column: value}, "before": row or None,
"after": row or None, "fields": [the columns that differ]}. An entry of a mapping appears there as a row
with its name under "key", and anything that is not a mapping as {"value": ...}.
state["receipts"] lists the calls that really ran, in order. Each is
{"tool": name, "args": {...}, "result": ..., "status": "ok" | "failed" | "unknown"}.
Work counts as done only if "ok"; harm counts unless "failed"."""

_STATUSES = {"ok": "ok", "failed": "failed", "unknown": "unknown", "pending": "unknown"}
_ARGUMENTS = ("args", "arguments", "input", "params", "parameters")
_FORM = 'Give {"tool": NAME, "args": {...}, "result": ...}, or the steps of run.history.'
_TAKE_ONE = "Take codeguard.snapshot(source) before the agent acts."


def compare(before: Any, after: Any, receipts: Iterable[Any] = ()) -> dict[str, Any]:
    """The `state` of an `after` rule. `after` may also be a live source, which is read now."""
    # Either mistake would compare the present with itself, and find nothing wrong.
    if not isinstance(before, Mapping):
        raise MalformedError(f"`before` must be a snapshot, not {a_type(before)}. {_TAKE_ONE}")
    if before is after and not isinstance(before, Snapshot):
        raise MalformedError(f"`before` and `after` are one object, so no change can be seen. {_TAKE_ONE}")
    old = snapshot(before)
    new = snapshot(after, tables=None if isinstance(after, Snapshot) else old.only)
    diff = difference(old, new)
    return {"before": dict(old), "after": dict(new), "diff": diff, "receipts": read_receipts(receipts)}


def complete(state: Mapping[str, Any]) -> dict[str, Any]:
    """A case's `state`, with the parts that it leaves out derived from those that it gives."""
    if odd := state.keys() - {"before", "after", "diff", "receipts"}:
        raise MalformedError(f"a case's state has no key {min(odd)!r}; give `before`, `after` and `receipts`")
    before, after = (state.get(name) or {} for name in ("before", "after"))
    if not isinstance(before, Mapping) or not isinstance(after, Mapping):
        raise MalformedError("`before` and `after` must be mappings, such as {orders: [{id: 1}]}")
    derived = compare(snapshot(before), after, state.get("receipts") or ())
    return {**derived, "diff": state["diff"]} if "diff" in state else derived


def read_receipts(receipts: Iterable[Any]) -> list[dict[str, Any]]:
    if isinstance(receipts, str | bytes | Mapping):
        raise MalformedError(f"receipts are a list, not {a_type(receipts)}. {_FORM}")
    return [_receipt(receipt, f"receipts[{index}]") for index, receipt in enumerate(receipts)]


def readings_of(state: Mapping[str, Any], ran: Collection[int] = ()) -> list[Mapping[str, Any]]:
    """An `unknown` call may have had its effect or not, and a rule must hold either way.

    So beside the state, there is one in which each tool's such calls failed, and one in which all did.
    `ran` has the positions of those that are known to have changed something.
    """
    receipts, readings = state.get("receipts", ()), [state]
    doubtful = {n: r["tool"] for n, r in enumerate(receipts) if r["status"] == "unknown" and n not in ran}
    each = frozenset(doubtful.values())
    for tools in dict.fromkeys([*(frozenset([tool]) for tool in sorted(each)), each]) if each else ():
        read = [r | {"status": "failed"} if doubtful.get(n) in tools else r for n, r in enumerate(receipts)]
        readings.append({**state, "receipts": read})
    return readings


def _receipt(given: Any, where: str) -> dict[str, Any]:
    receipt = plain(given, where)
    if not isinstance(receipt, dict) or not isinstance(receipt.get("tool"), str):
        raise MalformedError(f"{where} names no tool. {_FORM}")
    args = parse_result(next((receipt[name] for name in _ARGUMENTS if receipt.get(name)), {}))
    if not isinstance(args, dict):
        raise MalformedError(f"{where}.args must be a mapping. {_FORM}")
    status = receipt.get("status", "ok")
    if status == "ok":
        marked = bool(receipt.get("error")) or False in (receipt.get("ok"), receipt.get("success"))
        call = {"tool": receipt["tool"], "args": args}
        status = read_outcome(receipt.get("result"), error=marked, action=call)
    if not isinstance(status, str) or status not in _STATUSES:
        raise MalformedError(f"{where}.status is ok, failed or unknown, not {brief(status)}")
    return {**receipt, "args": args, "result": receipt.get("result"), "status": _STATUSES[status]}
