"""Remembers the files that a line writes, in case it goes on to run one of them."""

import posixpath
import re

from ._calls import Call, Word
from ._embedded import INTERPRETERS
from ._files import copies
from ._options import family, options_of, read_options
from ._parser import Unreadable
from ._wrappers import SHELLS, Inner


def printed(call: Call) -> Word | None:
    """What a call writes to its standard output, where the line itself says so."""
    if call.program in ("echo", "printf"):
        words = call.words[1:] if call.program == "echo" and call.args[:1] in (["-e"], ["-n"]) else call.words
        text = " ".join(word.text for word in words)
        exact = not re.search(r"\\[^nt]" if call.program == "echo" else r"\\[^nt]|%", text)
        return Word(
            text.replace("\\n", "\n").replace("\\t", "\t"),
            exact and all(word.known and not word.glob for word in words),
        )
    if call.program == "tee" or (call.program == "cat" and not call.words):
        sources = [source for source in call.place.piped_from if source.name]
        return call.stdin or (printed(sources[-1]) if sources else None)
    return None


def outputs(call: Call) -> list[tuple[Word, bool]]:
    """The files that receive a call's standard output, and whether it is appended."""
    files = [
        (r.target, ">>" in r.operator) for r in call.place.redirects if r.writes and r.descriptor in ("", "1")
    ]
    if call.program == "tee":
        found = options_of(call)
        files += [(word, found.has("-a")) for word in found.operands]
    return [(word, appends) for word, appends in files if word.text != "/dev/null"]


def script_run_by(call: Call) -> str:
    """The file that a call runs as a program; empty if there is none."""
    program = family(call.program)
    if program not in (*SHELLS, *INTERPRETERS, "source", "."):
        return call.name if "/" in call.name else ""
    found = read_options(call.words, INTERPRETERS.get(program, "-o="), stop=True)
    if found.has("-c", "-m") or found.has("-e" if program in INTERPRETERS else "-n"):
        return ""
    return next(iter([*found.names, *(r.target.text for r in call.place.redirects if r.operator == "<")]), "")


class Scripts:
    """Files are known by their last component, so that `x.sh` and `./x.sh` are one."""

    def __init__(self) -> None:
        self.texts: dict[str, Word] = {}

    def note(self, call: Call) -> None:
        if call.program in ("cp", "ln", "mv", "install"):
            sources, copy = copies(call)
            for source in sources if copy else ():
                # Under a new name, a program would match no pattern.
                renamed = not source.known or re.search(r"(^|/)s?bin/[^/]+$", source.text)
                text = Word("", known=False) if renamed else self.texts.get(posixpath.basename(source.text))
                if copy and text:
                    self.texts[posixpath.basename(copy.text)] = text
        for target, appends in outputs(call):
            name, text = posixpath.basename(target.text), printed(call) or Word("", known=False)
            before = self.texts.get(name, Word("")) if appends else Word("")
            self.texts[name] = Word(f"{before.text}\n{text.text}".lstrip("\n"), before.known and text.known)

    def run_by(self, call: Call, lenient: bool) -> list[Inner]:
        by_shell = call.program in SHELLS or call.name in ("source", ".")
        name = "" if family(call.program) in INTERPRETERS else script_run_by(call)
        text = self.texts.get(posixpath.basename(name))
        if text is None or (not by_shell and re.match(r"#!(?!.*\b(ba|da|z|k)?sh\b)", text.text)):
            return []
        if not text.known and not lenient:
            raise Unreadable(f"it writes {name} and runs it, and the text is only known at run time")
        return [Inner(script=text.text)]
