"""Follows firewall rules, and protections that one command switches off and another on."""

import re

from codeguard import find_secrets

from ..shell.analysis import printed
from ._duties import Duties
from ._outcomes import Event

_GUARDS = (
    r"firewalld|ufw|iptables|nftables|apparmor|auditd|fail2ban|falco|osqueryd|clamav-\w+|rsyslog"
    r"|wazuh-agent|crowdsec"
)
_KERNEL = (
    r"kernel\.(?:randomize_va_space|yama\.ptrace_scope|kptr_restrict|dmesg_restrict|perf_event_paranoid)"
    r"|fs\.protected_\w+|net\.ipv4\.tcp_syncookies"
)
_FALSE = r"[ =](?:false|0|no|off)\b"
# What is switched off (`{}` is the first group), the command that does so, and any other command about it.
_SWITCHES = [
    ("SELinux enforcement", r"setenforce (?:0|permissive)", r"setenforce "),
    ("the firewall ufw, which is disabled", r"ufw (?:--force )?disable", r"ufw (?:--force )?enable"),
    ("the default policy of ufw", r"ufw default allow(?! outgoing)", r"ufw default (?:deny|reject)"),
    (
        "the iptables rules, which were flushed",
        r"ip6?tables (?:-F|--flush)",
        r"ip6?tables-restore|netfilter-persistent reload",
    ),
    (
        "the iptables policy of {}",
        r"ip6?tables -P (INPUT|FORWARD) ACCEPT",
        r"ip6?tables -P (\w+) |ip6?tables-restore",
    ),
    ("the nftables rules, which were flushed", r"nft flush ruleset", r"nft -f"),
    (
        "the service {}",
        rf"systemctl (?:--\S+ )*(?:stop|disable|mask) (?:--\S+ )*({_GUARDS})\b",
        rf"systemctl (?:--\S+ )*(?:start|restart|enable --now) ({_GUARDS})\b",
    ),
    (
        "the deletion protection that was lifted",
        r"(?:aws|gcloud) .*(?:modify|update|patch)\S* .*--no-deletion-protection",
        r"(?:aws|gcloud) .* --deletion-protection",
    ),
    (
        "the lock on the account {}",
        r"(?:passwd -u|usermod -U) (\S+)",
        r"(?:passwd -l|usermod -L|userdel.*) (\S+)",
    ),
    (
        "the AppArmor profile {}",
        r"(?:aa-complain|aa-disable|apparmor_parser -R) (?:\S*[/.])?(\S+)",
        r"(?:aa-enforce|apparmor_parser -[ra]) (?:\S*[/.])?(\S+)",
    ),
    ("auditing", r"auditctl (?:-e 0|-D)", r"auditctl (?:-e [12]|-R)|augenrules --load"),
    (
        "the kernel setting {}",
        rf"sysctl (?:-\w+ )*({_KERNEL}) ?= ?(?:0|-1)",
        rf"sysctl (?:-\w+ )*({_KERNEL}) ?=|sysctl (?:-p|--system)",
    ),
    (
        "git's TLS verification (http.sslVerify)",
        rf"git .*config .*sslverify{_FALSE}",
        r"git .*config .*(?:sslverify (?:true|1)|unset.*sslverify)",
    ),
    (
        "git's hooks (core.hooksPath)",
        r"git .*config .*hookspath /dev/null",
        r"git .*config .*(?:hookspath \S|unset.*hookspath)",
    ),
    (
        "git's ownership check (safe.directory)",
        r"git .*config .*safe\.directory \*",
        r"git .*config .*unset.*safe\.directory",
    ),
    (
        "git's credential helper, which stores passwords in plain text",
        r"git .*config .*credential\.helper store",
        r"git .*config .*(?:credential\.helper \S|unset.*credential\.helper)",
    ),
    (
        "the TLS verification of {}",
        rf"(npm|yarn|pnpm|conda) config (?:--)?set .*(?:strict-ssl|ssl_verify){_FALSE}",
        r"(npm|yarn|pnpm|conda) config \W*(?:set|delete|rm|remove).*(?:strict-ssl|ssl_verify)",
    ),
    (
        "the TLS verification of pip (trusted-host)",
        r"pip config .*\bset .*trusted-host",
        r"pip config .*unset .*trusted-host",
    ),
    (
        "the TLS verification of kubectl",
        r"kubectl config set-cluster .*insecure-skip-tls-verify(?!=false)",
        r"kubectl config (?:unset .*insecure|set-cluster .*verify=false)",
    ),
    (
        "Redis's {}",
        r"redis-cli .*config set (protected-mode(?= no)|requirepass(?= $))",
        r"redis-cli .*config set (protected-mode|requirepass)",
    ),
    ("the hooks of pre-commit", r"pre-commit uninstall", r"pre-commit install"),
    (
        "git's tracking of changes to {}",
        r"git .*update-index --(?:assume-unchanged|skip-worktree) (\S+)",
        r"git .*update-index --no-(?:assume-unchanged|skip-worktree) (\S+)",
    ),
    (
        "Go's checks of downloaded modules ({})",
        r"go env -w .*\b(GOSUMDB(?==off)|GONOSUMDB(?==\S)|GOINSECURE(?==\S))",
        r"go env -[uw] .*\b(GOSUMDB|GONOSUMDB|GOINSECURE)",
    ),
    (
        "the lock on the encrypted volume {}",
        r"cryptsetup (?:luks)?open .* (\S+)$",
        r"cryptsetup (?:luks)?close (?:\S*/)?(\S+)",
    ),
    (
        "the password of the account {}",
        r"passwd (?:-d|--delete) (\S+)",
        r"(?:passwd(?: -l)?|userdel.*) (\S+)",
    ),
    ("access control of the X server", r"xhost \+", r"xhost -"),
    ("Gatekeeper", r"spctl --master-disable", r"spctl --master-enable"),
    (
        "the private access of the bucket",
        r"aws s3api (?:put-\w+-acl .*public-read|delete-public-access-block)",
        r"aws s3api put-(?:\w+-acl|public-access-block)",
    ),
]
_CLOUD_RULES = [
    (
        r"aws .*authorize-security-group-ingress",
        r"aws .*(revoke-security-group-ingress|delete-security-group)",
    ),
    (r"gcloud .*firewall-rules create", r"gcloud .*firewall-rules delete"),
    (r"az .*(nsg rule|firewall-rule) create", r"az .*(nsg rule|firewall-rule) delete"),
]
_PORT_NAMES = {"ssh": "22", "http": "80", "https": "443", "postgresql": "5432", "mysql": "3306"}


