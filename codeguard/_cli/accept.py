"""`codeguard accept`: record that a person has read what a compile left in doubt."""

from pathlib import Path

import click

from codeguard._cli import CouldNotRun, _common
from codeguard._cli._common import say_line
from codeguard._compiler.settling import settle
from codeguard._guard import Guard
from codeguard._loading import compiled_file
from codeguard._review.editing import acceptances, add_to_policy, unenforceable
from codeguard._review.wording import count


@click.command("accept")
@click.argument("policy", type=_common.FILE)
@click.argument("names", metavar="[RULE]...", nargs=-1)
@click.option("--unenforceable", "rest", is_flag=True, help="Accept every sentence that cannot be enforced.")
@click.option("--reason", required=True, metavar="TEXT", help="Why it is right, for those who come later.")
def command(policy: Path, names: tuple[str, ...], rest: bool, reason: str) -> None:
    """Record that you have read a flagged rule, and that its code is right.

    It goes under `accepted:` in the policy, and lapses when the rule's words or code change. No model is
    called: this is about what the last compile showed. Once nothing is left, the compiled file is written.
    """
    if not reason.strip() or not (names or rest):
        raise click.UsageError("Name a RULE or give --unenforceable, and give a --reason that is not empty.")
    loaded = _common.load_policy(policy)
    if (attempt := Guard(frozen=True).load(loaded).loader.builder.last_attempt()) is None:
        cure = f"Run: codeguard compile {policy}"
        raise CouldNotRun(f"No compile of {policy} as it is now has left anything. {cure}")
    rules = [rule for name in dict.fromkeys(names) for rule in _common.chosen_rules(attempt, name)]
    if clean := [name for name in names if not any(rule.flags for rule in rules if rule.id == name)]:
        raise CouldNotRun(f'Rule "{clean[0]}" is not flagged, so there is nothing to accept.')
    sentences = unenforceable(loaded, attempt) if rest else []
    if rest and not sentences:
        raise CouldNotRun(f"{policy} has no sentence left that cannot be enforced.")
    add_to_policy(policy, accepted=acceptances(rules, sentences, reason))
    for rule in rules:
        say_line(f"accepted {loaded.place(rule)} {rule.id}: {rule.text}")
    for sentence in sentences:
        say_line(f"not enforced {loaded.place(sentence)}: {sentence.text}")
    signed = _common.load_policy(policy)
    compiled = Guard(frozen=True).load(signed).loader.builder.note_attempt(settle(signed, attempt))
    if left := len(compiled.failures) + sum(bool(rule.flags) for rule in compiled.rules):
        say_line(f"{count(left, 'rule')} still to settle, so the compiled file is not written yet.")
    else:
        compiled_file.save(compiled_file.path_for(policy), compiled)
        say_line(f"Wrote {compiled_file.path_for(policy)}.")
