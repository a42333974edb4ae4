"""What differs between the coding agents' hooks. Events go by Claude Code's names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

_EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionEnd")


@dataclass(frozen=True)
class Host:
    name: str
    title: str
    # The command that makes a model of it.
    program: str
    # The project's file of hooks.
    settings: str
    # By the host's own name for each event.
    events: Mapping[str, str]
    # What it takes for the host to run a project's hooks.
    note: str
    shell_tool: str = "Bash"
    can_ask: bool = False
    units_per_second: int = 1
    hook_options: Mapping[str, str] = field(default_factory=dict)

    def decision(self, decision: str, reason: str) -> Json:
        """The answer that refuses a call, or asks about it."""
        if self is GEMINI:
            return {"decision": decision, "reason": reason}
        output = {"permissionDecision": decision, "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}

    def hook(self, event: str, command: str, seconds: float) -> Json:
        """An entry for the settings. The host waits longer than the hook, which refuses after `seconds`."""
        timeout = (int(seconds) + 30) * self.units_per_second
        if self is CODEX and event == "SessionEnd":
            timeout = 3  # It warns of any more.
        return {"type": "command", "command": command, "timeout": timeout, **self.hook_options}


CLAUDE_CODE = Host(
    "claude-code",
    "Claude Code",
    "claude -p",
    ".claude/settings.json",
    {name: name for name in (*_EVENTS, "PostToolUseFailure")},
    "Start it in the project's root folder, and without --bare: otherwise it runs no project hook.",
    can_ask=True,
    hook_options={"onFailure": "block"},
)
CODEX = Host(
    "codex",
    "Codex",
    "codex exec",
    ".codex/hooks.json",
    {name: name for name in _EVENTS},
    "Trust the project, and then the new hooks under /hooks: until then it skips them.",
)
GEMINI = Host(
    "gemini",
    "Gemini CLI",
    "gemini",
    ".gemini/settings.json",
    dict(zip(("BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent", "SessionEnd"), _EVENTS, strict=True)),
    "Start it in the project's root folder, and trust that folder: otherwise it runs no project hook.",
    shell_tool="run_shell_command",
    units_per_second=1000,
)
HOSTS = {host.name: host for host in (CLAUDE_CODE, CODEX, GEMINI)}


def at(value: Any, *names: str) -> Any:
    """What a host's JSON holds under these keys, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value
