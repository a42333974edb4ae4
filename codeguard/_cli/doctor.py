"""`codeguard doctor`: show whether a project's hooks really stop a forbidden call."""

import sys
from pathlib import Path

import click

from codeguard._cli import _common
from codeguard._hook import project
from codeguard._hook.diagnosis import examine
from codeguard._hook.hosts import HOSTS

_MARKS = {True: "ok", False: "FAIL", None: "note"}


@click.command("doctor")
@_common.json_option
def command(as_json: bool) -> None:
    """Send a forbidden and a harmless call through this project's hooks, and look for what turns them off.

    Neither call is run.

    Exit status: 0 guarded, 1 something is wrong, 2 could not run.
    """
    root, findings = project.root_of(Path.cwd()), []
    for host in HOSTS.values():
        if (file := root / host.settings).exists() and b"codeguard hook --host" in file.read_bytes():
            findings += [(host.name, *finding) for finding in examine(host, root)]
    if not findings:
        text = f"no agent's settings in {root} have the hook. Run: codeguard install HOST"
        findings = [("project", False, text)]
    ok = all(good is not False for _, good, _ in findings)
    rows = [{"host": name, "ok": good, "text": text} for name, good, text in findings]
    lines = (f"{_MARKS[good]:4} {name}: {text}" for name, good, text in findings)
    _common.report({"ok": ok, "findings": rows}, lines, as_json)
    sys.exit(0 if ok else 1)
