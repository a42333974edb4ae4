"""Makes sure that the arguments which are judged are the arguments which run.

A framework validates arguments on their way to a tool, and its defaults, coercions and validators change
them. So the guard judges the result of that validation, and then proves that the tool will get the same.
"""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from codeguard._core import limits
from codeguard._core.action import unpack_action
from codeguard._core.errors import MalformedError
from codeguard._core.values import a_type, brief, copy_arguments, simplify

# From arguments to what the tool will see, by name, and what to hand to the host for that to happen.
Reader = Callable[[Any], tuple[Any, Any]]

_SCALARS = frozenset({str, int, float, bool, type(None)})


def unchanged(args: Any) -> tuple[Any, Any]:
    """The reader for a tool that gets its arguments as they are: a mapping, or one in JSON."""
    args = unpack_action({"tool": "any", "args": args})[1]
    return args, args


@dataclass(slots=True)
class ToolCall:
    """A call as the host has it. A host that validates or converts arguments gives a reader for that."""

    tool: str
    args: Any
    id: str | None = None
    read: Reader = unchanged
    # Reads arguments that the guard has coerced. None if the host can only run its own.
    rewrite: Reader | None = unchanged
    # Whether the host validates what `read` hands it once more, which may compute other defaults.
    validated_again: bool = False


def unknown_call(name: Any) -> ToolCall:
    """A call of a tool that the host does not have."""

    def read(args: Any) -> Any:
        raise MalformedError(f"there is no tool named {brief(name)}")

    return ToolCall(str(name), {}, None, read)


def view(read: Reader, args: Any) -> tuple[dict[str, Any], Any]:
    """What the tool would see, in JSON values, and what makes it see that."""
    try:
        seen, runnable = (args, args) if read is unchanged and type(args) is dict else read(args)
    except ValueError as error:
        if not hasattr(error, "errors"):
            raise
        faults = (f"{'.'.join(map(str, ('args', *each['loc'])))}: {each['msg']}" for each in error.errors())
        raise MalformedError("; ".join(faults)) from None
    if type(seen) is dict and _SCALARS.issuperset(map(type, seen.values())):
        return seen, runnable
    seen = plain(seen)
    if not isinstance(seen, dict):
        raise MalformedError(f"the arguments must be an object, not {a_type(seen)}")
    return copy_arguments(seen), runnable


def to_run(call: ToolCall, seen: dict[str, Any], runnable: Any, judged: Mapping[str, Any]) -> Any:
    """Arguments with which the tool sees what was judged, and no default that only its schema has."""
    for name, value in seen.items():
        if judged.get(name, ...) is not value:
            break
    else:
        return runnable
    asked = _only(judged, seen)
    if _same(seen, asked):
        return runnable
    if call.rewrite is not None:
        seen, runnable = view(call.rewrite, asked)
        if _same(seen, asked, any_spelling=True):
            return runnable
    names = [name for name in seen | asked if not _same(seen.get(name, ...), asked.get(name, ...))]
    raise MalformedError(
        f"The tool would not get the checked value of {', '.join(names) or 'an argument'}: "
        "give it explicitly, in the type that the schema names, and leave out what is null"
    )


def _only(judged: Any, seen: Any) -> Any:
    """A copy of `judged` without the fields that `seen` lacks."""
    if isinstance(judged, dict):
        return (
            {k: _only(v, seen[k]) for k, v in judged.items() if k in seen} if type(seen) is dict else judged
        )
    same_length = type(judged) is list is type(seen) and len(judged) == len(seen)
    return list(map(_only, judged, seen)) if same_length else judged


def _same(seen: Any, judged: Any, any_spelling: bool = False) -> bool:
    """Stricter than `==`, for which 1 is True. With `any_spelling`, 1.0 and "1" do pass for 1."""
    if type(seen) is dict is type(judged):
        return seen.keys() == judged.keys() and all(_same(seen[k], judged[k], any_spelling) for k in seen)
    if type(seen) is list is type(judged):
        return len(seen) == len(judged) and all(map(_same, seen, judged, [any_spelling] * len(seen)))
    if any_spelling and type(judged) in (int, float) and type(seen) in (int, float, str):
        is_plain = type(seen) is str and re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", seen)
        return bool(judged == (float(seen) if is_plain else seen))
    return type(seen) is type(judged) and seen == judged


def listed(args: Mapping[str, Any]) -> dict[str, Any]:
    """With lists for iterators, which the check would use up. Pydantic makes one of any `Iterable`."""
    return {
        name: list(value) if isinstance(value, Iterator) and not isinstance(value, io.IOBase) else value
        for name, value in args.items()
    }


def plain(value: Any, depth: int = 0) -> Any:
    """The values that an object really holds. Its serializers may mask, drop or change some."""
    if depth > limits.NESTING:
        raise MalformedError(f"the arguments are nested deeper than {limits.NESTING} levels")
    if (kind := type(value)) in _SCALARS:
        return value
    if isinstance(value, io.IOBase):
        raise MalformedError("checking an open file would use it up; pass its text, or `hide` it")
    if hasattr(kind, "get_secret_value"):
        return plain(value.get_secret_value(), depth + 1)
    if getattr(kind, "__pydantic_root_model__", False):
        return plain(value.root, depth + 1)
    fields_name = "__pydantic_fields__" if hasattr(kind, "__pydantic_fields__") else "__fields__"
    if fields := getattr(kind, fields_name, None):
        extra = getattr(value, "__pydantic_extra__", None) or {}
        value = extra | {_schema_name(name, field): getattr(value, name) for name, field in fields.items()}
    try:
        value = simplify(value)
    except MalformedError:
        from pydantic_core import to_jsonable_python

        try:
            return to_jsonable_python(value)
        except ValueError:
            raise MalformedError(f"{a_type(value)} is not plain data") from None
    if isinstance(value, dict):
        return {str(simplify(key)): plain(item, depth + 1) for key, item in value.items()}
    return [plain(item, depth + 1) for item in value] if isinstance(value, list) else value


def _schema_name(name: str, field: Any) -> str:
    """What a pydantic field is called in its JSON Schema."""
    alias = getattr(field, "validation_alias", None) or field.alias
    return next((each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)), name)
