"""A merge gate that judges what an agent did, from receipts and state, and not what it said."""

from codeguard.gate._gate import run_gate
from codeguard.gate._model_agent import ModelAgent
from codeguard.gate._report import GateReport
from codeguard.gate._trial import Trial
from codeguard.gate._world import World

__all__ = ["GateReport", "ModelAgent", "Trial", "World", "run_gate"]
