"""`codeguard check`: the verdict on one action."""

import sys
from typing import Any

import click

from codeguard._cli import _common
from codeguard._cli._common import data_argument, say, say_line
from codeguard._core.values import brief
from codeguard._guard import Guard


@click.command("check")
@click.argument("policy")
@click.argument("action", required=False)
@click.option("--context", metavar="JSON|FILE", help="Facts that the application vouches for.")
@click.option(
    "--history", metavar="JSON|FILE", help="The run's earlier steps, as a list; [] if there are none."
)
@click.option("--explain", is_flag=True, help="Show the plan and code of every rule that ran.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(policy: str, action: str | None, explain: bool, as_json: bool, **options: Any) -> None:
    """Judge one action.

    POLICY is a policy file, or a sentence in quotes. ACTION is a tool call such as
    {"tool": "refund", "args": {"amount": 900}}: inline JSON, a file, or standard input
    if it is - or left out.

    Exit status: 0 allowed, 1 not allowed, 2 the guard could not decide.
    """
    loaded = _common.policy_or_text(policy)
    if action is None and sys.stdin.isatty():
        raise click.UsageError("Give ACTION as JSON, as a file, or on standard input.")
    given = {name: text for name in ("context", "history") if (text := options.pop(name)) is not None}
    if [action or "-", *given.values()].count("-") > 1:
        raise click.UsageError("Only one of ACTION, --context and --history can come from standard input.")
    call = data_argument("-" if action is None else action, "ACTION")
    facts = {name: data_argument(text, f"--{name}") for name, text in given.items()}
    verdict = Guard(**options).load(loaded).check(call, **facts)
    if as_json:
        _common.print_json(verdict.to_dict() | ({"explanation": verdict.explain()} if explain else {}))
    elif explain:
        say(verdict.explain())
    else:
        say_line(verdict.decision + ("" if verdict.checked or verdict.error else " (no rule applied)"))
        for reasons, note in ((verdict.reasons, ""), (verdict.shadowed, " (shadow)")):
            for reason in reasons:
                say(f"  {reason.rule_id}{note}: {reason.rule_text}")
                say_line(f"    {reason.decision}: {reason.message}")
                for name, value in reason.evidence.items():
                    say_line(f"    {name} = {brief(value)}")
    if verdict.error:
        say_line(f"Error: {verdict.error}", err=True)
    # A malformed call is the agent's fault, and its refusal is an answer like any other.
    sys.exit(0 if verdict.allowed else 2 if verdict.error and not verdict.agents_fault else 1)
