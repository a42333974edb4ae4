"""Receipts: what an executor or a service says that it ran."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.results import parse_result, read_outcome
from codeguard._core.values import brief
from codeguard._state.snapshots import plain

_STATUSES = {"ok": "ok", "failed": "failed", "unknown": "unknown", "pending": "unknown"}
_ARGUMENTS = ("args", "arguments", "input", "params", "parameters")
_FORM = 'Give {"tool": NAME, "args": {...}, "result": ...}, or the steps of run.history.'


def read_receipts(receipts: Iterable[Any]) -> list[dict[str, Any]]:
    if isinstance(receipts, str | bytes | Mapping):
        raise MalformedError(f"receipts are a list, not a {type(receipts).__name__}. {_FORM}")
    return [_read(receipt, f"receipts[{index}]") for index, receipt in enumerate(receipts)]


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


def _read(given: Any, where: str) -> dict[str, Any]:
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
