"""Runs the bundled obligation pack over a recorded run."""

from collections.abc import Callable, Sequence

from codeguard._core.history import History
from codeguard._core.verdict import Report
from codeguard._guard import Guard


def load_pack(keep: Sequence[str] = (), tools: Sequence[str] = ()) -> Callable[[History], Report]:
    from codeguard_toolboxes.hygiene import POLICY

    guard = Guard(frozen=True, toolboxes=[{"hygiene": {"keep": list(keep), "tools": list(tools)}}])
    program = guard.load(POLICY)
    return lambda history: program.finish(None, history)


def has_commands(history: History, tools: Sequence[str] = ()) -> bool:
    """Whether the pack can read any step as a shell command."""
    from codeguard_toolboxes.hygiene._steps import read_execution

    return any(read_execution(step, tools) for step in history)
