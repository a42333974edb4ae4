"""What an earlier compile settled, and how to tell that it still holds."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from codeguard._analysis.fields import governed
from codeguard._compiler.compilation import Compilation, Job
from codeguard._core.hashing import digest
from codeguard._core.rules import CompiledPolicy, Rule
from codeguard._policy.acceptance import as_written

_SETTLED = ("background", "enforced", "advice")


def sentence_keys(build: Compilation) -> list[str]:
    """For each sentence, a hash of its words, what it stands under, and the names that it could refer to.

    A heading's covers its section too: once a sentence there is gone, the heading may be alone in a demand.
    """
    sentences = build.policy.sentences
    names = sorted(tool.name for tool in build.shape.tools), sorted(box.name for box in build.toolboxes)
    seen: Counter[str] = Counter()
    sections: dict[int, list[list[str]]] = {s.index: [] for s in sentences if s.kind == "heading"}
    for sentence in sentences:
        for index in sections.keys() & sentence.under:
            sections[index].append(sentence.text.split())
    keys = []
    for sentence in sentences:
        words = _key([sentences[index].text.split() for index in (*sentence.under, sentence.index)])
        seen[words] += 1
        keys.append(
            _key([words, seen[words], names, build.shape.inferred, *sections.get(sentence.index, ())])
        )
    return keys


def rule_key(build: Compilation, job: Job, rule: Rule) -> str:
    """A hash of what the rule was written from: its sentences, and the schemas and functions it meets."""
    words = set(re.findall(r"[\w.:/-]+", rule.code)) | set(re.findall(r"\w+", rule.code))
    own = governed(rule.tools, build.shape)
    tools = {t.name: [t.description, t.parameters] for t in build.shape.tools if t in own or t.name in words}
    functions = {
        name: [function.signature, function.doc]
        for box in build.toolboxes
        for name, function in box.functions.items()
        if name in words
    }
    view = build.view(job)
    wording = [str(view[part]).split() for part in ("text", "headings", "uses")]
    return _key([wording, tools, build.shape.context, build.shape.state, functions])


def carried_over(build: Compilation, previous: CompiledPolicy | None) -> tuple[list[Job], dict[int, str]]:
    """The jobs whose sentences are all unchanged, and the background sentences with their reasons.

    A rule that lost a sentence is left out, and so is every rule that shares one with it: the outline then
    judges those sentences afresh, and no demand of theirs is taken for enforced.
    """
    if previous is None:
        return [], {}
    index_of = {key: index for index, key in enumerate(sentence_keys(build))}
    moved = {
        o.sentence: build.policy.sentences[index_of[o.key]] for o in previous.outcomes if o.key in index_of
    }
    still_open = {*build.open_sentences, *build.open_headings}
    written = [_unsettled(rule) for rule in previous.rules if rule.model != "pinned"]
    accepted = {index for index, sentence in moved.items() if build.policy.accepted.reason(sentence)}
    # What was left unenforced, wholly or in part, stays so only while its owner accepts that.
    left = {
        o.sentence
        for o in previous.outcomes
        if o.status in ("unenforceable", "waived") or o.reason.startswith("only in part (accepted")
    }
    unsettled = {o.sentence for o in previous.outcomes if o.status == "failed"} | (left - accepted)

    def intact(rule: Rule) -> bool:
        return (
            all(moved.get(index) in still_open and index not in unsettled for index in rule.sentences)
            and all(index in moved for index in rule.checks.get("uses", ()))
            and all(moved[index].shadow == rule.shadow for index in rule.sentences)
        )

    while broken := [rule for rule in written if not intact(rule)]:
        written = [rule for rule in written if rule not in broken]
        unsettled.update(index for rule in broken for index in rule.sentences)
    jobs = [
        Job(
            tuple(sorted((moved[index] for index in rule.sentences), key=lambda s: s.index)),
            tuple(moved[index] for index in rule.checks.get("uses", ())),
            rule.moment,
            rule.tools,
            tuple(rule.checks["toolboxes"]) if "toolboxes" in rule.checks else None,
            earlier=rule,
            needs=tuple(rule.checks["needs"]) if "needs" in rule.checks else None,
        )
        for rule in written
    ]
    # An enforced sentence that is in no rule introduces a list of rules.
    ruled = {index for rule in previous.rules for index in rule.sentences}
    background = {
        moved[o.sentence].index: o.reason
        for o in previous.outcomes
        if (o.sentence in left & accepted or (o.status in _SETTLED and o.sentence not in ruled))
        and moved.get(o.sentence) in still_open
    }
    return jobs, background


def _unsettled(rule: Rule) -> Rule:
    """The rule with the flags that were lifted, since what lifted them may be gone."""
    checks = {key: value for key, value in rule.checks.items() if key not in ("lifted", "accepted")}
    return as_written(replace(rule, flags=rule.flags or tuple(rule.checks.get("lifted", ())), checks=checks))


def _key(value: Any) -> str:
    return digest(value, 16)
