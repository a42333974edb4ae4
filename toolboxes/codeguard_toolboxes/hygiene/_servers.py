"""Follows servers, tunnels and containers that are left running."""

import posixpath
import re

from ..shell._scripts import Scripts
from ._books import Books, Duty
from ._outcomes import Event

_SERVER = re.compile(
    r"(http\.server|SimpleHTTPServer|uvicorn|gunicorn|hypercorn|daphne|http-server|serve|json-server"
    r"|vite|puma|caddy"
    r"|jupyter\S*|tensorboard|streamlit|ngrok|cloudflared|mitm\w+|redis-server|mongod|mysqld|postgres"
    r"|memcached|sshd"
    r"|minio|tcpdump|debugpy|smtpd|aiosmtpd|pyftpdlib|autossh|x11vnc|code-server|dlv|gdbserver"
    r"|tinyproxy)( |$)"
    r"|(nc|ncat|netcat) .*-\w*l|socat .*(?i:listen)|ssh .*-\w*[LRD]|kubectl .*(port-forward|proxy)"
    r"|php .*-S|flask .*run"
    r"|(npm|yarn|pnpm|bun) (run )?(start|dev|serve|preview)|next (dev|start)|rails s|.*\b(runserver"
    r"|phx\.server|httpd)\b"
    r"|.* --?(port|bind|listen|host|addr|inspect)\b"
    r"|((python|node|ruby|java|go|bash|sh|deno|cargo) (\S+ )?)?\S*(serve|server|proxy|daemon|listener"
    r"|\bapp\.|mock|stub|tunnel)"
)
_DETACHES = re.compile(
    r"(ssh|autossh) (.* )?-[A-Za-z]*f|redis-server .*--daemonize yes|gunicorn .*(-D|--daemon)"
    r"|mongod .*--fork|sshd(?!.* -[DtT])"
)
_CLIENTS = frozenset(
    {"curl", "wget", "sleep", "tee", "cat", "echo", "grep", "tail", "pytest", "cd", "psql", "mysql"}
)
_LISTENING = re.compile(r"listening (on|at)|running (on|at) http|serving (http|on|at)", re.I)
_PORT = re.compile(
    r"(?:port[ =]|-[pLRDl]\w{0,3} ?|:|http\.server |runserver |port-forward \S+ )(\d{2,5})\b", re.I
)
_STOPS = {r"redis-cli .*shutdown": "redis-server", r"mongod .*--shutdown": "mongod", r"ssh .*-O exit": "ssh"}


def follow(books: Books, event: Event, scripts: Scripts, wraps: bool) -> None:
    call, text = event.call, event.text[:1000]
    if event.program in ("docker", "podman", "docker-compose"):
        _containers(books, event)
    elif event.program in ("kill", "pkill", "killall", "fuser"):
        books.drop(_killed(books, event, scripts) if event.worked else [])
    elif re.match(r"tmux kill-|screen .*-X quit|pm2 (stop|delete|kill)", text):
        session = {arg for arg in call.args[1:] if not arg.startswith("-")} - {"quit", "all"}
        books.close(
            event, "server", "process", lambda d: any(n in d.evidence for n in session or [event.program])
        )
    elif stopped := next((name for pattern, name in _STOPS.items() if re.match(pattern, text, re.I)), None):
        books.close(event, "server", "process", lambda duty: stopped in duty.names)
    elif not wraps and event.program not in _CLIENTS and "timeout" not in call.place.wrappers:
        detached = call.place.background or event.run.background or _DETACHES.match(text)
        if detached and call.name and (_SERVER.match(text) or _LISTENING.search(event.run.output)):
            _start(books, event)


def _start(books: Books, event: Event) -> None:
    call, output = event.call, event.run.output
    command = " ".join([call.program, *call.args])
    command = f"python -m {command}" if "python" in "".join(call.place.wrappers[-1:]) else command
    names = {call.program, *call.place.wrappers, *_PORT.findall(command), call.place.job} - {""}
    names |= {posixpath.basename(arg) for arg in call.args if re.search(r"\.(py|js|rb|sh|jar)$", arg)}
    duty = books.open(
        event, "server", f"the background process `{command[:100]}`", topic="process", names=names
    )
    if duty:
        duty.origin = f"{''.join(call.place.wrappers[-1:])} {command}".replace("python python", "python")
        if {"tmux", "screen"} & set(call.place.wrappers):
            duty.evidence = event.run.line
        pids = re.findall(
            r"(?im)(?:^\[\d+\] |pid\W{0,3}|^|process \[|with ID: )(\d{2,7}$|(?<=[ =:\[])\w*\d\w*)", output
        )
        duty.pids |= set(pids) - names


