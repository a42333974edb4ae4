"""Obligations that one call opens and a later one closes."""

from bisect import bisect_right
from collections import defaultdict
from decimal import Decimal
from typing import Any, TypedDict

from codeguard import History
from codeguard_toolboxes.history._steps import MAY_HAVE_RUN, Tools, Where, names


class Duty(TypedDict):
    step: int
    resource: str
    evidence: str
    steps_left: int | None


def open_duties(
    history: History,
    opened_by: Tools,
    closed_by: Tools,
    key: str | None = None,
    closing_key: str | None = None,
    where: Where = None,
    closing_where: Where = None,
    within_steps: int | None = None,
    all_closed_by: Tools = None,
) -> list[Duty]:
    """What is left undone, one duty per resource. Build `finish` rules on this.

    A call to `opened_by` that matches `where` and did not fail opens a duty for the resource at path `key`
    ("host", "result.token_id"). It is closed only by a later call to `closed_by` that succeeded, matches
    `closing_where`, and names that resource at `closing_key` (default: the last part of `key`), or by a later
    successful `all_closed_by`. A key may hold a list of resources; with no key, any closing call will do.
    With `within_steps`, a close that comes later than that does not count, and `steps_left` counts down to 0.
    """
    closing_key = closing_key or (key and key.rpartition(".")[2])
    closes: dict[str | None, list[int]] = defaultdict(list)
    for index in _successes(history, closed_by, closing_where):
        for resource in _resources(history[index].read(closing_key)) if closing_key and key else [""]:
            closes[resource].append(index)
    sweeps = _successes(history, all_closed_by, None) if all_closed_by else []

    duties: dict[str | int, Duty] = {}
    for index in _openings(history, opened_by, where):
        # A call that began while this one still ran may have found nothing to undo.
        step = history[index]
        ended = len(history) if step.status == "pending" else index + (step.overlaps or 0)
        for resource in _resources(history[index].read(key)) if key else [""]:
            # A resource whose name is unknown cannot be shown to be closed, except by a sweep.
            candidates = [sweeps] if resource is None else [closes[resource], sweeps]
            closed = min((c[at] for c in candidates if (at := bisect_right(c, ended)) < len(c)), default=None)
            if closed is None or (within_steps is not None and closed - index > within_steps):
                duty = _duty(history, index, resource, closed, within_steps)
                duties.setdefault(index if resource is None else resource, duty)
    return list(duties.values())


def _openings(history: History, tools: Tools, where: Where) -> list[int]:
    """A call with no result yet may turn out to match whatever `where` asks of the result."""
    of_arguments = {path: value for path, value in (where or {}).items() if path.split(".")[0] != "result"}
    finished = history.select(names(tools), where, MAY_HAVE_RUN)
    return sorted({*finished, *history.select(names(tools), of_arguments, ("pending", "unknown"))})


def _successes(history: History, tools: Tools, where: Where) -> list[int]:
    return history.select(names(tools), where, ("ok",))


def _resources(value: Any) -> list[str | None]:
    if isinstance(value, list | tuple):
        return [resource for item in value for resource in _resources(item)]
    if isinstance(value, float | Decimal) and value % 1 == 0:
        value = int(value)
    return [None if value is None else str(value)]


def _duty(history: History, index: int, resource: str | None, closed: int | None, limit: int | None) -> Duty:
    step = history[index]
    subject = f" for {resource}" if resource else ""
    evidence = f"step {index} called {step.tool}{subject}"
    if step.status != "ok":
        evidence += f" (its outcome is {step.status})"
    if resource is None:
        evidence += ", and what it concerned is not on record"
    elif closed is not None:
        evidence += f"; step {closed} came {closed - index} steps later, and the limit is {limit}"
    else:
        evidence += "; no later result shows that this was dealt with"
    steps_left = None if limit is None else max(0, index + int(limit) + 1 - len(history))
    return Duty(step=index, resource=resource or "", evidence=evidence, steps_left=steps_left)
