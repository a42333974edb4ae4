"""Picks the rules that govern an input, runs them, and combines their findings."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from codeguard._core.action import Action, ActionDraft, SentAction, unpack_action
from codeguard._core.errors import CompileError, MalformedError, PolicyError, in_rule
from codeguard._core.history import History, as_history
from codeguard._core.question import answered_at, question_for
from codeguard._core.request import Request
from codeguard._core.rules import Case, Decision, Moment, Rule, Shape
from codeguard._core.schema import root_node
from codeguard._core.toolbox import Toolbox
from codeguard._core.validation import Mismatch, loosened, without_defaults
from codeguard._core.values import a_type, brief, copy_arguments, simplify
from codeguard._core.verdict import SEVERITY, Reason, Report, Verdict, describe, undecided
from codeguard._files.text import did_you_mean
from codeguard._policy import Policy
from codeguard._runtime.calls import Calls
from codeguard._runtime.confirmation import asks, judged_at, unconfirmed, wants_confirmation
from codeguard._runtime.flat import is_flat
from codeguard._runtime.rule_set import RuleSet, Setting, readings
from codeguard._sandbox.answers import Finding
from codeguard._sandbox.load import problems

Isolation = Literal["none", "process"]

# Where code names tools: in a question about the history, or in a comparison.
_TOOLS_IN_CODE = re.compile(
    r"""(?:\(\s*history,|\.tool (?:[!=]=|(?:not )?in))\s*([\[({][^\])}]*|["'][^"']*["'])"""
)
_COMPLETE = "A call must give what its tool's schema requires."


class Engine:
    """Compiled rules with their schemas and toolboxes. No verdict method raises; threads can share it.

    It validates by `shape`, or else as the `policy` declares. `made_up` is for boundary cases.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        shape: Shape | None,
        toolboxes: Sequence[Toolbox] = (),
        policy: Policy | None = None,
        isolation: Isolation = "none",
        *,
        made_up: bool = False,
    ) -> None:
        self.rules, self._name = tuple(rules), policy.name if policy else "policy"
        functions = {name: f for box in toolboxes for name, f in box.functions.items()}
        names, every = frozenset(functions), [each for rule in rules for each in readings(rule)]
        if faults := [in_rule(fault, rule.id) for rule in every for fault in problems(rule.code, names)]:
            raise CompileError(faults)
        if shape is None:
            shape = Shape(policy.tools, policy.context_schema, not policy.tools) if policy else Shape(())
        facts = loosened(shape.context) if made_up else shape.context
        context = None if facts is None else root_node(facts)
        place = policy.place if policy else lambda rule: f"policy:{rule.line}"
        self._setting = Setting(functions, context, isolation == "process", place)
        self._tools = {tool.name: tool for tool in shape.tools}
        is_open = shape.inferred or (policy is not None and policy.other_tools == "allow")
        self._closed = bool(shape.tools) and not is_open
        self._field_names = {name for tool in shape.tools for name in tool.parameters.get("properties", ())}
        self._inferred = shape.inferred
        # Boundary cases cannot meet every keyword, and a shape read from one call binds no other.
        self._made_up = made_up or shape.inferred
        self._named = {tool for rule in self.rules for tool in rule.tools or ()} | self._tools.keys()
        self._spellings = {_folded(tool) for tool in self._named.union(*map(self._names_in, self.rules))}
        self._by_tool: dict[str | None, RuleSet] = {}
        self._by_moment: dict[Moment, RuleSet] = {}

    def rules_for(self, tool: str | None) -> tuple[Rule, ...]:
        """The rules that run before a call of this tool. An action with no tool meets them all."""
        return tuple(rule for rule in self.rules if rule.governs("check", tool))

    def _rule_set(self, tool: str | None) -> RuleSet:
        if tool is not None and tool not in self._tools and self._closed:
            hint = did_you_mean(tool[:100], self._tools)
            near = f". {hint}" if hint.startswith("Did you mean") else ""  # The agent is given no list.
            raise MalformedError(f"the policy declares no tool named {brief(tool)}{near}")
        if tool is not None and (tool in self._named or _folded(tool) in self._spellings):
            self._refuse_other_spelling(tool)
        # Tools that nothing names share one set, so that inventing names costs no memory.
        key = tool if tool is None or tool in self._named else ""
        if key not in self._by_tool:
            declared = self._tools.get("*" if key is None else key)
            schema = None if declared is None else declared.parameters
            node = None if schema is None else root_node(loosened(schema) if self._made_up else schema)
            if node is not None and not self._inferred:
                # A rule for several tools may ask for a field that only another of them has.
                node.optional |= self._field_names - node.fields.keys()
            self._by_tool[key] = RuleSet(self._setting, "check", self.rules_for(key), node)
        return self._by_tool[key]

    def _closing(self, moment: Moment) -> RuleSet:
        if moment not in self._by_moment:
            rules = [rule for rule in self.rules if rule.moment == moment]
            self._by_moment[moment] = RuleSet(self._setting, moment, rules, None)
        return self._by_moment[moment]

    def _names_in(self, rule: Rule) -> list[str]:
        """The tools in a rule's code, if there were no declared ones to hold them against."""
        written = _TOOLS_IN_CODE.findall(rule.code) if self._inferred else []
        return re.findall(r"""["']([\w.-]+)["']""", " ".join(written))

    def _refuse_other_spelling(self, tool: str) -> None:
        """`Refund` in a policy and `refund` in a call are a slip or a dodge, and no reason to skip a rule."""
        if tool in self._tools and not self._inferred:
            return
        rules = [rule for rule in self.rules if not rule.shadow]
        places = [
            (self._setting.place(r), names) for r in rules for names in (r.tools or (), self._names_in(r))
        ]
        for place, names in [*places, (self._name, () if self._inferred else tuple(self._tools))]:
            if tool not in names and (near := [name for name in names if _folded(name) == _folded(tool)]):
                raise PolicyError(
                    f"the policy names the tool {near[0]!r}, but the call is to {brief(tool)}.",
                    "Correct the name or, if these are two tools, declare both in `tools`.",
                    place,
                )

    def request(self, action: Any, context: Any = None, history: Any = None) -> Request:
        """Read an action in any form: a private copy, validated, with its schema's defaults and coercions."""
        try:
            tool, args, call_id = unpack_action(action)
            args, rules = dict(args), self._by_tool.get(tool)
            if rules is not None and rules.flat is not None and is_flat(args, rules.flat):
                read: Any = ActionDraft()
                read.tool, read.args, read.id = tool, args, call_id
                read.__class__ = Action
                return Request(read, context, history, None, rules)
            # A host sends the plain values that it has read, which only this check looks at.
            sent = Action(tool, args, call_id) if type(action) is SentAction else None
            args = copy_arguments(args)
        except Exception as error:
            return Request(None, context, history, error)
        gaps: list[Mismatch] = []
        try:
            rules = rules or self._rule_set(tool)
            if rules.node is not None:
                args = rules.node.clean(args, gaps=gaps)
        except Exception as error:
            cause = error.at("args") if isinstance(error, Mismatch) else error
            return Request(Action(tool, args, call_id), context, history, cause, None, sent)
        return Request(Action(tool, args, call_id), context, history, None, rules, sent, gaps)

    def _read_facts(self, request: Request) -> None:
        """Make the context a dict and the history a History, each step as it was judged and run."""
        request.context = context = simplify(request.context)
        if context is not None and type(context) is not dict:
            raise MalformedError(f"the context must be a mapping, not {a_type(context)}")
        if request.history is None or isinstance(request.history, History):
            return
        history = as_history(request.history)
        for index, step in enumerate(history if self._tools else ()):
            node = self._rule_set(step.tool).node if step.tool in self._tools else None
            if node is not None and not node.leaves_alone(step.args):
                with suppress(MalformedError):
                    history.replace(index, replace(step, args=node.clean(copy_arguments(step.args))))
        request.history = history

    def judge(self, request: Request) -> Verdict:
        """The verdict at any moment. Open obligations count as `deny`."""
        action, rules, gaps = request.action, request.read_for, request.gaps
        if request.moment != "check":
            rules = self._closing(request.moment)
            if request.moment == "finish":
                return _as_verdict(self.report(request), rules.rules)
        elif rules is None or rules.setting is not self._setting:
            read = request if action is None else self.request(action)
            # The action now has its defaults, and what one of those lacks is not the agent's to give.
            before, now = rules and rules.node, read.read_for and read.read_for.node
            if not (before and now and before.schema == now.schema):
                gaps = read.gaps
            action, rules = read.action, read.read_for
            if rules is None:
                error = read.error or "there is no action"
                return undecided(error, action, agents_fault=isinstance(error, MalformedError))
        calls = rules.no_calls or Calls(self._setting.functions, request)
        history, evaluate = request.history, rules.evaluate
        try:
            if type(request.context) is not dict or not (history is None or type(history) is History):
                self._read_facts(request)
            if request.approved_by:
                findings = rules.run(request, action, calls, request.confirmed)
            else:
                findings = evaluate(rules.program, request, action, calls, request.confirmed)
            made = tuple(calls.made) if calls.made else ()
            verdict = Verdict("allow", action, (), rules.ids, None, (), made, calls.judged, rules.rules)
            if request.confirmed:
                verdict.confirmed = True
            elif rules.may_confirm and action is not None and wants_confirmation(findings, calls):
                findings, calls = self._with_confirmation(rules, request, verdict, findings, calls)
            if findings:
                rules.add_reasons(verdict, findings, calls, request)
            if gaps and SEVERITY[verdict.decision] < SEVERITY["clarify"] and not self._made_up:
                verdict.decision = "clarify"
                verdict.reasons += (Reason("schema", _COMPLETE, "clarify", str(gaps[0].at("args"))),)
            if rules.doubt and verdict.decision != "deny":
                return replace(verdict, decision="deny", reasons=(), error=rules.doubt)
            if verdict.decision == "confirm" and action is not None:
                verdict.question = self.question(action)
            if request.as_sent is not None and action is not None and request.as_sent.args != action.args:
                return self._also_as_sent(request, verdict)
        except Exception as error:
            return undecided(error, action)
        return verdict

    def question(self, action: Action) -> str:
        """What asks the user to confirm a call, however its defaults and numbers are spelt."""
        read = self.request(action).action or action
        return question_for(read, None if self._inferred else self._tools.get(read.tool or ""))

    def _with_confirmation(
        self, rules: RuleSet, request: Request, verdict: Verdict, findings: list[Finding], calls: Calls
    ) -> tuple[list[Finding], Calls]:
        """Run the rules as if the user had agreed. That stands if the conversation shows that they have."""
        again = calls.as_if_confirmed()
        rest = rules.run(request, verdict.action, again, True)
        again.made[:0] = [call for call in calls.made if call not in again.made]
        verdict.calls, verdict.judged = tuple(again.made), calls.judged or again.judged
        action, history = request.action, request.history
        if action is not None and history is not None:
            question = self.question(action)

            def is_unused(position: int | None) -> bool:
                later = (step for step in history[position:] if step.tool == action.tool)
                return position is not None and all(
                    self.question(Action(step.tool, step.args)) != question for step in later
                )

            verdict.confirmed = is_unused(answered_at(history, question))
            hopeless = any(f.decision != "escalate" and not rules.rules[f.rule].shadow for f in rest)
            if request.judge is not None and not (verdict.confirmed or hopeless):
                tool = self._tools.get(action.tool or "")
                asking = {action.tool} | {s.tool for s in history if asks(self.rules_for(s.tool))}
                verdict.confirmed = is_unused(judged_at(request.judge, history, action, tool, asking))
                verdict.judged |= verdict.confirmed
        return rest if verdict.confirmed else unconfirmed(findings, rest), again

    def _also_as_sent(self, request: Request, verdict: Verdict) -> Verdict:
        """The stricter of a verdict and that on the same call without its schema's defaults."""
        sent = replace(request, action=request.as_sent, read_for=None, as_sent=None)
        sent.calls, sent.confirmed = (*(request.calls or ()), *verdict.calls), verdict.confirmed
        if verdict.decision == "confirm":
            sent.judge = None  # It has had its say.
        other = self._without_defaults.judge(sent)
        stricter = max(verdict, other, key=lambda each: (SEVERITY[each.decision], not each.approvable))
        calls = (*verdict.calls, *(call for call in other.calls if call not in verdict.calls))
        return replace(stricter, action=verdict.action, calls=calls)

    @cached_property
    def _without_defaults(self) -> "Engine":
        engine = copy(self)
        engine._tools = {
            n: replace(t, parameters=without_defaults(t.parameters)) for n, t in self._tools.items()
        }
        engine._setting, engine._by_tool = Setting(*self._setting), {}
        return engine

    def report(self, request: Request) -> Report:
        """List what a run has left undone."""
        try:
            self._read_facts(request)
            return self._closing("finish").report(request)
        except Exception as error:
            return Report(error=describe(error))

    def check(self, action: Any, context: Any = None, history: Any = None) -> Verdict:
        """Read an action and judge it."""
        return self.judge(self.request(action, context, history))

    def after(self, state: Mapping[str, Any], context: Any = None) -> Verdict:
        """Judge the state that actions have left."""
        return self.judge(Request(None, context, moment="after", state=state))

    def run_case(self, case: Case) -> Verdict:
        """The verdict on a case of any moment."""
        return judge_case(case, self.request, self.judge)


def judge_case(case: Case, read: Callable[[Any], Request], judge: Callable[[Request], Verdict]) -> Verdict:
    """Put a case to a judge as the request that it stands for."""
    request = read(case.action) if case.moment == "check" else Request(moment=case.moment)
    request.context, request.history = case.context, case.history
    request.approved_by, request.calls = case.approved_by, case.calls
    request.confirmed, request.fixtures = case.confirmed, True
    if case.moment == "after":
        from codeguard._state import complete

        try:
            request.state = complete(case.state or {})
        except Exception as error:
            return undecided(error)
    return judge(request)


def _as_verdict(report: Report, rules: tuple[Rule, ...]) -> Verdict:
    reasons, shadowed = (
        tuple(Reason(duty.rule_id, duty.rule_text, "deny", duty.action, duty.to_dict()) for duty in duties)
        for duties in (report.obligations, report.shadowed)
    )
    decision: Decision = "allow" if report else "deny"
    return Verdict(
        decision, None, reasons, report.checked, report.error, shadowed, report.calls, _rules=rules
    )


def _folded(tool: str) -> str:
    return "".join(filter(str.isalnum, tool.casefold()))
