"""The lines of code that a small model may write for one sentence and one tool.

Fields and enum values come from the schema, and numbers from the sentence.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from codeguard._compiler.narrow.conditions import COMPARISONS, Compare, Condition, Match, Test, join, negate
from codeguard._compiler.narrow.fields import Field, quoted
from codeguard._compiler.narrow.quantities import Quantity, digits, unit_of
from codeguard._compiler.narrow.search import Choice, Done, Step, Text

DENY, ALLOW, UNLESS, WHEN = " deny if", " allow only if", " deny unless", " when"
ALWAYS = " deny always"

# The prompt shows these too, so that the model has a way to say that a sentence is beyond the grammar.
OTHER_OPENINGS = {
    " escalate": "asks for someone's approval",
    " ask": "asks for a question or a confirmation",
    " pass": "forbids nothing by itself",
}
_OTHER_TESTS = {
    "history": "depends on earlier steps",
    "clock": "depends on dates or times",
    "parse": "needs a query, command, path or address to be parsed",
}

_MOST_TESTS = 4
_MOST_TEXTS = 12

Then = Callable[[Test], Step]
Options = dict[str, Callable[[], Step]]


class Grammar:
    """Each line ends as the condition under which the action is refused, or as why it cannot be written."""

    def __init__(self, fields: Sequence[Field], quantities: Sequence[Quantity]) -> None:
        self.fields = fields
        self.quantities = quantities

    def after(self, opening: str) -> Step:
        """What may follow `DENY`, `ALLOW`, `UNLESS` or `WHEN`."""

        def needs(*case: Condition) -> Step:
            return self._condition({"\n": lambda needed: Done(join("and", *case, negate(needed)))})

        if opening == DENY:
            return self._condition({"\n": Done, " unless": needs})
        return self._condition({f":{ALLOW}": needs}) if opening == WHEN else needs()

    def _condition(
        self, ends: Mapping[str, Callable[[Condition], Step]], groups: tuple[tuple[Test, ...], ...] = ((),)
    ) -> Step:
        def after(test: Test) -> Step:
            grown = (*groups[:-1], (*groups[-1], test))
            whole = join("or", *(join("and", *group) for group in grown))
            options: Options = {end: partial(then, whole) for end, then in ends.items()}
            if sum(map(len, grown)) < _MOST_TESTS:
                options[" and"] = lambda: self._condition(ends, grown)
                options[" or"] = lambda: self._condition(ends, (*grown, ()))
            return Choice(options)

        return self._test(after)

    def _test(self, then: Then) -> Step:
        options: Options = {
            f"{start} {name}{'(' if name == 'parse' else '.'}": partial(Done, why)
            for name, why in _OTHER_TESTS.items()
            for start in ("", " not")
            if not any(field.name.split(".")[0] == name for field in self.fields)
        }
        for field in self.fields:
            name = f" {field.name}"
            if field.kind == "flag":
                options[name] = partial(then, Match(field, "set"))
                options[f" not{name}"] = partial(then, Match(field, "set", negated=True))
            elif field.kind == "text":
                options[name] = partial(self._text_test, field, then)
            elif field.kind == "other" or (field.kind == "list" and not field.holds_text):
                why = partial(Done, f"needs to look inside {field.name}")
                options[name] = partial(Choice, dict.fromkeys(" .[\n", why))
            if field.kind in ("number", "list"):
                options[_term(field)] = partial(self._comparison, (field,), then)
        if searched := [f for f in self.fields if f.holds_text and (f.kind == "list" or not f.choices)]:
            options[' "'] = lambda: Text(lambda text: _search_test(text, searched, then))
        return Choice(options)

    def _comparison(self, terms: tuple[Field, ...], then: Then) -> Step:
        first = terms[0]
        others = [
            f for f in self.fields if f.kind in ("number", "list") and f not in terms and _same_unit(f, first)
        ]
        options: Options = {f" {op}": partial(self._limit, terms, op, others, then) for op in COMPARISONS}
        if len(terms) < 3:
            for other in others:
                if other.kind == first.kind:
                    options[f" +{_term(other)}"] = partial(self._comparison, (*terms, other), then)
        return Choice(options)

    def _limit(self, terms: tuple[Field, ...], op: str, others: Iterable[Field], then: Then) -> Step:
        options: Options = {
            f" {digits(number)}": partial(then, Compare(terms, op, number))
            for number in (Decimal(0), *limits_for(terms[0], self.quantities))
        }
        for other in others:
            options[_term(other)] = partial(then, Compare(terms, op, Decimal(1), other))
            for factor in (factor for quantity in self.quantities for factor in factors_for(quantity)):
                options[f"{_term(other)} * {digits(factor)}"] = partial(
                    then, Compare(terms, op, factor, other)
                )
        return Choice(options)

    def _text_test(self, field: Field, then: Then) -> Step:
        options: Options = {}
        for equals, among, negated in ((" ==", " in", False), (" !=", " not in", True)):
            test = Match(field, "is", negated=negated)
            options[f'{equals} "'] = partial(_literal, test, partial(_close, '"', then))
            options[f'{among} ["'] = partial(_literal, test, partial(_more_literals, then))
            for other in self.fields:
                if other != field and other.holds_text:
                    word, how = (among, replace(test, how="in")) if other.kind == "list" else (equals, test)
                    options[f"{word} {other.name}"] = partial(then, replace(how, other=other))
        if not field.choices:
            for affix in (Match(field, "startswith"), Match(field, "endswith")):
                options[f'.{affix.how}("'] = partial(_literal, affix, partial(_close, '")', then))
        return Choice(options)


def limits_for(field: Field, quantities: Iterable[Quantity]) -> list[Decimal]:
    return [quantity.in_unit_of(field) for quantity in quantities if quantity.fits(field)]


def factors_for(quantity: Quantity) -> tuple[Decimal, ...]:
    """What another field may be multiplied by: 20% is a fifth of it, a fifth more or a fifth less."""
    if quantity.is_share:
        share = quantity.value / 100
        return share, 1 + share, 1 - share
    return () if quantity.unit or quantity.incidental else (quantity.value,)


def _term(field: Field) -> str:
    return f" len({field.name})" if field.kind == "list" else f" {field.name}"


def _same_unit(first: Field, second: Field) -> bool:
    return unit_of(first) is None or unit_of(second) in (None, unit_of(first))


def _literal(test: Match, then: Callable[[Match], Step]) -> Step:
    def add(text: str) -> Step:
        return then(replace(test, texts=(*test.texts, text)))

    if not test.field.choices:
        return Text(add)
    return Choice({quoted(v)[1:-1]: partial(add, v) for v in test.field.choices if v not in test.texts})


def _close(end: str, then: Then, test: Match) -> Step:
    return Choice({end: partial(then, test)})


def _more_literals(then: Then, test: Match) -> Step:
    options: Options = {'"]': partial(then, test)}
    if len(test.texts) < (len(test.field.choices) or _MOST_TEXTS):
        options['", "'] = partial(_literal, test, partial(_more_literals, then))
    return Choice(options)


def _search_test(text: str, fields: Iterable[Field], then: Then) -> Step:
    return Choice(
        {
            f'" {word} {field.name}': partial(
                then,
                Match(field, "has" if field.kind == "list" else "contains", (text,), negated=word != "in"),
            )
            for field in fields
            for word in ("in", "not in")
            if not field.choices or text in field.choices
        }
    )
