"""Finds the headings that are more than titles, as in "## Never refund over $500"."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

from codeguard._compiler.compilation import Compilation
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import entries, listed, read_indexes, read_json
from codeguard._core.rules import ANY_TOOL, Sentence

UNREAD_TITLE = "a heading that no model read, taken for a title"
_TITLE_WORDS = 4
_NUMBERING = re.compile(r"^\d{1,2}(?:\.\d+)*[.)] |^\d{1,2}(?:\.\d+)+ ")
# A match only ever refuses: no word here, and none that is missing, lets a longer heading pass.
_DOUBTFUL = re.compile(
    r"[\d$\u20ac\xa3\xa5%<>=]|n['\u2019]t\b|[\u7981\u4e0d\u52ff]|(?<![\w-])(?:"
    r"never|always|only|no|not|none|nobody|cannot|must|shall|should|needs?|require[sd]?|mandatory|avoid|ask|"
    r"forbid\w*|prohibit\w*|disallow\w*|ban|banned|deny|denied|refuse|reject|block|blocked|stop|off-limits|"
    r"is|are|be|may|can|will|every\w*|all|each|any\w*|nothing|"
    r"before|unless|without|except|kein\w*|nie|niemals|nicht|nur|verboten|jamais|pas|aucune?|interdit\w*|nunca"
    r")(?![\w-])",
    re.IGNORECASE,
)
# Three words can hold a subject, a verb and an object, so from there on a title must have a title's form.
_TITLE_FORM = re.compile(
    r".* (?:polic(?:y|ies)|rules|guide(?:lines)?|handbook|manual|procedures?"
    r"|agents?|assistant|bot|support|desk)"
    r"|(?:the )?\S+ (?:and|&|of|for|und|für|der|et|de|des|du|y|e) \S+(?: \S+)?"
    r"|\w+, \w+,? (?:and|&) \w+|(?:\w{3,}ing )?the \w+['\u2019]s \w+|\w{3,}ing (?:the|an?|with) \w+",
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


def is_plain_title(heading: Sentence) -> bool:
    """Whether a heading that no model reads may pass for a title: a few words, with no figure or command."""
    text = _NUMBERING.sub("", heading.text)
    # A script without spaces has about a word to each character.
    words = len(re.findall(r"\S*\w\S*", text)) + sum(east_asian_width(c) == "W" for c in text[1:])
    has_form = len(re.findall(r"\S*\w\S*", text)) < 3 or _TITLE_FORM.fullmatch(text) is not None
    return words <= _TITLE_WORDS and has_form and not _DOUBTFUL.search(text)
