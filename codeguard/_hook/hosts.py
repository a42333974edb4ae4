"""What differs between the coding agents' hooks. Events go by Claude Code's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

_EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionEnd")
BLOCKING = ("PreToolUse", "UserPromptSubmit")
# In milliseconds, more would overflow a timer of Node.js, which then fires at once.
_THREE_WEEKS = 21 * 86400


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
    blocks_on_failure: bool = False
    # A file that is not committed, and that the host also reads when it starts in a subfolder.
    personal_settings: str | None = None

    def decision(self, decision: str, reason: str) -> Json:
        """The answer that refuses a call, or asks about it."""
        if self is GEMINI:
            return {"decision": decision, "reason": reason}
        output = {"permissionDecision": decision, "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}

    def hook(self, event: str, command: str, seconds: float) -> Json:
        """An entry for the settings. The host waits longer than the hook, which refuses after `seconds`."""
        timeout = int(seconds) + 30
        if not self.blocks_on_failure and self.events[event] in BLOCKING:
            # The host lets the call through once it gives up. So the hook is killed first, where the machine
            # has `timeout`, and elsewhere the host goes on waiting.
            limit = f'command -v timeout >/dev/null && set -- timeout -s KILL {timeout - 15} "$@"'
            command, timeout = f'limited() {{ {limit}; "$@"; }}; limited {command}', _THREE_WEEKS
        elif self is CODEX and event == "SessionEnd":
            timeout = 3  # It warns of any more.
        entry = {"type": "command", "command": command, "timeout": timeout * self.units_per_second}
        return entry | ({"onFailure": "block"} if self.blocks_on_failure else {})


CLAUDE_CODE = Host(
    "claude-code",
    "Claude Code",
    "claude -p",
    ".claude/settings.json",
    {name: name for name in (*_EVENTS, "PostToolUseFailure")},
    "Start it without --bare, with which it runs no hook.",
    can_ask=True,
    blocks_on_failure=True,
    personal_settings=".claude/settings.local.json",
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
    "Trust the project's root folder, and start it there: otherwise it runs no project hook.",
    shell_tool="run_shell_command",
    units_per_second=1000,
)
HOSTS = {host.name: host for host in (CLAUDE_CODE, CODEX, GEMINI)}


def at(value: Any, *names: str) -> Any:
    """What a host's JSON holds under these keys, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value
