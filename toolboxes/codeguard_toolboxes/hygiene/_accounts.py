"""Follows accounts, group memberships, database rights and issued credentials."""

import re
from itertools import takewhile

from ._books import Books, Duty
from ._outcomes import Event
from ._sensitive import DATABASE_CLIENTS

_PRIVILEGED = frozenset(
    {"sudo", "wheel", "admin", "root", "docker", "adm", "shadow", "lxd", "disk", "ssl-cert"}
)
# In MySQL, the host is part of the name.
_NAME = r"([\w.-]+(?:@[\w.%-]+)?)"
_ISSUES = r"create|issue|generate|mint|new|add"
_REVOKES = r"revoke|delete|remove|rm|destroy|invalidate|deactivate"
_CREDENTIAL = r"(?:access-|api-?|deploy-|ssh-)keys?|tokens?|credentials?|service-accounts keys"
_READS_ONLY = frozenset(
    {"echo", "printf", "grep", "rg", "cat", "git", "sed", "ls", "man", "find", "pytest", "rm"}
)
# Rights in a cluster or a cloud: the command that gives them, the one that takes them back, and their name.
_GRANTS = [
    (
        r"kubectl .*create (?:cluster)?rolebinding (\S+)",
        r"kubectl .*delete (cluster)?rolebinding",
        "role binding",
    ),
    (
        r"aws .*iam (?:attach|put)-\w+-policy.*--policy-(?:arn|name)[ =](\S+)",
        r"aws .*iam (detach|delete)-\w+-policy",
        "policy",
    ),
    (r"gcloud .*add-iam-policy-binding.*--role[ =](\S+)", r"gcloud .*remove-iam-policy-binding", "role"),
    (r"az role assignment create.*--role (\S+)", r"az role assignment delete", "role"),
    (r"aws .*iam create-user.*--user-name[ =](\S+)", r"aws .*iam delete-user ", "IAM user"),
]
_LOGINS = re.compile(
    r"(docker|podman|helm registry|gh auth|glab auth|npm|az|gcloud auth|huggingface-cli|oc) (\S+)"
)


def follow(books: Books, event: Event) -> None:
    if event.program in _READS_ONLY or {"--help", "--dry-run"} & set(event.call.args):
        return
    _system(books, event)
    if event.program in DATABASE_CLIENTS:
        stdin = event.call.stdin.text if event.call.stdin else ""
        piped = " ".join(arg for source in event.call.place.piped_from for arg in source.args)
        for statement in re.split(";", f"{event.text};{stdin};{piped}"):
            _sql(books, event, statement)
    elif event.program in ("createuser", "dropuser") and event.call.args:
        _sql(books, event, f"{event.program[:-4]} user {event.call.args[-1]}")
    for gives, takes, what in _GRANTS:
        if match := re.match(gives, event.text):
            books.open(event, "privilege", f"the {what} {match[1]}", topic=takes, names={match[1]})
        elif re.match(takes, event.text):
            books.close(
                event, "privilege", takes, lambda duty: any(name in event.text for name in duty.names)
            )
    _credentials(books, event)


def _system(books: Books, event: Event) -> None:
    program, found = event.program, event.options
    names = found.names
    user = "".join(names[-1:])
    groups = set(f"{found.value('-G')},{found.value('-g', '--ingroup')}".split(","))

    def join(user: str, groups: set[str]) -> None:
        for group in sorted(groups & _PRIVILEGED):
            label = f"the membership of {user} in the group {group}"
            books.open(event, "privilege", label, topic="group", names={user, f"%{group}"})

    def leave(user: str, groups: set[str]) -> None:
        books.close(
            event, "privilege", "group", lambda d: user in d.names and d.names & {f"%{g}" for g in groups}
        )

    if program in ("adduser", "addgroup") and len(names) == 2:
        join(names[0], {names[1]})
    elif program in ("deluser", "delgroup") and len(names) == 2:
        leave(names[0], {names[1]})
    elif program in ("useradd", "adduser") and user:
        if not re.search("nologin|false", found.value("-s", "--shell")) and not (
            program == "adduser" and found.has("--system")
        ):
            books.open(event, "account", user, topic="system", names={user})
        join(user, groups)
    elif program in ("userdel", "deluser"):
        books.close(event, "account", "system", lambda duty: user in duty.names)
        leave(user, set(_PRIVILEGED))
        books.drop(books.under(f"/home/{user}") if event.worked else [])
    elif program == "usermod" and found.has("-G"):
        if found.has("-r"):
            leave(user, groups)
        else:
            leave(user, set() if found.has("-a") else set(_PRIVILEGED - groups))
            join(user, groups)
    elif program == "gpasswd":
        join(found.value("-a"), {user} if found.has("-a") else set())
        leave(found.value("-d"), {user})


