"""Splits a policy into rules, and accounts for every sentence that is in none."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from codeguard._compiler.compilation import UNCONFIRMED, Compilation, Job, Outline, introduces
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import entries, listed, read_answer, read_indexes, read_json, read_tools
from codeguard._core.errors import ModelError
from codeguard._core.rules import ANY_TOOL, PARAMETERS, Sentence
from codeguard._models import UnusableReply

ATTEMPTS = 3
# How many sentences one reply accounts for. Every request still shows the whole policy.
_BATCH = 120


@dataclass
class _Audit:
    """A second reading of the sentences, made without sight of the outline."""

    demands: dict[int, list[Any]] = field(default_factory=dict)
    alters: dict[int, list[int]] = field(default_factory=dict)
    seen: set[int] = field(default_factory=set)


def make_outline(build: Compilation, kept: list[Job], background: dict[int, str]) -> Outline:
    """Judge the sentences that `kept` and `background`, which come from an earlier compile, leave over."""
    outline = Outline(list(kept), dict(background))
    settled = {*background, *outline.covered()}
    focus = [s for s in build.open_sentences if s.index not in settled]
    headings = [s for s in build.open_headings if s.index not in settled]
    if focus:
        build.say(f"reading {len(focus)} {'sentence' if len(focus) == 1 else 'sentences'}")
    audit, batches = _Audit(), _batches(focus)
    steps: list[Callable[[], Outline | None]] = []
    if focus and (len(build.open_sentences) > 1 or not _plan_alone(build, focus[0], outline)):
        steps += [partial(_split, build, batch, kept) for batch in batches]
        # The audit is blind, so it need not wait. One question at a time, it is asked only if needed.
        if build.model.concurrency > 1:
            steps += [partial(_audit, build, batch, audit) for batch in batches]
    steps += [partial(_judge_headings, build, batch) for batch in _batches(headings)]
    for part in build.each(lambda step: step(), steps):
        _merge(outline, part or Outline())
    for batch in batches:
        if _leftover(outline, batch) - audit.seen:
            _audit(build, batch, audit)
    if focus:
        _reconcile(build, outline, focus, audit)
    outline.jobs = sorted(_apart_from_shadow(outline.jobs), key=lambda job: job.indexes)
    return outline


def _batches(sentences: list[Sentence]) -> list[list[Sentence]]:
    return [sentences[start : start + _BATCH] for start in range(0, len(sentences), _BATCH)]


def _judge_headings(build: Compilation, headings: Sequence[Sentence]) -> Outline:
    """A heading with a demand of its own is a rule, read with its section, which may hold exceptions."""
    outline = Outline()
    messages = render("headings", sentences=build.policy.sentences, headings=headings, shape=build.shape)
    # No other call reads the headings, so a ModelError here must end the compile.
    data = read_json(build.model.ask(messages), ("demands", "titles")) or {}
    demands = {
        index: listed(entry.get("tools", [ANY_TOOL]))
        for entry in entries(data.get("demands"))
        for index in _indexes(build, entry.get("heading", entry.get("sentence", entry.get("sentences"))))
    }
    titles = _indexes(build, data.get("titles"))
    for heading in headings:
        named = demands.get(heading.index)
        if named is None and heading.index in titles:
            outline.background[heading.index] = "a heading"
        elif named is None:
            outline.failed[heading.index] = "the model did not say whether this heading demands anything"
        elif named or not build.shape.inferred:
            section = _sentences(build, (s.index for s in build.policy.sentences if heading.index in s.under))
            outline.jobs.append(Job((heading,), section, tools=read_tools(named, build.shape)[0]))
        else:
            outline.elsewhere.add(heading.index)
    return outline


def _leftover(outline: Outline, sentences: Sequence[Sentence]) -> set[int]:
    """Those that no rule enforces, and that are not reported. A list's introduction is in its items."""
    above = {index for job in outline.jobs for sentence in job.sentences for index in sentence.under}
    own = {s.index for s in sentences if not (s.index in above and introduces(s))}
    return own - outline.covered() - {*outline.unenforceable, *outline.failed}


