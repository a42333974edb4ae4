"""Cases: inputs with the decision that their owner expects."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from codeguard._core.errors import PolicyError
from codeguard._core.rules import Case, Decision, Moment, Schema, Tool
from codeguard._files.text import did_you_mean, load_json, load_yaml, numbered_jsonl, read_text

_KEYS = (
    "action",
    "expect",
    "context",
    "history",
    "approved_by",
    "confirmed",
    "calls",
    "moment",
    "state",
    "why",
    "name",
)
_FORM = "A case looks like {action: {tool: refund, args: {amount: 900}}, expect: deny}."
YES_NO = {"yes": True, "no": False, "on": True, "off": False}


def parse_case(mapping: Any, where: str) -> Case:
    """Check one case. `where` is its place, such as `refunds.cases.yaml:18`."""
    if isinstance(mapping, Case):
        return mapping
    if not isinstance(mapping, Mapping):
        raise PolicyError(f"{where}: a case must be a mapping. {_FORM}")
    for key in mapping:
        if key not in _KEYS:
            hint = _FORM if key in ("tool", "args") else did_you_mean(key, _KEYS)
            raise PolicyError(f"{where}: a case has no key {key!r}. {hint}")
    given = {key: copy_data(value) for key, value in mapping.items() if value is not None}
    if "expect" not in given:
        raise PolicyError(f"{where}: the case lacks `expect`. {_FORM}")
    expect = _choice(given["expect"], "expect", get_args(Decision), where)
    moment = _choice(given.get("moment", "check"), "moment", get_args(Moment), where)
    if moment == "check" and "action" not in given:
        raise PolicyError(
            f"{where}: the case lacks `action`, or `moment: finish` or `moment: after`. {_FORM}"
        )
    if moment != "check" and "action" in given:
        raise PolicyError(f"{where}: a case with `moment: {moment}` has no action. Move it to `history`.")
    if moment != "check" and expect not in ("allow", "deny"):
        raise PolicyError(f"{where}: a case with `moment: {moment}` expects allow or deny, not {expect}.")
    if (moment == "after") != ("state" in given):
        raise PolicyError(f"{where}: `state` and `moment: after` go together. Give both or neither.")
    for key in ("context", "state"):
        if not isinstance(given.get(key, {}), dict):
            raise PolicyError(f"{where}: `{key}` must be a mapping of names to values.")
    if isinstance(given.get("approved_by"), str):
        given["approved_by"] = [given["approved_by"]]
    for key, kind in (("history", dict), ("calls", dict), ("approved_by", str)):
        items = given.setdefault(key, [])
        if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
            raise PolicyError(f"{where}: `{key}` must be a list of {'names' if kind is str else 'mappings'}.")
    if not all("function" in call for call in given["calls"]):
        raise PolicyError(f"{where}: each of `calls` needs `function`, with its `args` and `result`.")
    confirmed = YES_NO.get(str(given.get("confirmed")).lower(), given.get("confirmed", False))
    if not isinstance(confirmed, bool):
        raise PolicyError(f"{where}: `confirmed` is true or false, not {confirmed!r}.")
    return Case(
        action=given.get("action"),
        expect=expect,
        context=given.get("context", {}),
        history=tuple(given["history"]),
        approved_by=tuple(given["approved_by"]),
        calls=tuple(given["calls"]),
        moment=moment,
        state=given.get("state"),
        why=": ".join(str(given[key]) for key in ("name", "why") if key in given),
        where=where,
        confirmed=confirmed,
    )


def _choice(value: Any, key: str, choices: Sequence[str], where: str) -> Any:
    if (word := str(value).strip().lower()) not in choices:
        raise PolicyError(f"{where}: `{key}` cannot be {value!r}. {did_you_mean(value, choices)}")
    return word


def copy_data(value: Any) -> Any:
    """A copy of nested mappings and lists, which later changes to the original do not reach."""
    if isinstance(value, Mapping):
        return {key: copy_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [copy_data(item) for item in value]
    return value


def case_data(case: Case) -> dict[str, Any]:
    """The mapping that `parse_case` reads as this case, without what is left at its default."""
    data = {
        "moment": case.moment if case.moment != "check" else None,
        "action": case.action,
        "state": case.state,
        "context": case.context or None,
        "history": case.history or None,
        "approved_by": case.approved_by or None,
        "confirmed": case.confirmed or None,
        "calls": case.calls or None,
        "expect": case.expect,
        "why": case.why or None,
    }
    return {key: copy_data(value) for key, value in data.items() if value is not None}


def load_cases(path: str | os.PathLike[str]) -> tuple[Case, ...]:
    """The cases in a YAML, JSON or JSON Lines file: a list, bare or under `cases`."""
    suffix = Path(path).suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        cases = [parse_case(value, f"{path}:{line}") for line, value in numbered_jsonl(path)]
    else:
        lines: dict[int, int] = {}
        text = read_text(path)
        data = load_json(text, str(path)) if suffix == ".json" else load_yaml(text, str(path), lines=lines)
        cases = [
            parse_case(item, f"{path}:{lines[id(item)]}" if id(item) in lines else f"{path}, case {number}")
            for number, item in enumerate(_listed(data, str(path)), 1)
        ]
    if not cases:
        raise PolicyError(f"{path}: there is no case in this file. {_FORM}")
    return tuple(cases)


def _listed(data: Any, name: str) -> list[Any]:
    if isinstance(data, dict) and not data.keys() & {"action", "expect"}:
        check_format(data.get("format", 1), name)
        if unknown := sorted(data.keys() - {"format", "cases"}):
            raise PolicyError(f"{name}: a case file has no key {unknown[0]!r}. List the cases under `cases`.")
        data = data.get("cases")
    return data if isinstance(data, list) else [] if data is None else [data]


def check_format(version: Any, where: str) -> None:
    """Policies and case files may state their format, which is 1 if they do not."""
    if str(version) != "1":
        raise PolicyError(
            f"{where}: format {version!r} is unknown; this codeguard reads 1. Upgrade codeguard."
        )


def with_booleans(cases: Iterable[Case], tools: Iterable[Tool], context: Schema | None) -> tuple[Case, ...]:
    """Read `yes` and `no` as true and false wherever a schema says boolean. Elsewhere they are text."""
    schemas = {tool.name: tool.parameters for tool in tools}

    def call(value: Any) -> Any:
        if isinstance(value, Mapping) and "args" in value and str(value.get("tool")) in schemas:
            return {**value, "args": _booleans(value["args"], schemas[str(value["tool"])])}
        return value

    return tuple(
        replace(
            case,
            action=call(case.action),
            context=_booleans(case.context, context),
            history=tuple(map(call, case.history)),
        )
        for case in cases
    )


def _booleans(value: Any, schema: Any) -> Any:
    if not isinstance(schema, Mapping):
        return value
    options = [
        s for s in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())) if isinstance(s, Mapping)
    ]
    if isinstance(value, str):
        kinds = str([option.get("type") for option in options])
        return YES_NO.get(value.lower(), value) if "boolean" in kinds and "string" not in kinds else value
    for option in options:
        if isinstance(value, Mapping):
            known, other = option.get("properties", {}), option.get("additionalProperties")
            value = {key: _booleans(item, known.get(key, other)) for key, item in value.items()}
        elif isinstance(value, list):
            value = [_booleans(item, option.get("items")) for item in value]
    return value
