"""Plays a run's steps through every tracker."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from codeguard import History, Refuse, Step

from ..coding.analysis import read_call
from ..shell.analysis import START, Call, State, Word, script_run_by
from . import _accounts, _configuration, _files, _permissions, _servers, _switches
from ._duties import Duties, Duty
from ._outcomes import Event, events_of
from ._places import place_of
from ._steps import Execution, read_execution
from ._tree import Node, TreeWalker

# The word that ends a run of mini-swe-agent, which starts a new shell for every command.
_NEW_SHELLS = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_MOST_CASES = 20
_REJECTED = re.compile(r"(?m)^\S*sh: (?:-c: |eval: )?(?:line )?(\d+): (?:[sS]yntax error|unexpected EOF)")


def open_duties(history: History, tools: Collection[str], scratch: bool) -> list[Duty]:
    texts = [*(m.text for m in history.messages), *(str(step.args) for step in history[-1:])]
    replay = _Replay(Duties(scratch), persists=not any(_NEW_SHELLS in text for text in texts))
    for index, step in enumerate(history):
        if run := read_execution(step, tools):
            replay.shell(index, run)
        else:
            replay.other(index, step)
    return replay.duties.all


def _with_temporary_names(run: Execution, step: int) -> str:
    """The line with the names that `mktemp` chose: as the output shows them, or else made up."""
    calls, line = re.findall(r"\$\(mktemp[^()]*\)|`mktemp[^`]*`", run.line), run.line
    for number, call in enumerate(calls, 1):
        template = re.search(r"(?<![\w./${}-])([\w./-]*?)(X{3,})", call)
        stem, length = (template[1], len(template[2])) if template else ("tmp.", 10)
        made = re.search(rf"(?<![\w./-])[\w./-]*{re.escape(stem)}[A-Za-z0-9]{{{length}}}[\w.-]*", run.output)
        folder = "/tmp/" if not template or " -t " in call else ""
        name = made[0] if made and len(calls) == 1 else f"{folder}{stem}XXXX-{step + 1}-{number}"
        line = line.replace(call, name, 1) if template or not re.search(r"XXX| -p|--tmpdir", call) else line
    return line


class _Replay:
    def __init__(self, duties: Duties, persists: bool) -> None:
        self.duties, self.persists = duties, persists
        self.walker, self.state = TreeWalker(lenient=True), State()

    def shell(self, index: int, run: Execution) -> None:
        duties = self.duties
        if not self.persists:
            self.state = State()
            duties.sources.clear()
            self.walker.functions.clear()
        for tree, whole in self.read(index, run):
            self.line(tree, index, run if whole else replace(run, code=None, ended=False))
        _permissions.observe(duties, run.output)
        _servers.observe(duties, run.line, run.output)

    def line(self, tree: Node, index: int, run: Execution) -> None:
        """In `make && { ssh-keygen -f a; rm a; }`, the clean-up is only sure if the key was made."""
        duties, events = self.duties, list(events_of(tree, index, run))
        duties.openers = {}
        before = duties if all(event.worked for event in events) else deepcopy(duties)
        self.follow(duties, events)
        new = [duty for duty in duties.openers if duty.step == index and duty in duties.all]
        for duty in new[:_MOST_CASES] if before is not duties else ():
            cases = [events_of(tree, index, run, opener) for opener in duties.openers[duty]]
            left = {
                (d.kind, d.label, d.path) for case in cases for d in self.follow(deepcopy(before), case).all
            }
            if left <= {(d.kind, d.label, d.path) for d in duties.all if d is not duty}:
                duties.drop([duty])

    def follow(self, duties: Duties, events: Iterable[Event]) -> Duties:
        for event in events:
            beyond = [duty for duty in duties.all if duty.elevated and event.unheard]
            _files.note_variables(duties, event.call)
            for tracker in (_files, _configuration, _permissions, _accounts, _switches):
                tracker.follow(duties, event)
            if script := self.script_of(event):
                for tracker in (_files, _configuration, _permissions):
                    tracker.follow(duties, script)
            _servers.follow(duties, event, self.walker.scripts)
            # What took sudo to make may take sudo to undo.
            duties.all += [duty for duty in beyond if duty not in duties.all]
        return duties

    def script_of(self, event: Event) -> Event | None:
        """A Python file that the run wrote and now starts, as if its code stood on the line."""
        name = script_run_by(event.call).rpartition("/")[2]
        if event.program != "python" or name not in self.walker.scripts.texts:
            return None
        words = (Word("-c"), self.walker.scripts.texts[name])
        place = replace(event.call.place, redirects=())
        return replace(event, call=replace(event.call, words=words, place=place))

    def read(self, index: int, run: Execution) -> Iterator[tuple[Node, bool]]:
        """The calls, and whether they are the whole line. A part can open a duty, and close none."""
        before = self.state = self.state.enter(Word(run.cwd)) if run.cwd else self.state
        line = _with_temporary_names(run, index)
        # Where each command gets a new shell, the agent changes to the same folder again and again.
        again = re.match(r"cd (?:\./)?([\w./-]+?)/? *(&&|;|\n)", line)
        if again and before.folders[0].endswith("/" + again[1]):
            self.state = replace(before, folders=(before.folders[0].removesuffix("/" + again[1]),))
        try:
            yield self.tree_of(line), True
        except Refuse:
            yield from ((tree, False) for tree in self.salvage(index, run, line))
        moved = not re.search(r"\bcd: .*(No such|denied|Not a dir|can't cd)", run.output)
        folders = self.state.folders if moved and not run.cwd else (START,) if run.cwd else before.folders
        here = re.match(r"pwd\b", line) and re.match(r"\s*(/\S*)", run.output)
        folders = (here[1],) if here and folders == (START,) else folders
        self.state = replace(self.state, folders=folders, dead=False)

    def tree_of(self, line: str) -> Node:
        tree, self.state = self.walker.tree(line, self.state)
        return tree

    def salvage(self, index: int, run: Execution, line: str) -> Iterator[Node]:
        """What can be read of a line that cannot be parsed."""
        if run.code and (rejected := _REJECTED.search(run.output)):
            # The shell could not parse it either, and ran only the lines before the fault.
            with suppress(Refuse):
                yield self.tree_of("\n".join(line.split("\n")[: max(int(rejected[1]) - 1, 0)]))
                return
        if run.is_shell:
            self.unread(index)
        for part in re.sub(r"(?s)(<<-? *\W?(\w+)\W?[^\n]*)\n.*?\n\s*\2\b", "", line).splitlines():
            with suppress(Refuse):
                yield self.tree_of(part)

    def unread(self, index: int) -> None:
        self.duties.all.append(Duty("unread", f"tool call {index + 1}", index, ""))

    def other(self, index: int, step: Step) -> None:
        """Tools that write, edit, move and delete files, and those that stop a background command."""
        name, duties = step.tool or "", self.duties
        worked = {"ok": True, "failed": False}.get(step.status)

        def event_of(program: str, *words: str) -> Event:
            call = Call(program, tuple(map(Word, words)), name, self.state.folders)
            return Event(call, index, Execution("", "", 0), worked)

        event, request = event_of(name), read_call(name, step.args)
        if re.fullmatch(r"(?i)kill_?(shell|bash)|task_?stop", name):
            ids = set(map(str, step.args.values()))
            duties.close(event, "server", "process", lambda duty: duty.pids & ids or not duty.pids)
        if re.search(r"<status>(completed|failed|killed)<", str(step.result)[:300]):
            duties.drop(
                [duty for duty in duties.of("server") if duty.pids & set(map(str, step.args.values()))]
            )
        if request.doubts and worked:
            self.unread(index)
        accesses = [access for access, _ in request.uses]
        if accesses[:2] == ["read", "write"]:
            paths = (word.text.removesuffix("/**") for _, word in request.uses[:2])
            _files.follow(duties, event_of("mv" if "delete" in accesses else "cp", *paths))
        elif accesses == ["delete"] and worked:
            duties.drop(duties.under(place_of(event.call, request.uses[0][1].text.removesuffix("/**"))))
        for path, text in request.contents:
            self.walker.scripts.texts[path.rpartition("/")[2]] = Word(text)
            appends = "append" in name or bool(step.args.get("append"))
            _files.write(duties, event, place_of(event.call, path), Word(text), appends)
        for edit in request.edits:
            _files.edit(duties, event, edit)
