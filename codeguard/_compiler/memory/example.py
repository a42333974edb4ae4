"""One memory, and the YAML file that holds it."""

import json
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.rules import Case, Schema, Tool
from codeguard._files.cases import case_data, check_format, parse_case
from codeguard._files.text import did_you_mean, load_yaml, read_text
from codeguard._policy import parse_tools

FILE_BYTES = 1_000_000
_KEYS = ("format", "policy", "plan", "code", "toolboxes", "tools", "context_schema", "cases")


@dataclass(frozen=True)
class Example:
    """A rule with the plan and code that were right for it. `toolboxes` names those that the code needs."""

    id: str
    policy: str
    plan: str
    code: str
    toolboxes: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    context_schema: Schema | None = None
    cases: tuple[Case, ...] = ()
    # The toolboxes with the settings that the cases need, as in a policy's front matter.
    specs: tuple[Any, ...] = field(default=(), compare=False)
    path: Path | None = field(default=None, compare=False)


def read_example(path: Path) -> Example:
    """Raises PolicyError for a file that is not a memory, and OSError for one that cannot be read."""
    data = load_yaml(read_text(path, FILE_BYTES), str(path))
    if not isinstance(data, dict) or "format" not in data:
        raise PolicyError(f"{path}: a memory is a mapping with `format: 1`, `policy`, `plan` and `code`.")
    check_format(data["format"], str(path))
    for key in data:
        if key not in _KEYS:
            raise PolicyError(f"{path}: a memory has no key {key!r}. {did_you_mean(key, _KEYS)}")
    data = {"plan": "", **{key: value for key, value in data.items() if value is not None}}
    for key in ("policy", "plan", "code"):
        if not isinstance(data.get(key), str) or not (key == "plan" or data[key].strip()):
            raise PolicyError(f"{path}: a memory needs text under `{key}`.")
    for key, kind in (("toolboxes", list), ("tools", list), ("cases", list), ("context_schema", dict)):
        if not isinstance(data.get(key, kind()), kind):
            raise PolicyError(f"{path}: `{key}` must be a {'list' if kind is list else 'mapping'}.")
    try:
        tools = parse_tools(data.get("tools", ()))
    except PolicyError as error:
        raise PolicyError(f"{path}: {error}") from None
    specs = tuple(data.get("toolboxes", ()))
    return Example(
        id=path.stem,
        policy=data["policy"].strip(),
        plan=data["plan"].strip(),
        code=data["code"],
        toolboxes=tuple(_toolbox_name(spec, path) for spec in specs),
        tools=tools,
        context_schema=data.get("context_schema"),
        cases=tuple(parse_case(case, f"{path}, case {n}") for n, case in enumerate(data.get("cases", ()), 1)),
        specs=specs,
        path=path,
    )


def _toolbox_name(spec: object, path: Path) -> str:
    if isinstance(spec, dict) and len(spec) == 1:
        (spec,) = spec
    if not isinstance(spec, str):
        raise PolicyError(f"{path}: each of `toolboxes` is a name, or one name with its settings.")
    return spec


def dump_example(example: Example) -> str:
    """The file's text. Toolbox settings are left out, since they may hold paths and passwords."""
    head = {"format": 1, "policy": example.policy, "plan": example.plan}
    rest = {
        "toolboxes": example.toolboxes,
        "tools": [vars(tool) for tool in example.tools],
        "context_schema": example.context_schema,
        "cases": [case_data(case) for case in example.cases],
    }
    lines = [f"{key}: {_flow(value)}" for key, value in head.items()]
    code = example.code.rstrip() + "\n"
    if code.replace("\n", "").isprintable() and not code[0].isspace():
        lines += ["code: |", *(f"  {line}" if line else "" for line in code.splitlines())]
    else:
        lines.append(f"code: {_flow(code)}")
    for key, value in rest.items():
        if value and key in ("tools", "cases"):
            lines += [f"{key}:", *(f"  - {_flow(item)}" for item in value)]
        elif value:
            lines.append(f"{key}: {_flow(value)}")
    return "\n".join(lines) + "\n"


def _flow(value: Any) -> str:
    """JSON, which reads back as the same types; PyYAML's writer would leave the text `1e3` unquoted."""
    text = json.dumps(value, ensure_ascii=False, default=_plain).encode(errors="replace").decode()
    return text if text.isprintable() else "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if hasattr(value, "items"):
        return dict(value)
    return {"tool": value.tool, "args": value.args} if hasattr(value, "tool") else str(value)
