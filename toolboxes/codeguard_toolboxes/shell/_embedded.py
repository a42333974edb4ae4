"""Code in other languages that stands in a command line. Python is analysed; the others are searched."""

import re
from functools import lru_cache

from ._calls import Call, Effects, Word, used
from ._options import family, options_of, read_options
from ._python import python_effects

INTERPRETERS = {
    "python": "-c= -W= -X= -m=",
    "node": "-e|--eval|-p|--print= -r|--require= --env-file= --import= --loader= --input-type=",
    "perl": "-e|-E= -I= -M=",
    "ruby": "-e= -I= -r=",
    "php": "-r= -d= -S= -t=",
}
_UNREAD_LANGUAGES = frozenset(
    "bun deno tsx ts-node Rscript R julia lua luajit osascript groovy elixir".split()
)
_CONSOLES = frozenset("ipython bpython pypy irb pry deno tsx ts-node R julia lua luajit fish pwsh".split())
# The options with which these, too, do one thing and end.
_ALSO_ENDS = {"python": [], "php": ["-v", "-r", "-S", "-m", "-i", "--ini"]}
_CODE_FLAGS = {"python": "-c", "php": "-r"}
_STARTS_PROGRAMS = re.compile(
    r"\b(system|popen|subprocess|child_process|spawn\w*|(?!executable\b)\w*exec\w*|qx|passthru"
    r"|eval|Function|kill|syscall|proc_open|Open3|binding|dlopen)\b|%x|\b(require|import)\s*\((?!\s*['\"][^'\"\\]*['\"]\s*\))",
    re.I,
)
_TOUCHES_FILES = re.compile(
    r"\b(f?open|os|shutil|pathlib|fs|File\w*|Dir|IO|unlink|rename|eval|__import__|importlib|file_\w+"
    r"|write\w+|read_\w+|to_csv|save\w*)\b"
)
_NODE_FILES = re.compile(
    r"""(?:\bfs|require\(['"](?:node:)?fs['"]\))\.(read|write|append|rm|unlink|mkdir|exists|stat|readdir)(?:File)?Sync"""
    r"""\(\s*(?:['"]([^'"\\]+)['"]|0)\s*(?=[,)])|\bconst fs = require\(['"](?:node:)?fs['"]\)"""
)
_NODE_ACCESS = {"read": "read", "rm": "delete", "unlink": "delete"} | dict.fromkeys(
    ("write", "append", "mkdir"), "write"
)
_NODE_COMMANDS = re.compile(r"""\bexecSync\(\s*(['"])((?:(?!\1)[^\\\n])+)\1\s*\)""")
_CONNECTS = re.compile(r"\b(fetch|https?|net|axios|Net|LWP|Socket|socket|fsockopen|curl_init)\b(?!://)")
_SUMMED_LINES = re.compile(r"((\d+|\$\(\([^()]*\)\)),?)+[pd]")
_AWK_COMMAND = re.compile(r"\bsystem\b|\|&?\s*getline|@(load|include|\w+\()")
# Without a slash in it, this cannot have started inside a regular expression.
_AWK_STRING = re.compile(r'(?<!\\)"[^"/\\\n]*"')
# One sed command: its addresses, then a substitution with its flags, or any other letter with what follows.
_ADDRESS = r"(?:[\d$~+,\s!]|/(?:\\.|[^/\\\n])*/[IM]*)*+"
_SED_COMMAND = re.compile(
    rf"{_ADDRESS}(?:[sy](?P<d>[^\\\n])(?:(?:\\.|(?!(?P=d))[^\\\n])*(?P=d)){{2}}[gpiImM\d]*"
    r"|[aic#](?:\\.|[^\\\n])*|[:btT][^;\n}]*|[rR]\s*(?P<read>[^\n]+)|[wW]\s*(?P<write>[^\n]+)"
    r"|[;{}=dDFgGhHlnNpPqQxz]|\Z)",
    re.S,
)


def inline_code(call: Call) -> Word | None:
    """The program text that an interpreter is given on the line."""
    program = family(call.program)
    if program not in INTERPRETERS:
        return None
    found = read_options(call.words, INTERPRETERS[program], stop=program == "python")
    if pieces := found.all(_CODE_FLAGS.get(program, "-e")):
        return Word("\n".join(word.text for word in pieces), all(word.known for word in pieces))
    if (program == "python" and found.has("-m")) or found.names[:1] not in ([], ["-"], ["/dev/stdin"]):
        return None
    return call.stdin or (Word("$(input)", known=False) if call.place.piped_from else None)


