"""Which engine serves a request: loads or compiles a policy's rules on first use, and keeps them."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from codeguard._core import limits
from codeguard._core.action import Action, unpack_action
from codeguard._core.errors import CompileError, MalformedError
from codeguard._core.hashing import digest
from codeguard._core.history import as_history
from codeguard._core.request import Request
from codeguard._core.rules import ANY_TOOL, CompiledPolicy, Moment, Rule, Schema, Shape, Tool
from codeguard._core.toolbox import Toolbox
from codeguard._core.values import copy_arguments
from codeguard._loading import compiled_file, undeclared
from codeguard._loading.build import Builder, Options, Progress
from codeguard._loading.cache import advice
from codeguard._loading.shapes import covers, shape_for, tool_of, tools_of
from codeguard._policy import Policy
from codeguard._runtime import Engine, engine_of

T = TypeVar("T")


class Loader:
    """The compiled rules of one policy under one guard. Threads can share one."""

    def __init__(self, policy: Policy, toolboxes: Sequence[Toolbox], options: Options) -> None:
        self.policy = policy
        self.toolboxes = toolboxes
        self.shadow = options.shadow or policy.shadow
        self._options = options
        self.builder = Builder(policy, toolboxes, options)
        # Whether the rules can be compiled before an action is seen.
        self.declared = not self.builder.needs_model or bool(self.builder.tools)
        # The engine for every request, once there is one.
        self.engine: Engine | None = None
        # What `compiled` last found, even if it then raised.
        self.attempted: CompiledPolicy | None = None
        self._per_action = options.per_action and self.builder.needs_model
        self._whole: tuple[CompiledPolicy, Engine] | None = None
        # Where no tools are declared: each tool's programs, their engine, and the schema that they cover.
        self._by_tool: dict[str, tuple[CompiledPolicy, Engine, Schema]] = {}
        self._lock = threading.RLock()
        # Compiles that failed. Trying again would cost the same model calls at every check.
        self._failed: dict[str, tuple[str, ...]] = {}
        self._last_error: tuple[str, Exception] | None = None

    def reader_of(self, action: Any) -> Engine:
        """An engine that knows this action's schema, as far as that is known without compiling."""
        if self._by_tool:
            with suppress(Exception):  # Reading the action says what is wrong with it.
                return self._by_tool[unpack_action(action)[0] or ANY_TOOL][1]
        return self._bare

    def engine_for(self, request: Request) -> Engine:
        """The engine that judges a request, compiled now if need be. Raises if there can be none."""
        action, context = request.action, request.context
        if request.moment != "check":
            return self._closing_engine(request)
        if action is None or (request.error and self.policy.tools):
            return self._bare  # Nothing is compiled for a malformed action.
        if self._per_action:
            return self._engine_for_this_action(action, context, request.history)
        return self._load(context)[1] if self.declared else self._engine_for_shape(action, context)

    @property
    def revision(self) -> str:
        """Changes with the policy, its schemas or the code that has been loaded for it."""
        rules = self.rules
        if self._revision[0] is not rules:
            self._revision = rules, digest([self.policy.hashes, [rule.code for rule in rules]], 16)
        return self._revision[1]

    _revision: tuple[tuple[Rule, ...] | None, str] = (None, "")

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules that are loaded so far."""
        if self.engine is not None:
            return self.engine.rules
        engines = [engine for _, engine, _ in list(self._by_tool.values())]
        engines += [self._whole[1]] if self._whole else []
        return tuple({(r.id, r.code, r.tools): r for engine in engines for r in engine.rules}.values())

    def rules_for(self, tool: str | None) -> tuple[Rule, ...]:
        """The rules that run before a call of this tool; where that is not known, every sentence."""
        try:
            if self.declared and not self._per_action:
                return self._load(None)[1].rules_for(tool)
            return self._by_tool[tool or ANY_TOOL][1].rules_for(tool)
        except Exception:
            sentences = [s for s in self.policy.sentences if s.kind != "heading" and s.waiver is None]
            return tuple(Rule(s.id or f"line-{s.line}", s.text, "", line=s.line) for s in sentences)

    def has_rules(self, moment: Moment) -> bool:
        """Whether any rule is about this moment. Raises if the rules cannot be loaded."""
        return any(rule.moment == moment for rule in self._load(None)[0].rules)

    def attempt(self, progress: Progress = None, *, recheck: bool = False) -> CompiledPolicy:
        """Load or compile, keeping failures in the result. `recheck` gives flagged rules another look."""
        with self._lock:
            self._failed.clear()
            if self._whole is not None and not recheck:
                return self._whole[0]
            return self._attempt(None, progress, recheck)

    def compiled(
        self, save: bool = False, progress: Progress = None, *, recheck: bool | None = None
    ) -> CompiledPolicy:
        """Load or compile, or raise CompileError. `save` writes the compiled file, unless flagged."""
        policy = self.policy
        if not (self.declared or policy.state_schema or tools_of(policy.examples)):
            raise CompileError(
                f"{policy.name}: nothing can be compiled before an action is seen, because the policy "
                "declares no tools and has no examples. Add `tools`."
            )
        with self._lock:
            compiled = self.attempt(progress, recheck=save if recheck is None else recheck)
            self.attempted = compiled
            if save and self.builder.needs_model and not self._options.frozen:
                self.builder.note_attempt(compiled)
            if self._whole is None or self._whole[0] is not compiled:
                self.adopt(compiled)
        path = self.builder.path
        ready = save and not self._options.frozen and not any(rule.flags for rule in compiled.rules)
        if ready and path and not compiled_file.is_saved(path, compiled):
            compiled_file.save(path, compiled)
        return compiled

    @cached_property
    def _bare(self) -> Engine:
        """An engine with no rules, which only validates."""
        return self._new_engine((), self.policy.tools)

    def _new_engine(self, rules: Sequence[Rule], tools: Sequence[Tool], *, isolated: bool = False) -> Engine:
        return engine_of(
            self.policy,
            [replace(rule, shadow=True) for rule in rules] if self.shadow else rules,
            self.toolboxes,
            Shape(tuple(tools), self.policy.context_schema, inferred=not self.policy.tools),
            "process" if isolated else self._options.isolation,
        )

    def _usable(self, compiled: CompiledPolicy, tools: Sequence[Tool]) -> Engine:
        if compiled.failures:
            raise CompileError(compiled.failures)
        for rule in compiled.rules:
            if rule.flags:
                allows = "only what all its readings allow" if rule.other_readings else "nothing"
                flagged = f'rule "{rule.id}" is flagged: {"; ".join(rule.flags)}'
                advice.warning("%s: %s. While flagged, it allows %s.", self.policy.name, flagged, allows)
        return self._new_engine(compiled.rules, tools)

    def _attempt(self, context: Any, progress: Progress = None, recheck: bool = False) -> CompiledPolicy:
        builder = self.builder
        if (committed := builder.from_file()) is not None:
            return committed
        if not self.declared:
            return undeclared.from_examples(builder, progress, recheck)
        shape = shape_for(self.policy, self.policy.tools, context)
        if builder.needs_model:
            shape = replace(shape, tools=builder.tools, inferred=False)
        return builder.cached(("whole", shape), lambda: builder.compile(shape, progress), recheck)

    def adopt(self, compiled: CompiledPolicy) -> tuple[CompiledPolicy, Engine]:
        """Put these rules in force, whatever they were compiled from."""
        self._whole = compiled, self._usable(compiled, self.policy.tools)
        if self.declared and not self._per_action:
            self.engine = self._whole[1]
        return self._whole

    def _load(self, context: Any) -> tuple[CompiledPolicy, Engine]:
        def load() -> tuple[CompiledPolicy, Engine]:
            compiled, builder = self._attempt(context), self.builder
            return self.adopt(compiled if builder.needs_model else builder.despite_live_examples(compiled))

        return self._whole or self._once(shape_for(self.policy, (), context), lambda: self._whole or load())

    def _once(self, shape: Shape, work: Callable[[], T]) -> T:
        """Do slow work in one thread. Those that waited share its failure, and do not each retry."""
        what, before = digest(shape), self._last_error
        with self._lock:
            if what in self._failed:
                raise CompileError(self._failed[what])
            if self._last_error is not before and self._last_error and self._last_error[0] == what:
                raise self._last_error[1]
            if len(self._failed) >= limits.SHAPES_PER_POLICY:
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

    def _engine_for_shape(self, action: Action, context: Any) -> Engine:
        args = copy_arguments(action.args)
        known = self._by_tool.get(action.tool or ANY_TOOL)
        if known is not None and covers(known[2], args):
            return known[1]
        shape = shape_for(self.policy, (tool_of(action.tool, args),), context)
        return self._once(shape, lambda: self._add_shape(action.tool, args, context))

    def _add_shape(self, tool: str | None, args: dict[str, Any], context: Any) -> Engine:
        name = tool or ANY_TOOL
        known = self._by_tool[name][0] if name in self._by_tool else None
        seen = sum(len(programs.shapes) for programs, _, _ in self._by_tool.values())
        if known is None and seen >= limits.SHAPES_PER_POLICY:
            raise CompileError(f"actions have shown {seen} shapes. Declare the tools.")
        compiled = undeclared.for_call(self.builder, known, tool, args, context)
        if compiled is not known:
            merged = undeclared.merged_tool(compiled)
            self._by_tool[name] = compiled, self._usable(compiled, [merged]), merged.parameters
        return self._by_tool[name][1]

    def _engine_for_this_action(self, action: Action, context: Any, history: Any) -> Engine:
        from codeguard._compiler.per_action import write_rules

        tools = self.policy.tools or (tool_of(action.tool, dict(action.args)),)
        compiled = write_rules(
            self.policy,
            shape_for(self.policy, tools, context),
            action,
            context,
            history,
            model=self._options.model,
            toolboxes=self.toolboxes,
            memory=self.builder.memory,
            neighbours=self._options.neighbours,
        )
        if compiled.failures:
            raise CompileError(compiled.failures)
        return self._new_engine(compiled.rules, tools, isolated=True)

    def _closing_engine(self, request: Request) -> Engine:
        """The engine for `finish` and `after` rules, which belong to no one tool."""
        context = request.context
        if self.declared or self._per_action:
            return self._load(context)[1]
        # A `finish` rule is written along with some tool's programs, perhaps by another process.
        for step in as_history(request.history or ()):
            if step.status != "failed":
                with suppress(MalformedError):  # No process has programs for such a call.
                    self._engine_for_shape(Action(step.tool, step.args), context)
        if self.policy.examples or not self._by_tool:
            self._load(context)
        rules = {(rule.id, rule.code): rule for rule in self.rules if rule.moment != "check"}
        return self._new_engine(list(rules.values()), ())
