"""Pinned code: read from its fence, bound to the paragraph above, and made a rule with an id."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import cast

from codeguard._core.errors import PolicyError
from codeguard._core.rules import PARAMETERS, Moment, Pin, Rule, Sentence
from codeguard._policy.blocks import Block
from codeguard._policy.inert import cannot_object

_DEFINITION = re.compile(r"^def +(check|finish|after) *\(", re.MULTILINE)
_FENCE = "Open the block with ```python check, followed by any tool names."
# The one rule that is kept by code which never objects.
_PERMITS_ALL = re.compile(r"(?i:anything goes|(?:any|every)thing is allowed|allow (?:any|every)thing)\.?")
_FILLER = frozenset("a an the is are be of to in and that you must may shall".split())


def read_pin(block: Block) -> Pin | None:
    """The code that a block pins. Whatever else looks meant to be pinned is an error."""
    defined = _DEFINITION.findall(code := block.text)
    if block.kind != "code":
        if defined:
            raise PolicyError("a rule's code must stand in a fenced block.", _FENCE)
        return None
    words = block.label.replace(",", " ").split()
    language, moment, tools = "".join(words[:1]).lower(), cast(Moment, "".join(words[1:2])), words[2:]
    if language != "python" or moment not in PARAMETERS:
        python = language.startswith("py") and moment and "=" not in moment
        if defined or python or re.search(r"\b(check|finish|after)\b", block.label):
            raise PolicyError(f"```{block.label} does not pin a rule's code.", _FENCE)
        return None
    if not defined or (moment != "check" and moment not in defined):
        raise PolicyError(f"this block must define `def {moment}({', '.join(PARAMETERS[moment])}):`.")
    if tools and "check" not in defined:
        raise PolicyError(f"`{defined[0]}` runs once for a whole run.", "Remove the tool names.")
    if odd := [tool for tool in tools if not re.fullmatch(r"\w(?:[\w.:/-]*\w)?", tool)]:
        raise PolicyError(f"{odd[0]!r} is not a tool name.", _FENCE)
    return Pin(code + "\n", tuple(dict.fromkeys(tools)) or None)


def pinned(block: list[Sentence], pin: Pin) -> list[Sentence]:
    """A paragraph as one pinned rule. A sentence of it that is waived stays waived."""
    if not block:
        raise PolicyError("this code has no rule above it.", "Say in a sentence what it enforces.")
    if any(sentence.pin for sentence in block):
        raise PolicyError("the rule above already has its code.", "Give this block a sentence of its own.")
    covered = [sentence for sentence in block if not sentence.waiver]
    if not covered:
        raise PolicyError("the rule above is waived, so this code would never run.", "Remove one of them.")
    ids = [sentence.id for sentence in covered if sentence.id]
    if len(ids) > 1:
        raise PolicyError(
            f"the code covers the whole paragraph above, which has the ids {' and '.join(ids)}.",
            "Put a blank line between its rules.",
        )
    if len({sentence.shadow for sentence in covered}) > 1:
        raise PolicyError(
            "the code covers the whole paragraph above, but {shadow} covers only part of it.",
            "Mark each of its sentences, or give the marked one a paragraph and code of its own.",
        )
    permits = all(_PERMITS_ALL.fullmatch(sentence.text) for sentence in covered)
    if not permits and cannot_object(pin.code, _DEFINITION.findall(pin.code)[0]):
        raise PolicyError(
            "this code can never object, so its rule is not enforced.",
            "Make it `return deny(...)` where the rule is broken, or remove it and end the "
            "rule with {waive: reason}.",
        )
    return [s if s.waiver else replace(s, pin=pin, id=ids[0] if ids else None) for s in block]


def pinned_rules(sentences: Sequence[Sentence]) -> Iterator[Rule]:
    """One rule for each block of pinned code."""
    taken = {sentence.id for sentence in sentences if sentence.id}
    for (_, pin), group in groupby((s for s in sentences if s.pin), lambda s: (s.block, s.pin)):
        assert pin
        first, *_ = covered = list(group)
        text, moment = " ".join(s.text for s in covered), _DEFINITION.findall(pin.code)[0]
        taken.add(name := first.id or rule_id(text, taken))
        indexes = tuple(s.index for s in covered)
        yield Rule(name, text, pin.code, "", pin.tools, moment, indexes, first.line, first.shadow)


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
