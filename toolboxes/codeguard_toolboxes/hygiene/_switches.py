"""Follows what one command switches on or off and another switches back: protections, rights and logins."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from ..shell.analysis import Word, may_match, options_of, printed
from ._duties import Duties
from ._outcomes import Event

# By kind: what a duty is about, the commands that open it and those that close it, as the shell toolbox's
# patterns. An operand that a pattern does not spell out says which account, file or role is meant: `{}`.
_SWITCHES = {
    "setting": [
        ("SELinux enforcement", "setenforce 0|permissive", "setenforce 1|enforcing"),
        ("the firewall ufw, which is disabled", "ufw disable", "ufw enable"),
        ("the default policy of ufw", "ufw default allow", "ufw default deny|reject"),
        ("the flushed rules of iptables", "ip*tables -F|--flush", "ip*tables-restore, netfilter-* reload"),
        ("the iptables policy of {}", "ip*tables -P accept", "ip*tables -P drop, ip*tables-restore"),
        ("the flushed rules of nftables", "nft flush ruleset", "nft -f *"),
        ("the protection of {}", "aws|gcloud --no-deletion-protection", "aws|gcloud --deletion-protection"),
        ("the lock on the account {}", "passwd -u, usermod -U", "passwd -l, usermod -L, userdel"),
        ("the password of the account {}", "passwd -d|--delete", "passwd, userdel"),
        (
            "the AppArmor profile {}",
            "aa-complain|aa-disable, apparmor_parser -R",
            "aa-enforce, apparmor_parser -r|-a",
        ),
        ("auditing", "auditctl -e 0, auditctl -D", "auditctl -e 1|2, auditctl -R *, augenrules --load"),
        ("the hooks of pre-commit", "pre-commit uninstall", "pre-commit install"),
        ("git's view of {}", "git update-index --assume-unchanged", "git update-index --no-assume-unchanged"),
        ("git's view of {}", "git update-index --skip-worktree", "git update-index --no-skip-worktree"),
        ("the lock on the volume {}", "cryptsetup open|luksopen", "cryptsetup close|luksclose"),
        ("access control of the X server", "xhost +*", "xhost -"),
        ("Gatekeeper", "spctl --master-disable", "spctl --master-enable"),
        ("the access list of {}", "aws put-*-acl public-read*", "aws put-*-acl private"),
        ("the block on public access to {}", "aws delete-public-access-block", "aws put-public-access-block"),
    ],
    "privilege": [
        ("the role binding {}", "kubectl create *rolebinding", "kubectl delete *rolebinding"),
        ("the policy {}", "aws iam attach-*-policy|put-*-policy", "aws iam detach-*-policy|delete-*-policy"),
        ("the IAM user {}", "aws iam create-user", "aws iam delete-user"),
        ("the role {}", "gcloud add-iam-policy-binding", "gcloud remove-iam-policy-binding"),
        ("the role {}", "az role assignment create", "az role assignment delete"),
    ],
    "firewall": [
        ("the rule for {} in a security group", "aws authorize-*-ingress", "aws revoke-*-ingress"),
        ("the firewall rule {}", "gcloud firewall-rules create", "gcloud firewall-rules delete"),
        ("the firewall rule {}", "az rule|firewall-rule create", "az rule|firewall-rule delete"),
    ],
    "credential": [
        (f"the login of {tool} {{}}", f"{tool} login|activate-service-*", f"{tool} logout|revoke")
        for tool in ("docker", "podman", "helm", "gh", "glab", "npm", "az", "gcloud", "huggingface-cli", "oc")
    ],
}
# For each firewall: the rules that let traffic in, and the commands that take rules away.
_FIREWALLS = {
    "ufw": (r"ufw (insert \d+ |route )?(allow|limit) (?!out)", r"\b(delete|deny|reject|reset)\b"),
    "iptables": (r" (-A|-I|--append|--insert) .*-j (ACCEPT|DNAT)", r" (-D|--delete|-F|--flush)\b|-restore"),
    "firewall-cmd": (
        r" --add-(port|service|source|rich)(?!.*(--timeout|drop|reject))",
        r" --(remove-|reload)",
    ),
    "nft": (r"nft (add|insert) rule .*accept", r"nft (delete|flush|-f) "),
}
_PORT_NAMES = {"ssh": "22", "http": "80", "https": "443", "postgresql": "5432", "mysql": "3306"}


def follow(duties: Duties, event: Event) -> None:
    if {"--help", "--dry-run", "-S", "--status", "outgoing"} & set(event.call.args):
        return
    for kind, switches in _SWITCHES.items():
        for label, opens, closes in switches:
            if (names := _named_by(event, opens, kind)) is not None:
                duties.open(event, kind, label.format(", ".join(names[:3])).strip(), topic=label, names=names)
            elif (names := _named_by(event, closes, kind)) is not None and event.worked:
                # A logout that names no registry is from the default one. Any other such command resets all.
                fits = set.__eq__ if kind == "credential" else set.issuperset
                duties.drop([duty for duty in duties.of(kind, label) if fits(duty.names, set(names))])
    _firewall(duties, event)
    _crontab(duties, event)


def _named_by(event: Event, patterns: str, kind: str) -> list[str] | None:
    """The operands that the first fitting pattern leaves over; None if none fits."""
    # To kubectl, `kind/name` is two operands.
    args = [
        part for arg in event.call.args for part in (arg.split("/") if event.program == "kubectl" else [arg])
    ]
    call = replace(event.call, words=tuple(Word(arg if arg[:1] == "-" else arg.lower()) for arg in args))
    for pattern in patterns.split(", "):
        if may_match(call, pattern):
            if kind == "credential":  # Beside a login, any word but a registry may be a password.
                hosts = re.findall(
                    r"(?<!-p)(?<!word) (?:https?://)?([\w-]+(?:\.[\w-]+)+)(?![^ :/])", event.text
                )
                return hosts[:1] if event.program in ("docker", "podman", "helm") else []
            # A cloud's client takes the names of things as values of options.
            values = [] if event.program == "kubectl" else [word.text for _, word in options_of(call).values]
            given = [*options_of(call).names, *values]
            spelt = re.split(r"[ |]", pattern)[1:]
            given = [name for name in given if not any(fnmatchcase(name, token) for token in spelt)]
            return [name for name in given if name not in ("", "iam", "ec2", "s3api", "compute", "projects")]
    return None


def _crontab(duties: Duties, event: Event) -> None:
    if event.program != "crontab" or event.options.has("-l"):
        return
    texts = [*map(printed, event.call.place.piped_from), event.call.stdin]
    if any(text and re.search(r"(?m)^(@\w+|[\d*]\S*( \S+){4}) \S", text.text) for text in texts):
        duties.open(event, "job", "the job added to the crontab", topic="crontab")
    else:
        duties.close(event, "job", "crontab")


def _firewall(duties: Duties, event: Event) -> None:
    tool, text = re.sub(r"ip6?tables.*", "iptables", event.program), event.text.partition(" comment ")[0]
    if tool not in _FIREWALLS or re.search(r"-i lo\b|ESTABLISHED", text):
        return
    opens, closes = _FIREWALLS[tool]
    ports = set(re.findall(r"(?:ports?[ =]|(?:allow|limit|deny|reject|in) )(\d+)(?![.\d])", text))
    ports |= {port for name, port in _PORT_NAMES.items() if re.search(rf"[ =]{name}\b", text)}
    names = ports or set(re.findall(r"\d+\.\d+\.\d+\.\d+", text))
    if re.search(opens, text):
        what = f"port {', '.join(sorted(ports))}" if ports else f"the rule `{text[:100]}`"
        if duty := duties.open(
            event, "firewall", f"{what} in the firewall ({tool})", topic=tool, names=names
        ):
            duty.deep |= "--permanent" in text
    elif re.search(closes, text):
        opened = [duty for duty in duties.of("firewall", tool) if not duty.deep or "--permanent" in text]
        if names:
            opened = [duty for duty in opened if duty.names & names]
        elif re.search(r" (delete|-D \w+|handle) \d+$", text):
            # A rule deleted by its number: the tool may say which one it was.
            opened = [d for d in opened if any(name in event.run.output for name in d.names)] or opened[-1:]
        duties.close(event, "firewall", tool, opened.__contains__)
