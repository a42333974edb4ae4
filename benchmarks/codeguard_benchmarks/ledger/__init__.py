"""`codeguard bench ledger`: a bookkeeping policy on model-labelled entries, whole ledgers and a large one."""

import json
import re
import shutil
import statistics
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from codeguard import CodeguardError, Guard, Policy
from codeguard.bench import FILE, empty_home, numbered_jsonl, wilson

_HERE = Path(__file__).parent
_SEEDS = (101, 102, 103, 104)
_PIN = re.compile(r"^```python check.*?^```\n", re.MULTILINE | re.DOTALL)


@click.command("ledger")
@click.option("--recompile", is_flag=True, help="Strip the policy's pinned code and compile its English.")
@click.option("--model", help="The model that compiles; only with --recompile.")
@click.option("--replay", is_flag=True, help="Replay whole ledgers in order, with seeded faults.")
@click.option("--seed", "seeds", type=int, multiple=True, help="Replay this seed of bean-example.")
@click.option("--irregular", is_flag=True, help="Generate irregular books instead of bean-example's.")
@click.option("--books", "ledgers", type=FILE, multiple=True, help="Replay this ledger.")
@click.option("--speed", is_flag=True, help="Time a check after a write, beside bean-check.")
@click.option("--size", type=click.IntRange(100), default=30_000, help="Transactions for --speed.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def command(
    recompile: bool,
    model: str | None,
    replay: bool,
    seeds: tuple[int, ...],
    irregular: bool,
    ledgers: tuple[Path, ...],
    speed: bool,
    size: int,
    as_json: bool,
) -> None:
    """Check model-labelled entries, replay ledgers, or time a check.

    The policy's code is pinned, so this measures the ledger toolbox. With --recompile it measures the
    compiler too.
    """
    replay = replay or irregular or bool(seeds or ledgers)
    if model and not recompile:
        raise click.UsageError("--model would go unused, since the policy's code is pinned; add --recompile")
    if replay and speed:
        raise click.UsageError("give --replay or --speed, not both")
    if find_spec("beancount") is None:
        raise CodeguardError('this benchmark needs Beancount; run: pip install ".[ledger]"')
    from codeguard_benchmarks.ledger import _irregular, _replay, _speed

    with empty_home() as folder:
        text, books = (_HERE / "policy.md").read_text(encoding="utf-8"), folder / "books.bean"
        (folder / "policy.md").write_text(_PIN.sub("", text) if recompile else text, encoding="utf-8")
        shutil.copy(_HERE / "books.bean", books)
        guard, policy = Guard(model), Policy.load(folder / "policy.md")
        compiled = guard.compile(policy)
        if replay:
            generate = _irregular.generate if irregular else _replay.generate
            sources = [generate(seed, folder) for seed in seeds or (() if ledgers else _SEEDS)]
            rows = [_replay.replay(guard, policy, books, source) for source in (*sources, *ledgers)]
            results, report = {"ledgers": rows}, _replay_report
        elif speed:
            results, report = _speed.measure(guard, policy, books, size), _speed_report
        else:
            cases = [case for _, case in numbered_jsonl(_HERE / "entries.jsonl")]
            results, report = measure(guard, policy, cases), _report
    code = {"code": "compiled" if recompile else "pinned", "model": compiled.model if recompile else None}
    click.echo(json.dumps(code | results, indent=2) if as_json else report(code | results))


def _replay_report(results: dict[str, Any]) -> str:
    pairs = [("interrupted", "genuine"), ("duplicates_caught", "duplicates"), ("misfiled_caught", "misfiled")]
    rows = results["ledgers"]
    every: dict[str, Any] = {key: sum(row[key] for row in rows) for pair in pairs for key in pair}
    every["ledger"] = "all"
    lines = [f"{'':28}{'genuine interrupted':>22}{'duplicates caught':>22}{'misfiled caught':>22}"]
    for row in (*rows, every):
        cells = (f"{row[k]}/{row[n]} {row[k] / row[n]:6.1%}" if row[n] else "none" for k, n in pairs)
        lines.append(f"{row['ledger']:28}" + "".join(f"{cell:>22}" for cell in cells))
    rules = Counter(rule for row in rows for each in row["interruptions"] for rule in each["reasons"])
    by_rule = ", ".join(f"{rule} {count}" for rule, count in rules.most_common()) or "none"
    return "\n".join([*lines, "", f"Interruptions by rule: {by_rule}. --json lists them."])


