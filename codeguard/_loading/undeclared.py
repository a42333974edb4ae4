"""Programs for a policy that declares no tools: each new shape of a tool adds one."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import CompileError
from codeguard._core.rules import ANY_TOOL, CompiledPolicy, Outcome, Shape, Tool, Usage
from codeguard._loading.build import Builder, Progress
from codeguard._loading.shapes import covers, shape_for, tool_of, tools_of, widen


def merged_tool(compiled: CompiledPolicy) -> Tool:
    """One schema for all the shapes that a tool has shown."""
    tools = [shape.tools[0] for shape in compiled.shapes]
    return Tool(tools[0].name, "", reduce(widen, (tool.parameters for tool in tools)))


def part_for(name: str, builder: Builder) -> CompiledPolicy | None:
    """What the compiled file holds for one tool. It was compiled for the shapes of the examples."""
    compiled, tool = builder.from_file(), tools_of(builder.policy.examples).get(name)
    if compiled is None or tool is None:
        return None
    rules = tuple(rule for rule in compiled.rules if rule.model == "pinned" or rule.tools == (name,))
    return replace(compiled, rules=rules, shapes=(shape_for(builder.policy, (tool,), None),))


def combine(builder: Builder, parts: Iterable[CompiledPolicy | None]) -> CompiledPolicy:
    """Several shapes' programs as one compiled policy."""
    present = [part for part in parts if part is not None]
    rules = {(rule.id, rule.code, rule.tools): rule for part in present for rule in part.rules}
    outcomes: dict[int, Outcome] = {}
    for outcome in (outcome for part in present for outcome in part.outcomes):
        if outcome.sentence not in outcomes or outcomes[outcome.sentence].status == "background":
            outcomes[outcome.sentence] = outcome
    shapes: list[Shape] = []
    for shape in (shape for part in present for shape in part.shapes):
        if shape not in shapes:
            shapes.append(shape)
    return CompiledPolicy(
        tuple(rules.values()),
        tuple(outcomes.values()),
        tuple(dict.fromkeys(failure for part in present for failure in part.failures)),
        builder.sources(list(rules.values())),
        tuple(shapes),
        present[-1].model,
        sum((part.usage for part in present), Usage()),
    )


def compile_shape(
    builder: Builder, tool: Tool | None, context: Any, progress: Progress = None
) -> CompiledPolicy:
    """The programs for one shape of one tool, which run for that tool alone."""
    shape = shape_for(builder.policy, () if tool is None else (tool,), context)
    compiled = builder.compile(shape, progress)
    rules = tuple(
        rule if rule.model == "pinned" or tool is None else replace(rule, tools=(tool.name,))
        for rule in compiled.rules
        if rule.model == "pinned" or rule.moment != "check" or tool is not None
    )
    return replace(compiled, rules=rules, shapes=(shape,))


def from_examples(builder: Builder, progress: Progress, *, recheck: bool) -> CompiledPolicy:
    """All that can be compiled before any action is seen."""
    tools: list[Tool | None] = list(tools_of(builder.policy.examples).values())
    return combine(builder, (_from_example(builder, t, None, progress, recheck) for t in tools or [None]))


def _from_example(
    builder: Builder, tool: Tool | None, context: Any, progress: Progress = None, recheck: bool = False
) -> CompiledPolicy:
    return builder.cached(
        ("examples", tool),
        lambda found: not (recheck and any(rule.flags for rule in found.rules)),
        lambda _: compile_shape(builder, tool, context, progress),
    )


def for_call(
    builder: Builder, known: CompiledPolicy | None, name: str | None, args: dict[str, Any], context: Any
) -> CompiledPolicy:
    """Every program for this tool, among them one for the shape of these arguments."""
    tool = tool_of(name, args)
    if known is None and (example := tools_of(builder.policy.examples).get(tool.name)):
        known = _from_example(builder, example, context)

    if known is not None and (known.failures or covers(merged_tool(known).parameters, args)):
        return known
    if known is not None and len(known.shapes) >= limits.SHAPES_PER_TOOL:
        what = "actions without a tool have" if tool.name == ANY_TOOL else f'tool "{tool.name}" has'
        raise CompileError(f"{what} shown more than {limits.SHAPES_PER_TOOL} shapes. Declare the tools.")
    # An entry holds one shape's programs, so that what other guards have seen changes no verdict here.
    new = builder.cached(
        ("shape", shape_for(builder.policy, (tool,), context)),
        lambda _: True,
        lambda _: compile_shape(builder, tool, context),
    )
    return combine(builder, [known, new])
