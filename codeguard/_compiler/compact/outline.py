"""Splits a policy into rules by the kind that a small model gives each sentence."""

from codeguard._compiler.compact.kinds import DECISIONS, UNWRITABLE, beyond, kind_of, leans
from codeguard._compiler.compact.questions import kinds
from codeguard._compiler.compilation import Compilation, Job, Outline, introduces
from codeguard._core.rules import Sentence

_LONGEST_RULE = 600
_SKIPPED = "not written, because the embedded model failed on another sentence"


def make_outline(build: Compilation, kept: list[Job], background: dict[int, str]) -> Outline:
    """Each sentence is a rule. An exception joins the rules before it, and a definition those after it."""
    sentences = build.policy.sentences
    introductions = {index for s in sentences for index in s.under if introduces(sentences[index])}
    own = [s for s in build.open_sentences if s.index not in {*background, *introductions}]
    if {s.index for s in own} <= {index for job in kept for index in job.indexes}:
        return Outline(kept, dict(background))
    alone = {job.indexes[0] for job in kept if len(job.sentences) == 1}
    found = {s: "limit" if s.index in alone else _kind(build, s) for s in own}
    outline = Outline([], dict(background))
    outline.failed |= {s.index: beyond(UNWRITABLE[kind]) for s, kind in found.items() if kind in UNWRITABLE}
    if not all(sentences[index].advice for index in outline.failed):
        outline.failed |= {s.index: _SKIPPED for s in own if s.index not in outline.failed}
        return outline
    groups = {s: [s] for s, kind in found.items() if kind in DECISIONS}
    rules = list(groups)
    for sentence in (s for s in own if s not in rules and s.index not in outline.failed):
        near = [r for r in rules if (r.index < sentence.index) == (found[sentence] == "exception")]
        near = [
            r for r in near if (r.shadow, r.advice) == (sentence.shadow, sentence.advice) and not sentence.id
        ]
        if found[sentence] == "exception":
            near = [r for r in near if r.block == sentence.block] or near
        for rule in near or [sentence]:
            groups.setdefault(rule, []).append(sentence)
    earlier = {job.indexes: job for job in kept}
    jobs = [Job(tuple(sorted(group, key=lambda s: s.index))) for group in groups.values()]
    outline.jobs += sorted((earlier.get(job.indexes, job) for job in jobs), key=lambda job: job.indexes)
    return outline


def _kind(build: Compilation, sentence: Sentence) -> str:
    text = build.text(Job((sentence,)))
    if build.moment not in (None, "check"):
        return "moment"
    if sentence.kind == "table" or len(text) > _LONGEST_RULE:
        return "table"
    if len(build.open_sentences) == 1:
        return "limit"  # Its writer will ask.
    build.say(f"line {sentence.line}: reading")
    chances = kinds(build.model, text)
    return "exception" if leans(chances) and sentence != build.open_sentences[0] else kind_of(chances)
