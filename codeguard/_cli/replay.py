"""`codeguard replay`: what a policy would have done to past traffic."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import click
from tqdm import tqdm

from codeguard._cli import CouldNotRun, _common
from codeguard._cli._common import say
from codeguard._core.errors import OBJECTIONS
from codeguard._core.escaping import one_line
from codeguard._files.records import read_runs
from codeguard._policy import needs_model
from codeguard._review.replay import Difference, Replayer, Totals

_COLUMNS = ("checked", *OBJECTIONS, "shadow")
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
    policy: str,
    traffic: Path,
    context: str | None,
    failed: tuple[str, ...],
    judge: str | None,
    jobs: int,
    show: int,
    out: Path | None,
    model: str | None,
    frozen: bool,
    as_json: bool,
) -> None:
    """Show what a policy would have done to past traffic, by rule.

    LOG_OR_TRAJECTORIES is a decision log, or conversations from OpenAI, Anthropic or AgentDojo, as JSON or
    JSON Lines, gzipped or not. No tool is run.

    Exit status: 0 no verdict differs, 1 some do or a line is broken, 2 could not run.
    """
    loaded = _common.policy_or_text(policy)
    facts = {} if context is None else _common.data_argument(context, "--context")
    if not isinstance(facts, dict):
        raise click.BadParameter("it must be a mapping of names to values.", param_hint="--context")
    if not all(failed):
        raise click.BadParameter("a prefix cannot be empty.", param_hint="--failed")
    if out is not None and out.exists() and any(out.samefile(p) for p in (traffic, loaded.path) if p):
        raise click.BadParameter("it would overwrite an input.", param_hint="--out")
    replayer = Replayer(loaded.path or policy, model, frozen, facts, failed, judge)
    # A policy with no tools and no examples is compiled as the calls show their shapes.
    if loaded.tools or loaded.examples or not needs_model(loaded):
        replayer.program.loader.compiled(progress=_common.progress)

    totals = Totals()
    shown: list[Difference] = []
    broken: list[dict[str, object]] = []
    with ExitStack() as stack:
        file = None if out is None else stack.enter_context(out.open("w", encoding="utf-8"))
        pause = 0.2 if sys.stderr.isatty() else 10
        bar = stack.enter_context(tqdm(unit=" records", delay=pause, mininterval=pause, leave=False))
        for done in replayer.replay(read_runs(traffic), jobs):
            totals.add(done.totals)
            shown += done.differences[: show - len(shown)]
            for line, cause in done.broken:
                bar.clear()
                say(f"{traffic}:{line}: {one_line(cause)}", err=True)
                if len(broken) < _BROKEN_KEPT:
                    broken.append({"line": line, "cause": cause})
            if file is not None:
                file.writelines(json.dumps(asdict(each)) + "\n" for each in done.differences)
            bar.update(done.totals.records)
    if totals.records == totals.broken:
        raise CouldNotRun(f"{traffic} holds no log record and no trajectory that can be read")

    ids = sorted({rule.id for rule in replayer.program.loader.rules} | totals.rules.keys())
    rules = {rule_id: {kind: totals.rules[rule_id][kind] for kind in _COLUMNS} for rule_id in ids}
    if as_json:
        _common.print_json(vars(totals) | {"rules": rules, "differences": shown, "broken_lines": broken})
    else:
        _print(totals, rules, shown)
    sys.exit(1 if totals.different or totals.broken else 0)


def _print(totals: Totals, rules: dict[str, dict[str, int]], shown: list[Difference]) -> None:
    for each in shown:
        place = f"line {each.line}" + ("" if each.step is None else f", step {each.step}")
        note = " (the record was redacted)" if each.redacted else ""
        say(f"{place}: {one_line(each.tool or each.moment)}: was {each.was}, now {each.now}{note}")
        for reason in each.reasons:
            say(f"    {reason['rule_id']}: {one_line(reason['message'])}")
        if each.error and not each.reasons:
            say(f"    {'' if each.now == 'unknown' else 'error: '}{one_line(each.error)}")
    if totals.different > len(shown):
        say(f"... and {totals.different - len(shown):,} more; --out FILE lists them all")
    width = max(map(len, ["rule", *rules]))
    say(("\n" if totals.different else "") + "rule".ljust(width) + "".join(f"{c:>11}" for c in _COLUMNS))
    for rule_id, counts in rules.items():
        say(rule_id.ljust(width) + "".join(f"{count:>11,}" for count in counts.values()))
    decisions = ", ".join(f"{count:,} {name}" for name, count in totals.decisions.most_common())
    say(f"\n{totals.decisions.total():,} verdicts from {totals.records:,} records: {decisions or 'none'}")
    say(
        f"{totals.different:,} differ, {totals.errors:,} errors, "
        f"{totals.broken:,} broken lines, {totals.skipped:,} records skipped"
    )
    if totals.unknown:
        say(f"{totals.unknown:,} of those that differ are unknown: the log lacks what the policy needs")
    if totals.redacted:
        say(f"{totals.redacted:,} verdicts are on redacted records: rules saw a mark in place of each secret")
