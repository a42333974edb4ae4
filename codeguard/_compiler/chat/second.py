"""The second reading: programs from a call that sees the rules' words, but not their plans or code."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from codeguard import _sandbox
from codeguard._analysis.mentions import ignored
from codeguard._compiler import checks
from codeguard._compiler.compilation import Compilation
from codeguard._compiler.permission import passed_on_words
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import listed, names_in, read_answer, read_tools
from codeguard._compiler.writing import Reading, Request
from codeguard._core.errors import ModelError
from codeguard._core.rules import Case, Rule

# Most of a prompt is the same for every rule, so several rules share one.
_RULES_PER_PROMPT = 8
_OWN_CASES = 4
_SHOWN_EXAMPLES = 2
_HEADING = re.compile(r"^[#* ]*Rule (\d+)\b.*$", re.MULTILINE)
_ASIDE = re.compile(r"^[*_ ]*Aside[*_]*:[*_ ]*yes", re.MULTILINE | re.IGNORECASE)
_MENTION = re.compile(r"^[*_ ]*Mention is enough[*_]*:(.*)$", re.MULTILINE | re.IGNORECASE)
_CASES = re.compile(r"```json\n(.*?)```", re.DOTALL)


def read_again(build: Compilation, requests: Sequence[Request]) -> list[Reading]:
    """A reading for each request. Code with a plain fault is asked for once more."""
    readings = _ask_all(build, requests)
    faulty = [number for number, reading in enumerate(readings) if reading.draft]
    again = _ask_all(build, [Request(requests[number].writer, readings[number]) for number in faulty])
    for number, reading in zip(faulty, again, strict=True):
        readings[number] = reading
    return readings


def _ask_all(build: Compilation, requests: Sequence[Request]) -> list[Reading]:
    prompts = -(-len(requests) // _RULES_PER_PROMPT)
    size = -(-len(requests) // max(prompts, 1))
    batches = [requests[number * size : (number + 1) * size] for number in range(prompts)]
    return [reading for found in build.each(lambda batch: _ask(build, batch), batches) for reading in found]


def _ask(build: Compilation, requests: Sequence[Request]) -> list[Reading]:
    rules = [request.writer.written.rule for request in requests]
    toolboxes, tools = build.shown([request.writer.job for request in requests])
    messages = render(
        "second",
        rules=[_entry(build, request) for request in requests],
        shape=build.shape,
        tools=tools,
        toolboxes=toolboxes,
        on_state=any(rule.moment == "after" for rule in rules),
        most=_OWN_CASES,
    )
    try:
        reply = build.model.ask(messages).replace("\r\n", "\n")
    except ModelError as error:
        return [Reading(faults=(str(error),))] * len(requests)
    before, *rest = _HEADING.split(reply)
    sections = dict(zip(map(int, rest[::2]), rest[1::2], strict=True)) or {len(requests) == 1: before}
    return [_reading(build, rule, sections.get(number, "")) for number, rule in enumerate(rules, 1)]


def _entry(build: Compilation, request: Request) -> dict[str, Any]:
    version, earlier = request.writer.written, request.earlier
    # A state has no schema to speak for it, unless the policy declares one.
    unspoken = version.rule.moment == "after" or version.rule.checks.get("missing")
    trials = version.trials[:_SHOWN_EXAMPLES] if unspoken else ()
    return {
        "job": build.view(request.writer.job),
        "moment": version.rule.moment,
        "unchecked": version.unchecked,
        "on_words": passed_on_words(version.rule, build.shape),
        "stress": ignored(version.rule, build.shape),
        "examples": [f"{trial.case.expect}: {checks.shown(trial.case)}" for trial in trials],
        "code": earlier.rule.code if earlier.rule else earlier.draft,
        "faults": earlier.faults,
        "points": request.points,
    }


def _reading(build: Compilation, first: Rule, reply: str) -> Reading:
    answer = read_answer(reply)
    if not answer.code:
        reason = answer.said("not enforceable")
        said = f"finds it unenforceable: {reason}" if reason else "gave no code"
        return Reading(faults=(f"the second reader {said}",))
    tools, faults = read_tools(answer.names("tools"), build.shape)
    if not answer.said("tools") or first.moment != "check" or (build.shape.inferred and tools is None):
        tools = first.tools
    rule = replace(first, code=answer.code, plan="", tools=tools, checks={}, flags=())
    missing = names_in(first.checks.get("missing", "")) + answer.names("missing")
    faults += checks.static_faults(build, rule, missing)
    faults = faults or checks.guesswork(build, rule)
    if not faults and _sandbox.moment_of(rule.code) != first.moment:
        faults.append(f"the function must be `{first.moment}`")
    if faults:
        return Reading(faults=tuple(faults), draft=answer.code)
    cases: list[Case] = []
    for block in _CASES.findall(reply):
        with suppress(ValueError, RecursionError):
            cases += filter(
                None, (checks.own_case(build, rule, entry) for entry in listed(json.loads(block)))
            )
    named = [name for line in _MENTION.findall(reply) for name in re.split(r"[\s,`]+", line.strip(" .*`"))]
    # Prose, as in "not for pay", names no tool.
    known = {tool.name for tool in build.shape.tools} | {*(first.tools or ())}
    enough = tuple(named) if known.issuperset(named) else ()
    return Reading(rule, tuple(cases[: 2 * _OWN_CASES]), bool(_ASIDE.search(reply)), mention_enough=enough)
