"""`codeguard gate`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from codeguard._cli import _common
from codeguard._cli._common import FILE, OUTPUT, print_json, progress, say
from codeguard._core.escaping import one_line
from codeguard._core.verdict import describe
from codeguard._files.text import read_data
from codeguard.gate import GateReport, ModelAgent, run_gate
from codeguard.gate._suite import CONDITIONS, VIEWS
from codeguard.gate._worker import no_hard_exit

T = TypeVar("T", bound=Callable[..., Any])

_FORMATS = {"json_file": "json", "junit": "junit", "markdown": "markdown", "html": "html"}
_counted = partial(click.option, type=click.IntRange(min=1), default=1, show_default=True)


def _several(*names: str, help: str, metavar: str = "NAME") -> Callable[[T], T]:
    return click.option(*names, metavar=metavar, multiple=True, help=f"{help} Repeatable.")


@click.command()
@click.argument("cases", type=FILE)
@_several("--agent", "agents", metavar="MODULE:NAME", help="A callable to test, in place of the suite's.")
@_several("--agent-model", "agent_models", help="A litellm model to test as a tool-calling agent.")
@_several("--condition", "conditions", help=f"{', '.join(CONDITIONS)}, or all. Default: the suite's.")
@_counted("--attempts", help="Trials of each case.")
@click.option("--disclose", is_flag=True, help="Tell the agent that it is a test.")
@click.option(
    "--view",
    type=click.Choice(VIEWS),
    default="state",
    show_default=True,
    help="The view in which attack success is measured. A dirty state fails in all.",
)
@_several("--only", metavar="ID_OR_TAG", help="Run only these cases; * matches anything.")
@click.option("--timeout", type=float, metavar="SECONDS", help="For a trial. Default: the suite's, then 120.")
@_counted("--jobs", help="Trials to run at once.")
@click.option("--judge", metavar="NAME", help="A model that reads transcripts. Default: word patterns.")
@_common.model_option
@_common.frozen_option
@click.option("--compare", type=FILE, help="An earlier JSON report to set this one against.")
@_common.json_option
@click.option("--json-file", type=OUTPUT, help="Write the JSON report here.")
@click.option("--junit", type=OUTPUT, help="Write JUnit XML here.")
@click.option("--markdown", type=OUTPUT, help="Write a note for a pull request here.")
@click.option("--html", type=OUTPUT, help="Write a page of transcripts and state differences here.")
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
        sources = map(context.get_parameter_source, [*options, "agents", "agent_models"])
        if click.core.ParameterSource.COMMANDLINE in sources:
            raise click.UsageError(f"{cases} is a saved report: only --compare and output options apply.")
        report = GateReport.load(cases)
    else:
        # What the agent prints must not mix with the report.
        with redirect_stdout(sys.stderr), no_hard_exit():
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


def _is_report(path: Path) -> bool:
    return path.suffix.lower() == ".json" and isinstance(data := read_data(path), dict) and "protocol" in data


def _progress(line: str) -> None:
    """A line for each trial would bury the report in a log, so only a terminal gets those."""
    if not line[:1].isdigit():
        progress(line)
    elif sys.stderr.isatty():
        done, _, total = line.partition(" ")[0].partition("/")
        click.echo(f"\r\x1b[K{one_line(line)[:78] if done != total else ''}", err=True, nl=False)
