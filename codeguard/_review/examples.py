"""Add examples to a policy file, and leave every other byte of it as it was."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from codeguard._core.errors import PolicyError
from codeguard._core.rules import Case
from codeguard._core.values import jsonable
from codeguard._files.cases import case_data
from codeguard._files.paths import write_atomically
from codeguard._files.text import decode, unix_lines
from codeguard._policy import Policy, front_matter

_LINE_END = re.compile(r"\r\r\n|\r\n?|\n")


def add_examples(path: Path, cases: Sequence[Case]) -> None:
    """Raises PolicyError, with the examples in its message, if they cannot be added."""
    try:
        write_atomically(path.resolve(), _extended(path, cases))
    except (OSError, PolicyError) as error:
        raise PolicyError(
            f"{path} was left as it is: {error}\nAdd these under `examples:` yourself:\n{_items(cases, 2)}"
        ) from error


def _extended(path: Path, cases: Sequence[Case]) -> bytes:
    """The file's new bytes, once they have read back as the same policy with these examples added."""
    data = path.read_bytes()
    text = decode(data, str(path))
    raw = data.decode()
    before = Policy.load(path, text=text)
    newline = found[0] if (found := _LINE_END.search(raw)) else "\n"
    try:
        for start, end, insertion in reversed(_edits(text, str(path), cases)):
            raw = (
                raw[: _offset(raw, text, start)]
                + insertion.replace("\n", newline)
                + raw[_offset(raw, text, end) :]
            )
        after = Policy.load(path, text=unix_lines(raw))
    except (PolicyError, yaml.YAMLError):
        after = before
    same = all(after.hashes[key] == before.hashes[key] for key in ("policy", "schemas"))
    same = same and after.toolboxes == before.toolboxes and after.shadow == before.shadow
    if not same or _data(after.examples) != _data((*before.examples, *cases)):
        raise PolicyError("its front matter is laid out in a way that cannot be extended safely.")
    return raw.encode()


def _data(cases: Sequence[Case]) -> Any:
    return jsonable([case_data(case) for case in cases])


def _offset(raw: str, text: str, position: int) -> int:
    """Where a position in the text with plain line ends lies in the text as it was saved."""
    starts = [len(raw) - len(raw.lstrip("\ufeff")), *(match.end() for match in _LINE_END.finditer(raw))]
    return starts[text.count("\n", 0, position)] + position - (text.rfind("\n", 0, position) + 1)


def _edits(text: str, name: str, cases: Sequence[Case]) -> list[tuple[int, int, str]]:
    """(start, end, new text) for each change, in the order of the file."""
    parts = front_matter.split(text, name)
    if not parts.opening:
        return [(0, 0, f"---\nexamples:\n{_items(cases, 2)}---\n")]
    start, end = len(parts.opening), len(parts.opening) + len(parts.yaml)
    root = yaml.compose(parts.yaml.replace("\xa0", " "), yaml.SafeLoader)
    pairs = root.value if root else []
    margin = pairs[0][0].start_mark.column if pairs else 0
    place = next((n for n, (key, _) in enumerate(pairs) if key.value == "examples"), None)
    if place is None:
        return [(end, end, f"{' ' * margin}examples:\n{_items(cases, margin + 2)}")]
    node = pairs[place][1]
    first, last = start + node.start_mark.index, start + node.end_mark.index
    if place + 1 < len(pairs):
        end = start + pairs[place + 1][0].start_mark.index - margin
    # Comments and blank lines before the next key belong to it.
    while (row := text[text.rfind("\n", 0, end - 1) + 1 : end]).strip()[:1] in ("", "#") and row:
        end -= len(row)
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        return [(end, end, _items(cases, node.start_mark.column))]
    if not node.value or node.tag.endswith(":null"):
        return [(len(text[:first].rstrip(" ")), last, ""), (end, end, _items(cases, margin + 2))]
    flow = "".join(f",\n{' ' * (margin + 2)}{_flow(case)}" for case in _data(cases))
    if isinstance(node, yaml.SequenceNode):
        last = start + node.value[-1].end_mark.index
        return [(last, last, flow)]
    return [(first, first, "["), (last, last, f"{flow}]")]


def _items(cases: Sequence[Case], indent: int) -> str:
    return "".join(
        f"{' ' * indent}{' ' if number else '-'} {key}: {value if key == 'expect' else _flow(value)}\n"
        for case in _data(cases)
        for number, (key, value) in enumerate(case.items())
    )


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        keys = [key if re.fullmatch(r"[A-Za-z_]+", key) else _flow(key) for key in value]
        return "{" + ", ".join(f"{k}: {_flow(v)}" for k, v in zip(keys, value.values(), strict=True)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_flow(item) for item in value) + "]"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
