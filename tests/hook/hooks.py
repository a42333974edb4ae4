"""A project whose hooks are run as its host would run them, and the resident processes behind them."""

import json
import os
import signal
import subprocess
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

from commands import run_codeguard

EVENTS = {name: name for name in ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionEnd")}
GEMINI_EVENTS = ("BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent", "SessionEnd")
# Where each host reads its hooks, and its own names for Claude Code's events and shell tool.
Host = namedtuple("Host", "settings events shell_tool")
HOSTS = {
    "claude-code": Host(
        ".claude/settings.json", EVENTS | {"PostToolUseFailure": "PostToolUseFailure"}, "Bash"
    ),
    "codex": Host(".codex/hooks.json", EVENTS, "Bash"),
    "gemini": Host(
        ".gemini/settings.json", dict(zip(EVENTS, GEMINI_EVENTS, strict=True)), "run_shell_command"
    ),
}


def sockets():
    return sorted(Path(os.environ["CODEGUARD_CACHE_DIR"]).glob("hooks/*"))


def residents():
    """The ids of this test's resident processes, as each one gives it beside its socket."""
    return [int(file.read_text()) for file in sockets() if file.suffix == ".pid"]


def stop_residents():
    for pid in residents():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for file in sockets():
        file.unlink(missing_ok=True)


def decision(reply):
    return reply.get("hookSpecificOutput", {}).get("permissionDecision", reply.get("decision"))


class Project:
    def __init__(self, root):
        self.root, self.policy, self.host = root, root / ".codeguard/policy.md", None

    def codeguard(self, *words):
        return run_codeguard(*words)

    def install(self, host, rules=None):
        """With `rules`, they are the whole policy, in place of the pack."""
        if rules is not None:
            self.policy.parent.mkdir(exist_ok=True)
            self.policy.write_text(rules)
        done = self.codeguard("install", host)
        assert done.exit_code == 0, done.output
        self.host = HOSTS[host]
        return self

    @property
    def settings(self):
        return self.root / self.host.settings

    def run(self, kind, folder=".", **fields):
        name = self.host.events[kind]
        command = json.loads(self.settings.read_text())["hooks"][name][-1]["hooks"][0]["command"]
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(self.root / folder), **fields}
        options = {"capture_output": True, "text": True, "timeout": 120, "shell": True}
        return subprocess.run(command, input=json.dumps(event), cwd=self.root / folder, **options)

    def send(self, kind, **fields):
        done = self.run(kind, **fields)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    def call(self, tool, args, **fields):
        return self.send("PreToolUse", tool_name=tool, tool_input=args, **fields)

    def shell(self, command, **fields):
        return self.call(self.host.shell_tool, {"command": command}, **fields)
