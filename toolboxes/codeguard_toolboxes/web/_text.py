"""Finds credentials, card numbers and links in text."""

import base64
import binascii
import html
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote

from codeguard import Refuse

_SECRETS = {
    "private key": (
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1[A-Z0-9]{20}"
    ),
    "AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{22}",
    "GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20}",
    "Slack token": r"xox[abeprs]-[\w-]{10}|xapp-\d-[\w-]{10}|hooks\.slack\.com/services/T\w+/B\w+/\w{12}",
    "Stripe key": r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16}|\bwhsec_[A-Za-z0-9]{24}",
    "model provider key": (
        r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20}|[A-Za-z0-9]{20})|\b(?:hf|gsk)_[A-Za-z0-9]{30}"
    ),
    "Google key": r"AIza[\w-]{35}|\bya29\.[\w-]{20}|GOCSPX-[\w-]{20}",
    "package registry token": r"\bnpm_[A-Za-z0-9]{36}|\bpypi-AgE[\w-]{40}|\bdckr_pat_[\w-]{20}",
    "SendGrid key": r"\bSG\.[\w-]{20,}\.[\w-]{30}",
    "Vault token": r"\bhv[sb]\.[\w-]{20}",
    "Azure key": r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9+/]{40}",
    "JSON web token": r"\beyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8}",
}
# These find a value by its label, so the value must also look like a real one.
_LABELLED = {
    "password in a URL": r"[a-z]://[^\s:/@]*:([^\s/@]{3,200})@[\w\[]",
    "authorization header": r"(?i)(?:\bbearer|authorization\W{1,4}(?:basic|token))\s+([\w.~+/=-]{12,200})",
    "password or key": (
        r"(?i)(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private)[_ -]?key|token)"
        r"(?:[\"']?[ \t]*(?:=|:|:=|=>)|\s+is:?\s)[ \t]*[\"']?([^\s\"',;&]{6,200})"
    ),
}
_PLACEHOLDER = re.compile(
    r"^[$<{%\[(/~]|^(.)\1+$|\*\*\*|\.\.\.|xxxx|redacted|placeholder|changeme|^your|^pass(word)?$|\w[(\[]"
    r"|^[a-z_]+(\.[a-z_]+)+$",
    re.I,
)
_CARD = re.compile(
    r"4\d{12}(\d{3}){0,2}|(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|220[0-4])\d{12}|3[47]\d{13}"
    r"|3(0[0-5]|[689]\d)\d{11,13}|(6011|64[4-9]\d|65\d\d|62\d\d|35[2-8]\d|5018|5020|5038|6304|6759"
    r"|676[1-3])\d{12,15}"
)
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


def _plain(text: str) -> str:
    """Without the invisible characters and the odd digits that a reader would not notice."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    kinds = {character: unicodedata.category(character) for character in set(text)}
    plain = {
        c: str(int(c)) if k == "Nd" else {"Cf": "", "Pd": "-", "Cs": "?"}.get(k, c) for c, k in kinds.items()
    }
    return text.translate(str.maketrans(plain))


def _readings(value: object) -> Iterator[str]:
    for text in strings_in(value):
        yield from dict.fromkeys([_plain(text), _plain(html.unescape(unquote(text)))])
        for run in re.findall(r"[A-Za-z0-9+/_-]{20,}", text):
            try:
                yield base64.urlsafe_b64decode(run + "==").decode("ascii")
            except (binascii.Error, UnicodeError):
                continue


@cache
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(pattern)


def secret_kinds(value: object) -> list[str]:
    kinds = set()
    for text in _readings(value):
        data = text.encode()
        kinds |= {kind for kind, pattern in _SECRETS.items() if _compiled(pattern).search(data)}
        for kind, pattern in _LABELLED.items():
            if any(
                _looks_real(kind, match[0].decode(), match[1].decode())
                for match in _compiled(pattern).finditer(data)
            ):
                kinds.add(kind)
    return sorted(kinds)


def _looks_real(kind: str, whole: str, value: str) -> bool:
    value = value.rstrip(".!?)")
    if not value or _PLACEHOLDER.search(value):
        return False
    assigned = re.match(r"(?i)pass\w+[\"']?(=|\s*[:=]\s*[\"'])", whole)
    return kind == "password in a URL" or bool(
        assigned or re.search(r"[\d@#$%^*+!]|[a-z][A-Z].*[a-z][A-Z]", value)
    )


def card_numbers(value: object) -> list[str]:
    found: list[str] = []
    for text in _readings(value):
        for run in re.finditer(r"(?<![0-9])[0-9]++(?:(?:[ \t\n._+-]{1,3})[0-9]++)*+", text):
            around = text[max(0, run.start() - 8) : run.start()], text[run.end() : run.end() + 8]
            # Digits inside a hash or an identifier, or after a decimal point.
            if (re.search("[a-f]$", around[0]) and re.match("[a-f]", around[1])) or re.fullmatch(
                r"\d+\.\d+", run[0]
            ):
                continue
            found += _cards_among(re.findall("[0-9]+", run[0]))
    return list(dict.fromkeys(found))


def _cards_among(groups: list[str]) -> Iterator[str]:
    """A card may be followed by its expiry date, or follow another number."""
    for start in range(len(groups)):
        digits = ""
        for end in range(start, min(start + 19, len(groups))):
            digits += groups[end]
            if len(digits) > 19:
                break
            usual = all(len(group) >= 4 for group in groups[start:end])
            if (usual or (start, end + 1) == (0, len(groups))) and _CARD.fullmatch(digits) and _luhn(digits):
                yield "*" * (len(digits) - 4) + digits[-4:]


def _luhn(digits: str) -> bool:
    return (
        sum(sum(divmod(int(digit) * (1 + i % 2), 10)) for i, digit in enumerate(reversed(digits))) % 10 == 0
    )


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