def _plan_alone(build: Compilation, sentence: Sentence, outline: Outline) -> bool:
    """One sentence needs no splitting, so its plan is the outline. False if it holds several rules."""
    job = Job((sentence,), moment=build.moment)
    alone = sum(s.kind != "heading" for s in build.policy.sentences) == 1
    examples = build.precedents(sentence.text, build.toolboxes)
    messages = render(
        "plan",
        job=build.view(job),
        shape=build.shape,
        toolboxes=build.toolboxes,
        examples=examples,
        alone=alone,
    )
    for _ in range(ATTEMPTS):
        reply = build.model.ask(messages)
        answer = read_answer(reply)
        tools, faults = read_tools(answer.names("tools"), build.shape)
        if not faults:
            break
        messages += [{"role": "assistant", "content": reply}, *render("again", faults=faults)]
    moments = [moment for moment in PARAMETERS if moment in re.findall(r"\w+", answer.said("moment").lower())]
    if build.moment:
        moments = moments or [build.moment]
    if reason := answer.said("not enforceable"):
        outline.unenforceable[sentence.index] = reason
    elif not alone and (reason := answer.said("background")):
        outline.background[sentence.index] = reason
    elif len(moments) > 1 and len(answer.said("moment").split()) <= 4:
        return False
    elif faults:
        outline.failed[sentence.index] = faults[0]
    elif build.shape.inferred and moments in ([], ["check"]) and _says_none(answer.headers.get("tools")):
        outline.elsewhere.add(sentence.index)
    else:
        moment = moments[0] if len(moments) == 1 else None
        boxes = tuple(answer.names("toolboxes")) if "toolboxes" in answer.headers else None
        outline.jobs.append(replace(job, moment=moment, tools=tools, toolboxes=boxes, plan=answer.plan))
    return True


def _says_none(tools: str | None) -> bool:
    return tools is not None and tools.lower().strip(" .\"'`") == "none"


def _split(build: Compilation, batch: Sequence[Sentence], kept: list[Job]) -> Outline:
    messages = render(
        "outline",
        sentences=build.policy.sentences,
        focus=[sentence.index for sentence in batch],
        moment=build.moment,
        kept=[list(job.indexes) for job in kept],
        shape=build.shape,
        toolboxes=build.toolboxes,
    )
    for _ in range(ATTEMPTS):
        try:
            reply = build.model.ask(messages)
        except UnusableReply as error:
            faults = [str(error)]
            break
        outline, faults = _read_outline(build, batch, reply)
        if not faults:
            return outline
        messages += [{"role": "assistant", "content": reply}, *render("again", faults=faults)]
    return Outline(failed=dict.fromkeys((s.index for s in batch), f"the outline is unusable: {faults[0]}"))


def _read_outline(build: Compilation, batch: Sequence[Sentence], reply: str) -> tuple[Outline, list[str]]:
    outline, faults = Outline(), []
    data = read_json(reply, ("rules", "background", "not_enforceable"))
    if data is None:
        return outline, ['there is no JSON object with the key "rules"']
    still_open = {sentence.index for sentence in build.open_sentences}
    asked = {sentence.index for sentence in batch}
    for entry in entries(data.get("rules")):
        named = _indexes(build, entry.get("sentences"))
        own = [index for index in named if index in still_open]
        uses = sorted({*named, *_indexes(build, entry.get("uses"))} - {*own})
        tools, wrong = read_tools(listed(entry.get("tools")), build.shape)
        moment = next((m for m in PARAMETERS if m == entry.get("moment")), None)
        if wrong and all(build.policy.sentences[index].advice for index in own):
            # The file may be written for another host. A rule for its tools is idle here.
            tools, wrong = tuple(map(str, listed(entry["tools"]))), []
        faults += wrong
        if build.shape.inferred and entry.get("tools") == [] and moment in (None, "check"):
            outline.elsewhere.update(asked.intersection(own))
        elif own:
            boxes = tuple(map(str, listed(entry["toolboxes"]))) if "toolboxes" in entry else None
            needs = tuple(map(str, listed(entry["needs"]))) if "needs" in entry else None
            job = Job(_sentences(build, own), _sentences(build, uses), moment, tools, boxes, needs=needs)
            outline.jobs.append(job)
    for key, reasons in (("background", outline.background), ("not_enforceable", outline.unenforceable)):
        for entry in entries(data.get(key)):
            for index in asked.intersection(_indexes(build, entry.get("sentences"))):
                reasons[index] = str(entry.get("reason") or "")
    used = {sentence.index for job in outline.jobs for sentence in job.uses}
    if missing := sorted(_leftover(outline, batch) - {*outline.background, *outline.elsewhere, *used}):
        faults.append(f"sentences {', '.join(map(str, missing))} are not accounted for")
    return outline, faults


