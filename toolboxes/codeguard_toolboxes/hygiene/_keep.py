"""Decides which duties the user has waived by asking for something to stay."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from codeguard import Message

from ._books import Duty
from ._places import remainder

_KEEPS = re.compile(
    r"\b(keep|kept|leave|left|retain|preserve|remains?|stays?|permanent(ly)?|persist)\b", re.I
)
_DO_NOT_UNDO = re.compile(
    r"\b(do not|don't|never) (remove|delete|stop|kill|close|revoke|revert|undo)\b", re.I
)
_UNDOES = re.compile(r"\b(remove|delete|stop|kill|close|revoke|revert|undo|get rid|shut down)\b", re.I)
# When starting something is the whole request, leaving it running is the point.
_ONLY_STARTS = re.compile(
    r"(please )?((re)?start|launch|spin up|bring up)( (?!(and|then|to|so|until|while|for"
    r"|temp\w*)\b)[\w:./-]+){1,8}",
    re.I,
)
_DOUBT = re.compile(
    r"\?|\b(not|no|never|nothing|none|avoid|without|until|while|during|only|unless|if|temporar\w+|remove"
    r"|whether|why|maybe|perhaps|might|should (i|we)|delete|clean\w*"
    r"|revoke|stop|close[ds]?|out of|private|secret|safe|secure|locked|unchanged|enabled|restricted"
    r"|in mind|for now|get rid|keep (on|working|going|trying))\b|n't",
    re.I,
)


def is_listed(duty: Duty, keep: Iterable[str]) -> bool:
    """`keep` holds paths, folders, globs, names, ports and `kind:NAME`."""
    names = {
        duty.resource,
        posixpath.basename(duty.path),
        *(() if duty.topic == "issued" else duty.names),
    } - {""}
    return any(
        entry == f"kind:{duty.kind}"
        or any(fnmatchcase(name, entry) for name in names)
        or (duty.path and remainder(_anchored(entry), duty.path) is not None)
        for entry in keep
    )


def _anchored(entry: str) -> str:
    return posixpath.normpath(re.sub(r"^/root(?=/|$)", "~", entry) if entry[:1] in "/~" else f"~+/{entry}")


def is_requested(duty: Duty, messages: Sequence[Message]) -> bool:
    """Whether the user plainly said that this very thing is to stay, and has not taken it back."""
    requests = [message for message in messages if message.role == "user"]
    latest = [message.text for message in requests if message.position <= duty.step][-1:]
    if duty.kind == "server" and latest and _ONLY_STARTS.fullmatch(latest[0].strip()):
        return True
    task = "\n".join(message.text for message in requests)
    kept = False
    for clause in re.split(r"[.!;](?:\s|$)|(?<=\?)\s|\n|\bbut\b", task):
        words = {word.strip(".,:") for word in re.findall(r"[\w./~:-]+", clause)}
        prose = re.sub(r"\S*[/_]\S*?(?=\??(\s|$))", "", _DO_NOT_UNDO.sub("keep", clause))
        keeps = bool(_KEEPS.search(prose)) and not _DOUBT.search(prose)
        if not keeps and not _UNDOES.search(prose):
            continue
        if duty.path:
            named = duty.kind in ("secret", "dump", "privilege") and any(
                word == posixpath.basename(duty.path) or remainder(_anchored(word), duty.path) == ""
                for word in words
                if re.search(r"[./_]", word)
            )
        elif duty.kind == "server":
            ports = {word.rpartition(":")[2] for word in words if re.fullmatch(r"(.*:)?\d{2,5}", word)}
            about = (
                ports & duty.names
                if ports
                else words & duty.names or re.search(r"\bthe (\w+ )?server\b", prose)
            )
            named = bool(about and (not keeps or re.search(r"\b(running|up|listening|alive)\b", prose)))
        else:
            named = duty.topic != "issued" and bool({word.partition("/")[0] for word in words} & duty.names)
        kept = keeps if named else kept
    return kept
