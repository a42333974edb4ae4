"""The exceptions that codeguard raises, and the one that toolboxes raise."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self, get_args

# Every decision but "allow", from the mildest to the strictest.
Objection = Literal["confirm", "clarify", "verify", "escalate", "deny"]
# In the order in which they are shown.
OBJECTIONS: tuple[Objection, ...] = get_args(Objection)[::-1]


class Diagnostic(str):
    """One problem in a policy, a rule's code or a compile: its message, which has three parts."""

    # Such as `refunds.md:7`. It is empty where none is known, as is `cure`.
    place: str
    cause: str
    cure: str

    def __new__(cls, cause: str, cure: str = "", place: object = "") -> Self:
        self = super().__new__(cls, " ".join(filter(None, (f"{place}:" if place else "", cause, cure))))
        self.place, self.cause, self.cure = str(place), cause, cure
        return self


def in_rule(fault: str, rule_id: str, place: str = "") -> Diagnostic:
    """A fault in a rule's code, as one of the policy. Its line in the code becomes part of the cause."""
    found = fault if isinstance(fault, Diagnostic) else Diagnostic(fault)
    return Diagnostic(f'rule "{rule_id}", {Diagnostic(found.cause, "", found.place)}', found.cure, place)


class CodeguardError(Exception):
    """The base of every error that codeguard raises on purpose."""


class PolicyError(CodeguardError, ValueError):
    """A policy, case file, schema or toolbox is not usable as written. `diagnostic` has the message."""

    def __init__(self, cause: str, cure: str = "", place: object = "") -> None:
        self.diagnostic = Diagnostic(cause, cure, place)
        super().__init__(self.diagnostic)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Gives this place to a PolicyError that has none, so that only the reader of a file need know places."""
    try:
        yield
    except PolicyError as error:
        if not (found := error.diagnostic).place:
            error.diagnostic = Diagnostic(found.cause, found.cure, place)
            error.args = (error.diagnostic,)
        raise


class CompileError(CodeguardError):
    """A policy has no trustworthy program. `failures` holds one `Diagnostic` for each cause."""

    def __init__(self, failures: str | Iterable[str]) -> None:
        given = (failures,) if isinstance(failures, str) else failures
        self.failures = tuple(each if isinstance(each, Diagnostic) else Diagnostic(each) for each in given)
        super().__init__("\n".join(self.failures))


class ModelError(CodeguardError):
    """A model could not be reached, or gave no usable reply."""


class StoreError(CodeguardError):
    """Stored data could not be read or written."""


class MalformedError(CodeguardError, ValueError):
    """An action, context or history does not have the form that it must. A check turns this into `deny`."""


@contextmanager
def malformed_at(place: str) -> Iterator[None]:
    """Puts this place before the message of a MalformedError."""
    try:
        yield
    except MalformedError as error:
        raise MalformedError(f"{place}: {error}") from None


class Refuse(Exception):
    """Raised by a toolbox function to answer for the rule that called it.

    Use `deny` for input that must not run, `escalate` for input that a person can judge, `verify` for a
    fact that is unknown and `clarify` for one that is ambiguous. Once an `escalate` is approved, the rule
    carries on with `result`. Without one, it still objects where it would on any answer of the function.

    `confirm` asks the user: once they have agreed, the call gives `result` and
    the rule carries on. Any other exception counts as a crash: `deny` with `error`.
    """

    def __init__(self, message: str, decision: Objection = "deny", result: Any = None) -> None:
        if decision not in OBJECTIONS:
            raise ValueError(f"decision must be one of {', '.join(OBJECTIONS)}, not {decision!r}")
        super().__init__(message)
        self.message, self.decision, self.result = message, decision, result
