"""Patterns and phrases."""

import re
import time
import unicodedata
from functools import lru_cache
from typing import Any

from codeguard import Refuse
from codeguard_toolboxes.core._inputs import MAX_CHARACTERS, as_list, as_text

_MAX_PATTERN = 2_000
_MAX_MATCHES = 10_000
_MAX_DISTINCT_CHARACTERS = 30_000
# RE2's worst case is the size of the pattern's program times the length of the text.
_MAX_REGEX_WORK = 40_000_000
_MAX_PHRASE_WORK = 100_000_000
_FINDALL_SECONDS = 0.5

# Accents, variation selectors and fillers, none of which changes what a reader takes a word to be.
_IGNORED = "[\u0300-\u036f\ufe00-\ufe0f\U000e0100-\U000e01ef\u115f\u1160]"
_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2012\u2013\u2014\u2212", "''\"\"-----")
# Scripts written without spaces have no whole words, so each of their characters is a token.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = rf"[^\W_{_UNSPACED}]+|[^\s_-]"


def regex_search(pattern: str, text: str) -> bool:
    """Whether the RE2 pattern matches anywhere in text. Anchor with ^...$; (?i) ignores case.
    No lookaround or backreferences."""
    program, data = _prepare(pattern, text)
    return program.search(data) is not None


def regex_findall(pattern: str, text: str) -> list[str]:
    """Every match of the RE2 pattern in text; if it has groups, the first group of each."""
    program, data = _prepare(pattern, text)
    # Each match may rescan the rest of the text, which the bound on one search does not cover.
    deadline = time.thread_time() + _FINDALL_SECONDS
    found: list[str] = []
    for match in program.finditer(data):
        if len(found) == _MAX_MATCHES or time.thread_time() > deadline:
            raise Refuse("the text has too many matches to check; send less at a time")
        if match.end() > match.start():
            found.append((match.group(min(program.groups, 1)) or b"").decode(errors="replace"))
    return found


def fold_text(text: str) -> str:
    """Text for loose comparison: lower case, single spaces, no accents or invisible characters."""
    text = as_text(text)
    if not text.isascii():
        distinct = set(text)
        if len(distinct) > _MAX_DISTINCT_CHARACTERS:
            raise Refuse("the text has too many different characters to check")
        # One character at a time: normalising a long run of combining marks takes quadratic time.
        text = as_text(text.translate({ord(character): _fold(character) for character in distinct}))
    return " ".join(text.lower().split())


def phrases_in(text: str, phrases: list[str]) -> list[str]:
    """The phrases that text contains as whole words, ignoring case, accents, spacing and hyphens.
    List each form: "refund" does not find "refunds"."""
    wanted = [as_text(phrase) for phrase in as_list([phrases] if isinstance(phrases, str) else phrases)]
    words = _tokens(text)
    if len(words) * len(wanted) > _MAX_PHRASE_WORK or sum(map(len, wanted)) > MAX_CHARACTERS // 10:
        raise Refuse("the text is too long to search for so many phrases; send less at a time")
    return [phrase for phrase in filter(None, wanted) if (own := _tokens(phrase)).strip() and own in words]


def _tokens(text: str) -> str:
    return f" {' '.join(re.findall(_TOKEN, fold_text(text)))} "


def _fold(character: str) -> str:
    if unicodedata.category(character) == "Cf":
        return ""
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return re.sub(_IGNORED, "", plain).translate(_PUNCTUATION)


def _prepare(pattern: str, text: str) -> tuple[Any, bytes]:
    program = _compile(as_text(pattern))
    data = as_text(text).encode(errors="replace")
    if program.programsize * len(data) > _MAX_REGEX_WORK:
        raise Refuse("the text is too long to search with this rule's pattern; send less at a time")
    return program, data


@lru_cache(maxsize=256)
def _compile(pattern: str) -> Any:
    import re2

    if len(pattern) > _MAX_PATTERN:
        raise ValueError(
            f"a pattern may have {_MAX_PATTERN:,} characters; for a list of words use phrases_in()"
        )
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 2 << 20
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(
            f"{pattern[:80]!r} is not an RE2 pattern ({cause}). RE2 has no lookaround or backreferences: "
            "use two searches, or regex_findall() and a test on each match."
        ) from None
