"""`codeguard bench speed`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from codeguard.bench import empty_home
from codeguard_benchmarks.speed import engines, scaling
from codeguard_benchmarks.speed.workload import ARGS, CASES, CONTEXT, REFUSED_ARGS, Engine, microseconds


@click.command("speed")
@click.option(
    "--rounds", type=click.IntRange(1), default=30, show_default=True, help="Rounds of each timing."
)
@click.option(
    "--checks",
    type=click.IntRange(1),
    default=1_000_000,
    show_default=True,
    help="Checks in the memory test.",
)
@click.option(
    "--context",
    "database",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The airline database, db.json, as the large context. The default is a generated one.",
)
@click.option("--peers-only", is_flag=True, help="Only compare with the other engines.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def command(rounds: int, checks: int, database: Path | None, peers_only: bool, as_json: bool) -> None:
    """Time a five-rule policy here and in other policy engines, and see how a check scales.

    The other engines come with the `peers` extra; those that are absent are left out.
    """
    with empty_home() as folder:
        times = _compare(_engines(), rounds)
        rows = list(_against_peers(times))
        if not peers_only:
            rows += tqdm(_scaling(rounds, checks, database, folder), "Measuring", unit=" rows", disable=None)
    if as_json:
        click.echo(json.dumps({"microseconds": times, "rows": rows}, indent=2))
        return
    click.echo(f"{'µs per check':<20}{'allowed':>10}{'refused':>10}{'reason read':>14}")
    for name, time in times.items():
        click.echo(f"{name:<20}{time['allowed']:>10.1f}{time['refused']:>10.1f}{time['reason read']:>14.1f}")
    click.echo()
    for row in rows:
        verdict = "met" if row["met"] else "MISSED"
        click.echo(f"{row['what']:<63}{row['value']:>9.2f} {row['unit']:<7}{row['target']:<14}{verdict}")


def _engines() -> dict[str, Engine]:
    found = {"codeguard": engines.codeguard()}
    for name, make in engines.PEERS.items():
        try:
            found[name] = make()
        except ImportError:
            click.echo(f"{name} is not installed and is left out; it comes with the `peers` extra.", err=True)
    return found


def _compare(found: dict[str, Engine], rounds: int) -> dict[str, dict[str, float]]:
    for name, engine in found.items():
        for args, context, allowed in CASES:
            if (check := engine(args, context)).allowed() != allowed or not (allowed or check.reason()):
                raise click.ClickException(f"{name} disagrees on {args} with {context}; nothing was timed")
    calls: dict[str, dict[str, Callable[[], object]]] = {
        "allowed": {name: engine(ARGS, CONTEXT).allowed for name, engine in found.items()},
        "refused": {name: engine(REFUSED_ARGS, CONTEXT).allowed for name, engine in found.items()},
        "reason read": {name: engine(REFUSED_ARGS, CONTEXT).reason for name, engine in found.items()},
    }
    times = {kind: microseconds(each, rounds) for kind, each in calls.items()}
    return {name: {kind: times[kind][name] for kind in calls} for name in found}


def _row(what: str, value: float, unit: str, bound: float, *, at_least: bool = False) -> dict[str, Any]:
    target = f"{'at least' if at_least else 'at most'} {bound:g}"
    met = value >= bound if at_least else value <= bound
    return {"what": what, "value": value, "unit": unit, "target": target, "met": met}


def _against_peers(times: dict[str, dict[str, float]]) -> Iterator[dict[str, Any]]:
    for peer, kind, bound in (
        ("agent-os-kernel", "allowed", 1),
        ("agent-os-kernel", "refused", 1),
        ("agent-os-kernel", "reason read", 1),
        ("cedarpy", "allowed", 10),
        ("cedarpy", "refused", 4),
    ):
        if peer in times:
            ratio = times[peer][kind] / times["codeguard"][kind]
            what = "refused check, reason read" if kind == "reason read" else f"{kind} check"
            yield _row(f"{what}: times faster than {peer}", ratio, "x", bound, at_least=True)


def _scaling(rounds: int, checks: int, database: Path | None, folder: Path) -> Iterator[dict[str, Any]]:
    yield _row("1,000 rules over 200 tools, against 5 rules", scaling.many_rules(rounds), "x", 1.5)
    yield _row("count and total over 10,000 steps, against 100", scaling.long_run(rounds), "x", 2)
    alone, recorded = scaling.guarded_call(rounds)
    yield _row("a call through GuardedTools, against a bare check", alone, "x", 3)
    yield _row("the same, recorded in a conversation", recorded, "x", 3)
    ratio, megabytes = scaling.large_context(rounds, database)
    yield _row(f"a {megabytes:.1f} MB context, against a small one", ratio, "x", 3)
    yield _row('a check with isolation="process"', scaling.isolated(rounds) / 1000, "ms", 0.5)
    milliseconds, megabytes = scaling.start_up(folder, rounds)
    yield _row("import, load a compiled policy, first verdict", milliseconds, "ms", 250)
    yield _row("peak memory of that process", megabytes, "MB", 50)
    yield _row("retrieval among 10,000 memories", scaling.retrieval(folder, rounds), "ms", 30)
    # The interpreter's own free lists move this count by a few blocks either way.
    yield _row(f"memory blocks gained over {checks:,} checks", scaling.growth(checks), "blocks", 100)
    for name, (time, memory) in scaling.tenfold(rounds).items():
        yield _row(f"time for ten times the {name}", time, "x", 15)
        yield _row(f"memory for ten times the {name}", memory, "x", 15)
