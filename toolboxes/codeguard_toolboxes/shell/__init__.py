"""Reads Bash command lines without running them."""

import posixpath
import re
from pathlib import Path
from typing import Literal, TypedDict

from codeguard import toolbox

from ._calls import START, Call, Word, locate
from ._embedded import may_start_programs, may_touch_files
from ._files import named_files, own_files, works_in_place
from ._flow import calls_in
from ._options import options_of
from ._parser import Unreadable, excerpt
from ._patterns import allowing_entry, may_match, may_wrap, replacing_variables
from ._wrappers import inner_commands

__all__ = ["shell"]

_STREAMS = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+)")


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


def _calls(command: str | list[str]) -> tuple[Call, ...]:
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = " ".join("'" + word.replace("'", "'\\''") + "'" for word in command)
    if not isinstance(command, str):
        raise Unreadable(f"it must be a string or a list of strings, not {type(command).__name__}")
    return calls_in(command)


def _several(items: str | list[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)


def _shown(text: str) -> str:
    return "." if text == START else text.removeprefix(START + "/")


def _refuse_embedded_commands(calls: tuple[Call, ...]) -> None:
    for call in calls:
        if may_start_programs(call):
            raise Unreadable(f"the code given to {call.program} may start other programs")


def shell_runs(command: str | list[str], patterns: str | list[str]) -> bool:
    """Whether a Bash line runs anything that fits one of the patterns. Use it to FORBID commands.

    A pattern is a program, then any subcommands, operands and flags that must all be present:
    "sudo", "rm -r -f", "git push --force", "git push main", "kubectl delete", "curl|wget", "mkfs*".
    Flags match in any order and spelling (-rf, -f -R, --recursive; git push +main is --force).
    It sees through chains, pipes, $(...), sudo, env, xargs, find -exec, eval, bash -c and quoting.
    The line is denied for you if the answer cannot be told, as with `$X -rf /` or `curl ... | sh`.
    """
    calls = _calls(command)
    answers = [(may_match(call, pattern), call) for pattern in _several(patterns) for call in calls]
    if any(answer for answer, _ in answers):
        return True
    for answer, call in answers:
        if answer is None:
            raise Unreadable(
                f"the arguments of {excerpt(call.source)} are only known at run time; write them out"
            )
    for call in calls:
        if not inner_commands(call, lenient=False) and any(
            may_wrap(call, pattern) for pattern in _several(patterns)
        ):
            raise Unreadable(f"{call.program} may run the command in its arguments")
    _refuse_embedded_commands(calls)
    return False


def shell_unlisted(command: str | list[str], allowed: str | list[str]) -> list[str]:
    """The commands in a Bash line that no entry allows; [] if all are allowed. Use it to ALLOW ONLY some.

    An entry is a program and the words that must follow it: "ls", "git status", "npm run test".
    Every program needs an entry, builtins (cd, echo) and wrappers (sudo, xargs, bash) too.
    "ls" allows neither ./ls nor a line that changes PATH. Redirections are left to shell_paths.
    """
    calls, entries = _calls(command), _several(allowed)
    unlisted: list[str] = []
    outer: list[str] = []
    for call in calls:
        unlisted += [f"{name}=..." for name in replacing_variables(call)]
        entry = allowing_entry(call, entries)
        # An entry such as "uv run pytest" names the program that its wrapper starts.
        spelt_out = bool(call.place.wrappers) and call.name in outer[1:]
        if call.name and not entry and not spelt_out:
            unlisted.append(" ".join([_shown(call.name), *map(_shown, call.args[:2])])[:80])
        outer = entry or []
    if not unlisted:
        _refuse_embedded_commands(calls)
    return list(dict.fromkeys(unlisted))


def shell_paths(
    command: str | list[str],
    access: Literal["any", "read", "write", "delete"] = "any",
    cwd: str | None = None,
) -> list[str]:
    """The paths that a Bash line reads, writes (deleting is writing) or deletes, redirections included.

    Pass each one to path_inside, path_touches or path_matches of the `paths` toolbox; never compare them as
    text. They follow `cd`, and are relative to the starting folder unless `cwd` gives it. They may hold
    globs: `rm -r d` gives "d/**". /dev/null is left out. Path-like arguments of unknown programs count as
    read and written. The line is denied for you if such a path is only known at run time.
    """
    if access not in ("any", "read", "write", "delete"):
        raise ValueError(f'access must be "any", "read", "write" or "delete", not {access!r}')
    wanted = {"any": ("read", "write", "delete"), "write": ("write", "delete")}.get(access, (access,))
    calls, paths = _calls(command), []
    for call in calls:
        if may_touch_files(call):
            raise Unreadable(f"the code given to {call.program} may use files that the line does not name")
        uses = [(kind, word, call.folders) for kind, word in own_files(call)]
        if works_in_place(call):
            uses.append(("write", Word("."), tuple(f for f in call.folders if cwd or f != START)))
        uses += [
            ("write" if r.writes else "read", r.target, r.folders) for r in call.place.redirects if r.is_file
        ]
        for kind, word, folders in uses:
            if kind in wanted and not word.text.startswith(("<(", ">(")):
                paths += [_path(word, folder, cwd) for folder in folders]
        if call.place.remote and any(kind in wanted for kind, _ in named_files(call)):
            raise Unreadable(f"{call.program} uses files on {call.place.remote}, not on this machine")
    return [path for path in dict.fromkeys(paths) if not _STREAMS.fullmatch(path)]


def _path(word: Word, folder: str, cwd: str | None) -> str:
    path = locate(word, folder)
    if not word.known or path.startswith("$"):
        raise Unreadable(f"where {excerpt(word.text)} lies is only known at run time; write the full path")
    if path == START or path.startswith(START + "/"):
        path = posixpath.join(cwd or ".", path[len(START) :].lstrip("/"))
    path = re.sub(r"(?<=.)/$", "", re.sub(r"/(\.?/)+|/\.$", "/", path))
    return path if path.startswith(("./~", "./$")) else path.removeprefix("./")


def shell_commands(command: str | list[str]) -> list[Command]:
    """Every command in a Bash line, for what shell_runs, shell_unlisted and shell_paths cannot express.

    `sudo rm -rf x` gives two: sudo, then rm. Each has "program" (no folder), "args" (unquoted),
    "flags" (each in all its spellings: -r, -R, --recursive, -f, --force), "operands" (the other
    arguments, subcommand first), "wrappers" (["sudo"]), "env", "redirections" ([{"operator", "target"}]),
    "piped_from" (programs that feed it), "background", and "dynamic": True if an argument such as $X is only
    known at run time and could be anything. A line that cannot be analysed is denied for you.
    """
    return [_describe(call) for call in _calls(command) if call.name or call.place.redirects]


def _describe(call: Call) -> Command:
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


shell = toolbox(
    shell_runs,
    shell_unlisted,
    shell_paths,
    shell_commands,
    name="shell",
    description="Shell command lines: which programs a Bash command runs, with which flags, on which files.",
    examples=Path(__file__).parent / "seeds",
    live=False,
)
