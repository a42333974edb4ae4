"""Judging with a classifier that is fitted, on first use, to a rule's own phrases.

Nearness to a phrase alone is led astray by what all requests share, such as places and dates. Kernel ridge
regression learns what sets the labels apart instead. Its kernel adds shared words to the sentence model's
likeness, since one word often decides.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy

from codeguard_toolboxes.topics._labels import Labels

Encode = Callable[[str], Any]

_RIDGE = 0.2
_WORD_WEIGHT = 0.15
# One close phrase should count for more than many distant ones.
_SHARPNESS = 2
# Scores run from about 0 to 1. A lead smaller than this is no answer.
_MARGIN = 0.04
# A text that is less like every phrase than this belongs to none of the labels.
_FAMILIAR = 0.15
# The model was trained on short texts, and would average a late sentence away.
_PASSAGE_WORDS = 60


def pick(encode: Encode, text: str, labels: Labels, wanted: frozenset[str]) -> str | None:
    """The label's name, or None if unsure. With `wanted`, only doubt about being one of those counts."""
    letters = [character for character in text if character.isalpha()]
    if sum(character > "\u024f" for character in letters) > len(letters) / 4:
        return None  # The model reads English, and other scripts would all look like "other".
    classifier = _fit(encode, labels)
    picked = [classifier.pick(passage, wanted) for passage in _passages(text)]
    answers = {name in wanted if wanted and name else name for name in picked}
    return picked[0] if len(answers) == 1 else None


class _Classifier:
    def __init__(self, encode: Encode, labels: Labels) -> None:
        self._encode = encode
        self._names = [label.name for label in labels]
        rows = [
            (text, place)
            for place, label in enumerate(labels)
            for text in dict.fromkeys(filter(None, (label.description, *label.phrases)))
        ]
        self._vectors = numpy.array([_encoded(encode, text) for text, _ in rows], dtype=float)
        counts = Counter(word for text, _ in rows for word in _words(text))
        self._rarity = {
            word: (place, math.log((1 + len(rows)) / counts[word]))
            for place, word in enumerate(sorted(counts))
        }
        self._bags = numpy.array([self._bag(text) for text, _ in rows])
        targets = numpy.eye(len(labels))[[place for _, place in rows]]
        ridge = _RIDGE * numpy.eye(len(rows))
        self._weights = numpy.linalg.solve(self._kernel(self._vectors, self._bags) + ridge, targets)

    def _bag(self, text: str) -> Any:
        bag = numpy.zeros(len(self._rarity), dtype="float32")
        for word in _words(text) & self._rarity.keys():
            place, rarity = self._rarity[word]
            bag[place] = rarity
        return bag / (numpy.linalg.norm(bag) or 1)

    def _kernel(self, vectors: Any, bags: Any) -> Any:
        likeness = numpy.expm1(_SHARPNESS * (vectors @ self._vectors.T)) / math.expm1(_SHARPNESS)
        return likeness + _WORD_WEIGHT * (bags @ self._bags.T)

    def pick(self, text: str, wanted: frozenset[str]) -> str | None:
        vector = _encoded(self._encode, text)
        if (self._vectors @ vector).max() < _FAMILIAR:
            return "other" if "other" in self._names else None
        scores = self._kernel(vector, self._bag(text)) @ self._weights
        ranked = sorted(zip(scores.tolist(), self._names, strict=True), reverse=True)
        if wanted:
            lead = sum(score if name in wanted else -score for score, name in ranked)
            ranked = [(score, name) for score, name in ranked if (name in wanted) == (lead > 0)]
        else:
            lead = ranked[0][0] - ranked[1][0]
        return str(ranked[0][1]) if abs(lead) >= _MARGIN else None


_fit = lru_cache(maxsize=64)(_Classifier)


@lru_cache(maxsize=8192)
def _encoded(encode: Encode, text: str) -> Any:
    """Several rules may judge one text."""
    return encode(text)


def _words(text: str) -> set[str]:
    """Words without their commonest English endings."""
    return {
        re.sub(r"(?<=...)(ing|ed|es|s|e)$", "", word) for word in re.findall(r"[^\W\d_]+", text.casefold())
    }


def _passages(text: str) -> list[str]:
    """The text in runs of whole sentences."""
    passages: list[list[str]] = [[]]
    for sentence in re.split(r"(?<=[.!?])\s+|\n", text):
        # Words are cut too, so that no passage outgrows what the model reads.
        words = re.findall(r"\w{1,16}|[^\w\s]", sentence)
        for start in range(0, len(words), _PASSAGE_WORDS):
            part = words[start : start + _PASSAGE_WORDS]
            if len(passages[-1]) + len(part) > _PASSAGE_WORDS:
                passages.append([])
            passages[-1] += part
    return [" ".join(words) for words in passages]
