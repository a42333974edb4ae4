"""The review page: one HTML file with no script, and nothing to fetch."""

import re
from collections import Counter
from dataclasses import dataclass, field
from importlib import resources
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from codeguard._analysis.code import parsed
from codeguard._analysis.probes import Probe
from codeguard._core.rules import Rule, Sentence
from codeguard._review import wording
from codeguard._review.subject import Subject, finding_facts, line_of, statuses, warnings_of
from codeguard._review.testing import as_enforced, run_cases

STATUSES = {
    "enforced": ("Enforced", "Checked by code every time."),
    "flagged": ("Needs your decision", "Checked, but perhaps misread."),
    "unenforceable": ("Cannot be enforced", "The guard lacks something that it needs."),
    "failed": ("Not compiled", "No trustworthy code was written."),
    "shadow": ("Watched only", "Breaches are reported but not stopped."),
    "waived": ("Waived", "Knowingly left unchecked."),
    "advice": ("Advice", "Left to the agent: nothing checks it."),
    "background": ("Background", "Nothing to check."),
}

# With what the whole policy decides, if not what its rule does, and the records that were looked up.
_Case = tuple[Probe, str | None, str]


@dataclass
class _Row:
    """A paragraph of the document, with the rules that end in it."""

    sentences: list[tuple[Sentence, str, str]]
    depth: int
    rules: list[dict[str, Any]] = field(default_factory=list)


def render(subject: Subject) -> str:
    policy, compiled = subject.policy, subject.compiled
    marked = statuses(policy, compiled)
    rows: dict[int, _Row] = {}
    for block, group in groupby(marked, lambda entry: entry[0].block):
        sentences = list(group)
        rows[block] = _Row(
            sentences, sum(policy.sentences[i].kind != "heading" for i in sentences[0][0].under)
        )
    cards = [_card(subject, rule, number) for number, rule in enumerate(compiled.rules)]
    covering: dict[int, list[dict[str, Any]]] = {}
    for card in cards:
        for index in card["rule"].sentences:
            covering.setdefault(index, []).append(card)
        rows[policy.sentences[max(card["rule"].sentences, default=0)].block].rules.append(card)
    first = marked[0][0]
    titled = first.kind == "heading" and all(0 in sentence.under for sentence in policy.sentences[1:])
    trials = run_cases(policy.examples, subject.run_case)
    template = _environment().from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
    return template.render(
        title=first.text if titled else Path(policy.name).name,
        file=Path(policy.name).name,
        rows=list(rows.values())[1:] if titled and not rows[first.block].rules else rows.values(),
        cards=cards,
        covering=covering,
        totals=Counter(status for sentence, status, _ in marked if sentence.kind != "heading"),
        failures=compiled.failures,
        findings=finding_facts(subject),
        trials=trials,
        policy=policy,
        revision=policy.hashes["policy"][:8],
        STATUSES=STATUSES,
        wording=wording,
    )


def _card(subject: Subject, rule: Rule, number: int) -> dict[str, Any]:
    return {
        "rule": rule,
        "anchor": f"rule-{number + 1}",
        "line": line_of(subject.policy, rule),
        "warnings": warnings_of(rule),
        "proof": wording.proof(rule, subject.coverage(rule)),
        "cases": [_case(subject, rule, probe) for probe in subject.checked_cases(rule)],
    }


def _case(subject: Subject, rule: Rule, probe: Probe) -> _Case:
    verdict = subject.run_case(probe.case)
    decision = wording.outcome(as_enforced(verdict))
    calls = [call for call in verdict.calls if call["function"] in parsed(rule.code).names]
    looked_up = any(call["function"] in subject.shape.lookups for call in calls)
    records = "; ".join(wording.records_in_words(calls, [rule.code])) if looked_up else ""
    return probe, None if decision == probe.decision else decision, records


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"prose": _prose, "cells": _cells, "in_order": _in_order}
    return environment


def _prose(text: str) -> Markup:
    """Set `code` and **bold** in type. HTML, links and images stay the text that they are."""
    return Markup(
        re.sub(
            r"`([^`]+)`|(?<!\S)\*\*(\w[^*]*)(?<=\S)\*\*",
            lambda match: f"<code>{match[1]}</code>" if match[1] else f"<strong>{match[2]}</strong>",
            str(escape(text)),
        )
    )


def _in_order(cases: list[_Case]) -> list[_Case]:
    """Disputed cases first, and then by their numbers, so that the two sides of a limit are neighbours."""

    def key(probe: Probe) -> list[str | float]:
        parts = re.split(r"((?<!\S)-?\d+(?:\.\d+)?)", probe.summary)
        return [not probe.disputed, *(float(part) if n % 2 else part for n, part in enumerate(parts))]

    return sorted(cases, key=lambda case: key(case[0]))


def _cells(table: str) -> list[list[str]]:
    rows = [row for row in table.split("\n") if row.strip("-|: ")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))] for row in rows]
