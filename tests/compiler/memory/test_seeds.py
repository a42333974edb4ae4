"""Every example that ships, the toolboxes' own included, is run against its cases."""

import ast
from importlib.metadata import entry_points

import pytest

from codeguard import _sandbox
from codeguard._compiler.memory.example import read_example
from codeguard._core.rules import Rule, Shape
from codeguard._runtime import Engine
from codeguard._runtime.toolboxes import installed_toolbox, load_toolboxes
from codeguard.bench import open_memory

INSTALLED = [installed_toolbox(point.name) for point in entry_points(group="codeguard.toolboxes")]
SEEDS = [example for example, origin in open_memory(None).examples() if origin == "seed"]
FOLDERS = [SEEDS[0].path.parent, *(box.examples for box in INSTALLED if box.examples)]
FILES = [path for folder in FOLDERS for path in sorted(folder.glob("*.y*ml"))]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_an_example_is_valid_code_that_passes_its_cases(path):
    example = read_example(path)
    toolboxes = load_toolboxes(example.specs, base=path.parent)
    assert _sandbox.problems(example.code, [name for box in toolboxes for name in box.functions]) == []
    assert example.plan
    assert any(case.expect != "allow" for case in example.cases)
    rule = Rule("seed", example.policy, example.code, moment=_sandbox.moment_of(example.code))
    engine = Engine([rule], Shape(example.tools, example.context_schema), toolboxes)
    for case in example.cases:
        verdict = engine.run_case(case)
        assert (verdict.decision, verdict.error) == (case.expect, None), case.where


def test_every_toolbox_that_names_examples_has_some():
    assert [folder for folder in FOLDERS if not any(path.parent == folder for path in FILES)] == []


def test_the_seeds_show_every_decision_and_both_moments_of_a_run():
    assert len({seed.policy for seed in SEEDS}) >= 40
    decisions = {case.expect for seed in SEEDS for case in seed.cases}
    assert decisions == {"allow", "confirm", "clarify", "verify", "escalate", "deny"}
    assert {ast.parse(seed.code).body[0].name for seed in SEEDS} == {"check", "finish"}
    assert not any(seed.toolboxes for seed in SEEDS)
