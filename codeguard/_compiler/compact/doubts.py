"""What the sentence has and a condition lacks, and the reverse. A match only checks the model's answer."""

import ast
import re
from collections.abc import Iterator, Sequence

from codeguard._compiler.compact.binding import find, without_case
from codeguard._compiler.compact.conditions import OTHER_BOUND, tests
from codeguard._compiler.compact.fields import Field
from codeguard._core.rules import Tool

_INCLUSIVE = (
    r"at least|\b(?:or|and) (?:more|up|over|above|higher|longer|older)\b",
    r"at most|up to|\b(?:or|and) (?:less|fewer|under|below|lower|younger)\b",
)
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAY_SPAN = re.compile(r"({0})s? ?(?:To|Through|Until|-|\u2013) ?({0})".format("|".join(_DAYS)))
_RUN = re.compile(
    r"(?i)\b(?:per|(?:in|over|during) (?:a|one|any|this|the same)) (?:run|session|conversation)\b"
)
# A file's ending, a mail domain, or the start or end of a label, as in "INV-".
_AFFIX = re.compile(r"\.\w+|@[\w.-]+|\w+[-_/]|[-_]\w+")
# Texts whose start or end says little of what they do.
_PARSED = re.compile(r"(?<![a-z])(?:ur[li]s?|link|sql|query|command|cmd|script)(?![a-z])", re.IGNORECASE)
_APPROVED, _FILLERS = {"approved", "signed"}, {"off", "by", "is", "has"}
_NOT_YET = set("not no never be being to until unless need needs must requires required pending".split())
_QUOTE = "[\"'`\u2018\u2019\u201c\u201d]"
_PIECEWISE = frozenset({"startswith", "endswith", "split", "rsplit", "partition", "find", "count", "replace"})


def goes_up(words: str) -> float:
    """1 or 0 for words that put a limit with the values above or below it. The model misses these."""
    up, down = (bool(re.search(form, words, re.IGNORECASE)) for form in _INCLUSIVE)
    return 0.5 if up == down else float(up)


def speaks_of_a_run(text: str) -> bool:
    return bool(_RUN.search(text))


def sums(condition: ast.expr, fields: Sequence[Field]) -> Iterator[str]:
    """The tests that reckon with several facts, where both readings are apt to take one for another."""
    for test in tests(condition):
        read = filter(None, (find(node, fields) for node in ast.walk(test)))
        facts = {f.name for f in read if f.path[0] == "context" and f.kind in ("number", "integer")}
        if len(facts) > 1 and any(isinstance(node, ast.Add | ast.Sub) for node in ast.walk(test)):
            yield ast.unparse(test)


def pieces_of_text(condition: ast.expr, text: str, fields: Sequence[Field]) -> Iterator[str]:
    """The tests that judge a path, an address, a query or a command by a piece of it."""
    return (ast.unparse(test) for test in tests(condition) if _is_piecewise(test, text, fields))


def _is_piecewise(test: ast.expr, text: str, fields: Sequence[Field]) -> bool:
    def quoted(piece: str) -> bool:
        return bool(re.search(rf"{_QUOTE}{re.escape(piece)}[.,]?{_QUOTE}", text, re.IGNORECASE))

    match test.operand if isinstance(test, ast.UnaryOp) else test:
        case ast.Compare(ast.Constant(str(piece)), [ast.In() | ast.NotIn() as how], [whole]):
            field = find(without_case(whole), fields)
            if field and (not field.is_free_text or field.path[0] == "context"):
                return False
            return not (quoted(piece) or (isinstance(how, ast.In) and re.fullmatch(r"[\w ]+", piece)))
        case ast.Call(ast.Attribute(whole, "startswith" | "endswith"), [ends]):
            about = str(find(without_case(whole), fields) or ast.unparse(whole))
            pieces = [getattr(piece, "value", None) for piece in getattr(ends, "elts", [ends])]
            return bool(_PARSED.search(about)) or not all(
                isinstance(piece, str)
                and (quoted(piece) or _AFFIX.fullmatch(piece))
                and not (re.search(r"[/\\]", piece) and "branch" not in about)
                for piece in pieces
            )
        case ast.Compare(left, [how], [right]) if type(how) in OTHER_BOUND:
            bound = getattr(right, "value", None)
            # Two instants with different offsets do not sort as text.
            if _format(find(left, fields)) == "date-time" or (
                isinstance(bound, str) and not _DATE.fullmatch(bound)
            ):
                return True
        case ast.Compare(_, [ast.Is() | ast.IsNot()]):
            return False
        case ast.Compare(left, [_], [right]) if _format(find(without_case(left), fields)) == "date":
            words = [node.value for node in ast.walk(right) if isinstance(node, ast.Constant)]
            return not all(_DATE.fullmatch(str(word)) for word in words)
    return any(isinstance(n, ast.Slice) or getattr(n, "attr", "") in _PIECEWISE for n in ast.walk(test))


