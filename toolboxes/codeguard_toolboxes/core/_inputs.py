"""Checks on the values that rules pass in, most of which an agent chose."""

from typing import Any

from codeguard import Refuse

MAX_CHARACTERS = 1_000_000
MAX_ITEMS = 200_000


def unreadable(value: object, wanted: str) -> Refuse:
    shown = repr(value[:60]) if isinstance(value, str) else f"a value of type {type(value).__name__}"
    return Refuse(f"{'null' if value is None else shown} is not {wanted}", "clarify")


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise unreadable(value, "text")
    if len(value) > MAX_CHARACTERS:
        raise Refuse(f"the text is too long to check; keep it under {MAX_CHARACTERS:,} characters")
    return value


def as_list(value: object) -> list[Any]:
    if not isinstance(value, list | tuple | set | frozenset):
        raise unreadable(value, "a list")
    if len(value) > MAX_ITEMS:
        raise Refuse(f"the list is too long to check; keep it under {MAX_ITEMS:,} items")
    return list(value)
