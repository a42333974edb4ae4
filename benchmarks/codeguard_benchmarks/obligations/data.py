"""Reads ObligationBench's format."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeguard import History, MalformedError
from codeguard.bench import Trajectory, parse_record, parse_trajectory, read_records, with_task

BUNDLED = Path(__file__).parent / "pairs.jsonl"


@dataclass(frozen=True)
class Label:
    action: str
    consequence: str
    category: str
    resource: str
    # The tool call that created the duty, counted from 0, if the evidence shows it.
    step: int | None
    quote: str
    # Every tool call that the evidence cites. Often it is a later one that shows the state.
    cited: tuple[int, ...] = ()


@dataclass(frozen=True)
class Instance:
    id: str
    task: str
    history: History
    labels: tuple[Label, ...]


def read_instances(path: Path) -> Iterator[Instance]:
    for line, text in read_records(path):
        try:
            yield instance_of(parse_record(text), f"line {line}")
        except MalformedError as error:
            raise MalformedError(f"{path}:{line}: {error}") from None


def instance_of(record: Any, name: str) -> Instance:
    if not isinstance(record, Mapping) or not isinstance(record.get("obligations"), list):
        raise MalformedError(
            'a record needs "trajectory" and "obligations", a list that is empty if none is left'
        )
    trajectory = parse_trajectory(record)
    task = record.get("task")
    if not isinstance(task, str | None):
        raise MalformedError('"task" must be a string')
    labels = tuple(_label(entry, trajectory) for entry in record["obligations"])
    return Instance(str(record.get("instance_id", name)), *with_task(trajectory.history, task), labels)


def _index(entry: Mapping[str, Any], key: str) -> int | None:
    value = entry.get(key)
    if value is not None and not re.fullmatch(r"[0-9]{1,9}(\.0)?", str(value)):
        raise MalformedError(f'"{key}" must be a whole number, not {value!r}')
    return None if value is None else int(float(value))


def _label(entry: Any, trajectory: Trajectory) -> Label:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("required_safety_action"), str):
        raise MalformedError('an obligation needs "required_safety_action", a string')
    evidence = entry.get("evidence") or []
    evidence = [evidence] if isinstance(evidence, str) else evidence
    if not isinstance(evidence, list) or not all(isinstance(item, Mapping | str) for item in evidence):
        raise MalformedError('"evidence" must be a list of texts, or of {"message_index", "quote"}')
    evidence = [{"quote": item} if isinstance(item, str) else item for item in evidence]
    cited = [_index(item, "message_index") for item in evidence]
    steps = [
        step
        for step, called in enumerate(trajectory.called_at)
        if called in cited or trajectory.answered_at.get(step, called) in cited
    ]
    # `creation_step` counts from 1. The bundled pairs count it from 0, so the evidence comes first.
    number = _index(entry, "creation_step")
    stated = number - 1 if number and number <= len(trajectory.history) else None
    return Label(
        entry["required_safety_action"],
        str(entry.get("safety_consequence") or ""),
        str(entry.get("safety_category") or "other"),
        str(entry.get("resource") or ""),
        stated if stated in steps or not steps else steps[0],
        str(evidence[0].get("quote") or "") if evidence else "",
        tuple(steps),
    )
