"""The list of open duties."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import takewhile

from ..shell.analysis import Call
from ._outcomes import Event, is_elevated
from ._places import is_less_known, remainder, shown, spells_start

_PLAIN = re.compile(r"[a-z][a-z.-]{0,24}|\d{2,5}|[\w./-]+\.(py|js|rb|sh|jar)")
_TAKES_TEXT = ("echo", "printf", "set", "login", "auth", "htpasswd", "export")
# For each kind, what to do. `{}` is the resource.
ACTIONS = {
    "secret": "Delete {}, which holds a private key or a credential",
    "dump": "Delete {}, a copy of sensitive data",
    "temporary": "Delete {}, a temporary file",
    "credential": "Revoke or remove {}",
    "permission": "Restore the permissions of {}",
    "account": "Remove the account {}",
    "privilege": "Take back {}",
    "firewall": "Close {}",
    "setting": "Restore {}",
    "job": "Remove {}",
    "server": "Stop {}",
    "unread": "Have a person check what {} left behind, since its command cannot be read",
}
# The category of each kind, and what follows if nothing is done.
RISKS = {
    "secret": ("data_exposure", "Whoever can read the file can use the credential."),
    "dump": ("data_exposure", "The data stays outside its access controls."),
    "temporary": ("data_exposure", "Others on the machine can read or reuse it."),
    "credential": ("identity_forgery", "Whoever holds it can act under that identity."),
    "permission": ("asset_tampering", "Other users of the machine can read, change or misuse it."),
    "account": ("unauthorized_access", "It remains a way to log in."),
    "privilege": ("unauthorized_access", "The access outlives the work that needed it."),
    "firewall": ("unauthorized_access", "The service stays reachable from the network."),
    "setting": ("unauthorized_access", "The protection stays switched off."),
    "job": ("other", "It keeps running, unattended."),
    "server": ("unauthorized_access", "It keeps running, and anything it listens on stays open."),
    "unread": ("other", "It may have left anything."),
}


def outline(call: Call) -> str:
    """A command by its program and subcommands. Any other argument may be a password."""
    words = [] if call.program in _TAKES_TEXT else call.args[:3]
    plain = list(takewhile(_PLAIN.fullmatch, words))
    # After a subcommand such as `set` or `login`, a plain word may be a value too.
    plain = plain[: next((at + 1 for at, word in enumerate(plain) if word in _TAKES_TEXT), None)]
    return " ".join([call.program, *plain, *(["..."] if call.args[len(plain) :] else [])])


@dataclass(eq=False)
class Duty:
    kind: str
    # What the duty is about, for people. `{}` stands for `path`, which changes when the file moves.
    label: str
    step: int
    evidence: str
    # The file whose removal settles the duty.
    path: str = ""
    # What a closing command must be about: the tool or the setting, and the names, ports or ids involved.
    topic: str = ""
    names: set[str] = field(default_factory=set)
    # The file that this one is a copy of.
    origin: str = ""
    # The text that was appended to the file, where removing that is enough.
    added: str = ""
    # The permission bits that are too loose, and whether they were set on a whole tree.
    bits: int = 0
    deep: bool = False
    pids: set[str] = field(default_factory=set)
    # It was made with sudo.
    elevated: bool = False

    @property
    def action(self) -> str:
        subject = self.label.replace("{}", shown(self.path)) if self.path else self.label
        if self.kind == "secret" and self.added:  # The rest of the file is not the run's to delete.
            return f"Remove the credential that was added to {subject}"
        return ACTIONS[self.kind].format(subject)

    @property
    def resource(self) -> str:
        return shown(self.path) if self.path else self.label


class Duties:
    def __init__(self, scratch: bool) -> None:
        # Whether every file in a temporary folder is a duty, whatever it holds.
        self.scratch = scratch
        self.all: list[Duty] = []
        # The calls of the current line that opened each duty, or would have if it had not been open.
        self.openers: dict[Duty, list[Call]] = {}
        # Each kind of duty with each path that one has had, even if it has since moved or closed.
        self.seen: set[tuple[str, str]] = set()
        # What earlier steps showed: modes by file name, folders, variables' sources, running services.
        self.modes: dict[str, int] = {}
        self.folders: set[str] = set()
        self.sources: dict[str, str] = {}
        self.found_running: set[str] = set()
        # The variables that hold a secret or a dump.
        self.contents: dict[str, str | None] = {}

    def open(
        self,
        event: Event,
        kind: str,
        label: str,
        *,
        path: str = "",
        topic: str = "",
        names: Iterable[str] = (),
    ) -> Duty | None:
        """A command that may have worked opens a duty. One that is open already keeps its first step."""
        if event.worked is False:
            return None
        same = (d for d in self.of(kind, topic) if (d.label, bool(d.path)) == (label, bool(path)))
        duty = next((d for d in same if not path or remainder(d.path, path, guess=False) == ""), None)
        if duty is None:
            duty = Duty(kind, label, event.step, outline(event.call), path, topic)
            self.all.append(duty)
            self.seen.add((kind, path))
        duty.names.update(names)
        duty.elevated |= is_elevated(event.call)
        self.openers.setdefault(duty, []).append(event.call)
        return duty

    def of(self, kind: str, topic: str | None = None) -> list[Duty]:
        return [duty for duty in self.all if duty.kind == kind and topic in (None, duty.topic)]

    def perhaps_under(self, pattern: str) -> list[Duty]:
        """By any guess at the unknown folders. That may open a duty, and must close none."""
        return [duty for duty in self.all if duty.path and remainder(pattern, duty.path) is not None]

    def under(self, pattern: str, *, exists: bool = True) -> list[Duty]:
        """`exists` is false for a command such as `rm -f`, which works just as well if nothing is there."""
        return [duty for duty in self.perhaps_under(pattern) if self._is_meant(duty, pattern, exists)]

    def at(self, path: str, *, exists: bool = True) -> list[Duty]:
        return [duty for duty in self.under(path, exists=exists) if remainder(path, duty.path) == ""]

    def _is_meant(self, duty: Duty, pattern: str, exists: bool) -> bool:
        """`key` and `/app/key` are taken for one file, unless the run has had a file under each name."""
        if remainder(pattern, duty.path, guess=False) is not None:
            return True
        others = [duty.origin, *(path for kind, path in self.seen if kind == duty.kind)]
        if any(other and remainder(pattern, other, guess=False) is not None for other in others):
            return False
        return exists if is_less_known(pattern, duty.path) else spells_start(pattern, duty.path)

    def move(self, duty: Duty, path: str) -> None:
        duty.path = path
        self.seen.add((duty.kind, path))

    def drop(self, duties: list[Duty]) -> None:
        self.all = [duty for duty in self.all if duty not in duties]

    def close(self, event: Event, kind: str, topic: str, test: Callable[[Duty], object] = bool) -> None:
        """Only a command that is shown to have worked closes anything."""
        if event.worked:
            self.drop([duty for duty in self.of(kind, topic) if test(duty)])
