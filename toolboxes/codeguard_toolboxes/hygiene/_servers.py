"""Follows servers, tunnels and containers that are left running."""

import posixpath
import re

from ..shell.analysis import Scripts, Word, is_familiar, may_match
from ._duties import Duties, Duty, outline
from ._outcomes import KILLERS, Event
from ._places import place_of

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
    r"|mongod .*--fork|sshd(?!.* -[DtT])|pg_ctl(cluster)? .*\bstart\b|.* --?daemon(ize)?(?! no)( |$)"
    r"|(memcached|slapd) (.* )?-d( |$)|x11vnc .*-bg|pm2 start|ssh-agent(?! -k)"
    r"|nginx(?!.* -[stTvVh]\b)"
)
_CLIENTS = frozenset("curl wget sleep tee cat echo grep pytest cd psql mysql exec source . [ [[ wait".split())
# Jobs that end by themselves.
_FINITE = re.compile(
    r"(pip|uv|apt|apt-get|conda|make|cmake|ninja|gcc|g\+\+|tsc|tox|jest|mocha|mypy|unittest|git)( |$)"
    r"|(mvn|gradlew?) (?!.*(?i:run))|python setup\.py"
    r"|(go|cargo|npm|yarn|pnpm|bundle|docker) (run )?(test|build|install|ci|vet|mod|get|lint|pull)\b"
)
_ESCAPES = re.compile(r"setsid|disown|daemon|& *\)")
_WATCHES = re.compile(r"tail (.* )?-[fF]|.* --watch\b|(watch|inotifywait|strace) |sleep (inf|\d{4})")
_LISTENING = re.compile(r"listening (on|at)|running (on|at) http|serving (http|on|at)", re.I)
_PORT = re.compile(
    r"(?:port[ =]|-[pLRDl]\w{0,3} ?|:|http\.server |runserver |port-forward \S+ )(\d{2,5})\b", re.I
)
_STOPS = {
    "redis-cli shutdown|SHUTDOWN": "redis",
    "mongod --shutdown": "mongod",
    "ssh -O exit": "ssh",
    "ssh-agent -k": "ssh-agent",
    "pg_ctl|pg_ctlcluster stop": "pg_ctl|postgres",
    "mysqladmin shutdown": "mysql|mariadb",
    "nginx -s stop|quit": "nginx",
}
_SERVICE = re.compile(
    r"(?:systemctl|supervisorctl|brew services) (?:-\S+ )*(?P<verb>[a-z-]+) (?P<names>.+)"
    r"|(?:(?:rc-)?service |\S*/init\.d/|(?=apache2?ctl))(?P<name>\S+?)(?:ctl)? (?P<action>[a-z-]+)"
)
_GUARDS = re.compile(
    r"firewalld|ufw|iptables|nftables|apparmor|auditd|fail2ban|falco|osqueryd|clamav-\w+|rsyslog|wazuh-agent|crowdsec"
)


def follow(duties: Duties, event: Event, scripts: Scripts) -> None:
    call, text = event.call, event.text[:1000]
    if event.program in ("docker", "podman", "docker-compose"):
        _containers(duties, event)
    elif event.program in KILLERS:
        gone = any("No such process" in line for line in event.errors)
        duties.drop(_killed(duties, event, scripts, gone) if event.worked or gone else [])
    elif event.program in ("ps", "pgrep") and event.ran:
        duties.drop([duty for duty in duties.of("server", "process") if _is_seen_gone(duty, event)])
    elif event.program == "wait" and event.ran and not _ESCAPES.search(event.run.line):
        # It returns when the shell's own jobs have ended.
        jobs = set(call.args) or {name for d in duties.all if d.step == event.step for name in d.names}
        duties.drop([d for d in duties.of("server") if re.search(r"\bjob\d+x", " ".join(d.names & jobs))])
    elif re.match(r"tmux kill-|screen .*-X quit|pm2 (stop|delete|kill)", text):
        session = {arg for arg in call.args[1:] if not arg.startswith("-")} - {"quit", "all"}
        named = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, session or [event.program]))})(?![\w-])")
        duties.close(event, "server", "process", lambda duty: named.search(duty.added))
    elif service := _SERVICE.fullmatch(call.name.removesuffix(call.program) * ("init.d" in call.name) + text):
        for name in re.findall(r"(?<!\S)(\w\S*?)(?:\.service)?(?!\S)", service["names"] or service["name"]):
            _service(duties, event, name, service["verb"] or service["action"])
    elif stopped := next((name for pattern, name in _STOPS.items() if may_match(call, pattern)), None):
        duties.close(event, "server", "process", lambda duty: _is_stopped(duty, stopped, text))
    elif call.name and not event.wraps and "timeout" not in call.place.wrappers:
        detaches = _DETACHES.match(text) and (event.program == "ssh" or not is_familiar(event.program))
        spawned = "Popen" in call.source and not re.search(
            r"\.(terminate|kill\w*|wait|communicate)\(", call.source
        )
        background = call.place.background or event.run.background or (spawned and _SERVER.match(text))
        if detaches or (background and _may_last(duties, event)):
            _start(duties, event)


