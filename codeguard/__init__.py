"""Keep LLM agents inside a policy written in plain English."""

from importlib import import_module
from typing import TYPE_CHECKING

# Names load on first use: the pytest plugin, the worker process and `--help` need none of them.
_HOMES = {
    "Action": "_action",
    "CodeguardError": "_errors",
    "CompileError": "_errors",
    "DecisionLog": "_log",
    "Guard": "_guard",
    "History": "_history",
    "Message": "_history",
    "ModelError": "_errors",
    "Obligation": "_verdict",
    "Policy": "_policy",
    "PolicyError": "_errors",
    "Reason": "_verdict",
    "Refuse": "_errors",
    "Report": "_verdict",
    "Run": "_runs",
    "Step": "_history",
    "StoreError": "_errors",
    "Verdict": "_verdict",
    "load_trajectory": "_trajectories",
    "snapshot": "_state",
    "toolbox": "_toolbox",
}

if TYPE_CHECKING:
    from codeguard._action import Action as Action
    from codeguard._errors import CodeguardError as CodeguardError
    from codeguard._errors import CompileError as CompileError
    from codeguard._errors import ModelError as ModelError
    from codeguard._errors import PolicyError as PolicyError
    from codeguard._errors import Refuse as Refuse
    from codeguard._errors import StoreError as StoreError
    from codeguard._guard import Guard as Guard
    from codeguard._history import History as History
    from codeguard._history import Message as Message
    from codeguard._history import Step as Step
    from codeguard._log import DecisionLog as DecisionLog
    from codeguard._policy import Policy as Policy
    from codeguard._runs import Run as Run
    from codeguard._state import snapshot as snapshot
    from codeguard._toolbox import toolbox as toolbox
    from codeguard._trajectories import load_trajectory as load_trajectory
    from codeguard._verdict import Obligation as Obligation
    from codeguard._verdict import Reason as Reason
    from codeguard._verdict import Report as Report
    from codeguard._verdict import Verdict as Verdict
else:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'codeguard' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"codeguard.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return sorted({*globals(), *_HOMES})
