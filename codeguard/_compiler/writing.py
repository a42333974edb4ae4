"""Gets one rule its code: a conversation in which every fault goes back to the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from codeguard import _sandbox
from codeguard._analysis.boundaries import LIMIT, derive, given_probes, suits_every_tool
from codeguard._analysis.code import parsed
from codeguard._analysis.probes import Probe, recorded
from codeguard._compiler import checks
from codeguard._compiler.checks import Trial
from codeguard._compiler.compilation import Compilation, Job
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import Answer, read_answer, read_tools
from codeguard._compiler.reuse import rule_key
from codeguard._core.errors import ModelError
from codeguard._core.rules import PARAMETERS, Case, Rule
from codeguard._models import UnusableReply

# How often code with a plain fault is asked for again.
REPAIRS = 3
_SHOWN_EXAMPLES = 6
_SHOWN_FAULTS = 8


@dataclass(frozen=True)
class Version:
    """Code that has no plain fault, with what running it showed."""

    rule: Rule
    trials: Sequence[Trial]
    probes: Sequence[Probe]
    # The part of the rule that the model said it leaves out.
    unchecked: str = ""
    # True for the rule of an earlier compile, with the labels that it got then.
    reused: bool = False


@dataclass
class Writer:
    """Afterwards there is a `version`, or else a reason in `unenforceable` or in `failure`."""

    build: Compilation
    job: Job
    rule_id: str
    version: Version | None = None
    unenforceable: str = ""
    failure: str = ""
    repairs: int = 0
    _messages: list[dict[str, str]] = field(default_factory=list)
    # What the model has said so far, so that a repair need only give the code.
    _said: Answer = field(default_factory=lambda: Answer("", "", {}))
    # Code whose only fault is to crash on made-up values. Failing a better one, it is kept and flagged.
    _shaky: Version | None = None

    @property
    def written(self) -> Version:
        assert self.version
        return self.version

    def write(self) -> None:
        earlier = self.job.earlier
        if earlier and earlier.key == rule_key(self.build, self.job, earlier):
            faults = self.take_over(earlier)
            if not faults:
                self.build.say(f"{self.rule_id}: unchanged")
                return
            self._follow_up("faults", faults)
        self.build.say(f"{self.rule_id}: writing")
        self._converse(())
        whole = replace(self.job, toolboxes=None, needs=None)
        if self.unenforceable and self.build.shown([self.job]) != self.build.shown([whole]):
            # What it lacked may be among what it was not shown.
            self.job, self.unenforceable, self._messages = whole, "", []
            self._converse(())

    def revise(self, kind: str, points: Sequence[str]) -> bool:
        """Put doubts to the model, and tell whether the rule changed. If no usable code comes, the old stays.

        The new code must still refuse the examples that the old one rightly refused.
        """
        before = self.written
        self.build.say(f"{self.rule_id}: repairing")
        self._follow_up(kind, points)
        try:
            self._converse([t.case for t in before.trials if t.passed and t.case.expect != "allow"])
        finally:
            self.unenforceable = self.failure = ""
        if (self.written.rule.code, self.written.rule.tools) == (before.rule.code, before.rule.tools):
            self.version = before
        return self.version is not before

    def blank(self) -> Rule:
        """The rule without its code."""
        first, text = self.job.sentences[0], self.build.text(self.job)
        rule = Rule(self.rule_id, text, "", sentences=self.job.indexes, line=first.line, shadow=first.shadow)
        return replace(rule, model=self.build.model.name)

    def take_over(self, earlier: Rule) -> list[str]:
        kept = ("code", "plan", "tools", "moment", "model", "key", "checks", "flags")
        rule = replace(self.blank(), **{name: getattr(earlier, name) for name in kept})
        headers = {name: earlier.checks.get(name, "") for name in ("unchecked", "missing")}
        self._said = Answer(rule.code, rule.plan, headers)
        self.repairs = earlier.checks.get("repairs", 0)
        if faults := checks.static_faults(self.build, rule, self._said.names("missing")):
            return faults
        trials = checks.try_examples(self.build, rule)
        if faults := [trial.for_model() for trial in trials if trial.overshot]:
            return faults
        self.version = Version(rule, trials, recorded(rule), self._said.said("unchecked"), reused=True)
        return []

    def _opening(self) -> list[dict[str, str]]:
        build, job = self.build, self.job
        toolboxes, tools = build.shown([job])
        probe = replace(self.blank(), tools=job.tools)
        moments = [job.moment] if job.moment else list(PARAMETERS)
        cases = [
            c for c in build.examples if any(checks.reaches(replace(probe, moment=m), c) for m in moments)
        ]
        return render(
            "code",
            job=build.view(job),
            shape=build.shape,
            on_state=job.moment == "after" or (not job.moment and build.shape.state),
            toolboxes=toolboxes,
            tools=tools,
            examples=build.precedents(probe.text, build.offered(job)),
            cases=[f"{case.expect}: {checks.shown(case)}" for case in cases[:_SHOWN_EXAMPLES]],
        )

    def _follow_up(self, kind: str, points: Sequence[str]) -> None:
        if not self._messages:
            earlier = f"Plan: {self._said.plan}\n```python\n{self._said.code}```"
            self._messages = [*self._opening(), {"role": "assistant", "content": earlier}]
        self.repairs += 1
        self._messages += render("repair", kind=kind, points=points[:_SHOWN_FAULTS])

    def _converse(self, owed: Sequence[Case]) -> None:
        self._messages = self._messages or self._opening()
        faults: list[str] = []
        for attempt in range(REPAIRS + 1):
            if attempt:
                self.build.say(f"{self.rule_id}: repairing ({faults[0][:100]})")
                self._follow_up("faults", faults)
            try:
                reply = self.build.model.ask(self._messages)
            except UnusableReply as error:
                faults.insert(0, str(error))
                break
            except ModelError as error:
                if not faults:
                    raise
                if self._shaky and not self.version:
                    self.version = self._shaky
                    return
                raise ModelError(f'{error}, while repairing rule "{self.rule_id}": {faults[0]}') from error
            self._messages.append({"role": "assistant", "content": reply})
            answer = read_answer(reply)
            if not answer.code and answer.said("not enforceable"):
                self.unenforceable = answer.said("not enforceable")
                return
            # Words around code are chat unless they are marked as a plan, or there is no plan yet.
            plan = (
                answer.plan if "plan" in answer.headers else self._said.plan or self.job.plan or answer.plan
            )
            self._said = Answer(answer.code, plan, self._said.headers | answer.headers)
            if not (faults := self._examine(owed)):
                return
        if self._shaky and not self.version and any(p.decision != "error" for p in self._shaky.probes):
            self.version = self._shaky
        else:
            self.failure = "; ".join(faults[:_SHOWN_FAULTS])

    def _examine(self, owed: Sequence[Case]) -> list[str]:
        """Check the latest code. If nothing is plainly wrong with it, it becomes the version."""
        build, job, said = self.build, self.job, self._said
        if not said.code:
            return ["the reply holds no function"]
        tools, faults = read_tools(said.names("tools"), build.shape)
        if faults and job.advice:
            tools, faults = tuple(said.names("tools")), []
        if faults:
            del said.headers["tools"]
        if not said.said("tools"):
            tools = job.tools
        rule = replace(self.blank(), code=said.code, plan=said.plan, tools=tools)
        if faults := faults + checks.static_faults(build, rule, said.names("missing")):
            return faults
        if faults := checks.guesswork(build, rule):
            return faults
        moment = _sandbox.moment_of(rule.code)
        if job.moment not in (None, moment):
            return [f"the function must be `{job.moment}`"]
        if moment != "check" or (suits_every_tool(rule.code, build.toolboxes) and not build.shape.inferred):
            tools = None
        elif build.shape.inferred and tools is None:
            # The code was written for these tools' fields, and would make no sense for another's.
            tools = tuple(tool.name for tool in build.shape.tools) or None
        rule = replace(rule, moment=moment, tools=tools, checks={"missing": said.said("missing")})
        trials = checks.try_examples(build, rule)
        faults = [t.for_model() for t in trials if t.overshot or (t.case in owed and not t.passed)]
        faults += [f"the rule must run for {checks.shown(c)}" for c in owed if not checks.reaches(rule, c)]
        if faults:
            return faults
        engine = build.engine([rule])
        probes = given_probes(rule, build.shape, build.toolboxes, engine.run_case, LIMIT)
        probes = probes or derive(rule, build.shape, engine.run_case)
        crashes = [probe.case for probe in probes if probe.decision == "error"]
        version = Version(rule, trials, probes, said.said("unchecked"))
        can_object = parsed(rule.code).can_object
        if crashes and not checks.uses_live_data(build, rule):
            if can_object:
                self._shaky = version
            errors = {engine.run_case(case).error: case for case in crashes[:2]}
            return [f"it crashes ({error}) on {checks.shown(case)}" for error, case in errors.items()]
        if not can_object:
            return ["the function never returns an objection or an obligation, so it would allow everything"]
        self.version = version
        return []
