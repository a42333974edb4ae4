"""Matches the paths of a call against those of a rule, through links and globs."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from codeguard import Refuse

from ..paths import as_on_disk
from ..shell.analysis import File
from ._activity import text_in
from ._project import Project, is_under

# How many files one glob may list, in the project and elsewhere.
_MOST_INSIDE, _MOST_OUTSIDE = 200_000, 20_000
_WILD = re.compile(r"[*?]|\[.+\]")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


@lru_cache(maxsize=512)
def glob_pattern(glob: str) -> str:
    """A regular expression for a glob in which only `**` crosses folders."""
    pieces = {"/**": "(?:/.*)?", "**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
    tokens = re.findall(r"/\*\*(?=/|$)|^\*\*/|\[[^]/]+\]|.", glob, re.S)
    return "".join(
        pieces.get(t) or (f"(?:{re.escape(t)}|{_class(t)})" if len(t) > 2 else re.escape(t)) for t in tokens
    )


def _class(token: str) -> str:
    return token if re.fullmatch(r"\[(0-9|a-z|\w)+\]", token) else "[^/]"


class Places:
    """Patterns as in .gitignore. One that starts with `./`, `/` or `~` is that place alone."""

    def __init__(self, project: Project, patterns: Sequence[str]) -> None:
        self.root = _folded(project.root)
        fixed = [p for p in patterns if p in (".", "~") or p.startswith(("/", "~/", "./", "../"))]
        self.names = [_folded(p).rstrip("/") for p in patterns if p not in fixed]
        places = [(p, project.absolute(p, project.root)) for p in fixed]
        forms = [
            (p, _folded(form(place))) for p, place in places for form in (os.path.normpath, os.path.realpath)
        ]
        self.places = [form for _, form in forms]
        # A project under /etc or /root is not made a part of the system by that.
        around = [
            f for p, f in forms if p[0] != "." and re.match(rf"{glob_pattern(f.rstrip('/'))}(/|$)", self.root)
        ]
        self.around = _any_of(around, "")
        self.fixed = _any_of([f for p, f in forms if p[0] == "." or f not in around], "")
        self.named = _any_of(self.names, "(?:.*/)?")

    def hold(self, path: str) -> bool:
        path = _folded(path)
        if is_under(path, self.root):
            return bool(self.fixed.match(path) or self.named.match(path[len(self.root) + 1 :]))
        return bool(self.fixed.match(path) or self.named.match(path) or self.around.match(path))

    def lie_under(self, folder: str) -> bool:
        """Whether a folder above or beside the project holds one of the fixed places."""
        folder = _folded(os.path.realpath(folder))
        return not is_under(folder, self.root) and any(is_under(place, folder) for place in self.places)

    def are_meant_by(self, glob: str) -> bool:
        """Whether a glob such as `.en*` spells the start of one of the names."""
        name = _folded(os.path.basename(glob.removesuffix("/**")))
        return bool(re.match(r"[^*?\[]{3}", name)) and any(fnmatchcase(each, name) for each in self.names)


def _any_of(globs: list[str], lead: str) -> re.Pattern[str]:
    choices = "|".join(glob_pattern(glob.rstrip("/")) for glob in dict.fromkeys(globs))
    return re.compile(rf"{lead}(?:{choices})(?:/|\Z)" if globs else "(?!)", re.S)


def readings(path: str, access: str) -> set[str]:
    """The places that a path may lead to. Tools differ on whether `..` or a link comes first."""
    path = as_on_disk(path)
    try:
        if access == "delete":
            folder, name = os.path.split(path)
            return {os.path.normpath(os.path.join(os.path.realpath(folder), name))}
        return {os.path.realpath(each) for each in {path, os.path.normpath("/" + path.lstrip("/"))}}
    except OSError as error:
        raise Refuse(f"where {path!r} leads cannot be told: {error.strerror}", "escalate") from error


def matched(project: Project, file: File, places: Places, unless: Places) -> Iterator[tuple[str, bool]]:
    """The paths among the places that a file stands for, and whether each is certainly used."""

    def hit(path: str, resolve: bool) -> bool:
        forms = {os.path.normpath(path), *(readings(path, file.access) if resolve else ())}
        return any(places.hold(form) and not unless.hold(form) for form in forms)

    text = file.word.text
    stem = text.removesuffix("/**") or "/"
    # A name after `**` is only a filter: whether such a file exists is for the disk to say.
    stated = stem.partition("/**")[0] or "/"
    if hit(stated, True) or (
        file.word.glob and stated == stem and places.are_meant_by(text) and not unless.hold(stem)
    ):
        yield project.shown(stem), file.sure
    elif (
        stem != text
        and stated == stem
        and file.is_named
        and places.lie_under(stem)
        and file.sieve.needles is None
    ):
        yield project.shown(stem), file.sure and file.access == "delete"
    elif file.word.glob:
        direct = file.is_named and not (file.call and file.call.program == "git")
        sure = file.sure and ("**" not in text or (file.access == "delete" and direct) or hit(stem, False))
        start = re.sub(r"/[^/]*[*?\[].*", "", text) or "/"
        linked = os.path.realpath(start) != os.path.normpath(start)
        if start == "/" and "**" in text:
            yield "/", False
            return
        for path in expansion(project, file, unless):
            if hit(path, linked or "**" not in text or os.path.islink(path)) and _is_shown(file, path):
                yield project.shown(path), sure


def _is_shown(file: File, path: str) -> bool:
    needles = file.sieve.needles
    if file.access != "read" or needles is None:
        return file.access != "read" or not os.path.isdir(path)
    if not needles or not os.path.isfile(path):
        return False
    text = text_in(path)
    return text is None or any(needle in text.replace("\0", "").casefold() for needle in needles)


def escapes(project: Project, file: File, allowed: Places) -> Iterator[str]:
    """The places outside the project, its scratch space and those allowed that a file may be."""
    text = file.word.text
    paths = [text]
    if file.word.glob:
        # Shells before Bash 5.2 let `.*` match `..`, though rm refuses it.
        parts = [".." if p[:1] == "." and fnmatchcase("..", p) else p for p in text.split("/")[:-1]]
        paths += (
            ["/".join([*parts, text.rpartition("/")[2]])]
            if file.access != "delete" or parts[-1] != ".."
            else []
        )
        paths += expansion(project, file, allowed, text.partition("/**")[0] or "/")
    for place in (place for path in paths for place in readings(path, file.access)):
        if not (is_under(place, project.root) or project.is_scratch(place) or allowed.hold(place)):
            yield place.removesuffix("/**") or "/"


def expansion(project: Project, file: File, skipped: Places, glob: str | None = None) -> Iterator[str]:
    """What a glob matches on disk, within a bound on the work."""
    sieve, seen = file.sieve, 0
    most = _MOST_INSIDE if is_under(os.path.normpath(file.word.text), project.root) else _MOST_OUTSIDE
    # Files that another program hands over pass no filter.
    filters = file.is_named

    def entries(folder: str) -> list[os.DirEntry[str]]:
        nonlocal seen
        try:
            with os.scandir(folder) as listing:
                found = list(listing)
                # In /proc this can fail. Once it has been asked, the answer is kept.
                for entry in found:
                    entry.is_dir(follow_symlinks=False)
        except OSError:
            return []
        seen += len(found)
        if seen > most:
            raise Refuse(
                f"{file.word.text!r} covers more than {most:,} files; name a smaller folder", "escalate"
            )
        return found

    def walk(folder: str, parts: list[str], deep: bool) -> Iterator[str]:
        if not parts:
            yield folder
        elif parts[0] == "**":
            yield from walk(folder, parts[1:], True)
            for entry in entries(folder):
                is_folder = entry.is_dir(follow_symlinks=False)
                if filters and any(
                    fnmatchcase(entry.name, g) for g in (sieve.folders if is_folder else sieve.files)
                ):
                    continue
                if is_folder and not skipped.hold(os.path.normpath(entry.path)):
                    yield from walk(entry.path, parts, True)
                elif not is_folder and not parts[1:]:
                    yield entry.path
        elif deep or _WILD.search(parts[0]):
            fits = re.compile(glob_pattern(re.sub(r"\[\[:\w+:\]\]", "?", parts[0])), re.S | re.I).fullmatch
            for entry in entries(folder):
                if fits(entry.name) and (deep or parts[0][0] == "." or entry.name[0] != "."):
                    yield from walk(entry.path, parts[1:], deep)
        elif os.path.lexists(path := os.path.join(folder, parts[0])):
            yield from walk(path, parts[1:], deep)

    return walk(
        "/", [part for part in as_on_disk(glob or file.word.text).split("/") if part not in ("", ".")], False
    )
