"""What the analysis finds: programs that are called, with their expanded words."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

# Stands for the folder in which the line starts. It is how Bash spells the working directory.
START = "~+"
# Stands for a working directory that cannot be told.
SOMEWHERE = "$PWD"
# Stands for a new temporary file or folder.
TEMPORARY = "/tmp/tmp.XXXXXXXXXX"


@dataclass(frozen=True)
class Word:
    """An argument after expansion. What cannot be expanded stays as it was written."""

    text: str
    known: bool = True
    # Unknown and unquoted, so it may become any number of arguments.
    splits: bool = False
    glob: bool = False
    # Starts with a quoted `~` or `$`, which is then part of a file's name.
    literal: bool = False
    # A glob whose matches are then split at blanks, so that the name "a .." becomes two paths.
    loose: bool = False

    @property
    def may_be_option(self) -> bool:
        return not self.known and (self.splits or self.text.startswith(("$", "`")) or self.hides_option)

    @property
    def hides_option(self) -> bool:
        return self.text.startswith("-") and not re.match(r"--[\w-]+=", self.text)

    def tail(self, start: int) -> "Word":
        return replace(self, text=self.text[start:], literal=False)


# What is done to a file: "list", "read", "write" or "delete", with a question mark if that is a guess.
Use = tuple[str, Word]


def is_glob(text: str) -> bool:
    return bool(re.search(r"[*?]|\[[^[]*\]", text))


def below(word: Word) -> Word:
    """A path and everything under it."""
    return word if word.text.endswith("/**") else replace(word, text=word.text.rstrip("/") + "/**", glob=True)


def used(access: str, words: Iterable[Word], deep: bool = False) -> list[Use]:
    return [(access, below(word) if deep else word) for word in words if word.text not in ("", "-")]


@dataclass
class Effects:
    """What a piece of code in another language does."""

    uses: list[Use] = field(default_factory=list)
    commands: list[list[Word]] = field(default_factory=list)
    addresses: list[Word] = field(default_factory=list)
    # The environment variables that it reads; "*" for all.
    variables: list[str] = field(default_factory=list)
    # It may also do anything else.
    opaque: bool = False


@dataclass(frozen=True)
class Redirect:
    operator: str
    descriptor: str
    target: Word
    # Where the shell stood when it opened the file.
    folders: tuple[str, ...]
    # It was opened on another machine, or in a container.
    remote: bool = False

    @property
    def is_file(self) -> bool:
        copies = self.operator.endswith("&") and re.fullmatch(r"\d+-?|-", self.target.text)
        return not (copies or self.operator in ("<<", "<<<", ">&-", "<&-"))

    @property
    def writes(self) -> bool:
        return self.is_file and ">" in self.operator


@dataclass(frozen=True)
class Place:
    """Where a command stands in its line, which says what the line's exit status tells of it."""

    # For each level of nesting: the chain's number, the pipeline's number and the operator before it.
    route: tuple[tuple[int, int, str], ...] = ()
    # A failure here makes the whole line fail.
    decides: bool = True
    # A failure here keeps the rest of its chain from running.
    gates: bool = False
    wrappers: tuple[str, ...] = ()
    env: tuple[tuple[str, Word], ...] = ()
    redirects: tuple[Redirect, ...] = ()
    piped_from: tuple["Call", ...] = ()
    background: bool = False
    # Stands for the process id of the background job that it is part of.
    job: str = ""
    # Runs on another machine or in a container, named here.
    remote: str = ""


@dataclass(frozen=True, eq=False)
class Call:
    """One program being run. `name` is empty for a bare redirection or assignment."""

    name: str
    words: tuple[Word, ...]
    source: str
    # Every folder that it may run in, the likeliest first.
    folders: tuple[str, ...]
    place: Place = field(default_factory=Place)
    # Commands whose output is substituted into its words.
    substituted: tuple["Call", ...] = ()

    @cached_property
    def program(self) -> str:
        return posixpath.basename(self.name)

    @property
    def args(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def stdin(self) -> Word | None:
        """The text of the here-document or here-string that it reads."""
        inputs = [r for r in self.place.redirects if r.operator[0] == "<" and r.descriptor in ("", "0")]
        return inputs[-1].target if inputs and inputs[-1].operator in ("<<", "<<<") else None


def locate(word: Word, folder: str) -> str:
    """Join a path to a folder. `..` stays, because its meaning depends on symbolic links."""
    if word.text.startswith(("/", "~", "$")) and not word.literal:
        return word.text
    return posixpath.join(folder, word.text)
