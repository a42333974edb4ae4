"""The short way in for most calls: a few texts and numbers that fit their schema just as they are.

It may only accept. Any other call is copied, held to the limits and validated in full.
"""

from typing import Any

from codeguard._core.schema import Node

# For each field: the types, and the texts, that need no further look.
FlatFields = dict[str, frozenset[type | str]]

# So far below the limits on an action that they need no counting.
_FIELDS, _CHARACTERS, _LEAST, _MOST = 100, 10_000, -(2**53), 2**53


def flat_fields(node: Node) -> FlatFields | None:
    """None if the schema asks more of a call than that each field fits, or adds to it."""
    whole = node.bounds or node.enumerated or node.options or node.defaults
    if whole or not node.plain or dict not in node.types or len(node.fields) > _FIELDS:
        return None
    return {
        name: (field.settled & {str, int, float, bool}) | (frozenset() if field.bounds else field.texts)
        for name, field in node.fields.items()
    }


def is_flat(args: dict[str, Any], fields: FlatFields) -> bool:
    try:
        for name, value in args.items():
            if type(name) is not str:
                return False
            if type(value) is str:
                if len(value) > _CHARACTERS or not (str in fields[name] or value in fields[name]):
                    return False
            elif type(value) not in fields[name] or not _LEAST < value < _MOST:
                return False
    except KeyError:
        return False
    return True