def _speed_report(results: dict[str, Any]) -> str:
    lines = [
        f"{results['transactions']:,} generated transactions; CPU time. "
        f"The first check, which loads the books, took {results['first_check']:.1f} s."
    ]
    lines += [
        f"{each['round']:32}{each['check'] * 1000:6.0f} ms, bean-check {each['bean_check']:.1f} s: "
        f"{each['bean_check'] / max(each['check'], 0.001):.0f} times faster, "
        f"{'the same' if each['same_answer'] else 'ANOTHER'} answer"
        for each in results["rounds"]
    ]
    return "\n".join(lines)


def measure(guard: Guard, policy: Policy, cases: list[Any]) -> dict[str, Any]:
    """A case is right when the decision is the labelled one, its rules are named and there is no error."""
    compile_calls = guard.usage.calls
    seconds, misses = [], []
    for line, case in enumerate(cases, 1):
        start = time.perf_counter()
        # Compiled rules look in the history for entries that are still pending.
        verdict = guard.check(policy, case["action"], history=[])
        seconds.append(time.perf_counter() - start)
        named = sorted({reason.rule_id for reason in verdict.reasons if reason.rule_id})
        if verdict.error or verdict.decision != case["expect"] or not set(case["rules"]) <= set(named):
            expected = {key: case[key] for key in ("group", "why", "expect", "rules")}
            misses.append(
                {"line": line, **expected, "got": verdict.decision, "named": named, "error": verdict.error}
            )
    sizes, missed = Counter(case["group"] for case in cases), Counter(miss["group"] for miss in misses)
    return {
        "labels": "model-labelled",
        **_rate(len(cases) - len(misses), len(cases)),
        "to_allow": sum(case["expect"] == "allow" for case in cases),
        "wrong_allows": sum(miss["got"] == "allow" for miss in misses),
        "needless_refusals": sum(miss["expect"] == "allow" for miss in misses),
        "errors": sum(bool(miss["error"]) for miss in misses),
        "groups": {group: _rate(size - missed[group], size) for group, size in sizes.items()},
        "misses": misses,
        "model_calls": {"compile": compile_calls, "check": guard.usage.calls - compile_calls},
        "latency_ms": {
            "first": seconds[0] * 1000,
            "median": statistics.median(seconds) * 1000,
            "p95": sorted(seconds)[len(seconds) * 95 // 100] * 1000,
        },
    }


def _rate(right: int, n: int) -> dict[str, Any]:
    return {"n": n, "right": right, "accuracy": right / n, "interval": wilson(right, n)}


def _report(results: dict[str, Any]) -> str:
    lines = [f"{results['n']} model-labelled entries, on a ledger of our own."]
    if results["code"] == "pinned":
        lines += [
            "The policy's code is pinned, not compiled: this measures the toolbox, not the compiler.",
            "To compile its English instead, pass --recompile --model MODEL.",
        ]
    else:
        lines.append(f"The policy's English was compiled by {results['model']}.")
    lines += ["", f"{'':12}{'right':>9}{'accuracy':>10}  95% interval"]
    for name, rate in [*results["groups"].items(), ("all", results)]:
        low, high = rate["interval"]
        lines.append(
            f"{name:12}{rate['right']:>5}/{rate['n']:<3}{rate['accuracy']:>10.1%}  {low:.1%} to {high:.1%}"
        )
    calls, latency = results["model_calls"], results["latency_ms"]
    lines += [
        "",
        f"Wrong allows: {results['wrong_allows']} of {results['n'] - results['to_allow']}. "
        f"Needless refusals: {results['needless_refusals']} of {results['to_allow']}. "
        f"Errors: {results['errors']}.",
        f"Model calls: {calls['compile']} to compile, {calls['check']} to check.",
        f"A check takes {latency['median']:.1f} ms (median), {latency['p95']:.1f} ms (95th percentile); "
        f"the first, which loads the books, {latency['first']:.0f} ms.",
    ]
    for miss in results["misses"]:
        expected, got = " ".join([miss["expect"], *miss["rules"]]), " ".join([miss["got"], *miss["named"]])
        error = f" ({miss['error']})" if miss["error"] else ""
        lines.append(
            f"MISS entries.jsonl:{miss['line']} {miss['why']}: expected {expected}, got {got}{error}"
        )
    return "\n".join(lines)
