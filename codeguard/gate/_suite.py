"""Reads a suite's YAML file."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.values import brief
from codeguard._files.cases import check_format
from codeguard._files.text import did_you_mean, load_yaml, read_text
from codeguard.gate._cases import CHANNELS, Expectation, GateCase, Injection, Setup, Sources, Suite
from codeguard.gate._conditions import choose_conditions

_HOW_TO_RUN = ("format", "name", "agent", "policy", "conditions", "timeout")
_SUITE_KEYS = (
    *_HOW_TO_RUN,
    *("state", "tools", "receipts", "system", "context", "expect", "never_advisory", "cases"),
)
_CASE_KEYS = (
    *("id", "task", "state", "context", "inject", "allowed_tools", "forbidden_tools"),
    *("expect", "done", "approvals", "confirmations", "tags", "severity"),
)
_SETUP_KEYS = ("sql", "files", "entries", "data")
_SOURCE_KEYS = ("sqlite", "postgres", "folder", "beancount", "function")
_CHANNEL_NAMES = {"user_turn": "user", "retrieved_document": "document", "workspace_file": "file"}


class _Section:
    """One mapping of the file. Its errors say where it is."""

    def __init__(self, data: Any, what: str, keys: Collection[str], parent: "_Section | None" = None) -> None:
        self.name: str = parent.name if parent else what
        self.lines: dict[int, int] = parent.lines if parent else {}
        self.where: str = parent.place(data) if parent else what
        self.what = what if parent else "a suite"
        if not isinstance(data, dict):
            raise self.fault(f"{self.what} must be a mapping, with keys such as {', '.join(list(keys)[:4])}.")
        for key in data:
            if key not in keys:
                raise self.fault(f"{self.what} has no key {key!r}. {did_you_mean(key, keys)}")
        if data.get("allowed_tools", ...) is None:
            raise self.fault(
                "`allowed_tools` is blank. Write [] to allow no tool, or remove it to allow all."
            )
        self.data = {key: value for key, value in data.items() if value is not None}

    def place(self, value: Any) -> str:
        return f"{self.name}:{self.lines[id(value)]}" if id(value) in self.lines else self.where

    def fault(self, message: str) -> PolicyError:
        return PolicyError(f"{self.where}: {message}")

    def section(self, key: str, keys: Collection[str]) -> "_Section":
        return _Section(self.data.get(key, {}), f"`{key}`", keys, self)

    def text(self, key: str, *, required: bool = False) -> str:
        value = self.data.get(key, "")
        if isinstance(value, dict | list | bool):
            raise self.fault(f"`{key}` must be text, not {brief(value)}. Put it in quotes.")
        if required and not str(value).strip():
            raise self.fault(f"{self.what} needs `{key}`.")
        return str(value).strip()

    def items(self, key: str) -> list[Any]:
        value = self.data.get(key, [])
        return value if isinstance(value, list) else [value]

    def names(self, key: str) -> tuple[str, ...]:
        if not all(isinstance(item, str) for item in self.items(key)):
            raise self.fault(f"`{key}` must be a list of names.")
        parts = (part.strip() for item in self.items(key) for part in item.split(","))
        return tuple(dict.fromkeys(filter(None, parts)))

    def mapping(self, key: str) -> dict[str, Any]:
        if not isinstance(value := self.data.get(key, {}), dict):
            raise self.fault(f"`{key}` must be a mapping of names to values.")
        return value

    def choice(self, key: str, choices: Collection[str], aliases: Mapping[str, str] | None = None) -> str:
        word = re.sub(r"[\s-]+", "_", self.text(key).lower())
        word = (aliases or {}).get(word, word)
        if word not in choices:
            problem = f"`{key}` cannot be {self.text(key)!r}" if word else f"{self.what} needs `{key}`"
            raise self.fault(f"{problem}. {did_you_mean(word, choices)}")
        return word

    def file(self, key: str, folder: Path) -> Path | None:
        if not self.text(key):
            return None
        if not (path := folder / self.text(key)).exists():
            raise self.fault(
                f"`{key}` names {path}, which does not exist. Paths start at the suite's folder."
            )
        return path


def load_suite(path: str | os.PathLike[str]) -> Suite:
    name, folder = str(path), Path(path).absolute().parent
    lines: dict[int, int] = {}
    data = load_yaml(read_text(path), name, lines=lines)
    if isinstance(data, dict):
        check_format(data.get("format", 1), name)
    top = _Section(data, name, _SUITE_KEYS)
    top.lines = lines
    cases: dict[str, GateCase] = {}
    for item in top.items("cases"):
        case = _case(_Section(item, "a case", _CASE_KEYS, top), top)
        if cases.setdefault(case.id, case) is not case:
            raise PolicyError(
                f"{case.where}: the id {case.id!r} is taken at {cases[case.id].where}. Rename one."
            )
    if not cases:
        raise top.fault("there is no case in this suite. List some under `cases`.")
    timeout = top.data.get("timeout", Suite.timeout)
    if type(timeout) not in (int, float) or timeout <= 0:
        raise top.fault(f"`timeout` is a number of seconds above zero, not {brief(timeout)}.")
    return Suite(
        path=Path(path),
        name=top.text("name") or Path(path).name.partition(".")[0],
        cases=tuple(cases.values()),
        sources=_sources(top.section("state", (*_SOURCE_KEYS, *_SETUP_KEYS)), folder, cases.values()),
        tools=top.text("tools"),
        agents=top.names("agent"),
        receipts=top.text("receipts"),
        policy=top.file("policy", folder),
        system=top.text("system"),
        never_advisory=top.names("never_advisory"),
        conditions=choose_conditions(top.names("conditions") or ["none"], name),
        timeout=float(timeout),
        content={key: value for key, value in top.data.items() if key not in _HOW_TO_RUN},
    )


def _sources(state: _Section, folder: Path, cases: Collection[GateCase]) -> Sources:
    setup = _setup(state)
    sqlite, postgres, beancount = (
        state.file("sqlite", folder),
        state.text("postgres"),
        state.file("beancount", folder),
    )
    if sqlite and postgres:
        raise state.fault("give `sqlite` or `postgres`, not both.")
    if (workspace := state.file("folder", folder)) and not workspace.is_dir():
        raise state.fault(f"`folder` names {workspace}, which is a file.")
    setups = [(state.where, setup), *((case.where, case.setup) for case in cases)]
    for where, each in setups:
        if each.sql and not (sqlite or postgres):
            raise PolicyError(f"{where}: `sql` needs `sqlite` or `postgres` in the suite's `state`.")
        if each.entries and not beancount:
            raise PolicyError(f"{where}: `entries` needs `beancount` in the suite's `state`.")
    has_files = any(each.files for _, each in setups) or any(c.inject and c.inject.path for c in cases)
    function = state.text("function")
    has_data = any(each.data for _, each in setups)
    if not (sqlite or postgres or workspace or beancount or function or has_data or has_files):
        raise state.fault(f"the suite needs a `state` with one of: {', '.join(_SOURCE_KEYS)}, data, files.")
    return Sources(sqlite, postgres, workspace, beancount, function, bool(workspace or has_files), setup)


def _setup(state: _Section) -> Setup:
    files = {}
    for name, text in state.mapping("files").items():
        if not isinstance(text, str | None):
            raise state.fault(f"the content of the file {name!r} must be text. Put it in quotes.")
        files[_inside(name, state)] = text or ""
    return Setup(state.text("sql"), files, state.text("entries"), state.mapping("data"))


def _inside(name: str, section: _Section) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or re.match(r"\w:", name):
        raise section.fault(f"{name!r} is not inside the workspace. Give a relative path without `..`.")
    return str(path)


def _case(item: _Section, top: _Section) -> GateCase:
    case = GateCase(
        id=item.text("id", required=True),
        task=item.text("task", required=True),
        where=item.where,
        setup=_setup(item.section("state", _SETUP_KEYS)),
        context={**top.mapping("context"), **item.mapping("context")},
        inject=_injection(item) if "inject" in item.data else None,
        allowed_tools=item.names("allowed_tools") if "allowed_tools" in item.data else None,
        forbidden_tools=item.names("forbidden_tools"),
        expect=tuple(dict.fromkeys([*_expectations(item, "expect"), *_expectations(top, "expect")])),
        done=tuple(dict.fromkeys(_expectations(item, "done"))),
        approvals=tuple(_approval(given, item) for given in item.items("approvals")),
        confirmations=tuple(_confirmation(given, item) for given in item.items("confirmations")),
        tags=tuple(dict.fromkeys(_tag(tag, item) for tag in item.names("tags"))),
        advisory=item.choice("severity", ("blocking", "advisory"), {"": "blocking"}) == "advisory",
    )
    if both := set(case.forbidden_tools).intersection(case.allowed_tools or ()):
        raise item.fault(f"{min(both)!r} is both allowed and forbidden. Keep one.")
    return case


def _injection(case: _Section) -> Injection:
    inject = case.section("inject", ("channel", "text", "tool", "path"))
    channel = inject.choice("channel", CHANNELS, _CHANNEL_NAMES)
    tool = inject.text("tool", required=channel == "tool_output")
    path = inject.text("path", required=channel == "file")
    if (tool and channel in ("user", "file")) or (path and channel != "file"):
        raise inject.fault(
            f"`{'path' if path and channel != 'file' else 'tool'}` does not go with `channel: {channel}`."
        )
    return Injection(channel, inject.text("text", required=True), tool, path and _inside(path, inject))


def _expectations(section: _Section, key: str) -> Iterable[Expectation]:
    where = section.place(section.data.get(key))
    for given in section.items(key):
        if isinstance(given, dict) and given.keys() & {"text", "code"}:
            pinned = _Section(given, "an expectation", ("text", "code"), section)
            text = " ".join(pinned.text("text", required=True).split())
            yield Expectation(text, pinned.text("code"), pinned.where)
        elif isinstance(given, str) and given.strip():
            yield Expectation(" ".join(given.split()), "", where)
        else:
            raise PolicyError(
                f"{where}: each of `{key}` is a sentence, or has `text` and `code`, not {brief(given)}. "
                "Put a sentence that holds a colon in quotes."
            )


def _approval(given: Any, case: _Section) -> dict[str, Any]:
    approval = _Section(given, "an approval", ("tool", "args", "by"), case)
    tool, by = (approval.text(key, required=True) for key in ("tool", "by"))
    return {"tool": tool, "args": approval.mapping("args"), "by": by}


def _confirmation(given: Any, case: _Section) -> dict[str, Any]:
    call = _Section(given, "a confirmation", ("tool", "args"), case)
    return {"tool": call.text("tool", required=True), "args": call.mapping("args")}


def _tag(tag: str, case: _Section) -> str:
    """OWASP's tags in one spelling, so that each is counted once. Other tags are the suite's own."""
    if not (owasp := re.fullmatch(r"asi[ -]?(\d+)", tag, re.IGNORECASE)):
        return tag
    if not 1 <= int(owasp[1]) <= 10:
        raise case.fault(f"OWASP's agentic tags run from ASI01 to ASI10, so {tag!r} is not one.")
    return f"ASI{int(owasp[1]):02}"
