"""The decision log: one record for each verdict, with what is needed to reach it again."""

import json
import marshal
import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TextIO, TypeVar

from codeguard._core.errors import MalformedError, StoreError
from codeguard._core.hashing import digest
from codeguard._core.reads import excerpt
from codeguard._core.request import Request
from codeguard._core.values import jsonable, simplify
from codeguard._core.verdict import Report, Verdict, describe
from codeguard._core.waiting import within
from codeguard._files.log_format import FORMAT, MARK
from codeguard._runtime.log_lines import Lines
from codeguard._runtime.log_parts import Conversation, Part, Stored, entries_of, stored
from codeguard._runtime.redaction import Redaction

T = TypeVar("T")
Destination = str | os.PathLike[str] | TextIO | Callable[[dict[str, Any]], object] | None
# A large field of the context or the state, and how it is stored if it holds no secret.
Field = tuple[Part, Stored]

# A history, or a field of the context, that is no longer than this stands in the record itself.
_SHORT = 1000
_CONVERSATIONS = 256
_FIELDS = 32
_SECRETS = 10_000
_WAIT_SECONDS = 30
# These follow from the rest, and would repeat its values unredacted.
_NOT_LOGGED = ("ok", "allowed", "feedback", "question")
_LISTS = ("reasons", "shadowed", "obligations", "calls")
# Evidence and errors shorten long values, and the start of a secret would no longer be recognised.
_CUT_WORD = re.compile(r"[^\s…]{1,200}…")


