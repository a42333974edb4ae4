"""The shape of a tool's results, learnt from its fixtures."""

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
    results: dict[str, list[Any]] = {}
    for fixture in json.loads(fixtures):
        results.setdefault(fixture["function"], []).append(fixture["result"])
    return {name: shape_of(values) for name, values in results.items()}


def shape_of(values: Sequence[Any]) -> Schema:
    """A schema that fits all the values. A model is shown its "description", and never its "examples"."""
    shape: dict[str, Any] = {"type": list(dict.fromkeys(map(type_name, values)))}
    if texts := [value for value in values if type(value) is str]:
        shape |= {"examples": list(dict.fromkeys(texts))[:_MOST_EXAMPLES], "description": _hint(texts)}
    if items := [item for value in values if type(value) is list for item in value]:
        shape["items"] = inner = shape_of(items)
        shape |= {"description": inner["description"]} if "description" in inner else {}
    records = [value for value in values if type(value) is dict]
    names = list(dict.fromkeys(name for record in records for name in record))
    always = [name for name in names if all(name in record for record in records)]
    unlike = len(names) > _MOST_CATEGORIES and not any(all(n in r for r in records if r) for n in names)
    if names and (unlike or len(names) > _MOST_FIELDS or all(map(_is_id, names))):
        shape["additionalProperties"] = shape_of([part for record in records for part in record.values()])
        shape["description"] = f"keys {_hint([name for record in records for name in record])}"
    elif names:
        shape["properties"] = {name: shape_of([r[name] for r in records if name in r]) for name in names}
        shape["required"] = always
    return shape


def _is_id(key: str) -> bool:
    return sum(map(str.isdigit, key)) > 1 or "@" in key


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
