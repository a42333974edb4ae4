"""A second opinion on a rule from a call that sees its words but not its code."""

import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from codeguard._analysis import schemas
from codeguard._analysis.fields import read_code
from codeguard._analysis.mentions import ignored, with_number_from_text
from codeguard._analysis.probes import Probe, as_json, changes, inputs, read_case, tool_of
from codeguard._compiler import checks
from codeguard._compiler.compilation import Compilation
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import listed, read_json
from codeguard._compiler.writing import Version, Writer
from codeguard._core.errors import CodeguardError, ModelError
from codeguard._core.rules import Case, Rule, Schema
from codeguard._core.verdict import SEVERITY

_OWN_CASES = 6
# A case longer than this is shown as its changes to a base.
_SHORT_CASE = 400
# Ends the summary of a case that a live rule allows and the reader refuses, where neither can be shown wrong.
_UNVERIFIED = " (after invented calls)"


@dataclass(frozen=True)
class Opinion:
    probes: Sequence[Probe]
    # Tools that the second reader takes the rule to govern.
    tools: Sequence[str] = ()
    # Why there is no opinion, if there is none.
    unavailable: str = ""
    # Whether the second reader agrees that the part which the code leaves out restricts no call.
    excused: bool = False


def cross_check(writer: Writer) -> Opinion:
    """Get labels, put any disagreement to the writer once, and get labels for what its repair changed."""
    build, version = writer.build, writer.version
    assert version
    stored = version.rule.checks
    excused = stored.get("excused", False)
    answered = stored.get("cross_check") in ("agreed", "disputed", "settled")
    if version.reused and answered and (excused or not version.unchecked):
        return Opinion(version.probes, stored.get("left_out", ()), excused=excused)
    build.say(f"{writer.rule_id}: cross-checking")
    opinion = _ask(writer, version, version.probes, first=True)
    points = [point for _, point in _doubts(build, version, opinion)]
    if opinion.unavailable or not points:
        return opinion
    owed = [trial.case for trial in version.trials if trial.passed]
    try:
        changed = writer.revise("doubts", points, [case for case in owed if case.expect != "allow"])
    except ModelError:
        changed = False
    if not changed:
        return opinion
    assert writer.version
    same_gap, version = writer.version.unchecked == version.unchecked, writer.version
    labelled = _judged(build, version.rule, [probe for probe in opinion.probes if probe.label])
    labelled += [probe for probe in opinion.probes if probe.summary.endswith(_UNVERIFIED)]
    known = [probe.as_mapping() for probe in opinion.probes]
    fresh = [probe for probe in version.probes if probe.as_mapping() not in known]
    second = _ask(writer, version, fresh, first=False) if fresh or not same_gap else Opinion(())
    return Opinion(
        [*second.probes, *labelled],
        opinion.tools,
        second.unavailable,
        opinion.excused if same_gap else second.excused,
    )


def conclude(
    build: Compilation, version: Version, opinion: Opinion
) -> tuple[tuple[str, ...], tuple[str, ...], dict[str, Any]]:
    """The rule's flags, the readings that cover them (with none, it stops its calls), and its checks."""
    rule, trials = version.rule, version.trials
    live = checks.uses_live_data(build, rule)
    flags = [flag for flag, _ in _doubts(build, version, opinion) if flag]
    status = "disputed" if flags else "settled" if any(p.disputed for p in opinion.probes) else "agreed"
    firing = checks.firing(opinion.probes, trials)
    warnings = [firing] if firing and not any(firing in flag for flag in flags) else []
    if version.unchecked and opinion.excused:
        warnings.append(f"it leaves this unchecked: {version.unchecked}")
    elif version.unchecked:
        flags.append(
            f"it leaves this unchecked: {version.unchecked}; if code cannot decide that part, "
            "give it a sentence of its own and waive it"
        )
    if live and not any(trial.passed and trial.case.expect != "allow" for trial in trials):
        flags += [
            f"it allows {checks.shown(probe.case)}, which a second reading refuses; "
            "add an example that it refuses, with the `calls` that the live system would answer"
            for probe in opinion.probes
            if probe.summary.endswith(_UNVERIFIED)
        ][:1]
    in_doubt = bool(flags)

    # A crash refuses the call by itself, so these gaps leave the code's own reading standing.
    crashes = [] if live else [p for p in opinion.probes if p.decision == "error"]
    gaps = [f"it crashes on {checks.shown(probe.case)}" for probe in crashes[:1]]
    if opinion.unavailable:
        status = "unavailable"
        gaps.insert(0, f"it was not cross-checked ({opinion.unavailable})")
    # The owner's own word is worth more than made-up cases.
    if len({trial.case.expect == "allow" for trial in trials if trial.passed}) < 2:
        flags += [f"{gap}; add an example that it allows and one that it refuses" for gap in gaps]
    else:
        warnings += gaps

    readings = (rule.code,)
    mentions = checks.ignored_mentions(build, rule)
    if mentions and opinion.unavailable:
        flags += [
            f"{mention}; compile again with a model that answers, or pin its code" for mention in mentions
        ]
        literal = with_number_from_text(rule, build.shape)
        in_doubt, readings = in_doubt or literal is None, (literal or "",)
    else:
        warnings = mentions + warnings
    entries = {
        "cross_check": status,
        "warnings": warnings,
        "left_out": _left_out(rule, opinion),
        "unchecked": version.unchecked,
        "excused": opinion.excused or None,
    }
    return tuple(flags), readings if flags and not in_doubt else (), entries


