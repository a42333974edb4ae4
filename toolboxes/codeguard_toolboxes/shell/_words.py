"""Splits one shell word into literal text and expansions.

The grammar leaves quoting to its user, and overlooks backquotes in here-documents and in `${...}`.
So every word is read here, and one that the grammar delimited otherwise than Bash would is refused.
"""

import re
from dataclasses import dataclass
from typing import Literal

from ._parser import Unreadable, excerpt, substitution_length

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.S)
_ANSI_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[0-7]{1,3}|.)", re.S)
_ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_BACKQUOTED = re.compile(r"`((?:[^`\\]|\\.)*)`", re.S)
_PLAIN = re.compile(r"[^\\'\"`$ \t\n;&|<>()]+")
_PLAIN_QUOTED = re.compile(r"[^\\\"`$]+")


@dataclass(frozen=True)
class Part:
    """`text` is the literal, the variable's name, or the source of anything else."""

    kind: Literal["text", "variable", "output", "process", "arithmetic", "expansion"]
    text: str
    quoted: bool = False
    # Command lines that run when the part is expanded.
    scripts: tuple[str, ...] = ()


Parts = tuple[Part, ...]


def read_word(source: str) -> Parts:
    parts: list[Part] = []
    at = 0
    while at < len(source):
        character = source[at]
        if plain := _PLAIN.match(source, at):
            # A continued line may cut a name in two.
            joins = parts and parts[-1].kind == "text" and not parts[-1].quoted
            parts.append(Part("text", (parts.pop().text if joins else "") + plain[0]))
            at = plain.end()
        elif character == "\\":
            if source[at + 1 : at + 2] != "\n":
                parts.append(Part("text", source[at + 1 : at + 2] or "\\", True))
            at += 2
        elif character == "'":
            end = source.find("'", at + 1)
            if end < 0:
                raise Unreadable(f"a quote is not closed in {excerpt(source)}")
            parts.append(Part("text", source[at + 1 : end], True))
            at = end + 1
        elif ansi := _ANSI_STRING.match(source, at):
            parts.append(Part("text", _ANSI_ESCAPE.sub(_ansi_character, ansi[1]), True))
            at = ansi.end()
        elif source.startswith(('"', '$"'), at):
            inner, at = _quoted(source, source.index('"', at) + 1, '"')
            parts += inner
        elif source.startswith(("<(", ">("), at):
            end = at + substitution_length(source[at:])
            parts.append(Part("process", source[at:end], True, (source[at + 2 : end - 1],)))
            at = end
        elif character in "$`":
            part, at = _expansion(source, at, quoted=False)
            parts.append(part)
        else:
            raise Unreadable(f"it is unclear where the word {excerpt(source)} ends; quote it")
    return tuple(parts)


def read_text(source: str) -> Parts:
    """Read text in which quotes protect nothing, such as the body of a here-document."""
    return _quoted(source, 0, "")[0]


def _ansi_character(match: re.Match[str]) -> str:
    escape = match[1]
    if escape[0] in "01234567":
        code = int(escape, 8) % 256
    elif len(escape) > 1:
        code = int(escape[1:], 16)
    elif escape == "c":
        code = 0
    else:
        return _ANSI_LETTERS.get(escape, match[0])
    if not 0 < code < 0xD800:
        raise Unreadable(f"the escape {match[0]} is not supported")
    return chr(code)


def _quoted(source: str, at: int, closer: str) -> tuple[Parts, int]:
    parts = [Part("text", "", True)]
    while at < len(source):
        character, following = source[at], source[at + 1 : at + 2]
        if character == closer:
            return tuple(parts), at + 1
        if character == "\\" and following and following in "$`\\\n" + closer:
            parts.append(Part("text", following.strip("\n"), True))
            at += 2
        elif character in "$`":
            part, at = _expansion(source, at, quoted=True)
            parts.append(part)
        else:
            plain = _PLAIN_QUOTED.match(source, at)
            parts.append(Part("text", plain[0] if plain else character, True))
            at += len(parts[-1].text)
    if closer:
        raise Unreadable(f"a quote is not closed in {excerpt(source)}")
    return tuple(parts), at


def _expansion(source: str, at: int, quoted: bool) -> tuple[Part, int]:
    if source[at] == "`":
        match = _BACKQUOTED.match(source, at)
        if not match or (quoted and '\\"' in match[1]):
            raise Unreadable(f"the backquotes in {excerpt(source[at:])} are unclear; use $(...)")
        return Part("output", match[0], quoted, (re.sub(r"\\([$`\\])", r"\1", match[1]),)), match.end()
    if source.startswith("$\\\n", at):
        raise Unreadable("a line is continued in the middle of an expansion")
    if source.startswith(("$((", "$["), at):
        end = _closing(source, at + 1)
        if source[at + 1] == "(" and _closing(source, at + 2) != end - 1:
            raise Unreadable(f"{excerpt(source[at:end])} may be arithmetic or a command; add a space")
        return Part("arithmetic", source[at:end], quoted, scripts_in(source[at + 2 : end])), end
    if source.startswith("$(", at):
        end = at + substitution_length(source[at:])
        return Part("output", source[at:end], quoted, (source[at + 2 : end - 1],)), end
    if source.startswith("${", at):
        end = _closing(source, at + 1)
        inner = source[at + 2 : end - 1]
        if _NAME.fullmatch(inner):
            return Part("variable", inner, quoted), end
        if re.search(r"^[\s|]|^!\w+(?!\w|\[[@*]\])|@P$|[<>]\(", inner):
            raise Unreadable(f"{excerpt(source[at:end])} can run the value of a variable")
        return Part("expansion", source[at:end], quoted, scripts_in(inner)), end
    if name := _NAME.match(source, at + 1):
        if source.startswith("\\\n", name.end()):
            raise Unreadable("a line is continued in the middle of an expansion")
        return Part("variable", name[0], quoted), name.end()
    return Part("text", "$", quoted), at + 1


def scripts_in(source: str) -> tuple[str, ...]:
    return tuple(script for part in read_text(source) for script in part.scripts)


def _closing(source: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    opener = source[start]
    closer = {"(": ")", "[": "]", "{": "}"}[opener]
    depth, at = 0, start
    while at < len(source):
        if source[at] == "\\":
            at += 1
        elif source[at] == opener and (opener != "{" or source[at - 1] == "$"):
            depth += 1
        elif source[at] == closer:
            depth -= 1
            if depth == 0:
                unescaped = re.sub(r"\\.", "", source[start:at])
                if unescaped.count('"') % 2 or unescaped.count("'") % 2:
                    break
                return at + 1
        at += 1
    raise Unreadable(f"it is unclear where {excerpt(source[start - 1 :])} ends")
