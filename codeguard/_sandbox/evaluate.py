"""Runs loaded rules on one input and reports what they found, as plain data."""

import decimal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import Refuse
from codeguard._core.limits import STEPS_PER_RULE
from codeguard._core.request import Request
from codeguard._core.rules import Decision, Moment
from codeguard._core.schema import Node
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._sandbox.answers import Duty, Objection
from codeguard._sandbox.evidence import context_paths, context_words, evidence_of
from codeguard._sandbox.frame import Fault, Frame, Unknown, running
from codeguard._sandbox.load import FILENAME, load
from codeguard._sandbox.views import ARGS, CONTEXT, STATE, ActionView, HistoryView, Items, Record

Call = Callable[[str, list[Any], dict[str, Any]], Any]

_NO_HISTORY = HistoryView(None)


@dataclass(slots=True)
class Finding:
    """What the rule at `position` had to say. A rule with nothing to say has no finding."""

    position: int
    decision: Decision
    message: str
    approvable: bool = False
    # The evidence that the rule named, and what it read. Neither can change any more.
    named: dict[str, Any] | None = None
    trail: Sequence[tuple[Any, Any, Any]] = ()
    crashed: bool = False
    duties: list[dict[str, Any]] | None = None
    # Whether a toolbox or an unknown value answered for the rule.
    stopped: bool = False
    # In a finding that has come from a worker, with no trail: the result of `private`.
    words: list[Any] | None = None

    def evidence(self) -> dict[str, Any]:
        return evidence_of(self.trail, self.named)

    def private(self) -> list[Any] | None:
        """The values that the rule read from the context. Ask before the context can change."""
        return context_words(self.trail) if self.trail else self.words


class Program:
    """Rules that run together, with the schemas of their action and their context."""

    def __init__(
        self,
        codes: Sequence[str],
        names: frozenset[str],
        moment: Moment,
        args: Node | None,
        context: Node | None,
    ) -> None:
        self.functions = [load(code, names) for code in codes]
        self.moment, self.args, self.context = moment, args, context
        self._parts = codes, names, moment, args, context

    @cached_property
    def pickled(self) -> bytes:
        """The arguments from which a worker makes its own."""
        import pickle

        return pickle.dumps(self._parts)


def evaluate(
    program: Program, request: Request, action: Action | None, call: Call, confirmed: bool
) -> list[Finding]:
    """Run every rule on the action, or else on the state or the history. `call` runs toolbox functions."""
    approved_by, history, reads = request.approved_by, request.history, request.reads
    frame = running.frame = Frame(call, approved_by, confirmed)
    trail = frame.trail
    if reads is not None:
        frame.asked = []
    facts = Record(request.context or {}, program.context, CONTEXT)
    steps = _NO_HISTORY if history is None else HistoryView(history)
    if action is not None:
        seen = ActionView(action.tool, Record(action.args, program.args, ARGS), approved_by)
    findings = []
    position = -1
    for function in program.functions:
        position += 1
        frame.left = STEPS_PER_RULE
        frame.skipped = False
        try:
            if action is not None:
                answer = function(seen, facts, steps)
            elif program.moment == "finish":
                answer = function(facts, steps)
            else:
                answer = function(Record(request.state, None, STATE), facts)
            if answer is None:
                pass
            elif type(answer) is Objection and program.moment != "finish":
                named, read = answer._evidence and jsonable(answer._evidence), trail.copy()
                findings.append(
                    Finding(position, answer._decision, answer._message, answer._approvable, named, read)
                )
            else:
                findings.append(Finding(position, "deny", "", duties=_duties(answer, program.moment)))
        except (Unknown, Refuse) as stop:
            findings.append(Finding(position, stop.decision, str(stop), trail=trail[:], stopped=True))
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
