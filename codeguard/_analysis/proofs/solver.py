"""The one place that talks to Z3."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from math import ceil, floor
from typing import Any

from codeguard._analysis.proofs.terms import TRUE, Term, Theory, number, same

# Effort is counted, so that every machine gives the same answer. The clock only stops what escapes the count.
_EFFORT_PER_QUESTION = 3_000_000
_SECONDS_PER_QUESTION = 15
_UNITS = (Fraction(1), Fraction(1, 100), Fraction(1, 10**6))
_LITERAL = re.compile(r'"[^"]*"')
# Far from the numbers that the solver picks for texts of its own.
_FIRST_TEXT = 1_000_000
_UNSPELT = """
(declare-fun text.len (Int) Int) (declare-fun text.from_int (Int) Int) (declare-fun text.++ (Int Int) Int)
(declare-fun text.contains (Int Int) Bool)
(declare-fun text.prefixof (Int Int) Bool) (declare-fun text.suffixof (Int Int) Bool)
"""
_TOKEN = re.compile(r'"(?:[^"]|"")*"|[()]|[^\s()]+')


class Undecided(Exception):
    """The solver gave up."""


class Solver:
    """Answers questions about a theory, which may grow in between. It serves one thread."""

    def __init__(self, theory: Theory, *, spelling: bool = True) -> None:
        """Without `spelling`, texts are only equal or not. That is far quicker, and proves nothing false."""
        import z3  # type: ignore[import-untyped]

        self._z3, self._context, self._theory = z3, z3.Context(), theory
        self._lines = self._facts = 0
        self._labels: dict[Term, str] = {}
        # The number that stands for each text.
        self._numbers: dict[str, int] | None = None if spelling else {}
        self._send("(set-option :produce-unsat-cores true)" + ("" if spelling else _UNSPELT))

    def _send(self, commands: str) -> str:
        if (numbers := self._numbers) is not None:
            commands = _LITERAL.sub(
                lambda text: str(numbers.setdefault(text[0], _FIRST_TEXT + len(numbers))), commands
            )
            commands = commands.replace("String", "Int").replace("(str.", "(text.")
        try:
            return str(self._z3.Z3_eval_smtlib2_string(self._context.ref(), commands)).strip()
        except self._z3.Z3Exception as error:
            raise Undecided(f"the solver failed: {str(error)[:200]}") from error

    def possible(self, terms: Iterable[Term]) -> bool:
        """Whether the terms can hold together. If so, `values` reads an input on which they do."""
        theory, labels = self._theory, []
        if (left := theory.deadline - time.thread_time()) < 0:
            raise Undecided("the solver ran out of time")
        lines = theory.script[self._lines :]
        lines += [f"(assert {fact})" for fact in islice(theory.facts, self._facts, None)]
        self._lines, self._facts = len(theory.script), len(theory.facts)
        for term in terms:
            if term not in self._labels:
                label = self._labels[term] = f"a{len(self._labels)}"
                lines.append(f"(declare-const {label} Bool)(assert (=> {label} {term}))")
            labels.append(self._labels[term])
        lines.append(f"(set-option :timeout {int(min(_SECONDS_PER_QUESTION, 1 + 3 * left) * 1000)})")
        lines.append(f"(set-option :rlimit {_EFFORT_PER_QUESTION})")
        lines.append(f"(check-sat-assuming ({' '.join(labels)}))")
        if (answer := self._send("\n".join([*lines, "(set-option :rlimit 0)"]))) not in ("sat", "unsat"):
            raise Undecided("the solver ran out of time")
        return answer == "sat"

    def simplest(self, terms: Sequence[Term], wishes: Mapping[Term, int], numbers: Iterable[Term]) -> bool:
        """As `possible`, but with as many of the wishes as will fit, and round numbers."""
        kept = {term: order for term, order in wishes.items() if term != TRUE and term not in terms}
        dropped: list[Term] = []
        try:
            while not self.possible([*terms, *kept]):
                core = set(self._send("(get-unsat-core)").strip("()").split())
                blamed = [term for term in kept if self._labels[term] in core]
                if not blamed:
                    return False
                dropped.append(max(reversed(blamed), key=kept.__getitem__))
                del kept[dropped[-1]]
            # A wish may have clashed only with one that was given up later.
            granted = True
            for term in sorted(dropped[:-1], key=wishes.__getitem__):
                if granted := self.possible([*terms, *kept, term]):
                    kept[term] = wishes[term]
            if not granted:
                self.possible([*terms, *kept])
            held = [*terms, *kept]
            for term in numbers:
                held.append(self._rounded(held, term))
            return True
        except Undecided:
            return self.possible(terms)

    def _rounded(self, held: list[Term], term: Term) -> Term:
        """Asking the solver for whole cents outright can send it on an endless search."""
        value = self.value(term)
        near = [turn(value / unit) * unit for unit in _UNITS for turn in (ceil, floor)]
        pins = (same(term, number(each)) for each in dict.fromkeys([*near, value]))
        return next(pin for pin in pins if value.denominator == 1 or self.possible([*held, pin]))

    def text(self, term: Term) -> str:
        found = self.value(term)
        if self._numbers is None:
            return str(found)
        literal = next((text for text, each in self._numbers.items() if each == found), None)
        return f"t{found}".replace("-", "_") if literal is None else _unescaped(literal)

    def value(self, term: Term) -> Any:
        """What a term is on the input that was last found."""
        self._send("\n".join(self._theory.script[self._lines :]))
        self._lines = len(self._theory.script)
        tokens = _TOKEN.findall(self._send(f"(eval {term} :completion true)"))
        if tokens[0].startswith('"'):
            return _unescaped(tokens[0])
        if tokens[0] in ("true", "false"):
            return tokens[0] == "true"
        numerals = [token for token in tokens if token not in "()-/"]
        try:
            top, *bottom = map(Fraction, numerals)
        except ValueError:
            raise Undecided("the solver's example holds an irrational number") from None
        found = (-1 if "-" in tokens else 1) * top / (bottom[0] if bottom else 1)
        return found.numerator if found.denominator == 1 else found


def _unescaped(literal: str) -> str:
    spelt = literal[1:-1].replace('""', '"')
    return re.sub(r"\\u\{([0-9a-f]+)\}", lambda found: chr(int(found[1], 16)), spelt)
