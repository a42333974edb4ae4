"""`codeguard compile`: write a policy's compiled file, or check that it is current."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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
from codeguard._review.review import Review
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
def command(policy: Path, check: bool, force: bool, ask: bool | None, as_json: bool, **guard: Any) -> None:
    """Compile a policy, and write its compiled file beside it.

    Only rules that changed are compiled again. Nothing is written while a rule has failed or is flagged.
    Your answers are kept in the policy's front matter.

    Exit status: 0 compiled or current, 1 a rule failed or is flagged, or --check failed, 2 could not run.
    """
    if check and (force or ask):
        other = "--force" if force else "--ask"
        raise click.UsageError(f"--check writes nothing, so it cannot go with {other}.")
    if ask and as_json:
        raise click.UsageError("--json prints nothing else, so it cannot go with --ask.")
    if ask is None:
        ask = not (check or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    while True:
        review, facts = _compile(policy, Guard(frozen=check, **guard), force)
        _common.report(facts, _lines(facts, policy, check), as_json)
        if facts["ok"] or not ask or not ask_owner(review, policy):
            sys.exit(0 if facts["ok"] else 1)


def _compile(policy: Path, guard: Guard, force: bool) -> tuple[Review, dict[str, Any]]:
    loaded, target = _common.load_policy(policy), path_for(policy)
    loader, check = guard.load(loaded).loader, guard.frozen
    before = target.read_bytes() if target.exists() else None
    with nullcontext() if check else _set_aside(target, force), without_advice_to_compile():
        try:
            if check and before is None:
                raise CompileError(f"{target} is missing. Run: codeguard compile {policy}")
            compiled = loader.compiled(save=not check, progress=_common.progress)
        except CompileError as error:
            compiled = replace(loader.attempted or CompiledPolicy(()), failures=error.failures)
    ok = not compiled.failures and not any(rule.flags for rule in compiled.rules)
    review = Review(loaded, compiled, loader.toolboxes)
    return review, {
        "ok": ok,
        "file": str(target),
        "written": ok and target.read_bytes() != before,
        "failures": compiled.failures,
        "rules": list(map(review.rule_facts, compiled.rules)),
        "doubts": [
            {"rules": [f"{loaded.place(rule)} {rule.id}" for rule in doubt.rules], "text": doubt.text}
            for doubt in doubts(review)
        ],
        "findings": [] if compiled.failures else review.findings,
        "sentences": review.sentence_facts() if compiled.outcomes or not compiled.failures else [],
        "usage": asdict(guard.usage),
    }


@contextmanager
def _set_aside(target: Path, force: bool) -> Iterator[None]:
    """Move a damaged compiled file to a backup, and put it back unless a new one gets written."""
    backup = None
    try:
        if target.exists():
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


def _lines(facts: dict[str, Any], policy: Path, check: bool) -> Iterator[str]:
    for sentence in facts["sentences"]:
        shown, status, reason = "{where}: {text}".format_map(sentence), sentence["status"], sentence["reason"]
        if status == "advice":
            yield f"NOT ENFORCED {shown} ({reason or 'advice'})" if sentence["forbids"] else f"advice {shown}"
        elif status == "enforced" and (sentence.get("advice") or reason):
            yield f"enforced {shown} {reason}".rstrip()
        elif status == "waived" and sentence["kind"] != "heading":
            yield f"waived {shown} ({reason})"
        elif reason == UNREAD_TITLE:
            yield f"title {shown} (no rule)"
    yield from (f"warning {r['where']} {r['id']}: {note}" for r in facts["rules"] for note in r["warnings"])
    yield from (f"FLAGGED {', '.join(doubt['rules'])}: {doubt['text']}" for doubt in facts["doubts"])
    yield from map(finding_line, facts["findings"])
    yield from (f"FAIL {failure}" for failure in facts["failures"])
    totals = Counter(s["status"] for s in facts["sentences"] if s["kind"] != "heading")
    if facts["ok"]:
        sentences = ", ".join(f"{number} {status}" for status, number in totals.items())
        state = f"Wrote {facts['file']}" if facts["written"] else f"{facts['file']} is up to date"
        yield f"{state}: {count(len(facts['rules']), 'rule')}. Sentences: {sentences}."
    elif not check:
        yield "Nothing was written."
        if facts["doubts"]:
            yield f"Answer each flag: codeguard compile {policy} --ask"
            yield f"Or, if you have read its code: codeguard accept {policy} RULE --reason TEXT"
        if totals["unenforceable"]:
            command = f"codeguard accept {policy} --unenforceable --reason TEXT"
            yield f"To go without all that cannot be enforced: {command}"
    if (usage := facts["usage"])["calls"]:
        cost = "price unknown" if usage["cost"] is None else f"${usage['cost']:.4f}"
        tokens = f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out"
        yield f"{count(usage['calls'], 'model call')}, {tokens}, {cost}."
