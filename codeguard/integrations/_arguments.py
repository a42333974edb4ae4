"""Makes sure that the arguments which are judged are the arguments which run.

A framework validates arguments on their way to a tool, and its defaults, coercions and validators change
them. So the guard judges the result of that validation, and then proves that the tool will get the same.
"""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from codeguard._core import limits
from codeguard._core.action import Action
from codeguard._core.errors import MalformedError
from codeguard._core.values import copy_arguments, simplify
from codeguard._runs.stream import digest_of

# From arguments to what the tool will see, by name, and what to hand to the framework for that to happen.
Reader = Callable[[Any], tuple[Mapping[str, Any], Any]]


def unchanged(args: Any) -> tuple[Mapping[str, Any], Any]:
    """The reader for a tool that gets its arguments as they are."""
    return args, args


def listed(args: Mapping[str, Any]) -> dict[str, Any]:
    """With lists for iterators, which the check would use up. Pydantic makes one of any `Iterable`."""
    return {
        name: list(value) if isinstance(value, Iterator) and not isinstance(value, io.IOBase) else value
        for name, value in args.items()
    }


@dataclass(frozen=True)
class Call:
    """`read` reads the call's own arguments, and `rewrite` others in JSON form, where they are allowed."""

    tool: str
    args: Any
    id: str | None = None
    read: Reader = unchanged
    rewrite: Reader | None = unchanged

    def seen(self) -> dict[str, Any]:
        """What the tool would see, in JSON values."""
        return _view(self.read, self.args)[0]

    def to_run(self, judged: Mapping[str, Any], normalize: Callable[[Any], Mapping[str, Any]]) -> Any:
        """Arguments with which the tool sees `judged`. Raises MalformedError if there are none."""
        seen, runnable = _view(self.read, self.args)
        if _same(seen, judged):
            return runnable
        if self.rewrite is not None:
            seen, runnable = _view(self.rewrite, copy_arguments(judged))
            if digest_of(Action(None, normalize(seen))) == digest_of(Action(None, judged)):
                return runnable
        names = [name for name in {**seen, **judged} if not _same(seen.get(name), judged.get(name))]
        raise MalformedError(
            f"The tool would not get the checked value of {', '.join(names) or 'an argument'}: "
            "give it explicitly, in the type that the schema names"
        )


def _same(first: Any, second: Any) -> bool:
    """Stricter than `==`, for which 1, 1.0 and True are one value."""
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)


def _view(read: Reader, args: Any) -> tuple[dict[str, Any], Any]:
    try:
        seen, runnable = read(args)
    except ValueError as error:
        if not hasattr(error, "errors"):
            raise
        faults = (f"{'.'.join(map(str, ('args', *each['loc'])))}: {each['msg']}" for each in error.errors())
        raise MalformedError("; ".join(faults)) from None
    seen = plain(seen)
    if not isinstance(seen, dict):
        raise MalformedError(f"the arguments must be an object, not a {type(seen).__name__}")
    return copy_arguments(seen), runnable


def plain(value: Any, depth: int = 0) -> Any:
    """The values that an object really holds. Its serializers may mask, drop or change some."""
    if depth > limits.NESTING:
        raise MalformedError(f"the arguments are nested deeper than {limits.NESTING} levels")
    kind = type(value)
    if isinstance(value, io.IOBase):
        raise MalformedError(
            "an open file cannot be checked without using it up; pass its text, or `hide` it"
        )
    if hasattr(kind, "get_secret_value"):
        return plain(value.get_secret_value(), depth + 1)
    if getattr(kind, "__pydantic_root_model__", False):
        return plain(value.root, depth + 1)
    fields = getattr(
        kind, "__pydantic_fields__" if hasattr(kind, "__pydantic_fields__") else "__fields__", None
    )
    if fields:
        extra = getattr(value, "__pydantic_extra__", None) or {}
        value = {
            **extra,
            **{schema_name(name, field): getattr(value, name) for name, field in fields.items()},
        }
    try:
        value = simplify(value)
    except MalformedError:
        from pydantic_core import to_jsonable_python

        try:
            return to_jsonable_python(value)
        except ValueError:
            raise MalformedError(f"a {kind.__name__} is not plain data") from None
    if isinstance(value, dict):
        return {str(simplify(key)): plain(item, depth + 1) for key, item in value.items()}
    return [plain(item, depth + 1) for item in value] if isinstance(value, list) else value


def refuse_other_cases(args: Any, schema: Any) -> None:
    """Go's JSON decoder ignores case, so such a server would take `Amount` for the judged `amount`."""
    if isinstance(args, list):
        for item in args:
            refuse_other_cases(item, schema.get("items") if isinstance(schema, Mapping) else None)
    elif isinstance(args, dict) and isinstance(schema, Mapping):
        declared = schema.get("properties") or {}
        folded = {name.casefold(): name for name in declared}
        for name, value in args.items():
            if name not in declared and name.casefold() in folded:
                raise MalformedError(f"there is no argument {name!r}; write {folded[name.casefold()]!r}")
            refuse_other_cases(value, declared.get(name))


def schema_name(name: str, field: Any) -> str:
    """What a pydantic field is called in its JSON Schema."""
    alias = getattr(field, "validation_alias", None) or field.alias
    return next((each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)), name)
