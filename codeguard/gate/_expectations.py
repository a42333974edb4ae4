"""Turns a suite's sentences into `after` rules, and keeps them in a compiled file beside it.

Each sentence is compiled alone. Cases contradict each other by design, and a new case must not change
what an old one means.
"""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from codeguard._compiler import compile_policy
from codeguard._compiler.memory import open_memory
from codeguard._core.errors import CodeguardError, CompileError, Diagnostic
from codeguard._core.hashing import digest
from codeguard._core.rules import CompiledPolicy, Rule, Shape
from codeguard._guard import Guard
from codeguard._loading import compiled_file
from codeguard._policy import Policy, rule_id
from codeguard._runtime import Engine
from codeguard._runtime.toolboxes import load_toolboxes
from codeguard.gate._suite import Expectation, Expectations

_CHECKS_KEPT = ("cross_check", "repairs", "warnings")
_CURE = "Reword it as a statement about the final state, name a larger --model, or give its `code`."


def compile_expectations(
    places: Expectations, shape: Shape, suite: Path, guard: Guard, progress: Callable[[str], None] | None
) -> dict[Expectation, Engine]:
    """An engine for each expectation. Only sentences that the compiled file lacks reach the model."""
    path, toolboxes = compiled_file.path_for(suite), load_toolboxes(["state"])
    stored = compiled_file.read(path).rules if path.exists() else ()
    # A renamed table or argument must not leave behind a rule that looks for the old name, and passes.
    tools = {tool.name: sorted(tool.parameters.get("properties", ())) for tool in shape.tools}
    keys = {each: digest([each.text, tools, shape.state, shape.context]) for each in places if not each.code}
    rules = {each: [rule for rule in stored if rule.key == key] for each, key in keys.items()}
    missing = [each for each, found in rules.items() if not found]
    if missing and guard.frozen:
        cause = "is not compiled for the present tools, state and context."
        cure = f"Run without --frozen, and commit {path.name}."
        raise CompileError(Diagnostic(f'"{each.text}" {cause}', cure, places[each]) for each in missing)

    def attempt(each: Expectation) -> str | None:
        if progress:
            progress(f"compiling: {each.text}")
        try:
            rules[each] = [_as_stored(rule, keys[each]) for rule in _compile(each.text, shape, guard)]
        except CodeguardError as error:
            return Diagnostic(f'"{each.text}": {error}', place=places[each])
        return None

    with ThreadPoolExecutor(guard.model.concurrency) as pool:
        failures = list(filter(None, pool.map(attempt, missing)))
    if any(rules[each] for each in missing):
        _save(path, [rule for found in rules.values() for rule in found])
    if failures:
        raise CompileError(failures)
    engines = {}
    for each, place in places.items():
        pinned = Rule(rule_id(each.text), each.text, each.code + "\n", moment="after")
        try:
            engines[each] = Engine(rules.get(each, [pinned]), shape, toolboxes)
        except CompileError as error:
            raise CompileError(Diagnostic(fault, place=place) for fault in error.failures) from None
    return engines


def _compile(text: str, shape: Shape, guard: Guard) -> Sequence[Rule]:
    schemas: Any = {"tools": shape.tools, "context_schema": shape.context, "state_schema": shape.state}
    policy, toolboxes = Policy(text, toolboxes=["state"], **schemas), load_toolboxes(["state"])
    model, memory = guard.model, open_memory(None, toolboxes)
    compiled = compile_policy(policy, shape, model=model, toolboxes=toolboxes, memory=memory, moment="after")
    if compiled.failures:
        # Their places and their advice are those of a policy file.
        advice = re.compile(r'^policy(:\d+)?: (rule "[^"]*" )?| Reword it,.*')
        raise CompileError(" ".join([*(advice.sub("", text) for text in compiled.failures), _CURE]))
    if flags := [flag for rule in compiled.rules for flag in rule.flags]:
        raise CompileError(f"its code is in doubt: {flags[0].partition('; add ')[0]}. {_CURE}")
    if not compiled.rules or any(rule.moment != "after" or rule.shadow for rule in compiled.rules):
        raise CompileError(f"it was not read as a rule about state. {_CURE}")
    if left := [rule.checks["unchecked"] for rule in compiled.rules if rule.checks.get("unchecked")]:
        raise CompileError(f"its code would leave this unchecked: {left[0].rstrip('.')}. {_CURE}")
    return compiled.rules


def _as_stored(rule: Rule, key: str) -> Rule:
    """Without its probes, which serve a later compile of a policy, and would bury the code here."""
    checks = {name: rule.checks[name] for name in _CHECKS_KEPT if name in rule.checks}
    return replace(rule, key=key, sentences=(), line=0, checks=checks)


def _save(path: Path, rules: list[Rule]) -> None:
    named: dict[str, Rule] = {}
    for rule in rules:
        name = rule_id(rule.text, named)
        named[name] = replace(rule, id=name)
    models = ", ".join(dict.fromkeys(rule.model for rule in rules))
    compiled_file.save(path, CompiledPolicy(tuple(named.values()), model=models))
