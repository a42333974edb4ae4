"""The YAML above a policy's text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from codeguard._core.errors import PolicyError, located
from codeguard._files.cases import check_format, load_cases, parse_case
from codeguard._files.fields import copy_data, read_fields, several
from codeguard._files.text import load_yaml, numbered_jsonl, read_data
from codeguard._policy.schemas import object_schema
from codeguard._policy.tools import parse_tools

_LISTS = ("tools", "examples", "toolboxes", "lookups", "fixtures", "include")
_SCHEMAS = ("context_schema", "state_schema")
_FIELDS = {
    **dict.fromkeys((*_LISTS, *_SCHEMAS, "accepted", "format"), object),
    "other_tools": ("deny", "allow"),
    "shadow": bool,
}
# These tell front matter that has strayed into the text.
_TELLING = (*_LISTS, *_SCHEMAS, "other_tools")
_OPEN = re.compile(r"\s*---[^\S\n]*\n")
_CLOSE = re.compile(r"^(?:---|\.\.\.)[^\S\n]*(?:\n|\Z)", re.MULTILINE)
_STRAY = re.compile(
    r"^(?P<fence> *(?:```|~~~))|"
    rf"^(?:{'|'.join(_TELLING)}):[^\S\n]*(?:[\[{{]|\n\s*(?:- +\w+:|- +\S+\.md$|type:)|\S+$)",
    re.MULTILINE,
)


class Parts(NamedTuple):
    """A policy file in pieces that add up to it. All but `body` are empty if it has no front matter."""

    opening: str
    yaml: str
    closing: str
    body: str


def split(text: str, name: str) -> Parts:
    parts = Parts("", "", "", text)
    if opening := _OPEN.match(text):
        closing = _CLOSE.search(text, opening.end())
        if not closing:
            line = opening[0].count("\n")
            raise PolicyError(
                "the front matter never ends.", "Close it with a line of ---.", f"{name}:{line}"
            )
        parts = Parts(opening[0], text[opening.end() : closing.start()], closing[0], text[closing.end() :])
    fenced = False
    for stray in _STRAY.finditer(parts.body):
        if stray["fence"]:
            fenced = not fenced
        elif not fenced:
            line = ("".join(parts[:3]) + parts.body[: stray.start()]).count("\n") + 1
            raise PolicyError(
                f"`{stray[0].partition(':')[0]}:` belongs in the front matter.",
                "Put it between two lines of --- at the very top of the file, above any title.",
                f"{name}:{line}",
            )
    return parts


def read_settings(parts: Parts, name: str, keywords: Mapping[str, Any], files: list[Path]) -> dict[str, Any]:
    """The settings in the front matter, with those that `Policy` was given as keywords.

    `files` starts with the policy's own file, if it has one, and gains each other file that is read.
    """
    first = parts.opening.count("\n") + 1
    lines: dict[int, int] = {}
    data = load_yaml(parts.yaml, name, first_line=first, lines=lines) if parts.yaml.strip() else None
    if not isinstance(data, dict | None):
        raise PolicyError(
            "front matter holds settings such as `tools:`.", "Put the rules below it.", f"{name}:{first}"
        )
    places = {key: f"{name}:{line}" for key, line in lines.items()}
    given = {key: read for key in keywords if (read := _setting(key, keywords[key], name, {}, files))}
    settings = {}
    for key in sorted(data or (), key=lambda key: key != "format"):
        found = re.search(rf"^\W?{re.escape(key)}\W?\s*:", parts.yaml, re.MULTILINE)
        where = f"{name}:{first + parts.yaml.count(chr(10), 0, found.start() if found else 0)}"
        if (read := _setting(key, (data or {})[key], where, places, files)) is not None:
            settings[key] = read
    if twice := settings.keys() & given.keys():
        raise PolicyError(
            f"`{min(twice)}` is given both in front matter and as a keyword.", "Keep one.", name
        )
    return settings | given


def _setting(key: str, value: Any, where: str, places: Mapping[int, str], files: list[Path]) -> Any:
    """One setting as `Policy` keeps it. What is checked later, against the tools, comes with its place."""
    with located(where):
        value = read_fields({key: value}, "front matter", _FIELDS).get(key)
        if value is None or key in ("other_tools", "shadow", "toolboxes"):
            return value
        if key == "format":
            return check_format(value, where)
        if key in _SCHEMAS:
            schema = read_data(named_file(value, files)) if isinstance(value, str) else value
            return object_schema(schema, key)
        if key == "tools" and not isinstance(value, str | list):
            return parse_tools(value, where, places)
        items = []
        for number, item in enumerate(several(value), 1):
            if isinstance(item, str) and key in ("tools", "examples", "fixtures"):
                items += _from_file(key, named_file(item, files))
            else:
                items.append((item, places.get(id(item), where) if places else f"{key.rstrip('s')} {number}"))
    if key == "tools":
        return parse_tools([tool for tool, _ in items], where, places)
    return [parse_case(item, at) if key == "examples" else (copy_data(item), at) for item, at in items]


def _from_file(key: str, path: Path) -> list[tuple[Any, str]]:
    if key == "examples":
        return [(case, case.where) for case in load_cases(path)]
    if key == "tools":
        if not (tools := parse_tools(read_data(path), str(path))):
            raise PolicyError("there is no tool in this file.", place=path)
        return [(tool, str(path)) for tool in tools]
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return [(call, f"{path}:{line}") for line, call in numbered_jsonl(path)]
    return [(call, f"{path}, fixture {n}") for n, call in enumerate(several(read_data(path)), 1)]


def named_file(name: str, files: list[Path]) -> Path:
    if not files:
        raise PolicyError(f"only a policy file can refer to {name!r}.", "Use Policy.load(path).")
    path = files[0].parent / name
    if not path.is_file():
        raise PolicyError(f"there is no file {path}.", "Paths start at the policy's folder.")
    files.append(path)
    return path
