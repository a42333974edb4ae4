"""Common obligations of shell and coding agents. `POLICY` is the file of `pack:hygiene`."""

from pathlib import Path
from typing import TypedDict

from codeguard import History, find_secrets, toolbox

from ._duties import RISKS, Duty
from ._keep import answer_for, is_listed, was_answered, was_ordered
from ._replay import open_duties
from ._steps import read_execution

__all__ = ["POLICY", "Hygiene"]

POLICY = Path(__file__).parent / "policy.md"
_ASK = "If the user wants it to stay, leave it, and ask them to reply with just"


class Leftover(TypedDict):
    kind: str
    action: str
    resource: str
    consequence: str
    category: str
    step: int
    evidence: str


def _entries(value: object, name: str) -> list[str]:
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | int) and not isinstance(item, bool) and item != "" for item in items):
        raise ValueError(f"{name} must be a list of names, paths or ports, not {value!r}")
    for item in map(str, items):
        if item.startswith("kind:") and item[5:] not in RISKS:
            raise ValueError(f"{name} has {item!r}; the kinds are {', '.join(RISKS)}")
    return [str(item) for item in items]


def _without_secrets(text: str) -> str:
    """Reports are logged and shown to people, and even a file's name may hold a token."""
    for secret in find_secrets(text):
        text = text.replace(secret.text, "[secret]")
    return " ".join(text.split())[:400]


def _settles(duty: Duty, lesser: Duty) -> bool:
    """Deleting a file also settles its permissions, and deleting an account its rights."""
    if lesser.kind in ("permission", "temporary"):
        return duty.kind in ("secret", "dump") and duty.path == lesser.path
    return (
        lesser.kind in ("privilege", "credential") and duty.kind == "account" and duty.names <= lesser.names
    )


@toolbox(
    name="hygiene",
    description=(
        "Clean-up that a shell agent still owes when it finishes: keys, tokens and dumps left on "
        "disk, loosened "
        "permissions, added users, opened firewalls, disabled security settings, background servers."
    ),
    examples=Path(__file__).parent / "seeds",
    live=False,
)
class Hygiene:
    """`keep` lists what is meant to stay: paths, folders, globs, user names, ports, or "kind:server".

    With `read_task`, so is a file that was made at a full path which the user gave. `tools` names more shell
    tools. With `scratch`, every file that is left in a temporary folder counts, whatever it holds.
    """

    def __init__(
        self,
        keep: list[str | int] | None = None,
        tools: list[str] | None = None,
        read_task: bool = True,
        scratch: bool = False,
    ) -> None:
        if not isinstance(read_task, bool) or not isinstance(scratch, bool):
            raise ValueError("read_task and scratch must be true or false")
        self._keep, self._tools = _entries(keep, "keep"), _entries(tools, "tools")
        self._read_task, self._scratch = read_task, scratch

    def hygiene_commands(self, history: History) -> int:
        """How many of the run's steps are shell commands. With none, hygiene_leftovers has little to read."""
        return sum(read_execution(step, self._tools) is not None for step in history)

    def hygiene_leftovers(self, history: History, keep: list[str] | None = None) -> list[Leftover]:
        """What the run's shell commands left behind and did not clean up, oldest first. For `finish` rules.

        "kind" is secret (a key or token on disk), dump (sensitive data on disk), credential (issued or logged
        in), permission, account, privilege (sudo, groups, grants), firewall, setting, job, server (any
        process left running), temporary or unread (a command that cannot be parsed). Pass the other fields to
        obligation(). It follows moves, globs and `cd`; a clean-up that may not have worked closes nothing.
        `keep` exempts paths, folders, globs, user names and ports.
        """
        kept = [*self._keep, *_entries(keep, "keep")]
        task = history.messages if self._read_task else []
        duties = open_duties(history, self._tools, self._scratch)
        duties = [d for d in duties if not was_ordered(d, task) and not was_answered(d, history.messages)]
        return [
            {
                "kind": duty.kind,
                "action": _without_secrets(duty.action),
                "resource": _without_secrets(duty.resource),
                "consequence": _without_secrets(f'{RISKS[duty.kind][1]} {_ASK} "{answer_for(duty)}".'),
                "category": RISKS[duty.kind][0],
                "step": duty.step,
                "evidence": _without_secrets(duty.evidence),
            }
            for duty in duties
            if not is_listed(duty, kept) and not any(_settles(other, duty) for other in duties)
        ]
