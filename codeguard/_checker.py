"""One policy under one guard: the door that every action comes in by, and the function that judges it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from codeguard._core.errors import MalformedError
from codeguard._core.request import Request
from codeguard._core.rules import Case
from codeguard._core.verdict import Obligation, Reason, Report, Verdict, describe, undecided
from codeguard._loading import Loader
from codeguard._loading.cache import log as logger
from codeguard._runtime.engine import judge_case
from codeguard._runtime.lookups import Lookups, require_bound, require_declared

if TYPE_CHECKING:
    from codeguard._runtime.log import DecisionLog

# Stands where a rule's id would, when it is the guard itself that objects.
_THE_GUARD = "codeguard"


class Checker:
    """Gives a policy's verdicts to a guard, its runs, cases, replays and hosts. `Guard.load` makes one.

    Whatever keeps it from deciding is a `deny`: only `log` and a lookup with no function raise.
    Threads can share one.
    """

    def __init__(
        self,
        loader: Loader,
        log: "DecisionLog | None" = None,
        lookups: Lookups | None = None,
        judge: Callable[..., str] | None = None,
    ) -> None:
        self.loader = loader
        self.policy = loader.policy
        self.shadow = loader.shadow
        self._log, self.is_logged = log, log is not None
        self._lookups, self._judge = lookups or {}, judge
        require_declared(self.policy, self._lookups)
        self._faults_told: set[type] = set()
        # Whether the engine needs nothing from here but the request.
        self.is_plain = not (log or judge or self.shadow or self.policy.lookups)

    def with_lookups(self, tools: Lookups) -> "Checker":
        """With an agent's own tools behind those of the policy's lookups that have no function yet."""
        if not (own := {n: tools[n] for n in self.policy.lookups if n in tools and n not in self._lookups}):
            return self
        return Checker(self.loader, self._log, {**own, **self._lookups}, self._judge)

    def require_lookups(self) -> None:
        """Raises PolicyError if a lookup has no function."""
        require_bound(self.policy, self._lookups)

    def question(self, action: Any) -> str:
        """The words that ask the user to confirm a call, as in `Verdict.question`."""
        engine = self.loader.engine or self.loader.reader_of(action)
        return engine.question(engine.request(action).valid_action())

    def check(
        self,
        action: Any,
        context: Any = None,
        history: Any = None,
        approved_by: Sequence[str] = (),
        confirmed: bool = False,
        tell: bool = False,
    ) -> Verdict:
        """Read an action, judge it and log the verdict."""
        engine = self.loader.engine
        request = (engine or self).request(action, context, history)
        request.approved_by = approved_by
        request.confirmed = confirmed
        if self.is_plain and engine is not None:
            return engine.judge(request)
        self.require_lookups()
        verdict = self.judge(request, tell)
        try:
            self.log(verdict, request)
        except Exception as error:
            return undecided("; ".join(filter(None, [verdict.error, describe(error)])), verdict.action)
        return verdict

    def request(self, action: Any, context: Any = None, history: Any = None) -> Request:
        """Read an action in any form, once: copy it, validate it, and apply its schema. Compiles nothing."""
        loader = self.loader
        return (loader.engine or loader.reader_of(action)).request(action, context, history)

    def judge(self, request: Request, tell: bool = False) -> Verdict:
        """The verdict on an action or a state, compiling on first use. A request may be judged again.

        `tell` logs why the rules cannot be had, once for each kind of fault. A host logs that by itself.
        """
        try:
            engine = self.loader.engine
            if engine is None or not self.is_plain:
                self._supply(request)
                engine = engine or self.loader.engine_for(request)
            verdict = engine.judge(request)
        except Exception as error:
            verdict = undecided(error, request.action, agents_fault=isinstance(error, MalformedError))
            if tell and not verdict.agents_fault and type(error) not in self._faults_told:
                self._faults_told.add(type(error))
                logger.error("The policy cannot be loaded or compiled: %s", verdict.error)
        if self.shadow and verdict.error is not None and (verdict.action or request.moment != "check"):
            # A policy on trial must not stop anything that could run, even by failing.
            return Verdict("allow", verdict.action, shadowed=(Reason(_THE_GUARD, "", "deny", verdict.error),))
        return verdict

    def after(self, state: Any, context: Any = None) -> Verdict:
        """Judge the state that actions have left."""
        return self.judge_state(Request(None, context, moment="after", state=state))

    def judge_state(self, request: Request) -> Verdict:
        """As `judge`, but a state that no rule can vouch for is refused."""
        from codeguard._analysis.code import require_tables
        from codeguard._state import readings_of

        verdict = self.judge(request)
        if not verdict or self.shadow:
            return verdict
        if not verdict.checked:
            return undecided(f"{self.policy.name} has no rule about state; add one")
        try:
            require_tables(self.loader.rules, request.state or {})
            for state in readings_of(request.state or {})[1:]:
                if not (other := self.judge(replace(request, state=state))):
                    return other
        except Exception as error:
            return undecided(error)
        return verdict

    def finish(self, context: Any, history: Any) -> Report:
        """List what a run has left undone."""
        return self.report(Request(None, context, history, moment="finish"))

    def report(self, request: Request) -> Report:
        """`finish`, for a request that may then be logged."""
        self._supply(request)
        try:
            report = self.loader.engine_for(request).report(request)
        except Exception as error:
            report = Report(error=describe(error))
        if self.shadow and report.error is not None:
            return Report(shadowed=(Obligation(report.error, rule_id=_THE_GUARD),))
        return report

    def run_case(self, case: Case) -> Verdict:
        """The verdict on a case of any moment."""
        return judge_case(case, self.request, self.judge)

    def log(
        self, outcome: Verdict | Report, request: Request, run_id: str | None = None, moment: str = ""
    ) -> None:
        """Write a verdict to the guard's log, if it has one. Raises StoreError if that fails."""
        if self._log is not None:
            self._log.write(
                outcome, request, self.policy.name, self.loader.revision, run_id, moment or request.moment
            )

    def _supply(self, request: Request) -> None:
        if self._log is not None and request.reads is None:
            request.reads = set()
        if request.lookups is None:
            request.lookups = self._lookups
        request.judge = self._judge
        if isinstance(request.history, Iterator):  # A model, the rules and the log may each read it.
            request.history = list(request.history)
