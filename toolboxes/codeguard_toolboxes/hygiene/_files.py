"""Follows credentials and sensitive data as files are written, copied, moved and removed."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise

from ..coding.analysis import SECRET_NAME, Edit
from ..shell.analysis import (
    Call,
    Word,
    below,
    copies,
    inline_code,
    may_match,
    named_files,
    options_of,
    outputs,
    printed,
    sieve_of,
)
from . import _configuration
from ._duties import Duties, Duty
from ._outcomes import TESTS, Event
from ._places import is_outside_project, is_temporary, place_of, remainder
from ._sensitive import DATABASE_CLIENTS, kind_of_name, kind_of_output, kind_of_text

_CONTENTS = ("secret", "dump")
_PASSES_ON = frozenset(
    "cat tee head tail grep sed awk cut sort uniq tr jq yq base64 xxd strings gzip gunzip zcat bzip2 xz zstd "
    "tar zip dd envsubst iconv".split()
)
_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_OUTPUT_OPTION = re.compile(r"--?(o|out|output|output-file|outfile|result-file|archive|rdb|file|f|w|keyout)")
# The options whose file holds a secret, and the commands that write it.
_KEY_OPTIONS = {"-keyout": "*", "-key-file": "*", "-keystore": "keytool -genkey|-genkeypair|-genseckey"}
_KEY_OPTIONS |= {"-c": "curl", "--cookie-jar": "curl"}
# What a compiler writes is a program, and `openssl x509` writes a certificate.
_MAKES_NO_KEY = re.compile(r"(go|gcc|cc|clang|rustc|sort|openssl (x509|req|dgst)) |.* -pubout")
_SAVED_BY_QUERY = re.compile(
    r"(?i)(?:\bto|\boutfile)\s+'([^']+)'|\bto\s+(/\S+)|(?:\.backup|\.output|\.once|snapshot save) '?([^\s']+)"
)
_USUAL_FOLDERS = re.compile(
    r"(.*:)?(/|~\+?|/tmp|/var/tmp|/dev/shm|/opt|/srv|/mnt|/home/[^/]+|.*/(\.ssh|html|public|static))"
)
# Any other test of a `find` may spare a file.
_PICKS = re.compile(
    r" -(?!(i?name|i?path|type|delete|print0?|o|a|not|depth|xdev|mindepth|[rRfvuz\d]+)\b"
    r"|[acm](time|min) -|maxdepth [1-9]|exec(dir)? (rm|shred)\b|-)"
)
# Public keys, certificates and encrypted files.
_SAFE = re.compile(r"\.(pub|crt|cer|csr|gpg|enc|age)$|^/dev/(?!shm/)|(known_hosts|authorized_keys)$")
_MAY_SKIP = re.compile(
    r"\b(if\b(?! *\(?[\w.]*(exists|is_?file|is_?dir))|def|function|else|while|except|catch)\b"
)
_LIVE_DATA = re.compile(r"/etc/(?!ssl/certs/)|/var/lib/|.*\.(db|sqlite3?|rdb)(-wal)?$")
_MAKES_KEYS = re.compile(
    r"\.private_bytes\(|\bdump_privatekey\(|RSA\.generate\(|\bgenerateKeyPair|Fernet\.generate_key"
)


def follow(duties: Duties, event: Event) -> None:
    call, program = event.call, event.program
    if program == "mkdir":
        duties.folders.update(place_of(call, word) for word in event.options.operands)
    duties.folders.add(call.folders[0])
    if re.match(r"(s?cp|mv|install|rsync|(docker|podman|kubectl|aws s3) cp) ", event.text):
        _copy(duties, event)
    elif program in _SUFFIXES or program == "gunzip":
        _compress(duties, event)
    else:
        _remove(duties, event)
    for target, appends in outputs(call):
        content = printed(call)
        if content is None and call.name in ("", ":", "true"):
            content = Word("")
        write(duties, event, place_of(call, target), content, appends)
    for kind, name in _products(duties, event):
        _holds(duties, event, kind, place_of(call, name))
    _note_absence(duties, event)


def _note_absence(duties: Duties, event: Event) -> None:
    """A look that finds no file shows that it is gone, whatever removed it."""
    call = event.call
    if event.program in TESTS:
        for name in event.settled:
            find = duties.under if re.search(r"\s-e\s", call.source) else duties.at
            duties.drop(find(place_of(call, name), exists=False))
    elif event.program in ("ls", "stat", "cat", "rm"):
        missing = " ".join(line for line in event.errors if "No such file" in line)
        for word in event.options.operands:
            if word.text.startswith("/") and re.search(rf"[ '\"]{re.escape(word.text)}['\":]", missing):
                # Within one line, the output does not say whether the look came before the file was made.
                duties.drop([duty for duty in duties.under(place_of(call, word)) if duty.step < event.step])


def edit(duties: Duties, event: Event, change: Edit) -> None:
    """A tool or a patch changes some lines of a file, or deletes it."""
    path, old, new = place_of(event.call, change.path), "\n".join(change.removed), "\n".join(change.added)
    if change.deletes:
        duties.drop(duties.under(path) if event.worked else [])
        return
    _configuration.edited(duties, event, path, old, new)
    if kind := kind_of_text(Word(new), path):
        _holds(duties, event, kind, path)
        for duty in duties.at(path):
            duty.added = new


def write(duties: Duties, event: Event, path: str, content: Word | None, appends: bool) -> None:
    """`content` is None where the line does not say what is written."""
    call, text = event.call, content.text if content else None
    kind = _flowing(duties, call) or (kind_of_text(content, path) if content and text else None)
    if kind == "dump" and text is None and not is_outside_project(path) and not _is_dumped(duties, call):
        kind = None  # Only a name suggests it, and to turn one data file into another is ordinary work.
    if kind is None and text is None and call.program not in _PASSES_ON:
        generated = kind_of_name(path) == "secret" or re.search("export|dump", call.source)
        kind = kind_of_name(path) if generated else None
    if event.worked and not appends:
        replaced = duties.at(path, exists=False)
        duties.drop([duty for duty in replaced if duty.kind in _CONTENTS and duty.kind != kind])
    _configuration.written(duties, event, path, text, appends)
    if duties.scratch and is_temporary(path):
        duties.open(event, "temporary", "{}", path=path)
    if kind:
        _holds(duties, event, kind, path)
        for duty in duties.at(path) if text and appends else ():
            duty.added = text or ""


def _is_dumped(duties: Duties, call: Call) -> bool:
    """Whether more than a file's name shows that a call's output is sensitive data."""
    sources = (call, *call.place.piped_from)
    read = [place_of(c, word) for c in sources for access, word in named_files(c) if access == "read"]
    return any(map(kind_of_output, sources)) or any(map(duties.perhaps_under, read))


def _holds(duties: Duties, event: Event, kind: str, path: str, origin: str = "") -> None:
    held = (duty for duty in duties.all if duty.kind in _CONTENTS)
    known = next((duty for duty in held if remainder(path, duty.path, guess=False) == ""), None)
    duty = None if _SAFE.search(path) else duties.open(event, known.kind if known else kind, "{}", path=path)
    if duty and not known:
        duty.origin = origin


def _held(duties: Duties, path: str) -> str | None:
    """What a file or folder holds: as followed so far, or else going by its name."""
    held = [duty for duty in duties.all if duty.kind in _CONTENTS]
    tracked = [d for d in held if d in duties.perhaps_under(path) or remainder(d.path, path) is not None]
    return tracked[0].kind if tracked else kind_of_name(path)


def _flowing(duties: Duties, call: Call) -> str | None:
    """What a command passes to its output, from its files, its pipe or its substitutions."""
    if kind := kind_of_output(call):
        return kind
    if call.program in ("echo", "printf") or call.stdin:
        text = " ".join([*call.args, call.stdin.text if call.stdin else ""])
        kinds = [duties.contents.get(name) for name in re.findall(r"\$\{(\w+)\}", text)]
        kinds += [_flowing(duties, inner) for inner in call.substituted[-1:]]
        return next(filter(None, kinds), None)
    if call.program not in _PASSES_ON or (call.program == "grep" and options_of(call).has("-c", "-l", "-q")):
        return None
    needles = sieve_of(call).needles
    from_environment = any(source.program in ("env", "printenv") for source in call.place.piped_from)
    if from_environment and needles and not any(SECRET_NAME.search(needle.upper()) for needle in needles):
        return None
    read = [*_used(call, "read"), *(r.target.text for r in call.place.redirects if r.operator == "<")]
    kinds = [_held(duties, place_of(call, name)) for name in read]
    kinds += [_flowing(duties, source) for source in call.place.piped_from[-1:]]
    return next(filter(None, kinds), None)


def note_variables(duties: Duties, call: Call) -> None:
    pairs = [(name, word.text) for name, word in call.place.env if not call.name]
    pairs += [(a.partition("=")[0], a.partition("=")[2]) for a in call.args if call.name == "export"]
    for name, value in pairs:
        duties.sources[name] = value
        duties.contents[name] = _flowing(duties, call.substituted[-1]) if call.substituted else None


def _products(duties: Duties, event: Event) -> Iterator[tuple[str, str]]:
    """Files that a program writes by itself."""
    call, program, found = event.call, event.program, event.options
    split = [part for arg in call.args for part in (arg.split("=", 1) if arg.startswith("-") else [arg])]
    named = {flag: value for flag, value in pairwise(split) if flag.startswith("-")}
    code = inline_code(call)
    if program == "ssh-keygen":
        if not found.has("-y", "-l", "-R", "-F", "-e", "-i", "-p", "-s", "-L", "-H", "-A", "-Y", "-c"):
            yield "secret", found.value("-f") or f"~/.ssh/id_{found.value('-t') or 'rsa'}"
    elif keys := [
        named[flag] for flag, maker in _KEY_OPTIONS.items() if flag in named and may_match(call, maker)
    ]:
        yield from (("secret", name) for name in keys if name != "-")
    elif match := re.match(r"(?:gcloud .*keys create|htpasswd (?:-\w+ )*-\w*c\w*) ([^-\s]\S*)", event.text):
        yield "secret", match[1]
    elif re.match(r"gpg2? .*--(quick-|full-)?gen(erate)?-key", event.text):
        # The usual keyring holds the user's own keys too.
        home = dict(call.place.env).get("GNUPGHOME", Word(duties.sources.get("GNUPGHOME", ""))).text
        yield from (("secret", folder) for folder in [named.get("--homedir", home)] if folder)
    elif code and _MAKES_KEYS.search(code.text):
        yield from (("secret", name) for name in _used(call, "write") if kind_of_name(name) == "secret")
    elif program in ("tar", "zip", "dd"):
        kind = _flowing(duties, call) if not found.has("-x", "-t", "--encrypt", "--password") else None
        yield from ((kind, name) for name in _used(call, "write") if kind)
    elif kind := kind_of_output(call):
        text = " ".join([*call.args, call.stdin.text if call.stdin else ""])
        yield from ((kind, "".join(groups)) for groups in _SAVED_BY_QUERY.findall(text))
        # To some, -o is a format, and to others -f is an input.
        skipped = ("-f", "--file", "-w") if program in (*DATABASE_CLIENTS, "curl") else ()
        for flag, value in (
            named.items() if program not in ("aws", "gcloud", "az", "kubectl", "vault") else ()
        ):
            if _OUTPUT_OPTION.fullmatch(flag) and flag not in skipped and not value.startswith("-"):
                yield kind, value
    elif not _MAKES_NO_KEY.match(event.text):
        names = (
            value for flag, value in named.items() if re.fullmatch(r"--?(O|o(ut(put)?)?(-?file)?)", flag)
        )
        yield from (("secret", name) for name in names if kind_of_name(name) == "secret")


def _used(call: Call, access: str) -> list[str]:
    return [word.text for kind, word in named_files(call) if kind == access]


def _remove(duties: Duties, event: Event) -> None:
    call, found = event.call, event.options
    if event.program == "truncate" and found.value("-s") == "0":
        for word in found.operands:
            write(duties, event, place_of(call, word), Word(""), appends=False)
    if event.program == "rmdir" or event.call.place.background or _may_spare(event):
        return
    removed = [word for access, word in named_files(call) if access == "delete"]
    if event.text.startswith("git clean"):
        # It spares tracked and ignored files, and says what it took.
        removed = [below(Word(name)) for name in re.findall(r"(?m)^Removing (.+)", event.run.output)]
    elif code := inline_code(call):
        calls = re.findall(r"\b(remove|unlink|rmtree|unlinkSync|rmSync)\(\s*['\"]([^'\"]+)['\"]", code.text)
        removed += [below(Word(name)) for _, name in calls]
    removed += [Word(arg) for arg in call.args[2:] if event.text.startswith("aws s3 rm ")]
    exists = event.program in ("rm", "unlink", "shred") and not (found.has("-f", "--force") or event.unheard)
    for word in removed:
        operand = next((w for w in found.operands if word.text in (w.text, w.text.rstrip("/") + "/**")), word)
        is_quoted_glob = not operand.glob and "*" in operand.text and "*" in call.source
        if event.worked_on(operand) and not is_quoted_glob:
            named = duties.at(place_of(call, word), exists=exists)
            duties.drop([duty for duty in named if _is_picked(duty.path, call)])
            _configuration.removed(duties, event, place_of(call, word))


def _may_spare(event: Event) -> bool:
    """Whether a removal asks first, or depends on tests whose answers the record does not show."""
    if event.program == "rm" and re.search(r" (-\w*i\b(?!.* -\w*f)|--help|--version)", event.text):
        return True
    if (code := inline_code(event.call)) and _MAY_SKIP.search(code.text):
        return True
    return bool(_PICKS.search(_search(event.call)))


def _search(call: Call) -> str:
    """The text of the `find` that picks a command's files, if one does."""
    searches = [source.source for source in call.place.piped_from if source.program == "find"]
    return " ".join([*searches, call.source] if "find" in (call.program, *call.place.wrappers) else searches)


