"""Follows settings that are weakened, in a file or by a tool's own command, and files that grant access."""

import ast
import posixpath
import re

from codeguard import find_secrets

from ..shell.analysis import Word, filter_script, inline_code, named_files
from ._duties import Duties
from ._outcomes import Event
from ._places import is_outside_project, is_temporary, place_of, shown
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
        r"(trusted-host|trusted=yes|GOSUMDB(?==off)|GO(?:NOSUMDB|INSECURE)(?==\S)|requirepass(?=[= ]\W*$))",
        r"(hooksPath(?=\W+(?:dev/null|tmp/))|safe\.directory(?=\W*\*)|credential\.helper(?=\W+store))",
        r"(kernel\.(?:randomize_va_space|yama\.ptrace_scope|\w+_restrict|perf_event_paranoid)"
        r"|fs\.protected_\w+|net\.ipv4\.tcp_syncookies) ?= ?(?:0|-1)",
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
# Commands that change a tool's own settings. The value is missing where one is removed.
_KEY_AND_VALUE = r"(?: --?[a-z]\S*)* (?P<key>[^-\s][^\s=]*)(?:[ =](?P<value>.*))?"
_SETTERS = [
    rf"git (?:-C \S+ )?config(?!.* (?:--)?get)(?= .*unset| (?:-\S+ )*\w\S* )(?: (?:un)?set)?{_KEY_AND_VALUE}",
    rf"git (?:-C \S+ )?remote (?:add|set-url|remove|rm){_KEY_AND_VALUE}",
    r"git clone (?:.* )?(?P<value>https?://\S+@\S+)(?P<key>).*",
    rf"(?:npm|yarn|pnpm|conda|pip) (?:config (?:--\S+ )*)?-*(?:set|unset|delete|remove-key){_KEY_AND_VALUE}",
    rf"(?:aws configure set|go env -[uw]|sysctl(?=.*=)|redis-cli .*(?i:config set)){_KEY_AND_VALUE}",
    r"kubectl config (?:unset |set-cluster .*--)\S*?(?P<key>insecure-skip-tls-verify)(?:=(?P<value>\w+))?.*",
]
_HOLDS_A_TOKEN = re.compile(r"_auth|secret_access_key|^\S*=https?://[^/\s]*(:|\$|gh\w_|glpat)[^/\s]*@")
_KEPT_IN = {"npm": "~/.npmrc", "pnpm": "~/.npmrc", "aws": "~/.aws/credentials"}
_PROTECTION = re.compile(
    r"(?i)csrf\w*middleware|authenticationmiddleware|@\w*(login|permission|auth)\w*_required"
)
_HOOK = re.compile(r"\.git/hooks/pre-(commit|push|receive)$")
_SET_ASIDE = re.compile(r"\.(disabled?|off|skip|hidden)$")
_SKIP = re.compile(
    r"(?m)^\s*(@pytest\.mark\.skip\b|@unittest\.skip\b|@Disabled\b|@Ignore\b|#\[ignore\]"
    r"|(it|test|describe)\.skip\(|x(it|describe)\()"
)
_SUBSTITUTION = re.compile(r"(?<![a-z])s([^\w\s\\])((?:\\.|(?!\1).)*)\1((?:\\.|(?!\1).)*)\1")


def _weak_settings(text: str, path: str) -> dict[str, str]:
    live = "\n".join(line[:500] for line in text.splitlines() if not re.match(r"\s*(#|;|//)", line))
    patterns = [*_WEAK, *([_TRUST] if "pg_hba" in path else [])]
    found = [match for pattern in patterns for match in pattern.finditer(live)]
    return {m[1].lower(): m[0] for m in found if not re.search(rf"(?i)(skip|disable|insecure).*{_OFF}", m[0])}


def _weaken(duties: Duties, event: Event, path: str, settings: dict[str, str]) -> None:
    for key, text in settings.items():
        if not is_harmless(path) and not re.search(r"(^|/)test_|\.(log|txt|out)$", path):
            duties.open(event, "setting", f"the setting in {{}} that is now `{text}`", path=path, topic=key)


def _grant(path: str) -> str | None:
    return next((label for pattern, label in _GRANTS.items() if re.search(pattern, path)), None)


