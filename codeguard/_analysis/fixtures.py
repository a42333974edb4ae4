"""What its fixtures say of a tool's results: a schema, with notes on the habits that they share.

A model is shown a "description", and never the "examples" or the "x-" notes, which only guide the solver.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from codeguard._analysis.schemas import type_name
from codeguard._core.rules import Schema

_MOST_EXAMPLES = 20
# A mapping with more keys than this is a table, and its keys are data.
_MOST_FIELDS = 40
_MOST_CATEGORIES = 8
_WORDS = re.compile(r"[^\W\d][^\d@]{0,30}")


def result_schemas(fixtures: Sequence[Mapping[str, Any]]) -> Mapping[str, Schema]:
    """By function. A compile asks hundreds of times, so the answer is shared, and must not be changed."""
    return _schemas(json.dumps(fixtures))


@lru_cache(maxsize=8)
def _schemas(fixtures: str) -> Mapping[str, Schema]:
    calls: dict[str, list[Any]] = {}
    for fixture in json.loads(fixtures):
        calls.setdefault(fixture["function"], []).append((fixture["args"], fixture["result"]))
    found = {}
    for name, pairs in calls.items():
        args, result = pairs[0]
        # An order that is asked for by its id has that id.
        echoes = [key for key in args if all(type(r) is dict and r.get(key) == a.get(key) for a, r in pairs)]
        notes = {"x-sample": result, "x-arguments": args, "x-echoes": echoes}
        found[name] = _shape_of([result for _, result in pairs]) | notes
    return found


def _shape_of(values: Sequence[Any]) -> dict[str, Any]:
    lists = [value for value in values if type(value) is list]
    records = [value for value in values if type(value) is dict]
    shape: dict[str, Any] = {"type": list(dict.fromkeys(map(type_name, values)))}
    shape["x-filled"] = bool(lists or records) and all(lists) and all(records)
    if texts := [value for value in values if type(value) is str]:
        shape |= {"examples": list(dict.fromkeys(texts))[:_MOST_EXAMPLES], "description": _hint(texts)}
    if items := [item for each in lists for item in each]:
        shape["items"] = inner = _shape_of(items)
        shape["x-first"] = _always_first([each[0] for each in lists if each], inner)
        shape |= {"description": inner["description"]} if "description" in inner else {}
    keys = [name for record in records for name in record]
    names = list(dict.fromkeys(keys))
    unlike = len(names) > _MOST_CATEGORIES and not any(all(n in r for r in records if r) for n in names)
    ids = all(sum(map(str.isdigit, name)) > 1 or "@" in name for name in names)
    if names and (unlike or ids or len(names) > _MOST_FIELDS):
        shape["additionalProperties"] = _shape_of([part for record in records for part in record.values()])
        shape["description"] = f"keys {_hint(keys)}"
    elif names:
        shape["properties"] = {name: _shape_of([r[name] for r in records if name in r]) for name in names}
        shape["required"] = [name for name in names if all(name in record for record in records)]
    return shape


def _always_first(firsts: list[Any], item: Schema) -> dict[str, Any]:
    """The texts that vary, but not in a list's first item: a payment always comes before a refund."""
    if len(firsts) < 3 or any(type(first) is not dict for first in firsts):
        return {}
    varied = [name for name, field in item.get("properties", {}).items() if field.get("examples", [])[1:]]
    shared = [name for name in varied if all(name in first for first in firsts)]
    return {name: firsts[0][name] for name in shared if all(f[name] == firsts[0][name] for f in firsts)}


def _hint(texts: Sequence[str]) -> str:
    """The words of a field that holds a category, such as a status. Of any other, only its form."""
    distinct = sorted(set(texts))
    recurs = len(texts) >= 2 * len(distinct) or all(text.islower() for text in distinct)
    if recurs and len(distinct) <= _MOST_CATEGORIES and all(map(_WORDS.fullmatch, distinct)):
        return "seen: " + ", ".join(f'"{text}"' for text in distinct)
    forms = Counter(re.sub(r"\d", "9", text[:40]) for text in distinct)
    # Letters that several values share are a prefix or a unit, and nobody's name.
    shared = [form for form, count in forms.most_common(3) if count > 1 and "@" not in form]
    masked = re.sub(r"[^\W\d_]{2,}", lambda word: "x" * len(word[0]), next(iter(forms)))
    return "like " + ", ".join(f'"{form}"' for form in shared or [masked])
