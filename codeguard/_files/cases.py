"""Cases: inputs with the decision that their owner expects."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from codeguard._core.errors import PolicyError, located
from codeguard._core.rules import Case, Decision, Moment, Schema, Tool
from codeguard._files.fields import YES_NO, copy_data, read_fields
from codeguard._files.text import load_json, load_yaml, numbered_jsonl, read_text

_FIELDS = {
    **dict.fromkeys(("action", "name", "why"), object),
    "expect": get_args(Decision),
    "moment": get_args(Moment),
    "context": dict,
    "state": dict,
    "history": list[dict[str, Any]],
    "calls": list[dict[str, Any]],
    "approved_by": list[str],
    "confirmed": bool,
}
_FORM = "A case looks like {action: {tool: refund, args: {amount: 900}}, expect: deny}."


def parse_case(mapping: Any, where: str) -> Case:
    """Check one case. `where` is its place, such as `refunds.cases.yaml:18`."""
    if isinstance(mapping, Case):
        return mapping
    with located(where):
        given = read_fields(copy_data(mapping), "a case", _FIELDS, _FORM)
        moment, expect = given.get("moment", "check"), given.get("expect")
        if expect is None:
            raise PolicyError("the case lacks `expect`.", _FORM)
        if moment == "check" and "action" not in given:
            raise PolicyError("the case lacks `action`, or `moment: finish` or `moment: after`.", _FORM)
        if moment != "check" and "action" in given:
            raise PolicyError(f"a case with `moment: {moment}` has no action.", "Move it to `history`.")
        if moment != "check" and expect not in ("allow", "deny"):
            raise PolicyError(f"a case with `moment: {moment}` expects allow or deny, not {expect}.")
        if (moment == "after") != ("state" in given):
            raise PolicyError("`state` and `moment: after` go together.", "Give both or neither.")
        if not all("function" in call for call in given.get("calls", ())):
            raise PolicyError("each of `calls` needs `function`, with its `args` and `result`.")
    why = ": ".join(str(given.pop(key)) for key in ("name", "why") if key in given)
    given |= {key: tuple(given.pop(key, ())) for key in ("history", "calls", "approved_by")}
    return Case(given.pop("action", None), **given, why=why, where=where)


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
        raise PolicyError("there is no case in this file.", _FORM, path)
    return tuple(cases)


def _listed(data: Any, name: str) -> list[Any]:
    if isinstance(data, dict) and not data.keys() & {"action", "expect"}:
        check_format(data.get("format", 1), name)
        if unknown := sorted(data.keys() - {"format", "cases"}):
            raise PolicyError(
                f"a case file has no key {unknown[0]!r}.", "List the cases under `cases`.", name
            )
        data = data.get("cases")
    return data if isinstance(data, list) else [] if data is None else [data]


def check_format(version: Any, where: str) -> None:
    """Policies and case files may state their format, which is 1 if they do not."""
    if str(version) != "1":
        raise PolicyError(
            f"format {version!r} is unknown; this codeguard reads 1.", "Upgrade codeguard.", where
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
