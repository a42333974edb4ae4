"""The action, the context and the history, read as the sandbox's views read them."""

from dataclasses import dataclass
from typing import Any

from codeguard._analysis.proofs import places, values
from codeguard._analysis.proofs.paths import CRASH, Setting, crash, path
from codeguard._analysis.proofs.places import ABSENT, BOOLEAN, MALFORMED, NULL, RECORD, TEXT, Place, World
from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, Unsupported, choice, negated
from codeguard._analysis.proofs.values import NESTED, Input, Text, Value, kind_of, settled, up_to_bound
from codeguard._core.rules import Schema
from codeguard._core.schema import Node
from codeguard._sandbox.views import ARGS, CONTEXT, HISTORY, RESULT, STATE, Items, view

_STEP = {
    "tool": {"type": "string"},
    "args": {"type": "object"},
    "result": {},
    "time": {"type": ["string", "null"], "format": "date-time"},
    "status": {"type": "string", "enum": ["ok", "failed", "pending", "unknown"]},
}
_MESSAGE = {
    "role": {"type": "string", "examples": ["user"]},
    "text": {"type": "string"},
    "time": _STEP["time"],
    "position": {"type": "integer"},
}
LOGS: dict[str, Schema] = {
    name: {"type": "array", "items": {"type": "object", "properties": fields, "required": list(fields)}}
    for name, fields in (("steps", _STEP), ("messages", _MESSAGE))
}
_LOG_NODES = {name: Node(schema) for name, schema in LOGS.items()}
_NOTHING = Node({"type": "null"})
_NAMES = Node({"type": "array", "items": {"type": "string", "examples": ["someone"]}})
# In place of a default, where the code asks with `in`.
_IN = object()


@dataclass(eq=False)
class ActionInput(Value):
    tool: str | Input
    args: Input


class History(Value):
    def log(self, name: str) -> Input:
        """Its "steps" or its "messages"."""
        return Input(path.world.root(name, HISTORY, _LOG_NODES[name], LOGS[name]))

    def entries(self, name: str) -> list["Entry"]:
        log = self.log(name).place
        return [Entry(log.item(index), index) for index in up_to_bound(log.length)]


class Entry(Value):
    """A step or a message."""

    def __init__(self, place: Place, index: int) -> None:
        self.place, self.index = place, index
        place.world.know(place.among({RECORD}))

    def get(self, name: str) -> Any:
        if name == "index":
            return self.index
        if name not in self.place.hint["properties"]:
            raise Unsupported(f"a step's {name}")
        part = self.place.field(name)
        never = {ABSENT, NULL} if name in ("status", "args", "role", "text", "position") else {ABSENT}
        part.world.know(negated(part.among(never)))
        return _read(part)


def parameters(world: World, setting: Setting) -> tuple[ActionInput, Input, History]:
    args = Input(world.root(ARGS, ARGS, setting.args, setting.hints[ARGS]))
    context = Input(world.root(CONTEXT, CONTEXT, setting.context, setting.hints[CONTEXT]))
    if isinstance(setting.tool, str):
        return ActionInput(setting.tool, args), context, History()
    if setting.tool is None:
        tool = world.root("no tool", ARGS, _NOTHING, gaps={NULL})
    else:
        tool = world.root("tool", ARGS, places.STRING, {"examples": ["some_other_tool"]})
        world.know(*(negated(world.equation(tool.text, name)) for name in ("", *sorted(setting.tool))))
    return ActionInput(Input(tool), args), context, History()


def _approvers() -> Place:
    """Like a toolbox's result, this holds no gaps."""
    return path.world.root("approved_by", RESULT, _NAMES, _NAMES.schema)


def approved() -> Term:
    return f"(> {_approvers().length} 0)"


def lifts() -> Term:
    """That an approval answers a toolbox's escalation. None does where the rule says whose counts."""
    return FALSE if "approved_by" in path.setting.code else approved()


def attribute(subject: Any, name: str) -> Any:
    match subject, name:
        case ActionInput(), "tool" | "args":
            return getattr(subject, name)
        case ActionInput(), "approved_by":
            return Input(_approvers())
        case Entry(), _:
            return subject.get(name)
        case History(), "messages":
            return Items(subject.entries(name))
        case Input(place), _ if place.origin == RESULT and name in (*_STEP, "index"):
            return field(settled(subject, {RECORD}), name)
    raise Unsupported(f"this use of .{name}")


