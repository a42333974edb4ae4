"""Plays a run's steps through every tracker."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from codeguard import History, Refuse, Step

from ..shell._calls import START, Call, Word
from ..shell._flow import Walker
from ..shell._state import State
from . import _accounts, _configuration, _files, _permissions, _servers, _switches
from ._books import Books, Duty
from ._outcomes import Event, events_of
from ._places import place_of
from ._steps import Execution, read_execution, read_result

_MKTEMP = re.compile(r"\$\(mktemp[^()]*\)")


def open_duties(history: History, tools: Collection[str]) -> list[Duty]:
    replay = _Replay()
    for index, step in enumerate(history):
        if run := read_execution(step, tools):
            replay.shell(index, run)
        else:
            replay.other(index, step)
    duties = replay.books.duties
    return [duty for duty in duties if not any(_settles(other, duty) for other in duties)]


def _settles(duty: Duty, lesser: Duty) -> bool:
    """Deleting a file also settles its permissions, and deleting an account its rights."""
    if lesser.kind == "permission":
        return duty.kind in ("secret", "dump") and duty.path == lesser.path
    return lesser.kind == "privilege" and duty.kind == "account" and duty.names <= lesser.names


def _with_temporary_names(run: Execution) -> str:
    """The line with the name that `mktemp` chose, where the output shows it."""
    calls = _MKTEMP.findall(run.line)
    if len(calls) != 1:
        return run.line
    template = re.search(r"([\w./-]*?)(X{3,})", calls[0])
    stem, length = (template[1], len(template[2])) if template else ("tmp.", 10)
    made = re.search(rf"(?<![\w./-])[\w./-]*{re.escape(stem)}[A-Za-z0-9]{{{length}}}[\w.-]*", run.output)
    return run.line.replace(calls[0], made[0]) if made else run.line


class _Replay:
    def __init__(self) -> None:
        self.books, self.walker, self.state = Books(), Walker(lenient=True), State()

    def shell(self, index: int, run: Execution) -> None:
        books = self.books
        for calls in self.read(run):
            wrappers = {name for call in calls for name in call.place.wrappers}
            for event in events_of(calls, index, run):
                _files.note_variables(books, event.call)
                for tracker in (_files, _configuration, _permissions, _accounts, _switches):
                    tracker.follow(books, event)
                wraps = event.call.program in wrappers - set(event.call.place.wrappers[-1:])
                _servers.follow(books, event, self.walker.scripts, wraps)
        _permissions.observe(books, run.output)
        _servers.observe(books, run.line, run.output)

    def read(self, run: Execution) -> Iterator[tuple[Call, ...]]:
        before = self.state = self.state.enter(Word(run.cwd)) if run.cwd else self.state
        line = _with_temporary_names(run)
        # Where each command gets a new shell, the agent changes to the same folder again and again.
        again = re.match(r"cd (?:\./)?([\w./-]+?)/? *(&&|;|\n)", line)
        if again and before.folders[0].endswith("/" + again[1]):
            self.state = replace(before, folders=(before.folders[0].removesuffix("/" + again[1]),))
        try:
            calls, self.state = self.walker.read(line, self.state)
            yield calls
        except Refuse:
            # Syntax that cannot be read as a whole may still have plain lines, outside its here-documents.
            for part in re.sub(r"(?s)(<<-? *\W?(\w+)\W?[^\n]*)\n.*?\n\s*\2\b", "", line).splitlines():
                try:
                    calls, self.state = self.walker.read(part, self.state)
                    yield calls
                except Refuse:
                    continue
        moved = not re.search(r"\bcd: .*(No such|denied|Not a dir|can't cd)", run.output)
        folders = self.state.folders if moved and not run.cwd else (START,) if run.cwd else before.folders
        if (
            folders == (START,)
            and re.match(r"pwd\b", line)
            and (here := re.match(r"\s*(/\S*)\n?", run.output))
        ):
            folders = (here[1],)
        self.state = replace(self.state, folders=folders, dead=False)

    def other(self, index: int, step: Step) -> None:
        """Tools that write and edit files, and those that stop a background command."""
        args, name = step.args, step.tool or ""
        path = next(
            (args[key] for key in ("file_path", "path", "filename", "target_file") if key in args), None
        )
        worked = None if step.status in ("pending", "unknown") else step.succeeded
        run = Execution("", read_result(step.result)[0], 0, "", False)
        call = Call(name, (), f"{name} {path}", self.state.folders)
        event = Event(call, index, run, worked)
        if re.fullmatch(r"(?i)kill_?(shell|bash)|task_?stop", name):
            ids = set(map(str, args.values()))
            self.books.close(event, "server", "process", lambda duty: duty.pids & ids or not duty.pids)
        if not isinstance(path, str):
            return
        place = place_of(call, path)
        text = next((args[key] for key in ("content", "file_text", "contents") if key in args), None)
        old, new = (args.get(f"{age}_string", args.get(f"{age}_str")) for age in ("old", "new"))
        if isinstance(text, str):
            self.walker.scripts.texts[place.rpartition("/")[2]] = Word(text)
            _files.write(self.books, event, place, text, appends="append" in name or bool(args.get("append")))
        elif isinstance(old, str):
            _configuration.edited(self.books, event, place, old, new if isinstance(new, str) else "")
        elif worked and re.search(r"(?i)delete|remove", name):
            self.books.drop(self.books.under(place))
