"""Finds or makes the compiled form of one policy: in its compiled file, in the cache, or by the compiler."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from codeguard._core.action import Action, unpack_action
from codeguard._core.errors import CompileError, MalformedError
from codeguard._core.hashing import digest
from codeguard._core.limits import SHAPES_PER_TOOL
from codeguard._core.rules import ANY_TOOL, Case, CompiledPolicy, Outcome, Rule, Shape, Tool, Usage
from codeguard._core.toolbox import Function, Toolbox
from codeguard._loading import cache, compiled_file
from codeguard._loading.shapes import covers, merged_tool, shape_for, tools_of
from codeguard._models import Model
from codeguard._policy import Policy, open_sentences
from codeguard._runtime import Engine, Isolation

Progress = Callable[[str], None] | None

_SOURCES = {
    "policy": "the policy's text",
    "schemas": "the schemas",
    "examples": "the examples",
    "accepted": "what is accepted",
    "toolboxes": "the toolbox functions that it calls",
}


@dataclass(frozen=True)
class Options:
    """A guard's settings, as far as they bear on its programs."""

    model: Model
    memory: Any
    neighbours: int
    per_action: bool
    frozen: bool
    isolation: Isolation
    shadow: bool


class Builder:
    """Compiles a policy as a whole or, if it declares no tools, for one shape of one tool at a time."""

    def __init__(self, policy: Policy, toolboxes: Sequence[Toolbox], options: Options) -> None:
        self.policy, self.toolboxes, self.options = policy, toolboxes, options
        unwritten = open_sentences(policy)
        self.needs_model = bool(unwritten)
        self.path = compiled_file.path_for(policy.path) if policy.path else None
        self.tools = policy.tools
        if unwritten and not self.tools and all(sentence.advice for sentence in unwritten):
            # Advice is for any agent, so a toolbox's sample calls may stand for the tools.
            samples = (sample for box in toolboxes if box.samples for sample in box.samples([]))
            self.tools = tuple(tools_of(Case(sample["action"], "allow") for sample in samples).values())

    def whole(self, context: Any, progress: Progress = None, recheck: bool = False) -> CompiledPolicy:
        """All that can be had before any action is seen. `recheck` skips cached rules that are flagged."""
        if committed := self._current_file():
            return committed
        shape = shape_for(self.policy, self.tools, context)
        if not self.needs_model:  # The cache only saves asking a model.
            return self._compile(shape, progress)
        if self.tools:
            shape = replace(shape, inferred=False)
            return self._cached(("whole", shape), lambda: self._compile(shape, progress), recheck)
        tools: list[Tool | None] = [*tools_of(self.policy.examples).values()]
        return self._combined([self._for_examples(tool, None, progress, recheck) for tool in tools or [None]])

    def for_call(self, known: CompiledPolicy | None, args: Any, shape: Shape, context: Any) -> CompiledPolicy:
        """Every program for an undeclared tool: those `known`, and one for this call if none covers it."""
        name = shape.tools[0].name
        known = known or self._known_ahead(name, context)
        if known and (known.failures or covers(merged_tool(known).parameters, args)):
            return known
        if known and len(known.shapes) >= SHAPES_PER_TOOL:
            what = "actions without a tool have" if name == ANY_TOOL else f'tool "{name}" has'
            raise CompileError(f"{what} shown more than {SHAPES_PER_TOOL} shapes. Declare the tools.")
        # An entry holds one shape's programs, so that what other guards have seen changes no verdict here.
        new = self._cached(("shape", shape), lambda: self._compile_alone(shape))
        return self._combined([known, new] if known else [new])

    def for_one_action(self, shape: Shape, action: Action, context: Any, history: Any) -> CompiledPolicy:
        from codeguard._compiler.per_action import write_rules

        return write_rules(self.policy, shape, action, context, history, **self._for_compiler)

    def note_attempt(self, compiled: CompiledPolicy) -> CompiledPolicy:
        """Keep what the owner has been shown, flags and failures included, for `codeguard accept`."""
        compiled = replace(compiled, sources=self._sources(compiled.rules))
        cache.write(["attempt", self.path and self.path.resolve()], compiled)
        return compiled

    def last_attempt(self) -> CompiledPolicy | None:
        found = cache.read(["attempt", self.path and self.path.resolve()])
        return found if found and found.sources == self._sources(found.rules) else None

    def despite_live_examples(self, compiled: CompiledPolicy) -> CompiledPolicy:
        """Pinned rules load even if a live system has outgrown an example. Compiling and testing say so."""
        places = tuple(f"{case.where}: " for case in self.policy.examples if self._is_live(case, compiled))
        return replace(compiled, failures=tuple(f for f in compiled.failures if not f.startswith(places)))

    def _sources(self, rules: Sequence[Rule]) -> dict[str, str]:
        """What compiled rules depend on. The model, the prompts and uncalled functions are not among it."""
        called = sorted(function.signature for function in self._called(rules))
        return {**self.policy.hashes, "toolboxes": digest([called])}

    def _file(self) -> CompiledPolicy | None:
        return compiled_file.read(self.path) if self.path and self.path.exists() else None

    def _current_file(self) -> CompiledPolicy | None:
        """The compiled file if it is there and current. A frozen guard accepts no less."""
        cure = f"Run: codeguard compile {self.policy.name}"
        if not (compiled := self._file()):
            if self.options.frozen and self.path and self.needs_model:
                raise CompileError(f"{self.path} is missing, and the guard is frozen. {cure}")
            return None
        current = self._sources(compiled.rules)
        changed = [words for key, words in _SOURCES.items() if compiled.sources.get(key) != current.get(key)]
        if not changed:
            return compiled
        problem = f"{self.path} is stale: {' and '.join(changed)} changed. {cure}"
        if self.options.frozen:
            raise CompileError(problem)
        cache.advice.warning("%s", problem)
        return None

    def _known_ahead(self, name: str, context: Any) -> CompiledPolicy | None:
        """The programs for a tool as the examples show it: from the compiled file, if there is one."""
        compiled, tool = self._current_file(), tools_of(self.policy.examples).get(name)
        if not (compiled and tool):
            return self._for_examples(tool, context) if tool else None
        rules = tuple(rule for rule in compiled.rules if rule.model == "pinned" or rule.tools == (name,))
        return replace(compiled, rules=rules, shapes=(shape_for(self.policy, (tool,), None),))

    def _for_examples(
        self, tool: Tool | None, context: Any, progress: Progress = None, recheck: bool = False
    ) -> CompiledPolicy:
        shape = shape_for(self.policy, (tool,) if tool else (), context)
        return self._cached(("examples", tool), lambda: self._compile_alone(shape, progress), recheck)

    def _combined(self, parts: list[CompiledPolicy]) -> CompiledPolicy:
        """Several shapes' programs as one compiled policy."""
        rules = tuple({(r.id, r.code, r.tools): r for part in parts for r in part.rules}.values())
        outcomes: dict[int, Outcome] = {}
        for outcome in (outcome for part in parts for outcome in part.outcomes):
            if outcomes.setdefault(outcome.sentence, outcome).status == "background":
                outcomes[outcome.sentence] = outcome
        shapes = [shape for part in parts for shape in part.shapes]
        return CompiledPolicy(
            rules,
            tuple(outcomes.values()),
            tuple(dict.fromkeys(failure for part in parts for failure in part.failures)),
            self._sources(rules),
            tuple(shape for at, shape in enumerate(shapes) if shape not in shapes[:at]),
            parts[-1].model,
            sum((part.usage for part in parts), Usage()),
        )

    def _cached(self, what: Any, make: Callable[[], CompiledPolicy], recheck: bool = False) -> CompiledPolicy:
        """The cached entry, or else a new one, made by one process at a time."""
        if self.options.frozen:
            raise CompileError(
                "the guard is frozen, and nothing was compiled for this policy and this form of action. "
                "Declare the tools in a policy file and run: codeguard compile POLICY"
            )
        from codeguard._compiler import prompts_hash

        boxes = [(box.name, box.description, box.describe()) for box in self.toolboxes]
        writer = (self.options.model.name, self.options.neighbours)
        key = [self.policy.hashes, boxes, writer, prompts_hash(), what]
        if found := self._usable(cache.read(key), recheck):
            return found
        with cache.locked(key):
            if found := self._usable(cache.read(key), recheck):
                return found
            made = make()
            if not made.failures and not any(map(_awaits_second_reading, made.rules)):
                cache.write(key, made)
            return made

    def _usable(self, cached: CompiledPolicy | None, recheck: bool) -> CompiledPolicy | None:
        """Cached rules must pass the examples as new ones would: a toolbox may have changed since."""
        if not cached or (recheck and any(rule.flags for rule in cached.rules)):
            return None
        if not (self.tools and self.policy.examples):  # One shape's programs are not meant for them all.
            return cached
        rules = [replace(rule, shadow=False, flags=()) for rule in cached.rules]
        engine = Engine(rules, None, self.toolboxes, self.policy)
        trials = ((c, engine.run_case(c)) for c in self.policy.examples if not self._is_live(c, cached))
        return cached if all(v.error is None and v.decision == case.expect for case, v in trials) else None

    def _is_live(self, case: Case, compiled: CompiledPolicy) -> bool:
        """Whether a case reaches a rule that calls a live function for which it has no answer."""
        tool = None
        with suppress(MalformedError):
            tool = unpack_action(case.action)[0]
        rules = [rule for rule in compiled.rules if rule.governs(case.moment, tool)]
        asked = {function.name for function in self._called(rules) if function.live}
        return bool(asked - {call.get("function") for call in case.calls})

    def _called(self, rules: Sequence[Rule]) -> list[Function]:
        words = set(re.findall(r"\w+", "\n".join(rule.code for rule in rules)))
        return [f for box in self.toolboxes for name, f in box.functions.items() if name in words]

    @cached_property
    def _for_compiler(self) -> dict[str, Any]:
        options, memory = self.options, None
        if self.needs_model:
            from codeguard._compiler.memory import open_memory

            memory = open_memory(options.memory, self.toolboxes)
        return {
            "model": options.model,
            "toolboxes": self.toolboxes,
            "memory": memory,
            "neighbours": options.neighbours,
        }

    def _compile(self, shape: Shape, progress: Progress) -> CompiledPolicy:
        """Run the compiler. Rules that are unchanged since the policy was last compiled are kept."""
        from codeguard._compiler import compile_policy

        last = ["last", self.policy.path or self.policy.hashes, self.options.model.name, shape]
        committed, previous = self._file(), cache.read(last)
        # The last attempt knows more than the compiled file, unless that file has been replaced since.
        if committed and not (previous and previous.sources.get("over") == digest(committed)):
            previous = committed
        compiled = compile_policy(
            self.policy, shape, previous=previous, progress=progress, **self._for_compiler
        )
        if self.needs_model:
            from codeguard._compiler.memory import learn

            cache.write(last, replace(compiled, failures=(), sources={"over": digest(committed)}))
            learn(self._for_compiler["memory"], compiled.rules, shape, self.policy.examples, self.toolboxes)
        return replace(compiled, sources=self._sources(compiled.rules))

    def _compile_alone(self, shape: Shape, progress: Progress = None) -> CompiledPolicy:
        """The programs for one shape of one tool, which run for that tool alone."""
        compiled, names = self._compile(shape, progress), tuple(tool.name for tool in shape.tools)
        rules = tuple(
            replace(rule, tools=names) if names and rule.model != "pinned" else rule
            for rule in compiled.rules
            if names or rule.model == "pinned" or rule.moment != "check"
        )
        return replace(compiled, rules=rules, shapes=(shape,))


def _awaits_second_reading(rule: Rule) -> bool:
    """It allows nothing for want of a reply, which the next guard should ask for again."""
    return bool(rule.flags) and not rule.other_readings and rule.checks.get("cross_check") == "unavailable"
