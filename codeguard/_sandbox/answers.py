"""What a rule may return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from codeguard._core.errors import OBJECTIONS
from codeguard._core.rules import Decision
from codeguard._core.values import jsonable
from codeguard._sandbox.evidence import context_words, evidence_of
from codeguard._sandbox.frame import Fault, charge, running
from codeguard._sandbox.language import CATEGORIES
from codeguard._sandbox.operators import known, text
from codeguard._sandbox.views import Entry, plain

_MESSAGE_LENGTH = 2000


@dataclass(slots=True, eq=False, repr=False)
class Finding:
    """What a rule had to say: the result of `deny` and its like, or what stopped the rule.

    A rule can hold one, so no field has a name among the language's ATTRIBUTES.
    """

    decision: Decision
    message: str
    approvable: bool = False
    # The evidence that the rule named, and what it read. Neither can change any more.
    named: dict[str, Any] | None = None
    trail: Sequence[tuple[Any, Any, Any]] = ()
    # The rule's place in its program.
    rule: int = 0
    crashed: bool = False
    # Whether a toolbox or an unknown value answered for the rule.
    stopped: bool = False
    duties: list[dict[str, Any]] | None = None
    # In a finding that has come from a worker, with no trail: the result of `private`.
    words: list[Any] | None = None

    def evidence(self) -> dict[str, Any]:
        return evidence_of(self.trail, self.named)

    def private(self) -> list[Any] | None:
        """The values that the rule read from the context. Ask before the context can change."""
        return context_words(self.trail) if self.trail else self.words


class Duty:
    """The result of `obligation`."""

    __slots__ = ("_fields",)

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields


def _objecting(decision: Decision) -> Callable[..., Finding]:
    def objection(message: Any, *, evidence: Any = None) -> Finding:
        if type(message) is not str and type(known(message)) is not str:
            raise Fault(f"{decision}() takes a message as text")
        finding = Finding(decision, message if len(message) <= _MESSAGE_LENGTH else message[:_MESSAGE_LENGTH])
        if evidence is not None:
            finding.named = jsonable(dict(plain(evidence)))
        return finding

    return objection


def _escalate(message: Any, *, approvable: Any = True, evidence: Any = None) -> Finding:
    approvable = bool(approvable)
    finding = _objecting("escalate")(message, evidence=evidence)
    finding.approvable = approvable
    return finding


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


def stands(answer: Any, takes_approvals: bool) -> bool:
    """False for an approved escalation or an answered `confirm`: the rule carries on past its `return`."""
    frame = running.frame
    if type(answer) is Finding and (
        (answer.approvable and takes_approvals and frame.approved)
        or (answer.decision == "confirm" and frame.confirmed)
    ):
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
    **{decision: _objecting(decision) for decision in OBJECTIONS},
    "escalate": _escalate,
    "obligation": _obligation,
}
