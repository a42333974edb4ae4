"""`codeguard explain`: each rule's sentence, plan and code."""

import sys
import textwrap
from typing import Any

import click

from codeguard._cli import _common
from codeguard._cli._common import say, say_line
from codeguard._core.rules import Rule
from codeguard._review import wording
from codeguard._review.subject import account, rule_facts


@click.command("explain")
@click.argument("policy")
@click.option("--rule", "only", metavar="ID", help="Show this rule alone.")
@_common.model_option
@_common.frozen_option
@_common.json_option
def command(policy: str, only: str | None, model: str | None, frozen: bool, as_json: bool) -> None:
    """Show each rule's sentence, plan and code.

    Sentences that no code enforces are listed at the end, each with its reason.
    """
    subject = _common.open_subject(_common.policy_or_text(policy), model, frozen, failures=True)
    failures = subject.compiled.failures
    rules = _common.chosen_rules(subject, only)
    facts = [rule_facts(subject.policy, rule) for rule in rules]
    sentences = [] if only else account(subject.policy, subject.compiled)
    if as_json:
        _common.print_json({"rules": facts, "sentences": sentences, "failures": failures})
        sys.exit(int(bool(failures)))
    for rule, fact in zip(rules, facts, strict=True):
        _show(rule, fact)
    for sentence in sentences:
        if sentence["status"] not in ("enforced", "flagged", "shadow") and sentence["kind"] != "heading":
            reason = f" ({sentence['reason']})" if sentence["reason"] else ""
            say_line(f"{sentence['status']} {sentence['where']}: {sentence['text']}{reason}")
    for failure in failures:
        say_line(f"FAIL {failure}")
    sys.exit(int(bool(failures)))


def _show(rule: Rule, fact: dict[str, Any]) -> None:
    say_line(f"{rule.id} ({fact['where']}), checked {wording.scope(rule)}{', in shadow mode' * rule.shadow}")
    for label, text in (("sentence", rule.text), ("plan", rule.plan), ("code", rule.code)):
        if text:
            say(f"  {label}:\n{textwrap.indent(text.strip(), '    ')}")
    say_line(f"  {'; '.join(wording.provenance(rule))}")
    for label, notes in (("warning", fact["warnings"]), ("FLAGGED", rule.flags)):
        for note in notes:
            say_line(f"  {label}: {note}")
    say_line()
