"""Lists the places that a written path may stand for."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from codeguard import Refuse

_LONGEST = 4096
_MOST_ENTRIES = 100_000
# Spellings that some tools expand and others do not.
_AMBIGUOUS = {
    r"\A\s|\s\Z|[\x00-\x1f\ud800-\udfff]": "starts or ends with a space or holds a control character",
    r"\A(\$|%\w+%)|\$\{|\$\(|`": "holds a variable or a command",
    r"(?i)\A[a-z][a-z0-9+.-]+:/": "is a URL",
    r"(?i)(\A|/)(%2e|\.%2e)|\.\.(%2f|%5c)": "is percent-encoded",
    r"\{[^{}]*,[^{}]*\}": "holds alternatives in braces",
    r"\*\*.*/\.\.(/|\Z)": "goes up from a folder that is not known",
    r"\[[^]/]*\[([:=.])[^]/]*\1\]": "holds a character class",
}
if os.name != "nt":
    _AMBIGUOUS[r"\.\.\\|\A\\|\A[A-Za-z]:[\\/]"] = "is written for Windows"


def is_glob(text: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", text))


def parts_of(path: str) -> list[str]:
    return list(PurePath(os.path.normcase(path)).parts)


def folded(path: str) -> list[str]:
    """The components of a path as a file system that ignores case and Unicode form compares them."""
    return parts_of(unicodedata.normalize("NFC", path).casefold())


def project_of(policy_folder: Path | None) -> Path:
    """The folder that a policy speaks of: its own, or the one that holds its `.codeguard`."""
    folder = Path(os.path.abspath(policy_folder or "."))
    return folder.parent if folder.name == ".codeguard" else folder


def shares_files(places: set[str], roots: set[str]) -> bool:
    """Whether a place is a root or lies in one under another name, through a hard link or a bind mount."""
    wanted = {_identity(root) for root in roots} - {None}
    if not wanted:
        return False
    folders = {str(folder) for place in places for folder in PurePath(place).parents}
    if any(_identity(path) in wanted for path in places | folders):
        return True
    linked = {_identity(p) for p in places if os.path.isfile(p) and os.stat(p).st_nlink > 1}
    return bool(linked) and any(
        _identity(file) in linked for root in roots for file in _Search(root).matches(root, ["**"])
    )


def _identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if found.st_ino else None


def as_on_disk(path: str) -> str:
    """Rules see text in one Unicode form, and a name on disk, such as that of a link, may be in another."""
    if path.isascii():
        return path
    folder, name = os.path.split(path)
    folder = as_on_disk(folder) if folder != path else folder
    if not os.path.lexists(os.path.join(folder, name)):
        with suppress(OSError):
            same = (n for n in os.listdir(folder) if unicodedata.normalize("NFC", n) == name)
            name = next(same, name)
    return os.path.join(folder, name)


def _tidy(path: str) -> str:
    return re.sub(r"^//+", "/", os.path.normpath(path))


@dataclass(frozen=True)
class Locator:
    # Where a policy's own folders start, and where the agent's paths do, if not at the working directory.
    anchor: str
    base: str | None
    home: str | None
    disk: bool

    def absolute(self, path: str, cwd: str | None) -> str:
        if not isinstance(path, str):
            raise Refuse(f"a path must be a string, not {type(path).__name__}")
        if not path:
            raise Refuse("the path is empty; name the file", "clarify")
        if len(path) > _LONGEST:
            raise Refuse(f"the path is longer than {_LONGEST} characters")
        for pattern, cause in _AMBIGUOUS.items():
            if re.search(pattern, path):
                raise Refuse(f"the path {path[:80]!r} {cause}; write it plainly")
        if self.home and (path == "~" or path.startswith("~/")):
            path = self.home + path[1:]
        elif path.startswith("~"):
            path = os.path.expanduser(path)
            if path.startswith("~"):
                raise Refuse(f"the home folder in {path[:80]!r} is not known; write the full path")
        start = (
            cwd
            if cwd == self.anchor
            else self.absolute(cwd, None)
            if cwd
            else os.path.abspath(self.base or ".")
        )
        return os.path.join(start, path)

    def real(self, path: str) -> str:
        if not self.disk:
            return _tidy(path)
        # These links lead elsewhere for the guard than for the tool.
        if re.match(r"/proc/[^/]+/(task/\d+/)?(cwd|root|fd)\b|/dev/fd/.*/", _tidy(path)):
            raise Refuse(f"where {path[:80]!r} leads depends on the process that opens it")
        real = os.path.realpath(path)
        # On meeting a loop, realpath gives up and leaves the rest unresolved.
        if os.path.realpath(real) != real or os.path.islink(real):
            raise Refuse(f"the symbolic links in {path[:80]!r} form a loop")
        return _tidy(real)

    def roots(self, folder: str, cwd: str | None = None) -> set[str]:
        """A folder that a policy names, both as written and with its links resolved."""
        path = self.absolute(folder, cwd or self.anchor)
        return {_tidy(path), self.real(path)}

    def readings(self, path: str, cwd: str | None, *, descend: bool) -> set[str]:
        """Every place that a tool may take the path for. With `descend`, a final `**` is listed in full."""
        written = self.absolute(path, cwd)
        paths = {written, as_on_disk(written)} if self.disk else {written}
        if is_glob(written):
            parts = list(PurePath(written).parts)
            # Shells before Bash 5.2 let `.*` match `..`.
            paths.add(os.path.join(*(".." if p[0] == "." and fnmatchcase("..", p) else p for p in parts)))
            if self.disk:
                shallow = parts[:-1] if parts[-1] == "**" and not descend else parts
                paths.update(_Search(path).matches(shallow[0], shallow[1:]))
        places = set()
        for candidate in paths:
            # The kernel follows a link before `..`, while many tools tidy the path first. Deleting or
            # renaming a link acts on the link itself.
            folder, name = os.path.split(candidate)
            places |= {self.real(candidate), self.real(_tidy(candidate))}
            places.add(_tidy(os.path.join(self.real(folder), name)))
        return places


class _Search:
    """Globbing with a bound on the work, which the standard library's lacks."""

    def __init__(self, pattern: str) -> None:
        self.pattern, self.seen = pattern, 0

    def matches(self, folder: str, parts: list[str], hidden: bool = False) -> Iterator[str]:
        if not parts:
            yield folder
        elif not is_glob(parts[0]):
            path = os.path.join(folder, parts[0])
            if parts[1:] or not hidden or os.path.lexists(path):
                yield from self.matches(path, parts[1:], hidden)
        elif parts[0] == "**":
            yield from self.matches(folder, parts[1:], True)
            for entry in self.entries(folder):
                if entry.is_dir(follow_symlinks=False):
                    yield from self.matches(entry.path, parts, True)
                elif not parts[1:]:
                    yield entry.path
        else:
            for entry in self.entries(folder):
                visible = hidden or parts[0].startswith(".") or not entry.name.startswith(".")
                if visible and fnmatchcase(entry.name, parts[0].replace("[^", "[!")):
                    yield from self.matches(entry.path, parts[1:], hidden)

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            return []
        self.seen += len(entries)
        if self.seen > _MOST_ENTRIES:
            raise Refuse(f"{self.pattern!r} covers more than {_MOST_ENTRIES:,} files; name a smaller folder")
        return entries
