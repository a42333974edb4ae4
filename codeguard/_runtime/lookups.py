"""Lookups: the agent's own read-only tools, as functions that rules call."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from codeguard._core.errors import MalformedError, PolicyError
from codeguard._core.failures import looks_failed, role_of
from codeguard._core.results import parse_record, text_of
from codeguard._core.rules import Tool
from codeguard._core.toolbox import LOOKUPS, Toolbox
from codeguard._core.values import a_type, brief, jsonable, normal, simplify
from codeguard._files.text import did_you_mean
from codeguard._policy import Policy
from codeguard._policy.fixtures import code_name, needed
from codeguard._sandbox.frame import Fault

Lookups = Mapping[str, Callable[..., Any]]

UNGUARDED = "__codeguard_unguarded__"
# Ends a rule with no objection: the call is a read of a record that does not exist, so it can show nothing.
NOTHING_TO_READ = "there is no such record to read"
_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
_ABOUT_THE_CALL = frozenset({"status", "state", "message", "detail", "reason", "code", "error"})


def lookups_toolbox(policy: Policy) -> list[Toolbox]:
    """The policy's lookups, if any, as a toolbox that answers from its fixtures.

    That is for cases alone: a check brings the real functions in its request.
    """
    tools = {tool.name: tool for tool in policy.tools}
    members = tuple(_sampled(name, tools.get(name), policy.fixtures) for name in policy.lookups)
    about = "The agent's own read-only tools. Call them with keywords. One that fails refuses by itself."
    return [Toolbox(LOOKUPS, about, members, lookups=True)] if members else []


def _sampled(name: str, tool: Tool | None, fixtures: Iterable[Mapping[str, Any]]) -> Callable[..., Any]:
    own = [fixture for fixture in fixtures if fixture["function"] == name]

    def lookup(**arguments: Any) -> Any:
        fitting = [f for f in own if all(arguments.get(key) == value for key, value in f["args"].items())]
        return max(fitting, key=lambda fixture: len(fixture["args"]))["result"] if fitting else None

    lookup.__name__, lookup.__doc__ = code_name(name), (tool and tool.description) or "A lookup."
    vars(lookup).update(tool=name, fixtures=own)
    if tool is not None and (
        tool.parameters.get("properties") or not tool.parameters.get("additionalProperties")
    ):
        required = needed(tool)
        with suppress(ValueError):  # An argument's name is not one that Python allows.
            parameters = [
                inspect.Parameter(
                    key,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=inspect.Parameter.empty if key in required else None,
                    annotation=_TYPES.get(str(isinstance(field, Mapping) and field.get("type")), Any),
                )
                for key, field in tool.parameters.get("properties", {}).items()
            ]
            vars(lookup)["__signature__"] = inspect.Signature(parameters, return_annotation=Any)
    return lookup


def tools_behind(policy: Policy) -> dict[str, str]:
    """For each lookup as a rule's code and `Verdict.calls` name it, the name of its tool."""
    return {code_name(name): name for name in policy.lookups}


def by_name(given: Any) -> dict[str, Callable[..., Any]]:
    """Functions, or a mapping of them, as `Guard(lookups=)` takes them."""
    if not isinstance(given, Mapping):
        several = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        given = {}
        for function in several:
            name = getattr(function, "__name__", None)
            if name in (None, "<lambda>") or given.setdefault(name, function) != function:
                raise PolicyError(
                    f"the lookup {brief(function)} is not a function with a name of its own. "
                    "Pass a mapping: lookups={NAME: function}."
                )
    for name, function in given.items():
        if not callable(function):
            raise PolicyError(f"the lookup {name!r} must be a function, not {a_type(function)}")
    # A tool that an adapter has wrapped would start a check inside the check.
    return {
        name: getattr(function, "__dict__", {}).get(UNGUARDED, function) for name, function in given.items()
    }


def require_declared(policy: Policy, bound: Lookups) -> None:
    if stray := [name for name in bound if name not in policy.lookups]:
        near = did_you_mean(stray[0], policy.lookups) if policy.lookups else ""
        raise PolicyError(
            f"the lookup {stray[0]!r} is bound, but the policy does not declare it.",
            f"Add it to `lookups:` if it only reads. {near}".strip(),
            policy.name,
        )


def require_bound(policy: Policy, bound: Lookups) -> None:
    if missing := [name for name in policy.lookups if name not in bound]:
        raise PolicyError(
            f"no function is bound to the lookup {', '.join(map(repr, missing))}.",
            f"Pass Guard(lookups=[{', '.join(policy.lookups)}]).",
            policy.name,
        )


def as_given(value: Any, sources: Any) -> Any:
    """Rules see text in one normal form, but a lookup must find the record that the call will change."""
    if isinstance(value, dict):
        return {key: as_given(item, sources) for key, item in value.items()}
    if isinstance(value, list):
        return [as_given(item, sources) for item in value]
    if not isinstance(value, str):
        return value
    for source in sources:
        forms = {text for text in leaves(source) if isinstance(text, str) and normal(text) == value}
        if len(forms) > 1:
            raise Fault(f"{brief(value)} is given in two Unicode forms, so it is unclear which to look up")
        if forms:
            return forms.pop()
    return value


