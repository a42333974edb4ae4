"""Whether two programs for one rule mean the same."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from codeguard._analysis.boundaries import given_probes, suits_every_tool
from codeguard._analysis.proofs import Comparison, Side, Way, compare
from codeguard._compiler.compilation import Compilation
from codeguard._core.rules import Case, Rule

# How many of a toolbox's sample calls are tried for each program.
_SAMPLES = 40


def side(build: Compilation, rules: Sequence[Rule]) -> Side:
    """The rules as their code reads, whatever their flags and shadow."""
    plain = [replace(rule, shadow=False, flags=(), other_readings=()) for rule in rules]
    return Side(
        plain, build.shape, build.toolboxes, build.engine(plain).run_case, build.policy.other_tools == "allow"
    )


def solver_seconds(build: Compilation, *readings: Rule) -> float:
    """The solver cannot see into a toolbox that is handed the whole action, only the context beside it."""
    if not all(suits_every_tool(rule.code, build.toolboxes) for rule in readings):
        return 12
    return 1 if any(re.search(r"\bcontext\s*[.\[]|\bin context\b", rule.code) for rule in readings) else 0


def compare_readings(
    build: Compilation,
    first: Rule,
    second: Rule,
    cases: Sequence[Case] = (),
    ways: Collection[Way] = ("looser", "stricter"),
) -> Comparison:
    """The simplest cases that one allows and the other does not, among those that the schemas make possible.

    "looser" ones are allowed by `second`. Where the solver cannot tell, `cases` and a search are tried.
    """
    sides = side(build, [first]), side(build, [second])
    for rule in (first, second):
        samples = given_probes(rule, build.shape, build.toolboxes, build.engine([rule]).run_case, _SAMPLES)
        cases = [*cases, *(probe.case for probe in samples)]
    seconds = solver_seconds(build, first, second)
    return compare(*sides, ways, usual=True, seconds=seconds, solve=seconds > 0, cases=cases)
