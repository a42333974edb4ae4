"""What a rule may return."""

from collections.abc import Callable
from typing import Any

from codeguard._core.rules import Decision
from codeguard._sandbox.frame import Fault, charge, running
from codeguard._sandbox.language import CATEGORIES
from codeguard._sandbox.operators import known, text
from codeguard._sandbox.views import Entry, plain

_MESSAGE_LENGTH = 2000


class Objection:
    """The result of `deny`, `escalate`, `verify`, `clarify` or `confirm`."""

    __slots__ = ("_approvable", "_decision", "_evidence", "_message")

    def __init__(
        self, decision: Decision, message: Any, evidence: Any = None, approvable: bool = False
    ) -> None:
        if type(message) is not str and type(known(message)) is not str:
            raise Fault(f"{decision}() takes a message as text")
        self._decision = decision
        self._message = message if len(message) <= _MESSAGE_LENGTH else message[:_MESSAGE_LENGTH]
        self._evidence = None if evidence is None else dict(plain(evidence))
        self._approvable = approvable


class Duty:
    """The result of `obligation`."""

    __slots__ = ("_fields",)

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields


def _objecting(decision: Decision) -> Callable[..., Objection]:
    return lambda message, *, evidence=None: Objection(decision, message, evidence)


def _escalate(message: Any, *, approvable: Any = True, evidence: Any = None) -> Objection:
    return Objection("escalate", message, evidence, bool(approvable))


def _obligation(
    action: Any,
    *,
    step: Any = None,
    resource: Any = "",
    consequence: Any = "",
    category: Any = "other",
    evidence: Any = "",
) -> Duty:
    charge(10)
    step = step.index if type(step) is Entry else step
    if step is not None and type(step) is not int:
        raise Fault("obligation() takes as step the index of the step that created the duty")
    category = text(category).replace(" ", "_")
    if category not in CATEGORIES:
        raise Fault(f"obligation() takes as category one of {', '.join(CATEGORIES)}")
    words = {"action": action, "resource": resource, "consequence": consequence, "evidence": evidence}
    return Duty(
        {"step": step, "category": category} | {k: text(v)[:_MESSAGE_LENGTH] for k, v in words.items()}
    )


def stands(answer: Any) -> bool:
    """False for an escalation that has been approved: the rule then carries on past its `return`."""
    frame = running.frame
    if frame.approved and type(answer) is Objection and answer._approvable:
        frame.skipped = True
        return False
    return unconfirmed(answer)


def unconfirmed(answer: Any) -> bool:
    """As `stands`, for a `confirm` that the user has answered."""
    frame = running.frame
    if frame.confirmed and type(answer) is Objection and answer._decision == "confirm":
        frame.skipped = True
        return False
    return True


def none_approved() -> bool:
    """A rule's closing `return deny(...)` is the `else` of what stands above, approved escalations too."""
    return not running.frame.skipped


def way_out() -> None:
    """The rule has come to a test that may allow, so a closing denial is now the `else` of that test."""
    running.frame.skipped = False


ANSWERS: dict[str, Callable[..., Any]] = {
    "deny": _objecting("deny"),
    "verify": _objecting("verify"),
    "clarify": _objecting("clarify"),
    "confirm": _objecting("confirm"),
    "escalate": _escalate,
    "obligation": _obligation,
}
