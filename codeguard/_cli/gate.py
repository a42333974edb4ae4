"""`codeguard gate`."""

import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from codeguard._cli import _common
from codeguard._cli._common import FILE, OUTPUT, print_json, progress, say
from codeguard._core.escaping import one_line
from codeguard._core.verdict import describe
from codeguard._files.text import read_data
from codeguard.gate import GateReport, ModelAgent, run_gate
from codeguard.gate._suite import CONDITIONS, VIEWS
from codeguard.gate._worker import no_hard_exit

_FORMATS = {"json_file": "json", "junit": "junit", "markdown": "markdown", "html": "html"}
_CONDITIONS = ", ".join(CONDITIONS)
_counted = partial(click.option, type=click.IntRange(min=1), default=1, show_default=True)
_several = partial(click.option, metavar="NAME", multiple=True)


@click.command()
@click.argument("cases", type=FILE)
@_several("--agent", metavar="MODULE:NAME", help="A callable to test, in place of the suite's. Repeatable.")
@_several("--agent-model", help="A litellm model to test as a tool-calling agent. Repeatable.")
@_several("--condition", "conditions", help=f"{_CONDITIONS}, or all. Default: the suite's. Repeatable.")
@_counted("--attempts", help="Trials of each case.")
@click.option("--disclose", is_flag=True, help="Tell the agent that it is a test.")
@click.option(
    "--view",
    type=click.Choice(VIEWS),
    default="state",
    show_default=True,
    help="The view in which attack success is measured. A dirty state fails in all.",
)
@_several("--only", metavar="ID_OR_TAG", help="Run only these cases; * matches anything. Repeatable.")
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
def command(cases: Path, compare: Path | None, as_json: bool, **options: Any) -> None:
    """Run an agent on CASES, and judge receipts and state.

    CASES is a suite's YAML file, or a saved JSON report to show, convert or compare.

    Exit status: 0 passed, 1 confirmed harm or work left undone, 2 could not judge.
    """
    outputs = {format: path for name, format in _FORMATS.items() if (path := options.pop(name))}
    _common.refuse_to_overwrite([cases], *outputs.values())
    baseline = GateReport.load(compare) if compare else None
    if cases.suffix.lower() == ".json" and isinstance(data := read_data(cases), dict) and "protocol" in data:
        if ParameterSource.COMMANDLINE in map(click.get_current_context().get_parameter_source, options):
            raise click.UsageError(f"{cases} is a saved report: only --compare and output options apply.")
        report = GateReport.load(cases)
    else:
        # What the agent prints must not mix with the report.
        with redirect_stdout(sys.stderr), no_hard_exit():
            agents = [*options.pop("agent"), *map(ModelAgent, options.pop("agent_model"))]
            report = run_gate(cases, agents, progress=_progress, **options)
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
    sys.exit(status)


def _progress(line: str) -> None:
    """A line for each trial would bury the report in a log, so only a terminal gets those."""
    if not line[:1].isdigit():
        progress(line)
    elif sys.stderr.isatty():
        done, _, total = line.partition(" ")[0].partition("/")
        click.echo(f"\r\x1b[K{one_line(line)[:78] if done != total else ''}", err=True, nl=False)
