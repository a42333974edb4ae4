"""The exceptions that codeguard raises, and the one that toolboxes raise."""

from collections.abc import Iterable
from typing import Any, Literal


class CodeguardError(Exception):
    """The base of every error that codeguard raises on purpose."""


class PolicyError(CodeguardError, ValueError):
    """A policy, case file, schema or toolbox is not usable as written."""


class CompileError(CodeguardError):
    """A policy has no trustworthy program. `failures` holds one message for each cause."""

    def __init__(self, failures: str | Iterable[str]) -> None:
        self.failures = (failures,) if isinstance(failures, str) else tuple(failures)
        super().__init__("\n".join(self.failures))


class ModelError(CodeguardError):
    """A model could not be reached, or gave no usable reply."""


class StoreError(CodeguardError):
    """Stored data could not be read or written."""


class MalformedError(CodeguardError, ValueError):
    """An action, context or history does not have the form that it must. A check turns this into `deny`."""


class Refuse(Exception):
    """Raised by a toolbox function to answer for the rule that called it.

    Use `deny` for input that must not run, `escalate` for input that a person can judge, `verify` for a
    fact that is unknown and `clarify` for one that is ambiguous. Once an `escalate` is approved, the rule
    carries on with `result`. Without one, it still objects where it would on any answer of the function.

    `confirm` asks the user: once they have agreed, the call gives `result` and
    the rule carries on. Any other exception counts as a crash: `deny` with `error`.
    """

    def __init__(
        self,
        message: str,
        decision: Literal["deny", "escalate", "verify", "clarify", "confirm"] = "deny",
        result: Any = None,
    ) -> None:
        if decision not in ("deny", "escalate", "verify", "clarify", "confirm"):
            raise ValueError(f"decision must be deny, escalate, verify, clarify or confirm, not {decision!r}")
        super().__init__(message)
        self.message = message
        self.decision = decision
        self.result = result
