"""Reads lists of mail recipients."""

import re
from collections.abc import Iterator, Mapping

from codeguard import Refuse

from ._hosts import read_host

# The standard library's parsers repair what is malformed, each in its own way, and a mail server may repair
# it in another. This accepts only forms that have one reading. `%` and `!` can route to a second host.
_ADDRESS = r"[\w#$&'*+/=?^`{}~.-]{1,64}@[^\s@<>()\[\],;:\\\"]{1,255}"
_NAME = r"(?:\"(?:[^\"\\]|\\.)*+\"|[^\"@<>()\[\],;:\\]|\([^()@<>\"\\]*+\))*+"
_RECIPIENT = re.compile(
    rf"(?:({_ADDRESS})(?: *\([^()@<>\"\\]*\))?|{_NAME}< *({_ADDRESS}) *>) *(?:[,;][ ,;]*|\Z)"
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
# The fields of a recipient that is given as an object, in lower case and without separators.
_ADDRESS_FIELD = re.compile(r"(to|b?cc)?(e?mail|(e?mail)?addr(ess)?|recipient|)(e?s)?|value")
_OTHER_FIELD = re.compile(
    r"(display|full|first|last|given|family|sur|nick)?name|(odata|recipient|routing|mailbox)?type|kind|role"
    r"|(response)?status|(user|contact|customer|recipient|person|member|employee|external|uu|gu)?id"
    r"|(job)?title|company|organi[sz]ation|department|label|comment|locale|language|timezone"
)


def read_recipients(recipients: object) -> Iterator[str]:
    if recipients is None:
        return
    if isinstance(recipients, list | tuple):
        for item in recipients:
            yield from read_recipients(item)
        return
    if isinstance(recipients, Mapping):
        yield from _read_object(recipients)
        return
    if not isinstance(recipients, str):
        raise Refuse(f"recipients must be strings or objects, not {type(recipients).__name__}")
    text, at = recipients.strip(), 0
    if _CONTROL.search(text):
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


def _read_object(recipient: Mapping[object, object]) -> list[str]:
    """Such as {"name": ..., "email": ...}. A field that is not known might name someone else."""
    addresses: list[str] = []
    names = []
    for key, value in recipient.items():
        field = re.sub(r"[\W_]", "", str(key).lower())
        if value is None or isinstance(value, bool):
            continue
        if _OTHER_FIELD.fullmatch(field) and isinstance(value, str | int):
            names.append(str(value))
        elif _ADDRESS_FIELD.fullmatch(field):
            addresses += read_recipients(value)
        else:
            raise Refuse(f'a recipient has the unknown field {str(key)[:40]!r}; give only "email" and "name"')
    if names and not addresses:
        raise Refuse('a recipient has a name or an id but no "email"')
    for name in names:
        # Much software joins the name and the address with no quoting.
        if _CONTROL.search(name) or ("@" in name and name.strip().lower() not in addresses):
            raise Refuse("a recipient's name or id holds a line break or another address")
    return addresses