def _left_out(rule: Rule, opinion: Opinion) -> list[str]:
    return [tool for tool in opinion.tools if rule.tools is not None and tool not in rule.tools]


def _doubts(build: Compilation, version: Version, opinion: Opinion) -> list[tuple[str, str]]:
    """Each disagreement that no example settles, in words for the owner and for the model."""
    rule, doubts = version.rule, []
    for tool in _left_out(rule, opinion):
        if all(tool_of(case) != tool for case in build.examples):
            doubt = f"it does not run for {tool}, which a second reading says it governs"
            doubts.append((f"{doubt}; add an example for that tool", doubt))
    for probe in _unsettled(build, rule, opinion.probes):
        doubt = f"the code gives {probe.decision} where a second reading gives {probe.label}"
        case = checks.shown(probe.case)
        flag = f"{doubt} ({probe.summary}); settle it with an example for {case}"
        # The owner hears of one case of each kind at a time; the review page shows them all.
        doubts.append(("" if any(old.startswith(doubt) for old, _ in doubts) else flag, f"{doubt}: {case}"))
    never = checks.firing(opinion.probes, version.trials) == checks.NEVER_FIRES
    if never and not doubts and not checks.uses_live_data(build, rule):
        doubts.append((f"{checks.NEVER_FIRES}; add an example that it refuses", checks.NEVER_FIRES))
    return doubts


def _unsettled(build: Compilation, rule: Rule, probes: Sequence[Probe]) -> list[Probe]:
    """The disputed cases without an example. Where only the kind of refusal is at issue, one will do."""
    disputed = [probe for probe in probes if probe.disputed]
    settled = [p for p in disputed if any(_same_point(build, rule, p.case, case) for case in build.examples)]
    kinds = {(p.decision, p.label) for p in settled if "allow" not in (p.decision, p.label)}
    return [p for p in disputed if p not in settled and (p.decision, p.label) not in kinds]


def _same_point(build: Compilation, rule: Rule, disputed: Case, example: Case) -> bool:
    """Whether the example is the disputed case, but for free text that the code never reads, such as ids."""
    reading = read_code(rule.code, rule.tools, build.shape)
    read = {*(part for path in reading.paths for part in path), *reading.constants}
    old, new = inputs(disputed), inputs(example)
    tools = [tool.parameters for tool in build.shape.tools if tool.name == tool_of(disputed)]
    schema = {"action": {"properties": {"args": tools[0] if tools else {}}}, "context": build.shape.context}
    for path, *_ in changes(old, new):
        field: Schema = {"properties": schema}
        for part in path:
            field = schemas.properties(field).get(part, {})
        if schemas.kind(field) != "string" or schemas.choices(field) or path[-1] in read:
            return False
    return True


def _ask(writer: Writer, version: Version, probes: Sequence[Probe], *, first: bool) -> Opinion:
    build, rule = writer.build, version.rule
    # The search finds cases in an order that would hint at the code's verdicts.
    probes = sorted(probes, key=lambda probe: (tool_of(probe.case) or "", _natural(probe.summary)))
    bases, lines = _listing(probes)
    messages = render(
        "label",
        job=build.view(writer.job),
        shape=build.shape,
        moment=rule.moment,
        unchecked=version.unchecked,
        bases=[(name, as_json(base)) for name, base in bases.items()],
        cases=lines,
        first=first,
        most=_OWN_CASES,
        stress=ignored(rule, build.shape),
        examples=[checks.shown(trial.case) for trial in version.trials[:1]],
    )
    try:
        data = read_json(build.model.ask(messages), ("labels", "cases"))
    except ModelError as error:
        return Opinion(probes, unavailable=str(error))
    if data is None:
        return Opinion(probes, unavailable="the second reader's reply could not be read")
    labels = data.get("labels")
    if not isinstance(labels, dict):
        labels = {str(number): label for number, label in enumerate(listed(labels), 1)}
    given = [str(labels.get(str(number), "")).strip().lower() for number in range(1, len(probes) + 1)]
    labelled = [replace(p, label=w if w in SEVERITY else None) for p, w in zip(probes, given, strict=True)]
    own = [probe for entry in listed(data.get("cases")) if (probe := _own_case(build, rule, entry, bases))]
    judged = _judged(build, rule, [*labelled, *own[: 2 * _OWN_CASES]])
    tools = [tool.name for tool in build.shape.tools if tool.name in listed(data.get("tools"))]
    if any(word not in (*SEVERITY, "unsure") for word in given):
        return Opinion(judged, tools, "the second reader left cases without a label")
    if first and not any(probe.label for probe in judged) and not checks.uses_live_data(build, rule):
        return Opinion(judged, tools, "the second reader was sure of no case")
    return Opinion(judged, tools, excused=bool(version.unchecked) and data.get("aside") is True)


