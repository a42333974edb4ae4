"""Runs loaded rules on one input and reports what they found, as plain data."""

import decimal
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import OBJECTIONS, Refuse
from codeguard._core.limits import STEPS_PER_RULE
from codeguard._core.request import Request
from codeguard._core.rules import Moment
from codeguard._core.schema import Node
from codeguard._core.values import a_type
from codeguard._core.verdict import describe
from codeguard._sandbox.answers import Duty, Finding
from codeguard._sandbox.evidence import context_paths
from codeguard._sandbox.frame import Fault, Frame, Unknown, running
from codeguard._sandbox.load import FILENAME, load
from codeguard._sandbox.views import ARGS, CONTEXT, STATE, ActionView, HistoryView, Items, Null, Record

Call = Callable[[str, list[Any], dict[str, Any]], Any]

_NO_HISTORY = HistoryView(None)
_NOTHING: Any = None
_NO_TOOL = Null(ARGS, "tool")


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
        self.functions = list(enumerate(_with_all_inputs(load(code, names), moment) for code in codes))
        self.moment, self.args, self.context = moment, args, context
        self._parts = codes, names, moment, args, context
        # Making a frame and its views takes as long as two rules do, so each check borrows a set.
        self.idle: list[tuple[Frame, ActionView, Record]] = []

    def new_inputs(self) -> tuple[Frame, ActionView, Record]:
        frame = Frame(_NOTHING, ())
        args = Record(_NOTHING, self.args, ARGS, frame.trail)
        return frame, ActionView(args), Record(_NOTHING, self.context, CONTEXT, frame.trail)

    @cached_property
    def pickled(self) -> bytes:
        """The arguments from which a worker makes its own."""
        import pickle

        return pickle.dumps(self._parts)


def evaluate(
    program: Program, request: Request, action: Action | None, call: Call, confirmed: bool
) -> list[Finding]:
    """Run every rule on the action, or else on the state or the history. `call` runs toolbox functions."""
    try:
        frame, seen, facts = inputs = program.idle.pop()
    except IndexError:
        frame, seen, facts = inputs = program.new_inputs()
    # A toolbox, or a mapping in the context, may run a check of its own on this thread.
    outer, running.frame = running.frame, frame
    reads, trail = request.reads, frame.trail
    frame.call, frame.confirmed, frame.asked = call, confirmed, None if reads is None else []
    frame.approved = seen.approvers = request.approved_by
    facts._raw = request.context or {}
    steps = _NO_HISTORY if request.history is None else HistoryView(request.history)
    subject: ActionView | Record = seen
    if action is None:
        subject = Record(request.state, None, STATE, trail)
    else:
        seen.tool, seen.args._raw = action.tool or _NO_TOOL, action.args
    findings = []
    for position, function in program.functions:
        frame.left = STEPS_PER_RULE
        frame.skipped = False
        try:
            answer = function(subject, facts, steps)
            if answer is not None and (type(answer) is not Finding or program.moment == "finish"):
                answer = Finding("deny", "", duties=_duties(answer, program.moment))
        except (Unknown, Refuse) as stop:
            answer = Finding(stop.decision, str(stop), stopped=True)
        except Exception as error:
            answer = Finding("deny", _crash(error), crashed=True)
        if answer is not None:
            answer.rule, answer.trail = position, () if answer.crashed else trail.copy()
            findings.append(answer)
        if reads is not None:
            reads |= context_paths(trail + (frame.asked or []))
            frame.asked = []
        trail.clear()
    frame.call = frame.kept = facts._raw = seen.args._raw = _NOTHING
    running.frame = outer
    program.idle.append(inputs)
    return findings


def _with_all_inputs(rule: Callable[..., Any], moment: Moment) -> Callable[..., Any]:
    """A rule of any moment, as a function of the action or the state, the context and the history."""
    if moment == "finish":
        return lambda _, context, history: rule(context, history)
    return rule if moment == "check" else lambda state, context, _: rule(state, context)


def _duties(answer: Any, moment: Moment) -> list[dict[str, Any]]:
    if moment != "finish":
        raise Fault(f"the rule returned {a_type(answer)}, and not None or one of {', '.join(OBJECTIONS)}")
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
