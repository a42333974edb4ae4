"""`accepted:`, where a person signs for a flagged rule or for sentences that no code can decide."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from codeguard._core.errors import PolicyError
from codeguard._core.hashing import digest
from codeguard._core.rules import Rule, Sentence

_FORMS = ({"rule", "code", "reason"}, {"sentences", "reason"})


@dataclass(frozen=True)
class Accepted:
    """The reasons, by the fingerprint of a rule and by the words of a sentence."""

    rules: Mapping[str, str]
    sentences: Mapping[str, str]

    def reason(self, item: Rule | Sentence) -> str:
        if isinstance(item, Rule):
            return self.rules.get(fingerprint(item), "")
        return self.sentences.get(_words(item.text), "")


def read_accepted(given: Iterable[tuple[Any, str]]) -> Accepted:
    rules: dict[str, str] = {}
    sentences: dict[str, str] = {}
    for entry, where in given:
        fits = isinstance(entry, Mapping) and set(entry) in _FORMS
        texts = entry.get("sentences", []) if fits else None
        if not isinstance(texts, list) or not all(
            isinstance(text, str) and text.strip()
            for text in [*texts, entry["reason"], entry.get("code", "-")]
        ):
            raise PolicyError(
                "each of `accepted` is {rule, code, reason} or {sentences, reason}, all text.",
                "Remove it, and let `codeguard accept` write it.",
                where,
            )
        if "code" in entry:
            rules[entry["code"]] = entry["reason"]
        sentences |= dict.fromkeys(map(_words, texts), entry["reason"])
    return Accepted(rules, sentences)


def fingerprint(rule: Rule) -> str:
    """All that a person reads in accepting a rule: its words, its code and the tools that it runs for."""
    rule = as_written(rule)
    return digest([_words(rule.text), rule.code, rule.tools and sorted(rule.tools)], 16)


def as_written(rule: Rule) -> Rule:
    """The rule without the tools that it was given only to stop their calls while it is flagged."""
    checks = dict(rule.checks)
    tools = checks.pop("written_for", None)
    return rule if tools is None else replace(rule, tools=tuple(tools), checks=checks)


def _words(text: str) -> str:
    return " ".join(text.split())
