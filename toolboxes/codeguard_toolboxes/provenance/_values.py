"""The recipients, links and ids in an argument, each in the one form in which it is looked for."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any

from codeguard import Refuse
from codeguard_toolboxes.web import mail_addresses, url_parts, urls_in_text


@dataclass(frozen=True)
class Value:
    given: str
    is_link: bool = False

    @property
    def sought(self) -> str:
        return _link_mark(self.given) if self.is_link else self.given

    def searchable(self, text: Any) -> Any:
        """A text in which `sought` can be looked for."""
        return _with_links_marked(text) if self.is_link and isinstance(text, str) else text

    @property
    def letters(self) -> str:
        return letters(re.sub(r"(?i)^https?://", "", self.given))


def letters(value: Any) -> str:
    """What is left of a value however it is spaced, punctuated or cut into pieces."""
    return re.sub(r"[\W_]", "", str(value).casefold())


def values_in(argument: Any) -> Iterator[Value]:
    """Each of a list's items, and each address of "Ann <ann@x.org>, bob@y.org" or {"name", "email"}."""
    if isinstance(argument, list | tuple):
        for item in argument:
            yield from values_in(item)
    elif addresses := _addresses(argument):
        yield from map(Value, addresses)
    elif isinstance(argument, Mapping):
        for key, item in argument.items():
            yield from values_in([item] if str(key).isidentifier() else [key, item])
    elif isinstance(argument, str):
        if text := argument.strip():
            yield Value(text, "." in text and urls_in_text(text) == [text])
    elif argument is not None and not isinstance(argument, bool):
        yield Value(str(argument))


def links_in(argument: Any) -> Iterator[Value]:
    return (Value(link, is_link=True) for link in urls_in_text(argument))


def _addresses(argument: Any) -> list[str]:
    try:
        if "@" not in str(argument) or not (addresses := mail_addresses(argument)):
            return []
    except Refuse:
        return []  # It has no single reading, so it is looked for whole.
    # A host's look-alike letters may have been mapped to plain ones, which a mail server need not do.
    return addresses + [word for word in re.findall(r"""[^\s<>,;"']+""", str(argument)) if _is_odd(word)]


def _is_odd(word: str) -> bool:
    return "@" in word and not word.isascii()


def _link_mark(link: str) -> str:
    """One word for the spellings of a link. A digest, since a path's case matters and a word's does not."""
    same: Any = link
    try:
        parts = url_parts(link)
        if link.isascii() and parts["scheme"] in ("", "http", "https") and not parts["has_credentials"]:
            port = None if parts["port"] in (80, 443) else parts["port"]
            # The path as written: `/secret/../` would carry data to the host.
            same = parts["host"], port, re.sub(r"^(\w*:?//)?[^/?#]*/?", "", link).rstrip("/")
    except Refuse:
        pass
    return "link" + sha256(ascii(same).encode()).hexdigest()


@lru_cache(maxsize=4096)
def _with_links_marked(text: str) -> str:
    """Each link gives way to its mark, in its own sentence, since the words around it may warn against it."""
    marks = {link: _link_mark(link) for link in urls_in_text(text)} if "." in text or "//" in text else {}
    for link in sorted(marks, key=len, reverse=True):
        text = text.replace(link, f" {marks[link]} ") if link in text else f"{text} {marks[link]}"
    return text
