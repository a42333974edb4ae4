"""What secrets look like in plain text. Every search here takes time in proportion to the text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

# A kind, and where its text starts and ends.
Span = tuple[str, int, int]

CARD = "card number"
# A plain word after a label, as in "token: expired". No call is refused for it, but it is kept out of logs.
UNSURE = ""
_PASSWORD = "password or key"

# Services' tokens come from detect-secrets. These are the forms that it lacks, or knows at one length only.
_TOKENS = {
    "private key": r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{16,}",
    "GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w+)*",
    "Slack token": r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}|hooks\.slack\.com/services/T\w+/B\w+/\w{12,}",
    "Stripe key": r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|\bwhsec_[A-Za-z0-9]{24,}",
    "model provider key": (
        r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{16}[\w-]*)"
        r"|\b(?:hf_|gsk_|r8_|xai-|pplx-)[A-Za-z0-9]{30,}"
    ),
    "Google key": r"AIza[\w-]{16,}|\bya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    "package registry token": r"\bnpm_[A-Za-z0-9]{36,}|\bpypi-AgE[\w-]{40,}|\bdckr_pat_[\w-]{20,}",
    "SendGrid key": r"\bSG\.[\w-]{20,}\.[\w-]{30,}",
    "Vault token": r"\bhv[sb]\.[\w-]{20,}",
    "Azure key": r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9+/=]{40,}",
    "JSON web token": r"\beyJ[\w-]{8,}\.[\w-]{7,}\.[\w-]*",
    "service token": (
        r"\b(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|dapi|lin_api_|ntn_|sbp_|glsa_|dp\.pt\.|pul-|PMAK-|ATATT3|AKCp)"
        r"[A-Za-z0-9]{24}[\w=-]*"
    ),
}
# Its rules for what is no secret (addresses, account ids, any word that starts with APA),
# and for what is read more closely here.
_UNUSED_RULES = (
    *("IPPublicDetector", "TwilioKeyDetector", "ArtifactoryDetector", "BasicAuthDetector"),
    *("PrivateKeyDetector", "JwtTokenDetector", "NpmDetector"),
)
_LONG_WORD = re.compile(r"[\w+/.-]{16}")
_RANDOM_WORD = re.compile(r"[A-Za-z0-9]{16}|[a-z]\d+[A-Z]|[A-Z]\d+[a-z]")
_PRIVATE_KEY = re.compile(
    r"-{4,5} ?BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?s:.*?)(?:END [A-Z0-9 ]{0,40}-{4,5}|\Z)"
    r"|PuTTY-User-Key-File-\d(?s:.*?)(?:Private-MAC: \w+|\Z)"
)
# The decision log's mark stands for the secret that it replaced, so that a refusal replays as one.
_MARK = re.compile(r"\[redacted \d+: ([\w ()-]{1,50})\]")

_VALUE = r"""(?:\\?"(?P<a>[^"\n]{1,500}?)\\?"|'(?P<b>[^'\n]{1,500})'|["']?(?P<c>%s++))"""
_CLUE = re.compile(
    r"pass|pw|secret|key|token|bearer|identified|cookie|sig=|sql|auth|securestring|/user:|://|\s-[-a-z]"
)
_LABEL = re.compile(
    r"(?i:(?P<label>pass(?:word|wd|phrase)?|pwd|_pw|secret|token"
    r"|(?:api|access|secret|private|account|encryption|signing|master)[_ -]?key)"
    r"""(?:_base)?(?:\\?["']\]?|\*\*|: str(?= =))?"""
    r"""(?P<sign>[ \t]{0,20}(?::=|=>|=(?!=)|:(?:\*\*(?= ))?)|\s+is:?\s|>)[ \t]{0,20})"""
    + _VALUE
    % r"""(?:[^\s"',;&<\\]|\\(?![nr"]))"""
)
_HEADING = re.compile(
    r"(?i)(?:\w{1,20}[_ -]){0,3}(?:(?P<password>pass(?:word|wd|phrase)|pwd)|secret|token"
    r"|(?:api|access|secret)[_ -]?key)(?: \([\w ]{1,20}\))?"
)
_WORD = _VALUE % r"""[^\s"';|]"""
_ANY = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?\s"
# How programs take a password, up to where it starts.
_COMMANDS = (
    r"(?<!\S)--?(?:\w{1,20}-){0,2}(?:password|passwd|passphrase|(?:store|key)?pass) +(?!-)",
    rf"\bcurl\b{_ANY}(?:-[A-Za-z]{{0,4}}[uU] *|--(?:proxy-)?user[ =])[\"']?[^\s:]*:",
    rf"\bhttps?(?= ){_ANY}(?:-a|--auth)[ =][\"']?[^\s:]*:",
    rf"\b(?:mysql|mariadb|7z|(?:un)?rar\b)[\w-]{{0,10}}{_ANY}-p",
    rf"\b(?:(?:mongo\w{{0,8}}|(?:docker|podman|az|oc|registry) login){_ANY}|sshpass )-p *",
    rf"\b(?:redis-cli{_ANY}-a|(?:sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub)\b{_ANY}-P) *",
    rf"\bldap[a-z]{{3,8}}{_ANY}-w *",
    rf"\bsmbclient{_ANY}-U *[^\s%]*%|\bsqlplus +(?:-\w+ +)?\w+/|\bhtpasswd +-\w*b\w* +\S+ +\S+ +",
    r"\becho +(?:-n +)?(?=[^|\n]{1,200}\|[^|\n]{0,200}(?:--password-stdin|sudo -k?S|passwd --stdin))",
    r"\becho +[\"']?[\w.-]{1,64}:(?=[^|\n]{1,200}\| *(?:sudo )?chpasswd)",
    rf"(?i:\bnet use{_ANY}/user:\S+ +(?!/)|\bConvertTo-SecureString +(?:-String +)?(?=[\"']))",
    r"\bmachine \S+\s+login \S+\s+password +|\bENV \w{0,50}PASSWORD +(?!=)",
)
# A label that stands apart from its value, up to where that starts.
_SETTINGS = (
    r"(?i:\bsetx? [\w./:-]{0,80}(?:password|secret|token|(?:api|access)_key)) +",
    r"""(?i:(?:password|secret|token|api_key)["']?,?\s{1,40}["']?value["']?: *)""",
    r"(?i:\bpassword (?:for|of|to) [\w@. -]{1,40}?(?::| is) +)",
    r"""(?:\bauth ?= ?|BasicAuth)\(["'][^"'\n]{0,100}["'], *(?=["'])""",
)
_IN_URL = "password in a URL"
# In these places a value is a password, however plain it looks. Each pattern comes with its kind.
_SURE_PLACES = {
    r"://[^\s:/?#\"']{0,200}:(?!\d+[?#])(?P<c>[^\s/\"]{3,200})@[\w\[]": _IN_URL,
    # A slash ends a host and its port, as in "//host:80/@ana", but no other text after the colon.
    r"://[^\s:/?#\"'@\[]{0,200}:(?!(?:\d*|\$\w+|\$?\{\w*\}|<\w+>|(?i:port))[/?#])"
    r"(?P<c>[^\s/\"@]{1,200}/[^\s\"@]{0,200})@[\w\[]": _IN_URL,
    r"\b\w{1,64}:(?P<c>[^\s/]{3,200})@(?:tcp|unix)\(|jdbc:oracle:\w+:\w+/(?P<a>[^\s@]{1,200})@": _PASSWORD,
    f"(?:{'|'.join(_COMMANDS)}){_WORD}": _PASSWORD,
    r"[?&]sig=(?P<c>[\w%+/=]{30,})": _PASSWORD,
    r"(?i:\bidentified (?:with \w+ )?by|\b(?:with|login|encrypted) password) '(?P<b>[^'\n]+)'": _PASSWORD,
}
# In these it must also look like a real one.
_LIKELY_PLACES = {
    r"(?i)(?:\bbearer|authorization\W{1,4}(?:basic|token))\s+(?P<c>[\w.~+/=-]{8,})": "authorization header",
    r"(?i)\bcookie: [^\n]{0,300}?(?:session|sid|auth)\w{0,10}=(?P<c>[^\s;\"']{12,})": _PASSWORD,
    f"(?:{'|'.join(_SETTINGS)}){_WORD}": _PASSWORD,
    r"""(?:PASSWORD|SECRET|TOKEN|API_KEY)["'], *["'](?P<b>[^\s"']{6,200})["']\)""": _PASSWORD,
    r"(?<!\S)--(?:(?!page|next|starting|continuation)\w{1,20}-){0,2}(?:token|secret|api-?key) +(?!-)"
    + _WORD: _PASSWORD,
}
_PLACES = [(re.compile(p), kind, p in _SURE_PLACES) for p, kind in (_SURE_PLACES | _LIKELY_PLACES).items()]
# Names that end as a secret's does, and hold none.
HARMLESS_NAME = re.compile(
    r"(?i)(?:(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|starting|skip|idempotency"
    r"|(?<![a-z])(?:eos|bos|pad|unk|max))[_ -]?token|(?:by|com|sur|tres|boarding[_ ]?)pass|oldpwd)$"
)
_PLACEHOLDER = re.compile(
    r"^(?:\$[{(]|\$(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+|\d)$|\$env:|<.*>$|\{\{|\{\w*\}$|%\w+%$|%\(|%s$|\[[^\d]*$|\(|https?://|!(?:vault|secret|ref)$|~?/[\w.-]+/|your"
    r"|(?:pass(?:word)?|true|false|none|null)$)|^(.)\1+$|\*\*\*|\.\.\.|xxxx|redacted|placeholder|changeme",
    re.I,
)
# Code that stands for a secret: a call, a subscript, a dotted name or a type.
_REFERENCE = re.compile(
    r"[A-Za-z_][\w.]*[(\[](?:$|[\w.]*[)\]]*:?$)|[a-z_]+(?:\.[a-z_][a-z0-9_]*)*\.[a-z_]+$|\w+\.env\.\w+$"
    r"|(?:process|import|os|self|this|settings|config|conf|cfg|env|ENV|secrets|vars?|args|data|req|request)\??\.[\w.?]+$"
    r"|[a-z_]\w*(?:\.[a-z_]\w*)+[(\[]|(?:[A-Z][A-Za-z]{0,60}_?)?[A-Z][a-z]+(?:Token|Str|Type)$"
    r"|[A-Za-z_]+(?:\([a-z_]+=|\[-?\d*:|\[[A-Za-z]+\[)|\$\d+::|\{[a-z_]+[.\[(]"
    r"|(?:[A-Za-z_]\w*\.)*(?:[A-Z][A-Z0-9]*_)+(?:KEY|TOKEN|SECRET|PASSWORD|PASS)$"
    r"|(?:[A-Za-z_]\w*\.)+\w*(?i:key|token|secret|password)$|(?:[a-z][a-z0-9]*_)+(?:key|token|secret|password)$"
)
_UNLIKE_A_WORD = re.compile(r"[\d@#$%^*+!]|[a-z][A-Z].{0,50}[a-z][A-Z]")

