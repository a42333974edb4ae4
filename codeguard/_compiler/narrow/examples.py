"""Tries conditions on the owner's examples."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from codeguard._compiler.narrow.conditions import Condition, Values, holds
from codeguard._compiler.narrow.fields import fields_of
from codeguard._core.action import unpack_action
from codeguard._core.errors import MalformedError
from codeguard._core.rules import ANY_TOOL, Case, Shape
from codeguard._core.schema import Node
from codeguard._core.values import copy_arguments


@dataclass(frozen=True)
class Known:
    """An example that is plainly allowed or plainly denied, as the values of its tool's fields."""

    tool: str
    values: Values
    denied: bool

    def meets(self, condition: Condition) -> bool | None:
        """None when the example lacks a value that the condition needs."""
        try:
            return holds(condition, self.values)
        except (KeyError, TypeError, AttributeError):
            return None


def known_from(case: Case, shape: Shape) -> Known | None:
    """None for an example that says nothing here. The compiler still runs it on the finished rules."""
    if case.moment != "check" or case.expect not in ("allow", "deny"):
        return None
    try:
        name, args, _ = unpack_action(case.action)
        tool = next((tool for tool in shape.tools if tool.name == (name or ANY_TOOL)), None)
        if tool is None:
            return None
        given = {
            "args": Node(tool.parameters).clean(copy_arguments(args)),
            "context": Node(shape.context or True).clean(copy_arguments(case.context)),
        }
    except MalformedError:
        return None
    values = {}
    for field in fields_of(tool, shape.context):
        value: Any = given
        for key in field.path:
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is not None:
            values[field.path] = Decimal(str(value)) if isinstance(value, float) else value
        elif field.empty_if_absent:
            values[field.path] = []
    return Known(tool.name, values, case.expect == "deny")
