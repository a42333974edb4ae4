"""Which files a call reads, writes and deletes, as far as its arguments say."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ._calls import Call, Use, Word, locate, used
from ._embedded import INTERPRETERS, filter_script, inline_effects, sed_files
from ._git import git_files, only_looks
from ._listings import find_starts, found_paths
from ._options import Options, family, options_of, read_options, table_for
from ._searches import SEARCHERS, searched
from ._wrappers import RUN_OPTIONS, SHELLS, wrapped


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NO_FILES = _names(
    "echo printf true false : cd pushd popd pwd export unset set shift exit return break continue read sleep "
    "which type whoami id uname hostname date seq tr basename dirname kill pkill killall pgrep ps wait jobs "
    "declare local readonly typeset printenv test [ [[ yes expr let trap eval umask df free nproc disown "
    "uptime lsof netstat ss pstree whereis hash ulimit shopt clear tput getconf locale groups who w bc "
    "dig nslookup"
)
_READERS = _names(
    "cat tac head tail less more nl wc cut paste join comm cmp diff od hexdump strings base64 base32 md5sum "
    "sha1sum sha256sum sha512sum cksum shasum file column fold fmt rev zcat sort bat expand shuf zgrep cloc"
)
# These see only names and sizes.
_LISTERS = _names("ls stat du readlink realpath tree")
_WRITERS = _names("touch mkdir tee truncate mkfifo")
_REMOVERS = _names("rm rmdir unlink shred srm trash trash-put")
# These replace each file with its packed or unpacked form.
_PACKERS = _names("gzip gunzip bzip2 bunzip2 xz unxz lzma compress uncompress pigz")
# These may change any file that they are given, whatever its name looks like.
_EDITORS = _names("vi vim nvim ex ed nano emacs patch sponge dos2unix unix2dos chattr setfacl fallocate zstd")
_PRECISE = _names("chmod chown chgrp dd find uniq xxd jq unzip")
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
    "tree": ("", "-o"),
    "shuf": ("", "-o"),
    "file": ("-f", ""),
    "zip": ("", "-O"),
    "grep": ("-f --exclude-from", ""),
    "rg": ("-f", ""),
    "sed": ("-f", ""),
    "awk": ("-f", ""),
    "tar": ("-T -X", "-g"),
}
_SELECTS = re.compile(r"(?i)--[\w-]*(pattern|grep|filter|regex)=")
# These print a number or a hash, which a program is not suspected of taking for a file.
_FIGURE = re.compile(r"nproc|getconf _NPROCESSORS_ONLN|sysctl -n hw\.\w+cpu|git rev-parse( --short)? HEAD")
_HERE = Word(".")
_UNKNOWN = Word("$(a list of names)", known=False)


@lru_cache(maxsize=256)
def is_familiar(program: str) -> bool:
    """Whether a program is known not to run its arguments."""
    return program in {
        *_NO_FILES,
        *_READERS,
        *_WRITERS,
        *_REMOVERS,
        *_COPIERS,
        *_FILE_OPTIONS,
        *_LISTERS,
        *SEARCHERS,
        "git",
        "gh",
        "man",
    }


def works_in_place(call: Call) -> bool:
    """Whether a program may change the folder that it runs in without naming it, as `make` does."""
    known = is_familiar(family(call.program)) or call.program in {*_PACKERS, *_EDITORS, *_PRECISE}
    return bool(call.name) and not (known or call.place.remote or wrapped(call))


def named_files(call: Call) -> list[Use]:
    """The access (read, write or delete) and the path of each file among a call's arguments."""
    program, found = family(call.program), options_of(call)
    program = "grep" if program in ("egrep", "fgrep") else program
    reads, writes = _FILE_OPTIONS.get(program, ("", ""))
    uses = used("read", found.all(*reads.split())) + used("write", found.all(*writes.split()))
    if program in ("sed", "sort", "tar", "curl", "wget", "cp", "mv", "install", "ln", "rsync"):
        uses += used("write", [word for word in found.open if word.splits or word.hides_option])
    if is_familiar(program) and program not in _NO_FILES:
        unlisted = _unlisted_paths(found)
        looks = program in (*_READERS, *_LISTERS, *SEARCHERS, "gh") or (
            program == "git" and only_looks(found)
        )
        uses += used(
            "list" if program in _LISTERS else "read?", [w for w in unlisted if w not in found.operands]
        )
        uses += used("write?", [] if looks and program != "sort" else unlisted)
    uses += _operands(call, program, found)
    inner = [" ".join([each.name, *each.args]) for each in call.substituted]
    figures = {f"$({text})" for text in inner} if all(map(_FIGURE.fullmatch, inner)) else set()
    uses = [(access, word) for access, word in uses if not (access[-1] == "?" and word.text in figures)]
    return uses + inline_effects(call).uses