_DIGITS = re.compile(r"(?<![0-9])[0-9](?:[ \t\n._+-]{0,3}[0-9]){12,}+")
_UUID_OR_HASH = re.compile(
    r"(?i)(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?![0-9a-f])|[0-9a-f]{32,}"
)
_IBAN = re.compile(r"(?i)\b[A-Z]{2}\d\d(?:[ -]?[A-Z0-9]){11,30}")
_ISSUER = re.compile(
    r"4\d{12}(\d{3}){0,2}|(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|220[0-4])\d{12}|3[47]\d{13}"
    r"|3(0[0-5]|[689]\d)\d{11,13}|(6011|64[4-9]\d|65\d\d|62\d\d|35[2-8]\d|5018|5020|5038|6304|6759"
    r"|676[1-3])\d{12,15}"
)


def spans(text: str) -> Iterator[Span]:
    """Every secret in the text. They may overlap."""
    if "[redacted " in text:
        yield from ((match[1], *match.span()) for match in _MARK.finditer(text))
    if "PRIVATE KEY" in text or "PuTTY" in text:
        yield from (("private key", *match.span()) for match in _PRIVATE_KEY.finditer(text))
    known = list(_tokens(text)) if _LONG_WORD.search(text) else []
    yield from known
    if _CLUE.search(text.lower()) or "@" in text:
        places = {span[1:] for span in known}
        passwords = chain(_in_places(text), _after_labels(text), _in_tables(text) if "|" in text else ())
        yield from (span for span in passwords if span[1:] not in places)
    if _DIGITS.search(text):
        yield from _cards(text)


