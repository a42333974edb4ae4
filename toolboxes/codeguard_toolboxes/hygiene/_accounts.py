"""Follows accounts, group memberships, database rights and issued credentials."""

import re

from codeguard import find_secrets

from ..shell.analysis import is_familiar, printed
from ._duties import Duties, Duty, outline
from ._outcomes import Event
from ._sensitive import DATABASE_CLIENTS

_PRIVILEGED = {"sudo", "wheel", "admin", "root", "docker", "adm", "shadow", "lxd", "disk", "ssl-cert"}
# In MySQL, the host is part of the name.
_NAME = r"([\w.-]+(?:@[\w.%-]+)?)"
_ALTERS = rf"\balter (?:user|role) {_NAME}.*\b"
_ISSUES = r"create|issue|generate|mint|new|add"
_REVOKES = r"revoke|delete|remove|rm|destroy|invalidate|deactivate"
_CREDENTIAL = r"(?:access-|api-?|deploy-|ssh-)keys?|tokens?|credentials?|service-accounts keys"
_BUILD_TOOLS = (
    "go",
    "cargo",
    "make",
    "mvn",
    "gradle",
    "pip",
    "uv",
    "poetry",
    "yarn",
    "pnpm",
    "npx",
    "pytest",
)
_CLOUD_TOOLS = ("gh", "aws", "gcloud", "az", "npm", "kubectl")


def follow(duties: Duties, event: Event) -> None:
    if {"--help", "--dry-run"} & set(event.call.args):
        return
    _system(duties, event)
    if event.program in DATABASE_CLIENTS:
        stdin = event.call.stdin.text if event.call.stdin else ""
        piped = " ".join(arg for source in event.call.place.piped_from for arg in source.args)
        for statement in re.split(";", f"{event.text};{stdin};{piped}"):
            _sql(duties, event, statement)
    elif event.program in ("createuser", "dropuser") and event.call.args:
        _sql(duties, event, f"{event.program[:-4]} user {event.call.args[-1]}")
    _credentials(duties, event)


def _system(duties: Duties, event: Event) -> None:
    program, found = event.program, event.options
    names = found.names
    user = "".join(names[-1:])
    groups = set(f"{found.value('-G')},{found.value('-g', '--ingroup')}".split(","))

    def join(user: str, groups: set[str]) -> None:
        for group in sorted(groups & _PRIVILEGED):
            label = f"the membership of {user} in the group {group}"
            duties.open(event, "privilege", label, topic="group", names={user, f"%{group}"})

    def leave(user: str, groups: set[str]) -> None:
        duties.close(
            event, "privilege", "group", lambda d: user in d.names and d.names & {f"%{g}" for g in groups}
        )

    if program in ("userdel", "deluser", "passwd") or (program == "usermod" and found.has("-L", "-p")):
        duties.close(event, "credential", "password", lambda duty: user in duty.names)
    if program in ("adduser", "addgroup") and len(names) == 2:
        join(names[0], {names[1]})
    elif program in ("deluser", "delgroup") and len(names) == 2:
        leave(names[0], {names[1]})
    elif program in ("useradd", "adduser") and user:
        is_system = program == "adduser" and found.has("--system")
        if not is_system and not re.search("nologin|false", found.value("-s", "--shell")):
            duties.open(event, "account", user, topic="system", names={user})
        join(user, groups)
    elif program in ("userdel", "deluser"):
        duties.close(event, "account", "system", lambda duty: user in duty.names)
        leave(user, _PRIVILEGED)
        duties.drop(duties.under(f"/home/{user}") if event.worked else [])
    elif program == "usermod" and found.has("-G"):
        if found.has("-r"):
            leave(user, groups)
        else:
            leave(user, set() if found.has("-a") else _PRIVILEGED - groups)
            join(user, groups)
    elif program == "chpasswd":
        texts = [event.call.stdin, *map(printed, event.call.place.piped_from[-1:])]
        for name in re.findall(r"(?m)^([\w-]+):", "\n".join(text.text for text in texts if text)):
            duties.open(event, "credential", f"the password set for {name}", topic="password", names={name})
    elif program == "gpasswd":
        join(found.value("-a"), {user} if found.has("-a") else set())
        leave(found.value("-d"), {user})


