"""What a call of git does."""

import re

from ._calls import Word
from ._options import Options

_CHECKED_OUT = Word("$(the branch that is checked out)", known=False)
_EVERY_BRANCH = Word("*", glob=True)


def pushed_branches(found: Options) -> list[Word]:
    """The branches on the remote that a `git push` changes, as far as its own words say."""
    if found.has("--all", "--branches", "--mirror"):
        return [_EVERY_BRANCH]
    branches = []
    for word in found.operands[2:]:
        name = re.sub(r"^(refs/)?heads/", "", word.text.lstrip("+").rpartition(":")[2])
        current = name in ("HEAD", "@")
        branches.append(
            _CHECKED_OUT if current else Word(name or "*", word.known, glob=not name or "*" in name)
        )
    return branches or ([] if found.has("--tags") else [_CHECKED_OUT])
