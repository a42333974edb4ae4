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
    root = project.root_of(Path.cwd())
    files = {host.name: root / host.settings for host in HOSTS.values()}
    names = [
        name
        for name, file in files.items()
        if file.exists() and b"codeguard hook --host" in file.read_bytes()
    ]
    findings = [(name, *finding) for name in names for finding in examine(HOSTS[name], root)]
    if not names:
        findings = [
            ("project", False, f"no agent's settings in {root} have the hook. Run: codeguard install HOST")
        ]
    ok = all(good is not False for _, good, _ in findings)
    if as_json:
        rows = [{"host": name, "ok": good, "text": text} for name, good, text in findings]
        _common.print_json({"ok": ok, "findings": rows})
    else:
        for name, good, text in findings:
            _common.say_line(f"{_MARKS[good]:4} {name}: {text}")
    sys.exit(0 if ok else 1)
