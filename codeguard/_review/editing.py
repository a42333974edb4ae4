"""Add examples and acceptances to a policy file, and leave every other byte of it as it was."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from codeguard._core.errors import PolicyError
from codeguard._core.rules import Case, CompiledPolicy, Rule, Sentence
from codeguard._core.values import jsonable
from codeguard._files.cases import case_data
from codeguard._files.fields import several
from codeguard._files.paths import write_atomically
from codeguard._files.text import load_yaml, unix_lines
from codeguard._policy import Policy, front_matter
from codeguard._policy.acceptance import fingerprint

Entries = Sequence[dict[str, Any]]
_LINE_END = re.compile(r"\r\r\n|\r\n?|\n")


def unenforceable(policy: Policy, compiled: CompiledPolicy) -> list[Sentence]:
    return [policy.sentences[each.sentence] for each in compiled.outcomes if each.status == "unenforceable"]


def acceptances(rules: Sequence[Rule], sentences: Sequence[Sentence], reason: str) -> Entries:
    signed: Entries = [{"rule": rule.id, "code": fingerprint(rule), "reason": reason} for rule in rules]
    return [*signed, {"reason": reason, "sentences": [s.text for s in sentences]}] if sentences else signed


def add_to_policy(path: Path, examples: Sequence[Case] = (), accepted: Entries = ()) -> None:
    """Raises PolicyError, with all the entries in its message, if they cannot be added."""
    given = {"examples": jsonable(list(map(case_data, examples))), "accepted": accepted}
    if not (additions := {key: entries for key, entries in given.items() if entries}):
        return
    try:
        raw = path.read_bytes().decode()
        for key, entries in additions.items():
            raw = _extended(raw, path, key, entries)
        write_atomically(path, raw.encode())
    except (OSError, UnicodeError, PolicyError) as error:
        cure = (f"Add these under `{key}:` yourself:\n{_items(each, 2)}" for key, each in additions.items())
        raise PolicyError(f"{path} was left as it is: {error}\n{''.join(cure)}") from error


def _extended(raw: str, path: Path, key: str, entries: Entries) -> str:
    """The file's new text, once it has read back as the same policy with these entries added."""

    def read(text: str) -> tuple[Any, str]:
        Policy.load(path, text=text)
        parts = front_matter.split(text, str(path))
        return jsonable(load_yaml(parts.yaml, str(path)) or {}), parts.body

    settings, body = read(text := unix_lines(raw))
    newline = found[0] if (found := _LINE_END.search(raw)) else "\n"
    with suppress(PolicyError, yaml.YAMLError):
        for start, end, insertion in reversed(_edits(text, str(path), key, entries)):
            start, end = _offset(raw, text, start), _offset(raw, text, end)
            raw = raw[:start] + insertion.replace("\n", newline) + raw[end:]
        if read(unix_lines(raw)) == (settings | {key: [*several(settings.get(key) or None), *entries]}, body):
            return raw
    raise PolicyError("its front matter is laid out in a way that cannot be extended safely.")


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
