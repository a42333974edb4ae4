"""One memory, and the YAML file that holds it."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field

from codeguard._analysis.probes import inputs
from codeguard._core.rules import Case, Schema, Tool
from codeguard._core.values import jsonable
from codeguard._files.cases import case_data, parse_case
from codeguard._files.sections import Filled, Section, Text
from codeguard._policy import parse_tools

FILE_BYTES = 1_000_000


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


class _File(Section):
    what = "a memory"
    format: Any
    policy: Filled
    plan: Text = ""
    code: Annotated[str, Field(pattern=r"\S")]
    toolboxes: tuple[str | Annotated[dict[str, Any], Field(min_length=1, max_length=1)], ...] = ()
    tools: tuple[Any, ...] = ()
    context_schema: dict[str, Any] | None = None
    cases: tuple[Any, ...] = ()


def read_example(path: Path) -> Example:
    """Raises PolicyError for a file that is not a memory, and OSError for one that cannot be read."""
    file, _ = _File.load(path, FILE_BYTES)
    names = tuple(spec if isinstance(spec, str) else next(iter(spec)) for spec in file.toolboxes)
    tools = parse_tools(file.tools, f"{path}: tools")
    cases = tuple(parse_case(case, f"{path}, case {n}") for n, case in enumerate(file.cases, 1))
    texts = file.policy, file.plan, file.code
    return Example(path.stem, *texts, names, tools, file.context_schema, cases, file.toolboxes, path)


def dump_example(example: Example) -> str:
    """The file's text. Toolbox settings are left out, since they may hold paths and passwords."""
    data = {"format": 1, **vars(example), "cases": [case_data(case) | inputs(case) for case in example.cases]}
    kept = {key: data[key] for key in _File.model_fields if data.get(key)}
    return yaml.dump(jsonable(kept), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Only words go unquoted. PyYAML would also leave `1e3` so, which is read as a number."""
        is_block = "\n" in text and text.replace("\n", "").isprintable()
        style = "|" if is_block else None if text.isascii() and text[:1].isalpha() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text.encode(errors="replace").decode(), style)


_Dumper.add_representer(str, _Dumper.represent_text)
