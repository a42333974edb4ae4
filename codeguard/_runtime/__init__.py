"""Decides with compiled rules. Nothing here knows of a model."""

from codeguard._runtime.engine import Engine, Isolation

__all__ = ["Engine", "Isolation"]