def naming(policy: Policy, lookup: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """The arguments that say which record is meant. An optional one, such as `limit`, picks a view of it."""
    keys = (key for tool in policy.tools if tool.name == lookup for key in needed(tool))
    return {key: arguments[key] for key in keys if key in arguments} or arguments


def as_id(value: Any) -> str:
    """Ids that a tool may take for the same, such as 7 and "7", give the same text."""
    return normal(str(value)).strip().casefold()


def leaves(value: Any) -> Iterator[Any]:
    """The texts and numbers in a value, keys included."""
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield value


def read_result(result: Any) -> Any:
    """What a tool returned, as JSON values: text blocks are joined, and JSON text is parsed."""
    if isinstance(result, BaseException):
        raise result
    result = jsonable(_records(result.decode() if isinstance(result, bytes) else result))
    blocks = result if isinstance(result, list) else []
    if blocks and all(isinstance(b, dict) and b.get("type") == "text" and "text" in b for b in blocks):
        result = text_of(blocks) if len(blocks) == 1 else [parse_record(b["text"]) for b in blocks]
    return None if result == "null" else parse_record(result)


def _records(result: Any, path: str = "") -> Any:
    """Raises for a cursor, a generator or an ORM's object, in whose name a rule would find nothing amiss."""
    try:
        result = simplify(dict(result) if hasattr(result, "keys") else result)  # As a database's row has.
    except MalformedError as error:
        raise MalformedError(f"in result{path}, {error}: return it as text or a number") from None
    if isinstance(result, dict):
        return {key: _records(item, f"{path}[{key!r}]") for key, item in result.items()}
    if isinstance(result, list):
        return [_records(item, f"{path}[{index}]") for index, item in enumerate(result)]
    return result


def with_records(policy: Policy) -> tuple[Mapping[str, Any], ...]:
    """The fixtures that show a shape, and not how a lookup says that it has no record."""
    return tuple(
        {**f, "function": code_name(f["function"])} if f["function"] in policy.lookups else f
        for f in policy.fixtures
        if f["function"] not in policy.lookups or not _is_failure(f["result"])
    )


def is_absent(lookup: Callable[..., Any], arguments: Mapping[str, Any], result: Any) -> bool:
    """Whether it is a fact that there is no such record. Any other failure may be gone in a moment."""

    def reworded(fixture: Mapping[str, Any]) -> str:
        text = repr(fixture["result"])
        for key, value in fixture["args"].items():
            text = text.replace(str(value), str(arguments.get(key)))
        return text

    samples = vars(lookup)["fixtures"]
    return result is None or any(result == f["result"] or repr(result) == reworded(f) for f in samples)


def holds_no_record(lookup: Callable[..., Any], result: Any) -> bool:
    """Whether a result is a failure, or so unlike the fixtures that a rule would find nothing amiss in it."""
    fixtures = [f for f in vars(lookup)["fixtures"] if not _is_failure(f["result"])]
    if (failed := _is_failure(result)) or not fixtures:
        return failed
    if not isinstance(result, dict | list | str):  # A recording shows a number as text.
        return all(isinstance(f["result"], dict | list) for f in fixtures)
    samples: list[Any] = [f["result"] for f in fixtures if isinstance(f["result"], type(result))]
    if not (samples and isinstance(result, dict)):
        return not samples
    # A table's keys are data. One sample is told from a table only by holding the id that was asked for.
    has_id = any(value in samples[0].values() for f in fixtures for value in f["args"].values())
    fields = set(samples[0]).intersection(*samples)
    comparable = len(samples) > 1 or has_id or all(map(role_of, result))
    return comparable and any(key.replace("_", "").isalpha() for key in fields) and fields.isdisjoint(result)


def _is_failure(result: Any) -> bool:
    """Whether a result reports a failure. That of a failed payment is a record like any other."""
    if isinstance(result, list):
        return bool(result) and all(map(_is_failure, result))
    if isinstance(result, dict) and result.keys() - _ABOUT_THE_CALL:
        result = {key: value for key, value in result.items() if not _is_records_own(key, value, result)}
    return result is None or (not isinstance(result, int | float) and looks_failed(result))


def _is_records_own(key: str, value: Any, record: Mapping[str, Any]) -> bool:
    """Whether a field that would mean a failed write is, in a read, a fact about the thing read."""
    if key in ("status", "state", "outcome", "conclusion"):
        return isinstance(value, str) and value.lower() not in ("error", "not_found")
    if re.fullmatch(r"failure_?(reason|code|message)", key, re.IGNORECASE):
        return "status" in record
    return role_of(key) == "verdict" and key not in ("authenticated", "authorized", "allowed")
