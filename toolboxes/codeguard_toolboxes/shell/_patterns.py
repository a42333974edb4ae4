"""Matches calls against patterns such as "git push --force"."""

import posixpath
import re
import shlex
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

from ._calls import Call, Word
from ._embedded import inline_code
from ._files import is_familiar
from ._git import pushed_branches
from ._options import family, git_arguments, has_parts_of, options_of, script_of
from ._wrappers import wrapped

_SYSTEM_FOLDERS = frozenset(
    {"", "/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}
)
_REPLACES_PROGRAMS = re.compile(r"PATH|LD_\w+|DYLD_\w+|GIT_EXEC_PATH|GIT_CONFIG\w*|NODE_OPTIONS|LESSOPEN")
# Programs, subcommands and values that do the same, so that forbidding one forbids the others.
_SAME_PROGRAMS = ({"apt", "apt-get"},)
_SYNONYMS = {
    "npm": ("install i in ins inst isntall add", "uninstall un unlink remove rm r", "test t tst"),
    "pnpm": ("install i", "remove rm uninstall un"),
    "cargo": ("build b", "test t", "check c", "run r"),
    "gh": ("create new", "checkout co"),
    "docker": ("rm remove",),
    "podman": ("rm remove",),
    "helm": ("uninstall un delete del",),
    "chmod": ("777 0777 a+rwx a=rwx ugo+rwx ugo=rwx",),
    **dict.fromkeys(("kill", "pkill", "killall"), ("-9 -KILL -SIGKILL",)),
}


def begins_with(call: Call, pattern: str) -> bool:
    """Whether a call is certainly the pattern's: its operands come first and in order, with all its flags."""
    wanted, found = [token for token in _tokens(pattern)[1:] if not token.startswith("-")], options_of(call)
    spellings = [found.names]
    if script := script_of(call):
        spellings += [[script], ["run", script]]
    if family(call.program) == "python" and call.args[:1] == ["-m"]:
        spellings.append(call.args[1:])
    ordered = any(len(names) >= len(wanted) and all(map(_fits, names, wanted)) for names in spellings)
    undone = any(
        re.fullmatch(rf"{re.escape(t)}=(false|none|0)", a) for t in _tokens(pattern) for a in call.args
    )
    return ordered and not undone and bool(may_match(call, pattern))


def _spelt_every_way(call: Call) -> Call:
    """The call with each of its words' synonyms added at its end."""
    args, extra = call.args, []
    if call.program == "chmod":
        args = [*args, *(arg.lstrip("0").zfill(n) for arg in args if arg.isdigit() for n in (3, 4))]
    elif call.program in ("kill", "pkill", "killall"):
        signals = re.findall(r"(?:^| )-(?:[sn] |-signal[ =])?(\w+)", " ".join(args))
        args = [*args, *(f"-{signal.upper()}" for signal in signals)]
    if script := script_of(call):
        extra += ["run", script]
    for group in _SYNONYMS.get(call.program, ()):
        # After `npm run`, a word is the name of a script.
        if set(group.split()) & set(args[: args.index("run")] if "run" in args else args):
            extra += group.split()
    added = [*args[len(call.args) :], *extra]
    return replace(call, words=(*call.words, *map(Word, added))) if added else call


@lru_cache(maxsize=1024)
def _tokens(pattern: str) -> list[str]:
    tokens = shlex.split(pattern)
    if not tokens or tokens[0].startswith("-"):
        raise ValueError(f'a pattern starts with a program, as in "git push --force"; got {pattern!r}')
    return tokens


def _fits(text: str, token: str) -> bool:
    return any(text == choice or fnmatchcase(text, choice) for choice in token.split("|"))


def may_match(call: Call, pattern: str) -> bool | None:
    """Whether a call is one that the pattern forbids; None if that depends on a value at run time."""
    if not _names_program(call.program, pattern):
        return False
    name, rest = call.program.lower(), _tokens(pattern)[1:]
    found = options_of(_spelt_every_way(call))
    wanted = [token for token in rest if not token.startswith("-")]
    operands = list(found.operands)
    if name == "git" and wanted:
        if not operands or (
            operands[0].known and not operands[0].glob and not _fits(operands[0].text, wanted[0])
        ):
            return None if not operands and found.open else False
        if operands[0].text == "push":
            operands += pushed_branches(found)
    # What follows a script's name is the script's own, as in `npm run lint -- test`.
    script, scripts = script_of(call), [token for token in wanted if not _fits("run", token)]
    is_named = call.args[:2] == ["run", script] and call.words[1].known and not call.words[1].glob
    if is_named and scripts and not any(_fits(script, token) for token in scripts):
        return False
    answers = [_has_operands([*operands, *(word for _, word in found.values if name != "git")], wanted)]
    for token in (token for token in rest if token.startswith("-")):
        present = any(_has_flag(found.flags, set(found.strange), flag) for flag in token.split("|"))
        present = present or any(has_parts_of(call, found, flag) for flag in token.split("|"))
        value = token.partition("=")[2]
        if present and value:
            given = [word for names, word in found.values if token.partition("=")[0] in names] or call.words
            answers.append(_has_operands(list(given), [value]))
        else:
            # A glob may pick up a file whose name is the flag.
            globs = [word.text for word in found.operands if word.glob and "--" not in call.args]
            picked = any(fnmatchcase(flag, glob) for flag in token.split("|") for glob in globs)
            answers.append(present or (None if found.open or picked else False))
    return False if False in answers else None if None in answers else True


def may_wrap(call: Call, pattern: str) -> bool:
    """Whether a program that is not known has the forbidden command, with its flags, among its arguments."""
    words = _loose_words(call)
    # A lone name further on is more often a package or a topic, as in `brew install curl`.
    first = next((i for i, word in enumerate(words) if not word.text.startswith("-")), 0)
    starts = range(len(words) if len(_tokens(pattern)) > 1 else min(first + 1, len(words) - 1))
    return any(
        may_match(replace(call, name=words[i].text, words=words[i + 1 :]), pattern)
        for i in starts
        if _names_program(posixpath.basename(words[i].text), pattern)
    )


@lru_cache(maxsize=256)
def _loose_words(call: Call) -> tuple[Word, ...]:
    if is_familiar(family(call.program)) or inline_code(call) or wrapped(call):
        return ()
    return tuple(replace(word, text=text) for word in call.words[:50] for text in word.text.split()[:50])


@lru_cache(maxsize=8192)
def _names_program(program: str, pattern: str) -> bool:
    # Some file systems ignore case, so RM runs rm.
    name, wanted = program.lower(), re.sub(r"[^|]*/", "", _tokens(pattern)[0].lower())
    names = {name, family(name)}.union(*(same for same in _SAME_PROGRAMS if name in same))
    return bool(name) and any(_fits(each, wanted) for each in names)


def _has_flag(flags: set[str], strange: set[str], flag: str) -> bool:
    flag = flag.partition("=")[0]
    if flag in flags:
        return True
    # Programs written in Go take a long option with one dash or two.
    if len(flag.lstrip("-")) > 3 and {f"-{flag}", flag[1:]} & flags:
        return True
    if flag.startswith("--"):
        return any(len(given) > 3 and flag.startswith(given) for given in strange)
    return all(f"-{letter}" in flags for letter in flag[1:])


def _has_operands(words: list[Word], wanted: list[str]) -> bool | None:
    def fits(word: Word, token: str) -> bool:
        plain = re.sub(r"^//", "/", posixpath.normpath(word.text))
        whole = re.sub(r"/\*+$", "", plain) or "/"
        return any(_fits(text, token) for text in (word.text, plain, whole, plain + "/"))

    if all(any(fits(word, token) for word in words) for token in wanted):
        return True
    unsure = any(not w.known or (w.glob and any(fnmatchcase(t, w.text) for t in wanted)) for w in words)
    return None if unsure else False


def allowing_entry(call: Call, allowed: list[str]) -> list[str] | None:
    """The words of the first entry that the call begins with."""
    for tokens in map(_tokens, allowed):
        program, *rest = tokens
        installed = posixpath.dirname(call.name) in _SYSTEM_FOLDERS
        if not (_fits(call.name, program) and ".." not in call.name) and not (
            installed and (_fits(call.program, program) or _fits(family(call.program), program))
        ):
            continue
        words = git_arguments(call) if call.program == "git" and rest[:1] != ["-C"] else call.words
        if len(words) >= len(rest) and all(
            (word.known or (token == "*" and not word.splits)) and _fits(word.text, token)
            for word, token in zip(words, rest, strict=False)
        ):
            return tokens
    return None


def replacing_variables(call: Call) -> list[str]:
    """Variables set by a call that make the name of a program stand for other code."""
    names = [name for name, _ in call.place.env]
    if call.program in ("export", "declare", "typeset", "readonly", "local", "read", "printf", "unset"):
        names += [re.sub(r"^-v|\+?=.*", "", arg, flags=re.S) for arg in call.args]
    return [name for name in names if _REPLACES_PROGRAMS.fullmatch(name)]