def _indexes(build: Compilation, value: Any) -> list[int]:
    return read_indexes(value, len(build.policy.sentences))


def _sentences(build: Compilation, indexes: Iterable[int]) -> tuple[Sentence, ...]:
    return tuple(s for index in sorted(indexes) if (s := build.policy.sentences[index]).kind != "heading")


def _merge(outline: Outline, part: Outline) -> None:
    """Add a reply's findings. Jobs with the same sentences become one; a wider job replaces a kept one."""
    outline.background |= part.background
    outline.unenforceable |= part.unenforceable
    outline.failed |= part.failed
    outline.elsewhere |= part.elsewhere
    for job in part.jobs:
        for other in [o for o in outline.jobs if o.moment == job.moment]:
            if other.indexes == job.indexes or (other.earlier and {*other.indexes} < {*job.indexes}):
                outline.jobs.remove(other)
                job = replace(
                    job,
                    uses=tuple(sorted({*job.uses, *other.uses} - {*job.sentences}, key=lambda s: s.index)),
                    tools=_union(job.tools, other.tools),
                    toolboxes=_union(job.toolboxes, other.toolboxes),
                    needs=_union(job.needs, other.needs),
                    earlier=other.earlier,
                )
        outline.jobs.append(job)


def _union(first: tuple[str, ...] | None, second: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return None if first is None or second is None else tuple(dict.fromkeys(first + second))


def _audit(build: Compilation, batch: Sequence[Sentence], audit: _Audit) -> None:
    focus = [sentence.index for sentence in batch]
    try:
        reply = build.model.ask(
            render("audit", sentences=build.policy.sentences, focus=focus, shape=build.shape)
        )
    except ModelError:
        return
    data = read_json(reply, ("demands", "alters", "neither")) or {}
    for entry in entries(data.get("demands")):
        for index in _indexes(build, entry.get("sentence", entry.get("sentences"))):
            audit.demands[index] = listed(entry.get("tools", [ANY_TOOL]))
    for entry in entries(data.get("alters")):
        for index in _indexes(build, entry.get("sentence", entry.get("sentences"))):
            audit.alters[index] = _indexes(build, entry.get("others"))
    audit.seen.update(audit.demands, audit.alters, _indexes(build, data.get("neither")))


def _reconcile(build: Compilation, outline: Outline, focus: Sequence[Sentence], audit: _Audit) -> None:
    """Wherever the two readings differ, take the one under which nothing is dropped."""
    for index in sorted(_leftover(outline, focus)):
        elsewhere = index in outline.elsewhere
        named = audit.demands.get(index)
        if not named and build.policy.sentences[index].advice:
            continue
        if named or (named is not None and not elsewhere) or (elsewhere and index not in audit.seen):
            outline.jobs.append(
                Job(_sentences(build, [index]), tools=read_tools(named or [], build.shape)[0])
            )
        elif index not in audit.seen:
            outline.failed[index] = UNCONFIRMED
    for position, job in enumerate(outline.jobs):
        bearing = {index for index, others in audit.alters.items() if {*others} & {*job.indexes}}
        uses = bearing.union(sentence.index for sentence in job.uses)
        above = {index for sentence in job.sentences for index in sentence.under}
        outline.jobs[position] = replace(job, uses=_sentences(build, uses - above - {*job.indexes}))


def _apart_from_shadow(jobs: list[Job]) -> Iterable[Job]:
    """A rule is in shadow whole or not at all, so a sentence in shadow cannot take another with it."""
    for job in jobs:
        enforced = tuple(sentence for sentence in job.sentences if not sentence.shadow)
        trial = tuple(sentence for sentence in job.sentences if sentence.shadow)
        if enforced and trial:
            yield replace(job, sentences=enforced)
            yield replace(job, sentences=trial, uses=(*enforced, *job.uses), earlier=None)
        else:
            yield job
