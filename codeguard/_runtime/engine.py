"""Picks the rules that govern an input, runs them, and combines their findings."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

from codeguard._core.action import Action, SentAction, unpack_action
from codeguard._core.errors import CompileError, MalformedError, PolicyError, in_rule
from codeguard._core.history import History, as_history
from codeguard._core.question import answered_at, question_for
from codeguard._core.request import Request
from codeguard._core.rules import Case, Moment, Rule, Shape
from codeguard._core.schema import Node, root_node
from codeguard._core.toolbox import Toolbox
from codeguard._core.validation import Mismatch, loosened, without_defaults
from codeguard._core.values import brief, copy_arguments, simplify
from codeguard._core.verdict import SEVERITY, Reason, Report, Verdict, describe, undecided
from codeguard._policy import Policy
from codeguard._runtime.calls import Calls
from codeguard._runtime.confirmation import asks, judged_at, unconfirmed, wants_confirmation
from codeguard._runtime.findings import ONLY_ASKS, add_reasons, to_report, to_verdict
from codeguard._runtime.flat import flat_fields, is_flat
from codeguard._runtime.stand_ins import after_approval, is_toolbox_question
from codeguard._sandbox.evaluate import Finding, Program, evaluate
from codeguard._sandbox.load import problems

Isolation = Literal["none", "process"]

# Where code names tools: in a question about the history, or in a comparison.
_TOOLS_IN_CODE = re.compile(
    r"""(?:\(\s*history,|\.tool (?:[!=]=|(?:not )?in))\s*([\[({][^\])}]*|["'][^"']*["'])"""
)
_COMPLETE = "A call must give what its tool's schema requires."


class _Group:
    """The rules for one tool or one moment, ready to run."""

    def __init__(self, engine: "Engine", moment: Moment, rules: Sequence[Rule], node: Node | None) -> None:
        self.engine = engine
        self.rules = tuple(reading for rule in rules for reading in _readings(rule))
        self.ids = tuple(dict.fromkeys(rule.id for rule in rules))
        codes = [rule.code for rule in self.rules]
        self.program = Program(codes, frozenset(engine.functions), moment, node, engine.context)
        self.run = evaluate
        if engine.isolated and rules:
            from codeguard._sandbox.pool import evaluate_in_worker

            self.run = evaluate_in_worker
        self.node = node
        self.flat = None if node is None else flat_fields(node)
        # Why these rules can allow nothing, if one of them is in doubt.
        self.doubt = "; ".join(filter(None, (_doubt(rule, engine.place(rule)) for rule in rules)))
        words = set(re.findall(r"\w+", "\n".join(codes)))
        self.may_confirm = "confirm" in words or bool(words & engine.functions.keys())
        # Most rules call no toolbox, and can all share one empty record of calls.
        self.no_calls = None if words & engine.functions.keys() else Calls({}, Request())

    def run_approved(
        self, program: Program, request: Request, action: Action | None, calls: Calls, confirmed: bool
    ) -> list[Finding]:
        """As `evaluate`, but an approval answers a toolbox's escalation, unless the rule picks its own."""
        findings = []
        for finding in self.run(program, request, action, calls, confirmed):
            rule = self.rules[finding.rule]
            if request.approved_by and is_toolbox_question(finding) and "approved_by" not in rule.code:
                alone = _Group(
                    self.engine, self.program.moment, [replace(rule, other_readings=())], self.node
                )
                run = partial(self.run, alone.program, request, action, confirmed=confirmed)
                findings += after_approval(finding, rule.code, run, calls, self.engine.functions)
            else:
                findings.append(finding)
        return findings


class Engine:
    """Compiled rules with their schemas and toolboxes. No verdict method raises; threads can share it."""

    def __init__(
        self,
        rules: Sequence[Rule],
        shape: Shape | None,
        toolboxes: Sequence[Toolbox] = (),
        *,
        other_tools: bool = False,
        isolation: Isolation = "none",
        name: str = "policy",
        place: Callable[[Rule], str] | None = None,
        made_up: bool = False,
    ) -> None:
        self.rules = tuple(rules)
        self.name = name
        self.place = place or (lambda rule: f"{name}:{rule.line}")
        self.isolated = isolation == "process"
        self.functions = {name: f for box in toolboxes for name, f in box.functions.items()}
        _require_sound(self.rules, frozenset(self.functions))
        shape = shape or Shape(())
        facts = loosened(shape.context) if made_up else shape.context
        self.context = None if facts is None else root_node(facts)
        self._tools = {tool.name: tool for tool in shape.tools}
        self._closed = bool(shape.tools) and not shape.inferred and not other_tools
        self._field_names = {name for tool in shape.tools for name in tool.parameters.get("properties", ())}
        self._inferred = shape.inferred
        # Boundary cases cannot meet every keyword, and a shape read from one call binds no other.
        self._made_up = made_up or shape.inferred
        self._named = {tool for rule in self.rules for tool in rule.tools or ()} | self._tools.keys()
        self._spellings = {_folded(tool) for tool in self._named.union(*map(self._names_in, self.rules))}
        self._groups: dict[str | None, _Group] = {}

    def rules_for(self, tool: str | None) -> tuple[Rule, ...]:
        """The rules that run before a call of this tool. An action with no tool meets them all."""
        return tuple(rule for rule in self.rules if rule.governs("check", tool))

    def _group(self, tool: str | None) -> _Group:
        if tool is not None and tool not in self._tools and self._closed:
            raise MalformedError(f"the policy declares no tool named {brief(tool)}")
        if tool is not None and (tool in self._named or _folded(tool) in self._spellings):
            self._refuse_other_spelling(tool)
        # Tools that nothing names share one group, so that inventing names costs no memory.
        key = tool if tool is None or tool in self._named else ""
        if key not in self._groups:
            declared = self._tools.get("*" if key is None else key)
            schema = None if declared is None else declared.parameters
            node = None if schema is None else root_node(loosened(schema) if self._made_up else schema)
            if node is not None and not self._inferred:
                # A rule for several tools may ask for a field that only another of them has.
                node.optional |= self._field_names - node.fields.keys()
            self._groups[key] = _Group(self, "check", self.rules_for(key), node)
        return self._groups[key]

    def _names_in(self, rule: Rule) -> list[str]:
        """The tools in a rule's code, if there were no declared ones to hold them against."""
        written = _TOOLS_IN_CODE.findall(rule.code) if self._inferred else []
        return re.findall(r"""["']([\w.-]+)["']""", " ".join(written))

    def _refuse_other_spelling(self, tool: str) -> None:
        """`Refund` in a policy and `refund` in a call are a slip or a dodge, and no reason to skip a rule."""
        if tool in self._tools and not self._inferred:
            return
        rules = [rule for rule in self.rules if not rule.shadow]
        places = [(self.place(r), names) for r in rules for names in (r.tools or (), self._names_in(r))]
        for place, names in [*places, (self.name, () if self._inferred else tuple(self._tools))]:
            if tool not in names and (near := [name for name in names if _folded(name) == _folded(tool)]):
                raise PolicyError(
                    f"{place}: the policy names the tool {near[0]!r}, but the call is to {brief(tool)}. "
                    "Correct the name or, if these are two tools, declare both in `tools`."
                )

    def request(self, action: Any, context: Any = None, history: Any = None) -> Request:
        """Read an action in any form: a private copy, validated, with its schema's defaults and coercions."""
        try:
            tool, args, call_id = unpack_action(action)
            args, group = dict(args), self._groups.get(tool)
            if group is not None and group.flat is not None and is_flat(args, group.flat):
                return Request(Action(tool, args, call_id), context, history, None, group)
            args = copy_arguments(args)
        except Exception as error:
            return Request(None, context, history, error)
        sent = Action(tool, copy_arguments(args), call_id) if type(action) is SentAction else None
        gaps: list[Mismatch] = []
        try:
            group = group or self._group(tool)
            if group.node is not None:
                args = group.node.clean(args, gaps=gaps)
        except Exception as error:
            cause = error.at("args") if isinstance(error, Mismatch) else error
            return Request(Action(tool, args, call_id), context, history, cause, None, sent)
        return Request(Action(tool, args, call_id), context, history, None, group, sent, gaps)

    def _read_facts(self, request: Request) -> None:
        """Make the context a dict and the history a History, each step as it was judged and run."""
        request.context = context = simplify(request.context)
        if context is not None and type(context) is not dict:
            raise MalformedError(f"the context must be a mapping, not a {type(context).__name__}")
        if request.history is None or isinstance(request.history, History):
            return
        history = as_history(request.history)
        for index, step in enumerate(history if self._tools else ()):
            node = self._group(step.tool).node if step.tool in self._tools else None
            if node is not None and not node.leaves_alone(step.args):
                with suppress(MalformedError):
                    history.replace(index, replace(step, args=node.clean(copy_arguments(step.args))))
        request.history = history

    def judge(self, request: Request) -> Verdict:
        """The verdict at any moment. Open obligations count as `deny`."""
        action, group, gaps = request.action, request.read_for, request.gaps
        if request.moment != "check":
            if request.moment == "finish":
                return to_verdict(self.report(request), self._finish.rules)
            group = self._after
        elif group is None or group.engine is not self:
            read = request if action is None else self.request(action)
            # The action now has its defaults, and what one of those lacks is not the agent's to give.
            before, now = group and group.node, read.read_for and read.read_for.node
            if not (before and now and before.schema == now.schema):
                gaps = read.gaps
            action, group = read.action, read.read_for
            if group is None:
                error = read.error or "there is no action"
                return undecided(error, action, agents_fault=isinstance(error, MalformedError))
        calls = group.no_calls or Calls(self.functions, request)
        run = group.run_approved if request.approved_by else group.run
        try:
            if type(request.context) is not dict or (
                request.history is not None and type(request.history) is not History
            ):
                self._read_facts(request)
            findings = run(group.program, request, action, calls, request.confirmed)
            verdict = Verdict("allow", action, (), group.ids, None, (), (), calls.judged, group.rules)
            if calls.made:
                verdict.calls = tuple(calls.made)
            if request.confirmed:
                verdict.confirmed = True
            elif group.may_confirm and action is not None and wants_confirmation(findings, calls):
                findings, calls = self._with_confirmation(group, request, verdict, findings, calls)
            if findings:
                add_reasons(verdict, group.rules, findings, calls, request)
            if gaps and SEVERITY[verdict.decision] < SEVERITY["clarify"] and not self._made_up:
                verdict.decision = "clarify"
                verdict.reasons += (Reason("schema", _COMPLETE, "clarify", str(gaps[0].at("args"))),)
            if group.doubt and verdict.decision != "deny":
                return replace(verdict, decision="deny", reasons=(), error=group.doubt)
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
        self, group: _Group, request: Request, verdict: Verdict, findings: list[Finding], calls: Calls
    ) -> tuple[list[Finding], Calls]:
        """Run the rules as if the user had agreed. That stands if the conversation shows that they have."""
        again = calls.as_if_confirmed()
        rest = group.run_approved(group.program, request, verdict.action, again, True)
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
            hopeless = any(f.decision != "escalate" and not group.rules[f.rule].shadow for f in rest)
            if request.judge is not None and not (verdict.confirmed or hopeless):
                tool = self._tools.get(action.tool or "")
                asking = {action.tool} | {s.tool for s in history if asks(self.rules_for(s.tool))}
                verdict.confirmed = is_unused(judged_at(request.judge, history, action, tool, asking))
                verdict.judged |= verdict.confirmed
        return rest if verdict.confirmed else unconfirmed(findings, rest), again

    def _also_as_sent(self, request: Request, verdict: Verdict) -> Verdict:
        """The stricter of a verdict and that on the same call without its schema's defaults."""
        known = (*(request.calls or ()), *verdict.calls)
        if verdict.decision == "confirm":
            request = replace(request, judge=None)  # It has had its say.
        other = self._without_defaults.judge(
            replace(
                request,
                action=request.as_sent,
                read_for=None,
                as_sent=None,
                calls=known,
                confirmed=verdict.confirmed,
            )
        )
        stricter = max(verdict, other, key=lambda each: (SEVERITY[each.decision], not each.approvable))
        calls = (*verdict.calls, *(call for call in other.calls if call not in verdict.calls))
        return replace(stricter, action=verdict.action, calls=calls)

    @cached_property
    def _without_defaults(self) -> "Engine":
        engine = copy(self)
        engine._tools = {
            n: replace(t, parameters=without_defaults(t.parameters)) for n, t in self._tools.items()
        }
        engine._groups = {}
        return engine

    def report(self, request: Request) -> Report:
        """List what a run has left undone."""
        group, calls = self._finish, Calls(self.functions, request)
        try:
            self._read_facts(request)
            findings = group.run(group.program, request, None, calls, False)
        except Exception as error:
            return Report(error=describe(error))
        return to_report(group.rules, findings, group.doubt, calls)

    def check(self, action: Any, context: Any = None, history: Any = None) -> Verdict:
        """Read an action and judge it."""
        return self.judge(self.request(action, context, history))

    def after(self, state: Mapping[str, Any], context: Any = None) -> Verdict:
        """Judge the state that actions have left."""
        return self.judge(Request(None, context, moment="after", state=state))

    def run_case(self, case: Case) -> Verdict:
        """The verdict on a case of any moment."""
        return judge_case(case, self.request, self.judge)

    @cached_property
    def _finish(self) -> _Group:
        return _Group(self, "finish", [rule for rule in self.rules if rule.moment == "finish"], None)

    @cached_property
    def _after(self) -> _Group:
        return _Group(self, "after", [rule for rule in self.rules if rule.moment == "after"], None)