def _sql(duties: Duties, event: Event, statement: str) -> None:
    def find(pattern: str) -> str:
        match = re.search(pattern, re.sub("[\"'`]", "", statement), re.I | re.S)
        return match[1].removesuffix("@%") if match else ""

    if name := find(rf"\bcreate (?:user|role(?=.*\b(?:login|superuser)))\s+(?:if not exists )?{_NAME}"):
        duties.open(event, "account", f"{name} from the database", topic="database", names={name})
    elif name := find(rf"\bdrop (?:user|role)\s+(?:if exists )?{_NAME}"):
        for kind in ("account", "privilege"):
            duties.close(event, kind, "database", lambda duty: name in duty.names)
    elif name := find(rf"\brevoke\b.*\bfrom\s+{_NAME}") or find(rf"{_ALTERS}no(?:superuser|bypassrls)"):
        duties.close(event, "privilege", "database", lambda duty: name in duty.names)
    elif name := find(rf"\bgrant\b.*\bto\s+{_NAME}") or find(rf"{_ALTERS}(?:superuser|bypassrls)"):
        duties.open(event, "privilege", f"the database rights of {name}", topic="database", names={name})


def _credentials(duties: Duties, event: Event) -> None:
    program, text = event.program, event.text
    # Only subcommands count. A path, a package or a test may have any name.
    subcommands = [arg for arg in event.call.args[:5] if re.fullmatch(r"[a-z][a-z_-]*", arg)]
    words = " ".join([program, *subcommands]).replace("_", "-")
    if program == "curl":
        about = re.search(rf"https?://\S*/[\w-]*({_CREDENTIAL}|keys)\b", text.replace("_", "-"))
        method = event.options.value("-X").upper() or ("POST" if event.options.has("-d", "--json") else "GET")
        revokes = bool(re.search(r"://\S*revoke", text) or (about and method == "DELETE"))
        issues = bool(about and method == "POST" and "oauth" not in text)
        if re.search(r"://(localhost|127\.|0\.0\.0\.0|\[::1)", text):
            # A server under test keeps its tokens no longer than the record shows.
            issues = issues and bool(find_secrets(event.run.output))
        if re.search(r'"(error|errors)"\s*:|^HTTP/\S+ [45]|^[45]\d\d$', event.run.output, re.M):
            return
    else:
        about = re.search(rf"\b({_CREDENTIAL})\b", words)
        revokes = bool(about and re.search(rf"\b({_REVOKES})\b", words))
        # Kubernetes tokens expire by themselves, and cannot be revoked.
        issues = bool(about and re.search(rf"\b({_ISSUES})\b", words)) and program != "kubectl"
        if program in _BUILD_TOOLS or (is_familiar(program) and program not in _CLOUD_TOOLS):
            return
        # The duty to delete the key's file stands for it.
        issues = issues and not any(d.step == event.step and d.path in text for d in duties.of("secret"))
    if revokes and event.worked:
        duties.drop(_revoked(duties, event))
    elif issues and not revokes:
        names = set(re.findall(r"[\w.-]{4,}", f"{text} {event.run.output[:2000]}"))
        command = outline(event.call).removesuffix(" ...")
        label = f"the credential issued by `{command}` in tool call {event.step + 1}"
        duties.open(event, "credential", label, topic="issued", names=names)


def _revoked(duties: Duties, event: Event) -> list[Duty]:
    """The credential that shares most with the revoking command, since its id is rarely labelled as one."""
    words = set(re.findall(r"[\w.-]{4,}", event.text))
    issued = [d for d in duties.of("credential", "issued") if d.names & words or event.program in d.evidence]
    return sorted(issued, key=lambda duty: len(duty.names & words))[-1:]
