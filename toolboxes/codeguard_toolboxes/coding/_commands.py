"""The commands of a call, as a rule is shown them."""

import os
from fnmatch import fnmatchcase
from itertools import pairwise

from ..shell import analysis as shell
from ..shell.analysis import Call, Command
from ._activity import Activity
from ._git import git, uncommitted
from ._project import is_under, repository_of
from ._pushes import git_folder


class CommandRun(Command):
    """`flags` has each flag in all its spellings, and `values` what is given to each flag that takes a
    value: values.get("--title", []). `operands` are the other arguments, subcommand first. `script` is the
    one that npm, pnpm, yarn or bun runs, else "". `folder` is where it runs, and `reads` and `writes` are
    the files that it names, all relative to the project ("." is its root). `wrappers` is ["uv"] for the
    pytest of `uv run pytest`, and `piped_from` is ["npm"] for the tail of `npm test | tail`. `dynamic`
    marks an argument that is only known at run time.
    """

    values: dict[str, list[str]]
    script: str
    folder: str
    reads: list[str]
    writes: list[str]


def taken_apart(activity: Activity, call: Call) -> CommandRun:
    found = shell.options_of(call)
    values: dict[str, list[str]] = {}
    for names, word in found.values:
        for name in names:
            values.setdefault(name, []).append(word.text)
    # A flag that no table lists may take the next word.
    for flag, value in pairwise(call.args):
        if flag in found.strange and not value.startswith("-"):
            values.setdefault(flag, []).append(value)

    def named(*accesses: str) -> list[str]:
        files = (f for f in shell.files_of(call) if f.sure and f.word.known and f.access in accesses)
        return [activity.project.shown(activity.folder(f.word.text).removesuffix("/**")) for f in files]

    return {
        **shell.describe(call),
        "values": values,
        "script": shell.script_of(call),
        "folder": activity.project.shown(activity.folder(call.folders[0])),
        "reads": named("read"),
        "writes": named("write", "delete"),
    }


def commands(activity: Activity, patterns: list[str], unless: list[str]) -> tuple[list[Call], list[str]]:
    """The calls that fit a pattern, unless they or their wrappers begin with an exemption."""
    calls, doubts = activity.matching(patterns)

    def is_exempt(call: Call | None) -> bool:
        return call is not None and (
            any(shell.begins_with(call, each) for each in unless) or is_exempt(_wrapper(activity, call))
        )

    return [call for call in calls if call.name and not (_asks_for_help(call) or is_exempt(call))], doubts


def _wrapper(activity: Activity, call: Call) -> Call | None:
    earlier = reversed(activity.line.calls[: activity.line.calls.index(call)])
    return next((c for c in earlier if (*c.place.wrappers, c.program) == call.place.wrappers), None)


def _asks_for_help(call: Call) -> bool:
    """Only for programs that never hand the flag on, and where no other flag can take it for a value."""
    plain = all(word.known and word.text[:1].isalpha() for word in call.words[:-1])
    return call.program in ("git", "gh", "npm") and call.args[-1:] == ["--help"] and plain


def staged(activity: Activity) -> tuple[list[str], list[str]]:
    """The files that `git add` would stage, and those that `git commit` would record."""
    calls, doubts = commands(activity, ["git add|stage|commit"], [])
    paths: list[str] = []
    for call in calls:
        found, folder = shell.options_of(call), git_folder(activity, call)
        root = folder and repository_of(folder)
        if not folder or not root or not all(word.known for word in found.operands):
            doubts.append("which files git takes cannot be told; name them")
            continue
        commits = found.names[0] == "commit"
        named = [root if n.startswith(":") else os.path.join(folder, n) for n in found.names[1:]]
        named = [os.path.normpath(path) for path in named]
        if commits and not (named and not found.has("-i", "--include")):
            index = git(root, "diff", "--cached", "--name-only", "--no-renames", "-z") or ""
            paths += [os.path.join(root, name) for name in index.split("\0") if name]
        covered = named or [root] * found.has("-A", "-a", "-u", "-p", "--pathspec-from-file")
        changed = (uncommitted(root, deleted=True) or {}) if covered else {}
        for path, tracked in changed.items():
            if (tracked or not (commits or found.has("-u"))) and any(_covers(c, path) for c in covered):
                paths.append(path)
        # What the line has yet to write, and what git ignores, are in no status.
        paths += [path for path in named if not os.path.isdir(path)]
    return list(dict.fromkeys(paths)), doubts


def _covers(pathspec: str, path: str) -> bool:
    return is_under(path, pathspec) or fnmatchcase(path, pathspec)
