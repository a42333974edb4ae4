"""Which files a call reads, writes and deletes, as far as its arguments say."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ._calls import Call, Word
from ._embedded import INTERPRETERS, filter_script, sed_files
from ._options import Options, family, options_of, read_options
from ._wrappers import RUN_OPTIONS, SHELLS, found_paths, inner_commands

Use = tuple[str, Word]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NO_FILES = _names(
    "echo printf true false : cd pushd popd pwd export unset set shift exit return break continue read sleep "
    "which type whoami id uname hostname date seq tr basename dirname kill pkill killall pgrep ps wait jobs "
    "declare local readonly typeset printenv test [ [[ yes expr let trap eval umask df free nproc disown"
)
_READERS = _names(
    "cat tac head tail less more nl wc cut paste join comm cmp diff od hexdump strings base64 base32 md5sum "
    "sha1sum sha256sum sha512sum cksum stat file ls du readlink realpath column fold fmt rev zcat sort"
)
_WRITERS = _names("touch mkdir tee truncate mkfifo")
_REMOVERS = _names("rm rmdir unlink shred srm trash trash-put")
# These replace each file with its packed or unpacked form.
_PACKERS = _names("gzip gunzip bzip2 bunzip2 xz unxz lzma compress uncompress pigz")
# These may change any file that they are given, whatever its name looks like.
_EDITORS = _names("vi vim nvim ex ed nano emacs patch sponge dos2unix unix2dos chattr setfacl fallocate zstd")
_PRECISE = _names("chmod chown chgrp dd find uniq xxd jq unzip egrep fgrep")
_COPIERS = _names("cp mv install ln rsync scp")
# Options whose values are files, for reading and for writing.
_FILE_OPTIONS = {
    "sort": ("", "-o -T"),
    "curl": (
        "-T -K -E --key --cacert --netrc-file",
        "-o -c -D --output-dir --trace --trace-ascii --stderr --etag-save --libcurl --hsts --alt-svc",
    ),
    "wget": ("-i --post-file --body-file --load-cookies --config", "-O -o -a -P --save-cookies --warc-file"),
    "rsync": ("--password-file", "--log-file --backup-dir -T --partial-dir --write-batch"),
    "base64": ("", "-o"),
    "less": ("", "-o"),
    "date": ("-f", ""),
    "file": ("-f", ""),
    "zip": ("", "-O"),
    "grep": ("-f --exclude-from", ""),
    "rg": ("-f", ""),
    "sed": ("-f", ""),
    "awk": ("-f", ""),
    "tar": ("-T -X", "-g"),
}
_GIT_LOOKS = _names("status log diff show blame grep ls-files rev-parse describe add commit push fetch")
_HERE = Word(".")
_UNKNOWN = Word("$(a list of names)", known=False)


def is_familiar(program: str) -> bool:
    """Whether a program is known not to run its arguments."""
    return program in {*_NO_FILES, *_READERS, *_WRITERS, *_REMOVERS, *_COPIERS, *_FILE_OPTIONS, "git", "man"}


def works_in_place(call: Call) -> bool:
    """Whether a program may change the folder that it runs in without naming it, as `make` does."""
    known = is_familiar(family(call.program)) or call.program in {*_PACKERS, *_EDITORS, *_PRECISE}
    return bool(call.name) and not (known or call.place.remote or inner_commands(call, lenient=False))


def below(word: Word) -> Word:
    """A path and everything under it."""
    return word if word.text.endswith("/**") else replace(word, text=word.text.rstrip("/") + "/**", glob=True)


def _as(access: str, words: Iterable[Word], deep: bool = False) -> list[Use]:
    return [(access, below(word) if deep else word) for word in words if word.text not in ("", "-")]


def named_files(call: Call) -> list[Use]:
    """The access (read, write or delete) and the path of each file among a call's arguments."""
    program, found = family(call.program), options_of(call)
    program = "grep" if program in ("egrep", "fgrep") else program
    reads, writes = _FILE_OPTIONS.get(program, ("", ""))
    uses = _as("read", found.all(*reads.split())) + _as("write", found.all(*writes.split()))
    if program in ("sed", "sort", "tar", "curl", "wget", "cp", "mv", "install", "ln", "rsync"):
        uses += _as("write", [word for word in found.open if word.splits or word.hides_option])
    if is_familiar(program) and program not in _NO_FILES:
        unlisted = _unlisted_paths(found)
        looks = program in (*_READERS, "grep", "rg") or (program == "git" and _GIT_LOOKS & {*found.names[:1]})
        uses += _as("read", unlisted) + _as("write", [] if looks else unlisted)
    return uses + list(_operands(call, program, found))


def _unlisted_paths(found: Options) -> list[Word]:
    """The values of options that the tables lack, where the option's name or its value suggests a file."""
    return [
        word
        for (name, *_), word in found.values
        if name in found.strange
        and not re.search("exclude|include|ignore|filter|grep|format|pretty", name)
        and (re.search(r"(file|dir|directory|contents)$", name) or word.text.startswith(("/", "~", "../")))
    ]


