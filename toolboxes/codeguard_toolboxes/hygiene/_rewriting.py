"""Rewrites a line that has run into one that means the same and can be followed."""

import re

from ._steps import Execution

_MKTEMP = re.compile(r"\$\(mktemp[^()]*\)|`mktemp[^`]*`")


def followable(run: Execution, step: int) -> str:
    """The line with the names that `mktemp` chose: as the output shows them, or else made up."""
    calls, line = _MKTEMP.findall(run.line), run.line
    for number, call in enumerate(calls, 1):
        template = re.search(r"(?<![\w./${}-])([\w./-]*?)(X{3,})", call)
        if not template and re.search(r"XXX| -p|--tmpdir", call):
            continue
        stem, length = (template[1], len(template[2])) if template else ("tmp.", 10)
        made = re.search(rf"(?<![\w./-])[\w./-]*{re.escape(stem)}[A-Za-z0-9]{{{length}}}[\w.-]*", run.output)
        folder = "/tmp/" if not template or " -t " in call else ""
        name = made[0] if made and len(calls) == 1 else f"{folder}{stem}XXXX-{step + 1}-{number}"
        line = line.replace(call, name, 1)
    return line
