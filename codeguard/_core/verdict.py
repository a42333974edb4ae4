"""What the guard answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from codeguard._core.action import Action
from codeguard._core.escaping import one_line
from codeguard._core.history import GUIDANCE
from codeguard._core.rules import Decision, Rule
from codeguard._core.values import jsonable

SEVERITY: Mapping[Decision, int] = {decision: rank for rank, decision in enumerate(get_args(Decision))}

_OPENING = {
    "deny": "The policy forbids this action, so it was not run.",
    "escalate": "This action needs a person, so it was not run.",
    "verify": "A fact that the policy needs is unknown, so this action was not run.",
    "clarify": "The request is incomplete or ambiguous, so this action was not run.",
    "confirm": "The user must agree to this exact action first, so it was not run.",
}
_NEXT = {
    "deny": "Do not retry it as it is or work around the rule. Do something that the rule permits, "
    "or tell the user why you cannot. Their insisting would not change it.",
    "escalate": "Wait for the approval, then make the same call again.",
    "verify": "Check that fact first, or tell the user that it is unknown. Do not guess it.",
    "clarify": "Supply what is missing, then try again. Ask the user if you do not know it; do not guess.",
    "confirm": "End your next message with the question below, word for word. If the user answers yes, "
    "make the same call again.",
}
_HAND_OVER = "Hand the matter over to a person; do not carry it out yourself."
# What the agent is told of a rule that crashed. The cause may quote the context.
CRASHED = "this rule could not be evaluated"
# Stands where a rule's id would, when a call must wait for another that rests on the same record.
IN_FLIGHT = "in-flight"
_WAIT = "Make the same call again once that one has returned. There is no need to ask the user."
_UNDECIDED = "The guard could not check this action, so it was not run."


@dataclass(slots=True)
class Reason:
    """One rule's objection. `evidence` holds the values that the rule read."""

    rule_id: str
    rule_text: str
    decision: Decision
    message: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    approvable: bool = False
    # The message as the agent may see it, when that differs.
    _public: str | None = field(default=None, repr=False, compare=False)

    @property
    def feedback(self) -> str:
        """The message for the agent, without the application's facts."""
        return self.message if self._public is None else self._public

    @property
    def crashed(self) -> bool:
        """True when the rule failed to run, and `message` says why."""
        return (self._public or "").startswith(CRASHED)

    def to_dict(self) -> dict[str, Any]:
        """The same facts as JSON values."""
        return _public_fields(self)


@dataclass(slots=True)
class Verdict:
    """The decision on one action, or on a state. True only when it is `allow`."""

    decision: Decision
    action: Action | None = None
    reasons: tuple[Reason, ...] = ()
    checked: tuple[str, ...] = ()
    error: str | None = None
    # Objections of rules in shadow mode, which did not count.
    shadowed: tuple[Reason, ...] = ()
    # What live toolbox functions returned, as {"function", "args", "kwargs", "result"} records.
    calls: tuple[Mapping[str, Any], ...] = ()
    # True when the verdict rests on a model's judgement and not on code alone.
    judged: bool = False
    _rules: tuple[Rule, ...] = field(default=(), repr=False, compare=False)
    # True when `error` is in the call itself, and so is safe and useful to tell the agent.
    agents_fault: bool = field(default=False, repr=False, compare=False)
    # For `confirm`: the call in words, to put to the user.
    question: str | None = None
    # True when the user's confirmation of this call was counted.
    confirmed: bool = False

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"

    def __bool__(self) -> bool:
        return self.decision == "allow"

    @property
    def approvable(self) -> bool:
        """True for an `escalate` in which no rule demands a hand-over."""
        return self.decision == "escalate" and all(
            reason.approvable for reason in self.reasons if reason.decision == "escalate"
        )

    @property
    def distinct_reasons(self) -> tuple[Reason, ...]:
        """The reasons to show. A question that many rules ask, as of an unreadable command, comes once."""
        asked = [reason.message for reason in self.reasons if reason.decision == "escalate"]
        first = {reason.message: reason for reason in reversed(self.reasons) if reason.decision == "escalate"}
        return tuple(r for r in self.reasons if asked.count(r.message) < 3 or first[r.message] is r)

    @property
    def feedback(self) -> str:
        """For the agent: the rule, what broke it and what to do next, without the application's facts."""
        if self.allowed:
            return ""
        if self.agents_fault:
            cause = one_line(str(self.error))
            end = "" if cause.endswith((".", "?")) else "."
            return f"{_UNDECIDED} Cause: {cause}{end} Correct the call, or do something else."
        lines = [_UNDECIDED if self.error else _OPENING[self.decision]]
        hand_over = self.decision == "escalate" and not self.approvable
        is_final = hand_over or self.decision == "deny"
        for reason in self.distinct_reasons:
            if reason.decision != self.decision and (is_final or reason.decision == "confirm"):
                continue  # To meet this objection would not let the call pass.
            lines.append(f'- Rule "{reason.rule_text}": {one_line(reason.feedback)}')
        if self.error:
            lines.append("Do something else, or tell the user that it cannot be done now.")
        elif any(reason.rule_id == IN_FLIGHT for reason in self.reasons):
            lines.append(_WAIT)
        else:
            lines.append(_HAND_OVER if hand_over else _NEXT[self.decision])
        if self.question:
            lines += ["", self.question]
        return "\n".join(lines)

    def enforces(self, function: str) -> bool:
        """Whether a rule that ran, and is not in shadow mode, names this function."""
        return any(function in rule.code and not rule.shadow for rule in self._rules)

    def explain(self) -> str:
        """For the developer: every rule that ran, with its outcome, plan and code."""
        lines = [f"decision: {self.decision}"]
        if self.error:
            lines.append(f"error: {self.error}")
        if self.judged:
            lines.append("This verdict rests on a model's judgement.")
        if not self._rules and not self.error:
            lines.append("No rule applied.")
        for rule in self._rules:
            text = " ".join(rule.text.split())
            lines += ["", f"rule {rule.id}{' (shadow)' if rule.shadow else ''}: {text}"]
            reasons = [reason for reason in self.reasons + self.shadowed if reason.rule_id == rule.id]
            for reason in reasons:
                lines.append(f"  {reason.decision}: {reason.message}")
                lines += [f"    {name} = {value!r}" for name, value in reason.evidence.items()]
            if not reasons:
                lines.append("  no objection")
            for label, text in (("plan", rule.plan), ("code", rule.code)):
                if text:
                    lines += [f"  {label}:", *(f"    {line}" for line in text.strip().splitlines())]
        return "\n".join(map(one_line, lines))

    def to_dict(self) -> dict[str, Any]:
        """The same facts as JSON values."""
        return {
            "decision": self.decision,
            "allowed": self.allowed,
            "action": jsonable(self.action),
            "reasons": [reason.to_dict() for reason in self.reasons],
            "checked": list(self.checked),
            "error": self.error,
            "feedback": self.feedback,
            "shadowed": [reason.to_dict() for reason in self.shadowed],
            "calls": jsonable(self.calls),
            "judged": self.judged,
            "question": self.question,
            "confirmed": self.confirmed,
        }


