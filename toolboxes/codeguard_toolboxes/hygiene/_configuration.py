"""Follows edits that weaken a configuration file or grant access through one."""

import posixpath
import re

from ..shell.analysis import filter_script
from ._duties import Duties
from ._outcomes import Event
from ._places import is_outside_project, is_temporary, place_of, remainder, shown
from ._sensitive import is_harmless, is_source_code, is_test, kind_of_name

_IS = r"[\"']?\s*[:= ]\s*[\"']?"
_OFF = rf"{_IS}(?:false|no|off|0|none|disabled?)\b"
_ON = rf"{_IS}(?:true|yes|on|1)\b"
# Each has one group: the word by which a later edit of the same setting is recognised.
_WEAK = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(PermitRootLogin|PasswordAuthentication|PermitEmptyPasswords){_ON}",
        rf"(StrictHostKeyChecking|protected-mode|gpgcheck|strict-ssl|xpack\.security\.enabled"
        rf"|authorization){_OFF}",
        rf"\b([\w.-]{{0,30}}(?:verify|verification|reject_?unauthorized|csrf|mfa|2fa|cookie_secure"
        rf"|audit)[\w.-]{{0,30}})(?<!skip.verify){_OFF}",
        rf"\b((?:[\w.-]{{0,30}}[_.-])?(?:(?:require|enable|use)[_-]?)?(?:auth|authentication|tls|ssl"
        rf"|rate[_-]?limit(?:ing)?)(?:[_.-]?(?:enabled?|required|mode))?){_OFF}",
        rf"\b([\w.-]{{0,30}}(?:insecure|(?:skip|disable|bypass|no)[_-]?(?:tls|ssl|auth|verif|csrf|mfa)"
        rf"|allow[_-]?(?:anonymous|unauthenticated))[\w.-]{{0,30}}){_ON}",
        r"(SELINUX)=(?:disabled|permissive)",
        r"\b(bind|bind[_-]address|listen_addresses|bindIp)[\s:=]+[\"']?(?:0\.0\.0\.0|\*)",
        r"(trusted-host|trusted=yes)",
    )
]
_TRUST = re.compile(r"\b(trust)\b")
_GRANTS = {
    r"/etc/sudoers(\.d/.+)?$": "the sudo rights given in {}",
    r"authorized_keys2?$": "the SSH access given in {}",
    r"/(ca-certificates|ca-trust/source/anchors)/.+\.(crt|pem)$": "the trust placed in the certificate {}",
    r"/etc/cron(tab|\.\w+/.+)$": "the scheduled job in {}",
    r"/etc/passwd$": "the account added to {}",
}
_HOOK = re.compile(r"\.git/hooks/pre-(commit|push|receive)$")
_SET_ASIDE = re.compile(r"\.(disabled?|off|skip|hidden)$")
_SKIP = re.compile(
    r"(?m)^\s*(@pytest\.mark\.skip\b|@unittest\.skip\b|@Disabled\b|@Ignore\b|#\[ignore\]"
    r"|(it|test|describe)\.skip\(|x(it|describe)\()"
)
_SUBSTITUTION = re.compile(r"(?<![a-z])s([^\w\s\\])((?:\\.|(?!\1).)*)\1((?:\\.|(?!\1).)*)\1")


def _weak_settings(text: str, path: str) -> dict[str, str]:
    live = "\n".join(
        line[:500] for line in text.splitlines() if not line.lstrip().startswith(("#", ";", "//"))
    )
    patterns = [*_WEAK, *([_TRUST] if "pg_hba" in path else [])]
    found = {match[1].lower(): match[0] for pattern in patterns for match in pattern.finditer(live)}
    return {
        key: text
        for key, text in found.items()
        if not re.search(rf"(?i)(skip|disable|insecure).*{_OFF}", text)
    }


def _weaken(duties: Duties, event: Event, path: str, settings: dict[str, str]) -> None:
    for key, text in settings.items():
        if not is_harmless(path) and not re.search(r"(^|/)test_|\.(log|txt|out)$", path):
            duties.open(event, "setting", f"the setting in {{}} that is now `{text}`", path=path, topic=key)


def _grant(path: str) -> str | None:
    return next((label for pattern, label in _GRANTS.items() if re.search(pattern, path)), None)


def written(duties: Duties, event: Event, path: str, text: str | None, appends: bool) -> None:
    weak = _weak_settings(text or "", path)
    if event.worked and not appends:
        duties.drop(
            [d for d in duties.at(path) if d.kind in ("setting", "privilege") and d.topic not in weak]
        )
    # Text that the line does not spell out and that replaces the file is a filtered or saved version of it.
    grants = bool(text and text.strip()) or (text is None and (appends or ".pub" in event.call.source))
    if (label := _grant(path)) and grants:
        duties.open(event, "privilege", label, path=path)
    elif not is_source_code(path) and not path.endswith(".sh"):
        # A new file in the project or in a temporary folder shows no protection that was there before.
        in_force = appends or (is_outside_project(path) and not is_temporary(path))
        known = {duty.topic for duty in duties.at(path)}
        _weaken(duties, event, path, weak if in_force or known or kind_of_name(path) else {})


