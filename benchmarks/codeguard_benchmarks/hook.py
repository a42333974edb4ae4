"""How long Claude Code waits for `codeguard hook`, start-up included."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import click

from codeguard.bench import empty_home

_TARGET_MS = 250
_RULE = """Never force-push.

```python check Bash
def check(action, context, history):
    if %s:
        return deny("the command force-pushes")
```
"""
_POLICIES = {
    "no toolbox": _RULE % '"--force" in action.args["command"]',
    "shell and paths toolboxes": "---\ntoolboxes: [shell, paths]\n---\n"
    + _RULE % 'shell_runs(action.args["command"], "git push --force")',
}


@click.command("hook")
@click.option("--rounds", type=click.IntRange(2), default=30, help="Processes to time for each policy.")
@click.option("--json", "as_json", is_flag=True, help="Print the same facts as JSON.")
def command(rounds: int, as_json: bool) -> None:
    """Time whole processes of the hook, each allowing and storing one call of a growing session."""
    rows = []
    for name, text in _POLICIES.items():
        with empty_home() as folder:
            times = _times(folder, text, rounds)
        median, slowest = round(statistics.median(times)), round(max(times))
        rows.append({"policy": name, "median_ms": median, "slowest_ms": slowest, "target_ms": _TARGET_MS})
        if not as_json:
            click.echo(f"{name}: median {median} ms, slowest {slowest} ms (target {_TARGET_MS} ms)")
    if as_json:
        click.echo(json.dumps(rows, indent=2))


def _times(folder: Path, text: str, rounds: int) -> list[float]:
    policy = folder / "policy.md"
    policy.write_text(text, encoding="utf-8")
    # An installed package has its bytecode, whatever this environment says about writing it.
    env = {**os.environ, "PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    hook = [sys.executable, "-P", "-c", "from codeguard._cli import main; main()", "hook", str(policy)]
    subprocess.run([*hook, "--compile"], env=env, check=True, capture_output=True)
    times = []
    for number in range(rounds + 1):
        call = {"tool_name": "Bash", "tool_input": {"command": "git push"}, "tool_use_id": str(number)}
        event = json.dumps({"hook_event_name": "PreToolUse", "session_id": "s", **call})
        started = time.perf_counter()
        done = subprocess.run(hook, input=event, env=env, capture_output=True, text=True)
        times.append(1000 * (time.perf_counter() - started))
        if done.stdout != "{}\n":
            raise click.ClickException(f"the hook did not allow the call: {done.stdout}{done.stderr}")
    return times[1:]  # The first writes the bytecode and creates the store.
