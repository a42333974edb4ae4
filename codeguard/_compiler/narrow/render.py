"""Writes a condition as a rule's program, and in words."""

from collections.abc import Mapping
from decimal import Decimal

from codeguard._compiler.narrow.conditions import UNCONDITIONAL, Compare, Condition, Group, Match, Values
from codeguard._compiler.narrow.fields import Field, quoted
from codeguard._compiler.narrow.quantities import digits

_WORDS = {
    ">": "is more than",
    ">=": "is at least",
    "<": "is less than",
    "<=": "is at most",
    "==": "is",
    "!=": "is not",
}
_VERBS = {
    "set": ("is true", "is false"),
    "is": ("is", "is not"),
    "in": ("is in", "is not in"),
    "has": ("includes", "does not include"),
    "contains": ("contains", "does not contain"),
    "startswith": ("starts with", "does not start with"),
    "endswith": ("ends with", "does not end with"),
}


def program(conditions: Mapping[str, Condition]) -> str:
    """The code that refuses each tool under its condition."""
    lines = ["def check(action, context, history):"]
    if set(conditions.values()) == {UNCONDITIONAL}:
        return f'{lines[0]}\n    return deny("this tool may not be used")\n'
    if len({_code(condition) for condition in conditions.values()}) == 1:
        tests = [(_code(condition), condition) for condition in list(conditions.values())[:1]]
    else:
        # An action that names no tool meets every rule.
        tests = [
            (f"action.tool in ({quoted(tool)}, None) and {_code(c, True)}", c)
            for tool, c in conditions.items()
        ]
    for test, condition in tests:
        lines += [
            f"    if {test}:",
            f"        return deny({quoted(in_words(condition).replace(chr(34), chr(39)))})",
        ]
    return "\n".join(lines) + "\n"


def plan(conditions: Mapping[str, Condition]) -> str:
    return " ".join(f"Deny {tool} when {in_words(condition)}." for tool, condition in conditions.items())


def in_words(condition: Condition, nested: bool = False) -> str:
    if condition == UNCONDITIONAL:
        return "the tool is called at all"
    if isinstance(condition, Group):
        words = f" {condition.joint} ".join(in_words(part, True) for part in condition.parts)
        return f"({words})" if nested else words
    if isinstance(condition, Compare):
        limit = digits(condition.number)
        if condition.other:
            limit = ("" if condition.number == 1 else f"{limit} times ") + _amount_in_words(condition.other)
        return f"{' plus '.join(map(_amount_in_words, condition.terms))} {_WORDS[condition.op]} {limit}"
    what = condition.other.name if condition.other else " or ".join(map(quoted, condition.texts))
    return f"{condition.field.name} {_VERBS[condition.how][condition.negated]} {what}".strip()


def case_in_words(fields: tuple[Field, ...], values: Values) -> str:
    def shown(value: object) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(shown, value))}]" if len(value) < 4 else f"a list of {len(value)}"
        if isinstance(value, Decimal):
            return digits(value)
        return quoted(value) if isinstance(value, str) else str(value).lower()

    return ", ".join(f"{field.name} = {shown(values[field.path])}" for field in fields)


def _amount_in_words(field: Field) -> str:
    return f"the length of {field.name}" if field.kind == "list" else field.name


def _code(condition: Condition, nested: bool = False) -> str:
    if isinstance(condition, Group):
        code = f" {condition.joint} ".join(_code(part, True) for part in condition.parts)
        return f"({code})" if nested and code else code or "True"
    if isinstance(condition, Match):
        return _match(condition)
    limit = digits(condition.number)
    if condition.other:
        limit = _amount(condition.other) + ("" if condition.number == 1 else f" * {limit}")
    return f"{' + '.join(map(_amount, condition.terms))} {condition.op} {limit}"


def _match(test: Match) -> str:
    value = _read(test.field, test.blank_if_absent)
    no = "not " if test.negated else ""
    if test.how == "set":
        return f"{no}{value}"
    if test.other:
        operator = f"{no}in" if test.how == "in" else "!=" if test.negated else "=="
        return f"{value} {operator} {_read(test.other)}"
    lower = ".lower()" if test.ignores_case else ""
    texts = [quoted(text.lower() if lower else text) for text in test.texts]
    if test.how == "has":
        return f"{texts[0]} {no}in " + (f"[item.lower() for item in {value}]" if lower else value)
    if test.how == "contains":
        return f"{texts[0]} {no}in {value}{lower}"
    if test.how != "is":
        return f"{no}{value}{lower}.{test.how}({texts[0]})"
    if len(texts) == 1:
        return f"{value}{lower} {'!=' if test.negated else '=='} {texts[0]}"
    return f"{value}{lower} {no}in ({', '.join(texts)})"


def _amount(field: Field) -> str:
    return f"len({_read(field)})" if field.kind == "list" else _read(field)


def _read(field: Field, blank: bool = False) -> str:
    source, *parents, name = field.path
    holder = ("action.args" if source == "args" else "context") + "".join(f"[{quoted(p)}]" for p in parents)
    if blank or field.empty_if_absent:
        return f"({holder}.get({quoted(name)}) or {quoted('') if blank else []})"
    return f"{holder}[{quoted(name)}]"