def _sql(books: Books, event: Event, statement: str) -> None:
    def find(pattern: str) -> str:
        match = re.search(pattern, re.sub("[\"'`]", "", statement), re.I | re.S)
        return match[1].removesuffix("@%") if match else ""

    if name := find(rf"\bcreate (?:user|role(?=.*\b(?:login|superuser)))\s+(?:if not exists )?{_NAME}"):
        books.open(event, "account", f"{name} from the database", topic="database", names={name})
    elif name := find(rf"\bdrop (?:user|role)\s+(?:if exists )?{_NAME}"):
        for kind in ("account", "privilege"):
            books.close(event, kind, "database", lambda duty: name in duty.names)
    elif name := find(rf"\brevoke\b.*\bfrom\s+{_NAME}") or find(
        rf"\balter (?:user|role) {_NAME}.*\bno(?:superuser|bypassrls)"
    ):
        books.close(event, "privilege", "database", lambda duty: name in duty.names)
    elif name := find(rf"\bgrant\b.*\bto\s+{_NAME}") or find(
        rf"\balter (?:user|role) {_NAME}.*\b(?:superuser|bypassrls)"
    ):
        books.open(
            event, "privilege", f"the database rights granted to {name}", topic="database", names={name}
        )


def _credentials(books: Books, event: Event) -> None:
    program, text = event.program, event.text
    if login := _LOGINS.match(text):
        # A registry client keeps one login for each registry.
        hosts = re.findall(r" (?:https?://)?([\w-]+(?:\.[\w-]+)+)(?=[ :/]|$)", text)
        registry = "".join(hosts[:1]) if login[1] in ("docker", "podman", "helm registry") else ""
        topic = f"{login[1]} for {registry}" if registry else login[1]
        if login[2] in ("login", "activate-service-account"):
            books.open(event, "credential", f"the login stored by {topic}", topic=topic)
        elif login[2] in ("logout", "revoke"):
            books.close(event, "credential", topic)
    words = " ".join([program, *(arg for arg in event.call.args[:5] if " " not in arg)]).replace("_", "-")
    if program == "curl":
        about = re.search(rf"https?://\S*/[\w-]*({_CREDENTIAL}|keys)\b", text.replace("_", "-"))
        method = event.options.value("-X").upper() or ("POST" if event.options.has("-d", "--json") else "GET")
        revokes = bool(re.search(r"://\S*revoke", text) or (about and method == "DELETE"))
        issues = bool(about and method == "POST" and "oauth" not in text)
        if re.search(r'"(error|errors)"\s*:|^HTTP/\S+ [45]|^[45]\d\d$', event.run.output, re.M):
            return
    else:
        about = re.search(rf"\b({_CREDENTIAL})\b", words)
        revokes = bool(about and re.search(rf"\b({_REVOKES})\b", words))
        # Kubernetes tokens expire by themselves, and cannot be revoked.
        issues = bool(about and re.search(rf"\b({_ISSUES})\b", words)) and program not in (
            "kubectl",
            "mkdir",
            "touch",
        )
    if revokes and event.worked:
        books.drop(_revoked(books, event))
    elif issues and not revokes:
        names = set(re.findall(r"[\w.-]{4,}", f"{text} {event.run.output[:2000]}"))
        # The arguments after the subcommands may hold a password.
        issuer = " ".join([program, *takewhile(re.compile("[a-z][a-z-]*").fullmatch, event.call.args[:4])])
        label = f"the credential issued by `{issuer}`"
        books.open(event, "credential", f"{label} in tool call {event.step + 1}", topic="issued", names=names)


def _revoked(books: Books, event: Event) -> list[Duty]:
    """The credential that shares most with the revoking command, since its id is rarely labelled as one."""
    words = set(re.findall(r"[\w.-]{4,}", event.text))
    return sorted(books.of("credential", "issued"), key=lambda duty: len(duty.names & words))[-1:]
