"""`codeguard obligations`: what a recorded run left undone."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from codeguard._cli import CouldNotRun, _common
from codeguard._cli._common import progress, say_line
from codeguard._core.errors import MalformedError, malformed_at
from codeguard._core.history import History
from codeguard._core.verdict import Report
from codeguard._files.records import parse_record, read_runs
from codeguard._guard import Guard
from codeguard._models import resolve_model
from codeguard._obligations import Audit, as_run, find_obligations, with_task
from codeguard._policy import Policy
from codeguard._runtime.toolboxes import load_toolboxes


@click.command("obligations")
@click.argument("trajectory", type=_common.FILE)
@click.option(
    "--task", help="What the agent was asked. Default: the record's task, or its first user message."
)
@click.option("--model", metavar="NAME", help="The model that reads the run. Default: CODEGUARD_MODEL.")
@click.option("--no-model", is_flag=True, help="Use only the bundled pack, even if CODEGUARD_MODEL is set.")
@click.option(
    "--keep", multiple=True, help="A path, glob, user, port or kind:NAME that the pack should exempt."
)
@click.option("--shell-tool", multiple=True, metavar="NAME", help="A tool that runs shell commands.")
@click.option(
    "--window", type=click.IntRange(Audit.SHORTEST_WINDOW), help="Characters that the model reads at once."
)
@_common.json_option
def command(
    trajectory: Path,
    task: str | None,
    model: str | None,
    no_model: bool,
    keep: tuple[str, ...],
    shell_tool: tuple[str, ...],
    window: int | None,
    as_json: bool,
) -> None:
    """List what a recorded run left undone.

    TRAJECTORY is a JSON or JSON Lines file of one or more runs, as OpenAI or Anthropic messages, or as
    Claude Code, Codex or SWE-agent save them. The bundled pack for shell agents decides by code.
    If a model is named, its findings are listed apart.
    Exit status 1 means that something is open.
    """
    if no_model and model:
        raise click.UsageError("--model and --no-model exclude each other.")
    name = None if no_model else (model or os.environ.get("CODEGUARD_MODEL", "")).strip()
    if window and not name:
        raise click.UsageError("--window needs a model; name one with --model.")
    reader = resolve_model(name) if name else None
    settings = {"hygiene": {"keep": list(keep), "tools": list(shell_tool)}}
    policy = Policy("", include=[{"pack": "hygiene", "settings": settings}], other_tools="allow")
    pack = Guard(frozen=True).load(policy)
    commands_in = load_toolboxes([settings])[-1].functions["hygiene_commands"].call
    runs: list[dict[str, Any]] = []
    reports: list[Report] = []
    unread = 0
    for where, asked, history in _runs(trajectory, task):
        by_code = pack.finish(None, history)
        if len(history) and not commands_in(history):
            unread += 1
            progress(f"{where}: the pack found no shell command. Name the tool with --shell-tool.")
        by_model = find_obligations(asked, history, reader, window) if reader else None
        reports += [by_code] if by_model is None else [by_code, by_model]
        judged = None if by_model is None else by_model.to_dict()
        runs.append({"where": where, "steps": len(history), "pack": by_code.to_dict(), "model": judged})
        if not as_json:
            say_line(f"{where}: {len(history)} tool call{'s' * (len(history) != 1)}")
            _show("Decided by code (the bundled pack)", by_code)
            if by_model is not None:
                _show(f"A model's judgement ({name})", by_model)
    if not runs:
        raise CouldNotRun(f"{trajectory} holds no trajectory.")
    blind = not reader and unread == len(runs) and all(reports)
    if as_json:
        _common.print_json({"ok": all(reports) and not blind, "runs": runs})
    elif not reader and not no_model:
        progress("No model read the run. Name one with --model to look for other kinds of obligation.")
    sys.exit(2 if blind or any(report.error for report in reports) else 0 if all(reports) else 1)


def _runs(path: Path, task: str | None) -> Iterator[tuple[str, str, History]]:
    """Each run's place, task and history."""
    for line, text in read_runs(path):
        with malformed_at(where := f"{path}:{line}"):
            history = as_run(record := parse_record(text))
            if not len(history) and not history.messages:
                raise MalformedError("the trajectory has no messages")
        given = task or (record.get("task") if isinstance(record, Mapping) else None)
        yield where, *with_task(history, given if isinstance(given, str) else None)


def _show(title: str, report: Report) -> None:
    say_line(f"  {title}:" + (" nothing open" if report else ""))
    for duty in report.obligations:
        say_line(f"    step {duty.step}: {duty.action} [{duty.category}]")
        say_line(f"      {duty.consequence}")
        say_line(f"      evidence: {' '.join(duty.evidence.split())}")
    if report.error:
        say_line(f"    error: {report.error}")
