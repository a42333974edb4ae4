"""Answers about the commands of a whole line."""

from typing import TypedDict

from ._calls import START, Call
from ._embedded import may_start_programs
from ._flow import Line
from ._options import options_of
from ._parser import Unreadable, excerpt
from ._patterns import allowing_entry, may_match, may_wrap, replacing_variables


class Redirection(TypedDict):
    operator: str
    target: str


class Command(TypedDict):
    program: str
    args: list[str]
    flags: list[str]
    operands: list[str]
    wrappers: list[str]
    env: dict[str, str]
    redirections: list[Redirection]
    piped_from: list[str]
    background: bool
    dynamic: bool


def _shown(text: str) -> str:
    return "." if text == START else text.removeprefix(START + "/")


def describe(call: Call) -> Command:
    found, place = options_of(call), call.place
    return {
        "program": call.program,
        "args": [_shown(arg) for arg in call.args],
        "flags": sorted(found.flags),
        "operands": [_shown(name) for name in found.names],
        "wrappers": list(place.wrappers),
        "env": {name: _shown(word.text) for name, word in place.env},
        "redirections": [
            {"operator": r.descriptor + r.operator, "target": _shown(r.target.text)} for r in place.redirects
        ],
        "piped_from": [source.program for source in place.piped_from if source.name],
        "background": place.background,
        "dynamic": not all(w.known for w in (*call.words, *(r.target for r in place.redirects if r.is_file))),
    }


def matching(line: Line, patterns: list[str]) -> tuple[list[Call], list[str]]:
    """The calls that fit one of the patterns, and the causes for which others might."""
    calls, doubts = [], list(line.doubts)
    for call in line.calls:
        answers = [may_match(call, pattern) for pattern in patterns]
        if any(answers):
            calls.append(call)
        elif None in answers:
            doubts.append(
                f"the arguments of {excerpt(call.source)} are only known at run time; write them out"
            )
        elif any(may_wrap(call, pattern) for pattern in patterns):
            doubts.append(f"{call.program} may run the command in its arguments")
        if may_start_programs(call):
            doubts.append(f"the code given to {call.program} may start other programs")
    return calls, doubts


def unlisted_in(line: Line, entries: list[str]) -> list[str]:
    """The commands that no entry allows. Raises Unreadable where there is none but may be."""
    unlisted: list[str] = []
    outer: list[str] = []
    for call in line.calls:
        unlisted += [f"{name}=..." for name in replacing_variables(call)]
        entry = allowing_entry(call, entries)
        # An entry such as "uv run pytest" names the program that its wrapper starts.
        spelt_out = bool(call.place.wrappers) and call.name in outer[1:]
        if call.name and not entry and not spelt_out:
            unlisted.append(" ".join([_shown(call.name), *map(_shown, call.args[:2])])[:80])
        outer = entry or []
    if not unlisted and (doubts := matching(line, [])[1]):
        raise Unreadable(doubts[0])
    return list(dict.fromkeys(unlisted))
