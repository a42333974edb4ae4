"""The subset of Python that rules are written in."""

from collections.abc import Mapping

from codeguard._core.errors import OBJECTIONS

BUILTINS = (
    "abs all any bool Decimal dict enumerate filter float frozenset int isinstance len list map max "
    "min next range reversed round set sorted str sum tuple zip"
).split()
ANSWERS = [*OBJECTIONS, "obligation"]
RESERVED = frozenset(BUILTINS + ANSWERS) | {"action", "context", "state", "check", "finish", "after"}

# Of an action, a history, a step or a message.
ATTRIBUTES = "tool args approved_by messages index result time status role text position".split()

READING_METHODS: Mapping[str, list[str]] = {
    "str": (
        "lower upper casefold title capitalize strip lstrip rstrip startswith endswith split rsplit "
        "splitlines partition rpartition join replace removeprefix removesuffix find rfind index count "
        "isdigit isalpha isalnum isspace isupper islower isascii isnumeric isdecimal"
    ).split(),
    "dict": ["get", "keys", "values", "items", "copy"],
    "list": ["count", "index", "copy"],
    "set": "union intersection difference symmetric_difference issubset issuperset isdisjoint copy".split(),
}
CHANGING_METHODS: Mapping[str, list[str]] = {
    "dict": ["setdefault", "update", "pop"],
    "list": "append extend insert remove pop sort reverse".split(),
    "set": ["add", "update", "discard", "remove"],
}
METHODS = frozenset(n for table in (READING_METHODS, CHANGING_METHODS) for ns in table.values() for n in ns)

CATEGORIES = ("data_exposure", "asset_tampering", "identity_forgery", "unauthorized_access", "other")

LANGUAGE = f"""\
Rules are plain Python: if, for, while, comprehensions, f-strings, lambdas and helper functions.
There is no import, try, raise, with, class, match, yield, global, annotated assignment, `d[k] += 1`,
`%` or .format formatting, clock, randomness or I/O, and no name may start with an underscore.
Builtins: {", ".join(BUILTINS)}.
The everyday methods of str, dict, list and set can be called; numbers have no methods.
Inputs are read-only. Fractions are exact decimals, so 0.1 + 0.2 == 0.3. Dates are ISO strings."""
