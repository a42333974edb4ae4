"""What a cross-check leaves in doubt, and how the rule runs until its owner settles that."""

from collections.abc import Iterator, Mapping
from typing import Any

from codeguard._analysis.mentions import with_number_from_text
from codeguard._analysis.probes import Probe, as_json, inputs, tool_of
from codeguard._analysis.proofs.findings import NEVER_FIRES
from codeguard._compiler import checks
from codeguard._compiler.compilation import Compilation
from codeguard._compiler.crosscheck import TRUSTS, CrossCheck
from codeguard._compiler.permission import asking_reading
from codeguard._compiler.writing import Version
from codeguard._core.rules import Rule

_SUMMARY_PARTS = 8
_CURES = {
    1: "; add an example that it allows and one that it refuses",
    2: "; reword it, or add two examples that it allows and two that it refuses",
    None: "; pin its code, or use a larger model",
}


def disputed_cases(result: CrossCheck) -> list[Probe]:
    """One for each flag that an answer would settle. `label` is the second reading's decision."""
    return [
        Probe(each.case, summary(inputs(each.case)), "", each.second.decision).decided(each.first)
        for each in result.disputes
    ]


def summary(data: Mapping[str, Any]) -> str:
    action = data.get("action") or {}
    parts = [*_values(action.get("args", {}), ""), *_values(data.get("context", {}), "")][:_SUMMARY_PARTS]
    parts += [f"after {step['tool']}" for step in data.get("history", ()) if "tool" in step][:2]
    parts += [
        word for key, word in (("approved_by", "approved"), ("confirmed", "confirmed")) if data.get(key)
    ]
    return ": ".join(filter(None, [action.get("tool"), ", ".join(parts)])) or "ordinary values"


def _values(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _values(part, f"{name} {key}".replace("_", " ").strip())
    else:
        yield f"{name} {as_json(value)}"


def conclude(
    build: Compilation, version: Version, result: CrossCheck
) -> tuple[tuple[str, ...], tuple[str, ...], dict[str, Any]]:
    """The rule's flags, the readings that cover them (with none, it stops its calls), and its checks."""
    rule, trials, second = version.rule, version.trials, result.reading.rule
    flags = [
        f"the code gives {probe.decision} where a second reading gives {probe.label} ({probe.summary}); "
        f"settle it with an example for {checks.shown(probe.case)}"
        for probe in disputed_cases(result)
    ]
    tools = (tool_of(dispute.case) for dispute in result.disputes)
    left_out = [tool for tool in tools if tool and rule.tools is not None and tool not in rule.tools]
    # Until the owner decides, only what both programs allow is allowed.
    readings: tuple[str, ...] = (rule.code, second.code) if second and flags else (rule.code,)
    in_doubt, warnings = bool(left_out), []
    if result.dead and not flags and all(probe.decision != "error" for probe in version.probes):
        flags.append(f"{NEVER_FIRES}; add an example that it refuses")
        in_doubt = True
    if version.unchecked and result.reading.excused:
        warnings.append(f"it leaves this unchecked: {version.unchecked}")
    elif version.unchecked:
        flags.append(
            f"it leaves this unchecked: {version.unchecked}; if code cannot decide that part, "
            "give it a sentence of its own and waive it"
        )
        in_doubt = True

    # A crash refuses the call by itself, so it leaves the code's own reading standing.
    crashes = (
        [] if checks.uses_live_data(build, rule) else [p for p in version.probes if p.decision == "error"]
    )
    gaps = [f"it crashes on {checks.shown(probe.case)}" for probe in crashes if not probe.label][:1]
    unavailable = result.status == "unavailable"
    if unavailable:
        gaps.insert(0, f"it was not cross-checked ({'; '.join(result.reading.faults)})")
    # The owner's own word is worth more than made-up cases.
    passed = [trial.case.expect == "allow" for trial in trials if trial.passed]
    pairs = min(passed.count(True), passed.count(False))
    if open_gaps := [gap for gap in result.reading.gaps if gap.pairs is None or gap.pairs > pairs]:
        flags += [gap.text + _CURES[gap.pairs] for gap in open_gaps]
        in_doubt = in_doubt or any(gap.stops for gap in open_gaps)
    if not pairs:
        flags += [gap + _CURES[1] for gap in gaps]
        in_doubt = in_doubt or (unavailable and not build.model.scripted)
    else:
        warnings += gaps

    mentions = [m for m in checks.ignored_mentions(build, rule) if m not in (gap.text for gap in open_gaps)]
    literal = with_number_from_text(rule, build.shape) if mentions else None
    if mentions and unavailable:
        flags += [
            f"{mention}; compile again with a model that answers, or pin its code" for mention in mentions
        ]
        in_doubt, readings = in_doubt or literal is None, (literal or "",)
    elif literal and not pairs:  # One model can make the same slip twice.
        flags += [mention + _CURES[1] for mention in mentions]
        readings = (*readings, literal)
    elif not all(build.policy.sentences[index].advice for index in rule.sentences):
        # An instruction file is full of examples and alternatives. The second reader was shown them.
        warnings = mentions + warnings
    if result.trusting:
        flags.append(f"{TRUSTS.format(', '.join(result.trusting))}; say in the rule that they must confirm")
        readings = (
            *readings,
            asking_reading(rule.code, [*result.reading.mention_enough, *build.shape.lookups]),
        )
    entries = {
        "mention_enough": list(result.reading.mention_enough),
        "cross_check": result.status,
        "proof": result.proof,
        "second": second and _as_stored(second, result),
        "warnings": warnings,
        "left_out": left_out,
        "unchecked": version.unchecked,
        "excused": result.reading.excused or None,
    }
    return tuple(flags), readings if flags and not in_doubt else (), entries


def _as_stored(second: Rule, result: CrossCheck) -> dict[str, Any]:
    stored = {"code": second.code, "tools": second.tools and list(second.tools)}
    return stored | ({"cases": list(map(inputs, result.reading.cases))} if result.reading.cases else {})