def _unlisted_paths(found: Options) -> list[Word]:
    """The values of options that the tables lack, where the option's name or its value suggests a file."""
    attached = [
        word
        for (name, *_), word in found.values
        if name in found.strange
        and not re.search("exclude|include|ignore|filter|grep|format|pretty", name)
        and (re.search(r"(file|dir|directory|contents)$", name) or _leaves(word))
    ]
    return attached + [word for word in found.after_strange if _leaves(word)]


def _leaves(word: Word) -> bool:
    return word.text.startswith(("/", "~", "../"))


def own_files(call: Call) -> list[Use]:
    """As `named_files`, but without the words that belong to a command which the call wraps."""
    whole = call.program in ("find", *RUN_OPTIONS) or inline_effects(call).commands
    inner = [] if whole else wrapped(call)
    if not inner:
        return named_files(call)
    passed = [word for command in inner for word in (*command.words, *(value for _, value in command.env))]
    own = [w for w in _values([w for w in call.words if w not in passed]) if w not in passed]
    own = [word for word in own if word.known and not any(word.text in (c.script or "") for c in inner)]
    if inner[0].remote and call.program.startswith(("docker", "podman")):
        return _mounted(
            read_options([w for w in call.words if not any(w is p for p in passed)], table_for("docker"))
        )
    paths = _pathlike(word for word in own if "{}" not in word.text)
    # ssh uses its key without showing it.
    return [] if call.program == "ssh" else used("read?", paths) + used("write?", paths)


def _mounted(found: Options) -> list[Use]:
    """The files of this machine that a container is given."""
    uses = used("read?", found.all("--env-file"))
    for word in found.all("--volume", "--mount", "--device"):
        source = re.sub(r".*\b(?:src|source)=([^,]*).*|:.*", r"\1", word.text)
        paths = _pathlike([Word(source, word.known or not re.search("[$`]", source))])
        uses += used("read?", paths) + used(
            "write?", [] if re.search(r"[:,](ro|readonly)\b", word.text) else paths
        )
    return uses


