"""Walks a parsed line in the order of execution and lists every call."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from ._calls import SOMEWHERE, Call, Place, Redirect, Word
from ._expand import expand, expand_whole
from ._harmless import unlisted_option
from ._options import read_options
from ._outputs import name_read, output_of
from ._parser import Unreadable, excerpt
from ._scripts import Scripts
from ._state import PIPEFAIL, TOP_LEVEL, UNKNOWN, USUAL_TMPDIR, State, either
from ._syntax import Chain, Pipeline, Statement, parse
from ._variables import DECLARERS, Variables, assignment
from ._words import Part
from ._wrappers import Inner, inner_commands

_MOST_CHARACTERS = 200_000
_MOST_STEPS = 5000
_DEEPEST = 24
_LONGEST_PIPELINE = 64
_RESERVED = frozenset({"{", "}", "!", "if", "then", "else", "elif", "fi", "do", "done", "for", "while"})
_RESERVED |= {"until", "case", "esac", "select", "function"}
_MOVES = re.compile(r"=|\b(cd|pushd|popd|read|printf|eval|source)\b")
# Where `cd -` and `popd` lead.
_PREVIOUS = {"cd": "OLDPWD", "popd": "(pushed)"}
_SAME_SHELL = frozenset({"eval", "command", "builtin", "time", "source", "."})

# The states after success and after failure.
Outcome = tuple[State, State]


@dataclass(frozen=True)
class Line:
    """Every call that a line is seen to make, and the causes for which it may make others."""

    calls: tuple[Call, ...] = ()
    doubts: tuple[str, ...] = ()


def read_line(
    command: object, is_folder: Callable[[str], bool] | None = None, top_level: str | None = None
) -> Line:
    """Read a string, or a list of arguments. Facts from the disk settle a `cd` and git's top level."""
    if isinstance(command, list | tuple) and all(isinstance(word, str) for word in command):
        command = " ".join("'" + word.replace("'", "'\\''") + "'" for word in command)
    if not isinstance(command, str):
        return Line(doubts=(f"it must be a string or a list of strings, not {type(command).__name__}",))
    line, entered = _walk(command, frozenset(), top_level)
    folders = frozenset(filter(is_folder, entered)) if is_folder else None
    return _walk(command, folders, top_level)[0] if folders else line


@lru_cache(maxsize=128)
def _walk(command: str, folders: frozenset[str], top_level: str | None) -> tuple[Line, set[str]]:
    walker, state = Walker(lenient=False, folders=folders), State().assign(USUAL_TMPDIR, "")
    try:
        walker.read(command, state.assign(TOP_LEVEL, top_level) if top_level else state)
    except Unreadable as doubt:
        walker.doubts.append(doubt.cause)
    return Line(tuple(walker.calls), tuple(dict.fromkeys(walker.doubts))), walker.entered


