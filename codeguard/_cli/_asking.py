"""Puts a compile's doubts to the policy's owner, and writes the answers into the policy."""

from pathlib import Path
from typing import Any

import click

from codeguard._cli._common import say, say_line
from codeguard._core.rules import Case, Rule
from codeguard._review.doubts import doubts, example_for
from codeguard._review.editing import acceptances, add_to_policy, unenforceable
from codeguard._review.review import Review
from codeguard._review.wording import count

_MEANINGS = {"y": True, "yes": True, "n": False, "no": False, "": None}


def ask_owner(review: Review, path: Path) -> bool:
    """Whether anything was answered. Ctrl-C and the end of input keep the answers so far."""
    examples: list[Case] = []
    accepted: list[dict[str, Any]] = []
    read: list[Rule] = []
    try:
        # A signature covers all of a rule's flags, so those that need one come first.
        for doubt in sorted(doubts(review), key=lambda doubt: doubt.probe is not None):
            if not (rules := [rule for rule in doubt.rules if rule not in read]):
                continue
            say("".join(f"\n{rule.id}: {rule.text}" for rule in rules))
            say_line(f"  {doubt.text}")
            if doubt.probe and example_for(review, doubt, True):
                if (allowed := _yes_or_no("  Should this be allowed? y, n, or Enter to skip")) is not None:
                    examples += filter(None, [example_for(review, doubt, allowed)])
                continue
            for rule in rules:
                say(f"\n# {rule.id}\n{rule.code}")
            if reason := _reason("If the code is right"):
                accepted += acceptances(rules, [], reason)
                read += rules
        if sentences := unenforceable(review.policy, review.compiled):
            say(f"\nNo code can enforce {count(len(sentences), 'sentence')}:")
            for sentence in sentences:
                say_line(f"  {review.policy.place(sentence)}: {sentence.text}")
            if reason := _reason("To leave them all unenforced"):
                accepted += acceptances([], sentences, reason)
    except click.Abort:
        say_line()
    add_to_policy(path, examples, accepted)
    return bool(examples or accepted)


def _typed(question: str) -> str:
    return str(click.prompt(question, default="", show_default=False)).strip()


def _yes_or_no(question: str) -> bool | None:
    while (answer := _typed(question).lower()) not in _MEANINGS:
        pass
    return _MEANINGS[answer]


def _reason(purpose: str) -> str:
    """Two steps, since no wording of a refusal may pass for a reason."""
    if not _yes_or_no(f"  {purpose}, answer y"):
        return ""
    return _typed("  Why, for those who come later") or "read and accepted"
