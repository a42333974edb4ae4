"""Add examples and acceptances to a policy file, and leave every other byte of it as it was."""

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
from codeguard._policy.acceptance import read_accepted

_LINE_END = re.compile(r"\r\r\n|\r\n?|\n")


Entries = Sequence[dict[str, Any]]


def add_examples(path: Path, cases: Sequence[Case]) -> None:
    _add(path, "examples", _data(cases))


def add_accepted(path: Path, entries: Entries) -> None:
    _add(path, "accepted", entries)


def _add(path: Path, key: str, entries: Entries) -> None:
    """Raises PolicyError, with the entries in its message, if they cannot be added."""
    try:
        write_atomically(path.resolve(), _extended(path, key, entries))
    except (OSError, PolicyError) as error:
        raise PolicyError(
            f"{path} was left as it is: {error}\nAdd these under `{key}:` yourself:\n{_items(entries, 2)}"
        ) from error


def _extended(path: Path, key: str, entries: Entries) -> bytes:
    """The file's new bytes, once they have read back as the same policy with these entries added."""
    data = path.read_bytes()
    text = decode(data, str(path))
    raw = data.decode()
    before = Policy.load(path, text=text)
    newline = found[0] if (found := _LINE_END.search(raw)) else "\n"
    try:
        for start, end, insertion in reversed(_edits(text, str(path), key, entries)):
            raw = (
                raw[: _offset(raw, text, start)]
                + insertion.replace("\n", newline)
                + raw[_offset(raw, text, end) :]
            )
        after = Policy.load(path, text=unix_lines(raw))
    except (PolicyError, yaml.YAMLError):
        after = before
    same = all(after.hashes[part] == before.hashes[part] for part in ("policy", "schemas"))
    same = same and after.toolboxes == before.toolboxes and after.shadow == before.shadow
    if key == "examples":
        # Those of included files come last.
        added = len(after.examples) == len(before.examples) + len(entries) and all(
            entry in _data(after.examples) for entry in [*_data(before.examples), *entries]
        )
    else:
        new = read_accepted((entry, "") for entry in entries)
        added = after.examples == before.examples and all(
            vars(after.accepted)[part].keys() == {*vars(before.accepted)[part], *vars(new)[part]}
            for part in vars(new)
        )
    if not same or not added:
        raise PolicyError("its front matter is laid out in a way that cannot be extended safely.")
    return raw.encode()


def _data(cases: Sequence[Case]) -> Any:
    return jsonable([case_data(case) for case in cases])


def _offset(raw: str, text: str, position: int) -> int:
    """Where a position in the text with plain line ends lies in the text as it was saved."""
    starts = [len(raw) - len(raw.lstrip("\ufeff")), *(match.end() for match in _LINE_END.finditer(raw))]
    return starts[text.count("\n", 0, position)] + position - (text.rfind("\n", 0, position) + 1)


def _edits(text: str, name: str, key: str, entries: Entries) -> list[tuple[int, int, str]]:
    """(start, end, new text) for each change, in the order of the file."""
    parts = front_matter.split(text, name)
    if not parts.opening:
        return [(0, 0, f"---\n{key}:\n{_items(entries, 2)}---\n")]
    start, end = len(parts.opening), len(parts.opening) + len(parts.yaml)
    root = yaml.compose(parts.yaml.replace("\xa0", " "), yaml.SafeLoader)
    pairs = root.value if root else []
    margin = pairs[0][0].start_mark.column if pairs else 0
    place = next((n for n, (found, _) in enumerate(pairs) if found.value == key), None)
    if place is None:
        return [(end, end, f"{' ' * margin}{key}:\n{_items(entries, margin + 2)}")]
    node = pairs[place][1]
    first, last = start + node.start_mark.index, start + node.end_mark.index
    if place + 1 < len(pairs):
        end = start + pairs[place + 1][0].start_mark.index - margin
    # Comments and blank lines before the next key belong to it.
    while (row := text[text.rfind("\n", 0, end - 1) + 1 : end]).strip()[:1] in ("", "#") and row:
        end -= len(row)
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        return [(end, end, _items(entries, node.start_mark.column))]
    if not node.value or node.tag.endswith(":null"):
        return [(len(text[:first].rstrip(" ")), last, ""), (end, end, _items(entries, margin + 2))]
    flow = "".join(f",\n{' ' * (margin + 2)}{_flow(entry)}" for entry in entries)
    if isinstance(node, yaml.SequenceNode):
        last = start + node.value[-1].end_mark.index
        return [(last, last, flow)]
    return [(first, first, "["), (last, last, f"{flow}]")]


def _items(entries: Entries, indent: int) -> str:
    def written(key: str, value: Any) -> str:
        if key == "sentences":
            return "".join(f"\n{' ' * (indent + 4)}- {_flow(text)}" for text in value)
        return f" {value if key == 'expect' else _flow(value)}"

    return "".join(
        f"{' ' * indent}{' ' if number else '-'} {key}:{written(key, value)}\n"
        for entry in entries
        for number, (key, value) in enumerate(entry.items())
    )


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        keys = [key if re.fullmatch(r"[A-Za-z_]+", key) else _flow(key) for key in value]
        return "{" + ", ".join(f"{k}: {_flow(v)}" for k, v in zip(keys, value.values(), strict=True)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_flow(item) for item in value) + "]"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
