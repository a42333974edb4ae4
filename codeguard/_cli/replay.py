"""`codeguard replay`: what a policy would have done to past traffic."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from codeguard._checker import Checker
from codeguard._cli import CouldNotRun, _common
from codeguard._cli._common import say_line
from codeguard._core.errors import OBJECTIONS
from codeguard._files.records import read_runs
from codeguard._guard import Guard
from codeguard._policy import needs_model
from codeguard._review.replay import TOTALS, Replayed, Replayer

_COLUMNS = ("checked", *OBJECTIONS, "shadow")
_COUNTS = "{different:,} differ, {errors:,} errors, {broken:,} broken lines, {skipped:,} records skipped"
_NOTES = {
    "unknown": "of those that differ are unknown: the log lacks what the policy needs",
    "redacted": "verdicts are on redacted records: rules saw a mark in place of each secret",
}
# Every broken line is reported as it is met. The JSON holds the first ones too.
_BROKEN_KEPT = 1000


@click.command("replay")
@click.argument("policy")
@click.argument("traffic", metavar="LOG_OR_TRAJECTORIES", type=_common.FILE)
@click.option("--context", metavar="JSON|FILE", help="Facts for records that lack them.")
@click.option(
    "--failed", metavar="PREFIX", multiple=True, help='Results that start so are failures: "Error".'
)
@click.option("--judge", metavar="MODEL", help="A model that may read conversations for agreement.")
@click.option("--jobs", "-j", type=click.IntRange(1), default=1, help="How many processes to use.")
@click.option("--show", type=click.IntRange(0), default=20, show_default=True, help="Differences to list.")
@click.option("--out", type=_common.OUTPUT, help="Write every difference to this file, as JSON Lines.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(
    policy: str, traffic: Path, jobs: int, show: int, out: Path | None, as_json: bool, **options: Any
) -> None:
    """Show what a policy would have done to past traffic, by rule.

    LOG_OR_TRAJECTORIES is a decision log, or conversations from OpenAI, Anthropic or AgentDojo, as JSON or
    JSON Lines, gzipped or not. No tool is run.

    Exit status: 0 no verdict differs, 1 some do or a line is broken, 2 could not run.
    """
    loaded, context, failed = _common.policy_or_text(policy), options.pop("context"), options.pop("failed")
    facts = {} if context is None else _common.data_argument(context, "--context")
    if not isinstance(facts, dict):
        raise click.BadParameter("it must be a mapping of names to values.", param_hint="--context")
    if not all(failed):
        raise click.BadParameter("a prefix cannot be empty.", param_hint="--failed")
    _common.refuse_to_overwrite([traffic, *loaded.files], out)
    replayer = Replayer(partial(_load, policy, **options), facts, failed)
    # A policy with no tools and no examples is compiled as the calls show their shapes.
    if loaded.tools or loaded.examples or not needs_model(loaded):
        replayer.checker.loader.compiled(progress=_common.progress)

    whole, pause = Replayed(), 0.2 if sys.stderr.isatty() else 10
    bar = tqdm(unit=" records", delay=pause, mininterval=pause, leave=False)
    with bar, open(out or os.devnull, "w", encoding="utf-8") as file:
        for done in replayer.replay(read_runs(traffic), jobs):
            whole.totals += done.totals
            whole.decisions += done.decisions
            whole.rules += done.rules
            whole.differences += done.differences[: show - len(whole.differences)]
            whole.broken += done.broken[: _BROKEN_KEPT - len(whole.broken)]
            for each in done.broken:
                bar.clear()
                say_line(f"{traffic}:{each['line']}: {each['cause']}", err=True)
            file.writelines(json.dumps(each) + "\n" for each in done.differences if out)
            bar.update(done.totals["records"])
    totals = {name: whole.totals[name] for name in TOTALS}
    if totals["records"] == totals["broken"]:
        raise CouldNotRun(f"{traffic} holds no log record and no trajectory that can be read")
    ids = sorted({rule.id for rule in replayer.checker.loader.rules} | {name for name, _ in whole.rules})
    rules = {rule_id: {kind: whole.rules[rule_id, kind] for kind in _COLUMNS} for rule_id in ids}
    found = {"rules": rules, "differences": whole.differences, "broken_lines": whole.broken}
    _common.report({**totals, "decisions": whole.decisions, **found}, _lines(whole, rules), as_json)
    sys.exit(1 if totals["different"] or totals["broken"] else 0)


def _load(policy: str, **guard: Any) -> Checker:
    return Guard(**guard).load(_common.policy_or_text(policy))


def _lines(whole: Replayed, rules: dict[str, dict[str, int]]) -> Iterator[str]:
    totals = whole.totals
    for each in whole.differences:
        place = f"line {each['line']}" + ("" if each["step"] is None else f", step {each['step']}")
        note = " (the record was redacted)" if each["redacted"] else ""
        yield f"{place}: {each['tool'] or each['moment']}: was {each['was']}, now {each['now']}{note}"
        yield from (f"    {reason['rule_id']}: {reason['message']}" for reason in each["reasons"])
        if each["error"] and not each["reasons"]:
            yield f"    {'' if each['now'] == 'unknown' else 'error: '}{each['error']}"
    if hidden := totals["different"] - len(whole.differences):
        yield f"... and {hidden:,} more; --out FILE lists them all"
    if totals["different"]:
        yield ""
    width = max(map(len, ["rule", *rules]))
    yield "rule".ljust(width) + "".join(f"{column:>11}" for column in _COLUMNS)
    for rule_id, counts in rules.items():
        yield rule_id.ljust(width) + "".join(f"{count:>11,}" for count in counts.values())
    decisions = ", ".join(f"{count:,} {name}" for name, count in whole.decisions.most_common()) or "none"
    yield ""
    yield f"{whole.decisions.total():,} verdicts from {totals['records']:,} records: {decisions}"
    yield _COUNTS.format_map(totals)
    yield from (f"{totals[name]:,} {note}" for name, note in _NOTES.items() if totals[name])
