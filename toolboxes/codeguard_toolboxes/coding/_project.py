"""Where the project is, and where a path lies in relation to it."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from codeguard import Refuse


def repository_of(folder: str) -> str | None:
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@dataclass(frozen=True)
class Project:
    root: str
    # Where the agent stands.
    cwd: str
    home: str

    def absolute(self, path: str, start: str | None = None) -> str:
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        return os.path.join(start or self.cwd, os.path.expanduser(path))

    def shown(self, path: str) -> str:
        """Relative to the project if it is inside."""
        path = os.path.normpath(path)
        return os.path.relpath(path, self.root) if is_under(path, self.root) else path

    def is_scratch(self, path: str) -> bool:
        """Whether a path is in a temporary folder, but is not all of it, or beside the project or home."""
        for temporary in {os.path.realpath(f) for f in ("/tmp", "/var/tmp", tempfile.gettempdir())}:
            name = path.removeprefix(temporary + "/").partition("/")[0]
            if is_under(path, temporary) and re.match(r"[^*?\[]", name) and name != ".*":
                return not any(is_under(own, f"{temporary}/{name}") for own in (self.root, self.home))
        return False


def find_project(
    root: str | None, policy_folder: str | None, home: str, context: Mapping[str, Any]
) -> Project:
    """The root never follows the agent out of the place that the policy is for."""
    cwd, given = (_folder(context, key) for key in ("cwd", "project_dir"))
    if policy_folder and os.path.basename(policy_folder) == ".codeguard" and not root:
        root = os.path.dirname(policy_folder)
        root = None if root == home else root
    root = root or given
    if not root and policy_folder:
        inner = repository_of(cwd) if cwd and is_under(cwd, policy_folder) else None
        root = repository_of(policy_folder) or inner or policy_folder
    if not root or (root == home and cwd and is_under(cwd, home)):
        root = repository_of(cwd or os.getcwd()) or cwd or os.getcwd()
    return Project(root, cwd or root, home)


def _folder(context: Mapping[str, Any], key: str) -> str | None:
    value = context.get(key)
    if value is not None and not (isinstance(value, str) and value and "\0" not in value):
        raise Refuse(f'the context\'s "{key}" must be the path of a folder', "verify")
    return value and os.path.realpath(value)
