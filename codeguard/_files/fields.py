"""The one reader of the mappings that people write for us: front matter, cases and includes.

Every policy's load comes here, and importing pydantic would add half again to the time of a first verdict.
"""

from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_origin

from codeguard._core.errors import PolicyError
from codeguard._files.text import did_you_mean

YES_NO = {"yes": True, "no": False, "on": True, "off": False}
_NAMES = {dict: "mapping", str: "name"}


def read_fields(given: Any, what: str, kinds: Mapping[str, Any], form: str = "") -> dict[str, Any]:
    """The fields that are not null, each read as its kind. `form` shows what the mapping looks like."""
    if not isinstance(given, Mapping):
        raise PolicyError(f"{what} must be a mapping.", form)
    for key in given:
        if key not in kinds:
            raise PolicyError(f"{what} has no key {key!r}.", f"{did_you_mean(key, kinds)} {form}".strip())
    return {key: _field(key, value, kinds[key]) for key, value in given.items() if value is not None}


def _field(key: str, value: Any, kind: Any) -> Any:
    """A kind is a type, `list[type]`, or a tuple of the words to choose from."""
    read: Any
    if isinstance(kind, tuple):
        read, wanted = str(value).strip().lower(), f"is {', '.join(kind[:-1])} or {kind[-1]}"
        fits = read in kind
    elif kind is bool:
        read, wanted = YES_NO.get(str(value).lower(), value), "is true or false"
        fits = isinstance(read, bool)
    elif get_args(kind):
        item = get_origin(get_args(kind)[0]) or get_args(kind)[0]
        read, wanted = several(value), f"must be a list of {_NAMES[item]}s"
        fits = all(isinstance(each, item) for each in read)
    else:
        read, wanted = value, f"must be a {_NAMES.get(kind)}"
        fits = isinstance(read, kind)
    if not fits:
        raise PolicyError(f"`{key}` {wanted}, not {value!r:.60}.")
    return read


def several(value: Any) -> list[Any]:
    """One thing where a list belongs is a list of one."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return [] if value is None else [value]


def copy_data(value: Any) -> Any:
    """A copy of nested mappings and lists, which later changes to the original do not reach."""
    if isinstance(value, Mapping):
        return {key: copy_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [copy_data(item) for item in value]
    return value
