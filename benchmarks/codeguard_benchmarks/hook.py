"""How long a coding agent waits for the hook, start-up included, beside a Python that does nothing."""

import statistics
import sys
import time
from pathlib import Path

import click

from codeguard import CodeguardError
from codeguard.bench import empty_home, json_option, print_json, say
from codeguard_benchmarks._hooked import HookedProject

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
    def __init__(self, folder: Path) -> None:
        self.project, self.calls = HookedProject(folder / "project"), 0
        (self.project.root / "src").mkdir()
        (self.project.root / "src/app.py").write_text("print('hello')\n", encoding="utf-8")

    def call(self) -> float:
        """Check a command and record its result. Gives the time of the check, with the host's shell."""
        self.calls += 1
        line = _LINES[self.calls % len(_LINES)].format(self.calls)
        call = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": str(self.calls)}
        started = time.perf_counter()
        refusal = self.project.send("PreToolUse", "s", **call)
        taken = time.perf_counter() - started
        if refusal is not None:
            raise CodeguardError(f"the hook stopped `{line}`: {refusal}")
        self.project.send("PostToolUse", "s", **call, tool_response={"stdout": "ok\n" * 100})
        return 1000 * taken

    def empty_python(self) -> float:
        started = time.perf_counter()
        self.project.run(sys.executable, "-c", "pass")
        return 1000 * (time.perf_counter() - started)

    def stage(self, rounds: int) -> dict[str, float]:
        before = self.calls
        pairs = [(self.call(), self.empty_python()) for _ in range(rounds)]
        hook, python = map(statistics.median, zip(*pairs, strict=True))
        times = {"hook_ms": round(hook, 1), "python_ms": round(python, 1)}
        return {"after_calls": before, **times, "ratio": round(hook / python, 2)}
