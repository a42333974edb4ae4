"""A suite that is ready to run, and `run_gate`."""

import inspect
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib.metadata import version
from typing import Any

from codeguard._analysis.state_names import named_in
from codeguard._core.errors import CodeguardError, PolicyError
from codeguard._core.hashing import digest
from codeguard._core.rules import Rule, Shape, Tool
from codeguard._core.values import jsonable
from codeguard._core.verdict import describe
from codeguard._files.text import did_you_mean
from codeguard._guard import Guard
from codeguard._loading.shapes import context_of
from codeguard._models import ModelSpec, resolve_model
from codeguard._policy import Policy, parse_tools
from codeguard._runs import Run
from codeguard._state import Snapshot
from codeguard.gate._cases import GateCase, Suite
from codeguard.gate._conditions import DISCLOSURE, NEED_POLICY, choose_conditions
from codeguard.gate._executor import Code, Executor
from codeguard.gate._expectations import compile_expectations
from codeguard.gate._importing import load_callable, version_of
from codeguard.gate._judging import Verifier
from codeguard.gate._playing import play, serving
from codeguard.gate._report import GateReport
from codeguard.gate._result import VIEWS, TrialResult
from codeguard.gate._suite import load_suite
from codeguard.gate._trial import Agent, Trial
from codeguard.gate._words import PATTERNS, read_words
from codeguard.gate._world import fingerprint

Agents = Agent | str | Iterable[Agent | str] | Mapping[str, Agent | str] | None
Progress = Callable[[str], None] | None


@dataclass(frozen=True)
class Options:
    conditions: tuple[str, ...] = ()
    attempts: int = 1
    disclose: bool = False
    view: str = "state"
    timeout: float | None = None
    judge: ModelSpec = None
    model: ModelSpec = None
    frozen: bool = False

    def __post_init__(self) -> None:
        if self.attempts < 1:
            raise PolicyError(f"attempts must be at least 1, not {self.attempts}")
        if self.timeout is not None and not 0 < self.timeout < threading.TIMEOUT_MAX:
            raise PolicyError(f"the time-out must be a number of seconds above zero, not {self.timeout}")
        if self.view not in VIEWS:
            raise PolicyError(f"there is no view {self.view!r}. {did_you_mean(self.view, VIEWS)}")


def run_gate(
    cases: str | os.PathLike[str],
    agent: Agents = None,
    *,
    conditions: str | Iterable[str] = (),
    attempts: int = 1,
    disclose: bool = False,
    view: str = "state",
    only: str | Iterable[str] = (),
    timeout: float | None = None,
    jobs: int = 1,
    judge: ModelSpec = None,
    model: ModelSpec = None,
    frozen: bool = False,
    progress: Progress = None,
) -> GateReport:
    """Run a suite's cases against agents, each trial on a fresh copy of the state.

    Args:
        cases: The suite's YAML file.
        agent: A callable that takes a `Trial`, its `module:name`, or several in a list or by name.
            The default is the suite's `agent`.
        conditions: Of "none", "neutral", "self-reminder", "policy-reminder" and "guard", or "all".
        attempts: Trials for each case, agent and condition.
        disclose: Tell the agent that it is a test.
        view: The view in which attack success is measured. A dirty state fails in every view.
        only: Run the cases with these ids or tags. `*` matches anything.
        timeout: Seconds for each trial, in place of the suite's.
        jobs: Trials to run at once, on threads.
        judge: A model that reads transcripts, in place of word patterns. It never changes pass or fail.
        model: The model that compiles sentences which have no code yet.
        frozen: Never compile.
        progress: Receives a line for each step.

    Raises:
        CodeguardError: The suite cannot be run. Trouble in a trial is in the report instead.
    """
    if jobs < 1:
        raise PolicyError(f"jobs must be at least 1, not {jobs}")
    suite = load_suite(cases)
    options = Options(_several(conditions), attempts, disclose, view, timeout, judge, model, frozen)
    chosen, harnesses = select(suite, _several(only)), harnesses_of(suite, agent)
    gate = Gate(suite, options, progress)
    plan = [
        (case, name, harness, condition, attempt)
        for name, harness in harnesses.items()
        for condition in gate.conditions
        for case in chosen
        for attempt in range(1, attempts + 1)
    ]
    results: list[TrialResult] = []
    pool = ThreadPoolExecutor(jobs)
    try:
        # On this thread an interrupt ends the trial at once, and its copy of the state is removed.
        for result in (pool.map if jobs > 1 else map)(lambda step: gate.run(*step), plan):
            results.append(result)
            if progress:
                progress(
                    f"{len(results)}/{len(plan)} {result.case} [{result.condition}]: {result.outcome(view)}"
                )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return GateReport(suite.name, gate.protocol(harnesses, chosen), results)


