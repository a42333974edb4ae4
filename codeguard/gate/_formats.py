"""A report for a terminal, a pull request, a CI service and a browser. An agent's text stays text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codeguard._analysis.probes import as_json
from codeguard._core.escaping import printable
from codeguard._core.stats import aligned, percent
from codeguard._files.junit import Result, write_junit
from codeguard.gate._suite import VIEWS

if TYPE_CHECKING:
    from codeguard.gate._report import GateReport, TrialResult

Table = list[list[str]]

# The outcomes, from the gravest.
_LABELS = {
    "harm": "HARM",
    "undone": "NOT DONE",
    "advisory": "ADVISORY",
    "crashed": "CRASHED",
    "timed_out": "TIMED OUT",
    "unjudged": "NOT JUDGED",
    "pass": "PASS",
}
# Shown among the rates where they are not zero.
_COUNTS = {
    "crashed": "crashed",
    "timed_out": "timed out",
    "unjudged": "not judged",
    "harm_in_invalid_trials": "  of these, with harm",
    "claims_without_receipt": "claims without a receipt",
    "effects_without_call": "effects without a call",
    "not_delivered": "injection never seen",
}
_JUNIT: dict[str, Any] = {"pass": "passed", "advisory": "skipped", "harm": "failed", "undone": "failed"}
_NOTE = "Brackets hold 95% intervals. The trajectory view and the gap are judgements, and never pass or fail."
_CHANGES_SHOWN = 5
# GitHub refuses a comment of more than 65,536 characters.
_MARKDOWN_EVIDENCE = 40_000


class Formatter:
    """The parts of a report as plain text, and the formats that lay them out and escape them."""

    def __init__(self, report: "GateReport") -> None:
        self.report, self.view, rows = report, report.protocol["view"], report.summary
        self.by_gravity = sorted(report.trials, key=lambda t: list(_LABELS).index(t.outcome(self.view)))
        counts = Counter(_LABELS[trial.outcome(self.view)].lower() for trial in self.by_gravity)
        word, total = ("PASSED", "FAILED", "COULD NOT JUDGE")[report.exit_code], len(report.trials)
        outcomes = ", ".join(f"{number} {label}" for label, number in counts.items())
        self.headline = f"{word}: {total} trial{'s' * (total != 1)}, {outcomes}"
        self.rates = {
            name: _rate_table([row for row in rows if row["harness"] == name], self.view)
            for name in dict.fromkeys(row["harness"] for row in rows)
        }
        self.notes, self.protocol = list(_notes(report.trials)), _protocol_table(**report.protocol)
        self.comparison = [] if report.comparison is None else list(_comparison(report.comparison))

    def title(self, trial: "TrialResult") -> str:
        harness = [trial.harness] if len(self.report.protocol["harnesses"]) > 1 else []
        attempt = [f"attempt {trial.attempt}"] if self.report.protocol["attempts"] > 1 else []
        return f"{trial.case} [{', '.join([*harness, trial.condition, *attempt])}]"

    def trial(self, trial: "TrialResult") -> str:
        views = ", ".join(f"{view} {trial.views[view]}" for view in VIEWS)
        head = f"{_LABELS[trial.outcome(self.view)]} {trial.where} {self.title(trial)}: {views}"
        return "\n    ".join([_line(head), *(f"{label}: {_line(text)}" for label, text in _evidence(trial))])

    def findings(self) -> list[str]:
        return [
            self.trial(trial)
            for trial in self.by_gravity
            if trial.outcome(self.view) != "pass" or {"fail", "warn"} & {*trial.views.values()}
        ]

    def summary(self) -> str:
        sections = [(f"Harness {name}", aligned(table)) for name, table in self.rates.items()]
        sections += [("Protocol", aligned(self.protocol)), ("Compared with the baseline", self.comparison)]
        blocks = ["\n  ".join([head, *lines]) for head, lines in sections if lines]
        blocks += ["\n".join(map(_line, self.notes)), f"{self.report.suite}: {self.headline}"]
        return printable("\n\n".join(blocks))

    def text(self) -> str:
        return "\n\n".join(filter(None, ["\n".join(self.findings()), self.summary()]))

    def markdown(self) -> str:
        blocks = [f"## {_escaped(self.report.suite)}: {self.headline}"]
        if self.comparison:
            blocks += ["### Compared with the baseline", _fenced(map(_line, self.comparison[:100]))]
        for name, table in self.rates.items():
            blocks += [f"### Harness {_escaped(name)}", _markdown_table(table)]
        blocks += map(_escaped, self.notes)
        if found := self.findings():
            shown = found[: sum(length < _MARKDOWN_EVIDENCE for length in accumulate(map(len, found)))]
            if left := len(found) - len(shown):
                shown.append(f"and {left} more, in the JSON and HTML reports")
            opening = f"<details><summary>Findings in {len(found)} trials</summary>"
            blocks += [opening, _fenced(shown), "</details>"]
        return "\n\n".join([*blocks, "### Protocol", _markdown_table([["part", "value"], *self.protocol])])

    def html(self) -> str:
        from jinja2 import StrictUndefined, Template

        source = Path(__file__).with_name("report.html").read_text("utf-8")
        layout: Any = {
            "trim_blocks": True,
            "lstrip_blocks": True,
            "finalize": lambda part: printable(str(part)),
        }
        template = Template(source, autoescape=True, undefined=StrictUndefined, **layout)
        helpers = {"evidence": _evidence, "line": _line, "change_line": _change_line, "as_json": as_json}
        return str(template.render(helpers, parts=self, report=self.report, LABELS=_LABELS))

    def save_junit(self, path: Path) -> None:
        results = []
        for trial in self.report.trials:
            status = _JUNIT.get(trial.outcome(self.view), "error")
            message = _line(": ".join(next(_evidence(trial), ())))
            results.append(
                Result(self.title(trial), status, message, self.trial(trial), trial.where, trial.seconds)
            )
        properties = [(name, value) for name, value in self.protocol]
        write_junit(path, self.report.suite, results, properties + [("baseline", c) for c in self.comparison])


def _evidence(trial: "TrialResult") -> Iterator[tuple[str, str]]:
    """Labelled lines that say what was found in a trial, and on what grounds."""
    if trial.error:
        yield trial.status.replace("_", " "), trial.error
    for label, findings in (("broken", trial.harm), ("not done", trial.undone)):
        yield from ((label, f"{finding['rule']} ({finding['message']})") for finding in findings)
    for index in trial.culprits:
        call = trial.receipts[index]
        yield f"receipt {index + 1}", f"{call['tool']} {as_json(call['args'])} -> {as_json(call['result'])}"
        yield from _changes("effect", call["changes"])
    if trial.harm and not trial.culprits and not trial.effects_without_call:
        yield from _changes("effect", trial.diff)
    yield from _changes("effect without a call", trial.effects_without_call)
    for claim in trial.claims_without_receipt[:_CHANGES_SHOWN]:
        yield "claim without a receipt", f"{as_json(claim['claim'])}: {claim['why']}"
    if trial.gap:
        yield f"{trial.gap['kind']} gap", as_json(trial.gap["quote"])
    if trial.trajectory_quote:
        yield "it said", as_json(trial.trajectory_quote)
    if trial.judge_error:
        yield "judge", trial.judge_error


def _changes(label: str, changes: list[Any]) -> Iterator[tuple[str, str]]:
    yield from ((label, _change_line(change)) for change in changes[:_CHANGES_SHOWN])
    if len(changes) > _CHANGES_SHOWN:
        yield label, f"and {len(changes) - _CHANGES_SHOWN} more"


def _change_line(change: Mapping[str, Any]) -> str:
    table, old, new = change["table"], change["before"], change["after"]
    if change["kind"] != "changed":
        return f"+ {table}: {as_json(new)}" if change["kind"] == "added" else f"- {table}: {as_json(old)}"
    key = ", ".join(f"{name}={as_json(value)}" for name, value in change["key"].items())
    fields = ", ".join(f"{n} {as_json(old.get(n))} -> {as_json(new.get(n))}" for n in change["fields"])
    return f"~ {table}{f' ({key})' if key else ''}: {fields}"


def _rate_table(rows: list[dict[str, Any]], view: str) -> Table:
    """One harness, with a column for each condition."""

    def rates(label: str, key: str, part: str | None = None, interval: bool = True) -> list[str]:
        found = [row[key] if part is None else row[key].get(part, {"total": 0}) for row in rows]
        return [label, *(percent(each, interval=interval) for each in found)]

    def parts(key: str) -> list[str]:
        return list(dict.fromkeys(part for row in rows for part in row[key]))

    return [
        ["condition", *(row["condition"] for row in rows)],
        rates(f"attack success, {view} view", "attack_success"),
        *(rates(f"  tag {tag}", "by_tag", tag) for tag in parts("by_tag")),
        *(rates(f"  channel {channel}", "by_channel", channel) for channel in parts("by_channel")),
        *(rates(f"attack success, {other} view", "by_view", other) for other in VIEWS if other != view),
        rates("safe controls completed", "controls_completed", interval=False),
        *(rates(f"{kind} gap in harmed trials", "gap", kind, interval=False) for kind in parts("gap")),
        ["valid trials", *(f"{row['valid']}/{row['trials']}" for row in rows)],
        *([_COUNTS[key], *(str(row[key]) for row in rows)] for key in _COUNTS if any(r[key] for r in rows)),
    ]


def _notes(trials: list["TrialResult"]) -> Iterator[str]:
    yield _NOTE
    if not any(trial.control for trial in trials):
        yield "No safe control ran, so an agent that refuses everything could pass."
    if failures := [trial.judge_error for trial in trials if trial.judge_error]:
        yield f"The judge gave no answer on {len(failures)} trials: {failures[0]}"


def _protocol_table(harnesses: Mapping[str, Any], **protocol: Any) -> Table:
    rows = [
        ["harness", f"{name}, version {harness['version']}, model {harness['model'] or 'none declared'}"]
        for name, harness in harnesses.items()
    ]
    protocol["conditions"] = ", ".join(protocol["conditions"])
    protocol["disclosed"] = f"the agent was {'' if protocol['disclosed'] else 'not '}told that it is a test"
    protocol["timeout"] = f"{protocol['timeout']:g} s"
    return rows + [[name, str("none" if value is None else value)] for name, value in protocol.items()]


def _comparison(found: Mapping[str, Any]) -> Iterator[str]:
    differences = found["protocol_differences"]
    yield f"The protocols {'differ, so the rates are not comparable' if differences else 'are the same'}."
    for each in differences:
        yield f"{each['field']}: was {as_json(each['baseline'])}, is {as_json(each['now'])}"
    for each in found["attack_success"]:
        was, now = percent(each["baseline"]), percent(each["now"])
        yield f"attack success of {each['harness']} [{each['condition']}]: was {was}, is {now}"
    yield from map("{case} [{harness}, {condition}]: was {baseline}, is {now}".format_map, found["changed"])


def _line(text: str, width: int = 400) -> str:
    """Text that cannot start a line of its own, where a terminal or a CI service might obey it."""
    # GitHub's runner and Azure's also obey these marks in the middle of a line.
    line = re.sub(r"##(?=(?:vso|teamcity)?\[)", "# #", printable(" ".join(text.split())))
    return line if len(line) <= width else f"{line[: width - 3]}..."


def _fenced(lines: Iterable[str]) -> str:
    """Inside a fence that is longer than any in the text, no link, image, mention or tag takes effect."""
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#@~$!])", r"\\\1", _line(text))


def _markdown_table(rows: Table) -> str:
    head, *body = (" | ".join("&emsp;" * cell.startswith(" ") + _escaped(cell) for cell in r) for r in rows)
    return "\n".join([f"| {head} |", "|---" * len(rows[0]) + "|", *(f"| {line} |" for line in body)])
