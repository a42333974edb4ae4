"""Finds or makes the compiled form of one policy."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from codeguard._core.action import unpack_action
from codeguard._core.errors import CompileError, MalformedError
from codeguard._core.hashing import digest
from codeguard._core.rules import Case, CompiledPolicy, Rule, Shape, Tool
from codeguard._core.toolbox import Function, Toolbox
from codeguard._loading import cache, compiled_file
from codeguard._loading.shapes import tools_of
from codeguard._models import Model
from codeguard._policy import Policy, needs_model
from codeguard._runtime import Isolation, engine_of

if TYPE_CHECKING:
    from codeguard._compiler.memory import Memory

Progress = Callable[[str], None] | None

_CHANGED = {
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
    """The compiled file, the cache and the compiler for one policy."""

    def __init__(self, policy: Policy, toolboxes: Sequence[Toolbox], options: Options) -> None:
        self.policy = policy
        self.toolboxes = toolboxes
        self.options = options
        self.needs_model = needs_model(policy)
        self.path = None if policy.path is None else compiled_file.path_for(policy.path)

    @cached_property
    def memory(self) -> "Memory":
        from codeguard._compiler.memory import open_memory

        return open_memory(self.options.memory, self.toolboxes)

    def sources(self, rules: Sequence[Rule]) -> dict[str, str]:
        """What compiled rules depend on. The model, the prompts and uncalled functions are not among it."""
        called = sorted(function.signature for function in self._called(rules))
        return {**self.policy.hashes, "toolboxes": digest([called])}

    def committed(self) -> CompiledPolicy | None:
        """The compiled file, current or not."""
        if self.path is None or not self.path.exists():
            return None
        return compiled_file.read(self.path)

    def from_file(self) -> CompiledPolicy | None:
        """The compiled file if it is there and current. A frozen guard accepts no less."""
        compiled = self.committed()
        if compiled is None:
            if self.options.frozen and self.path is not None and self.needs_model:
                raise CompileError(f"{self.path} is missing, and the guard is frozen. {self._cure}")
            return None
        current = self.sources(compiled.rules)
        changed = [words for key, words in _CHANGED.items() if compiled.sources.get(key) != current.get(key)]
        if not changed:
            return compiled
        problem = f"{self.path} is stale: {' and '.join(changed)} changed. {self._cure}"
        if self.options.frozen:
            raise CompileError(problem)
        cache.advice.warning("%s", problem)
        return None

    def note_attempt(self, compiled: CompiledPolicy) -> CompiledPolicy:
        """Keep what the owner has been shown, flags and failures included, for `codeguard accept`."""
        compiled = replace(compiled, sources=self.sources(compiled.rules))
        cache.write(self._attempt_key, compiled)
        return compiled

    def last_attempt(self) -> CompiledPolicy | None:
        found = cache.read(self._attempt_key)
        return found if found and found.sources == self.sources(found.rules) else None

    @property
    def _attempt_key(self) -> str:
        return digest(["attempt", self.path and self.path.resolve()])

    @cached_property
    def tools(self) -> tuple[Tool, ...]:
        """Those to compile for. Advice is for any agent, so a toolbox's sample calls may stand for them."""
        policy = self.policy
        required = [s for s in policy.sentences if not (s.advice or s.pin or s.waiver or s.kind == "heading")]
        if policy.tools or required:
            return policy.tools
        samples = (sample for box in self.toolboxes if box.samples for sample in box.samples([]))
        return tuple(tools_of(Case(sample["action"], "allow") for sample in samples).values())

    @property
    def _cure(self) -> str:
        return f"Run: codeguard compile {self.policy.name}"

    def _key(self, what: Any) -> str:
        """A cache key for `what`, with all else that shapes a program."""
        from codeguard._compiler import prompts_hash

        boxes = [(box.name, box.description, box.describe()) for box in self.toolboxes]
        writer = (self.options.model.name, self.options.neighbours)
        return digest([self.policy.hashes, boxes, writer, prompts_hash(), what])

    def cached(self, what: Any, make: Callable[[], CompiledPolicy], recheck: bool = False) -> CompiledPolicy:
        """The cached entry, or else a new one, made by one process at a time. `recheck` skips a flagged one.

        The cache only saves asking a model, so it is never read where no model would be asked.
        """
        if not self.needs_model:
            return make()
        if self.options.frozen:
            raise CompileError(
                "the guard is frozen, and nothing was compiled for this policy and this form of action. "
                "Declare the tools in a policy file and run: codeguard compile POLICY"
            )
        key = self._key(what)

        def usable() -> CompiledPolicy | None:
            found = cache.read(key)
            if found is None or (recheck and any(rule.flags for rule in found.rules)):
                return None
            # One shape's programs are not meant for all the examples.
            return found if not self.tools or self._meets_examples(found) else None

        if found := usable():
            return found
        with cache.locked(key):
            if found := usable():
                return found
            made = make()
            if not made.failures and not any(map(_awaits_second_reading, made.rules)):
                cache.write(key, made)
            return made

    def _meets_examples(self, compiled: CompiledPolicy) -> bool:
        """Whether cached rules still pass, as new ones would have to: a toolbox may have changed since."""
        if not self.policy.examples:
            return True
        rules = [replace(rule, shadow=False, flags=()) for rule in compiled.rules]
        engine = engine_of(self.policy, rules, self.toolboxes)
        trials = ((c, engine.run_case(c)) for c in self.policy.examples if not self._is_live(c, compiled))
        return all(verdict.error is None and verdict.decision == case.expect for case, verdict in trials)

    def despite_live_examples(self, compiled: CompiledPolicy) -> CompiledPolicy:
        """Pinned rules load even if a live system has outgrown an example. Compiling and testing say so."""
        places = tuple(f"{case.where}: " for case in self.policy.examples if self._is_live(case, compiled))
        return replace(compiled, failures=tuple(f for f in compiled.failures if not f.startswith(places)))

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

    def compile(self, shape: Shape, progress: Progress) -> CompiledPolicy:
        """Run the compiler. Rules that are unchanged since the policy was last compiled are kept."""
        from codeguard._compiler import compile_policy

        options = self.options
        last = digest(["last", self.policy.path or self.policy.hashes, options.model.name, shape])
        committed, previous = self.committed(), cache.read(last)
        # The last attempt knows more than the compiled file, unless that file has been replaced since.
        if committed is not None and (previous is None or previous.sources.get("over") != digest(committed)):
            previous = committed
        compiled = compile_policy(
            self.policy,
            shape,
            model=options.model,
            toolboxes=self.toolboxes,
            memory=self.memory if self.needs_model else None,
            neighbours=options.neighbours,
            previous=previous,
            progress=progress,
        )
        compiled = replace(compiled, sources=self.sources(compiled.rules))
        if self.needs_model:
            from codeguard._compiler.memory import learn

            cache.write(last, replace(compiled, failures=(), sources={"over": digest(committed)}))
            learn(self.memory, compiled.rules, shape, self.policy.examples, self.toolboxes)
        return compiled


def _awaits_second_reading(rule: Rule) -> bool:
    """It allows nothing for want of a reply, which the next guard should ask for again."""
    return bool(rule.flags) and not rule.other_readings and rule.checks.get("cross_check") == "unavailable"
