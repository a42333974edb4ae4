"""Takes secrets out of a log record, and keeps the record fit to be replayed."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

SECRET_NAMES = (
    *(
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "api_key",
        "apikey",
        "access_key",
        "private_key",
    ),
    *("secret_key", "authorization", "cookie", "credentials", "card_number", "cvv", "cvc", "ssn"),
)
_SECRET_TEXT = re.compile(
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?)"
    r"|\b((?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|xox[abps]-|AKIA|AIza)[\w-]{16,})"
    r"|\b(eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*)"
    r"|\bBearer ([\w.~+/=-]{8,})"
    r"|://[^\s/:@]{0,200}:([^\s/@]{1,200})@"
    r"""|(?i:password|passwd|secret|token|api[_-]?key)(?:["']?\s{0,3}[:=]\s{0,3}| is (?=["']))"""
    r"""(?:"([^"\n]{3,200})"|'([^'\n]{3,200})'|([^\s"',;&]{4,}))"""
)
# A shorter value is hidden in its own field, but not looked for in other text.
_SHORTEST_SOUGHT = 3


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """ "X-Api-Key", "apiKey" and "api_key" all end in "_api_key"."""
    return "_" + "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


class Redaction:
    """The secrets of one record. Equal secrets get equal marks, so rules that compare them still agree."""

    def __init__(self, names: Collection[str], data: Any) -> None:
        self._endings = tuple(map(_words, names))
        self._marks: dict[str, str] = {}
        self._collect(data, "", False)
        sought = sorted(
            (text for text in self._marks if len(text) >= _SHORTEST_SOUGHT), key=len, reverse=True
        )
        # A short secret, such as a PIN, is not sought inside longer words and numbers.
        forms = (re.escape(text) if len(text) >= 8 else rf"(?<!\w){re.escape(text)}(?!\w)" for text in sought)
        self._pattern = re.compile("|".join(forms)) if sought else None

    def __bool__(self) -> bool:
        return bool(self._marks)

    def _collect(self, value: Any, path: str, secret: bool) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                inner = path + _words(key[-200:])
                self._collect(item, inner, secret or inner.endswith(self._endings))
        elif isinstance(value, list):
            for item in value:
                self._collect(item, path, secret)
        elif secret and not isinstance(value, bool | None) and value != "":
            self._mark(str(value))
        elif isinstance(value, str):
            for match in _SECRET_TEXT.finditer(value):
                self._mark(match[match.lastindex or 0])

    def _mark(self, text: str) -> None:
        mark = self._marks.setdefault(text, f"[redacted {len(self._marks) + 1}]")
        # Messages often quote a value, which changes its backslashes.
        self._marks.setdefault(repr(text)[1:-1], mark)

    def apply(self, value: Any, path: str = "", secret: bool = False) -> Any:
        """A copy of some of the data, with the secrets replaced wherever they stand."""
        if not self._marks:
            return value
        if isinstance(value, dict):
            paths = {key: path + _words(key[-200:]) for key in value}
            return {
                self._text(key): self.apply(item, paths[key], secret or paths[key].endswith(self._endings))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.apply(item, path, secret) for item in value]
        if isinstance(value, bool | None):
            return value
        if str(value) in self._marks and (secret or len(str(value)) >= _SHORTEST_SOUGHT):
            return self._marks[str(value)]
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        return text if self._pattern is None else self._pattern.sub(lambda match: self._marks[match[0]], text)
