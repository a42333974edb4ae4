"""Whether a command has succeeded since the last edit."""

import os
import re
from collections.abc import Iterator, Mapping

from codeguard import History, Step

from ..shell import analysis as shell
from ..shell.analysis import Call, File, options_of
from ._activity import Activity
from ._places import Places, matched
from ._project import Project, is_under
from ._pushes import only_after

# These run their command once, here, and end as it does.
_TRANSPARENT = re.compile(
    r"env|time|timeout|nice|command|exec|stdbuf|xvfb-run|cross-env|(ba|z|da)?sh|python[\d.]*|coverage|npx|bunx"
    r"|uvx?|poetry|pipenv|pdm|hatch|rye|pixi|conda|bundle|p?npm|yarn|docker|docker-compose|podman"
)
_RUNS_NOTHING = frozenset(
    "--version -V --help -h --collect-only --co --dry-run --list --listTests --no-run --fixtures --markers "
    "--setup-plan --just-print -list --showConfig -DskipTests --if-present".split()
)
_EXIT = re.compile(
    r"(?im)^\W*(?:process exited with code|exit code:?) *(-?\d+)|^process running with session"
)
_REWRITES = frozenset({"--write", "--fix", "-w", "-i", "--in-place", "fmt", "format", "fix"})


def past(project: Project, history: History) -> Iterator[tuple[Step, Activity]]:
    """The steps that may have had an effect, latest first."""
    for step in reversed(history):
        activity = Activity(project, {"tool": step.tool, "args": step.args}, disk=False)
        # A command that fails may have done part of its work.
        if step.status != "failed" or activity.request.command is not None:
            yield step, activity


def done(project: Project, history: History) -> list[Activity]:
    """The calls that succeeded, oldest first."""
    return [activity for step, activity in past(project, history) if step.status == "ok"][::-1]


def skill_used(project: Project, history: History, name: str) -> bool:
    """By a host's tool for skills, by reading its file as Codex does, or by the user's command for it."""
    name = name.lstrip("/$")
    for activity in done(project, history):
        tool, args = activity.action["tool"], activity.action["args"]
        loaded = str(args.get("skill") or args.get("name")) if tool in ("Skill", "activate_skill") else ""
        read = (file.word.text for file in activity.files("read")[0] if file.sure)
        if name in (loaded, re.sub(".*[:/]", "", loaded)) or any(
            p.endswith(f"/{name}/SKILL.md") for p in read
        ):
            return True
    typed = (message.text.split()[:1] for message in history.messages if message.role == "user")
    return any(words in ([f"/{name}"], [f"${name}"]) for words in typed)


def is_check(activity: Activity, call: Call, checks: list[str]) -> bool:
    real = not (_RUNS_NOTHING & set(call.args)) and not (
        call.program == "make" and {"-n", "-i"} & set(call.args)
    )
    direct = all(map(_TRANSPARENT.fullmatch, call.place.wrappers)) and not call.place.background
    here = is_under(os.path.normpath(activity.folder(call.folders[0])), activity.project.root)
    return (
        real
        and direct
        and (here or bool(call.place.remote))
        and any(shell.begins_with(call, check) for check in checks)
    )


def passed(project: Project, history: History, checks: list[str], files: Places | None) -> bool:
    for step, activity in past(project, history):
        if activity.line.doubts:
            return False
        calls = activity.line.calls
        edits = edit_positions(activity, files)
        cut_short = any(call.program in ("exit", "trap", "exec") for call in calls[:-1])
        for index, call in enumerate(calls):
            if (
                call.place.decides
                and is_check(activity, call, checks)
                and all(edit <= index for edit in edits)
            ):
                # The latest run counts: a failure after a success is a failure.
                return _ended_well(step) and not cut_short
        if edits:
            return False
    return False


def unchecked(
    activity: Activity, history: History, gated: list[Call], checks: list[str], files: Places | None
) -> list[Call]:
    """The gated calls that would run without a check having succeeded, earlier or in their own line."""
    calls, edits = activity.line.calls, edit_positions(activity, files) if gated else []

    def is_checked(call: Call) -> bool:
        at = calls.index(call)
        last = max((edit for edit in edits if edit < at), default=None)
        here = any(
            is_check(activity, c, checks) and only_after(c, call) for c in calls[max(last or 0, 0) : at]
        )
        return here or (last is None and passed(activity.project, history, checks, files))

    return [call for call in gated if not is_checked(call)]


def edit_positions(activity: Activity, files: Places | None) -> list[int]:
    """The numbers of the calls in a line that change the project's files; -1 for a file tool or a doubt."""
    written, doubts = activity.files("write", "delete")
    calls, project = activity.line.calls, activity.project
    positions = [
        calls.index(file.call) if file.call else -1
        for file in written
        if is_under(file.word.text, project.root) and _edits(file) and _counts(project, file, files)
    ]
    return positions + [max(len(calls) - 1, 0)] * bool(doubts)


def _edits(file: File) -> bool:
    if file.call is None:
        return True
    if file.call.program == "git":
        found = options_of(file.call)
        return found.names[0] in shell.CHANGES_FILES and not (found.has("-b", "-c") and not found.names[1:])
    logs = re.search(r"\.(log|out|txt)$", file.word.text) and file.call.program == "tee"
    return (file.sure and not logs and file.call.program != "mkdir") or bool(_REWRITES & set(file.call.args))


def _counts(project: Project, file: File, files: Places | None) -> bool:
    whole = project.shown(file.word.text) == "." or not file.sure
    return files is None or whole or any(matched(project, file, files, Places(project, [])))


def _ended_well(step: Step) -> bool:
    """A command that has only been started has not succeeded."""
    result = step.result
    if (
        not step.succeeded
        or step.tool == "Monitor"
        or any(step.args.get(k) for k in ("run_in_background", "is_background"))
    ):
        return False
    if isinstance(result, Mapping):
        bad = ("backgroundTaskId", "taskId", "interrupted", "exit_code", "exitCode", "returncode", "error")
        if any(result.get(key) for key in bad):
            return False
        result = result.get("llmContent") or result.get("output")
    return not isinstance(result, str) or all(code == "0" for code in _EXIT.findall(result))
