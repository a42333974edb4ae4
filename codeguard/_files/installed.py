"""Finds the toolboxes and packs that installed packages declare."""

import os
import sys
from contextlib import suppress
from functools import cache

_GROUP = "codeguard.toolboxes"


def targets_of(name: str, group: str = _GROUP) -> list[str]:
    """Every `module:object` that is declared under this name."""
    # Importing importlib.metadata takes tens of milliseconds, which a hook would pay at every call.
    return sorted({target for each, target in _in_folders(group) if each == name}) or sorted(
        {target for each, target in declared(group) if each == name}
    )


def declared(group: str = _GROUP) -> list[tuple[str, str]]:
    """Each name with its target, however its package was installed."""
    from importlib.metadata import entry_points

    return [(point.name, f"{point.module}:{point.attr or ''}") for point in entry_points(group=group)]


@cache
def _in_folders(group: str = _GROUP) -> list[tuple[str, str]]:
    """As `declared`, for packages that are installed the usual way."""
    found = []
    for folder in sys.path:
        with suppress(OSError):
            for entry in os.listdir(folder or "."):
                if entry.endswith((".dist-info", ".egg-info")):
                    found += _read(os.path.join(folder, entry, "entry_points.txt"), group)
    return found


def _read(path: str, group: str) -> list[tuple[str, str]]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            section = file.read().partition(f"[{group}]")[2].partition("\n[")[0]
    except OSError:
        return []
    pairs = (line.partition("[")[0].replace(" ", "").partition("=") for line in section.splitlines())
    return [(name, target) for name, _, target in pairs if target]
