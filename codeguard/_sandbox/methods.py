"""Guarded method calls. A rule never holds a bound method, so each call passes through here."""

from typing import Any

from codeguard._sandbox.builtins import ordered
from codeguard._sandbox.frame import Fault, charge
from codeguard._sandbox.language import CHANGING_METHODS, READING_METHODS
from codeguard._sandbox.operators import as_key, known, listed, pairs, weigh, writable
from codeguard._sandbox.views import Items, Record

_FAMILIES = {
    str: "str",
    dict: "dict",
    Record: "dict",
    list: "list",
    Items: "list",
    tuple: "list",
    set: "set",
    frozenset: "set",
}
# These may look at every character of their argument for each character of the text.
_QUADRATIC = frozenset({"strip", "lstrip", "rstrip", "rfind", "rsplit", "rpartition"})


def get_field(mapping: Any, key: str, default: Any = None) -> Any:
    """`.get` with a literal key, which names a field and not a member of a collection."""
    if type(mapping) is Record:
        return mapping._get(key, default, as_field=True)
    return call_method(mapping, "get", key, default)


def call_method(subject: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    family = _FAMILIES.get(type(known(subject)), "")
    if name in CHANGING_METHODS.get(family, ()):
        if type(subject) is not set:
            writable(subject)
    elif name not in READING_METHODS.get(family, ()):
        raise Fault(f"a {family or type(subject).__name__} has no method {name}() here")
    charge(4)
    if family == "str":
        return _text_method(subject, name, args, kwargs)
    if family == "dict":
        return _mapping_method(subject, name, args, kwargs)
    if family == "list":
        return _list_method(subject, name, args, kwargs)
    if name in ("add", "discard", "remove"):
        return getattr(subject, name)(*map(as_key, args), **kwargs)
    if name != "update":
        weigh(subject)
    return getattr(subject, name)(*[[as_key(item) for item in listed(arg)] for arg in args], **kwargs)


def _text_method(subject: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name == "join":
        parts = [known(part) for part in listed(*args, **kwargs)]
        charge((sum(len(part) + len(subject) for part in parts) >> 6) + len(parts))
        return subject.join(parts)
    given = [weigh(arg) for arg in (*args, *kwargs.values())]
    width = max((len(arg) for arg in given if type(arg) is str), default=0) >> 4
    work = len(subject) * (1 + (width if name in _QUADRATIC else min(width, 8)))
    charge(work >> (6 if subject.isascii() else 5))
    if name == "replace" and len(args) >= 2:
        charge((subject.count(args[0]) * (4 + len(args[1]))) >> 6)
    elif name in ("split", "rsplit", "splitlines"):
        charge(len(subject) >> 4)
    result = getattr(subject, name)(*args, **kwargs)
    if type(result) is list:
        charge(len(result) >> 1)
    return result


def _mapping_method(subject: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name == "update":
        return subject.update(*map(pairs, args), **kwargs)
    if name in ("get", "setdefault", "pop"):
        if not args:
            raise TypeError(f"{name}() needs a key")
        key = as_key(args[0]) if name == "setdefault" else weigh(args[0])
        if type(subject) is Record:
            return subject._get(key, {}.get(*args, **kwargs))
        return getattr(subject, name)(*args, **kwargs)
    if name == "keys":
        return listed(subject, *args, **kwargs)
    result = getattr(pairs(subject), name)(*args, **kwargs)
    return result if name == "copy" else list(result)


def _list_method(subject: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name == "sort":
        subject[:] = ordered(subject, *args, **kwargs)
        return None
    if name == "extend":
        return subject.extend(listed(*args, **kwargs))
    if name in ("count", "index", "remove"):
        for value in (subject, *args):
            weigh(value)
    elif name != "append":
        charge(len(subject) >> (1 if name == "copy" else 5))
    return getattr(subject, name)(*args, **kwargs)
