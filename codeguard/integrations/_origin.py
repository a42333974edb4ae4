"""Where a call comes from: its conversation, and the transcript that the host shows of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from codeguard._checker import Checker
from codeguard._core.action import Action
from codeguard._core.values import a_type
from codeguard._core.verdict import Verdict
from codeguard._runs import Run
from codeguard._runs.context import Context, facts_of
from codeguard._runs.stream import Turn
from codeguard.integrations._arguments import ToolCall

LookUp = Callable[[str, dict[str, Any]], Any]


@dataclass(frozen=True)
class ToolResult:
    """In a transcript: what the call with this id returned."""

    id: str | None
    result: Any


Entry = Turn | ToolCall | ToolResult


@dataclass(frozen=True)
class Origin:
    """Where a call or a finish comes from. With no conversation, rules that read the history refuse."""

    # The conversation's id, or its run if the host holds one.
    conversation: str | Run | None = None
    # The transcript so far: (role, text) for each turn, among its calls and their results.
    # None if there were calls that the host cannot show.
    turns: Sequence[Entry] | None = ()
    # The arguments for options that are functions.
    host: tuple[Any, ...] = ()
    # Calls the agent's own tool, unguarded, as (name, arguments). It answers the policy's lookups.
    look_up: LookUp | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.host, tuple | list):
            raise TypeError(f"`host` is a tuple of arguments, not {a_type(self.host)}; write host=(value,)")

    def said(self) -> list[Turn]:
        """The turns alone."""
        return [entry for entry in self.turns or () if not isinstance(entry, ToolCall | ToolResult)]


def restore(run: Run, transcript: Sequence[Entry]) -> None:
    """Record what happened out of the store's sight in its order, so that a used yes stays used."""
    calls: dict[str | None, list[ToolCall]] = {}
    for position, entry in enumerate(transcript):
        if isinstance(entry, ToolCall):
            calls.setdefault(entry.id, []).append(entry)
        elif isinstance(entry, ToolResult):
            if waiting := calls.get(entry.id):
                call = waiting.pop(0)
                # No tool can have run with arguments that cannot be read.
                if action := run.checker.request({"tool": call.tool, "args": call.args}).action:
                    # Without an id of its own, it would be taken for the late result of an equal call.
                    run.record(Action(action.tool, action.args, f"earlier-{position}"), entry.result, ok=None)
        elif entry[1].strip():
            run.message(*entry)


class NoConversation:
    """Stands in for a run. An empty history would lift every limit, so its calls are judged with none."""

    id = None

    def __init__(self, checker: Checker, context: Context) -> None:
        self._checker, self._context, self._confirmed = checker, context, False
        self._approved_by: Sequence[str] = ()

    def check(self, action: Action) -> Verdict:
        facts = self._facts(action) if callable(self._context) else self._context
        return self._checker.check(action, facts, None, self._approved_by, self._confirmed)

    def preview(self, action: Action, approved_by: Sequence[str], confirmed: bool) -> Verdict:
        facts = self._facts(action) if callable(self._context) else self._context
        request = self._checker.request(action, facts)
        return self._checker.judge(replace(request, approved_by=approved_by, confirmed=confirmed))

    def confirm(self, action: Action, *, expires: float) -> None:
        self._confirmed = True

    def approve(self, action: Action, *, by: str, expires: float) -> None:
        self._approved_by = (by,)

    def cancel(self, action: Action) -> None:
        pass

    def _facts(self, action: Action) -> Any:
        return facts_of(self._context, self._checker.request(action).action)
