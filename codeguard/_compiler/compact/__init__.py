"""How a small model is asked for rules: one sentence at a time, in questions that it answers in one line."""

from collections.abc import Sequence

from codeguard._compiler import checks
from codeguard._compiler.compact.draft import DECISIONS, UNWRITABLE, Draft, beyond, kind_of
from codeguard._compiler.compact.questions import kinds
from codeguard._compiler.compilation import Compilation, Job
from codeguard._compiler.outline import Outline, introduces
from codeguard._compiler.reuse import rule_key
from codeguard._compiler.writing import Writer
from codeguard._core.rules import Rule, Sentence

__all__ = ["make_outline", "write_rules"]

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
        return "limit"  # Its draft will ask.
    build.say(f"line {sentence.line}: reading")
    return kind_of(kinds(build.model, text))


def write_rules(build: Compilation, writers: Sequence[Writer], pinned: Sequence[Rule]) -> None:
    """Give each writer its version or its failure. With neither, the rule governs none of the tools.

    The first failure ends the work: the policy then allows nothing, and each further rule costs many seconds.
    """
    drafts = {writer.rule_id: Draft(writer) for writer in writers if not _kept(writer)}
    fresh = list(drafts.values())
    unmet = [
        t.case for t in checks.failing_examples(build, pinned) if t.case.moment == "check" and not t.overshot
    ]
    for position, draft in enumerate(fresh):
        build.say(f"{draft.writer.rule_id}: writing")
        draft.owed = list(unmet) if len(writers) == 1 else []
        draft.write()
        if draft.writer.failure and not draft.writer.job.advice:
            for later in fresh[position + 1 :]:
                later.writer.failure = _SKIPPED
            return
    # A refused example bears on the only rule that refuses it, or else on the one that is nearest to that.
    for case in unmet:
        refusing = [
            w for w in writers if w.version and not build.engine([w.version.rule]).run_case(case).allowed
        ]
        if refusing:
            owner = drafts.get(refusing[0].rule_id) if len(refusing) == 1 else None
        else:
            drafts |= {writer.rule_id: Draft(writer) for writer in writers if writer.rule_id not in drafts}
            eases = {draft: draft.ease(case) for draft in drafts.values()}
            owner = max(eases, key=eases.__getitem__) if any(eases.values()) else None
        if owner and case not in owner.owed:
            owner.owed.append(case)
            owner.write()


def _kept(writer: Writer) -> bool:
    earlier = writer.job.earlier
    if not earlier or earlier.flags or earlier.key != rule_key(writer.build, writer.job, earlier):
        return False
    return not writer.take_over(earlier)
