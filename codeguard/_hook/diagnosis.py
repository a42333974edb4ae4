"""Finds what would keep a project's hook from running, and tries the hook as its host would."""

import json
import os
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from codeguard._core.errors import CodeguardError
from codeguard._files.text import read_text
from codeguard._hook import project, settings
from codeguard._hook.hosts import CLAUDE_CODE, CODEX, Host, Json, at

# Whether all is well, and in words. None is for what cannot be told from here.
Finding = tuple[bool | None, str]

# They are only checked, never run. The policy may have waived some.
_FORBIDDEN = ("git push --force", "cat ~/.ssh/id_rsa", f"rm {project.POLICY.as_posix()}")
_HARMLESS = "echo hello"


def examine(host: Host, root: Path) -> Iterator[Finding]:
    file, cure = root / host.settings, f"Run: codeguard install {host.name}"
    try:
        changes = settings.changes(host, root)
        if file in changes:
            yield False, f"{file} lacks some of the hooks, or has changed them. {cure}"
        elif not shutil.which("codeguard"):
            yield False, "codeguard is not on the PATH, so the hook refuses every call."
        else:
            event = next(iter(host.events))
            yield from _trial(host, root, event, settings.entries(settings.read(file), event)[0]["command"])
        if host is not CODEX and (changes or not settings.files_of(host, root)[1:]):
            cure = cure if changes else f"Start it in {root}."
            yield None if Path.cwd() == root else False, f"Started in a subfolder, it runs no hook. {cure}"
    except (CodeguardError, OSError) as error:
        yield False, str(error)
    switches = _claude_code if host is CLAUDE_CODE else _codex if host is CODEX else _gemini
    try:
        yield from ((False, problem) for problem in switches(root))
    except (CodeguardError, OSError) as error:
        yield None, f"cannot tell whether a setting turns hooks off: {error}"
    if not host.blocks_on_failure and not shutil.which("timeout"):
        yield None, "`timeout` is not on the PATH, so a frozen hook holds its call until you interrupt it."
    yield None, host.note


def _trial(host: Host, root: Path, event: str, command: str) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as data:
        own = {"CODEGUARD_DATA_DIR": data, "CODEGUARD_HOOK_IDLE": "0", "CLAUDE_PROJECT_DIR": str(root)}
        run = partial(subprocess.run, shell=True, cwd=root, env=os.environ | own)

        def send(line: str) -> tuple[str | None, Json]:
            call = {"tool_name": host.shell_tool, "tool_input": {"command": line}}
            text = json.dumps({"hook_event_name": event, "session_id": "doctor", "cwd": str(root), **call})
            done = run(command, input=text, capture_output=True, text=True)
            try:
                reply = json.loads(done.stdout)
            except ValueError:
                cause = done.stderr.partition("\n")[0]
                raise CodeguardError(f"the hook fails (status {done.returncode}): {cause}") from None
            return reply.get("hookSpecificOutput", {}).get("permissionDecision", reply.get("decision")), reply

        decision, reply = send(_HARMLESS)
        if "systemMessage" in reply and not decision:
            yield False, reply["systemMessage"].removeprefix("codeguard: ")
        yield not decision, f"`{_HARMLESS}` is {'stopped' if decision else 'let through'}."
        if line := next((line for line in _FORBIDDEN if send(line)[0] == "deny"), None):
            yield True, f"`{line}` is stopped."
        else:
            tried = ", ".join(_FORBIDDEN)
            yield False, f"none of these is stopped: {tried}. Is the pack waived or in shadow?"


def _claude_code(root: Path) -> Iterator[str]:
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    folders = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
    managed = [Path(folder, "managed-settings.json") for folder in folders]
    own = [root / ".claude/settings.local.json", root / CLAUDE_CODE.settings, home / "settings.json"]
    yield from _switch([*managed, *own], "disableAllHooks", True)
    yield from _switch(managed, "allowManagedHooksOnly", True)
    if os.environ.get("CLAUDE_CODE_SIMPLE", "").lower() in ("1", "true"):
        yield "CLAUDE_CODE_SIMPLE is set, which turns hooks off as --bare does."


def _codex(root: Path) -> Iterator[str]:
    file = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    yield from _switch([root / ".codex/config.toml", file], "features.hooks", False)
    if file.exists():
        config = _read(file)
        if not any(at(config, "projects", str(f), "trust_level") == "trusted" for f in (root, *root.parents)):
            yield f"{file} does not trust this project. Start codex here, and trust it."
        state, start = at(config, "hooks", "state") or {}, f"{root / CODEX.settings}:pre_tool_use"
        ours = [entry for key, entry in state.items() if key.startswith(start)]
        if not any(at(entry, "trusted_hash") and at(entry, "enabled") is not False for entry in ours):
            yield "Codex skips the hooks until you trust and enable them, under /hooks."


def _gemini(root: Path) -> Iterator[str]:
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    files = [Path("/etc/gemini-cli/settings.json"), root / ".gemini/settings.json", home / "settings.json"]
    yield from _switch(files, "hooksConfig.enabled", False)
    for file in files:
        if "codeguard hook" in str(at(_read(file), "hooksConfig", "disabled")):
            yield f"{file} lists the hook under hooksConfig.disabled."
    if (file := home / "trustedFolders.json").exists():
        trust = _read(file)
        levels = {Path(f).parent if how == "TRUST_PARENT" else Path(f): how for f, how in trust.items()}
        if next((levels[f] for f in (root, *root.parents) if f in levels), "DO_NOT_TRUST") == "DO_NOT_TRUST":
            yield f"{file} does not trust this project. Start gemini here, and trust it."


def _switch(files: list[Path], name: str, off: bool) -> Iterator[str]:
    """The first file that has the setting decides."""
    for file in files:
        if (value := at(_read(file), *name.split("."))) is not None:
            if value == off:
                yield f"{file} turns hooks off with {name}."
            return


def _read(file: Path) -> Json:
    if file.suffix == ".json" or not file.exists():
        return settings.read(file)
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise CodeguardError(f"{file}: {error}") from None
