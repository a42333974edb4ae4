"""Walks a parsed line in the order of execution and lists every call."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from ._calls import SOMEWHERE, Call, Place, Redirect, Word
from ._expand import expand, expand_whole
from ._options import read_options
from ._parser import Unreadable, excerpt
from ._scripts import Scripts
from ._state import UNKNOWN, State, either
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
_SAME_SHELL = frozenset({"eval", "command", "builtin", "time", "source", "."})

# The states after success and after failure.
Outcome = tuple[State, State]


@lru_cache(maxsize=128)
def calls_in(line: str) -> tuple[Call, ...]:
    """Every call that a line may make. Raises Unreadable unless all of them can be named."""
    return Walker(lenient=False).read(line, State())[0]


class Walker:
    """With `lenient`, the line has already run: skip what is unreadable and take the likeliest branch."""

    def __init__(self, lenient: bool) -> None:
        self.lenient = lenient
        self.calls: list[Call] = []
        self.steps = 0
        self.jumps: list[State] = []
        # The names that each function calls.
        self.functions: dict[str, set[str]] = {}
        self.scripts = Scripts()
        self.jobs = 0
        self.variables = Variables(lenient)

    def read(self, line: str, state: State) -> tuple[tuple[Call, ...], State]:
        if len(line) > _MOST_CHARACTERS:
            raise Unreadable(f"it is longer than {_MOST_CHARACTERS:,} characters")
        self.calls, self.steps = [], 0
        try:
            state = self.merge(*self.script(parse(line), state, Place()))
        except RecursionError:
            raise Unreadable("it is nested too deeply") from None
        self.variables.finish()
        return tuple(self.calls), state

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
                good = bad = before.assign("!", job) if self.lenient else before
        return good, bad

    def pipeline(self, pipeline: Pipeline, state: State, place: Place) -> Outcome:
        if len(pipeline.stages) > _LONGEST_PIPELINE:
            raise Unreadable(f"a pipeline has more than {_LONGEST_PIPELINE} commands")
        first = len(self.calls)
        for stage in pipeline.stages:
            decides = place.decides and stage is pipeline.stages[-1] and not pipeline.negated
            sources = (*place.piped_from, *self.calls[first:])
            good, bad = self.statement(stage, state, replace(place, decides=decides, piped_from=sources))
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
            Redirect(r.operator, r.descriptor, word, state.folders)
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
        for script in part.scripts:
            sources = (Call("", (), part.text, state.folders),) if part.text[0] == ">" else place.piped_from
            self.script(parse(script), state, replace(place, decides=False, redirects=(), piped_from=sources))
        return self.variables.expanded(part, state)

    def compound(self, statement: Statement, state: State, place: Place) -> Outcome:
        if statement.kind in ("group", "subshell"):
            outcome = self.script([chain for body in statement.bodies for chain in body], state, place)
            return outcome if statement.kind == "group" else (state, state)
        place = replace(place, decides=False)
        if statement.kind == "function":
            start = state if self.lenient else replace(UNKNOWN, variables=state.in_new_shell().variables)
            first = len(self.calls)
            self.branches(statement, start, place)
            self.functions[statement.name] = {call.name for call in self.calls[first:]}
            self.variables.unstable.update(
                re.findall(r"(\w+)\+?=", statement.source) if not self.lenient else ()
            )
            return state, state
        if statement.kind == "branch":
            state = self.branches(statement, state, place)
            return state, state
        items = [word for parts in statement.words for word in expand(parts, state.values)]
        if statement.kind == "for" and len(items) <= 100 and (self.lenient or all(w.known for w in items)):
            for item in items or [Word("", known=False)]:
                entry = self.variables.assign(statement.name, item, state)
                state = self.merge(self.branches(statement, entry, place), state)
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
            state = self.merge(*self.script(body, state, place), state)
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
        if not self.lenient and (not name.known or name.glob):
            raise Unreadable(f"the program {excerpt(name.text)} is only known at run time; name it")
        if not self.lenient and (name.text in _RESERVED or re.search(r"^=|[\r\v\f]", name.text)):
            raise Unreadable(f"{excerpt(name.text)} is not supported in this place")
        call = replace(site, name=name.text, words=tuple(words[1:]), folders=state.folders)
        self.calls.append(call)
        try:
            inners = inner_commands(call, self.lenient) or self.scripts.run_by(call, self.lenient)
        except Unreadable:
            if not self.lenient:
                raise
            inners = []
        self.scripts.note(call)
        for inner in inners:
            outcome = self.inner(inner, call, state)
            if call.name in _SAME_SHELL:
                return outcome
            if call.name == "trap" and set(call.args[1:]) - {"EXIT", "0"} and _MOVES.search(call.source):
                self.variables.refuse("a trap may change the folder or a variable at any moment")
        if call.name in self.functions and not self.lenient:
            moves = self.functions[call.name] & {"cd", "pushd", "popd", *self.functions}
            state = UNKNOWN if moves else state.in_new_shell().forget(self.variables.unstable)
            return state, state
        return self.builtin(call, state)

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
        return self.script(parse(inner.script), state.in_new_shell() if fresh else state, place)

    def builtin(self, call: Call, state: State) -> Outcome:
        name = call.name
        if name in ("cd", "pushd", "popd"):
            operands = read_options(call.words, "").operands
            home = state.variables.get("HOME") if name == "cd" and not call.place.env else None
            target = operands[0] if operands else Word(home or "", known=bool(home))
            lost = name == "popd" or re.fullmatch(r"[-+]\d*", target.text) or "-n" in call.args
            return state.enter(Word("-", known=False) if lost else target), state
        if name == "exit" and not call.place.redirects and re.fullmatch(r"\d*", " ".join(call.args)):
            return replace(state, dead=True), replace(state, dead=True)
        if name in ("break", "continue", "return"):
            self.jumps.append(state)
        elif name in ("source", ".") and not self.lenient:
            state = state.in_new_shell()
        state = self.variables.builtin(call, state)
        return state, state
