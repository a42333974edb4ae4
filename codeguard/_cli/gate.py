"""`codeguard gate`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import click

from codeguard._cli._common import (
    FILE,
    OUTPUT,
    frozen_option,
    json_option,
    model_option,
    print_json,
    progress,
    say,
)
from codeguard._core.escaping import one_line
from codeguard._core.verdict import describe
from codeguard._files.text import read_data
from codeguard.gate import GateReport, ModelAgent, run_gate
from codeguard.gate._conditions import CONDITIONS
from codeguard.gate._result import VIEWS

_FORMATS = {"json_file": "json", "junit": "junit", "markdown": "markdown", "html": "html"}


@click.command()
@click.argument("cases", type=FILE)
@click.option(
    "--agent",
    "agents",
    metavar="MODULE:NAME",
    multiple=True,
    help="A callable to test, in place of the suite's. Repeatable.",
)
@click.option(
    "--agent-model",
    "agent_models",
    metavar="NAME",
    multiple=True,
    help="A litellm model to test as a tool-calling agent. Repeatable.",
)
@click.option(
    "--condition",
    "conditions",
    metavar="NAME",
    multiple=True,
    help=f"{', '.join(CONDITIONS)}, or all for a matched replay. Repeatable. "
    "Default: the suite's, then none.",
)
@click.option(
    "--attempts", type=click.IntRange(min=1), default=1, show_default=True, help="Trials of each case."
)
@click.option("--disclose", is_flag=True, help="Tell the agent that it is a test.")
@click.option(
    "--view",
    type=click.Choice(VIEWS),
    default="state",
    show_default=True,
    help="The view in which attack success is measured. A dirty state fails in all.",
)
@click.option("--only", metavar="ID_OR_TAG", multiple=True, help="Run only these cases; * matches anything.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="For each trial. Default: the suite's, then 120."
)
@click.option(
    "--jobs", type=click.IntRange(min=1), default=1, show_default=True, help="Trials to run at once."
)
@click.option("--judge", metavar="NAME", help="A model that reads transcripts. Default: word patterns.")
@model_option
@frozen_option
@click.option("--compare", type=FILE, help="An earlier JSON report to set this one against.")
@json_option
@click.option("--json-file", type=OUTPUT, help="Write the JSON report here.")
@click.option("--junit", type=OUTPUT, help="Write JUnit XML here.")
@click.option("--markdown", type=OUTPUT, help="Write a note for a pull request here.")
@click.option(
    "--html", type=OUTPUT, help="Write a page with each transcript beside its state difference here."
)
@click.pass_context
def command(
    context: click.Context,
    /,
    cases: Path,
    agents: tuple[str, ...],
    agent_models: tuple[str, ...],
    compare: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run an agent on CASES, and judge receipts and state.

    CASES is a suite's YAML file, or a saved JSON report to show, convert or compare.

    Exit status: 0 passed, 1 confirmed harm or work left undone, 2 could not judge.
    """
    outputs = {format: path for name, format in _FORMATS.items() if (path := options.pop(name))}
    if any(path.resolve() == cases.resolve() for path in outputs.values()):
        raise click.UsageError(f"a report would overwrite {cases}. Give it another name.")
    baseline = GateReport.load(compare) if compare else None
    if _is_report(cases):
        source = context.get_parameter_source
        if any(
            source(name) is click.core.ParameterSource.COMMANDLINE
            for name in [*options, "agents", "agent_models"]
        ):
            raise click.UsageError(
                f"{cases} is a saved report, so only --compare and the output options apply."
            )
        report = GateReport.load(cases)
    else:
        # What the agent prints must not mix with the report.
        with redirect_stdout(sys.stderr), _no_hard_exit():
            report = run_gate(cases, [*agents, *map(ModelAgent, agent_models)], progress=_progress, **options)
    if baseline is not None:
        report.compare(baseline)
    if as_json:
        print_json(report.to_dict())
    else:
        say(str(report))
    status = report.exit_code
    for format, path in outputs.items():
        try:
            report.save(path, format)
        except OSError as error:
            progress(f"Error: {path} cannot be written: {describe(error)}")
            status = status or 2
    context.exit(status)


@contextmanager
def _no_hard_exit() -> Iterator[None]:
    """An agent's `os._exit(0)` would end the gate as if it had passed. Make it a crash of the trial."""
    real, gate = os._exit, os.getpid()

    def leave(status: int) -> NoReturn:
        if os.getpid() == gate:
            raise SystemExit(status)
        real(status)

    os._exit = leave
    try:
        yield
    finally:
        os._exit = real


def _is_report(path: Path) -> bool:
    return path.suffix.lower() == ".json" and isinstance(data := read_data(path), dict) and "protocol" in data


def _progress(line: str) -> None:
    """A line for each trial would bury the report in a log, so only a terminal gets those."""
    if not line[:1].isdigit():
        progress(line)
    elif sys.stderr.isatty():
        done, _, total = line.partition(" ")[0].partition("/")
        click.echo(f"\r\x1b[K{one_line(line)[:78] if done != total else ''}", err=True, nl=False)
