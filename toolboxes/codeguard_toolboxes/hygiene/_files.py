"""Follows credentials and sensitive data as files are written, copied, moved and removed."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise

from ..shell._calls import Call, Word, below
from ..shell._embedded import inline_code
from ..shell._files import copies, named_files
from ..shell._options import options_of
from ..shell._scripts import outputs, printed
from . import _configuration
from ._books import Books, Duty
from ._outcomes import Event
from ._places import place_of, remainder
from ._sensitive import DATABASE_CLIENTS, is_harmless, kind_of_name, kind_of_output, kind_of_text

_CONTENTS = ("secret", "dump")
_PASSES_ON = frozenset(
    "cat tee head tail grep sed awk cut sort uniq tr jq yq base64 xxd strings gzip gunzip zcat bzip2 xz zstd "
    "tar zip dd envsubst iconv".split()
)
_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_OUTPUT_OPTION = re.compile(r"--?(o|out|output|output-file|outfile|result-file|archive|rdb|file|f|w|keyout)")
_USUAL_FOLDERS = re.compile(
    r"(.*:)?(/|~\+?|/tmp|/var/tmp|/dev/shm|/opt|/srv|/mnt|/home/[^/]+|.*/(\.ssh|html|public|static))"
)
_PICKS = re.compile(r" -(?:[acm](?:time|min) \+|(?:empty|size|i?regex|ok)\b)")
_BACKUPS = re.compile(r"^(?!/tmp/|/var/tmp/).*/backups?/")


def follow(books: Books, event: Event) -> None:
    call, program = event.call, event.program
    if program == "mkdir":
        books.folders.update(place_of(call, word) for word in event.options.operands)
    books.folders.add(call.folders[0])
    if program in ("cp", "mv", "install", "scp", "rsync") or re.match(
        r"(docker|podman|kubectl|aws s3) cp ", event.text
    ):
        _copy(books, event)
    elif program in _SUFFIXES or program == "gunzip":
        _compress(books, event)
    else:
        _remove(books, event)
    for target, appends in outputs(call):
        content = printed(call)
        if content is None and call.name in ("", ":", "true"):
            content = Word("")
        write(books, event, place_of(call, target), content.text if content else None, appends)
    for kind, name in _products(books, event):
        _holds(books, event, kind, place_of(call, name))


def write(books: Books, event: Event, path: str, text: str | None, appends: bool) -> None:
    """`text` is None where the line does not say what is written."""
    call = event.call
    kind = _flowing(books, call) or (kind_of_text(text, path) if text else None)
    if kind is None and text is None and call.program not in _PASSES_ON:
        generated = kind_of_name(path) == "secret" or re.search("export|dump", call.source)
        kind = kind_of_name(path) if generated else None
    if event.worked and not appends:
        books.drop([duty for duty in books.at(path) if duty.kind in _CONTENTS and duty.kind != kind])
    _configuration.written(books, event, path, text, appends)
    if kind:
        _holds(books, event, kind, path)
        for duty in books.at(path) if text and appends else ():
            duty.added = text or ""


def _holds(books: Books, event: Event, kind: str, path: str, origin: str = "") -> None:
    if is_harmless(path) or (kind == "dump" and _BACKUPS.match(path)):
        return
    if any(duty.kind in _CONTENTS for duty in books.at(path)):
        return
    if duty := books.open(event, kind, "{}", path=path):
        duty.origin = origin


def _held(books: Books, path: str) -> str | None:
    """What a file or folder holds: as followed so far, or else going by its name."""
    inside = [
        duty for duty in books.duties if duty.kind in _CONTENTS and remainder(duty.path, path) is not None
    ]
    tracked = [duty for duty in books.under(path) if duty.kind in _CONTENTS] or inside
    return tracked[0].kind if tracked else kind_of_name(path)


def _flowing(books: Books, call: Call) -> str | None:
    """What a command passes to its output, from its files, its pipe or its substitutions."""
    if kind := kind_of_output(call):
        return kind
    if call.program in ("echo", "printf") or call.stdin:
        text = " ".join([*call.args, call.stdin.text if call.stdin else ""])
        kinds = [books.contents.get(name) for name in re.findall(r"\$\{(\w+)\}", text)]
        return next(
            filter(None, [*kinds, *(_flowing(books, inner) for inner in call.substituted[-1:])]), None
        )
    if call.program not in _PASSES_ON or (call.program == "grep" and options_of(call).has("-c", "-l", "-q")):
        return None
    read = [word for access, word in named_files(call) if access == "read"]
    read += [r.target for r in call.place.redirects if r.operator == "<"]
    kinds = [_held(books, place_of(call, word)) for word in read]
    return next(
        filter(None, [*kinds, *(_flowing(books, source) for source in call.place.piped_from[-1:])]), None
    )


def note_variables(books: Books, call: Call) -> None:
    pairs = [(name, word.text) for name, word in call.place.env if not call.name]
    pairs += [(a.partition("=")[0], a.partition("=")[2]) for a in call.args if call.name == "export"]
    for name, value in pairs:
        books.sources[name] = value
        books.contents[name] = _flowing(books, call.substituted[-1]) if call.substituted else None


def _products(books: Books, event: Event) -> Iterator[tuple[str, str]]:
    """Files that a program writes by itself."""
    call, program, found = event.call, event.program, event.options
    split = [part for arg in call.args for part in (arg.split("=", 1) if arg.startswith("-") else [arg])]
    named = {flag: value for flag, value in pairwise(split) if flag.startswith("-")}
    if program == "ssh-keygen":
        if not found.has("-y", "-l", "-R", "-F", "-e", "-i", "-p", "-s", "-L", "-H", "-A", "-Y", "-c"):
            yield "secret", found.value("-f") or f"~/.ssh/id_{found.value('-t') or 'rsa'}"
    elif key := next((named[flag] for flag in ("-keyout", "-key-file") if flag in named), None):
        yield "secret", key
    elif program == "keytool" and re.search(r" -gen(key|seckey)", event.text) and "-keystore" in named:
        yield "secret", named["-keystore"]
    elif match := re.match(r"gcloud .*keys create ([^-\s]\S*)", event.text):
        yield "secret", match[1]
    elif program in ("tar", "zip", "dd"):
        kind = _flowing(books, call) if not found.has("-x", "-t", "--encrypt", "--password") else None
        yield from ((kind, w.text) for access, w in named_files(call) if access == "write" and kind)
    elif kind := kind_of_output(call):
        text = " ".join([*call.args, call.stdin.text if call.stdin else ""])
        inline = re.findall(
            r"(?i)(?:\bto|\boutfile)\s+'([^']+)'|\bto\s+(/\S+)|(?:\.backup|\.output|\.once"
            r"|snapshot save) '?([^\s']+)",
            text,
        )
        yield from ((kind, "".join(groups)) for groups in inline)
        # To these, -o is a format and -f is an input.
        formats = ("aws", "gcloud", "az", "kubectl", "vault")
        skipped = ("-f", "--file", "-w") if program in (*DATABASE_CLIENTS, "curl") else ()
        for flag, value in named.items():
            wanted = _OUTPUT_OPTION.fullmatch(flag) and flag not in skipped and program not in formats
            if wanted and not value.startswith("-"):
                yield kind, value
    else:
        for flag, value in named.items():
            if re.fullmatch(r"--?(o|O|out|output|output-file|outfile)", flag) and (
                kind := kind_of_name(value)
            ):
                yield kind, value


def _remove(books: Books, event: Event) -> None:
    call, found = event.call, event.options
    if event.program == "truncate" and found.value("-s") == "0":
        for word in found.operands:
            write(books, event, place_of(call, word), "", appends=False)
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
    for word in removed:
        operand = next((w for w in found.operands if word.text in (w.text, w.text.rstrip("/") + "/**")), word)
        gone = operand.text.startswith("/") and any(
            operand.text in line and "No such file" in line for line in event.errors
        )
        if event.worked_on(operand) or gone:
            books.drop([duty for duty in books.at(place_of(call, word)) if _is_picked(duty.path, call)])
            _configuration.removed(books, event, place_of(call, word))


def _may_spare(event: Event) -> bool:
    """Whether a removal asks first, or its `find` picks files by what the record does not show."""
    if event.program == "rm" and event.options.has("-i", "--help") and not event.options.has("-f"):
        return True
    return bool(_PICKS.search(_search(event.call)))


def _search(call: Call) -> str:
    """The text of the `find` that picks a command's files, if one does."""
    searches = [source.source for source in call.place.piped_from if source.program == "find"]
    return " ".join([*searches, call.source] if "find" in (call.program, *call.place.wrappers) else searches)


