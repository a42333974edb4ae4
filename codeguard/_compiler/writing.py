"""Gets one rule its code: every draft is examined, and its faults go back to the model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from codeguard import _sandbox
from codeguard._analysis.boundaries import LIMIT, derive, given_probes, suits_every_tool
from codeguard._analysis.code import parsed
from codeguard._analysis.probes import Probe, recorded
from codeguard._analysis.proofs import Way
from codeguard._compiler import checks
from codeguard._compiler.checks import Trial
from codeguard._compiler.compilation import Compilation, Job
from codeguard._compiler.reuse import rule_key
from codeguard._core.errors import ModelError
from codeguard._core.rules import Case, Rule
from codeguard._models import UnusableReply

# How often code with a plain fault is asked for again.
REPAIRS = 3
_SHOWN_FAULTS = 8


@dataclass(frozen=True)
class Draft:
    """A rule as a model gave it, with the faults of the reply itself."""

    rule: Rule
    faults: Sequence[str] = ()
    # The part of the rule that the model said it leaves out.
    unchecked: str = ""


@dataclass(frozen=True)
class Version:
    """Code that has no plain fault, with what running it showed."""

    rule: Rule
    trials: Sequence[Trial]
    probes: Sequence[Probe]
    unchecked: str = ""
    # True for the rule of an earlier compile, with the labels that it got then.
    reused: bool = False


@dataclass(frozen=True)
class Gap:
    """A sign that the code lacks a part. So many `pairs` of an allowed and a refused example rule it out."""

    text: str
    pairs: int | None = 2
    # False if that part could only allow more, so that the code is safe to run.
    stops: bool = True


@dataclass(frozen=True)
class Reading:
    """A second program for a rule, written blind to the first. Without `rule`, `faults` says why."""

    rule: Rule | None = None
    # Inputs that its writer thinks telling.
    cases: tuple[Case, ...] = ()
    # Whether its writer agrees that the part which the first code leaves out restricts no call.
    excused: bool = False
    faults: tuple[str, ...] = ()
    # Code that has those faults.
    draft: str = ""
    # The tools for which, as its writer reads the rule, it is enough that the user wrote a value.
    mention_enough: tuple[str, ...] = ()
    gaps: Sequence[Gap] = ()
    # The kinds of difference from the first program that are a dispute.
    ways: tuple[Way, ...] = ("looser", "stricter")


@dataclass(frozen=True)
class Request:
    """For a second reading."""

    writer: "Writer"
    earlier: Reading = Reading()
    # How the first reading differs from the earlier one.
    points: Sequence[str] = ()


@dataclass
class Writer(ABC):
    """Afterwards there is a `version`, or a reason in `unenforceable` or in `failure`.

    With none of them, the rule governs none of the tools. A subclass says only how its model is asked.
    """

    build: Compilation
    job: Job
    rule_id: str
    # The refused examples that no other rule could be meant to refuse.
    owed: list[Case] = field(default_factory=list)
    version: Version | None = None
    unenforceable: str = ""
    failure: str = ""
    repairs: int = 0
    # Code whose only fault is to crash on made-up values. Failing a better one, it is kept and flagged.
    _shaky: Version | None = None

    @abstractmethod
    def _draft(self, kind: str, points: Sequence[str]) -> Draft | None:
        """The model's next try, given what is wrong with the last: "faults", "examples" or "doubts".

        None if there is no rule to write. Raises UnusableReply if the model has no more to offer.
        """

    @property
    def written(self) -> Version:
        assert self.version
        return self.version

    def write(self) -> None:
        earlier, faults = self.job.earlier, []
        unchanged = earlier and earlier.key == rule_key(self.build, self.job, earlier)
        if earlier and unchanged and not (faults := self._take_over(earlier)):
            self.build.say(f"{self.rule_id}: unchanged")
        else:
            self.build.say(f"{self.rule_id}: writing")
            self._repair("faults", faults, ())

    def suspicion(self, case: Case) -> float:
        """How likely this is the rule that should have refused an example, beside the other rules."""
        return 1 if checks.reaches(self.written.rule, case) else 0.5

    def meet(self, trials: Sequence[Trial]) -> bool:
        """Revise the rule for examples that nothing refuses, and tell whether it changed."""
        points = [trial.for_model() for trial in trials]
        try:
            return self.revise("examples", points)
        except ModelError as error:
            raise ModelError(f'{error}, while repairing rule "{self.rule_id}": {points[0]}') from error

    def revise(self, kind: str, points: Sequence[str]) -> bool:
        """Put doubts to the model, and tell whether the rule changed. If no usable code comes, the old stays.

        The new code must still refuse the examples that the old one rightly refused.
        """
        before = self.written
        self.build.say(f"{self.rule_id}: repairing")
        try:
            self._repair(
                kind, points, [t.case for t in before.trials if t.passed and t.case.expect != "allow"]
            )
        finally:
            self.unenforceable = self.failure = ""
        if (self.written.rule.code, self.written.rule.tools) == (before.rule.code, before.rule.tools):
            self.version = before
        return self.version is not before

    def blank(self) -> Rule:
        return self.build.blank(self.job, self.rule_id)

    def _take_over(self, earlier: Rule) -> list[str]:
        kept = ("code", "plan", "tools", "moment", "model", "key", "checks", "flags")
        rule = replace(self.blank(), **{name: getattr(earlier, name) for name in kept})
        self.repairs = earlier.checks.get("repairs", 0)
        if faults := checks.static_faults(self.build, rule):
            return faults
        trials = checks.try_examples(self.build, rule)
        if faults := [trial.for_model() for trial in trials if trial.overshot]:
            return faults
        self.version = Version(rule, trials, recorded(rule), earlier.checks.get("unchecked", ""), reused=True)
        return []

    def _repair(self, kind: str, points: Sequence[str], kept: Sequence[Case]) -> None:
        faults: list[str] = []
        for _ in range(REPAIRS + 1):
            if faults:
                self.build.say(f"{self.rule_id}: repairing ({faults[0][:100]})")
                kind, points = "faults", faults
            self.repairs += bool(points)
            try:
                draft = self._draft(kind, points[:_SHOWN_FAULTS])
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
            if draft is None or not (faults := self._examine(draft, kept)):
                return
        if self._shaky and not self.version and any(p.decision != "error" for p in self._shaky.probes):
            self.version = self._shaky
        else:
            self.failure = "; ".join(faults[:_SHOWN_FAULTS])

    def _examine(self, draft: Draft, kept: Sequence[Case]) -> list[str]:
        """A draft that has no plain fault, and refuses the `kept` cases, becomes the version."""
        build, rule, tools = self.build, draft.rule, draft.rule.tools
        if not rule.code:
            return ["the reply holds no function"]
        if faults := [*draft.faults, *checks.static_faults(build, rule)] or checks.guesswork(build, rule):
            return faults
        moment = _sandbox.moment_of(rule.code)
        if self.job.moment not in (None, moment):
            return [f"the function must be `{self.job.moment}`"]
        if moment != "check" or (suits_every_tool(rule.code, build.toolboxes) and not build.shape.inferred):
            tools = None
        elif build.shape.inferred and tools is None:
            # The code was written for these tools' fields, and would make no sense for another's.
            tools = tuple(tool.name for tool in build.shape.tools) or None
        rule = replace(rule, moment=moment, tools=tools)
        trials = checks.try_examples(build, rule)
        faults = [t.for_model() for t in trials if t.overshot or (t.case in kept and not t.passed)]
        faults += [f"the rule must run for {checks.shown(c)}" for c in kept if not checks.reaches(rule, c)]
        if faults:
            return faults
        engine = build.engine([rule])
        probes = given_probes(rule, build.shape, build.toolboxes, engine.run_case, LIMIT)
        probes = probes or derive(rule, build.shape, engine.run_case)
        crashes = [probe.case for probe in probes if probe.decision == "error"]
        version = Version(rule, trials, probes, draft.unchecked)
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
