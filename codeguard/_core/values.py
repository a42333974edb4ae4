"""Plain data: JSON values, with decimals for fractions inside rules."""

import json
import re
import unicodedata
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from math import isfinite
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import MalformedError


def parse_json(text: str | bytes) -> Any:
    """Parse JSON that every parser reads alike: no repeated keys, NaN or infinity."""
    if len(text) > 2 * limits.ACTION_CHARACTERS:
        raise MalformedError(f"the JSON is longer than {2 * limits.ACTION_CHARACTERS:,} characters")
    try:
        return json.loads(text, object_pairs_hook=unique_keys, parse_constant=no_constant)
    except RecursionError:
        raise MalformedError(f"the JSON is nested deeper than {limits.NESTING} levels") from None
    except MalformedError:
        raise
    except ValueError as error:
        raise MalformedError(f"not valid JSON: {error}") from None


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise MalformedError(f"duplicate JSON key {brief(key)}")
        found[key] = value
    return found


def no_constant(name: str) -> None:
    raise MalformedError(f"{name} is not a JSON number")


def simplify(value: Any) -> Any:
    """Turn one level of a common Python value into dict, list, str, int, float, Decimal, bool or None."""
    if value is None or type(value) in (str, int, float, bool, dict, list, Decimal):
        return value
    if isinstance(value, Enum):
        return simplify(value.value)
    if isinstance(value, str):
        return "".join(str.__iter__(value))
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, date | time):
        return value.isoformat()
    kind = type(value)
    if hasattr(kind, "__pydantic_fields__") or hasattr(kind, "__dataclass_fields__"):
        import dataclasses

        if dataclasses.is_dataclass(kind):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
        # A model's own schema knows a field by its alias, and one written by hand may use its name.
        fields, aliases = dict(value), _aliases(kind)
        return fields | {alias: fields[name] for name, alias in aliases.items() if name in fields}
    if hasattr(kind, "__fspath__") or kind.__name__ == "UUID":
        return str(value)
    raise MalformedError(f"{a_type(value)} is not plain data")


def simplified(value: Any) -> Any:
    """As `simplify`, but what is not plain data stays as it is."""
    try:
        return simplify(value)
    except MalformedError:
        return value


def dumped(value: Any) -> Any:
    """The SDKs' own calls and messages are pydantic models. Anything else stays as it is."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def a_type(value: Any) -> str:
    """A value's type for a message: "a list", "an int"."""
    name = type(value).__name__
    return f"{'an' if name[:1].lower() in 'aeio' else 'a'} {name}"


def read_path(value: Any, path: str) -> Any:
    """Follow a dotted path through mappings and lists. Gives None where it leads nowhere."""
    found = value
    for part in path.split("."):
        found = found if isinstance(found, Mapping) else simplified(found)
        if isinstance(found, list):
            found = found[int(part)] if part.isdecimal() and int(part) < len(found) else None
        else:
            found = found.get(part) if isinstance(found, Mapping) else None
    found = simplified(found)
    # A key may hold a dot, but one that the agent adds must not stand in for the nested value.
    return value.get(path) if found is None and isinstance(value, Mapping) else found


def _aliases(kind: type) -> dict[str, str]:
    """What a pydantic model's JSON Schema calls those fields that have another name in Python."""
    found = {}
    for name, field in getattr(kind, "__pydantic_fields__", {}).items():
        given = field.validation_alias or field.alias
        paths = [getattr(choice, "path", [choice]) for choice in getattr(given, "choices", [given])]
        alias = next((path[0] for path in paths if len(path) == 1 and isinstance(path[0], str)), name)
        if alias != name:
            found[name] = alias
    return found


