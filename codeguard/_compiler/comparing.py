"""Whether two programs for one rule mean the same."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from codeguard._analysis.proofs import Comparison, Side, Way, compare
from codeguard._compiler.compilation import Compilation
from codeguard._core.rules import Case, Rule


def side(build: Compilation, rules: Sequence[Rule]) -> Side:
    """The rules as their code reads, whatever their flags and shadow."""
    plain = [replace(rule, shadow=False, flags=(), other_readings=()) for rule in rules]
    return Side(
        plain, build.shape, build.toolboxes, build.engine(plain).run_case, build.policy.other_tools == "allow"
    )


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
    return compare(side(build, [first]), side(build, [second]), ways, usual=True, cases=cases)
