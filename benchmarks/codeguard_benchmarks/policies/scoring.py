"""Reads a suite of policies with labelled cases, and scores what a model compiles from each."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NotRequired, TypedDict

from codeguard import Guard, Policy, PolicyError
from codeguard.bench import Case, numbered_jsonl, parse_case, resolve_model, wilson


@dataclass(frozen=True)
class Task:
    name: str
    level: str
    policy: Policy
    cases: tuple[Case, ...]
    # Changes when the policy, its cases, its examples or its toolboxes do.
    key: str


class Result(TypedDict):
    """`warnings` holds flags and failures; `wrong` one line for each case that was decided wrongly."""

    name: str
    level: str
    right: bool
    flagged: bool
    failed: bool
    rules: int
    calls: int
    seconds: float
    warnings: list[str]
    wrong: list[str]
    code: list[str]
    tools: NotRequired[list[list[str] | None]]


def read_tasks(path: Path, examples: int, toolboxes: Sequence[str]) -> list[Task]:
    tasks: dict[str, Task] = {}
    for line, record in numbered_jsonl(path):
        where = f"{path}:{line}"
        for key, kind in (("name", str), ("policy", str), ("cases", list)):
            if not isinstance(record, dict) or not isinstance(record.get(key), kind) or not record[key]:
                raise PolicyError(
                    f"{where}: `{key}` is missing, empty or of the wrong type. "
                    "A line is {name, level, policy, tools, context_schema, cases}."
                )
        if record["name"] in tasks:
            raise PolicyError(f"{where}: an earlier policy is also named {record['name']!r}. Rename one.")
        cases = tuple(parse_case(case, f"{where}, case {n}") for n, case in enumerate(record["cases"], 1))
        if not record.get("tools"):
            raise PolicyError(f"{where}: `tools` is missing or empty. List the JSON Schema of each tool.")
        try:
            policy = Policy(
                record["policy"],
                tools=record["tools"],
                context_schema=record.get("context_schema"),
                examples=first_examples(cases, examples),
                toolboxes=record.get("toolboxes") or toolboxes,
            )
        except PolicyError as error:
            raise PolicyError(f"{where}: {error}") from error
        key = hashlib.sha256(json.dumps([record, examples, toolboxes], sort_keys=True).encode()).hexdigest()
        tasks[record["name"]] = Task(record["name"], str(record.get("level") or "other"), policy, cases, key)
    if not tasks:
        raise PolicyError(f"{path}: there is no policy in this file.")
    return list(tasks.values())


def first_examples(cases: Sequence[Case], count: int) -> list[Case]:
    """The first allowed case, the first refused one, the second allowed one, and so on."""
    allowed = [case for case in cases if case.expect == "allow"]
    refused = [case for case in cases if case.expect != "allow"]
    turns = sorted([*enumerate(allowed), *enumerate(refused)], key=lambda turn: turn[0])
    return [case for _, case in turns[:count]]


def score(task: Task, model: str | None) -> Result:
    """Compile one policy and run all its cases. A model that cannot be reached raises ModelError."""
    writer = resolve_model(model)
    # A store of its own, so that no policy learns from another and only the seeds are recalled.
    with TemporaryDirectory(prefix="codeguard-memory-") as store:
        program = Guard(writer, memory=store).load(task.policy)
        started = time.monotonic()
        compiled = program.loader.attempt()
        seconds = time.monotonic() - started
    wrong = []
    for case in () if compiled.failures else task.cases:
        verdict = program.run_case(case)
        if verdict.error or verdict.decision != case.expect:
            got = f"an error ({verdict.error})" if verdict.error else verdict.decision
            wrong.append(f"{case.where}: expected {case.expect}, got {got}")
    warnings = [*compiled.failures, *(flag for rule in compiled.rules for flag in rule.flags)]
    return Result(
        name=task.name,
        level=task.level,
        right=not wrong and not compiled.failures,
        flagged=bool(warnings),
        failed=bool(compiled.failures),
        rules=len(compiled.rules) + len(compiled.failures),
        calls=writer.usage.calls,
        seconds=round(seconds, 2),
        warnings=warnings,
        wrong=wrong,
        code=[rule.code for rule in compiled.rules],
        tools=[None if rule.tools is None else list(rule.tools) for rule in compiled.rules],
    )


def totals(results: Sequence[Result]) -> dict[str, Any]:
    right = sum(result["right"] for result in results)
    seconds = sum(result["seconds"] for result in results)
    return {
        "n": len(results),
        "right": right,
        "flagged": sum(result["flagged"] for result in results),
        "silently_wrong": sum(not result["right"] and not result["flagged"] for result in results),
        "right_but_flagged": sum(result["right"] and result["flagged"] for result in results),
        "failed": sum(result["failed"] for result in results),
        "right_interval": [round(bound, 3) for bound in wilson(right, len(results))],
        "calls": sum(result["calls"] for result in results),
        "seconds": round(seconds, 1),
        "seconds_per_rule": round(seconds / max(1, sum(result["rules"] for result in results)), 1),
    }