def copy_arguments(args: Mapping[str, Any]) -> dict[str, Any]:
    """A private copy in JSON values alone, within the limits on an action's size."""
    copy = dict(args)
    characters = 0
    # Most calls hold a few strings and numbers, and need no more than this loop.
    for key, value in copy.items():
        kind = type(value)
        if type(key) is not str:
            break
        characters += len(key)
        if kind is str:
            characters += len(value)
        elif kind is int:
            if value.bit_length() > limits.INTEGER_BITS:
                break
        elif not (kind is bool or (kind is float and isfinite(value))):
            break
    else:
        if characters <= limits.ACTION_CHARACTERS and len(copy) < limits.ACTION_VALUES:
            return copy
    return dict(_copy(copy, 0, [limits.ACTION_VALUES, limits.ACTION_CHARACTERS]))


def _copy(value: Any, depth: int, left: list[int]) -> Any:
    left[0] -= 1
    if left[0] < 0:
        raise MalformedError(f"the arguments hold more than {limits.ACTION_VALUES:,} values")
    if depth > limits.NESTING:
        raise MalformedError(f"the arguments are nested deeper than {limits.NESTING} levels")
    given, value = value, simplify(value)
    kind = type(value)
    if kind is dict and given is not value:
        # The tool is called with these, so each field stands once, as the schema names it.
        aliases = _aliases(type(given))
        value = {key: item for key, item in value.items() if key not in aliases or key in aliases.values()}
    if kind is str:
        left[1] -= len(value)
        if left[1] < 0:
            raise MalformedError(f"the arguments hold more than {limits.ACTION_CHARACTERS:,} characters")
    elif kind is dict:
        if not all(isinstance(key, str) for key in value):
            raise MalformedError("the names of arguments must be strings")
        return {_copy(key, depth, left): _copy(item, depth + 1, left) for key, item in value.items()}
    elif kind is list:
        return [_copy(item, depth + 1, left) for item in value]
    elif kind is Decimal:
        exact = jsonable(value)
        if isinstance(exact, str):
            raise MalformedError(f"{brief(exact)} cannot be held exactly as a JSON number")
        return exact
    elif kind is float and not isfinite(value):
        raise MalformedError(f"{value} is not a finite number")
    elif kind is int and value.bit_length() > limits.INTEGER_BITS:
        raise MalformedError(f"an integer has more than {limits.INTEGER_BITS} bits")
    return value


def jsonable(value: Any, _depth: int = 0) -> Any:
    """Any value as JSON values, for showing and storing. What JSON cannot hold exactly becomes text."""
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if _depth > 2 * limits.NESTING:
        raise MalformedError("the data is nested too deeply, or contains itself")
    try:
        value = simplify(value)
    except MalformedError:
        return f"<{kind.__name__}>"
    if isinstance(value, dict):
        return {str(simplify(key)): jsonable(item, _depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [jsonable(item, _depth + 1) for item in value]
    if isinstance(value, Decimal):
        near = float(value) if value.is_finite() else None
        return near if near is not None and Decimal(repr(near)) == value else str(value)
    if isinstance(value, float) and not isfinite(value):
        return str(value)
    return value


def normal(text: str) -> str:
    """Text in the one form in which it is compared, NFC, where `o` with a combining mark is `ö`."""
    if text.isascii() or unicodedata.is_normalized("NFC", text):
        return text
    # Putting a run of marks in order takes quadratic time, and no language has a long one.
    for run in re.findall(r"[^\w\x00-\u02ff]{200,}", text):
        if "M" * 200 in "".join(unicodedata.category(character)[0] for character in run):
            raise MalformedError("a text has 200 or more combining marks in a row")
    # Three characters stay, since NFC would make `;` and a backtick of two, and hide a `>` with the third.
    # So does the Kelvin sign: as a K, it would let a look-alike address pass for the real one.
    return re.sub("[^\u037e\u1fef\u0338\u212a]+", lambda run: unicodedata.normalize("NFC", run[0]), text)


def split_camel_case(text: str) -> str:
    """With a space before each capital that follows a small letter: "apiKey" is "api Key"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)


def brief(value: Any, width: int = 60) -> str:
    """A value's repr, short enough for a message."""
    text = repr(value[: width + 1] if isinstance(value, str) else value)
    return text if len(text) <= width else text[: width - 1] + "…"
