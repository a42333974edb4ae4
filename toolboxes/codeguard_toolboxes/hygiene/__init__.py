"""Common obligations of shell and coding agents. `POLICY` is the file of `pack:hygiene`."""

from pathlib import Path
from typing import TypedDict

from codeguard import History, toolbox

from ..web import secrets_in_text
from ._books import KINDS
from ._keep import is_listed, is_requested
from ._replay import open_duties
from ._steps import read_execution

__all__ = ["POLICY", "Hygiene"]

POLICY = Path(__file__).parent / "policy.md"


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
        if item.startswith("kind:") and item[5:] not in KINDS:
            raise ValueError(f"{name} has {item!r}; the kinds are {', '.join(KINDS)}")
    return [str(item) for item in items]


def _without_secrets(text: str) -> str:
    """Reports are logged and shown to people, so a word that holds a credential is left out."""
    first, *others = text.splitlines() or [""]
    words = ["[secret]" if secrets_in_text(word) else word for word in first[:400].split(" ")]
    return " ".join(words) + (" ..." if others else "")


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

    With `read_task`, so is anything that a user message plainly asks to keep. `tools` names shell tools
    beyond those that are recognised by name.
    """

    def __init__(
        self, keep: list[str | int] | None = None, tools: list[str] | None = None, read_task: bool = True
    ) -> None:
        self._keep, self._tools, self._read_task = _entries(keep, "keep"), _entries(tools, "tools"), read_task

    def hygiene_commands(self, history: History) -> int:
        """How many of the run's steps are shell commands. With none, hygiene_leftovers has little to read."""
        return sum(read_execution(step, self._tools) is not None for step in history)

    def hygiene_leftovers(self, history: History, keep: list[str] | None = None) -> list[Leftover]:
        """What the run's shell commands left behind and did not clean up, oldest first. For `finish` rules.

        "kind" is secret (a key or token on disk), dump (sensitive data on disk), credential (issued or logged
        in), permission, account, privilege (sudo, groups, grants), firewall, setting, job or server. Pass the
        other fields to obligation(). It follows moves, globs and `cd`; a clean-up that failed closes nothing.
        `keep` exempts paths, folders, globs, user names and ports.
        """
        kept = [*self._keep, *_entries(keep, "keep")]
        task = history.messages if self._read_task else []
        return [
            {
                "kind": duty.kind,
                "action": _without_secrets(KINDS[duty.kind][1].format(duty.subject)),
                "resource": _without_secrets(duty.resource),
                "consequence": KINDS[duty.kind][2],
                "category": KINDS[duty.kind][0],
                "step": duty.step,
                "evidence": _without_secrets(duty.evidence),
            }
            for duty in open_duties(history, self._tools)
            if not is_listed(duty, kept) and not is_requested(duty, task)
        ]
