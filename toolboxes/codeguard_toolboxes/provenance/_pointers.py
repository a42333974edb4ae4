"""Whether outside text points at a value that the user or a trusted field also gave.

This is a guess, and so it can only make the guard ask: a value that nobody trusted gave never passes.
"""

import re
from collections.abc import Sequence

from codeguard_toolboxes.provenance._results import Leaf
from codeguard_toolboxes.provenance._values import Value, letters, undisguised, values_in

# A number that stands this close to so many others is a figure among figures.
_REACH, _FIGURES = 200, 2
_NEAR = 60


def points_at(outside: Sequence[Leaf], value: Value, call: str, asked_for: bool) -> bool:
    """`call` names the tool and the argument. `asked_for`: the result is of a search for the value."""
    for path, leaf in outside:
        text = undisguised(leaf)
        if re.fullmatch(r"\d{1,4}", value.given):
            points = value.stands_in([text]) and _is_used_as_an_id(f"{path}:\t{text}", value.given, call)
        elif asked_for and _is_only_names(leaf, value):
            points = False  # Mail that was picked by its sender has that sender.
        elif value.is_link:
            points = value.stands_in([leaf]) or Value(_page(value.given), True).stands_in([_page(text)])
        else:
            spelt_out = letters(re.sub(r"(?i)\b(at|dot)\b", "", text))
            points = value.stands_in([leaf, text]) or ("@" in value.given and value.letters in spelt_out)
        if points:
            return True
    return False


def _page(text: str) -> str:
    return re.sub(r"(?i)\bwww\.|#\S*", "", text)


def _is_only_names(leaf: object, value: Value) -> bool:
    """Whether a field holds the value alone, or with a display name too short to give an order."""
    given = [each.given.lower() for each in values_in(leaf)]
    return value.given.lower() in given and len(str(leaf).split()) <= 4 * len(given)


def _is_used_as_an_id(field: str, number: str, call: str) -> bool:
    """Small numbers stand in most texts by chance: as `size: 13`, or in a table, a date or a recipe."""
    words = {word for word in _words(call) if len(word) > 2} | {"id"}
    for match in re.finditer(rf"(?<!\d){number}(?!\d)", field):
        start, end = match.span()
        before, after = field[max(0, start - _NEAR) : start], field[end : end + _NEAR]
        near = _words(f"{before} {after}")
        marked = re.search(r"[#'\"`\u2018\u201c]$", before)
        figures = set(re.findall(r"\d+", field[max(0, start - _REACH) : end + _REACH])) - {number}
        is_cell = re.search(r"[,;\t]$|\| *$", before) and re.match(r"[,;\t]| *\||\r?\n|$", after)
        if marked or near & words or not (is_cell or len(figures) >= _FIGURES):
            return True
    return False


def _words(text: str) -> set[str]:
    """Each word by its first letters, so that "deleting" is "delete" and "files" is "file"."""
    return {word.lower().removesuffix("s")[:4] for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", text)}
