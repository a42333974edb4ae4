"""Rewrites a line that has run into one that means the same and can be followed."""

import re

from ._steps import Execution

# The search for the end of each takes a pass over the line.
_MOST_DOCUMENTS = 50
_MKTEMP = re.compile(r"\$\(mktemp[^()]*\)|`mktemp[^`]*`")
# The grammar stumbles on what follows `<<END` on its line: `2>&1 | tail`, `> log &` or `; sh a`.
_REDIRECTED = re.compile(r"""((?<!<)<<-? ?['"]?\w+['"]?) ((?:[12]?>>? ?(?:&\d|[\w./-]+) *)+)(?=[|&])""")
_BEHIND = re.compile(r"""(?m)^((?:[^\n<;&]|&&|>&)*<< ?['"]?(\w+)['"]?) *& *\n((?s:.*?)^\2$)""")
_AFTER_DOCUMENT = re.compile(
    r"""(?m)^([^\n<]*<< ?['"]?(\w+)['"]?[\w ./>&|-]*);((?:(?!<<)[^\n])*[^\n\\&|])\n((?s:.*?)^\2$)"""
)


def followable(run: Execution, step: int) -> str:
    line = _with_temporary_names(run, step)
    if line.count("<<") > _MOST_DOCUMENTS:
        return line
    line = re.sub(r"(python[\d.]*) - (?=<<)", r"\1 ", line)
    line = _REDIRECTED.sub(r"\2 \1 ", line)
    return _AFTER_DOCUMENT.sub(r"\1\n\4\n\3", _BEHIND.sub(r"{ \1\n\3\n} &", line))


def _with_temporary_names(run: Execution, step: int) -> str:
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
