"""`codeguard diff`: the actions that two versions of a policy decide differently."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from codeguard._analysis.probes import inputs
from codeguard._analysis.proofs import EVERY_WAY, Comparison, Difference
from codeguard._cli import _common
from codeguard._core.verdict import SEVERITY
from codeguard._guard import Guard
from codeguard._review.differences import changed_rules, differences, place_of
from codeguard._review.wording import count, describe_case, outcome


@click.command("diff")
@click.argument("old", type=_common.FILE)
@click.argument("new", type=_common.FILE)
@click.option("--cases", multiple=True, type=_common.FILE, help="Also try the cases in this file.")
@click.option(
    "--looser", is_flag=True, help="Pass only with a proof that NEW allows nothing that OLD does not."
)
@click.option("--limit", default=20, show_default=True, type=click.IntRange(1), help="How many to print.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(
    old: Path, new: Path, cases: tuple[Path, ...], looser: bool, limit: int, as_json: bool, **guard: Any
) -> None:
    """Prove that two policies decide alike, or show the simplest actions on which they do not.

    What the solver cannot settle is reported as not proved, and tried on cases at the edges of the code.
    Changes that let more through come first. --json lists them all.

    Exit status: 0 none found, 1 some found or, with --looser, none ruled out by a proof, 2 could not run.
    """
    policies = _common.load_policy(old), _common.load_policy(new)
    more = _common.read_cases(policies[1], cases)
    before, after = (_common.open_review(policy, Guard(**guard)) for policy in policies)
    rules = changed_rules(before, after)
    result = differences(before, after, more, ("looser",) if looser else EVERY_WAY)
    gaps = [": ".join(filter(None, [place_of(gap, after, before), gap.why])) for gap in result.gaps]
    facts = {"rules": rules, "proved": result.proved, "bounds": result.limits, "not_proved": gaps}
    facts |= {"tried": result.tried, "changes": list(map(_facts, result.differences))}
    lines = [f"Rules {kind}: {', '.join(names)}" for kind, names in rules.items() if names]
    if all(policy.shadow for policy in policies):
        lines.append("`shadow: true` is set aside here: these are the verdicts that the rules would give.")
    lines += [line for change in result.differences[:limit] for line in _lines(change)]
    lines += [*(f"Not proved: {gap}." for gap in gaps), _summary(result, looser, limit)]
    _common.report(facts, lines, as_json)
    sys.exit(int(bool(result.differences) or (looser and not result.proved)))


def _lines(change: Difference) -> Iterator[str]:
    yield f"{outcome(change.first)} -> {outcome(change.second)}: {describe_case(change.case)}"
    for label, verdict in (("was", change.first), ("now", change.second)):
        if notes := verdict.error or "; ".join(f"{r.rule_id}: {r.message}" for r in verdict.reasons):
            yield f"  {label} {notes}"


def _summary(result: Comparison, looser: bool, limit: int) -> str:
    if changes := result.differences:
        hidden = f" {len(changes) - limit} not shown: raise --limit." if len(changes) > limit else ""
        allowed = sum(change.way == "looser" for change in changes)
        none = "Proved: nothing is newly allowed." if result.proved else "None of them is newly allowed."
        verdict = f"Newly allowed: {allowed}." if allowed else none
        return f"{count(len(changes), 'change')} found. {verdict}{hidden}"
    claim = "allows nothing that the old one did not" if looser else "decides as the old one did"
    if result.proved:
        return f"Proved: the new policy {claim}, on every action."
    within = f"For {' and '.join(result.limits)}, the new policy {claim}. Beyond that it is not proved. "
    searched = f"No verdict {'became allow' if looser else 'changed'} in {count(result.tried, 'case')}"
    return f"{'' if result.gaps else within}{searched}, but other inputs may differ."


def _facts(change: Difference) -> dict[str, object]:
    old, new = change.first, change.second
    looser = SEVERITY[new.decision] < SEVERITY[old.decision]
    return inputs(change.case) | {"old": old.to_dict(), "new": new.to_dict(), "looser": looser}