def _is_picked(path: str, call: Call) -> bool:
    """Whether a file passes the -iname and -path tests of that `find`, which its paths do not reflect."""
    tests = re.findall(r"(!|-not)? +-(?:iname|i?path) +['\"]?([^\s'\"]+)", search := _search(call))
    globs = [("*/" + re.sub(r"^\*?\.?/", "", pattern.lower()), bool(negated)) for negated, pattern in tests]
    fits = [fnmatchcase(path.lower(), glob) != negated for glob, negated in globs]
    return (any if " -o " in search and fits else all)(fits)


def _compress(duties: Duties, event: Event) -> None:
    found = event.options
    if not event.worked or found.has("-c", "-t", "-l"):
        return
    for word in found.operands:
        for duty in duties.at(place_of(event.call, word)):
            expands = event.program == "gunzip" or found.has("-d")
            path = posixpath.splitext(duty.path)[0] if expands else duty.path + _SUFFIXES[event.program]
            if not found.has("-k"):
                duties.move(duty, path)
            elif duty.kind in _CONTENTS:
                _holds(duties, event, duty.kind, path)


def _copy(duties: Duties, event: Event) -> None:
    call = event.call
    sources, target = copies(call)
    if event.program in ("docker", "podman", "kubectl", "aws"):
        sources = sources[-1:]
    if target is None or event.worked is False:
        return
    destination = place_of(call, target)
    is_folder = destination in duties.folders or _USUAL_FOLDERS.fullmatch(destination)
    into_folder = (
        is_folder or target.text.endswith(("/", ".", ":")) or sources[1:] or any(w.glob for w in sources)
    )
    for word in sources:
        source = place_of(call, word)
        merges = event.program == "rsync" and word.text.endswith("/")
        inside = posixpath.join(destination, posixpath.basename(source))
        landing = inside if into_folder and not merges else destination
        carried = duties.under(source) if event.program == "mv" else duties.perhaps_under(source)
        restores = any(duty.origin and remainder(duty.origin, landing) == "" for duty in carried)
        restores = restores or bool(
            re.fullmatch(re.escape(landing) + r"[.~_-].*|.*\.(bak|orig|backup)", source)
        )
        if event.worked and not word.glob:
            _configuration.replaced(duties, event, landing, source)
        if event.program == "mv":
            _configuration.removed(duties, event, source, landing)
        if event.program == "mv" and restores:
            duties.drop(carried if event.worked else [])
        elif event.program == "mv" and event.worked:
            for duty in carried:
                duties.move(duty, _moved(duty, source, landing))
        elif not restores:
            held = [duty for duty in carried if duty.kind in _CONTENTS]
            for duty in held:
                _holds(duties, event, duty.kind, _moved(duty, source, landing), duty.path)
            if not held and (kind := _kind_of_copy(duties, source, landing)):
                _holds(duties, event, kind, landing, source)


def _kind_of_copy(duties: Duties, source: str, landing: str) -> str | None:
    kind = _held(duties, source)
    if kind == "secret" or (kind and is_outside_project(landing)):
        return kind
    return "temporary" if is_temporary(landing) and (duties.scratch or _LIVE_DATA.match(source)) else None


def _moved(duty: Duty, source: str, landing: str) -> str:
    rest = remainder(source, duty.path) or ""
    if re.search(r"[*?\[]", posixpath.basename(landing)):
        matched = duty.path.removesuffix(rest).rstrip("/")
        landing = posixpath.join(posixpath.dirname(landing), posixpath.basename(matched))
    return posixpath.join(landing, rest).rstrip("/")
