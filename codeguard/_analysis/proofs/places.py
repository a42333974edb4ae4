"""The unknowns that stand for inputs, and what their schemas say of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from math import inf, isfinite
from types import NoneType
from typing import Any

from codeguard._analysis import schemas
from codeguard._analysis.proofs import terms
from codeguard._analysis.proofs.terms import FALSE, TRUE, Term, Unsupported, both, either, negated, same
from codeguard._core.rules import Schema
from codeguard._core.schema import TYPES, Node
from codeguard._core.values import normal
from codeguard._sandbox.views import ARGS, RESULT

# What can stand at a place. A rule crashes when it reads a malformed value.
ABSENT, NULL, MALFORMED, BOOLEAN, NUMBER, TEXT, LIST, RECORD = range(8)
KINDS: dict[type, int] = {NoneType: NULL, bool: BOOLEAN, str: TEXT, list: LIST, dict: RECORD}
KINDS |= dict.fromkeys(TYPES["number"], NUMBER)
NAMED = {name: KINDS[types[0]] for name, types in TYPES.items() if name != "null"}
# The longest list that a loop is followed through.
ITEMS = 3
# What an unknown depends on: terms, each with its sort.
Arguments = tuple[tuple[Term, str], ...]

_SIGNS = {"ge": ">=", "le": "<=", "gt": ">", "lt": "<"}
_SHAPING = {"type", "properties", "items", "prefixItems", "allOf"}
_ANYTHING = Node()
STRING = Node({"type": "string"})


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
    codes: dict[str, int] = field(default_factory=dict)
    live: bool = False
    lookup: bool = False
    explained: bool = False


class World(terms.Theory):
    """All that the programs in one question can read."""

    def __init__(self, deadline: float = inf) -> None:
        super().__init__(deadline)
        self.places: dict[tuple[Any, Arguments], Place] = {}
        self.applications: dict[tuple[Any, Arguments], Application] = {}
        # The conditions of the form `text == constant`.
        self.equations: dict[Term, tuple[Term, Term]] = {}
        # The texts that are read as dates or times.
        self.dated: dict[Term, None] = {}
        # Ways in which a call lacks what its schema requires, so that the guard gives clarify at least.
        self.incomplete: list[Term] = []
        # The unknowns of all the places under one root.
        self.symbols: dict[Any, set[str]] = {}
        # The texts that the code looks for inside others.
        self.sought: set[Term] = set()
        # The constants that each number is compared with.
        self.edges: dict[Term, set[int | Decimal]] = {}
        # Whether a loop has met a list that is longer than the bound.
        self.cut_short = False
        # Where the formulas fall short, as (code, line, what).
        self.gaps: dict[tuple[str, int, str], int] = {}

    def root(self, name: str, origin: str, node: Node, hint: Any = None, gaps: Iterable[int] = ()) -> "Place":
        return self.places.get(((name,), ())) or Place(self, (name,), (), origin, node, hint, gaps)

    def equation(self, term: Term, value: str) -> Term:
        condition = same(term, self.text(value))
        self.equations[condition] = term, self.text(value)
        return condition

    @property
    def confirmed(self) -> Term:
        return self.unknown("confirmed", "Bool")


class Place:
    """A value of the input, after its schema's coercions: one of the `gaps`, or one that fits `node`.

    The guard enforces `node`, so proofs may rest on it. `hint` only says what is usual.
    """

    def __init__(
        self,
        world: World,
        name: tuple[Any, ...],
        arguments: Arguments,
        origin: str,
        node: Node | None,
        hint: Schema | None = None,
        gaps: Iterable[int] = (),
    ) -> None:
        self.world, self.name, self.arguments, self.origin = world, name, arguments, origin
        self.node, self.hint = _only_option(node), schemas.flatten(hint)
        # Whether it is usually there, and whether some program asks if it is.
        self.needed, self.asked = True, False
        # That the lists and records above it reach this far.
        self.reached = TRUE
        # Whether a default may have put it there. Unlike a call, that need not give what is required.
        self.by_default = False
        self.fields: dict[str, Place] = {}
        self.entries: dict[Term, Place] = {}
        self.items: dict[int, Place] = {}
        self.keys: dict[int, Place] = {}
        types = _types(self.node)
        self.whole = int in types and float not in types
        self.kinds = frozenset({*(KINDS[each] for each in types), *gaps})
        self.kind = self._part("kind", "Int") if len(self.kinds) > 1 else str(min(self.kinds, default=NULL))
        self.world.know(either(*(f"(= {self.kind} {kind})" for kind in sorted(self.kinds or {NULL}))))
        if self.node is not None and isinstance(self.node.schema, Mapping):
            if values := schemas.choices(self.node.schema):
                self.world.know(either(self.among({ABSENT, NULL, MALFORMED}), self.one_of(values)))
            for limited, test, bound in self.node.bounds:
                self._limit(KINDS[limited[0]], _SIGNS[test.__name__], bound)
        world.places[name, arguments] = self

    def _limit(self, kind: int, sign: str, bound: float) -> None:
        # Past 2**53 the schema compares a float's binary value, where rules see its decimal one.
        if kind not in self.kinds or abs(bound) >= 2**53:
            return
        count = self.length if kind == LIST else f"(str.len {self.text})" if kind == TEXT else ""
        measure = f"(to_real {count})" if count else self.number
        fact = terms.implies(self.among({kind}), f"({sign} {measure} {terms.number(bound)})")
        # The schema measures a text as it was sent, and a rule sees it in normal form.
        if kind == TEXT and (sign, bound) != (">=", 1):
            self.world.wish(0, fact)
        else:
            self.world.know(fact)

    def _part(self, part: str, sort: str) -> Term:
        term = self.world.unknown((self.name, part), sort, self.arguments)
        self.world.symbols.setdefault(self.name[0], set()).add(term.strip("(").split()[0])
        return term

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

    def spoilt(self) -> Term:
        """Whether something inside is malformed, so that a rule crashes when it takes the whole."""
        if self.origin in (ARGS, RESULT):
            return FALSE
        self.world.expect(negated(self._part("spoilt", "Bool")))
        return both(self.among({LIST, RECORD}), self._part("spoilt", "Bool"))

    def has(self, part: str) -> bool:
        """Whether any formula speaks of its flag, number, text or length."""
        return part in vars(self)

    @property
    def label(self) -> str:
        return next((step for step in reversed(self.name) if isinstance(step, str)), "")

    def among(self, kinds: Iterable[int]) -> Term:
        wanted = sorted(self.kinds.intersection(kinds))
        return TRUE if len(wanted) == len(self.kinds) else either(*(f"(= {self.kind} {k})" for k in wanted))

    def equals_text(self, term: Term) -> Term:
        return both(self.among({TEXT}), same(self.text, term)) if TEXT in self.kinds else FALSE

    def equals_number(self, term: Term) -> Term:
        """To Python, True is 1."""
        ways = [both(self.among({NUMBER}), same(self.number, term))] if NUMBER in self.kinds else []
        if BOOLEAN in self.kinds:
            ways.append(both(self.among({BOOLEAN}), same(terms.counted(self.flag), term)))
        return either(*ways)

    def holds(self, value: Any) -> Term:
        """That this place has the value, as far as any formula looks into it."""
        kind = KINDS.get(type(value), LIST if isinstance(value, tuple) else MALFORMED)
        parts = [self.among({kind})]
        if kind == BOOLEAN:
            parts.append(self.flag if value else negated(self.flag))
        elif kind == NUMBER:
            parts.append(same(self.number, terms.number(value)) if isfinite(value) else FALSE)
        elif kind == TEXT:
            parts.append(same(self.text, self.world.text(value)))
        elif kind == LIST:
            parts.append(f"(= {self.length} {len(value)})")
            parts += [item.holds(value[index]) for index, item in self.items.items() if index < len(value)]
        elif kind == RECORD:
            texts = {term: text for text, term in self.world.texts.items()}
            named = {texts[key]: part for key, part in self.entries.items() if key in texts} | self.fields
            parts += [p.holds(value[key]) if key in value else p.among({ABSENT}) for key, p in named.items()]
        return both(*parts)

    def one_of(self, values: list[Any]) -> Term:
        scalars = [normal(v) if type(v) is str else v for v in values if isinstance(v, str | int | float)]
        others = self.among({LIST, RECORD}) if any(isinstance(v, list | dict) for v in values) else FALSE
        return either(others, *map(self.holds, scalars))

    def item(self, index: int) -> "Place":
        if index not in self.items:
            node = self._inner().items
            item = self.items[index] = self._below(index, node, schemas.each(self.hint), True)
            item.reached = both(self.reached, self.among({LIST}), f"(> {self.length} {index})")
            self._require(item, node, {NULL})
        return self.items[index]

    def field(self, name: str) -> "Place":
        """The value under a key that the code writes out."""
        node = self._inner()
        if name not in node.fields:
            return self.entry(self.world.text(name), name)
        if name not in self.fields:
            needed, hint = name not in node.optional, schemas.properties(self.hint).get(name)
            part = self.fields[name] = self._below(name, node.fields[name], hint, needed)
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
            part = self.entries[key] = self._below(..., node.extra, hint, needed, ((key, "String"),))
            part.reached = FALSE
            if node.closed and node.extra is None and self.origin == ARGS:
                self.world.know(part.among({ABSENT}))
            elif known and name not in known and hint is None:
                part.asked = True
                self.world.expect(part.among({ABSENT}) if name else TRUE)
        return self.entries[key]

    def key(self, index: int) -> "Place":
        """The key that a loop over this record meets in its turn."""
        if index not in self.keys:
            key = Place(self.world, (*self.name, ("key", index)), self.arguments, self.origin, STRING)
            others = [negated(same(key.text, self.key(earlier).text)) for earlier in range(index)]
            there = negated(self.entry(key.text).among({ABSENT}))
            reached = both(self.among({RECORD}), f"(> {self.length} {index})")
            self.world.know(terms.implies(reached, there, *others))
            self.keys[index] = key
        return self.keys[index]

    def _inner(self) -> Node:
        node = self.node or _ANYTHING
        if node.options or node.leading or type(node.fields) is not dict:
            raise Unsupported("a field whose schema has alternatives, patterns or places")
        return node

    def _below(self, step: Any, node: Node | None, hint: Any, needed: bool, key: Arguments = ()) -> "Place":
        """`step` is an index, a declared field's name, or Ellipsis for any other `key`."""
        own, is_item = self._inner(), type(step) is int
        filled = self.origin == ARGS and step in dict(own.filled)
        promised = self.origin == RESULT and needed and not key
        gaps = set() if is_item or filled or promised else {ABSENT}
        if not is_item and self.origin not in (ARGS, RESULT):
            gaps.add(MALFORMED)
        # What a toolbox declares of its result includes whether it can be None.
        if self.origin != RESULT or node is None or NoneType in node.types:
            gaps.add(NULL)
        part = Place(self.world, (*self.name, step), self.arguments + key, self.origin, node, hint, gaps)
        part.needed, part.by_default = needed, self.by_default or step in own.defaults
        if not is_item and len(self.name) > 1:
            there = both(self.among({RECORD}), negated(part.among({ABSENT})))
            self.world.know(terms.implies(there, f"(> {self.length} 0)"))
        return part

    def _require(self, part: "Place", node: Node | None, gaps: set[int]) -> None:
        if self.origin == ARGS and node and node.plain and NoneType not in node.types and not part.by_default:
            self.world.incomplete.append(both(part.reached, part.among(gaps)))


def _options(node: Node | None) -> list[Node]:
    """Those of a schema that has no shape of its own."""
    return node.options if node and node.options and not node.schema.keys() & _SHAPING else []


def _only_option(node: Node | None) -> Node | None:
    """`X or null` is X, since a rule may meet a null anywhere."""
    real = [option for option in _options(node) if option.types != {NoneType}]
    return _only_option(real[0]) if len(real) == 1 else node


def _types(node: Node | None) -> frozenset[type]:
    every = frozenset(kind for option in _options(node) for kind in _types(option))
    return every if _options(node) else (node or _ANYTHING).types - {NoneType}
