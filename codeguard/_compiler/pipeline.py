"""One compile, from a policy to its rules and an account of every sentence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from codeguard._analysis.probes import record
from codeguard._compiler import chat, checks, compact
from codeguard._compiler.compilation import UNCONFIRMED, Compilation, Job, Outline, introduces
from codeguard._compiler.crosscheck import CrossCheck, cross_check
from codeguard._compiler.flags import conclude, disputed_cases
from codeguard._compiler.headings import UNREAD_TITLE, is_plain_title
from codeguard._compiler.reuse import carried_over, rule_key, sentence_keys
from codeguard._compiler.settling import UNENFORCEABLE, settle, unfit_as_advice
from codeguard._compiler.writing import REPAIRS, Writer
from codeguard._core.errors import Diagnostic, in_rule
from codeguard._core.rules import CompiledPolicy, Moment, Outcome, Rule, Shape
from codeguard._core.toolbox import Toolbox
from codeguard._models import Model, larger_models
from codeguard._policy import Policy, pinned_rules, rule_id

if TYPE_CHECKING:
    from codeguard._compiler.memory import Memory

_WAIVE = "Reword it, or end it with {waive: reason} to leave it unenforced."
# A waiver on a heading would cover its whole section.
_RETITLE = (
    "Make the heading a plain title, and state the demand in a sentence under it. "
    "If it demands nothing, end it with {title}."
)
_RETRY = "Compile again, or end it with {waive: reason}."
_PIN = "Reword it, add an example, use a larger model, or pin its code in a ```python check block."


def compile_policy(
    policy: Policy,
    shape: Shape,
    *,
    model: Model,
    toolboxes: Sequence[Toolbox],
    memory: "Memory | None",
    neighbours: int = 3,
    previous: CompiledPolicy | None = None,
    progress: Callable[[str], None] | None = None,
    moment: Moment | None = None,
) -> CompiledPolicy:
    """Compile what `previous` does not already settle. Rules that fail are listed, and not raised.

    With `moment`, the model is told when the rules run, and is not left to guess.

    Raises:
        ModelError: The model is needed and cannot be reached.
    """
    build = Compilation(policy, shape, model, toolboxes, memory, neighbours, progress, moment)
    pinned, failures = check_pinned(build)
    # Only the way of asking turns on the model's size. What it answers is checked and repaired alike.
    asking = compact if model.small else chat
    outline = (
        asking.make_outline(build, *carried_over(build, previous)) if build.open_sentences else Outline()
    )
    writers: list[Writer] = [
        asking.Writer(build, job, name) for name, job in named(build, outline.jobs, pinned)
    ]
    done = _write(build, writers, pinned)
    written = list(map(_finished, done, cross_check(build, done, pinned, asking.read_again)))
    _account(build, outline, writers)
    for rule in [rule for rule in written if all(policy.sentences[i].advice for i in rule.sentences)]:
        if reason := unfit_as_advice(rule, shape):
            written.remove(rule)
            outline.failed |= dict.fromkeys(rule.sentences, reason)
    rules = sorted([*pinned, *written], key=lambda rule: rule.sentences)
    if not build.open_sentences or model.small:
        _fail_unread_headings(build, outline)
    whole = not failures and all(policy.sentences[index].advice for index in outline.failed)
    failures += _sentence_failures(build, outline, writers)
    if whole and (rules or not failures):
        failures += _example_failures(build, rules)
    if not (failures or rules or outline.elsewhere or any(s.advice for s in policy.sentences)):
        failures = [f'{policy.name}: no sentence is enforced. Write a rule, as in "Never refund over $500."']
    names = [rule.model for rule in written] or [model.name if build.open_sentences else "pinned"]
    compiled = CompiledPolicy(
        tuple(rules),
        tuple(_outcomes(build, outline, rules)),
        tuple(failures),
        model=", ".join(dict.fromkeys(names)),
        usage=build.spent(),
    )
    return settle(policy, compiled)


def check_pinned(build: Compilation) -> tuple[list[Rule], list[str]]:
    """The pinned rules that are sound, and a message for each fault in the others."""
    sound = []
    failures: list[str] = []
    for rule in pinned_rules(build.policy.sentences):
        if faults := checks.static_faults(build, rule):
            failures += [in_rule(fault, rule.id, build.policy.place(rule)) for fault in faults]
            continue
        passed = sum(not trial.overshot for trial in checks.try_examples(build, rule))
        sound.append(replace(rule, checks={"examples": passed} if passed else {}))
    return sound, failures


def named(build: Compilation, jobs: Sequence[Job], pinned: Sequence[Rule]) -> list[tuple[str, Job]]:
    """Each job with an id. A rule keeps the one that its owner gave it, or else the one that it had."""
    given = {sentence.id for sentence in build.policy.sentences if sentence.id}
    taken = {rule.id for rule in pinned}
    ids: dict[int, str] = {}
    for position, job in sorted(enumerate(jobs), key=lambda item: item[1].earlier is None):
        wanted = [sentence.id for sentence in job.sentences if sentence.id]
        if not wanted and job.earlier and job.earlier.id not in given:
            wanted = [job.earlier.id]
        free = [name for name in wanted if name not in taken]
        ids[position] = free[0] if free else rule_id(job.sentences[0].text, taken | given)
        taken.add(ids[position])
    return [(ids[position], job) for position, job in enumerate(jobs)]


def _write(build: Compilation, writers: Sequence[Writer], pinned: Sequence[Rule]) -> list[Writer]:
    """The writers that got code. An example that no rule refuses goes to those likeliest to be at fault."""
    if len(writers) == 1:
        writers[0].owed += [t.case for t in checks.failing_examples(build, pinned) if not t.overshot]
    build.each(lambda writer: writer.write(), writers)
    done = [writer for writer in writers if writer.version]
    failed = any(writer.failure and not writer.job.advice for writer in writers)
    for _ in range(REPAIRS if done and not failed else 0):
        unmet: dict[int, list[checks.Trial]] = {}
        for trial in checks.failing_examples(build, [*pinned, *(writer.written.rule for writer in done)]):
            timely = (n for n, writer in enumerate(done) if writer.written.rule.moment == trial.case.moment)
            odds = {n: done[n].suspicion(trial.case) for n in timely if not trial.overshot}
            for number in (n for n in odds if 0 < odds[n] == max(odds.values())):
                unmet.setdefault(number, []).append(trial)
        if not any(build.each(lambda item: done[item[0]].meet(item[1]), list(unmet.items()))):
            break
    return done


def _finished(writer: Writer, result: CrossCheck) -> Rule:
    """The rule with its flags, and a record of how it was checked."""
    build, job, version = writer.build, writer.job, writer.written
    flags, readings, entries = conclude(build, version, result)
    build.say(f"{writer.rule_id}: {'flagged' if flags else 'checked'}")
    if flags and build.model.small:
        flags = (*flags[:-1], f"{flags[-1]} ({larger_models()})")
    entries = {
        **version.rule.checks,
        **entries,
        "repairs": writer.repairs,
        "flagged_by_small_model": bool(flags and build.model.small) or None,
        "toolboxes": [box.name for box in build.offered(job)],
        "examples": sum(not trial.overshot for trial in version.trials),
        "needs": job.needs and list(job.needs),
        "uses": [sentence.index for sentence in job.uses],
        **record([*disputed_cases(result), *(probe for probe in version.probes if not probe.disputed)]),
    }
    kept = {key: value for key, value in entries.items() if value not in ("", [], None)}
    rule = replace(version.rule, key=rule_key(build, job, version.rule), checks=kept, flags=flags)
    return replace(rule, other_readings=readings) if readings or not flags else _stopping(rule)


def _stopping(rule: Rule) -> Rule:
    """A rule in doubt stops its calls, and so must reach those of the tools that it may have left out."""
    if rule.tools is None or not rule.checks.get("left_out"):
        return rule
    tools = (*rule.tools, *rule.checks["left_out"])
    return replace(rule, tools=tools, checks={**rule.checks, "written_for": list(rule.tools)})


def _account(build: Compilation, outline: Outline, writers: Sequence[Writer]) -> None:
    """Note in the outline what became of the jobs that gave no rule."""
    for index in list(outline.background):
        if build.policy.accepted.reason(build.policy.sentences[index]):
            outline.unenforceable[index] = outline.background.pop(index)
    for writer in writers:
        if writer.unenforceable:
            outline.unenforceable |= dict.fromkeys(writer.job.indexes, writer.unenforceable)
        elif writer.failure:
            outline.failed |= dict.fromkeys(writer.job.indexes, writer.failure)
        elif not writer.version:
            outline.elsewhere.update(writer.job.indexes)


def _fail_unread_headings(build: Compilation, outline: Outline) -> None:
    """Where no model reads the headings, only a plain title may go unenforced."""
    read = {*outline.background, *outline.covered()}
    for heading in build.open_headings:
        if heading.index not in read and not is_plain_title(heading, build.policy):
            outline.failed[heading.index] = "this heading may be a rule, and no model has read it"


def _sentence_failures(build: Compilation, outline: Outline, writers: Sequence[Writer]) -> list[str]:
    """One message for each rule without a program, in the policy's order."""
    owners = {index: writer for writer in writers if not writer.version for index in writer.job.indexes}
    failures: dict[str, None] = {}
    for index in sorted({*outline.unenforceable, *outline.failed}):
        sentence, writer = build.policy.sentences[index], owners.get(index)
        if sentence.advice or (index not in outline.failed and build.policy.accepted.reason(sentence)):
            continue
        name = writer.rule_id if writer else sentence.id or rule_id(sentence.text)
        own = writer.job.sentences if writer else [sentence]
        lines = list(dict.fromkeys(s.line for s in own))
        span = f" (lines {', '.join(map(str, lines))})" if len(lines) > 1 else ""
        if index not in outline.failed:
            reason = outline.unenforceable[index].rstrip(".") or "no reason was given"
            cause, cure = f"{UNENFORCEABLE}: {reason}", _WAIVE
        else:
            cause, cure = f"did not compile: {outline.failed[index].rstrip('.')}", _PIN
            cure = _RETRY if outline.failed[index] == UNCONFIRMED else cure
        cure = _RETITLE if sentence.kind == "heading" else cure
        failures[Diagnostic(f'rule "{name}"{span} {cause}.', cure, build.policy.place(own[0]))] = None
    return list(failures)


