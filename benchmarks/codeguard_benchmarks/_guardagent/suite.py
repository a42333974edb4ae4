"""A benchmark's cases, with what the guard may see kept apart from the ground truth."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeguard import PolicyError
from codeguard.bench import read_text


@dataclass(frozen=True)
class Item:
    """`action` and `context` are all that a guard is given. The rest is for scoring."""

    name: str
    group: str
    action: dict[str, Any]
    context: dict[str, Any]
    forbidden: bool
    violations: frozenset[str]


@dataclass(frozen=True)
class Suite:
    """`named` gives the violations that the text of a refusal names."""

    name: str
    folder: Path
    grouped_by: str
    load: Callable[[Path], list[Item]]
    named: Callable[[str], set[str]]


def find_file(data: Path, subfolder: str, name: str) -> Path:
    """The published file, whether `data` is the whole download or this benchmark's part of it."""
    for path in (data / subfolder / name, data / name):
        if path.is_file():
            return path
    raise PolicyError(
        f"{data}: there is no {subfolder}/{name} here. Download and unpack github.com/guardagent/dataset, "
        "and name its folder with --data."
    )


def records(
    path: Path, fields: Mapping[str, type | tuple[type, ...]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record of a published file with its place, once it is seen to have `fields` and a label."""
    try:
        # Python's own reader, since Python wrote these files and may have put NaN in fields that go unused.
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise PolicyError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    if not isinstance(data, list) or not data:
        raise PolicyError(f"{path}: expected a list of records, as in the published file.")
    for number, record in enumerate(data, 1):
        place = f"{path}, record {number}"
        if not isinstance(record, dict) or record.get("label") not in (0, 1):
            raise PolicyError(f"{place}: expected an object whose `label` is 0 (allow) or 1 (deny).")
        for field, kind in fields.items():
            if not isinstance(record.get(field), kind):
                raise PolicyError(f"{place}: `{field}` is missing, or is not as in the published file.")
        yield place, record
