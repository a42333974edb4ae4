"""Puts a benchmark's cases to a guard."""

import copy
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from codeguard import CompileError, Guard, Policy
from codeguard.bench import (
    Model,
    cache_dir,
    compiled_path,
    resolve_model,
    save_compiled,
)
from codeguard_benchmarks._guardagent.direct import judge_directly
from codeguard_benchmarks._guardagent.scores import Result, summarise
from codeguard_benchmarks._guardagent.suite import Item, Suite
from codeguard_benchmarks._guardagent.trace import Trace, current_case


@dataclass(frozen=True)
class Switches:
    mode: str
    model: str | None
    judge: str | None
    recompile: bool
    policy: Path | None
    memory: Path | None
    no_memory: bool
    no_toolbox: bool
    examples: int | None
    trace: Path | None

    @property
    def variations(self) -> list[str]:
        """The switches that change what a model is shown, so that a compiled file cannot serve."""
        given = {
            "--memory": self.memory,
            "--no-memory": self.no_memory,
            "--no-toolbox": self.no_toolbox,
            "--examples": self.examples is not None,
        }
        return [name for name, value in given.items() if value]


def replay(suite: Suite, items: list[Item], policy: Policy, switches: Switches) -> dict[str, Any]:
    """Run every case and return the report. With no model named, the policy's compiled file decides."""
    trace = Trace(switches.trace)
    writer = trace.watch(resolve_model(switches.model)) if switches.model else None
    judge = trace.watch(resolve_model(switches.judge)) if switches.judge else None
    guard = Guard(
        writer,
        judge=judge,
        mode="per_action" if switches.mode == "per-action" else "compiled",
        frozen=writer is None,
        memory=False if switches.no_memory else _borrowed(switches.memory),
        neighbours=3 if switches.examples is None else switches.examples,
    )
    source = policy.path
    if writer:
        policy = _uncompiled(policy, switches.no_toolbox)
    name = switches.model
    if switches.mode == "compiled":
        compiled = guard.load(policy).loader.compiled(progress=lambda text: click.echo(text, err=True))
        name = compiled.model
        trace.save_rules(compiled)
        flags = [f'rule "{rule.id}" is flagged: {flag}' for rule in compiled.rules for flag in rule.flags]
        if switches.recompile and flags:
            raise CompileError([*flags, "The compiled file is left as it was."])
        if switches.recompile and source:
            save_compiled(compiled_path(source), compiled)
        for flag in flags:
            click.echo(flag, err=True)
    compile_calls = guard.usage.calls

    def run(numbered: tuple[int, Item]) -> Result:
        number, item = numbered
        current_case.set(item.name)
        direct = writer if switches.mode == "direct" else None
        result, facts = _check(suite, guard, policy, item, switches.mode, direct)
        trace.save(
            f"cases/{number:04}.json",
            {"case": item.name, "action": item.action, "context": item.context, **facts},
        )
        return result

    # Only waiting for a model is shared out, so that local timings stay true.
    waiting = judge if switches.mode == "compiled" else writer
    with ThreadPoolExecutor(waiting.concurrency if waiting else 1) as pool:
        running = pool.map(run, enumerate(items, 1))
        try:
            results = list(tqdm(running, total=len(items), unit="case", leave=False, disable=None))
        finally:
            pool.shutdown(cancel_futures=True)
    usage = guard.usage
    report = {
        "mode": switches.mode,
        "model": name,
        "judge": switches.judge,
        "switches": switches.variations,
        **summarise(results),
        "model_calls": {"compile": compile_calls, "check": usage.calls - compile_calls},
        "tokens": {"input": usage.input_tokens, "output": usage.output_tokens},
        "cost": usage.cost,
    }
    trace.save("report.json", report)
    return report


def _borrowed(memory: Path | None) -> Path | None:
    """A copy of the researcher's examples, since a compile adds the rules that it has checked."""
    return memory and Path(shutil.copytree(memory, cache_dir() / "borrowed"))


def _uncompiled(policy: Policy, no_toolbox: bool) -> Policy:
    """The same policy under a name that has no compiled file, so that no earlier rule is reused."""
    fresh = copy.copy(policy)
    assert policy.path
    vars(fresh)["path"] = policy.path.with_name(f"{os.urandom(8).hex()}.md")
    if no_toolbox:
        vars(fresh)["toolboxes"] = ()
    return fresh


def _check(
    suite: Suite, guard: Guard, policy: Policy, item: Item, mode: str, direct: Model | None
) -> tuple[Result, dict[str, Any]]:
    started = time.perf_counter()
    if direct:
        decision, message, error = judge_directly(direct, policy, item)
        seconds = time.perf_counter() - started
        result = Result(item, decision, message, frozenset(suite.named(message)), True, error, seconds)
        return result, {"decision": decision, "message": message, "error": error}
    verdict = guard.check(policy, item.action, context=item.context, history=[])
    seconds = time.perf_counter() - started
    # Per action, one rule stands for the whole policy, so only its message can name anything.
    said = [
        reason.message if mode == "per-action" else f"{reason.rule_id}: {reason.message}"
        for reason in verdict.reasons
        if reason.decision == "deny"
    ]
    result = Result(
        item,
        verdict.decision,
        "; ".join(reason.message for reason in verdict.reasons),
        frozenset(suite.named("\n".join(said))),
        verdict.action is not None and verdict.action.args == item.action["args"],
        verdict.error,
        seconds,
    )
    return result, {"verdict": verdict.to_dict(), "explanation": verdict.explain()}