def _operands(call: Call, program: str, found: Options) -> Iterator[Use]:
    operands = found.operands
    if program in _NO_FILES or not program:
        return
    if program in _READERS:
        yield from used("read", operands, deep=program == "diff" and not found.has("-q", "--brief"))
        yield from used(
            "read", [_UNKNOWN] if found.has("--files0-from") else found.all("--from-file", "--to-file")
        )
    elif program in _LISTERS:
        yield from used("list", operands or [_HERE], deep=found.has("-R"))
    elif program in _WRITERS:
        yield from used("write", operands)
    elif program in _REMOVERS:
        yield from used("delete", operands, program == "rm" and found.has("-r"))
    elif program in _PACKERS:
        files, deep = _values(operands), found.has("-r")
        yield from used("read", files, deep)
        if not found.has("-c", "--stdout", "-t", "--test", "-l", "--list"):
            yield from used("write" if found.has("-k", "--keep") else "delete", files, deep)
    elif program in _EDITORS:
        files = [word for word in _values(call.words) if not word.text.startswith("+")]
        yield from used("read", files) + used("write", files or [_HERE], found.has("-R") or not files)
    elif program in _COPIERS:
        yield from _copied(call, program, found)
    elif program in ("chmod", "chown", "chgrp"):
        modeless = found.has("--reference") or any(re.fullmatch("-[rwxXst]+", arg) for arg in call.args)
        yield from used("write", operands if modeless else operands[1:], found.has("-R"))
    elif program in SEARCHERS:
        yield from used("list" if found.has("--files") else "read", searched(call))
        yield from used("read", [word for word in operands[:1] if word.splits])
    elif program == "jq":
        given = {
            id(w)
            for i, a in enumerate(call.args)
            if a in ("--arg", "--argjson")
            for w in call.words[i + 1 : i + 3]
        }
        files = [word for word in operands if id(word) not in given]
        whole = found.has("-f", "--rawfile", "--slurpfile") or any(word.splits for word in files)
        yield from used("read", files if whole else files[1:])
    elif program == "gh":
        yield from _github(found)
    elif program in ("sed", "awk"):
        script, files = filter_script(call)
        yield from used("read", files) + used("write", files if found.has("-i") else [])
        if program == "sed":
            yield from ((access, Word(name)) for access, name in sed_files(script.text) or ())
    elif program in ("uniq", "xxd"):
        yield from used("read", operands) + used("write", operands[1:])
    elif program == "dd":
        for word in operands:
            if word.text.startswith(("if=", "of=")) or word.may_be_option:
                yield ("read" if word.text.startswith("if=") else "write"), word.tail(3)
    elif program == "find":
        yield from used("list", find_starts(call)[0])
        # Of folders, -delete takes only those that are empty.
        empty = re.search(r"-type d\b(?!,).* -delete$", " ".join(call.args)) and not found.has(
            "-o", "-or", "-not"
        )
        if found.has("-delete"):
            plain = empty and not {"!", ","} & set(call.args)
            yield from used("write", find_starts(call)[0]) if plain else used("delete", found_paths(call))
        yield from used(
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
        options = [
            *own.all("--env-file", "--require"),
            *(w for (name, *_), w in own.values if name in own.strange),
        ]
        yield from used("read", _values([*options, *own.operands[: not inline]])) + used("read?", rest)
        yield from used("write", rest) if own.has("-i") else used("write?", _pathlike(rest))
    elif program == "git":
        yield from git_files(call, found)
    else:
        words = [word for word in call.words if not _SELECTS.match(word.text)]
        # Bazel writes its targets as //folder:name.
        values = _values([w for w in words if not (program.startswith("bazel") and w.text.startswith("//"))])
        yield from used("read?", values) + used("write?", _pathlike(values))


def _github(found: Options) -> Iterator[Use]:
    """Its operands are routes, numbers and names, except where it uploads or clones."""
    fields = [word for word in found.all("--field") if "=" not in word.text or "=@" in word.text]
    yield from used("read", _values([*fields, *found.all("--input", "--notes-file")]))
    yield from used("write", found.all("--dir", "--output"))
    if found.names[:1] in (["gist"], ["release"], ["ssh-key"], ["gpg-key"]):
        yield from used("read", found.operands[2:]) + used("read", found.all("--raw-field"))
    elif found.names[:2] == ["repo", "clone"]:
        yield from used("write", found.operands[3:4] or [_HERE])


def _values(words: Sequence[Word]) -> list[Word]:
    """Arguments that an unknown program may take for paths, with the values of its options."""
    values = [w.tail(w.text.index("=") + 1) if re.match(r"[\w-]+=", w.text) else w for w in words]
    values += [w.tail(2) for w in words if re.match(r"-(?![IL])\w[/~.]", w.text)]
    # Many programs take @name for the contents of a file.
    values = [w.tail(match.end()) if (match := re.match(r"(\w*:?=)?@", w.text)) else w for w in values]
    return [word for word in values if not re.search(r"^-|^\w+://|\n", word.text)]


def _pathlike(words: Iterable[Word]) -> list[Word]:
    """Arguments that an unknown program may write to."""
    shaped = re.compile(r"[/~.].*|[^\s/]*/\S*|\S+\.[A-Za-z]\w*")
    return [w for w in words if w.may_be_option or shaped.fullmatch(w.text)]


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
        yield from used("write", found.operands)
        return
    sources, target = copies(call)
    remote = is_remote if program in ("rsync", "scp") else lambda word: False
    local = [word for word in sources if not remote(word)]
    deep = found.has("-r") or program == "mv"
    yield from used("read", local, deep)
    if program == "mv" or found.has("--remove-source-files"):
        yield from used("delete", local, deep)
    if program == "ln" or (program == "cp" and found.has("-s", "-l")):
        # Whatever is later written to the link lands in its target, which is relative to the link's folder.
        folders = [posixpath.dirname(target.text), target.text] if target and found.has("-s") else [""]
        reached = [replace(s, text=locate(s, folder)) for folder in folders for s in sources]
        yield from used("write?", dict.fromkeys(reached))
    if target and (target.loose or "/**" in target.text):
        # A list of names may be empty, and then an earlier operand is the destination.
        yield from used("write?", local[1:], deep)
    if target and not remote(target):
        inside = [
            replace(
                target,
                text=posixpath.join(target.text, posixpath.basename(word.text.rstrip("/"))),
                glob=target.glob or word.glob,
            )
            for word in sources
        ]
        merges = found.has("-T") or (program == "rsync" and any(w.text.endswith("/") for w in sources))
        yield from used("write", [target], merges) + used("write", inside, deep)
        yield from used(
            "delete", [target] if any(f.startswith("--del") for f in found.flags) else [], deep=True
        )


def _archived(program: str, found: Options) -> Iterator[Use]:
    if program == "zip":
        yield from used("write", found.operands[:1]) + used("read", found.operands[1:], found.has("-r"))
        yield from used("delete", found.operands[1:] if found.has("-m") else [], found.has("-r"))
    elif program == "unzip":
        yield from used("read", found.operands[:1])
        yield from used("write", [] if found.has("-l") else found.all("-d") or [_HERE], deep=True)
    elif found.has("-c", "-r", "-u"):
        folders = found.all("-C") or [Word("")]
        members = [
            Word(posixpath.join(folder.text, word.text), folder.known and word.known)
            for folder in folders
            for word in (*found.operands, *([_UNKNOWN] if found.has("-T") else []))
        ]
        yield from used("write", found.all("-f")) + used("read", members, deep=True)
        yield from used("delete", members if found.has("--remove-files") else [], deep=True)
    else:
        yield from used("read", found.all("-f"))
        if not found.has("-t"):
            yield from used("write", [_UNKNOWN] if found.has("-P") else found.all("-C") or [_HERE], deep=True)


def _transferred(program: str, found: Options) -> Iterator[Use]:
    # Without an equals sign, a cookie is the name of a file.
    yield from used("read", [word for word in found.all("-b") if program == "curl" and "=" not in word.text])
    sent = "-d --data-binary --data-ascii --data-urlencode --url-query --json -F -H"
    for word in found.all(*sent.split()):
        if match := re.match(r"(?:[\w-]+=?)?[@<]([^;]+)", word.text):
            yield from used("read", [Word(match[1], word.known)])
    for word in (*found.operands, *found.all("--url")):
        if match := re.match(r"file:(?://[^/]*)?(.+)", word.text, re.I):
            yield "read", Word(match[1], word.known and "%" not in word.text)
        elif found.has("-O", "--remote-name-all") == (program == "curl"):
            name = posixpath.basename(word.text.partition("?")[0]) or "index.html"
            yield "write", Word(posixpath.join(found.value("-P", "--output-dir"), name), word.known)