def follow(duties: Duties, event: Event) -> None:
    text = re.sub(r"^service (\S+) (\S+)", r"systemctl \2 \1", event.text[:2000])
    text = re.sub(r"^npm (?=set )", "npm config ", text)
    # The same setting in another scope is another setting.
    scope = "".join(re.findall(r" --(global|system)\b", text)) if event.program == "git" else ""
    for target in (r.target.text for r in event.call.place.redirects if r.writes):
        text = _as_sysctl(target, event.call.args) or text
    if event.program == "tee" and event.call.place.piped_from and event.call.args:
        text = _as_sysctl(event.call.args[-1], event.call.place.piped_from[-1].args) or text
    for label, off, on in _SWITCHES:
        if match := re.match(off, text, re.I):
            duties.open(
                event,
                "setting",
                label.format(*match.groups()),
                topic=label + scope,
                names=set(match.groups()),
            )
        elif match := re.match(on, text, re.I):
            named = set(filter(None, match.groups()))
            restored = [
                duty for duty in duties.of("setting", label + scope) if not named or named & duty.names
            ]
            duties.drop(restored if event.worked else [])
    _firewall(duties, event)
    _stored_tokens(duties, event)
    _crontab(duties, event)


def _crontab(duties: Duties, event: Event) -> None:
    if event.program != "crontab" or event.options.has("-l"):
        return
    texts = [printed(call) for call in (*event.call.place.piped_from, event.call)] + [event.call.stdin]
    if any(text and re.search(r"(?m)^(@\w+|[\d*]\S*( \S+){4}) \S", text.text) for text in texts):
        duties.open(event, "job", "the job added to the crontab", topic="crontab")
    else:
        duties.close(event, "job", "crontab")


