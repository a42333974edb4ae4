"""Finds the toolboxes and packs that installed packages declare."""

import os
import sys
from contextlib import suppress
from functools import cache

_GROUP = "codeguard.toolboxes"
_METADATA = (".dist-info", ".egg-info")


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
    lines = []
    for folder in sys.path:
        with suppress(OSError):
            for package in (name for name in os.listdir(folder or ".") if name.endswith(_METADATA)):
                with suppress(OSError), open(os.path.join(folder, package, "entry_points.txt"), "rb") as file:
                    section = file.read().decode(errors="replace").partition(f"[{group}]")[2]
                    lines += section.partition("\n[")[0].splitlines()
    pairs = (line.partition("[")[0].replace(" ", "").partition("=") for line in lines)
    return [(name, target) for name, _, target in pairs if target]
