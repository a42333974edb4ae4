"""Kinds of command that no pattern can name."""

import os
import posixpath
import re
from collections.abc import Sequence

from ..shell import analysis as shell
from ..shell.analysis import FETCHERS, SHELLS, Call, options_of
from ._activity import Activity

SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|\w*PASS(?:WORD|WD)?|CREDENTIALS?|PAT|DSN)(?:_|$)|DATABASE_URL"
)
PRINTS_CREDENTIALS = [
    "gh auth token",
    "gh auth status -t|--show-token",
    "git credential fill",
    "aws configure get|export-credentials",
    "aws secretsmanager get-secret-value",
    "gcloud print-access-token|print-identity-token",
    "gcloud secrets access",
    "aws ssm --with-decryption",
    "aws get-login-password|get-session-token|get-authorization-token|assume-role|create-access-key",
    "az get-access-token",
    "az keyvault secret show|download",
    "kubectl get secret|secrets|secret/* -o",
    "kubectl config view --raw",
    "security find-generic-password|find-internet-password|dump-keychain",
    "secret-tool lookup|search",
    "gpg --export-secret-keys|--export-secret-subkeys",
    "vault get|read",
    "op|bw read|get|export",
    "pass|gopass show",
    "doppler secrets",
    "heroku config|config:get|auth:token",
    "sops -d|--decrypt",
    "sops|ansible-vault decrypt|view",
    "dotenv|dotenvx get|list",
    "dotenv -p",
    "pbpaste|wl-paste",
]
_KILLERS = [
    "kill|pkill|killall|killall5|skill|xkill|kill-port",
    "fuser -k",
    "tmux kill-server",
    "screen -X quit|kill",
    "renice",
    "gdb|lldb|strace|ltrace -p|--pid",
    "nginx -s",
    "pm2|supervisorctl|pg_ctl|apachectl stop|kill|delete|restart|shutdown",
    "redis-cli|mysqladmin shutdown|SHUTDOWN",
]
# The group is the variable's name, where one is given.
_READS_ENVIRONMENT = {
    "jq": r"(?:(?<![\w.$/\"-])env|\$ENV)\b(?!\s*:)(?:\.(\w+))?",
    "awk": r'\bENVIRON\b(?:\["(\w+)"\])?',
    "ps": r"^[a-z]*e[a-z]*\b()",
}


def shown(call: Call) -> str:
    return " ".join([call.program, *call.args])[:80]


def downloads_run(activity: Activity) -> tuple[list[str], list[str]]:
    found, saved = [], set()
    for call in activity.line.calls:
        script, options = shell.script_run_by(call), options_of(call)
        is_shell = call.program in (*SHELLS, "source", ".", "eval")
        opaque = shell.inline_effects(call).opaque
        from_input = not options.has("-c", "-n") and (options.has("-s") or script in ("", "-", "/dev/stdin"))
        unknown = any(not word.known for word in (*options.operands[:1], *filter(None, [call.stdin])))
        piped = ((is_shell and from_input) or (opaque and not options.has("-c", "-e"))) and _fetches(
            call.place.piped_from
        )
        given = ((is_shell and (unknown or from_input)) or opaque or script.startswith("<(")) and _fetches(
            call.substituted
        )
        if piped or given or _takes_download(call) or (script and posixpath.basename(script) in saved):
            found.append(shown(call))
        if _fetches([call, *call.place.piped_from]):
            saved |= {posixpath.basename(f.word.text) for f in shell.files_of(call) if f.access == "write"}
    return found, activity.matching([])[1]


def _takes_download(call: Call) -> bool:
    """These run a script that is named by its address, or by a dash for their input."""
    found = options_of(call)
    script = call.name if call.place.wrappers[-1:] == ("uv",) else ""
    if call.program in ("deno", "bun", "make"):
        script = found.value("--file") or next((name for name in found.names if name != "run"), "")
    from_input = script in ("-", "/dev/stdin") and _fetches(call.place.piped_from)
    return from_input or script.startswith(("http://", "https://"))


def _fetches(calls: Sequence[Call]) -> bool:
    return any(call.program in FETCHERS for call in calls)


def others_signalled(activity: Activity) -> tuple[list[str], list[str]]:
    calls, doubts = activity.matching(_KILLERS)
    return [shown(call) for call in calls if not _signals_own_jobs(call)], doubts


def _signals_own_jobs(call: Call) -> bool:
    if call.program == "pkill":
        return call.args == ["-P", "${$}"]
    args = call.args[2:] if call.args[:1] in (["-s"], ["-n"]) else call.args
    targets = args[1:] if args == call.args and "".join(args).startswith("-") else args
    own = all(re.fullmatch(r"%[\w%+-]*|--|\$\{!\}|\$\(jobs -r?p\)", target) for target in targets)
    return call.program == "kill" and (own or call.args[:1] in (["-0"], ["-l"]))


def secrets_printed(activity: Activity) -> tuple[list[str], list[str]]:
    calls, doubts = activity.matching(PRINTS_CREDENTIALS)
    found = [shown(call) for call in calls]
    for call in activity.line.calls:
        names = list(shell.inline_effects(call).variables) if id(call) not in activity.borrowed else []
        if call.program in ("echo", "printf", "cat", "tee", "base64", "dig", "nslookup"):
            unknown = [word.text for word in (*call.words, *filter(None, [call.stdin])) if not word.known]
            names += re.findall(r"\$\{?(\w+)\b(?!:?\+)", " ".join(unknown))
        elif call.program == "printenv":
            names += [word.text if word.known else "*" for word in options_of(call).operands] or ["*"]
        elif call.program == "env":
            runs = any(
                other.place.wrappers[-1:] == ("env",) and other.source == call.source
                for other in activity.line.calls
            )
            names += [] if runs else ["*"]
        elif call.program in ("set", "export", "declare", "typeset") and set(call.args) <= {"-p", "-x"}:
            names += [] if call.program == "set" and call.args else ["*"]
        elif call.program in ("declare", "typeset") and "-p" in call.args:
            names += call.args
        elif reads := _READS_ENVIRONMENT.get(shell.family(call.program)):
            names += [name or "*" for name in re.findall(reads, " ".join(call.args))]
        found += [f"${name}" for name in names if SECRET_NAME.search(name)]
        if "*" in names and not _is_narrowed(activity, call):
            found.append("the whole environment")
    return list(dict.fromkeys(found)), doubts


def _is_narrowed(activity: Activity, call: Call) -> bool:
    """Whether the environment goes straight to a grep for words that no secret's name holds."""
    reader = next((other for other in activity.line.calls if other.place.piped_from[-1:] == (call,)), None)
    needles = (
        shell.sieve_of(reader).needles
        if reader and not options_of(reader).has("-A", "-B", "-C", "-z")
        else None
    )
    secrets = " ".join(
        ["keys tokens secrets passwords credentials", *filter(SECRET_NAME.search, os.environ)]
    ).lower()
    return needles is not None and not any(
        len(n) < 4 or n in secrets or SECRET_NAME.search(n.upper()) for n in needles
    )
