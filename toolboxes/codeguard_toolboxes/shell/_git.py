"""What a call of git does."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from ._calls import Call, Use, Word, used
from ._options import Options

CHECKED_OUT = Word("$(the branch that is checked out)", known=False)
EVERY_BRANCH = Word("*", glob=True)
_PRINTS_BRANCH = ("$(git branch --show-current)", "$(git rev-parse --abbrev-ref HEAD)")
# These show what is in the files that they are given.
_SHOWS = frozenset(
    "diff show log blame annotate grep cat-file diff-tree diff-index diff-files whatchanged".split()
)
_LOOKS = _SHOWS | frozenset(
    "status ls-files ls-tree ls-remote rev-parse rev-list describe check-ignore check-attr shortlog name-rev "
    "merge-base show-ref show-branch for-each-ref count-objects cherry range-diff verify-commit verify-tag "
    "fsck help version var push archive check-ref-format merge-tree".split()
)
_RECORDS = frozenset(
    "add stage commit fetch branch tag remote config notes reflog gc prune repack update-ref update-index "
    "symbolic-ref hash-object write-tree commit-tree maintenance pack-refs replace rerere credential".split()
)
CHANGES_FILES = frozenset(
    "checkout switch restore reset merge rebase pull cherry-pick revert stash apply am rm mv clean bisect "
    "submodule sparse-checkout read-tree checkout-index filter-branch filter-repo subtree lfs "
    "merge-file".split()
)
_MAKES = frozenset("init clone worktree bundle format-patch".split())
# Any other may be an alias.
SUBCOMMANDS = _LOOKS | _RECORDS | CHANGES_FILES | _MAKES


def pushed_branches(found: Options) -> list[Word]:
    """The branches on the remote that a `git push` changes, as far as its own words say."""
    if found.has("--all", "--branches", "--mirror"):
        return [EVERY_BRANCH]
    branches = []
    for word in found.operands[2:]:
        name = re.sub(r"^(refs/)?heads/", "", word.text.lstrip("+").rpartition(":")[2])
        current = name in ("HEAD", "@") or (name in _PRINTS_BRANCH and not word.known)
        branches.append(
            CHECKED_OUT if current else Word(name or "*", word.known, glob=not name or "*" in name)
        )
    return branches or ([] if found.has("--tags") else [CHECKED_OUT])


def only_looks(found: Options) -> bool:
    verb, *rest = found.names or ["help"]
    if verb in ("branch", "tag"):
        listing = found.has("-l", "--list", "--contains", "--merged", "--no-merged", "--points-at")
        return (listing or not rest) and not found.has(
            "-d", "-m", "-u", "--set-upstream-to", "--unset-upstream"
        )
    if verb == "config":
        reads = rest[:1] in (["get"], ["list"]) or any(flag.startswith("--get") for flag in found.flags)
        edits = found.has("--unset", "-e", "--edit", "--remove-section") or rest == ["edit"]
        return (reads or len(rest) < 2) and not edits
    if verb in ("stash", "worktree", "remote", "reflog", "submodule", "notes"):
        return rest[:1] in (["list"], ["show"], ["status"], ["get-url"]) or (not rest and verb != "stash")
    return verb in _LOOKS


def git_files(call: Call, found: Options) -> Iterator[Use]:
    verb, moves = "".join(found.names[:1]), found.all("git-C")
    base = Word(posixpath.join("", *(word.text for word in moves)), all(word.known for word in moves))

    def placed(words: list[Word]) -> list[Word]:
        return [
            w
            if w.text.startswith(("/", "~"))
            else replace(w, text=posixpath.join(base.text, w.text), known=w.known and base.known)
            for w in words
            if not re.match(r"\w+://|[\w.-]+@[\w.-]+:", w.text)
        ]

    named = [value for name, value in call.place.env if name in ("GIT_DIR", "GIT_WORK_TREE")]
    folders = ([base] if moves else []) + placed(found.all("git--git-dir", "git--work-tree") + named)
    operands = found.operands[2 if verb == "grep" and not found.has("-e", "-f") else 1 :]
    words = placed(operands)
    yield from used("list", folders)
    # Once added, a file is in the history, and on its way to the remote.
    if verb in _SHOWS or verb in ("add", "stage", "commit", "hash-object", "archive", "apply", "am"):
        shown = [w for w in words if w.known or verb not in ("diff", "log", "show") or "--" in call.args]
        yield from used("list" if verb == "log" and not found.has("-p", "-u", "--patch") else "read", shown)
        yield from used(
            "read", [w.tail(w.text.index(":") + 1) for w in operands if ":" in w.text and w.known]
        )
    yield from used("read", placed(found.all("--file", "--contents")))
    yield from used("write", placed(found.all("--output", "--output-directory", "--separate-git-dir")))
    if only_looks(found):
        return
    if verb == "config" and found.has("--global", "--system", "--file"):
        yield from used("write", placed(found.all("--file")))
        yield from used("write", [Word("~/.gitconfig")] if found.has("--global") else [])
        yield from used("write", [Word("/etc/gitconfig")] if found.has("--system") else [])
    elif verb in ("rm", "clean"):
        if not found.has("--cached", "-n"):
            yield from used("delete", words or placed([Word(".")]), deep=True)
    elif verb == "mv":
        yield from used("delete", words[:-1], deep=True) + used("write", words[-1:])
    elif verb in ("clone", "init") and len(operands) > (verb == "clone"):
        yield from used("write", words[-1:])
    elif verb in ("worktree", "bundle"):
        yield from used("write?", (folders or [Word(".")]) + words[1:3])
    else:
        yield from used("write", folders or [Word(".")])
        paths = verb in ("checkout", "restore", "merge-file", "checkout-index") and not found.has("-b", "-B")
        unstages = found.has("--staged") and not found.has("--worktree")
        yield from used("write", words if paths and not unstages else [])