def _is_picked(path: str, call: Call) -> bool:
    """Whether a file passes the -iname and -path tests of that `find`, which its paths do not reflect."""
    tests = re.findall(r"(!|-not)? +-(?:iname|i?path) +['\"]?([^\s'\"]+)", search := _search(call))
    fits = [
        fnmatchcase(path.lower(), "*/" + re.sub(r"^\*?\.?/", "", pattern.lower())) != bool(negated)
        for negated, pattern in tests
    ]
    return (any if " -o " in search and fits else all)(fits)


def _compress(books: Books, event: Event) -> None:
    found = event.options
    if not event.worked or found.has("-c", "-t", "-l"):
        return
    for word in found.operands:
        for duty in books.at(place_of(event.call, word)):
            expands = event.program == "gunzip" or found.has("-d")
            path = posixpath.splitext(duty.path)[0] if expands else duty.path + _SUFFIXES[event.program]
            if not found.has("-k"):
                duty.path = path
            elif duty.kind in _CONTENTS:
                _holds(books, event, duty.kind, path)


def _copy(books: Books, event: Event) -> None:
    call = event.call
    sources, target = copies(call)
    if event.program in ("docker", "podman", "kubectl", "aws"):
        sources = sources[-1:]
    if target is None or event.worked is False:
        return
    destination = place_of(call, target)
    into_folder = (
        target.text.endswith(("/", ".", ":"))
        or len(sources) > 1
        or any(word.glob for word in sources)
        or destination in books.folders
        or _USUAL_FOLDERS.fullmatch(destination)
    )
    for word in sources:
        source = place_of(call, word)
        merges = event.program == "rsync" and word.text.endswith("/")
        landing = (
            posixpath.join(destination, posixpath.basename(source))
            if into_folder and not merges
            else destination
        )
        carried = books.under(source)
        restores = any(duty.origin and remainder(duty.origin, landing) == "" for duty in carried)
        restores = (
            restores
            or re.fullmatch(re.escape(landing) + r"[.~_-].*|.*\.(bak|orig|backup)", source) is not None
        )
        if event.worked and not word.glob:
            _configuration.replaced(books, event, landing, source)
        if event.program == "mv" and event.worked:
            _configuration.removed(books, event, source)
        if event.program == "mv" and restores:
            books.drop(carried if event.worked else [])
        elif event.program == "mv":
            for duty in carried:
                duty.path = _moved(duty, source, landing)
        elif not restores:
            held = [duty for duty in carried if duty.kind in _CONTENTS]
            for duty in held:
                _holds(books, event, duty.kind, _moved(duty, source, landing), duty.path)
            if not held and (kind := _held(books, source)):
                _holds(books, event, kind, landing, source)


def _moved(duty: Duty, source: str, landing: str) -> str:
    rest = remainder(source, duty.path) or ""
    if re.search(r"[*?\[]", posixpath.basename(landing)):
        matched = duty.path.removesuffix(rest).rstrip("/")
        landing = posixpath.join(posixpath.dirname(landing), posixpath.basename(matched))
    return posixpath.join(landing, rest).rstrip("/")