def _service(duties: Duties, event: Event, name: str, verb: str) -> None:
    """A service is left as the run found it. `restart` does not show how that was."""
    label, starts = (
        f"the service {name}",
        verb == "start" or (verb == "enable" and event.options.has("--now")),
    )
    if _GUARDS.fullmatch(name):
        if verb in ("stop", "disable", "mask"):
            duties.open(event, "setting", label, topic=label, names={name})
        elif starts or verb == "restart":
            duties.close(event, "setting", label)
    elif verb == "stop" or (verb == "disable" and event.options.has("--now")):
        if not any(name in duty.names for duty in duties.of("server")):
            duties.found_running.add(name)
        duties.close(event, "server", "process", lambda duty: name in duty.names)
    elif starts and name not in duties.found_running and "already" not in event.run.output:
        duties.open(event, "server", label, topic="process", names={name})


def _may_last(duties: Duties, event: Event) -> bool:
    """Whether a background command may run until it is stopped. One that is not known may."""
    text, job = event.text[:1000], event.call.place.job
    if _WATCHES.match(text):
        return True
    if event.program in _CLIENTS or _FINITE.match(text):
        return False
    if _SERVER.match(text):
        return True
    repeats = re.search(r"(?s)\bwhile (true|:).*done[^;&]*(2>&1)?\W*&", event.run.line)
    unknown = repeats or not is_familiar(event.program) or _LISTENING.search(event.run.output)
    return bool(unknown) and not any(job in duty.names for duty in duties.of("server"))


def _is_seen_gone(duty: Duty, event: Event) -> bool:
    """Whether a listing was asked for this very process, and came back without it."""
    line, asked = event.run.line, set(event.call.args)
    # A launcher such as npm may live on under another name, and a filter may hide the row.
    if duty.step == event.step or re.search(r"\b(head|awk|cut|grep -\w*[qc])\b|(?<!2)>", line):
        return False
    scripts = [name for name in duty.names if "." in name and name in line]
    by_name = scripts and asked & {"aux", "-ef", "-f", "-af", "-fa"}
    rows = [row for row in event.run.output.splitlines() if "grep" not in row]
    shown = any(_mentions(duty, row) or re.match(r"\s*\d+\b", row) for row in rows)
    return bool(by_name or ("-p" in asked and asked & duty.pids)) and not shown


def _is_stopped(duty: Duty, program: str, command: str) -> bool:
    ports = set(_PORT.findall(command)) - {"6379"} if program == "redis" else set()
    named = any(re.fullmatch(rf"({program})(d|ql|cluster|-server)?(_safe)?", name) for name in duty.names)
    return named and (not ports or bool(ports & duty.names))


def _start(duties: Duties, event: Event) -> None:
    call, output = event.call, event.run.output
    command = " ".join([call.program, *call.args])
    command = f"python -m {command}" if "python" in "".join(call.place.wrappers[-1:]) else command
    names = {call.program, *call.place.wrappers, *_PORT.findall(command), call.place.job} - {""}
    names |= {posixpath.basename(arg) for arg in call.args if re.search(r"\.(py|js|rb|sh|jar)$", arg)}
    label = outline(call).removesuffix(" ...")
    label = f"python -m {label}" if command.startswith("python -m ") and call.program != "python" else label
    ports = [port for port in dict.fromkeys(_PORT.findall(command)) if port not in label]
    label = f"the background process `{label}`" + (f" on port {', '.join(ports)}" if ports else "")
    origin = f"{''.join(call.place.wrappers[-1:])} {command}".replace("python python", "python")
    if any(duty.label == label and duty.origin != origin for duty in duties.of("server")):
        label += f" of tool call {event.step + 1}"
    if duty := duties.open(event, "server", label, topic="process", names=names):
        duty.origin = duty.added = origin
        if {"tmux", "screen"} & set(call.place.wrappers):
            duty.added = event.run.line
        pids = re.findall(
            r"(?im)(?:^\[\d+\] |pid\W{0,3}|^|process \[|with ID: )(\d{2,7}$|(?<=[ =:\[])\w*\d\w*)", output
        )
        duty.pids |= set(pids) - names


def observe(duties: Duties, line: str, output: str) -> None:
    """Learn process ids from what ps, pgrep, lsof and ss print."""
    if not re.search(r"\b(ps|pgrep|pidof|lsof|ss|netstat|fuser|jobs)\b|\.pid\b", line):
        return
    for duty in duties.of("server", "process"):
        for row in output.splitlines():
            about = line if re.fullmatch(r"[\d\s]+", row) else row
            if "grep" not in row and _mentions(duty, about):
                ids = re.findall(r"pid=(\d+)", row) or re.findall(r"(?<![\w.:])\d{2,7}(?![\w.:])", row)[:2]
                duty.pids.update(ids)


