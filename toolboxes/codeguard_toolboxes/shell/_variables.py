"""Follows a line's assignments, and refuses those by which a variable can run or disguise a command."""

import re

from ._calls import Call, Word
from ._expand import expand_whole
from ._options import read_options
from ._parser import Unreadable, excerpt
from ._state import USUAL_TMPDIR, Globbed, State
from ._words import Part, Parts

DECLARERS = frozenset({"export", "declare", "typeset", "local", "readonly"})
_READERS = frozenset({"read", "mapfile", "readarray", "getopts"})
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?=|\[)", re.A)
_NAMES = re.compile(r"[A-Za-z_]\w*", re.A)
_CHANGES_MEANING = re.compile(
    r"IFS|CDPATH|GLOBIGNORE|PS4|PROMPT_COMMAND|PWD|BASHOPTS|BASH_(ENV|FUNC_.*|ALIASES|CMDS)"
    r"|GIT_CONFIG_(KEY_\d+|PARAMETERS)"
)
_SET_BY_SHELL = re.compile(r"_|REPLY|OLDPWD|RANDOM|SECONDS|LINENO|E?UID|PPID|OPT(ARG|IND)|BASH\w*|MAPFILE")
_HOLDS_COMMAND = re.compile(
    r"(GIT_|MAN)?PAGER|(GIT_\w*)?EDITOR|VISUAL|GIT_(SSH\w*|EXTERNAL_DIFF)|\w+_ASKPASS"
)
# Substitutions that can only give a number.
_COUNTS = re.compile(r"\$\((?:[^;&`()\n#]*\| *)?(?:wc -[lcw](?: *< *[\w./-]+)?|date \+%s|nproc|seq[ \d]+)\)")
_UNKNOWN = Word("", known=False)


def assignment(parts: Parts, state: State) -> tuple[str, Word] | None:
    """The name and the value, if a written word is an assignment."""
    head = parts[0] if parts and parts[0].kind == "text" and not parts[0].quoted else None
    match = _ASSIGNMENT.match(head.text) if head else None
    if not head or not match:
        return None
    if match[2] == "[":
        raise Unreadable(f"the assignment to an element of {match[1]} is not supported")
    before = (Part("variable", match[1]),) if match[2] == "+=" else ()
    return match[1], expand_whole((*before, Part("text", head.text[match.end() :]), *parts[1:]), state.values)


class Variables:
    def __init__(self, lenient: bool) -> None:
        self.lenient = lenient
        # Names whose value cannot be followed, as when a function or `declare -u` may change it.
        self.unstable: set[str] = set()
        # In arithmetic, Bash runs any `$(...)` that it finds in a subscript in a variable's value. So no
        # name may both hold text from outside and be evaluated.
        self.tainted = {"_", "REPLY", "MAPFILE", "OPTARG", "BASH_REMATCH"}
        self.evaluated: set[str] = set()
        # For each function that is running, the names that it has made its own.
        self.locals: list[set[str]] = []

    def refuse(self, cause: str) -> None:
        if not self.lenient:
            raise Unreadable(cause)

    def finish(self) -> None:
        if names := self.tainted & self.evaluated:
            self.refuse(f"arithmetic on ${min(names)}, which holds unknown text, can run a command")

    def vet(self, name: str, value: Word) -> None:
        if _CHANGES_MEANING.fullmatch(name):
            self.refuse(f"setting {name} changes what other commands mean")
        if _HOLDS_COMMAND.fullmatch(name) and not (
            value.known and value.text in ("", "cat", "true", ":", "less")
        ):
            self.refuse(f"{name} names a command for other programs to run")

    def assign(self, name: str, value: Word, state: State, written: Parts = ()) -> State:
        self.vet(name, value)
        if value.known:
            plain = not (value.glob or _expands(value.text) or self.tainted & set(_NAMES.findall(value.text)))
        else:
            plain = bool(written) and all(map(_is_plain, written))
        if not plain:
            self.tainted.add(name)
        if self.lenient:
            # The output of a command is best known by the name that it was given.
            followed = value.known or (value.text and not value.text.startswith(("$(", "`")))
        else:
            followed = value.known and not (name in self.unstable or _SET_BY_SHELL.fullmatch(name))
        state = state.forget([USUAL_TMPDIR]) if name == "TMPDIR" else state
        text = Globbed(value.text) if value.glob and not self.lenient else value.text
        return state.assign(name, text) if followed else state.forget([name])

    def expanded(self, part: Part, state: State) -> State:
        """Account for the side effects of `$((...))` and `${...}`."""
        subscripted = part.kind == "expansion" and re.search(r"\$\{#?\w+(\[|:[^-=+?])", part.text)
        if part.kind == "arithmetic" or subscripted:
            sums = part.text if part.kind == "arithmetic" else re.sub(r"^\$\{#?\w+", "", part.text)
            if re.search(r"\$\((?!\()|`|\$[1-9@*]|\$\{\d", _COUNTS.sub("", sums)):
                self.refuse(f"arithmetic on unknown text can run a command: {excerpt(part.text)}")
            self.evaluated.update(_NAMES.findall(sums))
        if part.kind in ("arithmetic", "expansion") and re.search(r"=|\+\+|--", part.text):
            for name in re.findall(r"\$\{(\w+):?=", part.text):
                state = self.assign(name, _UNKNOWN, state)
            return state.forget(_NAMES.findall(part.text))
        return state

    def builtin(self, call: Call, state: State) -> State:
        """Follow the builtins that take the names of variables."""
        name = call.name
        if name == "shopt" and re.search("dotglob|nocaseglob|cdable_vars|[$`]", " ".join(call.args)):
            self.refuse("this shell option changes what paths mean")
        if name not in {*DECLARERS, *_READERS, "unset", "let", "printf", "test", "[", "wait"}:
            return state
        flags = read_options(call.words, "", stop=name == "printf").flags
        if name in ("test", "[", "printf", "wait") and ("-p" if name == "wait" else "-v") not in flags:
            return state
        if (name in DECLARERS - {"export"} and flags & {"-n", "-i"}) or (name in _READERS and "-C" in flags):
            self.refuse(f"{name} with these options can run the value of a variable")
        for word in call.words[:2] if name == "printf" else call.words:
            variable, equals, value = re.sub(r"^-[a-z]*?[avp](?=\w)", "", word.text).partition("=")
            if _expands(variable) or word.splits or (word.known and value[:1] == "(" and _expands(value)):
                self.refuse(f"{name} is given {excerpt(word.text)}, where a name must stand")
            self.evaluated.update(_NAMES.findall(word.text if name == "let" else variable.partition("[")[2]))
            if name in ("let", "unset"):
                state = state.forget(_NAMES.findall(word.text))
            elif name in DECLARERS and variable.isidentifier():
                if flags - {"-x"} or name == "readonly" or (name == "local" and not self.locals):
                    self.unstable.add(variable)
                if self.locals and name != "export":
                    self.locals[-1].add(variable)
                    state = state.forget([variable])
                state = self.assign(variable, word.tail(len(variable) + 1), state) if equals else state
            elif not variable.startswith("-"):
                for each in _NAMES.findall(variable):
                    state = self.assign(each, _UNKNOWN, state)
        return state


def _expands(text: str) -> bool:
    return "$" in text or "`" in text


def _is_plain(part: Part) -> bool:
    if part.kind == "text":
        return not _expands(part.text)
    return part.kind == "arithmetic" or bool(_COUNTS.fullmatch(part.text))
