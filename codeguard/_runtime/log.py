"""The decision log: one JSON line for each verdict, with all that is needed to reach it again."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from codeguard._core.errors import MalformedError, StoreError
from codeguard._core.history import as_entries, as_history
from codeguard._core.request import Request
from codeguard._core.values import jsonable
from codeguard._core.verdict import Report, Verdict, describe
from codeguard._runtime.redaction import Redaction

FORMAT = 1
# The key that holds the format's version, and tells a log record from a trajectory.
MARK = "codeguard_log"
# The fields in which a secret may stand. Of the others, a replay needs the exact text.
_DATA = frozenset(
    {"args", "kwargs", "result", "refusal", "text", "context", "state", "error"}
    | {"message", "evidence", "resource", "consequence"}
)

Destination = str | os.PathLike[str] | TextIO | Callable[[dict[str, Any]], object] | None


class DecisionLog:
    """Where verdicts are written: a file's path, an open text file, or a function that takes each record.

    Passwords, tokens and keys are always redacted. `redact` names more fields, such as "email" or
    "customer.address". If OpenTelemetry is installed, each verdict is also a span; with no destination,
    it is only that. A verdict that cannot be written becomes `deny`.
    """

    def __init__(self, to: Destination = None, *, redact: Iterable[str] = ()) -> None:
        if isinstance(to, str | os.PathLike):
            to = Path(to).expanduser().absolute()
        elif not (to is None or callable(to) or hasattr(to, "write")):
            raise TypeError(f"a log is a path, an open text file or a function, not {type(to).__name__}")
        self._to: Any = to
        self._names = [redact] if isinstance(redact, str) else list(redact)
        self._lock = threading.Lock()

    def write(
        self,
        verdict: Verdict | Report,
        request: Request,
        policy: str,
        revision: str,
        run_id: str | None,
        moment: str,
    ) -> None:
        """Append one record. Raises StoreError if that fails."""
        try:
            outcome = verdict.to_dict()
            record = {
                MARK: FORMAT,
                "id": os.urandom(12).hex(),
                "time": datetime.now(UTC).isoformat(),
                "policy": policy,
                "revision": revision,
                "run": run_id,
                "moment": moment,
                "decision": outcome.get("decision", "allow" if verdict else "deny"),
                **{key: value for key, value in outcome.items() if key not in ("ok", "allowed", "feedback")},
                "approved_by": list(request.approved_by),
                "context": jsonable(request.context),
                "history": _entries(request.history),
                **({} if request.state is None else {"state": jsonable(request.state)}),
            }
            record = self._redacted(record)
            self._send(record)
        except Exception as error:
            raise StoreError(f"the decision log could not be written: {describe(error)}") from error
        _emit_span(record)

    def _redacted(self, record: dict[str, Any]) -> dict[str, Any]:
        places = [record, record.get("action") or {}]
        for key in ("history", "reasons", "shadowed", "obligations", "calls"):
            places += record.get(key) or ()
        # An obligation's "action" is a sentence, and a verdict's is a call.
        slots = [
            (place, key)
            for place in places
            for key, value in place.items()
            if key in _DATA or (key == "action" and isinstance(value, str))
        ]
        redaction = Redaction(self._names)
        redaction.learn(redaction.find([{key: place[key]} for place, key in slots]))
        if redaction.marks:
            for place, key in slots:
                (place[key],) = redaction.apply({key: place[key]}).values()
        return record | {"redacted": bool(redaction.marks)}

    def _send(self, record: dict[str, Any]) -> None:
        if isinstance(self._to, Path):
            _append(self._to, json.dumps(record, separators=(",", ":")).encode() + b"\n")
        elif hasattr(self._to, "write"):
            with self._lock:
                self._to.write(json.dumps(record, separators=(",", ":")) + "\n")
                self._to.flush()
        elif self._to is not None:
            self._to(record)


def open_log(spec: DecisionLog | Destination) -> DecisionLog:
    return spec if isinstance(spec, DecisionLog) else DecisionLog(spec)


def _entries(history: Any) -> Any:
    # A malformed history is the verdict's `error`, and is no reason to lose the record.
    with suppress(MalformedError):
        return None if history is None else jsonable(as_entries(as_history(history)))
    return None


def _append(path: Path, line: bytes) -> None:
    """One write to a file opened for it, so that processes can share a log and the log can be rotated."""
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
    try:
        if os.fstat(descriptor).st_size:
            os.lseek(descriptor, -1, os.SEEK_END)
            # A full disk may have cut the last record short. It must not take this one with it.
            line = line if os.read(descriptor, 1) == b"\n" else b"\n" + line
        if os.write(descriptor, line) != len(line):
            raise OSError(f"only part of the record fitted into {path}")
    finally:
        os.close(descriptor)


@cache
def _tracing() -> Any:
    try:
        from opentelemetry import trace
    except ImportError:
        return None
    return trace


def _emit_span(record: Mapping[str, Any]) -> None:
    """Spans go to systems with other readers than the log's, so they carry names and no values."""
    # The record is written, and a fault in an exporter does not undo that.
    with suppress(Exception):
        if (trace := _tracing()) is None:
            return
        attributes = {
            **{f"codeguard.{key}": record[key] for key in ("id", "policy", "revision", "run", "decision")},
            "codeguard.rules": [each["rule_id"] for each in record.get("reasons", record.get("obligations"))],
            "codeguard.shadowed": [each["rule_id"] for each in record["shadowed"]],
            "gen_ai.tool.name": (record.get("action") or {}).get("tool"),
            "gen_ai.tool.call.id": (record.get("action") or {}).get("id"),
        }
        known = {key: value for key, value in attributes.items() if value is not None}
        span = trace.get_tracer("codeguard").start_span(f"codeguard.{record['moment']}", attributes=known)
        if record["error"]:
            span.set_status(trace.StatusCode.ERROR)
        span.end()