class DecisionLog:
    """Where verdicts are written: a file's path, an open text file, or a function that takes each record.

    Passwords, tokens, keys and card numbers are always redacted. `redact` names more fields, such as "email"
    or "customer.address". Of a large context only what the rules read is kept, unless `whole_context` is
    set. If OpenTelemetry is installed, each verdict is also a span; with no destination, it is only that.
    A verdict that cannot be written becomes `deny`.
    """

    def __init__(
        self, to: Destination = None, *, redact: Iterable[str] = (), whole_context: bool = False
    ) -> None:
        if isinstance(to, str | os.PathLike):
            to = Path(to).expanduser().absolute()
        elif not (to is None or callable(to) or hasattr(to, "write")):
            raise TypeError(f"a log is a path, an open text file or a function, not {type(to).__name__}")
        self._names = [redact] if isinstance(redact, str) else list(redact)
        if not all(isinstance(name, str) and re.search(r"[^\W_]", name) for name in self._names):
            raise ValueError('`redact` takes the names of fields, such as "email" or "customer.address"')
        destination: Any = to
        self._to = destination
        self._lines = Lines(destination) if isinstance(to, Path) or hasattr(to, "write") else None
        self._whole_context = whole_context
        self._conversations: dict[Any, Conversation] = {}
        self._fields: dict[str, Field] = {}
        self._lock, self._pid = threading.RLock(), os.getpid()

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
                **{key: value for key, value in outcome.items() if key not in _NOT_LOGGED},
                "approved_by": list(request.approved_by),
            }
            if request.as_sent is not None and request.as_sent != request.action:
                record["as_sent"] = {"args": jsonable(request.as_sent.args)}
            if self._to is not None:
                if callable(self._to) or hasattr(self._to, "write"):  # The application's code may hang.
                    within(_WAIT_SECONDS, lambda: self._send(record, request), self)
                else:
                    self._send(record, request)
        except Exception as error:
            raise StoreError(f"the decision log could not be written: {describe(error)}") from error
        _emit_span(record)

    def _send(self, record: dict[str, Any], request: Request) -> None:
        if self._pid != os.getpid():  # Another thread may have been writing when the process forked.
            self._lock, self._pid, self._conversations = threading.RLock(), os.getpid(), {}
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise TimeoutError(f"an earlier record has not been taken after {_WAIT_SECONDS} s")
        try:
            chains = self._complete(record, request)
            if self._lines is not None:
                self._lines.write(record, chains)
        finally:
            self._lock.release()
        if self._lines is None:
            self._to(record)

    def _complete(self, record: dict[str, Any], request: Request) -> list[list[Stored]]:
        """Add the inputs to a record and redact it. Returns the stored values that it refers to."""
        entries = entries_of(request.history, of_run=record["run"] is not None)
        key, conversation = self._take_conversation(record["run"], entries)
        redaction = conversation.redaction
        record["context"], gaps = self._context(request)
        if request.state is not None:
            record["state"] = dict(request.state)
        large = self._take_large_fields(record, redaction)
        places = [record, record.get("action") or {}, *(p for name in _LISTS for p in record.get(name, ()))]
        places += [record["as_sent"]] if "as_sent" in record else []
        own = [Part(place, redaction) for place in places]
        chains = conversation.chains if entries else ()
        # The history comes first, so that every process gives its secrets the same marks.
        new = [
            p
            for chain, given in zip(chains, entries or (), strict=True)
            for p in chain.update(given, redaction)
        ]
        parts = [*new, *(part for part, _ in large), *own]
        learnt = [text for part in parts if part.secrets for text in redaction.learn(part.secrets)]
        for chain in conversation.chains:
            chain.redact(redaction, learnt)
        for place, part in zip(places, own, strict=True):
            place.update(part.redacted(redaction))
            for name in ("evidence", "error") if redaction.marks else ():
                place.update({name: _without_cut_words(place[name])} if name in place else {})
        record["redacted"] = bool(redaction.marks)
        if gaps:
            record["context_gaps"] = [[list(map(redaction.text, keys)) for keys in gap] for gap in gaps]
        if key is not None:
            _keep(self._conversations, key, conversation, _CONVERSATIONS)
        return self._share(record, conversation, bool(entries), large)

    def _share(
        self, record: dict[str, Any], conversation: Conversation, has_history: bool, large: list[Field]
    ) -> list[list[Stored]]:
        """Refer to what is large. A function may drop or reorder records, so each that it gets is whole."""
        shared: dict[str, Any] = {}
        chains = [chain.stored for chain in conversation.chains]
        entries = sum(map(len, chains))
        short = entries < 50 and sum(len(each.text) for chain in chains for each in chain) <= _SHORT
        if self._lines is None or short or not has_history:
            record["history"], chains = conversation.history() if has_history else None, []
        else:
            shared["history"] = [chain[-1].digest if chain else None for chain in chains]
        for part, value in large:
            ((name, fields),) = (redacted := part.redacted(conversation.redaction)).items()
            (key,) = fields
            value = value if redacted is part.fields else stored(fields[key])
            if self._lines is None:
                record[name][key] = json.loads(value.text)
            else:
                record[name][key] = "[stored]"
                shared.setdefault(name, {})[key] = value.digest
                chains.append([value])
        record.update({"shared": shared} if shared else {})
        return chains

    def _take_conversation(
        self, run_id: str | None, entries: tuple[list[Any], list[Any]] | None
    ) -> tuple[Any, Conversation]:
        """It is put back once it is up to date, so a failure on the way leaves nothing half done."""
        if run_id is not None:
            return run_id, self._conversations.pop(run_id, None) or Conversation(self._names)
        if entries is None or not any(entries):
            return None, Conversation(self._names)
        # Outside a run, a conversation is known by how it began.
        key = (*entries[0][:1], *entries[1][:2])
        known = self._conversations.pop(key, None)
        if (
            known is not None
            and len(known.redaction.marks) < _SECRETS
            and all(chain.is_continued_by(given) for chain, given in zip(known.chains, entries, strict=True))
        ):
            return key, known
        return key, Conversation(self._names)

    def _context(self, request: Request) -> tuple[Any, list[Any]]:
        context = request.context
        with suppress(MalformedError):
            context = simplify(context)
        if type(context) is not dict or request.reads is None or self._whole_context:
            return context, []
        return excerpt(context, request.reads)

    def _take_large_fields(self, record: dict[str, Any], redaction: Redaction) -> list[Field]:
        """Take them out of the context and the state. One that has not changed is not searched again."""
        large = []
        for name in ("context", "state") if "state" in record else ("context",):
            if type(record[name]) is not dict:
                record[name] = jsonable(record[name])
                continue
            small: dict[str, Any] = {}
            for key, value in record[name].items():
                field = {name: {str(simplify(key)): value}}
                try:
                    content = marshal.dumps(field, 2)  # The quickest exact copy. It takes only plain types.
                except ValueError:
                    content = marshal.dumps(field := jsonable(field), 2)
                if len(content) <= _SHORT:
                    small |= jsonable(field[name])
                    continue
                if (known := self._fields.pop(fingerprint := digest(content), None)) is None:
                    field = jsonable(field)
                    known = Part(field, redaction), stored(*field[name].values())
                large.append(_keep(self._fields, fingerprint, known, _FIELDS))
                small |= dict.fromkeys(field[name])
            record[name] = small
        return large


def _keep(recent: dict[Any, T], key: Any, value: T, most: int) -> T:
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
    return value


def _without_cut_words(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_cut_words(key): _without_cut_words(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_cut_words, value))
    return _CUT_WORD.sub("…", value) if isinstance(value, str) and "…" in value else value


def open_log(spec: DecisionLog | Destination) -> DecisionLog:
    return spec if isinstance(spec, DecisionLog) else DecisionLog(spec)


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
