"""`codeguard uninstall`: take the hook out of a project."""

import os
from contextlib import suppress
from pathlib import Path

import click

from codeguard._cli._common import say_line
from codeguard._core.errors import CodeguardError
from codeguard._files.text import read_text
from codeguard._hook import project, settings
from codeguard._hook.hosts import HOSTS
from codeguard._loading.compiled_file import path_for


@click.command("uninstall")
@click.argument("name", metavar="HOST", type=click.Choice(list(HOSTS)))
def command(name: str) -> None:
    """Undo `codeguard install` for claude-code, codex or gemini.

    The policy goes with the last agent, unless you have changed it or added rules.
    """
    host, root = HOSTS[name], Path(os.path.relpath(project.root_of(Path.cwd())))
    policy, hooked = root / project.POLICY, settings.uninstall(host, root)
    if not hooked:
        return say_line(f"{root / host.settings} has no hook of codeguard's.")
    for file in hooked:
        say_line(f"Took the hook out of {file}.")
    if policy.exists() and not _is_used(root):
        if read_text(policy) != project.STARTER:
            return say_line(f"Kept {policy.parent}, which holds your own rules.")
        for each in (policy, path_for(policy), path_for(policy).with_suffix(".json")):
            each.unlink(missing_ok=True)
        with suppress(OSError):
            policy.parent.rmdir()


def _is_used(root: Path) -> bool:
    try:
        return any(settings.has_hook(settings.read(root / host.settings)) for host in HOSTS.values())
    except CodeguardError:
        return True
