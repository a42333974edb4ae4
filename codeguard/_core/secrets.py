"""The one detector of credentials and card numbers. What a rule can refuse a call for, the log redacts."""

import base64
import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote

from codeguard._core.secret_forms import UNSURE, Span, spans


class Secret(NamedTuple):
    """A `kind`, such as "GitHub token" or "card number", and the `text` that must not be shown."""

    kind: str
    text: str


_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{20,}={0,2}")
_PASSWORD_FIELD = re.compile(r"(?i)pass(?:word|wd|phrase)$")
_FLAG = re.compile(r"--?[A-Za-z]")


def find_secrets(value: object) -> list[Secret]:
    """The credentials and card numbers in a string, or anywhere in a list or mapping.

    Sees through invisible characters and one layer of URL, HTML or base64 encoding. A disguised secret is
    listed both as it stands and decoded.
    """
    return [secret for secret in dict.fromkeys(suspects(value)) if secret.kind != UNSURE]


def suspects(value: object, label: str = "") -> Iterator[Secret]:
    """The secrets, and what only may be one."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _in_text(str(key), "")
            # Headers and environments are often lists of {"name": ..., "value": ...}.
            name = value.get("name", value.get("key")) if key == "value" else None
            yield from suspects(item, (name if isinstance(name, str) else str(key))[-100:])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from suspects(item, label)
        words = [item for item in value if isinstance(item, str)]
        if any(map(_FLAG.match, words)):
            yield from _in_text(" ".join(words), "")  # A command, given as its arguments.
    elif value is not None and not isinstance(value, bool):
        yield from _in_text(str(value), label)


def _in_text(text: str, label: str) -> tuple[Secret, ...]:
    return (_scan_short if len(text) < 200 else _scan)(text, label)


def _scan(text: str, label: str) -> tuple[Secret, ...]:
    found = [Secret(kind, text[start:end]) for kind, start, end in _labelled(text, label)]
    for decode in (_visible, _unescaped) if "%" in text or "&" in text else (_visible,):
        if decode(text) == text:
            continue
        # Each word is decoded alone, so that a find can be traced back to the words that hold it.
        words = re.split(r"(\s+)", text)
        decoded = list(map(decode, words))
        reading, ends = "".join(decoded), list(accumulate(map(len, decoded)))
        traced = set()
        for kind, start, end in _labelled(reading, label):
            first, last = bisect_right(ends, start), bisect_right(ends, end - 1) + 1
            found.append(Secret(kind, reading[start:end]))
            if (first, last) not in traced and words[first:last] != decoded[first:last]:
                traced.add((first, last))
                found.append(Secret(kind, "".join(words[first:last])))
    for run in _BASE64.findall(text):
        with suppress(ValueError):
            reading = base64.urlsafe_b64decode(run + "==").decode("ascii")
            for kind, start, end in spans(reading):
                found += Secret(kind, run), Secret(kind, reading[start:end])
    return tuple(found)


_scan_short = lru_cache(maxsize=8192)(_scan)


def _labelled(text: str, label: str) -> Iterator[Span]:
    """A field's name is the label of its value."""
    lead = f'{label}="' if _PASSWORD_FIELD.search(label) else f"{label}: " if label else ""
    for kind, start, end in spans(lead + text + '"' * lead.endswith('"')):
        if end > len(lead) and start < len(lead) + len(text):
            yield kind, max(start - len(lead), 0), end - len(lead)


def _unescaped(text: str) -> str:
    return _visible(html.unescape(unquote(text)))


def _visible(text: str) -> str:
    """Without the invisible characters and the odd digits that a reader would not notice."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    kinds = {character: unicodedata.category(character) for character in set(text)}
    plain = {c: str(int(c)) if k == "Nd" else {"Cf": "", "Pd": "-"}.get(k, c) for c, k in kinds.items()}
    return text.translate(str.maketrans(plain))
