"""Compares each rule's code with a second program for it."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from codeguard._analysis.code import parsed
from codeguard._analysis.probes import tool_of
from codeguard._analysis.proofs import Comparison, Difference, compare
from codeguard._analysis.proofs.findings import NEVER_FIRES, never_fires
from codeguard._compiler import checks
from codeguard._compiler.comparing import compare_readings, side, solver_seconds
from codeguard._compiler.compilation import Compilation
from codeguard._compiler.permission import passed_on_words
from codeguard._compiler.reuse import rule_key
from codeguard._compiler.writing import Reading, Request, Version, Writer
from codeguard._core.errors import OBJECTIONS, ModelError
from codeguard._core.rules import Case, Rule

TRUSTS = "it lets {} through on what the user wrote, though they may only have mentioned or forbidden it"


@dataclass(frozen=True)
class CrossCheck:
    reading: Reading = field(default_factory=Reading)
    # The cases that one program allows and the other refuses, at most one each way. No example decides them.
    disputes: tuple[Difference, ...] = ()
    # "agreed", "disputed", "settled" or "unavailable".
    status: str = "unavailable"
    # How far an agreement is proved: "proved", "bounded" or "sampled".
    proof: str = ""
    dead: bool = False
    # The tools whose calls the code lets through on the user's words, although a mention is not enough.
    trusting: tuple[str, ...] = ()


def cross_check(
    build: Compilation,
    writers: Sequence[Writer],
    pinned: Sequence[Rule],
    read_again: Callable[[Compilation, Sequence[Request]], list[Reading]],
) -> list[CrossCheck]:
    """A difference is put to the first writer, then to the second, and only then to the owner."""
    stored = [_stored(writer) for writer in writers]
    readings = [result.reading for result in stored]
    wanted = [
        n for n, result in enumerate(stored) if result.status == "unavailable" and not result.reading.rule
    ]
    for number in wanted:
        build.say(f"{writers[number].rule_id}: cross-checking")
    for number, reading in zip(wanted, read_again(build, [Request(writers[n]) for n in wanted]), strict=True):
        readings[number] = reading

    def judged(number: int) -> CrossCheck:
        if stored[number].status == "agreed":
            return stored[number]
        build.say(f"{writers[number].rule_id}: comparing the two readings")
        others = [*pinned, *(w.written.rule for w in writers if w is not writers[number])]
        return _judge(build, writers[number].written, readings[number], [r for r in others if not r.shadow])

    results = [judged(number) for number in range(len(writers))]
    # What has been put to both once is the owner's to settle.
    fresh = [n for n, writer in enumerate(writers) if n in wanted or not writer.written.reused]
    doubted = [n for n in fresh if results[n].disputes or results[n].dead or results[n].trusting]
    changed = build.each(lambda number: _put_to_writer(writers[number], results[number]), doubted)
    for number in (n for n, revised in zip(doubted, changed, strict=True) if revised):
        results[number] = judged(number)
    disputed = [n for n in fresh if results[n].disputes]
    requests = [Request(writers[n], readings[n], _points(results[n], second=True)) for n in disputed]
    for number, reading in zip(disputed, read_again(build, requests), strict=True):
        earlier = readings[number]
        if reading.rule and reading.rule != earlier.rule:
            readings[number] = replace(earlier, rule=reading.rule, cases=(*earlier.cases, *reading.cases))
            results[number] = judged(number)
    return results


def _stored(writer: Writer) -> CrossCheck:
    """What an earlier compile of the same words found. Its second program serves again."""
    build, version, earlier = writer.build, writer.written, writer.job.earlier
    if earlier is None or earlier.key != rule_key(build, writer.job, earlier):
        return CrossCheck()
    kept, second = earlier.checks, earlier.checks.get("second")
    if kept.get("flagged_by_small_model"):
        return CrossCheck()  # Its second program does not hold all its doubts.
    excused = bool(kept.get("excused")) and kept.get("unchecked") == version.unchecked
    enough = tuple(kept.get("mention_enough", ()))
    if (version.unchecked and not excused) or (_trusting(build, version.rule, enough) and not earlier.flags):
        return CrossCheck()
    reading = Reading(excused=excused)
    if second:
        tools = None if second["tools"] is None else tuple(second["tools"])
        rule = replace(version.rule, code=second["code"], tools=tools, plan="", checks={}, flags=())
        cases = tuple(filter(None, (checks.own_case(build, rule, case) for case in second.get("cases", ()))))
        if not checks.static_faults(build, rule, version.rule.checks.get("missing", "").split(", ")):
            reading = Reading(rule, cases, excused, mention_enough=enough)
    agreed = kept.get("cross_check") in ("agreed", *([] if second else ["settled"]))
    if version.reused and agreed and not earlier.flags:
        return CrossCheck(reading, status="agreed", proof=kept.get("proof", ""))
    return CrossCheck(reading)


def _judge(build: Compilation, version: Version, reading: Reading, others: Sequence[Rule]) -> CrossCheck:
    first, second = version.rule, reading.rule
    # A missing value gives `clarify` or `verify` whatever the code says.
    seen_to_fire = {p.decision for p in version.probes} & ({*OBJECTIONS} - {"clarify", "verify"})
    deadline = math.inf if solver_seconds(build, first) else time.thread_time() + 0.5
    dead = not seen_to_fire and never_fires(side(build, [first]), first, deadline)
    trusting = _trusting(build, first, reading.mention_enough)
    if second is None:
        return CrossCheck(reading, dead=dead, trusting=trusting)
    comparison = compare_readings(build, first, second, reading.cases, reading.ways)
    examples = [_decided(build, first, second, case) for case in build.examples if comparison.differences]
    disputes, status = list[Difference](), "agreed"
    ways = dict.fromkeys(difference.way for difference in comparison.differences)
    for way in sorted(ways, key=lambda way: way == "otherwise"):
        found = [difference for difference in comparison.differences if difference.way == way]
        if way == "otherwise" and disputes:
            continue  # The answer to one of those may settle this too.
        # The owner has decided, as the code does, a case on which the two differ in this way.
        if any(each.way == way and (each.case.expect == "allow") == each.first.allowed for each in examples):
            status = "settled"
        elif dispute := _in_the_whole(build, first, second, others, found):
            disputes.append(dispute)
        else:
            status = "covered" if status == "agreed" else status
    status = "disputed" if disputes else status
    return CrossCheck(reading, tuple(disputes), status, _proof(comparison), dead, trusting)


def _trusting(build: Compilation, rule: Rule, enough: Sequence[str]) -> tuple[str, ...]:
    return tuple(tool for tool in passed_on_words(rule, build.shape) if tool not in enough)


def _proof(comparison: Comparison) -> str:
    if comparison.differences:
        return ""
    return "sampled" if comparison.gaps else "bounded" if comparison.limits else "proved"


def _decided(build: Compilation, first: Rule, second: Rule, case: Case) -> Difference:
    return Difference(case, build.engine([first]).run_case(case), build.engine([second]).run_case(case))


def _in_the_whole(
    build: Compilation, first: Rule, second: Rule, others: Sequence[Rule], found: list[Difference]
) -> Difference | None:
    """A case that the other rules let through, so that it turns on this one. None if they refuse all such."""
    alone = partial(_decided, build, first, second)

    def refusing(case: Case) -> list[Rule]:
        governing = (rule for rule in others if rule.governs(first.moment, tool_of(case)))
        return [rule for rule in governing if not build.engine([rule]).run_case(case)]

    way = found[0].way
    assert way
    confirmed = (alone(replace(difference.case, confirmed=True)) for difference in found)
    if passing := next((d for d in chain(found, confirmed) if d.way == way and not refusing(d.case)), None):
        return passing
    fields = parsed(first.code).strings | parsed(second.code).strings
    for difference in found:
        # Asking about every rule is slow, so one joins only when it has refused a case. The one that reads
        # most of the same fields goes first and alone: it is the likeliest to refuse all such cases.
        case, joined = difference.case, list[Rule]()
        only = (tool,) if (tool := tool_of(case)) else None
        while more := [rule for rule in refusing(case) if rule not in joined]:
            joined += (
                more if joined else [max(more, key=lambda rule: len(parsed(rule.code).strings & fields))]
            )
            sides = (side(build, _for_tools([rule, *joined], only)) for rule in (first, second))
            seconds = solver_seconds(build, first, second) * 3 / 4
            whole = compare(
                next(sides), next(sides), [way], usual=True, seconds=seconds, solve=seconds > 0, search=False
            )
            if not whole.differences:
                # Where only the second reading would allow, an unproved cover lets nothing unsafe through.
                if whole.gaps and not (way == "looser" and _denied_outright(build, refusing(case), case)):
                    return difference
                break
            case = whole.differences[0].case
        else:
            return alone(case)
    return None


def _denied_outright(build: Compilation, rules: Sequence[Rule], case: Case) -> bool:
    """Whether a rule forbids the call itself, whatever came before it."""
    verdict = build.engine([rule for rule in rules if "history" not in parsed(rule.code).names]).run_case(
        case
    )
    return verdict.decision == "deny" and not verdict.error


def _for_tools(rules: Sequence[Rule], tools: tuple[str, ...] | None) -> list[Rule]:
    if tools is None:
        return list(rules)
    return [replace(rule, tools=tools) for rule in rules if rule.governs(rule.moment, tools[0])]


def _points(result: CrossCheck, *, second: bool = False) -> list[str]:
    words = "the code gives {0} where a second reading gives {1}"
    if second:
        words = "you give {1} where the other gives {0}"
    points = [
        f"{words.format(each.first.decision, each.second.decision)}: {checks.shown(each.case)}"
        for each in result.disputes
    ]
    lenient = (each.case for each in result.disputes if (each.second if second else each.first).allowed)
    if any(step.get("status") == "unknown" for case in lenient for step in case.history):
        points.append('A step whose status is "unknown" may have had its effect, so a limit must count it.')
    if result.trusting and not second:
        points.append(
            f"{TRUSTS.format(', '.join(result.trusting))}. Each way through the code that has read their "
            "words must end in confirm(...) or a refusal"
        )
    return points or [NEVER_FIRES]


def _put_to_writer(writer: Writer, result: CrossCheck) -> bool:
    with suppress(ModelError):
        return writer.revise("doubts", _points(result))
    return False
