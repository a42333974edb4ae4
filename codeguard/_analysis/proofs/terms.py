"""Formulas as SMT-LIB text, which is cheap to build and compare, and needs no solver until it is asked."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

Term = str

TRUE, FALSE = "true", "false"
# The solver's alphabet ends at U+2FFFF. The last plane of it is kept free, to stand for all beyond it.
_LAST_CHARACTER = 0x1FFFF
_LONGEST_TERM = 120


class Unsupported(Exception):
    """Code does something that no formula here describes."""


def number(value: int | float | Decimal | Fraction) -> Term:
    exact = Fraction(Decimal(repr(value)) if isinstance(value, float) else value)
    size = f"{abs(exact.numerator)}.0"
    size = size if exact.denominator == 1 else f"(/ {size} {exact.denominator}.0)"
    return f"(- {size})" if exact < 0 else size


def _joined(word: str, parts: Iterable[Term], idle: Term, decisive: Term) -> Term:
    kept = [part for part in dict.fromkeys(parts) if part != idle]
    if decisive in kept:
        return decisive
    return f"({word} {' '.join(kept)})" if len(kept) > 1 else kept[0] if kept else idle


def both(*parts: Term) -> Term:
    return _joined("and", parts, TRUE, FALSE)


def either(*parts: Term) -> Term:
    return _joined("or", parts, FALSE, TRUE)


def negated(term: Term) -> Term:
    if term.startswith("(not "):
        return term[5:-1]
    return {TRUE: FALSE, FALSE: TRUE}.get(term, f"(not {term})")


def implies(condition: Term, *consequences: Term) -> Term:
    return either(negated(condition), both(*consequences))


def same(left: Term, right: Term) -> Term:
    return TRUE if left == right else f"(= {min(left, right)} {max(left, right)})"


def choice(condition: Term, yes: Term, no: Term) -> Term:
    if condition == TRUE or yes == no:
        return yes
    return no if condition == FALSE else f"(ite {condition} {yes} {no})"


def counted(flag: Term) -> Term:
    """A truth value as a number."""
    return choice(flag, "1.0", "0.0")


def size(term: Term) -> Term:
    return f"(ite (< {term} 0.0) (- {term}) {term})"


class Theory:
    """The unknowns that some programs share, and what is known or wished of them."""

    def __init__(self, deadline: float) -> None:
        # In this thread's CPU time, so that a busy machine proves no less.
        self.deadline = deadline
        self.script: list[str] = []
        # True of every real input. A proof rests on these alone.
        self.facts: dict[Term, None] = {}
        # True of inputs as their schemas and fixtures describe them.
        self.usual: dict[Term, None] = {}
        # Within these the formulas are exact. Each has its limit in words.
        self.bounds: dict[Term, str] = {}
        # What makes an example real and easy to read. Those with the highest number are given up first.
        self.wishes: dict[Term, int] = {}
        self.texts: dict[str, Term] = {}
        self._names: dict[Any, str] = {}

    def know(self, *facts: Term) -> None:
        self.facts.update(dict.fromkeys(facts))

    def expect(self, *terms: Term) -> None:
        self.usual.update(dict.fromkeys(terms))

    def wish(self, order: int, *terms: Term) -> None:
        for term in terms:
            self.wishes.setdefault(term, order)

    def text(self, value: str) -> Term:
        if value not in self.texts:
            if any(ord(character) > _LAST_CHARACTER for character in value):
                raise Unsupported("a character beyond the solver's alphabet")
            spelt = (c if " " <= c <= "~" and c not in '"\\' else f"\\u{{{ord(c):x}}}" for c in value)
            self.texts[value] = f'"{"".join(spelt)}"'
        return self.texts[value]

    def unknown(self, name: Any, sort: str, arguments: Sequence[tuple[Term, str]] = ()) -> Term:
        """The same name with equal arguments is the same value."""
        sorts = " ".join(each for _, each in arguments)
        symbol = self._names.get((name, sort, sorts))
        if symbol is None:
            symbol = self._names[name, sort, sorts] = f"u{len(self._names)}"
            self.script.append(f"(declare-fun {symbol} ({sorts}) {sort})")
        return f"({symbol} {' '.join(term for term, _ in arguments)})" if arguments else symbol

    def symbols_in(self, terms: Iterable[Term]) -> set[str]:
        """The unknowns that the terms depend on, and the operations on texts among them."""
        meanings = {name: term for term, name in self._names.items() if name[0] == "d"}
        found, pending = set[str](), list(terms)
        while pending:
            new = set(re.findall(r"\b[ud]\d+\b|\(str\.", pending.pop())) - found
            found |= new
            pending += [meanings[name] for name in new if name in meanings]
        return found

    def short(self, term: Term, sort: str) -> Term:
        """A name for a long term, so that formulas grow with the code and not with its paths."""
        if len(term) <= _LONGEST_TERM:
            return term
        if term not in self._names:
            self._names[term] = f"d{len(self._names)}"
            self.script.append(f"(define-fun {self._names[term]} () {sort} {term})")
        return self._names[term]
