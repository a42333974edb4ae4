"""The text that a call adds to files and takes out of them."""

import os
from typing import TypedDict

from ..shell import analysis as shell
from ._activity import Activity, text_in
from ._patches import Edit
from ._places import Places, matched

_KEEPS_TEXT = frozenset({"git", "touch", "mkdir", "chmod", "chown", "chgrp", "mv", "ln"})


class Change(TypedDict):
    """`added` and `removed` are the lines that come and go, joined by newlines; a changed line is in both.
    `new` says that the call creates the file.
    """

    path: str
    added: str
    removed: str
    new: bool


class Versions(TypedDict):
    """A file's whole text as it is now ("" for a new file), and as the call would leave it."""

    path: str
    before: str
    after: str


def changes_in(activity: Activity, places: Places, unless: Places) -> tuple[list[Change], list[str]]:
    edits, doubts = _edits(activity, places, unless)
    changes: list[Change] = [
        {
            "path": activity.project.shown(edit.path),
            "added": "\n".join(edit.added),
            "removed": "\n".join(edit.removed),
            "new": _is_new(edit),
        }
        for edit in edits
    ]
    return changes, doubts


def versions_in(activity: Activity, places: Places, unless: Places) -> tuple[list[Versions], list[str]]:
    edits, doubts = _edits(activity, places, unless)
    versions: list[Versions] = []
    for edit in edits:
        path = activity.project.shown(edit.path)
        # Of a file that is not on this disk, only the parts that the call quotes are known.
        quoted = "" if os.path.lexists(edit.path) else "".join(old for old, _ in edit.hunks)
        before = after = text_in(edit.path) or quoted
        for old, new in edit.hunks:
            if old not in after or (not before and os.path.isfile(edit.path) and os.path.getsize(edit.path)):
                doubts.append(f"where the edit falls in {path} cannot be told; quote its text exactly")
            after = after.replace(old, new) if old else after + new
        versions.append({"path": path, "before": before, "after": "" if edit.deletes else after})
    return versions, doubts


def is_created(activity: Activity, path: str) -> bool:
    """An edit that quotes a file's text does not create it, whatever the disk says."""
    shown = activity.project.shown
    edits = (edit for edit in _stated(activity) if shown(activity.project.absolute(edit.path)) == shown(path))
    return not os.path.lexists(path) and not any(old for edit in edits for old, _ in edit.hunks)


def _is_new(edit: Edit) -> bool:
    empty = not os.path.isfile(edit.path) or not os.path.getsize(edit.path)
    return empty and not edit.deletes and not any(old for old, _ in edit.hunks)


def _stated(activity: Activity) -> list[Edit]:
    patched = (edit for call in activity.line.calls for edit in activity.patched(call) or ())
    return [*activity.request.edits, *patched]


def _edits(activity: Activity, places: Places, unless: Places) -> tuple[list[Edit], list[str]]:
    """One for each file, by its real path."""
    project = activity.project
    edits = _stated(activity)
    edits += [_rewrite(project.absolute(path), text) for path, text in activity.request.contents]
    files, doubts = activity.files("write")
    for file in files:
        call = file.call
        if not call or not file.sure or activity.patched(call) or call.program in _KEEPS_TEXT:
            continue
        for name, _ in matched(project, file, places, unless):
            text, path = shell.printed(call), project.absolute(name, project.root)
            if text and text.known:
                appends = any(appends for _, appends in shell.outputs(call))
                edits.append(Edit(path, hunks=[("", text.text)]) if appends else _rewrite(path, text.text))
            else:
                doubts.append(
                    f"what {call.program or 'the line'} writes to {name} cannot be told; use the editing tool"
                )
    merged: dict[str, Edit] = {}
    for edit in edits:
        path = os.path.realpath(project.absolute(edit.path))
        if places.hold(path) and not unless.hold(path):
            merged[path] = Edit(path, edit.deletes, [*merged.get(path, Edit(path)).hunks, *edit.hunks])
    return list(merged.values()), doubts


def _rewrite(path: str, text: str) -> Edit:
    return Edit(path, hunks=[(text_in(path) or "", text)])