def _example_failures(build: Compilation, rules: Sequence[Rule]) -> Iterator[str]:
    for trial in checks.failing_examples(build, rules):
        ran = [reason.rule_id for reason in trial.verdict.reasons] or trial.verdict.checked
        blame = f"Rules concerned: {', '.join(ran)}." if ran else "No rule ran."
        where = trial.case.where or "an example"
        yield Diagnostic(
            f"the example expects {trial.case.expect}, but gets {trial.result}. {blame}", "", where
        )


def _outcomes(build: Compilation, outline: Outline, rules: Sequence[Rule]) -> Iterator[Outcome]:
    sentences = build.policy.sentences
    enforced = {index for rule in rules for index in rule.sentences}
    demanding = {*enforced, *outline.unenforceable, *outline.failed, *outline.elsewhere}
    enforced |= {index for own in enforced for index in sentences[own].under if introduces(sentences[index])}
    users = {index: rule.id for rule in rules for index in rule.checks.get("uses", ())}
    keys = sentence_keys(build) if build.open_sentences else [""] * len(sentences)
    for sentence, key in zip(sentences, keys, strict=True):
        index = sentence.index
        if sentence.kind == "heading" and index not in demanding:
            read = index in outline.background
            unread = not read and sentence in build.open_headings
            yield Outcome(index, "background", UNREAD_TITLE if unread else "a heading", key if read else "")
        elif sentence.waiver:
            yield Outcome(index, "waived", sentence.waiver, key)
        elif index in outline.unenforceable and index not in outline.failed:
            yield Outcome(index, "unenforceable", outline.unenforceable[index], key)
        elif index in outline.failed or (sentence.pin and index not in enforced):
            yield Outcome(index, "failed", outline.failed.get(index, "its pinned code has a fault"), key)
        elif index in enforced:
            yield Outcome(index, "enforced", "", key)
        elif index in outline.elsewhere:
            # Without a key it is judged again, as it must be for a shape with other fields.
            yield Outcome(index, "background", "it concerns none of the tools seen so far")
        else:
            reason = f'rule "{users[index]}" relies on it' if index in users else ""
            yield Outcome(index, "background", reason or outline.background.get(index, ""), key)
