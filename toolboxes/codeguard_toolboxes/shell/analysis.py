"""A command line's calls, files and hosts, for toolboxes that build on this one."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ._calls import SOMEWHERE, START, Call, Place, Word, below, is_glob, locate
from ._commands import Command, describe, matching, unlisted_in
from ._embedded import awaits_code, filter_script, inline_code, inline_effects, may_touch_files
from ._files import copies, is_familiar, is_remote, named_files, own_files, works_in_place
from ._flow import Line, Walker, read_line
from ._git import CHANGES_FILES, CHECKED_OUT, only_looks, pushed_branches
from ._network import FETCHERS, host_of, hosts_of
from ._options import Options, family, options_of, script_of
from ._parser import Unreadable, excerpt
from ._patterns import begins_with, may_match
from ._scripts import Scripts, outputs, printed, script_run_by
from ._searches import Sieve, name_filters, needles_of, sieve_of, within
from ._state import State
from ._syntax import Chain, Pipeline, Statement
from ._words import Part
from ._wrappers import SHELLS, Inner

__all__ = [
    "CHANGES_FILES",
    "CHECKED_OUT",
    "FETCHERS",
    "SHELLS",
    "SOMEWHERE",
    "START",
    "Call",
    "Chain",
    "Command",
    "File",
    "Inner",
    "Line",
    "Options",
    "Part",
    "Pipeline",
    "Place",
    "Scripts",
    "Sieve",
    "State",
    "Statement",
    "Walker",
    "Word",
    "awaits_code",
    "begins_with",
    "below",
    "copies",
    "describe",
    "excerpt",
    "family",
    "files_of",
    "filter_script",
    "host_of",
    "hosts_of",
    "inline_code",
    "inline_effects",
    "is_familiar",
    "is_remote",
    "locate",
    "matching",
    "may_match",
    "may_touch_files",
    "name_filters",
    "named_files",
    "needles_of",
    "only_looks",
    "options_of",
    "outputs",
    "printed",
    "pushed_branches",
    "read_line",
    "script_of",
    "script_run_by",
    "sieve_of",
    "unlisted_in",
    "within",
]

_STREAMS = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+|(tcp|udp)/.*)")
# Expansions that give digits, which cannot lead to another folder.
_DIGITS = re.compile(
    r"\$\{(?:\$|RANDOM|PPID)\}|\$\(date (?:-u )?['\"]?\+(?:%[YymdHMSsFTN]|[\w:-])+['\"]?\)|\$\(\([^()]*\)\)"
)


@dataclass(frozen=True)
class File:
    # "list" (only its name and size are seen), "read", "write" or "delete".
    access: str
    # The path starts with START, `~` or `/`, unless the word is unknown.
    word: Word
    # False if it rests on a guess at what an unknown program or option does, or on a `cd` that failed.
    sure: bool = True
    sieve: Sieve = field(default_factory=Sieve)
    call: Call | None = None

    @property
    def is_named(self) -> bool:
        """Whether the call takes all that the path covers, and not some files that a search picks there."""
        return not self.call or not {"find", "xargs"} & {self.call.program, *self.call.place.wrappers}

    def path(self, cwd: str | None) -> str:
        path = self.word.text
        if not self.word.known:
            raise Unreadable(f"where {excerpt(path)} lies is only known at run time; write the full path")
        if path == START or path.startswith(START + "/"):
            path = posixpath.join(cwd or ".", path[len(START) :].lstrip("/"))
        path = re.sub(r"(?<=.)/$", "", re.sub(r"/(\.?/)+|/\.$", "/", path))
        return path if path.startswith(("./~", "./$")) else path.removeprefix("./")


@lru_cache(maxsize=256)
def files_of(call: Call, *, moved_only: bool = False) -> tuple[File, ...]:
    """The files in a call's arguments, redirections and inline code, and the folder that it may build in."""
    return tuple(_files_of(call, moved_only))


def _files_of(call: Call, moved_only: bool) -> Iterator[File]:
    uses = [(access, word, call.folders) for access, word in own_files(call) if not call.place.remote]
    if works_in_place(call):
        uses.append(("write?", Word("."), tuple(f for f in call.folders if f != START or not moved_only)))
    uses += [
        ("write" if r.writes else "read", r.target, r.folders)
        for r in call.place.redirects
        if r.is_file and not r.remote
    ]
    sieve = sieve_of(call)
    for access, word, folders in uses:
        if word.text.startswith(("<(", ">(")):
            continue
        if not word.known and not re.search("[$`]", text := _DIGITS.sub("[0-9]*", word.text)):
            word = Word(text, glob=True)
        for folder in folders:
            path = locate(word, folder)
            known = word.known and not path.startswith("$")
            placed = replace(
                word, text=path if known else word.text, known=known, glob=word.glob or is_glob(folder)
            )
            if not _STREAMS.fullmatch(path):
                sure = not access.endswith("?") and path == locate(word, folders[0])
                yield File(access.rstrip("?"), placed, sure, sieve, call)
