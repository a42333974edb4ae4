"""A policy together with the tools that a framework shows."""

import json
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from codeguard._core.errors import CodeguardError, MalformedError
from codeguard._core.schema import Node
from codeguard._core.values import jsonable
from codeguard._files.paths import write_atomically
from codeguard._loading.cache import log
from codeguard._policy import Policy, needs_model, parse_tools

_TOOL_SETS_KEPT = 32


class UnguardedToolError(CodeguardError):
    """An agent has a tool whose calls the guard cannot see, and the option `unguarded` does not name it."""


class UnguardedToolWarning(UserWarning):
    """An agent has a tool whose calls the guard cannot see, under `unguarded=True`."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around a framework's imports."""
    try:
        yield
    except ImportError as error:
        cure = f'In a clone of codeguard, run: pip install ".[{extra}]"'
        raise ImportError(f"this needs the {extra} extra ({error}). {cure}", name=error.name) from error


def save_tools(tools: Iterable[Any], path: str | os.PathLike[str]) -> None:
    """Write tools' schemas to a JSON file, for a policy's front matter to name as its `tools`.

    It takes all that `Policy(tools=...)` does, and the tool objects of every supported framework.
    """
    parsed = parse_tools([getattr(tool, "tool_def", tool) for tool in tools])
    if not parsed:
        raise ValueError("there is no tool to save")
    write_atomically(Path(path), json.dumps(jsonable(parsed), indent=2) + "\n")


def described(name: str, description: str | None, parameters: Any) -> dict[str, Any]:
    """A tool in the form that `Catalogue.add` takes."""
    return {"name": name, "description": description or "", "parameters": parameters}


class Catalogue:
    """Tools that the policy declares win, since its compiled file was built and reviewed with them.

    Otherwise the policy gets every tool seen so far, so that one which is hidden for a turn costs no compile.
    """

    def __init__(self, policy: Policy, unguarded: Sequence[str] | bool) -> None:
        self._base = policy
        # By tool: why the rules cannot be trusted with its calls.
        self.mismatched: dict[str, str] = {}
        # By tool: its optional arguments that the writer of the rules never saw, with their defaults.
        self._unseen: dict[str, list[tuple[str, Any]]] = {}
        self._given: dict[str, Mapping[str, Any]] = {}
        self._current: Policy | None = policy
        self._policies: dict[str, Policy] = {}
        self._any_unguarded = unguarded is True
        self._unguarded = set(() if isinstance(unguarded, bool) else unguarded)
        self._lock = threading.Lock()

    def add(self, tools: Iterable[Mapping[str, Any]]) -> None:
        """Take tools with a "name", a "description" and a JSON Schema as "parameters"."""
        with self._lock:
            for tool in tools:
                if self._given.get(tool["name"]) != tool:
                    self._given[tool["name"]] = tool
                    if self._base.tools:
                        self._compare(tool["name"], tool["parameters"])
                    else:
                        self._current = None

    def policy(self) -> Policy:
        """The same object for the same tools, because a guard knows a Policy by its identity."""
        if (policy := self._current) is not None:
            return policy
        with self._lock:
            tools = [self._given[name] for name in sorted(self._given)]
            policy = self._base.with_tools(tools)
            self._current = self._policies.setdefault(policy.hashes["schemas"], policy)
            if len(self._policies) > _TOOL_SETS_KEPT:
                del self._policies[next(iter(self._policies))]
            return self._current

    def cannot_see(self, name: str, why: str) -> None:
        """Raise UnguardedToolError for a tool that bypasses the guard, unless the application accepts it."""
        if name not in self._unguarded:
            message = f"codeguard cannot check calls of {name}: {why}. No rule applies to them."
            if not self._any_unguarded:
                raise UnguardedToolError(
                    f"{message} Remove the tool, or accept it with unguarded=[{name!r}]."
                )
            warnings.warn(message, UnguardedToolWarning, stacklevel=4)
            self._unguarded.add(name)

    def refuse_unseen(self, tool: str, args: Mapping[str, Any]) -> None:
        """Code that a model wrote for `to` and `cc` says nothing of a `bcc` that the tool has gained."""
        for name, default in self._unseen.get(tool, ()):
            if args.get(name) not in (None, [], {}, default):
                raise MalformedError(f"the policy does not declare the argument {name!r}; leave it out")

    def _compare(self, name: str, parameters: Mapping[str, Any]) -> None:
        policy = self._base
        self.mismatched.pop(name, None)
        declared = next((tool for tool in policy.tools if tool.name == name), None)
        if declared is None:
            if policy.other_tools == "deny":
                log.warning("%s does not declare %r, so its calls are denied.", policy.name, name)
            return
        ours, theirs = (set(each.get("properties") or ()) for each in (declared.parameters, parameters))
        gained = theirs - ours - set(parameters.get("required") or ()) if ours and needs_model(policy) else ()
        self._unseen[name] = [(each, Node(parameters).defaults.get(each)) for each in gained]
        if differing := ", ".join(sorted(ours ^ theirs)):
            text = f"{policy.name} and the tool {name!r} differ in these arguments: {differing}"
            log.warning("%s.", text)
            if ours - theirs and theirs - ours:  # One may be renamed, and the rules would read the old name.
                self.mismatched[name] = f"{text}. Save the tools again"
