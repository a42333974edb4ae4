"""Programs for a policy that declares no tools: each new shape of a tool adds one."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

from codeguard._core import limits
from codeguard._core.errors import CompileError
from codeguard._core.rules import ANY_TOOL, CompiledPolicy, Outcome, Tool, Usage
from codeguard._loading.build import Builder, Progress
from codeguard._loading.shapes import covers, shape_for, tool_of, tools_of, widen


def merged_tool(compiled: CompiledPolicy) -> Tool:
    """One schema for all the shapes that a tool has shown."""
    tools = [shape.tools[0] for shape in compiled.shapes]
    return Tool(tools[0].name, "", reduce(widen, (tool.parameters for tool in tools)))


def from_examples(builder: Builder, progress: Progress, recheck: bool) -> CompiledPolicy:
    """All that can be compiled before any action is seen."""
    tools: list[Tool | None] = list(tools_of(builder.policy.examples).values())
    parts = [
        builder.cached(("examples", tool), partial(_compile, builder, tool, None, progress), recheck)
        for tool in tools or [None]
    ]
    return _combined(builder, parts)


def for_call(
    builder: Builder, known: CompiledPolicy | None, name: str | None, args: dict[str, Any], context: Any
) -> CompiledPolicy:
    """Every program for this tool, among them one for the shape of these arguments."""
    known = known or _for_examples(builder, name or ANY_TOOL, context)
    tool = tool_of(name, args)
    if known and (known.failures or covers(merged_tool(known).parameters, args)):
        return known
    if known and len(known.shapes) >= limits.SHAPES_PER_TOOL:
        what = "actions without a tool have" if tool.name == ANY_TOOL else f'tool "{tool.name}" has'
        raise CompileError(f"{what} shown more than {limits.SHAPES_PER_TOOL} shapes. Declare the tools.")
    # An entry holds one shape's programs, so that what other guards have seen changes no verdict here.
    key = "shape", shape_for(builder.policy, (tool,), context)
    new = builder.cached(key, partial(_compile, builder, tool, context))
    return _combined(builder, [known, new] if known else [new])


def _for_examples(builder: Builder, name: str, context: Any) -> CompiledPolicy | None:
    """The programs for a tool as the examples show it: from the compiled file, if there is one."""
    compiled, tool = builder.from_file(), tools_of(builder.policy.examples).get(name)
    if tool is None:
        return None
    if compiled is None:
        return builder.cached(("examples", tool), partial(_compile, builder, tool, context))
    rules = tuple(rule for rule in compiled.rules if rule.model == "pinned" or rule.tools == (name,))
    return replace(compiled, rules=rules, shapes=(shape_for(builder.policy, (tool,), None),))


def _combined(builder: Builder, parts: list[CompiledPolicy]) -> CompiledPolicy:
    """Several shapes' programs as one compiled policy."""
    rules = {(rule.id, rule.code, rule.tools): rule for part in parts for rule in part.rules}
    outcomes: dict[int, Outcome] = {}
    for outcome in (outcome for part in parts for outcome in part.outcomes):
        if outcome.sentence not in outcomes or outcomes[outcome.sentence].status == "background":
            outcomes[outcome.sentence] = outcome
    shapes = [shape for part in parts for shape in part.shapes]
    return CompiledPolicy(
        tuple(rules.values()),
        tuple(outcomes.values()),
        tuple(dict.fromkeys(failure for part in parts for failure in part.failures)),
        builder.sources(list(rules.values())),
        tuple(shape for at, shape in enumerate(shapes) if shape not in shapes[:at]),
        parts[-1].model,
        sum((part.usage for part in parts), Usage()),
    )


def _compile(builder: Builder, tool: Tool | None, context: Any, progress: Progress = None) -> CompiledPolicy:
    """The programs for one shape of one tool, which run for that tool alone."""
    shape = shape_for(builder.policy, () if tool is None else (tool,), context)
    compiled = builder.compile(shape, progress)
    rules = tuple(
        rule if rule.model == "pinned" or tool is None else replace(rule, tools=(tool.name,))
        for rule in compiled.rules
        if rule.model == "pinned" or rule.moment != "check" or tool is not None
    )
    return replace(compiled, rules=rules, shapes=(shape,))
