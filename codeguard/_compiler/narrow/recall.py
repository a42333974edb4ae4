"""Shows the model remembered rules, where they are about the same fields and simple enough to imitate."""

import ast
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from codeguard._compiler.narrow.fields import Field
from codeguard._compiler.narrow.grammar import DENY

if TYPE_CHECKING:
    from codeguard._compiler.memory import Example

_READ = re.compile(r"(action\.args|context)((?:\['[^']+'\])+)")
_PLAIN = re.compile(r"(?:\s|[-+*<>=!(),\[\]]|[\d.]+|'[^']*'|\b(?:and|or|not|in|len)\b)*+")


def recalled(examples: Iterable["Example"], fields: Sequence[Field]) -> list[tuple[str, str]]:
    """(sentence, line of code) for each example that is one test of these fields."""
    lines = ((" ".join(example.policy.split()), _line(example.code, fields)) for example in examples)
    return [(text, line) for text, line in lines if line]


def _line(code: str, fields: Sequence[Field]) -> str | None:
    try:
        body = ast.parse(code).body
    except (SyntaxError, ValueError):
        return None
    match body:
        case [ast.FunctionDef(body=[ast.If(test, [ast.Return(ast.Call(ast.Name("deny")))], [])])]:
            source = ast.unparse(test).replace(".lower()", "")
        case _:
            return None
    names = {field.path: field.name for field in fields}

    def name(read: re.Match[str]) -> str:
        return names.get((read[1].removeprefix("action."), *re.findall("'([^']+)'", read[2])), "")

    if not all(map(name, _READ.finditer(source))) or not _PLAIN.fullmatch(_READ.sub("", source)):
        return None
    return f"{DENY} {_READ.sub(name, source)}".strip().replace("'", '"')
