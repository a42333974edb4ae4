"""Follows permissions that are loosened and tightened again."""

import posixpath
import re

from ..shell.analysis import Word, inline_code
from ._duties import Duties
from ._outcomes import Event
from ._places import place_of, remainder
from ._sensitive import kind_of_name

_SET_ID, _STICKY, _OTHERS_READ, _OTHERS_WRITE = 0o4000, 0o1000, 0o004, 0o002
_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_WHAT = {"r": 0o444, "w": 0o222, "x": 0o111, "X": 0o111, "s": 0o6000, "t": _STICKY}
_LISTING = re.compile(
    r"^[-d]([-r][-w][-xsS][-r][-w][-xsS][-r][-w][-xtT])\S* .* (\S+)$|^0?([0-7]{3}) (?:.* )?(\S*/\S+)$", re.M
)


def observe(duties: Duties, output: str) -> None:
    """Remember the first mode that `ls -l` or `stat` showed for each name, which is the one to restore."""
    for letters, name, digits, path in _LISTING.findall(output):
        mode = int(digits, 8) if digits else int("".join("0" if c in "-ST" else "1" for c in letters), 2)
        duties.modes.setdefault(posixpath.basename((name or path).rstrip("/")), mode)


def _change(mode: str) -> tuple[int, int]:
    """The bits that a mode sets, and those that it clears."""
    if re.fullmatch("[0-7]{1,5}", mode):
        return int(mode, 8), 0o7777 & ~int(mode, 8)
    added = cleared = 0
    for who, changes in re.findall(r"([ugoa]*)((?:[-+=][rwxXst]*)+)", mode):
        # With nobody named, the usual umask keeps the write bit from others.
        scope = sum({_WHO[letter] for letter in ("a" if "a" in who else who)}) or 0o7755
        for operator, letters in re.findall(r"([-+=])(\w*)", changes):
            bits = scope & sum({_WHAT[letter] for letter in letters})
            off = bits if operator == "-" else scope & ~bits if operator == "=" else 0
            on = 0 if operator == "-" else bits
            added, cleared = (added & ~off) | on, (cleared & ~on) | off
    return added, cleared


def follow(duties: Duties, event: Event) -> None:
    program, found, args = event.program, event.options, event.call.args
    if program == "chmod":
        dashed = next((arg for arg in args if re.fullmatch("-[rwxXst]+", arg)), "")
        mode = dashed or ("" if found.has("--reference") else "".join(found.names[:1]))
        saved = not mode or mode.startswith(("$", "`"))
        for word in found.operands if dashed or not mode else found.operands[1:]:
            _chmod(duties, event, word, *((0, 0o7777) if saved else _change(mode)))
    elif code := inline_code(event.call):
        for name, mode in re.findall(r"""\bchmod(?:Sync)?\(\s*['"]([^'"]+)['"],\s*0o([0-7]+)""", code.text):
            _chmod(duties, event, Word(name), *_change(mode))
    elif program in ("mkdir", "install") and found.has("-m"):
        for word in found.operands if program == "mkdir" else found.operands[-1:]:
            _chmod(duties, event, word, _change(found.value("-m"))[0], 0)
    elif program in ("setfacl", "setcap", "chattr") and args:
        path = place_of(event.call, args[-1])
        if program == "setfacl":
            loosens = found.has("-m", "--modify") and not re.search(r":(-+|0)( |$)", event.text)
        else:
            loosens = "-i" in args if program == "chattr" else "-r" not in args
        what = {"setfacl": "an access list entry was added", "setcap": "it was given capabilities"}
        if loosens:
            label = f"{{}} ({what.get(program, 'it is no longer immutable')})"
            duties.open(event, "permission", label, path=path, topic=program)
        else:
            duties.close(
                event, "permission", program, lambda d: "--restore" in event.text or d in duties.under(path)
            )


def _chmod(duties: Duties, event: Event, word: Word, added: int, cleared: int) -> None:
    path = place_of(event.call, word)
    deep = event.options.has("-R") or "/**" in path
    path = path.removesuffix("/**")
    for duty in duties.of("permission", "chmod") if event.worked_on(word) else ():
        rest = remainder(path, duty.path) if duty in duties.under(path) else None
        inside = remainder(duty.path, path) is not None and "*" in path
        if (rest is not None and (deep or (not rest and not duty.deep))) or inside:
            duty.bits &= ~cleared
            duties.drop([] if duty.bits else [duty])
    before = duties.modes.get(posixpath.basename(path))
    private = kind_of_name(path) == "secret" or any(
        duty.kind in ("secret", "dump") for duty in duties.at(path)
    )
    private = private if before is None else not before & _OTHERS_READ
    risky = _SET_ID | (0 if added & _STICKY else _OTHERS_WRITE) | (_OTHERS_READ if private else 0)
    if (loose := added & risky & ~(before or 0)) and (
        opened := duties.open(event, "permission", "{}", path=path, topic="chmod")
    ):
        opened.bits |= loose
        opened.deep |= deep
        # A listing made after the change must not pass for the original.
        duties.modes.setdefault(posixpath.basename(path), 0o600 if private else 0o644)
