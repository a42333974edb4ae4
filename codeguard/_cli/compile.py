"""`codeguard compile`: write a policy's compiled file, or check that it is current."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from codeguard._cli import _common
from codeguard._cli._asking import ask_owner
from codeguard._cli._common import say_line
from codeguard._compiler.headings import UNREAD_TITLE
from codeguard._core.errors import CodeguardError, CompileError
from codeguard._core.rules import CompiledPolicy
from codeguard._files.text import read_text
from codeguard._guard import Guard
from codeguard._loading.cache import advice
from codeguard._loading.compiled_file import loads, path_for
from codeguard._review.doubts import doubts
from codeguard._review.subject import Subject, account, finding_facts, rule_facts
from codeguard._review.wording import count, finding_line


@click.command("compile")
@click.argument("policy", type=_common.FILE)
@click.option(
    "--check", is_flag=True, help="Write nothing; fail if the compiled file is missing, stale or edited."
)
@click.option(
    "--force", is_flag=True, help="Replace a corrupt or edited compiled file, and keep it as a backup."
)
@click.option(
    "--ask/--no-ask", default=None, help="Ask about what is in doubt, and go on. Default: in a terminal."
)
@_common.model_option
@_common.json_option
def command(
    policy: Path, check: bool, force: bool, ask: bool | None, model: str | None, as_json: bool
) -> None:
    """Compile a policy, and write its compiled file beside it.

    Only rules that changed are compiled again. Nothing is written while a rule has failed or is flagged.
    Your answers are kept in the policy's front matter.

    Exit status: 0 compiled or current, 1 a rule failed or is flagged, or --check failed, 2 could not run.
    """
    if check and (force or ask):
        raise click.UsageError(
            f"--check writes nothing, so it cannot go with --{'force' if force else 'ask'}."
        )
    if ask and as_json:
        raise click.UsageError("--json prints nothing else, so it cannot go with --ask.")
    if ask is None:
        ask = not (check or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    while True:
        subject, facts = _compile(policy, check, force, model)
        if as_json:
            _common.print_json(facts)
        else:
            _show(facts, policy, check)
        if facts["ok"] or not ask or not ask_owner(subject, policy):
            sys.exit(0 if facts["ok"] else 1)


def _compile(policy: Path, check: bool, force: bool, model: str | None) -> tuple[Subject, dict[str, Any]]:
    loaded, target = _common.load_policy(policy), path_for(policy)
    guard = Guard(model, frozen=check)
    loader = guard.load(loaded).loader
    before = target.read_bytes() if target.exists() else None
    with _set_aside(target, force, skip=check), without_advice_to_compile():
        try:
            if check and before is None:
                raise CompileError(f"{target} is missing. Run: codeguard compile {policy}")
            compiled = loader.compiled(save=not check, progress=_common.progress)
        except CompileError as error:
            compiled = replace(loader.attempted or CompiledPolicy(()), failures=error.failures)
    ok = not compiled.failures and not any(rule.flags for rule in compiled.rules)
    subject = Subject(loaded, compiled, loader.toolboxes)
    return subject, {
        "ok": ok,
        "file": str(target),
        "written": ok and target.read_bytes() != before,
        "failures": compiled.failures,
        "rules": [rule_facts(loaded, rule) for rule in compiled.rules],
        "doubts": [
            {"rules": [f"{loaded.place(rule)} {rule.id}" for rule in doubt.rules], "text": doubt.text}
            for doubt in doubts(subject)
        ],
        "findings": [] if compiled.failures else finding_facts(subject),
        "sentences": account(loaded, compiled) if compiled.outcomes or not compiled.failures else [],
        "usage": asdict(guard.usage),
    }


@contextmanager
def _set_aside(target: Path, force: bool, skip: bool) -> Iterator[None]:
    """Move a damaged compiled file to a backup, and put it back unless a new one gets written."""
    backup = None
    try:
        if target.exists() and not skip:
            loads(read_text(target), str(target))
    except CodeguardError:
        if not force:
            raise
        names = (target.with_name(f"{target.name}.bak{n or ''}") for n in itertools.count())
        backup = target.rename(next(name for name in names if not name.exists()))
    try:
        yield
    finally:
        if backup and target.exists():
            say_line(f"Kept the old compiled file as {backup}.", err=True)
        elif backup:
            backup.rename(target)


@contextmanager
def without_advice_to_compile() -> Iterator[None]:
    """The guard's warnings about stale files and flags say less than this command is about to."""
    before, advice.disabled = advice.disabled, True
    try:
        yield
    finally:
        advice.disabled = before


def _show(facts: dict[str, Any], policy: Path, check: bool) -> None:
    for sentence in facts["sentences"]:
        if sentence.get("forbids"):
            say_line(
                f"NOT ENFORCED {sentence['where']}: {sentence['text']} ({sentence['reason'] or 'advice'})"
            )
        elif sentence["status"] == "advice":
            say_line(f"advice {sentence['where']}: {sentence['text']}")
        elif sentence["status"] == "enforced" and (sentence.get("advice") or sentence["reason"]):
            say_line(f"enforced {sentence['where']}: {sentence['text']} {sentence['reason']}".rstrip())
        elif sentence["status"] == "waived" and sentence["kind"] != "heading":
            say_line(f"waived {sentence['where']}: {sentence['text']} ({sentence['reason']})")
        elif sentence["reason"] == UNREAD_TITLE:
            say_line(f"not enforced {sentence['where']}: {sentence['text']} ({sentence['reason']})")
    for rule in facts["rules"]:
        for note in rule["warnings"]:
            say_line(f"warning {rule['where']} {rule['id']}: {note}")
    for doubt in facts["doubts"]:
        say_line(f"FLAGGED {', '.join(doubt['rules'])}: {doubt['text']}")
    for finding in facts["findings"]:
        say_line(finding_line(finding))
    for failure in facts["failures"]:
        say_line(f"FAIL {failure}")
    if facts["ok"]:
        totals = Counter(s["status"] for s in facts["sentences"] if s["kind"] != "heading")
        sentences = ", ".join(f"{number} {status}" for status, number in totals.items())
        state = f"Wrote {facts['file']}" if facts["written"] else f"{facts['file']} is up to date"
        say_line(f"{state}: {count(len(facts['rules']), 'rule')}. Sentences: {sentences}.")
    elif not check:
        say_line("Nothing was written.")
        if facts["doubts"]:
            say_line(f"Answer each flag: codeguard compile {policy} --ask")
            say_line(f"Or, if you have read its code: codeguard accept {policy} RULE --reason TEXT")
        if any(sentence["status"] == "unenforceable" for sentence in facts["sentences"]):
            command = f"codeguard accept {policy} --unenforceable --reason TEXT"
            say_line(f"To go without all that cannot be enforced: {command}")
    usage = facts["usage"]
    if usage["calls"]:
        cost = "price unknown" if usage["cost"] is None else f"${usage['cost']:.4f}"
        tokens = f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out"
        say_line(f"{count(usage['calls'], 'model call')}, {tokens}, {cost}.")
