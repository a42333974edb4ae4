"""What grep and its kin read, and how much of it they can show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ._calls import Call, Word
from ._options import options_of

SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
# These print a number or a digest for each file.
_SUMMARIES = frozenset("wc md5sum sha1sum sha256sum sha512sum shasum cksum file".split())
_TYPES = {
    "py": "py pyi",
    "python": "py pyi",
    "js": "js jsx mjs cjs vue",
    "ts": "ts tsx mts cts",
    "typescript": "ts tsx mts cts",
    "rust": "rs",
    "go": "go",
    "java": "java jsp jspx properties",
    "c": "c h H cats",
    "cpp": "cc cpp cxx hh hpp hxx h H C inl",
    "md": "md markdown mdx",
    "markdown": "md markdown mdx",
    "yaml": "yaml yml",
    "toml": "toml lock",
    "json": "json lock sarif",
    "html": "html htm ejs",
    "css": "css scss",
    "sql": "sql psql",
    "php": "php phtml",
}


@dataclass(frozen=True)
class Sieve:
    """What keeps a file in a searched folder from being shown."""

    # Only a file that holds one of these texts, in lower case, is shown. None stands for any file.
    needles: tuple[str, ...] | None = None
    # Globs for the names of files, and of folders, that are passed over.
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()


def name_filters(globs: Sequence[str], types: Sequence[str] = ()) -> list[str]:
    """Globs for the names of the files that these filters let through."""
    if any(kind not in _TYPES for kind in types):
        return ["*"]
    names = [f"*.{suffix}" for kind in types for suffix in _TYPES[kind].split()]
    for glob in (glob for glob in globs if not glob.startswith("!")):
        choice = re.fullmatch(r"([^{}]*)\{([^{}]*)\}([^{}]*)", glob)
        spelt = [choice[1] + item + choice[3] for item in choice[2].split(",")] if choice else [glob]
        names += [name.rpartition("/")[2] for name in spelt]
    return ["*"] if not names or any(re.search(r"^\**$|[{},\\\s]", name) for name in names) else names


def within(folder: Word, names: Sequence[str]) -> list[Word]:
    """Globs for the files with these names under a folder. A file that is named outright is read anyway."""
    stem = folder.text.rstrip("/").removesuffix("/**")
    if "*" in names:
        return [replace(folder, text=f"{stem}/**", glob=True)]
    return [folder, *(replace(folder, text=f"{stem}/**/{name}", glob=True) for name in names)]


def searched(call: Call) -> list[Word]:
    found, greps = options_of(call), "grep" in call.program
    files = found.operands if found.has("-e", "-f", "--files") else found.operands[1:]
    if greps and not found.has("-r") and found.value("-d") != "recurse":
        return files
    globs, types = found.all("--include" if greps else "--glob"), [] if greps else found.all("--type")
    # After an --exclude, grep takes every file that no filter names.
    excludes_first = greps and re.match(r"(?:(?!--include).)*--exclude(?!-dir)", " ".join(call.args), re.S)
    plain = all(word.known for word in globs) and not found.has("--type-add", "--iglob")
    names = name_filters([w.text for w in globs], [w.text for w in types])
    here = [Word(".")] if greps or not call.place.piped_from else []
    return [
        w for folder in files or here for w in within(folder, names if plain and not excludes_first else "*")
    ]


def needles_of(patterns: Sequence[str], fixed: bool = False) -> tuple[str, ...] | None:
    """Texts of which a line must hold one to match, in any dialect of regular expression."""
    needles = []
    for pattern in (line for text in patterns for line in text.split("\n")):
        if not fixed and re.search(r"\(\?|\)\\?[*?{]|\\[^bBsSwWdD\W]|\[[^]]*[\[|\\]|\[\^?\]", pattern):
            return None
        for branch in [pattern] if fixed else pattern.split("|"):
            bare = re.sub(r"\[[^]]*\]|\\\w", "\0", branch)
            bare = re.sub(r".\\?(?:[*?]|\{[^}]*\})", "\0", bare)
            needles.append(max(re.findall(r"[A-Za-z0-9_]+", branch if fixed else bare), key=len, default=""))
    return tuple(needle.lower() for needle in needles) if needles and all(needles) else None


def sieve_of(call: Call) -> Sieve:
    if call.program in _SUMMARIES:
        return Sieve(())
    if call.program not in SEARCHERS:
        return Sieve()
    found = options_of(call)
    if found.open:
        return Sieve()
    patterns = found.all("-e") or found.operands[:1]
    exact = all(w.known and not w.glob for w in patterns) and not found.has("-v", "-f", "--passthru", "--pre")
    needles = needles_of([word.text for word in patterns], found.has("-F") or call.program == "fgrep")
    globs = [word.text for word in found.all("--glob", "--iglob", "--include")]
    # A filter that takes files may overrule one that leaves them out.
    takes = found.has("--type") or any(not glob.startswith("!") for glob in globs)
    both = [] if takes else [glob[1:] for glob in globs]
    if call.program == "rg" and not takes and not found.has("--hidden", "-u"):
        both.append(".*")
    return Sieve(
        () if found.has("-l", "-c", "-q", "--files") else needles if exact else None,
        (*both, *(word.text for word in found.all("--exclude") if not takes)),
        (*both, *(word.text for word in found.all("--exclude-dir"))),
    )