class Walker:
    """With `lenient`, the line has already run: skip what is unreadable and take the likeliest branch."""

    def __init__(self, lenient: bool, folders: frozenset[str] = frozenset()) -> None:
        self.lenient = lenient
        # The folders that are known to exist, and those that the line tries to enter.
        self.folders = folders
        self.entered: set[str] = set()
        self.doubts: list[str] = []
        self.calls: list[Call] = []
        self.steps = 0
        self.jumps: list[State] = []
        self.functions: dict[str, list[tuple[Statement, Place]]] = {}
        # The statements that are sure to run in the line's own shell, by identity.
        self.certain: set[int] = set()
        self.called: set[str] = set()
        self.running: list[str] = []
        self.scripts = Scripts()
        self.jobs = 0
        # What each shell of the line runs at its exit, with the state in which that was set.
        self.traps: dict[object, tuple[list[Inner], Call, State]] = {}
        self.variables = Variables(lenient)

    def read(self, line: str, state: State) -> tuple[tuple[Call, ...], State]:
        if len(line) > _MOST_CHARACTERS:
            raise Unreadable(f"it is longer than {_MOST_CHARACTERS:,} characters")
        self.calls, self.steps, self.running, self.traps = [], 0, [], {}
        try:
            chains = parse(line)
            firsts = [chain.pipelines[0].stages for chain in chains if not chain.background]
            self.certain = {id(stages[0]) for stages in firsts if len(stages) == 1 and "unset" not in line}
            state = self.merge(*self.script(chains, state, Place()))
            for inners, call, then in list(self.traps.values()):
                site = replace(call, place=replace(call.place, decides=False))
                for inner in inners:
                    self.inner(inner, site, replace(then, variables={**then.variables, **state.variables}))
            self.uncalled(exported="-f" in line and "export" in line)
        except RecursionError:
            raise Unreadable("it is nested too deeply") from None
        self.variables.finish()
        return tuple(self.calls), state

    def uncalled(self, exported: bool) -> None:
        """A function that the line only defines may be called later, with anything and from anywhere."""
        for name in [] if self.lenient else list(self.functions):
            if exported or name not in self.called:
                site = Call(name, (), name, UNKNOWN.folders, self.functions[name][0][1])
                self.function(site, replace(UNKNOWN, variables={"HOME": "~"}))

    def merge(self, *states: State) -> State:
        return next((s for s in states if not s.dead), states[0]) if self.lenient else either(*states)

    def script(self, chains: list[Chain], state: State, place: Place) -> Outcome:
        if len(place.route) + len(place.wrappers) > _DEEPEST:
            raise Unreadable("it is nested too deeply")
        good = bad = state
        for chain in chains:
            self.steps += 1
            number, before = self.steps, self.merge(good, bad)
            good = bad = before
            self.jobs += chain.background
            job = f"job{self.jobs}x" if chain.background else place.job
            for index, pipeline in enumerate(chain.pipelines):
                masked = any(later.operator == "||" for later in chain.pipelines[index:])
                here = replace(
                    place,
                    route=(*place.route, (number, index, pipeline.operator)),
                    decides=place.decides and chain is chains[-1] and not (masked or chain.background),
                    gates=not masked,
                    background=place.background or chain.background,
                    job=job,
                )
                if pipeline.operator == "||":
                    passed, bad = self.pipeline(pipeline, bad, here)
                    good = self.merge(good, passed)
                else:
                    good, failed = self.pipeline(pipeline, good, here)
                    bad = self.merge(failed, bad) if index else failed
            if chain.background:
                good = bad = before.assign("!", job if self.lenient else f"%{self.jobs}")
        return good, bad

    def pipeline(self, pipeline: Pipeline, state: State, place: Place) -> Outcome:
        if len(pipeline.stages) > _LONGEST_PIPELINE:
            raise Unreadable(f"a pipeline has more than {_LONGEST_PIPELINE} commands")
        first = len(self.calls)
        for stage in pipeline.stages:
            counts = stage is pipeline.stages[-1] or PIPEFAIL in state.variables
            counts = counts and not pipeline.negated
            sources = (*place.piped_from, *self.calls[first:])
            good, bad = self.statement(
                stage,
                state,
                replace(
                    place, decides=place.decides and counts, gates=place.gates and counts, piped_from=sources
                ),
            )
        if len(pipeline.stages) > 1:
            # Some shells run the last stage themselves, and others in a subshell.
            good = bad = self.merge(state, good, bad)
        return (bad, good) if pipeline.negated else (good, bad)

    def statement(self, statement: Statement, state: State, place: Place) -> Outcome:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise Unreadable("it holds too many commands; split it up")
        first = len(self.calls)
        for parts in (*statement.words, *(r.target for r in statement.redirections)):
            for part in parts:
                state = self.substitute(part, state, place)
        redirects = [
            Redirect(r.operator, r.descriptor, word, state.folders, bool(place.remote))
            for r in statement.redirections
            for word in (
                [expand_whole(r.target, state.values)]
                if "<<" in r.operator
                else expand(r.target, state.values)
            )
        ]
        place = replace(place, redirects=(*place.redirects, *redirects))
        if statement.kind == "simple":
            return self.simple(statement, state, place, tuple(self.calls[first:]))
        if redirects:
            self.calls.append(Call("", (), statement.source, state.folders, place))
        good, bad = self.compound(statement, state, place)
        return good, self.merge(bad, state) if redirects else bad

    def substitute(self, part: Part, state: State, place: Place) -> State:
        first = len(self.calls)
        for script in part.scripts:
            sources = (Call("", (), part.text, state.folders),) if part.text[0] == ">" else place.piped_from
            self.script(parse(script), state, replace(place, decides=False, redirects=(), piped_from=sources))
        if part.kind == "output" and not self.lenient:
            output = output_of(self.calls[first:], state)
            state = state.forget([part.text]) if output is None else state.assign(part.text, output)
        return self.variables.expanded(part, state)

    def compound(self, statement: Statement, state: State, place: Place) -> Outcome:
        if statement.kind in ("group", "subshell"):
            outcome = self.script([chain for body in statement.bodies for chain in body], state, place)
            return outcome if statement.kind == "group" else (state, state)
        place = replace(place, decides=False)
        if statement.kind == "function":
            self.functions.setdefault(statement.name, []).append((statement, place))
            return state, state
        if statement.kind == "branch":
            state = self.branches(statement, state, place)
            return state, state
        items = [word for parts in statement.words for word in expand(parts, state.values)]
        if statement.kind == "for" and len(items) <= 100 and (self.lenient or all(w.known for w in items)):
            for item in items or [Word("", known=False)]:
                # A glob stands for any number of rounds.
                for _ in range(1 + (item.glob and not self.lenient)):
                    entry = self.variables.assign(statement.name, item, state)
                    before, state = state, self.merge(self.branches(statement, entry, place), state)
                    if state == before:
                        break
                    if item.glob and state.folders != before.folders and not self.lenient:
                        state = replace(state, folders=(SOMEWHERE,))
            return state, state
        if statement.name:
            written = tuple(part for parts in statement.words for part in parts)
            state = self.variables.assign(statement.name, Word("", known=False), state, written)
        while True:
            first = len(self.calls)
            after = either(state, self.branches(statement, state, place))
            if after == state or self.lenient:
                return after, after
            # A later round starts from what this one leaves, so walk again without what changed.
            del self.calls[first:]
            state = after if after.folders == state.folders else replace(after, folders=(SOMEWHERE,))

    def branches(self, statement: Statement, state: State, place: Place) -> State:
        first = len(self.jumps)
        for body in statement.bodies:
            # The test of a `while` always runs.
            tested = body is statement.bodies[0] and statement.source.startswith("while") and not self.lenient
            state = self.merge(*self.script(body, state, place), *([] if tested else [state]))
        return self.merge(state, *self.jumps[first:])

    def simple(
        self, statement: Statement, state: State, place: Place, substituted: tuple[Call, ...]
    ) -> Outcome:
        written, assigned = list(statement.words), state
        reads = any(parts == (Part("text", "read"),) for parts in written[1:2])
        while written and (pair := assignment(written[0], assigned)):
            parts = written.pop(0)
            if not (reads and pair[0] == "IFS"):
                assigned = self.variables.assign(*pair, assigned, parts)
                place = replace(place, env=(*place.env, pair))
        declares = bool(written) and written[0][0].text in DECLARERS
        words: list[Word] = []
        for parts in written:
            if declares and (pair := assignment(parts, state)):
                words.append(replace(pair[1], text=f"{pair[0]}={pair[1].text}"))
            else:
                words += expand(parts, state.values)
        if not words:
            self.calls.append(Call("", (), statement.source, state.folders, place, substituted))
            return assigned, assigned
        good, bad = self.call(words, state, Call("", (), statement.source, state.folders, place, substituted))
        changed = [name for name, _ in place.env]
        return (good, bad) if self.lenient else (good.forget(changed), bad.forget(changed))

    def call(self, words: Sequence[Word], state: State, site: Call) -> Outcome:
        name = words[0]
        call = replace(site, name=name.text, words=tuple(words[1:]), folders=state.folders)
        if not self.lenient and (not name.known or name.glob):
            self.calls.append(replace(call, name="", words=()))
            return self.give_up(f"the program {excerpt(name.text)} is only known at run time; name it")
        if not self.lenient and (name.text in _RESERVED or re.search(r"^=|[\r\v\f]", name.text)):
            raise Unreadable(f"{excerpt(name.text)} is not supported in this place")
        if call.name not in self.functions:
            return self.program(call, state)
        outcome = self.function(call, state)
        if self.lenient:
            return outcome
        # A definition that may not have run, or that another shell lacks, leaves the name to a program.
        if call.place.wrappers or not any(id(d) in self.certain for d, _ in self.functions[call.name]):
            good, bad = self.program(call, state)
            return either(good, outcome[0]), either(bad, outcome[1])
        return outcome

    def program(self, call: Call, state: State) -> Outcome:
        self.calls.append(call)
        if not self.lenient and (option := unlisted_option(call)):
            self.doubts.append(f"what {excerpt(option)} makes {call.program} do is not known")
        try:
            inners = inner_commands(call) or self.scripts.run_by(call, self.lenient)
        except Unreadable as doubt:
            if not self.lenient:
                outcome = self.give_up(doubt.cause)
                return outcome if call.name in (*_SAME_SHELL, "trap", "alias") else (state, state)
            inners = []
        self.scripts.note(call)
        if self.lenient and call.name == "trap":
            if {"EXIT", "0"} & set(call.args[1:]):
                self.traps[call.place.wrappers, call.place.route[:-1]] = (list(inners), call, state)
            return state, state
        for inner in inners:
            outcome = self.inner(inner, call, state)
            if call.name in _SAME_SHELL:
                return outcome
            if call.name == "trap" and set(call.args[1:]) - {"EXIT", "0"} and _MOVES.search(call.source):
                self.variables.refuse("a trap may change the folder or a variable at any moment")
        return self.builtin(call, state)

    def give_up(self, cause: str) -> Outcome:
        """Go on past a command that may have done anything, since what follows may be plainly forbidden."""
        self.doubts.append(cause)
        state = replace(UNKNOWN, variables={"HOME": "~"})
        return state, state

    def function(self, call: Call, state: State) -> Outcome:
        """Follow a call of a function that the line defines."""
        definitions = self.functions[call.name][-1 if self.lenient else 0 :]
        self.calls.append(replace(call, name="", words=()))
        if call.name in self.running:
            return self.give_up(f"the function {excerpt(call.name)} calls itself")
        self.called.add(call.name)
        self.running.append(call.name)
        self.variables.locals.append(set())
        place = call.place if self.lenient else replace(call.place, decides=False)
        entry = state.given(call.words, 1).forget(name for name, _ in place.env)
        ends = [self.branches(definition, entry, place) for definition, _ in list(definitions)]
        self.running.pop()
        after = (ends[0] if self.lenient else either(state, *ends)).forget(self.variables.locals.pop())
        return after, after

    def inner(self, inner: Inner, call: Call, state: State) -> Outcome:
        outer = call.place
        for name, value in inner.env:
            self.variables.vet(name, value)
        place = replace(
            outer,
            wrappers=(*outer.wrappers, call.program),
            env=(*outer.env, *inner.env),
            background=outer.background or inner.background,
            remote=inner.remote or outer.remote,
        )
        state = state.enter(inner.folder) if inner.folder else state
        state = state.forget(name for name, _ in place.env)
        if inner.script is None:
            if len(place.wrappers) > _DEEPEST:
                raise Unreadable("it is nested too deeply")
            return (
                self.call(inner.words, state, replace(call, place=place)) if inner.words else (state, state)
            )
        if call.stdin and call.stdin.text == inner.script:
            place = replace(place, redirects=tuple(r for r in place.redirects if "<<" not in r.operator))
        fresh = call.name not in _SAME_SHELL and not self.lenient
        state = state.in_new_shell().given(inner.arguments, 0) if fresh else state
        return self.script(parse(inner.script), state, place)

    def builtin(self, call: Call, state: State) -> Outcome:
        name = call.name
        if name in ("cd", "pushd", "popd"):
            operands = read_options(call.words, "").operands
            home = state.variables.get("HOME") if name == "cd" and not call.place.env else None
            target = operands[0] if operands else Word(home or "", known=bool(home))
            back = (
                state.variables.get(_PREVIOUS.get(name, "")) if call.args == ["-"] * (name == "cd") else None
            )
            target = Word(back) if back else target
            # The folder stays a glob, and so do the paths in it.
            target = replace(target, glob=False) if "**" not in target.text and not self.lenient else target
            lost = (name == "popd" and not back) or re.fullmatch(r"[-+]\d*", target.text) or "-n" in call.args
            moved = state.enter(Word("-", known=False) if lost else target).forget(
                _PREVIOUS.values() if name != "cd" else ["OLDPWD"]
            )
            if "PWD" in state.values and not self.lenient:
                moved = moved.assign("OLDPWD", state.folders[0])
                moved = moved.assign(_PREVIOUS["popd"], state.folders[0]) if name == "pushd" else moved
            return moved, replace(state, dead=state.dead or self.exists(moved.folders))
        if name in ("set", "shift"):
            options = re.fullmatch(r"([-+][a-zA-Z]+( \w+)? ?)*", " ".join(call.args)) and name == "set"
            state = state.forget([PIPEFAIL]) if "+" in "".join(call.args) else state
            if options and "pipefail" in call.args and "+" not in "".join(call.args):
                state = state.assign(PIPEFAIL, "")
            sets = not options or any(
                w[0] not in "-+" and not v.endswith("o") for v, w in pairwise(call.args)
            )
            state = state.given((), 1) if sets else state
        if name == "exit" and not call.place.redirects and re.fullmatch(r"\d*", " ".join(call.args)):
            return replace(state, dead=True), replace(state, dead=True)
        if name in ("break", "continue", "return"):
            self.jumps.append(state)
        elif name in ("source", ".") and not self.lenient:
            state = state.in_new_shell()
        state = self.variables.builtin(call, state)
        if name == "read" and not self.lenient and (pair := name_read(call)):
            state = self.variables.assign(*pair, state)
        return state, state

    def exists(self, folders: tuple[str, ...]) -> bool:
        """Whether a `cd` to these cannot fail."""
        removed = any(call.program in ("rm", "rmdir", "mv", "chmod", "find") for call in self.calls)
        self.entered.update(folders)
        return not removed and self.folders.issuperset(folders)
