"""Reads lists of mail recipients."""

import re
from collections.abc import Iterator

from codeguard import Refuse

from ._hosts import read_host

# The standard library's parsers repair what is malformed, each in its own way, and a mail server may repair
# it in another. This accepts only forms that have one reading. `%` and `!` can route to a second host.
_ADDRESS = r"[\w#$&'*+/=?^`{}~.-]{1,64}@[^\s@<>()\[\],;:\\\"]{1,255}"
_NAME = r"(?:\"(?:[^\"\\]|\\.)*+\"|[^\"@<>()\[\],;:\\]|\([^()@<>\"\\]*+\))*+"
_RECIPIENT = re.compile(
    rf"(?:({_ADDRESS})(?: *\([^()@<>\"\\]*\))?|{_NAME}< *({_ADDRESS}) *>) *(?:[,;][ ,;]*|\Z)"
)


def read_recipients(recipients: object) -> Iterator[str]:
    if recipients is None:
        return
    if isinstance(recipients, list | tuple):
        for item in recipients:
            yield from read_recipients(item)
        return
    if not isinstance(recipients, str):
        raise Refuse(f"recipients must be strings, not {type(recipients).__name__}")
    text, at = recipients.strip(), 0
    if re.search(r"[\x00-\x1f\x7f\x85\u2028\u2029]", text):
        raise Refuse("a recipient holds a line break or another control character")
    while at < len(text):
        match = _RECIPIENT.match(text, at)
        if not match or "=?" in (match[1] or match[2]):
            raise Refuse(
                f"the recipient {text[at : at + 80]!r} is not a plain address such as ann@example.com"
            )
        local, _, domain = (match[1] or match[2]).partition("@")
        # Only ASCII is lowered: the Kelvin sign would otherwise become a k.
        yield local.encode().lower().decode() + "@" + read_host(domain)
        at = match.end()
