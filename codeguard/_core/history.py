"""What happened earlier in a run: its steps and its conversation."""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, make_dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf
from typing import Any, overload

from codeguard._core import limits
from codeguard._core.errors import MalformedError
from codeguard._core.history_index import EXACT, Index, also_counted, comparable, instant
from codeguard._core.results import parse_result, read_outcome
from codeguard._core.values import read_path

STATUSES = ("pending", "ok", "failed", "unknown")
ROLES = ("user", "assistant", "system")
# How the message starts that sends an agent back to work. It travels as a user's turn.
GUIDANCE = "You are not finished. Do these first:"
# The cure for a check with no history. A host puts its own in this one's place.
PASS_HISTORY = "Pass history=[], or use guard.run()"
_MOST_INDEXES = 256
_STEP_KEYS = frozenset({"tool", "args", "result", "time", "status", "id", "context", "overlaps"})
_MESSAGE_KEYS = frozenset({"role", "text", "content", "time", "position"})


@dataclass(frozen=True, slots=True)
class Step:
    """One earlier call. `time` is an ISO 8601 string; `status` is pending, ok, failed or unknown.

    A step whose result looks like a failure, or like work that is not done yet, is never ok: it is unknown.
    """

    tool: str | None
    args: Mapping[str, Any]
    result: Any = None
    time: str | None = None
    status: str = "ok"
    id: str | None = None
    # The part of the call's context by which some limit is kept, such as {"user": {"id": 7}}.
    context: Mapping[str, Any] | None = None
    # How many later steps began before this one's result came, if any did.
    overlaps: int | None = None

    def __post_init__(self) -> None:
        if self.status not in STATUSES:
            raise MalformedError(f"status must be one of {', '.join(STATUSES)}, not {self.status!r}")
        if self.status == "ok" and self.result is not None:
            object.__setattr__(self, "status", read_outcome(self.result, action=self))

    def read(self, path: str) -> Any:
        """The value at a path such as "order_id", "result" or "result.status"; None if there is none."""
        head, _, rest = path.partition(".")
        if head == "result":
            return read_path(parse_result(self.result), rest) if rest else parse_result(self.result)
        if head == "context" and rest:
            return read_path(self.context, rest)
        return read_path(self.args, rest if head == "args" and rest else path)

    @property
    def succeeded(self) -> bool:
        """Whether the status is ok."""
        return self.status == "ok"


