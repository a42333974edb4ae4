"""The review page: one HTML file with no script, and nothing to fetch."""

import re
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from codeguard._analysis.code import parsed
from codeguard._analysis.probes import Probe
from codeguard._core.rules import Rule
from codeguard._review import wording
from codeguard._review.review import Review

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


def render(review: Review) -> str:
    sentences, name = review.policy.sentences, Path(review.policy.name).name
    marked = list(review.statuses())
    cards = [_card(review, rule, number) for number, rule in enumerate(review.compiled.rules, 1)]
    # A row is a paragraph of the document, with the rules that end in it.
    rows: list[dict[str, Any]] = []
    for block, group in groupby(marked, lambda entry: entry[0].block):
        ending = [card for card in cards if sentences[max(card["rule"].sentences, default=0)].block == block]
        own = list(group)
        depth = sum(sentences[index].kind != "heading" for index in own[0][0].under)
        rows.append({"sentences": own, "depth": depth, "rules": ending})
    titled = marked[0][0].kind == "heading" and all(0 in sentence.under for sentence in sentences[1:])
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"prose": _prose, "cells": _cells, "in_order": _in_order}
    return environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8")).render(
        review=review,
        title=sentences[0].text if titled else name,
        file=name,
        rows=rows[1:] if titled and not rows[0]["rules"] else rows,
        cards=cards,
        totals=Counter(status for sentence, status, _ in marked if sentence.kind != "heading"),
        STATUSES=STATUSES,
        wording=wording,
    )


def _card(review: Review, rule: Rule, number: int) -> dict[str, Any]:
    cases = [_case(review, rule, probe) for probe in review.checked_cases(rule)]
    return {**review.rule_facts(rule), "rule": rule, "anchor": f"rule-{number}", "cases": cases}


def _case(review: Review, rule: Rule, probe: Probe) -> _Case:
    verdict, code = review.run_case(probe.case), parsed(rule.code)
    decision = wording.outcome(verdict)
    calls = [call for call in verdict.calls if call["function"] in code.names]
    looked_up = any(call["function"] in review.shape.lookups for call in calls)
    records = "; ".join(wording.records_in_words(calls, code.strings)) if looked_up else ""
    return probe, None if decision == probe.decision else decision, records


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
