"""`codeguard review`: a page for the policy's owner, and their answers as examples."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import click

from codeguard._analysis.probes import Probe, as_json, inputs
from codeguard._cli import _common
from codeguard._cli._common import say, say_line
from codeguard._compiler.memory import open_memory
from codeguard._compiler.memory.learning import candidates
from codeguard._core.errors import OBJECTIONS
from codeguard._core.rules import Case, Decision, Rule
from codeguard._core.values import jsonable
from codeguard._files.paths import write_atomically
from codeguard._guard import Guard
from codeguard._review.editing import add_to_policy
from codeguard._review.page import render
from codeguard._review.review import Review
from codeguard._review.wording import DECISIONS, count, describe_case, finding_line, outcome

_ANSWERS: tuple[Decision, ...] = ("allow", *OBJECTIONS)
_HELP = f"Answer y if the verdict is right, or give the right one: {', '.join(_ANSWERS)}.\n"
_HELP += "Its start will do. Enter skips a case, r skips the rest of a rule, and q saves and quits."


@click.command("review")
@click.argument("policy", type=_common.FILE)
@click.option(
    "-o", "--output", type=_common.OUTPUT, help="The page to write. Default: NAME.review.html beside it."
)
@click.option("--confirm", is_flag=True, help="Go through the cases here, and keep your answers as examples.")
@click.option("--rule", "only", metavar="ID", help="With --confirm, ask about this rule alone.")
@_common.model_option
@_common.frozen_option
def command(policy: Path, output: Path | None, confirm: bool, only: str | None, **guard: Any) -> None:
    """Write a page on which a policy's owner can check every rule.

    The page shows each sentence with its status, plan, code and boundary cases. With --confirm, the cases
    that you confirm or correct are added to the policy's examples, and the rules that you approve to memory.
    """
    output = output or policy.with_name(f"{policy.stem}.review.html")
    if output.suffix.lower() not in (".html", ".htm") and output.exists():
        cause = f"{output} exists and is not a page. Name an .html file."
        raise click.BadParameter(cause, param_hint="--output")
    review = _common.open_review(_common.load_policy(policy), Guard(**guard), failures=True)
    rules = _common.chosen_rules(review.compiled, only)
    write_atomically(output, render(review).encode(errors="replace"))
    say_line(str(output))
    for finding in review.findings:
        say_line(finding_line(finding), err=True)
    for failure in review.compiled.failures:
        say_line(f"FAIL {failure}", err=True)
    if confirm:
        _confirm(review, sorted(rules, key=lambda rule: not rule.flags), policy)
    if review.compiled.failures:
        raise SystemExit(1)


def _confirm(review: Review, rules: list[Rule], path: Path) -> None:
    answered = {as_json(inputs(replace(case, calls=()))): case for case in review.policy.examples}
    known = set(answered)
    approved: list[Rule] = []
    say(_HELP)
    try:
        for rule in rules:
            if _ask_about(review, rule, answered) and click.confirm("Approve this rule?", default=False):
                approved.append(rule)
    except click.Abort:
        say_line()  # Quitting, Ctrl-C and the end of input all keep what was answered.
    add_to_policy(path, new := [case for key, case in answered.items() if key not in known])
    results = [(case, review.run_case(case)) for case in answered.values()]
    memory = open_memory(None, review.toolboxes)
    kept = [c for c in candidates(approved, review.shape, results, review.toolboxes) if not c.wrong]
    for candidate in kept:
        memory.add(candidate.example)
    say_line(f"Added {count(len(new), 'example')} to {path}, and {count(len(kept), 'rule')} to memory.")
    if new:
        say_line(f"Run `codeguard compile {path}` to hold the code to them.")


def _ask_about(review: Review, rule: Rule, answered: dict[str, Case]) -> bool:
    """Put a rule's cases to the owner. True if they answered some and corrected none."""
    say(f"\n{rule.id}: {rule.text}")
    for flag in rule.flags:
        say_line(f"  In doubt: {flag}")
    agreed = []
    for probe in review.checked_cases(rule):
        # An example speaks for the whole policy, so that is the verdict to confirm.
        verdict = review.run_case(probe.case)
        key = as_json(inputs(probe.case))
        if key not in answered:
            say_line(f"  {probe.summary}: {DECISIONS[outcome(verdict)]} ({outcome(verdict)})")
            say_line(f"    {describe_case(probe.case)}")
            for reason in verdict.reasons:
                say_line(f"    {reason.rule_id}: {reason.message}")
            if probe.disputed:
                say_line(f"    A second reading of this rule says {probe.label}.")
            answer = _answer(probe, outcome(verdict))
            if answer == "rest":
                break
            if not answer:
                continue
            calls = tuple(jsonable(verdict.calls))
            answered[key] = replace(probe.case, expect=cast(Decision, answer), calls=calls, why=probe.summary)
        agreed.append(answered[key].expect == outcome(verdict))
    return bool(agreed) and all(agreed)


def _answer(probe: Probe, decided: str) -> str:
    """A decision, `rest` for the next rule, or nothing."""
    decisions = list(_ANSWERS) if probe.case.moment == "check" else ["allow", "deny"]
    words = ["rest", "quit", *decisions, *(["yes"] if decided in decisions else [])]
    while True:
        typed = click.prompt("    Right?", default="", show_default=False).strip().lower()
        if not typed:
            return ""
        word = next((word for word in words if word.startswith(typed)), None)
        if word == "quit":
            raise click.Abort
        if word:
            return decided if word == "yes" else word
        say_line(f"    Give the right verdict ({', '.join(decisions)}), or press Enter to skip.")
