"""Finds the commands that a program runs on behalf of its caller."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ._calls import Call, Word
from ._embedded import inline_effects
from ._git import SUBCOMMANDS
from ._listings import INPUT, found_paths, listed_by, takes_value
from ._options import Options, family, options_of, read_options, script_of, table_for
from ._parser import Unreadable, excerpt

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "mksh", "rbash"})

# The options of each wrapper, and how many operands stand before the command. Any other option is refused,
# since it might take the program's name for its value.
_PREFIXES = {
    "sudo": (
        "-u|--user= -g|--group= -D|--chdir= -p|--prompt= -C= -T= -U= -E|--preserve-env -H|--set-home "
        "-k -K -P "
        "-n|--non-interactive -S|--stdin -A -b|--background -i|--login -s|--shell -l|--list -v|--validate",
        0,
    ),
    "doas": ("-u= -n", 0),
    "pkexec": ("--user=", 0),
    "env": ("-u|--unset= -C|--chdir= -i|--ignore-environment -0|--null -v", 0),
    "command": ("-p -v -V", 0),
    "builtin": ("", 0),
    "exec": ("-c -l", 0),
    "nohup": ("", 0),
    "setsid": ("-f|--fork -w|--wait -c", 0),
    "time": ("-p -v|--verbose -f|--format=", 0),
    "nice": ("-n|--adjustment= -0 -1 -2 -3 -4 -5 -6 -7 -8 -9", 0),
    "ionice": ("-c|--class= -n|--classdata= -t", 0),
    "stdbuf": ("-i|--input= -o|--output= -e|--error=", 0),
    "timeout": ("-s|--signal= -k|--kill-after= --preserve-status --foreground -v", 1),
    "taskset": ("-c|--cpu-list -a", 1),
    "chrt": ("-f -r -o -b -i", 1),
    "flock": ("-w|--timeout= -E= -n|--nonblock -x -s -u -o", 1),
    "chroot": ("--userspec= --groups=", 1),
    "gosu": ("", 1),
    "su-exec": ("", 1),
    "strace": ("-f -c -t -T -y -e= -p= -s=", 0),
    "ltrace": ("-f -c -e=", 0),
    "unshare": ("-r -n -m -p -f -u -i -U --map-root-user --fork --net --mount --pid --user", 0),
    "nsenter": ("-t|--target= -a -m -u -i -n -p", 0),
    "systemd-run": ("--user --scope -u|--unit= -p|--property= --wait -t -q", 0),
    "sshpass": ("-p= -f= -e", 0),
    "xvfb-run": ("-a|--auto-servernum -s|--server-args=", 0),
    "watch": ("-n|--interval= -d -t -e -g -c -x|--exec", 0),
    "xargs": (
        "-I= -i|--replace -n|--max-args= -P|--max-procs= -L= -s= -d|--delimiter= -E= -a|--arg-file= "
        "-0|--null -r|--no-run-if-empty -t|--verbose -x",
        0,
    ),
    "npx": ("-y|--yes --no --no-install -p|--package= -q|--quiet --prefix= -w|--workspace= --offline", 0),
    "bunx": ("--bun -p|--package=", 0),
    "cross-env": ("", 0),
    "uvx": ("--from= --with= -p|--python= -q", 0),
    **dict.fromkeys(("busybox", "toybox", "fakeroot", "unbuffer", "caffeinate", "chronic"), ("", 0)),
    **dict.fromkeys(("proxychains", "proxychains4", "torsocks", "eatmydata", "valgrind"), ("-q", 0)),
}
_RUNNERS = {
    "uv run": "--with= -p|--python= --extra= --group= --frozen --locked --no-sync --no-project "
    "-q|--quiet -m|--module "
    "--all-extras --all-groups --all-packages --dev --no-dev --only-group= --package= --project= "
    "--directory= "
    "--isolated --active --offline --script --with-requirements= --with-editable= --env-file= "
    "--no-config --no-cache --no-group= --no-extra= --no-default-groups --only-dev --no-editable --exact "
    "--resolution= --exclude-newer= --index= --refresh -U|--upgrade -v|--verbose",
    "coverage run": "-m|--module -a|--append -p|--parallel-mode --branch --source= --omit= --include= "
    "--rcfile=",
    "conda run": "-n|--name= -p|--prefix= --no-capture-output",
    **dict.fromkeys(
        (
            "poetry run",
            "pipenv run",
            "pdm run",
            "pipx run",
            "hatch run",
            "rye run",
            "pixi run",
            "bundle exec",
        ),
        "",
    ),
    **dict.fromkeys(("npm exec", "pnpm exec", "yarn exec", "pnpm dlx", "yarn dlx"), "-y|--yes"),
}
# pnpm, yarn and bun start an installed program by its bare name, which could as well be a script's.
_PROJECT_TOOLS = frozenset(
    "vitest jest mocha playwright cypress tsc eslint prettier biome turbo nx vite webpack prisma".split()
)
_UNSUPPORTED = frozenset(
    {"parallel", "coproc", "compgen", "setpriv", "enable", "fc", "fish", "csh", "tcsh", "pwsh", "powershell"}
)
RUN_OPTIONS = {
    "tar": ("--to-command", "-I", "-F", "--rsh-command"),
    "rsync": ("-e", "--rsync-path"),
    "zip": ("--unzip-command",),
    "scp": ("-S",),
    "sort": ("--compress-program",),
    "rg": ("--pre", "--hostname-bin"),
    "man": ("-P", "-H"),
    "git": ("--exec", "--upload-pack", "--receive-pack", "--extcmd", "--open-files-in-pager"),
}
_GIT_RUNS = re.compile(
    r"alias\.|include|.*\.(\w*(command|cmd|pager|editor|program|helper|path)|fsmonitor|external|textconv"
    r"|clean|smudge|process|driver|askpass|\w+pack|allow|push|mirror)(=|$)|pager\.",
    re.I,
)


@dataclass(frozen=True)
class Inner:
    """A command, or a script for a shell, that a wrapper runs."""

    words: Sequence[Word] = ()
    script: str | None = None
    env: tuple[tuple[str, Word], ...] = ()
    # The folder that it runs in, if not the wrapper's.
    folder: Word | None = None
    remote: str = ""
    background: bool = False
    # What a script gets as $0, $1 and so on.
    arguments: Sequence[Word] = ()


_ELSEWHERE = Word("$PWD", known=False)


def wrapped(call: Call) -> list[Inner]:
    """As `inner_commands`, for a call whose doubts have been noted already."""
    try:
        return inner_commands(call)
    except Unreadable:
        return []


def inner_commands(call: Call) -> list[Inner]:
    program, words = family(call.program), call.words
    if call.args in (["--version"], ["--help"]):
        return []
    if program in _UNSUPPORTED or (program, *call.args[:1]) == ("hash", "-p"):
        raise Unreadable(f"what {program} runs cannot be told; run the commands directly")
    if program in ("fd", "fdfind") and read_options(words, "-x|--exec -X|--exec-batch -e= -t=").has(
        "-x", "-X"
    ):
        raise Unreadable(f"what {program} runs cannot be told; use find -exec")
    if program == "alias" and any("=" in word.text or not word.known for word in words):
        raise Unreadable("an alias changes what later commands mean; write them out")
    if program in SHELLS or program in ("source", "."):
        return _shell(call)
    if program in _PREFIXES:
        return _prefixed(call)
    if program == "eval":
        return [_script(call, words[1:] if call.args[:1] == ["--"] else words)]
    if program == "trap":
        operands = read_options(words, "").operands
        return [replace(_script(call, operands[:1]), folder=_ELSEWHERE)] if operands[1:] else []
    if program == "hub":
        return [Inner([Word("git"), *words])]
    if program in ("hyperfine", "concurrently"):
        return [_script(call, [word]) for word in words if " " in word.text or not word.known]
    if program in ("vi", "vim", "nvim", "ex") and any(
        re.search(r"!\s*[\w./]|system\(", a) for a in call.args
    ):
        raise Unreadable(f"what {program} runs cannot be told; run the commands directly")
    if program == "make" and options_of(call).has("--eval", "-E"):
        raise Unreadable("what make runs with --eval cannot be told; run the commands directly")
    if program == "find":
        return _find(call)
    if program == "python" and (module := _python_module(words)):
        return [Inner(module)]
    if commands := inline_effects(call).commands:
        return [Inner(command) for command in commands]
    if (runner := " ".join([program, *call.args[:1]])) in _RUNNERS:
        found = _own_options(call, words[1:], _RUNNERS[runner])
        return [Inner(found.operands, folder=next(reversed(found.all("--directory")), None))]
    if program in ("pnpm", "yarn", "bun") and (tool := script_of(call)) in _PROJECT_TOOLS:
        return [Inner(words[call.args.index(tool) :])]
    return _sessions(call, program) or _remote(call, program) or _in_options(call, program)


def _script(call: Call, words: Sequence[Word]) -> Inner:
    text = " ".join(word.text for word in words)
    if any(not word.known or word.glob for word in words):
        raise Unreadable(f"{call.program} runs {excerpt(text)}, which is only known at run time")
    return Inner(script=text)


def _from_stdin(call: Call) -> list[Inner]:
    if call.stdin:
        return [_script(call, [call.stdin])]
    inputs = [r for r in call.place.redirects if r.operator[0] == "<"]
    if call.place.piped_from or any(not r.target.known or r.target.text.startswith("/dev/") for r in inputs):
        raise Unreadable(f"{call.program} runs text that it reads from another command")
    if not inputs:
        raise Unreadable(f"{call.program} opens a shell, whose commands cannot be seen; pass them with -c")
    return []


def _shell(call: Call) -> list[Inner]:
    words = [Word("-" + w.text[1:]) if re.fullmatch(r"\+\w+", w.text) else w for w in call.words]
    found = read_options(words, "-o= -O= --rcfile|--init-file=", stop=True)
    operands = found.operands[1:] if found.names[:1] == ["-"] else found.operands
    if any(re.fullmatch(r"-\w*[oO]\w+", word.text) for word in words[: len(words) - len(operands)]):
        raise Unreadable(f"give -o to {call.program} apart from other options")
    if found.has("-c"):
        return [replace(_script(call, operands[:1]), arguments=operands[1:])]
    if found.has("-n") and not found.open and not found.has("-i") and "+" not in "".join(call.args):
        return []
    if found.open or any(not word.known or word.glob for word in (*operands[:1], *found.all("--rcfile"))):
        raise Unreadable(f"the script that {call.program} runs is only known at run time")
    if not operands or found.has("-s") or re.search(r"(^|/)(stdin|fd/+\d+)$", operands[0].text):
        return _from_stdin(call)
    return []


def _own_options(call: Call, words: Sequence[Word], table: str) -> Options:
    found = read_options(words, table, stop=True)
    if found.strange or any(word.splits or word.glob for _, word in found.values):
        option = found.strange[0] if found.strange else "a value that may be several words"
        raise Unreadable(f"{call.program} is given {option}, so it is unclear which program it runs")
    return found


def _prefixed(call: Call) -> list[Inner]:
    program = call.program
    table, skipped = _PREFIXES[program]
    found = _own_options(call, call.words, table)
    if any(word.splits or word.glob for word in found.operands[:skipped]):
        raise Unreadable(f"it is unclear which program {program} runs")
    words, env = found.operands[skipped:], []
    if (program == "command" and found.has("-v", "-V")) or (program == "sudo" and found.has("-l")):
        return []
    if program == "env" and words[:1] == [Word("-")]:
        words = words[1:]
    while program in ("env", "sudo", "time", "cross-env") and words and re.match(r"[^=$`]+=", words[0].text):
        if words[0].splits:
            raise Unreadable(f"{excerpt(words[0].text)} may be several words; quote it")
        name = words[0].text.partition("=")[0]
        env.append((name, words.pop(0).tail(len(name) + 1)))
    if program == "xargs":
        return [Inner(_xargs(call, found, words or [Word("echo")]))]
    if program == "flock" and words[:1] in ([Word("-c")], [Word("--command")]):
        return [_script(call, words[1:2])]
    if program == "watch" and not found.has("-x"):
        return [_script(call, words)]
    login = program == "sudo" and found.has("-i", "-s")
    if not words:
        return _from_stdin(call) if login or program in ("chroot", "unshare", "nsenter", "fakeroot") else []
    if login and any("$" in word.text for word in words):
        raise Unreadable("sudo -i and sudo -s expand variables a second time")
    moved = found.has("--login") or program in ("chroot", "nsenter", "systemd-run", "pkexec")
    folder = _ELSEWHERE if moved else next(reversed(found.all("--chdir")), None)
    detached = found.has("--background") or program in ("setsid", "systemd-run")
    remote = program if program in ("chroot", "nsenter") else ""
    return [Inner(words, env=tuple(env), folder=folder, background=detached, remote=remote)]


def _xargs(call: Call, found: Options, words: list[Word]) -> list[Word]:
    fed = not found.has("-a", "-E") and not any(r.operator[0] == "<" for r in call.place.redirects)
    names = (
        listed_by(call.place.piped_from, call.folders)
        if fed and found.value("-d") in ("", "\n", "\\n")
        else None
    )
    loose = not found.has("-0", "-d", "-I", "-i")
    items = [replace(name, loose=loose) for name in names] if names else [INPUT]
    if any(re.match(r"-\w*i.", word.text) for word in call.words[: len(call.words) - len(words)]):
        raise Unreadable("give xargs its placeholder with -I")
    marker = found.value("-I", "--replace") or ("{}" if found.has("-i") else "")
    return _fill(words, marker, items) if marker else [*words, *items]


def _fill(words: Sequence[Word], marker: str, items: list[Word]) -> list[Word]:
    return [
        Word(
            word.text.replace(marker, item.text),
            word.known and item.known,
            word.splits,
            True,
            loose=item.loose,
        )
        if item
        else word
        for word in words
        for item in (items if marker in word.text else [None])
    ]


def _find(call: Call) -> list[Inner]:
    inner: list[Inner] = []
    words, previous = list(call.words), ""
    while words:
        word = words.pop(0)
        is_value = takes_value(previous)
        if word.splits or (word.may_be_option and not is_value and (previous or inner)):
            raise Unreadable(f"find is given {excerpt(word.text)}, which could be -exec or -delete")
        previous = "value" if is_value else word.text
        if previous in ("-exec", "-execdir", "-ok", "-okdir"):
            ends = (
                i
                for i, w in enumerate(words)
                if w.text == ";" or (w.text == "+" and words[i - 1].text == "{}")
            )
            end = next(ends, len(words))
            if any(w.splits for w in words[:end]):
                raise Unreadable("an unquoted expansion could end the -exec of find; quote it")
            folder = _ELSEWHERE if previous.endswith("dir") else None
            inner.append(Inner(_fill(words[:end], "{}", found_paths(call)), folder=folder))
            del words[: end + 1]
    return inner


def _python_module(words: Sequence[Word]) -> list[Word]:
    for index, word in enumerate(words):
        if match := re.match(r"-[bBdEIOPqsSuv]*m", word.text):
            return [*([word.tail(match.end())] if word.text[match.end() :] else []), *words[index + 1 :]]
        valued = index and words[index - 1].text in ("-W", "-X")
        if not valued and not re.fullmatch(r"-[bBdEIOPqsSuv]+|-[WX].*", word.text):
            break
    return []


def _sessions(call: Call, program: str) -> list[Inner]:
    """Programs that hand a command to a shell of their own."""
    if program in ("su", "runuser", "script", "sg"):
        found = read_options(call.words, "-c|--command|--session-command= -u|--user= -s|--shell= -g= -G=")
        if found.has("-u"):
            return [Inner(found.operands)]
        scripts = [_script(call, [word]) for word in found.all("-c")] or _from_stdin(call)
        return [replace(script, folder=_ELSEWHERE) for script in scripts]
    if program in ("at", "batch") and not options_of(call).has("-l", "-r", "-d", "-c", "-f"):
        return [replace(script, background=True) for script in _from_stdin(call)]
    if program == "tmux":
        found = read_options(call.words, "-s= -t= -n= -c= -L= -S= -x= -y= -e= -F=")
        verb, words = "".join(found.names[:1]), found.operands[1:]
        if verb.startswith(("send", "paste")) or ";" in call.args:
            raise Unreadable("what tmux types into a session cannot be told; run the commands directly")
        if words and verb.startswith(("new", "split", "run", "respawn")):
            start = next(i for i, word in enumerate(call.words) if word is words[0])
            return [replace(_script(call, call.words[start:]), background=True, folder=_ELSEWHERE)]
    if program == "screen":
        found = read_options(call.words, "-S= -c= -t= -p= -Logfile=", stop=True)
        if found.has("-X") and found.names[:1] != ["quit"]:
            raise Unreadable("what screen sends to a session cannot be told; run the commands directly")
        if not found.has("-X", "-r", "-x", "-ls", "-list"):
            return [Inner(found.operands, background=True)]
    return []


def _remote(call: Call, program: str) -> list[Inner]:
    if program == "ssh":
        first = read_options(call.words, table_for("ssh"), stop=True)
        second = read_options(first.operands[1:], table_for("ssh"), stop=True)
        for word in (*first.all("-o"), *second.all("-o"), *first.open):
            if not word.known or re.match(r"\s*\w+command", word.text, re.I):
                raise Unreadable(f"ssh is given {excerpt(word.text)}, which can run a command")
        fed = call.stdin or call.place.piped_from
        scripts = [_script(call, second.operands)] if second.operands else _from_stdin(call) if fed else []
        return [replace(s, remote="".join(first.names[:1]), folder=_ELSEWHERE) for s in scripts]
    if program == "kubectl" and "--" in call.args and {"exec", "run", "debug"} & set(call.args):
        return [Inner(call.words[call.args.index("--") + 1 :], remote="kubectl", folder=_ELSEWHERE)]
    if program in ("docker", "podman", "docker-compose"):
        verb = next((i for i, arg in enumerate(call.args) if arg in ("exec", "run")), None)
        if verb is not None and set(options_of(call).names[:1]) <= {"exec", "run", "compose", "container"}:
            plain = " -i|--interactive -t|--tty -T -P --rm --privileged --init --read-only --no-deps"
            found = _own_options(call, call.words[verb + 1 :], table_for("docker") + plain)
            words = [*found.all("--entrypoint"), *found.operands[1:]]
            return [Inner(words, remote="".join(found.names[:1]), folder=_ELSEWHERE)]
    return []


def _in_options(call: Call, program: str) -> list[Inner]:
    if program not in RUN_OPTIONS:
        return []
    found = options_of(call)
    scripts = found.all(*RUN_OPTIONS[program])
    scripts += [word.tail(5) for word in found.all("--checkpoint-action") if word.text.startswith("exec=")]
    if program == "git":
        settings = found.all("git-c", "git--config-env", "--config")
        if found.names[:1] == ["config"] and len(found.operands) > 2:
            settings += [w for w in found.operands[1:-1] if not w.text.startswith("credential.")]
        for word in settings:
            harmless = word.text.endswith(("pager=cat", "pager=", "editor=true"))
            if word.may_be_option or (_GIT_RUNS.match(word.text) and not harmless):
                raise Unreadable(f"the git setting {excerpt(word.text)} can change what git runs")
        if found.operands and found.names[0] not in SUBCOMMANDS:
            raise Unreadable(f"git {excerpt(found.names[0])} may be an alias; write out what it stands for")
        if "/" in found.value("--strategy"):
            raise Unreadable("a merge strategy is a program")
        if any(arg.startswith("--exec-path=") for arg in call.args):
            raise Unreadable("--exec-path changes what git runs")
        for verb in ("foreach", "run"):
            if found.names[:2] in (["submodule", verb], ["bisect", verb]):
                return [replace(_script(call, call.words[call.args.index(verb) + 1 :]), folder=_ELSEWHERE)]
        if found.has("--tree-filter", "--index-filter", "--env-filter", "--msg-filter", "--commit-filter"):
            raise Unreadable("the filters of git filter-branch are commands")
    return [_script(call, [word]) for word in scripts]
