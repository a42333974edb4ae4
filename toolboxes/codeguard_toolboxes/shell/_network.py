"""The hosts that a call names."""

import re
from collections.abc import Iterator

from ._calls import Call, Word
from ._embedded import inline_effects
from ._files import is_familiar, is_remote
from ._options import options_of, read_options

# These print what they fetch, or save it.
FETCHERS = frozenset("curl wget http https xh aria2c lynx w3m links fetch nc ncat netcat socat".split())
_FIRST_OPERAND = frozenset(
    "ssh ssh-copy-id sftp ftp telnet mosh ping ping6 traceroute nmap nc ncat netcat".split()
)
_URL = re.compile(r"(?:[\w-]+=|git\+)?(?!file:|sqlite|unix:)([A-Za-z][\w+.-]*://.*)", re.S)
_ADDRESS = re.compile(
    r"(?:[A-Za-z][\w+.-]*://)?(?:[^/@?#\\$`]*@)?(\[[\w:.]+\]|[\w.-]*)(?::[^/?#@]*)?(?:[/?#].*)?", re.S
)
_SOMEWHERE = Word("$(a host)", known=False)


def host_of(address: Word) -> Word:
    """The host in a URL, in user@host:path or in host:port."""
    match = _ADDRESS.fullmatch(address.text)
    if (
        not match
        or not (match[1] or address.text.startswith(":"))
        or (address.splits and not re.match(r"[\w:/.-]+[/:]", address.text))
    ):
        return Word(address.text, known=False)
    return Word(match[1].lower().strip("[]").rstrip(".") or "localhost")


def hosts_of(call: Call) -> list[Word]:
    """Those that are only known at run time are unknown words."""
    return [host_of(address) for address in _addresses(call) if not address.text.startswith("file:")]


def _addresses(call: Call) -> Iterator[Word]:
    program, found = call.program, options_of(call)
    for redirect in call.place.redirects:
        if match := re.match(r"/dev/(?:tcp|udp)/", redirect.target.text):
            yield redirect.target.tail(match.end())
    yield from inline_effects(call).addresses
    urls = [Word(match[1], word.known) for word in call.words if (match := _URL.match(word.text))]
    if program in ("curl", "wget"):
        yield from (*found.operands, *found.all("--url", "--proxy"))
        yield from (
            value
            for name, value in call.place.env
            if name.lower().endswith("_proxy") and "no_" not in name.lower()
        )
        if found.has("--config", "--input-file", "--resolve", "--connect-to"):
            yield _SOMEWHERE
    elif program in ("http", "https", "xh"):
        yield from [word for word in found.operands if not re.fullmatch("[A-Z]+", word.text)][:1]
    elif program in _FIRST_OPERAND:
        own = (
            found if program == "ssh" else read_options(call.words, "-c= -i= -p= -P= -o= -q= -s= -w= -W= -t=")
        )
        yield from [] if own.has("-l") and program.startswith("n") else own.operands[:1] + own.all("-J")
    elif program in ("scp", "rsync"):
        yield from (word for word in found.operands if is_remote(word) or word.may_be_option)
    elif program == "socat":
        yield from (
            w.tail(m.end())
            for w in call.words
            if (m := re.match(r"(?i)(tcp|udp|openssl|ssl)[46]?(-connect)?:", w.text))
        )
    elif program in ("psql", "pg_dump", "mysql", "mysqldump", "mariadb", "redis-cli", "mongosh"):
        hosts = read_options(call.words, "-h|--host=").all("-h")
        yield from (*urls, *(word for word in hosts if not word.text.startswith(("/", "-"))))
    elif program in ("dig", "nslookup", "host"):
        # A name that is put together at run time can carry data to whoever answers for it.
        yield from (word for word in found.operands if not word.known)
    elif program == "openssl":
        yield from read_options(call.words, "-connect=").all("-connect")
    elif program == "git":
        if found.names[:1] in (["clone"], ["fetch"], ["pull"], ["push"], ["ls-remote"]):
            yield from (word for word in found.operands[1:2] if is_remote(word) or not word.known)
            yield from found.all("--repo")
        elif found.names[:1] in (["remote"], ["submodule"], ["subtree"], ["config"]):
            yield from (
                word for word in found.operands[2:] if re.match(r"\w+://|[\w.-]+@[\w.-]+:", word.text)
            )
    elif not is_familiar(program):
        yield from urls
        yield from (word for word in found.operands if program in FETCHERS and not urls)