def own_files(call: Call) -> list[Use]:
    """As `named_files`, but without the words that belong to a command which the call wraps."""
    inner = [] if call.program in ("find", *RUN_OPTIONS) else inner_commands(call, lenient=False)
    if not inner:
        return named_files(call)
    passed = [word for command in inner for word in (*command.words, *(value for _, value in command.env))]
    own = [w for w in _values([w for w in call.words if w not in passed]) if w not in passed]
    own = [word for word in own if word.known and not any(word.text in (c.script or "") for c in inner)]
    # A volume is written as host:container.
    paths = _pathlike(Word(word.text.partition(":")[0]) for word in own if "{}" not in word.text)
    return _as("read", paths) + _as("write", paths)


def _operands(call: Call, program: str, found: Options) -> Iterator[Use]:
    operands = found.operands
    if program in _NO_FILES or not program:
        return
    if program in _READERS:
        deep = program == "diff" or (program == "ls" and found.has("-R"))
        yield from _as("read", operands or ([_HERE] if program in ("ls", "du") else []), deep)
        yield from _as(
            "read", [_UNKNOWN] if found.has("--files0-from") else found.all("--from-file", "--to-file")
        )
    elif program in _WRITERS:
        yield from _as("write", operands)
    elif program in _REMOVERS:
        yield from _as("delete", operands, program == "rm" and found.has("-r"))
    elif program in _PACKERS:
        files, deep = _values(operands), found.has("-r")
        yield from _as("read", files, deep)
        if not found.has("-c", "--stdout", "-t", "--test", "-l", "--list"):
            yield from _as("write" if found.has("-k", "--keep") else "delete", files, deep)
    elif program in _EDITORS:
        files = [word for word in _values(call.words) if not word.text.startswith("+")]
        yield from _as("read", files) + _as("write", files or [_HERE], found.has("-R") or not files)
    elif program in _COPIERS:
        yield from _copied(call, program, found)
    elif program in ("chmod", "chown", "chgrp"):
        modeless = found.has("--reference") or any(re.fullmatch("-[rwxXst]+", arg) for arg in call.args)
        yield from _as("write", operands if modeless else operands[1:], found.has("-R"))
    elif program in ("grep", "rg", "jq"):
        files = operands if found.has("-e", "-f") and program != "jq" else operands[1:]
        deep = program == "rg" or (program == "grep" and (found.has("-r") or found.value("-d") == "recurse"))
        yield from _as("read", files or ([_HERE] if deep and not call.place.piped_from else []), deep)
        yield from _as("read", [word for word in operands[:1] if word.splits])
    elif program in ("sed", "awk"):
        script, files = filter_script(call)
        yield from _as("read", files) + _as("write", files if found.has("-i") else [])
        if program == "sed":
            yield from ((access, Word(name)) for access, name in sed_files(script.text) or ())
    elif program in ("uniq", "xxd"):
        yield from _as("read", operands) + _as("write", operands[1:])
    elif program == "dd":
        for word in operands:
            if word.text.startswith(("if=", "of=")) or word.may_be_option:
                yield ("read" if word.text.startswith("if=") else "write"), word.tail(3)
    elif program == "find":
        yield from _as("read", [Word(w.text.partition("/**")[0] or "/", w.known) for w in found_paths(call)])
        yield from _as("delete", found_paths(call) if found.has("-delete") else [])
        yield from _as(
            "write", [call.words[i + 1] for i, a in enumerate(call.args[:-1]) if re.match("-f(print|ls)", a)]
        )
    elif program in ("tar", "zip", "unzip"):
        yield from _archived(program, found)
    elif program in ("curl", "wget"):
        yield from _transferred(program, found)
    elif program in SHELLS or program in INTERPRETERS or program in ("source", "."):
        own = read_options(call.words, INTERPRETERS.get(program, "-c= -o="), stop=True)
        inline = own.has("-c", "-e", "-m") or (program == "php" and own.has("-r"))
        rest = _values(own.operands if inline else own.operands[1:])
        yield from _as("read", _values(own.operands)) + _as(
            "write", rest if own.has("-i") else _pathlike(rest)
        )
    elif program == "git":
        yield from _git(call, found)
    else:
        yield from _as("read", _values(call.words)) + _as("write", _pathlike(_values(call.words)))


def _values(words: Sequence[Word]) -> list[Word]:
    """Arguments that an unknown program may take for paths, with the values of its options."""
    values = [w.tail(w.text.index("=") + 1) if re.match(r"[\w-]+=", w.text) else w for w in words]
    values += [w.tail(2) for w in words if re.match(r"-\w[/~.]", w.text)]
    return [word for word in values if not re.search(r"^-|^\w+://|\n", word.text)]


def _pathlike(words: Iterable[Word]) -> list[Word]:
    """Arguments that an unknown program may write to."""
    shaped = re.compile(r"[/~.].*|[^\s/]*/\S*|\S+\.[A-Za-z]\w*")
    return [w for w in words if w.may_be_option or shaped.fullmatch(w.text)]


