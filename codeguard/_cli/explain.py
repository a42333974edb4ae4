"""`codeguard explain`: each rule's sentence, plan and code."""

import sys
import textwrap
from typing import Any

import click

from codeguard._cli import _common
from codeguard._cli._common import say, say_line
from codeguard._guard import Guard
from codeguard._review.wording import scope


@click.command("explain")
@click.argument("policy")
@click.option("--rule", "only", metavar="ID", help="Show this rule alone.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(policy: str, only: str | None, as_json: bool, **guard: Any) -> None:
    """Show each rule's sentence, plan and code.

    Sentences that no code enforces are listed at the end, each with its reason.
    """
    review = _common.open_review(_common.policy_or_text(policy), Guard(**guard), failures=True)
    rules, failures = _common.chosen_rules(review.compiled, only), review.compiled.failures
    facts, sentences = list(map(review.rule_facts, rules)), [] if only else review.sentence_facts()
    if as_json:
        _common.print_json({"rules": facts, "sentences": sentences, "failures": failures})
        sys.exit(int(bool(failures)))
    for rule, fact in zip(rules, facts, strict=True):
        say_line(f"{rule.id} ({fact['where']}), checked {scope(rule)}{', in shadow mode' * rule.shadow}")
        for label, text in (("sentence", rule.text), ("plan", rule.plan), ("code", rule.code)):
            if text:
                say(f"  {label}:\n{textwrap.indent(text.strip(), '    ')}")
        notes = [*(f"warning: {note}" for note in fact["warnings"]), *(f"FLAGGED: {f}" for f in rule.flags)]
        for note in ("; ".join(fact["checks"]), *notes):
            say_line(f"  {note}")
        say_line()
    for sentence in sentences:
        if sentence["status"] not in ("enforced", "flagged", "shadow") and sentence["kind"] != "heading":
            reason = f" ({sentence['reason']})" if sentence["reason"] else ""
            say_line(f"{sentence['status']} {sentence['where']}: {sentence['text']}{reason}")
    for failure in failures:
        say_line(f"FAIL {failure}")
    sys.exit(int(bool(failures)))
