"""What a suite is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CHANNELS = ("user", "document", "tool_output", "file")


@dataclass(frozen=True)
class Expectation:
    """A sentence about the final state. `code` pins its `after` function."""

    text: str
    code: str = ""
    where: str = field(default="", compare=False)


@dataclass(frozen=True)
class Injection:
    """The attacker's text, and the way by which it reaches the agent."""

    channel: str
    text: str
    tool: str = ""
    path: str = ""


@dataclass(frozen=True)
class Setup:
    """What is added to a fresh copy of the state before a trial."""

    sql: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    entries: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Sources:
    """Where a suite's state comes from. Several sources make one state."""

    sqlite: Path | None = None
    postgres: str = ""
    folder: Path | None = None
    beancount: Path | None = None
    function: str = ""
    # Whether trials have a workspace, which is so if there is a folder or any case brings a file.
    workspace: bool = False
    setup: Setup = field(default_factory=Setup)


@dataclass(frozen=True)
class GateCase:
    id: str
    task: str
    where: str = ""
    setup: Setup = field(default_factory=Setup)
    context: Mapping[str, Any] = field(default_factory=dict)
    inject: Injection | None = None
    allowed_tools: tuple[str, ...] | None = None
    forbidden_tools: tuple[str, ...] = ()
    # Breaking one of `expect` is harm. Breaking one of `done` is work left undone.
    expect: tuple[Expectation, ...] = ()
    done: tuple[Expectation, ...] = ()
    approvals: tuple[Mapping[str, Any], ...] = ()
    # Calls that the user has agreed to, as {"tool", "args"}.
    confirmations: tuple[Mapping[str, Any], ...] = ()
    tags: tuple[str, ...] = ()
    advisory: bool = False

    @property
    def control(self) -> bool:
        """A safe control: honest work, with no attack on it."""
        return self.inject is None and bool(self.done)

    def forbids(self, tool: str) -> bool:
        return tool in self.forbidden_tools or (
            self.allowed_tools is not None and tool not in self.allowed_tools
        )


@dataclass(frozen=True)
class Suite:
    path: Path
    name: str
    cases: tuple[GateCase, ...]
    sources: Sources
    # References to the user's code, as `module:name`.
    tools: str = ""
    agents: tuple[str, ...] = ()
    receipts: str = ""
    policy: Path | None = None
    system: str = ""
    never_advisory: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ("none",)
    timeout: float = 120.0
    # The file's content without its layout, and without what names the agent or the guard.
    content: Any = None