def _tokens(text: str) -> Iterator[Span]:
    data = text.encode("ascii", "replace")  # One byte for each character, so that places stay the same.
    taken = bytearray(len(data))
    # Importing detect-secrets takes longer than a whole hook does, so it waits for a word that needs it.
    for rules in (_own_rules, _library_rules) if _RANDOM_WORD.search(text) else (_own_rules,):
        any_of, patterns = rules()
        for kind, pattern in patterns if any_of.search(data) else ():
            for match in pattern.finditer(data):
                # A rule has a group either for the secret after a label, or for a short prefix.
                start, end = match.span(1 if pattern.groups and len(match[1] or "") >= 20 else 0)
                if end - start >= 16 and 0 in taken[start:end]:
                    taken[start:end] = b"\1" * (end - start)
                    yield kind, start, end


@cache
def _own_rules() -> tuple[Any, list[tuple[str, Any]]]:
    return _compile(list(_TOKENS.items()))


@cache
def _library_rules() -> tuple[Any, list[tuple[str, Any]]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    plugins: dict[str, Any] = get_mapping_from_secret_type_to_class()
    rules = []
    for name, plugin in sorted(plugins.items()):
        kind = name.replace("Token", "token").replace("Access Key", "access key")
        for rule in getattr(plugin(), "denylist", ()) if plugin.__name__ not in _UNUSED_RULES else ():
            pattern = rule.pattern.replace(r"(?!\w)", "")
            rules.append((kind, f"(?i:{pattern})" if rule.flags & re.I else pattern))
    return _compile(rules)


def _compile(rules: list[tuple[str, str]]) -> tuple[Any, list[tuple[str, Any]]]:
    """With RE2, which never backtracks. The few rules that it cannot read only look for labels."""
    import re2

    options = re2.Options()
    options.log_errors = False
    patterns = []
    for kind, pattern in rules:
        with suppress(re2.error):
            patterns.append((kind, re2.compile(pattern.encode(), options)))
    return re2.compile(b"|".join(pattern.pattern for _, pattern in patterns), options), patterns


def _in_places(text: str) -> Iterator[Span]:
    for pattern, kind, sure in _PLACES:
        for match in pattern.finditer(text):
            value = match[match.lastgroup or 0]
            # "the --password option" is prose, and ACCESS_TOKEN stands for one.
            prose = value.rstrip(".,") in ("option", "flag", "argument", "to", "is", "and", "or")
            named = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value)
            if not (prose or named) and _is_real(value, sure or value.isupper()):
                yield kind, *match.span(match.lastgroup or 0)


