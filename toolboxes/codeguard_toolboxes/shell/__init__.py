"""Reads Bash command lines without running them."""

from pathlib import Path
from typing import Literal

from codeguard import toolbox

from ._calls import Call
from ._commands import Command, describe, matching, unlisted_in
from ._embedded import may_touch_files
from ._files import named_files
from ._flow import read_line
from ._parser import Unreadable, excerpt
from .analysis import files_of

__all__ = ["shell"]

_ACCESSES = {
    "any": ("list", "read", "write", "delete"),
    "read": ("read",),
    "write": ("write", "delete"),
    "delete": ("delete",),
}


def _calls(command: str | list[str]) -> tuple[Call, ...]:
    line = read_line(command)
    if line.doubts:
        raise Unreadable(line.doubts[0])
    return line.calls


def _several(items: str | list[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)


def shell_runs(command: str | list[str], patterns: str | list[str]) -> bool:
    """Whether a Bash line runs anything that fits one of the patterns. Use it to FORBID commands.

    A pattern is a program, then any subcommands, operands and flags that must all be present:
    "sudo", "rm -r -f", "git push --force", "git push main", "kubectl delete", "curl|wget", "mkfs*".
    Flags match in any order and spelling (-rf, -f -R, --recursive; git push +main is --force).
    --force-with-lease is another flag: to forbid every force push, write "git push -f|--force-with-lease".
    It sees through chains, pipes, $(...), sudo, env, xargs, find -exec, eval, bash -c and quoting.
    A person is asked for you if the answer cannot be told, as with `$X -rf /` or `curl ... | sh`.
    """
    calls, doubts = matching(read_line(command), _several(patterns))
    if doubts and not calls:
        raise Unreadable(doubts[0])
    return bool(calls)


def shell_unlisted(command: str | list[str], allowed: str | list[str]) -> list[str]:
    """The commands in a Bash line that no entry allows; [] if all are allowed. Use it to ALLOW ONLY some.

    An entry is a program and the words that must follow it: "ls", "git status", "npm run test".
    Every program needs an entry, builtins (cd, echo) and wrappers (sudo, xargs, bash) too.
    "ls" allows neither ./ls nor a line that changes PATH. Redirections are left to shell_paths.
    """
    return unlisted_in(read_line(command), _several(allowed))


def shell_paths(
    command: str | list[str],
    access: Literal["any", "read", "write", "delete"] = "any",
    cwd: str | None = None,
) -> list[str]:
    """The paths that a Bash line reads, writes (deleting is writing) or deletes, redirections included.

    Pass each one to path_inside, path_touches or path_matches of the `paths` toolbox; never compare them as
    text. They follow `cd`, and are relative to the starting folder unless `cwd` gives it. They may hold
    globs: `rm -r d` gives "d/**". `ls` reads nothing.
    /dev/null is left out. Path-like arguments of unknown programs count as
    read and written. A person is asked for you if such a path is only known at run time.
    """
    if access not in _ACCESSES:
        raise ValueError(f'access must be "any", "read", "write" or "delete", not {access!r}')
    paths = []
    for call in _calls(command):
        if may_touch_files(call):
            raise Unreadable(f"the code given to {call.program} may use files that the line does not name")
        for file in files_of(call, moved_only=not cwd):
            if file.access in _ACCESSES[access]:
                if file.word.loose and file.access in _ACCESSES["write"]:
                    raise Unreadable(
                        f"a name in {excerpt(file.word.text)} may hold a blank; quote it, or use xargs -0"
                    )
                paths.append(file.path(cwd))
        there = [kind.rstrip("?") for kind, _ in named_files(call)] if call.place.remote else []
        there += ["write" if r.writes else "read" for r in call.place.redirects if r.is_file and r.remote]
        if any(kind in _ACCESSES[access] for kind in there):
            raise Unreadable(f"{call.program} uses files on {call.place.remote}, not on this machine")
    return list(dict.fromkeys(paths))


def shell_commands(command: str | list[str]) -> list[Command]:
    """Every command in a Bash line, for what shell_runs, shell_unlisted and shell_paths cannot express.

    `sudo rm -rf x` gives two: sudo, then rm. Each has "program" (no folder), "args" (unquoted),
    "flags" (each in all its spellings: -r, -R, --recursive, -f, --force), "operands" (the other
    arguments, subcommand first), "wrappers" (["sudo"]), "env", "redirections" ([{"operator", "target"}]),
    "piped_from" (programs that feed it), "background", and "dynamic": True if an argument such as $X is only
    known at run time and could be anything. A person is asked about a line that cannot be analysed.
    """
    return [describe(call) for call in _calls(command) if call.name or call.place.redirects]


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
