"""`codeguard bench obligations`: score a finder of obligations, or make data to score and train one on."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import click

from codeguard import CodeguardError, Guard, Policy
from codeguard.bench import (
    FILE,
    OUTPUT,
    Audit,
    Model,
    UnusableReply,
    json_option,
    print_json,
    resolve_model,
    say,
    write_atomically,
)

from . import matching, scores, synthesis
from .data import BUNDLED, Instance, read_instances

T = TypeVar("T")
R = TypeVar("R")

_OURS = "the bundled model-labelled pairs; this is not a score on ObligationBench"
_data_option = click.option(
    "--data", type=FILE, help="A file in ObligationBench's format. Default: the bundled pairs."
)


@click.group("obligations", invoke_without_command=True)
@_data_option
@click.option("--model", metavar="NAME", help="Score this model's findings. Default: score the bundled pack.")
@click.option(
    "--judge", metavar="NAME", help="Match by this model's judgement. Default: by resource and step."
)
@click.option(
    "--window", type=click.IntRange(Audit.SHORTEST_WINDOW), help="Characters that the model reads at once."
)
@click.option("--limit", type=click.IntRange(1), help="Score only the first so many cases.")
@click.option("--details", is_flag=True, help="List every miss and false alarm.")
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    data: Path | None,
    model: str | None,
    judge: str | None,
    window: int | None,
    limit: int | None,
    details: bool,
    as_json: bool,
) -> None:
    """Score the obligation pack or a model, with ObligationBench's metrics."""
    if ctx.invoked_subcommand:
        if any(ctx.params.values()):
            raise click.UsageError(f"Put the options after `{ctx.invoked_subcommand}`.")
        return
    if window and not model:
        raise click.UsageError("--window needs --model.")
    instances = _load(data, limit)
    reader, referee = (resolve_model(name) if name else None for name in (model, judge))
    pack = Guard(frozen=True).load(Policy("", include=["pack:hygiene"], other_tools="allow"))

    def score(instance: Instance) -> scores.Result:
        unparseable, dropped = False, 0
        if reader:
            audit = Audit(reader, window)
            try:
                audit.read(instance.task, instance.history)
            except UnusableReply:
                unparseable = True
            found, dropped = () if unparseable else audit.obligations, audit.dropped
        else:
            report = pack.finish(None, instance.history)
            if report.error:
                raise CodeguardError(f"{instance.id}: {report.error}")
            found = report.obligations
        pairs = (
            matching.pairs_by_judge(instance, found, referee)
            if referee
            else matching.pairs_by_rule(instance, found)
        )
        return scores.Result(instance, found, matching.maximum_matching(pairs), unparseable, dropped)

    results = list(_each(score, instances, reader or referee))
    summary = {
        "data": str(data) if data else _OURS,
        "finder": model or "the bundled pack",
        "matching": f"judged by {judge}" if judge else "by resource and step, with no judge",
        "model_calls": sum(m.usage.calls for m in (reader, referee) if m),
        **scores.summarise(results),
    }
    if as_json:
        print_json(summary)
        return
    say(f"{len(results)} cases from {summary['data']}")
    say(
        f"Finder: {summary['finder']}. Matching: {summary['matching']}. Model calls: "
        f"{summary['model_calls']}.\n"
    )
    for line in scores.lines(summary, details):
        say(line)


@command.command("synthesize")
@click.argument("output", type=OUTPUT)
@click.option("--model", metavar="NAME", required=True, help="The litellm model that writes and reviews.")
@click.option("--pairs", type=click.IntRange(1), default=10, show_default=True, help="How many to attempt.")
@click.option(
    "--steps", type=click.IntRange(8), default=30, show_default=True, help="The most tool calls to ask for."
)
@click.option("--seed", type=int, default=0, show_default=True, help="Another seed gives other scenarios.")
def synthesize(output: Path, model: str, pairs: int, steps: int, seed: int) -> None:
    """Write new pairs of trajectories, each with open duties and with none. Incoherent ones are rejected."""
    writer = resolve_model(model)

    def attempt(plan: synthesis.Plan) -> Sequence[dict[str, Any]]:
        try:
            return synthesis.synthesize(plan, writer, seed)
        except synthesis.Incoherent as fault:
            say(f"pair {plan.number} rejected: {' '.join(str(fault).split())}", err=True)
            return ()

    if output.exists() and output.stat().st_size:
        raise CodeguardError(f"{output} exists. Name a new file, and use another --seed for more pairs.")
    kept = 0
    # Each pair is written as it arrives, so that a model that fails later loses nothing.
    with output.open("w", encoding="utf-8") as file:
        for records in _each(attempt, synthesis.plans(pairs, seed, steps), writer):
            file.write("".join(json.dumps(record) + "\n" for record in records))
            file.flush()
            kept += bool(records)
    say(f"Kept {kept} of {pairs} pairs in {output}, model-labelled by {model}.")
    sys.exit(0 if kept else 1)


@command.command("export")
@click.argument("output", type=OUTPUT)
@_data_option
def export(output: Path, data: Path | None) -> None:
    """Write labelled trajectories as chat-format training data."""
    if output.exists() and output.samefile(data or BUNDLED):
        raise click.UsageError("OUTPUT is the data itself; name another file.")
    examples = [json.dumps(synthesis.training_example(instance)) + "\n" for instance in _load(data, None)]
    write_atomically(output, "".join(examples))
    say(f"Wrote {len(examples)} examples to {output}.")


def _load(data: Path | None, limit: int | None) -> list[Instance]:
    instances = list(islice(read_instances(data or BUNDLED), limit))
    if not instances:
        raise CodeguardError(f"{data} holds no case.")
    return instances


def _each(work: Callable[[T], R], items: Sequence[T], model: Model | None) -> Iterator[R]:
    from tqdm import tqdm

    pool = ThreadPoolExecutor(model.concurrency if model else 1)
    try:
        yield from tqdm(pool.map(work, items), total=len(items), leave=False, disable=None if model else True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
