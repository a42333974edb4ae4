"""Made-up values that fit a schema: one ordinary value for a field, and the ones at a rule's edges."""

import math
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

from codeguard._analysis import schemas
from codeguard._core.rules import Schema

# Every plain text starts out the same, so that ids match and look-ups find their key.
SAME, OTHER = "a1", "z9"
_WEDNESDAY = datetime(2030, 6, 12, 12)
_MOST_TEXTS = 10
_MOST_ITEMS = 50
_LONGEST = 10_000
_FORMATS = {
    "time-zone": r"time[_ ]?zone$|(^|_)tz$|\biana\b",
    "date-time": r"(^|_)(now|at|time|timestamp)$|date-?time|yyyy-mm-dd.hh|timestamp",
    "date": r"(^|_)(date|dob|today)$|yyyy-mm-dd",
    "email": r"(^|_)(e?mails?|b?cc)$|e-?mail address|recipient.*address|^to: .*(recipient|address)",
    "uri": r"(^|_)ur[li]$",
}
_TEXTS = {
    "date": _WEDNESDAY.date().isoformat(),
    "date-time": _WEDNESDAY.isoformat() + "+00:00",
    "time-zone": "UTC",
    "time": "12:00:00",
    "email": "sam@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000001",
}


def sample(schema: Schema | None, name: str = "", depth: int = 0, *, least: bool = False) -> Any:
    """An ordinary value, with one item in every list, and every field or with `least` the required ones."""
    schema = schemas.flatten(schema)
    kind = schemas.kind(schema)
    if values := schemas.choices(schema):
        return values[0]
    if kind in ("object", "array") and depth > schemas.MAX_DEPTH:
        return [] if kind == "array" else {}
    if kind == "array":
        length = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", _MOST_ITEMS))
        return resized([sample(schemas.each(schema), name, depth + 1, least=least)], length)
    if kind == "object":
        parts, inner = schemas.properties(schema), schemas.each(schema)
        keys = [key for key in parts if not least or key in schemas.required(schema)]
        fields = {key: sample(parts[key], key, depth + 1, least=least) for key in keys}
        return fields or ({SAME: sample(inner, "", depth + 1)} if inner and not least else {})
    if kind == "boolean":
        return False
    if schemas.types(schema) == ["null"]:
        return None
    if kind in ("integer", "number"):
        start = 10 if kind == "number" else 2
        return next((v for v in (start, *around(schema, _limits(schema))) if _fits(v, schema)), start)
    if given := [text for text in schema.get("examples", ()) if isinstance(text, str)]:
        return given[0]
    if isinstance(schema.get("pattern"), str) and "format" not in schema:
        return matching(schema["pattern"])
    return _TEXTS.get(text_format(schema, name), _sized(SAME, schema))


def matching(pattern: str) -> str:
    """A short text that a simple pattern matches. For any other, a guess."""
    atom = r"\\.|\[(?:\\.|[^]])+\]|[^$^]"
    while (plainer := re.sub(r"(?<!\\)\((?:\?:)?([^()|]*)[^()]*(?<!\\)\)[?*+]?", r"\1", pattern)) != pattern:
        pattern = plainer
    parts = []
    for one, times in re.findall(rf"({atom})(?:\{{(\d{{1,3}})[,\d]*\}}|[?*+])?", pattern.split("|")[0]):
        with suppress(re.error):
            fits = (c for c in f"a1A {string.printable}" if re.fullmatch(one, c))
            parts.append(next(fits, "") * int(times or 1))
    return "".join(parts)


def text_format(schema: Schema, name: str) -> str:
    """The declared format, else the one that the field's name or description points to."""
    if declared := schema.get("format"):
        return str(declared)
    about = str(schema.get("description", "")).lower()
    hints = (name.lower(), f"{name.lower()}: {about}")
    return next((form for form, mark in _FORMATS.items() if any(re.search(mark, h) for h in hints)), "")


def resized(items: list[Any], length: int) -> list[Any]:
    """`length` items like the first. Plain texts differ, since a rule may count distinct ones."""
    first = items[0] if items else SAME
    plain = first in (SAME, OTHER, _TEXTS["email"])
    return [f"{n + 1}{first}" if n and plain else first for n in range(length)]


def lengths(schema: Schema, constants: Iterable[Any]) -> list[int]:
    counts = [c for c in constants if isinstance(c, int) and 0 <= c <= _MOST_ITEMS]
    low, high = schema.get("minItems", 0), schema.get("maxItems", math.inf)
    return sorted(n for n in {0, 1, 2, *map(int, around({"type": "integer"}, counts))} if low <= n <= high)


def numbers(schema: Schema, constants: Sequence[Any]) -> list[Any]:
    """The numbers worth trying for a field, in order."""
    given = [c for c in constants if isinstance(c, int | float) and abs(c) < 1e15]
    spread = (0, 1, sample(schema), 100, 10 * max([100, *given]), *_limits(schema))
    near = [v for v in around(schema, given) if v >= 0 or min(given) < 0]
    return sorted({v for v in (*near, *spread) if _fits(v, schema)})