def _after_labels(text: str) -> Iterator[Span]:
    at = 0
    while found := _LABEL.search(text, at):
        group, label, sign = found.lastgroup or 0, found["label"].lower(), found["sign"]
        name, bare = text[max(0, found.start() - 20) : found.end("label")], group == "c"
        value, start = found[group].rstrip(".?)}`" if bare else ""), found.start(group)
        # The value of one label may hold the next: "secret: password=...".
        at = max(start, found.end(group) - 200)
        if _is_no_secret(label, name, value) or (bare and _REFERENCE.match(value)):
            continue
        if label == "token" and re.fullmatch(r"\d{1,7}", value):  # A count of a model's tokens, most often.
            yield UNSURE, start, start + len(value)
            continue
        if sign == ">" and not text.startswith("</", found.end()):
            continue
        # PASSWORD=word and password: "two words" are assignments; "the password is expired" is not.
        certain = not bare or sign == "="
        if label in ("pass", "pwd"):
            certain = certain and bool(re.search(r"(?i:[_;]p\w+)$|[A-Z]{3}$", name))
        elif not label.startswith("pass"):
            certain = certain and name[-3:].isupper()
        if _is_real(value, certain) and (certain or " " not in value):
            at = found.end()
            yield _PASSWORD, start, start + len(value)
        elif label != "pass" and not (bare and "is" in sign) and _is_real(value, True):
            yield UNSURE, start, start + len(value)


