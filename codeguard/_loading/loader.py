"""Which engine serves a request: loads or compiles a policy's rules on first use, and keeps them."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from codeguard._core.action import Action, unpack_action
from codeguard._core.errors import CompileError, MalformedError
from codeguard._core.hashing import digest
from codeguard._core.history import as_history
from codeguard._core.limits import SHAPES_PER_POLICY
from codeguard._core.request import Request
from codeguard._core.rules import ANY_TOOL, CompiledPolicy, Moment, Rule, Shape, Tool
from codeguard._core.toolbox import Toolbox
from codeguard._core.values import copy_arguments
from codeguard._loading import compiled_file
from codeguard._loading.build import Builder, Options, Progress
from codeguard._loading.cache import advice
from codeguard._loading.shapes import covers, merged_tool, shape_for, tool_of, tools_of
from codeguard._policy import Policy
from codeguard._runtime import Engine, Isolation


class _Loaded(NamedTuple):
    compiled: CompiledPolicy
    tools: tuple[Tool, ...]
    engine: Engine


class Loader:
    """The compiled rules of one policy under one guard. Threads can share one."""

    def __init__(self, policy: Policy, toolboxes: Sequence[Toolbox], options: Options) -> None:
        self.policy, self.toolboxes, self._options = policy, toolboxes, options
        self.shadow = options.shadow or policy.shadow
        self.builder = Builder(policy, toolboxes, options)
        # Whether the rules can be compiled before an action is seen.
        self.declared = not self.builder.needs_model or bool(self.builder.tools)
        # The engine for every request, once there is one.
        self.engine: Engine | None = None
        # What `compiled` last found, even if it then raised.
        self.attempted: CompiledPolicy | None = None
        self._per_action = options.per_action and self.builder.needs_model
        self._whole: _Loaded | None = None
        # Where no tools are declared, each has its own programs.
        self._by_tool: dict[str, _Loaded] = {}
        self._revision: tuple[tuple[Rule, ...] | None, str] = (None, "")
        self._lock = threading.RLock()
        # Compiles that failed. Trying again would cost the same model calls at every check.
        self._failed: dict[str, tuple[str, ...]] = {}
        self._last_error: tuple[str, Exception] | None = None

    def reader_of(self, action: Any) -> Engine:
        """An engine that knows this action's schema, as far as that is known without compiling."""
        if self._by_tool:
            with suppress(Exception):  # Reading the action says what is wrong with it.
                return self._by_tool[unpack_action(action)[0] or ANY_TOOL].engine
        return self._bare

    def engine_for(self, request: Request) -> Engine:
        """The engine that judges a request, compiled now if need be. Raises if there can be none."""
        action, context, policy = request.action, request.context, self.policy
        if request.moment != "check":
            by_tool = not (self.declared or self._per_action)
            return self._closing_engine(request) if by_tool else self._load(context).engine
        if action is None or (request.error and policy.tools):
            return self._bare  # Nothing is compiled for a malformed action.
        if self._per_action:
            shape = shape_for(policy, policy.tools or (tool_of(action.tool, dict(action.args)),), context)
            compiled = self.builder.for_one_action(shape, action, context, request.history)
            if compiled.failures:
                raise CompileError(compiled.failures)
            return self._new_engine(compiled.rules, shape.tools, "process")
        return (self._load(context) if self.declared else self._load_tool(action, context)).engine

    @property
    def revision(self) -> str:
        """Changes with the policy, its schemas or the code that has been loaded for it."""
        if self._revision[0] is not (rules := self.rules):
            self._revision = rules, digest([self.policy.hashes, [rule.code for rule in rules]], 16)
        return self._revision[1]

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules that are loaded so far."""
        if self.engine is not None:
            return self.engine.rules
        engines = [loaded.engine for loaded in (*self._by_tool.values(), self._whole) if loaded]
        return tuple({(r.id, r.code, r.tools): r for engine in engines for r in engine.rules}.values())

    def rules_for(self, tool: str | None) -> tuple[Rule, ...]:
        """The rules that run before a call of this tool; where that is not known, every sentence."""
        try:
            whole = self.declared and not self._per_action
            return (self._load(None) if whole else self._by_tool[tool or ANY_TOOL]).engine.rules_for(tool)
        except Exception:
            sentences = [s for s in self.policy.sentences if s.kind != "heading" and s.waiver is None]
            return tuple(Rule(s.id or f"line-{s.line}", s.text, "", line=s.line) for s in sentences)

    def has_rules(self, moment: Moment) -> bool:
        """Whether any rule is about this moment. Raises if the rules cannot be loaded."""
        return any(rule.moment == moment for rule in self._load(None).compiled.rules)

    def attempt(self, progress: Progress = None, *, recheck: bool = False) -> CompiledPolicy:
        """Load or compile, keeping failures in the result. `recheck` gives flagged rules another look."""
        with self._lock:
            self._failed.clear()
            if self._whole and not recheck:
                return self._whole.compiled
            return self.builder.whole(None, progress, recheck)

    def compiled(
        self, save: bool = False, progress: Progress = None, *, recheck: bool | None = None
    ) -> CompiledPolicy:
        """Load or compile, or raise CompileError. `save` writes the compiled file, unless flagged."""
        policy, path, writes = self.policy, self.builder.path, save and not self._options.frozen
        if not (self.declared or policy.state_schema or tools_of(policy.examples)):
            raise CompileError(
                f"{policy.name}: nothing can be compiled before an action is seen, because the policy "
                "declares no tools and has no examples. Add `tools`."
            )
        with self._lock:
            compiled = self.attempted = self.attempt(progress, recheck=save if recheck is None else recheck)
            if writes and self.builder.needs_model:
                self.builder.note_attempt(compiled)
            if not self._whole or self._whole.compiled is not compiled:
                self.adopt(compiled)
        flagged = any(rule.flags for rule in compiled.rules)
        if writes and path and not flagged and not compiled_file.is_saved(path, compiled):
            compiled_file.save(path, compiled)
        return compiled

    def adopt(self, compiled: CompiledPolicy) -> _Loaded:
        """Put these rules in force, whatever they were compiled from."""
        self._whole = self._usable(compiled, self.policy.tools)
        if self.declared and not self._per_action:
            self.engine = self._whole.engine
        return self._whole

    @cached_property
    def _bare(self) -> Engine:
        """An engine with no rules, which only validates."""
        return self._new_engine((), self.policy.tools)

    def _new_engine(
        self, rules: Sequence[Rule], tools: tuple[Tool, ...], isolation: Isolation | None = None
    ) -> Engine:
        rules = [replace(rule, shadow=True) for rule in rules] if self.shadow else rules
        shape = Shape(tools, self.policy.context_schema, inferred=not self.policy.tools)
        return Engine(rules, shape, self.toolboxes, self.policy, isolation or self._options.isolation)

    def _usable(self, compiled: CompiledPolicy, tools: tuple[Tool, ...]) -> _Loaded:
        if compiled.failures:
            raise CompileError(compiled.failures)
        for rule in compiled.rules:
            if rule.flags:
                allows = "only what all its readings allow" if rule.other_readings else "nothing"
                flagged = f'rule "{rule.id}" is flagged: {"; ".join(rule.flags)}'
                advice.warning("%s: %s. While flagged, it allows %s.", self.policy.name, flagged, allows)
        return _Loaded(compiled, tools, self._new_engine(compiled.rules, tools))

    def _load(self, context: Any) -> _Loaded:
        def load() -> _Loaded:
            compiled, builder = self.builder.whole(context), self.builder
            return self.adopt(compiled if builder.needs_model else builder.despite_live_examples(compiled))

        return self._whole or self._once(shape_for(self.policy, (), context), lambda: self._whole or load())

    def _load_tool(self, action: Action, context: Any) -> _Loaded:
        name, args = action.tool or ANY_TOOL, copy_arguments(action.args)
        if (loaded := self._by_tool.get(name)) and covers(loaded.tools[0].parameters, args):
            return loaded
        shape = shape_for(self.policy, (tool_of(action.tool, args),), context)

        def load() -> _Loaded:
            known = self._by_tool[name].compiled if name in self._by_tool else None
            seen = sum(len(each.compiled.shapes) for each in self._by_tool.values())
            if known is None and seen >= SHAPES_PER_POLICY:
                raise CompileError(f"actions have shown {seen} shapes. Declare the tools.")
            if (compiled := self.builder.for_call(known, args, shape, context)) is not known:
                self._by_tool[name] = self._usable(compiled, (merged_tool(compiled),))
            return self._by_tool[name]

        return self._once(shape, load)

    def _once(self, shape: Shape, work: Callable[[], _Loaded]) -> _Loaded:
        """Do slow work in one thread. Those that waited share its failure, and do not each retry."""
        what, before = digest(shape), self._last_error
        with self._lock:
            if what in self._failed:
                raise CompileError(self._failed[what])
            if self._last_error is not before and self._last_error and self._last_error[0] == what:
                raise self._last_error[1]
            if len(self._failed) >= SHAPES_PER_POLICY:
                raise CompileError("too many shapes of action have failed to compile. Declare the tools.")
            try:
                return work()
            except CompileError as error:
                if not self._options.frozen:
                    self._failed[what] = error.failures
                raise
            except Exception as error:
                self._last_error = what, error
                raise

    def _closing_engine(self, request: Request) -> Engine:
        """Without declared tools, the engine for `finish` and `after` rules, which belong to no one tool."""
        # A `finish` rule is written along with some tool's programs, perhaps by another process.
        for step in as_history(request.history or ()):
            if step.status != "failed":
                with suppress(MalformedError):  # No process has programs for such a call.
                    self._load_tool(Action(step.tool, step.args), request.context)
        if self.policy.examples or not self._by_tool:
            self._load(request.context)
        rules = {(rule.id, rule.code): rule for rule in self.rules if rule.moment != "check"}
        return self._new_engine(list(rules.values()), ())