def _natural(summary: str) -> list[str]:
    return [part.zfill(20) for part in summary.replace(".", " ").replace(",", "").split()]


def _listing(probes: Sequence[Probe]) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The bases by name, and a line for each case."""
    bases: dict[str, dict[str, Any]] = {}
    names: dict[str | None, str] = {}
    lines = []
    for probe in probes:
        data = probe.as_mapping()
        if len(as_json(data)) <= _SHORT_CASE:
            lines.append(as_json(data))
            continue
        name = names.setdefault(tool_of(probe.case), string.ascii_uppercase[len(names) % 26])
        parts = [
            f"{'.'.join(path)} {f'= {as_json(value[0])}' if value else 'absent'}"
            for path, *value in changes(bases.setdefault(name, data), data)
        ]
        lines.append(f"base {name}" + (f" with {'; '.join(parts)}" if parts else ""))
    return bases, lines


def _own_case(build: Compilation, rule: Rule, entry: Any, bases: Mapping[str, Any]) -> Probe | None:
    """A case that the second reader wrote, unless it is malformed or lacks a required field."""
    if not isinstance(entry, dict):
        return None
    given = {key: value for key, value in entry.items() if key != "base"}
    try:
        case = read_case(_overlaid(bases.get(str(entry.get("base")), {}), given), "the second reader's case")
    except CodeguardError:
        return None
    if case.moment != rule.moment or case.calls or build.engine([]).run_case(case).error:
        return None
    return Probe(case, case.why or "a case of the second reader's", "", case.expect)


def _overlaid(base: Any, over: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(over, dict):
        return over
    return {**base, **{key: _overlaid(base.get(key), value) for key, value in over.items()}}


def _judged(build: Compilation, rule: Rule, probes: Sequence[Probe]) -> list[Probe]:
    """The probes with this rule's decisions. A label is dropped where the reader could not have known."""
    engine, live = build.engine([rule]), checks.uses_live_data(build, rule)
    judged = []
    for probe in probes:
        verdict = engine.run_case(probe.case)
        probe = probe.decided(verdict)
        # For a field that is not there, the guard's own rules choose between verify and clarify.
        absent = {probe.decision, probe.label} == {"verify", "clarify"} and " absent" in probe.summary
        # A live system that has never heard of a made-up id crashes, or asks which one is meant.
        stranger = verdict.error or (probe.decision in ("verify", "clarify") and probe.label != "allow")
        invented = live and (stranger or _rests_on_invented_work(rule, probe))
        unknowable = verdict.judged or invented or absent or _lacks_required(build, probe)
        if probe.disputed and unknowable:
            note = _UNVERIFIED if invented and probe.decision == "allow" else ""
            probe = replace(probe, label=None, summary=probe.summary + note)
        judged.append(probe)
    return judged


def _rests_on_invented_work(rule: Rule, probe: Probe) -> bool:
    """Whether the case's history has the rule's own tools at work, which no live system has seen."""
    done = [
        step["tool"] for step in probe.case.history if "tool" in step and step.get("status", "ok") == "ok"
    ]
    return any(not rule.tools or tool in rule.tools for tool in done)


def _lacks_required(build: Compilation, probe: Probe) -> bool:
    """A reader who leaves out a required field by oversight gets verify or clarify, whatever the rule."""
    data = probe.as_mapping()
    if probe.decision == "verify":
        return _incomplete(data.get("context", {}), build.shape.context)
    tools = [tool for tool in build.shape.tools if tool.name == tool_of(probe.case)]
    return probe.decision == "clarify" and any(
        _incomplete(data["action"]["args"], t.parameters) for t in tools
    )


def _incomplete(value: Any, schema: Schema | None) -> bool:
    schema = schemas.flatten(schema)
    if isinstance(value, list):
        return any(_incomplete(item, schemas.each(schema)) for item in value)
    if not isinstance(value, dict):
        return False
    fields = schemas.properties(schema)
    return any(name not in value for name in schemas.required(schema)) or any(
        _incomplete(item, fields.get(key, schemas.each(schema))) for key, item in value.items()
    )