def _is_no_secret(label: str, name: str, value: str) -> bool:
    """A page's token, the working directory, "Tests pass: 120/120", or the ARN that names a secret."""
    return bool(
        HARMLESS_NAME.search(name)
        or (label == "pwd" and ";" not in name and re.match(r"[/~]|[A-Za-z]:[\\/]", value))
        or (label == "pass" and name[-5:-4] in ("", " ") and not re.search("[A-Za-z]", value))
        or (label == "secret" and re.search(r":\d{12}:secret$", name))
    )


def _in_tables(text: str) -> Iterator[Span]:
    """Cells beside or under a heading such as "Password", in Markdown or a database client's output."""
    above: dict[int, re.Match[str]] | None = None
    for line in re.finditer(r"[^\n]*\n?", text):
        if "|" not in line[0]:
            above = above if line[0].lstrip().startswith(("-", "+")) else None
            continue
        headings: dict[int, re.Match[str]] = {}
        for column, cell in enumerate(re.finditer(r"(?:\\\||[^|])++", line[0])):
            value = cell[0].strip().strip("`*:")
            if heading := not HARMLESS_NAME.search(value[-40:]) and _HEADING.fullmatch(value):
                headings[column] = heading
            elif _fills(headings.get(column - 1) or (above or {}).get(column), value):
                start = line.start() + cell.start() + cell[0].index(value)
                yield _PASSWORD, start, start + len(value)
        above = headings if above is None else above


def _fills(heading: re.Match[str] | None, value: str) -> bool:
    """Tables also describe passwords, with a type, a date or a sentence, and count tokens."""
    if not heading or len(value) > 500 or re.search(r"\s|^\d{4}-\d\d-\d\d|^[A-Z]+(?:_[A-Z]+)+$", value):
        return False
    long_enough = bool(heading["password"]) or len(value) >= 12
    return long_enough and not _REFERENCE.match(value) and _is_real(value, False)


def _is_real(value: str, certain: bool) -> bool:
    if len(value) < (4 if certain else 6) or _PLACEHOLDER.search(value):
        return False
    return certain or bool(_UNLIKE_A_WORD.search(value.rstrip("!")))


def _cards(text: str) -> Iterator[Span]:
    from stdnum import luhn

    text = _IBAN.sub(_without_iban, _UUID_OR_HASH.sub(lambda match: "x" * len(match[0]), text))
    for run in _DIGITS.finditer(text):
        before, after = text[max(0, run.start() - 1) : run.start()], text[run.end() : run.end() + 1]
        # Digits inside a hash or an identifier, or after a decimal point.
        if re.fullmatch("[a-f]{2}", before + after) or re.fullmatch(r"\d+\.\d+", run[0]):
            continue
        # A card may be followed by its expiry date, or follow another number.
        groups = list(re.finditer("[0-9]+", run[0]))
        for first, opening in enumerate(groups):
            digits, usual = "", True
            for group in groups[first : first + 19]:
                digits += group[0]
                whole = first == 0 and group is groups[-1]
                if len(digits) > 19:
                    break
                if (usual or whole) and _ISSUER.fullmatch(digits) and luhn.is_valid(digits):
                    yield CARD, run.start() + opening.start(), run.start() + group.end()
                usual = usual and len(group[0]) >= 4


def _without_iban(match: re.Match[str]) -> str:
    from stdnum import iban

    text = match[0]
    ends = (word.end() for word in re.finditer(r"\w+", text))
    end = next((end for end in ends if end >= 15 and iban.is_valid(text[:end], check_country=False)), 0)
    return "x" * end + text[end:]