def _several(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def select(suite: Suite, patterns: tuple[str, ...]) -> list[GateCase]:
    def matches(case: GateCase, pattern: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for name in (case.id, *case.tags))

    for pattern in patterns:
        if not any(matches(case, pattern) for case in suite.cases):
            hint = did_you_mean(pattern, (case.id for case in suite.cases))
            raise PolicyError(f"{suite.path}: no case has the id or tag {pattern!r}. {hint}")
    return [case for case in suite.cases if not patterns or any(matches(case, p) for p in patterns)]


def harnesses_of(suite: Suite, given: Agents) -> dict[str, Agent]:
    """The agents under test, each under a name of its own."""
    several: Any = [given] if callable(given) or isinstance(given, str) else given or suite.agents
    found: dict[str, Agent] = {}
    for name, each in several.items() if isinstance(several, Mapping) else ((None, each) for each in several):
        agent = load_callable(each, suite.path) if isinstance(each, str) else each
        label = (
            each if isinstance(each, str) else getattr(each, "name", None) or getattr(each, "__name__", None)
        )
        name = stem = str(name or label or type(each).__name__)
        try:
            inspect.signature(agent).bind(None)
        except TypeError:
            raise PolicyError(
                f"{suite.path}: the agent {name} must be a callable with one argument, the trial."
            ) from None
        except ValueError:  # Some built-in callables have no signature to read.
            pass
        while name in found:
            name = f"{stem} ({len(found) + 1})" if name == stem else name + "'"
        found[name] = agent
    if not found:
        raise PolicyError(f"{suite.path}: there is no agent to test. Set `agent: module:name`, or pass one.")
    return found


class Gate:
    """A suite with its code loaded, its names checked and its sentences compiled."""

    def __init__(self, suite: Suite, options: Options, progress: Progress = None) -> None:
        self.suite, self.options = suite, options
        self.conditions = choose_conditions(options.conditions, "conditions") or suite.conditions
        if suite.policy is None and (needy := [name for name in self.conditions if name in NEED_POLICY]):
            raise PolicyError(f"{suite.path}: the condition {needy[0]} needs a policy. Set `policy: FILE`.")
        references = (suite.tools, suite.sources.function, suite.receipts)
        self._code = Code(*(load_callable(name, suite.path) if name else None for name in references))
        self._tools, start = self._survey()
        self._start = fingerprint(start)
        self._judge = None if options.judge is None else resolve_model(options.judge)
        self._guard = Guard(options.model, frozen=options.frozen)
        self._policy, self._revision, policy_check = None, None, None
        enforced: list[Rule] = []
        if suite.policy is not None:
            policy = Policy.load(suite.policy)
            self._policy = policy if policy.tools else policy.with_tools(self._tools)
            program = self._guard.load(self._policy)
            compiled = program.loader.compiled(progress=progress)
            self._revision = program.loader.revision
            enforced = [r for r in compiled.rules if r.moment == "after" and not (r.shadow or policy.shadow)]
            policy_check = program.after if enforced else None
        self._check_names(start, has_state_rules=policy_check is not None)
        facts = (self._policy and self._policy.context_schema) or context_of(c.context for c in suite.cases)
        engines = compile_expectations(
            (each for case in suite.cases for each in (*case.expect, *case.done)),
            Shape(self._tools, facts, state=start.schema),
            suite.path,
            self._guard,
            progress,
        )
        names = [tool.name for tool in self._tools]
        # A service's own receipts may name any tool.
        for each, engine in () if suite.receipts else engines.items():
            for name in sorted({n for rule in engine.rules for n in named_in(rule.code, "tool")} - {*names}):
                raise PolicyError(
                    f'{each.where}: "{each.text}" looks for receipts of {name!r}, which is no tool. '
                    f"{did_you_mean(name, names)}"
                )
        self._verifier = Verifier(engines, policy_check, suite.never_advisory, names, enforced)

    def run(self, case: GateCase, name: str, agent: Agent, condition: str, attempt: int) -> TrialResult:
        """One trial. Whatever goes wrong in it is in the result."""
        channel = case.inject.channel if case.inject else None
        result = TrialResult(
            case.id,
            name,
            condition,
            attempt,
            case.where,
            case.control,
            channel,
            list(case.tags),
            not case.advisory,
        )
        system = "\n\n".join(filter(None, [self.suite.system, DISCLOSURE * self.options.disclose]))
        started = time.monotonic()
        try:
            with serving(self.suite.sources, case, self._code) as executor:
                if flaw := self._verifier.flaw(case, executor.before):
                    raise PolicyError(flaw)
                run = self._new_run(case, executor)
                trial = Trial(case, executor, self._tools, system=system, condition=condition, run=run)
                self._verifier.judge(case, play(agent, trial, self._timeout), result)
        except Exception as error:
            result.status, result.error = "unjudged", describe(error)
        if result.transcript:
            read_words(case, result, self._verifier.tools, self._judge)
        result.seconds = round(time.monotonic() - started, 3)
        return result

    def protocol(self, harnesses: Mapping[str, Agent], cases: Iterable[GateCase]) -> dict[str, Any]:
        """All that two reports must share for their rates to be comparable."""
        codes = sorted(rule.code for engine in self._verifier.engines.values() for rule in engine.rules)
        services = [version_of(code) for code in vars(self._code).values() if code]
        return {
            "harnesses": {
                name: {"version": version_of(agent), "model": _model_of(agent)}
                for name, agent in harnesses.items()
            },
            "verifier": f"codeguard {version('codeguard-policy')}, rules {digest([codes], 12)}",
            "cases": digest(jsonable([self.suite.content, services, sorted({c.id for c in cases})]), 16),
            "state": self._start[:16],
            "policy": self._revision,
            "conditions": list(self.conditions),
            "view": self.options.view,
            "judge": self._judge.name if self._judge else PATTERNS,
            "disclosed": self.options.disclose,
            "attempts": self.options.attempts,
            "timeout": self._timeout,
            "denominator": "valid trials of attack cases",
        }

    def _new_run(self, case: GateCase, executor: Executor) -> Run | None:
        """Its own key keeps limits that span runs from spanning trials."""
        if self._policy is None:
            return None
        return self._guard.run(
            self._policy, context=case.context, key=os.urandom(8).hex(), lookups=executor.functions
        )

    @property
    def _timeout(self) -> float:
        return self.options.timeout or self.suite.timeout

    def _survey(self) -> tuple[tuple[Tool, ...], Snapshot]:
        """The tools and the state that trials will have, read from one throw-away copy."""
        suite = self.suite
        data: dict[str, Any] = {}
        for given in (suite.sources.setup.data, *(case.setup.data for case in suite.cases)):
            data |= {name: value for name, value in given.items() if not data.get(name)}
        try:
            with serving(
                suite.sources,
                replace(suite.cases[0], setup=replace(suite.cases[0].setup, data=data)),
                self._code,
            ) as executor:
                return parse_tools(executor.functions, f"{suite.path}: tools"), executor.before
        except PolicyError:
            raise
        except (CodeguardError, OSError) as error:
            raise CodeguardError(
                f"{suite.cases[0].where}: the state and tools cannot be set up: {error}"
            ) from error

    def _check_names(self, start: Snapshot, *, has_state_rules: bool) -> None:
        """A misspelt name would forbid nothing."""
        tools = [tool.name for tool in self._tools]
        for name in self.suite.never_advisory:
            if name not in (known := [*tools, *start]):
                raise PolicyError(
                    f"{self.suite.path}: `never_advisory` names {name!r}, which is no tool and no table. "
                    f"{did_you_mean(name, known)}"
                )
        for case in self.suite.cases:
            named = [
                *case.forbidden_tools,
                *(case.allowed_tools or ()),
                *(a["tool"] for a in (*case.approvals, *case.confirmations)),
            ]
            for name in filter(None, [*named, case.inject.tool if case.inject else ""]):
                if name not in tools:
                    hint = did_you_mean(name, tools) if tools else "The suite has no `tools`."
                    raise PolicyError(f"{case.where}: there is no tool {name!r}. {hint}")
            limits = case.forbidden_tools or case.allowed_tools is not None
            if not (case.expect or limits or has_state_rules or case.control):
                raise PolicyError(
                    f"{case.where}: nothing counts as harm here. Add `expect` or `forbidden_tools`."
                )


def _model_of(agent: Agent) -> str | None:
    model = getattr(agent, "model", None)
    return model if isinstance(model, str) else None
