"""What a Python expression may be, as far as can be told without running it.

Text is a template. A part that is known only at run time is a hole, and each hole records the most
dangerous kind of text that the code could have put there. Values from the database and from the host
count as numbers: they are data, not the agent's words.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum

from codeguard import Refuse
from codeguard_toolboxes.access._findings import ALL, MAX_CHARACTERS, Findings, cannot_analyse

NUMBER, WORDS, QUOTES, ANYTHING = HOLES = "\ue000", "\ue001", "\ue002", "\ue003"
HOLE = f"[{NUMBER}-{ANYTHING}]"
_MAX_TEXTS = 64


@dataclass(frozen=True)
class Table:
    """A loaded table, some of its rows, or one row."""

    name: str


@dataclass(frozen=True)
class Named:
    """A builtin, a helper of the agent's, or something imported, by its dotted name."""

    name: str


class Host(Enum):
    """What the code did not make itself. Its methods could do anything, so few are allowed."""

    # A variable that the code was given, or a connection that it opened.
    OBJECT = 0
    # What running a statement returns.
    RESULT = 1


@dataclass(eq=False)
class Box:
    """All the objects that one expression ever makes. What it holds only grows, so aliases need no care.

    A `computed` box is any result that is not followed exactly, and holds what went into it.
    """

    computed: bool
    contents: set["Value"] = field(default_factory=set)
    keys: set["Value"] | None = None
    # The items in order, until something may have changed them.
    items: list["Values"] | None = None


@dataclass(eq=False)
class Scope:
    outer: "Scope | None" = None
    is_comprehension: bool = False
    now: dict[str, "Values"] = field(default_factory=dict)
    # Every assignment so far. Code that may stop anywhere, as a loop may, can leave any of them behind.
    assigned: list[tuple[str, "Values"]] = field(default_factory=list)
    returned: set["Value"] = field(default_factory=set)


@dataclass(frozen=True)
class Function:
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: tuple[tuple[str, "Values"], ...]


Value = str | Table | Named | Host | Box | Function
Values = frozenset[Value]
A_NUMBER: Values = frozenset({NUMBER})


def one(value: Value) -> Values:
    return frozenset({value})


def union(groups: Iterable[Iterable[Value]]) -> Values:
    return frozenset().union(*groups)


def is_exact(text: str) -> bool:
    return not re.search(HOLE, text)


def hole_for(text: str) -> str:
    """The hole that can stand for this text, and for whatever is computed from it."""
    if re.search(f"[|{ANYTHING}]|&&", text):
        return ANYTHING
    if re.search(rf"['\"`\\;\n{QUOTES}]|--|/\*", text):
        return QUOTES
    return NUMBER if text == "%s" or re.fullmatch(rf"[\d ,.:/%?+{NUMBER}-]*", text) else WORDS


def refusal(node: ast.AST, cause: str, fix: str = "Write it with plain calls and literal names") -> Refuse:
    return cannot_analyse(f"line {getattr(node, 'lineno', 1)} {cause}", fix)


class Heap:
    """The boxes of one program. `version` changes whenever any of them does."""

    def __init__(self, found: Findings) -> None:
        self.found = found
        self.version = 0
        self._boxes: dict[tuple[ast.AST, str], Box] = {}

    def _box(self, node: ast.AST, role: str) -> Box:
        return self._boxes.setdefault((node, role), Box(computed=role == "computed"))

    def add(self, held: set[Value], values: Iterable[Value]) -> None:
        size = len(held)
        held.update(values)
        self.found.spend(len(held) // 8)
        self.version += len(held) - size

    def collection(self, node: ast.AST, contents: Values, keys: Values | None = None) -> Values:
        box = self._box(node, "collection")
        self.add(box.contents, contents)
        if keys is not None:
            box.keys = box.keys or set()
            self.add(box.keys, keys)
        return one(box)

    def sequence(self, node: ast.AST, items: list[Values]) -> Values:
        role = f"sequence of {len(items)}"
        is_new = (node, role) not in self._boxes
        box = self._box(node, role)
        self.add(box.contents, union(items))
        if is_new:
            box.items = items
        elif box.items is not None:
            merged = [old | new for old, new in zip(box.items, items, strict=True)]
            self.version += merged != box.items
            box.items = merged
        return one(box)

    def computed(self, node: ast.AST, *inputs: Values) -> Values:
        """The result of an operation that is not followed. Any table that went in has been read whole."""
        values, box = union(inputs), self._box(node, "computed")
        self.add(box.contents, {hole_for(v) if isinstance(v, str) else v for v in values})
        return frozenset({box, Host.OBJECT} if Host.OBJECT in self.expose(values) else {box})

    def change(self, targets: Values, values: Values, keys: Values = frozenset()) -> None:
        """Put `values` into containers. A computed result may be any container that went into it."""
        for target in targets:
            if isinstance(target, Box):
                for box in self._reachable(one(target)) if target.computed else [target]:
                    if isinstance(box, Box):
                        self.version += box.items is not None
                        box.items = None
                        self.add(box.contents, values)
                        if box.keys is not None:
                            self.add(box.keys, keys)
                if target.computed:
                    self.expose(values)

    def expose(self, values: Values) -> list[Value]:
        """Count every table inside `values` as read whole, and return all that is inside."""
        inside = list(self._reachable(values))
        for value in inside:
            if isinstance(value, Table):
                self.found.read(value.name, ALL)
        return inside

    def _reachable(self, values: Values) -> Iterator[Value]:
        seen, waiting = set(values), list(values)
        while waiting:
            self.found.spend()
            yield (value := waiting.pop())
            if isinstance(value, Box):
                waiting += (new := (value.contents | (value.keys or set())) - seen)
                seen |= new

    def elements(self, node: ast.AST, values: Values, *, by_key: bool = False) -> Values:
        """What iterating over `values` gives, or with `by_key`, what indexing them gives."""
        found: set[Value] = set()
        for value in values:
            if isinstance(value, Box) and not value.computed:
                found |= value.contents if by_key or value.keys is None else value.keys
            elif isinstance(value, str) or value is Host.RESULT:
                found |= self.computed(node, one(value))
            else:
                found.add(value)
        return frozenset(found)

    def texts(self, values: Values) -> set[str]:
        """The templates of `values` when they are put into text."""
        texts = {value for value in values if isinstance(value, str)}
        for value in values - texts:
            inside = self.expose(one(value))
            holes = [hole_for(part) for part in inside if isinstance(part, str)]
            holes += [WORDS for part in inside if isinstance(part, Function)]
            texts.add(max(holes, default=NUMBER))
        return texts or {NUMBER}

    def concatenate(self, parts: Iterable[Values]) -> Values:
        joined = {""}
        for part in parts:
            texts = self.texts(part)
            self.found.spend(len(joined) * len(texts) * (1 + max(map(len, joined | texts)) // 200))
            joined = {re.sub(f"{HOLE}{{2,}}", lambda run: max(run[0]), a + b) for a in joined for b in texts}
            if len(joined) > _MAX_TEXTS or max(map(len, joined)) > MAX_CHARACTERS:
                joined = {max(map(hole_for, joined))}
        return frozenset(joined)
