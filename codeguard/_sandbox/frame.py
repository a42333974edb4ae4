"""The state of one check, and the step budget that every guarded operation draws on."""

import threading
from collections.abc import Callable
from typing import Any

from codeguard._core import limits
from codeguard._core.rules import Decision


class Fault(Exception):
    """A rule did something that the sandbox does not permit."""


class Unknown(Exception):
    """A rule used a value that is absent or null."""

    def __init__(self, decision: Decision, message: str) -> None:
        super().__init__(message)
        self.decision = decision


class Frame:
    """What one check shares among its rules."""

    __slots__ = ("approved", "asked", "call", "confirmed", "kept", "left", "skipped", "trail")

    def __init__(
        self,
        call: Callable[[str, list[Any], dict[str, Any]], Any],
        approved: Any,
        confirmed: bool = False,
    ) -> None:
        # Runs a toolbox function in the host.
        self.call = call
        # Who has approved the action.
        self.approved = approved
        self.confirmed = confirmed
        self.left = 0
        # What the running rule has read, as (record, key, value).
        self.trail: list[tuple[Any, Any, Any]] = []
        # For the log: the keys that rules asked for without reading a value, as (record, key, None).
        self.asked: list[tuple[Any, Any, Any]] | None = None
        # Whether the running rule has passed over an approved escalation or a confirmation.
        self.skipped = False
        self.kept: dict[Any, Any] | None = None

    def keep(self) -> dict[Any, Any]:
        """Where the guards remember things during one check. Most checks need nothing remembered."""
        if self.kept is None:
            self.kept = {}
        return self.kept


class _Running(threading.local):
    # Stands outside any check, with no steps to spend.
    frame = Frame(lambda *_: None, ())


running = _Running()


def charge(steps: int) -> None:
    """Spend steps, before the work that they pay for."""
    frame = running.frame
    frame.left -= steps
    if frame.left < 0:
        raise Fault(f"the rule used more than its budget of {limits.STEPS_PER_RULE:,} steps")
