"""The action, the context and the history, read as the sandbox's views read them."""

from typing import Any

from codeguard._analysis.proofs.paths import CRASH, TooLong, current
from codeguard._analysis.proofs.places import (
    ABSENT,
    BOOLEAN,
    ITEMS,
    LIST,
    NULL,
    RECORD,
    TEXT,
    Place,
    World,
)
from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, Unsupported, choice, negated
from codeguard._analysis.proofs.values import (
    Input,
    Number,
    Text,
    Value,
    as_number,
    as_text,
    count,
    crash,
    kind_of,
    known,
    matches,
    read,
    settled,
)
from codeguard._core.rules import Schema
from codeguard._core.schema import Node
from codeguard._sandbox.views import ARGS, HISTORY, RESULT, STATE, Items, view

STEP = {
    "tool": {"type": "string"},
    "args": {"type": "object"},
    "result": {},
    "time": {"type": ["string", "null"], "format": "date-time"},
    "status": {"type": "string", "enum": ["ok", "failed", "pending", "unknown"]},
}
MESSAGE = {
    "role": {"type": "string", "examples": ["user"]},
    "text": {"type": "string"},
    "time": STEP["time"],
    "position": {"type": "integer"},
}


def list_of(fields: dict[str, Any]) -> Schema:
    return {"type": "array", "items": {"type": "object", "properties": fields, "required": list(fields)}}


def root(world: World, name: str, origin: str, node: Node | None, hint: Any = None) -> Place:
    return world.place((name,), (), lambda: Place(world, (name,), (), origin, node, hint))


class Entry(Value):
    """A step or a message."""

    def __init__(self, place: Place, index: Any, fields: dict[str, Any]) -> None:
        self.place, self.index, self.fields = place, index, fields
        place.world.know(place.among({RECORD}))

    def get(self, name: str) -> Any:
        if name == "index":
            return self.index
        if name not in self.fields:
            raise Unsupported(f"a step's {name}")
        part = self.place.field(name)
        never = {ABSENT, NULL} if name in ("status", "args", "role", "text", "position") else {ABSENT}
        part.world.know(negated(part.among(never)))
        return read(part)


class History(Value):
    def entries(self, name: str) -> Input:
        return Input(root(current.path.world, name, HISTORY, _ENTRIES[name], _ENTRIES[name].schema))

    def steps(self) -> list[Entry]:
        found = self.entries("steps")
        return [Entry(found.place.item(index), index, STEP) for index in range(count(found))]

    def messages(self) -> Items:
        found = self.entries("messages")
        return Items(Entry(found.place.item(index), index, MESSAGE) for index in range(count(found)))


NOTHING = Node({"type": "null"})
_ENTRIES = {"steps": Node(list_of(STEP)), "messages": Node(list_of(MESSAGE))}
_NAMES = Node({"type": "array", "items": {"type": "string", "examples": ["someone"]}})


def approvers() -> Place:
    """Like a toolbox's result, this holds no gaps."""
    return root(current.path.world, "approved_by", RESULT, _NAMES, _NAMES.schema)


class ActionInput(Value):
    def __init__(self, tool: Any, args: Input) -> None:
        self.tool, self.args = tool, args


def attribute(subject: Any, name: str) -> Any:
    if type(subject) is ActionInput and name in ("tool", "args"):
        return getattr(subject, name)
    if type(subject) is ActionInput and name == "approved_by":
        return Input(approvers())
    if type(subject) is Entry:
        return subject.get(name)
    if type(subject) is History and name == "messages":
        return subject.messages()
    if type(subject) is Input and subject.place.origin == RESULT and (name in STEP or name == "index"):
        return field(settled(subject, {RECORD}), name)
    raise Unsupported(f"this use of .{name}")


def _part(record: Input, key: Any) -> tuple[Place, str | None]:
    """The place under a key, with the key's name if the schema or the code has it."""
    place, key = record.place, settled(key)
    names = sorted({*(place.node.fields if place.node else ()), *_optional(place)})
    if type(key) is str:
        return place.field(key), key
    if type(key) is Text:
        name = next((name for name in names if key == name), None)
        return (place.entry(key.term), None) if name is None else (place.field(name), name)
    if kind_of(key) in (LIST, RECORD) and type(key) not in (tuple, frozenset):
        crash()
    if key is None or (kind_of(key) == BOOLEAN and not names):
        world = place.world
        nowhere = (f"nowhere in {place.origin}",)
        return world.place(
            nowhere, (), lambda: Place(world, nowhere, (), place.origin, NOTHING, None, gaps={ABSENT})
        ), None
    if not names and type(key) is int:
        return place.field(str(key)), None
    if not names and type(key) is Number and key.whole:
        whole = f"(to_int {key.term})"
        return place.entry(
            f'(ite (< {whole} 0) (str.++ "-" (str.from_int (- {whole}))) (str.from_int {whole}))'
        ), None
    raise Unsupported("a key that is neither text nor a whole number")


