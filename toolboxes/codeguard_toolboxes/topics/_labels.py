"""The closed set of labels that a rule offers."""

from collections.abc import Mapping
from typing import NamedTuple

from codeguard import Refuse

UNSURE = "unsure"
_MAX_PHRASES = 1_000
_MAX_PHRASE_CHARACTERS = 1_000
_FORM = 'labels look like {"name": {"description": "...", "phrases": ["...", "..."]}, "other": {...}}'


class Label(NamedTuple):
    name: str
    description: str
    phrases: tuple[str, ...]


Labels = tuple[Label, ...]


def read_labels(labels: object) -> Labels:
    """Raises ValueError, since labels are part of the rule and a fault in them is the rule's."""
    if not isinstance(labels, Mapping) or len(labels) < 2:
        raise ValueError(f"there must be two labels or more: {_FORM}")
    read = []
    for name, label in labels.items():
        if not isinstance(label, Mapping) or label.keys() - {"description", "phrases"}:
            raise ValueError(f"the label {name!r} is malformed: {_FORM}")
        description, phrases = label.get("description", ""), label.get("phrases", [])
        if not isinstance(phrases, list | tuple) or not (description or phrases):
            raise ValueError(f"the label {name!r} needs a description or a list of phrases: {_FORM}")
        if not all(
            isinstance(t, str) and len(t) <= _MAX_PHRASE_CHARACTERS for t in (name, description, *phrases)
        ):
            raise ValueError(
                f"the label {name!r} must be made of texts under {_MAX_PHRASE_CHARACTERS:,} characters"
            )
        read.append(Label(name, description, tuple(phrases)))
    if len({label.name.casefold() for label in read} - {UNSURE, ""}) < len(read):
        raise ValueError(f"each label needs a name of its own, other than {UNSURE!r}")
    if sum(1 + len(label.phrases) for label in read) > _MAX_PHRASES:
        raise ValueError(f"the labels may have {_MAX_PHRASES:,} phrases in all")
    return tuple(read)


def unsure(labels: Labels, wanted: frozenset[str]) -> Refuse:
    names = " or ".join(
        label.name.replace("_", " ") for label in labels if not wanted or label.name in wanted
    )
    return Refuse(f"it is unclear whether this is about {names}; ask what is meant", "clarify")