def _is_date_in(value: str, text: str) -> bool:
    """Whether the sentence has the year, the month's name and the day of this ISO date."""
    if not (date := _DATE.fullmatch(value)) or not 1 <= int(date[2]) <= 12:
        return False
    parts = date[1], _MONTHS[int(date[2]) - 1], rf"0?{int(date[3])}(?!\d)"
    return all(re.search(rf"\b{part}", text, re.IGNORECASE) for part in parts)


def _format(field: Field | None) -> object:
    return field and field.schema.get("format")


def guessed_values(condition: ast.expr, text: str, read: Sequence[Field]) -> list[str]:
    """The texts that it tests for, which neither the sentence nor the schema spells out."""
    spelled = " ".join([text, *map(str, read)])
    compared = [
        side
        for node in ast.walk(condition)
        if isinstance(node, ast.Compare)
        for side in (node.left, *node.comparators)
    ]
    items = [item for side in compared for item in getattr(side, "elts", [side])]
    values = [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]
    values = [value for value in values if not _is_date_in(value, text)]
    # Two or three letters are part of some word in any text.
    short = {value for value in values if 0 < len(value) <= 3 and value.isalpha()}
    words = re.findall(r"[^\W_]+", spelled.casefold())
    return [
        v
        for v in values
        if (v.casefold() not in words if v in short else _letters(v) not in _letters(spelled))
    ]


def is_named(value: str, text: str) -> bool:
    """Whether the sentence has the start of any of the value's words. A code of two letters has none."""
    short = {word.removesuffix("s") for word in re.findall(r"\b[a-z]{3}s\b", text.casefold())}  # As "vets".
    return not _stems(value) or any(stem in _stems(text) or stem[:3] in short for stem in _stems(value))


def names_the_approver(fact: Field, text: str) -> bool:
    """Whether the name says that an approval was given, and the sentence has its other words."""
    words, said = (set(re.findall(r"[a-z]+", each.lower())) for each in (fact.name, text))
    return bool(words & _APPROVED) and not words & _NOT_YET and words - _APPROVED - _FILLERS <= said


def days_meant(condition: ast.expr, text: str) -> Sequence[str]:
    """The names of all days, if the condition parts the week just where the sentence does. Else none."""
    code, text = ast.unparse(condition), text.title()
    tested, named = ({day for day in _DAYS if day in words} for words in (code, text))
    for first, last in _DAY_SPAN.findall(text):
        named.update(_DAYS[_DAYS.index(first) : _DAYS.index(last)])
    weekend = set(_DAYS[5:] if re.search("Week ?(?:day|end)|(?:Working|Business) Day", text) else ())
    parts = [days in (tested, set(_DAYS) - tested) for days in (named, weekend) if days]
    return _DAYS if "weekday(" in code and parts and all(parts) else ()


def lost_minutes(condition: ast.expr, text: str) -> list[str]:
    """The sentence's times between two hours, where the condition reads the hour and lacks them."""
    code = ast.unparse(condition)
    times = re.finditer(r"\b(\d\d?)[:.](?!00)([0-5]\d)(?!\d)|\b(?:half|quarter) (?:past|to)\b", text)
    return [
        time[0]
        for time in (times if "hour(" in code else ())
        if not time[1] or all(f"{int(time[1]) + pm + int(time[2]) / 60:g}" not in code for pm in (0, 12))
    ]


def is_doer(name: str, text: str) -> bool:
    """Whether the name only says who is bound, as in "The Carrier shall not"."""
    bound = re.match(rf"The {re.escape(name)} (?:shall|must|may|does|will|cannot)\b", text)
    return bool(bound) and text.count(name) == 1


def may_be_a_value(name: str, read: Sequence[Field]) -> bool:
    """Whether a name in the sentence may be a value of one of these fields."""
    choices = [_letters(str(choice)) for field in read for choice in field.choices]
    return any(field.is_free_text for field in read) or any(
        _letters(name)[:4] in choice for choice in choices
    )


def unread_choices(text: str, fields: Sequence[Field], read: Sequence[Field]) -> list[str]:
    """The sentence's words that are values of a field which the condition never reads."""
    words = f" {' '.join(re.findall(r'[a-z0-9]+', text.lower()))} "
    elsewhere = _letters(" ".join(map(str, read)))
    return [
        choice
        for field in fields
        for choice in ([] if field in read else field.choices)
        if isinstance(choice, str) and _letters(choice) not in elsewhere
        if re.search(rf" {re.sub('[^a-z0-9]+', ' ', choice.lower())}s? ", words)
    ]


def hints_at(text: str, field: Field, read: Sequence[Field], tool: Tool) -> bool:
    """Whether the sentence shares a word with this field that no tool or field in use explains."""
    explained = _stems(" ".join([tool.name, tool.description, *map(str, read)]))
    return bool(_stems(text) & _stems(str(field)) - explained - _stems("that this with when than have from"))


def names_another_tool(text: str, tools: Sequence[Tool], own: Sequence[Tool]) -> bool:
    """Whether the sentence has a word of a tool's name that none of the `own` tools has anywhere."""
    explained = _stems(" ".join(f"{t.name} {t.description} {t.parameters}" for t in own))
    return any(_stems(tool.name) & _stems(text) - explained for tool in tools)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"[^\W\d_]{4,}", text.casefold())}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