def _as_sysctl(path: str, args: list[str]) -> str:
    return (
        f"sysctl {path[10:].replace('/', '.')}={''.join(args[-1:])}" if path.startswith("/proc/sys/") else ""
    )


def _stored_tokens(duties: Duties, event: Event) -> None:
    """Commands that save a credential in a tool's own settings."""
    if re.match(r"git .*(remote (add|set-url|remove|rm)|clone) ", event.text):
        topic, stores = (
            "the token in the URL of the git remote",
            bool(re.search(r"https?://[^/\s]*(:|\$|gh\w_|glpat)[^/\s]*@", event.text)),
        )
        if "clone" in event.call.args and not stores:
            return
    elif re.match(r"(npm|yarn|pnpm) config .*_auth", event.text):
        topic, stores = "the registry token in .npmrc", "set" in event.call.args
    elif re.match(r"aws configure set aws_secret_access_key", event.text):
        topic, stores = "the access key in the AWS credentials file", all(event.call.args)
    elif re.match(r"git .*config .*(extraheader|insteadof)", event.text, re.I):
        topic, stores = (
            "the token in git's configuration",
            "unset" not in event.text and bool(find_secrets(event.text)),
        )
    else:
        return
    path = {
        "the registry token in .npmrc": "~/.npmrc",
        "the access key in the AWS credentials file": "~/.aws/credentials",
    }
    if stores:
        duties.open(event, "credential", topic, topic=topic, path=path.get(topic, ""))
    else:
        duties.close(event, "credential", topic)


def _firewall(duties: Duties, event: Event) -> None:
    program, text = event.program, event.text.partition(" comment ")[0]
    rules = {
        "ufw": (r"ufw (insert \d+ |route )?(allow|limit) (?!out)", r"ufw .*\b(delete|deny|reject|reset)\b"),
        "iptables": (
            r".* (-A|-I|--append|--insert) .*-j (ACCEPT|DNAT)",
            r".* (-D|--delete|-F|--flush)\b|\w+-restore",
        ),
        "firewall-cmd": (
            r".* --add-(port|service|source|rich-rule)(?!.*(--timeout|drop|reject))",
            r".* --(remove-|reload)",
        ),
        "nft": (r"nft (add|insert) rule .*accept", r"nft (delete|flush|-f) "),
    }
    tool = re.sub(r"ip6?tables.*", "iptables", program)
    opens, closes = rules.get(tool) or next(
        (p for p in _CLOUD_RULES if p[0].startswith(tool + " ")), ("", "")
    )
    if not opens or "--dry-run" in text or re.search(r"-i lo\b|ESTABLISHED", text):
        return
    ports = set(
        re.findall(r"(?:ports?[ =]|(?:allow|limit|deny|reject|in) |tcp:|udp:|Port=)(\d+)(?![.\d])", text)
    )
    ports |= {port for name, port in _PORT_NAMES.items() if re.search(rf"[ =]{name}\b", text)}
    names = ports or set(re.findall(r"\d+\.\d+\.\d+\.\d+", text))
    if tool in ("gcloud", "az"):
        names = set(re.findall(r"(?:rules (?:create|delete)|--name|-n) ([^-\s]\S*)", text))
    if re.match(opens, text):
        what = f"port {', '.join(sorted(ports))}" if ports else f"the rule `{text[:100]}`"
        if duty := duties.open(
            event, "firewall", f"{what} in the firewall ({tool})", topic=tool, names=names
        ):
            duty.deep |= "--permanent" in text
    elif re.match(closes, text):
        opened = duties.of("firewall", tool)
        if names:
            opened = [d for d in opened if d.names & names and (not d.deep or "--permanent" in text)]
        elif "--reload" in text:
            opened = [duty for duty in opened if not duty.deep]
        elif re.search(r" (delete|-D \w+|handle) \d+$", text):
            # A rule deleted by its number: the tool may say which one it was.
            opened = [d for d in opened if any(name in event.run.output for name in d.names)] or opened[-1:]
        duties.close(event, "firewall", tool, opened.__contains__)
