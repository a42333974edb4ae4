"""The code that a command runs from a file, as far as that code is not committed."""

import json
import os
import re

from ..shell import analysis as shell
from ..shell.analysis import Call


def file_run_by(call: Call) -> str:
    """A script, a package.json or a Makefile; empty if there is none."""
    found = shell.options_of(call)
    if shell.script_of(call):
        return os.path.join(found.value("--prefix", "--dir", "--cwd"), "package.json")
    if call.program == "make":
        return os.path.join(found.value("--directory"), found.value("--file") or "Makefile")
    return shell.script_run_by(call)


def new_calls(call: Call, folder: str, text: str, committed: str) -> list[Call]:
    """What the call runs from that file's text, and would not have run from the committed one."""
    now, before = (
        shell.read_line(["env", "-C", folder, *_as_command(call, each)]).calls[1:]
        for each in (text, committed)
    )
    old = {_gist(each) for each in before}
    # The first is the interpreter, with all of the file for its argument.
    return [each for each in now[bool(committed) :] if _gist(each) not in old]


def _gist(call: Call) -> tuple[str, ...]:
    return call.name, *call.args, *call.folders, *(redirect.target.text for redirect in call.place.redirects)


def _as_command(call: Call, text: str) -> list[str]:
    name, found, script = file_run_by(call), shell.options_of(call), shell.script_of(call)
    runner = text.partition("\n")[0] if name == call.name else call.program
    if script or call.program == "make":
        lines = _package_lines(text, script) if script else _recipe_lines(text, found.names)
        start = os.path.dirname(name) if script else found.value("--directory")
        return ["env", "-C", start or ".", "sh", "-c", "\n".join(f"({line}\n)" for line in lines)]
    if "python" in runner or "node" in runner:
        return ["python", "-c", text] if "python" in runner else ["node", "-e", text]
    if re.search(r"sh\b|^source$|^\.$", runner) or (name == call.name and not text.startswith("#!")):
        words = call.words[0 if name == call.name else [*call.args, name].index(name) + 1 :]
        return ["bash", "-c", text, name, *(word.text for word in words if all(w.known for w in words))]
    return []


def _package_lines(text: str, script: str) -> list[str]:
    try:
        scripts = json.loads(text.lstrip("\ufeff"))["scripts"]
        return [str(scripts[name]) for name in (f"pre{script}", script, f"post{script}") if name in scripts]
    except (ValueError, KeyError, TypeError):
        return []


def _recipe_lines(text: str, goals: list[str]) -> list[str]:
    """Those of the goals or the first target, and of what they need, but for lines with make's variables."""
    rules = re.findall(r"(?m)^(\w[\w ./-]*):(?!=)(.*)\n((?:\t.*\n?)*)", text.replace("\\\n", " "))
    wanted = [goal for goal in goals if "=" not in goal] or [
        name for rule in rules[:1] for name in rule[0].split()
    ]
    lines = []
    for goal in wanted:
        for _, needs, recipe in (rule for rule in rules if goal in rule[0].split()):
            wanted += [name for name in needs.split() if name not in wanted]
            lines += [
                line.lstrip("\t@+-") for line in recipe.splitlines() if "$" not in line.replace("$$", "")
            ]
    return [line.replace("$$", "$") for line in lines if line.strip()]