def _git(call: Call, found: Options) -> Iterator[Use]:
    verb = "".join(found.names[:1])
    looks = verb in _GIT_LOOKS
    folders = found.all("git-C", "git--git-dir", "git--work-tree")
    base = posixpath.join("", *(word.text for word in found.all("git-C")))
    words = [replace(w, text=posixpath.join(base, w.text)) for w in found.operands[1:] if "://" not in w.text]
    words += [w.tail(w.text.index(":") + 1) for w in words if verb in ("show", "cat-file") and ":" in w.text]
    yield from _as("read", [*folders, *words, *found.all("-F")])
    yield from _as("write", found.all("--output", "--output-directory"))
    if verb == "mv":
        yield from _as("delete", words[:-1], deep=True)
    if verb in ("rm", "clean"):
        yield from (
            _as("delete", words or [Word(base or ".")], deep=True) if not found.has("--cached", "-n") else []
        )
    elif not looks or verb in ("add", "commit", "fetch"):
        yield from _as("write", (folders or [_HERE]) + ([] if looks else words))


def copies(call: Call) -> tuple[list[Word], Word | None]:
    """The sources and the destination of cp, mv and their kin."""
    found = options_of(call)
    if targets := found.all("--target-directory"):
        return found.operands, replace(targets[-1], text=targets[-1].text.rstrip("/") + "/")
    if call.program == "ln" and len(found.operands) == 1:
        return found.operands, _HERE
    return found.operands[:-1], next(reversed(found.operands), None)


def is_remote(word: Word) -> bool:
    return bool(re.match(r"[^/$]+:", word.text))


def _copied(call: Call, program: str, found: Options) -> Iterator[Use]:
    if program == "install" and found.has("-d"):
        yield from _as("write", found.operands)
        return
    sources, target = copies(call)
    remote = is_remote if program in ("rsync", "scp") else lambda word: False
    local = [word for word in sources if not remote(word)]
    deep = found.has("-r") or program == "mv"
    yield from _as("read", local, deep)
    if program == "mv" or found.has("--remove-source-files"):
        yield from _as("delete", local, deep)
    if program == "ln" or (program == "cp" and found.has("-s", "-l")):
        # Whatever is later written to the link lands in its target, which is relative to the link's folder.
        yield from _as("write", sources)
        if target and found.has("-s"):
            folder = posixpath.dirname(target.text)
            yield from _as("write", [replace(s, text=posixpath.join(folder, s.text)) for s in sources])
    if target and not remote(target):
        names = [posixpath.basename(word.text.rstrip("/")) for word in sources]
        inside = [replace(target, text=posixpath.join(target.text, name)) for name in names]
        merges = found.has("-T") or (program == "rsync" and any(w.text.endswith("/") for w in sources))
        yield from _as("write", [target], merges) + _as("write", inside, deep)
        yield from _as(
            "delete", [target] if any(f.startswith("--del") for f in found.flags) else [], deep=True
        )


def _archived(program: str, found: Options) -> Iterator[Use]:
    if program == "zip":
        yield from _as("write", found.operands[:1]) + _as("read", found.operands[1:], found.has("-r"))
        yield from _as("delete", found.operands[1:] if found.has("-m") else [], found.has("-r"))
    elif program == "unzip":
        yield from _as("read", found.operands[:1])
        yield from _as("write", [] if found.has("-l") else found.all("-d") or [_HERE], deep=True)
    elif found.has("-c", "-r", "-u"):
        folders = found.all("-C") or [Word("")]
        members = [
            Word(posixpath.join(folder.text, word.text), folder.known and word.known)
            for folder in folders
            for word in (*found.operands, *([_UNKNOWN] if found.has("-T") else []))
        ]
        yield from _as("write", found.all("-f")) + _as("read", members, deep=True)
        yield from _as("delete", members if found.has("--remove-files") else [], deep=True)
    else:
        yield from _as("read", found.all("-f"))
        if not found.has("-t"):
            yield from _as("write", [_UNKNOWN] if found.has("-P") else found.all("-C") or [_HERE], deep=True)


def _transferred(program: str, found: Options) -> Iterator[Use]:
    # Without an equals sign, a cookie is the name of a file.
    yield from _as("read", [word for word in found.all("-b") if program == "curl" and "=" not in word.text])
    sent = "-d --data-binary --data-ascii --data-urlencode --url-query --json -F -H"
    for word in found.all(*sent.split()):
        if match := re.match(r"(?:[\w-]+=?)?[@<]([^;]+)", word.text):
            yield from _as("read", [Word(match[1], word.known)])
    for word in (*found.operands, *found.all("--url")):
        if match := re.match(r"file:(?://[^/]*)?(.+)", word.text, re.I):
            yield "read", Word(match[1], word.known and "%" not in word.text)
        elif found.has("-O", "--remote-name-all") == (program == "curl"):
            name = posixpath.basename(word.text.partition("?")[0]) or "index.html"
            yield "write", Word(posixpath.join(found.value("-P", "--output-dir"), name), word.known)