# Fill one of these and then set its `__class__` to Step. That is several times as quick as a frozen
# `__init__`, and takes the status as it is given.
StepDraft: Any = make_dataclass("StepDraft", Step.__slots__, slots=True)


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of the conversation. `position` is the number of steps that came before it."""

    role: str
    text: str
    time: str | None = None
    position: int = 0

    @property
    def by_user(self) -> bool:
        """Whether these are the user's own words, and not the guard's guidance in their place."""
        return self.role == "user" and not self.text.lstrip().startswith(GUIDANCE)


class History(Sequence[Step]):
    """A run's steps in order, with its conversation in `messages`.

    `select` and `tally` answer from indexes that grow with the run, so a toolbox should prefer them
    to a loop. In both, `where` maps a path to the value that it must have: "order_id" and
    "payment.method" are arguments, "result.status" is in the result, "context.user.id" in the context.
    """

    __slots__ = ("_indexes", "_lock", "_shared", "_steps", "kept_since", "messages", "truncated")

    def __init__(
        self,
        steps: Iterable[Step] = (),
        messages: Iterable[Message] = (),
        *,
        shared: "Callable[[], History] | None" = None,
    ) -> None:
        self._steps = list(steps)
        self.messages = list(messages)
        self._indexes: dict[Hashable, Index] = {}
        # Questions build indexes and extend sums, and threads may ask them of one history.
        self._lock = threading.Lock()
        # Gives the steps of all runs that share limits with this one.
        self._shared = shared
        # Steps before this time may have been deleted, and if `truncated` some have.
        self.kept_since: datetime | None = None
        self.truncated = False

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and (self._steps, self.messages) == (other._steps, other.messages)

    def __repr__(self) -> str:
        return f"<History of {len(self._steps)} steps and {len(self.messages)} messages>"

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self._steps, self.messages)

    def select(
        self,
        tools: Collection[str] | None = None,
        where: Mapping[str, Any] | None = None,
        statuses: Collection[str] = STATUSES,
        *,
        last: bool = False,
    ) -> list[int]:
        """The indexes of the matching steps, in order; with `last`, only the final one."""
        with self._lock:
            groups = self._index(where or {}).groups(tools, where or {}, statuses)
            found = sorted(index for group in groups for _, index, _ in group.entries[-1 if last else 0 :])
        return found[-1:] if last else found

    def tally(
        self,
        tools: Collection[str] | None = None,
        where: Mapping[str, Any] | None = None,
        statuses: Collection[str] = STATUSES,
        *,
        unless: Mapping[str, Any] | None = None,
        field: str | None = None,
        since: datetime | None = None,
        across_runs: bool = False,
    ) -> Decimal:
        """The number of matching steps, or the exact sum of their `field`, from `since` on.

        Steps that match `unless` are left out. A step with no time counts as recent.
        Raises ValueError if a step's `field` is not a number,
        or if `since` lies before what the store retains.
        """
        source = self._shared() if across_runs and self._shared is not None else self
        if source.truncated if since is None else source.kept_since and since < source.kept_since:
            raise ValueError("the limit looks further back than steps are kept; raise the run's `retention`")
        total, start = Decimal(0), -inf if since is None else since.timestamp()
        with source._lock:
            index = source._index(where or {}, unless, field, since is not None)
            for values, counted in also_counted(where, statuses) if where else [({}, statuses)]:
                for group in index.groups(tools, values, counted):
                    total = EXACT.add(total, group.total(start, field))
        return total

    def _index(
        self,
        paths: Iterable[str],
        unless: Mapping[str, Any] | None = None,
        field: str | None = None,
        timed: bool = False,
    ) -> Index:
        """The index for this kind of question, brought up to date. Hold the lock while using it."""
        excluded = frozenset([(path, comparable(value)) for path, value in unless.items()] if unless else ())
        kind = tuple(sorted(paths)), excluded, field, timed
        if (index := self._indexes.get(kind)) is None:
            if len(self._indexes) >= _MOST_INDEXES:
                self._indexes.clear()
            index = self._indexes[kind] = Index(*kind)
        while index.size < len(self._steps):
            index.enter(index.size, self._steps[index.size])
            index.size += 1
        return index

    def append(self, step: Step) -> None:
        """Add a step at the end."""
        self._steps.append(step)

    def settle(self, index: int, status: str, result: Any) -> None:
        """Give a step the outcome that `read_outcome` found."""
        old = self._steps[index]
        overlaps = len(self._steps) - 1 - index or None
        step = StepDraft(old.tool, old.args, result, old.time, status, old.id, old.context, overlaps)
        step.__class__ = Step
        self.replace(index, step)

    def replace(self, index: int, step: Step) -> None:
        """Put another step in the place of one."""
        for each in self._indexes.values():
            if index < each.size:
                each.enter(index, self._steps[index], undo=True)
                each.enter(index, step)
        self._steps[index] = step


def as_history(entries: History | Iterable[Any]) -> History:
    """Read steps and messages, given as objects or mappings. A mapping with a `role` is a message."""
    if isinstance(entries, History):
        return entries
    if isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Iterable):
        raise MalformedError(f"history must be a list of steps, not {type(entries).__name__}")
    history = History()
    steps, messages = history._steps, history.messages
    for number, entry in enumerate(entries):
        try:
            if isinstance(entry, Step | Message):
                entry = _fields(entry)
                if entry.get("position") == 0:
                    del entry["position"]  # It is the default, so the message's place in the list counts.
            if not isinstance(entry, Mapping):
                raise MalformedError(f"a step must be a mapping, not {type(entry).__name__}")
            if "role" in entry:
                messages.append(_read_message(entry, len(steps)))
            else:
                steps.append(_read_step(entry))
        except MalformedError as error:
            raise MalformedError(f"history[{number}]: {error}") from None
        if max(len(steps), len(messages)) > limits.HISTORY_STEPS:
            raise MalformedError(f"history has more than {limits.HISTORY_STEPS:,} steps; start a new run")
    return history


def as_entries(history: History) -> list[dict[str, Any]]:
    """The list that `as_history` reads back, with messages in their places among the steps."""
    entries = interleave(list(map(_fields, history)), list(map(_fields, history.messages)))
    return [{k: v for k, v in entry.items() if v is not None or k == "tool"} for entry in entries]


def _fields(entry: Step | Message) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in entry.__slots__}


def interleave(steps: list[dict[str, Any]], messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One history. Each message gives up its "position", which is the number of steps before it."""
    placed = [(message.pop("position"), 0, message) for message in messages]
    placed += [(index, 1, step) for index, step in enumerate(steps)]
    return [entry for *_, entry in sorted(placed, key=lambda item: item[:2])]


