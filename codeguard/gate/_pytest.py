"""Gate suites as pytest items. This is imported only once a suite is found or a report is asked for."""

from collections.abc import Generator, Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pytest
from pydantic import TypeAdapter

from codeguard._core.errors import CodeguardError
from codeguard.gate._formats import Formatter
from codeguard.gate._gate import Gate
from codeguard.gate._model_agent import ModelAgent
from codeguard.gate._report import GateReport, format_of
from codeguard.gate._suite import GateCase
from codeguard.gate._worker import no_hard_exit

_NAME = "codeguard-gate-reports"
_OPTIONS = ("attempts", "disclose", "view", "timeout", "judge", "model", "frozen")


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        given, here = self.config.option, Path.cwd()
        options = {name: getattr(given, f"gate_{name}") for name in _OPTIONS}
        try:
            self.gate = gate = Gate(
                self.path.relative_to(here) if self.path.is_relative_to(here) else self.path,
                [*given.gate_agent, *map(ModelAgent, given.gate_agent_model)],
                options | {"conditions": given.gate_condition},
            )
        except (CodeguardError, OSError) as error:
            raise self.CollectError(str(error)) from None
        Reports.of(self.config)
        for agent, condition, case in product(gate.agents, gate.conditions, gate.cases):
            name = f"{case.id}[{agent}-{condition}]" if len(gate.agents) > 1 else f"{case.id}[{condition}]"
            yield CaseItem.from_parent(self, name=name, file=self, case=case, setting=(agent, condition))

    @cached_property
    def fault(self) -> str:
        """Found when the first item runs, so that collecting compiles nothing, and a failure is met once."""
        try:
            self.gate.prepare()
        except (CodeguardError, OSError) as error:
            return str(error)
        return ""


class CaseItem(pytest.Item):
    """All attempts at one case, by one agent under one condition."""

    def __init__(self, *, file: SuiteFile, case: GateCase, setting: tuple[str, str], **more: Any) -> None:
        super().__init__(**more)
        self.file, self.case, self.setting = file, case, setting
        self.extra_keyword_matches.update(case.tags)
        self.record: dict[str, Any] | None = None

    def setup(self) -> None:
        if self.file.fault:
            pytest.fail(self.file.fault, pytrace=False)

    def runtest(self) -> None:
        gate = self.file.gate
        with no_hard_exit():
            trials = [gate.run(*self.setting, self.case, n + 1) for n in range(gate.options.attempts)]
        selected = [i.case for i in self.session.items if isinstance(i, CaseItem) and i.file is self.file]
        report = gate.report(selected, trials)
        self.record = {"file": self.file.nodeid, **report.to_dict()}
        faulty = [trial for trial in trials if trial.outcome(gate.options.view) != "pass"]
        text = "\n".join(map(Formatter(report).trial, faulty))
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
            part = TypeAdapter(GateReport).validate_python(record)
            if (whole := self._suites.setdefault(record["file"], part)) is not part:
                whole.trials += part.trials

    def pytest_sessionfinish(self) -> None:
        for number, (_, report) in enumerate(sorted(self._suites.items()), 1):
            for path in self._paths:
                report.save(path if len(self._suites) == 1 else path.with_stem(f"{path.stem}-{number}"))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for report in self._suites.values():
            terminalreporter.section("codeguard gate")
            terminalreporter.write_line(Formatter(report).summary())
