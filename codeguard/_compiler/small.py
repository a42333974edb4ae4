"""Compiles with a small model, which answers narrow questions about one sentence at a time."""

from collections.abc import Sequence
from dataclasses import replace

from codeguard._analysis.boundaries import derive
from codeguard._compiler import checks
from codeguard._compiler.compilation import Compilation, Job
from codeguard._compiler.outline import Outline, introduces
from codeguard._compiler.reuse import rule_key
from codeguard._compiler.writing import Version, Writer
from codeguard._core.rules import Rule


def outline_by_sentence(build: Compilation, kept: list[Job], background: dict[int, str]) -> Outline:
    """Each sentence is a rule, but for those that only introduce a list."""
    sentences = build.policy.sentences
    introductions = {index for s in sentences for index in s.under if introduces(sentences[index])}
    settled = {*background, *introductions, *(index for job in kept for index in job.indexes)}
    jobs = [Job((sentence,)) for sentence in build.open_sentences if sentence.index not in settled]
    return Outline(sorted([*kept, *jobs], key=lambda job: job.indexes), dict(background))


def write_all(build: Compilation, writers: Sequence[Writer], pinned: Sequence[Rule]) -> None:
    """Give each writer its version or its failure. With neither, the rule governs none of the tools."""
    for writer in writers:
        earlier = writer.job.earlier
        if earlier and not earlier.flags and earlier.key == rule_key(build, writer.job, earlier):
            writer.take_over(earlier)
    kept = [writer for writer in writers if writer.version]
    _write(build, [writer for writer in writers if not writer.version], [*pinned, *_rules(kept)])
    failing = checks.failing_examples(build, [*pinned, *_rules(writers)])
    # A new example may be one that a kept rule should refuse.
    suspects = [w for w in kept if any(checks.reaches(rule, t.case) for rule in _rules([w]) for t in failing)]
    _write(build, suspects, [*pinned, *_rules([w for w in writers if w not in suspects])])


def _rules(writers: Sequence[Writer]) -> list[Rule]:
    return [writer.version.rule for writer in writers if writer.version]


def _write(build: Compilation, writers: Sequence[Writer], others: Sequence[Rule]) -> None:
    if not writers:
        return
    from codeguard._compiler.narrow import write_rules

    unmet = [trial.case for trial in checks.failing_examples(build, others)]
    drafts = write_rules(
        [" ".join(build.text(w.job).split("\n")) if _is_prose(w.job) else build.text(w.job) for w in writers],
        build.shape,
        model=build.model,
        examples=[c for c in build.examples if c.moment == "check" and (c.expect == "allow" or c in unmet)],
        nearest=lambda text: build.precedents(text, build.toolboxes),
        progress=build.progress,
    )
    for writer, draft in zip(writers, drafts, strict=True):
        writer.version, writer.failure = None, draft.failure or ""
        if draft.failure or not draft.tools:
            continue
        rule = replace(
            writer.blank(),
            code=draft.code,
            plan=draft.plan,
            tools=draft.tools,
            checks=draft.checks,
            flags=draft.flags,
        )
        if faults := checks.static_faults(build, rule):
            writer.failure = "; ".join(faults)
            continue
        probes = derive(rule, build.shape, build.engine([rule]).run_case)
        trials = checks.try_examples(build, rule)
        doubts = [f"it crashes on {checks.shown(p.case)}" for p in probes if p.decision == "error"][:1]
        firing = checks.firing(probes, trials)
        if firing == checks.NEVER_FIRES:
            doubts.append(f"{firing}; add an example that it refuses")
        elif firing:
            rule = replace(
                rule, checks={**rule.checks, "warnings": [*rule.checks.get("warnings", ()), firing]}
            )
        writer.version = Version(replace(rule, flags=(*rule.flags, *doubts)), trials, probes)


def _is_prose(job: Job) -> bool:
    return all(sentence.kind == "text" for sentence in job.sentences)
