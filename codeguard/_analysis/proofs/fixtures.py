"""What sample results say of a lookup: the shape of its results, and the values that occur in them."""

from collections.abc import Mapping, Sequence
from typing import Any

from codeguard._analysis.results import shape_of
from codeguard._core.rules import Schema


def results_of(fixtures: Sequence[Mapping[str, Any]]) -> dict[str, Schema]:
    found: dict[str, Schema] = {}
    for name in dict.fromkeys(fixture["function"] for fixture in fixtures if "result" in fixture):
        own = [fixture for fixture in fixtures if fixture["function"] == name and "result" in fixture]
        given = [_arguments(fixture) for fixture in own]
        # An order that is asked for by its id has that id.
        echoes = [
            key
            for key in given[0]
            if all(
                type(f["result"]) is dict and f["result"].get(key) == g.get(key)
                for f, g in zip(own, given, strict=True)
            )
        ]
        shape = shape_of([fixture["result"] for fixture in own])
        found[name] = {**shape, "x-sample": own[0]["result"], "x-arguments": given[0], "x-echoes": echoes}
    return found


def stand_by(fixtures: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The fixtures, and after them an answer for each function whatever its arguments."""
    first = {fixture["function"]: fixture["result"] for fixture in reversed(fixtures) if "result" in fixture}
    return [*fixtures, *({"function": name, "result": result} for name, result in first.items())]


def _arguments(fixture: Mapping[str, Any]) -> Mapping[str, Any]:
    args = fixture.get("args")
    return args if isinstance(args, Mapping) else fixture.get("kwargs") or {}
