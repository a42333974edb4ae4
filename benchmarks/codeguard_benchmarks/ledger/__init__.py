"""`codeguard bench ledger`: a bookkeeping policy on a ledger and model-labelled entries of our own."""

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
from codeguard.bench import empty_home, numbered_jsonl, wilson

_HERE = Path(__file__).parent
_PIN = re.compile(r"^```python check.*?^```\n", re.MULTILINE | re.DOTALL)


@click.command("ledger")
@click.option("--recompile", is_flag=True, help="Strip the policy's pinned code and compile its English.")
@click.option("--model", help="The model that compiles; only with --recompile.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def command(recompile: bool, model: str | None, as_json: bool) -> None:
    """Check model-labelled entries against a ledger.

    The policy's code is pinned, so this measures the ledger toolbox. With --recompile it measures the
    compiler too.
    """
    if model and not recompile:
        raise click.UsageError("--model would go unused, since the policy's code is pinned; add --recompile")
    if find_spec("beancount") is None:
        raise CodeguardError('this benchmark needs Beancount; run: pip install "codeguard-policy[ledger]"')
    with empty_home() as folder:
        text = (_HERE / "policy.md").read_text(encoding="utf-8")
        (folder / "policy.md").write_text(_PIN.sub("", text) if recompile else text, encoding="utf-8")
        shutil.copy(_HERE / "books.bean", folder)
        guard, policy = Guard(model), Policy.load(folder / "policy.md")
        compiled = guard.compile(policy)
        results = measure(guard, policy, [case for _, case in numbered_jsonl(_HERE / "entries.jsonl")])
    results = {
        "code": "compiled" if recompile else "pinned",
        "model": compiled.model if recompile else None,
    } | results
    click.echo(json.dumps(results, indent=2) if as_json else _report(results))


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