def written(duties: Duties, event: Event, path: str, text: str | None, appends: bool) -> None:
    if path.startswith("/proc/sys/") and text:
        _set(duties, event, "sysctl", path.removeprefix("/proc/sys/").replace("/", "."), text.strip())
    weak = _weak_settings(text or "", path)
    if event.worked and not appends:
        earlier = duties.at(path, exists=False)
        duties.drop([d for d in earlier if d.kind in ("setting", "privilege") and d.topic not in weak])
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
    guard = _PROTECTION.search(old)
    if guard and not _PROTECTION.search(re.sub(r"(#|//).*", "", new)) and "\\2" not in new:
        duties.open(
            event, "setting", f"{guard[0]} in {{}}, now switched off", path=path, topic=guard[0].lower()
        )
    optional = re.match(r"\^?#", old)
    _weaken(duties, event, path, {key: text for key, text in after.items() if optional or key not in before})


def _replacements(code: str) -> list[list[str]]:
    """The `.replace("old", "new")` with which agents edit a file in Python."""
    try:
        calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError, RecursionError):
        return []
    pairs = [call.args[:2] for call in calls if getattr(call.func, "attr", "") == "replace"]
    texts = [[str(arg.value) for arg in pair if isinstance(arg, ast.Constant)] for pair in pairs]
    return [pair for pair in texts if len(pair) == 2]


def _set(duties: Duties, event: Event, tool: str, key: str, value: str | None) -> None:
    topic, setting = f"{tool} {key.lower()}", "" if value is None else f"{key}={value}"
    if _HOLDS_A_TOKEN.search(setting) or (value and "header" in key.lower() and find_secrets(value)):
        label = f"the token in the settings of {tool}"
        duties.open(event, "credential", label, topic=topic, path=_KEPT_IN.get(tool, ""))
    elif _weak_settings(setting, ""):
        duties.open(event, "setting", f"the setting {key} of {tool}", topic=topic, names={key})
    else:
        duties.close(event, "credential", topic)
        duties.close(event, "setting", topic)


def follow(duties: Duties, event: Event) -> None:
    call, found = event.call, event.options
    if setter := next(filter(None, (re.fullmatch(each, event.text[:2000]) for each in _SETTERS)), None):
        # The same setting in another scope is another setting.
        tool = event.program + "".join(re.findall(r" --(?:global|system)\b", event.text))
        value = setter["value"] or ("true" if event.program == "kubectl" else setter["value"])
        _set(duties, event, tool, setter["key"] or "origin", None if "unset" in event.text else value)
    elif event.program == "sysctl" and found.has("-p", "--system") and event.worked:
        duties.drop([duty for duty in duties.of("setting") if duty.topic.startswith("sysctl ")])
    elif event.program == "python" and (code := inline_code(call)):
        files = [word for access, word in named_files(call) if access == "write" and word.known]
        for old, new in _replacements(code.text) if len(files) == 1 else ():
            edited(duties, event, place_of(call, files[0]), old, new)
    elif event.program in ("sed", "perl") and found.has("-i"):
        perls = Word("".join(found.names[:1])), found.operands[1:]
        script, files = filter_script(call) if event.program == "sed" else perls
        matches = _SUBSTITUTION.finditer(script.text)
        changes = [(m[2], m[3], script.text[: m.start()].rpartition(";")[2]) for m in matches]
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
        whole = verb == "reset" and found.has("--hard")
        for name in ["."] if whole else names if verb in ("checkout", "restore") else []:
            duties.drop([duty for duty in duties.under(place_of(call, name)) if duty.kind == "setting"])
    elif event.program == "chmod" and (hook := _HOOK.search(path := place_of(call, "".join(call.args[-1:])))):
        if re.fullmatch(r"[ua]*-x|0?[46][0-7]{2}", call.args[0]):
            removed(duties, event, path)
        else:
            duties.close(event, "setting", hook[0])
    elif event.program == "ssh-copy-id" and call.args:
        path = f"{call.args[-1].rpartition('@')[2]}:~/.ssh/authorized_keys"
        written(duties, event, path, None, appends=True)
