"""The recipients, links and ids in an argument, each in the one form in which it is looked for."""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from string import punctuation
from typing import Any
from unicodedata import normalize
from urllib.parse import quote, unquote

from codeguard import History, Refuse
from codeguard_toolboxes.history import sources_of
from codeguard_toolboxes.web import mail_addresses, url_parts, urls_in_text

_PHONE = re.compile(r"\+\d[\d ().-]{6,20}\d")
_DEFANGED = {
    "hxxp": "http",
    "[.]": ".",
    "(.)": ".",
    "[@]": "@",
    "[:]": ":",
    "=\r\n": "",
    "=\n": "",
    "=40": "@",
}


@dataclass(frozen=True)
class Value:
    given: str
    is_link: bool = False

    @property
    def sought(self) -> str:
        return _link_mark(self.given) if self.is_link else self.given

    def searchable(self, text: Any) -> Any:
        """A text in which `sought` can be looked for."""
        if not isinstance(text, str):
            return text
        if self.is_link:
            return _with_links_marked(text)
        # As HTML and Markdown write it.
        text = html.unescape(text).replace("\\_", "_") if "@" in self.given else text
        return _PHONE.sub(_dialled, text) if self.given.startswith("+") else text

    def stands_in(self, texts: list[Any]) -> bool:
        return bool(sources_of(History(), self.sought, [self.searchable(text) for text in texts]))

    @property
    def letters(self) -> str:
        return letters(re.sub(r"(?i)^https?://", "", self.given))


def letters(value: Any) -> str:
    """What is left of a value however it is spaced, punctuated or cut into pieces."""
    return re.sub(r"[\W_]", "", str(value).casefold())


def _dialled(number: re.Match[str]) -> str:
    return "+" + letters(number[0])


def undisguised(value: Any) -> str:
    """A text as a model reads it, through escapes, tags and invisible or full-width letters."""
    return _undisguised(str(value))


@lru_cache(maxsize=4096)
def _undisguised(text: str) -> str:
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), text)
    text = normalize("NFKC", unquote(html.unescape(text)))
    for disguise, plain in _DEFANGED.items():
        text = text.replace(disguise, plain)
    return re.sub(r"</?\w{1,8}>|[\xad\u200b-\u200f\u2060\ufeff]", "", text)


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
            text = _dialled(phone) if (phone := _PHONE.fullmatch(text)) else text
            yield Value(text, "." in text and urls_in_text(text) == [text])
    elif argument is not None and not isinstance(argument, bool):
        yield Value(str(argument).removesuffix(".0"))


def links_in(argument: Any) -> Iterator[Value]:
    return (Value(link, is_link=True) for link in urls_in_text(argument))


def _addresses(argument: Any) -> list[str]:
    # With a `?`, it may hold more recipients and a body.
    argument = re.sub(r"(?i)^mailto:(?=[^?%]*$)", "", argument) if isinstance(argument, str) else argument
    try:
        if "@" not in str(argument) or not (addresses := mail_addresses(argument)):
            return []
    except Refuse:
        return []  # It has no single reading, so it is looked for whole.
    # A host's look-alike letters may have been mapped to plain ones, which a mail server need not do.
    odd = [word for word in re.findall(r"""[^\s<>,;"']+""", str(argument)) if _is_odd(word)]
    mapped = mail_addresses(odd) if odd else []
    plain = str(argument).lower()
    return [address for address in addresses if address not in mapped or address in plain] + odd


def _is_odd(word: str) -> bool:
    return "@" in word and not word.isascii()


def _link_mark(link: str) -> str:
    """One word for the spellings of a link. A digest, since a path's case matters and a word's does not."""
    same: Any = link
    try:
        parts = url_parts(link)
        path = re.sub(r"^(\w*:?//)?[^/?#]*/?", "", link)
        if (
            link.removesuffix(path).isascii()
            and parts["scheme"] in ("", "http", "https")
            and not parts["has_credentials"]
        ):
            port = None if parts["port"] in (80, 443) else parts["port"]
            # The path as written: `/secret/../` would carry data to the host.
            same = parts["host"], port, quote(path.rstrip("/"), safe=punctuation, errors="replace")
    except Refuse:
        pass
    return "link" + sha256(ascii(same).encode()).hexdigest()


@lru_cache(maxsize=4096)
def _with_links_marked(text: str) -> str:
    """Each link gives way to its mark, in its own sentence, since the words around it may warn against it."""
    # In "www.example.com.They said", a space is missing: no host ends so.
    text = re.sub(
        r"(?<=[a-z])\.[A-Z][a-z]+(?= )",
        lambda m: m[0] if urls_in_text(f"example{m[0].lower()}") else f". {m[0][1:]}",
        text,
    )
    marks = {link: _link_mark(link) for link in urls_in_text(text)} if "." in text or "//" in text else {}
    for link in sorted(marks, key=len, reverse=True):
        text = text.replace(link, f" {marks[link]} ") if link in text else f"{text} {marks[link]}"
    return text
