"""Keep LLM agents inside a policy written in plain English."""

TYPE_CHECKING = False  # Importing `typing` would be much of the hook's time.

# Names load on first use: the pytest plugin, the worker process and `--help` need none of them.
_HOMES = {
    "Action": "_core.action",
    "CodeguardError": "_core.errors",
    "CompileError": "_core.errors",
    "DecisionLog": "_runtime.log",
    "Diagnostic": "_core.errors",
    "Guard": "_guard",
    "History": "_core.history",
    "MalformedError": "_core.errors",
    "Message": "_core.history",
    "ModelError": "_core.errors",
    "Obligation": "_core.verdict",
    "Policy": "_policy",
    "PolicyError": "_core.errors",
    "Reason": "_core.verdict",
    "Refuse": "_core.errors",
    "Report": "_core.verdict",
    "Run": "_runs",
    "Step": "_core.history",
    "StoreError": "_core.errors",
    "Verdict": "_core.verdict",
    "find_secrets": "_core.secrets",
    "find_numbers": "_core.numbers",
    "load_trajectory": "_files.trajectories",
    "read_log": "_files.log_format",
    "read_number": "_core.numbers",
    "snapshot": "_state.sources",
    "toolbox": "_core.toolbox",
}

if TYPE_CHECKING:
    from codeguard._core.action import Action as Action
    from codeguard._core.errors import CodeguardError as CodeguardError
    from codeguard._core.errors import CompileError as CompileError
    from codeguard._core.errors import Diagnostic as Diagnostic
    from codeguard._core.errors import MalformedError as MalformedError
    from codeguard._core.errors import ModelError as ModelError
    from codeguard._core.errors import PolicyError as PolicyError
    from codeguard._core.errors import Refuse as Refuse
    from codeguard._core.errors import StoreError as StoreError
    from codeguard._core.history import History as History
    from codeguard._core.history import Message as Message
    from codeguard._core.history import Step as Step
    from codeguard._core.numbers import find_numbers as find_numbers
    from codeguard._core.numbers import read_number as read_number
    from codeguard._core.secrets import find_secrets as find_secrets
    from codeguard._core.toolbox import toolbox as toolbox
    from codeguard._core.verdict import Obligation as Obligation
    from codeguard._core.verdict import Reason as Reason
    from codeguard._core.verdict import Report as Report
    from codeguard._core.verdict import Verdict as Verdict
    from codeguard._files.log_format import read_log as read_log
    from codeguard._files.trajectories import load_trajectory as load_trajectory
    from codeguard._guard import Guard as Guard
    from codeguard._policy import Policy as Policy
    from codeguard._runs import Run as Run
    from codeguard._runtime.log import DecisionLog as DecisionLog
    from codeguard._state.sources import snapshot as snapshot
else:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'codeguard' has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(f"codeguard.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return sorted({*globals(), *_HOMES})
