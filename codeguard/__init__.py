"""Keep LLM agents inside a policy written in plain English."""

from codeguard._action import Action
from codeguard._errors import CodeguardError, CompileError, ModelError, PolicyError, Refuse, StoreError
from codeguard._history import History, Message, Step
from codeguard._toolbox import toolbox
from codeguard._verdict import Obligation, Reason, Report, Verdict

__all__ = [
    "Action",
    "CodeguardError",
    "CompileError",
    "History",
    "Message",
    "ModelError",
    "Obligation",
    "PolicyError",
    "Reason",
    "Refuse",
    "Report",
    "Step",
    "StoreError",
    "Verdict",
    "toolbox",
]
