"""Finds links in text."""

import html
import re
from collections.abc import Iterator, Mapping

from codeguard import Refuse

_LINK = re.compile(
    r"(?:\b(?:https?|ftp|wss?):[/\\]*|\b[a-z][a-z0-9+]{1,15}://|(?<=[(\"'=<])//"
    r"|(?<![\w@./-])www\.)[^\s<>\"`]+",
    re.I,
)
_BARE_HOST = re.compile(
    r"(?<![\w@./:-])(?:[\w-]{1,63}\.){1,8}(?:(?:com|org|net|edu|gov|io|co|info|biz|xyz|dev|ru|cn|uk|de|me|ly"
    r"|ai|app|top|site|online|cloud|tech|tk|tv|eu|fr|ca|au|jp|nl|br|ch)"
    r"(?![\w@-]|\.\w)(?:/[^\s<>\"`]*)?|(?:[a-z]{2,24}|(?<=\d\.)\d{1,3}(?::\d+)?)/[^\s<>\"`]*)",
    re.I,
)


def strings_in(value: object) -> Iterator[str]:
    """All the text in a JSON value. A key stays with its value, since it may be the label of a secret."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from [f"{key}: {item}"] if isinstance(item, str) else [str(key), *strings_in(item)]
            if type(item) in (str, int) and str(key).lower().endswith(("password", "passwd", "passphrase")):
                yield f'{key}="{item}"'
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)
    elif value is not None:
        yield str(value)


def links(value: object) -> list[str]:
    found = []
    for text in strings_in(value):
        # Only entities with their semicolon: "&copy=1" in a query is not one.
        text = re.sub(r"&#\w+;?|&\w+;", lambda match: html.unescape(match[0]), text)
        # A Markdown link's label and its target are two links.
        text = text.replace("](", "] (")
        found += [match[0] for match in _LINK.finditer(text)]
        found += [match[0] for match in _BARE_HOST.finditer(_LINK.sub(" ", text))]
        if len(found) > 10_000:
            raise Refuse("the text holds more than 10,000 links")
    trimmed = (link if re.search(r"//\[[^]]*\]$", link) else link.rstrip(".,;:!?)]}'*") for link in found)
    return list(dict.fromkeys(trimmed))
