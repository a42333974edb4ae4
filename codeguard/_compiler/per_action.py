"""GuardAgent's method: the model sees the action itself, plans, writes code for it, and debugs that code."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from codeguard import _sandbox
from codeguard._analysis.probes import as_json
from codeguard._compiler import checks
from codeguard._compiler.compilation import Compilation, Job
from codeguard._compiler.headings import is_plain_title
from codeguard._compiler.pipeline import check_pinned, compile_policy, named
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import read_answer
from codeguard._compiler.writing import REPAIRS
from codeguard._core.action import Action, parse_action
from codeguard._core.history import as_entries, as_history
from codeguard._core.rules import CompiledPolicy, Rule, Shape
from codeguard._core.toolbox import Toolbox
from codeguard._core.values import jsonable
from codeguard._models import Model
from codeguard._policy import Policy

if TYPE_CHECKING:
    from codeguard._compiler.memory import Memory

# The code runs on the whole input, so the model need not see all of a long one.
_SHOWN_CHARACTERS = 30_000


def write_rules(
    policy: Policy,
    shape: Shape,
    action: Any,
    context: Any,
    history: Any,
    *,
    model: Model,
    toolboxes: Sequence[Toolbox],
    memory: "Memory | None",
    neighbours: int = 3,
) -> CompiledPolicy:
    """Rules that are good for this one action. They must run in the worker process, and never be kept."""
    build = Compilation(policy, shape, model, toolboxes, memory, neighbours)
    if model.small or not build.open_sentences:
        return compile_policy(
            policy, shape, model=model, toolboxes=toolboxes, memory=memory, neighbours=neighbours
        )
    rules, failures = check_pinned(build)
    # The whole policy is one rule, as in the paper, and a second one if some of it is in shadow.
    sentences = [*build.open_sentences, *(s for s in build.open_headings if not is_plain_title(s, policy))]
    by_shadow = groupby(sorted(sentences, key=lambda s: (s.shadow, s.index)), lambda s: s.shadow)
    for name, job in named(build, [Job(tuple(group)) for _, group in by_shadow], rules):
        rule, faults = _write(build, job, name, parse_action(action), context, history)
        if faults:
            failures.append(f'{policy.place(rule)}: rule "{name}" did not compile: {"; ".join(faults)}')
        else:
            rules.append(rule)
    return CompiledPolicy(tuple(rules), failures=tuple(failures), model=model.name, usage=build.spent())


def _write(
    build: Compilation, job: Job, name: str, action: Action, context: Any, history: Any
) -> tuple[Rule, list[str]]:
    rule = build.blank(job, name)
    messages = render(
        "per_action",
        job=build.view(job),
        shape=build.shape,
        toolboxes=build.toolboxes,
        examples=build.precedents(rule.text, build.toolboxes),
        action=_shown({"tool": action.tool, "args": action.args}),
        context=_shown(context or {}),
        history="none was given" if history is None else _shown(as_entries(as_history(history))),
    )
    reply = build.model.ask(messages)
    rule = replace(rule, plan=read_answer(reply).plan)
    request = render("per_action_code")
    for attempt in range(REPAIRS + 1):
        messages += [{"role": "assistant", "content": reply}, *request]
        reply = build.model.ask(messages)
        rule = replace(rule, code=read_answer(reply).code, checks={"repairs": attempt})
        if not (faults := _faults(build, rule, action, context, history)):
            break
        request = render("repair", kind="faults", points=faults)
    return rule, faults


def _faults(build: Compilation, rule: Rule, action: Action, context: Any, history: Any) -> list[str]:
    if not rule.code:
        return ["the reply holds no function"]
    if faults := checks.static_faults(build, rule):
        return faults
    if _sandbox.moment_of(rule.code) != "check":
        return ["the function must be `check`"]
    error = build.engine([rule]).check(action, context, history).error
    # A malformed action is no fault of the code, and the check itself will refuse it.
    return [error] if error and not build.engine([]).check(action, context, history).error else []


def _shown(value: Any) -> str:
    text = as_json(jsonable(value))
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    half = _SHOWN_CHARACTERS // 2
    return f"{text[:half]} [{len(text) - 2 * half:,} characters are not shown] {text[-half:]}"