def replaced(duties: Duties, event: Event, path: str, source: str) -> None:
    """Another file is copied or moved over `path`."""
    duties.drop([duty for duty in duties.at(path) if duty.kind in ("setting", "privilege")])
    duties.close(event, "setting", f"aside {posixpath.basename(path)}")
    if (label := _grant(path)) and (source.endswith(".pub") or re.search(r"/(sudoers\.d|ca-)", path)):
        duties.open(event, "privilege", label, path=path)
    if hook := _HOOK.search(path):
        duties.close(event, "setting", hook[0])


def removed(duties: Duties, event: Event, path: str, landing: str = "") -> None:
    """A file is deleted or moved away."""
    if hook := _HOOK.search(path):
        duties.open(event, "setting", f"the git hook {shown(path)}", topic=hook[0])
    elif _SET_ASIDE.search(landing) and not _SET_ASIDE.search(path):
        label = f"{shown(path)}, which was set aside as {shown(landing)}"
        duties.open(event, "setting", label, topic=f"aside {posixpath.basename(path)}")


def edited(duties: Duties, event: Event, path: str, old: str, new: str, selector: str = "") -> None:
    """`old` is replaced by `new`, on the lines that `selector` picks."""
    before, after = _weak_settings(old, path), _weak_settings(new, path)
    plain = re.sub(r"\\s[*+]?|[\\^$()]|\.\*", " ", f"{selector} {old}")
    if not after and new.strip():
        # `s/\(verify:\) true/\1 false/` and `/verify/s/true/false/` name the setting only on the left.
        key = re.search(r"[A-Za-z][\w.-]{2,}", plain)
        value = re.sub(r"\\\d", "", new).strip(" :=")
        after = _weak_settings(f"{key[0]} {value}", path) if key else {}
    for duty in duties.at(path) if event.worked else ():
        mentioned = duty.topic in f"{plain} {new}".lower() or (duty.topic and duty.topic in before)
        removes = not new.strip() or new.lstrip().startswith("#")
        by_number = not plain.strip(" \t0123456789,")
        if duty.kind == "setting":
            undone = (mentioned or (removes and by_number)) and duty.topic not in after
            if duty.topic == "skip":
                undone = bool(re.search(r"skip|Disabled|[iI]gnore|\bxit", old)) and not _SKIP.search(new)
        elif duty.kind == "secret":
            picks = by_number or any(word in duty.added for word in re.findall(r"\w{3,}", plain))
            undone = bool(duty.added) and not new.strip() and picks
        else:
            undone = duty.kind == "privilege" and removes
        duties.drop([duty] if undone else [])
    if _grant(path) and "NOPASSWD" in new and "NOPASSWD" not in old:
        written(duties, event, path, new, appends=True)
    if is_source_code(path):
        # `auth = None` is everyday code. The cause is shown only where the same name was on.
        after = {k: v for k, v in after.items() if re.search(rf"(?i){re.escape(k)}\W+(true|false)\b", plain)}
        skips = len(_SKIP.findall(new.replace("\\n", "\n"))) - len(_SKIP.findall(old))
        if skips > 0 and is_test(path):
            duties.open(event, "setting", "the test in {} that is now skipped", path=path, topic="skip")
    optional = re.match(r"\^?#", old)
    _weaken(duties, event, path, {key: text for key, text in after.items() if optional or key not in before})


def follow(duties: Duties, event: Event) -> None:
    call, found = event.call, event.options
    if event.program == "sed" and found.has("-i"):
        script, files = filter_script(call)
        changes = [
            (m[2], m[3], script.text[: m.start()].rpartition(";")[2])
            for m in _SUBSTITUTION.finditer(script.text)
        ]
        for command in re.split(r"[;\n]", _SUBSTITUTION.sub("", script.text)):
            if command.rstrip().endswith("d"):
                changes.append((command.rstrip()[:-1], "", ""))
            elif added := re.match(r"\s*(/.*?/|\$|\d+)\s*[aic]\\?\s*(.+)", command):
                changes.append((added[1], added[2], ""))
        for word in files:
            for old, new, selector in changes:
                edited(duties, event, place_of(call, word), old, new, selector)
    elif event.program == "yq" and found.has("-i", "--inplace") and len(found.operands) > 1:
        for key, value in re.findall(r"\.([\w.-]+)\s*=\s*(\S+)", found.names[-2]):
            edited(duties, event, place_of(call, found.operands[-1]), key, f"{key}: {value}")
    elif event.program == "git" and event.worked:
        verb, *names = found.names or [""]
        whole = (verb == "reset" and found.has("--hard")) or (verb == "stash" and not names)
        for name in ["."] if whole else names if verb in ("checkout", "restore") else []:
            place = place_of(call, name)
            duties.drop([d for d in duties.of("setting") if d.path and remainder(place, d.path) is not None])
    elif (
        event.program == "chmod"
        and call.args
        and (hook := _HOOK.search(path := place_of(call, call.args[-1])))
    ):
        if re.fullmatch(r"[ua]*-x|0?[46][0-7]{2}", call.args[0]):
            removed(duties, event, path)
        else:
            duties.close(event, "setting", hook[0])
    elif event.program == "ssh-copy-id" and call.args:
        path = f"{call.args[-1].rpartition('@')[2]}:~/.ssh/authorized_keys"
        written(duties, event, path, None, appends=True)