def engine_of(
    policy: Policy,
    rules: Sequence[Rule],
    toolboxes: Sequence[Toolbox],
    shape: Shape | None = None,
    isolation: Isolation = "none",
    made_up: bool = False,
) -> Engine:
    """An engine for some of a policy's rules. It validates by `shape`, or else as the policy declares."""
    shape = shape or Shape(policy.tools, policy.context_schema, inferred=not policy.tools)
    return Engine(
        rules,
        shape,
        toolboxes,
        other_tools=policy.other_tools == "allow",
        isolation=isolation,
        name=policy.name,
        place=policy.place,
        made_up=made_up,
    )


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


def _folded(tool: str) -> str:
    return "".join(filter(str.isalnum, tool.casefold()))


def _readings(rule: Rule) -> list[Rule]:
    """A rule allows only what all its readings allow. Without flags, the others can only ask for a person."""
    others = [code for code in dict.fromkeys(rule.other_readings) if code != rule.code]
    return [rule, *(replace(rule, code=code, plan="", checks={ONLY_ASKS: not rule.flags}) for code in others)]


def _doubt(rule: Rule, place: str) -> str | None:
    if rule.shadow or rule.other_readings or not rule.flags:
        return None
    return (
        f'{place}: rule "{rule.id}" is flagged, so it allows nothing: {"; ".join(rule.flags)}. '
        "Settle this with an example, reword the rule or pin its code."
    )


def _require_sound(rules: Sequence[Rule], functions: frozenset[str]) -> None:
    readings = [reading for rule in rules for reading in _readings(rule)]
    if failures := [in_rule(fault, r.id) for r in readings for fault in problems(r.code, functions)]:
        raise CompileError(failures)
