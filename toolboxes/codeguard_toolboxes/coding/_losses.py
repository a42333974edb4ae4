"""What a call would destroy of the work that is not committed."""

import os
import re

from ..shell.analysis import Call, File, options_of
from ._activity import Activity
from ._git import uncommitted
from ._places import Places, glob_pattern, readings
from ._project import Project, is_under, repository_of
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
    "git update-ref -d",
    "git reflog expire|delete",
    "git gc --prune=now|all",
]
# Git refuses by itself to remove a changed file.
_KEEPS_CONTENTS = frozenset({"git", "mv", "gzip", "gunzip", "bzip2", "xz", "compress"})


def losses(activity: Activity) -> tuple[list[str], list[str]]:
    calls, doubts = activity.matching([*_DISCARDS, "git checkout|restore"])
    sweeping = activity.matching(_DISCARDS)[0]
    found = []
    for call in calls:
        options = options_of(call)
        if call in sweeping:
            found += [] if options.has("-n", "--cached") else [" ".join([call.program, *call.args])[:80]]
        elif options.has("--worktree") or not options.has("--staged", "-b", "-B"):
            found += _reverted(activity, call, doubts)
    files, unknown = _removed(activity)
    project = activity.project
    for file in files:
        (path,) = readings(file.word.text, "delete")
        stem = path.removesuffix("/**")
        whole = stem != path and (is_under(project.root, stem) or stem == f"{project.root}/*")
        if (whole and file.is_named) or stem == f"{project.root}/.git":
            found.append(project.shown(stem))
        else:
            found += [project.shown(each) for each, tracked in _uncommitted_in(project, file) if tracked]
    return list(dict.fromkeys(found)), doubts + unknown


def untracked_losses(activity: Activity, unless: Places) -> tuple[list[str], list[str]]:
    """An untracked file that is picked by its name is meant. One that goes with its folder may not be."""
    files, doubts = _removed(activity)
    lost = [
        activity.project.shown(each)
        for file in files
        if file.word.text.endswith(("/*", "/**")) and not os.path.isfile(file.word.text.removesuffix("/**"))
        for each, tracked in _uncommitted_in(activity.project, file)
        if not tracked and not unless.hold(each)
    ]
    return lost, doubts


def _removed(activity: Activity) -> tuple[list[File], list[str]]:
    files, doubts = activity.files("delete")
    return [file for file in files if not (file.call and file.call.program in _KEEPS_CONTENTS)], doubts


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


def _uncommitted_in(project: Project, file: File) -> list[tuple[str, bool]]:
    (path,) = readings(file.word.text, "delete")
    root = repository_of(project.root)
    start = re.sub(r"/[^/]*[*?\[].*", "", path) if file.word.glob else path
    if not root or not is_under(start, root) or not os.path.lexists(start):
        return []
    fits = re.compile(glob_pattern(path) if file.word.glob else re.escape(path), re.S).fullmatch
    return [(each, tracked) for each, tracked in (uncommitted(root, start) or {}).items() if fits(each)]
