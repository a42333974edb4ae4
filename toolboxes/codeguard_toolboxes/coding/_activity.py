"""Everything that one call is seen to do, with its paths made absolute."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from codeguard import Refuse

from ..shell import analysis as shell
from ..shell.analysis import START, Call, File, Line, Word
from ._git import committed, git, is_changed, uncommitted
from ._patches import Edit, edits_in
from ._project import Project, repository_of
from ._scripts import file_run_by, new_calls
from ._tools import read_call

T = TypeVar("T")

_LARGEST_FILE = 2_000_000
_UNUSABLE = re.compile(
    r"[\x00\ud800-\udfff]|^~[^/+]|^\$|^/proc/[^/]+/(task/\d+/)?(cwd|root|fd)\b|\*\*.*/\.\.(/|$)"
)


def settled(found: list[T], doubts: list[str]) -> list[T]:
    """What is certain stands. Otherwise a doubt goes to a person, and never passes for a no."""
    if doubts and not found:
        raise Refuse(f"the call cannot be analysed: {doubts[0]}", "escalate")
    return found


def text_in(path: str) -> str | None:
    """None unless it is a regular file of ordinary size."""
    try:
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_FILE:
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read()
    except (OSError, ValueError):
        pass
    return None


@dataclass
class Activity:
    project: Project
    action: Mapping[str, Any]
    # Whether to read the new scripts and the patches that a command names. Past calls are taken as written.
    disk: bool = True
    # The calls that were found in such scripts, by identity. Only what is certain of them is reported.
    borrowed: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        if not isinstance(self.action, Mapping) or not isinstance(self.action.get("args"), Mapping):
            raise TypeError("the first argument must be the whole action")
        self.request = read_call(self.action.get("tool") or "", self.action["args"])
        self.start = self.project.absolute(self.request.folder)

    def folder(self, folder: str) -> str:
        if folder == START or folder.startswith(START + "/"):
            return self.start + folder[len(START) :]
        return folder if folder.startswith("$") else self.project.absolute(folder, self.start)

    @cached_property
    def line(self) -> Line:
        if self.request.command is None:
            return Line((), tuple(self.request.doubts))
        line = self._read(self.request.command)
        calls = [each for call in line.calls for each in (call, *self._script(call, line))]
        # Codex runs no hook for what is typed into a running program.
        unseen = [
            f"{call.program} would run whatever is typed into it; give it a script"
            for call in line.calls
            if shell.awaits_code(call)
        ]
        return Line(tuple(calls), (*line.doubts, *unseen))

    def _read(self, command: object) -> Line:
        top_level = repository_of(os.path.realpath(self.start)) if "toplevel" in str(command) else None
        return shell.read_line(command, lambda f: os.path.isdir(self.folder(f)), top_level)

    def _script(self, call: Call, line: Line) -> tuple[Call, ...]:
        """The calls in a script that are not yet committed, which the agent may just have written."""
        name = file_run_by(call) if self.disk and not call.place.remote else ""
        if not name or "\0" in name:
            return ()
        folder = self.folder(call.folders[0])
        path = os.path.normpath(self.project.absolute(name, folder))
        text = self._written(path, line.calls[: line.calls.index(call)])
        if text is None and (self.project.is_scratch(path) or is_changed(self.project.root, path)):
            text = text_in(path)
        calls = tuple(
            replace(each, place=replace(each.place, decides=False, route=call.place.route))
            for each in (new_calls(call, folder, text, committed(path)) if text else ())
        )
        self.borrowed.update(map(id, calls))
        return calls

    def _written(self, path: str, earlier: tuple[Call, ...]) -> str | None:
        for call in reversed(earlier):
            if any(os.path.basename(word.text) == os.path.basename(path) for word, _ in shell.outputs(call)):
                text = shell.printed(call)
                return text.text if text and text.known else ""
        return None

    def _untracked(self, call: Call, reads: bool) -> Iterator[File]:
        """The untracked files that `git add` takes along with a folder, or that `git stash -u` takes away."""
        found = shell.options_of(call)
        verb = found.names[:1] if call.program == "git" and self.disk else []
        adds = verb in (["add"], ["stage"]) and not found.has("-u")
        if not (adds if reads else verb == ["stash"] and found.has("-u", "-a")):
            return
        folder = self.project.absolute(found.value("git-C") or ".", self.folder(call.folders[0]))
        paths = [os.path.realpath(os.path.join(folder, name)) for name in found.names[1:] if adds]
        folders = list(filter(os.path.isdir, paths))
        if (folders or not paths) and (root := repository_of(os.path.realpath(folder))):
            for path, tracked in (uncommitted(root, *folders) or {}).items():
                if not tracked and not os.path.islink(path):
                    yield File("read" if reads else "write", Word(path), False, call=call)

    def matching(self, patterns: list[str]) -> tuple[list[Call], list[str]]:
        """The calls that fit a pattern, and the causes for which others might."""
        own = Line(tuple(call for call in self.line.calls if id(call) not in self.borrowed), self.line.doubts)
        calls, doubts = shell.matching(own, patterns)
        return shell.matching(self.line, patterns)[0] if self.borrowed else calls, doubts

    def files(self, *accesses: str) -> tuple[list[File], list[str]]:
        """The files that are used in these ways, and the causes for which others might be."""
        doubts, files = list(self.line.doubts), []
        for call in self.line.calls:
            if id(call) not in self.borrowed and (
                shell.may_touch_files(call) or call.place.remote in ("chroot", "nsenter")
            ):
                doubts.append(f"{call.program} may use files that the line does not name")
        for file in (file for file in self._files("read" in accesses) if file.access in accesses):
            path = self.folder(file.word.text) if file.word.known else ""
            borrowed = id(file.call) in self.borrowed
            if (
                path
                and not _UNUSABLE.search(path)
                and not _UNUSABLE.match(os.path.expanduser(file.word.text))
            ):
                files += (
                    [replace(file, word=replace(file.word, text=path))] if file.sure or not borrowed else []
                )
            elif not borrowed:
                doubts.append(f"where {shell.excerpt(file.word.text)} lies is not known; write the full path")
        return files, doubts

    def _files(self, reads: bool) -> Iterator[File]:
        uses = self.request.uses + [_use(edit) for edit in self.request.edits]
        for access, word in uses:
            path = (
                word.text
                if word.text.startswith(("/", "~/", "$")) or word.text == "~"
                else f"{START}/{word.text}"
            )
            yield File(access.rstrip("?"), replace(word, text=path), "?" not in access, self.request.sieve)
        for edit in self.request.edits if self.disk else ():
            yield from (File("write", Word(path), False) for path in self._namesakes(edit))
        for call in self.line.calls:
            yield from self._untracked(call, reads)
            edits = self.patched(call)
            for file in shell.files_of(call):
                # Where the patch has been read, it says which files are written.
                if not (edits and file.access == "write" and file.word.text.endswith("/**")):
                    yield file
            for access, word in map(_use, edits or ()):
                yield File(access, word, call=call)
            if edits == []:
                yield File("write", Word("$(the files in the patch)", known=False), call=call)

    def _namesakes(self, edit: Edit) -> list[str]:
        """Where a relative path does not exist, Gemini CLI edits the file whose path ends so."""
        root, quotes = self.project.root, any(old for old, _ in edit.hunks)
        if not quotes or os.path.isabs(edit.path) or os.path.lexists(self.project.absolute(edit.path)):
            return []
        names = (git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard") or "").split("\0")
        return [os.path.join(root, name) for name in names if name.endswith(edit.path.lstrip("@"))]

    def patched(self, call: Call) -> list[Edit] | None:
        """What a command that applies a patch changes; empty if that cannot be told."""
        found = (
            shell.options_of(call) if call.program in ("git", "patch", "apply_patch", "applypatch") else None
        )
        if not found or (
            call.program == "git" and (found.names[:1] != ["apply"] or found.has("--check", "--stat"))
        ):
            return None
        folder = self.folder(call.folders[0])
        names = [r.target.text for r in call.place.redirects if r.operator == "<"]
        texts = [call.stdin.text if call.stdin.known else None] if call.stdin else []
        if call.program == "git":
            names += found.names[1:]
        elif call.program == "patch":
            names += [b for a, b in zip(call.args, call.args[1:], strict=False) if a == "-i"]
        else:
            texts += [word.text if word.known else None for word in call.words]
        # A file that the line itself writes is not yet what it will be.
        written = {word.text for other in self.line.calls for word, _ in shell.outputs(other)}
        texts += [None if name in written else text_in(self.project.absolute(name, folder)) for name in names]
        moved = any(re.match(r"-[dC]|--directory|--unsafe|-p[2-9]", arg) for arg in call.args)
        if None in texts or moved or folder.startswith("$"):
            return []
        return [replace(e, path=os.path.join(folder, e.path)) for e in edits_in("\n".join(map(str, texts)))]

    def hosts(self) -> tuple[list[str], list[str]]:
        words = [shell.host_of(Word(address)) for address in self.request.addresses]
        for call in self.line.calls:
            words += [word for word in shell.hosts_of(call) if word.known or id(call) not in self.borrowed]
        doubts = [
            f"which host {shell.excerpt(w.text)} names is not known; write it out"
            for w in words
            if not w.known
        ]
        return list(dict.fromkeys(w.text for w in words if w.known)), doubts + self.matching(
            ["curl|wget|ssh|nc"]
        )[1]


def _use(edit: Edit) -> tuple[str, Word]:
    return "delete" if edit.deletes else "write", Word(edit.path)
