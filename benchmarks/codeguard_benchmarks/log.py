"""What the decision log costs as a run gets longer, a context larger and secrets more."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from codeguard import Guard
from codeguard.bench import empty_home, json_option, print_json

_POLICY = """Cancel only pending orders.

```python check cancel
def check(action, context, history):
    if context["orders"][action.args["order_id"]]["status"] != "pending":
        return deny("the order is not pending")
```
"""
_CHECKS = 200
# Each measure logs to a guard, and returns the CPU seconds that count.
_Measure = Callable[[Guard], float]


@click.command("log")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with tau-bench's retail db.json. Without it, 5,000 made-up orders are the large context.",
)
@click.option("--steps", type=click.IntRange(1), default=100, show_default=True, help="The shorter run.")
@click.option(
    "--rounds", type=click.IntRange(1), default=5, show_default=True, help="Rounds of each measure."
)
@json_option
def command(data: Path | None, steps: int, rounds: int, as_json: bool) -> None:
    """Measure the decision log's bytes and CPU time on long runs, a large context and many secrets."""
    if data is None:
        large = {"orders": {f"#W{n}": {"status": "pending", "items": [n, n + 1]} for n in range(5000)}}
    else:
        large = json.loads((data / "db.json").read_bytes())
    orders = [key for key, order in large["orders"].items() if order["status"] == "pending"][:_CHECKS]
    small = [(key, {"orders": {key: {"status": "pending"}}}) for key in orders]
    comparisons: list[tuple[str, int, _Measure, _Measure]] = [
        (f"{steps:,} and {10 * steps:,} steps", 12, partial(_run, steps), partial(_run, 10 * steps)),
        (
            f"a check with a small context and one of {len(json.dumps(large)):,} bytes",
            3,
            partial(_checks, small),
            partial(_checks, [(key, large) for key in orders]),
        ),
        (
            f"{2 * steps:,} and {20 * steps:,} secrets in a call",
            12,
            partial(_secrets, 2 * steps),
            partial(_secrets, 20 * steps),
        ),
    ]
    rows = []
    for name, target, *measures in comparisons:
        # The two take turns, so that a busy machine slows both.
        first, second = zip(*([_cost(measure) for measure in measures] for _ in range(rounds)), strict=True)
        ms = [1000 * statistics.median(seconds for seconds, _ in costs) for costs in (first, second)]
        size = [first[0][1], second[0][1]]
        rows.append({"compared": name, "cpu_ms": ms, "bytes": size, "target_ratio": target})
        if not as_json:
            click.echo(
                f"{name}: {ms[0]:.3f} and {ms[1]:.3f} ms ({ms[1] / ms[0]:.1f} times), "
                f"{size[0]:,} and {size[1]:,} bytes ({size[1] / size[0]:.1f} times); target {target} times"
            )
    if as_json:
        print_json(rows)


def _cost(measure: _Measure) -> tuple[float, int]:
    with empty_home() as folder:
        log = folder / "log.jsonl"
        guard = Guard(log=log)
        _allowed(guard.check(_POLICY, {"tool": "read"}))  # Loads the policy.
        log.unlink()
        return measure(guard), log.stat().st_size


def _allowed(verdict: Any) -> None:
    if not verdict:
        raise click.ClickException(f"a call was not allowed: {verdict.explain()}")


def _run(steps: int, guard: Guard) -> float:
    run, started = guard.run(_POLICY), time.process_time()
    for number in range(steps):
        action = {"tool": "read", "args": {"page": number}}
        _allowed(run.check(action))
        run.record(action, f"page {number}: " + "word " * 200)
    return time.process_time() - started


def _checks(cases: list[tuple[str, Any]], guard: Guard) -> float:
    started = time.process_time()
    for key, context in cases:
        _allowed(guard.check(_POLICY, {"tool": "cancel", "args": {"order_id": key}}, context=context))
    return (time.process_time() - started) / len(cases)


def _secrets(count: int, guard: Guard) -> float:
    text = "\n".join(f"password=made-up-{number:06}" for number in range(count))
    started = time.process_time()
    _allowed(guard.check(_POLICY, {"tool": "send", "args": {"body": text}}))
    return time.process_time() - started
