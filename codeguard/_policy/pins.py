"""The rules that need no model, and how rules get their ids."""

import re
from collections.abc import Collection
from itertools import groupby
from typing import cast

from codeguard._core.rules import Moment, Rule, Sentence
from codeguard._policy.policy import Policy
from codeguard._policy.sentences import DEFINITION

_FILLER = frozenset("a an the is are be of to in and that you must may shall".split())


def pinned_rules(policy: Policy) -> tuple[Rule, ...]:
    """One rule for each block of pinned code."""
    taken = {sentence.id for sentence in policy.sentences if sentence.id}
    rules = []
    for _, group in groupby((s for s in policy.sentences if s.pin), lambda sentence: sentence.block):
        sentences = list(group)
        first = sentences[0]
        assert first.pin
        text = " ".join(sentence.text for sentence in sentences)
        name = first.id or rule_id(text, taken)
        taken.add(name)
        rules.append(
            Rule(
                id=name,
                text=text,
                code=first.pin.code,
                tools=first.pin.tools,
                moment=cast(Moment, DEFINITION.findall(first.pin.code)[0]),
                sentences=tuple(sentence.index for sentence in sentences),
                line=first.line,
                shadow=first.shadow,
            )
        )
    return tuple(rules)


def open_sentences(policy: Policy) -> list[Sentence]:
    """Those that are left to a model."""
    return [s for s in policy.sentences if s.kind != "heading" and not s.pin and not s.waiver]


def needs_model(policy: Policy) -> bool:
    """Whether some sentence, headings aside, is neither pinned nor waived."""
    return bool(open_sentences(policy))


def rule_id(text: str, taken: Collection[str] = ()) -> str:
    """A readable id from a rule's first words, which is none of `taken`."""
    words = re.findall(r"[^\W_]+", re.sub(r"['\u2019]|(?<=\d),(?=\d)", "", text[:300].lower()))
    stem = "-".join([word for word in words if word not in _FILLER][:5])[:48].rstrip("-") or "rule"
    if stem not in taken:
        return stem
    # Doubling, then halving, finds a free number quickly even when thousands of rules begin alike.
    used, free = 1, 2
    while f"{stem}-{free}" in taken:
        used, free = free, free * 2
    while free - used > 1:
        middle = (used + free) // 2
        used, free = (middle, free) if f"{stem}-{middle}" in taken else (used, middle)
    return f"{stem}-{free}"
