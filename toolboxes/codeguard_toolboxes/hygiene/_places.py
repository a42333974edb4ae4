"""Compares paths on a machine of which nothing is known but the commands that ran on it."""

import posixpath
import re
from fnmatch import fnmatchcase

from ..shell.analysis import SOMEWHERE, START, Call, Word, is_remote, locate

_TEMPORARY = re.compile(r"([^/]*:)?(/private)?(/tmp|/var/tmp|/dev/shm|/var/folders|\$\{?TMP|\$\(mktemp)")
_SETTINGS = re.compile(r"([^/]*:)?(/(etc|var|run|usr/local)/|(~|/home/[^/]+)/\.)")
_SYSTEM = re.compile(r"/(tmp|etc|dev|run|var/(tmp|log|lib|run|backups))(/|$)|.*/\.\w+$")


def place_of(call: Call, word: Word | str) -> str:
    """A tidy path, which starts with `host:` if it is on another machine."""
    word = Word(word) if isinstance(word, str) else word
    host, folder = call.place.remote, call.folders[0]
    if call.program in ("scp", "rsync", "docker", "podman", "kubectl") and is_remote(word):
        host, _, text = word.text.partition(":")
        word, folder = Word(text), "~"
    folder = folder.replace(f"{SOMEWHERE}/{SOMEWHERE}", "~" if host else START)
    path = posixpath.normpath(locate(word, folder))
    path = re.sub(r"^/root(?=/|$)", "~", path.removeprefix(f"{SOMEWHERE}/"))
    return f"{host.rpartition('@')[2]}:{path}" if host else path


def is_temporary(path: str) -> bool:
    return bool(_TEMPORARY.match(path))


def is_outside_project(path: str) -> bool:
    """Whether a path lies in a temporary folder, among the system's files or among a user's settings."""
    return is_temporary(path) or bool(_SETTINGS.match(path))


def shown(path: str) -> str:
    return "." if path == START else path.removeprefix(START + "/")


def is_less_known(path: str, other: str) -> bool:
    """Of two spellings of one place, whether this is the one whose folder has to be guessed."""
    return path.startswith(START) or other.startswith("/")


def spells_start(pattern: str, path: str) -> bool:
    """`/opt/old/*` fits a file in an unknown folder only by sweeping all, whatever that file is called."""
    first = path.partition("/")[2].partition("/")[0]
    return any(fnmatchcase(first, part) for part in pattern.split("/") if not part.startswith("*"))


def remainder(pattern: str, path: str, *, guess: bool = True) -> str | None:
    """What is left of `path` below a file, folder or glob: "" if it is the same, None if it lies apart."""
    for left, right in _alignments(pattern, path) if guess else [(pattern, path)]:
        rest = _match(left.rstrip("/").split("/"), right.split("/"))
        if rest is not None:
            return "/".join(rest)
    return None


def _alignments(pattern: str, path: str) -> list[tuple[str, str]]:
    """The starting folder and the home folder are not known, so try what the other path suggests."""
    pairs = [(pattern, path)]
    for relative, absolute, flipped in ((pattern, path, False), (path, pattern, True)):
        anchor, slash, rest = relative.partition("/")
        parts = absolute.split("/")
        if anchor == "~" and absolute.startswith("/home/"):
            roots = ["/".join(parts[:3])]
        elif anchor == START and absolute.startswith(("/", "~/")) and re.match(r"[^*]", rest):
            roots = ["/".join(parts[:n]) for n in range(1, len(parts))]
            roots = [root for root in roots if root and not _SYSTEM.match(root)]
        else:
            roots = []
        guesses = [root + slash + rest for root in roots]
        pairs += [(absolute, guess) if flipped else (guess, absolute) for guess in guesses]
    return pairs


def _match(pattern: list[str], parts: list[str], hidden: bool = False) -> list[str] | None:
    if not pattern:
        return parts
    if pattern[0] == "**":
        if len(pattern) == 1:
            return []
        rests = (_match(pattern[1:], parts[skip:], True) for skip in range(len(parts)))
        return next((rest for rest in rests if rest is not None), None)
    if not parts:
        return None
    visible = hidden or pattern[0].startswith(".") or not parts[0].startswith(".")
    if pattern[0] == parts[0] or (visible and fnmatchcase(parts[0], pattern[0])):
        return _match(pattern[1:], parts[1:], hidden)
    return None
