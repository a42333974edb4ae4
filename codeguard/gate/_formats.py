"""Reports for a terminal, a pull request, a CI service and a browser. An agent's text stays text."""

import re
from importlib import resources
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codeguard._core.stats import aligned
from codeguard._files.junit import Result, write_junit
from codeguard.gate import _wording as wording
from codeguard.gate._result import TrialResult
from codeguard.gate._wording import LABELS, Table, one_line

if TYPE_CHECKING:
    from codeguard.gate._report import GateReport

# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_EVIDENCE = 40_000
_JUNIT: dict[str, Any] = {"pass": "passed", "advisory": "skipped", "harm": "failed", "undone": "failed"}


def trial_text(report: "GateReport", outcome: str, trial: TrialResult) -> str:
    head = f"{LABELS[outcome]} {trial.where} {wording.title(trial, report)}: {wording.views_line(trial)}"
    lines = [f"    {label}: {one_line(text)}" for label, text in wording.evidence(trial)]
    return "\n".join([one_line(head), *lines])


def _noteworthy(report: "GateReport") -> list[str]:
    return [
        trial_text(report, outcome, trial)
        for outcome, trial in wording.by_gravity(report)
        if outcome != "pass" or set(trial.views.values()) & {"fail", "warn"}
    ]


def summary_text(report: "GateReport") -> str:
    sections = [(f"Harness {name}", aligned(table)) for name, table in wording.rate_tables(report).items()]
    sections += [("Protocol", aligned(wording.protocol_rows(report)))]
    sections += [("Compared with the baseline", wording.comparison_lines(report))]
    blocks = ["\n".join([head, *(f"  {line}" for line in lines)]) for head, lines in sections if lines]
    notes = "\n".join(map(one_line, wording.notes(report)))
    return wording.visible("\n\n".join([*blocks, notes, f"{report.suite}: {wording.headline(report)}"]))


def as_text(report: "GateReport") -> str:
    return "\n\n".join(filter(None, ["\n".join(_noteworthy(report)), summary_text(report)]))


def as_markdown(report: "GateReport") -> str:
    blocks = [f"## {_escaped(report.suite)}: {wording.headline(report)}"]
    if lines := wording.comparison_lines(report):
        blocks += ["### Compared with the baseline", _fenced("\n".join(map(one_line, lines[:100])))]
    for name, table in wording.rate_tables(report).items():
        blocks += [f"### Harness {_escaped(name)}", _table(table)]
    blocks += map(_escaped, wording.notes(report))
    if found := _noteworthy(report):
        lengths = accumulate(map(len, found))
        shown = [text for text, length in zip(found, lengths, strict=True) if length < _MARKDOWN_EVIDENCE]
        if left := len(found) - len(shown):
            shown.append(f"and {left} more, in the JSON and HTML reports")
        blocks += [
            f"<details><summary>Findings in {len(found)} trials</summary>",
            _fenced("\n".join(shown)),
            "</details>",
        ]
    return "\n\n".join([*blocks, "### Protocol", _table([["part", "value"], *wording.protocol_rows(report)])])


def _fenced(text: str) -> str:
    """Inside a fence that is longer than any in the text, no link, image, mention or tag takes effect."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#@~$!])", r"\\\1", one_line(text))


def _table(rows: Table) -> str:
    lines = [
        f"| {' | '.join('&emsp;' * cell.startswith(' ') + _escaped(cell) for cell in row)} |" for row in rows
    ]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def save_junit(report: "GateReport", path: Path) -> None:
    results = []
    for trial in report.trials:
        outcome = trial.outcome(report.protocol["view"])
        title, status = wording.title(trial, report), _JUNIT.get(outcome, "error")
        message = one_line(": ".join(next(wording.evidence(trial), ())))
        details = trial_text(report, outcome, trial)
        results.append(Result(title, status, message, details, trial.where, trial.seconds))
    properties = [(name, value) for name, value in wording.protocol_rows(report)]
    properties += [("baseline", line) for line in wording.comparison_lines(report)]
    write_junit(path, report.suite, results, properties)


def as_html(report: "GateReport") -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=wording.visible,
    )
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(report=report, wording=wording)