def _read_step(entry: Mapping[str, Any]) -> Step:
    _only(entry, _STEP_KEYS)
    tool, args, status = entry.get("tool", ""), entry.get("args"), entry.get("status", "ok")
    if tool is not None and not (isinstance(tool, str) and tool):
        raise MalformedError('a step needs "tool", the name of the tool that was called')
    for name in ("args", "context"):
        if not isinstance(entry.get(name), Mapping | None):
            raise MalformedError(f'"{name}" must be a mapping, not {type(entry[name]).__name__}')
    call_id = None if entry.get("id") is None else str(entry["id"])
    time, overlaps = iso_time(entry.get("time")), entry.get("overlaps")
    if overlaps is not None and (not isinstance(overlaps, int) or overlaps < 0):
        raise MalformedError('"overlaps" must be a number of steps')
    step: Step = StepDraft(
        tool, args or {}, entry.get("result"), time, status, call_id, entry.get("context"), overlaps
    )
    step.__class__ = Step
    step.__post_init__()
    return step


def _read_message(entry: Mapping[str, Any], steps: int) -> Message:
    if entry["role"] == "tool" or entry.get("tool_calls"):
        raise MalformedError("this is a chat transcript; read it with codeguard.load_trajectory() first")
    _only(entry, _MESSAGE_KEYS)
    text = entry.get("text", entry.get("content"))
    position = steps if entry.get("position") is None else entry["position"]
    if not isinstance(text, str):
        raise MalformedError('a message needs "text", a string')
    if not isinstance(position, int) or position < 0:
        raise MalformedError('"position" must be the number of steps before the message')
    return Message(read_role(entry["role"]), text, iso_time(entry.get("time")), position)


def _only(entry: Mapping[str, Any], keys: frozenset[str]) -> None:
    if not keys.issuperset(entry):
        unknown = next(key for key in entry if key not in keys)
        raise MalformedError(f"unknown key {unknown!r}; the keys are {', '.join(sorted(keys))}")


def read_role(role: object) -> str:
    """One of ROLES, from the names that chat formats use."""
    name = {"developer": "system", "human": "user", "ai": "assistant"}.get(str(role), role)
    if name not in ROLES:
        raise MalformedError(f"role must be one of {', '.join(ROLES)}, not {role!r}")
    return str(name)


def iso_time(value: object) -> str | None:
    """An ISO 8601 string, from one, a date, a datetime or seconds since 1970."""
    try:
        if value is None:
            return None
        if isinstance(value, str):
            instant(value)
            return value
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return datetime.fromtimestamp(float(value), UTC).isoformat()
    except (ValueError, OverflowError, OSError):
        pass
    raise MalformedError(f"time must be in ISO 8601, such as 2026-03-01T09:30:00Z, not {value!r}")
