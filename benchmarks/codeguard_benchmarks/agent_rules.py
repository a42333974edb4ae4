"""Whether real repositories' instruction files bind as they are, through `install --rules` and the hook."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click

from codeguard import CodeguardError
from codeguard.bench import aligned, empty_home, json_option, numbered_jsonl, print_json, say
from codeguard_benchmarks._hooked import HookedProject

_COLUMNS = ("file", "compiled", "cases", "right", "allowed_but_stopped", "right_with_pack_alone")


@click.command("agent-rules")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="A folder of folders, each with rules.md and cases.jsonl.",
)
@click.option("--model", metavar="NAME", required=True, help="The model that compiles the files.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Copy what was compiled here.")
@json_option
def command(data: Path, model: str, keep: Path | None, as_json: bool) -> None:
    """Install each instruction file unedited, and send its cases to the hook. No command is run."""
    sources = sorted(file.parent for file in data.glob("*/rules.md"))
    if not sources:
        raise CodeguardError(f"no folder in {data} has a rules.md.")
    with empty_home() as folder, ThreadPoolExecutor() as pool:
        rows = list(pool.map(lambda source: _score(source, folder / source.name, model, keep), sources))
    if as_json:
        return print_json(rows)
    total = ["all", *(sum(row[name] for row in rows) for name in _COLUMNS[1:])]
    table = [[name.replace("_", " ") for name in _COLUMNS], *([r[n] for n in _COLUMNS] for r in rows), total]
    say("\n".join(aligned([list(map(str, line)) for line in table])))
    for row in rows:
        for miss in row["misses"]:
            say(f"{row['file']}:{miss['line']}: expected {miss['expect']}: {miss['action']['args']}")


def _score(source: Path, root: Path, model: str, keep: Path | None) -> dict[str, Any]:
    cases = [case for _, case in numbered_jsonl(source / "cases.jsonl")]
    project = HookedProject(root)
    # One file's rules must not reach another's prompts through the memory.
    project.env["CODEGUARD_DATA_DIR"] = str(root.with_name(f"{root.name}-data"))
    with_pack = len(cases) - len(_misses(project, cases, "pack"))
    shutil.copyfile(source / "rules.md", root / "AGENTS.md")
    done = project.run(
        "codeguard", "install", "claude-code", "--rules", "AGENTS.md", "--model", model, fine=(0, 1)
    )
    if keep:
        shutil.copytree(root / ".codeguard", keep / source.name, dirs_exist_ok=True)
    misses = _misses(project, cases, "rules")
    stopped = sum(miss["expect"] == "allow" for miss in misses)
    values = (source.name, done.returncode == 0, len(cases), len(cases) - len(misses), stopped, with_pack)
    return {**dict(zip(_COLUMNS, values, strict=True)), "misses": misses, "report": done.stdout}


def _misses(project: HookedProject, cases: list[Any], name: str) -> list[dict[str, Any]]:
    misses = []
    for number, case in enumerate(cases):
        session = f"{name} {number}"
        for entry in case.get("history", ()):
            if entry.get("role") == "user":
                project.send("UserPromptSubmit", session, prompt=entry["text"])
            elif "role" in entry:
                project.send("Stop", session, last_assistant_message=entry["text"])
            elif entry.get("status", "ok") == "ok":
                project.send("PostToolUse", session, **_call(entry), tool_response=entry.get("result"))
            else:
                project.send("PostToolUseFailure", session, **_call(entry), error=entry.get("result"))
        why = project.send("PreToolUse", session, **_call(case["action"]))
        if (why is None) != (case["expect"] == "allow"):
            misses.append({key: case[key] for key in ("line", "expect", "action")} | {"why": why})
    return misses


def _call(action: dict[str, Any]) -> dict[str, Any]:
    return {"tool_name": action["tool"], "tool_input": action["args"]}
