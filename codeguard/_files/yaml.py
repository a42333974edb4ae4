"""YAML as its authors mean it: JSON's types, and nothing guessed.

PyYAML parses. The values are built here from its events, because its own constructor follows YAML 1.1
(`NO` is false, `12:30` is 750, `010` is 8), lets a repeated key win, and recurses without limit.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from codeguard._core.errors import PolicyError
from codeguard._core.limits import NESTING

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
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
_MERGE = object()


class _Fault(Exception):
    """A mistake at the event that is being read."""


@dataclass
class _Open:
    """A mapping or list that has not ended yet."""

    value: Any
    anchor: str | None = None
    start: int = 0
    key: Any = None
    merged: list[Any] = field(default_factory=list)

    def add(self, value: Any) -> None:
        if isinstance(self.value, list):
            self.value.append(value)
        elif self.key is None:
            if value is not _MERGE and not isinstance(value, str):
                raise _Fault("a key must be text. Put it in quotes.")
            if value in self.value:
                raise _Fault(f"the key {value!r} appears twice. Remove or rename one.")
            self.key = value
        elif self.key is _MERGE:
            self.merged += value if isinstance(value, list) else [value]
            self.key = None
        else:
            self.value[self.key], self.key = value, None

    def close(self) -> Any:
        for other in self.merged:
            if not isinstance(other, dict):
                raise _Fault("`<<` can merge only mappings.")
            for key, value in other.items():
                self.value.setdefault(key, value)
        return self.value


def build(text: str, name: str, first_line: int, lines: dict[int, int]) -> Any:
    if "\xa0" in text:
        text = _LAYOUT.sub(lambda match: match[0].replace("\xa0", " "), text)
    stack = [_Open([])]
    anchors: dict[str | None, tuple[Any, int]] = {}
    count, line = 0, first_line
    event: Any
    try:
        for event in yaml.parse(text, _LOADER):
            top, line = stack[-1], first_line + event.start_mark.line
            count += 1
            if isinstance(event, yaml.ScalarEvent):
                value = _scalar(event, is_key=isinstance(top.value, dict) and top.key is None)
                anchors[event.anchor] = value, 1
                top.add(value)
            elif isinstance(event, yaml.CollectionStartEvent):
                _refuse_tag(event.tag)
                if len(stack) > 2 * NESTING:
                    raise _Fault(f"nested more than {2 * NESTING} levels deep.")
                value = {} if isinstance(event, yaml.MappingStartEvent) else []
                lines[id(value)] = line
                stack.append(_Open(value, event.anchor, count))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchors[top.anchor] = stack.pop().close(), count - top.start
                stack[-1].add(top.value)
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise _Fault(f"*{event.anchor} names no earlier anchor. If it is text, put it in quotes.")
                value, size = anchors[event.anchor]
                count += size
                if count > len(text) + _ALIASED_VALUES:
                    raise _Fault(f"aliases expand to more than {_ALIASED_VALUES:,} values.")
                top.add(value)
            if len(stack[0].value) > 1 and stack[0].value.pop() is not None:
                raise _Fault("a second YAML document ends here. Keep one in a file, with no `---` inside.")
    except _Fault as fault:
        raise PolicyError(f"{name}:{line}: {fault}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise PolicyError(_syntax_error(error, text, name, first_line, line)) from None
    return stack[0].value[0] if stack[0].value else None


def _refuse_tag(tag: str | None) -> None:
    if tag is not None:
        raise _Fault(f"YAML tags such as {tag} are not read. If it is text, put it in quotes.")


def _scalar(event: Any, is_key: bool) -> Any:
    text: str = event.value
    if event.tag == "tag:yaml.org,2002:str":
        return text
    _refuse_tag(event.tag)
    if event.style:
        return text
    if not text.isascii():
        text = text.strip("\xa0")
        if ":\xa0" in text:
            raise _Fault(
                "a non-breaking space follows a colon. Use a plain space, or put the text in quotes."
            )
        if quoted := _CURLY.fullmatch(text):
            return quoted[1] or quoted[2] or ""
        if text.startswith("\u201c") and "\u201d" not in text:
            raise _Fault('a curly quote opens here and does not close. Use straight quotes (").')
    if is_key:
        return _MERGE if text == "<<" else text
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        if number.lastindex is None:
            return int(text)
        return float(text) if math.isfinite(float(text)) else text
    return text


def _syntax_error(error: Exception, text: str, name: str, first_line: int, line: int) -> str:
    problem = getattr(error, "problem", None) or getattr(error, "reason", None) or error
    hint = ""
    if mark := getattr(error, "problem_mark", None):
        rows = text.rstrip("\n").split("\n")
        index = min(mark.line, len(rows) - 1)
        line = first_line + index
        if "\t" in rows[index]:
            hint = " Indent with spaces, not tabs."
        elif re.search("[\u201c\u201d\u2018]", rows[index]):
            hint = ' Use straight quotes (") around values.'
        elif "mapping values" in str(problem):
            hint = " Check the indentation, and put text that holds a colon in quotes."
    return f"{name}:{line}: not valid YAML: {problem}.{hint}"
