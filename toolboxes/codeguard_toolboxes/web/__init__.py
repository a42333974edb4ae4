"""Hosts, mail recipients and secrets in text. Nothing here resolves a name or opens a connection."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict

from codeguard import find_secrets, toolbox

from . import _hosts, _links, _mail

__all__ = ["mail_addresses", "url_parts", "urls_in_text", "web"]


class UrlParts(TypedDict):
    scheme: str
    host: str
    port: int | None
    path: str
    query: str
    has_credentials: bool


def _several(items: str | list[str]) -> list[str]:
    several = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
    if not all(isinstance(item, str) for item in several):
        raise ValueError(f"{items!r:.80} is not a domain, an address or a list of them")
    return several


def host_in(url: str, domains: str | list[str], subdomains: bool = True) -> bool:
    """Whether the host of a URL (or a bare host) is one of the domains or, by default, a subdomain of one.

    Use it for both allow-lists and block-lists; never compare URLs as text. example.com.evil.io,
    notexample.com and https://example.com@evil.io are not in "example.com". Case, ports and a final dot do
    not matter. An entry may be an IP address or a network ("10.0.0.0/8"). Ambiguous URLs are denied for you.
    """
    host = _hosts.read_url(url).host
    return any(_hosts.is_listed(host, entry, subdomains) for entry in _several(domains))


def host_is_private(url: str) -> bool:
    """Whether a URL or host points inside a network rather than at the public internet.

    True for localhost, private, loopback, link-local and cloud metadata addresses in any spelling
    (0x7f.1, [::ffff:10.0.0.1]), names without a dot, and .internal, .local and the like. Does no DNS lookup.
    """
    return _hosts.is_private(_hosts.read_url(url).host)


def host_imitates(url: str, domains: str | list[str]) -> str | None:
    """The domain that the host of a URL or mail address is made to look like without being it, or None.

    examp1e.com, exmaple.com, example.co and example.com.evil.io imitate "example.com"; its subdomains do not.
    """
    host, real = _hosts.read_url(url).host, [_hosts.listed_domain(entry) for entry in _several(domains)]
    if any(_hosts.under(host, domain) for domain in real):
        return None
    return next((domain for domain in real if _hosts.imitates(host, domain)), None)


def url_parts(url: str) -> UrlParts:
    """A URL's "scheme" (lower case, "" if none), "host" (canonical), "port" (the scheme's default if none),
    "path" (decoded, `..` resolved, at least "/"), "query" and "has_credentials" (user:password@).
    """
    parts = _hosts.read_url(url)
    return {
        "scheme": parts.scheme,
        "host": parts.host,
        "port": parts.port,
        "path": _hosts.tidy_path(parts.path),
        "query": parts.query,
        "has_credentials": parts.user is not None,
    }


def urls_in_text(text: Any) -> list[str]:
    """The links in plain text, Markdown or HTML (or anywhere in a list or mapping), to pass to host_in."""
    return _links.links(text)


def mail_addresses(recipients: Any) -> list[str]:
    """The distinct addresses, in lower case and without display names, in a string or a nested list.

    Takes "Ann <ann@x.com>, bob@y.org", {"name": ..., "email": ...}, or [to, cc, bcc] with None for an absent
    field. Use it to count recipients. Anything that is not plainly an address is denied for you.
    """
    return list(dict.fromkeys(_mail.read_recipients(recipients)))


def mail_outside(recipients: Any, allowed: str | list[str], subdomains: bool = True) -> list[str]:
    """The recipients that are not allowed; [] if all are. Pass every field at once: [to, cc, bcc].

    `allowed` holds domains ("example.com", by default with its subdomains) and whole addresses.
    Display names, case and look-alike suffixes do not fool it. For a block-list, use mail_within.
    """
    entries = _several(allowed)
    return [a for a in mail_addresses(recipients) if not _is_listed(a, entries, subdomains, tags=False)]


def mail_within(recipients: Any, listed: str | list[str], subdomains: bool = True) -> list[str]:
    """The recipients at one of the listed domains or addresses; ann+tag@x.com counts as ann@x.com."""
    entries = _several(listed)
    return [a for a in mail_addresses(recipients) if _is_listed(a, entries, subdomains, tags=True)]


def _is_listed(address: str, entries: list[str], subdomains: bool, tags: bool) -> bool:
    local, _, host = address.partition("@")
    spellings = {address, f"{local.partition('+')[0]}@{host}"} if tags else {address}
    return any(
        not spellings.isdisjoint(_mail.read_recipients(entry))
        if "@" in entry.removeprefix("*")[1:]
        else _hosts.is_listed(host, entry.removeprefix("*@"), subdomains)
        for entry in entries
    )


def secrets_in_text(text: Any) -> list[str]:
    """The kinds of credential in a string, or anywhere in a list or mapping such as action.args; [] if none.

    Finds private keys, well-known API keys and tokens, and labelled passwords, also when URL- or
    base64-encoded. Returns names such as "GitHub token", never the secret, so they are safe in a message.
    """
    return sorted({secret.kind for secret in find_secrets(text)} - {"card number"})


def card_numbers_in_text(text: Any) -> list[str]:
    """The payment card numbers in a string, list or mapping, masked but for four digits; [] if none.

    A number counts if it has an issuer's prefix and length and passes the Luhn check, however it is grouped.
    """
    cards = [secret.text for secret in find_secrets(text) if secret.kind == "card number"]
    # A disguised card is listed twice, and only its decoded form is plain digits. The log's mark has none.
    numbers = [re.sub(r"\D", "", card) for card in cards if re.fullmatch(r"[0-9\s._+-]+", card, re.A)]
    masked = ["*" * (len(digits) - 4) + digits[-4:] for digits in numbers]
    return list(dict.fromkeys(masked or ["*" * 16 for _ in cards]))


web = toolbox(
    host_in,
    host_is_private,
    host_imitates,
    url_parts,
    urls_in_text,
    mail_addresses,
    mail_outside,
    mail_within,
    secrets_in_text,
    card_numbers_in_text,
    name="web",
    description=(
        "URLs, hosts, domains and private addresses; email recipients; secrets and card numbers in text."
    ),
    examples=Path(__file__).parent / "seeds",
    live=False,
)
