"""Reads what models reply, however it is fenced or wrapped in chat."""

import ast
import json
import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from codeguard._core.rules import ANY_TOOL, Shape
from codeguard._files.text import did_you_mean

_FENCED = re.compile(
    r"^[ \t]*(`{3,}|~{3,})[^\n`]*\n(.*?)(?:\n[ \t]*\1|\1[ \t]*$|\Z)", re.DOTALL | re.MULTILINE
)
_DEFINITION = re.compile(r"^[ \t]*def +\w+ *\(", re.MULTILINE)
_MOMENT = re.compile(r"^[ \t]*def +(?:check|finish|after) *\(", re.MULTILINE)
_CODE_START = re.compile(r"^(?:[ \t]*def |import |from \w[\w.]* import |[A-Za-z_]\w* = )", re.MULTILINE)
_HEADER = re.compile(
    r"^[ \t>*#_-]*(plan|moment|tools|toolboxes|unchecked|missing|background|not enforceable)"
    r"[*_]*:[*_]*[ \t]*(.*)$",
    re.IGNORECASE,
)
_NOTHING = ("", "none", "n/a", "nothing", "-", "[]")


@dataclass(frozen=True)
class Answer:
    """A reply to a request for a plan or for code. Every part may be missing."""

    code: str
    plan: str
    # The lines of the form "Tools: ...", by their names in lower case.
    headers: dict[str, str]

    def said(self, header: str) -> str:
        value = self.headers.get(header, "")
        return "" if value.lower().strip(" .\"'`") in _NOTHING else value

    def names(self, header: str) -> list[str]:
        return names_in(self.said(header))


def names_in(line: str) -> list[str]:
    return [name for part in line.split(",") if (name := part.strip(" \"'`*.[]"))]


def read_answer(reply: str) -> Answer:
    reply = reply.replace("\r\n", "\n")
    reply = re.sub(r"(?<=\S)[ \t]+(```py)", r"\n\1", reply)
    blocks = [found[2] for found in _FENCED.finditer(reply) if _DEFINITION.search(found[2])]
    if blocks:
        # A model that corrects itself puts its final version last.
        code = ([block for block in blocks if _MOMENT.search(block)] or blocks)[-1]
        prose = _FENCED.split(reply)[0]
    else:
        prose, code = _split_bare(reply)
    headers: dict[str, str] = {}
    plan: list[str] = []
    for line in prose.splitlines():
        found = _HEADER.match(line)
        if found:
            headers[found[1].lower()] = found[2].strip()
            plan = [found[2]] if found[1].lower() == "plan" else plan
        elif not line.lstrip().startswith("```"):
            plan.append(line)
    code = textwrap.dedent(code).strip("\n").rstrip()
    return Answer(code and code + "\n", "\n".join(plan).strip(), headers)


def _split_bare(reply: str) -> tuple[str, str]:
    """Prose and code, where nothing fences the code."""
    start = _CODE_START.search(reply)
    if not start or not _DEFINITION.search(reply):
        return reply, ""
    prose, code = reply[: start.start()], textwrap.dedent(reply[start.start() :])
    # Only a paragraph that stands apart, unindented, and is not Python can be closing chat.
    for gap in re.finditer(r"\n\n(?=[A-Z][a-z']* [a-z])", code):
        if not _parses(code) and _parses(code[: gap.start()]):
            return prose, code[: gap.start()]
    return prose, code


def _parses(code: str) -> bool:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def read_json(reply: str, keys: Collection[str]) -> dict[str, Any] | None:
    """The last JSON object in the reply that has one of `keys`."""
    found, position = None, 0
    while (start := reply.find("{", position)) >= 0:
        try:
            value, position = json.JSONDecoder(parse_constant=str).raw_decode(reply, start)
        except (ValueError, RecursionError):
            position = start + 1
        else:
            found = value if any(key in value for key in keys) else found
    return found


def listed(value: Any) -> list[Any]:
    """A model often gives one thing where a list of one belongs."""
    return value if isinstance(value, list) else [] if value is None else [value]


def entries(value: Any) -> list[dict[str, Any]]:
    """A list of objects, in which a bare number stands for `{"sentences": number}`."""
    return [entry if isinstance(entry, dict) else {"sentences": entry} for entry in listed(value)]


def read_indexes(value: Any, count: int) -> list[int]:
    """The numbers below `count` that a reply lists."""
    numbers = {
        int(text) for item in listed(value) if re.fullmatch(r"\d{1,9}", text := str(item).strip("[] "))
    }
    return sorted(n for n in numbers if n < count)


def read_tools(names: list[Any], shape: Shape) -> tuple[tuple[str, ...] | None, list[str]]:
    """The tools named, in the shape's order (None for all), and a fault for each that does not exist.

    Prose in place of names counts as all, since a rule that runs too widely lets nothing through.
    """
    known = [tool.name for tool in shape.tools]
    unknown = [str(name) for name in names if name not in known]
    if ANY_TOOL in known or any(name.lower() in ("all", "any", "*") or " " in name for name in unknown):
        return None, []
    faults = [f'there is no tool "{name}". {did_you_mean(name, known)}' for name in unknown]
    return tuple(name for name in known if name in names) or None, [] if shape.inferred else faults
