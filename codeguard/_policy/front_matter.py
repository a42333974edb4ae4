"""The YAML above a policy's text."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from codeguard._core.errors import PolicyError
from codeguard._core.rules import Case, Tool
from codeguard._files.cases import YES_NO, check_format, load_cases, parse_case
from codeguard._files.text import did_you_mean, load_yaml, numbered_jsonl, read_data
from codeguard._policy.schemas import object_schema
from codeguard._policy.tools import parse_tools

_KEYS = (
    "tools",
    "context_schema",
    "state_schema",
    "examples",
    "toolboxes",
    "lookups",
    "fixtures",
    "other_tools",
    "include",
    "accepted",
    "shadow",
    "format",
)
_OPEN = re.compile(r"\s*---[^\S\n]*\n")
_CLOSE = re.compile(r"^(?:---|\.\.\.)[^\S\n]*(?:\n|\Z)", re.MULTILINE)
_STRAY = re.compile(
    r"^(?P<fence> *(?:```|~~~))|"
    rf"^(?:{'|'.join(_KEYS[:-3])}):[^\S\n]*(?:[\[{{]|\n\s*(?:- +\w+:|- +\S+\.md$|type:)|\S+$)",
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
            raise PolicyError(f"{name}:{line}: the front matter never ends. Close it with a line of ---.")
        parts = Parts(opening[0], text[opening.end() : closing.start()], closing[0], text[closing.end() :])
    fenced = False
    for stray in _STRAY.finditer(parts.body):
        if stray["fence"]:
            fenced = not fenced
        elif not fenced:
            line = ("".join(parts[:3]) + parts.body[: stray.start()]).count("\n") + 1
            raise PolicyError(
                f"{name}:{line}: `{stray[0].partition(':')[0]}:` belongs in the front matter, which stands "
                "between two lines of --- at the very top of the file, above any title."
            )
    return parts


def read_settings(parts: Parts, name: str, files: list[Path]) -> dict[str, Any]:
    """The keywords for `Policy` that the front matter gives.

    `files` starts with the policy's own file, if it has one, and gains each other file that is read.
    """
    if not parts.yaml.strip():
        return {}
    first = parts.opening.count("\n") + 1
    lines: dict[int, int] = {}
    data = load_yaml(parts.yaml, name, first_line=first, lines=lines)
    if not isinstance(data, dict | None):
        raise PolicyError(
            f"{name}:{first}: front matter holds settings such as `tools:`. Put the rules below it."
        )
    places = {key: f"{name}:{line}" for key, line in lines.items()}

    def place(key: str) -> str:
        found = re.search(rf"^\W?{re.escape(key)}\W?\s*:", parts.yaml, re.MULTILINE)
        return f"{name}:{first + parts.yaml.count(chr(10), 0, found.start() if found else 0)}"

    settings: dict[str, Any] = {}
    if data and "format" in data:
        check_format(data.pop("format"), place("format"))
    for key, value in (data or {}).items():
        where = place(key)
        if key not in _KEYS:
            raise PolicyError(f"{where}: front matter has no key {key!r}. {did_you_mean(key, _KEYS)}")
        if value is None:
            continue
        if key == "tools":
            value = _tools(value, where, places, files)
        elif key in ("context_schema", "state_schema"):
            value = object_schema(
                read_data(named_file(value, where, files)) if isinstance(value, str) else value,
                f"{where}: {key}",
            )
        elif key == "examples":
            value = _examples(value, where, places, files)
        elif key == "fixtures":
            value = _fixtures(value, where, places, files)
        elif key == "lookups":
            value = [(item, where) for item in several(value)]
        elif key in ("include", "accepted"):
            value = [(item, places.get(id(item), where)) for item in several(value)]
        elif key == "shadow" and isinstance(value, str):
            value = YES_NO.get(value.lower(), value)
        check_option(key, value, where)
        settings[key] = value
    return settings


def several(value: Any) -> list[Any]:
    """One thing where a list belongs is a list of one."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return [] if value is None else [value]


def check_option(key: str, value: Any, where: str) -> None:
    if key == "other_tools" and value not in ("deny", "allow"):
        raise PolicyError(f"{where}: `other_tools` is deny or allow, not {value!r}.")
    if key == "shadow" and not isinstance(value, bool):
        raise PolicyError(f"{where}: `shadow` is true or false, not {value!r}.")


def named_file(name: str, where: str, files: list[Path]) -> Path:
    if not files:
        raise PolicyError(f"{where}: only a policy file can refer to {name!r}. Use Policy.load(path).")
    path = files[0].parent / name
    if not path.is_file():
        raise PolicyError(f"{where}: there is no file {path}. Paths start at the policy's folder.")
    files.append(path)
    return path


def _tools(value: Any, where: str, places: Mapping[int, str], files: list[Path]) -> tuple[Tool, ...]:
    tools: list[Any] = []
    if isinstance(value, dict):
        return parse_tools(value, where, places)
    for item in several(value):
        if isinstance(item, str):
            path = named_file(item, where, files)
            found = parse_tools(read_data(path), str(path))
            if not found:
                raise PolicyError(f"{path}: there is no tool in this file.")
            tools += found
        else:
            tools.append(item)
    return parse_tools(tools, where, places)


def _fixtures(value: Any, where: str, places: Mapping[int, str], files: list[Path]) -> list[tuple[Any, str]]:
    found = []
    for item in several(value):
        if not isinstance(item, str):
            found.append((item, places.get(id(item), where)))
        elif (path := named_file(item, where, files)).suffix.lower() in (".jsonl", ".ndjson"):
            found += [(call, f"{path}:{line}") for line, call in numbered_jsonl(path)]
        else:
            found += [(call, f"{path}, fixture {n}") for n, call in enumerate(several(read_data(path)), 1)]
    return found


def _examples(value: Any, where: str, places: Mapping[int, str], files: list[Path]) -> list[Case]:
    cases: list[Case] = []
    for item in several(value):
        if isinstance(item, str):
            cases += load_cases(named_file(item, where, files))
        else:
            cases.append(parse_case(item, places.get(id(item), where)))
    return cases
