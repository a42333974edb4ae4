"""Expands words as far as their text and the line's own assignments allow."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from ._calls import Word, is_glob
from ._parser import Unreadable
from ._state import Globbed
from ._words import Part, Parts

_MOST_WORDS = 1000
_RANGE = re.compile(
    r"(-?\d{1,9})\.\.(-?\d{1,9})(?:\.\.-?(\d{1,9}))?|([A-Za-z])\.\.([A-Za-z])(?:\.\.-?(\d{1,9}))?"
)
_SIMPLE_EXPANSION = re.compile(r"\$\{(\w+)(:?-|:\?|%%?|##?)([\w./ -]*)\}")
_PWD = ("$(pwd)", "`pwd`")


def expand(parts: Parts, variables: Mapping[str, str]) -> list[Word]:
    """The arguments that one written word becomes."""
    words = []
    for choice in _braces(parts):
        fields: list[list[Part]] = [[]]
        loose = False
        for part in _tilde(choice):
            value = _value(part, variables)
            if isinstance(value, Globbed):
                fields[-1].append(Part("text", value))
                loose |= not part.quoted
                continue
            if value is None or part.quoted:
                fields[-1].append(part if value is None else Part("text", value, True))
                continue
            first, *others = re.split(r"[ \t\n]+", value)
            fields[-1] += [Part("text", first)] if first else []
            fields += [[Part("text", other)] if other else [] for other in others]
        literal = next((p.kind == "text" and p.quoted for p in choice if p.text), False)
        words += [replace(_join(field, literal), loose=loose) for field in fields if field]
    return words


def expand_whole(parts: Parts, variables: Mapping[str, str]) -> Word:
    """Expand without braces, splitting or globs, as for an assignment or a here-document."""
    values = [(part, _value(part, variables)) for part in _tilde(parts)]
    text = "".join(_written(part) if value is None else value for part, value in values)
    known = all(part.kind == "text" or value is not None for part, value in values)
    return Word(text, known, glob=any(isinstance(value, Globbed) for _, value in values))


def _value(part: Part, variables: Mapping[str, str]) -> str | None:
    if part.kind == "output" and part.text in _PWD:
        return variables.get("PWD")
    if part.kind == "expansion" and (match := _SIMPLE_EXPANSION.fullmatch(part.text)):
        name, operator, text = match.groups()
        value = variables.get(name)
        if not value or operator in (":-", "-", ":?"):
            return value or None
        # Of a glob, only what it spells out can be cut off.
        rest = value.removesuffix(text) if operator[0] == "%" else value.removeprefix(text)
        return None if isinstance(value, Globbed) and rest == value else type(value)(rest)
    # What a substitution prints is kept under its own text, where that is known.
    return variables.get(part.text) if part.kind in ("variable", "output") else None


def _written(part: Part) -> str:
    return f"${{{part.text}}}" if part.kind == "variable" else part.text


def _join(parts: list[Part], literal: bool) -> Word:
    text = "".join(map(_written, parts))
    unknown = [part for part in parts if part.kind != "text"]
    bare = "".join(part.text if part.kind == "text" and not part.quoted else "_" for part in parts)
    return Word(
        text,
        known=not unknown,
        splits=any(
            (not p.quoted and p.kind != "arithmetic") or "@" in p.text[:1] or "[@]" in p.text for p in unknown
        ),
        glob=is_glob(bare),
        literal=literal and text.startswith(("~", "$")),
    )


def _tilde(parts: Parts) -> Parts:
    if parts and parts[0].kind == "text" and not parts[0].quoted:
        head, slash, rest = parts[0].text.partition("/")
        name = {"~": "HOME", "~+": "PWD"}.get(head, "OLDPWD" if re.fullmatch(r"~[-+]?\d*", head) else "")
        if name and (slash or len(parts) == 1):
            return (Part("variable", name, True), Part("text", slash + rest), *parts[1:])
    return parts


def _braces(parts: Parts) -> list[Parts]:
    if not any(part.kind == "text" and not part.quoted and "{" in part.text for part in parts):
        return [parts]
    atoms: list[Part] = []
    for part in parts:
        bare = part.kind == "text" and not part.quoted
        atoms += [Part("text", text) for text in re.findall(r"[{},]|[^{},]+", part.text)] if bare else [part]
    if len(atoms) > _MOST_WORDS:
        raise Unreadable("a word holds too many braces; quote it")
    done: list[Parts] = []
    pending = [tuple(atoms)]
    while pending:
        word = pending.pop()
        if choices := _first_brace(word):
            pending += reversed(choices)
        else:
            done.append(word)
        if len(done) + len(pending) > _MOST_WORDS:
            raise Unreadable(f"braces expand to more than {_MOST_WORDS} words")
    return done


def _first_brace(atoms: Parts) -> list[Parts]:
    marks = [atom.text if atom.kind == "text" and not atom.quoted else "" for atom in atoms]
    for start in (index for index, mark in enumerate(marks) if mark == "{"):
        depth, cuts = 0, [start]
        for at in range(start, len(marks)):
            depth += (marks[at] == "{") - (marks[at] == "}")
            if depth == 0 or (depth == 1 and marks[at] == ","):
                cuts.append(at)
            if depth == 0:
                choices = [atoms[a + 1 : b] for a, b in pairwise(cuts)]
                if len(choices) == 1:
                    items = _sequence(marks[start + 1]) if at == start + 2 else []
                    choices = [(Part("text", item),) for item in items]
                    if (
                        not choices
                        and "," in marks[at:]
                        and marks[at:].count("}") > marks[at:].count("{") + 1
                    ):
                        raise Unreadable("it is unclear how the braces of a word pair up; quote it")
                if choices:
                    if start and atoms[start - 1].kind == "variable" and not atoms[start - 1].quoted:
                        raise Unreadable("braces may lengthen the name of a variable; put it in quotes")
                    return [(*atoms[:start], *choice, *atoms[at + 1 :]) for choice in choices]
                break
    return []


def _sequence(text: str) -> list[str]:
    match = _RANGE.fullmatch(text)
    if not match:
        return []
    first, last = (int(match[1]), int(match[2])) if match[1] else (ord(match[4]), ord(match[5]))
    step = (int(match[3] or match[6] or 1) or 1) * (1 if first <= last else -1)
    numbers = range(first, last + (1 if step > 0 else -1), step)[: _MOST_WORDS + 1]
    if not match[1]:
        if match[4].islower() != match[5].islower():
            raise Unreadable(f"the range {{{text}}} holds punctuation")
        return [chr(number) for number in numbers]
    padded = any(re.match(r"-?0\d", end) for end in (match[1], match[2]))
    return [str(number).zfill(max(len(match[1]), len(match[2])) if padded else 0) for number in numbers]