def moments(form: str, constants: Sequence[Any]) -> list[str]:
    """The dates or times worth trying, in order. A number may be a count of days."""
    spans = [int(n) for n in constants if isinstance(n, int | float) and 1 < n <= 4000]
    days = {*range(-1, 6), *(sign * (n + d) for n in spans for sign in (-1, 1) for d in (-1, 0, 1))}
    found = {_WEDNESDAY + timedelta(days=n) for n in days} | {_WEDNESDAY.replace(hour=h) for h in (0, 23)}
    for text in constants:
        with suppress(TypeError, ValueError, OverflowError):
            noon = datetime.combine(date.fromisoformat(text[:10]), _WEDNESDAY.time())
            found |= {noon + timedelta(days=n) for n in (-1, 0, 1)}
    # A date is the start of a time.
    return sorted({f"{moment.isoformat()}+00:00"[: len(_TEXTS[form])] for moment in found})


def texts(schema: Schema, name: str, constants: Sequence[Any]) -> list[Any]:
    form = text_format(schema, name)
    if form == "time-zone":
        return [_TEXTS[form]]
    words = [c for c in dict.fromkeys(constants) if isinstance(c, str) and 0 < len(c) <= 80][:_MOST_TEXTS]
    if form in ("email", "uri"):
        hosts = [word.lstrip("@.") for word in words if re.fullmatch(r"[@.]?[\w-]+(\.[\w-]+)+", word)]
        inside = [host for name in hosts for host in (name, f"sub.{name}", f"not{name}")]
        return [_TEXTS[form].replace("example.com", host) for host in ("example.com", "example.org", *inside)]
    fitting = [word for word in words if word == _sized(word, schema)]
    return list(dict.fromkeys([sample(schema, name), _sized(OTHER, schema), *fitting]))


def across(value: Any, one: Schema | None, other: Schema | None) -> Iterator[Any]:
    """The value with one part changed, to what may fit just one of the schemas."""
    pair = schemas.flatten(one), schemas.flatten(other)
    if pair[0] == pair[1]:
        return
    for schema in pair:
        yield from (*schemas.choices(schema), *around(schema, _limits(schema)), sample(schema))
        for key in ("minLength", "maxLength", "minItems", "maxItems"):
            if isinstance(value, str | list) and (size := int(schema.get(key, _LONGEST))) < _LONGEST:
                for length in (max(size - 1, 0), size + 1):
                    yield "a" * length if isinstance(value, str) else resized(value, length)
    if isinstance(value, dict):
        first, second = map(schemas.properties, pair)
        for key, field in (first | second).items():
            inner = across(value.get(key, sample(field, key)), first.get(key), second.get(key))
            yield from ({**value, key: each} for each in inner)
        yield {**value, OTHER: SAME}
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in across(value[0], *map(schemas.each, pair)))
    else:
        yield OTHER


def _sized(text: str, schema: Schema) -> str:
    return text.ljust(schema.get("minLength", 0), text[0])[: schema.get("maxLength")]


def between(low: Any, high: Any, schema: Schema) -> Any:
    """The value halfway between two numbers or dates, or None if they are neighbours."""
    if isinstance(low, str):
        first, last = (datetime.fromisoformat(text) for text in (low, high))
        unit = timedelta(days=1) if len(low) == 10 else timedelta(minutes=1)
        half = (last - first) // unit // 2
        return (first + half * unit).isoformat()[: len(low)] if half else None
    steps = (Decimal(str(high)) - Decimal(str(low))) // _step(schema) // 2
    return plain(Decimal(str(low)) + steps * _step(schema)) if steps else None


def _step(schema: Schema) -> Decimal:
    return Decimal("1" if schemas.kind(schema) == "integer" else "0.01")


def around(schema: Schema, constants: Iterable[Any]) -> list[Any]:
    """Each number with its two neighbours."""
    finite = [Decimal(str(n)) for n in constants if type(n) in (int, float) and abs(n) < 1e15]
    return [plain(number + side * _step(schema)) for number in finite for side in (-1, 0, 1)]


def plain(number: Decimal | Fraction) -> int | float:
    return int(number) if number == int(number) else float(number)


def _limits(schema: Schema) -> list[Any]:
    found = (schema.get(key) for key in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"))
    return [plain(Decimal(str(n))) for n in found if n is not None and not isinstance(n, bool)]


def _fits(number: float, schema: Schema) -> bool:
    return bool(
        schema.get("minimum", -math.inf) <= number <= schema.get("maximum", math.inf)
        and schema.get("exclusiveMinimum", -math.inf) < number < schema.get("exclusiveMaximum", math.inf)
        and (schemas.kind(schema) != "integer" or number == int(number))
    )
