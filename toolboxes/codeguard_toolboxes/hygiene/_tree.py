"""Keeps the shape of a line while the shell toolbox walks it: which call stands in which chain or branch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile

from codeguard import Refuse

from ..shell.analysis import Call, Chain, Inner, Part, Pipeline, Place, State, Statement, Walker


@dataclass
class Node:
    """A piece of syntax, with its calls and smaller pieces in order. Loops and functions are unrolled."""

    syntax: list[Chain] | Pipeline | Statement | Inner | None
    parts: list["Node | Call"] = field(default_factory=list)
    # For what a wrapper or a trap runs, the call of that wrapper or trap.
    caller: Call | None = None
    # It is the script of a `$(...)` that stands directly in a word.
    plain: bool = False

    @property
    def nodes(self) -> list["Node"]:
        return [part for part in self.parts if isinstance(part, Node)]

    def walk(self) -> Iterator["Node | Call"]:
        for part in self.parts:
            yield part
            yield from part.walk() if isinstance(part, Node) else ()

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.walk() if isinstance(part, Call)]


class TreeWalker(Walker):
    def tree(self, line: str, state: State) -> tuple[Node, State]:
        """The root holds the line's script, and then its exit traps."""
        self.open, self.placed = [Node(None)], 0
        calls, state = self.read(line, state)
        if any(call.name in ("{", "}") for call in calls):
            raise Refuse("the grammar took a reserved word for a program")
        return self.open[0], state

    @contextmanager
    def within(self, node: Node) -> Iterator[None]:
        self.open[-1].parts += [*self.calls[self.placed :], node]
        self.open, self.placed = [*self.open, node], len(self.calls)
        yield
        node.parts += self.calls[self.placed :]
        self.open, self.placed = self.open[:-1], len(self.calls)

    def script(self, chains: list[Chain], state: State, place: Place) -> tuple[State, State]:
        with self.within(Node(chains)):
            return super().script(chains, state, place)

    def pipeline(self, pipeline: Pipeline, state: State, place: Place) -> tuple[State, State]:
        with self.within(Node(pipeline)):
            return super().pipeline(pipeline, state, place)

    def statement(self, statement: Statement, state: State, place: Place) -> tuple[State, State]:
        with self.within(Node(statement)):
            return super().statement(statement, state, place)

    def substitute(self, part: Part, state: State, place: Place) -> State:
        state = super().substitute(part, state, place)
        if part.kind == "output":
            self.open[-1].nodes[-1].plain = True
        return state

    def inner(self, inner: Inner, call: Call, state: State) -> tuple[State, State]:
        if call.name == "trap":
            # It runs in the folder where it was set, unless the line went on to another.
            since = takewhile(lambda other: other.words is not call.words, reversed(self.calls))
            stayed = not any(other.name in ("cd", "pushd", "popd") for other in since)
            inner = replace(inner, folder=None) if stayed else inner
        with self.within(Node(inner, caller=call)):
            return super().inner(inner, call, state)
