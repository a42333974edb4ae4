"""What a text is about, for rules that need judgement."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from codeguard import Refuse, toolbox
from codeguard_toolboxes.topics._labels import Labels, read_labels, unsure

__all__ = ["Topics"]

_MAX_CHARACTERS = 20_000


@toolbox(
    name="topics",
    description="Judges what free text is about, for rules that no field, number or keyword can decide.",
    examples=Path(__file__).parent / "examples",
    timeout=120,  # The first call loads a model, or downloads it.
    judgement=True,
)
class Topics:
    """Picks from a closed set of labels, with the guard's judge or else a small embedded model.

    Args:
        model: A folder with `model.onnx` and `tokenizer.json` of a sentence encoder, in place of the
            one that is downloaded.
        judge: Supplied by the guard: a function from chat messages to text, or None.
    """

    def __init__(
        self, model: Path | None = None, judge: Callable[[list[dict[str, str]]], str] | None = None
    ) -> None:
        self._model = None if model is None else Path(os.path.abspath(model))
        self._judge = judge
        self._pick = lru_cache(maxsize=4096)(self._judged)

    def is_about(self, text: str, wanted: list[str], labels: dict[str, Any]) -> bool:
        """Whether text falls under one of the `wanted` labels. If unsure, it answers clarify by itself.
        Test plain facts first, and judge only when the answer matters.

        labels is a literal: {"name": {"description": "...", "phrases": ["...", ...]}, ...}. A small
        sentence model learns from the phrases and knows nothing else of the rule, so:
        - Give the wanted labels 50 to 70 phrases that cover every kind of case that the rule names, and
          every everyday word for it.
        - Add several labels for what the rule does not cover, with 110 to 140 phrases in all: near misses
          that share its words, everything else that this agent is asked, and a label "other".
        - Write phrases as whole, realistic inputs, short and long, with varied verbs. Spread names, places,
          dates and prices over all labels alike. Use no negations. Keep the code under 17,000 characters.
        """
        known = read_labels(labels)
        names = frozenset([wanted] if isinstance(wanted, str) else wanted)
        if not names or not names < {label.name for label in known}:
            raise ValueError("`wanted` must name some of the labels, and leave at least one for other texts")
        return self._topic(text, known, names) in names

    def topic_of(self, text: str, labels: dict[str, Any]) -> str:
        """The one label that fits text best; labels as for is_about, which is better for a yes or no.
        If unsure, it answers clarify by itself."""
        return self._topic(text, read_labels(labels), frozenset())

    def _topic(self, text: object, labels: Labels, wanted: frozenset[str]) -> str:
        if not isinstance(text, str) or not text.strip():
            raise Refuse("there is no text to judge", "clarify")
        if len(text) > _MAX_CHARACTERS:
            raise Refuse(f"the text is too long to judge; keep it under {_MAX_CHARACTERS:,} characters")
        name = self._pick(text, labels, wanted)
        if name is None:
            raise unsure(labels, wanted)
        return name

    def _judged(self, text: str, labels: Labels, wanted: frozenset[str]) -> str | None:
        if self._judge is not None:
            from codeguard_toolboxes.topics._asked import ask

            return ask(self._judge, text, labels, wanted)
        from codeguard_toolboxes.topics._encoder import load_encoder

        encoder = load_encoder(self._model)
        from codeguard_toolboxes.topics._learned import pick

        return pick(encoder, text, labels, wanted)
