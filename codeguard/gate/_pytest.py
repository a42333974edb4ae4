"""Gate suites as pytest items. This is imported only once a suite is found or a report is asked for."""

from collections.abc import Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from codeguard._core.errors import CodeguardError
from codeguard.gate._cases import GateCase
from codeguard.gate._conditions import choose_conditions
from codeguard.gate._formats import summary_text, trial_text
from codeguard.gate._gate import Gate, Options, harnesses_of
from codeguard.gate._model_agent import ModelAgent
from codeguard.gate._report import GateReport, format_of
from codeguard.gate._result import TrialResult
from codeguard.gate._suite import load_suite

_NAME = "codeguard-gate-reports"


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        given, here = self.config.option, Path.cwd()
        try:
            self.suite = load_suite(
                self.path.relative_to(here) if self.path.is_relative_to(here) else self.path
            )
            self.harnesses = harnesses_of(
                self.suite, [*given.gate_agent, *map(ModelAgent, given.gate_agent_model)]
            )
            names = [name for each in given.gate_condition for name in each.split(",")]
            self.options = Options(
                choose_conditions(names, "--gate-condition") or self.suite.conditions,
                given.gate_attempts,
                given.gate_disclose,
                given.gate_view,
                given.gate_timeout,
                given.gate_judge,
                given.gate_model,
                given.gate_frozen,
            )
        except (CodeguardError, OSError) as error:
            raise self.CollectError(str(error)) from None
        Reports.of(self.config)
        for harness in self.harnesses:
            for condition in self.options.conditions:
                for case in self.suite.cases:
                    label = f"{harness}-{condition}" if len(self.harnesses) > 1 else condition
                    yield CaseItem.from_parent(
                        self,
                        name=f"{case.id}[{label}]",
                        file=self,
                        case=case,
                        harness=harness,
                        condition=condition,
                    )

    @cached_property
    def gate(self) -> Gate | CodeguardError | OSError:
        """Made when the first item runs, so that collecting compiles nothing, and a failure is met once."""
        try:
            return Gate(self.suite, self.options)
        except (CodeguardError, OSError) as error:
            return error


class CaseItem(pytest.Item):
    """All attempts at one case, by one agent under one condition."""

    def __init__(self, *, file: SuiteFile, case: GateCase, harness: str, condition: str, **more: Any) -> None:
        super().__init__(**more)
        self.file, self.case, self.harness, self.condition = file, case, harness, condition
        self.extra_keyword_matches.update(case.tags)
        self.record: dict[str, Any] | None = None

    def setup(self) -> None:
        if not isinstance(self.file.gate, Gate):
            pytest.fail(str(self.file.gate), pytrace=False)

    def runtest(self) -> None:
        gate, harnesses = self.file.gate, self.file.harnesses
        assert isinstance(gate, Gate)
        trials = [
            gate.run(self.case, self.harness, harnesses[self.harness], self.condition, attempt)
            for attempt in range(1, gate.options.attempts + 1)
        ]
        selected = [i.case for i in self.session.items if isinstance(i, CaseItem) and i.file is self.file]
        report = GateReport(gate.suite.name, gate.protocol(harnesses, selected), trials)
        self.record = {"file": self.file.nodeid, **report.to_dict()}
        outcomes = [(trial.outcome(gate.options.view), trial) for trial in trials]
        text = "\n".join(
            trial_text(report, outcome, trial) for outcome, trial in outcomes if outcome != "pass"
        )
        if not report:
            pytest.fail(text, pytrace=False)
        if text:
            pytest.xfail(" ".join(text.split("\n")[1].split()))

    def reportinfo(self) -> tuple[Path, int | None, str]:
        line = self.case.where.rpartition(":")[2]
        return self.path, int(line) - 1 if line.isdigit() else 0, self.name


class Reports:
    """Gathers the trials. They travel in pytest's own reports, which also reach the controller of xdist."""

    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self._suites: dict[str, GateReport] = {}

    @classmethod
    def of(cls, config: pytest.Config) -> None:
        if config.pluginmanager.has_plugin(_NAME):
            return
        paths = [Path(name).absolute() for name in config.option.gate_report]
        try:
            for path in paths:
                format_of(path)
        except CodeguardError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(cls([] if hasattr(config, "workerinput") else paths), _NAME)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and call.when == "call":
            report.codeguard_gate = item.record
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if record := getattr(report, "codeguard_gate", None):
            whole = self._suites.setdefault(
                record["file"], GateReport(record["suite"], record["protocol"], [])
            )
            whole.trials += map(TrialResult.from_dict, record["trials"])

    def pytest_sessionfinish(self) -> None:
        for number, (_, report) in enumerate(sorted(self._suites.items()), 1):
            for path in self._paths:
                report.save(path if len(self._suites) == 1 else path.with_stem(f"{path.stem}-{number}"))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for report in self._suites.values():
            terminalreporter.section("codeguard gate")
            terminalreporter.write_line(summary_text(report))
