"""`codeguard bench policies`: how often a compiled policy is right, flagged or silently wrong."""

import hashlib
import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click

from codeguard import PolicyError
from codeguard.bench import cache_dir, did_you_mean, empty_home, prompts_hash, resolve_model, write_atomically
from codeguard_benchmarks.policies.scoring import Result, Task, read_tasks, score, totals

# The bundled toolboxes that judge an action's own values and need no settings.
TOOLBOXES = ("access", "paths", "shell", "web")

_FORMAT = 1
_COLUMNS = {
    "n": "policies",
    "right": "right",
    "flagged": "flagged",
    "silently_wrong": "silently wrong",
    "right_but_flagged": "right but flagged",
    "calls": "model calls",
    "seconds": "seconds",
    "seconds_per_rule": "a rule",
}


@click.command("policies")
@click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=Path(__file__).with_name("policies.jsonl"),
    help="JSON Lines of {name, level, policy, tools, context_schema, cases}. Default: the bundled 60.",
)
@click.option("--model", help="The model that writes the code. Default: CODEGUARD_MODEL, then local.")
@click.option("--level", "levels", multiple=True, help="Only this level. May be repeated.")
@click.option("--name", "names", multiple=True, help="Only this policy. May be repeated.")
@click.option(
    "--examples",
    type=click.IntRange(0),
    default=0,
    help="Show the compiler this many cases: the first allowed, the first refused, and so on.",
)
@click.option("--toolbox", "toolboxes", multiple=True, help=f"Offer this besides {', '.join(TOOLBOXES)}.")
@click.option(
    "--jobs", type=click.IntRange(1), default=1, help="Policies to compile at once on a hosted model."
)
@click.option("--restart", is_flag=True, help="Discard the results of an interrupted run.")
@click.option("--json", "as_json", is_flag=True, help="Print totals, levels and each policy as JSON.")
def command(
    data: Path,
    model: str | None,
    levels: tuple[str, ...],
    names: tuple[str, ...],
    examples: int,
    toolboxes: tuple[str, ...],
    jobs: int,
    restart: bool,
    as_json: bool,
) -> None:
    """Compile each policy of a suite and run its cases.

    A policy is right when all its cases are, flagged when its compile warned or failed, and silently
    wrong when it is neither. An interrupted run carries on where it stopped.
    """
    if model is not None and not model.strip():
        raise click.BadParameter("the name is empty", param_hint="--model")
    writer = resolve_model(model)
    tasks = _select(read_tasks(data, examples, list(dict.fromkeys((*TOOLBOXES, *toolboxes)))), levels, names)
    identity = json.dumps([writer.name, prompts_hash(), [task.key for task in tasks]])
    journal = cache_dir() / "bench" / f"policies-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
    if restart:
        journal.unlink(missing_ok=True)
    with empty_home():
        results = _run(tasks, model, 1 if writer.small else jobs, journal)
    by_level = {
        level: totals([result for result in results if result["level"] == level])
        for level in dict.fromkeys(task.level for task in tasks)
    }
    if as_json:
        report = {"model": writer.name, "examples": examples, **totals(results), "levels": by_level}
        click.echo(json.dumps({**report, "policies": results}, indent=2))
    else:
        _print_table(results, [*by_level.items(), ("all", totals(results))])
    journal.unlink(missing_ok=True)


def _select(tasks: list[Task], levels: Sequence[str], names: Sequence[str]) -> list[Task]:
    for what, wanted in (("level", levels), ("name", names)):
        known = dict.fromkeys(getattr(task, what) for task in tasks)
        for word in wanted:
            if word not in known:
                raise PolicyError(f"no selected policy has the {what} {word!r}. {did_you_mean(word, known)}")
        tasks = [task for task in tasks if not wanted or getattr(task, what) in wanted]
    return tasks


def _run(tasks: Sequence[Task], model: str | None, jobs: int, journal: Path) -> list[Result]:
    done = _resume(journal)
    if done:
        click.echo(f"Resuming: {len(done)} of {len(tasks)} are done. --restart discards them.", err=True)
    lock = threading.Lock()

    def measure(task: Task) -> None:
        result = score(task, model)
        with lock:
            done[task.name] = result
            write_atomically(journal, json.dumps({"format": _FORMAT, "results": done}))
            click.echo(
                f"[{len(done)}/{len(tasks)}] {task.name}: {_outcome(result)}, {result['seconds']:.0f} s",
                err=True,
            )

    waiting = [task for task in tasks if task.name not in done]
    if jobs == 1:
        for task in waiting:
            measure(task)
    else:
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(measure, waiting))
    return [done[task.name] for task in tasks]


def _resume(journal: Path) -> dict[str, Result]:
    if not journal.exists():
        return {}
    try:
        saved = json.loads(journal.read_text(encoding="utf-8"))
        if saved["format"] == _FORMAT and all(
            r.keys() >= Result.__required_keys__ for r in saved["results"].values()
        ):
            return dict(saved["results"])
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise PolicyError(f"{journal} is damaged or from a newer codeguard. Pass --restart to discard it.")


def _outcome(result: Result) -> str:
    if result["right"]:
        return "right but flagged" if result["flagged"] else "right"
    return "failed" if result["failed"] else "wrong and flagged" if result["flagged"] else "SILENTLY WRONG"


def _print_table(results: Sequence[Result], rows: Sequence[tuple[str, dict[str, Any]]]) -> None:
    for result in results:
        if _outcome(result) != "right":
            click.echo(f"{result['name']}: {_outcome(result)}: {[*result['warnings'], *result['wrong']][0]}")
    width = max(len("level"), *(len(level) for level, _ in rows))
    click.echo("  ".join(["level".ljust(width), *_COLUMNS.values()]))
    for level, row in rows:
        click.echo("  ".join([level.ljust(width), *(str(row[k]).rjust(len(t)) for k, t in _COLUMNS.items())]))
