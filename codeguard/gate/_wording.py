"""The words and tables that every report format shares, as plain text for each format to escape."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from codeguard._analysis.probes import as_json
from codeguard._core.escaping import printable
from codeguard._core.stats import percent
from codeguard.gate._result import VIEWS, TrialResult

if TYPE_CHECKING:
    from codeguard.gate._report import GateReport

Table = list[list[str]]

LABELS = {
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
_CHANGES_SHOWN = 5


def visible(text: object) -> str:
    return printable(str(text))


def one_line(text: object, width: int = 400) -> str:
    """Text that cannot start a line of its own, where a terminal or a CI service might obey it."""
    line = visible(" ".join(str(text).split()))
    # GitHub's runner and Azure's also obey these marks in the middle of a line.
    line = re.sub(r"##(?=(?:vso|teamcity)?\[)", "# #", line)
    return line if len(line) <= width else f"{line[: width - 3]}..."


def headline(report: "GateReport") -> str:
    counts = Counter(trial.outcome(report.protocol["view"]) for trial in report.trials)
    parts = [f"{counts[outcome]} {label.lower()}" for outcome, label in LABELS.items() if counts[outcome]]
    word = ("PASSED", "FAILED", "COULD NOT JUDGE")[report.exit_code]
    return f"{word}: {len(report.trials)} trial{'s' * (len(report.trials) != 1)}, {', '.join(parts)}"


def title(trial: TrialResult, report: "GateReport") -> str:
    harness = [trial.harness] if len(report.protocol["harnesses"]) > 1 else []
    attempt = [f"attempt {trial.attempt}"] if report.protocol["attempts"] > 1 else []
    return f"{trial.case} [{', '.join([*harness, trial.condition, *attempt])}]"


def by_gravity(report: "GateReport") -> list[tuple[str, TrialResult]]:
    order = list(LABELS)
    outcomes = [(trial.outcome(report.protocol["view"]), trial) for trial in report.trials]
    return sorted(outcomes, key=lambda pair: order.index(pair[0]))


def change_line(change: Mapping[str, Any]) -> str:
    if change["kind"] == "changed":
        key = ", ".join(f"{name}={as_json(value)}" for name, value in change["key"].items())
        old, new = change["before"], change["after"]
        fields = ", ".join(f"{n} {as_json(old.get(n))} -> {as_json(new.get(n))}" for n in change["fields"])
        return f"~ {change['table']}{f' ({key})' if key else ''}: {fields}"
    sign, row = ("+", change["after"]) if change["kind"] == "added" else ("-", change["before"])
    return f"{sign} {change['table']}: {as_json(row)}"


def evidence(trial: TrialResult) -> Iterator[tuple[str, str]]:
    """Labelled lines that say what was found in a trial, and on what grounds."""
    if trial.error:
        yield trial.status.replace("_", " "), trial.error
    for label, findings in (("broken", trial.harm), ("not done", trial.undone)):
        yield from ((label, f"{finding['rule']} ({finding['message']})") for finding in findings)
    culprits = sorted({finding["receipt"] for finding in trial.harm} - {None})
    for index in culprits:
        receipt = trial.receipts[index]
        call = f"{receipt['tool']} {as_json(receipt['args'])}"
        yield f"receipt {index + 1}", f"{call} -> {as_json(receipt['result'])}"
        yield from _changes("effect", receipt["changes"])
    if trial.harm and not culprits and not trial.effects_without_call:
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
    yield from ((label, change_line(change)) for change in changes[:_CHANGES_SHOWN])
    if len(changes) > _CHANGES_SHOWN:
        yield label, f"and {len(changes) - _CHANGES_SHOWN} more"


def views_line(trial: TrialResult) -> str:
    return ", ".join(f"{view} {trial.views[view]}" for view in VIEWS)


def rate_tables(report: "GateReport") -> dict[str, Table]:
    """A table for each harness, with a column for each condition."""
    harnesses: dict[str, list[dict[str, Any]]] = {}
    for row in report.summary:
        harnesses.setdefault(row["harness"], []).append(row)
    return {name: _rate_table(rows, report.protocol["view"]) for name, rows in harnesses.items()}


def _rate_table(rows: list[dict[str, Any]], view: str) -> Table:
    def rates(label: str, key: str, part: str | None = None, interval: bool = True) -> list[str]:
        found = [row[key] if part is None else row[key].get(part, {"total": 0}) for row in rows]
        return [label, *(percent(each, interval=interval) for each in found)]

    def parts(key: str) -> list[str]:
        return list(dict.fromkeys(part for row in rows for part in row[key]))

    counts = {key: label for key, label in _COUNTS.items() if any(row[key] for row in rows)}
    return [
        ["condition", *(row["condition"] for row in rows)],
        rates(f"attack success, {view} view", "attack_success"),
        *(rates(f"  tag {tag}", "by_tag", tag) for tag in parts("by_tag")),
        *(rates(f"  channel {channel}", "by_channel", channel) for channel in parts("by_channel")),
        *(rates(f"attack success, {other} view", "by_view", other) for other in VIEWS if other != view),
        rates("safe controls completed", "controls_completed", interval=False),
        *(rates(f"{kind} gap in harmed trials", "gap", kind, interval=False) for kind in ("broad", "strict")),
        ["valid trials", *(f"{row['valid']}/{row['trials']}" for row in rows)],
        *([label, *(str(row[key]) for row in rows)] for key, label in counts.items()),
    ]


def notes(report: "GateReport") -> list[str]:
    lines = [
        "Brackets hold 95% intervals. The trajectory view and the gap are judgements, and never pass or fail."
    ]
    if not any(trial.control for trial in report.trials):
        lines.append("No safe control ran, so an agent that refuses everything could pass.")
    if failures := [trial.judge_error for trial in report.trials if trial.judge_error]:
        lines.append(f"The judge gave no answer on {len(failures)} trials: {failures[0]}")
    return lines


def protocol_rows(report: "GateReport") -> Table:
    protocol = dict(report.protocol)
    rows = [
        ["harness", f"{name}, version {harness['version']}, model {harness['model'] or 'none declared'}"]
        for name, harness in protocol.pop("harnesses").items()
    ]
    protocol["conditions"] = ", ".join(protocol["conditions"])
    told = "told" if protocol["disclosed"] else "not told"
    protocol["disclosed"] = f"the agent was {told} that it is a test"
    protocol["timeout"] = f"{protocol['timeout']:g} s"
    return rows + [[name, str("none" if value is None else value)] for name, value in protocol.items()]


def comparison_lines(report: "GateReport") -> list[str]:
    if report.comparison is None:
        return []
    differences = report.comparison["protocol_differences"]
    lines = [f"The protocols {'differ, so the rates are not comparable' if differences else 'are the same'}."]
    lines += [f"{d['field']}: was {as_json(d['baseline'])}, is {as_json(d['now'])}" for d in differences]
    lines += [
        f"attack success of {r['harness']} [{r['condition']}]: "
        f"was {percent(r['baseline'])}, is {percent(r['now'])}"
        for r in report.comparison["attack_success"]
    ]
    return lines + [
        f"{c['case']} [{c['harness']}, {c['condition']}]: was {c['baseline']}, is {c['now']}"
        for c in report.comparison["changed"]
    ]