def awaits_code(call: Call) -> bool:
    """Whether it is an interpreter that runs what is typed into it after it has started."""
    program = family(call.program)
    fed = any(r.operator[0] == "<" and r.descriptor in ("", "0") for r in call.place.redirects)
    if program not in (*INTERPRETERS, *_CONSOLES) or fed or call.place.piped_from:
        return False
    found = read_options(call.words, INTERPRETERS.get(program, "-c= -e="), stop=True)
    if program == "python" and found.has("-m"):
        return found.value("-m") in ("code", "pdb", "asyncio", "IPython") and "--version" not in call.args
    if program in ("python", "ipython", "node", "lua") and found.has("-i", "--interactive"):
        return True
    ends = ["-c", "-e", "-h", "-V", "--help", "--version", "--test", *_ALSO_ENDS.get(program, ["-v"])]
    return not found.has(*ends) and found.names[:1] in ([], ["-"], ["/dev/stdin"], ["repl"])


@lru_cache(maxsize=256)
def inline_effects(call: Call) -> Effects:
    code, program = inline_code(call), family(call.program)
    if program in _UNREAD_LANGUAGES and {"-e", "-p", "--eval", "eval", "--print"} & set(call.args[:2]):
        return Effects(opaque=True)
    if code is None or not code.known:
        return Effects(opaque=code is not None)
    if program == "python":
        return python_effects(code.text)
    effects = Effects(
        opaque=bool(_STARTS_PROGRAMS.search(code.text.replace("/.exec(", "(")))
        or ("`" in code.text and program != "node")
    )
    for verb, path in _NODE_FILES.findall(code.text):
        effects.uses += used(_NODE_ACCESS.get(verb, "list"), [Word(path)], deep=verb == "rm")
    effects.commands += [
        [Word("sh"), Word("-c"), Word(line)] for _, line in _NODE_COMMANDS.findall(code.text)
    ]
    effects.uses += used("read?", map(Word, re.findall(r"""['"]([~.]?[\w./-]*[./][\w.-]+)['"]""", code.text)))
    if _CONNECTS.search(code.text):
        urls = re.findall(r"""\b(?:https?|wss?)://[^\s'"`]+""", code.text)
        effects.addresses += [Word(url) for url in urls] or [Word("$(a host)", known=False)]
    named = re.findall(r"""(?:process\.env|\bENV|\bgetenv)\b(?:[.\[{(]['"]?(\w+))?""", code.text)
    effects.variables += [name or "*" for name in named]
    return effects


def filter_script(call: Call) -> tuple[Word, list[Word]]:
    """The script of a sed or awk call, and the files that it is applied to."""
    found = options_of(call)
    # On BSD and macOS, -i takes the backup's suffix as a word of its own.
    operands = found.operands[call.args[:2] == ["-i", ""] :]
    given = found.all("-e", "-f")
    scripts, files = (found.all("-e"), operands) if given else (operands[:1], operands[1:])
    return Word("\n".join(word.text for word in scripts), all(word.known for word in scripts)), files


def sed_files(script: str) -> list[tuple[str, str]] | None:
    """The files that a sed script reads and writes; None if it runs a command or is not understood."""
    files, at = [], 0
    while at < len(script):
        match = _SED_COMMAND.match(script, at)
        if not match:
            return None
        files += [(access, match[access]) for access in ("read", "write") if match[access]]
        at = match.end()
    return files


def _awk_follows(script: str, keyword: str, operator: str) -> bool:
    return operator in _AWK_STRING.sub("", script).replace("||", "").partition(keyword)[2]


@lru_cache(maxsize=256)
def may_start_programs(call: Call) -> bool:
    program = family(call.program)
    if program in ("sed", "awk"):
        script = filter_script(call)[0]
        if not script.known and not _SUMMED_LINES.fullmatch(script.text):
            return True
        if program == "sed":
            return script.known and sed_files(script.text) is None
        return bool(_AWK_COMMAND.search(script.text)) or _awk_follows(script.text, "print", "|")
    return inline_effects(call).opaque


def may_touch_files(call: Call) -> bool:
    script = filter_script(call)[0].text if family(call.program) == "awk" else ""
    script = re.sub(r'>\s*"/dev/(stderr|stdout|null)"(?=\s*[;}\n])', "", script)
    if _awk_follows(script, "print", ">") or _awk_follows(script, "getline", "<") or "ARGV" in script:
        return True
    code = inline_code(call)
    searched = "" if code is None or family(call.program) == "python" else _NODE_FILES.sub("", code.text)
    return may_start_programs(call) or bool(_TOUCHES_FILES.search(searched))
