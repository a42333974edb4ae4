"""`Guard`: the entry point."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from codeguard._checker import Checker
from codeguard._core.errors import PolicyError
from codeguard._core.rules import CompiledPolicy, Usage
from codeguard._core.values import a_type
from codeguard._core.verdict import Report, Verdict
from codeguard._core.waiting import off_loop
from codeguard._loading import Loader, Options
from codeguard._loading.cache import log as logger
from codeguard._loading.watching import Watched
from codeguard._models import Model, ModelSpec, resolve_model
from codeguard._policy import Policy, as_policy
from codeguard._runtime.lookups import Lookups, by_name, lookups_toolbox
from codeguard._runtime.toolboxes import load_toolboxes

if TYPE_CHECKING:
    from codeguard._runs import Run
    from codeguard._runs.store import Store
    from codeguard._runtime.log import DecisionLog

K = TypeVar("K")
V = TypeVar("V")
PolicyLike = str | os.PathLike[str] | Policy

# Policies that a guard keeps loaded. One that is dropped is read from disk again when it is needed.
_LOADED_POLICIES = 512
# These cannot change, unlike a file, so they are their own key among the loaded policies.
_OWN_KEYS = (Policy, str)


class Guard:
    """Checks actions against policies written in plain English. Threads can share one.

    Args:
        model: Writes the rules' code: a litellm name, "local", "local:NAME_OR_PATH", or a function from
            chat messages to text. The default is `CODEGUARD_MODEL`, and then "local".
        toolboxes: Toolboxes for every policy: objects, names, or `{name: settings}`.
        lookups: The functions behind the policy's `lookups`, or a mapping of them by name.
        memory: The folder that keeps checked examples. None is the user's own; False is no memory at all.
        judge: The only model that may read an action's values in the default mode. None is an embedded one.
            One that is named may also read a conversation for the user's agreement.
        store: Where runs live: None for this process's memory, a SQLite file, or a PostgreSQL URL.
        mode: "compiled" writes each rule's code once; "per_action" shows the model every action.
        frozen: Never compile. A missing or stale compiled file then denies.
        isolation: "process" runs every check in a confined worker process.
        log: A file, or a `DecisionLog`, that receives every verdict.
        shadow: Report what the rules would refuse, in `verdict.shadowed`, without refusing it.
        neighbours: How many examples from memory go into a prompt.
    """

    def __init__(
        self,
        model: ModelSpec = None,
        *,
        toolboxes: Iterable[Any] = (),
        lookups: Iterable[Callable[..., Any]] | Lookups = (),
        memory: str | os.PathLike[str] | Literal[False] | None = None,
        judge: ModelSpec = None,
        store: str | os.PathLike[str] | None = None,
        mode: Literal["compiled", "per_action"] = "compiled",
        frozen: bool = False,
        isolation: Literal["none", "process"] = "none",
        log: "str | os.PathLike[str] | DecisionLog | None" = None,
        shadow: bool = False,
        neighbours: int = 3,
    ) -> None:
        if mode not in ("compiled", "per_action"):
            raise ValueError(f'mode must be "compiled" or "per_action", not {mode!r}')
        if isolation not in ("none", "process"):
            raise ValueError(f'isolation must be "none" or "process", not {isolation!r}')
        if frozen and mode == "per_action":
            raise ValueError('mode="per_action" writes code for every action, so it cannot be frozen')
        for name, flag in (("frozen", frozen), ("shadow", shadow)):
            # The text "false", as from an environment variable, would count as true.
            if flag not in (True, False, None):
                raise ValueError(f"{name} must be True or False, not {flag!r}")
        if neighbours < 0:
            raise ValueError("neighbours cannot be negative")
        several = isinstance(toolboxes, Iterable) and not isinstance(toolboxes, str | Mapping)
        self._toolboxes = tuple(toolboxes) if several else (toolboxes,)
        self._lookups = by_name(lookups)
        self.model = resolve_model(model)
        self._judge: Model | None = None if judge is None else resolve_model(judge)
        self.frozen = bool(frozen)
        self._options = Options(
            self.model, memory, neighbours, mode == "per_action", frozen, isolation, shadow
        )
        self._store_spec, self._pid = store, os.getpid()
        self._store: Store | None = None
        self._log: DecisionLog | None = None
        if log is not None:
            from codeguard._runtime.log import open_log

            self._log = open_log(log)
        self._loaded: dict[Any, Checker] = {}
        self._files: dict[str, Watched[Checker]] = {}
        self._lock = threading.RLock()

    @property
    def usage(self) -> Usage:
        """What this guard's models have been asked for: `calls`, `input_tokens`, `output_tokens`, `cost`."""
        own_judge = self._judge is not None and self._judge is not self.model
        return self.model.usage + self._judge.usage if self._judge and own_judge else self.model.usage

    def check(
        self,
        policy: PolicyLike,
        action: Any,
        *,
        context: Any = None,
        history: Iterable[Any] | None = None,
    ) -> Verdict:
        """Judge an action before it runs, compiling the policy on first use.

        `context` holds facts that the application vouches for, and `history` the run's earlier steps.
        Whatever keeps the guard from deciding gives `deny` with `error`. Only a policy that cannot be
        read, a toolbox that cannot be loaded or a lookup with no function raises `PolicyError`.
        """
        checker = (type(policy) in _OWN_KEYS and self._loaded.get(policy)) or self.load(policy)
        if checker.is_plain and (engine := checker.loader.engine) is not None:
            return engine.judge(engine.request(action, context, history))
        return checker.check(action, context, history, tell=True)

    def compile(self, policy: PolicyLike) -> CompiledPolicy:
        """Compile or load now, so that trouble shows at start-up. `CompileError` lists every failed rule.

        For a policy file, this also writes the compiled file beside it, unless a rule is flagged.
        """
        checker = self.load(policy)
        if self._lookups:  # A guard that binds none may be there only to compile, or leave it to an adapter.
            checker.require_lookups()
        loader = checker.loader
        compiled = loader.compiled()
        try:
            loader.compiled(save=True, recheck=False)
        except OSError as error:
            logger.warning("The compiled file of %s cannot be written: %s", loader.policy.name, error)
        return compiled

    def run(
        self,
        policy: PolicyLike,
        *,
        context: Any | Callable[[], Any] = None,
        id: str | None = None,
        lookups: Iterable[Callable[..., Any]] | Lookups = (),
        **options: Any,
    ) -> "Run":
        """Start a run, or resume the one with this `id` on any process that shares the store.

        `context` may be a function, which is called for each check, with the action if it takes
        one. `lookups` stand behind those that the
        guard has no function for. See `Run` for the options.
        """
        from codeguard._runs import Run

        # The run follows edits to the policy, wherever the process moves to.
        place = Path(policy).absolute() if isinstance(policy, os.PathLike) else policy
        own = by_name(lookups)
        load: Callable[[], Checker] = (
            (lambda: self.load(place).with_lookups(own)) if own else partial(self.load, place)
        )
        load().require_lookups()  # A policy that cannot be read raises here too.
        return Run(load, self.store, context, id, **options)

    def find_obligations(self, task: str, trajectory: Any) -> Report:
        """Ask a model what a finished trajectory has left undone, with no policy to go by.

        The model reads the trajectory: it is the `judge` if one is named, and otherwise `model`.
        """
        from codeguard._obligations import find_obligations

        return find_obligations(task, trajectory, self._judge or self.model)

    async def acheck(
        self,
        policy: PolicyLike,
        action: Any,
        *,
        context: Any = None,
        history: Iterable[Any] | None = None,
    ) -> Verdict:
        """`check`, without blocking the event loop."""
        return await off_loop(self.check, policy, action, context=context, history=history)

    async def acompile(self, policy: PolicyLike) -> CompiledPolicy:
        """`compile`, without blocking the event loop."""
        return await off_loop(self.compile, policy)

    async def afind_obligations(self, task: str, trajectory: Any) -> Report:
        """`find_obligations`, without blocking the event loop."""
        return await off_loop(self.find_obligations, task, trajectory)

    def load(self, policy: PolicyLike) -> Checker:
        """The policy as this guard holds it now, with its toolboxes. Nothing is compiled yet."""
        if isinstance(policy, _OWN_KEYS):
            return self._loaded.get(policy) or self._keep(policy, self._loaded, self._new_checker)
        if not isinstance(policy, os.PathLike):
            raise PolicyError(f"a policy is a str, a Path or a Policy, not {a_type(policy)}")
        watched = self._keep(os.fspath(policy), self._files, lambda n: Watched(partial(self._read_file, n)))
        return watched.current()

    @property
    def store(self) -> "Store":
        """Where this guard's runs live. It is opened on first use."""
        from codeguard._runs import open_store

        with self._lock:
            if self._store is None:
                self._store = open_store(self._store_spec, self._pid)
            return self._store

    def _keep(self, key: K, kept: dict[K, V], make: Callable[[K], V]) -> V:
        if (found := kept.get(key)) is None:
            with self._lock:
                found = kept[key] = kept.get(key) or make(key)
                if len(kept) > _LOADED_POLICIES:
                    del kept[next(iter(kept))]
        return found

    def _read_file(self, name: str) -> tuple[Checker, list[str | Path]]:
        """A policy file, and the files that it rests on."""
        checker = self._new_checker(Path(name))
        settings = [path for box in checker.loader.toolboxes for path in box.files]
        return checker, [name, *checker.policy.files[1:], *settings]

    def _new_checker(self, given: PolicyLike) -> Checker:
        try:
            policy = as_policy(given)
        except OSError as error:
            raise PolicyError(f"the policy cannot be read: {error.strerror}", "", error.filename) from error
        base = None if policy.path is None else policy.path.parent
        judge = None if self._judge is None else self._judge.ask
        toolboxes = load_toolboxes(
            [*policy.toolboxes, *self._toolboxes, *lookups_toolbox(policy)], base, judge
        )
        return Checker(Loader(policy, toolboxes, self._options), self._log, self._lookups, judge)
