"""The rules that a hook enforces now. It never asks a model, and an edit never lifts a compiled rule."""

from functools import cache
from pathlib import Path
from typing import Any

from codeguard._core.errors import CodeguardError, CompileError
from codeguard._core.rules import CompiledPolicy
from codeguard._files.paths import data_dir
from codeguard._guard import Guard
from codeguard._hook import project, shape
from codeguard._loading import compiled_file
from codeguard._loading.watching import Watched
from codeguard._policy import Policy, needs_model
from codeguard.integrations import Enforcer


class InForce:
    """The rules of a policy file under a frozen guard. `options` are those of each Enforcer."""

    def __init__(self, path: Path, guard: Guard, options: dict[str, Any]) -> None:
        self.guard, self.options = guard, options
        self._enforcers: dict[str | None, Enforcer] = {}
        # Why these are not the rules as they are written now.
        self.outdated: str | None = None
        if project.is_project_policy(path):
            self.policy, self.compiled, self.outdated = _of_project(path, guard)
            self.takes_any_built_in, sources = False, [*self.policy.files, *project.rule_files(path)]
        else:
            written = Policy.load(path)
            self.policy = shape.for_hook(written)
            self.compiled = guard.load(self.policy).loader.compiled()
            self.takes_any_built_in, sources = not written.tools, list(written.files)
        settings = [file for box in guard.load(self.policy).loader.toolboxes for file in box.files]
        self.files: list[str | Path] = [*sources, compiled_file.path_for(path), *settings]

    def enforcer(self, tool: str | None = None) -> Enforcer:
        """A built-in tool that is newer than our list meets the rules for every tool, and is not refused."""
        known = not self.takes_any_built_in or any(each.name == tool for each in self.policy.tools)
        new = None if known or tool is None or tool.startswith("mcp_") else tool
        if new not in self._enforcers:
            policy = self.policy.with_tools([*self.policy.tools, shape.stand_in(new)]) if new else self.policy
            loader = self.guard.load(policy).loader
            # A sentence that has been added since may need tools that the last rules did without.
            loader.declared |= self.outdated is not None
            loader.adopt(self.compiled)
            self._enforcers[new] = Enforcer(policy, guard=self.guard, **self.options)
        return self._enforcers[new]


@cache
def watched(path: Path, host: str, store: str | None, log: Path | None, finish: str) -> Watched[InForce]:
    """The rules, read again whenever a file that they rest on has changed."""
    if store is None:
        data_dir().mkdir(parents=True, exist_ok=True)
    guard = Guard(frozen=True, store=store or data_dir().absolute() / f"{host}.sqlite", log=log)
    options = {"finish": finish, "key": str(path.resolve())}

    def read() -> tuple[InForce, list[str | Path]]:
        rules = InForce(path, guard, options)
        return rules, rules.files

    return Watched(read)


def _of_project(path: Path, guard: Guard) -> tuple[Policy, CompiledPolicy, str | None]:
    """The agent may edit or delete an instruction file, so the last compiled rules do not depend on it."""
    target = compiled_file.path_for(path)
    try:
        policy = Policy.load(path)
    except (CodeguardError, OSError) as error:
        return project.without_rule_files(path), compiled_file.read(target), str(error)
    try:
        return policy, guard.load(policy).loader.compiled(), None
    except CompileError:
        if not target.exists():
            raise
    last = compiled_file.read(target)
    if needs_model(policy) or (project.rule_files(path) and any(r.model != "pinned" for r in last.rules)):
        return policy, last, "the rules have changed since they were compiled"
    # Only pinned code has changed, as by a waiver or a new version of the pack, and that needs no model.
    return policy, Guard(memory=False).load(policy).loader.compiled(), None
