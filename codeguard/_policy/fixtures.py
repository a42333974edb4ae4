"""`lookups:` and `fixtures:`, checked against the tools that they name."""

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from codeguard._core.errors import MalformedError, PolicyError, located
from codeguard._core.results import parse_record, parse_result
from codeguard._core.rules import Tool
from codeguard._core.schema import Node
from codeguard._core.validation import Mismatch
from codeguard._core.values import copy_arguments, jsonable
from codeguard._files.text import did_you_mean

_KEYS = ("function", "args", "kwargs", "result")
_FORM = "A fixture looks like {function: get_order, args: {order_id: A-1}, result: {status: pending}}."


def read_lookups(given: Iterable[tuple[Any, str]], tools: Sequence[Tool]) -> tuple[str, ...]:
    """The names, each given with its place. A policy with no tools gets them later, from an adapter."""
    known = [tool.name for tool in tools]
    names: dict[str, None] = {}
    for name, where in given:
        with located(where):
            if not isinstance(name, str):
                cause = f"`lookups` lists the names of tools, not {name!r:.60}."
                raise PolicyError(cause, "The functions go to Guard(lookups=[...]).")
            if known and name not in known:
                raise PolicyError(f"the lookup {name!r} is not among the tools.", did_you_mean(name, known))
            called = code_name(name)
            if not called.isidentifier() or keyword.iskeyword(called) or called.startswith("_"):
                raise PolicyError(f"rules cannot call {name!r}, which is no Python name.", "Rename the tool.")
            if twins := [other for other in (*known, *names) if other != name and code_name(other) == called]:
                raise PolicyError(f"rules cannot tell {name!r} from {twins[0]!r}.", "Rename one of them.")
        names[name] = None
    return tuple(names)


def code_name(tool: str) -> str:
    """What a rule's code calls a lookup: `get_order` for the tool `get-order`."""
    return re.sub(r"\W", "_", tool)


def read_fixtures(
    given: Iterable[tuple[Any, str]], tools: Sequence[Tool], lookups: Sequence[str]
) -> tuple[Mapping[str, Any], ...]:
    """Each as {"function", "args", "result"}, with its arguments by name and JSON text parsed."""
    known: dict[str, Tool | None] = {**dict.fromkeys(lookups), **{tool.name: tool for tool in tools}}
    fixtures = []
    for call, where in given:
        if not isinstance(call, Mapping) or not {"function", "result"} <= call.keys() <= set(_KEYS):
            raise PolicyError(f"{call!r:.60} is not a fixture.", _FORM, where)
        if (name := str(call["function"])) not in known:
            problem = f"the fixture is for {name!r}, which is not among the tools."
            raise PolicyError(problem, did_you_mean(name, known), where)
        try:
            args = _arguments(call, known[name])
        except MalformedError as error:
            cause = error.at("args") if isinstance(error, Mismatch) else error
            raise PolicyError(f"the fixture does not fit {name}: {cause}", place=where) from None
        parse = parse_record if name in lookups else parse_result
        fixtures.append({"function": name, "args": args, "result": jsonable(parse(call["result"]))})
    return tuple(fixtures)


def needed(tool: Tool) -> list[str]:
    """The arguments that a call must give. A strict schema requires the optional ones too."""

    def is_optional(field: Any) -> bool:
        return isinstance(field, Mapping) and (
            "default" in field
            or "null" in field.get("type", ())
            or any(map(is_optional, field.get("anyOf", ())))
        )

    fields = tool.parameters.get("properties", {})
    return [key for key in tool.parameters.get("required", ()) if not is_optional(fields.get(key))]


def _arguments(call: Mapping[str, Any], tool: Tool | None) -> dict[str, Any]:
    fields = list(tool.parameters.get("properties", ())) if tool else []
    args, kwargs = call.get("args") or {}, call.get("kwargs") or {}
    if isinstance(args, list | tuple) and len(args) <= len(fields):
        args = dict(zip(fields, args, strict=False))
    if not isinstance(args, Mapping) or not isinstance(kwargs, Mapping):
        raise MalformedError("give its arguments by name")
    args = copy_arguments({**args, **kwargs})
    # One that says nothing of arguments answers every call.
    if tool is None or not call.keys() & {"args", "kwargs"}:
        return args
    if fields and (unknown := [key for key in args if key not in fields]):
        raise MalformedError(f"it has no argument {unknown[0]!r}. {did_you_mean(unknown[0], fields)}")
    if missing := [key for key in needed(tool) if key not in args]:
        raise MalformedError(f"it lacks the argument {missing[0]!r}")
    return {key: value for key, value in Node(tool.parameters).clean(dict(args)).items() if key in args}
