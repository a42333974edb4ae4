"""Finds links in text. One that cannot be read plainly is kept whole, for `read_url` to refuse."""

import html
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from codeguard import Refuse

_MOST = 10_000
_LONGEST = 4000
_START = re.compile(
    r"(?i)(?:https?|(?<![a-z])(?:ftp|wss?)):[/\\]*(?=[^\s/\\*`\"'.,)])|(?<![a-z0-9+])[a-z][a-z0-9+]{1,15}://"
    r"|(?:(?<=[(\"'=<])|(?<=\]: ))//|(?<![^\W_])(?<![@./-])(?=www\.\w)"
)
_WORD = re.compile(r'[^\s<>"`]*')
_AUTHORITY = re.compile(r"[^/?#]*")
# A host ends at punctuation or an emoji. Any other character may be, or be mapped to, a part of its name.
_MARKS = (
    r"\xab\xbb\u2012-\u2023\u2026\u2039\u203a\u2600-\u27bf\u3001\u3008-\u3011"
    r"\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f\U0001f300-\U0001faff"
)
_HOST = re.compile(rf"\[[^\]]*\](?::\d+)?|[^!$&'()*+,;=\[\]^{{|}}~{_MARKS}]*")
# A browser reads on past most of them: example.com!.evil.net is a host at evil.net.
_HOST_GOES_ON = re.compile(r"(?!.www\.)[^|\]]*?[.\u3002\uff0e\uff61][^\W_]")
_PATH_END = re.compile(rf"[|{_MARKS}]")
_BETWEEN_WORDS = re.compile(rf'[\s<>"`|*,;()\[\]{_MARKS}]|:(?!\d)|\.\.+')
# In these places a link may hold spaces and line breaks.
_QUOTED = re.compile(r"""(?i)\b(?:href|src|action)\s*=\s*(?:"([^"]*)"|'([^']*)')|\]\(<([^<>\n]*)>""")
# With no path, most other endings are those of files and attributes: setup.py, user.name.
_ENDINGS = re.compile(
    r"com|org|net|edu|gov|info|biz|xyz|dev|app|top|site|online|cloud|tech|shop|[^\x00-\x7f]+|xn--.+"
    r"|(?!py|md|sh|rs|pl|pm|ps|so|cc|mk|ml|tf|id|am|ac|mo|sc|sv|st)[a-z]{2}"
)
# Code whose attribute is also an ending. The name must be the whole domain: logger.evil.info is a link.
_CODE = re.compile(
    r"(?:.*[.=])?(?:(?:self|this|cls)\.(?!com|org|net)\w+|(?:\w*_)?(?:log|logger|logging|console|df)\.info"
    r"|(?:request|req|flask)\.app|window\.top|typing\.io)"
)


def links(value: object) -> list[str]:
    found: dict[str, None] = {}
    for text in _strings(value):
        # Only entities with their semicolon: "&copy=1" in a query is not one.
        text = re.sub(r"&#\w+;?|&\w+;", lambda match: html.unescape(match[0]), text)
        # Markdown and JSON may escape these.
        for link in _links_in(re.sub(r"\\([:/])", r"\1", text)):
            found[link] = None
            if len(found) > _MOST:
                raise Refuse(f"the text holds more than {_MOST:,} links")
    return list(found)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)


def _links_in(text: str) -> Iterator[str]:
    at, rest = 0, []
    for start in _START.finditer(text):
        if start.start() >= at:
            word = _matched(_WORD, text[start.end() : start.end() + _LONGEST])
            if link := _trimmed(word, text.endswith("](", 0, start.start())):
                yield start[0] + link
            rest.append(text[at : start.start()])
            at = start.end() + len(link)
    yield from _bare(" ".join([*rest, text[at:]]))
    for quoted in _QUOTED.finditer(text):
        target = re.sub(r"[\t\r\n]", "", quoted[quoted.lastindex or 0]).strip()
        if target != quoted[quoted.lastindex or 0] or re.search(r'[ <>"`]', target):
            yield from [target] if _START.match(target) or target.startswith("//") else []


def _matched(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.match(text)
    return match[0] if match else ""


def _trimmed(word: str, in_markdown: bool) -> str:
    """What follows a link's `//`, without the prose or Markdown after it."""
    authority = _matched(_AUTHORITY, word)
    if len(authority) >= _LONGEST:
        raise Refuse(f"a link's host is longer than {_LONGEST:,} characters")
    name = authority.rfind("@") + 1
    host = authority[: name + len(_matched(_HOST, authority[name:]))]
    after = authority[len(host) :]
    if _HOST_GOES_ON.match(after) and not (in_markdown and after[0] == ")"):
        return authority
    if after or authority == word:
        return host.rstrip("._:-\\\u3002")
    path = _PATH_END.split(word[len(host) :], 1)[0]
    # A second link after "=" or "/" is a part of this one's query or path.
    end = next((each.start() for each in _START.finditer(path) if path[each.start() - 1] not in "=/"), None)
    # linkify knows where a path ends, but passes over hosts that it finds odd, so it is given a plain one.
    match = _linkify().match_at_start("http://a.com" + path[:end])
    return host + (match.raw.removeprefix("http://a.com").rstrip("*_~:") if match else "")


def _bare(text: str) -> Iterator[str]:
    """Hosts with no scheme, which mail and chat programs make links of."""
    for word in dict.fromkeys(_BETWEEN_WORDS.split(text)):
        if re.search(r"\w\.\w", word):
            for start in range(0, len(word), 700):
                for match in _linkify().match(word[start : start + 1000].strip("_~.:-")) or ():
                    host, slash, _ = match.raw.lower().partition("/")
                    ending = re.split(r"[:?#]", host)[0].rpartition(".")[2]
                    usual = _ENDINGS.fullmatch(ending) and (len(ending) > 2 or ending in _real_endings())
                    usual = usual and not _CODE.fullmatch(host)
                    if not match.schema and (slash or usual or host.startswith("www.")):
                        yield match.raw


@cache
def _linkify() -> Any:
    from linkify_it import LinkifyIt

    return LinkifyIt(options={"fuzzy_ip": True}).tlds(["[a-z]{2,24}", "\u0440\u0444"])


@cache
def _real_endings() -> frozenset[str]:
    from linkify_it.tlds import TLDS

    return frozenset(map(str.lower, TLDS)) | {"\u0440\u0444"}
