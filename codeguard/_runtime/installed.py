"""Finds the toolboxes that installed packages declare."""

import os
import sys
from contextlib import suppress
from functools import cache

_GROUP = "codeguard.toolboxes"


def targets_of(name: str) -> list[str]:
    """Every `module:object` that is declared under this name."""
    # Importing importlib.metadata takes tens of milliseconds, which a hook would pay at every call.
    return sorted({target for each, target in _in_folders() if each == name}) or sorted(
        {target for each, target in declared() if each == name}
    )


def declared() -> list[tuple[str, str]]:
    """Each name with its target, however its package was installed."""
    from importlib.metadata import entry_points

    return [(point.name, f"{point.module}:{point.attr or ''}") for point in entry_points(group=_GROUP)]


@cache
def _in_folders() -> list[tuple[str, str]]:
    """As `declared`, for packages that are installed the usual way."""
    found = []
    for folder in sys.path:
        with suppress(OSError):
            for entry in os.listdir(folder or "."):
                if entry.endswith((".dist-info", ".egg-info")):
                    found += _read(os.path.join(folder, entry, "entry_points.txt"))
    return found


def _read(path: str) -> list[tuple[str, str]]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            section = file.read().partition(f"[{_GROUP}]")[2].partition("\n[")[0]
    except OSError:
        return []
    pairs = (line.partition("[")[0].replace(" ", "").partition("=") for line in section.splitlines())
    return [(name, target) for name, _, target in pairs if target]
