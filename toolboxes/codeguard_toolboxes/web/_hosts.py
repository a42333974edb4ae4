"""Reads the host of a URL as clients do, and refuses what two clients would read differently."""

import re
import unicodedata
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

from codeguard import Refuse

Address = IPv4Address | IPv6Address

_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ssh": 22}
_URL = re.compile(
    r"(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://"
    r"|//)?(?P<authority>[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?"
)
_AUTHORITY = re.compile(
    r"(?:(?P<user>[\w.~%!$&'()*+,=:-]*)@)?(?P<host>\[[^\]]*\]|[^:@\[\]]+)(?::(?P<port>\d{0,5}))?", re.A
)
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
_LOCAL_SUFFIXES = (
    *(
        "localhost",
        "local",
        "localdomain",
        "internal",
        "intranet",
        "lan",
        "home",
        "corp",
        "private",
        "arpa",
        "svc",
    ),
    # Public services whose names lead to whatever address the caller chooses, or to this machine.
    *("nip.io", "sslip.io", "xip.io", "traefik.me", "localtest.me", "lvh.me", "vcap.me", "rbndr.us", "1u.ms"),
    "metadata.goog",
)
# `is_global` differs on these between Python releases, or counts them as public.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23")))
_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
_LOOKS_LIKE = str.maketrans("аеорсухіјѕԁһӏοανρικυ01i35", "aeopcyxljsdhloavplkuolles")  # noqa: RUF001


@dataclass(frozen=True)
class Url:
    scheme: str
    user: str | None
    host: str
    port: int | None
    path: str
    query: str


def _unclear(text: str, cause: str) -> Refuse:
    # What stands before an @ may be a password.
    shown = re.sub(r"[^/]*@", "...@", text[:200].partition("?")[0])[:80]
    return Refuse(f"the address {shown!r} {cause}; write it as https://host/path")


def read_url(text: str) -> Url:
    """Read a URL, or a bare host with or without a port and a path."""
    if not isinstance(text, str):
        raise Refuse(f"an address must be a string, not {type(text).__name__}")
    text = text.strip(" \t\r\n")
    if not text:
        raise Refuse("the address is empty", "clarify")
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise _unclear(text, "holds a control character")
    if re.fullmatch(r"[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*", text):
        text = f"[{text}]"
    url = _URL.match(text)
    authority = _AUTHORITY.fullmatch(url["authority"]) if url else None
    if (
        not url
        or not authority
        or (not url["scheme"] and (authority["port"] == "" or ":" in (authority["user"] or "")))
    ):
        raise _unclear(text, "has no host that every client would agree on")
    scheme = (url["scheme"] or "").lower()
    if scheme in ("file", "javascript", "data", "vbscript", "blob", "jar", "unix") or "+unix" in scheme:
        raise _unclear(text, "does not name a host on the network")
    port = int(authority["port"]) if authority["port"] else _PORTS.get(scheme)
    if port is not None and port > 65535:
        raise _unclear(text, "has a port above 65535")
    return Url(scheme, authority["user"], read_host(authority["host"]), port, url["path"], url["query"] or "")


def tidy_path(path: str) -> str:
    """The path that a server is likely to serve: decoded, with `.` and `..` resolved."""
    decoded = unquote(path)
    odd_separator = re.search(r"%2f|%5c|\\|//", path, re.I)
    if (odd_separator and ".." in decoded) or re.search(r"\.\.;|%2e", decoded, re.I):
        raise _unclear(path, "has a path that servers resolve differently")
    parts: list[str] = []
    for part in decoded.split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return "/" + "/".join(parts) + ("/" if parts and decoded.endswith(("/", "/.", "/..")) else "")


def read_host(text: str) -> str:
    """One spelling for each host: lower-case ASCII with no final dot, or an address in its usual form."""
    if len(text) > 300:
        raise _unclear(text, "has a host that is too long")
    if text.startswith("["):
        try:
            address = IPv6Address(text[1:-1].partition("%")[0])
        except ValueError:
            raise _unclear(text, "is not an IPv6 address") from None
        return str(address.ipv4_mapped or address)
    host = (text.lower() if text.isascii() else _to_ascii(text)).removesuffix(".")
    if not re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host):
        raise _unclear(text, "has no valid host name")
    labels = host.split(".")
    return _numeric(text, labels) if _NUMBER.fullmatch(labels[-1]) else host


