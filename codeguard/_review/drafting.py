"""Tools, likely lookups and fixtures, from recorded conversations."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.history import History, Step
from codeguard._core.results import parse_record, parse_result
from codeguard._core.rules import ANY_TOOL, Case, Tool
from codeguard._core.values import jsonable
from codeguard._loading.shapes import tools_of
from codeguard._policy.fixtures import code_name, read_fixtures
from codeguard._runtime.redaction import Redaction

Fixture = dict[str, Any]

# A match only makes a suggestion.
_READS = re.compile(
    r"(?:^|_)(?i:get|find|list|search|read|fetch|look_?up|show|view|describe|retrieve)(?:_|[A-Z]|$)"
)
_NO_RECORD = re.compile(r"not[ _]?found|no such|does(?: not|n't) exist|no \w+ (?:found|with)|\b404\b", re.I)
_CONVERSATIONS = 6
_CATEGORIES = 8
_SHORT_RESULT = 300


def tools_in(histories: Sequence[History]) -> list[Tool]:
    """Each tool as it was called. Calls that failed count only for a tool that never worked."""
    steps = [step for history in histories for step in history]
    working = {step.tool for step in steps if step.status == "ok"}
    usable = (step for step in steps if step.status == "ok" or step.tool not in working)
    found = tools_of(Case({"tool": step.tool, "args": step.args}, "allow") for step in usable)
    return [found[name] for name in sorted(found) if name != ANY_TOOL]


def likely_lookups(tools: Sequence[Tool]) -> list[str]:
    return [tool.name for tool in tools if _READS.search(tool.name) and code_name(tool.name).isidentifier()]


def fixtures_in(histories: Sequence[History], tools: Sequence[Tool], names: Collection[str]) -> list[Fixture]:
    """The results in a few conversations that show the most fields and kinds of value between them.

    Conversations are taken whole, so that a record comes with those that it refers to. Then comes each
    tool's first failure that seems to say "no such record". Of tools that are not among `names`, one short
    result of each type is kept: a sign-in's tells a rule who the user is.
    """
    steps = [step for history in histories for step in history]
    groups = [
        list(_results((s for s in each if s.succeeded and s.tool in names), tools)) for each in histories
    ]
    absent = (s for s in steps if s.tool in names and not s.succeeded and _NO_RECORD.search(str(s.result)))
    short = (s for s in steps if s.tool not in names and s.succeeded and len(str(s.result)) <= _SHORT_RESULT)
    shown = [
        {pair for f in group for pair in _features(parse_record(f["result"]), f["function"])}
        for group in groups
    ]
    values: dict[str, set[str]] = {}
    for path, value in set().union(*shown):
        values.setdefault(path, set()).add(value)
    shown = [{(p, v if len(values[p]) <= _CATEGORIES else "") for p, v in pairs} for pairs in shown]
    chosen: dict[str, Fixture] = {}
    for _ in range(_CONVERSATIONS):
        best = max(range(len(groups)), key=lambda number: len(shown[number]))
        if not (new := shown[best]):
            break
        for fixture in groups[best]:
            chosen.setdefault(repr((fixture["function"], fixture["args"])), fixture)
        shown = [pairs - new for pairs in shown]
    for fixture in _results(absent, tools):
        chosen.setdefault(fixture["function"], fixture)
    for fixture in _results(short, tools):
        chosen.setdefault(f"{fixture['function']} {type(fixture['result'])}", fixture)
    fixtures, redaction = list(chosen.values()), Redaction(())
    redaction.learn(redaction.find(fixtures))
    return list(redaction.apply(fixtures))


def _results(steps: Iterable[Step], tools: Sequence[Tool]) -> Iterator[Fixture]:
    for step in steps:
        fixture = jsonable({"function": step.tool, "args": step.args, "result": parse_result(step.result)})
        with suppress(PolicyError):  # The agent's call did not fit the tool's schema.
            read_fixtures([(fixture, "")], tools, ())
            yield fixture


def _features(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each field's path, with its value if that is a word."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _features(item, f"{path}.{key if key.replace('_', '').isalpha() else '*'}")
    elif isinstance(value, list):
        for item in value:
            yield from _features(item, path)
    else:
        yield path, str(value) if isinstance(value, str | bool) and not re.search(r"\d", str(value)) else ""
