"""Commands that print the names of files, and globs that cover those names."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ._calls import Call, Word
from ._options import options_of, read_options
from ._searches import SEARCHERS, searched, within

INPUT = Word("$(input)", known=False, splits=True)
_TAKES_VALUE = re.compile(
    r"-(i?l?name|i?path|i?wholename|i?regex|regextype|[acm]?newer\w*|[acm](time|min)|used|user|group|[ug]id"
    r"|size|x?type|perm|links|inum|samefile|fstype|(max|min)depth|printf|fprint0?|fls)"
)
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
# With these options, they print some of the lines that they are given, unchanged.
_FILTERS = {
    "sort": "-r -n -u -f -V -z -R -h -k -t",
    "head": "-n -z",
    "tail": "-n -z",
    "uniq": "-u -d -i -z",
    "tac": "",
    "shuf": "-n",
    "tee": "-a",
    **dict.fromkeys(("grep", "egrep", "fgrep"), "-v -i -E -F -w -x -z -e"),
}
# The names that a file must have to get this far in find's expression; None for any.
Names = list[str] | None


def takes_value(test: str) -> bool:
    return bool(_TAKES_VALUE.fullmatch(test))


class _Expression:
    """Reads the expression of a `find`, to learn which names reach each of its actions."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.pending = list(reversed(words))
        self.reached: list[Names] = []
        passed = self.either(None)
        self.reached = [None] if self.pending else self.reached or [passed]

    def either(self, names: Names) -> Names:
        passed = self.both(names)
        while self.pending and self.pending[-1].text in ("-o", "-or", ","):
            self.pending.pop()
            other = self.both(names)
            passed = None if passed is None or other is None else passed + other
        return passed

    def both(self, names: Names) -> Names:
        while self.pending and self.pending[-1].text not in ("-o", "-or", ",", ")"):
            names = self.test(names)
        return names

    def test(self, names: Names) -> Names:
        text = self.pending.pop().text
        if text in ("!", "-not") and self.pending:
            self.test(names)
        elif text == "(":
            names = self.either(names)
            del self.pending[-1:]
        elif text in _RUNS:
            previous = ""
            while (
                self.pending and (word := self.pending.pop().text) != ";" and (previous, word) != ("{}", "+")
            ):
                previous = word
        elif takes_value(text) and self.pending:
            value = self.pending.pop()
            if names is None and text in ("-name", "-iname") and value.known and "\\" not in value.text:
                if text == "-name":
                    return [value.text]
                if "[" not in value.text:
                    return [
                        re.sub("[A-Za-z]", lambda match: f"[{match[0]}{match[0].swapcase()}]", value.text)
                    ]
        if text in _RUNS or re.match("-(delete|f?print|f?ls)", text):
            self.reached.append(names)
        return names


def find_starts(call: Call) -> tuple[list[Word], list[Word]]:
    """The folders that a `find` starts in, and its expression."""
    words = list(call.words)
    while words and re.fullmatch(r"-[HLPEx]|-O\d|--", words[0].text):
        words.pop(0)
    count = next((i for i, word in enumerate(words) if word.text.startswith(("-", "(", "!"))), len(words))
    return words[:count] or [Word(".")], words[count:]


def found_paths(call: Call) -> list[Word]:
    """Globs that cover everything that a `find` may select."""
    if {"-L", "-follow", "-files0-from", "-D"} & set(call.args):
        return [INPUT]
    starts, expression = find_starts(call)
    reached = _Expression(expression).reached
    tails = ["/**"] if None in reached else [f"/**/{name}" for names in reached for name in names or ()]
    return [replace(w, text=w.text.rstrip("/") + t, glob=True) for w in starts for t in dict.fromkeys(tails)]


def listed_by(calls: Sequence[Call], folders: tuple[str, ...]) -> list[Word] | None:
    """Globs for what a pipeline prints, if that is the names of files as seen from `folders`."""
    inner = {id(part) for call in calls for part in call.substituted}
    stages = [call for call in calls if id(call) not in inner]
    if not stages or stages[0].folders != folders or any(call.place.remote for call in stages):
        return None
    if not all(stages[0] in call.place.piped_from and _filters(call) for call in stages[1:]):
        return None
    names = _names(stages[0])
    return names if names and all(word.known for word in names) else None


def _filters(call: Call) -> bool:
    found = options_of(call)
    if call.program not in _FILTERS or found.open or any(r.operator[0] == "<" for r in call.place.redirects):
        return False
    letters = {flag for flag in found.flags if re.fullmatch(r"-[A-Za-z]", flag)}
    spelt_out = any(flag.startswith("--") for flag in found.strange)
    own = len(found.operands) if call.program == "tee" else "grep" in call.program and not found.has("-e")
    return not spelt_out and letters <= set(_FILTERS[call.program].split()) and len(found.operands) <= own


def _names(call: Call) -> list[Word] | None:
    found, anything = options_of(call), Word("./**", glob=True)
    if call.program == "find":
        plain = not any(re.match("-(printf|exec|ok|ls)", arg) for arg in call.args)
        return found_paths(call) if plain else None
    if call.program in SEARCHERS and found.has("-l", "-L", "--files"):
        return searched(call)
    if call.program in ("fd", "fdfind"):
        own = read_options(call.words, "-e|--extension= -t|--type= -0|--print0 -H|--hidden -E|--exclude=")
        names = [f"*.{word.text}" for word in own.all("-e")] or ["*"]
        return (
            None
            if own.strange or own.open
            else [w for f in own.operands[1:] or [Word(".")] for w in within(f, names) if w.glob]
        )
    if call.program == "ls" and not set("".join(found.flags)) - set("-1dtrS"):
        # Of a folder, it prints the bare names of what is inside.
        files = found.has("-d") or all(re.search(r"\.\w+$", name) for name in found.names)
        return [*found.operands, *([] if files and found.operands else [Word("*", glob=True)])]
    if call.program == "git" and call.args[:1] == found.names[:1] and not found.open:
        verb, patterns = "".join(found.names[:1]), found.names[1:]
        if verb == "ls-files" and patterns and all(re.fullmatch(r"\*[\w.]+", name) for name in patterns):
            return [Word(f"./**/{name}", glob=True) for name in patterns]
        lists = verb == "ls-files" or found.has("-l" if verb == "grep" else "--name-only")
        if (
            verb in ("ls-files", "diff", "grep")
            and lists
            and not re.search(r"\.\./|(^| )[/~]", " ".join(patterns))
        ):
            return None if found.has("--format", "--line-prefix") else [anything]
    return None
