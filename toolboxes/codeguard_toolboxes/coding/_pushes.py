"""Where a push would go."""

import os
from collections.abc import Iterator
from typing import TypedDict

from ..shell.analysis import CHECKED_OUT, Call, Options, Word, only_looks, options_of, pushed_branches
from ._activity import Activity
from ._git import branch_in, git, settings_in


class Push(TypedDict):
    """`branch` is the one on the remote, or "*" for all. `default` says that it is main, master or the
    remote's default branch. `force` covers every way to force; `lease` says that it is --force-with-lease.
    """

    remote: str
    branch: str
    default: bool
    force: bool
    lease: bool
    deletes: bool


def only_after(earlier: Call, later: Call) -> bool:
    """Whether `later` runs only if `earlier` has succeeded, as in `a && b`."""
    first, second = earlier.place.route, later.place.route
    if not first or len(second) < len(first) or first[:-1] != second[: len(first) - 1]:
        return False
    (chain, index, _), (other_chain, other_index, _) = first[-1], second[len(first) - 1]
    return chain == other_chain and index < other_index and earlier.place.gates


def git_folder(activity: Activity, call: Call) -> str | None:
    """Where a call of git works; None if that cannot be told."""
    found = options_of(call)
    redirected = found.all("git--git-dir", "git--work-tree") or any(
        name in ("GIT_DIR", "GIT_WORK_TREE") for name, _ in call.place.env
    )
    folders = {os.path.normpath(activity.folder(folder)) for folder in call.folders}
    folder = folders.pop()
    if folders or redirected or call.place.remote or not all(word.known for word in found.all("git-C")):
        return None
    for word in found.all("git-C"):
        folder = activity.project.absolute(word.text, folder)
    return None if folder.startswith("$") else folder


def branches_at(activity: Activity, call: Call, stated: str | None) -> list[str | None]:
    """The branches that may be checked out when a call runs; None for one that cannot be told."""
    folder = git_folder(activity, call)
    current = None if folder is None else branch_in(folder)
    branches = [stated if current is None and folder else current]
    for earlier in activity.line.calls[: activity.line.calls.index(call)]:
        for name in _switched_to(earlier, folder or ""):
            certain = only_after(earlier, call) and git_folder(activity, earlier) == folder
            branches = [name] if certain else [name, *branches]
    return branches


def _switched_to(call: Call, folder: str) -> list[str | None]:
    found = options_of(call)
    verb, *names = found.names or [""]
    if call.program == "gh" and "checkout" in names:
        return [None]
    if call.program != "git":
        return []
    if verb in ("checkout", "switch"):
        made = found.all("-b", "-B", "-c", "-C", "--orphan")
        paths = "--" in call.args or len(names) != 1 or os.path.exists(os.path.join(folder, names[0]))
        if not made and paths and verb == "checkout":
            # A name that is both a file and a branch is taken for the branch.
            is_branch = len(names) == 1 and git(folder, "rev-parse", "--verify", f"refs/heads/{names[0]}")
            return [names[0]] if is_branch and "--" not in call.args else []
        word = (made or found.operands[1:] or [Word("-")])[0]
        name = word.text.partition("/")[2] if found.has("-t", "--track") and not made else word.text
        return [name if word.known and name != "-" and "@" not in name else None]
    if verb == "branch" and found.has("-m") and len(names) == 1:
        return [names[0] if found.operands[1].known else None]
    moves = verb in ("rebase", "symbolic-ref") or (verb == "branch" and found.has("-m"))
    return [None] if (moves and len(names) > 1) or (verb == "stash" and names[:1] == ["branch"]) else []


def pushes_in(activity: Activity, stated: str | None) -> tuple[list[Push], list[str]]:
    calls, doubts = activity.matching(["git push"])
    doubts += ["where git subtree pushes is not known"] if activity.matching(["git subtree push"])[0] else []
    pushes = []
    for call in calls:
        found = options_of(call)
        if found.open and any(
            word not in found.operands[2:] or CHECKED_OUT not in pushed_branches(found) for word in found.open
        ):
            doubts.append("the arguments of git push are only known at run time; write them out")
        for push in () if found.has("-n") else _pushes(activity, call, found, stated):
            pushes += [push] if push["branch"] or id(call) not in activity.borrowed else []
    return pushes, doubts


def _pushes(activity: Activity, call: Call, found: Options, stated: str | None) -> Iterator[Push]:
    folder = git_folder(activity, call)
    settings = settings_in(folder) if folder else {}
    earlier = [
        options_of(c) for c in activity.line.calls[: activity.line.calls.index(call)] if c.program == "git"
    ]
    changed = any(
        o.names[:1] == ["config"] and not only_looks(o) and "push" in " ".join(o.names) for o in earlier
    )
    changed = changed or any(
        word.text.startswith(("push.d", "branch.", "remote.")) for word in found.all("git-c")
    )

    def setting(key: str) -> str:
        return settings.get(key, [""])[-1]

    follows = setting("push.default") in ("upstream", "tracking")
    implicit = CHECKED_OUT in pushed_branches(found)
    for current in branches_at(activity, call, stated) if implicit else [""]:
        keys = (f"branch.{current}.pushremote", "remote.pushdefault", f"branch.{current}.remote")
        remote = next(filter(None, [*found.names[1:2], found.value("--repo"), *map(setting, keys)]), "origin")
        bare = not found.operands[2:] and implicit
        specs = settings.get(f"remote.{remote}.push", []) if bare else []
        mirrors = setting(f"remote.{remote}.mirror") == "true"
        if bare and not specs and (mirrors or setting("push.default") == "matching"):
            specs = [":"]
        given = Options(
            found.flags, operands=[Word("push"), Word(remote), *(found.operands[2:] or map(Word, specs))]
        )
        head = git(folder, "symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD") if folder else None
        for word in pushed_branches(given):
            branch = (current or "") if word is CHECKED_OUT else word.text if word.known else ""
            if follows and not any(":" in name for name in given.names[2:]):
                upstream = setting(f"branch.{branch}.merge").removeprefix("refs/heads/")
                branch = upstream or ("" if bare else branch)
            lease = found.has("--force-with-lease")
            forced = found.has("-f") or mirrors or any(spec.startswith("+") for spec in specs)
            yield {
                "remote": remote,
                "branch": "" if changed else "*" if word.glob else branch,
                "default": word.glob
                or branch in ("main", "master", (head or "").partition("/")[2] or "main"),
                "force": forced or lease,
                "lease": lease and not forced,
                "deletes": found.has("-d", "--prune", "--mirror"),
            }
