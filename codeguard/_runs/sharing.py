"""What a policy's limits across runs need to have kept, read from its rules' code."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from codeguard._analysis.code import parsed
from codeguard._core.history_index import read_path
from codeguard._core.rules import Rule
from codeguard._core.values import jsonable

_SUFFIX = "_across_runs"


@dataclass(frozen=True)
class Needs:
    # The tools whose calls are counted across runs; None for all.
    tools: frozenset[str] | None = frozenset()
    # The paths in the context by which some limit is kept, such as "user.id".
    paths: frozenset[str] = frozenset()

    def kept_of(self, context: Mapping[str, Any]) -> dict[str, Any] | None:
        """The values that a step must remember, by path."""
        return {path: jsonable(read_path(context, path)) for path in sorted(self.paths)} or None


def needs_of(rules: Iterable[Rule]) -> Needs:
    found = [_needs(rule.code) for rule in rules if _SUFFIX in rule.code or "context." in rule.code]
    tools = [each.tools for each in found if each.tools is not None]
    return Needs(
        frozenset().union(*tools) if len(tools) == len(found) else None,
        frozenset().union(*(each.paths for each in found)),
    )


@lru_cache(maxsize=1024)
def _needs(code: str) -> Needs:
    read = parsed(code)
    paths = frozenset(text.removeprefix("context.") for text in read.strings if text.startswith("context."))
    tools = [
        tool for name in read.names if name.endswith(_SUFFIX) for tool in read.passed_to(name, 1, "tools")
    ]
    # Where the names are not written out, any tool may be meant.
    return Needs(None if None in tools else frozenset(filter(None, tools)), paths)