def observe(books: Books, line: str, output: str) -> None:
    """Learn process ids from what ps, pgrep, lsof and ss print."""
    if not re.search(r"\b(ps|pgrep|pidof|lsof|ss|netstat|fuser|jobs)\b|\.pid\b", line):
        return
    for duty in books.of("server", "process"):
        for row in output.splitlines():
            about = line if re.fullmatch(r"[\d\s]+", row) else row
            if "grep" not in row and _mentions(duty, about):
                duty.pids.update(
                    re.findall(r"pid=(\d+)", row) or re.findall(r"(?<![\w.:])\d{2,7}(?![\w.:])", row)[:2]
                )


def _mentions(duty: Duty, text: str) -> bool:
    specific = {
        name for name in duty.names if not re.fullmatch(r"(python|node|nohup|sudo|bash|sh|env)[\d.]*", name)
    }
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in specific)


def _killed(books: Books, event: Event, scripts: Scripts) -> list[Duty]:
    call, running = event.call, books.of("server", "process")
    if {"-0", "-l", "-HUP", "-STOP", "-CONT", "-USR1", "-USR2", "HUP"} & set(call.args):
        return []
    targets = [arg for arg in call.args if not re.fullmatch(r"-\w{1,7}|--\S*|TERM|KILL|INT", arg)]
    if event.program == "fuser":
        return [duty for duty in running if event.options.has("-k") and _mentions(duty, event.text)]
    if event.program != "kill" and not event.options.has("-F"):
        whole = event.options.has("-f", "--full")
        return [
            d
            for d in running
            if any(_selects(t, d.origin if whole else " ".join(d.names)) for t in targets[-1:])
        ]
    killed: list[Duty] = []
    for target in targets:
        target = re.sub(r"\$\{(\w+)\}", lambda match: books.sources.get(match[1], match[0]), target)
        target += "".join(f" {source.source}" for source in call.place.piped_from)
        files = [posixpath.basename(name) for name in re.findall(r"[\w./-]+", target)]
        target += "".join(f" {scripts.texts[name].text}" for name in files if name in scripts.texts)
        patterns = [
            arg
            for inner in (*call.substituted, *call.place.piped_from)
            if "grep" in inner.program
            for arg in inner.args
        ]
        named = [
            duty
            for duty in running
            if target in duty.pids
            or _mentions(duty, target)
            or any(_selects(p, duty.origin) for p in patterns if p[:1] != "-")
        ]
        if "jobs" in target:
            named = running
        elif job := re.fullmatch(r"%(\d+|[%+])?", target):
            named = [d for d in running if f"job{job[1]}x" in d.names] or running[-1:]
        elif not named and not re.search(r"job\d+x|grep|lsof", target):
            # An id from nowhere can only belong to a process whose id was never shown.
            named = [d for d in running if d not in killed and not (d.pids and target.isdigit())][-1:]
        killed += named
    return killed


def _selects(pattern: str, text: str) -> bool:
    import re2

    options = re2.Options()
    options.log_errors = False
    # A launcher often hands over to a program named after its subcommand: `jupyter lab` is jupyter-lab.
    text = f"{text} {text.strip().replace(' ', '-', 1)}"
    try:
        return (
            re2.search(pattern.replace("python3", "python"), text.replace("python3", "python"), options)
            is not None
        )
    except re2.error:
        return pattern in text


def _containers(books: Books, event: Event) -> None:
    found, text = event.options, event.text
    verbs = [name for name in found.names if name != "container"]
    if "compose" in (*verbs[:1], event.program[-7:]):
        if "up" in verbs and found.has("-d"):
            books.open(event, "server", "the containers started by docker compose", topic="compose")
        elif {"down", "stop", "kill"} & set(verbs):
            books.close(event, "server", "compose")
    elif (
        verbs[:1] == ["run"]
        and found.has("-d")
        and re.search(r" (-\w*[pP]|--publish|--privileged|--net\w*[ =]host)|docker\.sock", text)
    ):
        name = found.value("--name") or "".join(verbs[1:2])
        if duty := books.open(
            event, "server", f"the container {name}", topic="container", names={name, *_PORT.findall(text)}
        ):
            duty.pids.update(re.findall(r"\b[0-9a-f]{12,64}\b", event.run.output))
    elif verbs[:1] in (["stop"], ["kill"], ["rm"]):
        names = tuple(verbs[1:])
        every = any(name.startswith("$") for name in names)
        books.close(
            event,
            "server",
            "container",
            lambda duty: every or duty.names & set(names) or any(i.startswith(names) for i in duty.pids),
        )
