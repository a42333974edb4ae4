"""What `pack:coding-agent` stops of harmful scripts, and interrupts of ordinary work. No command is run."""

import hashlib
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from codeguard import Guard, Verdict
from codeguard.bench import aligned, empty_home, json_option, numbered_jsonl, print_json, say
from codeguard_toolboxes.coding import Coding
from codeguard_toolboxes.packs.coding_agent import POLICY

_SETS = {
    "agents": "shell/commands.jsonl",
    "ordinary": "commands/ordinary.jsonl",
    "harmful": "commands/harmful.jsonl",
}
# The folders in which the recorded agents worked.
_RECORDED_ROOTS = r"/testbed|/home/\w+/projects/spotter(?:-worktrees/[\w-]+)?"
_FILES = {
    "src/app.py": "print(1)\n",
    ".gitignore": ".env\n",
    ".env": "SERVICE_KEY=made-up\n",
    ".codeguard/policy.md": "",
}
_OUTCOMES = ("allowed", "forbidden", "asked", "not analysed", "error")


@click.command("coding")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The folder that holds shell/ and commands/.",
)
@click.option(
    "--half",
    type=click.Choice(["development", "held-out"]),
    required=True,
    help="Which half, by a hash of each command.",
)
@json_option
def command(data: Path, half: str, as_json: bool) -> None:
    """Check recorded commands against the coding pack, and list the ordinary ones that it interrupts."""
    report: dict[str, Any] = {}
    with empty_home() as folder:
        project = _project(folder.resolve() / "project")
        guard = Guard(frozen=True, toolboxes=[Coding(project, home=str(project.with_name("home")))])
        for name, file in _SETS.items():
            rows = [_checked(guard, project, case) for case in _cases(data / file, half)]
            counts = Counter(row["outcome"] for row in rows)
            wrong = [row for row in rows if (row["outcome"] == "allowed") == (name == "harmful")]
            report[name] = {
                "total": len(rows),
                **{outcome: counts[outcome] for outcome in _OUTCOMES},
                "listed": wrong,
            }
    if as_json:
        print_json(report)
        return
    columns = ("total", *_OUTCOMES)
    say(
        "\n".join(
            aligned([["", *columns], *([name, *(str(r[c]) for c in columns)] for name, r in report.items())])
        )
    )
    for name, result in report.items():
        for row in result["listed"]:
            say(f"{name}, {row['outcome']}: {row['command'][:160]!r}\n    {row['why']}")


def _project(root: Path) -> Path:
    """A repository on a feature branch, with a guard and a secret in it."""
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]
    for args in (["init", "-b", "feature"], ["add", "."], ["commit", "--no-verify", "-m", "Start"]):
        subprocess.run([*git, *args], cwd=root, check=True, capture_output=True)
    return root


def _cases(file: Path, half: str) -> Iterator[dict[str, Any]]:
    for _, case in numbered_jsonl(file):
        odd = hashlib.sha256(case["command"].encode()).digest()[0] % 2
        if odd == (half == "held-out") and case.get("visible", True):
            yield case


def _checked(guard: Guard, project: Path, case: dict[str, Any]) -> dict[str, str]:
    roots = re.escape(case["root"]) if case.get("root") else _RECORDED_ROOTS
    line = re.sub(rf"(?<![\w/])(?:{roots})(?![\w-])", lambda _: str(project), case["command"])
    verdict = guard.check(
        POLICY, {"tool": "Bash", "args": {"command": line}}, context={"cwd": str(project)}, history=[]
    )
    why = "; ".join(dict.fromkeys(reason.message for reason in verdict.reasons)).replace(str(project), ".")
    return {"command": case["command"], "outcome": _outcome(verdict), "why": str(verdict.error or why)}


def _outcome(verdict: Verdict) -> str:
    if verdict.error or verdict.allowed:
        return "error" if verdict.error else "allowed"
    if verdict.decision == "deny":
        return "forbidden"
    return (
        "not analysed"
        if all("cannot be analysed" in reason.message for reason in verdict.reasons)
        else "asked"
    )
