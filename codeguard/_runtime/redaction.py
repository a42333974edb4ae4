"""Takes secrets out of what is logged, and keeps it fit to be replayed."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from codeguard._core.secret_forms import HARMLESS_NAME
from codeguard._core.secrets import Secret, suspects
from codeguard._core.values import split_camel_case

# Whatever stands in a field whose name ends so is hidden, however harmless it looks.
_SECRET_NAME = re.compile(
    r"(?:(?:pass_?(?:word|wd|phrase)|secret|(?:api|access|private|secret)_?key|cookie|credential|card_?number)s?"
    r"|token|(?:api|access|auth|refresh)_?tokens|authorization|_(?:pwd|pass|cvv|cvc|ssn))$"
)
# A shorter value is hidden in its own field, but not looked for in other text.
_SHORTEST_SOUGHT = 3
_SURROGATE = re.compile("[\ud800-\udfff]")
_WORD = re.compile(r"\w")


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """ "X-Api-Key", "apiKey" and "api_key" all end in "_api_key"."""
    return "_" + "_".join(re.findall(r"[^\W_]+", split_camel_case(name).lower()))


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(_words(name))) and not HARMLESS_NAME.search(name)


class Redaction:
    """The secrets of one conversation. Equal secrets get equal marks, so rules that compare them agree."""

    def __init__(self, names: Collection[str]) -> None:
        self._endings = tuple(map(_words, names))
        self.marks: dict[str, str] = {}
        # Each searches for some of the secrets at once. They halve in size, so that few are ever rebuilt.
        self._searches: list[tuple[list[str], Any]] = []

    def find(self, value: Any) -> list[Secret]:
        """What is to be hidden in JSON values."""
        return [*suspects(value), *self._named(value, "", False)]

    def _named(self, value: Any, path: str, secret: bool) -> Iterator[Secret]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._named(item, *self._enter(path, secret, key, item))
        elif isinstance(value, list):
            for item in value:
                yield from self._named(item, path, secret)
        elif secret and not isinstance(value, bool | None) and value != "":
            yield Secret("", str(value))

    def _enter(self, path: str, secret: bool, key: str, item: Any) -> tuple[str, bool]:
        path += _words(key[-200:])
        folder = key.lower() == "pwd" and isinstance(item, str) and item.startswith("/")
        return path, secret or path.endswith(self._endings) or (_is_secret(key[-200:]) and not folder)

    def learn(self, secrets: list[Secret]) -> list[str]:
        """Hide these from now on. Returns the texts that are new."""
        new = []
        for kind, text in sorted(secrets, key=lambda secret: not secret.kind):
            mark = self.marks.get(text) or f"[redacted {len(self.marks) + 1}{kind and ': '}{kind}]"
            # Messages often quote a value, which changes its backslashes.
            for form in (text, repr(text)[1:-1]):
                if form not in self.marks:
                    self.marks[form] = mark
                    new += [form] * (len(form) >= _SHORTEST_SOUGHT)
        if sought := new:
            from ahocorasick_rs import AhoCorasick, Implementation

            while self._searches and len(self._searches[-1][0]) < 2 * len(sought):
                sought = self._searches.pop()[0] + sought
            texts = [_SURROGATE.sub("?", text) for text in sought]
            self._searches.append((sought, AhoCorasick(texts, implementation=Implementation.ContiguousNFA)))
        return new

    def apply(self, value: Any, path: str = "", secret: bool = False) -> Any:
        """JSON values with the secrets replaced wherever they stand."""
        if not self.marks or isinstance(value, bool | None):
            return value
        if isinstance(value, dict):
            return {
                self.text(key): self.apply(item, *self._enter(path, secret, key, item))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.apply(item, path, secret) for item in value]
        if str(value) in self.marks and (secret or len(str(value)) >= _SHORTEST_SOUGHT):
            return self.marks[str(value)]
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        """The text with a mark for each secret in it."""
        plain = text if text.isascii() else _SURROGATE.sub("?", text)
        places = [
            (start, -end, sought[index])
            for sought, search in self._searches
            for index, start, end in search.find_matches_as_indexes(plain, overlapping=True)
            if end - start >= 8 or _stands_alone(text, start, end)
        ]
        parts: list[str] = []
        at = 0
        for start, end, secret in sorted(places):
            if -end > at:
                parts += text[at:start], self.marks[secret]
                at = -end
        return "".join(parts) + text[at:]


def _stands_alone(text: str, start: int, end: int) -> bool:
    """A short secret, such as a PIN, is not sought inside longer words and numbers. It may follow `-p`."""
    before = text[max(start - 2, 0) : start]
    return not _WORD.match(text, end) and (before[:1] == "-" or not _WORD.match(before[-1:]))