def _read(place: Place) -> Input:
    value = Input(place)
    value.end_if({ABSENT}, CRASH if place.origin == RESULT else value.unknown)
    value.end_if({MALFORMED}, CRASH)
    return value


def _part(place: Place, key: Any) -> tuple[Place, str | None]:
    """The place under a key, with the key's name if the schema or the code has it."""
    if type(key := settled(key)) is str:
        return place.field(key), key
    names = sorted({*(place.node.fields if place.node else ()), *_optional(place)})
    if type(key) is Text:
        name = next((name for name in names if key == name), None)
        return (place.entry(key.term), None) if name is None else (place.field(name), name)
    if kind_of(key) in NESTED and type(key) not in (tuple, frozenset):
        crash()
    if key is None or (kind_of(key) == BOOLEAN and not names):
        return place.world.root(f"nowhere in {place.origin}", place.origin, _NOTHING, gaps={ABSENT}), None
    if names or not values.is_whole(key):
        raise Unsupported("a key that is neither text nor a whole number")
    if type(key) is int:
        return place.field(str(key)), None
    whole = f"(to_int {key.term})"
    spelt = f'(ite (< {whole} 0) (str.++ "-" (str.from_int (- {whole}))) (str.from_int {whole}))'
    return place.entry(spelt), None


def _optional(place: Place) -> set[str]:
    own = place.node.optional if place.node else set()
    return own | path.setting.optional if place.name == (ARGS,) else own


def field(record: Input, key: Any) -> Any:
    (part, name), node = _part(record.place, key), record.place.node
    if node is None or name not in node.defaults or not Input(part).is_of({ABSENT}):
        return _read(part)
    part.asked = True
    if type(node.defaults[name]) not in (str, int, bool, float) or name not in dict(node.filled):
        raise Unsupported("this default")
    return view(node.defaults[name], node.fields[name], part.origin, None, name)


def has(record: Input, key: Any, *, as_field: bool = False, default: Any = _IN) -> Term:
    (part, name), place = _part(record.place, key), record.place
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


def get(record: Input, key: Any, default: Any = None, *, as_field: bool = False) -> Any:
    key = settled(key)
    return field(record, key) if path.holds(has(record, key, as_field=as_field, default=default)) else default


def keys(record: Input) -> list[Text]:
    place = record.place
    if (len(place.name) == 1 and place.origin != RESULT) or (place.node is not None and place.node.fields):
        raise Unsupported("going through the fields of a record")
    return [Text(place.key(index).text) for index in up_to_bound(record.inside.length)]


def holds_item(sequence: Input, wanted: Any) -> Term:
    """`in`, for a list of any length. Past the first items, an unknown function says how the search ends."""
    place, world, is_text = sequence.inside, path.world, kind_of(wanted) == TEXT
    argument = (values.as_text(wanted), "String") if is_text else (values.as_number(wanted).term, "Real")
    missed, found, stopped = "0", "1", "2"
    term = world.unknown((place.name, "rest"), "Int", [*place.arguments, argument])
    world.know(f"(<= {missed} {term} {found if place.origin == RESULT else stopped})")
    world.wish(1, f"(= {term} {missed})")
    world.expect(f"(< {term} {stopped})")
    for index in reversed(range(places.ITEMS)):
        item = Input(place.item(index))
        null = FALSE if place.origin == RESULT else item.place.among({NULL})
        here = choice(null, stopped, choice(values.matches(item, wanted), found, term))
        term = choice(f"(<= {place.length} {index})", missed, here)
    term = world.short(term, "Int")
    if place.origin != RESULT:
        path.end_if(f"(= {term} {stopped})", sequence.unknown)
    return f"(= {term} {found})"


def take_whole(value: Any) -> None:
    """What it takes to print a value or hand it to a toolbox: no null, and nothing malformed inside."""
    if type(values.known(value)) is Input:
        if value.kinds & NESTED:
            path.end_if(value.inside.spoilt(), CRASH)
    elif type(value) is Items:
        raise Unsupported("handing on the messages whole")
    elif type(value) is not ActionInput and kind_of(value) in NESTED:
        for part in value.items() if type(value) is dict else value:
            take_whole(part)
