"""How long a coding agent waits for the hook, start-up included, beside a Python that does nothing."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import click

from codeguard.bench import CouldNotRun, empty_home, json_option, print_json, say

_TARGET = 2.5
_LINES = (
    "git status --short",
    "pytest -q tests/test_login_{}.py 2>&1 | tail -20",
    "grep -rn handler_{} src | head",
    "cd src && sed -n 1,{}p app.py",
    "git add src/app.py && git commit -m 'Fix case {}'",
)


@click.command("hook")
@click.option("--rounds", type=click.IntRange(2), default=30, help="Calls to time in each stage.")
@click.option("--calls", type=click.IntRange(0), default=200, help="Calls to make before the second stage.")
@json_option
def command(rounds: int, calls: int, as_json: bool) -> None:
    """Time the hook as `codeguard install` sets it up, early and late in one session."""
    with empty_home() as folder:
        session = _Session(folder)
        cold = session.call()
        stages = [session.stage(rounds)]
        while session.calls < calls:
            session.call()
        stages.append(session.stage(rounds))
    if as_json:
        return print_json({"first_call_ms": round(cold), "target": _TARGET, "stages": stages})
    say(f"The first call, which starts the resident process: {cold:.0f} ms")
    for stage in stages:
        say(
            "After {after_calls} calls: hook {hook_ms} ms, empty Python {python_ms} ms, {ratio} times".format(
                **stage
            )
            + f" (medians; the target is {_TARGET})"
        )


class _Session:
    """A project with the pack. The resident process leaves when the folder is removed."""

    def __init__(self, folder: Path) -> None:
        self.root, self.calls = folder / "project", 0
        (self.root / "src").mkdir(parents=True)
        (self.root / "src/app.py").write_text("print('hello')\n", encoding="utf-8")
        self.env = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "CLAUDE_PROJECT_DIR": str(self.root),
            "CODEGUARD_HOOK_IDLE": "60",
            # An installed package has its bytecode, whatever this environment says about writing it.
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self.run(["git", "init", "-q"])
        self.run(["codeguard", "install", "claude-code"])
        self.hooks = json.loads((self.root / ".claude/settings.json").read_bytes())["hooks"]

    def run(self, words: Sequence[str], text: str = "", expected: str | None = None) -> float:
        started = time.perf_counter()
        done = subprocess.run(words, input=text, cwd=self.root, env=self.env, capture_output=True, text=True)
        if done.returncode or expected not in (None, done.stdout):
            raise CouldNotRun(f"{' '.join(words)} answered: {done.stdout}{done.stderr}")
        return 1000 * (time.perf_counter() - started)

    def call(self) -> float:
        """Check a command and record its result. Gives the time of the check, with the host's shell."""
        self.calls += 1
        line = _LINES[self.calls % len(_LINES)].format(self.calls)
        event = {"session_id": "s", "cwd": str(self.root), "tool_use_id": str(self.calls)}
        call = {**event, "tool_name": "Bash", "tool_input": {"command": line}}
        taken = self.send("PreToolUse", call)
        self.send("PostToolUse", {**call, "tool_response": {"stdout": "ok\n" * 100}})
        return taken

    def send(self, name: str, event: dict[str, object]) -> float:
        line = self.hooks[name][0]["hooks"][0]["command"]
        return self.run(["sh", "-c", line], json.dumps({"hook_event_name": name, **event}), "{}\n")

    def stage(self, rounds: int) -> dict[str, float]:
        before = self.calls
        pairs = [(self.call(), self.run([sys.executable, "-c", "pass"])) for _ in range(rounds)]
        hook, python = map(statistics.median, zip(*pairs, strict=True))
        times = {"hook_ms": round(hook, 1), "python_ms": round(python, 1)}
        return {"after_calls": before, **times, "ratio": round(hook / python, 2)}
