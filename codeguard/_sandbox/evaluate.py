"""Runs loaded rules on one input and reports what they found, as plain data."""

import decimal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from codeguard._core.errors import Refuse
from codeguard._core.limits import STEPS_PER_RULE
from codeguard._core.rules import Decision, Moment
from codeguard._core.schema import Node
from codeguard._core.verdict import describe
from codeguard._sandbox.answers import Duty, Objection
from codeguard._sandbox.evidence import context_paths, what_was_read
from codeguard._sandbox.frame import Fault, Frame, Unknown, running
from codeguard._sandbox.load import FILENAME
from codeguard._sandbox.views import ARGS, CONTEXT, STATE, ActionView, HistoryView, Items, Record

_NO_HISTORY = HistoryView(None)


@dataclass(slots=True)
class Finding:
    """What the rule at `position` had to say. A rule with nothing to say has no finding."""

    position: int
    decision: Decision
    message: str
    approvable: bool = False
    evidence: dict[str, Any] | None = None
    # The values that the rule read from the context.
    private: list[Any] | None = None
    crashed: bool = False
    duties: list[dict[str, Any]] | None = None
    # Whether a toolbox or an unknown value answered for the rule.
    stopped: bool = False


def evaluate(
    functions: Sequence[Callable[..., Any]],
    moment: Moment,
    tool: str | None,
    subject: Any,
    subject_node: Node | None,
    context: Any,
    context_node: Node | None,
    history: Any,
    approved_by: Sequence[str],
    call: Callable[[str, list[Any], dict[str, Any]], Any],
    reads: set[Any] | None = None,
    confirmed: bool = False,
) -> list[Finding]:
    """Run every function. `subject` is an action's arguments or a state; `call` runs toolbox functions.

    `reads` gains the paths that were read in the context.
    """
    frame = running.frame = Frame(call, bool(approved_by), confirmed)
    trail = frame.trail
    if reads is not None:
        frame.asked = []
    facts = Record(context, context_node, CONTEXT)
    steps = _NO_HISTORY if history is None else HistoryView(history)
    inputs: tuple[Any, ...]
    if moment == "check":
        action = ActionView(tool, Record(subject, subject_node, ARGS), approved_by)
        inputs = action, facts, steps
    elif moment == "finish":
        inputs = facts, steps
    else:
        inputs = Record(subject, None, STATE), facts
    findings = []
    position = -1
    for function in functions:
        position += 1
        frame.left = STEPS_PER_RULE
        frame.skipped = False
        try:
            answer = function(*inputs)
            if answer is None:
                pass
            elif type(answer) is Objection and moment != "finish":
                evidence, private = what_was_read(trail, answer._evidence)
                findings.append(
                    Finding(
                        position, answer._decision, answer._message, answer._approvable, evidence, private
                    )
                )
            else:
                findings.append(Finding(position, "deny", "", duties=_duties(answer, moment)))
        except (Unknown, Refuse) as stop:
            findings.append(
                Finding(position, stop.decision, str(stop), False, *what_was_read(trail), stopped=True)
            )
        except Exception as error:
            findings.append(Finding(position, "deny", _crash(error), crashed=True))
        if reads is not None and frame.asked is not None:
            reads |= context_paths(trail + frame.asked)
            frame.asked.clear()
        trail.clear()
    return findings


def _duties(answer: Any, moment: Moment) -> list[dict[str, Any]]:
    if moment != "finish":
        kind = type(answer).__name__
        raise Fault(
            f"the rule returned a {kind}, and not None or one of deny, escalate, verify, clarify, confirm"
        )
    duties = answer if type(answer) in (list, Items, tuple) else [answer]
    if any(type(duty) is not Duty for duty in duties):
        raise Fault("finish() must return None or a list of obligation(...)")
    return [duty._fields for duty in duties]


def _crash(error: Exception) -> str:
    line, trace = None, error.__traceback__
    while trace is not None:
        if trace.tb_frame.f_code.co_filename == FILENAME:
            line = trace.tb_lineno
        trace = trace.tb_next
    if isinstance(error, decimal.DecimalException):
        text = "arithmetic failed: a division by zero, or a number that is too large"
    else:
        text = describe(error)[:500]
    return text if line is None else f"line {line}: {text}"