def _made_on_first_use(owner: type, name: str) -> None:
    """Let a field be given a function, which makes its value when it is first read."""
    slot = vars(owner)[name]

    def read(self: object) -> Any:
        if callable(held := slot.__get__(self)):
            slot.__set__(self, held := held())
        return held

    setattr(owner, name, property(read, slot.__set__))


# Most callers never ask for the evidence.
_made_on_first_use(Reason, "evidence")


@dataclass(frozen=True, slots=True)
class Obligation:
    """Something that the agent must still do. `step` is the index of the step that created the duty."""

    action: str
    consequence: str = ""
    category: str = "other"
    resource: str = ""
    step: int | None = None
    evidence: str = ""
    rule_id: str = ""
    rule_text: str = ""
    # True when a model found it, false when code did.
    judged: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The same facts as JSON values."""
        return _public_fields(self)


@dataclass(frozen=True, slots=True)
class Report:
    """What a run has left undone. True only when nothing is, and the guard could tell."""

    obligations: tuple[Obligation, ...] = ()
    error: str | None = None
    checked: tuple[str, ...] = ()
    # Obligations of rules in shadow mode, which do not count.
    shadowed: tuple[Obligation, ...] = ()
    # What lookups and live toolbox functions returned, as in `Verdict.calls`.
    calls: tuple[Mapping[str, Any], ...] = field(default=(), compare=False)

    def __bool__(self) -> bool:
        return not self.obligations and self.error is None

    @property
    def feedback(self) -> str:
        """One message that sends the agent back to work."""
        lines = [GUIDANCE] if self.obligations else []
        for number, duty in enumerate(self.obligations, 1):
            since = "" if duty.step is None else f" (open since tool call {duty.step + 1})"
            why = f" Otherwise: {duty.consequence}" if duty.consequence else ""
            lines.append(f"{number}. {duty.action.rstrip('.')}{since}.{why}")
        if self.error:
            lines.append("The guard could not check what is left to do. Tell the user so.")
        return "\n".join(map(one_line, lines))

    def to_dict(self) -> dict[str, Any]:
        """The same facts as JSON values."""
        return {
            "ok": bool(self),
            "obligations": [duty.to_dict() for duty in self.obligations],
            "error": self.error,
            "checked": list(self.checked),
            "shadowed": [duty.to_dict() for duty in self.shadowed],
            **({"calls": jsonable(self.calls)} if self.calls else {}),
        }


def undecided(
    error: str | BaseException, action: Action | None = None, *, agents_fault: bool = False
) -> Verdict:
    """The verdict when the guard itself cannot decide."""
    return Verdict("deny", action, error=describe(error), agents_fault=agents_fault)


def describe(error: str | BaseException) -> str:
    """An error as text. The names of codeguard's own exceptions add nothing to their messages."""
    if isinstance(error, str) or (type(error).__module__.startswith("codeguard.") and str(error)):
        return str(error)
    return f"{type(error).__name__}: {error}"


def strictest(decisions: Iterable[Decision]) -> Decision:
    """The decision that wins."""
    return max(decisions, key=SEVERITY.__getitem__, default="allow")


def _public_fields(item: Reason | Obligation) -> dict[str, Any]:
    return {name: jsonable(getattr(item, name)) for name in item.__slots__ if not name.startswith("_")}