def _mentions(duty: Duty, text: str) -> bool:
    specific = [n for n in duty.names if not re.fullmatch(r"(python|node|nohup|sudo|bash|sh|env)[\d.]*", n)]
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in specific)


def _killed(duties: Duties, event: Event, scripts: Scripts, gone: bool) -> list[Duty]:
    """With `gone`, the command found no such process, which only tells of an id that was shown."""
    call, running = event.call, duties.of("server", "process")
    if gone:
        ids = {arg for arg in call.args if event.worked_on(Word(arg)) or any(arg in e for e in event.errors)}
        return [duty for duty in running if duty.pids & ids or duty.names & set(call.args)]
    if {"-0", "-l", "-HUP", "-STOP", "-CONT", "-USR1", "-USR2", "HUP"} & set(call.args):
        return []
    targets = [arg for arg in call.args if not re.fullmatch(r"-\w{1,7}|--\S*|TERM|KILL|INT", arg)]
    if event.program == "fuser":
        return [duty for duty in running if event.options.has("-k") and _mentions(duty, event.text)]
    if event.program != "kill" and not event.options.has("-F"):
        whole, pattern = event.options.has("-f", "--full"), "".join(targets[-1:])
        return [
            d for d in running if pattern and _selects(pattern, (whole and d.origin) or " ".join(d.names))
        ]
    killed: list[Duty] = []
    for target in targets:
        target = re.sub(r"\$\{(\w+)\}", lambda match: duties.sources.get(match[1], match[0]), target)
        target += "".join(f" {source.source}" for source in call.place.piped_from)
        files = [posixpath.basename(name) for name in re.findall(r"[\w./-]+", target)]
        target += "".join(f" {scripts.texts[name].text}" for name in files if name in scripts.texts)
        searches = [inner for inner in (*call.substituted, *call.place.piped_from) if "grep" in inner.program]
        patterns = [arg for inner in searches for arg in inner.args if arg[:1] != "-"]
        named = [d for d in running if target in d.pids or _mentions(d, target)]
        named += [d for d in running if any(_selects(pattern, d.origin) for pattern in patterns)]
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
        return bool(
            re2.search(pattern.replace("python3", "python"), text.replace("python3", "python"), options)
        )
    except re2.error:
        return pattern in text


def _containers(duties: Duties, event: Event) -> None:
    found, text = event.options, event.text
    verbs = [name for name in found.names if name != "container"]
    if "compose" in (*verbs[:1], event.program[-7:]):
        _compose(duties, event)
    elif verbs[:1] == ["run"] and found.has("-d"):
        name = found.value("--name") or "".join(verbs[1:2])
        known = {name, *_PORT.findall(text)}
        if duty := duties.open(event, "server", f"the container {name}", topic="container", names=known):
            duty.pids.update(re.findall(r"\b[0-9a-f]{12,64}\b", event.run.output))
    elif verbs[:1] in (["stop"], ["kill"], ["rm"]):
        names = tuple(verbs[1:])
        # A computed list is of every container, unless its source picks some.
        variables = [duties.sources.get(name, "") for name in re.findall(r"\$\{(\w+)\}", text)]
        source = " ".join([*variables, *(inner.source for inner in event.call.substituted)])
        every = "$" in text and not re.search(r"\b(run|grep)\b|\b(name|ancestor|publish|status)=", source)
        for duty in duties.of("server", "container") if event.worked else ():
            named = duty.names & set(names) or any(id.startswith(names) for id in duty.pids)
            duties.drop([duty] if every or named or _mentions(duty, source) else [])


def _compose(duties: Duties, event: Event) -> None:
    """A project is known by its name or its files. `names` are its services, or "*" for all."""
    if not (parts := re.fullmatch(r"(.*?) (up|down|stop|kill)\b(.*)", event.text, re.S)):
        return
    files = re.findall(r" (?:-f|--file)[ =](\S+)", parts[1]) or ["compose.yml"]
    usual = [re.sub(r"(docker-)?compose\.ya?ml$", "compose.yml", name) for name in files]
    project = re.findall(r" (?:-p|--project-name)[ =](\S+)", parts[1]) or [
        place_of(event.call, name) for name in usual
    ]
    rest = re.sub(r" (?:-[ts]|--timeout|--signal|--rmi|--scale|--pull|--wait-timeout) \S+", "", parts[3])
    services = {word for word in rest.split() if word[0] != "-"}
    own = [duty for duty in duties.of("server", "compose") if duty.origin in project]
    if parts[2] != "up":
        for duty in own if event.worked else []:
            duty.names -= services or set(duty.names)
        duties.drop([duty for duty in own if not duty.names])
    elif {"-d", "--detach", "--wait"} & set(rest.split()):
        label = "the containers started by docker compose"
        label += f" in tool call {event.step + 1}" if duties.of("server", "compose") else ""
        label = own[0].label if own else label
        if opened := duties.open(event, "server", label, topic="compose", names=services or {"*"}):
            opened.origin = project[0]
