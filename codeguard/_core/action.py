"""An action, and the forms in which providers and frameworks hand one over."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from codeguard._core.errors import MalformedError
from codeguard._core.values import a_type, brief, parse_json

_ARGUMENT_KEYS = ("args", "arguments", "input")
# What the supported forms carry beside a name and arguments. Anything else may be a misplaced argument.
_ENVELOPE = frozenset(
    {"id", "call_id", "type", "index", "status", "_meta", "meta", "task", "cache_control", "caller"}
)
_FORMS = 'give {"tool": NAME, "args": {...}}, or a tool call from OpenAI, Anthropic, MCP or LangChain'


@dataclass(frozen=True, slots=True, init=False)
class Action:
    """A tool call that an agent proposes. One without a `tool` meets every rule."""

    tool: str | None
    args: Mapping[str, Any]
    id: str | None

    def __init__(self, tool: str | None = None, args: Mapping[str, Any] | None = None, id: str | None = None):
        _set_tool(self, tool)
        _set_args(self, {} if args is None else args)
        _set_id(self, id)


class SentAction(Action):
    """A call whose tool gets the arguments as they are, so it must pass without the schema's defaults too."""

    __slots__ = ()


# Every check builds an Action, and the `__init__` that a frozen dataclass gets takes twice as long.
_set_tool, _set_args, _set_id = (vars(Action)[name].__set__ for name in ("tool", "args", "id"))


class ActionDraft:
    """Quicker still, for the path of most checks: set its fields, and then its `__class__`."""

    __slots__ = Action.__slots__


def parse_action(action: Any) -> Action:
    """Read any supported form. The arguments are not yet validated."""
    return Action(*unpack_action(action))


def unpack_action(action: Any) -> tuple[str | None, Mapping[str, Any], str | None]:
    """The tool, arguments and call id of any supported form."""
    if type(action) is dict and len(action) == 2:
        tool, args = action.get("tool"), action.get("args")
        if type(tool) is str and type(args) is dict and tool:
            return tool, args, None
    if isinstance(action, Action):
        if type(action.tool) is str and type(action.args) is dict and action.tool:
            return action.tool, action.args, None if action.id is None else _id(action.id)
        if action.tool is None:
            args = {"text": action.args} if isinstance(action.args, str) else action.args
            return None, _arguments(args), _id(action.id)
        return _name(action.tool), _arguments(action.args), _id(action.id)
    if isinstance(action, str):
        return None, {"text": action}, None
    if hasattr(action, "model_dump"):
        action = action.model_dump(exclude_none=False)
    if not isinstance(action, Mapping):
        raise MalformedError(f"{a_type(action)} is not an action: {_FORMS}")
    return _from_mapping({key: value for key, value in action.items() if value is not None})


def _from_mapping(call: dict[str, Any]) -> tuple[str, Mapping[str, Any], str | None]:
    call_id = call.get("call_id", call.get("id"))
    if call.get("type") == "invalid_tool_call":
        raise MalformedError("the framework could not parse this tool call")
    if call.get("method") == "tools/call" and isinstance(call.get("params"), Mapping):
        call = dict(call["params"])
    elif isinstance(call.get("function"), Mapping) and call.keys() <= _ENVELOPE | {"function"}:
        call = dict(call["function"])
        call.pop("parsed_arguments", None)
    names = [key for key in ("tool", "name") if key in call]
    holders = [key for key in _ARGUMENT_KEYS if key in call]
    strays = [key for key in call if key not in _ENVELOPE and key not in names and key not in holders]
    if len(names) != 1 or len(holders) > 1 or strays:
        raise MalformedError(f"a mapping with the keys {brief(list(call), 120)} is not an action: {_FORMS}")
    args = call[holders[0]] if holders else None
    return _name(call[names[0]]), _arguments(args), _id(call_id)


def _id(call_id: Any) -> str | None:
    return None if call_id is None else str(call_id) or None


def _name(tool: Any) -> str:
    if not isinstance(tool, str) or not tool:
        raise MalformedError("a tool's name must be a non-empty string")
    return "".join(str.__iter__(tool))


def _arguments(args: Any) -> Mapping[str, Any]:
    if isinstance(args, str):
        args = parse_json(args) if args.strip() else {}
    if args is None:
        return {}
    if not isinstance(args, Mapping):
        raise MalformedError(f"the arguments must be an object, not {a_type(args)}")
    return args
