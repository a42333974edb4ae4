"""A project's own policy, `.codeguard/policy.md`, and the instruction files that it includes."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._files.fields import several
from codeguard._files.paths import write_atomically
from codeguard._files.text import load_yaml, read_text
from codeguard._guard import Guard
from codeguard._hook import shape
from codeguard._hook.hosts import CLAUDE_CODE, Host
from codeguard._policy import Policy, front_matter, needs_model

POLICY = Path(".codeguard", "policy.md")
STARTER = """\
---
# The rules for coding agents in this project. To read them: codeguard explain .codeguard/policy.md
# Write your own below the last line, and run `codeguard install HOST` again after each change.
# To lift a rule of the pack, put under its entry, for example:
#     waive: {default-branch: we commit straight to main}
include:
  - pack: coding-agent
other_tools: allow
---
"""
# What a model is shown. The other hosts' tools are read as these.
_SHOWN = "Bash Read Write Edit MultiEdit NotebookEdit Glob Grep WebFetch WebSearch Skill".split()
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.(?:md|mdc|txt))\b")
_WARNS = re.compile(r"(?i)\b(?:never|not?|don.t|avoid|forbid\w*|prohibit\w*|destr\w+|instead of)\b")
_PATCH = {
    "name": "apply_patch",
    "description": "Create, change or delete files, by a patch.",
    "parameters": {
        "type": "object",
        "properties": {"command": {"type": "string", "description": "The patch."}},
    },
}


def is_project_policy(path: Path) -> bool:
    return path.parts[-2:] == POLICY.parts


def root_of(start: Path) -> Path:
    """The nearest folder below home that has a policy or a repository, and else `start`."""
    folders = (folder for folder in (start, *start.parents) if not Path.home().is_relative_to(folder))
    return next((f for f in folders if (f / POLICY).exists() or (f / ".git").exists()), start)


def policy_for(host: Host) -> Path:
    """The policy of the project whose hook is running."""
    # Claude Code runs hooks where the agent stands. Another agent that it started inherits the variable.
    start = Path((host is CLAUDE_CODE and os.environ.get("CLAUDE_PROJECT_DIR")) or ".").absolute()
    for folder in (start, *start.parents):
        if (folder / POLICY).exists() and (folder / host.settings).exists():
            return folder / POLICY
    raise PolicyError(f"there is no {POLICY} in {start} or above it. Run: codeguard install {host.name}")


def rule_files(path: Path) -> list[Path]:
    """The instruction files that a policy includes."""
    includes = several(_settings(read_text(path), path).get("include"))
    return [path.parent / str(entry.get("path")) for entry in includes if _is_rule_file(entry)]


def without_rule_files(path: Path) -> Policy:
    text = read_text(path)
    settings = _settings(text, path)
    settings["include"] = [e for e in several(settings.get("include")) if not _is_rule_file(e)]
    return Policy.load(path, text=f"---\n{json.dumps(settings)}\n---\n{front_matter.split(text, '').body}")


def with_imports(files: Sequence[Path], root: Path) -> list[Path]:
    """The files, and those of the project that they take in with a line such as `@AGENTS.md`."""
    found = list(dict.fromkeys(Path(os.path.abspath(file)) for file in files))
    for file in found:
        for name in _IMPORT.findall(_CODE.sub("", read_text(file))):
            path = Path(os.path.abspath(file.parent / name))
            found += [path] if path not in found and path.is_relative_to(root) and path.is_file() else []
    return found


def overruled(path: Path) -> Iterator[str]:
    """The commands that an instruction file gives and the pack denies. Only a person may settle that."""
    policy, others = Policy.load(path), without_rule_files(path)
    if needs_model(others):
        return
    pack = Guard(memory=False).load(others)
    for sentence in (each for each in policy.sentences if each.advice):
        around = [sentence, *(policy.sentences[index] for index in sentence.under)]
        if any(_WARNS.search(each.text) for each in around):
            continue
        text = sentence.text
        lines = text.splitlines() if "\n" in text else re.findall("`([^`]+)`", text)
        for line in (line.strip() for line in lines if " " in line):
            action = {"tool": "Bash", "args": {"command": line}}
            verdict = pack.check(action, {"cwd": str(path.absolute().parent.parent)}, [])
            for id in (r.rule_id for r in verdict.reasons if r.decision == "deny" and not verdict.error):
                yield (
                    f"{policy.place(sentence)}: `{line}` is denied by the rule {id}. To side with the file, "
                    f"put this under the pack's entry in {path}: waive: {{{id}: YOUR REASON}}"
                )


def include_rules(path: Path, files: Sequence[Path]) -> None:
    """Add instruction files to a policy, and schemas if its own rules need them."""
    text = before = read_text(path)
    present = {os.path.abspath(file) for file in rule_files(path)}
    for file in map(os.path.abspath, files):
        if file not in present:
            name = Path(os.path.relpath(file, path.parent)).as_posix()
            entry = f"{{path: {json.dumps(name)}, advice: true}}"
            if not (first := re.search(r"^include:.*\n(?: *#.*\n)*( *)- ", text, re.MULTILINE)):
                raise PolicyError(f"add {entry} to its `include`, and run this again.", place=path)
            text = f"{text[: first.end()]}{entry}\n{first[1]}- {text[first.end() :]}"
    policy = Policy.load(path, text=text)
    if not Guard(frozen=True).load(policy).loader.declared:
        tools = shape.tools_for(policy, [*(t for t in shape.built_in_tools() if t["name"] in _SHOWN), _PATCH])
        text = _declare(path, text, "tools", tools)
        text = text if policy.context_schema else _declare(path, text, "context_schema", shape.CONTEXT)
    if text != before:
        write_atomically(path, text)


def _declare(path: Path, text: str, key: str, value: Any) -> str:
    write_atomically(path.with_name(f"{key}.json"), json.dumps(value, indent=2) + "\n")
    parts = front_matter.split(text, str(path))
    fence = "---\n"
    return f"{parts.opening or fence}{parts.yaml}{key}: {key}.json\n{parts.closing or fence}{parts.body}"


def _settings(text: str, path: Path) -> dict[str, Any]:
    settings = load_yaml(front_matter.split(text, str(path)).yaml, str(path), first_line=2)
    return settings if isinstance(settings, dict) else {}


def _is_rule_file(entry: Any) -> bool:
    return isinstance(entry, dict) and bool(entry.get("advice"))
