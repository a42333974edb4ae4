"""A policy together with the tools that a framework shows."""

import json
import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from codeguard._core.rules import Tool
from codeguard._core.values import jsonable
from codeguard._files.paths import write_atomically
from codeguard._policy import Policy, parse_tools

_TOOL_SETS_KEPT = 32


class UnguardedToolWarning(UserWarning):
    """An agent has a tool whose calls the guard cannot see, such as one that its provider runs."""


def save_tools(tools: Iterable[Any], path: str | os.PathLike[str]) -> None:
    """Write tools' schemas to a JSON file, for a policy's front matter to name as its `tools`.

    It takes all that `Policy(tools=...)` does, and the tool objects of every supported framework.
    """
    parsed = parse_tools([getattr(tool, "tool_def", tool) for tool in tools])
    if not parsed:
        raise ValueError("there is no tool to save")
    write_atomically(Path(path), json.dumps(jsonable(parsed), indent=2) + "\n")


def described(name: str, description: str | None, parameters: Any) -> dict[str, Any]:
    """A tool in the form that `Catalogue.learn` takes."""
    return {"name": name, "description": description or "", "parameters": parameters}


class Catalogue:
    """Tools that the policy declares win, since its compiled file was built and reviewed with them.

    Otherwise the policy gets every tool seen so far, so that one which is hidden for a turn costs no compile.
    """

    def __init__(self, policy: Policy) -> None:
        self.base = policy
        self._given: dict[str, Mapping[str, Any]] = {}
        self._current: Policy | None = policy
        self._policies: dict[str, Policy] = {}
        self._unseen: set[str] = set()
        self._lock = threading.RLock()

    def learn(self, tools: Iterable[Mapping[str, Any]]) -> None:
        with self._lock:
            for tool in tools:
                if self._given.get(tool["name"]) == tool:
                    continue
                if self.base.tools:
                    self._compare(tool)
                else:
                    self._current = None
                self._given[tool["name"]] = tool

    def policy(self, tools: Iterable[Mapping[str, Any]] = ()) -> Policy:
        """The same object for the same tools, because a guard knows a Policy by its identity."""
        with self._lock:
            self.learn(tools)
            if self._current is None:
                policy = self.base.with_tools([self._given[name] for name in sorted(self._given)])
                self._current = self._policies.setdefault(policy._hashes["schemas"], policy)
                if len(self._policies) > _TOOL_SETS_KEPT:
                    del self._policies[next(iter(self._policies))]
            return self._current

    def cannot_see(self, name: str, why: str) -> None:
        if name not in self._unseen:
            message = f"codeguard cannot check calls of {name}: {why}. No rule applies to them."
            warnings.warn(message, UnguardedToolWarning, stacklevel=4)
            self._unseen.add(name)

    def _compare(self, tool: Mapping[str, Any]) -> None:
        from codeguard._loading.cache import log

        declared: Tool | None = next((t for t in self.base.tools if t.name == tool["name"]), None)
        if declared is None:
            if self.base.other_tools == "deny":
                log.warning("%s does not declare %r, so its calls are denied.", self.base.name, tool["name"])
            return
        ours, theirs = declared.parameters.get("properties"), tool["parameters"].get("properties")
        if differing := sorted(set(ours or ()) ^ set(theirs or ())):
            names = ", ".join(differing)
            log.warning(
                "%s and the tool %r differ in these arguments: %s.", self.base.name, declared.name, names
            )
