"""`codeguard bench airline`: compiles a real policy document and replays recorded calls against it."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from codeguard import CompileError, Policy, PolicyError
from codeguard._compiler import compile_policy
from codeguard._core.rules import CompiledPolicy, Shape
from codeguard._core.toolbox import Toolbox
from codeguard._files.text import load_json
from codeguard._loading import compiled_file
from codeguard._runtime import engine_of
from codeguard._runtime.toolboxes import load_toolboxes
from codeguard.bench import Model, empty_home, open_memory, read_text, resolve_model
from codeguard_benchmarks.airline.world import CONTEXT_SCHEMA, Call, read_calls

_FILES = ("policy.md", "tools.json", "db.json", "trajectories.jsonl")
# Words that pick out the sentence on the number of payment methods.
_PAYMENT_WORDS = ("at most", "gift card")
_WAIVER_ROUNDS = 3


@click.command("airline")
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"A folder with tau-bench's airline domain as {', '.join(_FILES)}.",
)
@click.option("--model", help="The model that writes the code. Default: CODEGUARD_MODEL, then local.")
@click.option(
    "--save", type=click.Path(dir_okay=False, path_type=Path), help="Write the compiled rules here."
)
@click.option("--json", "as_json", is_flag=True, help="Print the totals, every sentence and every refusal.")
def command(data: Path, model: str | None, save: Path | None, as_json: bool) -> None:
    """Compile tau-bench's airline policy, and check its recorded tool calls.

    Sentences that the compiler reports as not enforceable are waived, as their owner would have to, and
    listed. The payment-method rule is held against the bookings that really break it.
    """
    if missing := [name for name in _FILES if not (data / name).is_file()]:
        raise PolicyError(f"{data} lacks {', '.join(missing)}. docs/compiling.md says where to get them.")
    if model is not None and not model.strip():
        raise click.BadParameter("the name is empty", param_hint="--model")
    tools = load_json(read_text(data / "tools.json"), str(data / "tools.json"))
    policy = Policy(read_text(data / "policy.md"), tools=tools, context_schema=CONTEXT_SCHEMA)
    calls = list(read_calls(data))
    writer, toolboxes = resolve_model(model), load_toolboxes(())
    with empty_home():
        policy, compiled = _compile_with_waivers(policy, writer, toolboxes)
    if save:
        compiled_file.save(save, compiled)
    report = {
        "model": writer.name,
        "usage": asdict(writer.usage),
        **_replay(policy, compiled, toolboxes, calls),
    }
    click.echo(json.dumps(report, indent=2) if as_json else _summary(report))


def _compile_with_waivers(
    policy: Policy, model: Model, toolboxes: Sequence[Toolbox]
) -> tuple[Policy, CompiledPolicy]:
    compiled = None
    for _ in range(_WAIVER_ROUNDS + 1):
        compiled = compile_policy(
            policy,
            Shape(policy.tools, policy.context_schema),
            model=model,
            toolboxes=toolboxes,
            memory=open_memory(None, toolboxes),
            previous=compiled,
            progress=lambda message: click.echo(message, err=True),
        )
        if not compiled.failures:
            return policy, compiled
        reasons = {o.sentence: o.reason for o in compiled.outcomes if o.status == "unenforceable"}
        if not reasons:
            break
        policy = _waived(policy, reasons)
    assert compiled
    raise CompileError(compiled.failures)


def _waived(policy: Policy, reasons: dict[int, str]) -> Policy:
    lines = policy.text.split("\n")
    for index, reason in reasons.items():
        sentence = policy.sentences[index]
        line = lines[sentence.end_line - 1]
        words = sentence.text.split(" ")
        # Of a sentence that wraps, only the last words stand on its last line.
        ending = next(end for n in range(len(words)) if (end := " ".join(words[n:])) in line)
        plain = " ".join(reason.translate(str.maketrans("{}`", "()'")).split()) or "not enforceable"
        lines[sentence.end_line - 1] = line.replace(ending, f"{ending} {{waive: {plain}}}", 1)
    return Policy("\n".join(lines), tools=policy.tools, context_schema=policy.context_schema)


def _replay(
    policy: Policy, compiled: CompiledPolicy, toolboxes: Sequence[Toolbox], calls: Sequence[Call]
) -> dict[str, Any]:
    engine = engine_of(policy, compiled.rules, toolboxes)
    verdicts = [(call, engine.check(call.action, call.context, call.history)) for call in calls]
    limits = {s.index for s in policy.sentences if all(words in s.text for words in _PAYMENT_WORDS)}
    payment_rules = {rule.id for rule in compiled.rules if limits.intersection(rule.sentences)}
    cited = {(c.run, c.step) for c, v in verdicts if any(r.rule_id in payment_rules for r in v.reasons)}
    breaking = {(call.run, call.step) for call in calls if call.breaks_payment_limits}
    counts = Counter(reason.rule_id for _, verdict in verdicts for reason in verdict.reasons)
    outcomes = [o for o in compiled.outcomes if policy.sentences[o.sentence].kind != "heading"]
    return {
        "sentences": sum(sentence.kind != "heading" for sentence in policy.sentences),
        "statuses": dict(Counter(outcome.status for outcome in outcomes)),
        "calls": len(calls),
        "decisions": dict(Counter(verdict.decision for _, verdict in verdicts)),
        "errors": sum(verdict.error is not None for _, verdict in verdicts),
        "payment": {"breaking": len(breaking), "cited": len(cited), "both": len(cited & breaking)},
        "rules": [
            {"id": r.id, "refusals": counts[r.id], "flags": r.flags, "warnings": r.checks.get("warnings", [])}
            for r in compiled.rules
        ],
        "outcomes": [
            {"text": policy.sentences[o.sentence].text, "status": o.status, "reason": o.reason}
            for o in outcomes
        ],
        "refusals": [
            {
                "run": call.run,
                "step": call.step,
                "tool": call.action["tool"],
                "decision": verdict.decision,
                "error": verdict.error,
                "reasons": {reason.rule_id: reason.message for reason in verdict.reasons},
            }
            for call, verdict in verdicts
            if not verdict
        ],
    }


def _summary(report: dict[str, Any]) -> str:
    def tally(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in counts.items())

    payment = report["payment"]
    return "\n".join(
        [
            *(f"waived: {o['text']} ({o['reason']})" for o in report["outcomes"] if o["status"] == "waived"),
            "refusals  rule",
            *(f"{r['refusals']:8}  {r['id']}{' (flagged)' if r['flags'] else ''}" for r in report["rules"]),
            f"{report['sentences']} sentences: {tally(report['statuses'])}",
            f"{report['calls']:,} calls: {tally(report['decisions'])}; {report['errors']} with an error",
            f"The payment-method rule was cited on {payment['cited']} calls, {payment['both']} of them among "
            f"the {payment['breaking']} that break it.",
            f"{report['usage']['calls']} calls to {report['model']}",
        ]
    )
