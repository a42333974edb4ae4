"""The values that a line takes from the output of its own commands."""

import posixpath

from ._calls import START, TEMPORARY, Call, Word
from ._listings import listed_by
from ._options import read_options
from ._scripts import printed
from ._state import TOP_LEVEL, USUAL_TMPDIR, Globbed, State


def name_read(call: Call) -> tuple[str, Word] | None:
    """The variable and its value, where `read` is fed the names of files."""
    found = read_options(call.words, "-r -d=")
    redirected = any(r.operator[0] == "<" for r in call.place.redirects)
    if found.strange or found.value("-d") or redirected or len(found.names) != 1:
        return None
    names = listed_by(call.place.piped_from, call.folders) or []
    return (found.names[0], names[0]) if len(names) == 1 else None


def output_of(calls: list[Call], state: State) -> str | None:
    """What a substitution prints, or a glob that covers it, where that can be told."""
    if len(calls) == 1 and not calls[0].place.env and all(word.known for word in calls[0].words):
        call = calls[0]
        if call.name == "mktemp" and set(call.args) <= {"-d", "-q"} and USUAL_TMPDIR in state.variables:
            return TEMPORARY
        if [call.name, *call.args] == ["git", "rev-parse", "--show-toplevel"] and call.folders == (START,):
            return state.variables.get(TOP_LEVEL)
        if call.name == "cat" and call.stdin and (text := printed(call)) and text.known and not text.glob:
            return text.text.rstrip("\n")
        if (
            call.name in ("basename", "dirname")
            and len(call.words) == 1
            and not call.args[0].startswith(("-", "~"))
        ):
            folder, name = posixpath.split(call.args[0].rstrip("/") or "/")
            part = name if call.name == "basename" else folder or "."
            return None if not part or "**" in name else Globbed(part) if call.words[0].glob else part
    names = listed_by(calls, state.folders) or []
    return Globbed(names[0].text) if len(names) == 1 else None
