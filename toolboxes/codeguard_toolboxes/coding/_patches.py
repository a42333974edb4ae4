"""The files and lines that a patch changes, in Codex's format or as a unified diff."""

import re
from collections import Counter
from dataclasses import dataclass, field

_HEADER = re.compile(r"\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)")
_DIFF_HEADER = re.compile(r'(?:(---|\+\+\+) "?(?:[ab]/)?|(rename from|rename to|copy to) "?)([^\t"]+)')


@dataclass
class Edit:
    path: str
    deletes: bool = False
    # Each piece of the file's text, and what takes its place. What replaces nothing is appended.
    hunks: list[tuple[str, str]] = field(default_factory=list)

    @property
    def added(self) -> list[str]:
        return [line for old, new in self.hunks for line in _gained(old, new)]

    @property
    def removed(self) -> list[str]:
        return [line for old, new in self.hunks for line in _gained(new, old)]


def _gained(old: str, new: str) -> list[str]:
    more = Counter(new.splitlines()) - Counter(old.splitlines())
    return [line for line in new.splitlines() if line in more]


def edits_in(patch: str) -> list[Edit]:
    """Empty if the text names no file."""
    edits: list[Edit] = []
    unified = not re.search(r"(?m)^\s*\*\*\* Begin Patch", patch)
    for line in patch.replace("\r\n", "\n").rstrip("\n").split("\n"):
        if header := _HEADER.fullmatch(line):
            if header[1] == "Move to" and edits:
                edits[-1].deletes = True
            edits.append(Edit(header[2].strip(), header[1] == "Delete File"))
        elif unified and (header := _DIFF_HEADER.match(line)):
            if header[3] != "/dev/null":
                edits.append(Edit(header[3].strip(), header[2] == "rename from"))
            elif header[1] == "+++" and edits:
                edits[-1].deletes = True
        elif edits and line.startswith("@@"):
            edits[-1].hunks.append(("", ""))
        elif edits and line[:1] in ("+", "-", " ", ""):
            old, new = edits[-1].hunks.pop() if edits[-1].hunks else ("", "")
            text = line[1:] + "\n"
            edits[-1].hunks.append((old + text * (line[:1] != "+"), new + text * (line[:1] != "-")))
    return edits