def _optional(place: Place) -> set[str]:
    own = place.node.optional if place.node else set()
    return own | current.path.setting.optional if place.name == (ARGS,) else own


def field(record: Input, key: Any) -> Any:
    part, name = _part(record, key)
    node = record.place.node
    if node is not None and name in node.defaults and ABSENT in part.kinds and Input(part).is_of({ABSENT}):
        part.asked = True
        if type(default := node.defaults[name]) not in (str, int, bool, float) or name not in dict(
            node.filled
        ):
            raise Unsupported("this default")
        return view(default, node.fields[name], record.place.origin, None, name)
    return read(part)


# In place of a default, where the code asks with `in`.
_IN = object()


def has(record: Input, key: Any, *, as_field: bool = False, default: Any = _IN) -> Term:
    (part, name), place = _part(record, key), record.place
    node, value = place.node, Input(part)
    part.asked = True
    if node is not None and name is not None and node.defaults.get(name) is not None:
        return TRUE
    if name in _optional(place):
        clears = place.origin == ARGS and node is not None and node.may_clear(name)
        if clears and default is not None and value.is_of({NULL}) and default:
            if default is _IN:
                value.end_if({NULL}, value.unknown)
            return TRUE
        return negated(value.among({ABSENT, NULL} if place.origin == ARGS else {ABSENT}))
    if place.origin not in (HISTORY, RESULT):
        declared = node is not None and name in node.fields
        expected = len(place.name) == 1 or (as_field and place.origin != STATE)
        if declared or (expected and not (node is not None and node.collection)):
            value.end_if({ABSENT}, value.unknown)
    return negated(value.among({ABSENT}))


def get(record: Input, key: Any, default: Any, *, as_field: bool) -> Any:
    key = settled(key)
    found = has(record, key, as_field=as_field, default=default)
    return field(record, key) if current.path.holds(found) else default


def keys(record: Input) -> list[Any]:
    place = record.place
    if (len(place.name) == 1 and place.origin != RESULT) or (place.node is not None and place.node.fields):
        raise Unsupported("going through the fields of a record")
    return [Text(place.key(index).text) for index in range(count(record))]


def pairs(record: Input) -> list[tuple[Any, Any]]:
    return [(key, field(record, key)) for key in keys(record)]


def item_at(sequence: Input, index: int) -> Input:
    if sequence.summary:
        raise TooLong
    current.path.end_if(f"(<= {sequence.place.length} {index})", CRASH)
    return Input(sequence.place.item(index))


def holds_item(sequence: Input, wanted: Any) -> Term:
    """`in`, for a list of any length. Past the first items, an unknown function says how the search ends."""
    if sequence.summary:
        raise TooLong
    place, path = sequence.place, current.path
    argument = (as_text(wanted), "String") if kind_of(wanted) == TEXT else (as_number(wanted).term, "Real")
    found, missed, stopped = "1", "0", "2"
    term = place.world.unknown((place.name, "rest"), "Int", [*place.arguments, argument])
    place.world.know(f"(<= 0 {term} {1 if place.origin == RESULT else 2})")
    place.world.wish(1, f"(= {term} {missed})")
    place.world.expect(f"(< {term} {stopped})")
    for index in reversed(range(ITEMS)):
        item = Input(place.item(index))
        null = FALSE if place.origin == RESULT else item.place.among({NULL})
        here = choice(null, stopped, choice(matches(item, wanted), found, term))
        term = choice(f"(<= {place.length} {index})", missed, here)
    term = place.world.short(term, "Int")
    if place.origin != RESULT:
        path.end_if(f"(= {term} {stopped})", sequence.unknown)
    return f"(= {term} {found})"


def take_whole(value: Any) -> None:
    """What it takes to print a value or hand it to a toolbox: no null, and nothing malformed inside."""
    if type(known(value)) is Input:
        if value.kinds & {LIST, RECORD}:
            if value.summary:
                raise TooLong
            current.path.end_if(value.place.spoilt, CRASH)
    elif type(value) in (list, tuple, set, frozenset, dict):
        for part in value.items() if type(value) is dict else value:
            take_whole(part)
    elif type(value) is Items:
        raise Unsupported("handing on the messages whole")
    elif type(value) is not ActionInput:
        kind_of(value)
