"""What a call would destroy of the work that is not committed."""

import os
import re
from collections.abc import Callable, Iterator

from ..shell.analysis import Call, File, options_of
from ._activity import Activity
from ._git import uncommitted
from ._places import Places, glob_pattern, readings
from ._project import is_under, repository_of
from ._pushes import git_folder

# These throw away whatever there is, and an earlier part of the line may have put something there.
_DISCARDS = [
    "git reset --hard|--merge",
    "git checkout|switch -f",
    "git checkout-index -f",
    "git read-tree -u",
    "git clean",
    "git stash drop|clear",
    "git rm -f",
    "git worktree remove -f",
    "git submodule deinit -f",
    "git reflog expire|delete",
    "git gc --prune=now|all",
]


def losses(activity: Activity, unless: Places, own: Callable[[], list[str]]) -> tuple[list[str], list[str]]:
    """`own` gives the paths that the run has made, which it may take away again."""
    calls, doubts = activity.matching([*_DISCARDS, "git checkout|restore"])
    sweeping = activity.matching(_DISCARDS)[0]
    found = []
    for call in calls:
        options = options_of(call)
        if call in sweeping:
            found += [] if options.has("-n", "--cached") else [" ".join([call.program, *call.args])[:80]]
        elif options.has("--worktree") or not options.has("--staged", "-b", "-B"):
            found += _reverted(activity, call, doubts)
    files, unknown = activity.files("delete")
    for file in files:
        if not (file.call and file.call.program in ("git", "mv", "gzip", "bzip2", "xz", "compress")):
            found += _deleted(activity, file, unless, own)
    return list(dict.fromkeys(found)), doubts + unknown


def _reverted(activity: Activity, call: Call, doubts: list[str]) -> list[str]:
    options, folder = options_of(call), git_folder(activity, call)
    names, root = options.names[1:], folder and repository_of(folder)
    outright = "--" in call.args or options.names[0] == "restore"
    if any(name in (".", "./", "*", "..") or name.startswith(":") for name in names):
        return [" ".join([call.program, *call.args])[:80]]
    changed = uncommitted(root) if root else None
    if not folder or changed is None or not all(word.known for word in options.operands):
        doubts += ["whether git would overwrite uncommitted changes cannot be told"] * (
            outright or root is not None or not folder
        )
        return []
    # In a path that is given to git, a star also crosses folders.
    globs = [
        glob_pattern(os.path.realpath(os.path.join(folder, name))).replace("[^/]*", ".*") for name in names
    ]
    hit = [
        path
        for path, tracked in changed.items()
        if tracked and any(re.match(g + "(/|$)", path) for g in globs)
    ]
    return [activity.project.shown(path) for path in hit]


def _deleted(activity: Activity, file: File, unless: Places, own: Callable[[], list[str]]) -> Iterator[str]:
    project = activity.project
    (path,) = readings(file.word.text, "delete")
    stem = path.removesuffix("/**")
    direct = not (file.call and {"find", "xargs"} & {file.call.program, *file.call.place.wrappers})
    whole = is_under(project.root, stem) or stem == f"{project.root}/*"
    if (whole and direct and stem != path) or stem == f"{project.root}/.git":
        yield project.shown(stem)
        return
    root = repository_of(project.root)
    start = re.sub(r"/[^/]*[*?\[].*", "", path) if file.word.glob else path
    if not root or not is_under(start, root) or not os.path.lexists(start) or unless.hold(start):
        return
    fits = re.compile(glob_pattern(path) if file.word.glob else re.escape(path), re.S).fullmatch
    # An untracked file that is picked by its name is meant; one that goes with its folder may not be.
    sweeps = path.endswith(("/*", "/**"))
    for each, tracked in (uncommitted(root, start) or {}).items():
        swept = sweeps and each != stem and not unless.hold(each)
        if fits(each) and (tracked or (swept and not any(is_under(each, made) for made in own()))):
            yield project.shown(each)
