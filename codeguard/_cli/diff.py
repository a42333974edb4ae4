"""`codeguard diff`: the actions that two versions of a policy decide differently."""

import sys
from pathlib import Path

import click

from codeguard._analysis.probes import inputs
from codeguard._cli import CouldNotRun, _common
from codeguard._cli._common import say_line
from codeguard._policy import Policy
from codeguard._review.differences import Change, changed_rules, find_changes
from codeguard._review.wording import count, describe_case, outcome


@click.command("diff")
@click.argument("old", type=_common.FILE)
@click.argument("new", type=_common.FILE)
@click.option(
    "--cases", "case_files", multiple=True, type=_common.FILE, help="Also try the cases in this file."
)
@click.option("--limit", default=20, show_default=True, type=click.IntRange(1), help="How many to print.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(
    old: Path,
    new: Path,
    case_files: tuple[Path, ...],
    limit: int,
    model: str | None,
    frozen: bool,
    as_json: bool,
) -> None:
    """Show actions whose verdict differs between two policies.

    It tries both policies' examples, and cases at the edges of whatever changed. Changes that let more
    through come first. --json lists them all.

    Exit status: 0 none found, 1 some found, 2 could not run.
    """
    policies = Policy.load(old), Policy.load(new)
    cases = _common.read_cases(policies[1], case_files)
    before, after = (_common.open_subject(policy, model, frozen) for policy in policies)
    rules = changed_rules(before, after)
    changes, tried = find_changes(before, after, cases)
    if any(rules.values()) and not tried:
        raise CouldNotRun(
            "the rules differ, but there is nothing to try them on. Declare tools or add examples."
        )
    if as_json:
        _common.print_json(
            {"rules": rules, "tried": tried, "changes": [_facts(change) for change in changes]}
        )
    else:
        for kind, names in rules.items():
            if names:
                say_line(f"Rules {kind}: {', '.join(names)}")
        if policies[0].shadow or policies[1].shadow:
            say_line("`shadow: true` is set aside here: these are the verdicts that the rules would give.")
        for change in changes[:limit]:
            say_line(f"{outcome(change.old)} -> {outcome(change.new)}: {describe_case(change.case)}")
            for label, verdict in (("was", change.old), ("now", change.new)):
                notes = (
                    [verdict.error]
                    if verdict.error
                    else [f"{r.rule_id}: {r.message}" for r in verdict.reasons]
                )
                if notes:
                    say_line(f"  {label} {'; '.join(notes)}")
        if changes:
            hidden = f" {len(changes) - limit} not shown: raise --limit." if len(changes) > limit else ""
            looser = sum(change.looser for change in changes)
            say_line(
                f"{len(changes)} of {count(tried, 'case')} changed, {looser} to a looser verdict.{hidden}"
            )
        else:
            caveat = " The code differs, so other inputs still may." if any(rules.values()) else ""
            say_line(f"No verdict changed in {count(tried, 'case')}.{caveat}")
    sys.exit(int(bool(changes)))


def _facts(change: Change) -> dict[str, object]:
    return {
        **inputs(change.case),
        "old": change.old.to_dict(),
        "new": change.new.to_dict(),
        "looser": change.looser,
    }
