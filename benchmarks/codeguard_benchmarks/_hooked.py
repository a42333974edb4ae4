"""A scratch repository with the hook installed, driven as Claude Code would drive it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from codeguard import CodeguardError


class HookedProject:
    """Make it inside `empty_home`. Its resident process leaves when that folder is removed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir()
        self.env = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "CLAUDE_PROJECT_DIR": str(root),
            "CODEGUARD_HOOK_IDLE": "60",
            # An installed package has its bytecode, whatever this environment says about writing it.
            "PYTHONPYCACHEPREFIX": str(root.with_name("bytecode")),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self.run("git", "init", "-q")
        self.run("codeguard", "install", "claude-code")
        self._hooks = json.loads((root / ".claude/settings.json").read_bytes())["hooks"]

    def run(
        self, *words: str, text: str = "", fine: tuple[int, ...] = (0,)
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(words, input=text, cwd=self.root, env=self.env, capture_output=True, text=True)
        if done.returncode not in fine:
            raise CodeguardError(f"{' '.join(words)} failed: {done.stdout}{done.stderr}")
        return done

    def send(self, name: str, session: str, **fields: Any) -> str | None:
        """Give an event to the hook's own command line. Returns why the call is stopped, if it is."""
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.root), **fields}
        line = self._hooks[name][0]["hooks"][0]["command"]
        done = self.run("sh", "-c", line, text=json.dumps(event), fine=(0, 2))
        output = {} if done.returncode else json.loads(done.stdout).get("hookSpecificOutput", {})
        return done.stderr if done.returncode else output.get("permissionDecisionReason")
