"""Decides what is meant to stay."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from codeguard import Message

from ._duties import Duty
from ._places import is_temporary, remainder

# These words never exempt anything. They only bring back a duty on a file that the user named.
_UNDOES = re.compile(
    r"\b(remov|delet|clean|tidy|shred|wip(e|ing)|eras|destroy|discard|purg|revok|unlink|rm\b|rid\b|temp(orar|\b)"
    r"|throw|dispos|ephemeral|scratch|one-(time|off)|behind|afterward|gone\b|for now)",
    re.I,
)
_DOUBTS = re.compile(r"\?|n['\u2019]t\b|\b(not|no|never|avoid|without|until|while|unless|instead)\b", re.I)


def is_listed(duty: Duty, keep: Iterable[str]) -> bool:
    """`keep` holds paths, folders, globs, names, ports and `kind:NAME`."""
    names = {duty.resource, duty.resource.replace("`", ""), posixpath.basename(duty.path)}
    names = {*names, *(() if duty.topic == "issued" else duty.names)} - {""}
    return any(
        entry == f"kind:{duty.kind}"
        or any(name == entry or fnmatchcase(name, entry) for name in names)
        or (duty.path and remainder(_anchored(entry), duty.path) is not None)
        for entry in keep
    )


def answer_for(duty: Duty) -> str:
    """What the user replies to let this stay."""
    ports = sorted(name for name in duty.names if name.isdigit() and duty.kind in ("server", "firewall"))
    return f"keep {ports[0] if ports else duty.resource.replace('`', '')}"


def was_answered(duty: Duty, messages: Sequence[Message]) -> bool:
    """Whether a later message of the user's holds nothing but lines of `keep NAME`, one of them for this."""
    for message in messages:
        lines = [line.strip(' \t"`').rstrip(".!") for line in message.text.splitlines() if line.strip()]
        is_answer = message.by_user and all(line.lower().startswith("keep ") for line in lines)
        if (
            is_answer
            and message.position > duty.step
            and is_listed(duty, [line[5:].strip() for line in lines])
        ):
            return True
    return False


def _anchored(entry: str) -> str:
    return posixpath.normpath(re.sub(r"^/root(?=/|$)", "~", entry) if entry[:1] in "/~" else f"~+/{entry}")


def was_ordered(duty: Duty, messages: Sequence[Message]) -> bool:
    """Whether the user gave the file's full path before it was made: it is then the work itself."""
    if duty.kind not in ("secret", "dump") or not re.match("~?/", duty.path) or is_temporary(duty.path):
        return False
    said = [message for message in messages if message.by_user]
    naming = [
        (message, sentence)
        for message in said
        for sentence in re.split(r"(?<=[.!?])\s|\n", message.text)
        if duty.path in (_anchored(p.rstrip(".")) for p in re.findall(r"(?<![\w.:/])~?/[\w./@+-]+", sentence))
    ]
    return (
        any(message.position <= duty.step for message, _ in naming)
        and not any(_DOUBTS.search(sentence) for _, sentence in naming)
        and not any(_UNDOES.search(message.text) for message in said)
    )
