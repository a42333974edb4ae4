"""YAML as its authors mean it: JSON's types, and nothing guessed.

PyYAML parses it into nodes. Its own constructor is not used, because that follows YAML 1.1 (`NO` is
false, `12:30` is 750, `010` is 8) and lets a repeated key win.
"""

import math
import re
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Any

import yaml

from codeguard._core.errors import PolicyError
from codeguard._core.limits import NESTING

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
# A leading zero or plus marks a code, such as a postcode or a phone number, so those stay text.
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,299})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
_CURLY = re.compile("[\u201c\u201e]([^\u201c\u201d]*)[\u201d\u201c]|\u2018([^\u2018]*)\u2019")
_LAYOUT = re.compile(r"^[ \xa0]*(?:-[ \xa0]+)*(?:[\w$]+:[ \xa0]+)?", re.MULTILINE)
_ALIASED_VALUES = 2_000_000
_TOO_DEEP = f"nested more than {2 * NESTING} levels deep, or inside itself."
# The composer in Python raises where the one in C would overflow the stack.
_BASES: Any = (yaml.composer.Composer, yaml.CBaseLoader) if yaml.__with_libyaml__ else (yaml.BaseLoader,)
_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "[\u201c\u201d\u2018]": 'Use straight quotes (") around values.',
    "^```": "Remove the code fence.",
}


def build(text: str, name: str, first_line: int, lines: dict[int, int]) -> Any:
    if "\xa0" in text:
        text = _LAYOUT.sub(lambda match: match[0].replace("\xa0", " "), text)
    try:
        return _Loader(text, name, first_line, lines).document()
    except RecursionError:
        raise PolicyError(_TOO_DEEP, place=name) from None
    except (yaml.YAMLError, UnicodeError) as error:
        problem = getattr(error, "problem", None) or getattr(error, "reason", None) or error
        rows = text.rstrip("\n").split("\n")
        index = min(getattr(getattr(error, "problem_mark", None), "line", 0), len(rows) - 1)
        cure = next((cure for sign, cure in _HINTS.items() if re.search(sign, rows[index])), "")
        if not cure and re.search("mapping values|alias", str(problem)):
            cure = "Check the indentation, and put text that holds a colon or a star in quotes."
        raise PolicyError(f"not valid YAML: {problem}.", cure, f"{name}:{first_line + index}") from None


class _Loader(*_BASES):  # type: ignore[misc]
    def __init__(self, text: str, name: str, first_line: int, lines: dict[int, int]) -> None:
        _BASES[-1].__init__(self, text)
        self.anchors: dict[str, Any] = {}
        self.file, self.first_line, self.lines = name, first_line, lines
        self.left = len(text) + _ALIASED_VALUES
        # What each list or mapping became, with its size, which an alias to it costs again.
        self.built: dict[Any, tuple[Any, int]] = {}

    def resolve(self, *_: Any) -> None:
        """A node has a tag only if one was written."""

    def fault(self, node: Any, cause: str, cure: str = "") -> PolicyError:
        return PolicyError(cause, cure, f"{self.file}:{self.first_line + node.start_mark.line}")

    def document(self) -> Any:
        nodes = [node for _ in iter(self.check_node, False) if (node := self.get_node()).value != ""]
        if nodes[1:]:
            raise self.fault(nodes[1], "a second YAML document starts here.", "Keep one in a file.")
        return self.value(nodes[0]) if nodes else None

    def value(self, node: Any, depth: int = 0, is_key: bool = False) -> Any:
        if node.tag not in (None, "tag:yaml.org,2002:str"):
            cause = f"YAML tags such as {node.tag} are not read."
            raise self.fault(node, cause, "If it is text, put it in quotes.")
        self.left -= 1
        if node.id == "scalar":
            return node.value if node.style or node.tag else self.scalar(node, is_key)
        if depth > 2 * NESTING:
            raise self.fault(node, _TOO_DEEP)
        if node in self.built:
            value, size = self.built[node]
            self.left -= size
            if self.left < 0:
                raise self.fault(node, f"aliases expand to more than {_ALIASED_VALUES:,} values.")
            return value
        left, listed = self.left, node.id == "sequence"
        if node.flow_style:
            self.refuse_cut_numbers(node.value if listed else chain(*node.value), listed)
        value = [self.value(item, depth + 1) for item in node.value] if listed else self.mapping(node, depth)
        self.built[node] = value, left - self.left
        self.lines[id(value)] = self.first_line + node.start_mark.line
        return value

    def mapping(self, node: Any, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged = []
        for key_node, value_node in node.value:
            key, value = self.value(key_node, depth + 1, is_key=True), self.value(value_node, depth + 1)
            if not isinstance(key, str):
                raise self.fault(key_node, "a key must be text.", "Put it in quotes.")
            if key in own:
                raise self.fault(key_node, f"the key {key!r} appears twice.", "Remove or rename one.")
            if key == "<<" and not key_node.style:
                merged += value if isinstance(value, list) else [value]
            else:
                own[key] = value
        for other in merged:
            if not isinstance(other, dict):
                raise self.fault(node, "`<<` can merge only mappings.")
            own |= {key: value for key, value in other.items() if key not in own}
        return own

    def refuse_cut_numbers(self, nodes: Iterable[Any], listed: bool) -> None:
        """Between brackets a comma ends a value, so `{spent: 1,500}` would be 1."""
        cut = r"(?<!\d)[1-9]\d{0,2},(\d{3}(?!\d)|0\d)" if listed else r"\d,\d"
        for first, second in pairwise(nodes):
            end, start = first.end_mark, second.start_mark
            touch = end.line == start.line and end.column + 1 == start.column
            bare = first.id == second.id == "scalar" and not (first.style or second.style)
            if touch and bare and re.search(cut, written := f"{first.value},{second.value}"):
                cure = "Drop the comma, or put a space after it."
                raise self.fault(first, f"{written} may be one number or two.", cure)

    def scalar(self, node: Any, is_key: bool) -> Any:
        text: str = node.value.strip("\xa0")
        if ":\xa0" in text:
            raise self.fault(node, "a non-breaking space follows a colon.", "Use a plain space, or quotes.")
        if quoted := _CURLY.fullmatch(text):
            return quoted[1] or quoted[2] or ""
        if text.startswith("\u201c") and "\u201d" not in text:
            raise self.fault(node, "a curly quote opens here and does not close.", 'Use straight quotes (").')
        if is_key:
            return text
        if (number := _NUMBER.fullmatch(text)) and math.isfinite(float(text)):
            return float(text) if number.lastindex else int(text)
        return _WORDS.get(text, text)
