"""Where a path really leads."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

from codeguard import toolbox

from ._locations import Locator, as_on_disk, folded, is_glob, parts_of, project_of, shares_files

__all__ = ["Paths", "as_on_disk"]


def _several(items: str | list[str]) -> list[str]:
    items = [items] if isinstance(items, str) else items
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) and item for item in items):
        raise ValueError(f"expected a path or a list of paths, none of them empty, not {items!r}")
    return list(items)


@toolbox(
    name="paths",
    description="File paths: whether one lies inside a folder or touches protected files and directories.",
    examples=Path(__file__).parent / "seeds",
)
class Paths:
    """The folders that a rule names start at `base`, or else beside the policy. The agent's paths start at
    `base`, or else at the working directory. `~` is `home` (the user's).

    Set `disk=False` when the agent's files are on another machine: links and globs are then not looked up.
    """

    def __init__(
        self,
        base: Path | None = None,
        home: str | None = None,
        disk: bool = True,
        *,
        policy_folder: Path | None = None,
    ) -> None:
        anchor = os.path.abspath(base or project_of(policy_folder))
        # A hook's working directory is the agent's own, which no setting knows better.
        start = anchor if base and not os.environ.get("CODEGUARD_IN_HOOK") else None
        self._locator = Locator(anchor, start, home, disk)

    def path_inside(self, path: str, folders: str | list[str], cwd: str | None = None) -> bool:
        """Whether a path is certainly one of the folders or below one. Use it to ALLOW ONLY some places.

        Compares whole components (/work-old is not in /work) after resolving `..`, `~` and symbolic links.
        The file need not exist. A glob is inside if all that it can match is. A relative path starts at
        `cwd`, where the agent stands. Relative folders never move with it: "." is the policy's folder.
        """
        roots = [parts_of(root) for f in _several(folders) for root in self._locator.roots(f)]
        places = self._locator.readings(path, cwd, descend=False)
        return all(any(parts_of(place)[: len(root)] == root for root in roots) for place in places)

    def path_touches(
        self, path: str, protected: str | list[str], cwd: str | None = None, recursive: bool = False
    ) -> bool:
        """Whether a path may be one of the protected files or folders, or below one. Use it to FORBID places.

        Resolves `..`, `~`, symbolic links and globs: "/et*/passwd" and "/**" touch "/etc". Pass
        recursive=True if the tool acts on all that a folder holds, so that "/" touches "/etc" too.
        For a name that may be in any folder, such as .env, use path_matches.
        """
        locator = self._locator
        roots = {root for p in _several(protected) for root in locator.roots(p) | locator.roots(p, cwd)}
        places = locator.readings(path, cwd, descend=False)
        deep = ["**"] if recursive or path.endswith("/**") else []
        return any(_reaches([*folded(place), *deep], folded(root)) for place in places for root in roots) or (
            locator.disk and shares_files(places, roots)
        )

    def path_matches(self, path: str, patterns: str | list[str], cwd: str | None = None) -> bool:
        """Whether a path, or a folder above it, may have one of these names, wherever it lies.

        Patterns are like those of .gitignore: ".env", ".env.*", "*.pem", ".git", ".github/workflows".
        Case is ignored, and links and globs are followed. Use it to FORBID kinds of file.
        """
        places = [folded(place) for place in self._locator.readings(path, cwd, descend=True)]
        for pattern in _several(patterns):
            if pattern.startswith(("/", "~", "./", "../")):
                if self.path_touches(path, pattern, cwd):
                    return True
            elif any(_holds(place, folded(pattern)) for place in places):
                return True
        return False

    def path_resolve(self, path: str, cwd: str | None = None) -> str:
        """The absolute path, with `..`, `~` and symbolic links resolved. Use it to compare two paths, or to
        test the real file's extension; for containment use path_inside.
        """
        return self._locator.real(self._locator.absolute(path, cwd)).replace(os.sep, "/")


def _may_equal(name: str, pattern: str) -> bool:
    """Whether two components, each perhaps a glob, can name the same file."""
    if name == pattern or fnmatchcase(name, pattern):
        return True
    hidden = pattern.startswith(".") and not name.startswith(".")
    return is_glob(name) and not hidden and fnmatchcase(pattern, name.replace("[^", "[!"))


def _reaches(place: list[str], root: list[str]) -> bool:
    """Whether `place` can be `root` or lie below it."""
    for index, part in enumerate(root):
        if part == "**":
            return any(_reaches(place[skip:], root[index + 1 :]) for skip in range(index, len(place) + 1))
        if index >= len(place):
            return False
        if place[index] == "**":
            return True
        if not _may_equal(place[index], part):
            return False
    return True


def _holds(place: list[str], pattern: list[str]) -> bool:
    # A bare wildcard says nothing of names: what it matches on disk is among the readings.
    named = [part if part.strip("*") else "/" for part in place]
    return any(_reaches(named[start:], pattern) for start in range(len(named)))
