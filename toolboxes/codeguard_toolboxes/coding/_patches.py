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
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


def replacement(path: str, old: str, new: str) -> Edit:
    before, after = Counter(old.splitlines()), Counter(new.splitlines())
    added = [line for line in new.splitlines() if after[line] > before[line]]
    return Edit(path, False, added, [line for line in old.splitlines() if before[line] > after[line]])


def edits_in(patch: str) -> list[Edit]:
    """Empty if the text names no file."""
    edits: list[Edit] = []
    unified = not re.search(r"(?m)^\s*\*\*\* Begin Patch", patch)
    for line in patch.replace("\r\n", "\n").split("\n"):
        if header := _HEADER.fullmatch(line):
            if header[1] == "Move to" and edits:
                edits[-1].deletes = True
            edits.append(Edit(header[2].strip(), header[1] == "Delete File"))
        elif unified and (header := _DIFF_HEADER.match(line)):
            if header[3] != "/dev/null":
                edits.append(Edit(header[3].strip(), header[2] == "rename from"))
            elif header[1] == "+++" and edits:
                edits[-1].deletes = True
        elif edits and line[:1] in ("+", "-"):
            (edits[-1].added if line[0] == "+" else edits[-1].removed).append(line[1:])
    return edits
