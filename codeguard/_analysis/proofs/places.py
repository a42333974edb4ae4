"""The unknowns that stand for inputs, and what their schemas say of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from math import inf, isfinite
from types import NoneType
from typing import Any

from codeguard._analysis import samples, schemas
from codeguard._analysis.proofs.terms import (
    FALSE,
    TRUE,
    Arguments,
    Term,
    Theory,
    Unsupported,
    both,
    choice,
    either,
    implies,
    negated,
    number,
    same,
)
from codeguard._core.rules import Schema
from codeguard._core.schema import TYPES, Node
from codeguard._core.values import normal
from codeguard._sandbox.views import ARGS, RESULT

# What can stand at a place. A rule crashes when it reads a malformed value.
ABSENT, NULL, MALFORMED, BOOLEAN, NUMBER, TEXT, LIST, RECORD = range(8)
KINDS: Mapping[type, int] = {
    bool: BOOLEAN,
    int: NUMBER,
    float: NUMBER,
    Decimal: NUMBER,
    str: TEXT,
    list: LIST,
    dict: RECORD,
    NoneType: NULL,
}
NAMED = {name: KINDS[types[0]] for name, types in TYPES.items() if name != "null"}
# The longest list that a loop is followed through.
ITEMS = 3
_SIGNS = {"ge": ">=", "le": "<=", "gt": ">", "lt": "<"}


@dataclass
class Application:
    """One call of an unknown function. `real` computes it, where that is safe and needs no history."""

    name: str
    arguments: dict[str, Any]
    result: "Place"
    # 0 if it returns, or else how it ends the rule.
    stops: Term
    real: Callable[..., Any] | None
    # The programs that make it, each with its line.
    codes: dict[str, int]
    live: bool = False
    lookup: bool = False
    explained: bool = False
    # That its arguments are of the kinds that its explanation takes them for.
    when: Term = TRUE


class World(Theory):
    """All that the programs in one question can read."""

    def __init__(self, deadline: float = inf) -> None:
        super().__init__()
        # In this thread's CPU time, so that a busy machine proves no less.
        self.deadline = deadline
        self.places: dict[tuple[Any, Arguments], Place] = {}
        self.applications: dict[tuple[Any, Arguments], Application] = {}
        # The conditions of the form `text == constant`.
        self.equations: dict[Term, tuple[Term, Term]] = {}
        # The texts that are read as dates or times.
        self.dated: dict[Term, None] = {}
        # Ways in which a call lacks what its schema requires, so that the guard gives clarify at least.
        self.incomplete: list[Term] = []
        self.symbols: dict[Any, set[str]] = {}
        # The texts that the code looks for inside others.
        self.sought: set[Term] = set()
        # The constants that each number is compared with.
        self.edges: dict[Term, set[int | Decimal]] = {}
        # Whether a loop has met a list that is longer than the bound.
        self.cut_short = False
        # Where the formulas fall short, as (code, line, what).
        self.gaps: dict[tuple[str, int, str], int] = {}

    def place(self, name: Any, arguments: Arguments, make: Callable[[], "Place"]) -> "Place":
        if (name, arguments) not in self.places:
            self.places[name, arguments] = make()
        return self.places[name, arguments]

    def equation(self, term: Term, value: str) -> Term:
        condition = same(term, self.text(value))
        self.equations[condition] = term, self.text(value)
        return condition


class Place:
    """A value of the input, after its schema's coercions.

    The guard enforces `node`, so proofs may rest on it. `hint` only says what is usual.
    """

    def __init__(
        self,
        world: World,
        name: tuple[Any, ...],
        arguments: Arguments,
        origin: str,
        node: Node | None,
        hint: Schema | None,
        *,
        gaps: Iterable[int] = (),
        needed: bool = True,
    ) -> None:
        self.world, self.name, self.arguments, self.origin = world, name, arguments, origin
        self.node, self.hint, self.needed = _only_option(node), schemas.flatten(hint), needed
        # The unknowns of this place, and of all that share its root.
        self.symbols = world.symbols.setdefault(name[0], set())
        self.fields: dict[str, Place] = {}
        self.entries: dict[Term, Place] = {}
        self.items: dict[int, Place] = {}
        self.keys: dict[int, Place] = {}
        # Whether some program asks if it is there.
        self.asked = False
        # That the lists and records above it reach this far.
        self.reached = TRUE
        # Whether a default may have put it there. Unlike a call, that need not give what is required.
        self.by_default = False
        types = _types(self.node)
        self.whole = int in types and float not in types
        self.kinds = frozenset({*(KINDS[kind] for kind in types), *gaps})
        self.kind = self._part("kind", "Int") if len(self.kinds) > 1 else str(min(self.kinds, default=NULL))
        world.know(either(*(f"(= {self.kind} {kind})" for kind in sorted(self.kinds or {NULL}))))
        if self.node is not None and isinstance(self.node.schema, Mapping):
            if values := schemas.choices(self.node.schema):
                world.know(either(self.among({ABSENT, NULL, MALFORMED}), self._one_of(values)))
            for kinds, test, bound in self.node.bounds:
                self._limit(KINDS[kinds[0]], _SIGNS[test.__name__], bound)

    def _part(self, part: str, sort: str) -> Term:
        term = self.world.unknown((self.name, part), sort, self.arguments)
        self.symbols.add(term.strip("(").split()[0])
        return term

    def among(self, kinds: Iterable[int]) -> Term:
        wanted = self.kinds.intersection(kinds)
        return (
            TRUE if wanted == self.kinds else either(*(f"(= {self.kind} {kind})" for kind in sorted(wanted)))
        )

    @cached_property
    def flag(self) -> Term:
        return self._part("flag", "Bool")

    @cached_property
    def number(self) -> Term:
        return f"(to_real {self._part('whole', 'Int')})" if self.whole else self._part("number", "Real")

    @cached_property
    def text(self) -> Term:
        return self._part("text", "String")

    @cached_property
    def length(self) -> Term:
        """Of a list or a record."""
        term = self._part("length", "Int")
        self.world.know(f"(>= {term} 0)")
        return term

    @cached_property
    def spoilt(self) -> Term:
        """Whether something inside is malformed, so that a rule crashes when it takes the whole."""
        if self.origin in (ARGS, RESULT):
            return FALSE
        self.world.expect(negated(self._part("spoilt", "Bool")))
        return both(self.among({LIST, RECORD}), self._part("spoilt", "Bool"))

    def has(self, part: str) -> bool:
        """Whether any formula speaks of this part."""
        return part in vars(self)

    def equals_text(self, term: Term) -> Term:
        return both(self.among({TEXT}), same(self.text, term)) if TEXT in self.kinds else FALSE

    def equals_number(self, term: Term) -> Term:
        """To Python, True is 1."""
        return either(
            both(self.among({NUMBER}), same(self.number, term)) if NUMBER in self.kinds else FALSE,
            both(self.among({BOOLEAN}), same(choice(self.flag, "1.0", "0.0"), term))
            if BOOLEAN in self.kinds
            else FALSE,
        )

    def holds(self, value: Any) -> Term:
        """That this place has the value, as far as any formula looks into it."""
        kind = KINDS.get(type(value), LIST if isinstance(value, tuple) else MALFORMED)
        parts = [self.among({kind})]
        if kind == BOOLEAN:
            parts.append(self.flag if value else negated(self.flag))
        elif kind == NUMBER:
            parts.append(same(self.number, number(value)) if isfinite(value) else FALSE)
        elif kind == TEXT:
            parts.append(same(self.text, self.world.text(value)))
        elif kind == LIST:
            parts.append(f"(= {self.length} {len(value)})")
            parts += [item.holds(value[index]) for index, item in self.items.items() if index < len(value)]
        elif kind == RECORD:
            texts = {term: text for text, term in self.world.texts.items()}
            named = {
                **{texts[key]: part for key, part in self.entries.items() if key in texts},
                **self.fields,
            }
            parts += [p.holds(value[key]) if key in value else p.among({ABSENT}) for key, p in named.items()]
        return both(*parts)

    def _one_of(self, values: list[Any]) -> Term:
        scalars = [normal(v) if type(v) is str else v for v in values if isinstance(v, str | int | float)]
        others = self.among({LIST, RECORD}) if any(isinstance(v, list | dict) for v in values) else FALSE
        return either(others, *map(self.holds, scalars))

    def _limit(self, kind: int, sign: str, bound: float) -> None:
        # Past 2**53 the schema compares a float's binary value, where rules see its decimal one.
        if kind not in self.kinds or abs(bound) >= 2**53:
            return
        count = self.length if kind == LIST else f"(str.len {self.text})" if kind == TEXT else ""
        measure = f"(to_real {count})" if count else self.number
        fact = implies(self.among({kind}), f"({sign} {measure} {number(bound)})")
        # The schema measures a text as it was sent, and a rule sees it in normal form.
        if kind == TEXT and (sign, bound) != (">=", 1):
            self.world.wish(0, fact)
        else:
            self.world.know(fact)

    def _inner(self) -> Node | None:
        node = self.node
        if node is not None and (node.options or node.leading or type(node.fields) is not dict):
            raise Unsupported("a field whose schema has alternatives, patterns or places")
        return node

    def _below(
        self, step: Any, more: Arguments, node: Node | None, hint: Any, gaps: set[int], needed: bool
    ) -> "Place":
        name, arguments = (*self.name, step), self.arguments + more
        # What a toolbox declares of its result includes whether it can be None.
        if self.origin != RESULT or node is None or NoneType in node.types:
            gaps = gaps | {NULL}
        part = self.world.place(
            name,
            arguments,
            lambda: Place(self.world, name, arguments, self.origin, node, hint, gaps=gaps, needed=needed),
        )
        part.by_default = self.by_default or (self.node is not None and step in self.node.defaults)
        return part

    def item(self, index: int) -> "Place":
        if index not in self.items:
            node, hint = self._inner(), schemas.each(self.hint)
            item = self.items[index] = self._below(index, (), node and node.items, hint, set(), True)
            item.reached = both(self.reached, self.among({LIST}), f"(> {self.length} {index})")
            self._require(item, node and node.items, {NULL})
        return self.items[index]

    def field(self, name: str) -> "Place":
        """The value under a key that the code writes out."""
        node = self._inner()
        if node is None or name not in node.fields:
            return self.entry(self.world.text(name), name)
        if name not in self.fields:
            gaps = self._gaps()
            if (self.origin == ARGS and name in dict(node.filled)) or (
                self.origin == RESULT and name not in node.optional
            ):
                gaps.discard(ABSENT)
            hint = schemas.properties(self.hint).get(name)
            part = self._below(name, (), node.fields[name], hint, gaps, name not in node.optional)
            self.fields[name] = self._counted(part)
            part.reached = both(self.reached, self.among({RECORD}))
            if name in node.required:
                self._require(part, node.fields[name], {NULL, ABSENT} if len(self.name) > 1 else {NULL})
        return self.fields[name]

    def entry(self, key: Term, name: str | None = None) -> "Place":
        """The value under a key that is none of the declared fields."""
        if key not in self.entries:
            node, known = self._inner(), schemas.properties(self.hint)
            hint = known.get(name or "") or schemas.each(self.hint)
            needed = name in schemas.required(self.hint) or (name is not None and not self.hint)
            part = self._below(..., ((key, "String"),), node and node.extra, hint, self._gaps(), needed)
            self.entries[key] = self._counted(part)
            part.reached = FALSE
            if node is not None and node.closed and node.extra is None and self.origin == ARGS:
                self.world.know(part.among({ABSENT}))
            elif known and name not in known and hint is None:
                part.asked = True
                self.world.expect(part.among({ABSENT}) if name else TRUE)
        return self.entries[key]

    def key(self, index: int) -> "Place":
        """The key that a loop over this record meets in its turn."""
        if index not in self.keys:
            name = (*self.name, ("key", index))
            key = self.world.place(
                name, self.arguments, lambda: Place(self.world, name, self.arguments, self.origin, _KEY, None)
            )
            others = [negated(same(key.text, self.key(earlier).text)) for earlier in range(index)]
            there = negated(self.entry(key.text).among({ABSENT}))
            self.world.know(implies(both(self.among({RECORD}), f"(> {self.length} {index})"), there, *others))
            self.keys[index] = key
        return self.keys[index]

    def _require(self, part: "Place", node: Node | None, gaps: set[int]) -> None:
        if self.origin == ARGS and node and node.plain and NoneType not in node.types and not part.by_default:
            self.world.incomplete.append(both(part.reached, part.among(gaps)))

    def _gaps(self) -> set[int]:
        return {ABSENT} if self.origin in (ARGS, RESULT) else {ABSENT, MALFORMED}

    def _counted(self, part: "Place") -> "Place":
        if len(self.name) > 1:
            self.world.know(
                implies(both(self.among({RECORD}), negated(part.among({ABSENT}))), f"(> {self.length} 0)")
            )
        return part

    @property
    def label(self) -> str:
        return next((step for step in reversed(self.name) if isinstance(step, str)), "")

    def describe(self) -> None:
        """Say what is usual here, and what would read best. This comes after all code has been followed."""
        world, hint = self.world, self.hint
        kinds = {NAMED[name] for name in (*schemas.types(hint), schemas.kind(hint)) if name in NAMED}
        read = {BOOLEAN: self.has("flag"), NUMBER: self.has("number"), TEXT: self.has("text")}
        read |= {LIST: bool(self.items), RECORD: bool(self.entries or self.fields)}
        # What no schema describes is taken to be of a kind that the code expects.
        kinds = (kinds & self.kinds) or ({k for k in read if read[k]} & self.kinds) or set(NAMED.values())
        world.wish(5, self.among(kinds - {BOOLEAN}) if NUMBER in kinds else TRUE)
        # Which of two programs first stumbles over a gap that neither looks for says nothing about them.
        free = self.asked or (self.name[-1] is ... and not self.needed)
        gaps = {ABSENT} if free and not self.needed else set()
        if self.asked and ("null" in schemas.types(hint) or (not hint and self.origin == RESULT)):
            gaps.add(NULL)
        if self.kinds & (kinds | gaps):
            world.expect(self.among(kinds | gaps))
        world.wish(2, self.among(kinds))
        if values := schemas.choices(hint):
            world.expect(either(self.among({ABSENT, NULL}), self._one_of(values)))
        for key, part in self.entries.items() if self.keys else ():
            listed = [both(f"(> {self.length} {n})", same(key, each.text)) for n, each in self.keys.items()]
            world.bounds[either(part.among({ABSENT}), f"(> {self.length} {len(self.keys)})", *listed)] = ""
        world.wish(1, negated(self.among({MALFORMED})))
        if self.name == ("approved_by",):
            world.wish(2, f"(= {self.length} 0)")
        texts = [item.text for item in self.items.values() if item.has("text")]
        world.wish(2, f"(distinct {' '.join(texts)})" if texts[1:] else TRUE)
        first = self.items[0].entries if 0 in self.items else {}
        for name, value in hint.get("x-first", {}).items():
            world.expect(first[world.text(name)].holds(value) if world.text(name) in first else TRUE)
        if self.has("length"):
            world.expect(f"(> {self.length} 0)" if hint.get("x-filled") else TRUE)
            world.wish(1, f"(<= {self.length} 200)")
            world.wish(3, f"(<= {self.length} {ITEMS})", f"(>= {self.length} 1)")
            world.wish(4, f"(<= {self.length} 2)", f"(<= {self.length} 1)")
        if self.has("number"):
            self._describe_number()
        if self.has("text"):
            self._describe_text()
        if self.has("flag"):
            world.wish(6, negated(self.flag))

    def _describe_number(self) -> None:
        world, term = self.world, self.number
        if (
            not self.whole
            and "integer" in schemas.types(self.hint)
            and "number" not in schemas.types(self.hint)
        ):
            world.expect(f"(is_int {term})")
        world.wish(1, f"(<= (- 1000000000000.0) {term} 1000000000000.0)")
        world.wish(3, f"(>= {term} 0.0)")
        world.wish(4, f"(> {term} 0.0)")
        edges = sorted(world.edges.get(term, ()))
        world.wish(5, *(same(term, number(edge + step)) for step in (0, 1, -1) for edge in edges[:6]))
        world.wish(6, f"(<= {term} 10000.0)", f"(<= {term} 100.0)")
        world.wish(7, f"(<= {term} 10.0)")

    def _describe_text(self) -> None:
        world, seen = self.world, [each for each in self.hint.get("examples", ()) if isinstance(each, str)]
        tested = [constant for term, constant in world.equations.values() if term == self.text]
        if seen and tested and self.origin == RESULT:
            # A status that neither a fixture nor a rule has heard of is not one that the system gives.
            world.expect(either(*(same(self.text, each) for each in (*map(world.text, seen), *tested))))
        if self.text in world.dated or schemas.choices(self.hint):
            return
        usual = seen[0] if seen else samples.sample({**self.hint, "type": "string"}, self.label)
        if "pattern" in self.hint or "format" in self.hint:
            world.wish(1, same(self.text, world.text(usual)))
        options = [
            same(self.text, world.text(each)) for each in (usual, *seen[1:4], samples.OTHER, "y8", "x7")
        ]
        world.wish(3, negated(same(self.text, '""')))
        world.wish(4, either(*options, *(same(self.text, each) for each in tested)))
        world.wish(6, options[0])


_KEY = Node({"type": "string"})


def _is_union(node: Node) -> bool:
    return bool(node.options) and not node.schema.keys() & {
        "type",
        "properties",
        "items",
        "prefixItems",
        "allOf",
    }


def _only_option(node: Node | None) -> Node | None:
    """`X or null` is X, since a rule may meet a null anywhere."""
    while node is not None and _is_union(node):
        real = [option for option in node.options if option.types != {NoneType}]
        if len(real) != 1:
            break
        node = real[0]
    return node


def _types(node: Node | None) -> frozenset[type]:
    if node is not None and _is_union(node):
        return frozenset(kind for option in node.options for kind in _types(option))
    return frozenset(KINDS if node is None else node.types) - {NoneType}
