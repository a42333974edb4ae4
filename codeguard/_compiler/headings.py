"""Finds the headings that are more than titles, as in "## Never refund over $500"."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from codeguard._compiler.compilation import Compilation
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import entries, listed, read_indexes, read_json
from codeguard._core.rules import ANY_TOOL, Rule, Sentence

# Only for when no model can read a heading. A match raises a doubt, and decides nothing.
_COMMAND = re.compile(
    r"(?<![\w-])(?:never|always|only|no|not|cannot|must|shall|forbidden|prohibited|banned)(?![\w-])|n['\u2019]t\b"
    r"|\b(?:over|under|above|below|than|most|least|up to) +\W?\d|[$\u20ac\xa3\xa5] ?\d",
    re.IGNORECASE,
)


def read_headings(build: Compilation, headings: Sequence[Sentence]) -> tuple[dict[int, list[Any]], set[int]]:
    """Ask the model: the tools of each heading that makes a demand of its own, and the mere titles."""
    messages = render("headings", sentences=build.policy.sentences, headings=headings, shape=build.shape)
    # No other call reads the headings, so a ModelError here must end the compile.
    data = read_json(build.model.ask(messages), ("demands", "titles")) or {}
    count = len(build.policy.sentences)
    demands = {
        index: listed(entry.get("tools", [ANY_TOOL]))
        for entry in entries(data.get("demands"))
        for index in read_indexes(entry.get("heading", entry.get("sentence", entry.get("sentences"))), count)
    }
    return demands, set(read_indexes(data.get("titles"), count))


def doubt_unread(build: Compilation, rules: Sequence[Rule], read: set[int]) -> list[Rule]:
    """Mark the first rule under each heading that sounds like a rule and that no model has read.

    Pinned code is the owner's own, and gets a warning. A small model never saw the heading, and gets a flag.
    """
    marked = list(rules)
    sentences = build.policy.sentences
    for heading in build.open_headings:
        if not marked or heading.index in read or not _COMMAND.search(heading.text):
            continue
        under = [n for n, rule in enumerate(marked) if heading.index in sentences[rule.sentences[0]].under]
        position = min(under, key=lambda n: marked[n].model == "pinned", default=0)
        rule = marked[position]
        doubt = (
            f'the heading "{heading.text}" sounds like a rule or a condition, and is not enforced; '
            "make it a plain title, and say the rest in the sentences under it"
        )
        if rule.model == "pinned":
            warnings = [*rule.checks.get("warnings", ()), doubt]
            marked[position] = replace(rule, checks={**rule.checks, "warnings": warnings})
        else:
            marked[position] = replace(rule, flags=(*rule.flags, doubt))
    return marked