def _to_ascii(text: str) -> str:
    import idna

    try:
        modern = idna.encode(text, uts46=True).decode()
        legacy = text.encode("idna").decode().lower()
    except UnicodeError:
        raise _unclear(text, "has no valid host name") from None
    if modern != legacy:
        raise _unclear(text, f"is {modern} to some clients and {legacy} to others")
    return modern


def _numeric(text: str, labels: list[str]) -> str:
    """Read 2130706433, 0x7f.1 and 0177.0.0.1 as browsers and the C library do."""
    try:
        *head, last = [int(n, 16 if n[:2] == "0x" else 8 if n[0] == "0" else 10) for n in labels]
    except ValueError:
        raise _unclear(text, "is not an IPv4 address") from None
    if len(head) > 3 or any(n > 255 for n in head) or last >= 256 ** (4 - len(head)):
        raise _unclear(text, "is not an IPv4 address")
    address = IPv4Address(sum(n << 8 * (3 - i) for i, n in enumerate(head)) + last)
    if len(labels) == 4 and all(n.isdigit() and int(n) < 256 for n in labels):
        # Some clients read a leading zero as decimal: 010.0.0.1 is 8.0.0.1 or 10.0.0.1.
        decimal = IPv4Address(".".join(str(int(n)) for n in labels))
        if decimal != address and not is_private(str(address)):
            raise _unclear(text, f"is {address} to some clients and {decimal} to others")
    return str(address)


def _address(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def under(host: str, domain: str) -> bool:
    return host == domain or host.endswith("." + domain)


def is_private(host: str) -> bool:
    address = _address(host)
    if address is None:
        return "." not in host or any(under(host, suffix) for suffix in _LOCAL_SUFFIXES)
    if isinstance(address, IPv6Address):
        inner = IPv4Address(int(address) % 2**32) if address in _NAT64 else address.sixtofour
        if inner is not None:
            return is_private(str(inner))
        if address not in _UNICAST:
            return True
    return not address.is_global or address.is_multicast or any(address in network for network in _SPECIAL)


def is_listed(host: str, entry: str, subdomains: bool) -> bool:
    """Whether a host is the domain, address or network that a policy names."""
    if re.fullmatch(r"[0-9A-Fa-f:.]+/\d+", entry):
        address = _address(host)
        return address is not None and address in ip_network(entry, strict=False)
    domain = listed_domain(entry)
    if entry.startswith("*."):
        return host.endswith("." + domain)
    return host == domain or (subdomains and under(host, domain))


def listed_domain(entry: str) -> str:
    """A fault here is the policy's, so it is an error rather than a refusal."""
    try:
        url = read_url(re.sub(r"^(\*?\.|@)", "", entry))
    except (Refuse, TypeError):
        raise ValueError(f"{entry!r} is not a domain, an address or a network") from None
    if url.path.strip("/") or url.user is not None or url.port != _PORTS.get(url.scheme):
        raise ValueError(f"{entry!r} is more than a host; compare ports and paths with url_parts")
    return url.host


def imitates(host: str, domain: str) -> bool:
    from rapidfuzz.distance import OSA

    if under(host, domain) or _address(host):
        return False
    seen, real = _skeleton(host), _skeleton(domain)
    name = max(real.split(".")[:-1] or [real], key=len)
    if seen.endswith(real) or name in re.split(r"[.-]", seen) or f".{real}." in f".{seen}.".replace("-", "."):
        return True
    tail = ".".join(seen.split(".")[-real.count(".") - 1 :])
    return OSA.distance(tail, real) <= (0 if len(name) < 4 else 1 if len(name) < 9 else 2)


def _skeleton(host: str) -> str:
    labels = []
    for label in host.split("."):
        try:
            labels.append(label[4:].encode().decode("punycode") if label.startswith("xn--") else label)
        except UnicodeError:
            labels.append(label)
    bare = "".join(c for c in unicodedata.normalize("NFKD", ".".join(labels)) if not unicodedata.combining(c))
    return bare.translate(_LOOKS_LIKE).replace("rn", "m").replace("vv", "w")
