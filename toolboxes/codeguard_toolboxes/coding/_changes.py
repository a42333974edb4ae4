"""The text that a call adds to files and takes out of them."""

import os
from typing import TypedDict

from ..shell import analysis as shell
from ._activity import Activity, text_in
from ._patches import replacement
from ._places import Places, matched

_KEEPS_TEXT = frozenset({"git", "touch", "mkdir", "chmod", "chown", "chgrp", "mv", "ln"})


class Change(TypedDict):
    """The lines that are new, and those that go, each joined by newlines."""

    path: str
    added: str
    removed: str


def changes_in(activity: Activity, places: Places) -> tuple[list[Change], list[str]]:
    project, request = activity.project, activity.request
    edits = list(request.edits)
    edits += [
        replacement(path, text_in(project.absolute(path)) or "", text) for path, text in request.contents
    ]
    edits += [edit for call in activity.line.calls for edit in activity.patched(call) or ()]
    files, doubts = activity.files("write")
    for file in files:
        call, path = file.call, file.word.text
        if not call or not file.sure or activity.patched(call) or call.program in _KEEPS_TEXT:
            continue
        for name, _ in matched(project, file, places, Places(project, [])):
            text, path = shell.printed(call), project.absolute(name, project.root)
            if text and text.known:
                appends = any(appends for _, appends in shell.outputs(call))
                edits.append(replacement(path, "" if appends else text_in(path) or "", text.text))
            else:
                doubts.append(
                    f"what {call.program or 'the line'} writes to {name} cannot be told; use the editing tool"
                )
    changes: list[Change] = [
        {"path": project.shown(path), "added": "\n".join(edit.added), "removed": "\n".join(edit.removed)}
        for edit in edits
        if places.hold(path := os.path.realpath(project.absolute(edit.path)))
    ]
    return changes, doubts
