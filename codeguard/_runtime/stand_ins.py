"""What an approval lifts when a toolbox has asked for a person, and has no result to carry on with.

The approver vouches for the function's answer and for nothing else. So the rule runs again on answers of
the function's type, and it objects only if it does so on all of them.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from codeguard._core.errors import Refuse
from codeguard._core.toolbox import Function
from codeguard._core.verdict import SEVERITY
from codeguard._sandbox.answers import Finding
from codeguard._sandbox.evaluate import Call
from codeguard._sandbox.language import ANSWERS
from codeguard._sandbox.syntax import parse

TRIES = 64


def after_approval(
    asked: Finding,
    code: str,
    run: Callable[[Call], list[Finding]],
    call: Call,
    functions: Mapping[str, Function],
) -> list[Finding]:
    """What takes the place of `asked`. `run` runs its rule alone. If nothing can tell, it is a hand-over."""
    tries: list[dict[str, Any]] = [{}]
    found = []

    def answer(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return call(name, args, kwargs)
        except Refuse as refusal:
            if refusal.decision != "escalate" or refusal.result is not None:
                raise
            if name in given:
                return given[name]
            tries.extend(given | {name: value} for value in answers_to_try(functions[name], code)[::-1])
            raise

    for _ in range(TRIES):
        if tries:
            given = tries.pop()
            if not (findings := run(answer)):
                return []
            found += [each for each in findings if not is_toolbox_question(each) and not each.crashed]
    mildest = min(found, key=lambda each: SEVERITY[each.decision], default=replace(asked, stopped=False))
    return [replace(mildest, rule=asked.rule)]


def answers_to_try(function: Function, code: str) -> list[Any]:
    """In the order in which they are tried. The words of a message decide nothing, and so give none."""
    nodes = list(ast.walk(parse(code)))
    answers = (n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "id", None) in ANSWERS)
    wording = {part for answer in answers for message in answer.args for part in ast.walk(message)}
    literals = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in wording]
    try:
        return list(_values(get_type_hints(function.call).get("return"), literals))
    except NameError:  # An annotation that cannot be read names no type.
        return []


def is_toolbox_question(finding: Finding) -> bool:
    return finding.stopped and finding.decision == "escalate"


def _values(kind: Any, literals: list[Any], depth: int = 0) -> Iterator[Any]:
    """Values of a type: the emptiest first, then those that the rule's code names."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        yield from (value for part in parts for value in _values(part, literals, depth))
    elif origin is Literal:
        yield from parts
    elif origin in (bool, NoneType):
        yield from (False, True) if origin is bool else (None,)
    elif origin is str:
        yield from dict.fromkeys(["", *(each for each in literals if type(each) is str)])
    elif origin in (int, float, Decimal):
        numbers = [each + step for each in literals if type(each) in (int, origin) for step in (0, 1)]
        yield from dict.fromkeys([0, *numbers])
    elif depth > 4:  # A record may contain its own kind.
        return
    elif is_typeddict(kind) or hasattr(kind, "__dataclass_fields__"):
        fields = get_type_hints(kind).items()
        yield {name: next(_values(field, literals, depth + 1), None) for name, field in fields}
    elif isinstance(origin, type) and issubclass(origin, Mapping):
        yield {}
    elif hasattr(origin, "__iter__"):
        yield []
        yield from ([item] for part in parts[:1] for item in _values(part, literals, depth + 1))
