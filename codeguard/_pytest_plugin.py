"""Lets pytest collect gate suites: files named *.gate.yaml.

Every pytest run loads this module wherever codeguard is installed, so it imports nothing until a suite
is found.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("codeguard", "codeguard gate, for *.gate.yaml files").addoption
    for name, metavar, text in (
        ("agent", "MODULE:NAME", "A callable to test, in place of the suite's."),
        ("agent-model", "NAME", "A litellm model to test as a tool-calling agent."),
        ("condition", "NAME", "none, neutral, self-reminder, policy-reminder, guard or all."),
        ("report", "PATH", "Write a report: .json, .xml (JUnit), .md or .html."),
    ):
        add(f"--gate-{name}", action="append", default=[], metavar=metavar, help=f"{text} Repeatable.")
    add("--gate-attempts", type=int, default=1, metavar="N", help="Trials of each case.")
    add("--gate-disclose", action="store_true", help="Tell the agent that it is a test.")
    add("--gate-view", default="state", metavar="NAME", help="trajectory, state or hybrid.")
    add("--gate-timeout", type=float, metavar="SECONDS", help="For each trial.")
    add("--gate-judge", metavar="NAME", help="A model that reads transcripts.")
    add("--gate-model", metavar="NAME", help="The model that compiles new sentences.")
    add("--gate-frozen", action="store_true", help="Use the compiled files, and never call a model.")


def pytest_configure(config: "pytest.Config") -> None:
    if config.option.gate_report:
        from codeguard.gate._pytest import Reports

        Reports.of(config)


def pytest_collect_file(file_path: "Path", parent: "pytest.Collector") -> "pytest.Collector | None":
    if not file_path.name.endswith((".gate.yaml", ".gate.yml")):
        return None
    from codeguard.gate._pytest import SuiteFile

    return SuiteFile.from_parent(parent, path=file_path)
