"""What sample results say of a lookup: the shape of its results, and the values that occur in them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from codeguard._analysis.schemas import type_name
from codeguard._core.rules import Case


def stand_by(fixtures: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The fixtures, and after them an answer for each function whatever its arguments."""
    first = {fixture["function"]: fixture["result"] for fixture in reversed(fixtures)}
    return [*fixtures, *({"function": name, "result": result} for name, result in first.items())]


def fitted(case: Case, fixtures: Sequence[Mapping[str, Any]]) -> Iterator[Case]:
    """The case, with each earlier result in a form that its tool's fixtures show. There may be several."""

    def forms(step: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        given = step.get("result")
        samples = [f["result"] for f in fixtures if f["function"] == step.get("tool")]
        if given is None or not samples or step.get("status", "ok") != "ok":
            return [step]
        if any(type_name(sample) == type_name(given) for sample in samples):
            return [{**step, "result": _conformed(given, samples)}]
        return [{**step, "result": sample} for sample in {type_name(each): each for each in samples}.values()]

    case = _with_real_ids(case, fixtures)
    return (replace(case, history=steps) for steps in islice(product(*map(forms, case.history)), 8))


def _with_real_ids(case: Case, fixtures: Sequence[Mapping[str, Any]]) -> Case:
    """Where a tool returns an id, a made-up one becomes a sample's throughout, so equal texts stay equal."""
    names: dict[str, str] = {}
    for step in case.history:
        results = (f["result"] for f in fixtures if f["function"] == step.get("tool"))
        ids = [each for each in results if type(each) is str and re.fullmatch(r"\S*\d\S*", each)]
        given = step.get("result")
        if ids and type(given) is str and given not in (*ids, *names) and step.get("status", "ok") == "ok":
            names[given] = ids[0] + "0" * len(names)

    def renamed(value: Any) -> Any:
        if type(value) is dict:
            return {renamed(key): renamed(part) for key, part in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(renamed, value))
        return names.get(value, value) if type(value) is str else value

    parts = ("action", "context", "history", "calls") if names else ()
    return replace(case, **{part: renamed(getattr(case, part)) for part in parts})


def _conformed(value: Any, samples: Sequence[Any]) -> Any:
    """The value, with a sample's part wherever it lacks one that all have, or has one of another type."""
    alike = [sample for sample in samples if type_name(sample) == type_name(value)]
    if not alike:
        sample = next((sample for sample in samples if sample is not None), value)
        return bool(value) if type(sample) is bool else sample
    if type(value) is list:
        return [_conformed(item, [each for sample in alike for each in sample]) for item in value]
    if type(value) is dict:
        always = {key: part for key, part in alike[0].items() if all(key in sample for sample in alike)}
        return always | {key: _conformed(value[key], [s[key] for s in alike if key in s]) for key in value}
    return value
