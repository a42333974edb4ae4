"""Read-only views of a rule's inputs, which validate as they are read and know what absence means."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, repeat
from typing import Any, NoReturn

from codeguard._core import limits
from codeguard._core.errors import MalformedError
from codeguard._core.history import PASS_HISTORY, History
from codeguard._core.schema import Node
from codeguard._core.validation import Mismatch, step_to
from codeguard._core.values import a_type, normal, simplify
from codeguard._sandbox.frame import Fault, Unknown, charge, running

# Where a value came from, which is also the start of its path.
ARGS, CONTEXT, HISTORY, STATE, RESULT = "args", "context", "history", "state", "result"

_ABSENT = object()
_STEP_FIELDS = ("index", "tool", "args", "result", "time", "status")
_AS_IS = frozenset({str, int, bool})
# Viewing one of these takes the same time whatever it holds.
_QUICK = _AS_IS | {float, Decimal, dict, type(None)}


def _unknown(origin: str, path: str, state: str) -> Unknown:
    if origin == ARGS:
        return Unknown("clarify", f"the argument {path.removeprefix('args.')} is {state}")
    return Unknown("verify", f"{path} is {state}")


class Null:
    """A null in the input. Any use but `is None` stops the rule, so that it is never taken for false."""

    __slots__ = ("_origin", "_path")

    def __init__(self, origin: str, path: str) -> None:
        self._origin = origin
        self._path = path

    def _stop(self, *_: Any) -> NoReturn:
        raise _unknown(
            self._origin, self._path, "missing (null)" if self._origin == ARGS else "unknown (null)"
        )

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _stop
    __len__ = __iter__ = __getitem__ = __contains__ = __getattr__ = __call__ = __index__ = _stop


class Items(list[Any]):
    """A list from the input. The sandbox lets rules change only lists whose type is exactly `list`."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        charge(1)
        # The application's tuples and sets arrive as lists, and must still equal a rule's own.
        if type(other) is set or type(other) is frozenset:
            return all(item in other for item in self) and len(set(self)) == len(other)
        return list.__eq__(self, list(other) if type(other) is tuple else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = None


class Record:
    """A mapping from the input."""

    __slots__ = ("_key", "_node", "_origin", "_parent", "_raw", "_trail")

    def __init__(
        self, raw: Any, node: Node | None, origin: str, trail: list[Any], parent: Any = None, key: Any = None
    ) -> None:
        self._raw: Mapping[Any, Any] = raw
        self._node = node
        self._origin = origin
        self._trail = trail
        self._parent = parent
        self._key = key

    def __getitem__(self, key: Any) -> Any:
        try:
            value = self._raw[key]
        except KeyError:
            value = _ABSENT
        if type(value) not in _AS_IS:
            value = self._read(key, value)
        else:
            # Arguments were validated whole, before any rule ran.
            if self._origin is not ARGS and (node := self._node) is not None:
                field = node.fields.get(key, node.extra)
                if field is not None and type(value) not in field.settled:
                    value = view(value, field, self._origin, self, key)
            if type(value) is str and not value.isascii():
                value = _text(value)
        self._trail.append((self, key, value))
        return value

    def _read(self, key: Any, value: Any) -> Any:
        """A value that needs a view, or the one that stands in for an absent one."""
        kind, node = type(value), self._node
        field = None if node is None else node.fields.get(key, node.extra)
        if value is _ABSENT and (value := self._respelt(key)) is _ABSENT:
            if node is None or key not in node.defaults:
                raise self._absent(key)
            value = node.defaults[key]
        if kind in _QUICK or self._origin == RESULT or (kind is list and len(value) < 32):
            return view(value, field, self._origin, self, key)
        return self._view_once(value, field, key)

    def _view_once(self, value: Any, field: Node | None, key: Any) -> Any:
        """A rule that reads a long list or a table in a loop pays for it the first time alone."""
        kept, place = running.frame.keep(), (id(value), id(field), self._origin, key)
        if place not in kept:
            # Holding the value keeps its id from passing to another.
            kept[place] = value, view(value, field, self._origin, self, key)
        return kept[place][1]

    def _has(self, key: Any, *, as_field: bool = False) -> bool:
        """Whether a key is there. Asking that of a field which ought to be there stops the rule."""
        if self._origin == CONTEXT and running.frame.asked is not None:  # Spares most checks a call.
            self._note(key)
        node = self._node
        optional = node is not None and key in node.optional
        value = self._raw.get(key, _ABSENT)
        if value is not _ABSENT or (value := self._respelt(key)) is not _ABSENT:
            # Models in strict mode send null for each optional argument that they leave out. Where the
            # schema has a default, the tool may take null for that or for nothing, so it stays unknown.
            left_out = value is None and optional and self._origin == ARGS
            return not left_out or (node is not None and node.defaults.get(key) is not None)
        if node is not None and node.defaults.get(key) is not None:
            return True
        if optional or self._origin in (HISTORY, RESULT):
            return False
        if node is not None and key in node.fields:
            raise self._absent(key)
        if node is not None and node.collection:
            return False
        if self._parent is None or (as_field and self._origin != STATE):
            raise self._absent(key)
        return False

    def _clears(self, key: Any) -> bool:
        """Whether an argument that counts as left out is a null, which the tool may take for "clear this"."""
        node = self._node
        return self._origin == ARGS and key in self._raw and node is not None and node.may_clear(key)

    def _get(self, key: Any, default: Any = None, /, *, as_field: bool = False) -> Any:
        """A cleared field is as good as an empty one, but no other default can stand in for it."""
        return self[key] if self._has(key, as_field=as_field) or (self._clears(key) and default) else default

    def _respelt(self, key: Any) -> Any:
        """The value under the key as JSON writes it: 7 is "7", and a UUID, a date or an enum is its text."""
        self._note(key)
        if type(key) is not str and type(key) is not int:
            return _ABSENT
        raw = self._raw
        if type(next(iter(raw), "")) is not str or not str(key).isascii():
            kept = running.frame.keep()
            if (id(raw),) not in kept:
                kept[(id(raw),)] = raw, {str(_plain_key(name)): value for name, value in raw.items()}
            raw = kept[(id(raw),)][1]
        return raw.get(normal(str(key)), _ABSENT)

    def _note(self, key: Any) -> None:
        """The verdict depends on whether this key is there, or with None, on all the keys."""
        if self._origin == CONTEXT and (asked := running.frame.asked) is not None:
            asked.append((self, key, None))

    def _absent(self, key: Any) -> Exception:
        if self._origin == RESULT:
            return Fault(f"a toolbox result has no key {key!r}")
        state = "missing" if self._origin == ARGS else "unknown"
        return _unknown(self._origin, path_of(self, key, self._origin), state)

    def _items(self) -> list[tuple[Any, Any]]:
        charge(4 * len(self))
        # An optional argument that was left out is as `.get` gives it.
        return [(_plain_key(key), self[key] if self._has(key) else None) for key in self._keys()]

    def __contains__(self, key: Any) -> bool:
        return self._has(key) or (self._clears(key) and self[key]._stop())

    def __iter__(self) -> Iterator[Any]:
        self._trail.append((self, _ABSENT, self._raw))
        return map(_plain_key, self._keys())

    def _keys(self) -> Iterator[Any]:
        """The keys as they were given. Of two that differ only in Unicode form, one would hide the other."""
        seen: set[str] = set()
        for key in self._raw:
            if type(key) is str and (same := normal(key)) != key:
                if same in self._raw or same in seen:
                    raise MalformedError(f"{path_of(self, same, self._origin)} is given in two Unicode forms")
                seen.add(same)
            yield key

    def __len__(self) -> int:
        self._note(None)
        return len(self._raw)

    def __bool__(self) -> bool:
        self._note(next(iter(self._raw), None))
        return bool(self._raw)

    def __eq__(self, other: object) -> bool:
        charge(1)
        return type(other) in (Record, dict) and bool(plain(self) == plain(other))

    __hash__ = None  # type: ignore[assignment]


def _step_field(name: str) -> property:
    """A step that a toolbox returns is read like one of the history: `step.args`."""

    def read(record: Record) -> Any:
        if record._origin != RESULT:
            raise AttributeError(f'a mapping has no .{name}; write ["{name}"]')
        return record[name]

    return property(read)


for _name in _STEP_FIELDS:
    setattr(Record, _name, _step_field(_name))


def _plain_key(key: Any) -> Any:
    key = key if type(key) is str or isinstance(key, tuple | frozenset) else simplify(key)
    return normal(key) if type(key) is str else key


def _text(value: str) -> str:
    """Rules see text in one normal form. The action itself keeps what was sent."""
    charge(len(value) >> 8)
    return normal(value)


class _Place:
    """A list's place in a path."""

    __slots__ = ("_key", "_parent")

    def __init__(self, parent: Any, key: Any) -> None:
        self._parent = parent
        self._key = key


def path_of(parent: Any, key: Any, origin: str) -> str:
    """The path of a value, such as `context.order.total`."""
    path = ""
    while parent is not None:
        path = step_to(key) + path
        parent, key = parent._parent, parent._key
    return origin + path


def view(value: Any, node: Node | None, origin: str, parent: Any, key: Any, depth: int = 0) -> Any:
    """One value as a rule sees it."""
    try:
        kind = type(value)
        if kind is not dict and kind is not float:
            value = simplify(value)
        if value is None:
            return None if origin == RESULT else Null(origin, path_of(parent, key, origin))
        if node is not None and kind not in node.settled:
            if origin == CONTEXT and running.frame.asked is not None and _depends_on_all(node):
                Record(value, node, origin, running.frame.trail, parent, key)._note(None)
            node, value = node.read(value)
    except MalformedError as error:
        Record(value, node, origin, running.frame.trail, parent, key)._note(None)
        problem = str(error) if isinstance(error, Mismatch) else f"is malformed: {error}"
        raise MalformedError(f"{path_of(parent, key, origin)} {problem}") from None
    kind = type(value)
    if kind is dict:
        return Record(value, node, origin, running.frame.trail, parent, key)
    if kind is float or kind is Decimal:
        value = Decimal(repr(value)) if kind is float else value
        if not value.is_finite():
            raise MalformedError(f"{path_of(parent, key, origin)} is {value}, which is not a finite number")
    elif kind is list:
        if depth > limits.NESTING:
            raise Fault(f"{origin} is nested deeper than {limits.NESTING} levels")
        item, place = None if node is None else node.items, _Place(parent, key)
        leading = [] if node is None else node.leading
        if not leading and set(map(type, value)) <= (_AS_IS if item is None else _AS_IS & item.settled):
            charge(len(value) >> 3)
            return Items([_text(v) if type(v) is str and not v.isascii() else v for v in value])
        charge(4 * len(value))
        nodes = enumerate(zip(value, chain(leading, repeat(item)), strict=False))
        return Items([view(v, part, origin, place, i, depth + 1) for i, (v, part) in nodes])
    elif kind is str and not value.isascii():
        return _text(value)
    return value


def _depends_on_all(node: Node) -> bool:
    """Whether a mapping's schema looks at more of it than the fields that a rule reads."""
    options = [option for option in node.options if dict in option.types]
    return bool(node.whole or node.bounds) or len(options) > 1 or any(map(_depends_on_all, options))


class ActionView:
    """The action as a rule sees it."""

    __slots__ = ("approvers", "args", "tool")
    tool: str | Null
    approvers: Sequence[str]

    def __init__(self, args: Record) -> None:
        self.args = args

    @property
    def approved_by(self) -> Items:
        return Items(self.approvers)


class Entry:
    """A step or a message as a rule sees it."""

    __slots__ = ("_key", "_parent", "_raw")

    def __init__(self, raw: Any, parent: Any, index: int) -> None:
        self._raw = raw
        self._parent = parent
        self._key = index

    def __getattr__(self, name: str) -> Any:
        if name == "index":
            return self._key
        value = getattr(self._raw, name)
        return value if type(value) is str and value.isascii() else view(value, None, HISTORY, self, name)

    def __getitem__(self, name: Any) -> Any:
        if name not in (*_STEP_FIELDS, "role", "text", "position"):
            raise Fault(f"a step has no {name!r}")
        return getattr(self, name)

    def __eq__(self, other: object) -> bool:
        charge(1)
        return type(other) is Entry and self._raw is other._raw

    def __hash__(self) -> int:
        return self._key


class HistoryView:
    """The run's steps as a rule sees them. Nothing is copied until it is read."""

    __slots__ = ("_raw",)
    _parent = _key = None

    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def _history(self) -> History:
        if self._raw is None:
            raise Fault(f"the rule reads the history, but none was passed. {PASS_HISTORY}")
        history: History = self._raw
        return history

    def __len__(self) -> int:
        return len(self._history())

    def __iter__(self) -> Iterator[Entry]:
        return (Entry(step, self, index) for index, step in enumerate(self._history()))

    def __getitem__(self, index: Any) -> Any:
        history = self._history()
        found = range(len(history))[index]
        if isinstance(found, range):
            charge(2 * len(found))
            return Items([Entry(history[i], self, i) for i in found])
        return Entry(history[found], self, found)

    @property
    def messages(self) -> Items:
        messages, place = self._history().messages, _Place(self, "messages")
        charge(2 * len(messages))
        return Items([Entry(message, place, index) for index, message in enumerate(messages)])


def plain(value: Any, depth: int = 0) -> Any:
    """A copy without views, paid for by its size: what is printed, compared whole or sent to a toolbox."""
    kind = type(value)
    if kind is str:
        charge(1 + (len(value) >> 6))
        return value
    if kind is int or kind is Decimal or kind is bool or value is None:
        charge(2)
        return value
    charge(10)
    if depth > 2 * limits.NESTING:
        raise Fault("a value is nested too deeply, or contains itself")
    if kind is Record:
        return {key: None if type(item) is Null else plain(item, depth + 1) for key, item in value._items()}
    if kind is Items:
        return [None if type(item) is Null else plain(item, depth + 1) for item in value]
    if kind is dict:
        return {plain(key, depth + 1): plain(item, depth + 1) for key, item in value.items()}
    if kind is list or kind is tuple:
        items = [plain(item, depth + 1) for item in value]
        return tuple(items) if kind is tuple else items
    if kind is set or kind is frozenset:
        return sorted((plain(item, depth + 1) for item in value), key=repr)
    if kind is Null:
        # A null inside an input travels with it, but one that the rule picked out is being used.
        value._stop()
    if kind is ActionView:
        return {"tool": None if type(value.tool) is Null else value.tool, "args": plain(value.args, 1)}
    if kind is Entry:
        return {"index": value._key, **plain(view(value._raw, None, HISTORY, value._parent, value._key), 1)}
    raise Fault(f"{a_type(value)} is not plain data")
